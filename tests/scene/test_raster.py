import gc
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.windows import Window

from rsclass.errors import SceneError
from rsclass.io import handles
from tests.commands import get_error_line, read_legend_rows, run_command
from tests.products import (
    JP2_PROFILE,
    get_band_labels,
    open_test_scene,
    read_scene,
    read_scene_in_tiles,
)
from tests.rasters import UTM, make_noise, read_band, write_raster

TILED_PROFILE = {"tiled": True, "blockxsize": 64, "blockysize": 64}
FORMATS = {
    "uncompressed.tif": {},
    "deflate.tif": {"compress": "deflate", **TILED_PROFILE},
    "lzw.tif": {"compress": "lzw", **TILED_PROFILE},
    "zstd.tif": {"compress": "zstd"},
    "tiles.jp2": {**JP2_PROFILE, "blockxsize": 64, "blockysize": 64},
    "erdas.img": {"driver": "HFA"},
    "envi.dat": {"driver": "ENVI"},
    "image.png": {"driver": "PNG"},
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_read_in_any_window_and_thread(tmp_path, name):
    pixels = make_noise(3, 150, 140, "uint8")
    scene = pickle.loads(
        pickle.dumps(open_test_scene(write_raster(tmp_path / name, pixels, **FORMATS[name])))
    )
    with ThreadPoolExecutor(3) as pool:
        for values, _ in pool.map(
            lambda side: read_scene_in_tiles(scene, side, side), (48, 64, 150)
        ):
            assert np.array_equal(values, pixels)


@pytest.mark.parametrize("name", [*FORMATS, "photo.jpg"])
def test_truncated_file_error_names_the_file(tmp_path, name):
    profile = FORMATS.get(name, {"driver": "JPEG"})
    path = write_raster(tmp_path / name, make_noise(3, 512, 512, "uint8"), **profile)
    os.truncate(path, path.stat().st_size * 6 // 10)
    with pytest.raises(SceneError, match=name):
        read_scene(open_test_scene(path))


@pytest.mark.parametrize("name", ["deflate.tif", "lzw.tif", "zstd.tif", "image.png"])
def test_corrupt_block_error_names_the_file(tmp_path, name):
    path = write_raster(tmp_path / name, make_noise(3, 256, 256, "uint8"), **FORMATS[name])
    content = path.read_bytes()
    path.write_bytes(content[:50_000] + b"\xff" * 20_000 + content[70_000:])
    with pytest.raises(SceneError, match=name):
        read_scene(open_test_scene(path))


def test_vrt_lists_its_sources_and_reports_a_missing_one(tmp_path):
    source = write_raster(tmp_path / "a.tif", make_noise(), **TILED_PROFILE)
    rasterio.shutil.copy(source, tmp_path / "a.vrt", driver="VRT")
    scene = open_test_scene(tmp_path / "a.vrt")
    assert (str(source) in scene.files, scene.block_shape) == (True, (64, 64))
    source.unlink()
    with pytest.raises(SceneError, match=r"a\.vrt.*a\.tif"):
        read_scene(scene)


@pytest.mark.parametrize(
    ("size", "bands", "message"), [(3_000_000, 1, "pixels exceed"), (4, 2000, "bands exceed")]
)
def test_sizes_over_the_limits_are_rejected(tmp_path, size, bands, message):
    band = '<VRTRasterBand dataType="Byte"/>'
    path = tmp_path / "a.vrt"
    path.write_text(f'<VRTDataset rasterXSize="{size}" rasterYSize="4">{band * bands}</VRTDataset>')
    with pytest.raises(SceneError, match=message):
        open_test_scene(path)


def test_complex_values_and_class_maps_are_rejected(tmp_path):
    with pytest.raises(SceneError, match="complex"):
        open_test_scene(write_raster(tmp_path / "a.tif", make_noise(1, 4, 4, "complex64")))
    with rasterio.open(
        write_raster(tmp_path / "b.tif", make_noise(1, 4, 4, "uint8")), "r+"
    ) as target:
        target.write_colormap(1, {1: (0, 0, 0, 255)})
    with pytest.raises(SceneError, match="class codes"):
        open_test_scene(tmp_path / "b.tif")


def write_netcdf(directory, names):
    """GDAL appends each band's number to its name."""
    source = write_raster(directory / "a.tif", make_noise(len(names), 6, 5))
    with rasterio.open(source, "r+") as target:
        for index, name in enumerate(names, 1):
            target.update_tags(index, NETCDF_VARNAME=name)
    rasterio.shutil.copy(source, directory / "a.nc", driver="netCDF")
    return directory / "a.nc"


def test_netcdf_variables_named_like_bands_form_one_scene(tmp_path):
    scene = open_test_scene(write_netcdf(tmp_path, ["swir", "B", "height"]))
    assert (get_band_labels(scene), scene.grid.transform) == (["swir1", "B2"], UTM["transform"])
    assert np.array_equal(read_scene(scene).values, make_noise(3, 6, 5)[:2])


def test_unrelated_netcdf_variables_require_the_bands_option(tmp_path):
    path = write_netcdf(tmp_path, ["sst", "ice"])
    with pytest.raises(SceneError, match=r"\(sst1, ice2\).*--bands"):
        open_test_scene(path)
    assert get_band_labels(open_test_scene(path, bands="ice2,sst1")) == ["ice2", "sst1"]
    assert open_test_scene(f'NETCDF:"{path}":ice2').files == (str(path),)


def make_split_image():
    return np.repeat(np.array([20, 90], "uint8"), 50).reshape(1, 10, 10).repeat(2, 0)


@pytest.mark.parametrize(
    "transform",
    [UTM["transform"] @ Affine.rotation(30), Affine(30, 0, 500_000, 0, 30, 5_000_000)],
    ids=["rotated", "south-up"],
)
def test_map_preserves_a_rotated_or_south_up_transform(tmp_path, transform):
    path = write_raster(tmp_path / "a.tif", make_split_image(), transform=transform)
    run_command("classify", path, "-o", tmp_path / "m.tif", "-k", 2)
    with rasterio.open(tmp_path / "m.tif") as class_map:
        assert (class_map.crs, class_map.transform) == (UTM["crs"], transform)
        assert class_map.read(1)[[0, -1], 0].tolist() == [1, 2]
    hectares = sum(float(row["area_ha"]) for row in read_legend_rows(tmp_path / "m.tif"))
    assert hectares == pytest.approx(9, rel=0.005)


def test_map_preserves_control_points_and_rpcs(tmp_path):
    gcps = [GroundControlPoint(r, c, 10 + c, 50 - r) for r, c in ((0, 0), (0, 9), (9, 0))]
    ones = [1.0] + [0.0] * 19
    rpcs = RPC(0, 1, 50, 1, ones, ones, 5, 5, 10, 1, ones, ones, 5, 5)
    georeferencing = {"transform": None, "crs": "EPSG:4326", "gcps": gcps, "rpcs": rpcs}
    path = write_raster(tmp_path / "a.tif", make_split_image(), **georeferencing)
    run_command("classify", path, "-o", tmp_path / "m.tif", "-k", 2)
    with rasterio.open(tmp_path / "m.tif") as class_map:
        assert [(p.x, p.y) for p in class_map.gcps[0]] == [(10, 50), (19, 50), (10, 41)]
        assert (class_map.gcps[1], class_map.rpcs.lat_off) == ("EPSG:4326", 50)
    assert {row["area_ha"] for row in read_legend_rows(tmp_path / "m.tif")} == {""}


def test_degenerate_transform_is_ignored(tmp_path):
    path = write_raster(
        tmp_path / "a.tif", make_split_image(), transform=Affine(0, 0, 5, 0, -30, 5)
    )
    assert open_test_scene(path).grid.transform is None


def test_unreferenced_raster_has_pixel_counts_but_no_hectares(tmp_path):
    path = write_raster(tmp_path / "a.tif", make_split_image(), crs=None, transform=None)
    assert "no CRS" in run_command("classify", path, "-o", tmp_path / "m.tif", "-k", 2).stderr
    assert [(r["pixels"], r["area_ha"]) for r in read_legend_rows(tmp_path / "m.tif")] == [
        ("50", "")
    ] * 2
    assert "no geotransform" in get_error_line("info", path, "--bounds", 0, 0, 5, 5)


@pytest.mark.parametrize("name", ["Río Ñ/地图, 2.tif", "a [1]/b#1?c=d!e.tif", "100%/{x}.tif"])
def test_file_names_with_special_characters_are_read(tmp_path, name):
    ascii_path, special_path = (
        write_raster(tmp_path / "a.tif", make_split_image(), compress="packbits"),
        tmp_path / name,
    )
    special_path.parent.mkdir()
    special_path.write_bytes(ascii_path.read_bytes())
    run_command("classify", special_path, "-o", special_path.parent / "m.tif", "-k", 2)
    assert read_band(special_path.parent / "m.tif")[[0, -1], 0].tolist() == [1, 2]


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs a list of open files")
def test_open_files_are_bounded_and_close_with_their_scenes(tmp_path):
    path = write_raster(tmp_path / "a.tif", make_noise(2, 8, 8), compress="packbits")
    read_scene(open_test_scene(path))
    gc.collect()
    before, scenes = len(os.listdir("/dev/fd")), [open_test_scene(path) for _ in range(100)]
    assert len(list(map(read_scene, scenes))) == 100
    assert len(os.listdir("/dev/fd")) <= before + handles.MAX_IDLE_HANDLES
    del scenes
    assert len(os.listdir("/dev/fd")) <= before


def test_reading_preserves_the_gdal_configuration(tmp_path):
    path = write_raster(tmp_path / "a.tif", make_noise(), compress="packbits")
    with rasterio.Env(GDAL_NUM_THREADS="3"):
        keys = "GDAL_NUM_THREADS", "GDAL_CACHEMAX", "GDAL_DISABLE_READDIR_ON_OPEN"
        before = list(map(rasterio.env.get_gdal_config, keys))
        open_test_scene(path).read(Window(0, 0, 9, 9))
        assert list(map(rasterio.env.get_gdal_config, keys)) == before
