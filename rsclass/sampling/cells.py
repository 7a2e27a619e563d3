"""Select the pixels of a sample. They depend on the grids and the seed, never on file layout.

Each grid is divided into square cells. The cells have a sampling order, and so do the pixels of
each cell. A pixel's index in its cell's order is its rank.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.geo.grid import Grid

CELL_SIZE = 256
CELL_PIXEL_COUNT = CELL_SIZE * CELL_SIZE

_INVERSE_GOLDEN_RATIO = 0.6180339887498949


class Cells(NamedTuple):
    """Squares of CELL_SIZE x CELL_SIZE pixels, as parallel arrays."""

    number: np.ndarray  # the index in the sampling order
    scene: np.ndarray  # the scene index
    top: np.ndarray
    left: np.ndarray

    def take(self, selection: slice | np.ndarray | list[int]) -> "Cells":
        return Cells(*(column[selection] for column in self))

    def list_origins(self) -> list[list[int]]:
        """Return [scene index, top, left] for each cell."""
        return np.column_stack([self.scene, self.top, self.left]).tolist()


class SelectedPixels(NamedTuple):
    """Pixels of one window, as parallel arrays."""

    cell_numbers: np.ndarray
    ranks: np.ndarray
    rows: np.ndarray  # relative to the window
    cols: np.ndarray


def list_cells_in_sampling_order(grids: Sequence[Grid], seed: int) -> Cells:
    """Return every cell, in an order in which each prefix is spread evenly over the grids."""
    origins = []
    for scene_index, grid in enumerate(grids):
        shape = math.ceil(grid.height / CELL_SIZE), math.ceil(grid.width / CELL_SIZE)
        rows, cols = np.indices(shape).reshape(2, -1)
        # Interleaving the bits of row and column gives the index along a Z-order curve.
        z_order = np.zeros_like(rows)
        for bit in range(max(shape).bit_length()):
            z_order |= ((rows >> bit & 1) * 2 + (cols >> bit & 1)) << 2 * bit
        columns = np.full_like(rows, scene_index), rows * CELL_SIZE, cols * CELL_SIZE
        origins.append(np.stack(columns)[:, z_order.argsort()])
    origins_along_curve = np.concatenate(origins, axis=1)
    numbers = np.arange(origins_along_curve.shape[1])
    # Multiples of the golden ratio modulo 1 are a low-discrepancy sequence, so any number of cells
    # is spread evenly along the curve.
    phase = np.random.default_rng(seed).random()
    order = ((numbers * _INVERSE_GOLDEN_RATIO + phase) % 1).argsort()
    return Cells(numbers, *origins_along_curve[:, order])


def select_pixels(window: Window, cells: Cells, rank_range: range, seed: int) -> SelectedPixels:
    """Return the pixels of `cells` that have a rank in `rank_range` and lie within `window`."""
    ranks = np.arange(rank_range.start, rank_range.stop)
    # All cells use one permutation, each from a different start.
    starts = cells.number[:, None] * round(_INVERSE_GOLDEN_RATIO * CELL_PIXEL_COUNT)
    flat_indices = _shuffle_indices(seed)[(starts + ranks) % CELL_PIXEL_COUNT]
    rows = (cells.top - window.row_off)[:, None] + flat_indices // CELL_SIZE
    cols = (cells.left - window.col_off)[:, None] + flat_indices % CELL_SIZE
    is_inside = (rows >= 0) & (rows < window.height) & (cols >= 0) & (cols < window.width)
    cell_indices, rank_indices = is_inside.nonzero()
    return SelectedPixels(
        cells.number[cell_indices], ranks[rank_indices], rows[is_inside], cols[is_inside]
    )


@lru_cache(1)
def _shuffle_indices(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(CELL_PIXEL_COUNT)
