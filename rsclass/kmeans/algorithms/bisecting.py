"""Bisecting k-means: start with one cluster, and repeatedly split a cluster in two."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from rsclass.kmeans.algorithms.lloyd import run_lloyd
from rsclass.kmeans.points import Points, Run
from rsclass.kmeans.restarts import find_best_run
from rsclass.kmeans.settings import Settings
from rsclass.limits import MAX_CLASSES


class _Leaf(NamedTuple):
    points: Points
    centre: np.ndarray
    error: float
    priority: float  # 0 if the cluster cannot be split


def run_bisecting(points: Points, centres: None, settings: Settings, rng: Generator) -> Run:
    """Split until there are k clusters, or the error is at most `max_error`."""
    k: Any = settings.k or MAX_CLASSES
    max_error = settings["max_error"] or 0
    leaves = _split_cluster(points, 1, settings, rng)
    while len(leaves) < k and sum(leaf.error for leaf in leaves) > max_error:
        index = int(np.argmax([leaf.priority for leaf in leaves]))
        if not leaves[index].priority:
            break
        leaves[index : index + 1] = _split_cluster(leaves[index].points, 2, settings, rng)
    return Run(np.array([leaf.centre for leaf in leaves]), len(leaves))


def _split_cluster(points: Points, k: int, settings: Settings, rng: Generator) -> list[_Leaf]:
    """Split `points` into `k` leaves with the best of several runs of Lloyd's algorithm."""
    restarts, seed = settings["trials"] if k > 1 else 1, rng.integers(2**62)
    lloyd_settings = settings.copy_with(k=k, algorithm="lloyd", restarts=restarts, seed=seed)
    run = find_best_run(run_lloyd, points, lloyd_settings)
    centres, labels, squared_distances = points.assign_clusters(run.centres)
    errors = np.bincount(labels, squared_distances * points.effective_weights)
    leaves = []
    for cluster, centre, error in zip(points.split_clusters(labels), centres, errors):
        priority = error if settings["split"] == "error" else cluster.effective_weights.sum()
        can_split = len(centres) == k and error > 0
        leaves.append(_Leaf(cluster, centre, error, priority if can_split else 0))
    return leaves
