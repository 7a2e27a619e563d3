from dataclasses import replace

import numpy as np
import pytest

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE, Evidence
from rsclass.landcover.naming.calibration import estimate_calibration
from rsclass.landcover.naming.encodings import Hints
from rsclass.landcover.naming.spectra import calibrate_sample, compute_spectra
from rsclass.landcover.naming.summary import summarise_values
from tests.landcover.naming.scenes import (
    CLOUD,
    FOREST,
    LAKE,
    MEADOW,
    SAND,
    SNOW,
    SOIL,
    make_sample,
    make_strips,
)
from tests.rasters import SIX_ROLES

LAND = make_strips(LAKE, FOREST, MEADOW, SOIL).reshape(6, -1)


def make_column(*values):
    return np.array(values)[:, None]


HAZY = LAND * make_column(0.8, 0.84, 0.88, 0.93, 0.95, 0.9) + make_column(
    0.07, 0.04, 0.022, 0.01, 0.002, 0
)


def calibrate_values(values, units=None, pixel_size=30.0, is_picture=False):
    hints = Hints(units, pixel_size, is_picture)
    return estimate_calibration(summarise_values(values), list(range(len(values))), hints)


def recover_reflectance(values, **hints):
    return calibrate_values(values, **hints).compute_reflectance(values)


@pytest.mark.parametrize(
    ("values", "encoding"),
    [
        (LAND, "reflectance, surface"),
        (HAZY, "reflectance, top of atmosphere"),
        (LAND * 10_000, "reflectance x 10000, surface"),
        (LAND * 10_000 + 1000, "reflectance x 10000 + 1000, surface"),
        (HAZY * 10_000 + 1000, "reflectance x 10000 + 1000, top of atmosphere"),
        ((LAND + 0.2) / 2.75e-5, "Landsat Level-2, surface"),
        ((HAZY * 0.7 + 0.1) / 2e-5, "Landsat 8 or 9 Level-1, top of atmosphere"),
        (
            HAZY * 0.8 * make_column(824, 395, 468, 375, 583, 405) + 3,
            "Landsat TM, top of atmosphere",
        ),
        (
            HAZY * 0.7 * make_column(630, 573, 490, 331, 72, 26),
            "radiance in W/m2/sr/um, top of atmosphere",
        ),
        (LAND * 300_000, "reflectance at any scale, surface"),
    ],
)
def test_reflectance_is_recovered_from_an_undeclared_encoding(values, encoding):
    calibration = calibrate_values(values)

    assert calibration.encoding == encoding
    np.testing.assert_allclose(calibration.compute_reflectance(values), LAND, rtol=0.2, atol=0.012)


@pytest.mark.parametrize(
    ("scale", "offset"), [(1, 0), (10_000, 0), (10_000, 1000), (1 / 2.75e-5, 0.2 / 2.75e-5)]
)
@pytest.mark.parametrize("spectrum", [SAND, SNOW, LAKE, FOREST, CLOUD])
def test_known_encoding_is_selected_for_uniform_scene(spectrum, scale, offset):
    pixels = make_strips(spectrum).reshape(6, -1)

    reflectance = recover_reflectance(pixels * scale + offset)

    # On a surface as bright as cloud, an offset of 0.1 is not identifiable.
    np.testing.assert_allclose(reflectance, pixels, rtol=0.35, atol=0.01)


@pytest.mark.parametrize("scale", [100, 1000, 1023, 2047, 65535])
def test_four_bands_are_recovered_at_common_scales(scale):
    np.testing.assert_allclose(recover_reflectance(LAND[:4] * scale), LAND[:4], 0.05, 0.006)


def test_overcast_scene_is_not_dehazed():
    overcast = 0.75 * make_strips(FOREST, MEADOW, CLOUD).reshape(6, -1) + 0.25 * make_column(*CLOUD)

    np.testing.assert_allclose(recover_reflectance(overcast * 10_000), overcast, atol=0.02)


@pytest.mark.parametrize(("scale", "units"), [(1, SURFACE_REFLECTANCE), (10_000, None)])
def test_thin_cirrus_is_removed(scale, units):
    values = (LAND * 0.95 + make_column(0.055, 0.052, 0.05, 0.05, 0.04, 0.03)) * scale

    np.testing.assert_allclose(recover_reflectance(values, units=units), LAND, 0.05, 0.012)


def test_declared_surface_reflectance_is_almost_unchanged():
    np.testing.assert_allclose(
        recover_reflectance(LAND, units=SURFACE_REFLECTANCE), LAND, 0.02, 0.008
    )


def test_gamma_is_removed_from_photograph():
    values = np.round(255 * (LAND[:3] / 0.4) ** (1 / 2.2))

    calibration = calibrate_values(values, pixel_size=0.1, is_picture=True)

    assert calibration.gamma == 2.2
    np.testing.assert_allclose(calibration.compute_reflectance(values), LAND[:3], 0.3, 0.01)


def test_deep_sea_remains_blue_in_picture():
    image = make_strips((0.03, 0.022, 0.014, 0, 0, 0), FOREST, SAND)[:3]

    blue, green, red = recover_reflectance(
        np.minimum(image * 850, 255).reshape(3, -1), is_picture=True
    )[:, : 32 * 64].mean(axis=1)

    assert 0.05 > blue > green > red


def test_colour_channels_are_calibrated_as_picture():
    sample, _ = make_sample(
        HAZY[:3].reshape(3, -1, 64) * make_column(640, 310, 360)[..., None], SIX_ROLES[:3]
    )
    channels = tuple(replace(band, role_evidence=Evidence.CHANNEL_ORDER) for band in sample.bands)

    assert "Landsat" in calibrate_sample(sample).encoding
    assert "picture" in calibrate_sample(replace(sample, bands=channels)).encoding


def test_undeclared_zero_fill_does_not_change_calibration():
    values = LAND * 10_000 + 1000

    calibration = calibrate_values(np.hstack([values, np.zeros((6, 3000))]))

    np.testing.assert_array_equal(calibration.offset, calibrate_values(values).offset)


def test_disjoint_samples_give_nearly_equal_calibrations():
    first, second = (calibrate_values(HAZY[:, start::2] * 10_000) for start in (0, 1))

    np.testing.assert_allclose(first.gain, second.gain, rtol=0.003)
    np.testing.assert_allclose(first.offset, second.offset, atol=0.001)


@pytest.mark.parametrize("value", [0, -9999, 1, 255, 1e30])
def test_constant_scene_has_finite_calibration_or_none(value):
    values = np.full((4, 50), value, np.float32)

    calibration = calibrate_values(values)

    assert calibration is None or np.isfinite(calibration.compute_reflectance(values)).all()


def test_spectra_contain_calibrated_pixels_and_neighbours():
    sample, _ = make_sample(LAND.reshape(6, -1, 64) * 10_000 + 1000)
    calibration, indices = calibrate_sample(sample), np.arange(700)[::-1]

    spectra = compute_spectra(sample, calibration, indices)

    neighbours = sample.neighbours[indices].transpose(1, 2, 0)
    np.testing.assert_array_equal(spectra.neighbours, calibration.compute_reflectance(neighbours))
    np.testing.assert_array_equal(
        spectra.pixels, calibration.compute_reflectance(sample.values[:, indices])
    )


def test_calibration_uses_declared_units():
    assert calibrate_values(HAZY, SURFACE_REFLECTANCE).encoding == "reflectance, surface"
    assert calibrate_values(LAND, TOA_REFLECTANCE).encoding == "reflectance, top of atmosphere"


def test_calibration_ignores_units_that_contradict_value_range():
    assert (
        calibrate_values(LAND * 10_000, SURFACE_REFLECTANCE).encoding
        == "reflectance x 10000, surface"
    )
