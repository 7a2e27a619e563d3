"""The numpydoc entries of the parameters that several public functions share."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PLACEHOLDER = "{shared_parameters}"

# Parameter name: (type, description).
_PARAMETERS = {
    # Reading
    "bands": (
        "str or sequence of int or str, optional",
        "Bands to use, by 1-based number or by name. By default, the sensor's optical bands.",
    ),
    "band_names": (
        "str or sequence of str, optional",
        'A name or role for each band of the input, such as "blue,green,red,nir".',
    ),
    "sensor": ("str, optional", "The sensor of a stack whose bands have no names."),
    "scale": ("float, optional", "Physical value = stored value * scale + offset."),
    "offset": ("float, optional", "See `scale`. Both replace the values in the metadata."),
    "nodata": (
        'float or "none", optional',
        'The fill value, in place of the declared one. "none" treats every value as data.',
    ),
    "mask": (
        "path, DataArray, GeoDataFrame or geometry, or a sequence of them, optional",
        "Polygons, or a raster's non-zero pixels, to exclude from the map.",
    ),
    "aoi": (
        "path, GeoDataFrame or geometry, optional",
        "Polygons that define the area of interest.",
    ),
    "bounds": (
        "sequence of float, optional",
        "Left, bottom, right and top of the area of interest, in the scene's CRS.",
    ),
    "resolution": ("float, optional", "Pixel size of the map, in the units of the CRS."),
    "keep_clouds": ("bool, default False", "Do not apply the product's cloud mask."),
    "cloud_buffer": ("float, default 0", "Distance in metres by which to widen the cloud mask."),
    "stack": ("bool, default False", "Join the bands of several scenes of the same area."),
    "composite": (
        "bool, default False",
        "Make one scene from several dates and tiles, with a clear observation for each pixel.",
    ),
    "dates": (
        "str, optional",
        'Use only the scenes acquired in this inclusive range, such as "2023-06-01/2023-08-31".',
    ),
    # Searching
    "catalog": (
        "str, optional",
        'The STAC API to search: "earth-search" (the default), "planetary-computer" or a URL.',
    ),
    "collection": (
        "str, optional",
        'The collection to search, or several with commas; "sentinel-2-l2a" by default.',
    ),
    "max_cloud": ("float, optional", "Skip results with more percent of cloud; 80 by default."),
    # Fitting
    "model": (
        "Model or path, optional",
        "A fitted model to apply. Without `split`, no fitting option but `merge` is allowed.",
    ),
    "train": (
        "path, DataArray, GeoDataFrame or dict of shapely geometries, optional",
        "Labelled points, polygons or a class raster, whose classes become those of the map.",
    ),
    "split": (
        "int or str, optional",
        "The value or name of a class of `model` to divide into `k` classes (3 by default).",
    ),
    "k": (
        'int or "auto", optional',
        'Number of spectral classes, from 1 to 255, or "auto" to compare several values. '
        "By default there is one class for each cover.",
    ),
    "merge": ("bool, default False", "Merge the classes into one class for each cover."),
    "seed": ("int, default 0", "Seed of all random choices."),
    "normalize": (
        '{"mean", "log", "zscore", "minmax", "none"}, default "mean"',
        "How band values are converted to features.",
    ),
    "sample": (
        'int or "all", default 100000',
        'Number of pixels to fit on. "all" refines the centres on every pixel.',
    ),
    "algorithm": ("str, optional", 'The k-means variant; "lloyd" by default. See `KMeans`.'),
    "init": (
        "str or array, optional",
        'Initialisation method, or the initial centres; "k-means++" by default.',
    ),
    "metric": ("str, optional", 'Distance metric; "euclidean" by default.'),
    "restarts": (
        "int, optional",
        "Number of fits, of which the one with the lowest error is used.",
    ),
    "params": ("dict, optional", 'Parameters of the k-means variant, such as {"tol": 0}.'),
    # Writing
    "majority": ("int, optional", "Window size of a majority filter; odd, from 3 to 99."),
    "min_area": (
        "float, optional",
        "Patches smaller than this many hectares take the class of a neighbouring patch.",
    ),
    "distance_map": ("bool, default False", "Write each pixel's distance to its cluster centre."),
    "confidence_map": (
        "bool, default False",
        "Write the probability that each pixel's class is correct.",
    ),
    "image": (
        "bool, default False",
        "Write the imagery as it is classified: masked, scaled and on the map's grid.",
    ),
    "cog": ("bool, default False", "Write a Cloud Optimized GeoTIFF."),
    "co": ("dict, optional", 'GDAL creation options, such as {"COMPRESS": "LZW"}.'),
    "report": ("bool, default False", "Write an interactive HTML report."),
    "figure": ("bool, default True", "Write a PNG figure of the map with its legend."),
    "title": ("str, optional", "The title of the figure and the report."),
    "overwrite": ("bool, default False", "Replace existing outputs."),
    # Running
    "jobs": ("int, optional", "Number of cores to use; all by default."),
    "tile_size": (
        "int, optional",
        "Tile side in pixels. By default, tiles follow the file's blocks.",
    ),
    "scheduler": ("str, optional", "URL of a dask scheduler to run on."),
    "progress": (
        "callable, optional",
        "Called with the stage name, the number of completed steps and the total.",
    ),
    # Reference data
    "field": ("str, optional", "The attribute or column that holds the class of each feature."),
    "crs": ("str, optional", 'CRS of coordinates whose file declares none, such as "EPSG:4326".'),
}


def document_parameters(function: Function) -> Function:
    """Replace the placeholder in a docstring with the entries that the docstring lacks."""
    docstring = inspect.getdoc(function) or ""
    entries = []
    for name in inspect.signature(function).parameters:
        if name in _PARAMETERS and f"\n{name} : " not in docstring:
            type_name, description = _PARAMETERS[name]
            entries.append(f"{name} : {type_name}\n{textwrap.indent(description, '    ')}")
    function.__doc__ = docstring.replace(_PLACEHOLDER, "\n".join(entries))
    return function
