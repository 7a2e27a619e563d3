"""The area of a search, in longitude and latitude."""

from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.warp import transform_bounds
from shapely.affinity import affine_transform, translate

from rsclass.errors import TableError
from rsclass.geo.grid import Grid
from rsclass.geo.longitudes import LONGITUDE_PERIOD
from rsclass.geo.reproject import GeometryProjector
from rsclass.io.vector import read_vectors
from rsclass.util.paths import StrPath

_MAX_QUERY_BOXES = 50  # servers limit the size of a request
_WORLD = shapely.box(-180, -90, 180, 90)


def read_search_area(aoi: StrPath) -> Any:
    """Return the union of the polygons in `aoi`, with longitudes from -180 to 180."""
    features = read_vectors(aoi, with_fields=False)
    polygons = features.geometries[shapely.get_dimensions(features.geometries) == 2]
    if not shapely.area(shapely.make_valid(polygons)).any():
        raise TableError(
            f"{features.file}: --aoi needs polygons with an area. Buffer its features."
        )
    crs = CRS.from_epsg(4326)
    try:
        west, south, east, north = transform_bounds(
            features.crs or "", crs, *shapely.total_bounds(polygons)
        )
    except (CRSError, CPLE_BaseError):
        west = south = east = north = np.nan
    if not np.isfinite(west + south + east + north):
        raise TableError(
            f"{features.file}: a search needs its CRS, which is missing or does not match its "
            "coordinates. Put its .prj file in the same directory, or assign a CRS, as with "
            "ogr2ogr -a_srs EPSG:4326."
        )
    width = east - west + (LONGITUDE_PERIOD if east < west else 0)
    transform = Affine(width, 0, west, 0, north - south, south)
    projector = GeometryProjector.from_geometries(
        features.file, polygons, features.crs, Grid(1, 1, crs, transform)
    )
    area = shapely.union_all(shapely.buffer(projector.project_geometries(polygons), 0))
    return _split_at_antimeridian(affine_transform(area, transform.to_shapely()))


def repair_footprint(footprint: Any) -> Any:
    """Return a valid footprint. A part over 180 degrees wide is taken to span the antimeridian."""
    parts = shapely.get_parts(footprint)
    west, _, east, _ = shapely.bounds(parts).T
    is_wrapped = (east - west > LONGITUDE_PERIOD / 2) & (east - west < LONGITUDE_PERIOD)
    parts[is_wrapped] = shapely.transform(
        parts[is_wrapped], lambda x, y: (x % LONGITUDE_PERIOD, y), interleaved=False
    )
    return _split_at_antimeridian(shapely.union_all(shapely.make_valid(parts)))


def _split_at_antimeridian(geometry: Any) -> Any:
    if _WORLD.covers(geometry):
        return geometry
    shifts = (-LONGITUDE_PERIOD, 0, LONGITUDE_PERIOD)
    return shapely.union_all([translate(geometry, shift) & _WORLD for shift in shifts]).buffer(0)


def build_spatial_filter(area: Any) -> dict[str, Any]:
    """Return the `bbox` or `intersects` parameter for a few boxes that contain `area`."""
    boxes = shapely.envelope(shapely.get_parts(area))
    if len(boxes) > _MAX_QUERY_BOXES:
        is_western = shapely.bounds(boxes)[:, 0] < 0  # one box could span the antimeridian
        groups = [group for group in (boxes[is_western], boxes[~is_western]) if len(group)]
        boxes = np.array([shapely.box(*shapely.total_bounds(group)) for group in groups])
    if len(boxes) == 1:
        return {"bbox": list(area.bounds)}
    return {"intersects": shapely.orient_polygons(shapely.union_all(boxes)).__geo_interface__}


def describe_area(area: Any) -> str:
    west, south, east, north = area.bounds
    return f"longitude {west:.3f} to {east:.3f}, latitude {south:.3f} to {north:.3f}"
