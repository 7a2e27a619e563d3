import numpy as np
import pytest
import rasterio

from rsclass.errors import SceneError
from rsclass.scene import Status
from rsclass.scene.nodata import NodataDetector
from tests.commands import read_legend_rows, run_command
from tests.products import get_band_labels, open_test_scene, read_scene
from tests.rasters import make_noise, read_band, write_raster


def make_two_class_image(side, dtype, bands=3):
    pixels = np.full((bands, side, side), 40, dtype)
    pixels[:, :, side // 2 :] = 100
    return pixels


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float32", "float64"])
def test_nodata_kernel_matches_numpy(dtype):
    values = np.random.default_rng(0).integers(0, 4, (3, 70, 131)).astype(dtype)
    is_missing = np.array([values[0] == 0, np.isin(values[1], (1, 2)), values[2] == 3])
    expected = np.where(is_missing.all(0), Status.NODATA, is_missing.any(0) * Status.INCOMPLETE)
    assert np.array_equal(
        NodataDetector(values.dtype, [[0], [1, 2], [3]]).compute_status(values), expected
    )
    assert np.array_equal(
        NodataDetector(values.dtype, [[]] * 3, True).compute_status(values), (values == 0).all(0)
    )


def test_nan_infinity_and_huge_values_are_excluded(tmp_path):
    pixels = make_two_class_image(10, "float32")
    pixels[1, 0, :3] = np.nan, np.inf, -3.4e38
    run_command(
        "classify", write_raster(tmp_path / "a.tif", pixels), "-o", tmp_path / "m.tif", "-k", 2
    )
    assert sorted(np.bincount(read_band(tmp_path / "m.tif").ravel())) == [3, 47, 50]


@pytest.mark.parametrize(
    ("fill", "dtype"), [(0, "u1"), (-9999, "i2"), (65535, "u2"), (-9999, "f4")]
)
def test_undeclared_border_fill_is_nodata(tmp_path, fill, dtype):
    pixels = np.full((3, 20, 20), fill, dtype)
    pixels[:, 2:-2, 2:-2] = make_two_class_image(16, dtype)
    path = write_raster(tmp_path / "a.tif", pixels)
    assert (read_scene(open_test_scene(path)).status == Status.NODATA).sum() == 144
    assert not read_scene(open_test_scene(path, nodata="none")).status.any()


def test_saturated_snow_and_single_band_zeros_are_valid(tmp_path):
    snow = write_raster(tmp_path / "a.tif", np.full((3, 4, 4), 255, "uint8"))
    zeros = write_raster(tmp_path / "b.tif", np.zeros((4, 4), "uint8"))
    assert not read_scene(open_test_scene(snow)).status.any()
    assert not read_scene(open_test_scene(zeros)).status.any()


def test_unselected_bands_distinguish_dark_pixels_from_fill(tmp_path):
    pixels = make_noise(4, 1, 3)
    pixels[:, 0, 0] = pixels[0, 0, 1] = 0
    scene = open_test_scene(write_raster(tmp_path / "a.tif", pixels))
    assert read_scene(scene.select_bands(scene.bands[:1])).status.tolist() == [
        [Status.NODATA, 0, 0]
    ]


def test_min_int32_nodata_is_excluded_from_the_means(tmp_path):
    pixels = np.repeat(np.array([-(2**31), 100, 300], "int32"), [20, 40, 40]).reshape(10, 10)
    path = write_raster(tmp_path / "a.tif", pixels, nodata=-(2**31))
    run_command("classify", path, "-o", tmp_path / "m.tif", "-k", 2)
    class_means = [
        (row["pixels"], float(row["mean_band1"])) for row in read_legend_rows(tmp_path / "m.tif")
    ]
    assert class_means == [("40", 100), ("40", 300)]


def test_only_selected_bands_exclude_a_pixel(tmp_path):
    pixels = make_noise(3, 5, 5)
    pixels[2, :, -1] = 0
    path = write_raster(tmp_path / "a.tif", pixels, nodata=0)
    scene = open_test_scene(path)
    assert read_scene(scene).status[0].tolist() == [0, 0, 0, 0, Status.INCOMPLETE]
    assert read_scene(scene.select_bands(scene.bands[2:])).status[0, -1] == Status.NODATA
    assert not read_scene(open_test_scene(path, bands="1,2")).status.any()


def test_nodata_option_overrides_the_tag(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.array([[0, 7, 9]], "uint8"), nodata=0)
    assert read_scene(open_test_scene(path, nodata=7)).status.tolist() == [[0, 1, 0]]
    with pytest.raises(SceneError, match="uint8 pixels cannot be -9999"):
        open_test_scene(path, nodata=-9999)


@pytest.mark.parametrize("bands", [None, "1,2,3,4"])
def test_infrared_tagged_as_alpha_is_data(tmp_path, bands):
    pixels = make_noise(4, 20, 20, "uint8")
    pixels[3] = np.linspace(0, 200, 400).reshape(20, 20)
    scene = open_test_scene(write_raster(tmp_path / "a.tif", pixels), bands=bands)
    assert get_band_labels(scene) == ["band1", "band2", "band3", "band4"]
    assert not read_scene(scene).status.any()


def test_alpha_band_excludes_transparent_pixels(tmp_path):
    pixels = make_noise(4, 20, 20, "uint8")
    pixels[3] = 255
    pixels[3, :2] = 0
    scene = open_test_scene(write_raster(tmp_path / "a.tif", pixels))
    assert get_band_labels(scene) == ["red", "green", "blue"]
    assert np.array_equal(read_scene(scene).status == Status.NODATA, pixels[3] == 0)


@pytest.mark.parametrize("internal", [True, False])
def test_mask_band_excludes_pixels(tmp_path, internal):
    path, is_visible = write_raster(tmp_path / "a.tif", make_noise(2, 8, 8)), np.tri(8, dtype=bool)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(path, "r+") as target:
        target.write_mask(is_visible)
    scene = open_test_scene(path)
    assert np.array_equal(read_scene(scene).status == 0, is_visible)
    assert set(scene.files) == set(map(str, tmp_path.iterdir()))
