"""Open the two sides of a change map, and put them on one grid."""

import datetime
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rsclass.bands.band import ROLE_SUBSTITUTES
from rsclass.errors import OptionError, SceneError
from rsclass.geo.alignment import compute_footprint, compute_pixel_size_ratio
from rsclass.options import Options
from rsclass.pipeline.sources import open_scene_or_composite, open_single_scene
from rsclass.scene import Scene
from rsclass.scene.reproject import reproject_scene

log = logging.getLogger("rsclass")

_DATE_RANGE = re.compile(r"\d{4}[\dTZ:+-]*/\d{4}[\dTZ:+-]*")
_MAX_COMPARED_BAND_COUNT = 10
# These show the atmosphere more than the ground.
_ATMOSPHERIC_ROLES = ("coastal", "watervapour", "cirrus")
_MAX_SAME_SEASON_DAYS = 60
_DAYS_PER_YEAR = 365


def open_sides(before: Any, after: Any, options: Options) -> list[Scene]:
    """Open each side: one scene, the composite of several, or that of a search for its dates."""
    read = options.read
    if not (_is_date_range(before) or _is_date_range(after)):
        return [open_scene_or_composite(source, read) for source in (before, after)]
    if read.aoi is None:
        dates = before if _is_date_range(before) else after
        raise OptionError(f"{dates}: no such file. To search for these dates, add --aoi.")
    return [
        open_single_scene(None, replace(read, dates=source), run=options.run)
        if _is_date_range(source)
        else open_scene_or_composite(source, read.without_search())
        for source in (before, after)
    ]


def _is_date_range(source: Any) -> bool:
    """Return whether `source` is START/END. One period, such as 2023, may be a mistyped path."""
    return bool(
        isinstance(source, str) and _DATE_RANGE.fullmatch(source) and not os.path.lexists(source)
    )


def align_scenes(before: Scene, after: Scene) -> tuple[list[Scene], str]:
    """Return both scenes on their overlap, in the grid with larger pixels, and a description."""
    if before.grid == after.grid:
        return [before, after], ""
    if (before.grid.crs is None) != (after.grid.crs is None):
        missing, other = (before, after) if before.grid.crs is None else (after, before)
        raise SceneError(
            f"{missing.source} has no CRS, so it cannot be aligned with {other.source}, which is "
            f"in {other.grid.crs_name}. Georeference it."
        )
    if before.grid.transform is None or after.grid.transform is None:
        return [reproject_scene(before, after.grid), after], ""
    is_before_coarser = compute_pixel_size_ratio(before.grid, after.grid) > 1.01
    reference, other = (before, after) if is_before_coarser else (after, before)
    if (window := compute_footprint(other.grid, reference.grid)) is None:
        raise SceneError(
            f"{before.source} and {after.source} do not overlap; expected two dates of one area."
        )
    grid = reference.grid.crop_to_window(window)
    description = (
        f"The grids differ, so both dates are compared on the grid of {reference.name}, "
        f"over the {grid.width} x {grid.height} pixels where they overlap."
    )
    log.info(description)
    return [reproject_scene(scene, grid) for scene in (before, after)], description


def pair_bands(scenes: Sequence[Scene]) -> list[list[int]]:
    """Return each scene's indices of the bands to compare.

    They are the roles that both have, or the same positions if the scenes have the same bands.
    """
    before, after = (_index_roles(scene) for scene in scenes)
    pairs = [(before[role], after[role]) for role in before if role in after]
    labels = [[band.label for band in scene.bands] for scene in scenes]
    if len(pairs) < 2 and labels[0] == labels[1]:
        pairs = [(index, index) for index in range(len(labels[0]))]
    if not pairs:
        raise SceneError(
            f"{scenes[0].source} ({', '.join(labels[0][:8])}) and {scenes[1].source} "
            f"({', '.join(labels[1][:8])}) have no band in common. Specify --band-names."
        )
    count = min(len(pairs), _MAX_COMPARED_BAND_COUNT)
    pairs = [pairs[(2 * index + 1) * len(pairs) // (2 * count)] for index in range(count)]
    return [list(indices) for indices in zip(*pairs)]


def _index_roles(scene: Scene) -> dict[str, int]:
    indices = {
        band.role: index
        for index, band in enumerate(scene.bands)
        if band.role and band.role not in _ATMOSPHERIC_ROLES
    }
    for role, substitute in ROLE_SUBSTITUTES.items():
        if role not in indices and substitute in indices:
            indices[role] = indices.pop(substitute)
    return indices


def check_dates(before: Scene, after: Scene) -> list[str]:
    """Log and return a warning for dates in reverse order, and for different seasons."""
    if not (before.date and after.date):
        return []
    warnings = []
    first, second = (datetime.date.fromisoformat(date) for date in (before.date, after.date))
    if first > second:
        warnings.append(f"The first date, {first}, is later than the second, {second}.")
    day_count = abs(first.timetuple().tm_yday - second.timetuple().tm_yday)
    if (day_count := min(day_count, _DAYS_PER_YEAR - day_count)) > _MAX_SAME_SEASON_DAYS:
        warnings.append(
            f"The seasons differ: {first} and {second} are {day_count} days apart in the year, "
            "so leaf fall, crops and snow can appear as change."
        )
    for warning in warnings:
        log.warning(warning)
    return warnings
