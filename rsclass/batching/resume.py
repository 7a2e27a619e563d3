"""Check whether the outputs of earlier runs are intact, modified or corrupt.

`digests` contains every digest that the batch has recorded for the files in question.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsclass.errors import OutputError, SceneError
from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.geo.grid import MAP_TILE_SIZE, Grid
from rsclass.io.manifest import compute_file_digest
from rsclass.io.paths import Location
from rsclass.io.raster import Raster
from rsclass.maps.classmap import ClassMap


class MapContents(NamedTuple):
    """The properties of a map on which the batch's tables depend."""

    shape: tuple[int, int]
    pixel_counts: list[int]  # for the class values 1 to 255

    @classmethod
    def from_counts(cls, grid: Grid, pixel_counts: np.ndarray) -> "MapContents":
        return cls(grid.shape, pixel_counts[1:].tolist())


def is_map_intact(task: tuple[Path, str, MapContents]) -> bool:
    """Return whether a map has a recorded digest or, as with added overviews, the same contents."""
    path, digests, expected_contents = task
    return compute_file_digest(path) in digests or _read_contents(path) == expected_contents


def validate_unmodified(paths: Iterable[Path], digests: str) -> None:
    """Reject any file that the user modified or created. A corrupt map may be replaced."""
    for path in filter(os.path.isfile, paths):
        if not os.path.getsize(path):  # as after a power failure
            continue
        if compute_file_digest(path) not in digests and (
            path.suffix != ".tif" or _read_contents(path)
        ):
            is_gis_editable = path.suffix in (".vrt", ".xml")
            hint = " (a GIS that adds statistics modifies it)" if is_gis_editable else ""
            raise OutputError(
                f"{path} is not as the batch wrote it{hint}, and would be replaced. Rename or "
                "delete it to have it regenerated, or pass --overwrite to restart the batch."
            )


def _read_contents(path: Path) -> MapContents | None:
    """Return None if a block is corrupt. A raster that is not one uint8 band has zero counts."""
    # Not `open_map`: an image that it rejects must not be treated as a corrupt map and replaced.
    raster, counts = Raster(Location.from_path(os.fspath(path))), AreaCounts()
    try:
        class_map = ClassMap.from_raster(path, raster)
        areas = PixelAreas(Grid(*class_map.grid.shape))
        for window in class_map.grid.iter_windows(MAP_TILE_SIZE, 32 * MAP_TILE_SIZE):
            values = class_map.read_raw(window)
            if raster.header.dtypes == (np.uint8,):
                counts.add(areas.measure_codes(window, values))
    except SceneError:
        return None
    return MapContents.from_counts(class_map.grid, counts.pixels)
