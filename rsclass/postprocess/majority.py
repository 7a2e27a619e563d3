"""The majority filter."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rsclass.jit import Constant, Kernel
from rsclass.postprocess.halo import pad_stripes
from rsclass.util.parallel import Executor

_compute_majority = Kernel("rsclass.postprocess.majority_kernels", "compute_majority")

_CHUNK_WIDTH = 1024  # the counts of this many columns fit in the CPU cache
_MAX_UNROLLED_SIZE = 9  # wider windows are summed with a running total


def apply_majority_filter(
    stripes: Iterable[np.ndarray], size: int, class_values: Sequence[int], executor: Executor
) -> Iterator[np.ndarray]:
    """Assign each pixel the most frequent of `class_values` in its `size` x `size` window.

    A tie leaves the pixel unchanged. Nodata is neither counted nor changed.
    """
    values, radius = np.array(class_values, np.uint8), size // 2
    unrolled_size = Constant(size if size <= _MAX_UNROLLED_SIZE else 0)

    def filter_stripe(padded: np.ndarray) -> np.ndarray:
        result = np.empty(np.subtract(padded.shape, 2 * radius), np.uint8)
        column_counts = np.empty((len(values), _CHUNK_WIDTH + size), np.uint8)
        # The counts of a small window fit in uint8, which doubles the number of SIMD lanes.
        window_counts = np.empty((2, _CHUNK_WIDTH), np.uint8 if unrolled_size.value else np.uint16)
        modes = np.empty(_CHUNK_WIDTH, np.uint8)
        _compute_majority(
            padded, values, size, unrolled_size, column_counts, window_counts, modes, result
        )
        return result

    return executor.map(filter_stripe, pad_stripes(stripes, radius, radius))
