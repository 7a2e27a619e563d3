import numpy as np
import pytest

import rsclass
from rsclass.errors import ModelError
from tests.commands import get_error_line, run_command
from tests.rasters import make_noise, read_band, write_raster

ROLES = ("blue", "green", "red", "nir")


def apply_model(model, directory, pixels, names=None, **options):
    scene = write_raster(directory / "other.tif", pixels, names)
    rsclass.classify(
        scene, directory / "out.tif", model=model, figure=False, overwrite=True, **options
    )
    return read_band(directory / "out.tif")


@pytest.fixture
def pixels():
    return make_noise(4, 40, 40)


@pytest.fixture
def model(tmp_path, pixels):
    return rsclass.fit(write_raster(tmp_path / "scene.tif", pixels, ROLES), k=4)


def test_bands_are_matched_by_role_or_else_by_position(tmp_path, pixels, model):
    expected = apply_model(model, tmp_path, pixels, ROLES)
    shuffled = apply_model(
        model, tmp_path, pixels[[3, 0, 2, 1, 0]], ("NIR", "swir1", "red", "green", "blue")
    )
    assert np.array_equal(shuffled, expected)
    assert np.array_equal(apply_model(model, tmp_path, pixels), expected)


def test_other_roles_are_not_matched_by_position(tmp_path, pixels, model):
    with pytest.raises(ModelError, match="lacks blue"):
        apply_model(model, tmp_path, pixels, ("swir1", "green", "red", "nir"))


def test_four_band_model_rejects_three_band_scene(tmp_path, pixels, model):
    model.save(tmp_path / "m.json")
    three = write_raster(tmp_path / "three.tif", pixels[:3])
    error = get_error_line(
        "classify", three, "-o", tmp_path / "o.tif", "--model", tmp_path / "m.json"
    )
    assert all(part in error for part in ("three.tif", "4 bands", "has 3"))


def test_different_scale_is_rejected_unless_declared(tmp_path, pixels, model):
    with pytest.raises(ModelError, match="`scale`"):
        apply_model(model, tmp_path, pixels * 128, ROLES)
    assert not (tmp_path / "out.tif").exists()
    scaled = apply_model(model, tmp_path, pixels * 128, ROLES, scale=1 / 128)
    assert np.array_equal(scaled, apply_model(model, tmp_path, pixels, ROLES))


def test_scene_beyond_far_distance_is_mapped_with_warning(tmp_path, pixels, model):
    model.save(tmp_path / "m.json")
    bright = write_raster(tmp_path / "bright.tif", pixels + 500, ROLES)
    result = run_command(
        "classify", bright, "-o", tmp_path / "o.tif", "--model", tmp_path / "m.json", "-q"
    )
    assert "100% of the pixels" in result.stderr


@pytest.mark.parametrize("extra", [0, 2])
def test_explicit_bands_match_unnamed_model_bands_by_position(tmp_path, extra):
    pixels = make_noise(3 + extra, 40, 40) * np.arange(1, 4 + extra, dtype="uint16")[:, None, None]
    model = rsclass.fit(pixels, k=4, bands="1-3")
    swapped = pixels[[2, 1, 0, *range(3, 3 + extra)]]

    expected = apply_model(model, tmp_path, pixels)

    assert (apply_model(model, tmp_path, swapped, bands="3,2,1") == expected).all()
    with pytest.raises(ModelError, match=r"uses 3 bands .* `bands` gives 2"):
        apply_model(model, tmp_path, pixels, bands="1,2")


def test_explicit_bands_may_include_band_excluded_as_empty(tmp_path, pixels):
    pixels[1] = 0
    options = {"bands": "3,2,1", "nodata": 0}
    model = rsclass.fit(pixels, k=3, **options)

    assert (apply_model(model, tmp_path, pixels, **options) == rsclass.predict(pixels, model)).all()
    with pytest.raises(ModelError, match="`bands` gives 3"):
        apply_model(model, tmp_path, pixels, bands="1,2,3")


def test_explicit_bands_apply_when_in_storage_order(tmp_path):
    pixels = make_noise(3, 40, 40)
    model = rsclass.fit(pixels, k=4, bands="3,2,1")

    swapped = apply_model(model, tmp_path, pixels[::-1], bands="1,2,3")

    assert (swapped == apply_model(model, tmp_path, pixels)).all()


def test_named_model_bands_match_only_explicit_bands(tmp_path, pixels, model):
    expected = apply_model(model, tmp_path, pixels, ROLES)
    two_dates = np.concatenate([pixels[:, ::-1], pixels])
    assert np.array_equal(apply_model(model, tmp_path, two_dates, ROLES * 2, bands="5-8"), expected)
    with pytest.raises(ModelError, match="`bands` gives 3"):
        apply_model(model, tmp_path, pixels, ROLES, bands="1-3")
