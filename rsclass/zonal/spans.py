"""Scan conversion of many polygons, which may overlap, to horizontal spans of pixels."""

from collections.abc import Iterator

import numpy as np
import shapely
from rasterio.windows import Window

from rsclass.geo.grid import Grid
from rsclass.geo.rasterize import CENTRE_OFFSET
from rsclass.jit import Kernel

_copy_spans = Kernel("rsclass.zonal.kernels", "copy_spans")

_CHUNK_CROSSING_COUNT = 1 << 19  # bounds the memory of one chunk of spans
_CHUNK_ZONE_COUNT = 1 << 11
_CENTRE = 0.5 + CENTRE_OFFSET


class EdgeTable:
    """The edges of zones, in the pixel coordinates of `grid`.

    A pixel belongs to a zone if its centre does. One on a shared edge belongs to one side only.
    """

    def __init__(self, geometries: np.ndarray, grid: Grid) -> None:
        parts, part_zones = shapely.get_parts(geometries, return_index=True)
        rings, ring_parts = shapely.get_rings(parts, return_index=True)
        xy, point_rings = shapely.get_coordinates(rings, return_index=True)
        rows = np.ceil(xy[:, 1] - _CENTRE).clip(0, grid.height).astype(np.int32)
        starts = np.flatnonzero((np.diff(point_rings) == 0) & (np.diff(rows) != 0))
        # Every edge points down, so that two zones compute the same crossings of a shared edge.
        is_upward = rows[starts] > rows[starts + 1]
        upper, lower = starts + is_upward, starts + ~is_upward
        self._tops, self._bottoms = rows[upper], rows[lower]
        self._x, self._y = xy[upper].T
        self._slopes = (xy[lower, 0] - self._x) / (xy[lower, 1] - self._y)
        self._zones = part_zones[ring_parts[point_rings[starts]]]  # ascending
        self._zone_starts = self._zones.searchsorted(np.arange(len(geometries) + 1))
        bounds = np.ceil(np.nan_to_num(shapely.bounds(geometries)) - _CENTRE)
        # Left, top, right and bottom of the pixels that each zone may contain.
        self.bounds = bounds.clip(0, (grid.width, grid.height) * 2).astype(int)

    def get_window(self, zone: int) -> Window:
        left, top, right, bottom = self.bounds[zone].tolist()
        return Window(left, top, right - left, bottom - top)

    def crop_stripe(self, stripe: Window) -> Window | None:
        """Return the columns of `stripe` that any zone may contain, or None if there are none."""
        left, top, right, bottom = self.bounds.T
        is_inside = (top < stripe.row_off + stripe.height) & (bottom > stripe.row_off)
        is_inside &= (left < right) & (top < bottom)
        if not is_inside.any():
            return None
        start, end = int(left[is_inside].min()), int(right[is_inside].max())
        return Window(start, stripe.row_off, end - start, stripe.height)

    def iter_spans(
        self, window: Window, zone: int | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield chunks of (zones, spans) in `window`, for one `zone` or for all.

        Each row of `spans` is an index into `zones`, a row, a first column and an end column.
        """
        start, end = (0, len(self._zones)) if zone is None else self._zone_starts[zone : zone + 2]
        top, bottom = window.row_off, window.row_off + window.height
        edges = np.flatnonzero((self._tops[start:end] < bottom) & (self._bottoms[start:end] > top))
        edges += start
        tops = np.maximum(self._tops[edges], top)
        counts = np.minimum(self._bottoms[edges], bottom) - tops
        zone_starts = np.flatnonzero(np.diff(self._zones[edges], prepend=-1))
        chunk_indices = (counts.cumsum() - counts)[zone_starts] // _CHUNK_CROSSING_COUNT
        chunk_indices += np.arange(len(zone_starts)) // _CHUNK_ZONE_COUNT
        chunk_starts = zone_starts[np.flatnonzero(np.diff(chunk_indices, prepend=-1))]
        for chunk in map(slice, chunk_starts, [*chunk_starts[1:], None]):
            yield self._compute_spans(window, edges[chunk], tops[chunk], counts[chunk])

    def mask_codes(self, codes: np.ndarray, window: Window, zone: int) -> np.ndarray:
        """Return the `codes` of `window`, with 0 outside `zone`."""
        masked = np.zeros_like(codes)
        for _, spans in self.iter_spans(window, zone):
            _copy_spans(codes, spans, masked)
        return masked

    def _compute_spans(
        self, window: Window, edges: np.ndarray, tops: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sort the edges' crossings of pixel rows, and pair them by the even-odd rule."""
        zones, zone_indices = np.unique(self._zones[edges], return_inverse=True)
        rows = np.arange(counts.sum()) + (tops + counts - counts.cumsum()).repeat(counts)
        edges = edges.repeat(counts)
        x = self._x[edges] + (rows + _CENTRE - self._y[edges]) * self._slopes[edges]
        cols = (np.ceil(x - _CENTRE) - window.col_off).clip(0, window.width).astype(np.int64)
        shape = len(zones), window.height, window.width + 1
        indices = zone_indices.repeat(counts), rows - window.row_off, cols
        keys = np.sort(np.ravel_multi_index(indices, shape))
        return zones, np.column_stack([*np.unravel_index(keys[::2], shape), keys[1::2] % shape[2]])
