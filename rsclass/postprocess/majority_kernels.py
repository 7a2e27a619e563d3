"""Majority filter kernels. They process one class at a time, so that every loop is vectorised."""

import numpy as np

from rsclass.jit.build import kernel


@kernel
def compute_majority(
    padded: np.ndarray,
    class_values: np.ndarray,
    size: int,
    unrolled_size: int,
    column_counts: np.ndarray,
    window_counts: np.ndarray,
    modes: np.ndarray,
    result: np.ndarray,
) -> None:
    """Write the majority class of each window of `padded` to `result`, one column chunk at a time.

    `column_counts[class_index]` counts the class in each column of the window as it slides down.
    `unrolled_size` is `size` as a compile-time constant, or 0 to use a running total.
    """
    chunk_width, radius = len(modes), size // 2
    counts, max_counts = window_counts[0], window_counts[1]
    for chunk_index in range((result.shape[1] + chunk_width - 1) // chunk_width):
        left = chunk_index * chunk_width
        width = np.uint64(min(chunk_width, result.shape[1] - left))
        padded_width = width + np.uint64(size - 1)
        for class_index in range(len(class_values)):
            _clear_counts(column_counts[class_index], padded_width)
            for row in range(size - 1):
                _update_counts(
                    column_counts[class_index],
                    padded[row, left:],
                    class_values[class_index],
                    1,
                    padded_width,
                )
        for row in range(result.shape[0]):
            _clear_counts(max_counts, width)
            for class_index in range(len(class_values)):
                _update_counts(
                    column_counts[class_index],
                    padded[row + size - 1, left:],
                    class_values[class_index],
                    1,
                    padded_width,
                )
                _sum_columns(column_counts[class_index], size, unrolled_size, counts, width)
                _update_modes(counts, class_values[class_index], max_counts, modes, width)
                _update_counts(
                    column_counts[class_index],
                    padded[row, left:],
                    class_values[class_index],
                    -1,
                    padded_width,
                )
            _select_majority(
                modes, padded[row + radius, left + radius :], result[row, left:], width
            )


@kernel
def _clear_counts(counts: np.ndarray, width: int) -> None:
    for i in range(width):
        counts[i] = 0


@kernel
def _update_counts(
    counts: np.ndarray, pixels: np.ndarray, value: int, increment: int, width: int
) -> None:
    for i in range(width):
        counts[i] += increment if pixels[i] == value else 0


@kernel
def _sum_columns(
    column_counts: np.ndarray, size: int, unrolled_size: int, sums: np.ndarray, width: int
) -> None:
    if unrolled_size:
        for i in range(width):
            total = 0
            for offset in range(unrolled_size):
                total += column_counts[i + np.uint64(offset)]
            sums[i] = total
        return
    last_offset, total = np.uint64(size - 1), 0
    for i in range(last_offset):
        total += column_counts[i]
    for i in range(width):
        total += column_counts[i + last_offset]
        sums[i] = total
        total -= column_counts[i]


@kernel
def _update_modes(
    counts: np.ndarray, value: int, max_counts: np.ndarray, modes: np.ndarray, width: int
) -> None:
    """Set the mode to `value` where its count is a new maximum, and to 0 where it ties."""
    for i in range(width):
        count, max_count, mode = counts[i], max_counts[i], modes[i]
        mode = np.uint8(0) if count == max_count else mode
        modes[i] = value if count > max_count else mode
        max_counts[i] = max(count, max_count)


@kernel
def _select_majority(
    modes: np.ndarray, centres: np.ndarray, result: np.ndarray, width: int
) -> None:
    for i in range(width):
        mode, centre = modes[i], centres[i]
        result[i] = mode if (mode != 0) & (centre != 0) else centre
