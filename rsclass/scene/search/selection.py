"""Select the clearest search results, until every part of the area has enough observations."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import shapely

from rsclass.scene.search.results import SearchResult

_MIN_CLEAR_OBSERVATIONS = 2.5  # expected; a medoid needs three dates to outvote undetected cloud
_MAX_DATES = 8
_UNKNOWN_CLOUD_PERCENT = 50
_MIN_REPROCESSING_OVERLAP = 0.98  # intersection over union
_MIN_GAP_FRACTION = 1e-4  # of a result's part of the area; smaller gaps are rounding errors
_LATTICE_SIZE = 24
_MAX_SAMPLED_PARTS = 256


def select_results(results: Iterable[SearchResult], area: Any) -> list[SearchResult]:
    """Return the results to read, by date. The order of `results` has no effect."""
    candidates = sorted(
        _remove_reprocessed(results),
        key=lambda result: (_get_cloud_fraction(result), result.date, result.item_id),
    )
    tree = shapely.STRtree([result.footprint for result in candidates])
    is_selected = np.zeros(len(candidates), bool)
    for index, result in enumerate(candidates):
        indices = tree.query(result.footprint)
        neighbours = [candidates[other] for other in np.sort(indices[is_selected[indices]])]
        is_selected[index] = _is_needed(result.date, result.footprint & area, neighbours)
    selected = (candidates[index] for index in np.flatnonzero(is_selected))
    return sorted(selected, key=lambda result: (result.date, result.item_id))


def compute_coverage(results: Sequence[SearchResult], area: Any) -> float:
    """Return the fraction of `area` that is within a footprint."""
    return (shapely.union_all([result.footprint for result in results]) & area).area / area.area


def _get_cloud_fraction(result: SearchResult) -> float:
    return (_UNKNOWN_CLOUD_PERCENT if result.cloud_percent is None else result.cloud_percent) / 100


def _remove_reprocessed(results: Iterable[SearchResult]) -> list[SearchResult]:
    """Retain the latest processing of each acquisition.

    Footprints are compared, because items of one tile and date may be complementary datastrips.
    """
    results_by_date: dict[str, list[SearchResult]] = defaultdict(list)
    for result in sorted(results, key=lambda result: result.version, reverse=True):
        footprints = [other.footprint for other in results_by_date[result.date]]
        intersections = shapely.area(shapely.intersection(result.footprint, footprints))
        unions = result.footprint.area + shapely.area(footprints) - intersections
        if not np.any(intersections >= _MIN_REPROCESSING_OVERLAP * unions):
            results_by_date[result.date].append(result)
    return [result for date_results in results_by_date.values() for result in date_results]


def _is_needed(date: str, region: Any, selected: Sequence[SearchResult]) -> bool:
    """Return whether an observation of `region` on `date` adds to those in `selected`."""
    gap = region - shapely.union_all([result.footprint for result in selected])
    if gap.area > _MIN_GAP_FRACTION * region.area:
        return True
    x, y = _sample_points(region)
    # Adjacent tiles of one date contain the same pixels, so each date counts once.
    clear_fractions: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(x)))
    for result in selected:
        clear_fraction = max(1 - _get_cloud_fraction(result), 1e-6)
        is_inside = shapely.intersects_xy(result.footprint, x, y)
        clear_fractions[result.date] = np.maximum(
            clear_fractions[result.date], is_inside * clear_fraction
        )
    is_new_date = clear_fractions[date] == 0
    table = np.array(list(clear_fractions.values()))
    is_deficient = (table.sum(0) < _MIN_CLEAR_OBSERVATIONS) & ((table > 0).sum(0) < _MAX_DATES)
    return bool((is_new_date & is_deficient).any())


def _sample_points(region: Any) -> np.ndarray:
    """Return the x and y of a lattice within `region`, and of a point in each of its parts."""
    west, south, east, north = region.bounds
    steps = (np.arange(_LATTICE_SIZE) + 0.5) / _LATTICE_SIZE
    x, y = np.meshgrid(west + steps * (east - west), south + steps * (north - south))
    is_inside = shapely.contains_xy(region, x, y)
    parts = shapely.get_parts(region)
    part_points = shapely.point_on_surface(parts[:: len(parts) // _MAX_SAMPLED_PARTS + 1])
    return np.hstack([(x[is_inside], y[is_inside]), shapely.get_coordinates(part_points).T])
