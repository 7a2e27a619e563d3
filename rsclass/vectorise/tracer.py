"""Trace the patches of a class raster. Only the boundaries of incomplete patches stay in memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from affine import Affine
from rasterio.windows import Window

from rsclass.errors import DataError
from rsclass.geo.area import PixelAreas
from rsclass.jit import Kernel
from rsclass.limits import MAX_OPEN_VERTICES
from rsclass.vectorise import layout

_trace_rows = Kernel("rsclass.vectorise.kernels", "trace_rows")
_encode_patches = Kernel("rsclass.vectorise.kernels", "encode_patches")

_BATCH_SIZE = 1 << 15  # patches
# Upper bounds for WKB. Each ring has four nodes or more, a point count and a repeated point.
_BYTES_PER_POLYGON, _BYTES_PER_NODE = 9, 16 + (4 + 16) // 4


class Patches(NamedTuple):
    """A batch of complete patches."""

    geometries: pa.Array  # WKB
    codes: np.ndarray
    pixels: np.ndarray
    areas: np.ndarray  # m², or 0 without a CRS


class PatchTracer:
    """Traces the patches within `window`, and applies `transform` to their (column, row).

    `vertex_mode` is from `layout`. With JUNCTIONS, adjacent polygons have identical vertices. With
    OUTLINE, so have those of adjacent zones, which are traced separately.
    """

    def __init__(
        self, window: Window, areas: PixelAreas, transform: Affine, vertex_mode: int
    ) -> None:
        self._window, self._pixel_areas, self._vertex_mode = window, areas, vertex_mode
        self._transform = np.array((transform @ Affine.translation(window.col_off, 0))[:6], float)
        vertex_count = window.width + 1
        self._runs = np.empty((2 * vertex_count, layout.RUN_FIELD_COUNT), np.int64)
        self._run_areas = np.empty(len(self._runs))
        self._nodes = np.empty((0, layout.NODE_FIELD_COUNT), np.int32)
        self._open_ends = np.empty((vertex_count + 1, 2), np.int64)
        self._closed = np.empty((_BATCH_SIZE + vertex_count, layout.RUN_FIELD_COUNT), np.int64)
        self._closed_areas = np.empty(len(self._closed))
        self._state = np.zeros(layout.STATE_FIELD_COUNT, np.int64)
        self._last_row, self._top = np.zeros(window.width, np.uint8), window.row_off
        self._min_free_count = 4 * vertex_count
        self._grow_nodes(min(64, window.height) * vertex_count // 4)

    def trace_stripes(self, stripes: Iterable[np.ndarray]) -> Iterator[Patches]:
        """Yield the patches of non-zero codes in `stripes`, which cover the window top down."""
        for stripe in stripes:
            yield from self._trace_stripe(stripe)
        yield from self._trace_stripe(np.zeros((1, self._window.width), np.uint8))
        if self._state[layout.CLOSED_COUNT]:
            yield self._encode_closed_patches()

    def _trace_stripe(self, stripe: np.ndarray) -> Iterator[Patches]:
        height, width = stripe.shape
        rows = np.zeros((height + 1, width + 2), np.uint8)
        rows[0, 1:-1], rows[1:, 1:-1] = self._last_row, stripe
        window = Window(self._window.col_off, self._top, width, height)
        line, area_table = 0, self._pixel_areas.interpolate_areas(window)
        while True:
            line = _trace_rows(
                *(rows, line, self._top, self._vertex_mode, *area_table),
                *(self._runs, self._run_areas, self._nodes, self._open_ends),
                *(self._closed, self._closed_areas, self._state),
            )
            if line == height:
                break
            if self._state[layout.CLOSED_COUNT]:
                yield self._encode_closed_patches()
            if self._state[layout.FREE_COUNT] < self._min_free_count + len(self._nodes) // 8:
                self._grow_nodes(len(self._nodes) // 4)
        self._last_row, self._top = stripe[-1], self._top + height

    def _grow_nodes(self, increment: int) -> None:
        """Add nodes to the free list."""
        old_count = len(self._nodes)
        if old_count - self._state[layout.FREE_COUNT] > MAX_OPEN_VERTICES:
            raise DataError(
                f"The patches that cross row {self._top:,} have over {MAX_OPEN_VERTICES:,} "
                "vertices, which is the limit. Remove speckle with relabel --min-area, or split "
                "the map with --zones."
            )
        new_count = old_count + increment + self._min_free_count
        self._nodes.resize((new_count, layout.NODE_FIELD_COUNT), refcheck=False)
        self._nodes[old_count:, layout.SIBLING] = np.arange(old_count, new_count) + 1
        self._nodes[-1, layout.SIBLING] = self._state[layout.FREE_HEAD]
        self._state[layout.FREE_HEAD] = old_count
        self._state[layout.FREE_COUNT] += new_count - old_count

    def _encode_closed_patches(self) -> Patches:
        count = int(self._state[layout.CLOSED_COUNT])
        self._state[layout.CLOSED_COUNT] = 0
        closed = self._closed[:count]
        size = _BYTES_PER_POLYGON * count + _BYTES_PER_NODE * closed[:, layout.NODE_COUNT].sum()
        buffer, offsets = np.empty(size, np.uint8), np.empty(count + 1, np.int64)
        _encode_patches(closed, self._nodes, self._transform, buffer, offsets, self._state)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(buffer)]
        pixels = closed[:, layout.PIXEL_COUNT].copy()
        return Patches(
            pa.Array.from_buffers(pa.large_binary(), count, buffers),
            closed[:, layout.CODE].copy(),
            pixels,
            self._pixel_areas.select_areas(pixels, self._closed_areas[:count].copy()),
        )
