"""Scenes are matched by band role and reflectance, and not by label or stored value."""

import numpy as np
import pytest

from tests.commands import get_error_line, run_command
from tests.rasters import make_noise, read_band, write_raster

# Reflectance in coastal, blue, green, red, nir, swir1 and swir2.
WATER = (0.03, 0.03, 0.04, 0.025, 0.015, 0.008, 0.005)
FOREST = (0.02, 0.025, 0.05, 0.025, 0.3, 0.15, 0.065)
REFLECTANCE = np.array([WATER, FOREST]).T.repeat(16, 1)[:, None] + np.random.default_rng(0).uniform(
    0, 0.002, (7, 32, 32)
)
EXPECTED_IS_WATER = np.tile(np.arange(32) < 16, (32, 1))


def write_landsat(path, mission):
    numbers = (1, 2, 3, 4, 5, 7) if mission == 7 else range(1, 8)
    pixels = REFLECTANCE[-len(numbers) :].astype("f4")
    return write_raster(path, pixels, [f"SR_B{number}" for number in numbers])


def write_sentinel2(path, offset):
    pixels = (REFLECTANCE[1:] * 10_000).astype("u2") + offset
    return write_raster(path, pixels, ["B2", "B3", "B4", "B8", "B11", "B12"])


def assert_batch_maps_are_equal(scenes, output_directory, *options):
    run_command("batch", *scenes, "-o", output_directory, *options)
    maps = [read_band(next(output_directory.rglob(f"{scene.stem}*.tif"))) for scene in scenes]
    assert np.array_equal(maps[0] == maps[0][0, 0], EXPECTED_IS_WATER)
    assert all(np.array_equal(classes, maps[0]) for classes in maps)


@pytest.mark.parametrize("missions", [(7, 7, 8), (8, 8, 7)])
def test_landsat_7_and_8_are_paired_by_role(tmp_path, missions):
    scenes = [write_landsat(tmp_path / f"Landsat{m}_{i}.tif", m) for i, m in enumerate(missions)]
    assert_batch_maps_are_equal(scenes, tmp_path / "maps", "-k", 2)


def test_offset_in_one_year_is_removed_with_and_without_a_model(tmp_path):
    scenes = [
        write_sentinel2(tmp_path / "S2_20210801.tif", 0),
        write_sentinel2(tmp_path / "S2_20220801.tif", 1000),
    ]
    assert_batch_maps_are_equal(scenes, tmp_path / "pooled", "-k", 2)
    run_command("fit", scenes[0], "-k", 2, "-o", model := tmp_path / "model.json")
    assert_batch_maps_are_equal(scenes, tmp_path / "applied", "--model", model)


def test_model_of_stored_values_applies_to_a_scene_with_an_inferred_scale(tmp_path):
    scene, model = write_sentinel2(tmp_path / "S2_20210801.tif", 0), tmp_path / "model.json"
    run_command("fit", scene, "-k", 2, "--scale", 1, "--offset", 0, "-o", model)
    later_scene = write_sentinel2(tmp_path / "S2_20220801.tif", 1000)
    assert_batch_maps_are_equal([scene, later_scene], tmp_path / "maps", "--model", model)


def test_model_on_fewer_unnamed_bands_reports_both_counts(tmp_path):
    four, three = (write_raster(tmp_path / f"{n}.tif", make_noise(n, 16, 16)) for n in (4, 3))
    run_command("fit", four, "-k", 2, "-o", model := tmp_path / "model.json")
    line = get_error_line("classify", three, "--model", model, "-o", tmp_path / "map.tif")
    assert "uses 4 bands" in line and "has 3" in line and "lacks" not in line
