"""The k-means family as a scikit-learn estimator."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from rsclass.errors import DataError
from rsclass.kmeans.fit import fit, validate_weights
from rsclass.kmeans.points import Points
from rsclass.kmeans.search import CentreSearch
from rsclass.kmeans.settings import PARAMETERS, Settings
from rsclass.util.keywords import translate_messages
from rsclass.util.parallel import count_available_cores
from rsclass.util.validation import require_value

_KEYWORDS_BY_FLAG = {
    "k": "n_clusters",
    "restarts": "n_init",
    "seed": "random_state",
    "jobs": "n_jobs",
}
_NOT_FINITE_MESSAGE = (
    "X contains NaN, infinity or values whose distances overflow. Remove those rows."
)


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Cluster the rows of an array with an algorithm of the k-means family.

    Parameters
    ----------
    n_clusters : int, "auto" or None, default 8
        Number of clusters. "auto" selects the k with the best silhouette. None takes k from
        explicit centres, from ``init="canopy"``, or from ``max_error`` of "bisecting".
    init : str, array of shape (n_clusters, n_features) or callable, optional
        Initial centres: "k-means++" (the default), "k-means||", "first", "spaced", "random",
        "box", "farthest", "hierarchical", "canopy", or "given" with ``rows`` or ``centres`` in
        `params`. A callable takes ``(X, n_clusters, random_state)`` and returns the centres.
    algorithm : str, optional
        "lloyd", "macqueen", "hartigan", "minibatch", "bisecting", "kmedians", "kmedoids" or
        "isodata". The default is "lloyd", or "kmedoids" if `metric` is callable.
    metric : str or callable, optional
        "euclidean", "manhattan", "minkowski", "mahalanobis", "canberra", "cosine", or a function
        ``(a, b) -> distance``. The default is "euclidean", or "manhattan" for "kmedians".
    n_init : int or "auto", default "auto"
        Number of restarts, of which the best is returned. "auto" uses fewer for larger data.
    max_iter : int, default 300
        Maximum number of iterations of one run, or of batches for "minibatch".
    tol : float, default 1e-4
        A run has converged when the summed squared shift of the centres is at most `tol` times
        the mean variance of the features.
    random_state : int, numpy.random.RandomState or None, default 0
        Random seed. None draws the seed from numpy's global generator.
    n_jobs : int, optional
        Number of threads. None or -1 uses all cores, and -2 all but one. The result does not
        depend on it.
    params : dict, optional
        Parameters of the algorithm, initialiser or metric, such as ``{"p": 3}``. The keys are
        those of ``--param``.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    labels_ : ndarray of shape (n_samples,)
        Index of each row's centre.
    distances_ : ndarray of shape (n_samples,)
        Squared distance from each row to its centre.
    inertia_ : float
        Weighted sum of `distances_`.
    n_iter_ : int
        Number of iterations of the selected run.
    metric_ : Metric
        The fitted metric.
    sweep_ : tuple of (k, error, silhouette)
        Scores of each k that ``n_clusters="auto"`` evaluated; otherwise empty.

    Examples
    --------
    >>> KMeans(2, init="spaced").fit([[0], [2], [10], [12]]).cluster_centers_.tolist()
    [[1.0], [11.0]]
    """

    def __init__(
        self,
        n_clusters: Any = 8,
        *,
        init: Any = None,
        algorithm: str | None = None,
        metric: Any = None,
        n_init: Any = "auto",
        max_iter: int = PARAMETERS["max_iter"].default,
        tol: float = PARAMETERS["tol"].default,
        random_state: Any = 0,
        n_jobs: int | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.algorithm = algorithm
        self.metric = metric
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.params = params

    @partial(translate_messages, aliases=_KEYWORDS_BY_FLAG)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "KMeans":
        """Cluster `X`, of shape (n_samples, n_features), with optional weights. Ignore `y`."""
        settings = self._build_settings()
        result = fit(self._validate_input(X, reset=True), settings, sample_weight)
        self.cluster_centers_ = result.centres
        self.labels_ = result.labels
        self.distances_ = result.distances
        self.inertia_ = result.error
        self.n_iter_ = result.iteration_count
        self.metric_ = result.metric
        self.sweep_ = result.sweep
        self._n_features_out = len(result.centres)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the index of each row's nearest centre."""
        points = self._build_points(X)
        search = CentreSearch(self.cluster_centers_, points.planes.dtype, metric=self.metric_)
        labels = search.find_labels(points.planes, points.thread_count)
        if labels.min() < 0:
            raise DataError(_NOT_FINITE_MESSAGE)
        return labels

    def transform(self, X: Any) -> np.ndarray:
        """Return each row's unsquared distance to every centre."""
        points = self._build_points(X)
        distances = points.compute_distance_matrix(self.cluster_centers_)
        _require_finite(distances)
        return distances.T.astype(points.planes.dtype, copy=False)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the negative of the weighted sum of squared distances."""
        points = self._build_points(X, sample_weight)
        squared_distances = points.compute_squared_distances(self.cluster_centers_)
        _require_finite(squared_distances)
        return -points.sum_weighted(squared_distances)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _build_settings(self) -> Settings:
        seed: Any = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        require_value(isinstance(self.params, Mapping | None), "params", self.params, "a dict")
        restarts = None if self.n_init == "auto" else self.n_init
        params = {"max_iter": self.max_iter, "tol": self.tol, **(self.params or {})}
        method = self.algorithm, self.init, self.metric
        return Settings(
            self.n_clusters, *method, restarts, seed, params, self._resolve_thread_count()
        )

    def _resolve_thread_count(self) -> int:
        is_valid = isinstance(self.n_jobs, int | np.integer | None)
        require_value(is_valid, "n_jobs", self.n_jobs, "an integer")
        jobs = -1 if self.n_jobs is None else self.n_jobs
        return max(1, count_available_cores() + 1 + jobs) if jobs < 0 else jobs

    def _validate_input(self, X: Any, reset: bool) -> np.ndarray:
        """Return `X` as (features, points). NaN is detected later, which saves a pass over `X`."""
        X = X.compute() if hasattr(X, "dask") else X  # np.asarray would drop a mask
        if np.ma.is_masked(X):
            raise DataError(
                "X contains masked values. Remove those rows with numpy.ma.compress_rows."
            )
        dtypes = [np.float64, np.float32]
        return validate_data(self, X, reset=reset, dtype=dtypes, ensure_all_finite=False).T

    def _build_points(self, X: Any, weights: Any = None) -> Points:
        check_is_fitted(self)
        planes = self._validate_input(X, reset=False)
        return Points(
            planes,
            validate_weights(weights, planes.shape[1]),
            self.metric_,
            self._resolve_thread_count(),
        )


def _require_finite(distances: np.ndarray) -> None:
    if not np.isfinite(distances.max()):
        raise DataError(_NOT_FINITE_MESSAGE)
