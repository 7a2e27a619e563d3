import numpy as np
import pytest

from rsclass.errors import OptionError
from rsclass.kmeans import INITS, Settings, fit
from rsclass.kmeans.initialization import initialise_centres
from rsclass.kmeans.points import Points

VALUES = [0, 1, 2, 10, 11, 12, 30, 31, 32]
COMPUTED_INITS = [name for name in INITS if name != "given"]


def get_initial_centres(init, k, values=VALUES, seed=0, weights=None, **params):
    points = Points(np.array([values], float), weights)
    settings = Settings(k, init=init, params=params)
    return initialise_centres(points, k, settings, np.random.default_rng(seed))[:, 0].tolist()


def test_first_and_spaced_select_expected_rows():
    assert get_initial_centres("first", 3) == [0, 1, 2]
    assert get_initial_centres("spaced", 3) == [0, 10, 30]


def test_random_selects_distinct_rows():
    assert sorted(get_initial_centres("random", 3, [5] * 98 + [6, 7])) == [5, 6, 7]


def test_box_samples_bounding_box_uniformly():
    drawn = get_initial_centres("box", 500)

    assert 0 <= min(drawn) < 1 and 31 < max(drawn) <= 32
    assert np.mean(drawn) == pytest.approx(16, abs=1.5)


def test_farthest_starts_from_mean_or_random_point():
    assert get_initial_centres("farthest", 3, start="mean") == [32, 0, 12]
    assert len({get_initial_centres("farthest", 3, seed=seed)[0] for seed in range(20)}) > 3


@pytest.mark.parametrize("linkage", ["ward", "average", "complete", "single"])
def test_hierarchical_returns_cluster_means(linkage):
    assert sorted(get_initial_centres("hierarchical", 3, linkage=linkage)) == [1, 11, 31]


@pytest.mark.parametrize("init", ["k-means++", "k-means||"])
def test_distance_weighted_initialisers_select_rare_distant_points(init):
    values = [*np.linspace(0, 1, 500), 1000, 2000]

    for seed in range(10):
        assert sorted(get_initial_centres(init, 3, values, seed))[1:] == [1000, 2000]


def test_first_plus_plus_centre_is_drawn_by_weight():
    drawn = [
        get_initial_centres("k-means++", 1, [0, 1], seed, np.array([1.0, 3]))[0]
        for seed in range(400)
    ]

    assert np.mean(drawn) == pytest.approx(0.75, abs=0.06)


def test_canopy_infers_k_or_selects_largest():
    assert sorted(get_initial_centres("canopy", None, t1=5, t2=3)) == [1, 11, 31]
    assert get_initial_centres("canopy", 1, [*VALUES, 11], t1=5, t2=3) == [11]
    assert len(fit(np.array([[0.0, 1, 30, 31]]), Settings(None, init="canopy")).centres) == 2
    with pytest.raises(OptionError, match="over 255 canopies"):
        get_initial_centres("canopy", None, range(300), t2=0.5)


@pytest.mark.parametrize(
    "options",
    [
        {"init": [[31], [1], [11]]},
        {"init": lambda rows, k, random_state: rows[[7, 1, 4]]},
        {"params": {"rows": "8, 2, 5"}},
        {"init": "given", "params": {"centres": "31;1;11"}},
    ],
)
def test_explicit_centres_preserve_order(options):
    assert fit(np.array([VALUES]), Settings(3, **options)).centres.tolist() == [[31], [1], [11]]


@pytest.mark.parametrize(
    "options", [{"init": [[1, 2]]}, {"init": [[1], [2]]}, {"params": {"rows": 10}}]
)
def test_explicit_centres_must_match_data(options):
    with pytest.raises(OptionError):
        fit(np.array([VALUES]), Settings(1, **options))


@pytest.mark.parametrize("init", COMPUTED_INITS)
@pytest.mark.parametrize("k", [1, 3])
def test_every_initialiser_handles_repeated_rows(init, k):
    result = fit(np.array([[5.0] * 98 + [6, 7]]), Settings(k, init=init))

    assert sorted(np.bincount(result.labels)) == ([100] if k == 1 else [1, 1, 98])
