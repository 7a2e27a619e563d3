"""The georeferencing of a raster, and its division into windows and stripes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from rsclass.util.tile_spool import TileSpool

MAP_TILE_SIZE = 256  # pixels: the side of a written TIFF tile, and the height of a map stripe
_MAX_STRIPE_PIXELS = 1 << 24


@dataclass(frozen=True)
class Grid:
    """A raster's size and georeferencing, without its pixels."""

    height: int
    width: int
    crs: CRS | None = None
    transform: Affine | None = None  # None without a geotransform
    gcps: tuple[Any, ...] = ()  # rasterio GroundControlPoints, in `crs`
    rpcs: Any = None

    @classmethod
    def from_dataset(cls, dataset: Any) -> "Grid":
        """Return the grid of an open rasterio dataset."""
        transform = dataset.transform
        if transform.is_identity or transform.is_degenerate or not math.isfinite(sum(transform)):
            transform = None
        gcps, gcp_crs = dataset.gcps if transform is None else ((), None)
        crs = gcp_crs if gcps else dataset.crs
        return cls(dataset.height, dataset.width, crs or None, transform, tuple(gcps), dataset.rpcs)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def pixel_count(self) -> int:
        return self.height * self.width

    @property
    def profile(self) -> dict[str, Any]:
        """The arguments of `rasterio.open(..., "w")` that reproduce this grid."""
        return {
            "height": self.height,
            "width": self.width,
            "crs": self.crs or (CRS() if self.gcps else None),
            "transform": self.transform,
            "gcps": list(self.gcps) or None,
            "rpcs": self.rpcs,
        }

    @property
    def resolution(self) -> tuple[float, float]:
        """A pixel's width and height in the units of the CRS; (1, 1) without a geotransform."""
        a, b, _, d, e, _ = (self.transform or Affine.identity())[:6]
        return math.hypot(a, d), math.hypot(b, e)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, bottom, right and top of the bounding box of all four corners."""
        transform = self.transform or Affine.identity()
        xs, ys = zip(*(transform @ (x, y) for x in (0, self.width) for y in (0, self.height)))
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def crs_name(self) -> str:
        """The authority code of the CRS, or its name if it has no code."""
        if self.crs is None:
            return "no CRS"
        code = self.crs.to_authority()
        return ":".join(code) if code else self.crs.to_wkt().split('"')[1]

    def crop_to_window(self, window: Window) -> "Grid":
        """Return the grid of `window`. Requires a geotransform."""
        assert self.transform is not None
        transform = self.transform @ Affine.translation(window.col_off, window.row_off)
        return Grid(window.height, window.width, self.crs, transform)

    def resample_to_resolution(self, pixel_size: float) -> "Grid":
        """Return a grid of square pixels with the same origin and all centres inside this grid."""
        assert self.transform is not None
        x_scale, y_scale = (pixel_size / side for side in self.resolution)
        return replace(
            self,
            height=round(self.height / y_scale),
            width=round(self.width / x_scale),
            transform=self.transform @ Affine.scale(x_scale, y_scale),
            rpcs=None,
        )

    def iter_windows(self, rows: int, cols: int) -> Iterator[Window]:
        """Yield windows that cover the grid in row-major order, clipped at its edges."""
        for row in range(0, self.height, rows):
            for col in range(0, self.width, cols):
                yield self.get_window(row, col, rows, cols)

    def get_window(self, row: int, col: int, rows: int, cols: int) -> Window:
        """Return the window at (`row`, `col`), clipped at the bottom and right edges."""
        return Window(col, row, min(cols, self.width - col), min(rows, self.height - row))

    def pad_window(self, window: Window, halo: tuple[int, int]) -> Window:
        """Extend `window` on each side by `halo` (rows, columns), clipped to the grid."""
        top, left = max(0, window.row_off - halo[0]), max(0, window.col_off - halo[1])
        bottom = window.row_off + window.height + halo[0]
        right = window.col_off + window.width + halo[1]
        return self.get_window(top, left, bottom - top, right - left)

    def count_windows(self, rows: int, cols: int) -> int:
        return -(-self.height // rows) * -(-self.width // cols)


def get_stripe_height(width: int) -> int:
    """Return MAP_TILE_SIZE, or a divisor of it that bounds the memory of a very wide stripe."""
    height = MAP_TILE_SIZE
    while height > 1 and height * width > _MAX_STRIPE_PIXELS:
        height //= 2
    return height


class StripeAssembler:
    """Assembles tiles that arrive in row-major order into full-width stripes of a fixed height.

    A very wide grid is buffered on disk, and its stripes have up to `get_stripe_height` rows.
    """

    def __init__(self, grid: Grid, stripe_height: int) -> None:
        self._grid, self._stripe_height = grid, stripe_height
        self._pending: dict[int, np.ndarray] = {}  # incomplete stripes, by first row
        self._spool: TileSpool | None = None

    def add(self, window: Window, tile: np.ndarray) -> Iterable[np.ndarray]:
        """Add the `tile` at `window`, and return the stripes that it completes."""
        height, width = self._grid.shape
        if get_stripe_height(width) < MAP_TILE_SIZE:
            return self._add_to_spool(window, tile)
        top, left = window.row_off, window.col_off
        bottom, right = top + window.height, left + window.width
        completed = []
        for start in range(top - top % self._stripe_height, bottom, self._stripe_height):
            end = min(start + self._stripe_height, height)
            if start not in self._pending:
                self._pending[start] = np.empty((end - start, width), tile.dtype)
            overlap_start, overlap_end = max(start, top), min(end, bottom)
            overlap = tile[overlap_start - top : overlap_end - top]
            self._pending[start][overlap_start - start : overlap_end - start, left:right] = overlap
            if right == width and overlap_end == end:
                completed.append(self._pending.pop(start))
        return completed

    def _add_to_spool(self, window: Window, tile: np.ndarray) -> Iterable[np.ndarray]:
        width = self._grid.width
        step = get_stripe_height(width)
        tops = range(0, window.height, step)
        if window.width == width:
            return (tile[top : top + step] for top in tops)
        spool = self._spool = self._spool or TileSpool(tile.dtype)
        spool.add(0, window.col_off, tile)
        if window.col_off + window.width < width:
            return ()
        self._spool = None
        return (spool.read(top, 0, min(step, window.height - top), width) for top in tops)
