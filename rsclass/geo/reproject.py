"""Project points, lines and polygons from any CRS to the pixel coordinates of a grid."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyproj
import shapely

from rsclass.errors import TableError
from rsclass.geo.grid import Grid
from rsclass.geo.longitudes import LONGITUDE_PERIOD, find_longitude_shifts, is_geographic

_LATTICE_SIZE = 33  # points per side at which the grid's footprint is sampled
_MARGIN_FRACTION = 1 / 16  # of the footprint; exceeds its curvature between lattice points
_SEGMENT_COUNT = 1000  # per extent of the geometries, when edges are densified
_CELL_COUNT = 48  # per side, when a geometry that crosses the horizon is subdivided
_MIN_DISCONTINUITY = 1e7  # metres; only a segment across the antimeridian becomes this long
_ANTIMERIDIAN_GAP = 1e-9  # degrees; a point on the antimeridian could project to either edge


class GeometryProjector:
    """Projects from `crs` to a grid's (column, row). A missing CRS is assumed to match."""

    def __init__(self, path: str, crs: str | None, grid: Grid) -> None:
        self._path, self._crs, self._grid = path, crs, grid
        self._transformer: Any = None
        self._is_source_geographic = False
        if not (crs and grid.crs):
            return
        try:
            source_crs, self._target_crs = pyproj.CRS(crs), pyproj.CRS(grid.crs.wkt)
            self._is_source_geographic = source_crs.is_geographic
            if not (
                source_crs.equals(self._target_crs, ignore_axis_order=True)
                or source_crs.is_engineering
            ):
                self._transformer = pyproj.Transformer.from_crs(
                    source_crs, self._target_crs, always_xy=True
                )
        except pyproj.exceptions.ProjError:
            raise TableError(
                f"{path}: its CRS cannot be transformed to the raster's CRS, {grid.crs_name}. "
                "Save it in the raster's CRS."
            ) from None

    @classmethod
    def from_geometries(
        cls, path: str, geometries: np.ndarray, crs: str | None, grid: Grid
    ) -> "GeometryProjector":
        """Create a projector, and validate the coordinate range of `geometries` against `crs`."""
        projector = cls(path, crs, grid)
        left, bottom, right, top = shapely.total_bounds(geometries)
        is_out_of_range = max(-left, right) > LONGITUDE_PERIOD + 1 or max(-bottom, top) > 91
        if projector._is_source_geographic and is_out_of_range:
            raise TableError(
                f"{path}: its CRS is in degrees, but its bounds ({left:g}, {bottom:g}, {right:g}, "
                f"{top:g}) are not longitude and latitude. Save it with the correct CRS."
            )
        return projector

    @property
    def is_same_crs(self) -> bool:
        return self._transformer is None

    def project_points(self, xy: np.ndarray) -> np.ndarray:
        """Project points. Those outside the domain of the grid's CRS become non-finite."""
        x, y = (self._transform_coordinates(xy) if self._transformer else xy).T
        with np.errstate(invalid="ignore"):
            if is_geographic(self._grid):
                west = self._grid.bounds[0]
                x = np.where(
                    abs(x) <= LONGITUDE_PERIOD,
                    x - (x - west) // LONGITUDE_PERIOD * LONGITUDE_PERIOD,
                    x,
                )
            return self._convert_to_pixels(np.column_stack([x, y]))

    def project_geometries(self, geometries: np.ndarray) -> np.ndarray:
        """Project and repair lines and polygons. Parts far from the grid, or all, may be lost."""
        if self._transformer:
            geometries = _merge_parts(len(geometries), self._project_parts(geometries))
        if is_geographic(self._grid):
            geometries = _merge_parts(
                len(geometries), _shift_into_range(geometries, *self._grid.bounds[::2])
            )
        return _repair_geometries(shapely.transform(geometries, self._convert_to_pixels))

    def _convert_to_pixels(self, xy: np.ndarray) -> np.ndarray:
        transform = self._grid.transform
        return xy if transform is None else np.column_stack(~transform @ tuple(xy.T))

    def _transform_coordinates(self, xy: np.ndarray) -> np.ndarray:
        return np.column_stack(self._transformer.transform(*xy.T))

    def _project_parts(self, geometries: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Clip, then project: far from its centre, a projection is undefined or not injective."""
        if not len(boxes := self._compute_footprint()):
            return
        for region in self._build_clip_regions(boxes):
            shapely.prepare(region)
            indices = np.flatnonzero(shapely.intersects(region, shapely.envelope(geometries)))
            parts = _repair_geometries(geometries[indices])
            needs_clipping = ~shapely.contains(region, parts)
            parts[needs_clipping] = shapely.intersection(parts[needs_clipping], region)
            if shapely.length(parts).any():
                yield indices, self._densify_and_project(parts, (boxes[:, 2:] - boxes[:, :2]).max())

    def _densify_and_project(self, geometries: np.ndarray, footprint_size: float) -> np.ndarray:
        """Densify, then project, since a straight edge in one CRS is a curve in another."""
        left, bottom, right, top = shapely.total_bounds(geometries)
        step = min(footprint_size, max(right - left, top - bottom)) / _SEGMENT_COUNT
        densified = shapely.segmentize(geometries, step)
        projected = shapely.transform(densified, self._transform_coordinates)
        is_finite = _is_finite(projected)
        for index in np.flatnonzero(~is_finite):
            cells = shapely.transform(
                shapely.segmentize(_split_into_cells(densified[index]), step),
                self._transform_coordinates,
            )
            projected[index] = shapely.union_all(_repair_geometries(cells[_is_finite(cells)]))
        if is_geographic(self._grid):
            west, _, east, _ = shapely.bounds(projected).T
            for index in np.flatnonzero(east - west > LONGITUDE_PERIOD / 2):
                projected[index] = _unwrap_geometry(projected[index])
        elif (
            not self._is_source_geographic
            and (is_discontinuous := _detect_discontinuities(projected) & is_finite).any()
        ):
            projected[is_discontinuous] = self._project_via_geographic(densified[is_discontinuous])
        return projected

    def _project_via_geographic(self, densified: np.ndarray) -> np.ndarray:
        """Project through geographic coordinates, in which the grid's antimeridian is known."""
        geographic_crs: Any = self._target_crs.geodetic_crs
        convert = pyproj.Transformer.from_crs(self._crs, geographic_crs, always_xy=True).transform
        geometries = shapely.transform(densified, convert, interleaved=False)
        geometries = np.array([_unwrap_geometry(geometry) for geometry in geometries])
        projector = GeometryProjector(self._path, geographic_crs.to_wkt(), self._grid)
        return _merge_parts(len(geometries), projector._project_parts(geometries))

    def _compute_footprint(self) -> np.ndarray:
        """Return the grid's bounding box in the source CRS, or two if it spans the antimeridian."""
        grid, steps = self._grid, np.linspace(0, 1, _LATTICE_SIZE)
        lattice: Any = (
            np.repeat(steps * grid.width, _LATTICE_SIZE),
            np.tile(steps * grid.height, _LATTICE_SIZE),
        )
        map_coordinates = grid.transform @ lattice if grid.transform else lattice
        xy = np.column_stack(self._transformer.transform(*map_coordinates, direction="INVERSE"))
        xy = xy[np.isfinite(xy).all(1)]
        if len(xy) < 2:
            return np.empty((0, 4))
        xy = xy[xy[:, 0].argsort()]
        gaps = np.diff(xy[:, 0])
        groups = np.split(xy, np.flatnonzero(gaps > gaps.sum() / 2) + 1)
        low, high = (
            np.array([reduce(group, 0) for group in groups]) for reduce in (np.min, np.max)
        )
        margin = (high - low).max(0) * _MARGIN_FRACTION
        return np.hstack([low - margin, high + margin])

    def _build_clip_regions(self, boxes: np.ndarray) -> list[Any]:
        """Return the footprint in each longitude range, split at the grid CRS's antimeridian."""
        if not self._is_source_geographic:
            return [shapely.union_all(shapely.box(*boxes.T))]
        shifts = (-LONGITUDE_PERIOD, 0, LONGITUDE_PERIOD)
        copies = np.vstack([boxes + np.array([shift, 0, shift, 0]) for shift in shifts])
        footprint, centre = (
            shapely.union_all(shapely.box(*copies.T)),
            _get_central_meridian(self._target_crs),
        )
        half_period = LONGITUDE_PERIOD / 2 - _ANTIMERIDIAN_GAP
        return [
            footprint
            & shapely.box(centre + shift - half_period, -90, centre + shift + half_period, 90)
            for shift in shifts
        ]


def _get_central_meridian(crs: Any) -> float:
    projection = (crs.source_crs if crs.is_bound else crs).coordinate_operation
    parameters = projection.params if projection else ()
    return next(
        (parameter.value for parameter in parameters if parameter.name.startswith("Longitude of")),
        0,
    )


def _repair_geometries(geometries: np.ndarray) -> np.ndarray:
    geometries, is_invalid = geometries.copy(), ~shapely.is_valid(geometries)
    geometries[is_invalid] = shapely.make_valid(geometries[is_invalid])
    return geometries


def _is_finite(geometries: np.ndarray) -> np.ndarray:
    xy, geometry_indices = shapely.get_coordinates(geometries, return_index=True)
    return np.bincount(geometry_indices[~np.isfinite(xy).all(1)], minlength=len(geometries)) == 0


def _detect_discontinuities(geometries: np.ndarray) -> np.ndarray:
    xy, geometry_indices = shapely.get_coordinates(geometries, return_index=True)
    is_discontinuous = (abs(np.diff(xy[:, 0])) > _MIN_DISCONTINUITY) & (
        np.diff(geometry_indices) == 0
    )
    return np.bincount(geometry_indices[1:][is_discontinuous], minlength=len(geometries)) > 0


def _split_into_cells(geometry: Any) -> np.ndarray:
    left, bottom, right, top = geometry.bounds
    x, y = (
        np.linspace(left, right, _CELL_COUNT + 1),
        np.linspace(bottom, top, _CELL_COUNT + 1)[:, None],
    )
    return shapely.intersection(geometry, shapely.box(x[:-1], y[:-1], x[1:], y[1:]).ravel())


def _merge_parts(count: int, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return the union of each geometry's parts, from (indices, geometries) pairs."""
    geometries = np.full(count, shapely.Polygon())
    for indices, new_parts in parts:
        has_parts = ~shapely.is_empty(geometries[indices])
        new_parts[has_parts] = shapely.union(
            _repair_geometries(geometries[indices[has_parts]]),
            _repair_geometries(new_parts[has_parts]),
        )
        geometries[indices] = new_parts
    return geometries


def _shift_into_range(
    geometries: np.ndarray, west: float, east: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    left, _, right, _ = shapely.bounds(geometries).T
    for shift in find_longitude_shifts(-2 * LONGITUDE_PERIOD, 2 * LONGITUDE_PERIOD, west, east):
        indices = np.flatnonzero((left + shift < east) & (right + shift > west))
        yield indices, _shift_longitudes(geometries[indices], shift)


def _shift_longitudes(geometries: Any, shift: float) -> Any:
    return shapely.transform(geometries, lambda xy: xy + np.array([shift, 0]))


def _unwrap_geometry(geometry: Any) -> Any:
    """Remove the discontinuities between 180 and -180 from a geometry in degrees."""
    if hasattr(geometry, "geoms"):
        return shapely.union_all(
            [_unwrap_geometry(part) for part in geometry.geoms if not part.is_empty]
        )
    if geometry.geom_type == "Polygon":
        shell, *holes = (_build_polygon(_unwrap_line(ring)) for ring in shapely.get_rings(geometry))
        copies = [
            _shift_longitudes(hole, shift)
            for hole in holes
            for shift in (-LONGITUDE_PERIOD, 0, LONGITUDE_PERIOD)
        ]
        return shell - shapely.union_all(copies)
    return shapely.LineString(_unwrap_line(geometry)) if geometry.length else geometry


def _unwrap_line(line: Any) -> np.ndarray:
    x, y = shapely.get_coordinates(line).T
    return np.column_stack([np.unwrap(x, period=LONGITUDE_PERIOD), y])


def _build_polygon(ring: np.ndarray) -> Any:
    if abs(ring[-1, 0] - ring[0, 0]) > LONGITUDE_PERIOD / 2:  # the ring encircles a pole
        pole = np.copysign(90, ring[:, 1].mean())
        # An edge to the pole from the nearest vertex does not cross the ring.
        start = abs(ring[:, 1] - pole).argmin()
        ring = np.vstack([ring[start:], ring[1 : start + 1] + ring[-1] - ring[0]])
        ring = np.vstack([ring, (ring[-1, 0], pole), (ring[0, 0], pole)])
    centre = (ring[:, 0].min() + ring[:, 0].max()) / 2
    return shapely.make_valid(
        _shift_longitudes(
            shapely.Polygon(ring), -round(centre / LONGITUDE_PERIOD) * LONGITUDE_PERIOD
        )
    )
