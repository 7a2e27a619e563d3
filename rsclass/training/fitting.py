"""Fit a class model to a training set, and cross-validate it."""

from dataclasses import dataclass, replace

import numpy as np

from rsclass.landcover.legend import Legend
from rsclass.limits import MAX_CLASSES
from rsclass.model import Model
from rsclass.model.supervised import InputTransform, fit_class_model, predict_class_values
from rsclass.sampling.sample import Sample
from rsclass.training.classifier import (
    TREE_COUNT,
    FeatureExtractor,
    detect_contradicted_labels,
    predict_probabilities,
)
from rsclass.training.data import TrainingSet
from rsclass.training.selection import take_first_of_each_class

FOLD_COUNT = 5
MAX_MEAN_BAND_COUNT = 16
_MAX_CLASS_SIZE, _MAX_FITTED_COUNT = 2000, 20_000  # of the pixels that the classifier is fitted on
_CENTRES_PER_CLASS, _MIN_CENTRE_COUNT, _FEATURE_COUNT = 8, 48, 12
_MIN_CLASS_FRACTION = 0.25  # of an equal division of the sample, reached by repeating labels
_MAX_REPEAT_COUNT = 20
_CONTRAST = 0.25  # see `shrink_to_means`


@dataclass(frozen=True)
class Effort:
    tree_count: int = TREE_COUNT
    sample_divisor: int = 1


FOLD_EFFORT = Effort(TREE_COUNT // 3, 3)


class Trainer:
    """Fits models to subsets of one training set. Its methods are thread-safe."""

    def __init__(
        self, sample: Sample, training: TrainingSet, input_band_count: int, seed: int
    ) -> None:
        assert sample.context_values is not None
        self._sample, self._input_band_count, self._seed = sample, input_band_count, seed
        self._class_count, self._band_count = len(training.class_names), len(sample.bands)
        band_values = sample.values[:, : len(sample.context_values)]
        self.sample_values = np.hstack([band_values.T, sample.context_values], dtype=np.float32)
        transform = InputTransform.fit(sample, len(self.sample_values))
        self._transform = transform
        extractor = FeatureExtractor(transform, self.sample_values)
        self._sample_features = extractor.extract_features(self.sample_values)
        class_size = min(_MAX_CLASS_SIZE, _MAX_FITTED_COUNT // self._class_count)
        indices = take_first_of_each_class(training.labels, training.pixels["priority"], class_size)
        self._values, self._labels = training.values[indices], training.labels[indices]
        self._folds = training.pixels["fold"][indices] % FOLD_COUNT
        self._features = extractor.extract_features(self._values)
        self._is_trusted = np.ones(len(indices), bool)
        if training.is_map:
            self._is_trusted = ~detect_contradicted_labels(
                self._features, self._labels, self._folds, self._class_count, seed
            )

    @property
    def contradicted_fraction(self) -> float:
        return float(1 - self._is_trusted.mean())

    def classify_sample(self, count: int) -> np.ndarray:
        """Return the (classes, pixels) probabilities of the first `count` pixels of the sample."""
        return self._classify_sample(self._is_trusted, count, FOLD_EFFORT.tree_count)

    def fit_model(self, legend: Legend, held_out_fold: int | None = None) -> Model | None:
        """Fit a model whose classes are `legend`'s, in the order of the training set's.

        Return None if `held_out_fold` has all the labels.
        """
        is_used = self._is_trusted & (self._folds != held_out_fold)
        if not is_used.any():
            return None
        effort = Effort() if held_out_fold is None else FOLD_EFFORT
        count = -(-len(self.sample_values) // effort.sample_divisor)
        probabilities = self._classify_sample(is_used, count, effort.tree_count)
        # The labelled pixels join the sample, so that a class that is rare in it gets centres.
        labels, values = self._labels[is_used], self._values[is_used]
        min_size = _MIN_CLASS_FRACTION * count / self._class_count
        repeat_counts = np.clip(min_size // np.bincount(labels)[labels], 1, _MAX_REPEAT_COUNT)
        indices = np.arange(len(labels)).repeat(repeat_counts.astype(int))
        one_hot = np.eye(self._class_count, dtype=np.float32)[:, labels[indices]]
        order = np.random.default_rng(self._seed).permutation(count + len(indices))
        values = np.vstack([self.sample_values[:count], values[indices]])[order]
        band_values, context_values = np.split(values, [self._band_count], axis=1)
        sample = replace(
            self._sample,
            values=band_values.T.copy(),
            context_values=context_values,
        )
        model = fit_class_model(
            sample,
            np.hstack([probabilities, one_hot])[:, order],
            legend,
            self._input_band_count,
            self._seed,
            min(max(_CENTRES_PER_CLASS * self._class_count, _MIN_CENTRE_COUNT), MAX_CLASSES),
            _FEATURE_COUNT,
            self._transform,
            _CONTRAST,
            is_sampled=order < count,
        )
        classes = tuple(sorted(model.legend, key=lambda entry: entry.value))
        return replace(model, legend=replace(model.legend, classes=classes))

    def predict_values(self, model: Model, values: np.ndarray) -> np.ndarray:
        """Return the class values of (pixels, bands + context channels) `values`."""
        return predict_class_values(model, *np.split(values.T, [self._band_count]))

    def _classify_sample(self, is_used: np.ndarray, count: int, tree_count: int) -> np.ndarray:
        return predict_probabilities(
            self._features[is_used],
            self._labels[is_used],
            self._sample_features[:count],
            self._class_count,
            self._seed,
            tree_count,
        )
