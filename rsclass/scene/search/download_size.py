"""Estimate how many bytes of a remote scene an area needs."""

from typing import Any

import numpy as np
import shapely

from rsclass.geo.grid import Grid
from rsclass.geo.reproject import GeometryProjector
from rsclass.scene.base import Scene, WrappedScene
from rsclass.scene.raster import RasterScene

_MAX_MEASURED_BLOCKS = 32  # of each raster


def estimate_download_bytes(scene: Scene, area: Any) -> float:
    """Return the stored size of the blocks that intersect `area`, in the rasters that are read."""
    while isinstance(scene, WrappedScene):
        scene = scene.wrapped
    assert isinstance(scene, RasterScene)
    rasters = {scene.contents.layers[band.number - 1].raster for band in scene.bands}
    if scene.is_cloud_masked:
        rasters.update(quality.raster for quality in scene.contents.quality)
    layouts = {raster: (raster.header.grid, raster.header.block_shape) for raster in rasters}
    blocks_by_layout: dict[Any, np.ndarray] = {}
    byte_count = 0.0
    for raster, (grid, block_shape) in layouts.items():
        if (key := (grid.transform, block_shape)) not in blocks_by_layout:
            blocks_by_layout[key] = _list_blocks(grid, block_shape, area)
        blocks = blocks_by_layout[key]
        if len(sample := blocks[:: len(blocks) // _MAX_MEASURED_BLOCKS + 1]):
            byte_count += raster.measure_blocks(sample.tolist()) * len(blocks) / len(sample)
    return byte_count


def _list_blocks(grid: Grid, block_shape: tuple[int, int], area: Any) -> np.ndarray:
    """Return the (row, column) index of each block that intersects `area`."""
    region = GeometryProjector("--aoi", "EPSG:4326", grid).project_geometries(np.array([area]))[0]
    shapely.prepare(region)
    rows, cols = block_shape
    top, left = np.mgrid[: grid.height : rows, : grid.width : cols]
    return np.argwhere(shapely.intersects(region, shapely.box(left, top, left + cols, top + rows)))
