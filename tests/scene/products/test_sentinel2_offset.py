"""The ranking of evidence for Sentinel-2's scale and offset."""

import numpy as np
import pytest

from tests.products import JP2_PROFILE, open_test_scene, read_physical_value, write_stac_item
from tests.rasters import write_raster

BANDS = ("B02", "B03", "B04", "B08", "B11", "B12")
# Reflectance x 10,000 in BANDS.
SURFACES = {
    "water": (400, 450, 300, 150, 60, 30),
    "forest": (250, 450, 250, 3200, 1400, 600),
    "desert": (1900, 2800, 4300, 5000, 5800, 5300),
    "city": (1150, 1200, 1100, 1350, 1400, 1200),
    "hazy forest": (1450, 1500, 1320, 3600, 2000, 1000),
}


def write_surface(directory, surface, name="{}.tif", offset=0, gain=1, **profile):
    noise = np.random.default_rng(0).integers(0, 40, (16, 16))
    noise[0, 0] = 0
    for band, value in zip(BANDS, SURFACES[surface]):
        pixels = ((value + noise) * gain + offset).round().astype("uint16")
        write_raster(directory / name.format(band), pixels, **profile)
    return directory


def assert_red_is_correct(source, surface, **options):
    actual = read_physical_value(open_test_scene(source, **options), "red")
    assert actual == pytest.approx(SURFACES[surface][2] / 10_000, abs=1e-4)


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize(
    "name",
    ["T33TWL_20190815T100031_{}.tif", "{}.tif", "20230815T100031_20230815T100559_T33TWL.{}.tif"],
)
def test_bright_ground_does_not_imply_offset(tmp_path, surface, name):
    assert_red_is_correct(write_surface(tmp_path, surface, name), surface)


@pytest.mark.parametrize("surface", SURFACES)
def test_recent_date_implies_offset(tmp_path, surface):
    write_surface(tmp_path, surface, "T33TWL_20230815T100031_{}.tif", offset=1000)
    assert_red_is_correct(tmp_path, surface)


@pytest.mark.parametrize("surface", ["water", "forest"])
@pytest.mark.parametrize(("year", "offset"), [(2019, 1000), (2023, 0)])
def test_dark_surface_overrules_date(tmp_path, surface, year, offset):
    write_surface(tmp_path, surface, f"T33TWL_{year}0815T100031_{{}}.tif", offset)
    assert_red_is_correct(tmp_path, surface)


def test_assumed_offset_is_reported_unless_option_is_set(tmp_path, caplog):
    write_surface(tmp_path, "desert", "T33TWL_20230815T100031_{}.tif")
    assert_red_is_correct(tmp_path, "desert", offset=0)
    assert "baseline" not in caplog.text
    open_test_scene(tmp_path)
    assert "specify --offset 0" in caplog.text


@pytest.mark.parametrize(
    ("extension", "asset_offset", "stored_offset", "properties"),
    [
        ("tif", 0, 0, {"s2:processing_baseline": "05.09"}),
        ("tif", -0.1, 0, {"sentinel:boa_offset_applied": True}),
        ("jp2", -0.1, 1000, {"earthsearch:boa_offset_applied": True}),
    ],
)
def test_metadata_of_asset_outranks_baseline_and_date(
    tmp_path, extension, asset_offset, stored_offset, properties
):
    profile = JP2_PROFILE if extension == "jp2" else {}
    write_surface(tmp_path, "desert", f"{{}}.{extension}", stored_offset, **profile)
    fields = {"raster:bands": [{"scale": 1e-4, "offset": asset_offset}]}
    assets = {band: {"href": f"{band}.{extension}", **fields} for band in BANDS}
    item = write_stac_item(tmp_path / "item.json", assets, platform="sentinel-2a", **properties)
    assert_red_is_correct(item, "desert")


@pytest.mark.parametrize(
    ("name", "surface"),
    [
        ("2025-08-30-00_00_2025-08-30-23_59_Sentinel-2_L2A_{}_(Raw).tiff", "water"),
        ("site_20250830_{}.tif", "forest"),
    ],
)
def test_full_range_export_is_recognised(tmp_path, name, surface):
    assert_red_is_correct(write_surface(tmp_path, surface, name, gain=6.5535), surface)
