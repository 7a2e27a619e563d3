"""Read named zones, and project them to a map's grid."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import shapely

from rsclass.errors import SceneError, TableError
from rsclass.geo.area import PixelAreas, measure_polygons
from rsclass.geo.reproject import GeometryProjector
from rsclass.io.vector import Features, list_vector_files, read_vectors
from rsclass.limits import MAX_ZONE_VERTICES, MAX_ZONES
from rsclass.maps.classmap import ClassMap
from rsclass.reference.classes import format_label
from rsclass.util.paths import StrPath
from rsclass.util.text import format_count, normalise_name
from rsclass.zonal.spans import EdgeTable

log = logging.getLogger("rsclass")

# In order of preference. They match normalised field names.
_NAME_FIELD_PATTERNS = (
    "^(name|zone|zonename)$",
    "name|^nom|naam|navn",
    "zone|district|ward|region|parcel|label",
    "",
)


@dataclass(frozen=True, eq=False)
class Zones:
    """Zones in the order of their file."""

    names: list[str]
    edges: EdgeTable
    files: tuple[str, ...]
    geometries: np.ndarray  # in `crs`
    crs: str | None  # None if it is the map's
    is_partial: np.ndarray  # whether the zone extends beyond the map

    def measure_partial_zones(self, areas: PixelAreas) -> np.ndarray:
        """Return the area in m² of each zone that extends beyond the map, and 0 for the others."""
        totals, grid = np.zeros(len(self.names)), areas.grid
        if self.is_partial.any() and areas.median_area and grid.crs and grid.transform:
            geometries = self.geometries[self.is_partial]
            if self.crs is None and areas.is_uniform:
                pixel_counts = shapely.area(geometries) / abs(grid.transform.determinant)
                totals[self.is_partial] = pixel_counts * areas.median_area
            else:
                totals[self.is_partial] = measure_polygons(geometries, self.crs or grid.crs.wkt)
        return totals


def read_zones(path: StrPath, field: str | None, class_map: ClassMap) -> Zones:
    """Read the polygons in `path`. Those with the same name in `field` are one zone."""
    grid, features = class_map.grid, read_vectors(path, field)
    if features.crs and not (grid.crs and grid.transform):
        raise SceneError(
            f"{class_map.path}: it has no CRS or no geotransform, so --zones {features.file} "
            "cannot be projected onto it. Georeference it first."
        )
    names, geometries = _merge_named_polygons(features)
    projector = GeometryProjector.from_geometries(features.file, geometries, features.crs, grid)
    edges = EdgeTable(_extract_polygons(projector.project_geometries(geometries)), grid)
    xy, zone_indices = shapely.get_coordinates(geometries, return_index=True)
    positions = projector.project_points(xy)
    is_inside = ((positions > -0.5) & (positions < np.add(grid.shape[::-1], 0.5))).all(1)
    is_partial = np.bincount(zone_indices[~is_inside], minlength=len(names)) > 0
    if is_partial.all() and not (edges.bounds[:, 2:] > edges.bounds[:, :2]).all(1).any():
        bounds = " ".join(f"{edge:.10g}" for edge in grid.bounds)
        remedy = "Check its CRS." if features.crs else "It declares no CRS: assign one."
        raise TableError(
            f"{features.file}: no zone overlaps {class_map.path}, which covers {bounds} in "
            f"{grid.crs_name}. {remedy}"
        )
    crs = None if projector.is_same_crs else features.crs
    return Zones(names, edges, list_vector_files(path), geometries, crs, is_partial)


def _merge_named_polygons(features: Features) -> tuple[list[str], np.ndarray]:
    vertex_count = int(shapely.get_num_coordinates(features.geometries).sum())
    if len(features.geometries) > MAX_ZONES or vertex_count > MAX_ZONE_VERTICES:
        raise TableError(
            f"{features.file}: it has {len(features.geometries):,} features and {vertex_count:,} "
            f"vertices; --zones takes at most {MAX_ZONES:,} and {MAX_ZONE_VERTICES:,}. Split it."
        )
    polygons = _extract_polygons(features.geometries)
    indices = np.flatnonzero(~shapely.is_empty(polygons))
    if not len(indices):
        raise TableError(f"{features.file}: --zones needs polygons, and it has none.")
    if skipped_count := len(polygons) - len(indices) + features.empty_count:
        skipped = format_count(skipped_count, "feature", "features")
        log.warning(f"{features.file}: skipped {skipped} without a polygon.")
    field = features.field or _infer_name_field(features, indices)
    members = defaultdict(list)
    for index in indices:
        name = format_label(features.attributes[field][index]) if field else str(index + 1)
        members[name or f"Unnamed feature {index + 1}"].append(index)
    if len(members) < len(indices):
        zones = format_count(len(members), "zone", "zones")
        log.info(f"{features.file}: {len(indices):,} features were merged by name into {zones}.")
    merged = [
        polygons[group[0]] if len(group) == 1 else shapely.union_all(polygons[group])
        for group in members.values()
    ]
    return list(members), np.array(merged, object)


def _infer_name_field(features: Features, indices: np.ndarray) -> str | None:
    """Return the most name-like field, preferring one that distinguishes the features."""
    candidates = []
    for field, cells in features.attributes.items():
        labels, key = {format_label(cell) for cell in cells[indices]} - {""}, normalise_name(field)
        rank = next(i for i, pattern in enumerate(_NAME_FIELD_PATTERNS) if re.search(pattern, key))
        is_unique, is_text = len(labels) == len(indices), cells.dtype.kind in "OU"
        is_name_like = rank < len(_NAME_FIELD_PATTERNS) - 1
        is_identifier = is_unique and (is_text or key.endswith(("id", "code")))
        if labels and (is_name_like or is_identifier):
            candidates.append(((not is_name_like, -len(labels), rank, not is_text), field))
    if not candidates:
        log.info(f"{features.file}: the zones are numbered in the order of the file.")
        return None
    field = min(candidates, key=lambda candidate: candidate[0])[1]
    log.info(f"{features.file}: the zones are named by the field {field!r}.")
    return field


def _extract_polygons(geometries: np.ndarray) -> np.ndarray:
    """Return each geometry's valid polygonal part, which may be empty."""
    polygons = np.where(shapely.get_dimensions(geometries) == 2, geometries, shapely.Polygon())
    is_invalid = ~shapely.is_valid(polygons)
    polygons[is_invalid] = shapely.make_valid(
        polygons[is_invalid], method="structure", keep_collapsed=False
    )
    is_collection = shapely.get_type_id(polygons) == shapely.GeometryType.GEOMETRYCOLLECTION
    polygons[is_collection] = shapely.buffer(polygons[is_collection], 0)
    return polygons
