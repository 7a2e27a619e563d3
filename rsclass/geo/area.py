"""Ground areas of pixels, in any CRS."""

import re
from dataclasses import dataclass, field

import numpy as np
from rasterio.windows import Window

from rsclass.geo.grid import Grid
from rsclass.jit import Kernel

_count_codes = Kernel("rsclass.geo.kernels", "count_codes")
_sum_code_areas = Kernel("rsclass.geo.kernels", "sum_code_areas")

_UTM_WKT_PATTERN = re.compile(
    r'"Transverse_Mercator".*"scale_factor",0\.9996\].*"false_easting",500000\].*UNIT\["metre"'
)
_MAX_UTM_OFFSET = 450_000  # metres from the central meridian; area error is within 0.5%
_MAX_NODE_COUNT = 129  # along each side of the lattice on which areas are measured
_OUTLINE_SEGMENT_COUNT = 256  # so that each segment of an outline approximates a geodesic


@dataclass
class AreaCounts:
    """The pixel count and the area in square metres of each of the 256 codes."""

    pixels: np.ndarray = field(default_factory=lambda: np.zeros(256, np.int64))
    area: np.ndarray = field(default_factory=lambda: np.zeros(256))

    def add(self, other: "AreaCounts") -> None:
        self.pixels += other.pixels
        self.area += other.area


class PixelAreas:
    """The ground areas of a grid's pixels. `median_area` is in m², or None without a CRS."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.median_area: float | None = None
        self._lattice: np.ndarray | None = None
        if grid.crs is None or grid.transform is None:
            return
        if _is_near_utm_meridian(grid):
            self.median_area = abs(grid.transform.determinant)
            return
        lattice = _measure_lattice(grid)
        if lattice.any():
            self.median_area, self._lattice = float(np.median(lattice[lattice > 0])), lattice

    @property
    def is_known(self) -> bool:
        return self.median_area is not None

    @property
    def is_uniform(self) -> bool:
        return self._lattice is None

    @property
    def pixel_size(self) -> float | None:
        """The side length in metres of a square pixel of the median area."""
        return self.median_area and self.median_area**0.5

    def measure_codes(self, window: Window, codes: np.ndarray) -> AreaCounts:
        """Return the pixel count and area of each of the uint8 `codes` in `window`."""
        codes = np.ascontiguousarray(codes)
        counts = np.zeros((4, 256), np.int64)
        _count_codes(codes.reshape(-1), counts)
        pixels = counts.sum(0)
        totals = np.zeros((4, 256))
        if not self.is_uniform:
            _sum_code_areas(codes, *self.interpolate_areas(window), totals)
        return AreaCounts(pixels, self.select_areas(pixels, totals.sum(0)))

    def interpolate_areas(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return `areas` and `cols`, such that a pixel's area is `areas[row, cols[col]]`.

        Both are empty if `is_uniform`.
        """
        if self._lattice is None:
            return np.empty((0, 0)), np.empty(0, np.uint32)
        rows, cols = self._lattice.shape
        # Interpolate linearly between lattice rows, and use the nearest lattice column.
        row_positions = _compute_node_positions(
            window.row_off, window.height, self.grid.height, rows
        )
        row_positions = row_positions.clip(0, rows - 1)
        above, fraction = row_positions.astype(int), (row_positions % 1)[:, None]
        below = np.minimum(above + 1, rows - 1)
        areas = self._lattice[above] * (1 - fraction) + self._lattice[below] * fraction
        col_positions = _compute_node_positions(window.col_off, window.width, self.grid.width, cols)
        return areas, col_positions.round().clip(0, cols - 1).astype(np.uint32)

    def select_areas(self, pixel_counts: np.ndarray, summed_areas: np.ndarray) -> np.ndarray:
        """Return the areas of `pixel_counts` if `is_uniform`, or else `summed_areas`."""
        return pixel_counts * (self.median_area or 0.0) if self.is_uniform else summed_areas


def measure_polygons(polygons: np.ndarray, crs: str) -> np.ndarray:
    """Return the area in m² of each of the shapely `polygons` on the ellipsoid of `crs`."""
    import pyproj
    import shapely

    source_crs = pyproj.CRS(crs)
    if not (source_crs.geodetic_crs and (ellipsoid := source_crs.get_geod())):
        return shapely.area(polygons) * source_crs.axis_info[0].unit_conversion_factor ** 2
    to_geodetic = pyproj.Transformer.from_crs(source_crs, source_crs.geodetic_crs, always_xy=True)
    degrees_per_unit = np.degrees(source_crs.geodetic_crs.axis_info[0].unit_conversion_factor)
    areas = []
    for polygon in polygons:
        densified = shapely.segmentize(polygon, polygon.length / _OUTLINE_SEGMENT_COUNT)
        outline = shapely.transform(densified, to_geodetic.transform, interleaved=False)
        outline = shapely.transform(
            shapely.orient_polygons(outline), lambda p: p * degrees_per_unit
        )
        areas.append(abs(ellipsoid.geometry_area_perimeter(outline)[0]))
    return np.nan_to_num(areas)


def _is_near_utm_meridian(grid: Grid) -> bool:
    """Detect the common case, in which map area equals ground area and pyproj is not needed."""
    assert grid.crs and grid.transform
    a, b, c = grid.transform[:3]
    eastings = [a * x + b * y + c for x in (0, grid.width) for y in (0, grid.height)]
    is_near = all(abs(easting - 500_000) < _MAX_UTM_OFFSET for easting in eastings)
    return is_near and bool(_UTM_WKT_PATTERN.search(grid.crs.wkt))


def _compute_node_positions(start: int, count: int, size: int, node_count: int) -> np.ndarray:
    """Convert pixel indices to fractional lattice indices.

    The axis has `node_count` equal intervals, with a node at the centre of each.
    """
    return (np.arange(start, start + count) + 0.5) * node_count / size - 0.5


def _measure_lattice(grid: Grid) -> np.ndarray:
    """Return the pixel area at each node on the CRS's ellipsoid, or 0 outside the ellipsoid."""
    import pyproj

    assert grid.crs and grid.transform
    crs = pyproj.CRS.from_wkt(grid.crs.wkt)
    lattice_shape = [min(size, _MAX_NODE_COUNT) for size in grid.shape]
    if crs.geodetic_crs is None or crs.ellipsoid is None:  # an engineering CRS is planar
        unit = crs.axis_info[0] if crs.axis_info else None
        metres_per_unit = unit.unit_conversion_factor if unit and unit.unit_name != "unknown" else 0
        return np.full(lattice_shape, abs(grid.transform.determinant) * metres_per_unit**2)
    try:
        to_geodetic = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
    except pyproj.exceptions.ProjError:
        return np.zeros(lattice_shape)
    radians_per_unit = crs.geodetic_crs.axis_info[0].unit_conversion_factor
    semi_major, semi_minor = crs.ellipsoid.semi_major_metre, crs.ellipsoid.semi_minor_metre
    a, b, c, d, e, f = grid.transform[:6]
    centres = [(np.arange(n) + 0.5) * size / n for n, size in zip(lattice_shape, grid.shape)]
    rows, cols = np.meshgrid(*centres, indexing="ij")

    def compute_geocentric(row: np.ndarray, col: np.ndarray) -> np.ndarray:
        angles = to_geodetic.transform(a * col + b * row + c, d * col + e * row + f)
        longitude, latitude = np.multiply(angles, radians_per_unit)
        reduced_latitude = np.arctan2(semi_minor * np.sin(latitude), semi_major * np.cos(latitude))
        parallel_radius = semi_major * np.cos(reduced_latitude)
        return np.dstack(
            [
                parallel_radius * np.cos(longitude),
                parallel_radius * np.sin(longitude),
                semi_minor * np.sin(reduced_latitude),
            ]
        )

    step = 0.05  # pixels; short enough that the chord approximates the arc
    with np.errstate(invalid="ignore"):
        col_chord = compute_geocentric(rows, cols + step) - compute_geocentric(rows, cols - step)
        row_chord = compute_geocentric(rows + step, cols) - compute_geocentric(rows - step, cols)
        area = np.linalg.norm(np.cross(col_chord, row_chord), axis=2) / (2 * step) ** 2
    return np.nan_to_num(area, posinf=0)
