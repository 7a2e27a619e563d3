"""Read the geometries and attributes of vector files and in-memory vector data."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from rsclass.errors import TableError
from rsclass.util.in_memory import InMemoryVectors, parse_vectors, wrap_vectors
from rsclass.util.paths import StrPath

_FILE_SETS = (
    (".shp", ".shx", ".dbf", ".prj", ".cpg", ".qix"),
    (".tab", ".dat", ".map", ".id", ".ind"),
    (".mif", ".mid"),
)
_SUFFIXES = (".shp", ".gpkg", ".geojson", ".kml", ".gml", ".fgb", ".tab", ".mif")
_KML_SUFFIXES = (".kml", ".kmz")

# Added fields, which hold the name of each feature's KML folder or layer.
KML_FOLDER_FIELD, _LAYER_FIELD = "folder", "layer"


class Features(NamedTuple):
    """The features of a vector file that have a geometry."""

    file: str
    geometries: np.ndarray  # shapely, two-dimensional
    crs: str | None
    attributes: dict[str, np.ndarray]  # every field, by its name in the file
    field: str | None  # the file's spelling of the requested field
    empty_count: int  # features without a geometry


class _Layer(NamedTuple):
    name: str
    shapes: np.ndarray  # WKB
    crs: str | None
    columns: dict[str, np.ndarray]


def read_vectors(path: Any, field: str | None = None, with_fields: bool = True) -> Features:
    """Read a local vector file, or an object that `wrap_vectors` accepts.

    `file.gpkg:name` picks one of several layers.
    The folders of a KML file are concatenated, as are any file's layers if `field` is "layer".
    """
    import shapely

    path = parse_vectors("The vector data", path)
    file, requested_layer = _split_layer(path)
    is_kml = file.lower().endswith(_KML_SUFFIXES)
    layer_field = KML_FOLDER_FIELD if is_kml else _LAYER_FIELD
    with _translate_read_errors(file):
        if isinstance(path, InMemoryVectors):
            parts = [_Layer(file, path.shapes, path.crs, dict(path.columns))]
        else:
            layers = _select_layers(file, requested_layer, is_kml or field == _LAYER_FIELD)
            parts = [_read_layer(*layer, with_fields) for layer in layers]
        parts = [part for part in parts if len(part.shapes)] or parts[:1]
        shapes = np.concatenate([part.shapes for part in parts])
        geometries = shapely.from_wkb(shapes, on_invalid="fix")  # closes open rings
    if len({part.crs for part in parts}) > 1:
        raise TableError(
            f"{file}: its layers differ in CRS. Choose one, as in {file}:{parts[0].name}."
        )
    columns = parts[0].columns if len(parts) == 1 else _concatenate_columns(parts)
    if len(parts) > 1 or field == layer_field:
        # GDAL appends " (#2)" to a repeated folder name.
        names = [re.sub(r" \(#\d+\)$", "", part.name) for part in parts]
        counts = [len(part.shapes) for part in parts]
        columns.setdefault(layer_field, np.array(names, object).repeat(counts))
    present = ~(shapely.is_missing(geometries) | shapely.is_empty(geometries))
    if not present.any():
        raise TableError(f"{file}: it holds no geometries. Give a file of points or polygons.")
    if not np.isfinite(shapely.get_coordinates(geometries)).all():
        raise TableError(f"{file}: some coordinates are not numbers. Repair the geometries.")
    attributes = {name: column[present] for name, column in columns.items()}
    return Features(
        file,
        geometries[present],
        parts[0].crs,
        attributes,
        None if field is None else _find_field(file, field, list(attributes)),
        int((~present).sum()),
    )


def read_attributes(path: StrPath) -> dict[str, np.ndarray]:
    """Read the columns of a table without geometries, such as a .dbf file."""
    with _translate_read_errors(os.fspath(path)):
        return _read_layer(os.fspath(path), None, with_fields=True).columns


def is_vector_file(path: str) -> bool:
    """Test the suffix of a path, which may end in `:layer`."""
    suffixes = (*_SUFFIXES, ".json", ".gpx", ".kmz", ".zip")
    return any(name.lower().endswith(suffixes) for name in (path, path.rpartition(":")[0]))


def is_mapinfo(path: StrPath) -> bool:
    """Distinguish MapInfo's .tab, which has a sibling .map file, from tab-separated text."""
    return any(file.lower().endswith(".map") for file in list_vector_files(path))


def list_vector_files(path: Any) -> tuple[str, ...]:
    """List every local file that reading `path` opens."""
    if isinstance(wrap_vectors(path), InMemoryVectors):
        return ()
    file = os.path.abspath(_split_layer(path)[0])
    stem, suffix = os.path.splitext(file)
    parts = next((parts for parts in _FILE_SETS if suffix.lower() in parts), ())
    siblings = (stem + spelling for part in parts for spelling in (part, part.upper()))
    return tuple(dict.fromkeys([file, *filter(os.path.exists, siblings)]))


def _read_layer(dataset: str, layer: str | None, with_fields: bool) -> _Layer:
    import pyogrio.raw

    encoding = _select_encoding(dataset, layer) if with_fields else None
    meta, _, shapes, columns = pyogrio.raw.read(
        dataset, layer, encoding, None if with_fields else [], force_2d=True
    )
    return _Layer(layer or "", shapes, meta["crs"], dict(zip(map(str, meta["fields"]), columns)))


def _concatenate_columns(layers: list[_Layer]) -> dict[str, np.ndarray]:
    """Join the columns of the same name, with None for the layers that lack one."""
    return {
        name: np.concatenate(
            [
                layer.columns.get(name, np.full(len(layer.shapes), None)).astype(object)
                for layer in layers
            ]
        )
        for name in dict.fromkeys(name for layer in layers for name in layer.columns)
    }


@contextmanager
def _translate_read_errors(file: str) -> Iterator[None]:
    from pyogrio.errors import DataLayerError, DataSourceError
    from shapely.errors import ShapelyError

    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnicodeError:
        raise TableError(
            f"{file}: its text is not UTF-8. Save it as UTF-8, or name a shapefile's encoding, "
            "such as 1252, in a .cpg file of the same name."
        ) from None
    except (DataSourceError, DataLayerError, ShapelyError) as error:
        raise _make_read_error(file, error) from None


def _select_encoding(dataset: str, layer: str | None) -> str | None:
    """GDAL converts from an encoding that the file declares. Any other file is UTF-8."""
    import pyogrio

    return None if pyogrio.read_info(dataset, layer)["encoding"] == "UTF-8" else "UTF-8"


def _make_read_error(file: str, error: Exception) -> TableError:
    cause = " ".join(str(error).split(";")[0].replace(f"'{file}' ", "").split()).rstrip(".")
    return TableError(
        f"{file}: cannot be read as a vector file ({cause[:200]}). "
        "Give a GeoPackage, GeoJSON, KML or complete shapefile."
    )


def _split_layer(path: StrPath) -> tuple[str, str | None]:
    file = os.fspath(path)
    if isinstance(path, InMemoryVectors) or os.path.exists(file):
        return file, None
    stem, _, layer = file.rpartition(":")
    if os.path.exists(stem):
        return stem, layer
    if "://" in file:
        raise TableError(f"{file.partition('?')[0]}: vector files must be local. Download it.")
    raise TableError(f"{file}: no such file. Check the path.")


def _list_datasets(file: str) -> list[str]:
    """List the vector files in any directory of a zip archive, or else the file itself."""
    import zipfile

    if not file.lower().endswith(".zip"):
        return [file]
    try:
        with zipfile.ZipFile(file) as archive:
            names = [name for name in archive.namelist() if name.lower().endswith(_SUFFIXES)]
    except (zipfile.BadZipFile, OSError) as error:
        raise _make_read_error(file, error) from None
    visible = [name for name in names if not os.path.basename(name).startswith(".")]
    return [f"/vsizip/{os.path.abspath(file)}/{name}" for name in visible] or [file]


def _select_layers(file: str, requested: str | None, allow_several: bool) -> list[tuple[str, str]]:
    """Return the dataset path for GDAL and the name of each layer to read."""
    import pyogrio

    layers = [
        (dataset, str(name))
        for dataset in _list_datasets(file)
        for name, geometry in pyogrio.list_layers(dataset)
        if geometry
    ]
    matches = [pair for pair in layers if requested is None or pair[1].lower() == requested.lower()]
    if not layers:
        raise TableError(f"{file}: it holds no geometries. Give a file of points or polygons.")
    if file.lower().endswith(".gpx") and requested is None:
        return [(file, "waypoints")]
    if not matches or (len(matches) > 1 and not allow_several):
        names = [name for _, name in layers]
        are_unique = len(set(names)) == len(names)
        remedy = (
            f"Choose one, as in {file}:{names[0]}." if are_unique else "Unzip it, and give one."
        )
        raise TableError(f"{file}: its layers are {', '.join(names)}. {remedy}")
    return matches


def _find_field(file: str, requested: str, names: list[str]) -> str:
    matches = [name for name in names if name.casefold() == requested.strip().casefold()]
    if not matches:
        raise TableError(
            f"{file}: it has no field '{requested}'. Its fields are: {', '.join(names) or 'none'}."
        )
    return requested if requested in matches else matches[0]
