from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio

from rsclass.bands.band import SURFACE_REFLECTANCE, Band
from rsclass.landcover.covers import Cover
from rsclass.landcover.naming.clusters import name_clusters
from rsclass.landcover.naming.spectra import can_name_covers
from tests.landcover.naming.scenes import (
    CLOUD,
    FOREST,
    LAKE,
    MEADOW,
    SAND,
    SNOW,
    SOIL,
    TOWN,
    make_patch,
    make_sample,
    make_strips,
    name_image,
    predict_strip_covers,
)
from tests.rasters import SIX_ROLES

pytestmark = pytest.mark.filterwarnings("error")

LAND = make_strips(LAKE, FOREST, MEADOW, TOWN, SOIL)
COVERS = [Cover.WATER, Cover.TREES, Cover.LOW_VEGETATION, Cover.BUILT_UP, Cover.BARE]
SHADED_FOREST = (0.014, 0.022, 0.014, 0.11, 0.045, 0.02)


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (10_000, 0), (10_000, 1000), (1500, 0)])
def test_covers_are_named_at_any_scale(gain, offset):
    assert predict_strip_covers(LAND * gain + offset) == COVERS


def test_four_clusters_of_four_bands_get_four_covers():
    image = make_strips(TOWN, FOREST, LAKE, SAND)[:4]

    covers = predict_strip_covers(image, k=4, roles=SIX_ROLES[:4])

    assert covers == [Cover.BUILT_UP, Cover.TREES, Cover.WATER, Cover.BARE]


def test_naming_selects_bands_by_role():
    image = np.concatenate([LAND[:1] * 0 + 7, LAND[::-1]])
    roles = (None, "swir2", "swir1", "nir08", "red", "green", "blue")

    assert predict_strip_covers(image, roles=roles) == COVERS


@pytest.mark.parametrize(
    ("spectrum", "cover"),
    [(SAND, Cover.BARE), (SNOW, Cover.SNOW), (LAKE, Cover.WATER), (FOREST, Cover.TREES)],
)
@pytest.mark.parametrize("gain", [1, 10_000])
def test_uniform_scene_gets_one_cover(spectrum, cover, gain):
    named, _, _ = name_image(make_strips(spectrum) * gain)

    assert set(named.covers) == {cover}


def test_texture_separates_built_up_from_bare_of_equal_spectrum():
    grey = (0.095, 0.12, 0.145, 0.2, 0.26, 0.22)

    assert predict_strip_covers(make_patch(grey, roughness=0.22), k=1) == [Cover.BUILT_UP]
    assert predict_strip_covers(make_patch(grey), k=1) == [Cover.BARE]


def test_dry_ground_in_coarse_four_band_pixels_is_bare():
    image = make_strips(
        (0.052, 0.077, 0.093, 0.205, 0.27, 0.17), (0.075, 0.105, 0.13, 0.23, 0.3, 0.2)
    )

    assert predict_strip_covers(image[:4], roles=SIX_ROLES[:4], pixel_size=500) == [Cover.BARE] * 2


def test_shuffled_pixels_are_not_classified_as_built_up():
    pixels = make_strips(FOREST, MEADOW, (0.08, 0.11, 0.14, 0.22, 0.31, 0.25)).reshape(6, -1)
    image = np.random.default_rng(0).permutation(pixels, axis=1).reshape(6, -1, 64)

    named, _, _ = name_image(image)

    assert set(named.covers) == {Cover.TREES, Cover.LOW_VEGETATION, Cover.BARE}


def test_dark_forest_is_shadow_only_where_there_is_cloud():
    assert predict_strip_covers(make_strips(FOREST, SHADED_FOREST, CLOUD))[1:] == [
        Cover.SHADOW,
        Cover.CLOUD,
    ]
    assert predict_strip_covers(make_strips(FOREST, SHADED_FOREST, MEADOW))[1] == Cover.TREES


@pytest.mark.parametrize(("band", "stored"), [(0, 0.3), (2, 1.6), (4, 1.6)])
def test_cloud_that_saturates_a_band_is_still_cloud(band, stored):
    image = make_strips(FOREST, MEADOW, (0.34, 0.38, 0.39, 0.52, 0.56, 0.47))
    image[band, 64:] = stored

    assert predict_strip_covers(image)[2] == Cover.CLOUD


def test_cluster_without_pixels_that_have_neighbours_is_named_by_its_spectrum():
    sample, rows = make_sample(make_strips(FOREST, LAKE))
    order = np.argsort(rows)
    sample = replace(
        sample, values=sample.values[:, order], neighbours=sample.neighbours[order[:999]]
    )

    covers, _ = name_clusters(sample, rows[order] // 32, 2)

    assert covers == [Cover.TREES, Cover.WATER]


def test_mixed_cluster_has_lower_confidence_than_pure_cluster():
    image = make_strips(FOREST, SOIL)

    assert min(name_image(image, k=2)[0].confidences) > 0.9
    assert name_image(image, k=1)[0].confidences[0] < 0.6


def test_visible_bands_alone_lower_confidence():
    named, _, _ = name_image(LAND[:3], roles=SIX_ROLES[:3])

    assert 0 < np.mean(named.confidences) < np.mean(name_image(LAND)[0].confidences)


def test_spectrum_outside_library_is_unknown():
    image = make_strips(FOREST, (0.6, 0.02, 0.6, 0.02, 0.6, 0.02))

    named, _, _ = name_image(image, k=2, units=SURFACE_REFLECTANCE)

    assert dict(zip(named.covers, named.confidences))[Cover.UNKNOWN] == 0
    assert Cover.TREES in named.covers


def test_without_roles_every_cluster_is_unknown():
    named, _, _ = name_image(LAND, k=3, roles=(None,) * 6)

    assert (named.covers, named.confidences) == ([Cover.UNKNOWN] * 3, [0.0] * 3)


@pytest.mark.parametrize(
    ("roles", "expected"),
    [("red nir", True), ("red green blue", True), ("green red", False), ("nir thermal", False)],
)
def test_naming_requires_red_and_nir_or_three_roles(roles, expected):
    assert can_name_covers([Band(role, 1, role) for role in roles.split()]) is expected


@pytest.mark.parametrize("bands", [range(6), (2, 3), (0, 1, 2), (3, 4, 5), (0, 4, 5)])
@pytest.mark.parametrize(
    "image",
    [LAND - 0.2, -LAND, LAND * 0, LAND * 0 + 5, LAND * 1e29, LAND * 1e-35, LAND[:, :1, :1]],
    ids=["signed", "negative", "zero", "constant", "huge", "tiny", "one pixel"],
)
def test_extreme_values_give_valid_confidences_without_warnings(image, bands):
    roles = [SIX_ROLES[band] for band in bands]
    k = min(3, image[0].size)

    named, _, _ = name_image(image[list(bands), ::4, :16], k=k, roles=roles)

    assert len(named.covers) == len(named.confidences)
    assert all(0 <= confidence <= 1 for confidence in named.confidences)


def test_olinda_regions_are_water_built_up_and_trees():
    with rasterio.open(Path(__file__).parents[3] / "sample_data" / "olinda.tif") as source:
        image = source.read()
    regions = {
        Cover.WATER: image[:, 300:332, 300:332],
        Cover.BUILT_UP: image[:, 250:282, 100:132],
        Cover.TREES: image[:, 30:62, 30:62],
    }

    assert predict_strip_covers(np.hstack(list(regions.values())), k=12) == list(regions)


def test_small_snow_fraction_has_low_confidence_without_swir():
    def get_snow_confidence(rows):
        image = np.hstack([make_patch(FOREST), make_patch(MEADOW), make_patch(SNOW)[:, :rows]])[:4]
        named = name_image(image, k=3, roles=SIX_ROLES[:4], cloud_masked=True)[0]
        return max(c for c, cover in zip(named.confidences, named.covers) if cover == Cover.SNOW)

    assert get_snow_confidence(1) < 0.6 < get_snow_confidence(32)
