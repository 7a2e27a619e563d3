"""Exclude the pixels of a scene that each --mask covers."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.geo.longitudes import (
    LONGITUDE_PERIOD,
    find_longitude_shifts,
    is_geographic,
    list_shifted_grids,
)
from rsclass.geo.rasterize import PolygonMask
from rsclass.io.paths import Location
from rsclass.io.raster import Raster, WarpedRaster
from rsclass.io.resample import MASK_BAND, ResampledBands, compute_pixel_transform
from rsclass.io.tile_cache import TileCache
from rsclass.io.vector import is_vector_file, list_vector_files
from rsclass.scene.arrays.temporary_raster import TemporaryRaster
from rsclass.scene.base import Block, Scene, Status, WrappedScene
from rsclass.scene.clip import read_polygon_mask
from rsclass.scene.raster import RasterReader
from rsclass.util.in_memory import InMemoryVectors, is_data_array
from rsclass.util.paths import StrPath

log = logging.getLogger("rsclass")

_NO_OVERLAP_WARNING = "%s does not overlap %s, so it masks nothing there. %s"


@dataclass(frozen=True)
class RasterMask:
    """The non-zero pixels of a raster, on the grid of a scene."""

    reader: RasterReader

    def compute_mask(self, window: Window) -> np.ndarray:
        header = self.reader.bands.raster.header
        values = np.empty((1, window.height, window.width), header.dtypes[0])
        is_missing = self.reader.read(window, values)
        is_covered = (values[0] != 0) & ~np.isnan(values[0])
        if header.nodata[0] is not None:
            is_covered &= values[0] != header.nodata[0]
        return is_covered if is_missing is None else is_covered & ~is_missing


@dataclass(frozen=True, kw_only=True, eq=False)
class MaskedScene(WrappedScene):
    """A scene in which the pixels under `masks` are MASKED, unless they are NODATA."""

    masks: tuple[PolygonMask | RasterMask, ...]
    # Referenced so that a TemporaryRaster is not deleted. They may be signed URLs.
    sources: tuple[StrPath, ...] = field(repr=False)

    def read(self, window: Window) -> Block:
        block = self.wrapped.read(window)
        for mask in self.masks:
            is_masked = mask.compute_mask(window) & (block.status != Status.NODATA.value)
            np.putmask(block.status, is_masked, Status.MASKED)
        return block


def apply_masks(scene: Scene, sources: Sequence[Any]) -> Scene:
    """Mask a scene with each of the rasters or vectors in `sources`."""
    if not sources:
        return scene
    paths = tuple(TemporaryRaster(mask) if is_data_array(mask) else mask for mask in sources)
    masks: list[PolygonMask | RasterMask] = []
    files, rules = list(scene.files), list(scene.exclusion_rules)
    for path in paths:
        location = Location.from_path(os.fspath(path))
        if isinstance(path, InMemoryVectors) or is_vector_file(location.label):
            masks.append(_read_vector_mask(scene, path))
            files += list_vector_files(path)
        else:
            raster = Raster(location)
            masks += _open_raster_masks(scene, raster)
            files += raster.header.files
        rules.append(f"ground under {location.label}")
    return MaskedScene.from_scene(
        scene,
        files=tuple(dict.fromkeys(files)),
        exclusion_rules=tuple(rules),
        masks=tuple(masks),
        sources=paths,
    )


def _read_vector_mask(scene: Scene, path: StrPath) -> PolygonMask:
    polygons = read_polygon_mask(path, scene, "--mask")
    if not polygons.clip_to_window(Window(0, 0, scene.grid.width, scene.grid.height)).area:
        log.warning(_NO_OVERLAP_WARNING, path, scene.source, polygons.remedy)
    return polygons


def _open_raster_masks(scene: Scene, raster: Raster) -> list[RasterMask]:
    """Return a mask for each shift of the raster by 360 degrees that reaches the scene."""
    path, header = raster.label, raster.header
    if len(header.bands) != 1:
        raise SceneError(f"{path}: --mask has {len(header.bands)} bands; expected one band.")
    if header.nodata[0] and math.isfinite(header.nodata[0]):
        log.info("%s: %g is its nodata value, which masks nothing.", path, header.nodata[0])
    if not _may_overlap(header.grid, scene.grid):
        log.warning(_NO_OVERLAP_WARNING, path, scene.source, PolygonMask.remedy)
    shifted_grids = list_shifted_grids(header.grid, scene.grid)
    return [_resample_mask(raster.with_grid(grid), scene.grid) for grid in shifted_grids]


def _resample_mask(raster: Raster, grid: Grid) -> RasterMask:
    mask_grid = raster.header.grid
    mapping = compute_pixel_transform(mask_grid, grid)
    if _are_georeferenced(mask_grid, grid) and (mapping is None or mapping.a > 2):
        raster = WarpedRaster(raster, grid)
    elif mapping is None:
        raise SceneError(
            f"{raster.label}: --mask is {mask_grid.width} x {mask_grid.height} pixels and the "
            f"scene is {grid.width} x {grid.height}. Use the same size, or georeference both."
        )
    # Warping has already set the pixels under the mask band to zero.
    needs_mask_band = raster.header.has_mask and not isinstance(raster, WarpedRaster)
    mask_band = ResampledBands(raster, [MASK_BAND], grid, TileCache()) if needs_mask_band else None
    return RasterMask(RasterReader(ResampledBands(raster, [1], grid, TileCache()), mask_band))


def _are_georeferenced(*grids: Grid) -> bool:
    return all(grid.crs and grid.transform for grid in grids)


def _may_overlap(mask_grid: Grid, scene_grid: Grid) -> bool:
    """Return False only if the bounding boxes are known to be disjoint."""
    from rasterio.warp import transform_bounds

    if not _are_georeferenced(mask_grid, scene_grid):
        return True
    west, south, east, north = transform_bounds(scene_grid.crs, mask_grid.crs, *scene_grid.bounds)
    left, bottom, right, top = mask_grid.bounds
    if not math.isfinite(west + south + east + north):
        return True
    if is_geographic(mask_grid):
        unwrapped_east = east + LONGITUDE_PERIOD if east < west else east
        overlaps_in_x = bool(find_longitude_shifts(left, right, west, unwrapped_east))
    else:
        overlaps_in_x = left < east and west < right
    return overlaps_in_x and bottom < north and south < top
