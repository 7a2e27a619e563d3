import numpy as np
import pytest
import rasterio

import rsclass
from rsclass.errors import ModelError
from tests.rasters import make_noise, write_raster


def test_fit_excludes_scene_with_different_scale(tmp_path, caplog):
    typical = [write_raster(tmp_path / f"{i}.tif", make_noise(seed=i)) for i in range(2)]
    bright = write_raster(tmp_path / "bright.tif", make_noise() * 500)

    assert (rsclass.fit([bright, *typical], k=3).centres == rsclass.fit(typical, k=3).centres).all()
    assert "Excluded from the fit" in caplog.text and "bright.tif" in caplog.text


def test_fit_includes_scene_of_dark_water(tmp_path, caplog):
    coast = make_noise() * 100
    coast[:, :20] = 50
    water = np.full_like(coast, 50)
    scenes = [write_raster(tmp_path / f"{i}.tif", p) for i, p in enumerate([coast, coast, water])]

    assert rsclass.fit(scenes, k=3).compute_class_fractions()[0] > 1 / 3
    assert "Excluded" not in caplog.text


@pytest.mark.parametrize("step", [1, -1])
def test_scenes_with_and_without_band_names_are_pooled(tmp_path, step):
    named = write_raster(tmp_path / "named.tif", make_noise(), ["blue", "green", "red", "nir"])
    unnamed = write_raster(tmp_path / "unnamed.tif", make_noise() + 500)

    model = rsclass.fit([named, unnamed][::step], k=2)

    assert model.compute_class_fractions() == pytest.approx([0.5, 0.5], abs=0.02)


def write_raster_with_units(path, pixels, units):
    with rasterio.open(write_raster(path, pixels), "r+") as raster:
        raster.units = [units] * len(pixels)
    return path


@pytest.mark.parametrize("index", [0, 1, 2])
@pytest.mark.parametrize("factor", [500.0, 0.002])
def test_scale_outlier_is_excluded_at_any_index(tmp_path, index, factor):
    typical = [write_raster(tmp_path / f"{i}.tif", make_noise(seed=i)) for i in range(2)]
    outlier = write_raster_with_units(
        tmp_path / "outlier.tif", make_noise() * factor, "surface reflectance"
    )

    pooled = rsclass.fit([*typical[:index], outlier, *typical[index:]], k=3)

    assert (pooled.centres == rsclass.fit(typical, k=3).centres).all()


def test_conflicting_units_are_rejected_when_first_scene_has_none(tmp_path):
    scenes = [
        write_raster_with_units(tmp_path / f"{i}.tif", make_noise(), u)
        for i, u in enumerate(["", "dB", "K"])
    ]
    with pytest.raises(ModelError, match="one processing level"):
        rsclass.fit(scenes, k=2)
