"""Read a scene on another grid, in any CRS."""

import math
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from rsclass.errors import SceneError
from rsclass.geo.alignment import compute_pixel_size_ratio, transform_pixels
from rsclass.geo.grid import Grid
from rsclass.io.resample import compute_integer_shift, compute_pixel_transform
from rsclass.jit import Kernel
from rsclass.scene.base import Block, Scene, WrappedScene
from rsclass.scene.resample import DownsampledScene

_gather_pixels = Kernel("rsclass.scene.kernels", "gather_pixels")

# Coordinates are exact on a lattice that is fixed to the grid, and bilinear in between. GDAL's
# approximate transformer would make the result depend on the window.
_LATTICE_STEP = 16
_MAX_SOURCE_PIXELS = 1 << 22  # in one read
_MAX_UNAVERAGED_RATIO = 0.7  # source pixels with a smaller relative size are averaged first


def reproject_scene(scene: Scene, grid: Grid) -> Scene:
    """Return `scene` on `grid`, with status NODATA beyond its extent.

    Pixels take their nearest neighbour, after averaging if `grid` is much coarser.
    """
    if scene.grid.transform is None or grid.transform is None:
        if scene.grid.shape != grid.shape:
            raise SceneError(
                f"{scene.source}: it is {scene.grid.width} x {scene.grid.height} pixels, and "
                f"cannot be aligned with {grid.width} x {grid.height} pixels unless both images "
                "have a geotransform. Georeference them, or crop them to one size."
            )
        return ShiftedScene.from_scene(scene, grid=grid, shift=(0, 0))
    if scene.grid == grid:
        return scene
    if (ratio := compute_pixel_size_ratio(scene.grid, grid)) < _MAX_UNAVERAGED_RATIO:
        pixel_size = math.sqrt(math.prod(scene.grid.resolution)) / ratio
        coarse_grid = scene.grid.resample_to_resolution(pixel_size)
        if coarse_grid.pixel_count and pixel_size >= max(scene.grid.resolution):
            scene, ratio = DownsampledScene.from_grid(scene, coarse_grid), 1
    pixel_transform = compute_pixel_transform(scene.grid, grid)
    shift = pixel_transform and compute_integer_shift(pixel_transform, grid)
    if shift and _intersects(scene.grid, Window(shift[1], shift[0], grid.width, grid.height)):
        return ShiftedScene.from_scene(scene, grid=grid, shift=shift)
    scale = ratio if math.isfinite(ratio) else 1
    rows, cols = (
        max(1, min(size, round(side * scale))) for side, size in zip(scene.block_shape, grid.shape)
    )
    return ReprojectedScene.from_scene(scene, grid=grid, block_shape=(rows, cols))


def _intersects(grid: Grid, window: Window) -> bool:
    left, top, width, height = window.flatten()
    return -width < left < grid.width and -height < top < grid.height


@dataclass(frozen=True, kw_only=True, eq=False)
class ShiftedScene(WrappedScene):
    """A scene on a grid that differs from its own by whole pixels."""

    shift: tuple[int, int]  # the row and column of this grid's origin in the wrapped scene

    def read(self, window: Window) -> Block:
        left, top, width, height = window.flatten()
        source_window = Window(left + self.shift[1], top + self.shift[0], width, height)
        if not _intersects(self.wrapped.grid, source_window):
            return self.create_empty_block(window)
        return self.wrapped.read_with_halo(source_window, 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class ReprojectedScene(WrappedScene):
    """Each pixel is the pixel of the wrapped scene that contains its centre."""

    def read(self, window: Window) -> Block:
        left, top, width, height = window.flatten()
        node_cols, node_rows = (
            np.arange(start // _LATTICE_STEP, (start + size - 1) // _LATTICE_STEP + 2)
            * _LATTICE_STEP
            for start, size in ((left, width), (top, height))
        )
        source_grid = self.wrapped.grid
        cols, rows = transform_pixels(
            self.grid, source_grid, *np.meshgrid(node_cols + 0.5, node_rows + 0.5)
        )
        source_window = _find_source_window(source_grid, cols, rows)
        if source_window is None:
            return self.create_empty_block(window)
        is_divisible = max(width, height) > _LATTICE_STEP
        if is_divisible and source_window.width * source_window.height > _MAX_SOURCE_PIXELS:
            return self._read_halves(window)
        block = self.create_empty_block(window)
        _gather_pixels(
            *self.wrapped.read(source_window),
            source_window.row_off,
            source_window.col_off,
            rows,
            cols,
            _LATTICE_STEP,
            top % _LATTICE_STEP,
            left % _LATTICE_STEP,
            *block,
        )
        return block

    def _read_halves(self, window: Window) -> Block:
        left, top, width, height = window.flatten()
        if width > height:
            half, axis = width // 2, -1
            halves = Window(left, top, half, height), Window(left + half, top, width - half, height)
        else:
            half, axis = height // 2, -2
            halves = Window(left, top, width, half), Window(left, top + half, width, height - half)
        return Block(*(np.concatenate(arrays, axis) for arrays in zip(*map(self.read, halves))))


def _find_source_window(grid: Grid, cols: np.ndarray, rows: np.ndarray) -> Window | None:
    """Return the window of `grid` that bounds the points, or None if it would be empty."""
    if np.isnan(cols).all():
        return None
    left, top = (max(0, math.floor(np.nanmin(axis))) for axis in (cols, rows))
    right = min(grid.width, math.floor(np.nanmax(cols)) + 2)
    bottom = min(grid.height, math.floor(np.nanmax(rows)) + 2)
    return Window(left, top, right - left, bottom - top) if left < right and top < bottom else None
