"""Downsample a scene to a coarser --resolution by averaging."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from rsclass.bands.band import Band
from rsclass.geo.grid import Grid
from rsclass.jit import Kernel
from rsclass.scene.base import Block, Scene, WrappedScene

_average_cells = Kernel("rsclass.scene.kernels", "average_cells")

_MAX_READ_BYTES = 32 << 20  # of source pixels at a time


@dataclass(frozen=True, kw_only=True, eq=False)
class DownsampledScene(WrappedScene):
    """Each pixel is the mean of the valid source pixels whose centres it contains."""

    row_factor: float  # source rows for each output row
    col_factor: float

    @classmethod
    def from_grid(cls, source: Scene, grid: Grid) -> "DownsampledScene":
        """Downsample `source` to `grid`, which has the same origin."""
        col_factor, row_factor = (
            round(size / source_size, 9)
            for size, source_size in zip(grid.resolution, source.grid.resolution)
        )
        rows, cols = source.block_shape
        return cls.from_scene(
            source,
            grid=grid,
            block_shape=(max(1, round(rows / row_factor)), max(1, round(cols / col_factor))),
            is_compressed=True,  # averaging again costs as much as decoding again
            row_factor=row_factor,
            col_factor=col_factor,
        )

    def read(self, window: Window) -> Block:
        source_height, source_width = self.wrapped.grid.shape
        row_edges = _compute_edges(window.row_off, window.height, self.row_factor, source_height)
        col_edges = _compute_edges(window.col_off, window.width, self.col_factor, source_width)
        values, status = self.create_empty_block(window)
        left, width = int(col_edges[0]), int(col_edges[-1] - col_edges[0])
        row_step = max(1, int(_MAX_READ_BYTES / (self.pixel_bytes * width * self.row_factor)))
        for row in range(0, window.height, row_step):
            rows, edges = slice(row, row + row_step), row_edges[row : row + row_step + 1]
            block = self.wrapped.read(Window(left, int(edges[0]), width, int(edges[-1] - edges[0])))
            means = np.empty((len(self.bands), len(edges) - 1, window.width))
            _average_cells(*block, edges - edges[0], col_edges - col_edges[0], means, status[rows])
            values[:, rows] = means if self.dtype.kind == "f" else np.rint(means)
        return Block(values, status)

    def select_bands(self, bands: Sequence[Band]) -> Scene:
        """Rebuild the scene, since other bands may have another block shape."""
        return self.from_grid(self.wrapped.select_bands(bands), self.grid)


def _compute_edges(start: int, count: int, factor: float, source_size: int) -> np.ndarray:
    """Return the first source index of each of `count` output pixels, and the end of the last."""
    edges = np.floor(np.arange(start, start + count + 1) * factor + 0.5)
    edges[:-1] = edges[:-1].clip(max=source_size - 1)
    return edges.clip(max=source_size).astype(np.uint64)
