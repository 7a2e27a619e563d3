"""Validate the points, select k if requested, run the algorithm, and label the points."""

import logging
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rsclass.errors import DataError, OptionError
from rsclass.kmeans.algorithms.bisecting import run_bisecting
from rsclass.kmeans.algorithms.isodata import run_isodata
from rsclass.kmeans.algorithms.lloyd import run_kmedoids, run_lloyd
from rsclass.kmeans.algorithms.online import run_minibatch, run_transfers
from rsclass.kmeans.initialization import validate_centres
from rsclass.kmeans.metrics import EUCLIDEAN, Metric, compute_whitening_matrix
from rsclass.kmeans.points import Points, Run
from rsclass.kmeans.restarts import Algorithm, find_best_run
from rsclass.kmeans.scores import compute_silhouettes, draw_silhouette_sample
from rsclass.kmeans.search import can_use_float32, make_contiguous
from rsclass.kmeans.settings import Settings
from rsclass.util.text import format_count

log = logging.getLogger("rsclass")

# One entry for each name in settings.ALGORITHMS.
_ALGORITHM_REGISTRY: dict[str, Algorithm] = {
    "lloyd": run_lloyd,
    "macqueen": run_transfers,
    "hartigan": run_transfers,
    "minibatch": run_minibatch,
    "bisecting": run_bisecting,
    "kmedians": run_lloyd,  # its metrics select the median
    "kmedoids": run_kmedoids,
    "isodata": run_isodata,
}
_DEFAULT_MAX_K = 16
_SILHOUETTE_TOLERANCE = 0.01  # the smallest k within this of the best silhouette is selected


class Trial(NamedTuple):
    """The scores of one value of k in a sweep. The silhouette of a single cluster is NaN."""

    k: int
    error: float
    silhouette: float

    def to_json(self) -> dict[str, float | None]:
        silhouette = None if math.isnan(self.silhouette) else self.silhouette
        return {"k": self.k, "error": self.error, "silhouette": silhouette}


@dataclass(frozen=True)
class Clustering:
    """The result of `fit`."""

    centres: np.ndarray  # (k, features)
    labels: np.ndarray
    distances: np.ndarray  # squared, from each point to its centre
    error: float  # the weighted sum of `distances`
    metric: Metric
    iteration_count: int = 0
    sweep: tuple[Trial, ...] = ()  # empty unless k is "auto"


def fit(planes: np.ndarray, settings: Settings, weights: np.ndarray | None = None) -> Clustering:
    """Cluster `planes`, of shape (features, points). The result does not depend on `jobs`."""
    if settings.k is None and not settings.can_infer_k:
        raise OptionError("Set the number of clusters with -k, or use -k auto or --init canopy.")
    metric = Metric.from_option(settings.metric, settings["p"])
    planes = _validate_planes(planes, metric)
    weights = validate_weights(weights, planes.shape[1])
    all_points = fit_points = Points(planes, weights, metric, settings.jobs)
    if weights is not None and not weights.all():
        fit_points = all_points.take(np.flatnonzero(weights))
    if metric.name == "mahalanobis":
        matrix = compute_whitening_matrix(fit_points.planes, fit_points.weights)
        all_points = replace(all_points, metric=replace(metric, matrix=matrix))
        fit_points = replace(fit_points, metric=all_points.metric)
    if settings.k != "auto":
        return _fit_and_label(all_points, fit_points, settings)
    k, trials = _select_k(fit_points, settings)
    return replace(_fit_and_label(all_points, fit_points, settings.copy_with(k=k)), sweep=trials)


def _select_k(points: Points, settings: Settings) -> tuple[int, tuple[Trial, ...]]:
    """Fit each k in the range. Return the k with the best silhouette, and all trials."""
    max_k = settings["k_max"] or max(_DEFAULT_MAX_K, settings["k_min"] + _DEFAULT_MAX_K // 2)
    if (distinct_rows := _find_distinct_rows(points, max_k)) is not None:
        max_k = len(distinct_rows)
    k_values = range(min(settings["k_min"], max_k), max_k + 1)
    sample_indices = draw_silhouette_sample(points, settings.seed)
    errors, labellings = [], []
    for k in k_values:
        clustering = _fit_and_label(points, points, settings.copy_with(k=k))
        errors.append(clustering.error)
        labellings.append(clustering.labels[sample_indices])
    silhouettes = compute_silhouettes(points.take(sample_indices), labellings)
    scores = np.nan_to_num(silhouettes, nan=-1)
    best_k = k_values[np.argmax(scores >= scores.max() - _SILHOUETTE_TOLERANCE)]
    return best_k, tuple(map(Trial, k_values, errors, silhouettes))


def _find_distinct_rows(points: Points, limit: int) -> np.ndarray | None:
    """Return the distinct points, or None if there are at least `limit` of them."""
    subsample = points.planes[:, :: max(1, len(points) // (4 * limit))]  # usually avoids the sort
    if len(set(map(tuple, subsample.T.tolist()))) >= limit:
        return None
    rows = points.planes.T[np.lexsort(points.planes[::-1])]
    rows = rows[np.append(True, (rows[1:] != rows[:-1]).any(axis=1))]
    return rows.astype(np.float64) if len(rows) < limit else None


def _fit_and_label(all_points: Points, fit_points: Points, settings: Settings) -> Clustering:
    """Fit to `fit_points`, which have non-zero weights, and label `all_points`."""
    explicit_centres = _get_explicit_centres(all_points, settings)
    k = int(settings.k or 1) if explicit_centres is None else len(explicit_centres)
    if settings.k not in (None, k):
        raise OptionError(f"init has {k} centres; expected k={settings.k}.")
    if k > len(all_points):
        samples = format_count(len(all_points), "sample", "samples")
        raise DataError(f"{k} clusters cannot be made from {samples}. Lower k.")
    if (distinct_rows := _find_distinct_rows(fit_points, k)) is None:
        run = _run_embedded(fit_points, settings, explicit_centres)
    else:
        run = Run(distinct_rows, 1)
    centres, labels, distances = fit_points.assign_clusters(run.centres)
    if len(fit_points) < len(all_points):
        labels, distances = all_points.find_nearest(centres)
    if len(centres) < k and (distinct_rows is not None or settings.has_fixed_k):
        log.warning(f"Made {len(centres)} clusters, not {k}: there are no more distinct values.")
    error = all_points.sum_weighted(distances)
    return Clustering(centres, labels, distances, error, fit_points.metric, run.iteration_count)


def _run_embedded(points: Points, settings: Settings, centres: np.ndarray | None) -> Run:
    """Run the algorithm in the space where cosine and Mahalanobis distances are Euclidean."""
    algorithm, metric = _ALGORITHM_REGISTRY[settings.algorithm], points.metric
    if metric.name not in ("cosine", "mahalanobis"):
        return find_best_run(algorithm, points, settings, centres)
    origin = np.zeros(len(points.planes)) if metric.matrix is None else points.mean
    planes = metric.embed(points.planes - origin[:, None]).astype(points.planes.dtype)
    centres = None if centres is None else metric.embed((centres - origin).T).T
    if metric.matrix is None:
        return find_best_run(algorithm, replace(points, planes=planes), settings, centres)
    whitened_points = replace(points, planes=planes, metric=EUCLIDEAN)
    run = find_best_run(algorithm, whitened_points, settings, centres)
    return run._replace(centres=np.linalg.solve(metric.matrix, run.centres.T).T + origin)


def _get_explicit_centres(points: Points, settings: Settings) -> np.ndarray | None:
    if (centres := settings["centres"]) is not None:
        return validate_centres(centres, len(centres), len(points.planes))
    if (rows := settings["rows"]) is None:
        return None
    if max(rows) > len(points):
        raise OptionError(f"--param rows includes {max(rows)}; expected 1 to {len(points)}.")
    return points.get_rows(np.array(rows) - 1)


def _validate_planes(planes: np.ndarray, metric: Metric) -> np.ndarray:
    """Return `planes` as contiguous floats, wide enough for the metric's costs."""
    if planes.ndim != 2 or not planes.size:
        raise DataError("The data have no rows or no features; expected at least one of each.")
    magnitude = float(np.maximum(float(planes.max()), -float(planes.min())))
    if not np.isfinite(magnitude):
        raise DataError("The data contain NaN or infinity. Remove those rows, or fill the values.")
    if magnitude and abs(np.log10(magnitude)) * max(2, metric.power) > 280:
        raise DataError(
            f"Distances between values near {magnitude:.0e} are out of range. Rescale them."
        )
    is_float32 = planes.dtype == np.float32 and can_use_float32(magnitude, metric)
    return make_contiguous(planes.astype(np.float32 if is_float32 else np.float64, copy=False))


def validate_weights(weights: np.ndarray | None, point_count: int) -> np.ndarray | None:
    """Return `weights` as a contiguous float64 array, or None."""
    if weights is None:
        return None
    weights = np.ascontiguousarray(weights, np.float64)
    if weights.shape != (point_count,):
        raise DataError(f"sample_weight has shape {weights.shape}; expected ({point_count},).")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise DataError("sample_weight must be finite, non-negative and not all zero.")
    return weights
