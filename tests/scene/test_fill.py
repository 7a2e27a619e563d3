import numpy as np
import pytest
import rasterio.shutil
from rasterio.windows import Window
from scipy import ndimage

import rsclass
from rsclass.scene.base import Status
from tests.rasters import make_noise, write_raster


def read_is_valid(path, window=None, **options):
    scene = rsclass.open_scene(path, **options)
    window = window or Window(0, 0, scene.grid.width, scene.grid.height)
    return scene.read(window).status == Status.VALID


def test_second_fill_is_nodata_besides_the_declared_value(tmp_path):
    pixels = make_noise(4, 10, 10)
    pixels[:, 0], pixels[:, 1], pixels[0, 2] = 9999, 0, 0
    path = write_raster(tmp_path / "scene.tif", pixels, nodata=9999)

    assert read_is_valid(path).sum(axis=1).tolist() == [0, 0] + [10] * 8
    assert read_is_valid(path, bands=[1]).sum() == 80
    assert read_is_valid(path, nodata=9999).sum() == 90


def test_selected_elevation_does_not_hide_fill(tmp_path):
    pixels, names = make_noise(4, 10, 10), ["elevation", "green", "red", "nir"]
    pixels[1:, :3] = 0
    assert read_is_valid(write_raster(tmp_path / "a.tif", pixels, names), bands=names).sum() == 70


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_maximum_of_a_64_bit_type_is_nodata(tmp_path, dtype):
    pixels, maximum = make_noise(1, 10, 10, dtype), np.iinfo(dtype).max
    pixels[:, 0] = maximum
    write_raster(tmp_path / "source.tif", pixels)
    # rasterio cannot set this nodata value.
    rasterio.shutil.copy(tmp_path / "source.tif", vrt := tmp_path / "source.vrt", driver="VRT")
    tag = f"<NoDataValue>{maximum}</NoDataValue></VRTRasterBand>"
    vrt.write_text(vrt.read_text().replace("</VRTRasterBand>", tag))
    rasterio.shutil.copy(vrt, tmp_path / "scene.tif", driver="GTiff")

    assert read_is_valid(tmp_path / "scene.tif").sum() == 90


@pytest.mark.parametrize(("fill", "nodata"), [(0, None), (0, 0), (255, 255)])
def test_jpeg_collar_is_nodata_in_any_window(tmp_path, fill, nodata):
    rows, cols = np.mgrid[-128:128, -128:128]
    is_footprint = (abs(rows + 0.15 * cols) < 110) & (abs(cols - 0.15 * rows) < 110)
    pixels = make_noise(3, 256, 256, "uint8") // 2 + 90
    pixels[:, 110:140, 110:140] = 14  # a shadow
    pixels[:, ~is_footprint] = fill
    profile = {"compress": "jpeg", "photometric": "ycbcr", "tiled": True, "nodata": nodata}
    path = write_raster(tmp_path / "ortho.tif", pixels, **profile)

    is_valid = read_is_valid(path)

    assert is_valid[~ndimage.binary_dilation(is_footprint, iterations=2)].mean() < 0.01
    assert is_valid[ndimage.binary_erosion(is_footprint, iterations=2)].mean() > 0.999
    for window in (Window(0, 0, 50, 21), Window(200, 230, 9, 9), Window(13, 100, 99, 7)):
        assert np.array_equal(read_is_valid(path, window), is_valid[window.toslices()])
