"""Compute the change magnitude of a block. `magnitude.py` defines the channels and terms."""

import numpy as np

from rsclass.features.kernels import compute_log2, compute_means, convert_row, filter_row
from rsclass.jit.build import kernel
from rsclass.jit.simd import (
    fill_vector,
    get_lane_count,
    load_vector,
    multiply_add,
    select_if_less,
    store_vector,
)


@kernel
def add_log_channels(
    values: np.ndarray,
    top: int,
    left: int,
    width: int,
    band_indices: np.ndarray,
    scaling: np.ndarray,
    line: np.ndarray,
    channels: np.ndarray,
    contrast: np.ndarray,
) -> None:
    """Fill `channels` with the logarithms of a window of `values`, and add them to `contrast`.

    A row of `scaling` has a band's gain, bias and floor before the logarithm, and its weight in
    `contrast`. The rows of `line`, `channels` and `contrast` are padded to complete vectors.
    """
    channel_count, height, capacity = channels.shape
    for channel in range(channel_count):
        gain, bias = scaling[channel, 0], scaling[channel, 1]
        floor, weight = fill_vector(line, scaling[channel, 2]), scaling[channel, 3]
        for row in range(height):
            convert_row(values[band_indices[channel], top + row, left : left + width], line, 0)
            for col in range(0, capacity, get_lane_count(line)):
                value = multiply_add(load_vector(line, col), gain, bias)
                value = compute_log2(select_if_less(floor, value, value, floor))
                index = row * capacity + col
                store_vector(channels, channel * height * capacity + index, value)
                total = multiply_add(value, weight, load_vector(contrast, index))
                store_vector(contrast, index, total)


@kernel
def multiply_terms(
    channels: np.ndarray,
    status: np.ndarray,
    mean_bands: np.ndarray,
    texture_bands: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    lines: np.ndarray,
    ring: np.ndarray,
    means: np.ndarray,
    mad: np.ndarray,
    difference: np.ndarray,
    texture_gain: float,
    products: np.ndarray,
) -> None:
    """Smooth `channels`, and fill `products`, whose rows have the length of those of `means`."""
    band_count, capacity, next_row = len(mad), means.shape[1], 0
    for row in range(len(status)):
        while next_row <= row + len(weights) // 2:
            filter_row(
                channels, status, next_row, mean_bands, texture_bands, weights, offsets, lines, ring
            )
            next_row += 1
        compute_means(row, len(mean_bands), weights, offsets, ring, means)
        for col in range(0, capacity, get_lane_count(means)):
            mad_term, difference_term = fill_vector(means, 0), fill_vector(means, 0)
            for band in range(band_count):
                before = load_vector(means, band * capacity + col)
                after = load_vector(means, (band_count + band) * capacity + col)
                value = multiply_add(before, difference[band, 0], difference[band, 2])
                value = multiply_add(after, difference[band, 1], value)
                difference_term = multiply_add(value, value, difference_term)
                value = fill_vector(means, mad[band, 2 * band_count])
                for channel in range(2 * band_count):
                    mean = load_vector(means, channel * capacity + col)
                    value = multiply_add(mean, mad[band, channel], value)
                mad_term = multiply_add(value, value, mad_term)
            texture = load_vector(means, 2 * band_count * capacity + col) * texture_gain
            texture_term = multiply_add(texture, texture, 1)
            store_vector(products, row * capacity + col, mad_term * difference_term * texture_term)


@kernel
def look_up_roots(
    product_bits: np.ndarray,
    halo: int,
    roots: np.ndarray,
    top: int,
    left: int,
    width: int,
    magnitudes: np.ndarray,
) -> None:
    """Fill a window of `magnitudes` from the products within the `halo`."""
    for row in range(len(product_bits) - 2 * halo):
        source, target = product_bits[halo + row, halo:], magnitudes[top + row, left:]
        for col in range(np.uint64(width)):
            target[col] = roots[np.uint64(source[col] >> 16)]
