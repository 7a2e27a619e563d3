import json
import threading

import numpy as np

from tests.class_maps import read_legend_column
from tests.commands import OLINDA, get_error_line, run_command, snapshot_directory
from tests.rasters import make_noise, read_band, write_raster

CLEANUP_FLAGS = ("--majority", 3, "--min-area", 2, "--no-figure")


def test_classify_and_relabel_give_same_filtered_map_and_pixel_counts(tmp_path):
    raw, direct, tiled, relabelled = (tmp_path / f"{name}.tif" for name in "abcd")
    run_command("classify", OLINDA, "-o", raw, "--no-figure")
    result = run_command("classify", OLINDA, "-o", direct, *CLEANUP_FLAGS)
    run_command("classify", OLINDA, "-o", tiled, *CLEANUP_FLAGS, "--tile-size", 48, "-j", 3)
    run_command("relabel", raw, "-o", relabelled, *CLEANUP_FLAGS)
    cleaned = read_band(direct)
    assert 0.1 < (cleaned != read_band(raw)).mean() < 0.5
    assert "No patch under 2 ha is left." in result.stdout
    counts = [str((cleaned == int(value)).sum()) for value in read_legend_column(direct, "value")]
    for path in (direct, tiled, relabelled):
        assert (
            np.array_equal(read_band(path), cleaned)
            and read_legend_column(path, "pixels") == counts
        )


def test_cleanup_is_independent_of_map_width(tmp_path):
    pixels = np.zeros((258, 9000), "uint8")
    pixels[:, :40] = make_noise(1, 258, 40)[0] // 30 + 1
    for name, part in (("wide", pixels), ("narrow", pixels[:, :40])):
        scene = write_raster(tmp_path / "scene.tif", part, nodata=0)
        run_command("classify", scene, "-o", tmp_path / f"{name}.tif", "-k", 4, *CLEANUP_FLAGS)
    wide, narrow = (read_band(tmp_path / f"{name}.tif") for name in ("wide", "narrow"))
    assert np.array_equal(wide[:, :40], narrow) and len(np.unique(narrow)) == 4


def test_remaining_undersized_area_is_reported(tmp_path):
    pixels = np.zeros((10, 10), "uint8")
    pixels[:4], pixels[8, 8] = 50, 200
    scene = write_raster(tmp_path / "a.tif", pixels, nodata=0)
    command = ("classify", scene, "-o", tmp_path / "m.tif", "--min-area", 1, "--overwrite")
    assert "0.09 ha (2.4% of the map) is left in patches under 1 ha" in run_command(*command).stdout
    undersized = json.loads(run_command(*command, "--json").stdout)["cleanup"]["undersized"]
    assert undersized == {"pixels": 1, "area_ha": 0.09}


def test_read_error_during_cleanup_leaves_no_files_or_threads(tmp_path):
    scene = write_raster(
        tmp_path / "a.tif", make_noise(1, 1100, 1000), tiled=True, compress="deflate"
    )
    run_command("fit", scene, "-o", tmp_path / "model.json", "-k", 3)
    scene.write_bytes(scene.read_bytes()[: scene.stat().st_size * 3 // 4])
    before, thread_count = snapshot_directory(tmp_path), threading.active_count()
    command = ("classify", scene, "-o", tmp_path / "m.tif", "--model", tmp_path / "model.json")
    assert "a.tif" in get_error_line(*command, *CLEANUP_FLAGS, "-j", 2)
    assert snapshot_directory(tmp_path) == before and threading.active_count() == thread_count


def test_min_area_requires_crs(tmp_path):
    scene = write_raster(tmp_path / "a.tif", make_noise(2, 9, 9), crs=None, transform=None)
    assert "no CRS" in get_error_line("classify", scene, "-o", tmp_path / "m.tif", "--min-area", 1)
    assert list(snapshot_directory(tmp_path)) == [scene]
