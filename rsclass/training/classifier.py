"""The scikit-learn classifier that labels the sample. It is never stored."""

import numpy as np

from rsclass.model.supervised import InputTransform

_MAX_COMPONENT_COUNT = 12  # hyperspectral bands are reduced to principal components
_MAX_BAND_COUNT = 40
_MIN_AGREEMENT = 0.5  # of a label's probability, relative to the most probable class
_MIN_RETAINED_FRACTION = 0.1
TREE_COUNT = 100


class FeatureExtractor:
    """Converts rows of band values and context channels to the classifier's features."""

    def __init__(self, transform: InputTransform, sample_values: np.ndarray) -> None:
        self._transform, self._band_count = transform, len(transform.normaliser.weight)
        self._axes = None
        if self._band_count > _MAX_BAND_COUNT:
            bands = transform.normaliser.apply(sample_values[:, : self._band_count].T)
            self._axes = np.linalg.eigh(np.cov(bands))[1][:, -_MAX_COMPONENT_COUNT:].T

    def extract_features(self, values: np.ndarray) -> np.ndarray:
        """Return the (pixels, features) float32 features of (pixels, inputs) `values`."""
        bands, channels = self._transform.normalise(*np.split(values.T, [self._band_count]))
        means = channels[: len(self._transform.context.mean_bands)]
        # Trees split on one feature at a time, so they need band ratios as features.
        ratios = np.diff(means, axis=0)
        if self._axes is None:
            spectrum = np.vstack([bands, np.diff(bands, axis=0)])
        else:
            spectrum = self._axes @ bands
        return np.vstack([spectrum, channels, ratios], dtype=np.float32).T.copy()


def predict_probabilities(
    features: np.ndarray,
    labels: np.ndarray,
    queries: np.ndarray,
    class_count: int,
    seed: int,
    tree_count: int = TREE_COUNT,
    min_leaf_size: int = 1,
) -> np.ndarray:
    """Fit to `features` and `labels`, and return the (classes, queries) probabilities.

    Each tree is discarded after use, because a forest for many classes would take gigabytes.
    """
    from sklearn.tree import ExtraTreeClassifier

    weights, random = 1 / np.bincount(labels)[labels], np.random.RandomState(seed % 2**32)
    totals = np.zeros((len(queries), len(np.unique(labels))))
    for _ in range(tree_count):
        tree = ExtraTreeClassifier(min_samples_leaf=min_leaf_size, random_state=random)
        tree.fit(features, labels, weights, check_input=False)
        totals += tree.predict_proba(queries, check_input=False)
    probabilities = np.zeros((class_count, len(queries)), np.float32)
    probabilities[tree.classes_] = totals.T / tree_count
    return probabilities


def detect_contradicted_labels(
    features: np.ndarray, labels: np.ndarray, folds: np.ndarray, class_count: int, seed: int
) -> np.ndarray:
    """Return whether each label is improbable according to the labels of the other folds.

    Holding out spatial blocks prevents a mislabelled patch from confirming itself.
    """
    agreements = np.ones(len(labels))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        is_tested = is_held_out & np.isin(labels, labels[~is_held_out])
        if is_tested.any():
            probabilities = predict_probabilities(
                features[~is_held_out],
                labels[~is_held_out],
                features[is_tested],
                class_count,
                seed,
                tree_count=20,
                min_leaf_size=10,
            )
            of_label = probabilities[labels[is_tested], np.arange(is_tested.sum())]
            agreements[is_tested] = of_label / probabilities.max(axis=0)
    thresholds = np.zeros(class_count)
    for label in np.unique(labels):
        quantile = np.quantile(agreements[labels == label], 1 - _MIN_RETAINED_FRACTION)
        thresholds[label] = min(_MIN_AGREEMENT, quantile)
    return agreements < thresholds[labels]
