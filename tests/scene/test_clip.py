import json
import pickle

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.warp import transform_geom

from rsclass.errors import SceneError
from rsclass.io.raster import Raster
from rsclass.scene import Status
from tests.commands import run_command
from tests.products import (
    make_quality_flags,
    make_transform_profile,
    open_test_scene,
    read_scene,
    read_scene_in_tiles,
    write_landsat_product,
)
from tests.rasters import UTM, make_noise, write_raster

PIXELS = make_noise(2, 256, 256)


@pytest.fixture
def path(tmp_path):
    tiles = {"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "deflate"}
    return write_raster(tmp_path / "a.tif", PIXELS, **tiles)


@pytest.fixture
def decoded_windows(monkeypatch):
    """The windows that any raster decodes."""
    windows, original_read = [], Raster.read

    def record_read(raster, indexes, window, out):
        windows.append(window)
        original_read(raster, indexes, window, out)

    monkeypatch.setattr(Raster, "read", record_read)
    return windows


def write_lon_lat_geojson(path, shape):
    """Write a shape in pixels of the test grid as GeoJSON in degrees."""
    projected = shapely.affinity.affine_transform(shape, UTM["transform"].to_shapely())
    path.write_text(json.dumps(transform_geom(UTM["crs"], "EPSG:4326", projected)))
    return path


def test_bounds_crop_the_grid_and_decode_each_block_once(path, decoded_windows):
    scene = open_test_scene(path, bounds=(500_300, 4_997_000, 503_000, 4_999_400))
    assert scene.grid.transform == UTM["transform"] @ Affine.translation(10, 20)
    assert np.array_equal(read_scene_in_tiles(scene, 32, 32)[0], PIXELS[:, 20:100, 10:100])
    assert len(decoded_windows) == 4


def test_bounds_on_rotated_grid_exclude_pixels_outside_the_box(tmp_path):
    rotated = UTM["transform"] @ Affine.rotation(30)
    x, y = rotated @ (128, 128)
    path = write_raster(tmp_path / "a.tif", PIXELS, transform=rotated)
    status = read_scene(
        open_test_scene(path, bounds=(x - 1500, y - 1500, x + 1500, y + 1500))
    ).status
    assert (status == 0).sum() == pytest.approx(100 * 100, rel=0.005)


def test_aoi_in_another_crs_selects_pixels_by_their_centres(path, tmp_path, decoded_windows):
    triangle = shapely.Polygon([(0, 0), (200.3, 0), (0, 200.3)]) - shapely.box(10, 10, 20, 20)
    aoi = write_lon_lat_geojson(tmp_path / "aoi.geojson", triangle)
    scene = pickle.loads(pickle.dumps(open_test_scene(path, aoi=aoi)))
    rows, cols = np.indices((200, 200)) + 0.5
    expected = np.where(shapely.contains_xy(triangle, cols, rows), 0, Status.OUTSIDE)
    assert np.array_equal(read_scene_in_tiles(scene, 64, 64)[1], expected)
    assert len(decoded_windows) == 10
    assert np.array_equal(read_scene(scene.select_bands(scene.bands[:1])).status, expected)
    assert str(aoi) in scene.files


def test_hectares_sum_to_the_aoi_area(tmp_path):
    product = write_landsat_product(
        tmp_path / "p", quality=("QA_PIXEL", make_quality_flags(8, 8, 8))
    )
    aoi = write_lon_lat_geojson(
        tmp_path / "aoi.json", shapely.box(0, 0, 10, 20) - shapely.box(5, 0, 10, 10)
    )
    mask = write_raster(tmp_path / "mask.tif", np.eye(20, k=-15, dtype="uint8"))
    options = "--aoi", aoi, "--mask", mask, "--json"
    ground = json.loads(
        run_command("classify", product, "-o", tmp_path / "m.tif", *options).stdout
    )["ground"]
    pixels = {category: extent["pixels"] for category, extent in ground.items()}
    assert pixels == {"mapped": 133, "cloud": 3, "masked": 4, "nodata": 10}
    assert sum(extent["area_ha"] for extent in ground.values()) == pytest.approx(13.5, rel=0.005)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (shapely.box(300, 0, 400, 9), "no pixel lies within"),
        (shapely.Point(5, 5), "needs polygons"),
    ],
)
def test_invalid_aoi_error_names_the_cause(path, tmp_path, shape, message):
    with pytest.raises(SceneError, match=message):
        open_test_scene(path, aoi=write_lon_lat_geojson(tmp_path / "aoi.geojson", shape))


def test_bounds_outside_the_scene_error_gives_the_scene_bounds(path):
    with pytest.raises(SceneError, match="covers 500000 4992320 507680 5000000 in EPSG:32633"):
        open_test_scene(path, bounds=(14, 45, 15, 46))


@pytest.mark.parametrize(
    "mask_type", ["same", "coarser", "finer", "other crs", "unreferenced", "vector"]
)
def test_mask_is_aligned_by_its_georeferencing(path, tmp_path, mask_type):
    expected = np.zeros((256, 256), "uint8")
    expected[:60, :120] = 9
    mask = tmp_path / "mask.tif"
    if mask_type in ("same", "unreferenced"):
        write_raster(
            mask,
            expected,
            **({"crs": None, "transform": None} if mask_type == "unreferenced" else {}),
        )
    elif mask_type == "vector":
        mask = write_lon_lat_geojson(tmp_path / "mask.geojson", shapely.box(0, 0, 120, 60))
    elif mask_type == "other crs":  # the same zone, with northings 10,000 km higher
        south_transform = Affine.translation(0, 10_000_000) @ UTM["transform"]
        write_raster(mask, expected, crs="EPSG:32733", transform=south_transform)
    else:
        metres = 600 if mask_type == "coarser" else 10
        write_raster(
            mask,
            np.ones((1800 // metres, 3600 // metres), "uint8"),
            **make_transform_profile(metres),
        )
    scene = open_test_scene(path, mask=mask)
    assert np.array_equal(read_scene_in_tiles(scene, 48, 80)[1], (expected != 0) * Status.MASKED)
    assert str(mask) in scene.files


def test_unreferenced_mask_of_another_size_is_rejected(path, tmp_path):
    mask = write_raster(tmp_path / "mask.tif", np.ones((5, 5), "uint8"), crs=None, transform=None)
    with pytest.raises(SceneError, match="5 x 5 pixels and the scene is 256 x 256"):
        open_test_scene(path, mask=mask)


def test_coarser_resolution_averages_the_valid_pixels(tmp_path):
    pixels = np.uint8([[10, 20, 0, 40, 0, 0], [30, 40, 0, 60, 0, 9]])
    values, status = read_scene(
        open_test_scene(write_raster(tmp_path / "a.tif", pixels, nodata=0), resolution=60)
    )
    assert (values[0, 0, :2].tolist(), status.tolist()) == ([25, 50], [[0, 0, Status.NODATA]])


@pytest.mark.parametrize("resolution", [20, 45, 70, 90])
def test_resampling_does_not_depend_on_the_window(path, resolution):
    scene = open_test_scene(path, resolution=resolution)
    assert scene.grid.resolution == pytest.approx((resolution, resolution))
    assert np.array_equal(read_scene_in_tiles(scene, 16, 48)[0], read_scene(scene).values)
    assert read_scene(scene).values.mean() == pytest.approx(PIXELS.mean(), rel=0.01)


@pytest.mark.parametrize("resolution", [0.0003, 1e6])
def test_resolution_in_other_units_is_rejected(path, resolution):
    with pytest.raises(SceneError, match="units of the scene's CRS"):
        open_test_scene(path, resolution=resolution)


@pytest.mark.parametrize("mask_type", ["raster", "vector"])
def test_downsampling_excludes_masked_pixels(tmp_path, mask_type):
    path = write_raster(tmp_path / "a.tif", np.uint8([[250, 20, 250, 250], [20, 20, 250, 20]]))
    mask = write_raster(tmp_path / "mask.tif", np.uint8([[1, 0, 1, 1], [0, 0, 1, 0]]))
    if mask_type == "vector":
        bright_area = shapely.box(0, 0, 1, 1) | (shapely.box(2, 0, 4, 2) - shapely.box(3, 1, 4, 2))
        mask = write_lon_lat_geojson(tmp_path / "mask.geojson", bright_area)
    scene = open_test_scene(path, mask=mask, resolution=60)
    for values, status in (read_scene(scene), read_scene(scene.select_bands(scene.bands))):
        assert (values[0, 0, 0], status.tolist()) == (20, [[0, Status.MASKED]])


def test_multiple_masks_are_all_applied(path, tmp_path):
    first = write_lon_lat_geojson(tmp_path / "mask.geojson", shapely.box(0, 0, 10, 10))
    second = write_raster(tmp_path / "mask.tif", np.eye(256, dtype="uint8"))
    options = "--mask", first, "--mask", second, "-k", 2, "--no-figure", "--json"
    result = json.loads(run_command("classify", path, "-o", tmp_path / "m.tif", *options).stdout)
    assert result["ground"]["masked"]["pixels"] == 100 + 246


def test_much_larger_aoi_logs_partial_coverage(path, tmp_path):
    aoi = write_lon_lat_geojson(tmp_path / "aoi.geojson", shapely.box(-9000, -9000, 9000, 9000))
    assert "covers only part of the area" in run_command("info", path, "--aoi", aoi).stderr


def test_shapefile_without_prj_gets_advice_on_setting_a_crs(path, tmp_path, caplog):
    file, box = tmp_path / "a.shp", np.array([shapely.box(15, 45, 16, 46).wkb], object)
    pyogrio.raw.write(file, box, [], [], geometry_type="Polygon", crs="EPSG:4326")
    file.with_suffix(".prj").unlink()
    with pytest.raises(SceneError, match=r"has no CRS.*ogr2ogr -a_srs"):
        open_test_scene(path, aoi=file)
    open_test_scene(path, mask=file)
    assert "ogr2ogr -a_srs" in caplog.text


@pytest.mark.parametrize("zoom", [1, 4])
def test_mask_pixels_under_its_mask_band_mask_nothing(tmp_path, zoom):
    scene, ones = (
        write_raster(tmp_path / "a.tif", make_noise(2, 8, 8)),
        np.ones((8 * zoom,) * 2, "u1"),
    )
    transform = UTM["transform"] @ Affine.scale(1 / zoom)
    with rasterio.open(
        write_raster(tmp_path / "mask.tif", ones, transform=transform), "r+"
    ) as mask:
        mask.write_mask(ones * (np.arange(8 * zoom) < 3 * zoom) > 0)
    status = read_scene(open_test_scene(scene, mask=tmp_path / "mask.tif")).status
    assert (status == [Status.MASKED] * 3 + [Status.VALID] * 5).all()
