"""Match map classes with reference classes: by crosswalk, name, cover and, last, majority."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rsclass.accuracy.training import NO_CLASS
from rsclass.landcover.covers import Cover
from rsclass.landcover.edit import infer_cover, strip_class_number
from rsclass.util.text import normalise_name

METHODS = ("crosswalk", "name", "cover", "majority")

_TRANSITION_SEPARATOR = re.compile(r"\s+to\s+|_to_|\s*(?:→|-+>)\s*", re.IGNORECASE)
_UNOBSERVED_COVERS = ((Cover.CLOUD,), (Cover.SHADOW,))
_NO_CLASS_NAME = "No class"

_Covers = tuple[Cover, ...]  # one cover, a transition's two covers, or () if unknown


@dataclass(frozen=True)
class Matching:
    """The classes of the confusion matrix, and how both sides map onto them."""

    class_names: list[str]
    reference_indices: np.ndarray  # the class of each reference class
    map_indices: np.ndarray  # the class of each map value; -1 for nodata and unobserved ground
    methods: dict[int, str]  # by map value: one of METHODS, "none" or "unobserved"
    majority_candidates: dict[int, np.ndarray]  # by map value: eligible reference class indices

    def apply_majority(self, counts: np.ndarray) -> np.ndarray:
        """Return `map_indices` with majority matches from `counts` (map values, reference)."""
        indices = self.map_indices.copy()
        for value, candidates in self.majority_candidates.items():
            if (votes := counts[value, candidates]).any():
                indices[value] = self.reference_indices[candidates[votes.argmax()]]
        return indices


def match_classes(
    map_names: Mapping[int, str],
    reference_names: Sequence[str],
    legend_covers: Mapping[int, Cover],
    crosswalk: Sequence[tuple[int, int | None]] = (),
) -> Matching:
    """Match classes without looking at the samples. Classes linked by matches are scored as one.

    `legend_covers` applies to a map class whose name denotes no cover.
    """
    map_covers = {
        value: _infer_covers(name, legend_covers.get(value)) for value, name in map_names.items()
    }
    reference_covers = [_infer_covers(name) for name in reference_names]
    links = [(value, index) for value, index in crosswalk if index is not None]
    methods = {value: "none" for value, _ in crosswalk} | {value: "crosswalk" for value, _ in links}

    indices_by_name = {normalise_name(name): index for index, name in enumerate(reference_names)}
    for value, name in map_names.items():
        base_index = indices_by_name.get(normalise_name(strip_class_number(name)))
        index = indices_by_name.get(normalise_name(name), base_index)
        if value not in methods and index is not None:
            links.append((value, index))
            methods[value] = "name"

    linked_indices, decided_methods = {index for _, index in links}, dict(methods)
    for value, covers in map_covers.items():
        if not covers or decided_methods.get(value) in ("crosswalk", "none"):
            continue
        same_cover = [index for index, other in enumerate(reference_covers) if other == covers]
        indices = [index for index in same_cover if index not in linked_indices]
        # A cover's own label includes its subtypes, but "grass" does not include "crops".
        is_generic = _is_cover_label(map_names[value], covers)
        if value in decided_methods:
            indices = indices if is_generic else []
        elif not indices:
            indices = [
                index
                for index in same_cover
                if _is_cover_label(reference_names[index], covers)
                or (is_generic and len(same_cover) == 1)
            ]
        if indices:
            links += [(value, index) for index in indices]
            methods.setdefault(value, "cover")

    class_names, reference_indices = _merge_reference_classes(reference_names, links)
    map_indices = np.full(NO_CLASS + 1, -1)
    for value, index in links:
        map_indices[value] = reference_indices[index]
    unlinked_indices = sorted(set(range(len(reference_names))) - {index for _, index in links})
    candidates = {}
    for value, name in {**map_names, NO_CLASS: _NO_CLASS_NAME}.items():
        covers = map_covers.get(value, ())
        if map_indices[value] >= 0:
            continue
        if covers in _UNOBSERVED_COVERS and covers not in reference_covers:
            methods[value] = "unobserved"
            continue
        # Two known covers that differ are never the same class.
        eligible = [index for index in unlinked_indices if not (covers and reference_covers[index])]
        if eligible and value not in methods and value != NO_CLASS:
            candidates[value] = np.array(eligible)
        methods[value] = "none"
        map_indices[value] = len(class_names)
        class_names.append(f"{name} (map value {value})" if name in class_names else name)
    return Matching(class_names, reference_indices, map_indices, methods, candidates)


def _infer_covers(name: str, default: Cover | None = None) -> _Covers:
    parts = [infer_cover(part) for part in _TRANSITION_SEPARATOR.split(name)]
    if parts == [None] and not name.isdecimal():
        parts = [default]
    covers = [cover for cover in parts if cover and cover != Cover.UNKNOWN]
    return tuple(dict.fromkeys(covers)) if len(covers) == len(parts) else ()


def _is_cover_label(name: str, covers: _Covers) -> bool:
    return normalise_name(strip_class_number(name)) == normalise_name(covers[0].label)


def _merge_reference_classes(
    names: Sequence[str], links: Sequence[tuple[int, int]]
) -> tuple[list[str], np.ndarray]:
    """Merge the reference classes that share a map class. Return names, and each class's index."""
    groups, first_indices = np.arange(len(names)), dict[int, int]()
    for value, index in links:
        low, high = sorted((groups[index], groups[first_indices.setdefault(value, index)]))
        groups[groups == high] = low
    distinct_groups, indices = np.unique(groups, return_inverse=True)
    merged_names = [
        " + ".join(names[index] for index in np.flatnonzero(groups == group).tolist())
        for group in distinct_groups
    ]
    return merged_names, indices
