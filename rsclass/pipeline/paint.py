"""Burn labelled geometries into the stripes of a map."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import shapely
from rasterio.windows import Window

from rsclass.errors import OptionError, TableError
from rsclass.geo.grid import Grid
from rsclass.geo.rasterize import rasterize_geometries
from rsclass.landcover.covers import Cover
from rsclass.landcover.edit import apply_contrasting_shade, infer_cover
from rsclass.landcover.legend import Legend, MapClass, generate_distinct_color
from rsclass.limits import MAX_CLASSES
from rsclass.reference import validate_projection
from rsclass.reference.classes import encode_feature_labels, infer_class_field
from rsclass.reference.vector import read_features
from rsclass.util.paths import StrPath
from rsclass.util.text import format_count, normalise_name, sanitise_text

log = logging.getLogger("rsclass")


@dataclass(frozen=True, eq=False)
class Painting:
    """Geometries in pixel coordinates, in file order, and the class value of each."""

    path: StrPath
    geometries: np.ndarray
    values: np.ndarray
    bounds: np.ndarray  # (geometries, 4)
    legend: Legend  # the map's classes and the new ones

    def paint_stripe(self, window: Window, stripe: np.ndarray) -> np.ndarray:
        """Modify `stripe`. Return the counts of changed pixels and of covered nodata pixels."""
        top, bottom = window.row_off, window.row_off + window.height
        in_stripe = (self.bounds[:, 1] < bottom) & (self.bounds[:, 3] >= top)
        if not in_stripe.any():
            return np.zeros(2, int)
        pairs = list(zip(self.geometries[in_stripe], self.values[in_stripe].tolist()))
        painted = rasterize_geometries(pairs, window)
        is_covered, is_mapped = painted > 0, stripe > 0
        is_changed = is_covered & is_mapped & (painted != stripe)
        np.copyto(stripe, painted, where=is_changed)
        return np.array([np.count_nonzero(is_changed), np.count_nonzero(is_covered & ~is_mapped)])

    def log_pixel_counts(self, changed_count: int, nodata_count: int) -> None:
        changed = format_count(changed_count, "pixel", "pixels")
        (log.info if changed_count else log.warning)(f"{self.path} changed {changed}.")
        if nodata_count:
            unmapped = format_count(nodata_count, "unmapped pixel", "unmapped pixels")
            log.warning(f"{self.path} also covers {unmapped}; --paint leaves no data unchanged.")


def read_painting(
    path: StrPath, grid: Grid, legend: Legend, field: str | None, crs: str | None
) -> Painting:
    """Read the geometries of --paint, and resolve their labels to classes."""
    validate_projection(path, grid, crs)
    features, projector = read_features(path, grid, field, crs)
    labels = features.attributes[features.field or infer_class_field(path, features.attributes)]
    names, name_indices = encode_feature_labels(path, labels)
    geometries, feature_indices = shapely.get_parts(features.geometries, return_index=True)
    is_point = shapely.get_type_id(geometries) == shapely.GeometryType.POINT
    points = projector.project_points(shapely.get_coordinates(geometries[is_point]))
    geometries[is_point] = shapely.points(np.where(np.isfinite(points), points, -1))
    geometries[~is_point] = projector.project_geometries(geometries[~is_point])
    geometries = shapely.intersection(geometries, shapely.box(0, 0, grid.width, grid.height))
    is_used = ~shapely.is_empty(geometries) & (name_indices[feature_indices] >= 0)
    if not is_used.any():
        raise TableError(f"{path}: no labelled feature lies on the map. Check its CRS.")
    if skipped_count := len(labels) + features.empty_count - len(set(feature_indices[is_used])):
        skipped = format_count(skipped_count, "feature", "features")
        log.warning(f"{path}: skipped {skipped} outside the map or without a class.")

    used_indices, inverse = np.unique(name_indices[feature_indices[is_used]], return_inverse=True)
    legend, values = _resolve_classes([names[index] for index in used_indices], legend, path)
    geometries = geometries[is_used]
    return Painting(path, geometries, np.array(values)[inverse], shapely.bounds(geometries), legend)


def _resolve_classes(names: list[str], legend: Legend, path: StrPath) -> tuple[Legend, list[int]]:
    """Return the legend with a class for each new name, and the value of each of `names`."""
    classes = {entry.value: entry for entry in legend}
    values_by_name = {normalise_name(entry.name): entry.value for entry in legend}
    # In a map of covers, each cover's value is reserved for it.
    is_cover_map = all(
        entry.value == entry.cover or entry.value > max(Cover) for entry in legend
    ) and any(normalise_name(entry.name) == normalise_name(entry.cover.label) for entry in legend)
    values = {}
    for name in sorted(names, key=str.isdecimal, reverse=True):  # numeric labels first
        value = values_by_name.get(normalise_name(sanitise_text(name)))
        if value is None and name.removeprefix("-").isdecimal():
            value = int(name)
            if not 1 <= value <= MAX_CLASSES:
                raise TableError(f"{path}: has the class {name}; expected 1 to {MAX_CLASSES}.")
        if value not in classes:
            entry = _create_class(name, value, classes, is_cover_map)
            value, classes[entry.value] = entry.value, entry
            log.warning(f"{entry.name!r} is not in the legend, so it is added as class {value}.")
        values[name] = value
    entries = tuple(classes[value] for value in sorted(classes))
    return replace(legend, classes=entries), [values[name] for name in names]


def _create_class(
    name: str, value: int | None, classes: dict[int, MapClass], is_cover_map: bool
) -> MapClass:
    """Create the class of a label, which is a name or the number `value`."""
    cover = infer_cover(name) or Cover.UNKNOWN
    if value is not None:
        is_cover = is_cover_map and value < Cover.UNKNOWN
        cover = Cover(value) if is_cover else Cover.UNKNOWN
        name = cover.label.capitalize() if is_cover else f"Class {value}"
    elif is_cover_map and cover != Cover.UNKNOWN and cover not in classes:
        value = int(cover)
    else:
        last_value = max(*classes, max(Cover) if is_cover_map else 0)
        candidates = (*range(last_value + 1, MAX_CLASSES + 1), *range(1, last_value))
        if (value := next((free for free in candidates if free not in classes), None)) is None:
            raise OptionError(f"--paint would give over {MAX_CLASSES} classes. Merge some first.")
    entry = MapClass(value, name, cover, 1.0, generate_distinct_color(value - 1))
    if cover == Cover.UNKNOWN:
        return entry
    return apply_contrasting_shade(entry, [c for c in classes.values() if c.cover == cover])
