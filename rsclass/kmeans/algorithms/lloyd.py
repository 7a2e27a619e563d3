"""Lloyd's algorithm, k-medians and k-medoids: assign all points, update all centres, and repeat."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from rsclass.jit import Kernel
from rsclass.kmeans.points import Points, Run
from rsclass.kmeans.search import NO_WEIGHTS, allocate_block, group_centres, split_range
from rsclass.kmeans.settings import Settings
from rsclass.util.parallel import map_in_threads

_run_until_converged = Kernel("rsclass.kmeans.kernels.fit", "run_until_converged")
_reassign_points = Kernel("rsclass.kmeans.kernels.fit", "reassign_points")
_update_centres = Kernel("rsclass.kmeans.kernels.fit", "update_centres")

# Partitions depend only on the data, so the order of summation is the same for any thread count.
_VALUES_PER_PARTITION = 1 << 20
_MAX_PARTITION_COUNT = 64

_MAX_NEWTON_STEPS = 60

# A medoid is exact up to this cluster size. In a larger cluster, the members nearest the current
# medoid are scored against a systematic sample, so that time and memory are not quadratic.
_MAX_CANDIDATE_COUNT = 512
_MAX_CANDIDATE_COUNT_FOR_FUNCTIONS = 64
_SAMPLE_SIZE_PER_CANDIDATE = 8


def run_lloyd(points: Points, centres: np.ndarray, settings: Settings, rng: Generator) -> Run:
    """Cluster with the metric's optimal centre: the mean, the median or the Minkowski centre.

    Canberra also uses the median: near a centre, it is the Manhattan distance of the logarithms.
    """
    if points.metric.power != 2:
        compute_centre = _compute_median if points.metric.power == 1 else _compute_minkowski_centre
        return _alternate_steps(points, centres, settings, compute_centre)
    tolerance, max_iterations = settings["tol"] * points.variance, settings["max_iter"]
    iteration_count = 0
    while True:
        labels, sizes, kernel_iteration_count = _run_kernels(
            points, centres, tolerance, max_iterations - iteration_count
        )
        iteration_count += kernel_iteration_count
        # Recompute the means, because the incremental sums accumulate rounding errors.
        centres = points.compute_means(labels, centres)
        if sizes.all() or iteration_count == max_iterations:
            return Run(centres, iteration_count)
        centres = points.assign_clusters(centres)[0]


def run_kmedoids(points: Points, centres: np.ndarray, settings: Settings, rng: Generator) -> Run:
    """Cluster with, as each centre, the member of minimum summed distance to the other members."""
    return _alternate_steps(points, centres, settings, _find_medoid)


def _run_kernels(
    points: Points, centres: np.ndarray, tolerance: float, max_iterations: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Iterate until convergence or an empty cluster. Return labels, sizes and iteration count.

    Unassigned points are in an extra cluster, index k.
    """
    k, band_count = centres.shape
    planes, dtype = points.planes, points.planes.dtype
    weights = NO_WEIGHTS if points.weights is None else points.weights
    is_spherical = points.metric.name == "cosine"
    groups = group_centres(centres, np.inf, dtype)
    drift = np.zeros(k + 1, dtype)
    labels = np.full(len(points), k, np.uint32)
    expiry = np.zeros(len(points), dtype)
    partition_count = min(_MAX_PARTITION_COUNT, 1 + planes.size // _VALUES_PER_PARTITION)
    ranges = split_range(len(points), partition_count)
    sums = np.zeros((len(ranges), k + 1, band_count + 2))
    tasks: list[tuple[Any, ...]] = []  # the arguments of `reassign_points` for each partition
    for point_range, partition_sums in zip(ranges, sums):
        block = allocate_block(band_count, dtype)
        capacity = block.shape[1]
        state = groups, drift, labels, expiry, partition_sums
        buffers = block, np.empty((2, capacity), dtype), np.empty(capacity, np.uint64)
        tasks.append((planes, weights, *point_range, *state, *buffers))
    if len(tasks) == 1:
        iteration_count = _run_until_converged(*tasks[0], is_spherical, tolerance, max_iterations)
    else:
        for iteration_count in range(1, max_iterations + 1):  # noqa: B007  (returned below)
            list(
                map_in_threads(
                    lambda task: _reassign_points(*task), tasks, points.thread_count, len(tasks)
                )
            )
            if _update_centres(sums.sum(axis=0), is_spherical, groups, drift) <= tolerance:
                break
    return labels.view(np.int32), sums[:, :-1, 0].sum(axis=0), iteration_count


def _alternate_steps(
    points: Points,
    centres: np.ndarray,
    settings: Settings,
    compute_centre: Callable[[Points, np.ndarray], np.ndarray],
) -> Run:
    """Alternate assignment and `compute_centre(cluster, previous_centre)` until convergence."""
    tolerance = settings["tol"] * points.variance
    iteration_count, shift = 0, np.inf
    while iteration_count < settings["max_iter"] and shift > tolerance:
        previous_centres, labels, _ = points.assign_clusters(centres)
        centres = np.array(
            list(map(compute_centre, points.split_clusters(labels), previous_centres))
        )
        iteration_count, shift = iteration_count + 1, np.square(centres - previous_centres).sum()
    return Run(centres, iteration_count)


def _compute_median(cluster: Points, _: np.ndarray) -> np.ndarray:
    """Compute the weighted median of each feature."""
    if cluster.weights is None:
        middle_ranks = [(len(cluster) - 1) // 2, len(cluster) // 2]
        return np.sort(cluster.planes, axis=1)[:, middle_ranks].mean(axis=1, dtype=float)
    order = np.argsort(cluster.planes, axis=1)
    cumulative = np.cumsum(cluster.weights[order], axis=1)
    half = cumulative[:, -1:] / 2
    ranks = np.column_stack([(cumulative < half).sum(axis=1), (cumulative <= half).sum(axis=1)])
    indices = np.take_along_axis(order, ranks, axis=1)
    return np.take_along_axis(cluster.planes, indices, axis=1).mean(axis=1, dtype=float)


def _compute_minkowski_centre(cluster: Points, previous_centre: np.ndarray) -> np.ndarray:
    """Minimise sum(|x - c| ** p) for each feature, by a bracketed Newton's method."""
    planes, power = cluster.planes, cluster.metric.power
    low, high = planes.min(axis=1).astype(float), planes.max(axis=1).astype(float)
    centre, scale = np.clip(previous_centre, low, high), np.where(high > low, high - low, 1)
    for _ in range(_MAX_NEWTON_STEPS):
        residuals = (planes - centre[:, None]) / scale[:, None]
        curvature = np.maximum(np.abs(residuals), 1e-9) ** (power - 2) * cluster.effective_weights
        step = scale * (curvature * residuals).sum(axis=1) / ((power - 1) * curvature.sum(axis=1))
        if (np.minimum(np.abs(step), high - low) <= 1e-9 * scale).all():
            break
        low, high = np.where(step > 0, centre, low), np.where(step < 0, centre, high)
        centre = centre + np.clip(step, (low - centre) / 2, (high - centre) / 2)
    return centre


def _find_medoid(cluster: Points, previous_centre: np.ndarray) -> np.ndarray:
    limit = _MAX_CANDIDATE_COUNT_FOR_FUNCTIONS if cluster.metric.function else _MAX_CANDIDATE_COUNT
    order = np.argsort(cluster.compute_squared_distances(previous_centre[None]), kind="stable")
    candidates = cluster.get_rows(order[:limit])
    stride = -(-len(cluster) // (limit * _SAMPLE_SIZE_PER_CANDIDATE))
    sample = cluster.take(np.arange(0, len(cluster), stride))
    costs = np.einsum(
        "cs,s->c", sample.compute_distance_matrix(candidates), sample.effective_weights
    )
    return candidates[costs.argmin()]
