"""Choose the grid of a composite."""

import math
import os
from collections import Counter
from collections.abc import Sequence

from rasterio.windows import Window

from rsclass.errors import OutsideAreaError, SceneError
from rsclass.geo.alignment import compute_pixel_size_ratio, compute_union_grid
from rsclass.geo.grid import Grid
from rsclass.io.metadata import validate_grid_size
from rsclass.scene.base import Scene
from rsclass.scene.clip import read_polygon_mask
from rsclass.util.paths import StrPath

_RESOLUTION_TOLERANCE = 1.2  # pixel sizes within this factor of the finest count as equal
# A grid with more pixels than this is rejected if its scenes cover less than the fraction.
_MAX_SPARSE_PIXELS, _MIN_COVERED_FRACTION = 10**9, 0.01


def select_scenes_in_aoi(scenes: Sequence[Scene], aoi: StrPath) -> list[Scene]:
    """Return the scenes that overlap `aoi`, so that distant ones do not determine the CRS."""
    overlaps: dict[tuple[object, ...], bool] = {}
    selected = []
    for scene in scenes:
        grid = scene.grid
        if (key := (grid.crs, grid.transform, grid.shape)) not in overlaps:
            polygons = read_polygon_mask(os.fspath(aoi), scene, "--aoi")
            overlaps[key] = polygons.clip_to_window(Window(0, 0, grid.width, grid.height)).area > 0
        if overlaps[key]:
            selected.append(scene)
    if not selected:
        raise OutsideAreaError(
            f"None of the {len(scenes)} scenes overlaps --aoi {os.fspath(aoi)}. {polygons.remedy}"
        )
    return selected


def select_reference_scene(scenes: Sequence[Scene]) -> Scene:
    """Return the scene whose pixels the composite adopts: the finest, in the most common CRS."""
    georeferenced = [scene for scene in scenes if scene.grid.transform]
    if not georeferenced:
        return scenes[0]
    candidates = [scene for scene in georeferenced if scene.grid.crs] or georeferenced
    sizes = [compute_pixel_size_ratio(scene.grid, candidates[0].grid) for scene in candidates]
    for scene, size in zip(candidates, sizes):
        if not (math.isfinite(size) and size > 0):
            raise SceneError(
                f"{scene.source} cannot be projected to the CRS of {candidates[0].source}. "
                "Select an area with --aoi, or use `rsclass batch` to map each scene."
            )
    max_size = _RESOLUTION_TOLERANCE * min(sizes)
    finest = [scene for scene, size in zip(candidates, sizes) if size <= max_size]
    crs_counts = Counter(scene.grid.crs for scene in finest)
    return max(finest, key=lambda scene: crs_counts[scene.grid.crs])


def compute_composite_grid(reference: Scene, scenes: Sequence[Scene], is_clipped: bool) -> Grid:
    """Return the grid of `reference`, extended to cover all georeferenced scenes."""
    if reference.grid.transform is None:
        return reference.grid
    grids = [scene.grid for scene in scenes if scene.grid.transform]
    grid = compute_union_grid(reference.grid, grids)
    if is_clipped:
        return grid
    if grid.pixel_count > _MAX_SPARSE_PIXELS:
        covered = sum(g.pixel_count * compute_pixel_size_ratio(g, grid) ** 2 for g in grids)
        if not covered > _MIN_COVERED_FRACTION * grid.pixel_count:
            raise SceneError(
                f"The {len(scenes)} scenes are far apart: they cover under 1% of the {grid.width} "
                f"x {grid.height} pixels that bound them. Select an area with --aoi, or use "
                "`rsclass batch` to map each scene."
            )
    validate_grid_size("The composite", *grid.shape)
    return grid
