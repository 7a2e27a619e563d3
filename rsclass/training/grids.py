"""Group scenes whose pixels are aligned, so that each group opens the training data once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from rasterio.windows import Window, union

from rsclass.geo.grid import Grid


class GridGroup(NamedTuple):
    grid: Grid  # encloses the scenes
    windows: dict[int, Window]  # of each scene within `grid`, by scene index


def group_aligned_grids(grids: Sequence[Grid]) -> list[GridGroup]:
    """Group the grids that differ only by an offset of complete pixels."""
    members: dict[Hashable, list[int]] = defaultdict(list)
    for index, grid in enumerate(grids):
        members[_compute_alignment_key(grid)].append(index)
    groups = []
    for indices in members.values():
        first = grids[indices[0]]
        windows = [_locate_grid(grids[index], first) for index in indices]
        extent = union(*windows)
        left, top = extent.col_off, extent.row_off
        shifted = (Window(w.col_off - left, w.row_off - top, w.width, w.height) for w in windows)
        grid = first.crop_to_window(extent) if first.transform else first
        groups.append(GridGroup(grid, dict(zip(indices, shifted))))
    return groups


def _compute_alignment_key(grid: Grid) -> Hashable:
    if grid.transform is None:
        return grid.shape
    a, b, _, d, e, _ = grid.transform[:6]
    phase = tuple(round(offset * 100) % 100 for offset in ~grid.transform @ (0, 0))
    return grid.crs and grid.crs.wkt, phase, *(f"{term:.10g}" for term in (a, b, d, e))


def _locate_grid(grid: Grid, origin: Grid) -> Window:
    left, top = 0, 0
    if grid.transform and origin.transform:
        left, top = ~origin.transform @ (grid.transform.c, grid.transform.f)
    return Window(round(left), round(top), grid.width, grid.height)
