"""Write a stream of polygons in the vector format that a suffix selects."""

import glob
import sqlite3
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rsclass.errors import OptionError

if TYPE_CHECKING:
    import pyarrow as pa

GEOMETRY_FIELD = "geom"
_PROBE_SIZE = 1 << 16  # bytes; more than a file system block


class VectorFormat(NamedTuple):
    driver: str
    dataset_options: dict[str, str] | None = None
    layer_options: dict[str, str] | None = None
    needs_wgs84: bool = False  # by its specification
    # The suffixes of files that belong to the main file, and must not outlive it.
    sidecar_suffixes: tuple[str, ...] = ()


_FORMATS = {
    ".gpkg": VectorFormat(
        "GPKG",
        {"VERSION": "1.2"},  # older QGIS warns of later ones
        sidecar_suffixes=(".gpkg-wal", ".gpkg-shm", ".gpkg-journal"),
    ),
    ".shp": VectorFormat(
        "ESRI Shapefile",
        layer_options={"ENCODING": "UTF-8", "2GB_LIMIT": "YES"},
        sidecar_suffixes=(".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx"),
    ),
    ".fgb": VectorFormat("FlatGeobuf"),
    ".geojson": VectorFormat("GeoJSON", needs_wgs84=True),
    ".geojsonl": VectorFormat("GeoJSONSeq", None, {"COORDINATE_PRECISION": "12"}, True),
    ".kml": VectorFormat("KML", {"NameField": "name"}, needs_wgs84=True),
}
_STYLE_TABLE = """
CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT,
    f_table_name TEXT, f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT,
    useAsDefault BOOLEAN, description TEXT, owner TEXT, ui TEXT, update_time DATETIME
)"""


def get_vector_format(path: Path) -> VectorFormat:
    if path.suffix.lower() not in _FORMATS:
        raise OptionError(f"output={path}: expected one of the suffixes {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]


def write_polygons(
    path: Path,
    layer: str,
    schema: "pa.Schema",
    batches: Iterable["pa.RecordBatch"],
    geometry_type: str,
    crs: str | None,
) -> None:
    """Write `batches`, whose GEOMETRY_FIELD holds WKB. Raise OSError if that fails."""
    import pyarrow as pa
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    vector_format, source_errors = get_vector_format(path), list[BaseException]()

    def iter_batches() -> Iterator["pa.RecordBatch"]:
        try:
            yield from batches
        except BaseException as error:  # it cannot propagate through GDAL
            source_errors.append(error)

    try:
        with warnings.catch_warnings(action="ignore"):  # pyogrio warns about a missing CRS
            pyogrio.write_arrow(
                pa.RecordBatchReader.from_batches(schema, iter_batches()),
                path,
                layer,
                vector_format.driver,
                geometry_name=GEOMETRY_FIELD,
                geometry_type=geometry_type,
                crs=crs,
                dataset_options=vector_format.dataset_options,
                layer_options=vector_format.layer_options,
            )
    except (DataLayerError, DataSourceError) as error:
        raise OSError(" ".join(str(error).split())[:200]) from error
    if source_errors:
        raise source_errors[0]
    for written_path in path.parent.glob(f"{glob.escape(path.stem)}.*"):
        _verify_free_space(written_path)


def _verify_free_space(path: Path) -> None:
    """Raise OSError if `path` cannot grow. GDAL does not report a write that fails on closing."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        for _ in range(2):  # the first write may be partial, which is not an error
            file.write(bytes(_PROBE_SIZE))
        file.truncate(size)


def embed_style(path: Path, layer: str, qml: str) -> None:
    """Store QGIS's default style for `layer` in a GeoPackage."""
    try:
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(_STYLE_TABLE)
            connection.execute(
                "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, "
                "f_geometry_column, styleName, styleQML, useAsDefault) "
                "VALUES ('', '', ?, ?, ?, ?, 1)",
                (layer, GEOMETRY_FIELD, layer, qml),
            )
            connection.execute(
                "INSERT INTO gpkg_contents (table_name, data_type, identifier) "
                "VALUES ('layer_styles', 'attributes', 'layer_styles')"
            )
    except sqlite3.Error as error:
        raise OSError(str(error)) from error
