"""Label imagery into a DataArray."""

import json
import logging
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from rsclass.errors import SceneError
from rsclass.geo.area import PixelAreas
from rsclass.geo.grid import Grid
from rsclass.maps.statistics import compute_model_fingerprint
from rsclass.model import Model
from rsclass.model.matching import (
    match_model,
)
from rsclass.model.model import serialise_model
from rsclass.options import Options, RunOptions
from rsclass.pipeline.array_cleanup import filter_labels
from rsclass.pipeline.array_labels import check_resemblance, label_lazily
from rsclass.pipeline.label import LabellingPass
from rsclass.pipeline.sources import (
    get_expected_band_count,
    is_array_source,
    open_single_scene,
    split_acquisitions,
)
from rsclass.postprocess.cleanup import CleanupPass
from rsclass.scene import Scene
from rsclass.scene.arrays.class_attributes import MODEL_ATTRIBUTE, build_class_attributes
from rsclass.scene.arrays.coordinates import build_coordinates, write_georeferencing
from rsclass.scene.arrays.numpy import is_array, is_xarray, open_imagery
from rsclass.scene.arrays.xarray import Dims, infer_dims

log = logging.getLogger("rsclass")

_DEFAULT_DIMS = Dims("y", "x", None, ())


def predict_labels(source: Any, model: Model, options: Options) -> xr.DataArray:
    """Return the class values on the grid of `source`, for each of its dates."""
    read, run = options.read, options.run
    if not is_array_source(source):
        scene = match_model(open_single_scene(source, read), model)
        time_coords = {"time": np.datetime64(scene.date, "ns")} if scene.date else {}
        labels = _apply_cleanup(_label_scene(scene, model, run), scene, model, options)
        return _build_data_array(labels, scene.grid, model, time_coords)
    acquisitions = split_acquisitions(source, read, model.input_band_count)
    if not (is_array(source) or read.stack):
        raise SceneError(
            "source is a list of arrays; expected one array. Pass stack=True to join their bands."
        )
    layers = []
    for group in [acquisitions] if read.stack else [[imagery] for imagery in acquisitions]:
        scene = match_model(open_imagery(group, read), model)
        if any(imagery.is_lazy for imagery in group):
            labels = label_lazily(scene, group, model, read)
        else:
            labels = _label_scene(scene, model, run)
        layers.append(_apply_cleanup(labels, scene, model, options))
    if not is_xarray(source):
        return _build_data_array(layers[0], scene.grid, model, {})

    dims = infer_dims(source, get_expected_band_count(read, model.input_band_count))
    if read.stack:
        dims = replace(dims, dates=())
    shape = *(source.sizes[dim] for dim in dims.dates), *scene.grid.shape
    labels = (np.stack(layers) if len(layers) > 1 else layers[0]).reshape(shape)
    unchanged_dims = set(dims.dates)
    if scene.grid == acquisitions[0].grid:
        unchanged_dims |= {dims.y, dims.x}
    coords = {
        name: coordinate.variable.copy()
        for name, coordinate in source.coords.items()
        if unchanged_dims.issuperset(coordinate.dims)
    }
    result = _build_data_array(labels, scene.grid, model, coords, dims)
    if isinstance(source, xr.DataArray):
        return result.transpose(*source.dims, missing_dims="ignore")
    return result


def _label_scene(scene: Scene, model: Model, run: RunOptions) -> np.ndarray:
    """Label a scene in memory, and check that it resembles the model's training data."""
    labelling = LabellingPass(scene, model, run=run)
    classes = labelling.label_to_array()
    if warning := check_resemblance(labelling, scene, model):
        log.warning(warning)
    return classes


def _apply_cleanup(labels: Any, scene: Scene, model: Model, options: Options) -> Any:
    if not (options.write.majority or options.write.min_area):
        return labels
    cleanup = CleanupPass(scene.source, PixelAreas(scene.grid), model.legend, options)
    return filter_labels(labels, cleanup)


def _build_data_array(
    labels: Any, grid: Grid, model: Model, coords: dict[Any, Any], dims: Dims = _DEFAULT_DIMS
) -> xr.DataArray:
    values, names, colors = zip(*((c.value, c.name, c.color) for c in model.legend))
    attrs = {
        "long_name": "class",
        "_FillValue": np.uint8(0),
        **build_class_attributes(values, names, colors),
        "RSCLASS_MODEL": compute_model_fingerprint(model),
        MODEL_ATTRIBUTE: json.dumps(json.loads(serialise_model(model)), separators=(",", ":")),
    }
    coords = build_coordinates(grid, dims.y, dims.x) | coords
    array = xr.DataArray(labels, coords, (*dims.dates, dims.y, dims.x), "land_cover", attrs)
    if max(values) > np.iinfo(np.int8).max:  # NetCDF 3 has no unsigned types
        array.encoding |= {"dtype": "int16", "rasterio_dtype": "uint8"}
        array.attrs["flag_values"] = np.array(values, np.int16)
    return write_georeferencing(array, grid)
