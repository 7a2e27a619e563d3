import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray
import shapely
from affine import Affine
from shapely import box

import rsclass
from rsclass.zonal import spans, zones
from tests.commands import get_error_line, run_command
from tests.rasters import make_noise, write_raster
from tests.zones import convert_to_map, make_classes, write_class_map, write_zones

CLASSES = make_classes()
FIXTURES = Path(__file__).parents[1] / "compatibility" / "fixtures"


@pytest.fixture
def map_path(tmp_path):
    return write_class_map(tmp_path / "map.tif", CLASSES, {1: "=1+1", 2: "Forest"})


def count_pixels(table, zone="All"):
    return {row.value or 0: row.pixels for row in table if row.zone == zone and row.pixels}


def count_centres(geometry):
    rows, cols = np.indices(CLASSES.shape) + 0.5
    return Counter(CLASSES[shapely.contains_xy(geometry, cols, rows)].tolist())


@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326", "EPSG:3035"])
def test_overlapping_zones_count_their_pixel_centres(map_path, crs, monkeypatch):
    monkeypatch.setattr(spans, "_CHUNK_CROSSING_COUNT", 300)
    geometries = {
        "ring": shapely.Point(20.1, 255.2).buffer(15) - shapely.Point(22.1, 250.2).buffer(6),
        "triangle": shapely.Polygon([(1.13, 2.2), (38.7, 140.3), (9.4, 297.9)]),
        "parts": box(2, 3, 9, 8) | box(20, 240, 31, 270),
    }
    outlines = shapely.segmentize([*geometries.values()], 0.5)  # an edge is curved in another CRS
    path = write_zones(map_path.with_name("z.gpkg"), outlines, crs, name=[*geometries])

    table = rsclass.compute_areas(map_path, path)

    for name, geometry in geometries.items():
        assert count_pixels(table, name) == count_centres(geometry)
        assert sum(row.percent for row in table if row.zone == name) == pytest.approx(100, abs=1e-3)
    assert [row.area_ha for row in table] == pytest.approx([row.pixels * 0.09 for row in table])


def test_pixel_centres_on_shared_edges_are_counted_once(map_path):
    left = shapely.Polygon([(0, 0), (40, 40), (40, 100.5), (20.5, 100.5), (20.5, 300), (0, 300)])
    geometries = [left, *shapely.get_parts(box(0, 0, 40, 300) - left)]

    table = rsclass.compute_areas(map_path, list(map(convert_to_map, geometries)))

    totals = sum((Counter(count_pixels(table, zone)) for zone in "123"), Counter())
    assert totals == Counter(CLASSES.ravel().tolist())


@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326"])
def test_zone_beyond_the_map_sums_to_its_area(map_path, crs):
    geometries = [box(30, 0, 50, 10), box(100, 0, 110, 10), box(0, 0, 5, 5) | box(900, 0, 905, 5)]
    path = write_zones(map_path.with_name("z.gpkg"), geometries, crs, name=["A", "B", "C"])

    table = rsclass.compute_areas(map_path, path)

    outside = {row.zone: row.area_ha for row in table if row.name == "Outside the map"}
    assert outside == pytest.approx({"A": 9, "B": 9, "C": 2.25}, rel=2e-3)


def test_csv_and_html_keep_names_as_text(map_path):
    names = ["=SUM(A1)", "<b>São João</b>"]
    path = write_zones(map_path.with_name("z.gpkg"), [box(0, 0, 40, 300)] * 2, name=names)
    output = map_path.with_suffix(".csv")

    for _ in range(2):  # the first table is not mistaken for the raster's class names
        run_command("areas", map_path, "--zones", path, "-o", output, "--overwrite")

    with output.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["zone", "value", "name", "cover", "pixels", "area_ha", "percent"]
    assert [row[:4] for row in rows[:4]] == [
        ["'=SUM(A1)", "1", "'=1+1", "unknown"],
        ["'=SUM(A1)", "2", "Forest", "trees"],
        ["'=SUM(A1)", "3", "Class 3", "unknown"],
        ["'=SUM(A1)", "", "No data", ""],
    ]
    assert "&lt;b&gt;São João" in rsclass.compute_areas(map_path, path)._repr_html_()


def test_name_field_is_inferred_and_equal_names_merge(map_path):
    geometries = [box(0, 0, 10, 10), box(5, 0, 20, 10), box(0, 20, 5, 30), shapely.Point(1, 1)]
    fields = {"NAME_1": ["State"] * 4, "NAME_2": ["a", "b", "c", "d"], "ward": [7, 7, 8, 9]}
    path = write_zones(map_path.with_name("z.gpkg"), geometries, **fields)

    assert {row.zone for row in rsclass.compute_areas(map_path, path)} == {"a", "b", "c"}
    table = rsclass.compute_areas(map_path, path, "WARD")
    assert count_pixels(table, "7") == count_centres(box(0, 0, 20, 10))


def test_self_intersecting_and_subpixel_zones(map_path):
    bow_tie = shapely.Polygon([(0, 0), (20, 10), (20, 0), (0, 10)])
    path = write_zones(map_path.with_name("z.gpkg"), [bow_tie, box(0.1, 0.1, 0.3, 0.3)])

    result = run_command("areas", map_path, "--zones", path, "--json")

    rows = json.loads(result.stdout)["areas"]
    assert sum(row["pixels"] for row in rows) == 100
    assert (rows[-1]["zone"], rows[-1]["pixels"]) == ("2", 0)
    assert "too small to contain a pixel centre: 2" in result.stderr


@pytest.mark.parametrize(
    ("dtype", "values", "nodata"),
    [
        ("uint8", [255, 0, 1, 8], 255),
        ("int16", [-9999, -1, 311, 523], -9999),
        ("float32", [np.nan, 0, 10, 1000], None),
        ("uint32", [0, 1, 2, 4_000_000_000], 0),
    ],
)
def test_third_party_values(tmp_path, dtype, values, nodata):
    path = write_raster(tmp_path / "other.tif", np.array(values, dtype)[CLASSES], nodata=nodata)

    rows = [(row.value, row.pixels) for row in rsclass.compute_areas(path)]

    counts = np.bincount(CLASSES.ravel())
    assert rows == [*zip(values[1:], counts[1:]), (None, counts[0])]


def test_mask_band_is_nodata(tmp_path):
    path = write_raster(tmp_path / "other.tif", np.uint8([[0, 0, 5, 5]]))
    with rasterio.open(path, "r+") as dataset:
        dataset.write_mask(np.array([[True, False, False, True]]))

    rows = [(row.value, row.pixels) for row in rsclass.compute_areas(path)]

    assert rows == [(0, 1), (5, 1), (None, 2)]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ESA_WorldCover.tif", [0, 10, 80], ["Tree cover", "Permanent water bodies", "No data"]),
        ("dynamic_world.tif", [0, 1], ["Water", "Trees"]),
        ("dynamic_world.tif", [1, 2], ["Class 1", "Class 2"]),  # it fits both numberings
    ],
)
def test_product_classes_are_named(tmp_path, name, values, expected):
    path = write_raster(tmp_path / name, np.uint8([values]))

    assert [row.name for row in rsclass.compute_areas(path)] == expected


def test_geographic_raster_has_ellipsoidal_areas(tmp_path):
    profile = {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 10, 0, -0.01, 61)}
    path = write_class_map(tmp_path / "map.tif", np.ones((300, 40), np.uint8), **profile)
    geometries = [box(10.1, 60, 10.3, 61), box(10.1, 58, 10.3, 59)]

    table = rsclass.compute_areas(path, geometries)

    measure = pyproj.Geod(ellps="WGS84").geometry_area_perimeter
    expected = [measure(geometry.segmentize(0.01))[0] / 10_000 for geometry in geometries]
    assert [row.area_ha for row in table] == pytest.approx(expected, rel=1e-5)


def test_masked_ground_is_named(tmp_path):
    pixels = make_noise(3, 20, 20)
    pixels[:, 0] = 0
    scene, output = write_raster(tmp_path / "scene.tif", pixels, nodata=0), tmp_path / "map.tif"
    mask = convert_to_map(box(0, 10, 5, 20))
    summary = rsclass.classify(scene, output, k=2, mask=mask, figure=False)

    rows = [(row.name, row.pixels) for row in rsclass.compute_areas(output)]
    part = rsclass.compute_areas(output, convert_to_map(box(0, 0, 20, 12))).rows[-1]

    assert rows[:2] == [(row.entry.name, row.pixels) for row in summary.rows]
    assert rows[2:] == [("Masked", 50), ("No data", 20)]
    assert (part.name, part.pixels) == ("Masked / No data", 30)


def test_mosaic_agrees_with_the_batch_legend():
    with (FIXTURES / "batch" / "legend.csv").open(encoding="utf-8-sig") as file:
        expected = [(r["name"], r["cover"], int(r["pixels"])) for r in csv.DictReader(file)]

    table = rsclass.compute_areas(FIXTURES / "batch" / "mosaic.vrt")

    assert [(row.name, row.cover, row.pixels) for row in table if row.value] == expected


def test_transition_has_its_later_cover(tmp_path):
    path = write_class_map(tmp_path / "change.tif", np.uint8([[24]]), {24: "Trees to built-up"})
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(RSCLASS_CHANGE="1")

    assert rsclass.compute_areas(path).rows[0][1:4] == (24, "Trees to built-up", "built-up")


def test_data_array_and_named_geometries(map_path):
    with rioxarray.open_rasterio(map_path) as array:
        table = rsclass.compute_areas(array, {"North": convert_to_map(box(0, 0, 40, 9))})

    assert count_pixels(table, "North") == count_centres(box(0, 0, 40, 9))


def test_raster_without_crs_has_only_pixels(tmp_path):
    path = write_class_map(tmp_path / "map.tif", np.uint8([[1, 1, 1, 2]]), crs=None, transform=None)

    assert [row[4:] for row in rsclass.compute_areas(path)] == [(3, None, 75), (1, None, 25)]


def test_invalid_inputs_name_their_cause(map_path, monkeypatch):
    directory = map_path.parent
    distant = write_zones(directory / "distant.gpkg", [box(900, 0, 910, 9)] * 2, "EPSG:4326")
    points = write_zones(directory / "points.gpkg", [shapely.Point(1, 1)])
    heights = write_raster(directory / "heights.tif", np.arange(400, dtype="int16").reshape(20, 20))
    index = write_raster(directory / "index.tif", np.float32([[0.25]]))

    assert "no zone overlaps" in get_error_line("areas", map_path, "--zones", distant)
    assert "needs polygons" in get_error_line("areas", map_path, "--zones", points)
    assert "over 255 distinct values" in get_error_line("areas", heights, "-o", directory / "a.csv")
    assert "value 0.25" in get_error_line("areas", index)
    assert "needs --zones" in get_error_line("areas", map_path, "--field", "name", status=2)
    assert "suffix .csv" in get_error_line("areas", map_path, "-o", "a.xlsx", status=2)
    monkeypatch.setattr(zones, "MAX_ZONES", 1)
    assert "at most 1 " in get_error_line("areas", map_path, "--zones", distant)
    assert not (directory / "a.csv").exists()
