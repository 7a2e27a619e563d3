"""Histogram and lookup kernels for class codes.

The histograms have four rows. Adjacent pixels accumulate into different rows, so that a run of
equal codes does not stall on one memory location.
"""

import numpy as np

from rsclass.jit.build import kernel


@kernel
def count_codes(codes: np.ndarray, totals: np.ndarray) -> None:
    """Add 1 to the total of each pixel's code."""
    group_count = np.uint64(len(codes) // 4)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for group in range(group_count):
        i = group * four
        totals[0, codes[i]] += 1
        totals[1, codes[i + one]] += 1
        totals[2, codes[i + two]] += 1
        totals[3, codes[i + three]] += 1
    for index in range(group_count * four, np.uint64(len(codes))):
        totals[0, codes[index]] += 1


@kernel
def sum_code_areas(
    codes: np.ndarray, areas: np.ndarray, lattice_cols: np.ndarray, totals: np.ndarray
) -> None:
    """Add `areas[row, lattice_cols[col]]` to the total of each pixel's code."""
    for row in range(np.uint64(codes.shape[0])):
        for col in range(np.uint64(codes.shape[1])):
            totals[col & np.uint64(3), codes[row, col]] += areas[row, lattice_cols[col]]


@kernel
def apply_lookup_table(codes: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Write `table[codes]` to `out`, without numpy's copy of `codes` as 64-bit indices."""
    for i in range(np.uint64(len(codes))):
        out[i] = table[codes[i]]
