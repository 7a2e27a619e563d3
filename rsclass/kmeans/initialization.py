"""Initialisers, which select the initial centres. Each takes (points, k, settings, rng)."""

from typing import Any

import numpy as np
from numpy.random import Generator

from rsclass.errors import OptionError
from rsclass.jit import Kernel
from rsclass.kmeans.metrics import EUCLIDEAN
from rsclass.kmeans.points import Points
from rsclass.kmeans.search import MAX_LANE_COUNT
from rsclass.kmeans.settings import Settings
from rsclass.limits import MAX_CLASSES

_select_plus_plus_centres = Kernel("rsclass.kmeans.kernels.fit", "select_plus_plus_centres")

_LINKAGE_SAMPLE_SIZE = 2000
_CANOPY_SAMPLE_SIZE = 20_000


def initialise_centres(points: Points, k: Any, settings: Settings, rng: Generator) -> np.ndarray:
    """Run the initialiser `settings.init`. Only canopy accepts k=None."""
    if callable(settings.init):
        random_state = np.random.RandomState(rng.integers(2**32))
        return validate_centres(
            settings.init(points.planes.T, k, random_state), k, len(points.planes)
        )
    return _INITIALISER_REGISTRY[settings.init](points, k, settings, rng)


def validate_centres(centres: Any, k: int, feature_count: int) -> np.ndarray:
    centres = np.array(centres, np.float64)
    if centres.shape != (k, feature_count) or not np.isfinite(centres).all():
        raise OptionError(
            f"The initial centres have shape {centres.shape}; "
            f"expected {k} rows of {feature_count} finite numbers."
        )
    return centres


def initialise_plus_plus(points: Points, k: int, settings: Settings, rng: Generator) -> np.ndarray:
    """Run greedy k-means++ (Arthur and Vassilvitskii)."""
    planes, weights = points.padded_arrays
    draws = 1 - rng.random((k, 4))  # excludes 0, which could draw a point of zero cost
    draws[0] = draws[0, 0]  # the first centre has a single candidate
    candidate_costs = np.empty((5, len(weights)), planes.dtype)
    candidate_costs[4] = np.inf
    group = np.empty((1, len(planes), 4), planes.dtype)
    candidate_totals = np.empty(4 * MAX_LANE_COUNT, planes.dtype)
    cumulative_costs, indices = np.cumsum(weights, dtype=np.float64), np.empty(k, np.int64)
    metric = EUCLIDEAN if points.metric.function else points.metric
    _select_plus_plus_centres(
        planes,
        weights,
        draws,
        *metric.cost_term,
        group,
        candidate_costs,
        candidate_totals,
        cumulative_costs,
        indices,
    )
    return points.get_rows(indices)


def _initialise_scalable(points: Points, k: int, settings: Settings, rng: Generator) -> np.ndarray:
    """Run k-means|| (Bahmani et al.): oversample candidates in rounds, then reduce them to k."""
    indices = rng.choice(
        len(points), 1, p=points.effective_weights / points.effective_weights.sum()
    )
    squared_distances = points.compute_squared_distances(points.get_rows(indices))
    for _ in range(settings["rounds"]):
        costs = squared_distances * points.effective_weights
        is_drawn = rng.random(len(points)) * costs.sum() < settings["oversampling"] * k * costs
        if is_drawn.any():
            indices = np.append(indices, np.flatnonzero(is_drawn))
            squared_distances = np.minimum(
                squared_distances, points.compute_squared_distances(points.get_rows(is_drawn))
            )
    if len(indices) <= k:
        return _add_farthest_points(points, points.get_rows(indices), k)
    candidate_weights = np.bincount(
        points.find_nearest(points.get_rows(indices))[0], points.effective_weights, len(indices)
    )
    return initialise_plus_plus(
        Points(points.planes[:, indices], candidate_weights, points.metric), k, settings, rng
    )


def _initialise_first(points: Points, k: int, settings: Settings, rng: Generator) -> np.ndarray:
    return points.get_rows(np.arange(k))


def _initialise_spaced(points: Points, k: int, settings: Settings, rng: Generator) -> np.ndarray:
    """Select the first point of each of k equal intervals."""
    return points.get_rows(np.arange(k) * len(points) // k)


def _initialise_random(points: Points, k: int, settings: Settings, rng: Generator) -> np.ndarray:
    """Draw distinct points in proportion to their weights."""
    order = np.argsort(rng.exponential(size=len(points)) / points.effective_weights)
    for size in (8 * k, len(points)):
        rows = points.get_rows(order[:size])
        first_indices = np.sort(np.unique(rows, axis=0, return_index=True)[1])
        if len(first_indices) >= k:
            break
    return rows[first_indices[:k]]


def _initialise_box(points: Points, k: int, settings: Settings, rng: Generator) -> np.ndarray:
    low, high = points.planes.min(axis=1), points.planes.max(axis=1)
    return points.metric.embed(rng.uniform(low, high, (k, len(low))).T).T


def _initialise_farthest(points: Points, k: int, settings: Settings, rng: Generator) -> np.ndarray:
    """Run farthest-first traversal from a random point, or the point farthest from the mean."""
    if settings["start"] == "mean":
        index = int(points.compute_squared_distances(points.mean[None]).argmax())
    else:
        index = int(rng.integers(len(points)))
    return _add_farthest_points(points, points.get_rows([index]), k)


def _initialise_hierarchical(
    points: Points, k: int, settings: Settings, rng: Generator
) -> np.ndarray:
    """Return the means of k clusters from agglomerative clustering of a sample."""
    from scipy.cluster.hierarchy import fcluster, linkage

    sample = _draw_sample(points, max(_LINKAGE_SAMPLE_SIZE, k), rng)
    if k == 1:
        return sample.mean[None]
    tree = linkage(sample.planes.T, settings["linkage"])
    labels = (fcluster(tree, k, "maxclust") - 1).astype(np.int32)
    means = sample.compute_means(labels, np.zeros((labels.max() + 1, len(sample.planes))))
    return _add_farthest_points(points, means, k)  # ties in the tree can give fewer than k clusters


def _initialise_canopy(
    points: Points, k: int | None, settings: Settings, rng: Generator
) -> np.ndarray:
    """Return the means of the k largest canopies (McCallum et al.), or of all if k is None.

    A canopy contains the remaining points within t1 of its seed, and removes those within t2.
    """
    remaining = _draw_sample(points, _CANOPY_SAMPLE_SIZE, rng)
    t1, t2 = _resolve_canopy_thresholds(points, settings)
    means: list[np.ndarray] = []
    sizes = []
    while len(remaining):
        if len(means) == MAX_CLASSES and k is None:
            raise OptionError(f"t2={t2:.4g} gives over {MAX_CLASSES} canopies. Raise --param t2.")
        seed_point = remaining.get_rows([0])
        distances = remaining.compute_distance_matrix(seed_point)[0]
        distances[0] = 0
        means.append(remaining.compute_means((distances > t1).astype(np.int32), seed_point)[0])
        sizes.append(remaining.sum_weighted(distances <= t2))
        remaining = remaining.take(np.flatnonzero(distances > t2))
    sorted_means = np.array(means)[np.argsort(np.negative(sizes), kind="stable")]
    return sorted_means if k is None else _add_farthest_points(points, sorted_means[:k], k)


def _resolve_canopy_thresholds(points: Points, settings: Settings) -> tuple[float, float]:
    """Return t1 and t2. By default t2 is the RMS distance to the mean, and t1 is 1.25 * t2."""
    t1, t2 = settings["t1"], settings["t2"]
    if t2 is None and t1 is None:
        error = points.sum_weighted(points.compute_squared_distances(points.mean[None]))
        t2 = np.sqrt(error / points.effective_weights.sum())
    return (1.25 * t2 if t1 is None else t1), (t1 / 1.25 if t2 is None else t2)


def _draw_sample(points: Points, size: int, rng: Generator) -> Points:
    return points.take(rng.choice(len(points), min(size, len(points)), replace=False))


def _add_farthest_points(points: Points, centres: np.ndarray, k: int) -> np.ndarray:
    """Repeatedly add the point farthest from `centres` until there are k centres."""
    if len(centres) == k:
        return centres
    placeholders = np.repeat(centres[:1], k - len(centres), axis=0)
    return points.reseed_empty_clusters(
        np.vstack([centres, placeholders]), *points.find_nearest(centres)
    )


# One entry for each name in settings.INITS except "given", whose centres `fit` supplies.
_INITIALISER_REGISTRY = {
    "k-means++": initialise_plus_plus,
    "k-means||": _initialise_scalable,
    "first": _initialise_first,
    "spaced": _initialise_spaced,
    "random": _initialise_random,
    "box": _initialise_box,
    "farthest": _initialise_farthest,
    "hierarchical": _initialise_hierarchical,
    "canopy": _initialise_canopy,
}
