import json

import numpy as np
import pyogrio.raw
import pytest
import shapely

from rsclass.errors import TableError
from rsclass.io.vector import list_vector_files, read_vectors


def write_geojson(path, *geometries):
    features = [
        {"type": "Feature", "properties": {"Class": "a"}, "geometry": g} for g in geometries
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def make_point(x, y):
    return {"type": "Point", "coordinates": [x, y]}


def write_layer(path, layer=None, x=1):
    shapes = np.array([shapely.Point(x, 2).wkb], object)
    pyogrio.raw.write(
        str(path), shapes, [], [], layer=layer, geometry_type="Point", crs="EPSG:4326"
    )


def test_features_include_crs_and_field(tmp_path):
    features = read_vectors(write_geojson(tmp_path / "a.json", make_point(15, 0), None), "CLASS")
    assert (features.geometries.tolist(), features.crs) == ([shapely.Point(15, 0)], "EPSG:4326")
    assert (features.field, features.attributes["Class"].tolist(), features.empty_count) == (
        "Class",
        ["a"],
        1,
    )


def test_multiple_layers_require_a_layer_name(tmp_path):
    write_layer(tmp_path / "a.gpkg", "first")
    write_layer(tmp_path / "a.gpkg", "second", x=5)
    with pytest.raises(TableError, match="layers are first, second"):
        read_vectors(tmp_path / "a.gpkg")
    assert read_vectors(f"{tmp_path}/a.gpkg:Second").geometries[0].x == 5


def test_shapefile_lists_its_component_files(tmp_path):
    write_layer(tmp_path / "a.shp")
    assert set(list_vector_files(tmp_path / "a.shp")) == set(map(str, tmp_path.iterdir()))


@pytest.mark.parametrize(
    ("geometries", "field", "message"),
    [
        ([], None, "no geometries"),
        ([make_point(1, 1)], "type", "no field 'type'. Its fields are: Class"),
    ],
)
def test_unusable_files_name_the_cause(tmp_path, geometries, field, message):
    with pytest.raises(TableError, match=message):
        read_vectors(write_geojson(tmp_path / "a.json", *geometries), field)


def test_missing_and_broken_files_are_named(tmp_path):
    with pytest.raises(TableError, match="no such file"):
        read_vectors(tmp_path / "a.gpkg")
    (tmp_path / "a.gpkg").write_text("nothing")
    with pytest.raises(TableError, match=r"a\.gpkg: cannot be read as a vector file"):
        read_vectors(tmp_path / "a.gpkg")
