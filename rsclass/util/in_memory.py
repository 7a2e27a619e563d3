"""Vector data that a caller passes as an object, instead of a path."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

from rsclass.util.validation import require_value

_CLASS_FIELD = "name"  # holds the keys of a dict of geometries


@dataclass(frozen=True, eq=False)
class InMemoryVectors(PathLike[str]):
    """A copy of geometries and their attributes, which `io.vector.read_vectors` reads as a file.

    Its path is `label`, which names it in messages. The label includes a checksum of the content,
    so a batch does not resume with other geometries.
    """

    label: str
    shapes: Any  # an array of two-dimensional WKB
    crs: str | None
    columns: dict[str, Any]

    def __fspath__(self) -> str:
        return self.label

    def __str__(self) -> str:
        return self.label


def wrap_vectors(source: Any) -> Any:
    """Return vector data as InMemoryVectors, and any other `source` unchanged.

    Vector data is a GeoDataFrame, a GeoSeries, a shapely geometry, a sequence of geometries, or a
    dict from names to geometries or to sequences of them.
    """
    if source is None or isinstance(source, str | PathLike) or is_data_array(source):
        return source
    import numpy as np
    import shapely

    crs, columns, type_name = None, {}, "geometries"
    if hasattr(source, "total_bounds") and hasattr(source, "geometry"):  # geopandas
        geometries, type_name = source.geometry.to_numpy(), type(source).__name__
        crs, columns = source.crs and source.crs.to_wkt(), _read_columns(source)
    elif isinstance(source, Mapping):
        groups = {name: _list_items(group) for name, group in source.items()}
        geometries = [geometry for group in groups.values() for geometry in group]
        names = [name for name, group in groups.items() for _ in group]
        columns = {_CLASS_FIELD: np.array(names, object)}
    else:
        geometries = _list_items(source)
    if not all(isinstance(geometry, shapely.Geometry | None) for geometry in geometries):
        return source
    shapes = shapely.to_wkb(np.array(geometries, object), output_dimension=2)
    content = repr((crs, {name: column.tolist() for name, column in columns.items()})).encode()
    checksum = zlib.crc32(b"".join([content, *filter(None, shapes)]))
    return InMemoryVectors(f"<{type_name} {checksum:08x}>", shapes, crs, columns)


def parse_vectors(name: str, source: Any) -> Any:
    """Return the argument `name`, which is None, a path or vector data, as None or a path."""
    source = wrap_vectors(source)
    is_valid = isinstance(source, str | PathLike | None)
    require_value(is_valid, name, source, "a path, a GeoDataFrame or shapely geometries")
    return source


def parse_layer(name: str, source: Any) -> Any:
    """As `parse_vectors`, but also accept a DataArray."""
    source = wrap_vectors(source)
    is_valid = isinstance(source, str | PathLike | None) or is_data_array(source)
    expected = "a path, a DataArray, a GeoDataFrame or shapely geometries"
    require_value(is_valid, name, source, expected)
    return source


def require_class_raster(name: str, source: Any) -> None:
    is_valid = isinstance(source, str | PathLike) or is_data_array(source)
    require_value(is_valid, name, source, "a path or a DataArray")


def is_data_array(source: Any) -> bool:
    """Test the type without importing xarray."""
    return any(base.__name__ == "DataArray" for base in type(source).__mro__)


def _list_items(source: Any) -> list[Any]:
    is_sequence = isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 1
    return list(source) if is_sequence else [source]


def _read_columns(source: Any) -> dict[str, Any]:
    """Return the attributes as pyogrio does, with NaN or None for a missing value."""
    import numpy as np

    frame = source.to_frame() if source.ndim == 1 else source
    series = {name: frame.index.get_level_values(name) for name in frame.index.names if name}
    series |= {name: column for name, column in frame.items() if column.dtype.name != "geometry"}
    columns = {}
    for name, column in series.items():
        values = np.array(column)
        if values.dtype == object:
            values[np.asarray(column.isna())] = None
        columns[str(name)] = values
    return columns
