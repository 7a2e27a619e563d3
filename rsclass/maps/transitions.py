"""The classes of a change map: one for each pair of a class before and a class after."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsclass.errors import ModelError
from rsclass.jit import Kernel
from rsclass.landcover.covers import COVERS_BY_LABEL, Cover
from rsclass.landcover.legend import Legend, MapClass, compute_shade
from rsclass.limits import MAX_CHANGE_CLASSES

_apply_lookup_table = Kernel("rsclass.geo.kernels", "apply_lookup_table")

_UNCHANGED_OPACITY = 0.18  # over white, so that the changed classes stand out


@dataclass(frozen=True, eq=False)
class Transitions:
    """The observed classes of two dates, and the map value of each pair of them."""

    classes: tuple[MapClass, ...]  # in ascending order of value, without cloud and shadow
    has_automatic_names: bool

    @classmethod
    def from_legends(cls, legends: Sequence[Legend]) -> "Transitions":
        """Join legends in which equal values are the same class, at its lowest confidence."""
        entries = sorted(itertools.chain(*legends), key=lambda c: (c.value, -c.confidence))
        observed = {c.value: c for c in entries if c.cover not in (Cover.CLOUD, Cover.SHADOW)}
        if len(observed) > MAX_CHANGE_CLASSES:
            raise ModelError(
                f"--model has {len(observed)} classes, but a change map holds the transitions of "
                f"at most {MAX_CHANGE_CLASSES}. Pass --merge, or merge classes with relabel."
            )
        return cls(tuple(observed.values()), any(legend.has_automatic_names for legend in legends))

    @cached_property
    def pairs(self) -> dict[int, tuple[MapClass, MapClass]]:
        """The classes before and after, by map value.

        It is `10 * before + after` if every class value has one digit, and else counts from 1.
        """
        pairs = [(before, after) for before in self.classes for after in self.classes]
        if all(entry.value < 10 for entry in self.classes):
            return {10 * before.value + after.value: (before, after) for before, after in pairs}
        return dict(enumerate(pairs, 1))

    @cached_property
    def codes(self) -> np.ndarray:
        """The map value at [class value before, class value after]; 0 for an unobserved class."""
        codes = np.zeros((256, 256), np.uint8)
        for code, (before, after) in self.pairs.items():
            codes[before.value, after.value] = code
        return codes

    @cached_property
    def legend(self) -> Legend:
        classes = (self._create_class(code, *pair) for code, pair in self.pairs.items())
        return Legend(tuple(classes), self.has_automatic_names)

    def is_change(self, code: int) -> bool:
        before, after = self.pairs[code]
        return before != after

    def encode_unchanged(self, class_values: np.ndarray) -> np.ndarray:
        """Return the map values of pixels that keep their uint8 `class_values`."""
        return _look_up(class_values, self.codes.diagonal().copy())

    def mask_changes(self, codes: np.ndarray) -> np.ndarray:
        """Return a uint8 array that is 1 where the map value is a change, and else 0."""
        table = np.zeros(256, np.uint8)
        table[list(self.pairs)] = [self.is_change(code) for code in self.pairs]
        return _look_up(codes, table)

    def revert_changes(self, codes: np.ndarray) -> np.ndarray:
        """Return the map values of unchanged pixels of the second date's classes."""
        table = np.zeros(256, np.uint8)
        table[list(self.pairs)] = [after.value for _, after in self.pairs.values()]
        return self.encode_unchanged(_look_up(codes, table))

    def _create_class(self, code: int, before: MapClass, after: MapClass) -> MapClass:
        """A change has a shade of the colour of its second class, and that class's cover."""
        if before == after:
            tint = (round(255 - _UNCHANGED_OPACITY * (255 - channel)) for channel in after.rgb)
            return MapClass(
                code, after.name, after.cover, after.confidence, f"#{bytes(tint).hex()}"
            )
        origins = [entry for entry in self.classes if entry != after]
        # The two lightest shades would resemble unchanged ground.
        color = compute_shade(after.color, origins.index(before), len(origins) + 2)
        after_name = after.name.lower() if after.name.lower() in COVERS_BY_LABEL else after.name
        confidence = min(before.confidence, after.confidence)
        return MapClass(code, f"{before.name} to {after_name}", after.cover, confidence, color)


def _look_up(values: np.ndarray, table: np.ndarray) -> np.ndarray:
    result = np.empty(values.shape, np.uint8)
    _apply_lookup_table(np.ascontiguousarray(values).reshape(-1), table, result.reshape(-1))
    return result
