"""Apply --majority and --min-area to an array of class values, which may be lazy."""

from functools import partial
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass.postprocess.cleanup import CleanupPass


def filter_labels(labels: Any, cleanup: CleanupPass) -> Any:
    """Return filtered (rows, cols) labels. A dask array keeps its chunks, and stays lazy."""
    if isinstance(labels, np.ndarray):
        return cleanup.filter_window(labels, Window(0, 0, *labels.shape[::-1]))
    from dask.array.overlap import ensure_minimum_chunksize, overlap, trim_overlap

    # An axis that is no longer than the halo becomes one chunk, without overlap.
    depths = tuple(cleanup.halo if size > cleanup.halo else 0 for size in labels.shape)
    chunks = tuple(
        ensure_minimum_chunksize(depth or sum(sizes), sizes)
        for depth, sizes in zip(depths, labels.chunks)
    )
    offsets = [(np.cumsum((0, *sizes)) - depth).clip(0) for depth, sizes in zip(depths, chunks)]
    padded = overlap(labels.rechunk(chunks), depths, "none")
    filtered = padded.map_blocks(
        partial(_filter_chunk, cleanup, offsets), meta=np.empty((0, 0), np.uint8)
    )
    return trim_overlap(filtered, depths, "none").rechunk(labels.chunks)


def _filter_chunk(
    cleanup: CleanupPass,
    offsets: list[np.ndarray],
    labels: np.ndarray,
    block_id: tuple[int, ...] = (0, 0),
) -> np.ndarray:
    top, left = (int(axis_offsets[index]) for axis_offsets, index in zip(offsets, block_id))
    return cleanup.filter_window(labels, Window(left, top, *labels.shape[::-1]))
