"""Estimate class areas and map-wide accuracies from the points of a probability sample."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rsclass.accuracy.estimates import Interval, StratifiedSample
from rsclass.accuracy.metrics import to_json_number
from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.maps.classmap import ClassMap, measure_map
from rsclass.reference.design import Design

log = logging.getLogger("rsclass")

_MIN_SAMPLED_FRACTION = 0.99  # of the map's area, which the sample's strata must cover


class ScoredPoints(NamedTuple):
    """Each array has one element per point. Classes are indices into `class_names`."""

    class_names: Sequence[str]
    map_values: np.ndarray
    mapped_classes: np.ndarray  # -1 on nodata and unobserved ground
    reference_classes: np.ndarray  # -1 if unlabelled


def estimate_areas(
    design: Design, class_map: ClassMap, points: ScoredPoints, thread_count: int
) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """Return `Assessment.estimates` and `Assessment.bounds`. At most one of them is not None."""
    pixel_areas, map_counts = PixelAreas(class_map.grid), AreaCounts()
    for stripe_counts in measure_map(class_map, pixel_areas, thread_count):
        map_counts.add(stripe_counts)
    class_areas = map_counts.area / 10_000 if pixel_areas.is_known else map_counts.pixels
    if design.weights is None:
        points = ScoredPoints(points[0], *(array[points.map_values > 0] for array in points[1:]))
        sample = _stratify_by_map(design.name, points.map_values, class_areas, map_counts.pixels)
    else:
        sample = _stratify_by_weights(design, float(class_areas[1:].sum()), pixel_areas.is_known)
    if sample is None:
        return None, None

    # Points that were deleted from the file follow the others. They count as unlabelled.
    padding = (0, len(sample.strata) - len(points.map_values))
    mapped = np.pad(points.mapped_classes, padding, constant_values=len(points.class_names))
    reference = np.pad(points.reference_classes, padding, constant_values=-1)
    is_observed = mapped >= 0
    is_blank, is_correct = is_observed & (reference < 0), is_observed & (mapped == reference)
    header = {"design": design.name, "unit": "ha" if pixel_areas.is_known else "pixels"}
    memberships = (
        (name, mapped == index, is_observed & (reference == index))
        for index, name in enumerate(points.class_names)
    )
    if blank_count := int(is_blank.sum()):
        log.warning(
            f"{blank_count:,} of {len(mapped):,} points are blank or deleted, and may differ from "
            "the rest, so only bounds are given. Label every point to get estimates."
        )
        return None, header | {
            "blank_points": blank_count,
            "overall_accuracy": _serialise_bounds(
                sample.estimate_ratio(is_correct, is_observed),
                sample.estimate_ratio(is_correct | is_blank, is_observed),
                limit=1,
            ),
            "classes": [
                {
                    "name": name,
                    "area": _serialise_bounds(
                        sample.estimate_total(is_true),
                        sample.estimate_total(is_true | is_blank),
                        limit=float(sample.stratum_areas.sum()),
                    ),
                }
                for name, _, is_true in memberships
            ],
        }
    return header | {
        "overall_accuracy": _serialise_interval(sample.estimate_ratio(is_correct, is_observed)),
        "unobserved_area": _serialise_interval(sample.estimate_total(~is_observed)),
        "classes": [
            {
                "name": name,
                "area": _serialise_interval(sample.estimate_total(is_true)),
                "users_accuracy": _serialise_interval(
                    sample.estimate_ratio(is_mapped & is_true, is_mapped)
                ),
                "producers_accuracy": _serialise_interval(
                    sample.estimate_ratio(is_mapped & is_true, is_true)
                ),
            }
            for name, is_mapped, is_true in memberships
        ],
    }, None


def _stratify_by_map(
    design_name: str, map_values: np.ndarray, class_areas: np.ndarray, pixel_counts: np.ndarray
) -> StratifiedSample | None:
    """Weight a sample that stores no weights by the areas of the map's classes."""
    if design_name == "random":
        return StratifiedSample(np.zeros(len(map_values), int), np.array([class_areas[1:].sum()]))
    point_counts, min_counts = np.bincount(map_values, minlength=256), np.minimum(2, pixel_counts)
    if undersampled := [str(v) for v in range(1, 256) if point_counts[v] < min_counts[v]]:
        log.warning(
            "No area estimates: each map class needs two labelled points, and class "
            f"{', '.join(undersampled)} has fewer."
        )
        return None
    values, strata = np.unique(map_values, return_inverse=True)
    return StratifiedSample(strata, class_areas[values].astype(float))


def _stratify_by_weights(
    design: Design, map_area: float, is_in_hectares: bool
) -> StratifiedSample | None:
    assert design.weights is not None
    strata, drawn_counts, pixel_weights, area_weights = design.weights
    stratum_areas = drawn_counts * (area_weights if is_in_hectares else pixel_weights)
    if not stratum_areas.sum() >= _MIN_SAMPLED_FRACTION * map_area:
        log.warning(
            "No area estimates: the sample's strata do not cover this map. "
            "Restore any deleted points, or draw a sample from this map."
        )
        return None
    deleted = np.repeat(np.arange(len(drawn_counts)), drawn_counts - np.bincount(strata))
    return StratifiedSample(np.concatenate([strata, deleted]), stratum_areas)


def _serialise_interval(interval: Interval) -> dict[str, float | None]:
    return {"estimate": to_json_number(interval.value), "ci95": to_json_number(interval.margin)}


def _serialise_bounds(lower: Interval, upper: Interval, limit: float) -> dict[str, float]:
    return {
        "low": max(0.0, lower.value - lower.margin),
        "high": min(limit, upper.value + upper.margin),
    }
