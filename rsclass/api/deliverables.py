"""Public functions that turn any class raster into a table of areas or into polygons."""

from typing import TYPE_CHECKING, Any

from rsclass.api.parameters import document_parameters
from rsclass.options import ProgressCallback, RunOptions
from rsclass.util.in_memory import parse_vectors, require_class_raster
from rsclass.util.paths import StrPath
from rsclass.util.validation import require_booleans, require_path, require_value

if TYPE_CHECKING:
    from rsclass.vectorise.summary import PolygonSummary
    from rsclass.zonal.table import AreaTable


@document_parameters
def compute_areas(
    source: Any,
    zones: Any = None,
    field: str | None = None,
    *,
    output: StrPath | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: ProgressCallback | None = None,
) -> "AreaTable":
    """Measure the ground area of each class in each zone.

    Parameters
    ----------
    source : path or DataArray
        Any class raster.
    zones : path, GeoDataFrame, shapely geometries or dict of them, optional
        Polygons in any CRS, which may overlap. By default, the map is one zone.
    field : str, optional
        The attribute that names the zones. Features with the same name are one zone.
    output : path, optional
        The CSV to write.
    {shared_parameters}

    Returns
    -------
    AreaTable
        Its `rows` are those of the CSV. It has `to_records()` and `to_json()`.
    """
    zones = _parse_inputs(source, zones, field)
    require_booleans(overwrite=overwrite)
    require_path("output", output, optional=True)
    from rsclass.pipeline.areas import tabulate_areas

    run = RunOptions(jobs, progress=progress)
    return tabulate_areas(source, zones, field, output, overwrite, run)


@document_parameters
def export_polygons(
    source: Any,
    output: StrPath,
    *,
    zones: Any = None,
    field: str | None = None,
    simplify: float | None = None,
    crs: str | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: ProgressCallback | None = None,
) -> "PolygonSummary":
    """Write a polygon for each patch of a map.

    Parameters
    ----------
    source : path or DataArray
        Any class raster.
    output : path
        The file to write: .gpkg, which is styled, .shp, .fgb, .geojson, .geojsonl or .kml.
    zones : path, GeoDataFrame, shapely geometries or dict of them, optional
        Polygons by which the patches are split and clipped.
    field : str, optional
        The attribute that names the zones. Features with the same name are one zone.
    simplify : float, optional
        The tolerance in metres for simplifying boundaries, without gaps or overlaps.
    crs : str, optional
        The CRS of the output, such as "EPSG:4326". By default it is the map's.
    {shared_parameters}

    Returns
    -------
    PolygonSummary
        The number of polygons and the area of each class, with `to_records()` and `to_json()`.
    """
    zones = _parse_inputs(source, zones, field)
    require_booleans(overwrite=overwrite)
    require_path("output", output)
    from rsclass.pipeline.polygons import vectorise_map

    return vectorise_map(
        source,
        output,
        zones_path=zones,
        field=field,
        simplify=simplify,
        crs=crs,
        overwrite=overwrite,
        run=RunOptions(jobs, progress=progress),
    )


def _parse_inputs(source: Any, zones: Any, field: str | None) -> StrPath | None:
    """Validate the arguments, and return `zones` in the form that the vector reader takes."""
    require_class_raster("source", source)
    require_value(isinstance(field, str | None), "--field", field, "a field name")
    return parse_vectors("zones", zones)
