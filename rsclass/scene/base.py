"""The Scene interface, through which the rest of the package reads any imagery."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from rasterio.windows import Window

from rsclass.bands.band import Band
from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.io.paths import FileSignature, get_file_signature
from rsclass.scene.tiles import ALIGN, DEFAULT_TILE_BYTES

_MAX_TILE_BYTES = 160 << 20
_MIN_TILE_ROWS = 256
_MIN_CHUNK_VALUES = 3 << 20  # dask's overhead for each task calls for chunks larger than tiles


class Status(IntEnum):
    """Whether a pixel is valid, or the reason why it is excluded from the map."""

    VALID = 0
    NODATA = 1  # no selected band has data
    INCOMPLETE = 2  # some selected bands have data, but not all
    CLOUD = 3  # cloud, cirrus or cloud shadow in the product's quality band
    MASKED = 4  # by --mask
    OUTSIDE = 5  # of --aoi or --bounds


class Block(NamedTuple):
    """The pixels of one window. Both arrays are C-contiguous."""

    values: np.ndarray  # (bands, rows, cols) as stored; undefined where the status is not VALID
    status: np.ndarray  # (rows, cols) uint8 Status codes


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene(ABC):
    """A grid, bands, and a method to read them. Small, picklable and thread-safe."""

    name: str  # short, and valid as a file stem
    source: str  # the input as the user specified it, with credentials redacted
    grid: Grid
    bands: tuple[Band, ...]  # the selected bands, which `read` returns
    available_bands: tuple[Band, ...]  # every band of the input, selected or not
    dtype: np.dtype  # of `Block.values`
    block_shape: tuple[int, int] = (1, 1)  # the rows and columns that are decoded together
    is_compressed: bool = False  # whether reading a window costs much more than copying it
    has_explicit_bands: bool = False  # whether --bands selected `bands`
    files: tuple[str, ...] = ()  # every local input file, so that no output overwrites one
    date: str | None = None  # of acquisition, YYYY-MM-DD
    is_cloud_masked: bool = False  # whether a quality band excludes cloud
    exclusion_rules: tuple[str, ...] = ()  # descriptions of the pixels that are excluded
    file_signatures: tuple[FileSignature | None, ...] = ()  # see `record_file_signatures`

    @property
    def pixel_bytes(self) -> int:
        """The size of one pixel's values in all selected bands."""
        return len(self.bands) * self.dtype.itemsize

    @property
    def chunk_shape(self) -> tuple[int, int]:
        """The rows and columns of each chunk of a dask array over this scene."""
        return get_tile_shape(self, min_bytes=_MIN_CHUNK_VALUES * self.dtype.itemsize)

    @abstractmethod
    def read(self, window: Window) -> Block:
        """Read a window that lies within `grid`. Raise SceneError if the data is corrupt."""

    @abstractmethod
    def select_bands(self, bands: Sequence[Band]) -> "Scene":
        """Return the same scene with `bands`, a subset of `available_bands`, in that order."""

    def read_with_halo(self, window: Window, halo: int) -> Block:
        """Read `window` grown by `halo` pixels on each side, with status NODATA beyond the grid.

        The halos of adjacent tiles overlap, so read from `cache_tiles(scene)`, which decodes each
        tile once.
        """
        left, top, width, height = window.flatten()
        padded = Window(left - halo, top - halo, width + 2 * halo, height + 2 * halo)
        clipped = self.grid.pad_window(window, (halo, halo))
        block = self.read(clipped)
        if clipped == padded:
            return block
        row, col = clipped.row_off - padded.row_off, clipped.col_off - padded.col_off
        padded_block = self.create_empty_block(padded)
        for output, array in zip(padded_block, block):
            output[..., row : row + clipped.height, col : col + clipped.width] = array
        return padded_block

    def create_empty_block(self, window: Window, status: Status = Status.NODATA) -> Block:
        """Create a block of the shape of `window` in which every pixel has `status`."""
        shape = window.height, window.width
        values = np.zeros((len(self.bands), *shape), self.dtype)
        return Block(values, np.full(shape, status, np.uint8))

    def to_xarray(self, lazy: bool = False) -> Any:
        """Read the scene into a DataArray.

        Parameters
        ----------
        lazy : bool, default False
            Return a dask-backed array, which reads each chunk when it is computed.

        Returns
        -------
        xarray.DataArray
            (band, y, x) float32 values after scale and offset, with NaN for excluded pixels
            and where a band has no data.
        """
        from rsclass.scene.arrays.export import build_data_array

        self.validate_file_signatures()
        return build_data_array(
            self._read_scaled, self.grid, self.bands, self.chunk_shape, self.name, self.date, lazy
        )

    def _read_scaled(self, window: Window) -> np.ndarray:
        """Read float32 values, with NaN where a pixel is excluded or that band has no data."""
        block = self.read(window)
        values = apply_scale(*block, self.bands)
        if (is_incomplete := block.status == Status.INCOMPLETE).any():
            for band, plane in zip(self.bands, values):
                band_values = apply_scale(*self.select_bands([band]).read(window), [band])
                np.copyto(plane, band_values[0], where=is_incomplete)
        return values

    def record_file_signatures(self) -> "Scene":
        """Return a copy that can detect changes to `files`, for a caller that retains the scene."""
        return replace(self, file_signatures=tuple(map(get_file_signature, self.files)))

    def validate_file_signatures(self) -> None:
        """Raise SceneError if a file has changed, which invalidates its parsed header."""
        for path, signature in zip(self.files, self.file_signatures):
            if get_file_signature(path) != signature:
                raise SceneError(f"{path} has changed since it was opened. Open it again.")


@dataclass(frozen=True, kw_only=True, eq=False)
class WrappedScene(Scene):
    """Base class of the scenes that read their pixels from another scene."""

    wrapped: Scene

    @classmethod
    def from_scene(cls, wrapped: Scene, **overrides: Any) -> Self:
        """Wrap a scene, copying each of its Scene fields that is not in `overrides`."""
        inherited = {field.name: getattr(wrapped, field.name) for field in fields(Scene)}
        return cls(wrapped=wrapped, **inherited | overrides)

    def select_bands(self, bands: Sequence[Band]) -> Scene:
        wrapped = self.wrapped.select_bands(bands)
        files = tuple(dict.fromkeys(self.files + wrapped.files))
        return replace(self, wrapped=wrapped, bands=wrapped.bands, dtype=wrapped.dtype, files=files)


def apply_scale(stored: np.ndarray, status: np.ndarray, bands: Sequence[Band]) -> np.ndarray:
    """Return float32 values after scale and offset, with NaN for excluded pixels."""
    values = np.empty(stored.shape, np.float32)
    with np.errstate(all="ignore"):  # the values of invalid pixels are undefined
        for band, plane, out in zip(bands, stored, values):
            is_unscaled = (band.scale, band.offset) == (1, 0)
            out[...] = plane if is_unscaled else plane * band.scale + band.offset
    np.copyto(values, np.nan, where=status != 0)
    return values


def get_tile_shape(
    scene: Scene, tile_size: int | None = None, min_bytes: int = DEFAULT_TILE_BYTES
) -> tuple[int, int]:
    """Return the rows and columns of a tile: complete blocks, so that none is decoded twice.

    `tile_size` is --tile-size. Without it, a tile is doubled until it holds `min_bytes`.
    """
    height, width = scene.grid.shape
    block_rows, block_cols = scene.block_shape
    if tile_size:
        side = _round_up(tile_size)
        has_compressed_strips = block_cols >= width and scene.is_compressed
        return side, _round_up(width) if has_compressed_strips else side
    max_pixels, min_pixels = _MAX_TILE_BYTES / scene.pixel_bytes, min_bytes / scene.pixel_bytes
    rows = min(math.lcm(block_rows, ALIGN), _round_up(height))
    cols = min(math.lcm(block_cols, ALIGN), _round_up(width))
    if rows * cols > max_pixels:
        rows, cols = _round_up(block_rows), _round_up(block_cols)
    while rows * cols > max_pixels and rows > ALIGN:
        rows = _round_up(rows // 2)
    while rows * cols > max_pixels and cols > ALIGN:
        cols = _round_up(cols // 2)
    while rows * cols < min_pixels and (rows < height or cols < width):
        if rows < height and (cols >= width or rows < min(cols, _MIN_TILE_ROWS)):
            rows *= 2
        else:
            cols *= 2
    return rows, cols


def _round_up(size: int) -> int:
    return math.ceil(size / ALIGN) * ALIGN
