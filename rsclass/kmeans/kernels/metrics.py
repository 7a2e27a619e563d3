"""The kernels that differ between metrics: cost terms and embeddings.

A cost term adds one feature's cost to `total`, given a vector of that feature's values, the
centre's value and the Minkowski power. An embedding transforms a block of points in-place.
"""

from typing import Any

import numpy as np

from rsclass.jit.build import kernel
from rsclass.jit.simd import (
    compute_abs,
    compute_power,
    compute_sqrt,
    fill_vector,
    get_lane_count,
    load_vector,
    multiply_add,
    select_if_less,
    store_vector,
)


@kernel
def add_squared_term(total: Any, values: Any, centre: float, power: float) -> Any:
    difference = values - centre
    return multiply_add(difference, difference, total)


@kernel
def add_absolute_term(total: Any, values: Any, centre: float, power: float) -> Any:
    return total + compute_abs(values - centre)


@kernel
def add_canberra_term(total: Any, values: Any, centre: float, power: float) -> Any:
    difference = compute_abs(values - centre)
    ratio = difference / (compute_abs(values) + abs(centre))
    return total + select_if_less(ratio, 2, ratio, difference)  # 0 / 0 is NaN, and adds 0


@kernel
def add_half_integer_power_term(total: Any, values: Any, centre: float, doubled_power: int) -> Any:
    """Add |values - centre| ** (doubled_power / 2), for `doubled_power` of 3 or more."""
    difference = compute_abs(values - centre)
    product = compute_sqrt(difference) if doubled_power % 2 else difference
    for _ in range((doubled_power - 3) // 2):
        product = product * difference
    return multiply_add(product, difference, total)


@kernel
def add_power_term(total: Any, values: Any, centre: float, power: float) -> Any:
    return total + compute_power(compute_abs(values - centre), power)


@kernel
def embed_identity(block: np.ndarray, point_count: int, matrix: np.ndarray) -> None:
    pass


@kernel
def embed_unit_length(block: np.ndarray, point_count: int, matrix: np.ndarray) -> None:
    band_count, capacity = block.shape
    for index in range(0, point_count, get_lane_count(block)):
        squared_norm = zero = fill_vector(block, 0)
        for band in range(band_count):
            values = load_vector(block, band * capacity + index)
            squared_norm = multiply_add(values, values, squared_norm)
        inverse_norm = fill_vector(block, 1) / compute_sqrt(squared_norm)
        factor = select_if_less(zero, squared_norm, inverse_norm, zero)
        for band in range(band_count):
            offset = band * capacity + index
            store_vector(block, offset, load_vector(block, offset) * factor)


@kernel
def embed_whitened(block: np.ndarray, point_count: int, matrix: np.ndarray) -> None:
    """Subtract the origin, which is the extra last row of `matrix`, and multiply by the rest."""
    band_count, capacity = block.shape
    for index in range(0, point_count, get_lane_count(block)):
        # The matrix is lower triangular, so descending order never reads an overwritten band.
        for band in range(band_count - 1, -1, -1):
            total = fill_vector(block, 0)
            for column in range(np.uint64(band + 1)):
                values = load_vector(block, column * capacity + index) - matrix[band_count, column]
                total = multiply_add(values, matrix[np.uint64(band), column], total)
            store_vector(block, band * capacity + index, total)
