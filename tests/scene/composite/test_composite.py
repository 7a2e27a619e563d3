import json
import pickle

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.warp import reproject, transform
from rasterio.windows import Window

import rsclass
from rsclass.errors import OptionError, SceneError
from rsclass.geo.grid import Grid
from rsclass.scene.composite import inputs
from rsclass.scene.composite import scene as composite_module
from rsclass.scene.reproject import reproject_scene
from rsclass.util.date_range import parse_date_range
from tests.commands import get_error_line, run_command
from tests.rasters import SIX_ROLES, UTM, make_noise, read_band, write_raster

TILED = {"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "deflate"}


def make_ground(rows=48, cols=60):
    forest = np.array([300, 500, 300, 3000, 1400, 600], "uint16")
    return forest[:, None, None] + make_noise(6, rows, cols)


def shift_grid(cols):
    return UTM["transform"] @ Affine.translation(cols, 0)


@pytest.fixture
def paths(tmp_path):
    """Three dates, each of which is clear in only one third of the columns."""
    directory = tmp_path / "scenes"
    directory.mkdir()
    paths = []
    for index in range(3):
        pixels = np.roll(make_ground(), -20 * index, 2)
        pixels[:, :, 20:40] += 3000
        pixels[:, :, 40:] //= 3
        path = directory / f"scene_2023-0{index + 6}-15.tif"
        paths.append(write_raster(path, np.roll(pixels, 20 * index, 2), SIX_ROLES, **TILED))
    return paths


def read_values(source, **options):
    return rsclass.open_scene(source, composite=True, **options).to_xarray().values


def test_composite_restores_ground_in_any_order_and_window(paths, monkeypatch):
    scene = pickle.loads(pickle.dumps(rsclass.open_scene(paths[::-1], composite=True)))
    window = Window(13, 7, 31, 22)

    assert (read_values(paths) == make_ground()).all()
    assert (scene.read(window).values == make_ground()[:, *window.toslices()]).all()
    monkeypatch.setattr(composite_module, "MAX_STACK_BYTES", 9000)
    assert (scene.read(window).values == make_ground()[:, *window.toslices()]).all()


def test_selected_bands_do_not_change_observations(paths):
    scene = rsclass.open_scene(paths, composite=True)
    subset = scene.select_bands([scene.bands[5], scene.bands[1]])

    assert (subset.to_xarray().values == make_ground()[[5, 1]]).all()


def test_arrays_and_open_scenes_are_composited(paths):
    import xarray as xr

    scenes = [rsclass.open_scene(path) for path in paths]
    stack = xr.concat([scene.to_xarray() for scene in scenes], "time")

    assert (read_values(scenes) == make_ground()).all()
    assert (read_values(stack) == make_ground()).all()
    assert (read_values(stack, dates="2023-07") == stack[1].values).all()


def test_adjacent_tiles_with_other_bands_and_scale_are_joined(tmp_path):
    ground = make_ground()
    west = write_raster(tmp_path / "west.tif", ground[:, :, :40], SIX_ROLES)
    east_pixels = (ground[3::-1, :, 30:] / 10_000).astype("float32")
    east = write_raster(
        tmp_path / "east.tif", east_pixels, SIX_ROLES[3::-1], transform=shift_grid(30)
    )

    np.testing.assert_allclose(read_values([west, east]), ground[:4] / 10_000, rtol=1e-6)


def test_bounds_and_resolution_apply_to_composite(paths):
    bounds = 500_000 + 300, 5_000_000 - 600, 500_000 + 1500, 5_000_000

    assert (read_values(paths, bounds=bounds) == make_ground()[:, :20, 10:50]).all()
    expected = make_ground().reshape(6, 24, 2, 30, 2).mean((2, 4))
    np.testing.assert_allclose(read_values(paths, resolution=60), expected, atol=0.5)


def test_reprojection_matches_gdal_in_any_window(paths):
    scene = rsclass.open_scene(paths[0])
    (x,), (y,) = transform(UTM["crs"], "EPSG:32634", [500_000], [5_000_000])
    grid = Grid(70, 70, rasterio.CRS.from_epsg(32634), Affine(30, 0, x - 200, 0, -30, y + 200))
    expected = np.zeros(grid.shape, "uint16")
    with rasterio.open(paths[0]) as source:
        reproject(
            rasterio.band(source, 1), expected, dst_crs=grid.crs, dst_transform=grid.transform
        )

    reprojected, window = reproject_scene(scene, grid), Window(21, 5, 30, 41)
    values, status = reprojected.read(Window(0, 0, 70, 70))

    assert (values[0] == expected).mean() > 0.99
    assert ((status == 0) == (values[0] > 0)).all()
    assert (reprojected.read(window).values == values[:, *window.toslices()]).all()


def test_scene_in_another_crs_extends_composite(paths, tmp_path):
    (x,), (y,) = transform(UTM["crs"], "EPSG:32634", [503_000], [5_000_000])
    grid = {"crs": "EPSG:32634", "transform": Affine(30, 0, x, 0, -30, y)}
    other = write_raster(tmp_path / "other.tif", make_ground(), SIX_ROLES, **grid)

    scene = rsclass.open_scene([other, *paths], composite=True)

    assert scene.grid.crs_name == UTM["crs"]
    assert np.isfinite(scene.to_xarray()[0]).sum() == pytest.approx(2 * 48 * 60, rel=0.02)


def test_image_has_values_and_provenance(paths, tmp_path):
    output = tmp_path / "map.tif"
    run_command("classify", paths[0].parent, "--composite", "--image", "-k", 2, "-o", output)

    with rasterio.open(tmp_path / "map.image.tif") as image:
        assert image.descriptions == (*SIX_ROLES, "source_date", "source_scene", "clear_count")
        assert image.tags()["SOURCE_SCENE_2"] == "scene_2023-07-15"
        pixels = image.read()
    assert (pixels[:6] == make_ground()).all()
    assert pixels[6:, 0, ::20].tolist() == [[2023166, 2023196, 2023227], [1, 2, 3], [1, 1, 1]]
    model = rsclass.fit(paths, composite=True, k=2)
    assert (rsclass.predict(paths, model, composite=True).values == read_band(output)).all()


@pytest.mark.parametrize("cog", [False, True])
def test_image_of_single_scene_is_scaled_and_masked(tmp_path, cog):
    ground = make_ground(270, 530)
    ground[:, :5] = 0
    path = write_raster(tmp_path / "scene.tif", ground, SIX_ROLES, **TILED)

    rsclass.classify(path, tmp_path / "map.tif", k=2, scale=0.5, image=True, cog=cog, figure=False)

    with rasterio.open(tmp_path / "map.image.tif") as image:
        np.testing.assert_array_equal(image.read(), np.where(ground, ground * 0.5, np.nan))


def test_info_describes_composite_of_selected_dates(paths):
    result = run_command("info", *paths, "--composite", "--dates", "2023-07-01/..", "--json")

    (scene,) = json.loads(result.stdout)["scenes"]
    assert scene["source"] == "composite of 2 scenes (2023-07-15 to 2023-08-15)"


def test_classify_suggests_composite_for_several_dates(paths, tmp_path):
    assert "--composite" in get_error_line("classify", *paths, "-o", tmp_path / "map.tif")


def test_unusable_inputs_are_named(paths, tmp_path, monkeypatch):
    undated = write_raster(tmp_path / "undated.tif", make_ground(), SIX_ROLES)
    elevation = write_raster(tmp_path / "dem.tif", make_ground()[0])
    byte_pixels = (make_ground() // 30).astype("uint8")
    byte_scene = write_raster(tmp_path / "byte.tif", byte_pixels, SIX_ROLES)

    with pytest.raises(SceneError, match=r"undated\.tif: it has no date"):
        read_values([*paths, undated], dates="2023")
    with pytest.raises(SceneError, match=r"None of the 3 scenes.*2022"):
        read_values(paths, dates="2022")
    with pytest.raises(SceneError, match=r"dem\.tif has 1 band"):
        read_values([*paths, elevation])
    with pytest.raises(SceneError, match="scales differ"):
        read_values([*paths, byte_scene])
    monkeypatch.setattr(inputs, "MAX_COMPOSITE_SCENES", 2)
    with pytest.raises(SceneError, match="3 scenes exceed the limit of 2"):
        read_values(paths)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2023-06-01/2023-08-31", ("2023-06-01", "2023-08-31")),
        ("2024-01 / 2024-02", ("2024-01-01", "2024-02-29")),
        ("2023", ("2023-01-01", "2023-12-31")),
        ("20230601/..", ("2023-06-01", None)),
        ("/2023-06-01T10:00:00Z", (None, "2023-06-01")),
    ],
)
def test_date_range_is_parsed(text, expected):
    assert parse_date_range(text) == expected


@pytest.mark.parametrize("dates", ["", "/", "2023-08/2023-06", "2023-02-30", "01/06/2023", 2023])
def test_invalid_date_range_is_rejected(dates):
    with pytest.raises(OptionError, match="START/END"):
        rsclass.open_scene("scene.tif", dates=dates)
