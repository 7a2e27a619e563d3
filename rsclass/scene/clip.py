"""Clip a scene to --aoi and --bounds."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsclass.errors import OutsideAreaError, SceneError
from rsclass.geo.rasterize import PolygonMask
from rsclass.io.vector import list_vector_files, read_vectors
from rsclass.options import ReadOptions
from rsclass.scene.base import Block, Scene, Status, WrappedScene
from rsclass.util.in_memory import InMemoryVectors
from rsclass.util.paths import StrPath

log = logging.getLogger("rsclass")

_FULL_COVERAGE_FRACTION = 0.995  # of the requested area; less than this is logged as partial


@dataclass(frozen=True, kw_only=True, eq=False)
class ClippedScene(WrappedScene):
    """A window of the wrapped scene, in which pixels outside `polygons` are OUTSIDE."""

    clip_window: Window
    polygons: PolygonMask | None  # in pixels of the wrapped scene

    def read(self, window: Window) -> Block:
        left, top, width, height = window.flatten()
        source_window = Window(
            left + self.clip_window.col_off, top + self.clip_window.row_off, width, height
        )
        if not self.polygons:
            return self.wrapped.read(source_window)
        is_inside = self.polygons.compute_mask(source_window)
        if not is_inside.any():
            return self.create_empty_block(window, Status.OUTSIDE)
        block = self.wrapped.read(source_window)
        np.putmask(block.status, ~is_inside, Status.OUTSIDE)
        return block


def clip_scene(scene: Scene, options: ReadOptions) -> Scene:
    """Apply --aoi and --bounds to a scene."""
    if options.aoi is None and options.bounds is None:
        return scene
    window, polygons = _find_clip_region(scene, options)
    files, rules = list(scene.files), list(scene.exclusion_rules)
    if options.bounds is not None:
        rules.append("ground outside --bounds")
    if options.aoi is not None:
        files += list_vector_files(options.aoi)
        rules.append(f"ground outside {os.fspath(options.aoi)}")
    is_full_grid = (window.height, window.width) == scene.grid.shape
    block_rows, block_cols = scene.block_shape
    return ClippedScene.from_scene(
        scene,
        grid=scene.grid if is_full_grid else scene.grid.crop_to_window(window),
        block_shape=(min(block_rows, window.height), min(block_cols, window.width)),
        files=tuple(dict.fromkeys(files)),
        exclusion_rules=tuple(rules),
        clip_window=window,
        polygons=polygons,
    )


def read_polygon_mask(path: StrPath, scene: Scene, option: str) -> PolygonMask:
    """Read the polygons in `path`, the value of `option`, and project them to scene pixels."""
    import shapely

    from rsclass.geo.reproject import GeometryProjector

    _get_inverse_transform(scene, option)  # raises without a geotransform
    if scene.grid.crs is None:
        raise SceneError(
            f"{scene.source}: it has no CRS, so {option} {path} cannot be projected onto it. "
            "Assign one with gdal_edit -a_srs."
        )
    features = read_vectors(path, with_fields=False)
    polygons = features.geometries[shapely.get_dimensions(features.geometries) == 2]
    if not len(polygons):
        raise SceneError(f"{path}: {option} needs polygons, and it has none. Buffer its features.")
    projector = GeometryProjector.from_geometries(
        features.file, features.geometries, features.crs, scene.grid
    )
    polygons = projector.project_geometries(polygons)
    missing_crs_remedy = (
        f"{path} has no CRS, so the scene's CRS was assumed. Pass a GeoSeries that has a CRS."
        if isinstance(path, InMemoryVectors)
        else f"{path} has no CRS, so the scene's CRS was assumed. Put its .prj file in the same "
        "directory, or assign a CRS, as with ogr2ogr -a_srs EPSG:4326."
    )
    return PolygonMask(
        shapely.union_all(shapely.buffer(polygons, 0)),  # drops lines left by geometry repair
        bool(shapely.is_empty(polygons).any()),
        PolygonMask.remedy if features.crs else missing_crs_remedy,
    )


def _get_inverse_transform(scene: Scene, option: str) -> Affine:
    if scene.grid.transform is None:
        raise SceneError(
            f"{scene.source}: it has no geotransform, which {option} requires. "
            "Rectify it with gdalwarp first."
        )
    return ~scene.grid.transform


def _find_clip_region(scene: Scene, options: ReadOptions) -> tuple[Window, PolygonMask | None]:
    """Return the bounding window of the requested area, and its polygons unless it fills it."""
    grid, geometry, aoi = scene.grid, None, None
    pixel_bounds: Sequence[float] = (0, 0, grid.width, grid.height)
    if options.bounds is not None:
        inverse_transform = _get_inverse_transform(scene, "--bounds")
        left, bottom, right, top = options.bounds
        map_corners = (left, bottom), (left, top), (right, top), (right, bottom)
        pixel_corners = [inverse_transform @ corner for corner in map_corners]
        xs, ys = zip(*pixel_corners)
        pixel_bounds = min(xs), min(ys), max(xs), max(ys)
        is_rotated = inverse_transform.b or inverse_transform.d
        if is_rotated or options.aoi is not None:
            import shapely

            geometry = shapely.Polygon(pixel_corners)
    if options.aoi is not None:
        aoi = read_polygon_mask(options.aoi, scene, "--aoi")
        geometry = aoi.geometry if geometry is None else aoi.geometry & geometry
    if geometry is not None:
        import shapely

        min_area = _FULL_COVERAGE_FRACTION * geometry.area
        geometry = geometry & shapely.box(0, 0, grid.width, grid.height)
        pixel_bounds = geometry.bounds if geometry.area else (0, 0, 0, 0)
        has_distant_parts = aoi and aoi.has_distant_parts and options.bounds is None
        if geometry.area and (has_distant_parts or geometry.area < min_area):
            log.info("%s covers only part of the area requested.", scene.source)
    # A pixel belongs to the window if its centre does.
    left, top, right, bottom = (
        math.ceil(min(max(edge, 0), size) - 0.5)
        for edge, size in zip(pixel_bounds, (grid.width, grid.height) * 2)
    )
    if right <= left or bottom <= top:
        raise _build_no_overlap_error(scene, options, aoi)
    polygons = None if geometry is None else PolygonMask(geometry)
    return Window(left, top, right - left, bottom - top), polygons


def _build_no_overlap_error(
    scene: Scene, options: ReadOptions, aoi: PolygonMask | None
) -> SceneError:
    option = "--bounds" if options.aoi is None else f"--aoi {os.fspath(options.aoi)}"
    bounds = " ".join(f"{edge:.10g}" for edge in scene.grid.bounds)
    remedy = aoi.remedy if aoi and options.bounds is None else "Give --bounds in the scene's CRS."
    return OutsideAreaError(
        f"{scene.source}: no pixel lies within {option}. The scene covers {bounds} "
        f"in {scene.grid.crs_name}. {remedy}"
    )
