"""The legend of a trained model, with the names, codes and colours of the training data."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsclass.landcover.covers import Cover
from rsclass.landcover.edit import assign_colors, infer_cover
from rsclass.landcover.legend import Legend, MapClass
from rsclass.landcover.naming.classifier import predict_cover_probabilities
from rsclass.landcover.naming.spectra import can_name_covers
from rsclass.limits import MAX_CLASSES
from rsclass.reference.styles import ClassStyle
from rsclass.sampling.sample import Sample
from rsclass.training.data import TrainingSet
from rsclass.training.fitting import Trainer
from rsclass.util.paths import StrPath

log = logging.getLogger("rsclass")

_COVER_ERROR_RATE, _MIN_LOG_LIKELIHOOD_RATIO = 0.05, 1.5


def resolve_styles(training: TrainingSet, sample: Sample, trainer: Trainer) -> list[ClassStyle]:
    """Return the style of each class. The imagery decides between the numberings of a product."""
    numberings = training.reference.list_styles(training.class_names, training.class_codes)
    if len(numberings) == 1:
        return numberings[0]
    covers = predict_cover_probabilities(sample) if can_name_covers(sample.bands) else None
    if covers is not None:
        members = trainer.classify_sample(covers.shape[1])
        class_covers = members @ covers.T / (members.sum(axis=1, keepdims=True) + 1e-9)
        # Crops and scrub may be bare on the scene's date.
        class_covers[:, Cover.LOW_VEGETATION] += class_covers[:, Cover.BARE] / 2
        log_likelihoods = np.log(class_covers + _COVER_ERROR_RATE)
        scores = [
            sum(row[style.cover] for row, style in zip(log_likelihoods, styles))
            for styles in numberings
        ]
        if np.ptp(scores) > _MIN_LOG_LIKELIHOOD_RATIO:
            return numberings[int(np.argmax(scores))]
    log.warning(
        f"{training.reference.path}: its codes may start from 0 or from 1, so the classes are "
        "only numbered. Name them in a CSV file with the same stem and the columns value,name."
    )
    return [ClassStyle(name, float(name)) for name in training.class_names]


def build_legend(path: StrPath, styles: Sequence[ClassStyle]) -> Legend:
    """Return a class for each of `styles`, in that order."""
    classes = []
    for style, value in zip(styles, _assign_values(path, styles)):
        cover = style.cover or infer_cover(style.name) or Cover.UNKNOWN
        classes.append(MapClass(value, style.name, cover, 0, cover.color))
    colored = (
        replace(entry, color=style.color or entry.color)
        for entry, style in zip(assign_colors(classes), styles)
    )
    return Legend(tuple(colored), has_automatic_names=False)


def _assign_values(path: StrPath, styles: Sequence[ClassStyle]) -> list[int]:
    """Use each code that a map can store, and the next unused values for the other classes."""
    values = {
        index: int(style.code)
        for index, style in enumerate(styles)
        if style.code and style.code in range(1, MAX_CLASSES + 1)
    }
    if len(set(values.values())) < len(values):
        values = {}
    last_value = max(values.values(), default=0)
    candidates = [*range(last_value + 1, MAX_CLASSES + 1), *range(1, last_value)]
    unused_values = (value for value in candidates if value not in values.values())
    changes = []
    for index, style in enumerate(styles):
        if index not in values:
            values[index] = next(unused_values)
            if style.code is not None:
                changes.append(f"{style.code:g} becomes {values[index]}")
    if changes:
        log.warning(
            f"{path}: a map's values are integers from 1 to {MAX_CLASSES}, so some codes change: "
            f"{', '.join(changes)}."
        )
    return [values[index] for index in range(len(styles))]
