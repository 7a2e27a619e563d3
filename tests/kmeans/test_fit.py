import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

from rsclass.errors import DataError, OptionError, RsclassError
from rsclass.kmeans import ALGORITHMS, METRICS, Metric, Settings, fit, is_centred
from rsclass.kmeans.points import Points, Run
from rsclass.kmeans.restarts import swap_centres
from rsclass.kmeans.scores import compute_silhouettes

NOISE = np.random.default_rng(0).gamma(2, size=(3, 300))


def get_sorted_sizes(result):
    return sorted(np.bincount(result.labels).tolist())


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_fewer_distinct_points_than_k_reduces_k_and_warns(algorithm, caplog):
    result = fit(np.array([[0.1, 0.2, 0.7] * 9]), Settings(5, algorithm))

    assert (result.centres.tolist(), result.error) == ([[0.1], [0.2], [0.7]], 0)
    assert "3 clusters, not 5" in caplog.text


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_rare_points_form_separate_clusters(algorithm):
    planes = np.array([[0.1] * 98 + [0.2, 0.7]])
    params = {"min_size": 1} if algorithm == "isodata" else {}

    assert get_sorted_sizes(fit(planes, Settings(3, algorithm, "first", params=params))) == [
        1,
        1,
        98,
    ]


@pytest.mark.parametrize("pair", [(100_000, 100_001), (1e-30, 2e-30), (1e30, -1e30)])
def test_float32_values_are_separated_at_any_magnitude(pair):
    assert get_sorted_sizes(fit(np.array([pair * 50], np.float32), Settings(2))) == [50, 50]


def test_fewer_directions_than_k_reduces_cosine_k_and_warns(caplog):
    planes = np.array([[1.0, 2, 4, 0, 0], [0, 0, 0, 1, 2]])

    assert get_sorted_sizes(fit(planes, Settings(4, metric="cosine"))) == [2, 3]
    assert "2 clusters, not 4" in caplog.text


def test_uint8_values_do_not_overflow():
    result = fit(np.array([[1, 2, 250, 255] * 25], np.uint8), Settings(2))

    assert sorted(result.centres[:, 0]) == [1.5, 252.5]


def test_all_255_clusters_are_used():
    result = fit(np.arange(400, dtype=np.float32)[None], Settings(255))

    assert set(result.labels) == set(range(255))


def test_empty_cluster_is_reseeded():
    result = fit(np.array([[0.0, 1, 10, 11]]), Settings(2, init=[[5], [500]]))

    assert sorted(result.centres[:, 0]) == [0.5, 10.5]


@pytest.mark.parametrize(
    ("planes", "weights", "message"),
    [
        ([[1, np.nan, 3]], None, "NaN"),
        ([[1, -np.inf, 3]], None, "infinity"),
        ([[1, 1e200]], None, "out of range"),
        ([[]], None, "no rows"),
        ([[1]], None, "2 clusters cannot be made from 1 sample"),
        ([[1, 2]], [1], r"shape \(1,\); expected \(2,\)"),
        ([[1, 2]], [1, -1], "negative"),
        ([[1, 2]], [0, 0], "all zero"),
    ],
)
def test_invalid_data_is_rejected(planes, weights, message):
    with pytest.raises(DataError, match=message):
        fit(np.array(planes, float), Settings(2), weights)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 0}, "-k is 0"),
        ({"algorithm": "elkan"}, "one of lloyd, macqueen"),
        ({"init": "best"}, "farthest"),
        ({"metric": "taxi"}, "manhattan"),
        ({"algorithm": "hartigan", "metric": "manhattan"}, "--algorithm lloyd or"),
        ({"algorithm": "lloyd", "metric": max}, "--algorithm kmedoids"),
        ({"params": {"speed": 1}}, "unknown. Expected one of tol, max_iter"),
        ({"params": {"p": 3}}, "belongs to minkowski"),
        ({"metric": "minkowski", "params": {"p": "0.5"}}, "from 1 to 20"),
        ({"params": {"max_iter": "2.5"}}, "an integer"),
        ({"params": {"tol": "nan"}}, "a number"),
        ({"init": "canopy", "params": {"t1": 1, "t2": 2}}, "at most t1"),
        ({"init": "given"}, "rows="),
        ({"k": "auto", "algorithm": "isodata"}, "Remove -k auto"),
    ],
)
def test_invalid_settings_error_names_valid_values(settings, message):
    with pytest.raises(OptionError, match=message):
        Settings(**{"k": 3} | settings)


def test_k_is_required_unless_inferred():
    assert Settings(None, init="Canopy").can_infer_k
    assert not Settings(None).can_infer_k
    with pytest.raises(OptionError, match="-k"):
        fit(NOISE, Settings(None))


@pytest.mark.parametrize(
    ("algorithm", "point_count"), [("lloyd", 400_000), ("minibatch", 20_000), ("bisecting", 20_000)]
)
def test_result_is_independent_of_thread_count(algorithm, point_count):
    planes = np.random.default_rng(1).gamma(2, size=(3, point_count))

    serial, parallel = (fit(planes, Settings(5, algorithm, jobs=jobs)) for jobs in (1, 3))

    assert np.array_equal(serial.centres, parallel.centres)
    assert np.array_equal(serial.distances, parallel.distances)


def test_restarts_lower_error():
    errors = [fit(NOISE, Settings(9, init="random", restarts=n)).error for n in (1, 5, 50)]

    assert errors[0] >= errors[1] >= errors[2] < errors[0]


def test_rare_distant_points_form_cluster_in_large_input():
    planes = np.random.default_rng(2).normal(size=(2, 100_000))
    planes[:, :5] += 500

    assert get_sorted_sizes(fit(planes, Settings(3)))[0] == 5


@pytest.mark.parametrize(
    ("metric", "sklearn_metric"), [("euclidean",) * 2, ("manhattan", "cityblock")]
)
def test_silhouette_matches_sklearn(metric, sklearn_metric):
    labels = np.append(np.arange(299) % 3 * 2, 9)

    (score,) = compute_silhouettes(Points(NOISE, metric=Metric.from_option(metric)), [labels])

    assert score == pytest.approx(silhouette_score(NOISE.T, labels, metric=sklearn_metric))


def test_auto_selects_best_silhouette_and_reports_every_k():
    planes = NOISE / 10 + np.eye(3).repeat(100, axis=1) * 10

    result = fit(planes, Settings("auto", params={"k_max": 6}))

    assert get_sorted_sizes(result) == [100, 100, 100]
    assert [trial.k for trial in result.sweep] == [2, 3, 4, 5, 6]
    assert result.sweep[1].error == result.error
    assert get_sorted_sizes(fit(np.ones((2, 5)), Settings("auto"))) == [5]


@pytest.mark.parametrize("name", METRICS)
def test_metric_round_trips_through_json(name):
    metric = fit(NOISE, Settings(2, metric=name, restarts=1)).metric

    assert Metric.from_json(json.loads(json.dumps(metric.to_json())), 3) == metric
    assert is_centred(name) == (name not in ("cosine", "canberra"))


@pytest.mark.parametrize(
    "data",
    [
        None,
        {"name": ["euclidean"]},
        {"name": "function"},
        {"name": "minkowski", "p": "3"},
        {"name": "minkowski", "p": float("nan")},
        {"name": "mahalanobis", "matrix": [[1]]},
        {"name": "mahalanobis", "matrix": [[1, 0], [{}]]},
    ],
)
def test_invalid_metric_json_is_rejected(data):
    with pytest.raises(RsclassError):
        Metric.from_json(data, 2)


def test_callable_metric_cannot_be_saved():
    with pytest.raises(RsclassError, match="cannot be saved"):
        Metric.from_option(max).to_json()


def test_cached_default_fit_imports_no_sklearn_scipy_or_numba():
    fit(np.arange(50.0)[None].repeat(2, axis=0), Settings(3))
    script = (
        "import sys, numpy; from rsclass.kmeans import fit, Settings;"
        "fit(numpy.arange(50.0)[None].repeat(2, axis=0), Settings(3));"
        "print(*{'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    )

    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_swap_escapes_local_optimum():
    points, settings = Points(np.array([[0.0, 1, 10, 11, 20, 21]])), Settings(3)
    local_optimum = Run(np.array([[0], [1], [15.5]]), 1)

    improved = swap_centres(points, local_optimum, 1, settings, np.random.default_rng(0))

    assert sorted(improved.centres[:, 0]) == [0.5, 10.5, 20.5]
