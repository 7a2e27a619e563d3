"""Pad each stripe of a stream with rows of the adjacent stripes."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np


def add_row_offsets(stripes: Iterable[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (index of its first row, stripe) for each (..., rows, cols) stripe."""
    top = 0
    for stripe in stripes:
        yield top, stripe
        top += stripe.shape[-2]


def pad_stripes(
    stripes: Iterable[np.ndarray], halo_rows: int, halo_cols: int
) -> Iterator[np.ndarray]:
    """Yield each stripe with `halo_rows` above and below it and `halo_cols` on each side.

    Stripes have the shape (..., rows, cols). Pixels outside the map are 0.
    """
    source = add_row_offsets(stripes)
    buffered = deque(islice(source, 1))  # (first row, stripe)
    top = 0
    while buffered and top < _get_end_row(*buffered[-1]):
        *layer_shape, height, width = next(stripe for row, stripe in buffered if row == top).shape
        start, end = top - halo_rows, top + height + halo_rows
        # Read at least one row ahead, to detect the end of the stream.
        while _get_end_row(*buffered[-1]) < max(end, top + height + 1) and (
            item := next(source, None)
        ):
            buffered.append(item)
        padded = np.zeros((*layer_shape, end - start, width + 2 * halo_cols), np.uint8)
        for first_row, stripe in buffered:
            overlap = stripe[..., max(0, start - first_row) : max(0, end - first_row), :]
            offset = max(0, first_row - start)
            padded[..., offset : offset + overlap.shape[-2], halo_cols : halo_cols + width] = (
                overlap
            )
        yield padded
        top += height
        # Drop the stripes that end above the next halo.
        while buffered and _get_end_row(*buffered[0]) <= top - halo_rows:
            buffered.popleft()


def _get_end_row(first_row: int, stripe: np.ndarray) -> int:
    return first_row + stripe.shape[-2]
