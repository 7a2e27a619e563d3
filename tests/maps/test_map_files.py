import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from tests.commands import OLINDA, get_error_line, read_legend_rows, run_command, snapshot_directory
from tests.rasters import make_noise, read_band, write_raster


@pytest.fixture(scope="module")
def olinda_map(tmp_path_factory):
    output = tmp_path_factory.mktemp("olinda") / "map.tif"
    run_command("classify", OLINDA, "-o", output, "-k", 12, "--no-figure")
    return output


def test_gdal_and_qgis_sidecars_match_legend(olinda_map, tmp_path):
    legend = read_legend_rows(olinda_map)
    rasterio.shutil.copy(olinda_map, tmp_path / "map.vrt", driver="VRT")
    vrt = ElementTree.parse(tmp_path / "map.vrt")
    assert [node.text for node in vrt.iter("Category")][1:] == [row["name"] for row in legend]
    assert [float(row[1].text) for row in vrt.iter("Row")] == [int(row["pixels"]) for row in legend]
    style = ElementTree.parse(olinda_map.with_suffix(".qml")).iter("paletteEntry")
    assert [(element.get("label"), element.get("color")) for element in style] == [
        (row["name"], row["color"]) for row in legend
    ]
    with rasterio.open(olinda_map) as dataset:
        palette = dataset.colormap(1)
    assert palette[0][3] == 0
    assert ["#" + bytes(palette[value][:3]).hex() for value in range(1, 13)] == [
        row["color"] for row in legend
    ]


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="gdalinfo (gdal-bin) is not installed")
def test_gdalinfo_reports_names_colours_and_table(olinda_map):
    process = subprocess.run(["gdalinfo", "-checksum", olinda_map], capture_output=True, text=True)
    assert not process.stderr
    for expected_text in (
        "1: Water",
        "Color Table",
        "<GDALRasterAttributeTable",
        "COMPRESSION=DEFLATE",
    ):
        assert expected_text in process.stdout


def test_cog_has_overviews_and_class_tags(tmp_path):
    scene = write_raster(tmp_path / "a.tif", np.tile(np.array([9, 99, 200], "u1"), (1100, 367)))
    run_command(
        "classify", scene, "-o", tmp_path / "map.tif", "--cog", "--distance-map", "--no-figure"
    )
    with rasterio.open(tmp_path / "map.tif") as cog:
        assert cog.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert cog.overviews(1) == [2, 4]
        assert cog.read(1)[0, :4].tolist() == [1, 2, 3, 1]
        assert cog.tags()["CLASS_2"] == "Class 2"


def test_creation_options_are_applied_and_invalid_ones_rejected(olinda_map, tmp_path):
    command = ("classify", OLINDA, "-o", tmp_path / "map.tif", "-k", 12, "--no-figure", "--co")
    assert "COMPRES" in get_error_line(*command, "COMPRES=LZW", status=2)
    assert "SQUASH" in get_error_line(*command, "COMPRESS=SQUASH", status=2)
    assert not snapshot_directory(tmp_path)
    run_command(*command, "compress=lzw")
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.profile["compress"] == "lzw"
    assert np.array_equal(read_band(tmp_path / "map.tif"), read_band(olinda_map))


@pytest.mark.parametrize(
    "option, status",
    [("PROFILE=BASELINE", 1), ("PROFILE=GeoTIFF", 1), ("NBITS=2", 1), ("TFW=YES", 2)],
)
def test_lossy_creation_options_are_rejected(tmp_path, option, status):
    command = ("classify", OLINDA, "-o", tmp_path / "map.tif", "--no-figure", "--co", option)
    assert option in get_error_line(*command, status=status)
    assert not snapshot_directory(tmp_path)


def test_crs_unsupported_by_geotiff_is_preserved(tmp_path):
    crs = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39 +lon_0=18 +datum=WGS84"
    transform = rasterio.Affine(0.1, 0, 0, 0, -0.1, 1)
    scene = write_raster(tmp_path / "a.tif", make_noise(2, 9, 9), crs=crs, transform=transform)
    for extra_arguments in ([], ["--cog"]):
        run_command(
            "classify",
            scene,
            "-o",
            tmp_path / "m.tif",
            "--overwrite",
            "--distance-map",
            *extra_arguments,
        )
        for name in ("m.tif", "m.distance.tif"):
            with rasterio.open(scene) as source, rasterio.open(tmp_path / name) as dataset:
                assert dataset.crs == source.crs


def test_overwrite_deletes_only_stale_sidecars(tmp_path):
    output = tmp_path / "map.tif"
    run_command("classify", OLINDA, "-o", output, "--distance-map", "--no-figure")
    for name in ("map.tif.ovr", "map.tif.msk", "map.html"):
        (tmp_path / name).write_text("earlier")
    run_command("classify", OLINDA, "-o", output, "--overwrite", "--no-figure")
    suffixes = {path.name.removeprefix("map.") for path in tmp_path.iterdir()}
    assert suffixes == {"tif", "tif.aux.xml", "qml", "legend.csv", "model.json", "html"}
