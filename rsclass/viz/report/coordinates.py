"""The data from which the page computes the coordinates of a point on the map."""

import math
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.warp import transform

from rsclass.io.gdal_errors import CPLE_BaseError
from rsclass.viz.view import MapView

_LATTICE_SIZE = 25  # points per side; interpolation errs by about 1 m on a Landsat scene
_METRES_PER_DEGREE = 111_000


def describe_coordinates(view: MapView, image_width: int) -> dict[str, Any]:
    """Return the page's `coordinates`. Its transform takes fractions of the image's size."""
    grid = view.grid
    to_pixels = ~view.pixel_to_display @ Affine.scale(view.width, view.height)
    if grid.transform is None or grid.transform.is_degenerate or grid.transform.is_identity:
        return {"type": "pixel", "transform": to_pixels[:6]}
    to_crs, crs = grid.transform @ to_pixels, grid.crs
    is_degrees = crs and crs.is_geographic and crs.units_factor[0].lower() == "degree"
    return {
        "type": "degree" if is_degrees else "projected",
        "transform": to_crs[:6],
        "decimals": _count_decimals(math.hypot(to_crs.a, to_crs.d) / image_width),
        "degreeDecimals": _count_decimals(view.width / image_width / _METRES_PER_DEGREE),
        "normals": _compute_normals(crs, to_crs) if crs and not is_degrees else None,
    }


def _count_decimals(step: float) -> int:
    """Return the number of decimals that resolves `step`."""
    return min(9, max(0, math.ceil(-math.log10(step))))


def _compute_normals(crs: CRS, to_crs: Affine) -> list[Any] | None:
    """Return WGS 84 surface normals by row and column, or None if some point is off the globe."""
    fractions = np.linspace(0, 1, _LATTICE_SIZE)
    xs, ys = zip(*(to_crs @ (x, y) for y in fractions for x in fractions))
    try:
        radians = np.radians(transform(crs, "EPSG:4326", xs, ys))
    except (CPLE_BaseError, CRSError):
        return None
    if not np.isfinite(radians).all():
        return None
    longitudes, latitudes = radians.reshape(2, _LATTICE_SIZE, _LATTICE_SIZE)
    radii = np.cos(latitudes)
    normals = np.dstack([radii * np.cos(longitudes), radii * np.sin(longitudes), np.sin(latitudes)])
    return list(normals.round(9).tolist())
