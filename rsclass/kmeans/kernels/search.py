"""Distances from points to centres, and sums over clusters.

Points are copied into a `block` of (bands, capacity) floats that fits in the L1 cache. Centres are
stored as `groups`, of shape (groups, bands, 4), because four accumulators fill the SIMD registers.
"""

from typing import Any

import numpy as np

from rsclass.jit.build import kernel
from rsclass.jit.simd import (
    LANE_COUNT,
    fill_vector,
    get_lane_count,
    load_vector,
    select_if_less,
    store_vector,
    transpose_tile,
)
from rsclass.kmeans.kernels.metrics import *  # noqa: F403  (resolves Constant names)


@kernel
def compute_group_costs(
    block: np.ndarray, index: int, groups: np.ndarray, group: int, add_term: Any, power: Any
) -> Any:
    """Compute the costs of the vector of points at `index` for the four centres of `group`."""
    band_count, capacity = block.shape
    cost0 = cost1 = cost2 = cost3 = fill_vector(block, 0)
    for band in range(band_count):
        values = load_vector(block, band * capacity + index)
        cost0 = add_term(cost0, values, groups[group, band, 0], power)
        cost1 = add_term(cost1, values, groups[group, band, 1], power)
        cost2 = add_term(cost2, values, groups[group, band, 2], power)
        cost3 = add_term(cost3, values, groups[group, band, 3], power)
    return cost0, cost1, cost2, cost3


@kernel
def store_nearest(
    block: np.ndarray,
    point_count: int,
    groups: np.ndarray,
    add_term: Any,
    power: Any,
    labels: np.ndarray,
    costs: np.ndarray,
    block_start: int,
) -> None:
    """Store each nearest centre and its cost. If `costs` is empty, label non-finite costs -1."""
    for index in range(0, point_count, get_lane_count(block)):
        best_cost, label = fill_vector(block, np.inf), fill_vector(block, 0)
        for group in range(len(groups)):
            cost0, cost1, cost2, cost3 = compute_group_costs(
                block, index, groups, group, add_term, power
            )
            left_cost = select_if_less(cost1, cost0, cost1, cost0)
            right_cost = select_if_less(cost3, cost2, cost3, cost2)
            left_index = select_if_less(cost1, cost0, 1, 0)
            right_index = select_if_less(cost3, cost2, 3, 2)
            index_in_group = select_if_less(right_cost, left_cost, right_index, left_index)
            group_cost = select_if_less(right_cost, left_cost, right_cost, left_cost)
            label = select_if_less(group_cost, best_cost, index_in_group + 4 * group, label)
            best_cost = select_if_less(group_cost, best_cost, group_cost, best_cost)
        if len(costs):
            store_vector(costs, block_start + index, best_cost)
        else:
            label = select_if_less(best_cost, np.inf, label, -1)
        store_vector(labels, block_start + index, label)


@kernel
def store_all_costs(
    block: np.ndarray,
    point_count: int,
    groups: np.ndarray,
    add_term: Any,
    power: Any,
    labels: np.ndarray,
    costs: np.ndarray,
    block_start: int,
) -> None:
    """Fill `costs`, which has a row for each centre."""
    row_length = costs.shape[1]
    for group in range(len(groups)):
        for index in range(0, point_count, get_lane_count(block)):
            cost0, cost1, cost2, cost3 = compute_group_costs(
                block, index, groups, group, add_term, power
            )
            offset = 4 * group * row_length + block_start + index
            store_vector(costs, offset, cost0)
            store_vector(costs, offset + row_length, cost1)
            store_vector(costs, offset + 2 * row_length, cost2)
            store_vector(costs, offset + 3 * row_length, cost3)


@kernel
def load_planes(
    planes: np.ndarray,
    start: int,
    count: int,
    shift: np.ndarray,
    gain: np.ndarray,
    block: np.ndarray,
) -> None:
    """Fill `block` with `(value - shift) * gain` of `count` points from `start`."""
    offset = np.uint64(start)
    for band in range(len(block)):
        origin, factor = shift[band], gain[band]
        for index in range(np.uint64(count)):
            block[band, index] = (shift.dtype.type(planes[band, offset + index]) - origin) * factor


@kernel
def load_rows(
    planes: np.ndarray,
    start: int,
    count: int,
    shift: np.ndarray,
    gain: np.ndarray,
    block: np.ndarray,
) -> None:
    """Copy points without shift or gain from F-ordered `planes` with at least LANE_COUNT bands.

    Transposing in SIMD registers is several times as fast as reading each band with a stride.
    """
    band_count, capacity = block.shape
    if count % LANE_COUNT:
        load_planes(planes, start, count, shift, gain, block)
        return
    for index in range(0, count, LANE_COUNT):
        for next_band in range(0, band_count, LANE_COUNT):
            band = min(next_band, band_count - LANE_COUNT)  # the last two tiles overlap
            source_index = (start + index) * band_count + band
            transpose_tile(
                planes, source_index, band_count, block, band * capacity + index, capacity
            )


@kernel
def search_centres(
    planes: np.ndarray,
    start: int,
    stop: int,
    skip_mask: np.ndarray,
    shift: np.ndarray,
    gain: np.ndarray,
    load: Any,
    embed: Any,
    matrix: np.ndarray,
    groups: np.ndarray,
    add_term: Any,
    power: Any,
    block: np.ndarray,
    store_results: Any,
    labels: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Search for columns `start` to `stop` of `planes`, transformed to `(value - shift) * gain`.

    A block is skipped if `skip_mask` is non-zero for all its points. `labels` and `costs` must
    have one vector of padding.
    """
    capacity = block.shape[1]
    for block_index in range((stop - start + capacity - 1) // capacity):
        block_start = start + block_index * capacity
        point_count = min(capacity, stop - block_start)
        offset = np.uint64(block_start)
        if len(skip_mask):
            min_mask_value = np.uint8(255)
            for index in range(np.uint64(point_count)):
                min_mask_value = np.uint8(min(min_mask_value, skip_mask[offset + index]))
            if min_mask_value:
                continue
        load(planes, block_start, point_count, shift, gain, block)
        embed(block, point_count, matrix)
        store_results(block, point_count, groups, add_term, power, labels, costs, block_start)


@kernel
def accumulate_cluster_sums(
    planes: np.ndarray, labels: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Add each point to `sums[label]`, whose last column is the weight. Skip invalid labels."""
    band_count, point_count = planes.shape
    for index in range(point_count):
        label = np.uint64(np.int64(labels[index]))
        if label < np.uint64(len(sums)):
            weight = weights[index] if len(weights) else 1.0
            for band in range(band_count):
                sums[label, band] += weight * planes[band, index]
            sums[label, np.uint64(band_count)] += weight
