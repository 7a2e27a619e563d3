import os
import pickle

import numpy as np
import pytest
from affine import Affine

from rsclass.errors import SceneError
from rsclass.options import ReadOptions
from rsclass.pipeline.generated_files import GeneratedFileFilter
from rsclass.scene import Status, find_scenes
from tests.commands import get_error_line, run_command
from tests.products import (
    LEVEL2_ID,
    SAFE_NAME,
    get_band_labels,
    open_test_scene,
    read_scene,
    write_landsat_product,
    write_safe_product,
)
from tests.rasters import UTM, make_noise, read_band, write_raster


def find_scene_names(*paths, **options):
    return [
        source.name for source in find_scenes(paths, ReadOptions(**options), GeneratedFileFilter())
    ]


def write_tiles(directory, *names):
    directory.mkdir(exist_ok=True)
    return [write_raster(directory / f"{name}.tif", make_noise(3, 8, 8)) for name in names]


def make_shifted_profile(columns):
    return {"transform": UTM["transform"] @ Affine.translation(columns, 0)}


def test_directory_search_returns_scenes_in_natural_order(tmp_path):
    write_tiles(tmp_path, "tile10", "tile2", ".hidden")
    write_landsat_product(tmp_path / "a")
    write_safe_product(tmp_path)
    (tmp_path / "notes.json").write_text("[]")
    (tmp_path / "tile2.png").write_text("a preview")
    os.symlink(tmp_path, tmp_path / "loop")
    assert find_scene_names(tmp_path) == ["tile2", "tile10", SAFE_NAME[:-5], LEVEL2_ID]
    sources = pickle.loads(pickle.dumps(find_scenes(tmp_path, ReadOptions())))
    assert [len(source.open(ReadOptions()).bands) for source in sources] == [3, 3, 6, 6]


def test_unreadable_scene_fails_only_when_opened(tmp_path):
    write_tiles(tmp_path, "good")
    (tmp_path / "bad.tif").write_text("text")
    corrupt, valid, missing = find_scenes([tmp_path, tmp_path / "gone.tif"], ReadOptions())
    assert valid.open(ReadOptions()).name == "good"
    for source, message in ((corrupt, "cannot be opened as a raster"), (missing, "no such file")):
        with pytest.raises(SceneError, match=message):
            source.open(ReadOptions())


def test_empty_search_reports_error(tmp_path):
    assert "contains no rasters" in get_error_line("info", tmp_path)
    assert "no file matches" in get_error_line("info", tmp_path / "*.tif")


def test_search_skips_generated_files(tmp_path):
    first, _ = write_tiles(tmp_path, "a", "b")
    run_command("classify", first, "-o", tmp_path / "map.tif", "-k", 2, "--distance-map")
    (tmp_path / "a.model.json").write_text("{}")  # a model alone does not make a.tif a map
    assert find_scene_names(tmp_path) == ["a", "b"]
    assert (
        find_scene_names(tmp_path / "*.tif")
        == find_scene_names(*sorted(tmp_path.glob("*.*")))
        == ["a", "b"]
    )


def test_list_file_accepts_bom_crlf_and_quotes(tmp_path):
    _, second = write_tiles(tmp_path / "in", "a", "b")
    list_path = tmp_path / "scenes.txt"
    list_path.write_text(f'# mine\r\n\r\n "{second}" \r\nin/a.tif\r\n', encoding="utf-8-sig")
    assert find_scene_names(list_path) == ["b", "a"]
    list_path.write_text("in/a.tif", encoding="utf-16")
    with pytest.raises(SceneError, match="Save the list as UTF-8"):
        find_scene_names(list_path)


def test_other_rasters_are_scenes_except_in_product_directory(tmp_path, caplog):
    caplog.set_level("INFO", "rsclass")
    for directory in (tmp_path / LEVEL2_ID, tmp_path / "downloads"):
        write_tiles(write_landsat_product(directory), "ndvi")
    assert find_scene_names(tmp_path / "downloads") == [LEVEL2_ID, "ndvi"]
    assert find_scene_names(tmp_path / LEVEL2_ID) == [LEVEL2_ID]
    assert "ndvi.tif, which is not a band" in caplog.text


def test_multiband_tiles_with_band_names_are_separate_scenes(tmp_path):
    assert find_scene_names(*write_tiles(tmp_path, "A1", "B1", "B2")) == ["A1", "B1", "B2"]


@pytest.mark.parametrize(
    "names", [("x_1", "x_2", "x_10"), ("x_B1", "x_B2", "x_B10"), ("blue", "red", "nir")]
)
def test_band_files_in_any_order_equal_their_stack(tmp_path, names):
    pixels = make_noise(3, 30, 30)
    pixels[:, :2] = 0
    stack = write_raster(tmp_path / "stack.tif", pixels, names=names)
    files = [write_raster(tmp_path / f"{name}.tif", band) for name, band in zip(names, pixels)]
    run_command("classify", stack, "-o", tmp_path / "a.tif", "--no-figure")
    run_command("classify", *files[::-1], "-o", tmp_path / "b.tif", "--no-figure")
    assert np.array_equal(read_band(tmp_path / "a.tif"), read_band(tmp_path / "b.tif"))


@pytest.mark.parametrize("names", [("x_2", "x_1"), ("x_B2", "x_B1")])
def test_band_names_follow_argument_order(tmp_path, names):
    files = [
        write_raster(tmp_path / f"{name}.tif", np.uint8([[value]]))
        for name, value in zip(names, (7, 9))
    ]
    scene = open_test_scene(files, band_names="nir,red")
    assert (get_band_labels(scene), read_scene(scene).values.ravel().tolist()) == (
        ["nir", "red"],
        [7, 9],
    )


def test_band_files_preserve_dtype_and_nodata(tmp_path):
    write_raster(tmp_path / "a1.tif", np.float32([[0.5, -99999.9, 1]]), nodata=-99999.9)
    write_raster(tmp_path / "a2.tif", np.int32([[2**24 + 1, 5, -1]]), nodata=-1)
    values, status = read_scene(open_test_scene(tmp_path))
    assert values[:, 0, 0].tolist() == [0.5, 2**24 + 1]
    assert status.tolist() == [[0, Status.INCOMPLETE, Status.INCOMPLETE]]


def test_sensor_is_inferred_from_renamed_band_files(tmp_path):
    for band in (3, 4, 5):
        write_raster(tmp_path / f"clip_LE07_B{band}_utm.tif", make_noise(1, 4, 4))
    assert get_band_labels(open_test_scene(tmp_path)) == ["red", "nir", "swir1"]


@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize(
    ("profile", "message"), [(make_shifted_profile(3), "bounds"), ({"crs": "EPSG:32634"}, "CRS")]
)
def test_band_files_on_different_grids_are_rejected(tmp_path, profile, message, stack):
    write_raster(tmp_path / "a.tif", make_noise(1, 10, 10))
    write_raster(tmp_path / "b.tif", make_noise(1, 10, 10), **profile)
    with pytest.raises(SceneError, match=rf"b\.tif: its {message}.*a\.tif"):
        open_test_scene(tmp_path, stack=stack)


def test_multiple_scenes_error_suggests_batch_and_stack(tmp_path):
    line = get_error_line("classify", *write_tiles(tmp_path, "a", "b"), "-o", tmp_path / "m.tif")
    assert all(phrase in line for phrase in ("2 scenes", "rsclass batch", "--stack"))


def test_stack_crops_to_intersection_and_detects_fill_per_date(tmp_path):
    july, november = make_noise(2, 4, 10), make_noise(2, 4, 10, seed=1)
    november[:, 0] = 0
    write_raster(tmp_path / "july.tif", july, names=["red", "nir"])
    write_raster(tmp_path / "nov.tif", november, names=["red", "nir"], **make_shifted_profile(3))
    scene = open_test_scene(tmp_path, stack=True)
    values, status = read_scene(scene)
    assert get_band_labels(scene) == ["red", "nir", "red_2", "nir_2"]
    assert scene.grid.transform == make_shifted_profile(3)["transform"]
    assert np.array_equal(values, np.concatenate([july[:, :, 3:], november[:, :, :7]]))
    assert status[:, 0].tolist() == [Status.INCOMPLETE, 0, 0, 0]
    assert get_band_labels(open_test_scene(tmp_path, stack=True, bands="nir")) == ["nir", "nir_2"]
    assert get_band_labels(open_test_scene(tmp_path, stack=True, bands="1,4")) == ["red", "nir_2"]
    assert get_band_labels(open_test_scene(tmp_path, stack=True, bands="red,nir_2")) == [
        "red",
        "nir_2",
    ]
    assert find_scene_names(tmp_path, stack=True) == ["july"]
