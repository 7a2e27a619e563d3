"""Compute, on the workers, what each map contributes to the mosaic's totals and overview."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.batching.executors import BatchExecutor
from rsclass.geo.area import AreaCounts
from rsclass.geo.grid import Grid
from rsclass.maps.classmap import ClassMap
from rsclass.maps.cloud_cover import CloudMask
from rsclass.maps.mosaic_layout import MosaicLayout
from rsclass.maps.mosaic_overlay import (
    Competitor,
    find_covering_window,
    measure_overlap,
    measure_remaining_cloud,
    resample_map,
)
from rsclass.maps.statistics import Extent
from rsclass.options import RunOptions
from rsclass.util.parallel import track_progress

_Task = tuple[ClassMap, CloudMask | None, list[Competitor]]


class Overlay(NamedTuple):
    """One map's part in the mosaic."""

    overlap: AreaCounts | None  # its pixels that other maps hide
    cloud: Extent | None  # its masked cloud that no other map replaces
    overview_tile: tuple[Window, np.ndarray] | None

    def draw(self, overview: np.ndarray, ranks: np.ndarray) -> None:
        """Add the map to `overview`, which already has the upper maps."""
        if self.overview_tile:
            window, values = self.overview_tile
            target = overview[window.toslices()]
            np.copyto(target, values, where=ranks[values] > ranks[target])


def compute_overlays(
    layout: MosaicLayout,
    ranks: np.ndarray,
    overview_grid: Grid | None,
    executor: BatchExecutor,
    run: RunOptions,
) -> Iterator[Overlay]:
    """Yield the overlays from the top of the stack down. `ranks` is from `rank_observations`."""

    def iter_tasks() -> Iterator[_Task]:
        for index in range(len(layout)):
            competitors = [
                Competitor(layout.get_map(other), other < index, layout.get_cloud_mask(other))
                for other in layout.find_competing_maps(index)
            ]
            cloud_mask = layout.get_cloud_mask(index)
            if competitors or cloud_mask or overview_grid:
                yield layout.get_map(index), cloud_mask, competitors

    overlays = executor.map(partial(_compute_overlay, ranks, overview_grid), iter_tasks())
    return track_progress(run, "Mosaicking", len(layout), overlays)


def _compute_overlay(ranks: np.ndarray, overview_grid: Grid | None, task: _Task) -> Overlay:
    class_map, cloud_mask, competitors = task
    overview_tile = None
    if overview_grid and (window := find_covering_window(class_map.grid, overview_grid)):
        overview_tile = window, resample_map(class_map, overview_grid, window)
    cloud = measure_remaining_cloud(cloud_mask, competitors) if cloud_mask else None
    return Overlay(measure_overlap(class_map, competitors, ranks), cloud, overview_tile)
