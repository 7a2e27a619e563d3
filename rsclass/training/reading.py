"""Read the band values and the context of labelled pixels."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.features.context import Context
from rsclass.geo.area import PixelAreas
from rsclass.options import RunOptions
from rsclass.sampling.draw import Mapper, apply_scale, gather_scaled_context, get_window_shape
from rsclass.scene import Scene
from rsclass.scene.tiles import limit_thread_count
from rsclass.util.parallel import map_in_threads, track_progress


class _ReadTask(NamedTuple):
    scene: Scene
    rows: np.ndarray
    cols: np.ndarray
    context: Context
    pixel_size: float | None


def read_pixels(
    scenes: Sequence[Scene],
    pixels: np.ndarray,
    context: Context,
    run: RunOptions,
    mapper: Mapper | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each pixel is valid, and its (pixels, bands + context channels) values."""
    tasks, task_indices, max_bytes = [], [], 1
    for in_scene in group_indices(pixels["scene"]):
        scene = scenes[int(pixels["scene"][in_scene[0]])]
        rows, cols = pixels["row"][in_scene], pixels["col"][in_scene]
        height, width = get_window_shape(scene, run.tile_size)
        max_bytes = max(max_bytes, height * width * scene.pixel_bytes)
        pixel_size = PixelAreas(scene.grid).pixel_size
        for indices in group_indices(rows // height * np.int64(scene.grid.width) + cols // width):
            tasks.append(_ReadTask(scene, rows[indices], cols[indices], context, pixel_size))
            task_indices.append(in_scene[indices])
    thread_count = limit_thread_count(run.thread_count, max_bytes)
    results = (mapper or partial(map_in_threads, thread_count=thread_count))(_run_task, tasks)
    is_valid = np.zeros(len(pixels), bool)
    values = np.zeros((len(pixels), len(scenes[0].bands) + context.channel_count), np.float32)
    for (task_is_valid, task_values), indices in zip(
        track_progress(run, "Reading training pixels", len(tasks), results), task_indices
    ):
        is_valid[indices], values[indices[task_is_valid]] = task_is_valid, task_values
    return is_valid, values


def group_indices(keys: np.ndarray) -> list[np.ndarray]:
    order = keys.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _run_task(task: _ReadTask) -> tuple[np.ndarray, np.ndarray]:
    scene, context = task.scene, task.context
    top, left = int(task.rows.min()), int(task.cols.min())
    window = Window(left, top, int(task.cols.max()) + 1 - left, int(task.rows.max()) + 1 - top)
    halo = context.compute_halo(task.pixel_size)
    block = scene.read_with_halo(window, halo)
    rows, cols = task.rows - top + halo, task.cols - left + halo
    is_valid = block.status[rows, cols] == 0
    rows, cols = rows[is_valid], cols[is_valid]
    radius = context.compute_radius(task.pixel_size)
    columns = (
        apply_scale(block.values[:, rows, cols].T, scene.bands),
        gather_scaled_context(block, scene.bands, rows, cols, context, radius),
    )
    return is_valid, np.hstack(columns, dtype=np.float32)
