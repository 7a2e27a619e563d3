"""ISODATA (Ball and Hall): drop, merge and split clusters between runs of Lloyd's algorithm."""

import numpy as np
from numpy.random import Generator

from rsclass.kmeans.algorithms.lloyd import run_lloyd
from rsclass.kmeans.points import Points, Run
from rsclass.kmeans.settings import Settings
from rsclass.limits import MAX_CLASSES

_MAX_ROUNDS = 30


def run_isodata(
    points: Points, initial_centres: np.ndarray, settings: Settings, rng: Generator
) -> Run:
    """Return from 1 cluster to twice as many as `initial_centres`."""
    max_k = max(len(initial_centres), min(2 * len(initial_centres), MAX_CLASSES))
    previous_sizes: set[tuple[float, ...]] = set()
    thresholds, iteration_count, next_centres = None, 0, initial_centres
    for _ in range(_MAX_ROUNDS):
        run = run_lloyd(points, next_centres, settings, rng)
        iteration_count += run.iteration_count
        centres, labels, _ = points.assign_clusters(run.centres)
        sizes = np.bincount(labels, points.effective_weights)
        spreads = _compute_spreads(points, labels, centres)
        if tuple(sorted(sizes)) in previous_sizes:  # splits and merges have entered a cycle
            break
        previous_sizes.add(tuple(sorted(sizes)))
        thresholds = thresholds or _resolve_thresholds(sizes, spreads, settings)
        min_size, max_spread, min_distance = thresholds
        # Each round applies the first of drop, merge and split that changes the cluster count.
        next_centres = centres[sizes >= min(min_size, sizes.max())]
        if len(next_centres) == len(centres):
            next_centres = _merge_clusters(centres, sizes, min_distance)
        if len(next_centres) == len(centres):
            can_split = sizes[:, None] >= 2 * min_size
            next_centres = _split_clusters(centres, spreads * can_split, max_spread, max_k)
        if len(next_centres) == len(centres):
            break
    return Run(centres, iteration_count)


def _compute_spreads(points: Points, labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Compute the standard deviations, with shape (clusters, features)."""
    squared_errors = [
        np.bincount(labels, np.square(plane - centre[labels]) * points.effective_weights)
        for plane, centre in zip(points.planes, centres.T)
    ]
    return np.sqrt(squared_errors / np.bincount(labels, points.effective_weights)).T


def _resolve_thresholds(sizes: np.ndarray, spreads: np.ndarray, settings: Settings) -> list[float]:
    """Return min_size, max_spread and min_distance. Defaults derive from the average cluster."""
    spread = np.sqrt(np.average(spreads.max(axis=1) ** 2, weights=sizes))
    defaults = {"min_size": sizes.mean() / 50, "max_spread": 2 * spread, "min_distance": 2 * spread}
    return [settings.params.get(name, default) for name, default in defaults.items()]


def _merge_clusters(centres: np.ndarray, sizes: np.ndarray, min_distance: float) -> np.ndarray:
    """Merge pairs closer than `min_distance`, closest first, and each cluster at most once."""
    distances = Points(centres.T).compute_distance_matrix(centres)
    np.fill_diagonal(distances, np.inf)
    centres, is_retained = centres.copy(), np.ones(len(centres), bool)
    while distances.min() < min_distance:
        pair = list(np.unravel_index(distances.argmin(), distances.shape))
        centres[pair[0]] = np.average(centres[pair], axis=0, weights=sizes[pair])
        is_retained[pair[1]] = False
        distances[pair] = distances[:, pair] = np.inf
    return centres[is_retained]


def _split_clusters(
    centres: np.ndarray, spreads: np.ndarray, max_spread: float, max_k: int
) -> np.ndarray:
    """Split the clusters that exceed `max_spread` along their feature of largest spread."""
    largest_spreads = spreads.max(axis=1)
    indices = np.argsort(-largest_spreads, kind="stable")[: max_k - len(centres)]
    indices = indices[largest_spreads[indices] > max_spread]
    offsets = np.zeros_like(centres)
    offsets[indices, spreads[indices].argmax(axis=1)] = largest_spreads[indices]
    return np.vstack([centres - offsets, (centres + offsets)[indices]])
