"""The class values of a scene as a lazy dask array."""

import contextlib
import logging
import sys
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
from rasterio.windows import Window

from rsclass.errors import ModelError
from rsclass.geo.area import PixelAreas
from rsclass.geo.grid import Grid
from rsclass.model import Model
from rsclass.model.matching import (
    FAR_FRACTION_WARNING_THRESHOLD,
    format_far_pixel_warning,
    match_model,
    validate_brightness,
)
from rsclass.options import ReadOptions
from rsclass.pipeline.label import LabellingPass
from rsclass.sampling.cells import CELL_SIZE, list_cells_in_sampling_order
from rsclass.scene import Scene
from rsclass.scene.arrays.export import build_dask_array
from rsclass.scene.arrays.numpy import Imagery, is_array, open_imagery
from rsclass.util.keywords import translate_messages

log = logging.getLogger("rsclass")

_MIN_CHECKED_CELLS = 8  # with data, before the values of a lazy scene are accepted
_MAX_CHECKED_CELLS = 256  # before they are rejected


def label_lazily(
    scene: Scene, acquisitions: list[Imagery], model: Model, read_options: ReadOptions
) -> Any:
    """Return a dask array of class values, whose chunks all depend on one check of the values."""
    import dask

    # dask would traverse a dataclass argument and compute its arrays; `partial` is opaque to it.
    check = dask.delayed(partial(_check_cells, scene, model), name=f"check-{uuid4().hex}")()
    changes_grid = read_options.aoi or read_options.bounds or read_options.resolution
    has_other_grids = any(imagery.grid != scene.grid for imagery in acquisitions)
    # In these cases the labels of a chunk depend on more than the values of that chunk.
    if changes_grid or has_other_grids or read_options.masks or read_options.cloud_buffer:
        labels = build_dask_array(
            partial(_label_window, scene, model), scene.grid.shape, scene.chunk_shape, np.uint8
        )
    else:
        labels = _label_chunks(acquisitions, _resolve_radius(model, scene), read_options)
    return labels.map_blocks(_add_dependency, check, meta=np.empty((0, 0), np.uint8))


def _add_dependency(labels: np.ndarray, _dependency: None) -> np.ndarray:
    return labels


def _label_window(scene: Scene, model: Model, window: Window) -> np.ndarray:
    [(_, labels)] = LabellingPass(scene, model).label_windows([window])
    return labels.classes


def _resolve_radius(model: Model, scene: Scene) -> Model:
    """Return `model` with its context radius in pixels of `scene`, since a chunk has no grid."""
    if not (projection := model.projection):
        return model
    radius = projection.context.compute_radius(PixelAreas(scene.grid).pixel_size)
    context = replace(projection.context, radius_metres=None, radius_pixels=radius)
    return replace(model, projection=replace(projection, context=context))


def _label_chunks(acquisitions: list[Imagery], model: Model, read_options: ReadOptions) -> Any:
    """Build a dask array with one task for each spatial chunk of the input arrays."""
    import dask.array as da

    operands: list[Any] = []
    templates = []
    for imagery in acquisitions:
        for cube in imagery.cubes:
            # A Dataset may mix chunked variables with ones that are read on demand.
            pixels = cube.pixels if is_array(cube.pixels) else cube.pixels[:, :, :]
            band_axis_name = f"band{len(operands)}"
            operands += da.asarray(pixels).transpose(cube.axes), (band_axis_name, "y", "x")
        empty_cubes = tuple(replace(cube, pixels=None) for cube in imagery.cubes)
        templates.append(replace(imagery, cubes=empty_cubes))
    halo = model.projection.context.compute_halo(None) if model.projection else 0
    if halo:
        operands[::2] = da.core.unify_chunks(*operands)[1]
        # An axis that is no longer than the halo becomes one chunk, without overlap.
        depths = [halo if size > halo else 0 for size in operands[0].shape[1:]]
        layout = {axis: -1 for axis, depth in enumerate(depths, 1) if not depth}
        operands[::2] = [
            da.overlap.overlap(array.rechunk(layout), (0, *depths), "none")
            for array in operands[::2]
        ]
    labels = da.blockwise(
        partial(_label_chunk, templates, model, read_options),
        ("y", "x"),
        *operands,
        name=f"predict-{uuid4().hex}",
        concatenate=False,  # dask would copy even a single chunk of bands
        meta=np.empty((0, 0), np.uint8),
    )
    return da.overlap.trim_overlap(labels, tuple(depths), "none") if halo else labels


def _label_chunk(
    templates: list[Imagery],
    model: Model,
    read_options: ReadOptions,
    *band_chunks: list[np.ndarray],
) -> np.ndarray:
    """Label one spatial chunk.

    `templates` are the acquisitions without their pixels. Each of `band_chunks` lists the chunks
    along one cube's band axis.
    """
    is_masked = any(np.ma.isMA(chunks[0]) for chunks in band_chunks)
    concatenate = np.ma.concatenate if is_masked else np.concatenate
    arrays = (concatenate(chunks) if len(chunks) > 1 else chunks[0] for chunks in band_chunks)
    grid = Grid(*band_chunks[0][0].shape[1:])
    acquisitions = []
    for template in templates:
        cubes = tuple(
            replace(cube, pixels=next(arrays), axes=(0, 1, 2), block_shape=None)
            for cube in template.cubes
        )
        acquisitions.append(replace(template, grid=grid, cubes=cubes))
    scene = match_model(open_imagery(acquisitions, read_options), model)
    return LabellingPass(scene, model).label_to_array()


def check_resemblance(labelling: LabellingPass, scene: Scene, model: Model) -> str | None:
    """Compare the pixels labelled so far with the model's. Raise ModelError or return a warning."""
    if (band_means := labelling.get_band_means()) is not None:
        validate_brightness(scene, model, band_means)
    far_fraction = labelling.get_statistics().far_fraction
    if far_fraction and far_fraction > FAR_FRACTION_WARNING_THRESHOLD:
        return format_far_pixel_warning(f"{far_fraction:.0%}", scene.source)
    return None


@translate_messages  # it runs after `predict` has returned
def _check_cells(scene: Scene, model: Model) -> None:
    """Run `check_resemblance` on cells spread over the grid, since one chunk may be all sea."""
    cells = list_cells_in_sampling_order([scene.grid], 0)
    origins = zip(cells.top[:_MAX_CHECKED_CELLS].tolist(), cells.left.tolist())
    windows = [scene.grid.get_window(top, left, CELL_SIZE, CELL_SIZE) for top, left in origins]
    labelling, checked_count = LabellingPass(scene, model), 0
    for _, labels in labelling.label_windows(windows):
        checked_count += bool(labels.classes.any())
        with contextlib.suppress(ModelError):
            if checked_count >= _MIN_CHECKED_CELLS and not check_resemblance(
                labelling, scene, model
            ):
                return
    if warning := check_resemblance(labelling, scene, model):
        log.warning(warning)
        _forward_warning(warning)


def _forward_warning(message: str) -> None:
    """On a worker of a cluster, whose log the user does not see, also warn the client."""
    if distributed := sys.modules.get("distributed"):
        with contextlib.suppress(ValueError):  # not on a worker
            distributed.get_worker()
            distributed.warn(message)
