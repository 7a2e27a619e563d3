"""Read a raster's bands on the grid of the scene that they belong to."""

from collections.abc import Sequence

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.io.raster import Raster
from rsclass.io.tile_cache import DEFAULT_LRU_BYTES, MAX_LRU_BYTES, Tile, TileCache, TileSource

MASK_BAND = 0  # the band number that denotes the raster's mask band
_MIN_CACHED_BLOCK_HEIGHT = 64  # shorter blocks are cheap to decode twice at a window's edge


def compute_pixel_transform(source: Grid, target: Grid) -> Affine | None:
    """Return the transform from target to source pixels; None if the CRS or orientation differs."""
    if source.transform is None or target.transform is None:
        return Affine.identity() if source.shape == target.shape else None
    if source.crs and target.crs and source.crs != target.crs:
        return None
    pixel_transform = ~source.transform @ target.transform
    skew = abs(pixel_transform.b) * target.height + abs(pixel_transform.d) * target.width
    return (
        pixel_transform if skew < 0.01 and pixel_transform.a > 0 and pixel_transform.e > 0 else None
    )


def compute_integer_shift(pixel_transform: Affine, target: Grid) -> tuple[int, int] | None:
    """Return the (row, column) shift of a transform that is an integer translation, else None."""
    scale_error = (
        abs(pixel_transform.a - 1) * target.width + abs(pixel_transform.e - 1) * target.height
    )
    rows, cols = round(pixel_transform.f), round(pixel_transform.c)
    offset_error = abs(pixel_transform.f - rows) + abs(pixel_transform.c - cols)
    return (rows, cols) if scale_error + offset_error < 0.05 else None


class ResampledBands:
    """Bands of a raster, resampled to `grid` by nearest neighbour."""

    def __init__(
        self, raster: Raster, band_numbers: Sequence[int], grid: Grid, cache: TileCache
    ) -> None:
        header = raster.header
        pixel_transform = compute_pixel_transform(header.grid, grid)
        if pixel_transform is None:
            raise SceneError(
                f"{raster.label}: its CRS, orientation or size differs from that of the other "
                "bands. Warp them to one grid with gdalwarp."
            )
        self.raster, self.band_numbers, self.pixel_transform = (
            raster,
            tuple(band_numbers),
            pixel_transform,
        )
        self._cache = cache
        self._shift = compute_integer_shift(pixel_transform, grid)
        if self._shift and not (
            0 <= self._shift[0] <= header.grid.height - grid.height
            and 0 <= self._shift[1] <= header.grid.width - grid.width
        ):
            self._shift = None
        self._uses_cache = (
            header.is_compressed and header.block_shape[0] >= _MIN_CACHED_BLOCK_HEIGHT
        )

    def read(self, window: Window, out: np.ndarray) -> np.ndarray | None:
        """Fill `out`. Return the mask of pixels outside the raster, or None if there are none."""
        if self._shift is not None:
            rows, cols = self._shift
            if rows or cols:
                left, top, width, height = window.flatten()
                window = Window(left + cols, top + rows, width, height)
            self._read_source_window(window, out)
            return None
        source, pixel_transform = self.raster.header.grid, self.pixel_transform
        source_rows, is_row_outside = _compute_source_indices(
            window.row_off, window.height, pixel_transform.e, pixel_transform.f, source.height
        )
        source_cols, is_col_outside = _compute_source_indices(
            window.col_off, window.width, pixel_transform.a, pixel_transform.c, source.width
        )
        top, left = int(source_rows[0]), int(source_cols[0])
        source_pixels = np.empty(
            (len(out), source_rows[-1] - top + 1, source_cols[-1] - left + 1), out.dtype
        )
        self._read_source_window(
            Window(left, top, source_pixels.shape[2], source_pixels.shape[1]), source_pixels
        )
        source_pixels.take(source_cols - left, 2, mode="clip").take(
            source_rows - top, 1, out, mode="clip"
        )
        return (
            is_row_outside[:, None] | is_col_outside
            if is_row_outside.any() or is_col_outside.any()
            else None
        )

    def _read_source_window(self, window: Window, out: np.ndarray) -> None:
        """Read a window of the source grid, through the cache if it covers partial blocks."""
        header = self.raster.header
        (rows, cols), grid = header.block_shape, header.grid
        left, top, width, height = window.flatten()
        bottom, right = top + height, left + width
        has_partial_blocks = (
            top % rows
            or left % cols
            or (bottom % rows and bottom < grid.height)
            or (right % cols and right < grid.width)
        )
        if not (self._uses_cache and has_partial_blocks):
            self._decode_window(window, out)
            return

        def decode_block(block: Window) -> Tile:
            pixels = np.empty((len(out), block.height, block.width), out.dtype)
            self._decode_window(block, pixels)
            return [pixels]

        lru_bytes = MAX_LRU_BYTES if self.raster.is_expensive_to_read else DEFAULT_LRU_BYTES
        source = TileSource(id(self), grid, header.block_shape, decode_block, lru_bytes)
        self._cache.read_window(source, window, [out])

    def _decode_window(self, window: Window, out: np.ndarray) -> None:
        if self.band_numbers == (MASK_BAND,):
            out[0] = self.raster.read_mask(1, window)
        else:
            self.raster.read(self.band_numbers, window, out)


def _compute_source_indices(
    start: int, count: int, scale: float, offset: float, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the source index of `count` pixel centres on one axis, and an out-of-range mask."""
    # The epsilon breaks ties for centres on a pixel edge, as in Landsat's panchromatic band.
    indices = np.floor((np.arange(start, start + count) + 0.5) * scale + offset + 1e-6).astype(int)
    return indices.clip(0, size - 1), (indices < 0) | (indices >= size)
