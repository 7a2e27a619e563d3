import numpy as np
import pytest
from sklearn import metrics

from rsclass.accuracy.design import allocate_points
from rsclass.accuracy.estimates import StratifiedSample
from rsclass.accuracy.metrics import compute_kappa
from rsclass.kmeans.scores import compute_partition_scores
from rsclass.util.text import normalise_name

OLOFSSON_COUNTS = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
OLOFSSON_PIXELS = np.array([200_000, 150_000, 3_200_000, 6_450_000])


@pytest.mark.parametrize(
    "counts",
    [
        OLOFSSON_COUNTS,
        OLOFSSON_COUNTS * 300,
        [[5, 0], [0, 3]],
        [[4, 4]],
        [[3], [9]],
        [[1, 0, 2], [0, 0, 0], [1, 1, 0]],
    ],
)
def test_scores_agree_with_scikit_learn(counts):
    counts = np.array(counts)
    mapped, true = expand_counts(counts)
    expected = [
        *metrics.homogeneity_completeness_v_measure(true, mapped),
        metrics.adjusted_rand_score(true, mapped),
        metrics.adjusted_mutual_info_score(true, mapped),
    ]
    assert list(compute_partition_scores(counts).values()) == pytest.approx(expected, abs=1e-9)
    if counts.shape[0] == counts.shape[1]:
        assert compute_kappa(counts) == pytest.approx(metrics.cohen_kappa_score(true, mapped))


def expand_counts(counts):
    return [np.repeat(axis.ravel(), counts.ravel()) for axis in np.indices(counts.shape)]


def test_stratified_estimates_match_olofsson_et_al_2014():
    mapped, true = expand_counts(OLOFSSON_COUNTS)
    sample, is_correct = StratifiedSample(mapped, OLOFSSON_PIXELS * 0.09), mapped == true
    hectares = np.transpose([sample.estimate_total(true == index) for index in range(4)])
    assert hectares[0] == pytest.approx([21157.76, 11686.15, 285769.93, 581386.15], abs=0.01)
    assert hectares[1] == pytest.approx([6157.63, 3755.83, 15509.84, 16281.66], abs=0.01)
    overall = sample.estimate_ratio(is_correct, mapped >= 0)
    assert overall == pytest.approx((0.9465, 0.0185), abs=5e-5)
    users = [[0.880, 0.733, 0.927, 0.963], [0.074, 0.101, 0.040, 0.021]]
    producers = [[0.749, 0.847, 0.935, 0.962], [0.213, 0.254, 0.034, 0.018]]
    for classes, expected in ((mapped, users), (true, producers)):
        ratios = [
            sample.estimate_ratio(is_correct & (classes == i), classes == i) for i in range(4)
        ]
        assert np.allclose(np.transpose(ratios), expected, atol=5e-4)


def test_a_simple_random_sample_gives_binomial_intervals():
    sample = StratifiedSample(np.zeros(50, int), np.ones(1))
    assert sample.estimate_total(np.arange(50) < 40) == pytest.approx((0.8, 1.96 * 0.4 / 7))


def test_half_of_sample_is_allocated_equally():
    assert allocate_points(np.array([0, 9000, 1000]), 100).tolist() == [0, 70, 30]
    assert allocate_points(np.array([9000, 3, 1]), 100).tolist() == [96, 3, 1]


def test_spellings_of_one_name_agree():
    assert (
        normalise_name("Fore\u0302t_Dense ")
        == normalise_name("for\u00eat dense")
        != normalise_name("foret dense")
    )
    assert normalise_name("-1") != normalise_name("1")
