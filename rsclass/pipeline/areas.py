"""`rsclass areas`: the area of each class in each zone."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rsclass.errors import OptionError
from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.io.sidecars import get_sidecar_path
from rsclass.io.tables.writing import write_table
from rsclass.maps.classmap import ClassMap, measure_map
from rsclass.maps.statistics import SQUARE_METRES_PER_HECTARE, MapStatistics, round_hectares
from rsclass.maps.styles import read_measures
from rsclass.model import Model
from rsclass.options import RunOptions
from rsclass.scene import Status
from rsclass.util.atomic import publish_file
from rsclass.util.paths import StrPath
from rsclass.util.text import format_count
from rsclass.zonal.counting import count_zones
from rsclass.zonal.inputs import ZonedMap, open_zoned_map
from rsclass.zonal.table import AreaRow, AreaTable

if TYPE_CHECKING:
    from rsclass.zonal.zones import Zones

log = logging.getLogger("rsclass")

_MAP_ZONE, _NODATA, _OUTSIDE = "All", "No data", "Outside the map"
_EXCLUSION_NAMES = {
    Status.CLOUD: "Cloud mask",
    Status.MASKED: "Masked",
    Status.OUTSIDE: "Outside the AOI",
}

_Amount = tuple[str, int, float]  # a name, a pixel count and an area in m²


def tabulate_areas(
    source: Any,
    zones_path: StrPath | None,
    field: str | None,
    output: StrPath | None,
    overwrite: bool,
    run: RunOptions,
) -> AreaTable:
    """Measure a class raster in each zone or as a whole, and write the table to `output`."""
    if output and Path(output).suffix.lower() != ".csv":
        raise OptionError(f"output={output}: expected a table with the suffix .csv.")
    zoned_map = open_zoned_map(source, zones_path, field)
    if not output:
        return AreaTable(list(_measure_rows(zoned_map, run)))
    with publish_file(output, zoned_map.files, overwrite) as staged_path:
        rows = list(_measure_rows(zoned_map, run))
        write_table(staged_path, AreaRow._fields, rows)
    return AreaTable(rows, Path(output))


def _measure_rows(zoned_map: ZonedMap, run: RunOptions) -> Iterator[AreaRow]:
    class_map, codes, legend, areas, zones, _ = zoned_map
    if not areas.is_known:
        log.warning(f"{class_map.path}: it has no CRS, so only pixels are counted.")
    counts = count_zones(codes, zones, areas, run)
    classes = [legend.get_class(codes.get_value(code)) for code in counts.codes[:-1]]
    labels = [(entry.value, entry.name, entry.cover.label) for entry in classes]
    exclusions = _read_exclusions(class_map, legend.model, areas, run.thread_count)
    names = zones.names if zones else [_MAP_ZONE]
    outside_areas = np.zeros(len(names))
    if zones:
        outside_areas = zones.measure_partial_zones(areas) - counts.areas.sum(1)
        _log_coverage(zones, counts.pixels.sum(1) > 0)
    for zone, pixels, class_areas, outside_area in zip(
        names, counts.pixels, counts.areas, outside_areas.tolist()
    ):
        indices = np.flatnonzero(pixels[:-1])
        amounts = zip(indices.tolist(), pixels[indices].tolist(), class_areas[indices].tolist())
        cells: list[tuple] = [(*labels[index], count, area) for index, count, area in amounts]
        unmapped = _split_unmapped(int(pixels[-1]), float(class_areas[-1]), exclusions)
        if outside_area > 0:
            unmapped.append((_OUTSIDE, 0, outside_area))
        if not (cells or unmapped):
            unmapped.append((_NODATA, 0, 0.0))
        cells += [(None, name, "", count, area) for name, count, area in unmapped]
        total = sum(area if areas.is_known else count for *_, count, area in cells) or 1
        for value, name, cover, count, area in cells:
            hectares = round_hectares(area / SQUARE_METRES_PER_HECTARE) if areas.is_known else None
            percent = round(100 * (area if areas.is_known else count) / total, 4)
            yield AreaRow(zone, value, name, cover, count, hectares, percent)


def _read_exclusions(
    class_map: ClassMap, model: Model | None, pixel_areas: PixelAreas, thread_count: int
) -> list[_Amount]:
    """Return the map's totals of unmapped ground, by reason, as `classify` recorded them."""
    path = get_sidecar_path(class_map.path, "table")
    if not (statistics := model and MapStatistics.from_measures(read_measures(path), model)):
        return []
    pixels, areas = statistics.excluded.pixels, statistics.excluded.area
    exclusions = [
        (name, int(pixels[status]), float(areas[status]))
        for status, name in _EXCLUSION_NAMES.items()
        if pixels[status]
    ]
    if exclusions:  # the amount of nodata is not recorded
        totals = AreaCounts()
        for counts in measure_map(class_map, pixel_areas, thread_count):
            totals.add(counts)
        if remainder := int(totals.pixels[0]) - sum(amount[1] for amount in exclusions):
            area = float(totals.area[0]) - sum(amount[2] for amount in exclusions)
            exclusions.append((_NODATA, remainder, area))
    return exclusions


def _split_unmapped(pixel_count: int, area: float, exclusions: list[_Amount]) -> list[_Amount]:
    """Name a zone's pixels of value 0, which the map stores without their reason."""
    if not pixel_count:
        return []
    if pixel_count == sum(amount[1] for amount in exclusions):  # the zone contains them all
        return list(exclusions)
    return [(" / ".join(amount[0] for amount in exclusions) or _NODATA, pixel_count, area)]


def _log_coverage(zones: "Zones", has_pixels: np.ndarray) -> None:
    problems = {
        "extending beyond the map": zones.is_partial,
        "too small to contain a pixel centre": ~zones.is_partial & ~has_pixels,
    }
    for problem, has_problem in problems.items():
        if len(indices := np.flatnonzero(has_problem)):
            names = ", ".join(zones.names[index] for index in indices[:5])
            count = format_count(len(indices), "zone", "zones")
            log.warning(f"{count} {problem}: {names}{', ...' * (len(indices) > 5)}.")
