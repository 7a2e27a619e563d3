import numpy as np
import pytest
from sklearn import cluster
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from rsclass.kmeans.estimator import KMeans

ROWS = np.random.default_rng(0).gamma(2, size=(500, 4))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_passes_sklearn_checks():
    results = check_estimator(KMeans(n_init=2), on_fail=None)

    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert len(results) > 40
    assert failed <= {"check_sample_weight_equivalence_on_dense_data"}


def test_pipeline_matches_sklearn_from_same_initial_centres():
    initial_centres = np.eye(4)[:3]
    actual, expected = (
        make_pipeline(StandardScaler(), estimator_type(3, init=initial_centres)).fit(ROWS[:400])
        for estimator_type in (KMeans, cluster.KMeans)
    )

    assert actual.predict(ROWS).tolist() == expected.predict(ROWS).tolist()
    np.testing.assert_allclose(actual.transform(ROWS), expected.transform(ROWS))
    assert actual.score(ROWS) == pytest.approx(expected.score(ROWS))
    assert actual[-1].n_iter_ == expected[-1].n_iter_


def test_estimator_forwards_algorithm_metric_and_params():
    model = KMeans(3, algorithm="bisecting", metric="minkowski", params={"p": 4, "trials": 1})

    labels = model.fit_predict(ROWS)

    expected = (((ROWS - model.cluster_centers_[labels]) ** 4).sum(axis=1)) ** 0.5
    np.testing.assert_allclose(model.distances_, expected)
    assert model.predict(ROWS).tolist() == labels.tolist()


def test_masked_values_are_rejected():
    masked, fitted = np.ma.masked_greater(ROWS, 6), KMeans(2).fit(np.ma.array(ROWS))
    for method in (KMeans(2).fit, fitted.predict, fitted.transform, fitted.score):
        with pytest.raises(ValueError, match="masked values"):
            method(masked)
