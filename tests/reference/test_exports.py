"""Reference data as field apps, spreadsheets, Google Earth and other GIS export it."""

import zipfile

import numpy as np
import openpyxl
import pyogrio.raw
import pytest
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from rsclass.errors import TableError
from rsclass.geo.grid import Grid
from rsclass.reference import open_reference
from tests.rasters import write_raster

# Pixels of 1 degree, from 20 W and 40 S. WATER is at 40.5 S 19.5 W, and TREES at 42.25 S 16.5 W.
GRID = Grid(crs=CRS.from_epsg(4326), transform=Affine(1, 0, -20, 0, -1, -40), height=5, width=5)
WATER, TREES = (0, 0, "water"), (3, 2, "trees")
ROWS = [("lon", "lat", "class"), (-19.125, -40.5, "water"), (-16.5, -42.25, "trees")]


def read_points(path, field=None):
    reference = open_reference(path, GRID, field)
    names = [*reference.class_names, None]
    return [(*xy, names[i]) for xy, i in zip(reference.points.tolist(), reference.point_classes)]


def write_text(tmp_path, text, name="points.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def write_workbook(path, merged_range=None, **sheets):
    workbook = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merged_range:
            sheet.merge_cells(merged_range)
    workbook.save(path)
    return path


def format_kml(folders):
    placemark = (
        "<Placemark><name>{}</name><Point><coordinates>{},{}</coordinates></Point></Placemark>"
    )
    body = "".join(
        f"<Folder><name>{name}</name>{''.join(placemark.format(*p) for p in points)}</Folder>"
        for name, points in folders.items()
    )
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'


@pytest.mark.parametrize(
    ("header", "water", "trees"),
    [
        ("WKT", "POINT (-19.5 -40.5)", "Point Z (-16.5 -42.25 3)"),
        ("geom", "SRID=4326;POINT(-19.5 -40.5)", shapely.Point(-16.5, -42.25).wkb_hex),
        (
            "system:index,.geo",
            '0,"{""geodesic"":false,""type"":""Point"",""coordinates"":[-19.5,-40.5]}"',
            '1,"{""type"":""MultiPoint"",""coordinates"":[[-16.5,-42.25]]}"',
        ),
        ("location", '"-40.5, -19.5"', '"(-42.25,-16.5)"'),
        ("coordinates", '"-19.5, -40.5"', '"-16.5, -42.25"'),
        ("site", "-40.5001 -19.5 312.0 4.8", "-42.2501 -16.5 0 5"),
        ("gps", "40°30'00\"S 19°30'00\"W", "W16.5 S42.25"),
        ("lat,lon", "40°30'0.0\"S,19° 30' W", "S 42 15 00,16.5W"),
        ("lat,N/S,lon,E/W", "40.5,S,19.5,W", "42.25,S,16.5,W"),
        ("_gps_latitude,_gps_longitude,_gps_altitude", "-40.5,-19.5,3", "-42.25,-16.5,4"),
    ],
)
def test_position_formats_give_the_same_points(tmp_path, header, water, trees):
    path = write_text(tmp_path, f"{header},type\n{water},water\n{trees},trees\n")
    assert read_points(path) == [WATER, TREES]


@pytest.mark.parametrize(
    "cell",
    [
        '"POLYGON ((-20 -40, -18 -40, -18 -43, -20 -43, -20 -40))"',
        "-40 -20 0 0;-40 -18 0 0;-43 -18 0 0;-43 -20 0 0;-40 -20 0 0",
    ],
)
def test_polygon_in_a_cell_labels_its_pixels(tmp_path, cell):
    reference = open_reference(write_text(tmp_path, f"shape,class\n{cell},water\n"), GRID)
    assert reference.read_stripe(Window(0, 0, 5, 5)).mask.sum() == 2 * 3


@pytest.mark.parametrize(
    "text",
    [
        "wkt,class\nPOINT (1 2),a\nPOINT (1 2),a\nPOINT (1,a\n",
        "lat,lon,class\n40 S,19 W,a\n40 S,19 W,a\n19 W,40 S,a\n",
        'lon,lat,class,note\n1,2,a,"b"\n1,2,a,b\n1,2,a,"\n3,4,a,b\n5,6,a,"\n',
    ],
)
def test_malformed_row_is_rejected_with_its_line(tmp_path, text):
    with pytest.raises(TableError, match="line 4"):
        read_points(write_text(tmp_path, text))


@pytest.mark.parametrize("mark", ['"', '""""', "〃", "ditto"])
def test_ditto_mark_repeats_the_class_above(tmp_path, mark):
    rows = f"-19.5,-40.5,water\n-19.5,-40.5,{mark}\n-16.5,-42.25,trees\n-16.5,-42.25,{mark}\n"
    assert read_points(write_text(tmp_path, f"x,y,class\n{rows}")) == [WATER, WATER, TREES, TREES]


@pytest.mark.parametrize("label", ["-1", "-9999", "N/A", "?", "-", "<Null>", "None", "TBD"])
def test_placeholders_and_rows_without_position_are_unlabelled(tmp_path, label):
    path = write_text(tmp_path, f"x,y,class\n-19.5,-40.5,water\n,,trees\n-19.5,-40.5,{label}\n")
    assert read_points(path) == [WATER, (0, 0, None)]
    assert open_reference(path, GRID).unlabelled_count == 2


def test_arcgis_assessment_points_use_the_ground_truth_field(tmp_path):
    shapes, path = shapely.to_wkb(shapely.points([(-19.5, -40.5)] * 2)), tmp_path / "points.shp"
    columns, names = np.array([[1, 1], [2, -1]], np.int32), ["Classified", "GrndTruth"]
    pyogrio.raw.write(path, shapes, list(columns), names, geometry_type="Point", crs="EPSG:4326")
    assert read_points(path) == [(0, 0, "2"), (0, 0, None)]


def test_workbook_is_read_from_the_sheet_with_coordinates(tmp_path):
    rows = [("Survey",), (), *ROWS, (-16.5, -42.25)]
    path = write_workbook(tmp_path / "a.xlsx", "C5:C6", Notes=[("a", "b"), (1, 2)], Points=rows)
    assert read_points(path) == [WATER, TREES, TREES]


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", May=ROWS, June=ROWS[:2])
    with pytest.raises(TableError, match=r"a\.xlsx:May"):
        read_points(path)
    assert read_points(f"{path}:june") == [WATER]


@pytest.mark.parametrize("name", ["points.kml", "points.kmz"])
def test_kml_folders_are_classes(tmp_path, name):
    text = format_kml({"water": [("P1", -19.5, -40.5)], "new": [], "trees": [("", -16.5, -42.25)]})
    path = write_text(tmp_path, text, name)
    if name.endswith("kmz"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("doc.kml", text)
    assert read_points(path) == [WATER, TREES]


def test_kml_with_classes_in_placemark_names_needs_a_field(tmp_path):
    points = [("water", -19.5, -40.5), ("trees", -16.5, -42.25)]
    path = write_text(tmp_path, format_kml({"Day 1": points, "Day 2": points}), "points.kml")
    with pytest.raises(TableError, match="--field"):
        read_points(path)
    assert read_points(path, "name") == [WATER, TREES] * 2


@pytest.mark.parametrize("sidecar", ["aux.xml", "vat.dbf"])
def test_class_names_are_read_from_a_raster_attribute_table(tmp_path, sidecar):
    codes = np.tile(np.array([0, 11, 11, 41, 41], np.uint8), (5, 1))
    path = write_raster(tmp_path / "truth.tif", codes, crs=GRID.crs, transform=GRID.transform)
    rows = [(0, 5, "Unclassified"), (11, 10, "Open Water"), (41, 10, "Forest")]
    names = ["Value", "Count", "NLCD_Land"]
    if sidecar == "vat.dbf":
        columns = [np.array(cells, dtype) for cells, dtype in zip(zip(*rows), "iiO")]
        pyogrio.raw.write(f"{path}.vat.dbf", None, columns, names, driver="ESRI Shapefile")
    else:
        table = "".join(
            f'<FieldDefn index="{i}"><Name>{name}</Name><Type>{i // 2 * 2}</Type>'
            "<Usage>0</Usage></FieldDefn>"
            for i, name in enumerate(names)
        ) + "".join(
            '<Row index="{}"><F>{}</F><F>{}</F><F>{}</F></Row>'.format(i, *row)
            for i, row in enumerate(rows)
        )
        text = (
            '<PAMDataset><PAMRasterBand band="1"><GDALRasterAttributeTable>'
            f"{table}</GDALRasterAttributeTable></PAMRasterBand></PAMDataset>"
        )
        write_text(tmp_path, text, "truth.tif.aux.xml")

    reference = open_reference(path, GRID)

    assert reference.read_stripe(Window(0, 0, 5, 5)).codes[0] is None
    assert reference.resolve_classes([11, 41])[0] == ["Forest", "Open Water"]


def test_gpx_waypoints_are_read(tmp_path):
    text = '<gpx version="1.1"><wpt lat="-40.5" lon="-19.5"><name>water</name></wpt></gpx>'
    assert read_points(write_text(tmp_path, text, "points.gpx")) == [WATER]


def test_layer_names_are_classes_on_request(tmp_path):
    path = tmp_path / "points.gpkg"
    for longitude, latitude, name in ROWS[1:]:
        shapes = shapely.to_wkb([shapely.Point(longitude, latitude)])
        pyogrio.raw.write(path, shapes, [], [], layer=name, geometry_type="Point", crs="EPSG:4326")
    assert sorted(read_points(path, "layer")) == [WATER, TREES]
