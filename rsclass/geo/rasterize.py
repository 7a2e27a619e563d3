"""Rasterise geometries that are in the pixel coordinates of a grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from affine import Affine
from rasterio.windows import Window

CENTRE_OFFSET = 1e-7  # pixels; assigns a pixel centre on a shared edge to one polygon only


@dataclass(frozen=True)
class PolygonMask:
    """The polygons of --aoi or --mask, in the pixel coordinates of the unclipped scene."""

    geometry: Any
    has_distant_parts: bool = False  # polygons far from the scene were dropped
    remedy: str = "Check its CRS."  # for the message when it does not overlap the scene

    def compute_mask(self, window: Window) -> np.ndarray:
        """Return True for each pixel of `window` whose centre is inside the polygons."""
        from rasterio.features import geometry_mask
        from shapely import get_parts

        left, top, width, height = window.flatten()
        clipped = self.clip_to_window(window)
        if not 0 < clipped.area < width * height:
            return np.full((height, width), clipped.area > 0)
        transform = Affine.translation(left + CENTRE_OFFSET, top + CENTRE_OFFSET)
        parts = [part for part in get_parts(clipped) if part.area]
        return geometry_mask(parts, (height, width), transform, invert=True)

    def clip_to_window(self, window: Window) -> Any:
        import shapely

        left, top, width, height = window.flatten()
        return shapely.clip_by_rect(self.geometry, left, top, left + width, top + height)


def rasterize_geometries(pairs: list[tuple[Any, int]], window: Window) -> np.ndarray:
    """Rasterise (geometry, value) `pairs` as uint8. Later pairs overwrite earlier ones."""
    from rasterio.features import rasterize

    # Without the shear, a window at the origin has the identity transform, which rasterio
    # interprets as missing georeferencing.
    transform = Affine(1, 1e-300, window.col_off, 0, 1, window.row_off)
    return rasterize(pairs, (window.height, window.width), transform=transform, dtype="uint8")
