"""Reconcile the two longitude conventions, -180 to 180 and 0 to 360."""

import math
from dataclasses import replace

from affine import Affine

from rsclass.geo.grid import Grid

LONGITUDE_PERIOD = 360


def is_geographic(grid: Grid) -> bool:
    return bool(grid.crs and grid.transform and grid.crs.is_geographic)


def find_longitude_shifts(
    west: float, east: float, target_west: float, target_east: float
) -> range:
    """Return the multiples of 360 degrees that shift an interval to overlap the target interval."""
    start = math.floor((target_west - east) / LONGITUDE_PERIOD) + 1
    stop = math.ceil((target_east - west) / LONGITUDE_PERIOD)
    # Coordinates that are wrongly declared as degrees would give thousands of shifts.
    start, stop = max(start, -2), min(stop, 3)
    return range(start * LONGITUDE_PERIOD, stop * LONGITUDE_PERIOD, LONGITUDE_PERIOD)


def list_shifted_grids(source: Grid, target: Grid) -> list[Grid]:
    """Return `source` shifted into each longitude range in which `target` may sample it."""
    if not (is_geographic(source) and source.transform and target.crs and target.transform):
        return [source]
    intervals = [target.bounds[::2]] if is_geographic(target) else []
    if source.crs != target.crs:
        intervals.append((-180, 180))
    west, _, east, _ = source.bounds
    shifts = {shift for ends in intervals for shift in find_longitude_shifts(west, east, *ends)}
    return [
        replace(source, transform=Affine.translation(shift, 0) @ source.transform)
        for shift in sorted(shifts or {0}, key=abs)
    ]
