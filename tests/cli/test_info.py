import json

from tests.commands import OLINDA, run_command
from tests.products import LEVEL2_ID, make_quality_flags, write_landsat_product
from tests.rasters import make_noise, write_raster


def get_scene_descriptions(*arguments, status=0):
    return json.loads(run_command("info", *arguments, "--json", status=status).stdout)["scenes"]


def test_json_reports_role_scaling_and_their_sources(tmp_path):
    (scene,) = get_scene_descriptions(
        write_landsat_product(tmp_path, quality=("QA_PIXEL", make_quality_flags()))
    )
    coastal, blue = scene["bands"][:2]
    assert (blue["role"], blue["scale"], blue["offset"]) == ("blue", 2.75e-5, -0.2)
    assert (blue["role_from"], blue["scale_from"]) == (
        "file name (landsat8 B2)",
        f"{LEVEL2_ID}_MTL.txt",
    )
    assert (coastal["used"], coastal["left_out"]) == (False, "not a default band of landsat8")
    assert scene["mask"][-1].endswith("QA_PIXEL.TIF")
    assert scene["grid"]["bounds"] == [500_000, 4_999_400, 500_600, 5_000_000]


def test_text_output_reflects_options():
    text = run_command(
        "info", OLINDA, "--sensor", "landsat7", "-b", "red,nir", "--resolution", 57
    ).stdout
    assert "pixels of 57 x 57, EPSG:31985" in text
    assert "2 of 6 used" in text
    assert text.count("no: not among --bands") == 4


def test_band_files_are_one_scene(tmp_path):
    for name in "ab":
        write_raster(tmp_path / f"{name}.tif", make_noise(1, 4, 4))
    assert [len(scene["bands"]) for scene in get_scene_descriptions(tmp_path)] == [2]


def test_unreadable_scene_is_reported_and_sets_exit_status(tmp_path):
    readable, unreadable = get_scene_descriptions(OLINDA, tmp_path / "gone.tif", status=1)
    assert (readable["name"], "no such file" in unreadable["error"]) == ("olinda", True)
