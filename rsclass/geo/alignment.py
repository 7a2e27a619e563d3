"""Relate the pixel coordinates of two grids in any CRSs."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsclass.geo.grid import Grid
from rsclass.geo.longitudes import LONGITUDE_PERIOD, is_geographic

_LATTICE_SIZE = 33  # points per side at which a grid's extent is sampled
_EPSILON = 1e-3  # pixels


def transform_pixels(
    source: Grid, target: Grid, cols: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Convert pixel coordinates of `source` to `target`. Unprojectable points become NaN.

    A missing CRS is assumed to match, and a missing geotransform is the identity.
    """
    points: Any = cols, rows
    x, y = (source.transform or Affine.identity()) @ points
    with np.errstate(invalid="ignore"):
        if source.crs and target.crs and source.crs != target.crs:
            x, y = _get_transformer(source.crs.wkt, target.crs.wkt).transform(x, y)
        if is_geographic(target):
            west, _, east, _ = target.bounds
            x = x - np.round((x - (west + east) / 2) / LONGITUDE_PERIOD) * LONGITUDE_PERIOD
        cols, rows = ~(target.transform or Affine.identity()) @ (x, y)
    is_finite = np.isfinite(cols) & np.isfinite(rows)
    return np.where(is_finite, cols, np.nan), np.where(is_finite, rows, np.nan)


@lru_cache(maxsize=64)
def _get_transformer(source_wkt: str, target_wkt: str) -> Any:
    from pyproj import Transformer

    return Transformer.from_crs(source_wkt, target_wkt, always_xy=True)


def compute_pixel_bounds(source: Grid, target: Grid) -> tuple[float, float, float, float] | None:
    """Return (left, top, right, bottom) of `source` in pixels of `target`, if it is projectable."""
    steps = np.linspace(0, 1, _LATTICE_SIZE)
    lattice = np.meshgrid(steps * source.width, steps * source.height)
    cols, rows = transform_pixels(source, target, *lattice)
    if np.isnan(cols).all():
        return None
    return np.nanmin(cols), np.nanmin(rows), np.nanmax(cols), np.nanmax(rows)


def compute_footprint(source: Grid, target: Grid) -> Window | None:
    """Return the window of `target` that bounds `source`, or None if they do not overlap."""
    if (bounds := compute_pixel_bounds(source, target)) is None:
        return None
    left, top, right, bottom = _round_bounds(bounds)
    left, top = max(0, left), max(0, top)
    width, height = min(right, target.width) - left, min(bottom, target.height) - top
    return Window(left, top, width, height) if width > 0 and height > 0 else None


def compute_union_grid(reference: Grid, grids: Sequence[Grid]) -> Grid:
    """Extend `reference` by whole pixels until it covers every projectable grid in `grids`."""
    boxes = [compute_pixel_bounds(grid, reference) for grid in (reference, *grids)]
    lefts, tops, rights, bottoms = zip(*map(_round_bounds, filter(None, boxes)))
    left, top = min(lefts), min(tops)
    window = Window(left, top, max(rights) - left, max(bottoms) - top)
    is_unchanged = (window.height, window.width) == reference.shape
    return reference if is_unchanged else reference.crop_to_window(window)


def compute_pixel_size_ratio(source: Grid, target: Grid) -> float:
    """Return the side of the central pixel of `source`, in pixels of `target`."""
    cols, rows = transform_pixels(
        source,
        target,
        source.width / 2 + np.array([0.0, 1, 0]),
        source.height / 2 + np.array([0.0, 0, 1]),
    )
    area = (cols[1] - cols[0]) * (rows[2] - rows[0]) - (cols[2] - cols[0]) * (rows[1] - rows[0])
    return math.sqrt(abs(area))


def _round_bounds(bounds: Sequence[float]) -> list[int]:
    """Return the bounds of the pixels whose centres lie within `bounds`."""
    return [math.ceil(edge - 0.5 - _EPSILON) for edge in bounds]
