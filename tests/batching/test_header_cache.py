import numpy as np
import pytest
import rasterio
from affine import Affine

from rsclass.batching import header_cache
from rsclass.options import ReadOptions
from rsclass.scene import find_scenes
from tests.rasters import make_noise, write_raster

TRANSFORM = Affine(0.1, 0, 7.3, 0, -0.3, 50.7)


def write_tile_source(path, seed, change=None, transform=TRANSFORM, **profile):
    tile_transform = transform @ Affine.translation(40.1 * seed, -seed / 3)
    write_raster(path, make_noise(3, 40, 40, seed=seed), transform=tile_transform, **profile)
    if change:
        with rasterio.open(path, "r+") as raster:
            change(raster)
    return find_scenes(path, ReadOptions())[0]


def describe_scene(scene):
    values, status = scene.read(scene.grid.get_window(0, 0, 40, 40))
    pixels = values[:, status == 0].tolist(), status.tolist()
    return scene.grid, scene.bands, scene.files, scene.block_shape, scene.source, pixels


def set_pixel_is_point(raster):
    raster.update_tags(AREA_OR_POINT="Point")


@pytest.fixture(autouse=True)
def clear_header_cache():
    header_cache._header_cache.clear()


@pytest.mark.parametrize(
    "profile",
    [
        {},
        {"compress": "deflate", "tiled": True, "blockxsize": 16, "blockysize": 16, "nodata": 5},
        {"compress": "packbits"},
        {"bigtiff": "yes"},
        {"change": set_pixel_is_point},
        {"change": lambda raster: raster.build_overviews([2])},
    ],
)
def test_cached_header_opens_equal_scene_without_gdal(tmp_path, monkeypatch, profile):
    first, second = (
        write_tile_source(tmp_path / "a.tif", 1, **profile),
        write_tile_source(tmp_path / "b.tif", 2, **profile),
    )
    header_cache.open_tile(first, ReadOptions())

    with monkeypatch.context() as patch:
        patch.delattr(rasterio, "open")
        cached_scene = header_cache.open_tile(second, ReadOptions())

    assert describe_scene(cached_scene) == describe_scene(second.open(ReadOptions()))


@pytest.mark.parametrize(
    "difference",
    [
        {"nodata": 7},
        {"crs": "EPSG:32634"},
        {"transform": TRANSFORM @ Affine.scale(2)},
        {"transform": TRANSFORM @ Affine.rotation(10)},
        {"change": set_pixel_is_point},
        {"change": lambda raster: raster.set_band_description(1, "nir")},
        {"change": lambda raster: raster.write_mask(np.tri(40, dtype=bool))},
        {"sidecar": '<PAMDataset><PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand>'},
    ],
)
def test_different_metadata_bypasses_header_cache(tmp_path, difference):
    header_cache.open_tile(write_tile_source(tmp_path / "a.tif", 1), ReadOptions())
    sidecar = difference.get("sidecar")
    other = write_tile_source(tmp_path / "b.tif", 2, **({} if sidecar else difference))
    if sidecar:
        (tmp_path / "b.tif.aux.xml").write_text(sidecar + "</PAMDataset>")

    assert describe_scene(header_cache.open_tile(other, ReadOptions())) == describe_scene(
        other.open(ReadOptions())
    )
