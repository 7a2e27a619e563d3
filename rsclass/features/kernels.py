"""Compute the context channels of a block row by row, and project a row to feature space.

`ContextFilter` describes the buffers. Every sum has a fixed order of terms, and an invalid pixel
adds exactly 0, so a result does not depend on the pixel's position in its block.
"""

from typing import Any

import numpy as np

from rsclass.jit.build import kernel
from rsclass.jit.simd import (
    compute_abs,
    compute_floor,
    compute_sqrt,
    convert_bits,
    fill_vector,
    get_lane_count,
    load_vector,
    multiply_add,
    select_if_less,
    store_vector,
)

# The rows of the `lines` buffer. The input of the horizontal filter starts after zero padding.
_INPUT, _STATUS, _NEXT_STATUS, _VALUES, _NEXT_VALUES = range(5)


@kernel
def convert_row(source: np.ndarray, lines: np.ndarray, line: int) -> None:
    for col in range(np.uint64(len(source))):
        lines[line, col] = source[col]


@kernel
def _load_difference(lines: np.ndarray, col: int, status_index: int, value_index: int) -> Any:
    """Return the absolute difference to another pixel, or 0 unless both are valid."""
    length = lines.shape[1]
    status = load_vector(lines, _STATUS * length + col) + load_vector(lines, status_index)
    difference = load_vector(lines, _VALUES * length + col) - load_vector(lines, value_index)
    return select_if_less(status, 0.5, compute_abs(difference), 0)


@kernel
def _load_texture(lines: np.ndarray, col: int) -> Any:
    """Return the square root of the summed differences to the right and downwards.

    Averaging square roots lets many small differences outweigh one sharp edge.
    """
    length = lines.shape[1]
    right = _load_difference(lines, col, _STATUS * length + col + 1, _VALUES * length + col + 1)
    below = _load_difference(lines, col, _NEXT_STATUS * length + col, _NEXT_VALUES * length + col)
    return compute_sqrt(right + below)


@kernel
def _sum_window(
    array: np.ndarray, index: int, offsets: np.ndarray, first: int, weights: np.ndarray
) -> Any:
    """Filter two adjacent vectors. Tap `t` of the symmetric window is at `offsets[first + t]`."""
    radius, lane_count = np.uint64(len(weights) // 2), get_lane_count(array)
    middle = np.uint64(first) + radius
    left = load_vector(array, index + offsets[middle]) * weights[radius]
    right = load_vector(array, index + offsets[middle] + lane_count) * weights[radius]
    for tap in range(np.uint64(1), radius + np.uint64(1)):
        before, after = index + offsets[middle - tap], index + offsets[middle + tap]
        weight = weights[radius + tap]
        left = multiply_add(load_vector(array, before) + load_vector(array, after), weight, left)
        pair = load_vector(array, before + lane_count) + load_vector(array, after + lane_count)
        right = multiply_add(pair, weight, right)
    return left, right


@kernel
def filter_row(
    values: np.ndarray,
    status: np.ndarray,
    row: int,
    mean_bands: np.ndarray,
    texture_bands: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    lines: np.ndarray,
    ring: np.ndarray,
) -> None:
    """Filter `row` horizontally into `ring`. A row below the block gives zeros."""
    layer_count, window_size, capacity = ring.shape
    length, lane_count, radius = lines.shape[1], get_lane_count(lines), window_size // 2
    # The last row is compared with itself, so that its vertical differences are 0.
    source_row, next_row = min(row, len(status) - 1), min(row + 1, len(status) - 1)
    convert_row(status[source_row], lines, _STATUS)
    convert_row(status[next_row], lines, _NEXT_STATUS)
    max_status = 0.5 if row < len(status) else -1.0
    for layer in range(layer_count):
        is_weight = layer == layer_count - 1
        is_texture = layer >= len(mean_bands) and not is_weight
        if not is_weight:
            band = texture_bands[layer - len(mean_bands)] if is_texture else mean_bands[layer]
            convert_row(values[band, source_row], lines, _VALUES)
            if is_texture:
                convert_row(values[band, next_row], lines, _NEXT_VALUES)
        for col in range(0, capacity, lane_count):
            if is_texture:
                value = _load_texture(lines, col)
            elif is_weight:
                value = fill_vector(lines, 1)
            else:
                value = load_vector(lines, _VALUES * length + col)
            value = select_if_less(load_vector(lines, _STATUS * length + col), max_status, value, 0)
            store_vector(lines, _INPUT * length + radius + col, value)
        start = (layer * window_size + row % window_size) * capacity
        for col in range(0, capacity, 2 * lane_count):
            left, right = _sum_window(lines, _INPUT * length + col, offsets, 0, weights)
            store_vector(ring, start + col, left)
            store_vector(ring, start + col + lane_count, right)


@kernel
def compute_means(
    row: int,
    mean_band_count: int,
    weights: np.ndarray,
    offsets: np.ndarray,
    ring: np.ndarray,
    means: np.ndarray,
) -> None:
    """Filter `ring`, which holds the rows around `row`, vertically into `means`."""
    channel_count, capacity = means.shape
    window_size, lane_count = len(weights), get_lane_count(means)
    first, layer_size = (
        window_size + (row + window_size // 2 + 1) % window_size,
        window_size * capacity,
    )
    for col in range(0, capacity, 2 * lane_count):
        left, right = _sum_window(ring, channel_count * layer_size + col, offsets, first, weights)
        left_factor, right_factor = fill_vector(means, 1) / left, fill_vector(means, 1) / right
        for channel in range(channel_count):
            left, right = _sum_window(ring, channel * layer_size + col, offsets, first, weights)
            left, right = left * left_factor, right * right_factor
            if channel >= mean_band_count:
                left, right = left * left, right * right
            store_vector(means, channel * capacity + col, left)
            store_vector(means, channel * capacity + col + lane_count, right)


@kernel
def gather_context(
    values: np.ndarray,
    status: np.ndarray,
    mean_bands: np.ndarray,
    texture_bands: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    lines: np.ndarray,
    ring: np.ndarray,
    means: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    order: np.ndarray,
    context: np.ndarray,
) -> None:
    """Fill `context` for the pixels at `rows` and `cols`. `order` sorts them by row."""
    next_row, current_row = 0, -1
    for pixel in order:
        if rows[pixel] != current_row:
            current_row = rows[pixel]
            next_row = max(next_row, current_row - len(weights) // 2)
            while next_row <= current_row + len(weights) // 2:
                filter_row(
                    values,
                    status,
                    next_row,
                    mean_bands,
                    texture_bands,
                    weights,
                    offsets,
                    lines,
                    ring,
                )
                next_row += 1
            compute_means(current_row, len(mean_bands), weights, offsets, ring, means)
        for channel in range(len(means)):
            context[pixel, channel] = means[channel, cols[pixel]]


@kernel
def compute_log2(vector: Any) -> Any:
    """Approximate the logarithm of a positive float32 vector, with an error under 0.001."""
    # The bits of a float, as an integer, interpolate its logarithm linearly between powers of 2.
    linear = multiply_add(convert_bits(vector), 2.0**-23, -127)
    fraction = linear - compute_floor(linear)
    correction = multiply_add(multiply_add(fraction, 0.1592, -0.5821), fraction, 0.4229)
    return multiply_add(correction, fraction, linear)


@kernel
def _shrink_to_means(
    inputs: np.ndarray, count: int, band_count: int, mean_bands: np.ndarray, contrast: float
) -> None:
    """Apply `projection.shrink_to_means` to `count` columns of `inputs`."""
    capacity = inputs.shape[1]
    for index in range(0, count, get_lane_count(inputs)):
        energy = fill_vector(inputs, 0)
        for channel, band in enumerate(mean_bands):
            mean = load_vector(inputs, (band_count + channel) * capacity + index)
            residual = load_vector(inputs, band * capacity + index) - mean
            energy = multiply_add(residual, residual, energy)
        factor = energy / (energy + len(mean_bands) * contrast**2)
        for channel, band in enumerate(mean_bands):
            mean = load_vector(inputs, (band_count + channel) * capacity + index)
            residual = load_vector(inputs, band * capacity + index) - mean
            store_vector(inputs, band * capacity + index, multiply_add(residual, factor, mean))


@kernel
def project_pixels(
    values: np.ndarray,
    row: int,
    start: int,
    count: int,
    means: np.ndarray,
    mean_bands: np.ndarray,
    contrast: float,
    scaling: np.ndarray,
    groups: np.ndarray,
    inputs: np.ndarray,
    features: np.ndarray,
) -> None:
    """Fill `features` for `count` pixels of `row` from column `start`.

    `scaling` has the gain, bias and floor of each input before its logarithm. `groups` is the
    projection matrix, as (groups, inputs + 1, 4), with the offset last.
    """
    band_count, (input_count, capacity) = len(values), inputs.shape
    for band in range(band_count):
        convert_row(values[band, row, start : start + count], inputs, band)
    for channel in range(input_count):
        gain, bias, floor = scaling[channel, 0], scaling[channel, 1], scaling[channel, 2]
        for index in range(0, count, get_lane_count(inputs)):
            if channel < band_count:
                value = load_vector(inputs, channel * capacity + index)
            else:
                value = load_vector(means, (channel - band_count) * means.shape[1] + start + index)
            value = multiply_add(value, gain, bias)
            value = select_if_less(fill_vector(inputs, floor), value, value, floor)
            store_vector(inputs, channel * capacity + index, compute_log2(value))
    _shrink_to_means(inputs, count, band_count, mean_bands, contrast)
    for group in range(len(groups)):
        for index in range(0, count, get_lane_count(inputs)):
            sum0 = fill_vector(inputs, groups[group, input_count, 0])
            sum1 = fill_vector(inputs, groups[group, input_count, 1])
            sum2 = fill_vector(inputs, groups[group, input_count, 2])
            sum3 = fill_vector(inputs, groups[group, input_count, 3])
            for channel in range(input_count):
                value = load_vector(inputs, channel * capacity + index)
                sum0 = multiply_add(value, groups[group, channel, 0], sum0)
                sum1 = multiply_add(value, groups[group, channel, 1], sum1)
                sum2 = multiply_add(value, groups[group, channel, 2], sum2)
                sum3 = multiply_add(value, groups[group, channel, 3], sum3)
            offset = 4 * group * capacity + index
            store_vector(features, offset, sum0)
            store_vector(features, offset + capacity, sum1)
            store_vector(features, offset + 2 * capacity, sum2)
            store_vector(features, offset + 3 * capacity, sum3)
