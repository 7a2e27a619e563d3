"""Polygons and masks project to the expected pixels for any CRS and longitude range."""

import json

import numpy as np
import pyogrio.raw
import pytest
import shapely
from affine import Affine
from pyproj import CRS, Transformer

from rsclass.errors import SceneError, TableError
from rsclass.scene import Status
from tests.commands import run_command
from tests.products import open_test_scene, read_scene
from tests.rasters import write_raster

WGS84, MERCATOR, ARCTIC = "EPSG:4326", "EPSG:3857", "EPSG:3413"
GRIDS = {
    "utm": ("EPSG:32633", Affine(300, 0, 500_000, 0, -300, 5_000_000)),
    "equator": ("EPSG:32633", Affine(300, 0, 500_000, 0, -300, 9_000)),
    "across 180": ("EPSG:32660", Affine(3000, 0, 650_000, 0, -3000, 5_000_000)),
    "pole": (ARCTIC, Affine(30_000, 0, -800_000, 0, -30_000, 900_000)),
    "past 180": (WGS84, Affine(0.1, 0, 237, 0, -0.1, 48)),
    "0 to 360": (WGS84, Affine(6, 0, 0, 0, -2.9, 87)),
    "pacific": ("EPSG:3832", Affine(667_000, 0, -20_010_000, 0, -300_000, 9_000_000)),
    "disk": ("+proj=geos +h=35785831", Affine(150_000, 0, -4_500_000, 0, -100_000, 3_000_000)),
}
WORLD = shapely.box(-180, -90, 180, 90)
CASES = [
    ("utm", WGS84, shapely.box(-170, -60, 170, 45.07)),
    ("utm", WGS84, shapely.Polygon([(-60, -30), (60, 90), (170, -30)])),
    ("utm", MERCATOR, shapely.box(-2e7, -2e7, 1_680_000, 2e7)),
    ("equator", WGS84, WORLD - shapely.box(15.05, -0.03, 15.1, 0.03)),
    ("equator", WGS84, shapely.box(-175, -20, -150, 20) | shapely.box(15.05, -1, 16, 1)),
    ("across 180", WGS84, shapely.box(-180, 0, 0, 44.5) | shapely.box(0, 44, 180, 80)),
    ("across 180", WGS84, shapely.box(179.5, 0, 300, 44.5)),
    ("across 180", MERCATOR, shapely.box(-20_037_508, -9e6, 20_037_508, 5_530_000)),
    ("pole", WGS84, shapely.box(-180, 85, 180, 90) | shapely.box(-100, 0, 20, 86)),
    ("past 180", WGS84, shapely.box(-121, 43, -119, 45)),
    ("past 180", "EPSG:32610", shapely.box(600_000, 4_800_000, 800_000, 5_000_000)),
    ("0 to 360", WGS84, shapely.box(-50, -20, 40, 30)),
    ("0 to 360", MERCATOR, shapely.box(-5e6, -2e6, 4e6, 3e6) - shapely.box(-2e6, 0, 2e6, 2e6)),
    ("0 to 360", ARCTIC, shapely.box(-3e6, -2e6, 2e6, 3e6)),
    ("pacific", WGS84, shapely.box(-60, -20, 10, 30)),
    ("pacific", MERCATOR, shapely.box(-6e6, -2e6, 1e6, 3e6)),
    ("pacific", ARCTIC, shapely.box(-5e6, -4e6, 4e6, 5e6)),
    ("0 to 360", ARCTIC, shapely.box(-4e6, -4e6, 4e6, 4e6) - shapely.box(1e6, -2e6, 2e6, 5e6)),
    ("disk", WGS84, shapely.box(-170, 5, 170, 89)),
]


def write_constant_raster(path, grid_name):
    crs, transform = GRIDS[grid_name]
    return write_raster(path, np.ones((60, 60), "uint8"), crs=crs, transform=transform)


def write_geometry(path, crs, geometry):
    fields = [np.array(["a"], object)]
    geometries = np.array([geometry.wkb], object)
    pyogrio.raw.write(path, geometries, fields, ["class"], geometry_type="Unknown", crs=crs)
    return path


def compute_expected_mask(grid_name, crs, geometry):
    """Compute the expected mask by the inverse method: project pixel centres to `crs`."""
    rows, cols = np.indices((60, 60)) + 0.5
    grid_crs, transform = GRIDS[grid_name]
    x, y = Transformer.from_crs(grid_crs, crs, always_xy=True).transform(
        *(transform @ (cols, rows))
    )
    shifts = (-360, 0, 360) if CRS(crs).is_geographic else (0,)
    return np.any([shapely.contains_xy(geometry, x + shift, y) for shift in shifts], 0)


@pytest.mark.parametrize(("grid_name", "crs", "geometry"), CASES)
def test_projected_polygon_contains_same_pixels_as_in_source_crs(
    tmp_path, grid_name, crs, geometry
):
    scene, file = (
        write_constant_raster(tmp_path / "a.tif", grid_name),
        write_geometry(tmp_path / "a.gpkg", crs, geometry),
    )
    expected = compute_expected_mask(grid_name, crs, geometry)
    assert 0 < expected.sum() < expected.size

    assert np.array_equal(
        read_scene(open_test_scene(scene, mask=file)).status == Status.MASKED, expected
    )
    assert (
        read_scene(open_test_scene(scene, aoi=file)).status == Status.VALID
    ).sum() == expected.sum()
    result = run_command("assess", scene, "--reference", file, "--json")
    assert json.loads(result.stdout)["samples"] == expected.sum()


def test_antipodal_polygon_overlaps_no_pixel(tmp_path, caplog):
    scene = write_constant_raster(tmp_path / "a.tif", "equator")
    file = write_geometry(tmp_path / "a.gpkg", WGS84, shapely.box(-175, -20, -150, 20))
    assert not read_scene(open_test_scene(scene, mask=file)).status.any()
    assert "masks nothing" in caplog.text
    with pytest.raises(SceneError, match="no pixel lies within"):
        open_test_scene(scene, aoi=file)


def test_projected_coordinates_with_geographic_crs_are_rejected(tmp_path):
    file = write_geometry(tmp_path / "a.gpkg", WGS84, shapely.box(5e5, 4e6, 6e5, 5e6))
    with pytest.raises(TableError, match="not longitude and latitude"):
        open_test_scene(write_constant_raster(tmp_path / "a.tif", "utm"), aoi=file)


def test_points_project_onto_map_beyond_180_degrees(tmp_path):
    scene, table = write_constant_raster(tmp_path / "a.tif", "past 180"), tmp_path / "a.csv"
    table.write_text("lon,lat,class\n-120,45,a\n240,45,a\n120,45,a\n")
    points = shapely.multipoints([(-120, 45), (240, 45), (120, 45)])
    for file in (table, write_geometry(tmp_path / "a.gpkg", WGS84, points)):
        result = json.loads(run_command("assess", scene, "--reference", file, "--json").stdout)
        assert (result["samples"], result["skipped"]["outside"]) == (2, 1)


@pytest.mark.parametrize(
    ("grid_name", "crs", "box"),
    [
        ("past 180", WGS84, (-121, 43, -119, 45)),
        ("past 180", "EPSG:4267", (-121, 43, -119, 45)),
        ("past 180", "EPSG:4269", (-121, 43, -119, 45)),
        ("past 180", "EPSG:32610", (600_000, 4_800_000, 800_000, 5_000_000)),
        ("0 to 360", WGS84, (-50, -20, 40, 30)),
        ("across 180", WGS84, (180.2, 44, 181, 44.5)),
        ("across 180", WGS84, (-179.8, 44, -179, 44.5)),
        ("utm", WGS84, (-345, 45, -344.9, 45.1)),
    ],
)
def test_raster_overlaps_in_either_longitude_convention(tmp_path, caplog, grid_name, crs, box):
    left, bottom, right, top = box
    transform = Affine((right - left) / 20, 0, left, 0, (bottom - top) / 20, top)
    file = write_raster(tmp_path / "b.tif", np.ones((20, 20), "u1"), crs=crs, transform=transform)
    scene, expected = (
        write_constant_raster(tmp_path / "a.tif", grid_name),
        compute_expected_mask(grid_name, crs, shapely.box(*box)),
    )

    assert np.array_equal(
        read_scene(open_test_scene(scene, mask=file)).status == Status.MASKED, expected
    )
    assert "masks nothing" not in caplog.text
    result = run_command("assess", scene, "--reference", file, "--json")
    assert json.loads(result.stdout)["samples"] == expected.sum()
