"""Find the scenes of a batch that continue each other: those on one pixel grid, of one date."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsclass.geo.area import PixelAreas
from rsclass.scene import Scene

_ALIGNMENT_STEPS = 100  # grids are aligned if their origins agree within 1/100 of a pixel


class Footprint(NamedTuple):
    """A scene's extent in the pixels of an unbounded grid."""

    grid_key: Hashable  # equal for scenes on the same grid, with the same date
    pixel_size: float | None  # metres
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def from_scene(cls, scene: Scene) -> "Footprint | None":
        """Return None for a scene without a map transform."""
        grid = scene.grid
        if not (transform := grid.transform):
            return None
        axes = [float(f"{transform[index]:.12g}") for index in (0, 1, 3, 4)]
        origin = ~Affine(axes[0], axes[1], 0, axes[2], axes[3], 0) @ (transform.c, transform.f)
        (left, col_phase), (top, row_phase) = (
            divmod(round(value * _ALIGNMENT_STEPS), _ALIGNMENT_STEPS) for value in origin
        )
        if max(abs(top), abs(left)) >= 1 << 60:
            return None
        key = grid.crs and grid.crs.wkt, *axes, row_phase, col_phase, scene.date
        return cls(
            key, PixelAreas(grid).pixel_size, top, left, top + grid.height, left + grid.width
        )


class HaloPart(NamedTuple):
    """Pixels of one scene that lie in the halo of another, the target."""

    window: Window  # in the scene that has the pixels
    target: int  # the scene index
    row: int  # of the window's origin, in the target
    col: int


class Adjacency:
    """The footprints of the scenes of a batch, by scene index."""

    def __init__(self) -> None:
        self._scene_count = 0
        # For each grid, five numbers for each scene: its index, top, left, bottom and right.
        self._tables: defaultdict[Hashable, array[int]] = defaultdict(lambda: array("q"))
        self._min_pixel_sizes: dict[Hashable, float] = {}

    def append(self, footprint: Footprint | None) -> None:
        """Add the next scene."""
        if footprint:
            grid_key, pixel_size, *extent = footprint
            if pixel_size:
                previous_size = self._min_pixel_sizes.get(grid_key, pixel_size)
                self._min_pixel_sizes[grid_key] = min(pixel_size, previous_size)
            self._tables[grid_key].extend((self._scene_count, *extent))
        self._scene_count += 1

    def split_by_group(self, group_indices: Sequence[int]) -> dict[int, "Adjacency"]:
        """Return the adjacency within each group. `group_indices` is by scene index."""
        groups: defaultdict[int, Adjacency] = defaultdict(Adjacency)
        for grid_key, table in self._tables.items():
            for start in range(0, len(table), 5):
                group = groups[group_indices[table[start]]]
                group._tables[grid_key].extend(table[start : start + 5])
                group._min_pixel_sizes = self._min_pixel_sizes
        return groups

    def iter_halo_parts(
        self, compute_halo: Callable[[float | None], int]
    ) -> Iterator[tuple[int, list[HaloPart]]]:
        """Yield each scene's index, and its parts that lie in the halo of another scene.

        `compute_halo` converts a pixel size to the halo in pixels. Scenes that overlap by more
        than half are taken for different acquisitions: they get no pixels from each other, and
        those with identical extents get none from any scene.
        """
        for grid_key, flat_table in self._tables.items():
            halo = compute_halo(self._min_pixel_sizes.get(grid_key))
            table = np.array(flat_table).reshape(-1, 5)
            # Unique extents are sorted by their top.
            _, rows, counts = np.unique(table[:, 1:], axis=0, return_index=True, return_counts=True)
            table = table[rows[counts == 1]]
            tops, lefts, bottoms, rights = np.ascontiguousarray(table[:, 1:].T)
            max_height = (bottoms - tops).max(initial=0)
            for index, *extent in map(np.ndarray.tolist, table):
                top, left, bottom, right = extent
                near = slice(*tops.searchsorted((top - halo - max_height, bottom + halo)))
                is_near = (lefts[near] < right + halo) & (rights[near] > left - halo)
                is_near &= bottoms[near] > top - halo
                targets = table[near][is_near].tolist()
                yield index, [part for row in targets for part in _list_parts(extent, row, halo)]


def _list_parts(source: list[int], target_row: list[int], halo: int) -> list[HaloPart]:
    """Return the parts of the extent `source` in the four sides of the target's halo."""
    target, top, left, bottom, right = target_row
    overlap = _intersect(source, target_row[1:])
    if overlap and 2 * _measure_area(overlap) > min(map(_measure_area, (source, target_row[1:]))):
        return []
    sides = (
        [top - halo, left - halo, top, right + halo],
        [bottom, left - halo, bottom + halo, right + halo],
        [top, left - halo, bottom, left],
        [top, right, bottom, right + halo],
    )
    intersections = filter(None, (_intersect(source, side) for side in sides))
    return [
        HaloPart(
            Window(x0 - source[1], y0 - source[0], x1 - x0, y1 - y0), target, y0 - top, x0 - left
        )
        for y0, x0, y1, x1 in intersections
    ]


def _intersect(first: list[int], second: list[int]) -> list[int] | None:
    top, left = max(first[0], second[0]), max(first[1], second[1])
    bottom, right = min(first[2], second[2]), min(first[3], second[3])
    return [top, left, bottom, right] if top < bottom and left < right else None


def _measure_area(extent: list[int]) -> int:
    return (extent[2] - extent[0]) * (extent[3] - extent[1])
