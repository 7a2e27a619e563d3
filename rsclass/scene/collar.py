"""Detect a collar of fill whose values were altered by lossy compression.

The collar grows by a bounded number of steps, so that a pixel's result depends only on its
neighbourhood and not on the window that is read.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from rasterio.windows import Window

from rsclass.geo.grid import Grid
from rsclass.io.raster import Raster
from rsclass.io.resample import ResampledBands
from rsclass.io.tile_cache import TileCache

_BLOCK_SIZE = 16  # of JPEG with subsampled chroma; ringing does not leave a block
_GROWTH_STEPS = 24
_SEED_SIZE = 7  # the side of a square that is too large and uniform to be a shadow
# The largest deviations from the fill value: in a seed, at the raster's edge, and anywhere.
_MAX_SEED_DEVIATION, _MAX_EDGE_DEVIATION, _MAX_DEVIATION = 3, 12, 48
_MAX_RINGING_DIVISOR = 3  # ringing is at most a third of the local contrast


class LossyCollar:
    """The pixels near `fill` that are connected to a uniform area of it, or to the grid's edge."""

    def __init__(self, raster: Raster, fill: int, grid: Grid, tile_cache: TileCache) -> None:
        self._bands = ResampledBands(raster, (1, 2, 3), grid, tile_cache)
        self._fill, self._grid = fill, grid

    @classmethod
    def from_raster(
        cls, raster: Raster, nodata: Sequence[float], grid: Grid, tile_cache: TileCache
    ) -> "LossyCollar | None":
        """Return a detector for a lossy 8-bit image, whose fill is black unless 255 is nodata."""
        header = raster.header
        if not header.is_lossy or len(header.dtypes) < 3 or header.dtypes[0] != np.uint8:
            return None
        return cls(raster, 255 if 255 in nodata else 0, grid, tile_cache)

    def compute_mask(self, window: Window) -> np.ndarray | None:
        """Return which pixels of `window` are in the collar, or None for none."""
        if not self._has_fill_in_corner:
            return None
        from scipy import ndimage

        halo = _GROWTH_STEPS + _BLOCK_SIZE
        padded = self._grid.pad_window(window, (halo, halo))
        deviation = self._read_deviation(padded)
        seeds = deviation <= _MAX_SEED_DEVIATION
        if seeds.all():
            return np.ones((window.height, window.width), bool)
        if np.count_nonzero(seeds) >= _SEED_SIZE**2:
            seeds = ndimage.minimum_filter(seeds, _SEED_SIZE, mode="constant")
        else:
            seeds[:] = False
        # An edge of `padded` that is not the grid's is too far from `window` to affect it.
        for edge in (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]):
            seeds[edge] |= deviation[edge] <= _MAX_EDGE_DEVIATION
        if not seeds.any():
            return None
        contrast = ndimage.maximum_filter(deviation, 2 * _BLOCK_SIZE + 1)
        tolerance = (contrast // _MAX_RINGING_DIVISOR).clip(_MAX_SEED_DEVIATION, _MAX_DEVIATION)
        is_near_fill = deviation <= tolerance
        collar = ndimage.binary_dilation(
            seeds & is_near_fill, np.ones((3, 3), bool), _GROWTH_STEPS, is_near_fill
        )
        row, col = window.row_off - padded.row_off, window.col_off - padded.col_off
        return collar[row : row + window.height, col : col + window.width]

    @cached_property
    def _has_fill_in_corner(self) -> bool:
        """Whether there can be a collar. An image without one then costs four small reads."""
        return any(
            self._read_deviation(Window(col, row, 1, 1)).item() <= _MAX_EDGE_DEVIATION
            for row in (0, self._grid.height - 1)
            for col in (0, self._grid.width - 1)
        )

    def _read_deviation(self, window: Window) -> np.ndarray:
        """Return each pixel's largest difference from the fill value in any band."""
        values = np.empty((3, window.height, window.width), np.uint8)
        self._bands.read(window, values)
        return 255 - values.min(axis=0) if self._fill else values.max(axis=0)
