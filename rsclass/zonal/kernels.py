"""Kernels over spans: (zone index, row, first column, end column), relative to a window."""

import numpy as np

from rsclass.jit.build import kernel


@kernel
def count_span_codes(codes: np.ndarray, spans: np.ndarray, totals: np.ndarray) -> None:
    """Add 1 to `totals[zone, code]` for each pixel of each span."""
    for span in range(len(spans)):
        zone_totals, row = totals[spans[span, 0]], codes[spans[span, 1]]
        for col in range(np.uint64(spans[span, 2]), np.uint64(spans[span, 3])):
            zone_totals[row[col]] += 1


@kernel
def sum_span_areas(
    codes: np.ndarray,
    spans: np.ndarray,
    areas: np.ndarray,
    area_cols: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add `areas[row, area_cols[col]]` to `totals[zone, code]` for each pixel of each span."""
    for span in range(len(spans)):
        zone, row = spans[span, 0], spans[span, 1]
        for col in range(np.uint64(spans[span, 2]), np.uint64(spans[span, 3])):
            totals[zone, codes[row, col]] += areas[row, area_cols[col]]


@kernel
def copy_spans(codes: np.ndarray, spans: np.ndarray, out: np.ndarray) -> None:
    for span in range(len(spans)):
        row = spans[span, 1]
        for col in range(np.uint64(spans[span, 2]), np.uint64(spans[span, 3])):
            out[row, col] = codes[row, col]
