import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from sklearn.cluster import BisectingKMeans, KMeans

from rsclass.kmeans import ALGORITHMS, CentreSearch, Settings, fit

CORNERS = np.array([[10.0, 1], [1, 10], [12, 12]])
BLOBS = (CORNERS.repeat(60, axis=0) + np.random.default_rng(0).normal(0, 0.2, (180, 2))).T
NOISE = np.random.default_rng(1).normal(size=(3, 400))


def fit_centres(values, k, weights=None, **settings):
    return fit(np.array([values], float), Settings(k, **settings), weights).centres[:, 0].tolist()


@pytest.mark.parametrize(
    ("algorithm", "metric"),
    [(name, metric) for name in ALGORITHMS for metric in ALGORITHMS[name] if metric != "function"],
)
def test_supported_algorithm_and_metric_pairs_recover_three_blobs(algorithm, metric):
    result = fit(BLOBS, Settings(3, algorithm, metric=metric, restarts=4))

    assert sorted(result.labels.reshape(3, 60).tolist()) == [[0] * 60, [1] * 60, [2] * 60]
    labels, squared_distances = CentreSearch(result.centres, BLOBS.dtype, metric=result.metric)(
        BLOBS
    )
    assert labels.tolist() == result.labels.tolist()
    assert result.error == pytest.approx(squared_distances.sum())


@pytest.mark.parametrize(("point_count", "k"), [(2000, 1), (2000, 13), (400_000, 5)])
def test_lloyd_matches_sklearn_from_same_initial_centres(point_count, k):
    rng = np.random.default_rng(2)
    rows, weights = rng.gamma(2, size=(point_count, 3)), rng.uniform(0.5, 2, point_count)
    expected = KMeans(k, init=rows[:k]).fit(rows, sample_weight=weights)

    actual = fit(rows.T, Settings(k, init=rows[:k], jobs=2), weights)

    assert np.array_equal(actual.labels, expected.labels_)
    np.testing.assert_allclose(actual.centres, expected.cluster_centers_, rtol=1e-9)
    assert actual.error == pytest.approx(expected.inertia_)


def test_lloyd_stops_at_max_iter_or_tol():
    values = 0, 2, 3, 10  # from 0 and 2 the centres go to (0, 5), (1, 6.5), (5/3, 10)

    assert fit_centres(values, 2, init="first", params={"max_iter": 1}) == [0, 5]
    assert fit_centres(values, 2, init="first", params={"tol": 0.3}) == [1, 6.5]
    assert fit_centres(values, 2, init="first") == [5 / 3, 10]


def test_macqueen_updates_centres_within_iteration():
    # From (0, 5): 2 moves first, so the centres are (1, 6.5) when 3 is tested, and 3 moves too.
    single_iteration = {"init": "first", "params": {"max_iter": 1}}

    assert fit_centres((0, 2, 3, 10), 2, algorithm="macqueen", **single_iteration) == [5 / 3, 10]


def test_hartigan_escapes_local_optimum_of_lloyd_and_macqueen():
    # 4 is 2 from its centre and 3 from the other, yet 1/2 * 9 < 2/1 * 4.
    values, start = (0, 4, 7), [[2], [7]]

    assert fit_centres(values, 2, init=start) == [2, 7]
    assert fit_centres(values, 2, init=start, algorithm="macqueen") == [2, 7]
    assert fit_centres(values, 2, init=start, algorithm="hartigan") == [0, 5.5]


def test_no_single_transfer_lowers_error_after_hartigan():
    result = fit(NOISE, Settings(6, "hartigan", params={"tol": 0}))

    sizes = np.bincount(result.labels)
    transfer_costs = ((NOISE.T[:, None] - result.centres) ** 2).sum(axis=2) * sizes / (sizes + 1)
    transfer_costs[np.arange(400), result.labels] = np.inf
    assert (
        transfer_costs.min(axis=1) >= result.distances * (sizes / (sizes - 1))[result.labels]
    ).all()


def test_minibatch_error_is_close_to_lloyd():
    planes = np.random.default_rng(3).gamma(2, size=(3, 30_000))

    minibatch = fit(planes, Settings(8, "minibatch", params={"batch_size": "512"}))

    assert minibatch.error < 1.02 * fit(planes, Settings(8)).error


def test_bisecting_respects_split_and_max_error():
    values = 0, 0, 1, 1, 100, 110  # errors 1 and 50 after the first split

    def fit_sorted_centres(k, **params):
        return sorted(fit_centres(values, k, algorithm="bisecting", params=params))

    assert fit_sorted_centres(3) == [0.5, 100, 110]
    assert fit_sorted_centres(3, split="size") == [0, 1, 105]
    assert fit_sorted_centres(None, max_error=60) == [0.5, 105]
    assert fit_sorted_centres(None, max_error=0) == [0, 1, 100, 110]


def test_bisecting_matches_sklearn():
    expected = BisectingKMeans(3, n_init=5, random_state=0).fit(BLOBS.T)

    assert fit(BLOBS, Settings(3, "bisecting")).error == pytest.approx(expected.inertia_)


@pytest.mark.parametrize("algorithm", ["kmedians", "kmedoids"])
def test_median_and_medoid_ignore_outlier(algorithm):
    assert fit_centres((2, 4, 6, 8, 100), 1, algorithm=algorithm) == [6]


@pytest.mark.parametrize("algorithm", ["lloyd", "macqueen", "hartigan", "kmedians", "kmedoids"])
def test_integer_weights_equal_repeated_points(algorithm):
    values, weights = np.array([1, 2, 4, 20, 23, 24, 90]), np.array([4, 1, 1, 1, 1, 3, 0])
    settings = {"algorithm": algorithm, "init": [[1], [20]]}

    repeated = fit_centres(values.repeat(weights), 2, **settings)

    assert fit_centres(values, 2, weights, **settings) == pytest.approx(repeated)


@pytest.mark.parametrize("p", [1.2, 3, 20])
def test_minkowski_centre_minimises_summed_powers(p):
    values = np.array([2, 4, 6, 8, 100])
    best = minimize_scalar(lambda c: (abs(values - c) ** p).sum(), bounds=(2, 100)).x

    assert fit_centres(values, 1, metric="minkowski", params={"p": p}) == pytest.approx(
        [best], 1e-4
    )


def test_cosine_ignores_magnitude():
    planes = np.array([[3.0, 4], [300, 400], [4, 0], [400, 0]]).T

    result = fit(planes, Settings(2, init="spaced", metric="cosine"))

    assert result.labels.tolist() == [0, 0, 1, 1]
    np.testing.assert_allclose(result.centres, [[0.6, 0.8], [1, 0]])


def test_mahalanobis_ignores_units_and_constant_or_repeated_features():
    mixed = np.array([[1000, 5, 0], [0, 1, 1], [2, 0, 0.01]]) @ NOISE + 7
    mixed = np.vstack([mixed, mixed[0], np.full(400, 0.1)])
    settings = Settings(4, init="first", metric="mahalanobis", params={"tol": 0})

    assert fit(mixed, settings).labels.tolist() == fit(NOISE, settings).labels.tolist()


def test_callable_metric_defaults_to_kmedoids():
    def compute_circular_distance(a, b):
        return min(abs(a[0] - b[0]), 24 - abs(a[0] - b[0]))

    assert fit_centres(
        (23, 0, 1, 11, 12, 13), 2, metric=compute_circular_distance, init="spaced"
    ) == [0, 12]


def test_medoid_of_large_cluster_is_input_row_and_memory_is_bounded():
    planes = np.random.default_rng(4).normal(size=(2, 40_000))
    fit(planes[:, :9], Settings(1, "kmedoids"))
    tracemalloc.start()

    result = fit(planes, Settings(1, "kmedoids", restarts=1))

    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    assert result.distances.min() == 0
    assert abs(result.centres).max() < 0.1


def test_isodata_splits_merges_and_drops_clusters():
    def fit_sorted_centres(values, start, **params):
        params = {"min_size": 0, "max_spread": 99, "min_distance": 0} | params
        return sorted(fit_centres(values, None, algorithm="isodata", init=start, params=params))

    assert fit_sorted_centres((0, 2, 20, 22), [[11]], max_spread=5) == [1, 21]
    assert fit_sorted_centres((0, 2, 20, 22), [[0], [2], [21]], min_distance=3) == [1, 21]
    assert fit_sorted_centres((0, 2, 20, 22, 30), [[1], [21], [30]], min_size=2) == [1, 24]
