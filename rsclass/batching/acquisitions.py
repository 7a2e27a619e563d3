"""Group the scenes of a batch by sensor and acquisition."""

import re
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from rsclass.batching.probes import Probe, Reading, has_conflict
from rsclass.io.manifest import compute_digest
from rsclass.landcover.naming.spectra import can_name_covers
from rsclass.scene import Scene


class Acquisition(NamedTuple):
    """What a scene's metadata says about its acquisition."""

    profile: str  # a digest of the sensor, bands and date; empty if the bands cannot name covers
    undated_bounds: tuple[float, ...] | None  # of a georeferenced scene without a date

    @classmethod
    def from_scene(cls, scene: Scene) -> "Acquisition":
        if not can_name_covers(scene.bands):
            return cls("", None)
        grid, bounds = scene.grid, None
        # The digest is stored in batch.json, so this text is a released format.
        terms = sorted(f"{band.label}:{band.sensor}:{band.units}" for band in scene.bands)
        if scene.date:
            terms.append(scene.date)
        elif grid.crs and grid.transform and not grid.transform.is_degenerate:
            terms += [grid.crs.wkt, f"{abs(grid.transform.determinant) ** 0.5:.2g}"]
            bounds = tuple(grid.bounds)
        return cls(compute_digest(" ".join(terms).encode()), bounds)


class AcquisitionTable:
    """The acquisitions of a batch's scenes, in arrays by profile."""

    def __init__(self) -> None:
        self.scene_count = 0
        self.indices: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        # Four numbers for each scene of an undated profile.
        self.bounds: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))

    def append(self, acquisition: Acquisition) -> None:
        """Add the next scene."""
        self.indices[acquisition.profile].append(self.scene_count)
        if acquisition.undated_bounds:
            self.bounds[acquisition.profile].extend(acquisition.undated_bounds)
        self.scene_count += 1


@dataclass
class _Group:
    name_tokens: list[str]  # of the first member's key
    indices: list[int] = field(default_factory=list)
    readings: dict[Probe, Reading] = field(default_factory=dict)


def split_by_overlap(
    profile: str,
    keys: Mapping[int, str],
    readings: Mapping[int, Mapping[Probe, Reading]],
    previous_groups: Mapping[int, str],
) -> dict[str, Sequence[int]]:
    """Divide the undated scenes of one profile into groups whose overlapping pixels agree.

    The mappings are by scene index, and a scene in `previous_groups` stays in that group. If a
    scene agrees with several groups, it joins the one whose path is most similar to its own.
    Return the scene indices by group identifier.
    """
    groups: dict[str, _Group] = {}
    # Scenes with overlap come first, so that every group exists before the others choose one.
    order = sorted(keys, key=lambda i: (i not in previous_groups, not readings.get(i), keys[i]))
    for index in order:
        tokens, scene_readings = re.findall(r"\d+|[^\W\d_]+", keys[index]), readings.get(index, {})
        if not (group_id := previous_groups.get(index)):
            candidates = [
                candidate
                for candidate, group in groups.items()
                if not has_conflict(scene_readings, group.readings)
            ]
            if len(candidates) > 1:
                candidates.sort(
                    key=lambda c: -SequenceMatcher(None, tokens, groups[c].name_tokens).ratio()
                )
            new_id = f"{profile}-{compute_digest(keys[index].encode(errors='backslashreplace'))}"
            group_id = candidates[0] if candidates else new_id
        group = groups.setdefault(group_id, _Group(tokens))
        group.indices.append(index)
        group.readings.update(scene_readings)
    return {group_id: sorted(group.indices) for group_id, group in groups.items()}
