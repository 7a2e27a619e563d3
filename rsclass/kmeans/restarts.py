"""Run an algorithm several times, and select the result with the lowest cost.

With many points, the restarts run on a coreset (a small weighted sample), and only the best
results are refined on all points.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from rsclass.kmeans.algorithms.lloyd import run_lloyd
from rsclass.kmeans.initialization import initialise_centres, initialise_plus_plus
from rsclass.kmeans.points import Points, Run
from rsclass.kmeans.settings import Settings
from rsclass.util.parallel import map_in_threads

_MIN_CORESET_SIZE = 6144
_CORESET_SIZE_PER_CLUSTER = 256
_RESCORED_RUN_COUNT = 16  # coreset results that are scored on all points
_REFINED_RUN_COUNT = 2  # coreset results that are refined on all points
_MIN_RESTARTS, _MAX_RESTARTS = 4, 40
_RESTART_BUDGET = 4_000_000  # restarts x points x features x sqrt(clusters)
_UNCOMPILED_COST_FACTOR = 8  # approximate cost of a restart, relative to the compiled path

Algorithm = Callable[[Points, Any, Settings, Generator], Run]


def find_best_run(
    algorithm: Algorithm,
    points: Points,
    settings: Settings,
    explicit_centres: np.ndarray | None = None,
) -> Run:
    k: Any = settings.k
    rng = np.random.default_rng(settings.seed)

    def run_restart(subset: Points, _: None, settings: Settings, rng: Generator) -> Run:
        return algorithm(subset, initialise_centres(subset, k, settings, rng), settings, rng)

    if settings.algorithm == "bisecting":  # initialises each split itself
        return _rank_runs(algorithm, points, [None] * (settings.restarts or 1), settings, rng)[0]
    if explicit_centres is not None:
        return algorithm(points, explicit_centres, settings, rng)
    if k is None:  # errors at different k are not comparable, so there is one run
        return run_restart(points, None, settings, rng)
    coreset_size = max(_MIN_CORESET_SIZE, _CORESET_SIZE_PER_CLUSTER * k)
    if len(points) < 2 * coreset_size or settings.algorithm == "isodata":
        restart_count = _get_restart_count(points, len(points), k, settings)
        run = _rank_runs(run_restart, points, [None] * restart_count, settings, rng)[0]
        can_swap = settings.restarts is None and _is_compiled(points, settings) and k > 1
        return swap_centres(points, run, restart_count, settings, rng) if can_swap else run
    if (restart_count := _get_restart_count(points, coreset_size, k, settings)) == 1:
        return run_restart(points, None, settings, rng)
    coreset = _draw_coreset(points, coreset_size, k, settings, rng)
    runs = _rank_runs(run_restart, coreset, [None] * restart_count, settings, rng)
    runs = _rank_runs(lambda _, run, *__: run, points, runs[:_RESCORED_RUN_COUNT], settings, rng)
    best_centres = [run.centres for run in runs[:_REFINED_RUN_COUNT]]
    return _rank_runs(algorithm, points, best_centres, settings, rng)[0]


def _is_compiled(points: Points, settings: Settings) -> bool:
    """Return whether both the initialisation and the iterations run entirely in kernels."""
    return (settings.algorithm, settings.init, points.metric.power) == ("lloyd", "k-means++", 2)


def _get_restart_count(points: Points, point_count: int, k: int, settings: Settings) -> int:
    """Return `settings.restarts`, or a default that decreases with the cost of a restart."""
    if settings.init in ("first", "spaced", "given") or settings["start"] == "mean":
        return 1  # the initialiser is deterministic
    if settings.restarts:
        return settings.restarts
    if settings.algorithm == "isodata" or points.metric.function:
        return 1
    cost_factor = 1 if _is_compiled(points, settings) else _UNCOMPILED_COST_FACTOR
    cost = point_count * len(points.planes) * k**0.5 * cost_factor
    return min(_MAX_RESTARTS, max(_MIN_RESTARTS, int(_RESTART_BUDGET / cost) // 2 * 2))


def _rank_runs(
    algorithm: Algorithm, points: Points, inputs: Sequence[Any], settings: Settings, rng: Generator
) -> list[Run]:
    """Run `algorithm` once per input, and sort the results by the cost that it minimises."""
    if len(inputs) == 1:
        return [algorithm(points, inputs[0], settings, rng)]
    thread_count = min(points.thread_count, len(inputs))
    points = replace(points, thread_count=points.thread_count // thread_count)
    power = 1 if settings.algorithm == "kmedoids" else points.metric.power

    def run_and_score(task: tuple[Any, Generator]) -> tuple[float, Run]:
        task_input, task_rng = task
        run = algorithm(points, task_input, settings, task_rng)
        costs = points.compute_squared_distances(run.centres)
        return points.sum_weighted(costs if power == 2 else costs ** (power / 2)), run

    results = map_in_threads(run_and_score, zip(inputs, rng.spawn(len(inputs))), thread_count)
    return [run for _, run in sorted(results, key=lambda result: result[0])]


def _draw_coreset(points: Points, size: int, k: int, settings: Settings, rng: Generator) -> Points:
    """Draw a sample biased to points far from an approximate fit, to include rare classes."""
    weights = points.effective_weights
    uniform_sample = points.take(rng.integers(len(points), size=size))
    approximate_centres = initialise_plus_plus(uniform_sample, k, settings, rng)
    costs = points.compute_squared_distances(approximate_centres) * weights
    importance = weights / weights.sum() + costs / (costs.sum() or 1)
    cumulative = np.cumsum(importance)
    stratified_draws = (np.arange(size) + rng.random(size)) * (cumulative[-1] / size)
    indices = np.searchsorted(cumulative[:-1], stratified_draws)
    return replace(points.take(indices), weights=weights[indices] / importance[indices])


def swap_centres(
    points: Points, run: Run, max_swaps: int, settings: Settings, rng: Generator
) -> Run:
    """Escape a local optimum by merging two clusters and moving one centre to a high-cost point.

    Lloyd's algorithm runs after each swap, and the swap is accepted if the error decreases.
    """
    labels, costs = points.find_nearest(run.centres)
    merges = _rank_merges(points, run.centres, labels)
    for _ in range(max_swaps):
        if not merges:
            break
        centres = run.centres.copy()
        moved_index, merged_index = merges.pop()
        centres[merged_index] = (centres[moved_index] + centres[merged_index]) / 2
        centres[moved_index] = _draw_new_centre(points, costs, rng)
        new_run = run_lloyd(points, centres, settings, rng)
        new_labels, new_costs = points.find_nearest(new_run.centres)
        if points.sum_weighted(new_costs) < points.sum_weighted(costs):
            run, costs = new_run, new_costs
            merges = _rank_merges(points, run.centres, new_labels)
    return run


def _rank_merges(points: Points, centres: np.ndarray, labels: np.ndarray) -> list[list[int]]:
    """Pair each cluster with its nearest by Ward's criterion, in order of decreasing cost."""
    sizes = np.bincount(labels, points.effective_weights, len(centres))
    squared_distances = sum(np.subtract.outer(feature, feature) ** 2 for feature in centres.T)
    merged_sizes = np.maximum(np.add.outer(sizes, sizes), 1e-300)
    costs = squared_distances * np.outer(sizes, sizes) / merged_sizes
    np.fill_diagonal(costs, np.inf)
    order = np.argsort(-costs.min(axis=1), kind="stable")
    return np.column_stack([order, costs.argmin(axis=1)[order]]).tolist()


def _draw_new_centre(points: Points, costs: np.ndarray, rng: Generator) -> np.ndarray:
    """Draw four points in proportion to `costs`, and return the best one as an extra centre."""
    cumulative = np.cumsum(costs * points.effective_weights)
    candidates = points.get_rows(np.searchsorted(cumulative[:-1], rng.random(4) * cumulative[-1]))
    errors = [
        points.sum_weighted(np.minimum(costs, points.compute_squared_distances(candidate[None])))
        for candidate in candidates
    ]
    return candidates[np.argmin(errors)]
