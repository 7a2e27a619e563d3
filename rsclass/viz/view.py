"""The transform from a grid to the display: north up, in ground proportions, at a known scale."""

import math
from dataclasses import dataclass

import numpy as np
from affine import Affine
from PIL import Image
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.warp import transform

from rsclass.geo.grid import Grid
from rsclass.io.gdal_errors import CPLE_BaseError

_GEOCENTRIC_CRS = "+proj=geocent +ellps=WGS84"
_SCALE_TOLERANCE = 0.03  # maximum relative variation of a scale that counts as uniform


@dataclass(frozen=True)
class MapView:
    """A grid in display coordinates, whose unit is the ground metre if `has_scale`."""

    grid: Grid
    pixel_to_display: Affine  # y increases downward; the bounding box starts at the origin
    width: float
    height: float
    has_scale: bool = False
    has_uniform_scale: bool = True  # False if the scale is accurate only near the centre
    north_angle: float | None = None  # degrees clockwise from the top of the display

    @classmethod
    def from_grid(cls, grid: Grid) -> "MapView":
        axes = _compute_ground_axes(grid)
        x_scale, y_scale = (1.0, 1.0) if axes is None else np.linalg.norm(axes[0], axis=1)
        to_display = Affine.identity()
        if grid.transform and not grid.transform.is_degenerate:
            to_display = Affine.scale(x_scale, -y_scale) @ grid.transform
        xs, ys = zip(*(to_display @ (x, y) for x in (0, grid.width) for y in (0, grid.height)))
        to_display = Affine.translation(-min(xs), -min(ys)) @ to_display
        width, height = max(xs) - min(xs), max(ys) - min(ys)
        if axes is None:
            return cls(grid, to_display, width, height)
        scale_variation = np.linalg.norm(axes[:, 0], axis=1) / x_scale - 1
        is_uniform = bool((np.abs(scale_variation) < _SCALE_TOLERANCE).all())
        # Projected onto the map plane, the Earth's axis points along the meridian.
        north = np.linalg.lstsq(axes[0].T, (0, 0, 1))[0] * (x_scale, y_scale)
        north_angle = math.degrees(math.atan2(*north)) if np.abs(north).max() > 1e-4 else None
        return cls(grid, to_display, width, height, True, is_uniform, north_angle)

    def fit_size(self, max_size: int) -> tuple[int, int]:
        """Return the image width and height whose longer side is `max_size` pixels."""
        zoom = max_size / max(self.width, self.height)
        return max(1, round(self.width * zoom)), max(1, round(self.height * zoom))

    def render_pixels(self, pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Resample uint8 `pixels`, which cover the grid at any resolution, to an image of `size`.

        The result is 0 outside the grid.
        """
        row_count, column_count = pixels.shape[:2]
        image_to_pixels = (
            Affine.scale(column_count / self.grid.width, row_count / self.grid.height)
            @ ~self.pixel_to_display
            @ Affine.scale(self.width / size[0], self.height / size[1])
        )
        image = Image.fromarray(pixels)
        return np.asarray(image.transform(size, Image.Transform.AFFINE, image_to_pixels[:6]))


def _compute_ground_axes(grid: Grid) -> np.ndarray | None:
    """Return the CRS's x and y unit vectors in geocentric metres, with shape (point, axis, xyz).

    Point 0 is the grid's centre; the others are halfway from there to each edge. Return None if
    the grid has no known ground scale.
    """
    if grid.crs is None or grid.transform is None or grid.transform.is_degenerate:
        return None
    left, bottom, right, top = grid.bounds
    fractions = np.array([(2, 2), (1, 2), (3, 2), (2, 1), (2, 3)]) / 4
    origins = (left, bottom) + fractions * (right - left, top - bottom)
    step = min(grid.resolution) / 10
    points = (origins[:, None] + np.array([(0, 0), (step, 0), (0, step)])).reshape(-1, 2)
    try:
        geocentric_crs = CRS.from_proj4(_GEOCENTRIC_CRS)
        xyz = np.transpose(transform(grid.crs, geocentric_crs, *points.T, np.zeros(len(points))))
    except (CPLE_BaseError, CRSError):
        # An engineering CRS has a linear unit, but no position on the globe.
        unit, metres_per_unit = grid.crs.units_factor
        has_unit = grid.crs.wkt.startswith(("LOCAL_CS", "ENGCRS")) and unit != "unknown"
        return np.eye(2, 3)[None] * metres_per_unit if has_unit else None
    xyz = xyz.reshape(len(origins), 3, 3)
    with np.errstate(invalid="ignore"):
        axes: np.ndarray = (xyz[:, 1:] - xyz[:, :1]) / step
    return axes if np.isfinite(axes[0]).all() and axes[0].any(axis=1).all() else None
