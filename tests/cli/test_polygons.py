import json
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pyogrio.raw
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from shapely import box

import rsclass
from rsclass.vectorise import geometry
from tests.commands import get_error_line, run_command, snapshot_directory
from tests.rasters import write_raster
from tests.zones import make_classes, write_class_map, write_zones

CLASSES = make_classes()
PIXEL_COUNTS = Counter(CLASSES[CLASSES > 0].tolist())
NAMES = {1: "=1+1", 2: 'A & <B> "森林"', 3: "Forest"}
SUFFIXES = [".gpkg", ".shp", ".fgb", ".geojson", ".geojsonl", ".kml"]


@pytest.fixture
def map_path(tmp_path):
    return write_class_map(tmp_path / "map.tif", CLASSES, NAMES)


def read_polygons(path):
    meta, _, shapes, columns = pyogrio.raw.read(path, layer=0)
    return shapely.from_wkb(shapes), dict(zip(map(str.lower, meta["fields"]), columns)), meta["crs"]


def sum_pixels(keys, pixel_counts):
    totals = Counter()
    for key, count in zip(keys, pixel_counts):
        totals[key] += count
    return totals


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_agrees_with_the_pixel_counts(map_path, suffix):
    result = run_command("polygons", map_path, "-o", map_path.with_suffix(suffix), "--json")

    polygons, fields, crs = read_polygons(map_path.with_suffix(suffix))
    fields |= {key: fields[key].astype(int) for key in ("value", "pixels")}  # text in KML
    assert shapely.is_valid(polygons).all()
    assert sum_pixels(fields["value"], fields["pixels"]) == PIXEL_COUNTS
    assert dict(zip(fields["value"], fields["name"])) == NAMES
    assert fields["area_ha"] == pytest.approx(fields["pixels"] * 0.09)
    project = pyproj.Transformer.from_crs(crs, 32633, always_xy=True).transform
    areas = shapely.area(shapely.transform(polygons, project, interleaved=False))
    assert areas == pytest.approx(fields["pixels"] * 900)
    assert sum(row["polygons"] for row in json.loads(result.stdout)["classes"]) == len(polygons)


def test_geopackage_has_the_style_of_the_map(map_path):
    with rasterio.open(map_path, "r+") as dataset:
        dataset.write_colormap(1, {1: (1, 2, 3, 255), 2: (4, 5, 6, 255), 3: (7, 8, 9, 255)})

    summary = rsclass.export_polygons(map_path, map_path.with_suffix(".gpkg"))

    with closing(sqlite3.connect(summary.path)) as connection:
        query = "SELECT styleQML FROM layer_styles WHERE useAsDefault AND f_table_name='landcover'"
        style = ElementTree.fromstring(connection.execute(query).fetchone()[0])
    assert {int(c.get("value")): c.get("label") for c in style.iter("category")} == NAMES
    colors = [prop.get("v") for prop in style.iterfind(".//prop[@k='color']")]
    assert colors == ["1,2,3,255", "4,5,6,255", "7,8,9,255"]
    assert "A &amp; &lt;B&gt;" in summary._repr_html_()


def test_zone_polygons_agree_with_areas(map_path):
    geometries = [shapely.Point(20, 250).buffer(25), box(5.2, 3, 30, 260), box(90, 0, 99, 9)]
    zones = write_zones(map_path.with_name("z.gpkg"), geometries, "EPSG:4326", name=[*"ABC"])

    summary = rsclass.export_polygons(map_path, map_path.with_suffix(".gpkg"), zones=zones)

    polygons, fields, _ = read_polygons(summary.path)
    table = rsclass.compute_areas(map_path, zones)
    totals = sum_pixels(zip(fields["zone"], fields["value"]), shapely.area(polygons) / 900)
    assert totals == {(row.zone, row.value): row.pixels for row in table if row.value}
    assert shapely.is_valid(polygons).all()


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
@pytest.mark.parametrize("zone_count", [0, 2])
def test_simplified_polygons_have_no_gaps_or_overlaps(tmp_path, crs, zone_count):
    path = write_class_map(tmp_path / "map.tif", CLASSES[:100] + 1)
    zones = write_zones(tmp_path / "z.gpkg", [box(0, 0, 40, 52), box(0, 52, 40, 100)])
    options = {"crs": crs, "zones": zones if zone_count else None}

    original = rsclass.export_polygons(path, tmp_path / "original.gpkg", **options)
    summary = rsclass.export_polygons(path, tmp_path / "simple.gpkg", simplify=45, **options)

    polygons, original_polygons = (read_polygons(s.path)[0] for s in (summary, original))
    union = shapely.union_all(polygons)
    assert shapely.is_valid(polygons).all()
    assert len(union.interiors) == 0
    assert union.area == pytest.approx(shapely.area(polygons).sum(), rel=1e-9)
    assert union.area == pytest.approx(shapely.area(original_polygons).sum(), rel=1e-3)
    assert shapely.length(polygons).sum() < 0.95 * shapely.length(original_polygons).sum()
    assert summary.rows == original.rows


def test_geographic_raster_agrees_with_areas(tmp_path):
    profile = {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 10, 0, -0.01, 61), "nodata": None}
    path = write_raster(tmp_path / "other.tif", CLASSES.astype("int16") * 200, **profile)

    summary = rsclass.export_polygons(path, tmp_path / "map.gpkg")

    expected = {row.value: row.area_ha for row in rsclass.compute_areas(path)}
    assert {row.entry.value: row.area_ha for row in summary.rows} == pytest.approx(expected)
    assert [*expected] == [0, 200, 400, 600]


def test_polygon_across_the_antimeridian_stays_contiguous(tmp_path):
    profile = {"crs": "EPSG:32660", "transform": Affine(1000, 0, 800_000, 0, -1000, 1_000_000)}
    path = write_class_map(tmp_path / "map.tif", np.ones((10, 50), np.uint8), **profile)

    summary = rsclass.export_polygons(path, tmp_path / "map.gpkg", crs="EPSG:4326")

    west, _, east, _ = read_polygons(summary.path)[0][0].bounds
    assert 179.5 < west < 180 < east < 180.5


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_map_without_classes_gives_an_empty_file(tmp_path, suffix):
    path = write_class_map(tmp_path / "map.tif", np.zeros((4, 4), np.uint8))

    assert rsclass.export_polygons(path, path.with_suffix(suffix)).polygon_count == 0
    assert path.with_suffix(suffix).exists()


def test_invalid_arguments_change_no_file(map_path, monkeypatch):
    zones = write_zones(map_path.with_name("z.shp"), [box(0, 0, 9, 9)], "EPSG:4326")
    heights = write_raster(map_path.with_name("h.tif"), np.arange(400.0).reshape(20, 20))
    command, output = ("polygons", map_path, "--overwrite", "-o"), map_path.with_suffix(".gpkg")
    run_command(*command, output)
    files = snapshot_directory(map_path.parent)
    monkeypatch.setattr(geometry, "MAX_SIMPLIFY_VERTICES", 100)

    assert "one of the inputs" in get_error_line(*command, zones, "--zones", zones)
    assert "already exists" in get_error_line("polygons", map_path, "-o", output)
    assert "at most 100 vertices" in get_error_line(*command, output, "--simplify", 30)
    assert "distinct values" in get_error_line("polygons", heights, "--overwrite", "-o", output)
    assert ".gpkg, .shp" in get_error_line(*command, map_path, status=2)
    assert "--simplify" in get_error_line(*command, output, "--simplify", "nan", status=2)
    assert "--crs" in get_error_line(*command, output, "--crs", "nonsense", status=2)
    kml = map_path.with_suffix(".kml")
    assert "EPSG:4326" in get_error_line(*command, kml, "--crs", "EPSG:3857", status=2)
    assert snapshot_directory(map_path.parent) == files


WRITE_WITH_SIZE_LIMIT = """
import os, resource, signal, sys, rsclass
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for output in sys.argv[2:]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
    size = os.path.getsize(rsclass.export_polygons(sys.argv[1], output).path)
    for limit in (size // 2, size - 3):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
        try:
            rsclass.export_polygons(sys.argv[1], output, overwrite=True)
        except rsclass.RsclassError as error:
            assert "cannot be written" in str(error) and os.path.getsize(output) == size
        else:
            print(output, limit, size)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no file size limit")
def test_failed_write_is_an_error(map_path):
    command = [sys.executable, "-c", WRITE_WITH_SIZE_LIMIT, map_path]
    outputs = [map_path.with_suffix(suffix) for suffix in SUFFIXES]

    result = subprocess.run([*command, *outputs], capture_output=True, text=True)

    assert (result.returncode, result.stdout) == (0, ""), result.stderr
