"""Count the pixels and the area of each class in each zone, in one pass over the map."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.geo.area import PixelAreas
from rsclass.jit import Kernel
from rsclass.maps.class_codes import ClassCodes
from rsclass.options import RunOptions
from rsclass.util.parallel import map_in_threads, track_progress

if TYPE_CHECKING:
    from rsclass.zonal.zones import Zones

_count_span_codes = Kernel("rsclass.zonal.kernels", "count_span_codes")
_sum_span_areas = Kernel("rsclass.zonal.kernels", "sum_span_areas")


class ZoneCounts(NamedTuple):
    """Arrays of the shape (zones, codes), for the codes that occur."""

    zones: np.ndarray
    codes: np.ndarray
    pixels: np.ndarray
    areas: np.ndarray  # m²

    @classmethod
    def from_histograms(
        cls, zones: np.ndarray, pixels: np.ndarray, areas: np.ndarray
    ) -> "ZoneCounts":
        codes = np.flatnonzero(pixels.any(0))
        return cls(zones, codes, pixels[:, codes], areas[:, codes])


def count_zones(
    classes: ClassCodes, zones: "Zones | None", areas: PixelAreas, run: RunOptions
) -> ZoneCounts:
    """Return the counts of every zone. Without `zones`, the map is the only zone."""

    def count_stripe(stripe: Window) -> list[ZoneCounts]:
        if zones:
            return list(_count_spans(classes, zones, areas, stripe))
        counts = areas.measure_codes(stripe, classes.read(stripe))
        return [ZoneCounts.from_histograms(np.array([0]), counts.pixels[None], counts.area[None])]

    zone_count, stripes = len(zones.names) if zones else 1, list(classes.class_map.iter_windows())
    pixels: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(zone_count, np.int64))
    totals: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(zone_count))
    results = map_in_threads(count_stripe, stripes, run.thread_count)
    for chunks in track_progress(run, "Counting", len(stripes), results):
        for chunk in chunks:
            for index, code in enumerate(chunk.codes.tolist()):
                pixels[code][chunk.zones] += chunk.pixels[:, index]
                totals[code][chunk.zones] += chunk.areas[:, index]
    codes = [*sorted(pixels.keys() - {0}, key=classes.get_value), 0]
    pixel_table = np.column_stack([pixels[code] for code in codes])
    area_table = areas.select_areas(pixel_table, np.column_stack([totals[code] for code in codes]))
    return ZoneCounts(np.arange(zone_count), np.array(codes), pixel_table, area_table)


def _count_spans(
    classes: ClassCodes, zones: "Zones", areas: PixelAreas, stripe: Window
) -> Iterator[ZoneCounts]:
    if not (window := zones.edges.crop_stripe(stripe)):
        return
    codes, area_table = classes.read(window), areas.interpolate_areas(window)
    for zone_indices, spans in zones.edges.iter_spans(window):
        shape = len(zone_indices), 256
        pixels, totals = np.zeros(shape, np.int64), np.zeros(shape)
        _count_span_codes(codes, spans, pixels)
        if not areas.is_uniform:
            _sum_span_areas(codes, spans, *area_table, totals)
        yield ZoneCounts.from_histograms(zone_indices, pixels, totals)
