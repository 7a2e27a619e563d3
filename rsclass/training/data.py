"""The training set: the labelled pixels of all scenes, with their values."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsclass.errors import TableError
from rsclass.features.context import Context
from rsclass.options import Options
from rsclass.reference import Reference, open_reference
from rsclass.reference.vector import VectorReference
from rsclass.sampling.draw import Mapper
from rsclass.scene import Scene
from rsclass.training.grids import group_aligned_grids
from rsclass.training.reading import read_pixels
from rsclass.training.selection import Selection, select_labelled_pixels

log = logging.getLogger("rsclass")

_MAX_PIXEL_COUNT, _MAX_VALUE_COUNT = 1_000_000, 20_000_000
_MIN_CLASS_SIZE = 5  # a class with fewer pixels is reported


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Valid labelled pixels. Every class has at least one."""

    reference: Reference
    class_names: list[str]
    class_codes: dict[str, float]  # the lowest code of each class
    is_map: bool
    pixels: np.ndarray  # of `selection.PIXEL_DTYPE`
    values: np.ndarray  # (pixels, bands + context channels)

    @property
    def labels(self) -> np.ndarray:
        return self.pixels["label"].astype(int)

    def select_pixels(self, selection: np.ndarray) -> "TrainingSet":
        return replace(self, pixels=self.pixels[selection], values=self.values[selection])


def load_training_set(
    scenes: Sequence[Scene], context: Context, options: Options, mapper: Mapper | None
) -> TrainingSet:
    """Read the data of --train, and warn about each class that loses samples."""
    size = min(_MAX_PIXEL_COUNT, _MAX_VALUE_COUNT // (len(scenes[0].bands) + context.channel_count))
    reference, names, selection = _select_from_scenes(scenes, size, options)
    pixels = selection.pixels
    if len(pixels) > 2 * size:  # points, which are not limited by the selection
        pixels = pixels[np.sort(pixels["priority"].argsort(kind="stable")[: 2 * size])]
    is_valid, values = read_pixels(scenes, pixels, context, options.run, mapper)
    valid_counts = np.bincount(pixels["label"][is_valid], minlength=len(names))
    if not valid_counts.any():
        remedy = "It declares no CRS: set --crs." if reference.accepts_crs else "Check its CRS."
        if len(pixels):
            remedy = "All of it is on nodata, cloud or masked pixels."
        raise TableError(f"{reference.path}: none of it falls on valid imagery. {remedy}")
    invalid_counts = np.bincount(pixels["label"][~is_valid], minlength=len(names))
    _warn_about_losses(reference, names, selection, valid_counts, invalid_counts)
    used_names = [name for name, count in zip(names, valid_counts) if count]
    if len(used_names) == 1 and not selection.is_map:
        raise TableError(
            f"{reference.path}: only the class {used_names[0]!r} has samples on valid imagery; "
            "expected at least 2 classes. Add samples of the other ground, or check --field."
        )
    pixels = pixels[is_valid]
    pixels["label"] = ((valid_counts > 0).cumsum() - 1)[pixels["label"]]
    labels = reference.resolve_classes(selection.codes)[1]
    codes = {names[label]: code for code, label in reversed([*zip(selection.codes, labels)])}
    return TrainingSet(reference, used_names, codes, selection.is_map, pixels, values[is_valid])


def format_class_counts(counts: Sequence[tuple[str, int]]) -> str:
    """Return text such as "'forest' (3), 'water' (1)", without the counts that are 0."""
    return ", ".join(f"{name!r} ({count:,})" for name, count in counts if count > 0)


class _DuplicateMessageFilter(logging.Filter):
    def __init__(self) -> None:
        self._messages: Counter[str] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        self._messages[record.getMessage()] += 1
        return self._messages[record.getMessage()] == 1


def _select_from_scenes(
    scenes: Sequence[Scene], size: int, options: Options
) -> tuple[Reference, list[str], Selection]:
    """Return a reference, its class names, and one selection whose labels index those names."""
    fit, groups = options.fit, group_aligned_grids([scene.grid for scene in scenes])
    selections: list[Selection] = []
    log.addFilter(duplicate_filter := _DuplicateMessageFilter())  # each group reads the same file
    try:
        for group in groups:
            reference = open_reference(fit.train, group.grid, fit.field, fit.crs)
            selections.append(
                select_labelled_pixels(
                    reference, group.windows, size // len(groups), fit.seed, options.run
                )
            )
    finally:
        log.removeFilter(duplicate_filter)
    # A raster's class names depend on all the codes that were read.
    codes = sorted({code for part in selections for code in part.codes})
    names, labels = reference.resolve_classes(codes)
    for part in selections:
        part.pixels["label"] = labels[np.searchsorted(codes, part.codes)][part.pixels["label"]]
    return (
        reference,
        names,
        Selection(
            np.concatenate([part.pixels for part in selections]),
            codes,
            any(part.is_map for part in selections),
            sum((part.feature_counts for part in selections), Counter()),
            sum(part.conflict_count for part in selections),
        ),
    )


def _warn_about_losses(
    reference: Reference,
    names: list[str],
    selection: Selection,
    valid_counts: np.ndarray,
    invalid_counts: np.ndarray,
) -> None:
    path = reference.path
    # A land-cover map normally extends beyond the imagery and under its clouds.
    if isinstance(reference, VectorReference) and not selection.is_map:
        totals = enumerate(reference.feature_counts)
        outside_counts = [(names[code], n - selection.feature_counts[code]) for code, n in totals]
        if listing := format_class_counts(outside_counts):
            log.warning(f"{path}: points or polygons outside the imagery are skipped: {listing}.")
    if not selection.is_map and (listing := format_class_counts([*zip(names, invalid_counts)])):
        log.warning(f"{path}: pixels on nodata, cloud or a mask are skipped: {listing}.")
    if selection.conflict_count:
        log.warning(f"{path}: {selection.conflict_count:,} pixels under two classes are skipped.")
    missing_names = [
        name
        for name, valid_count, invalid_count in zip(names, valid_counts, invalid_counts)
        if not valid_count and (invalid_count or not selection.is_map)
    ]
    if listing := ", ".join(map(repr, missing_names)):
        log.warning(f"{path}: these classes have no usable sample, and are not mapped: {listing}.")
    small_counts = valid_counts * (valid_counts < _MIN_CLASS_SIZE)
    if listing := format_class_counts([*zip(names, small_counts)]):
        log.warning(
            f"{path}: these classes have under {_MIN_CLASS_SIZE} pixels, which is too few for a "
            f"reliable map: {listing}. Add samples."
        )
