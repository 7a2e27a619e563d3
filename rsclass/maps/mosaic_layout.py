"""The footprints and stacking order of the maps in a mosaic."""

import math
from array import array
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from rsclass.geo.grid import Grid
from rsclass.maps.classmap import ClassMap
from rsclass.maps.cloud_cover import CloudMask, compute_cloud_fraction
from rsclass.maps.statistics import MapStatistics
from rsclass.scene import Status

_OVERVIEW_SIDE = 1700
_MIN_OVERVIEW_COVERAGE = 0.02
# In Earth radii. Maps within this distance of their centroid can share one map's CRS.
_MAX_REGION_RADIUS = 0.3
_GEOGRAPHIC_CRS = "EPSG:4326"
_CENTRE_POINT = 4  # the index of the centre among a map's 3 x 3 control points
# A map without a quality band that has more cloud than this also has cloud that it missed.
_MAX_UNMASKED_CLOUD_FRACTION = 0.05


class MosaicLayout:
    """The georeferenced maps of `directory`, indexed from the top of the stack down.

    `sources` has the file stem, grid, statistics and encoded cloud mask of each map.
    Their properties are stored in arrays, because there may be very many maps.
    """

    def __init__(
        self,
        sources: Iterable[tuple[str, Grid, MapStatistics, str | None]],
        directory: Path,
        obscuring_values: list[int],
    ) -> None:
        self._cloud_masks: dict[str, tuple[str, int]] = {}
        self._directory = directory
        self.crs_list: list[CRS] = []
        self._crs_indices_by_wkt: dict[str, int] = {}
        names, fields = [], array("d")
        for name, grid, statistics, cloud_mask in sources:
            if grid.crs and grid.transform and not grid.transform.is_degenerate:
                names.append(name)
                fields.extend(
                    [self._register_crs(grid.crs), statistics.mapped_pixel_count / grid.pixel_count]
                )
                cloud_fraction = compute_cloud_fraction(statistics, obscuring_values)
                masked_count = int(statistics.excluded.pixels[Status.CLOUD])
                fields.append(1 if cloud_fraction is None else cloud_fraction)
                fields.extend([masked_count, statistics.pixels[obscuring_values].sum()])
                fields.extend([*grid.shape, *grid.transform[:6]])
                if cloud_mask:
                    self._cloud_masks[name] = cloud_mask, masked_count
        table = np.array(fields).reshape(-1, 13)
        crs_indices, mapped_fractions, cloud_fractions = table[:, :3].T
        is_masked, is_obscured = table[:, 3:5].T > 0
        shapes, transforms = table[:, 5:7], table[:, 7:]

        # Sort by missed cloud, cloud fraction, descending mapped fraction, pixel area and name.
        has_missed_cloud = ~is_masked & (cloud_fractions > _MAX_UNMASKED_CLOUD_FRACTION)
        pixel_areas = np.abs(transforms[:, 0] * transforms[:, 4]).astype(np.float32)
        by_name = np.array(sorted(range(len(names)), key=names.__getitem__), int)
        sort_keys = np.array([pixel_areas, -mapped_fractions, cloud_fractions, has_missed_cloud])
        order = by_name[np.lexsort(sort_keys[:, by_name])]

        self.names = [names[index] for index in order]
        self.crs_indices = crs_indices[order].astype(int)
        self._mapped_fractions = mapped_fractions[order]
        self.is_obscured = is_obscured[order]  # whether a map has pixels of cloud or shadow
        self._shapes, self._transforms = shapes[order], transforms[order]
        a, b, _, d, e, _ = self._transforms.T
        self.is_north_up = (b == 0) & (d == 0) & (a > 0) & (e < 0)
        self._bounds = _compute_bounds(*self._compute_control_points())

    def __len__(self) -> int:
        return len(self.names)

    def get_map(self, index: int) -> ClassMap:
        height, width = map(int, self._shapes[index].tolist())
        crs = self.crs_list[self.crs_indices[index]]
        grid = Grid(height, width, crs, Affine(*self._transforms[index].tolist()))
        return ClassMap(self._directory / f"{self.names[index]}.tif", grid)

    def get_cloud_mask(self, index: int) -> CloudMask | None:
        fields = self._cloud_masks.get(self.names[index])
        return CloudMask(self.get_map(index).grid, *fields) if fields else None

    def find_competing_maps(self, index: int) -> list[int]:
        """Return the indices of the maps that may hide this one's classes or masked cloud.

        Those are the higher maps that overlap it and, if it has cloud, the lower ones too.
        """
        has_cloud = self.is_obscured[index] or self.names[index] in self._cloud_masks
        stop = len(self) if has_cloud else index
        if stop == 0 or len(self) == 1 or not (has_cloud or self._mapped_fractions[index]):
            return []
        in_bounds = self._tree.query(self._tree.geometries[index])
        in_bounds = np.sort(in_bounds[(in_bounds < stop) & (in_bounds != index)])
        same_crs = in_bounds[self.crs_indices[in_bounds] == self.crs_indices[index]]
        lefts, bottoms, rights, tops = self._bounds[:, same_crs]
        left, bottom, right, top = self._bounds[:, index]
        tolerance = 0.01 * math.hypot(*self._transforms[index, :2])  # excludes adjacent tiles
        overlaps = (lefts < right - tolerance) & (rights > left + tolerance)
        overlaps &= (bottoms < top - tolerance) & (tops > bottom + tolerance)
        candidates = same_crs[overlaps]
        if len(self.crs_list) > 1:
            centres, radii = self._bounding_circles
            distances = np.linalg.norm(centres[:stop] - centres[index], axis=1)
            is_near = distances < radii[:stop] + radii[index]
            is_other_crs = self.crs_indices[:stop] != self.crs_indices[index]
            candidates = np.union1d(candidates, np.flatnonzero(is_near & is_other_crs))
        if not len(candidates):
            return []
        contains = (lefts <= left) & (rights >= right) & (bottoms <= bottom) & (tops >= top)
        occludes = contains & self.is_north_up[same_crs] & (self._mapped_fractions[same_crs] == 1)
        occludes &= (same_crs < index) & ~self.is_obscured[same_crs]
        if occludes.any():
            return [int(same_crs[occludes.argmax()])]
        return candidates.tolist()

    def compute_mosaic_grid(self, indices: np.ndarray) -> Grid:
        """Return a grid that covers these north-up maps in one CRS, at their finest resolution."""
        transforms = self._transforms[indices]
        finest = transforms[np.abs(transforms[:, 0] * transforms[:, 4]).argmin()]
        crs = self.crs_list[self.crs_indices[indices[0]]]
        return _create_grid(self._bounds[:, indices], crs, float(finest[0]), -float(finest[4]))

    def compute_overview_grid(self) -> Grid | None:
        """Return a grid that covers all maps, or None if they would fill too little of it.

        It has the modal CRS, or a geographic CRS if the maps are far apart.
        """
        crs, bounds = self.crs_list[np.bincount(self.crs_indices).argmax()], self._bounds
        if len(self.crs_list) > 1:
            centres, _ = self._bounding_circles
            centres = centres[np.isfinite(centres).all(1)]
            if (
                len(centres)
                and np.linalg.norm(centres - centres.mean(0), axis=1).max() > _MAX_REGION_RADIUS
            ):
                crs = CRS.from_user_input(_GEOGRAPHIC_CRS)
            bounds = _compute_bounds(*self._project_control_points(crs))
        left, bottom, right, top = _compute_envelope(bounds)
        widths, heights = bounds[2:] - bounds[:2]
        min_area = _MIN_OVERVIEW_COVERAGE * (right - left) * (top - bottom)
        if not np.nansum(widths * heights) >= min_area:  # also true if min_area is NaN
            return None
        min_pixel_size = np.nanmin(widths / self._shapes[:, 1])
        pixel_size = float(max(min_pixel_size, max(right - left, top - bottom) / _OVERVIEW_SIDE))
        return _create_grid(bounds, crs, pixel_size, pixel_size)

    def _register_crs(self, crs: CRS) -> int:
        """Return the index in `crs_list`. It is cached, because comparing CRSs is slow."""
        if crs.wkt not in self._crs_indices_by_wkt:
            if crs not in self.crs_list:
                self.crs_list.append(crs)
            self._crs_indices_by_wkt[crs.wkt] = self.crs_list.index(crs)
        return self._crs_indices_by_wkt[crs.wkt]

    def _compute_control_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return x and y, as (maps, 9), of each map's corners, edge midpoints and centre."""
        row_fractions, column_fractions = np.mgrid[:3, :3].reshape(2, 9) / 2
        rows, columns = self._shapes[:, :1] * row_fractions, self._shapes[:, 1:] * column_fractions
        a, b, c, d, e, f = self._transforms.T[:, :, None]
        return a * columns + b * rows + c, d * columns + e * rows + f

    def _project_control_points(self, crs: CRS) -> np.ndarray:
        """Return the control points in `crs`, with NaN where they cannot be transformed."""
        import pyproj

        points = np.array(self._compute_control_points())
        for crs_index, source_crs in enumerate(self.crs_list):
            if source_crs == crs:
                continue
            is_member = self.crs_indices == crs_index
            try:
                transformer = pyproj.Transformer.from_crs(source_crs.wkt, crs.wkt, always_xy=True)
                points[:, is_member] = transformer.transform(*points[:, is_member])
            except pyproj.exceptions.ProjError:
                points[:, is_member] = np.nan
        return np.where(np.isfinite(points), points, np.nan)

    @cached_property
    def _tree(self) -> Any:
        """A spatial index of the bounds. Only matches within one CRS are meaningful."""
        import shapely

        return shapely.STRtree(shapely.box(*self._bounds))

    @cached_property
    def _bounding_circles(self) -> tuple[np.ndarray, np.ndarray]:
        """Each map's centre and radius on the unit sphere, which has no zones or antimeridian."""
        degrees = self._project_control_points(CRS.from_user_input(_GEOGRAPHIC_CRS))
        longitudes, latitudes = np.radians(degrees)
        cosines = np.cos(latitudes)
        points = np.dstack(
            [cosines * np.cos(longitudes), cosines * np.sin(longitudes), np.sin(latitudes)]
        )
        centres = points[:, _CENTRE_POINT]
        radii = 1.05 * np.linalg.norm(points - centres[:, None], axis=2).max(1)
        return centres, np.nan_to_num(radii, nan=2)


def _compute_bounds(xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Return the left, bottom, right and top of each row of points, as (4, maps)."""
    return np.concatenate([np.fmin.reduce([xs, ys], axis=2), np.fmax.reduce([xs, ys], axis=2)])


def _compute_envelope(bounds: np.ndarray) -> list[float]:
    return [*np.nanmin(bounds[:2], 1).tolist(), *np.nanmax(bounds[2:], 1).tolist()]


def _create_grid(bounds: np.ndarray, crs: CRS, pixel_width: float, pixel_height: float) -> Grid:
    left, bottom, right, top = _compute_envelope(bounds)
    sizes = (top - bottom) / pixel_height, (right - left) / pixel_width
    height, width = (max(1, math.ceil(size - 0.01)) for size in sizes)
    return Grid(height, width, crs, Affine(pixel_width, 0, left, 0, -pixel_height, top))
