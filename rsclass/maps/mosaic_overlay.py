"""Resample a map onto another grid, in any CRS, and measure the overlap between maps."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio import warp
from rasterio.windows import Window, intersect, union

from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.geo.grid import MAP_TILE_SIZE, Grid
from rsclass.io.gdal_errors import CPLE_BaseError
from rsclass.io.resample import compute_pixel_transform
from rsclass.maps.classmap import ClassMap
from rsclass.maps.cloud_cover import CloudMask
from rsclass.maps.statistics import SQUARE_METRES_PER_HECTARE, Extent

_WINDOW_SHAPE = 2 * MAP_TILE_SIZE, 32 * MAP_TILE_SIZE
# Bounds with a larger span cannot be transformed reliably to another CRS.
_MAX_SPAN_DEGREES, _MAX_SPAN_METRES = 30, 3e6


class Competitor(NamedTuple):
    """A map that overlaps another."""

    class_map: ClassMap
    is_upper: bool  # whether it is higher in the stack than the other
    cloud_mask: CloudMask | None


def resample_map(class_map: ClassMap | CloudMask, grid: Grid, window: Window) -> np.ndarray:
    """Return the map's values at the pixel centres of a window of `grid`; 0 outside the map."""
    source, target = class_map.grid, grid.crop_to_window(window)
    if to_source := compute_pixel_transform(source, target):
        rows = (np.arange(target.height) + 0.5) * to_source.e + to_source.f
        columns = (np.arange(target.width) + 0.5) * to_source.a + to_source.c
        return _sample_map(class_map, rows, columns)
    values = np.zeros(target.shape, np.uint8)
    if source_window := find_covering_window(target, source):
        # Decimate a finer source to about twice the resolution of the target.
        step = max(
            1, math.isqrt(source_window.height * source_window.width // target.pixel_count) // 2
        )
        rows, columns = (
            np.arange(start, stop, step) + step // 2 for start, stop in source_window.toranges()
        )
        warp.reproject(
            _sample_map(class_map, rows, columns),
            values,
            src_transform=source.crop_to_window(source_window).transform @ Affine.scale(step),
            src_crs=source.crs,
            dst_transform=target.transform,
            dst_crs=target.crs,
        )
    return values


def find_covering_window(source: Grid, target: Grid) -> Window | None:
    """Return a window of `target` that contains every pixel whose centre is within `source`."""
    assert source.crs and target.transform
    full_window, margin = Window(0, 0, target.width, target.height), 0
    left, bottom, right, top = source.bounds
    if source.crs is not target.crs:
        max_span = _MAX_SPAN_DEGREES if source.crs.is_geographic else _MAX_SPAN_METRES
        if max(right - left, top - bottom) > max_span:
            return full_window
        try:
            left, bottom, right, top = warp.transform_bounds(source.crs, target.crs, *source.bounds)
        except CPLE_BaseError:
            return None
        if not math.isfinite(left + bottom + right + top) or left > right:  # spans the antimeridian
            return full_window
        margin = 1
    to_pixels = ~target.transform
    columns, rows = zip(*(to_pixels @ (x, y) for x in (left, right) for y in (bottom, top)))
    column_start, row_start = (max(0, round(min(ends) - 1e-3) - margin) for ends in (columns, rows))
    width = min(target.width, round(max(columns) + 1e-3) + margin) - column_start
    height = min(target.height, round(max(rows) + 1e-3) + margin) - row_start
    return Window(column_start, row_start, width, height) if width > 0 and height > 0 else None


def rank_observations(obscuring_values: list[int]) -> np.ndarray:
    """Return the rank of each class value: 0 for nodata, 1 for cloud or shadow, 2 for ground."""
    ranks = np.full(256, 2, np.uint8)
    ranks[obscuring_values], ranks[0] = 1, 0
    return ranks


def measure_overlap(
    class_map: ClassMap, competitors: Sequence[Competitor], ranks: np.ndarray
) -> AreaCounts | None:
    """Count, by class, the pixels that `competitors` hide. Return None if none intersects.

    A pixel is hidden by one of a higher rank, or by one of the same rank in an upper map.
    """
    grid = class_map.grid
    footprints = [
        (competitor, footprint)
        for competitor in competitors
        if (footprint := find_covering_window(competitor.class_map.grid, grid))
    ]
    if not footprints:
        return None
    areas, overlap = PixelAreas(grid), AreaCounts()
    for tile in grid.iter_windows(*_WINDOW_SHAPE):
        intersections = [
            (competitor, tile.intersection(footprint))
            for competitor, footprint in footprints
            if intersect(tile, footprint)
        ]
        if not intersections:
            continue
        window = union(*(part for _, part in intersections)).round_offsets().round_lengths()
        values = class_map.read(window)
        visible_ranks = ranks[values]  # set to 0 where hidden
        for (other_map, is_upper, _), part in intersections:
            top, left = part.row_off - window.row_off, part.col_off - window.col_off
            part_ranks = visible_ranks[top : top + part.height, left : left + part.width]
            if part_ranks.any() if is_upper else (part_ranks == 1).any():
                other_ranks = ranks[resample_map(other_map, grid, part)]
                part_ranks *= other_ranks < part_ranks if is_upper else other_ranks <= part_ranks
        overlap.add(areas.measure_codes(window, values * (visible_ranks == 0)))
    return overlap


def measure_remaining_cloud(mask: CloudMask, competitors: Sequence[Competitor]) -> Extent:
    """Measure the masked cloud where no competitor has a class, and no upper one has cloud."""
    grid = mask.grid
    window = Window(0, 0, grid.width, grid.height)
    cells = mask.read(window)
    remaining = cells.copy()
    for other_map, is_upper, other_mask in competitors:
        for raster in (other_map, other_mask if is_upper else None):
            if raster and remaining.any() and (part := find_covering_window(raster.grid, grid)):
                remaining[part.toslices()] *= resample_map(raster, grid, part) == 0
    if not remaining.any():
        return Extent(0, 0.0)
    # The coarse cells give the fraction that remains, and the exact count gives the total.
    pixel_count = mask.cloud_pixel_count * int(remaining.sum()) / int(cells.sum())
    counts = PixelAreas(grid).measure_codes(window, remaining)
    pixel_area = counts.area[1] / counts.pixels[1] * grid.pixel_count / mask.map_grid.pixel_count
    return Extent(round(pixel_count), float(pixel_count * pixel_area / SQUARE_METRES_PER_HECTARE))


def _sample_map(
    class_map: ClassMap | CloudMask, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return the values at ascending pixel coordinates, reading one row of tiles at a time."""
    grid, values = class_map.grid, np.zeros((len(rows), len(columns)), np.uint8)
    rows, columns = (np.floor(coordinates + 1e-6).astype(int) for coordinates in (rows, columns))
    first, last = columns.searchsorted([0, grid.width])
    if first == last:
        return values
    left, width = int(columns[first]), int(columns[last - 1] - columns[first]) + 1
    for top in range(
        max(0, rows[0]) // MAP_TILE_SIZE * MAP_TILE_SIZE,
        min(grid.height, rows[-1] + 1),
        MAP_TILE_SIZE,
    ):
        window = grid.get_window(top, left, MAP_TILE_SIZE, width)
        start, stop = rows.searchsorted([top, top + window.height])
        if start < stop:
            stripe = class_map.read(window).take(rows[start:stop] - top, 0)
            values[start:stop, first:last] = stripe.take(columns[first:last] - left, 1)
    return values
