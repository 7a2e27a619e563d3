import numpy as np
import pytest

from rsclass.features.normalise import Normaliser

BAND = np.array([[100.0, 300.0]])


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("mean", [-0.5, 0.5]),
        ("zscore", [-1, 1]),
        ("minmax", [0, 1]),
        ("log", np.log([0.5, 1.5])),
        ("none", [100, 300]),
    ],
)
def test_each_method_follows_its_formula(method, expected):
    assert Normaliser.fit(BAND, method).apply(BAND)[0] == pytest.approx(expected)


def test_uncentred_features_are_ratios_to_the_mean():
    assert Normaliser.fit(BAND, "mean", centred=False).apply(BAND).tolist() == [[0.5, 1.5]]


def test_signed_band_is_divided_by_mean_magnitude_and_constant_band_has_zero_weight():
    values = np.array([[-4.0, 4.0], [7.0, 7.0]])
    assert Normaliser.fit(values, "mean").apply(values).tolist() == [[-1, 1], [0, 0]]


def test_nearly_empty_band_is_divided_by_half_its_deviation():
    values = np.array([[0.0] * 99 + [100]])
    assert Normaliser.fit(values, "mean").weight[0] == pytest.approx(2 / values.std())
