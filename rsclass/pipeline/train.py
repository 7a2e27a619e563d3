"""Fit a model to the training data of --train."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rsclass.accuracy.training import SceneKey, record_training_samples
from rsclass.model import Model
from rsclass.model.supervised import plan_neighbourhoods
from rsclass.options import Options
from rsclass.sampling.draw import Mapper
from rsclass.sampling.filtering import draw_filtered_sample
from rsclass.scene import Scene
from rsclass.training.data import TrainingSet, load_training_set
from rsclass.training.fitting import FOLD_COUNT, MAX_MEAN_BAND_COUNT, Trainer
from rsclass.training.legend import build_legend, resolve_styles
from rsclass.training.reading import group_indices
from rsclass.training.validation import summarise_validation
from rsclass.util.parallel import map_in_threads, track_progress

log = logging.getLogger("rsclass")


def fit_trained_model(
    scenes: Sequence[Scene], options: Options, mapper: Mapper | None, on_sampled: Callable[[], None]
) -> Model:
    """Fit and cross-validate a class model. See `fit_model` for the parameters."""
    neighbourhoods = plan_neighbourhoods(options.fit)._replace(mean_band_count=MAX_MEAN_BAND_COUNT)
    sample, scenes, _ = draw_filtered_sample(scenes, options, mapper, neighbourhoods)
    training = load_training_set(scenes, sample.context, options, mapper)
    on_sampled()
    path = training.reference.path
    trainer = Trainer(sample, training, len(scenes[0].available_bands), options.fit.seed)
    if training.is_map:
        log.info(
            f"{path} is a land-cover map, so the interiors of its patches are used. The imagery "
            f"contradicts {trainer.contradicted_fraction:.0%} of these labels, which are dropped."
        )
    legend = build_legend(path, resolve_styles(training, sample, trainer))
    class_values = np.array([entry.value for entry in legend], np.uint8)

    folds = training.pixels["fold"] % FOLD_COUNT
    held_out_folds = [None, *np.unique(folds).tolist()]
    models = map_in_threads(
        lambda fold: trainer.fit_model(legend, fold), held_out_folds, options.run.thread_count
    )
    model, *fold_models = track_progress(options.run, "Training", len(held_out_folds), models)
    assert model is not None
    held_out_values = np.zeros(len(folds), np.uint8)
    for fold, fold_model in zip(held_out_folds[1:], fold_models):
        if fold_model:
            in_fold = folds == fold
            held_out_values[in_fold] = trainer.predict_values(fold_model, training.values[in_fold])

    indices_by_value = np.full(256, -1)
    indices_by_value[class_values] = range(len(legend))
    named_training = replace(training, class_names=[entry.name for entry in legend])
    validation = summarise_validation(named_training, indices_by_value[held_out_values])
    untested = (row["name"] for row in validation["classes"] if row["producers_accuracy"] is None)
    if (listing := ", ".join(map(repr, untested))) and not training.is_map:
        log.warning(
            f"{path}: these classes lie in one {validation['held_out']} or fold, so they cannot be "
            f"cross-validated: {listing}. Add samples elsewhere in the scene."
        )
    mapped_values = {entry.value for entry in model.legend}
    if listing := ", ".join(repr(e.name) for e in legend if e.value not in mapped_values):
        log.warning(
            f"{path}: these classes cannot be distinguished from the others, and are not mapped: "
            f"{listing}."
        )
    model = replace(model, fit_metadata={**model.fit_metadata, "scenes": len(scenes)})
    model = _record_validation(model, validation)
    fitted_values = trainer.predict_values(model, training.values)
    return _record_samples(model, scenes, training, fitted_values, held_out_values)


def _record_validation(model: Model, validation: dict) -> Model:
    """Store `validation`, and use each class's user's accuracy as its confidence."""
    accuracies = {row["name"]: row["users_accuracy"] for row in validation["classes"]}
    classes = tuple(
        entry
        if accuracies[entry.name] is None
        else replace(entry, confidence=round(accuracies[entry.name], 2))
        for entry in model.legend
    )
    metadata = {**model.fit_metadata, "validation": validation}
    return replace(model, legend=replace(model.legend, classes=classes), fit_metadata=metadata)


def _record_samples(
    model: Model,
    scenes: Sequence[Scene],
    training: TrainingSet,
    fitted_values: np.ndarray,
    held_out_values: np.ndarray,
) -> Model:
    """Record the training pixels of each scene, so that `assess` scores them as held out."""
    pixels = training.pixels
    for indices in group_indices(pixels["scene"]):
        scene = scenes[int(pixels["scene"][indices[0]])]
        flat_indices = pixels["row"][indices] * np.int64(scene.grid.width) + pixels["col"][indices]
        model = record_training_samples(
            model,
            SceneKey.from_origin(scene),
            [(flat_indices, fitted_values[indices], held_out_values[indices])],
        )
    return model
