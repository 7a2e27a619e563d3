"""Derive a new legend from the user's edits, or from reference samples."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import Legend, MapClass, compute_shade, generate_distinct_color
from rsclass.util.text import normalise_name

log = logging.getLogger("rsclass")

_UNSAMPLED_CONFIDENCE = 0.2  # of a class that contains no reference sample

_COVER_SYNONYMS = {
    Cover.WATER: "lake, river, sea, ocean, open water, water body, water bodies, reservoir, pond, "
    "permanent water bodies",
    Cover.TREES: "tree, forest, forests, woodland, wood, woods, tree cover, mangrove, mangroves, "
    "deciduous forest, evergreen forest, mixed forest, coniferous forest, broadleaf forest",
    Cover.LOW_VEGETATION: "grass, grassland, grasslands, herbaceous, herbaceous vegetation, "
    "pasture, meadow, crop, crops, cropland, croplands, agriculture, farmland, cultivated land, "
    "shrub, shrubs, scrub, shrubland, shrub and scrub, rangeland",
    Cover.BUILT_UP: "built, urban, developed, settlement, village, town, city, built area, "
    "built-up area, urban area, building, buildings, artificial surface, impervious",
    Cover.BARE: "barren, bare soil, bare ground, bare rock, bare land, barren land, soil, sand, "
    "rock, sediment",
    Cover.SNOW: "ice, glacier, snow and ice, snow/ice",
    Cover.CLOUD: "clouds, cirrus, thin cirrus, cloud high probability, cloud medium probability",
    Cover.SHADOW: "shadows, cloud shadow, cloud shadows",
}
COVERS_BY_NAME = {normalise_name(cover.label): cover for cover in Cover} | {
    normalise_name(name): cover
    for cover, names in _COVER_SYNONYMS.items()
    for name in names.split(",")
}


class Correction(NamedTuple):
    value_mapping: dict[int, int]  # old class value to new
    legend: Legend


class _ClassEdit(NamedTuple):
    """One class before and after the user edited it."""

    old: MapClass
    new: MapClass
    area_fraction: float

    @property
    def has_new_name(self) -> bool:
        return self.new.name != self.old.name

    @property
    def has_new_cover(self) -> bool:
        return self.new.cover != self.old.cover

    @property
    def has_new_color(self) -> bool:
        return self.new.color != self.old.color


def strip_class_number(name: str) -> str:
    """Return "Trees" for "Trees 2"."""
    return re.sub(r"\s+\d+$", "", name)


def infer_cover(name: str) -> Cover | None:
    """Return the cover that a class name such as "Trees 2" or "forest" denotes, if any."""
    return COVERS_BY_NAME.get(normalise_name(strip_class_number(name)))


def apply_edits(
    legend: Legend, edited: Sequence[MapClass], area_fractions: Sequence[float]
) -> Correction:
    """Apply an edited copy of each class. Classes whose names are equal, ignoring case, merge."""
    edits = list(map(_ClassEdit, legend, edited, area_fractions))
    groups: dict[str, list[_ClassEdit]] = {}
    for edit in edits:
        groups.setdefault(edit.new.name.casefold(), []).append(edit)
    value_mapping: dict[int, int] = {}
    classes = []
    for number, group in enumerate(groups.values(), 1):
        # Classes are renumbered only if some have merged.
        value = number if len(groups) < len(legend) else group[0].old.value
        value_mapping |= {edit.old.value: value for edit in group}
        classes.append(_merge_edits(value, group))
    is_reviewed = any(
        edit.has_new_name or edit.has_new_cover or edit.new.confidence != edit.old.confidence
        for edit in edits
    )
    recolored = _replace_stale_colors(classes, list(groups.values()))
    return Correction(
        value_mapping, Legend(recolored, legend.has_automatic_names and not is_reviewed)
    )


def _merge_edits(value: int, edits: list[_ClassEdit]) -> MapClass:
    """Merge classes of one name. Edited fields take precedence; the rest are the primary class's.

    The primary class is preferably one that already had the name, then one whose cover matches
    the name, then the largest.
    """
    named_cover = infer_cover(edits[0].new.name)
    edits = sorted(
        edits, key=lambda e: (e.has_new_name, e.new.cover != named_cover, -e.area_fraction)
    )
    primary = edits[0].new
    new_covers = [edit.new for edit in edits if edit.has_new_cover]
    new_colors = [edit.new for edit in edits if edit.has_new_color]
    _warn_if_conflicting("cover", new_covers, [entry.cover.label for entry in new_covers])
    _warn_if_conflicting("color", new_colors, [entry.color for entry in new_colors])
    default_cover = named_cover if named_cover and edits[0].has_new_name else primary.cover
    cover = new_covers[0].cover if new_covers else default_cover
    is_corrected = any(edit.has_new_name or edit.has_new_cover for edit in edits)
    color = new_colors[0].color if new_colors else primary.color
    return MapClass(value, primary.name, cover, 1.0 if is_corrected else primary.confidence, color)


def _warn_if_conflicting(field: str, entries: list[MapClass], cells: list[str]) -> None:
    if len(distinct_cells := dict.fromkeys(cells)) > 1:
        log.warning(
            f"The rows named {entries[0].name!r} differ in {field} ({', '.join(distinct_cells)}); "
            f"{cells[0]} is used."
        )


def _replace_stale_colors(
    classes: list[MapClass], groups: list[list[_ClassEdit]]
) -> tuple[MapClass, ...]:
    """Recolour each class whose colour is unedited and was inherited from a different cover."""
    final_classes = {
        index: entry
        for index, (entry, edits) in enumerate(zip(classes, groups))
        if any(
            edit.has_new_color or (edit.old.cover, edit.old.color) == (entry.cover, entry.color)
            for edit in edits
        )
    }
    for index, entry in enumerate(classes):
        if index not in final_classes:
            same_cover = [other for other in final_classes.values() if other.cover == entry.cover]
            final_classes[index] = apply_contrasting_shade(entry, same_cover)
    return tuple(final_classes[index] for index in range(len(classes)))


def apply_contrasting_shade(entry: MapClass, others: list[MapClass]) -> MapClass:
    """Return `entry` in the shade of its cover's colour that is furthest from those of `others`."""
    count = 2 * len(others) + 1
    shades = (compute_shade(entry.cover.color, rank, count) for rank in range(count))
    return max(
        (replace(entry, color=shade) for shade in shades),
        key=lambda shaded: min((math.dist(shaded.rgb, other.rgb) for other in others), default=0),
    )


def apply_votes(
    legend: Legend,
    area_fractions: Sequence[float],
    names: Sequence[str],
    votes: np.ndarray,
    nearest_sampled: Mapping[int, int],
) -> Correction:
    """Name each class by the majority of `votes`, of shape (classes, names), and merge by name.

    `nearest_sampled` maps the index of each class without votes to the one whose name it takes.
    """
    # A tie goes to the name with fewer votes overall: a larger fraction of its samples is here.
    tie_breakers = votes.sum(axis=0) / (votes.sum() + 1)
    name_indices = (votes - tie_breakers).argmax(axis=1)
    confidences = votes.max(axis=1) / np.maximum(votes.sum(axis=1), 1)
    for index, nearest_index in nearest_sampled.items():
        name_indices[index], confidences[index] = name_indices[nearest_index], _UNSAMPLED_CONFIDENCE
    weights = np.maximum(area_fractions, 1e-12)
    old_covers = np.array([entry.cover for entry in legend])

    used_name_indices, classes = sorted(set(name_indices.tolist())), []
    for value, name_index in enumerate(used_name_indices, 1):
        members = name_indices == name_index
        dominant_cover = Cover(int(np.bincount(old_covers[members], weights[members]).argmax()))
        confidence = round(float(np.average(confidences[members], weights=weights[members])), 2)
        cover = infer_cover(names[name_index]) or dominant_cover
        classes.append(MapClass(value, names[name_index], cover, confidence, cover.color))
    value_mapping = {
        entry.value: used_name_indices.index(name_index) + 1
        for entry, name_index in zip(legend, name_indices)
    }
    return Correction(value_mapping, Legend(assign_colors(classes), has_automatic_names=False))


def assign_colors(classes: list[MapClass]) -> tuple[MapClass, ...]:
    """Use shades of each cover's colour, and distinct colours for classes of unknown cover."""
    colored = []
    for entry in classes:
        same_cover = [other for other in classes if other.cover == entry.cover]
        rank = same_cover.index(entry)
        color = (
            generate_distinct_color(rank)
            if entry.cover == Cover.UNKNOWN
            else compute_shade(entry.color, rank, len(same_cover))
        )
        colored.append(replace(entry, color=color))
    return tuple(colored)
