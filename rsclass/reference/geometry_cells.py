"""Parse a geometry that is written in one cell of a table."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import shapely

from rsclass.reference.degrees import parse_angle_pair

WGS84 = "EPSG:4326"

_DECIMAL = r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_NUMBER_PAIR = re.compile(rf"({_DECIMAL})\s*[,; ]\s*({_DECIMAL})")
# ODK and KoboToolbox: latitude, longitude, altitude and accuracy.
_GEOPOINT = re.compile(rf"({_DECIMAL}) ({_DECIMAL})(?: {_DECIMAL}){{0,2}}")
_WKT = re.compile(r"(?:SRID=(\d+);)?\s*([a-z ]+\(.*\))", re.IGNORECASE | re.DOTALL)
_HEX_WKB = re.compile(r"0[01][0-9a-f]{40,}", re.IGNORECASE)


class CellGeometry(NamedTuple):
    geometry: Any
    crs: str | None = None  # if the format or the cell declares it
    is_unordered: bool = False  # a point whose x and y are as written, in either axis order


def parse_geometry(cell: str) -> CellGeometry | None:
    """Parse WKT, hexadecimal WKB, GeoJSON, an ODK geometry or a coordinate pair, or return None."""
    with suppress(shapely.errors.ShapelyError, ValueError):
        if cell.startswith("{"):
            return CellGeometry(shapely.from_geojson(cell))
        if match := re.fullmatch(rf"c\(({_DECIMAL}), ({_DECIMAL})\)", cell):  # R's sf
            return CellGeometry(shapely.Point(float(match[1]), float(match[2])))
        if match := _WKT.fullmatch(cell):
            geometry = shapely.from_wkt(match[2], on_invalid="fix")
            return geometry and CellGeometry(geometry, match[1] and f"EPSG:{match[1]}")
        if _HEX_WKB.fullmatch(cell):
            srid = shapely.get_srid(geometry := shapely.from_wkb(cell))
            return CellGeometry(geometry, f"EPSG:{srid}" if srid else None)
        return _parse_pair(cell.strip("()[] ")) or _parse_odk_geometry(cell)
    return None


def _parse_pair(text: str) -> CellGeometry | None:
    if match := _NUMBER_PAIR.fullmatch(text):
        return CellGeometry(shapely.Point(float(match[1]), float(match[2])), is_unordered=True)
    if _GEOPOINT.fullmatch(text) or not (pair := parse_angle_pair(text)):
        return None
    first, second = pair
    if not first.hemisphere:
        return CellGeometry(shapely.Point(first.degrees, second.degrees), is_unordered=True)
    if first.is_latitude == second.is_latitude:
        return None
    latitude, longitude = pair if first.is_latitude else (second, first)
    return CellGeometry(shapely.Point(longitude.degrees, latitude.degrees), WGS84)


def _parse_odk_geometry(cell: str) -> CellGeometry | None:
    """Parse a geopoint, or the geopoints between semicolons of a geotrace or a geoshape."""
    matches = [_GEOPOINT.fullmatch(part.strip()) for part in cell.rstrip("; ").split(";")]
    vertices = [(float(match[2]), float(match[1])) for match in matches if match]
    if len(vertices) < len(matches) or any(abs(latitude) > 90 for _, latitude in vertices):
        return None
    if len(vertices) == 1:
        return CellGeometry(shapely.Point(vertices[0]), WGS84)
    is_closed = len(vertices) > 3 and vertices[0] == vertices[-1]
    return CellGeometry((shapely.Polygon if is_closed else shapely.LineString)(vertices), WGS84)
