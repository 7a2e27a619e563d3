"""Public functions that take a finished map. Keyword arguments are the command line's options."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rsclass.api.parameters import document_parameters
from rsclass.maps.summary import MapSummary, Summary
from rsclass.options import Options, ProgressCallback, RunOptions
from rsclass.util.in_memory import parse_layer, parse_vectors, require_class_raster
from rsclass.util.paths import StrPath
from rsclass.util.validation import require_path, require_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from rsclass.pipeline.assess import Assessment


@document_parameters
def relabel(
    source: Any,
    output: StrPath,
    *,
    legend: StrPath | None = None,
    reference: Any = None,
    paint: Any = None,
    field: str | None = None,
    crs: str | None = None,
    merge: bool = False,
    majority: int | None = None,
    min_area: float | None = None,
    distance_map: bool = False,
    cog: bool = False,
    co: Mapping[str, str] | None = None,
    report: bool = False,
    figure: bool = True,
    title: str | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    tile_size: int | None = None,
    progress: ProgressCallback | None = None,
) -> MapSummary:
    """Write a copy of a map with renamed, merged, painted or filtered classes.

    Parameters
    ----------
    source : path or DataArray
        A map that rsclass wrote, a batch's mosaic, or a result of `predict`.
    output : path
        The GeoTIFF to write.
    legend : path, optional
        An edited copy of the map's legend CSV. Classes with the same name are merged.
    reference : path, DataArray or GeoDataFrame, optional
        Labelled points, polygons or a raster, from which the classes are named.
    paint : path, GeoDataFrame or dict of shapely geometries, optional
        Labelled polygons to burn into the map. A label is the name or value of a class.
    {shared_parameters}

    Returns
    -------
    MapSummary
        As from `classify`.
    """
    # Here `field` and `crs` describe the reference data, and not the training data of a fit.
    options = Options.from_keywords(**locals() | {"field": None, "crs": None})
    require_class_raster("source", source)
    require_path("output", output)
    require_path("legend", legend, optional=True)
    reference, paint = parse_layer("reference", reference), parse_vectors("paint", paint)
    from rsclass.pipeline.relabel import relabel_map

    return relabel_map(source, output, options, legend, reference, field, crs, paint)


@document_parameters
def assess(
    source: Any,
    reference: Any,
    field: str | None = None,
    *,
    crs: str | None = None,
    design: str | None = None,
    match: StrPath | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
) -> "Assessment":
    """Measure the accuracy of a map against reference data.

    Parameters
    ----------
    source : path or DataArray
        The map to assess.
    reference : path, DataArray, GeoDataFrame or dict of shapely geometries
        Labelled points or polygons, a table of coordinates, or a raster.
    design : str, optional
        The sampling design of the reference points, for area estimates with intervals.
    match : path, optional
        A CSV with the columns `map` and `reference`, which pairs the classes.
    output : path, optional
        A report to write, with the suffix .html or .csv.
    {shared_parameters}

    Returns
    -------
    Assessment
        The confusion matrix and the accuracies, with `to_json()`.
    """
    require_class_raster("source", source)
    reference = parse_layer("reference", reference)
    require_value(reference is not None, "reference", reference, "labelled data")
    require_path("match", match, optional=True)
    require_path("output", output, optional=True)
    from rsclass.pipeline.assess import assess_map

    return assess_map(
        source,
        reference,
        field,
        crs=crs,
        design=design,
        match=match,
        output=output,
        overwrite=overwrite,
        jobs=RunOptions(jobs).jobs,
    )


@document_parameters
def plot_map(source: Any, ax: "Axes | None" = None, *, title: str | None = None) -> "Axes":
    """Draw a map with its legend, using matplotlib.

    Parameters
    ----------
    source : path, DataArray or summary
        A class raster, or a result of `predict`, `classify`, `relabel` or `batch`.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.
    title : str, optional
        The title of the axes.

    Returns
    -------
    Axes
        In the map's coordinates, so that other layers can be drawn on it.
    """
    if isinstance(source, Summary):
        source = source.files.get("map") or source.files.get("mosaic")
    require_class_raster("source", source)
    from rsclass.maps.classmap import open_map
    from rsclass.viz.axes import draw_map

    return draw_map(open_map(source), ax, title)
