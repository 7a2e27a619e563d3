"""k-means++ and Lloyd's algorithm, each in one call so that threads rarely need the GIL."""

from typing import Any

import numpy as np

from rsclass.jit.build import kernel
from rsclass.jit.simd import (
    compute_sqrt,
    count_trailing_zeros,
    fill_vector,
    get_lane_count,
    load_vector,
    multiply_add,
    select_if_less,
    store_vector,
)
from rsclass.kmeans.kernels.metrics import *  # noqa: F403  (resolves Constant names)
from rsclass.kmeans.kernels.metrics import add_squared_term
from rsclass.kmeans.kernels.search import compute_group_costs


@kernel
def select_plus_plus_centres(
    planes: np.ndarray,
    weights: np.ndarray,
    draws: np.ndarray,
    add_term: Any,
    power: Any,
    group: np.ndarray,
    candidate_costs: np.ndarray,
    candidate_totals: np.ndarray,
    cumulative_costs: np.ndarray,
    centre_indices: np.ndarray,
) -> None:
    """Fill `centre_indices`: per step, draw four candidates by cost and select the best one.

    `candidate_costs` has a row for each candidate, then a row for the centres already selected.
    `cumulative_costs` is initially the cumulative weights. Padding points have weight 0.
    `draws` holds uniform random numbers, which are overwritten with the candidates' indices.
    """
    band_count, point_count = planes.shape
    lane_count = get_lane_count(planes)
    for step in range(len(centre_indices)):
        for candidate in range(4):
            target = draws[step, candidate] * cumulative_costs[point_count - 1]
            low, high = 0, point_count - 1
            while low < high:
                middle = (low + high) >> 1
                if cumulative_costs[np.uint64(middle)] < target:
                    low = middle + 1
                else:
                    high = middle
            draws[step, candidate] = low
            for band in range(band_count):
                group[0, band, candidate] = planes[band, np.uint64(low)]
        total0 = total1 = total2 = total3 = fill_vector(planes, 0)
        for index in range(0, point_count, lane_count):
            cost0, cost1, cost2, cost3 = compute_group_costs(
                planes, index, group, np.int64(0), add_term, power
            )
            current = load_vector(candidate_costs, 4 * point_count + index)
            weight = load_vector(weights, index)
            cost0 = select_if_less(cost0, current, cost0, current)
            cost1 = select_if_less(cost1, current, cost1, current)
            cost2 = select_if_less(cost2, current, cost2, current)
            cost3 = select_if_less(cost3, current, cost3, current)
            total0, total1 = (
                multiply_add(cost0, weight, total0),
                multiply_add(cost1, weight, total1),
            )
            total2, total3 = (
                multiply_add(cost2, weight, total2),
                multiply_add(cost3, weight, total3),
            )
            store_vector(candidate_costs, index, cost0)
            store_vector(candidate_costs, point_count + index, cost1)
            store_vector(candidate_costs, 2 * point_count + index, cost2)
            store_vector(candidate_costs, 3 * point_count + index, cost3)
        store_vector(candidate_totals, 0, total0)
        store_vector(candidate_totals, lane_count, total1)
        store_vector(candidate_totals, 2 * lane_count, total2)
        store_vector(candidate_totals, 3 * lane_count, total3)
        best_candidate, min_total = np.uint64(0), np.inf
        for candidate in range(4):
            total = 0.0
            for lane in range(lane_count):
                total += candidate_totals[candidate * lane_count + lane]
            if total < min_total:
                best_candidate, min_total = np.uint64(candidate), total
        centre_indices[step] = draws[step, best_candidate]
        total = 0.0
        for index in range(point_count):
            candidate_costs[4, index] = cost = candidate_costs[best_candidate, index]
            cumulative_costs[index] = total = total + cost * weights[index]


@kernel
def update_two_nearest(cost: Any, centre: int, label: Any, best_cost: Any, second_cost: Any) -> Any:
    """Update the nearest centre's label and the two lowest costs with one more centre."""
    larger_cost = select_if_less(best_cost, cost, cost, best_cost)
    second_cost = select_if_less(larger_cost, second_cost, larger_cost, second_cost)
    return (
        select_if_less(cost, best_cost, centre, label),
        select_if_less(cost, best_cost, cost, best_cost),
        second_cost,
    )


@kernel
def reassign_points(
    planes: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    groups: np.ndarray,
    drift: np.ndarray,
    labels: np.ndarray,
    expiry: np.ndarray,
    sums: np.ndarray,
    block: np.ndarray,
    block_results: np.ndarray,
    expired_indices: np.ndarray,
) -> None:
    """Assign points `start` to `stop` to their nearest centres, and update `sums` incrementally.

    By the triangle inequality, a label is valid until the centres have moved by the difference
    between the point's two smallest distances (Hamerly's bound). `drift` accumulates that movement
    for each cluster, and a point is searched again only when `drift` reaches its `expiry`.
    """
    band_count, capacity = block.shape
    next_word_start, end, one = np.uint64(start), np.uint64(stop), np.uint64(1)
    word_start = expired_bits = np.uint64(0)
    while next_word_start < end or expired_bits:
        block_size = np.uint64(0)
        while block_size < np.uint64(capacity) and (next_word_start < end or expired_bits):
            if expired_bits:
                expired_indices[block_size] = word_start + count_trailing_zeros(expired_bits)
                block_size += one
                expired_bits &= expired_bits - one
            else:  # test 64 points into a bit mask: a store after each test would stall the next
                word_start, next_word_start = next_word_start, next_word_start + np.uint64(64)
                for bit in range(np.uint64(64) if next_word_start < end else end - word_start):
                    expired_bits |= (
                        np.uint64(expiry[word_start + bit] <= drift[labels[word_start + bit]])
                        << bit
                    )
        for band in range(band_count):
            for slot in range(block_size):
                block[band, slot] = planes[band, expired_indices[slot]]
        for index in range(0, np.int64(block_size), get_lane_count(block)):
            best_cost = second_cost = fill_vector(block, np.inf)
            label = fill_vector(block, 0)
            for group in range(len(groups)):
                cost0, cost1, cost2, cost3 = compute_group_costs(
                    block, index, groups, group, add_squared_term, 2.0
                )
                label, best_cost, second_cost = update_two_nearest(
                    cost0, 4 * group, label, best_cost, second_cost
                )
                label, best_cost, second_cost = update_two_nearest(
                    cost1, 4 * group + 1, label, best_cost, second_cost
                )
                label, best_cost, second_cost = update_two_nearest(
                    cost2, 4 * group + 2, label, best_cost, second_cost
                )
                label, best_cost, second_cost = update_two_nearest(
                    cost3, 4 * group + 3, label, best_cost, second_cost
                )
            store_vector(block_results, index, label)
            # The factor allows for rounding errors.
            margin = compute_sqrt(second_cost) * 0.99999 - compute_sqrt(best_cost)
            store_vector(block_results, capacity + index, margin)
        for slot in range(block_size):
            point, new_label = expired_indices[slot], np.uint32(np.int32(block_results[0, slot]))
            old_label = labels[point]
            expiry[point] = drift[new_label] + block_results[1, slot]
            if new_label != old_label:
                labels[point] = new_label
                weight = weights[point] if len(weights) else 1.0
                sums[new_label, 0] += 1
                sums[old_label, 0] -= 1
                sums[new_label, 1] += weight
                sums[old_label, 1] -= weight
                for band in range(band_count):
                    sums[new_label, band + 2] += weight * block[band, slot]
                    sums[old_label, band + 2] -= weight * block[band, slot]


@kernel
def update_centres(
    sums: np.ndarray, is_spherical: int, groups: np.ndarray, drift: np.ndarray
) -> float:
    """Move the centres to their means. Return the summed squared shift, or -1 if one is empty.

    A row of `sums` is a count, a weight and the bands. The last row is for unlabelled points.
    """
    k, band_count = len(sums) - 1, groups.shape[1]
    total = max_squared_shift = 0.0
    for cluster in range(k):
        divisor = sums[cluster, 1]
        if is_spherical:
            divisor = 0.0
            for band in range(band_count):
                divisor += sums[cluster, band + 2] * sums[cluster, band + 2]
            divisor = np.sqrt(divisor) + 1e-300
        if sums[cluster, 0] == 0 or divisor <= 0:
            return -1.0
        squared_shift = 0.0
        for band in range(band_count):
            previous = groups[cluster >> 2, band, cluster & 3]
            groups[cluster >> 2, band, cluster & 3] = sums[cluster, band + 2] / divisor
            step = np.float64(groups[cluster >> 2, band, cluster & 3] - previous)
            squared_shift += step * step
        drift[cluster] += np.sqrt(squared_shift)
        total += squared_shift
        max_squared_shift = max(max_squared_shift, squared_shift)
    for cluster in range(k):
        drift[cluster] += np.sqrt(max_squared_shift)
    return total


@kernel
def run_until_converged(
    planes: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    groups: np.ndarray,
    drift: np.ndarray,
    labels: np.ndarray,
    expiry: np.ndarray,
    sums: np.ndarray,
    block: np.ndarray,
    block_results: np.ndarray,
    expired_indices: np.ndarray,
    is_spherical: int,
    tolerance: float,
    max_iterations: int,
) -> int:
    """Iterate until convergence or an empty cluster, and return the iteration count."""
    for iteration in range(max_iterations):
        reassign_points(
            planes,
            weights,
            start,
            stop,
            groups,
            drift,
            labels,
            expiry,
            sums,
            block,
            block_results,
            expired_indices,
        )
        if update_centres(sums, is_spherical, groups, drift) <= tolerance:
            return iteration + 1
    return max_iterations
