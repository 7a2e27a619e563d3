import json
import zipfile

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import Transformer

from tests.commands import get_error_line, run_command
from tests.rasters import UTM, write_raster

CRS_WITHOUT_EPSG_CODE = "+proj=laea +lat_0=45 +lon_0=15.2 +datum=WGS84"
WATER, FOREST = (2.5, 1.5), (7.5, 1.5)  # (column, row)


@pytest.fixture
def map_path(tmp_path):
    """Write a map with water on the left, forest on the right, and a last row of nodata."""
    classes = np.repeat([[1, 2]], 5, 1).repeat(10, 0).astype("u1")
    classes[9] = 0
    with rasterio.open(write_raster(tmp_path / "map.tif", classes, nodata=0), "r+") as dataset:
        dataset.update_tags(CLASS_1="Water", CLASS_2="Forest")
    return tmp_path / "map.tif"


def project_positions(positions, crs=UTM["crs"]):
    cols, rows = np.transpose(positions)
    project = Transformer.from_crs(UTM["crs"], crs, always_xy=True).transform
    return np.column_stack(project(500_000 + 30 * cols, 5_000_000 - 30 * rows))


def write_shapes(path, shapes, names, crs=UTM["crs"]):
    projected = shapely.transform(shapes, lambda positions: project_positions(positions, crs))
    fields = [np.array(names, object)]
    pyogrio.raw.write(
        path, shapely.to_wkb(projected), fields, ["type"], geometry_type="Unknown", crs=crs
    )
    return path


def run_assess(map_path, reference, *options):
    return json.loads(
        run_command("assess", map_path, "--reference", reference, "--json", *options).stdout
    )


def assess_points(map_path, positions, names, crs=UTM["crs"]):
    return run_assess(
        map_path, write_shapes(map_path.with_name("p.gpkg"), shapely.points(positions), names, crs)
    )


@pytest.mark.parametrize("crs", [UTM["crs"], "EPSG:4326", CRS_WITHOUT_EPSG_CODE])
def test_points_just_outside_are_reported_in_any_crs(map_path, crs):
    positions = [WATER] * 4 + [FOREST] * 4 + [(-0.5, 3), (3, -2)]
    result = assess_points(map_path, positions, ["water"] * 5 + ["Forest"] * 5, crs)
    assert (result["samples"], result["skipped"]["outside"]) == (8, 2)
    assert (result["classes"], result["matched_by"]) == (["Forest", "water"], "name")
    assert result["confusion_matrix"] == [[3, 1], [0, 4]]


def test_points_on_nodata_are_skipped(map_path):
    positions = [WATER] * 4 + [FOREST] * 4 + [(1, 9.5)] * 2
    result = assess_points(map_path, positions, ["water"] * 6 + ["forest"] * 4)
    assert (result["overall_accuracy"], result["samples"]) == (0.75, 8)
    assert result["skipped"]["on_nodata"] == 2


def test_a_class_missing_from_the_map_has_no_users_accuracy(map_path):
    result = assess_points(
        map_path, [WATER] * 4 + [FOREST] * 6, ["water"] * 4 + ["forest"] * 4 + ["urban"] * 2
    )
    assert result["overall_accuracy"] == 0.8
    assert (result["producers_accuracy"]["urban"], result["users_accuracy"]["urban"]) == (0, None)


def test_polygons_count_each_pixel_once_and_none_is_lost(map_path):
    boxes = [(0, 0, 3, 2), (1, 0, 3, 2), (2, 1, 7, 2), (8.1, 5.1, 8.27, 5.27), (20, 0, 22, 2)]
    names = ["water", "water", "forest", "forest", "forest"]
    result = run_assess(
        map_path,
        write_shapes(map_path.with_name("p.gpkg"), shapely.box(*np.transpose(boxes)), names),
    )
    assert result["confusion_matrix"] == [[3, 0], [2, 5]]
    assert (result["skipped"]["conflicting"], result["skipped"]["outside"]) == (1, 1)


@pytest.mark.parametrize(
    ("header", "crs", "options"),
    [
        ("X;Y", UTM["crs"], []),
        ("Longitude;LAT", "EPSG:4326", []),
        ("x;y", "EPSG:4326", []),
        ("Longitude (deg);Latitude [°]", "EPSG:4326", []),
        ("decimalLongitude;decimalLatitude", "EPSG:4326", []),
        ("lon_dd;lat_dd", "EPSG:4326", []),
        ("Easting (m);Northing (m)", UTM["crs"], []),
        ("easting;northing", "EPSG:3857", ["--crs", "EPSG:3857"]),
    ],
)
def test_spreadsheet_coordinate_headers_are_recognised(map_path, header, crs, options):
    positions = project_positions([WATER, FOREST, FOREST, WATER], crs)
    names = ["Water", "forest", "water ", ""]
    lines = [f"{name};{x:.7f};{y:.7f}".replace(".", ",") for name, (x, y) in zip(names, positions)]
    table = map_path.with_name("points.csv")
    table.write_text("\r\n".join(["Field visit;;", "", f"Class;{header}", *lines]), "utf-8-sig")
    result = run_assess(map_path, table, *options)
    assert result["confusion_matrix"] == [[1, 1], [0, 1]]
    assert result["skipped"]["unlabelled"] == 1


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_raster_on_another_grid_uses_names_from_csv(map_path, dtype):
    codes = np.array([[10, 10, 10, 20, 0]], dtype)
    reference = write_raster(
        map_path.with_name("ref.tif"), codes, transform=UTM["transform"] @ Affine.scale(2)
    )
    map_path.with_name("ref.csv").write_text("value,name\n10,water\n20,forest\n")
    assert run_assess(map_path, reference)["confusion_matrix"] == [[4, 2], [0, 10]]


def test_a_map_agrees_with_itself(map_path):
    result = run_assess(map_path, map_path)
    assert (result["samples"], result["kappa"], result["ami"], result["matched_by"]) == (
        90,
        1,
        1,
        "name",
    )


@pytest.mark.parametrize("design", ["stratified", "random"])
def test_a_drawn_sample_once_labelled_gives_area_estimates(map_path, design):
    sample = map_path.with_name("sample.gpkg")
    run_command("assess", map_path, "--draw", 90, "--design", design, "-o", sample)
    assert "no row has a class" in get_error_line("assess", map_path, "--reference", sample)
    meta, _, points, fields = pyogrio.raw.read(sample)
    assert len(set(points)) == 90
    fields[0] = np.where(
        shapely.get_x(shapely.from_wkb(points)) < 500_120, "water", "forest"
    ).astype(object)
    pyogrio.raw.write(
        sample,
        points,
        fields,
        meta["fields"],
        layer="sample",
        geometry_type="Point",
        crs=meta["crs"],
    )
    estimates = run_assess(map_path, sample)["estimates"]
    assert estimates["design"] == design
    areas = {entry["name"]: entry["area"]["estimate"] for entry in estimates["classes"]}
    assert areas == pytest.approx({"water": 36 * 0.09, "forest": 54 * 0.09})
    assert "95% intervals" in run_command("assess", map_path, "--reference", sample).stdout


def test_reference_outside_map_is_rejected(map_path):
    points = write_shapes(map_path.with_name("p.gpkg"), shapely.points([(50, 50)]), ["water"])
    assert "1 outside the map" in get_error_line("assess", map_path, "--reference", points)


def write_point_table(map_path, header, *rows):
    """Write a CSV with two points in the water and two in the forest."""
    positions = project_positions([WATER, WATER, FOREST, FOREST])
    lines = [f"{x},{y},{row}" for (x, y), row in zip(positions, rows * 4)]
    map_path.with_name("points.csv").write_text("\n".join([f"x,y,{header}", *lines]))
    return map_path.with_name("points.csv")


@pytest.mark.parametrize(
    ("header", "rows", "design", "cause"),
    [
        ("design,stratum", ["stratified,1"] * 2 + ["stratified,2"] * 2, "random", "as stratified"),
        ("design,stratum", ["random,1"] * 2 + ["random,2"] * 2, "stratified", "as random"),
        ("Design", ["Stratified"], "random", "as stratified"),
        ("design,stratum", ["stratified,1", "stratified,2"], "stratified", "not this map's"),
        ("stratum", ["north", "south"], "stratified", "not this map's"),
        ("design,stratum", ["stratified,1", ","], "stratified", "not all drawn"),
    ],
)
def test_design_that_contradicts_sample_is_rejected(map_path, header, rows, design, cause):
    table = write_point_table(map_path, f"class,{header}", *(f"water,{row}" for row in rows))
    assert cause in get_error_line(
        "assess", map_path, "--reference", table, "--design", design, status=2
    )


@pytest.mark.parametrize("options", [(), ("--design", "stratified")])
def test_recorded_design_survives_spreadsheet_formatting(map_path, options):
    rows = ["water,Stratified,1.0"] * 2 + ["forest,Stratified,2.0"] * 2
    result = run_assess(
        map_path, write_point_table(map_path, "Reference,Design,Stratum", *rows), *options
    )
    assert result["estimates"]["design"] == "stratified"


@pytest.mark.parametrize(
    ("header", "row", "expected_field"),
    [
        ("id,type", "1,water", "type"),
        ("name,Class,notes", "P1,water,wet", "Class"),
        ("Name,description", "water,", "Name"),
    ],
)
def test_inferred_class_field_is_logged(map_path, header, row, expected_field):
    result = run_command(
        "assess", map_path, "--reference", write_point_table(map_path, header, row)
    )
    assert f"from the field '{expected_field}'" in result.stderr


@pytest.mark.parametrize("header", ["name,type", "class,class_2020", "label,landuse"])
def test_ambiguous_class_field_requires_field_option(map_path, header):
    assert "--field" in get_error_line(
        "assess", map_path, "--reference", write_point_table(map_path, header, "a,b")
    )


def write_water_point(path, name="água", crs=UTM["crs"], **options):
    shapes = shapely.to_wkb(shapely.points(project_positions([WATER], crs)))
    fields = [np.array([name], object)]
    pyogrio.raw.write(path, shapes, fields, ["class"], geometry_type="Point", crs=crs, **options)
    return path


def test_shapefile_encoding_defaults_to_utf8(map_path):
    file = write_water_point(map_path.with_name("a.shp"), encoding="UTF-8")
    file.with_suffix(".cpg").unlink()
    assert run_assess(map_path, file)["classes"][0] == "água"

    file = write_water_point(map_path.with_name("b.shp"), "вода", encoding="CP1251")
    assert run_assess(map_path, file)["classes"][0] == "вода"
    file.with_suffix(".cpg").unlink()
    assert ".cpg" in get_error_line("assess", map_path, "--reference", file)


def test_a_shapefile_without_its_prj_takes_crs(map_path):
    file = write_water_point(map_path.with_name("a.shp"), crs="EPSG:4326")
    crs_option = "--crs", "EPSG:4326"
    assert "its own CRS" in get_error_line(
        "assess", map_path, "--reference", file, *crs_option, status=2
    )
    file.with_suffix(".prj").unlink()
    assert "--crs" in get_error_line("assess", map_path, "--reference", file)
    assert run_assess(map_path, file, *crs_option)["samples"] == 1


@pytest.mark.parametrize("directory", ["", "survey/2024/"])
def test_zipped_shapefile_is_read_from_any_directory(map_path, directory):
    write_water_point(map_path.with_name("a.shp"))
    with zipfile.ZipFile(map_path.with_name("points.zip"), "w") as archive:
        for part in map_path.parent.glob("a.*"):
            archive.write(part, directory + part.name)
        archive.writestr("__MACOSX/._a.shp", "junk")
    assert run_assess(map_path, archive.filename)["classes"][0] == "água"


def test_tab_is_mapinfo_or_a_table(map_path):
    assert (
        run_assess(map_path, write_water_point(map_path.with_name("a.tab"), "water"))["samples"]
        == 1
    )
    table = write_point_table(map_path, "class", "water")
    assert run_assess(map_path, table.rename(table.with_suffix(".tab")))["samples"] == 4


def test_damaged_workbook_is_rejected(map_path):
    with zipfile.ZipFile(map_path.with_name("points.xlsx"), "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    for command in (("assess", map_path, "--reference"), ("cluster", "-k", 2)):
        assert "cannot be read as a workbook" in get_error_line(*command, book.filename)


@pytest.mark.parametrize("rare_spelling", ["Forêt", "forêt.", "fore\u0302t", "ｆorêt"])
def test_class_name_uses_most_frequent_spelling(map_path, rare_spelling):
    result = assess_points(
        map_path, [FOREST, (6.5, 1.5), (8.5, 1.5)], [rare_spelling, "fore\u0302t", "forêt"]
    )
    assert result["classes"] == ["forêt"]
