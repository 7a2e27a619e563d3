"""A downsampled copy of a raster, accumulated window by window.

Separate from view.py, so that writing a map without a figure does not import Pillow.
"""

import numpy as np
from rasterio.windows import Window

from rsclass.geo.grid import Grid

PREVIEW_SIZE = 1800  # maximum width and height of the rasters in the figure and the report


class Preview:
    """A nearest-neighbour sample of `grid`, with at most `max_size` rows and columns."""

    def __init__(
        self, grid: Grid, max_size: int, band_count: int = 0, dtype: type = np.uint8
    ) -> None:
        self._rows, self._columns = (_select_indices(size, max_size) for size in grid.shape)
        shape = len(self._rows), len(self._columns)
        self.pixels: np.ndarray = np.zeros((band_count, *shape) if band_count else shape, dtype)

    def add_window(self, window: Window, pixels: np.ndarray) -> None:
        """Copy the sampled pixels of `window`. Thread-safe for disjoint windows."""
        top, bottom = self._rows.searchsorted([window.row_off, window.row_off + window.height])
        left, right = self._columns.searchsorted([window.col_off, window.col_off + window.width])
        sampled_rows = pixels.take(self._rows[top:bottom] - window.row_off, axis=-2)
        self.pixels[..., top:bottom, left:right] = sampled_rows.take(
            self._columns[left:right] - window.col_off, axis=-1
        )


def _select_indices(size: int, max_count: int) -> np.ndarray:
    """Return the centres of up to `max_count` equal intervals of `range(size)`."""
    count = min(size, max_count)
    return (2 * np.arange(count) + 1) * size // (2 * count)
