import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from rsclass.landcover.covers import COVERS_BY_LABEL
from tests.commands import OLINDA, get_error_line, read_legend_rows, run_command, snapshot_directory
from tests.rasters import make_noise, read_band, write_raster


def test_classify_writes_named_map_with_every_sidecar(tmp_path):
    result = run_command("classify", OLINDA, "-o", tmp_path / "map.tif", "-k", 12)
    suffixes = {path.name.removeprefix("map.") for path in tmp_path.iterdir()}
    assert suffixes >= {"tif", "tif.aux.xml", "qml", "legend.csv", "model.json"}
    assert "1 scene, 6 bands" in result.stderr
    assert "Water" in result.stdout
    header = "\ufeffvalue,name,cover,confidence,color,pixels,area_ha,percent,mean_blue,"
    assert (tmp_path / "map.legend.csv").read_text("utf-8").startswith(header)
    covers = [COVERS_BY_LABEL[row["cover"]] for row in read_legend_rows(tmp_path / "map.tif")]
    assert len(covers) == 12
    assert covers == sorted(covers)


@pytest.mark.parametrize(
    "options", [(), ("--merge",), ("--merge", "-k", 12), ("--metric", "cosine")]
)
def test_class_values_equal_cover_values(tmp_path, options):
    result = json.loads(
        run_command("classify", OLINDA, "-o", tmp_path / "m.tif", *options, "--json").stdout
    )
    values = [entry["value"] for entry in result["classes"]]
    assert values == [COVERS_BY_LABEL[entry["cover"]] for entry in result["classes"]]
    assert np.unique(read_band(tmp_path / "m.tif")).tolist() == values
    assert result["ground"]["mapped"]["area_ha"] == pytest.approx(352 * 349 * 28.5**2 / 1e4)


def test_fitted_model_reproduces_the_classify_map(tmp_path):
    run_command("fit", OLINDA, "-o", tmp_path / "model.json", "-k", 5)
    run_command("classify", OLINDA, "-o", tmp_path / "a.tif", "--model", tmp_path / "model.json")
    run_command("classify", OLINDA, "-o", tmp_path / "b.tif", "-k", 5)
    assert np.array_equal(read_band(tmp_path / "a.tif"), read_band(tmp_path / "b.tif"))


def test_bands_without_roles_produce_numbered_classes_and_a_warning(tmp_path):
    scene = write_raster(tmp_path / "a.tif", make_noise(5, 20, 20))
    assert (
        "--band-names" in run_command("classify", scene, "-o", tmp_path / "m.tif", "-k", 2).stderr
    )
    rows = [(row["name"], row["cover"]) for row in read_legend_rows(tmp_path / "m.tif")]
    assert rows == [("Class 1", "unknown"), ("Class 2", "unknown")]
    assert "--band-names" in get_error_line("classify", scene, "-o", tmp_path / "n.tif", "--merge")


def test_paths_accept_non_ascii_characters(tmp_path):
    (tmp_path / "Río Ñ").mkdir()
    scene = shutil.copy(OLINDA, tmp_path / "Río Ñ" / "地图, 2.tif")
    run_command("classify", scene, "-o", scene.with_name("地图, 3.tif"))
    run_command("classify", OLINDA, "-o", tmp_path / "ascii.tif")
    assert np.array_equal(
        read_band(scene.with_name("地图, 3.tif")), read_band(tmp_path / "ascii.tif")
    )


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("missing.tif", [], "missing.tif"),
        ("text.tif", [], "text.tif"),
        ("truncated.tif", [], "truncated.tif"),
        ("empty.tif", [], "no valid pixel"),
        ("valid.tif", ["--bands", "9"], "9"),
        ("valid.tif", ["--model", "absent.json"], "absent.json"),
        ("map.tif", [], "map.tif"),
    ],
)
def test_invalid_input_prints_one_error_and_preserves_existing_map(tmp_path, name, options, cause):
    valid_scene = write_raster(tmp_path / "valid.tif", make_noise(3, 512, 512), compress="deflate")
    (tmp_path / "truncated.tif").write_bytes(
        valid_scene.read_bytes()[: valid_scene.stat().st_size // 2]
    )
    (tmp_path / "text.tif").write_text("not a raster")
    write_raster(tmp_path / "empty.tif", np.zeros((3, 9, 9), "u2"), nodata=0)
    run_command(
        "classify", valid_scene, "-o", tmp_path / "map.tif", "-k", 2, "--sample", 99, "--no-figure"
    )
    before = snapshot_directory(tmp_path)
    command = ("classify", tmp_path / name, "-o", tmp_path / "map.tif", "--overwrite", *options)
    assert cause in get_error_line(*command)
    assert snapshot_directory(tmp_path) == before


def test_existing_outputs_require_overwrite(tmp_path):
    (tmp_path / "map.legend.csv").write_text("edited")
    assert "--overwrite" in get_error_line("classify", OLINDA, "-o", tmp_path / "map.tif")
    assert [path.name for path in tmp_path.iterdir()] == ["map.legend.csv"]


def test_no_sidecar_replaces_an_input(tmp_path):
    photo = write_raster(tmp_path / "scene.png", make_noise(3, 9, 9, "u1"), driver="PNG")
    assert "inputs" in get_error_line(
        "classify", photo, "-o", tmp_path / "scene.tif", "--overwrite"
    )


@pytest.mark.parametrize(
    "options",
    [["-k", 256], ["-k", "many"], ["--jobs", 0], ["--model", "m.json", "-k", 3], ["-o", "map.png"]],
)
def test_invalid_options_are_usage_errors(tmp_path, options):
    assert get_error_line("classify", OLINDA, "-o", tmp_path / "m.tif", *options, status=2)
    assert not snapshot_directory(tmp_path)


def list_imported_modules(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "rsclass", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_default_run_imports_no_heavy_library(tmp_path):
    run_command("classify", OLINDA, "-o", tmp_path / "warm.tif")
    heavy = {"numba", "sklearn", "scipy", "matplotlib", "xarray", "pyproj", "skimage"}
    assert not heavy & list_imported_modules("classify", OLINDA, "-o", tmp_path / "map.tif")


def test_pixel_count_below_k_lowers_default_k_and_rejects_explicit_k(tmp_path):
    scene = write_raster(tmp_path / "a.tif", make_noise(2, 1, 5))
    assert "Lower k" in get_error_line("classify", scene, "-o", tmp_path / "map.tif", "-k", 12)
    assert (
        "Too few valid pixels" in run_command("classify", scene, "-o", tmp_path / "map.tif").stderr
    )
    assert sorted(read_band(tmp_path / "map.tif").flat) == [1, 2, 3, 4, 5]
