"""Read reference data (a raster, vectors or a coordinate table) as labelled pixels on a Grid."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from rsclass.errors import OptionError, TableError
from rsclass.geo.grid import Grid
from rsclass.io.tables import is_workbook
from rsclass.io.vector import is_mapinfo, list_vector_files
from rsclass.reference.base import Reference
from rsclass.scene.arrays.temporary_raster import TemporaryRaster
from rsclass.util.in_memory import is_data_array, parse_layer
from rsclass.util.paths import StrPath

__all__ = ["Reference", "list_reference_files", "open_reference", "validate_projection"]

_RASTER_SUFFIXES = (".tif", ".tiff", ".vrt", ".img", ".jp2", ".png", ".asc", ".dat", ".nc", ".sdat")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")


def open_reference(
    path: Any, grid: Grid, field: str | None = None, crs: str | None = None
) -> Reference:
    """Open reference data on `grid`. `field` holds the class; `crs` is for a file without one."""
    path = TemporaryRaster(path) if is_data_array(path) else parse_layer("--reference", path)
    suffix = Path(path).suffix.lower()
    if suffix in _RASTER_SUFFIXES:
        from rsclass.reference.raster import open_raster_reference

        if crs:
            raise OptionError(f"{path} declares its own CRS. Omit --crs {crs}.")
        # `path` is retained, because a TemporaryRaster deletes its file when it is released.
        return replace(open_raster_reference(Path(path), grid), path=path)

    from rsclass.reference.table import read_table_reference
    from rsclass.reference.vector import read_vector_reference

    validate_projection(path, grid, crs)
    if is_workbook(path) or (
        suffix in _TABLE_SUFFIXES and not (suffix == ".tab" and is_mapinfo(path))
    ):
        return read_table_reference(path, grid, field, crs)
    return read_vector_reference(path, grid, field, crs)


def list_reference_files(source: object) -> tuple[str, ...]:
    """Return the paths that may hold part of the reference data, without opening it."""
    if not isinstance(source, str | PathLike):
        return ()
    path = Path(source)
    if path.suffix.lower() in _RASTER_SUFFIXES:
        return str(path), str(path.with_suffix(".csv")), f"{path}.vat.dbf"
    return list_vector_files(source)


def validate_projection(path: StrPath, grid: Grid, crs: str | None) -> None:
    """Check that coordinates in `crs`, if it is specified, can be projected onto `grid`."""
    if crs:
        _validate_crs(crs)
    if grid.transform is None and (grid.gcps or grid.rpcs):
        raise TableError(
            f"{path}: cannot be projected onto a map that is georeferenced by control points only. "
            "Warp the map to a CRS first."
        )


def _validate_crs(crs: str) -> None:
    import pyproj

    try:
        pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        raise OptionError(f"--crs {crs!r} is not a CRS; expected one such as EPSG:32633.") from None
