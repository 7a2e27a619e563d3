import numpy as np
import pytest
from scipy.spatial.distance import cdist

from rsclass.errors import DataError
from rsclass.kmeans import CentreSearch, Metric, compute_cluster_sums
from rsclass.kmeans.metrics import compute_whitening_matrix

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(0.1, 2, (5, 1003)) + RNG.random(1003)
CENTRES = RNG.uniform(0.1, 3, (7, 5))
INVERSE = np.linalg.inv(np.cov(POINTS, bias=True))

REFERENCE_METRICS = {
    "euclidean": (Metric.from_option("euclidean"), lambda a, b: cdist(a, b)),
    "manhattan": (Metric.from_option("manhattan"), lambda a, b: cdist(a, b, "cityblock")),
    "p=3": (Metric.from_option("minkowski", 3), lambda a, b: cdist(a, b, "minkowski", p=3)),
    "p=1.5": (Metric.from_option("minkowski", 1.5), lambda a, b: cdist(a, b, "minkowski", p=1.5)),
    "p=1.3": (Metric.from_option("minkowski", 1.3), lambda a, b: cdist(a, b, "minkowski", p=1.3)),
    "p=12.2": (
        Metric.from_option("minkowski", 12.2),
        lambda a, b: cdist(a, b, "minkowski", p=12.2),
    ),
    "canberra": (Metric.from_option("canberra"), lambda a, b: cdist(a, b, "canberra")),
    "cosine": (Metric.from_option("cosine"), lambda a, b: np.sqrt(2 * cdist(a, b, "cosine"))),
    "mahalanobis": (
        Metric.from_option("mahalanobis", matrix=compute_whitening_matrix(POINTS, None)),
        lambda a, b: cdist(a, b, "mahalanobis", VI=INVERSE),
    ),
    "function": (
        Metric.from_option(lambda a, b: abs(a - b).max()),
        lambda a, b: cdist(a, b, "chebyshev"),
    ),
}


@pytest.mark.parametrize("name", REFERENCE_METRICS)
def test_integer_labels_match_scipy_at_any_offset(name):
    metric, compute_reference = REFERENCE_METRICS[name]
    stored = (POINTS * 1000 + 500).astype(np.uint16)
    expected = compute_reference((stored.T - 500.0) / 1000, CENTRES)
    search = CentreSearch(CENTRES, stored.dtype, np.full(5, 500.0), np.full(5, 1e-3), metric)

    labels, squared_distances = search(stored)
    offset_labels, offset_distances = search(stored[:, 37:])

    assert labels.tolist() == expected.argmin(axis=1).tolist()
    np.testing.assert_allclose(squared_distances, expected.min(axis=1) ** 2, rtol=1e-4)
    assert np.array_equal(offset_labels, labels[37:])
    assert np.array_equal(offset_distances, squared_distances[37:])


def test_distance_matrix_has_float64_precision():
    distances = CentreSearch(CENTRES, np.float64).compute_distance_matrix(POINTS)

    np.testing.assert_allclose(distances, cdist(CENTRES, POINTS.T), rtol=1e-14)


@pytest.mark.parametrize("name", ["euclidean", "function"])
def test_skipped_points_may_contain_nan(name):
    metric, compute_reference = REFERENCE_METRICS[name]
    skip_mask = (np.arange(1003) < 600).astype(np.uint8)

    labels, _ = CentreSearch(CENTRES, np.float64, metric=metric)(
        np.where(skip_mask, np.nan, POINTS), skip_mask
    )

    assert (
        labels[600:].tolist() == compute_reference(POINTS.T[600:], CENTRES).argmin(axis=1).tolist()
    )


def test_tie_selects_first_centre():
    labels, squared_distances = CentreSearch(np.array([[0.0], [2], [2]]), np.float64)(
        np.array([[1.0, 2]])
    )

    assert (labels.tolist(), squared_distances.tolist()) == ([0, 1], [1, 0])


def test_feature_count_mismatch_is_rejected():
    with pytest.raises(DataError, match="5 features"):
        CentreSearch(CENTRES, np.float64)(POINTS[:4])


def test_cluster_sums_apply_weights_and_ignore_invalid_labels():
    planes, labels = np.array([[1.0, 2, 4, 8]]), np.array([0, 1, 1, -1], np.int32)

    sums, counts = compute_cluster_sums(planes, labels, 2)
    weighted, weights = compute_cluster_sums(planes, labels, 2, np.array([2, 1, 0.5, 1]))

    assert (sums.tolist(), counts.tolist()) == ([[1], [6]], [1, 2])
    assert (weighted.tolist(), weights.tolist()) == ([[2], [4]], [2, 1.5])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("band_count", [16, 21, 200])
def test_row_major_points_get_the_same_labels_as_band_planes(band_count, dtype):
    rows = np.random.default_rng(0).random((1003, band_count)).astype(dtype)
    search = CentreSearch(rows[:7].astype(float), dtype)

    labels, costs = search(rows.T)

    expected_labels, expected_costs = search(np.ascontiguousarray(rows.T))
    assert np.array_equal(labels, expected_labels)
    assert np.array_equal(costs, expected_costs)
