"""Fit a projection and centres whose nearest-centre rule reproduces class probabilities.

Discriminant analysis gives the initial projection, and k-means within each class the initial
centres. Robust soft learning vector quantisation (Seo and Obermayer, 2003) then refines both.
"""

from typing import NamedTuple

import numpy as np

from rsclass import kmeans

_MAX_COMPONENT_COUNT = 24  # of the whitened inputs; the others are noise in hyperspectral imagery
_RIDGE = 0.003  # added to the within-class variances, as a fraction of their mean
_MIN_VARIANCE = 1e-4  # smaller differences of log values are noise
_MAX_KMEANS_PIXELS_PER_CENTRE = 100
_MIN_PIXELS_PER_CENTRE = 5
_INITIAL_SCALE = 0.6
_STEP_COUNT, _BATCH_SIZE = 160, 1024
_CENTRE_LEARNING_RATE, _MATRIX_LEARNING_RATE = 0.05, 0.025
_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.99  # of the Adam optimiser
# A pixel's weight is its class's size to minus this power, so that one lake is mapped.
_WEIGHT_EXPONENT = 0.4
# Targets are raised to this power. Otherwise ambiguous areas would follow the optimiser's noise.
_SHARPNESS = 8


class Prototypes(NamedTuple):
    """Centres in the feature space `matrix @ inputs + offset`."""

    matrix: np.ndarray  # (features, inputs)
    offset: np.ndarray
    centres: np.ndarray  # (centres, features)
    classes: np.ndarray  # the class index of each centre, in ascending order


def fit_prototypes(
    inputs: np.ndarray, probabilities: np.ndarray, centre_count: int, feature_count: int, seed: int
) -> Prototypes:
    """Fit to (inputs, pixels) `inputs` and (classes, pixels) `probabilities`.

    A class that is the most probable at no pixel gets no centre.
    """
    classes = probabilities.argmax(axis=0)
    sizes = np.bincount(classes, minlength=len(probabilities))
    weights = (sizes[classes] + 0.002 * len(classes)) ** -_WEIGHT_EXPONENT
    weights /= weights.sum()
    mean = inputs @ weights
    centred = inputs - mean[:, None]
    basis = _compute_discriminant_basis(centred, classes, weights)
    components = (basis @ centred).astype(np.float32)
    matrix = _INITIAL_SCALE * np.eye(min(feature_count, len(basis)), len(basis), dtype=np.float32)
    centres, centre_classes = _cluster_classes(matrix @ components, classes, centre_count, seed)
    if np.count_nonzero(sizes) > 1:
        targets = (probabilities * (sizes > 0)[:, None]) ** _SHARPNESS
        targets = (targets / targets.sum(axis=0)).astype(np.float32)
        batches = np.random.default_rng(seed).choice(
            len(weights), (_STEP_COUNT, min(_BATCH_SIZE, 4 * len(weights))), p=weights
        )
        _refine(matrix, centres, centre_classes, components, targets, batches)
    return Prototypes(matrix @ basis, -matrix @ basis @ mean, centres.astype(float), centre_classes)


def _compute_discriminant_basis(
    centred: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return rows that whiten the pooled within-class covariance, by descending total variance."""
    total = (centred * weights) @ centred.T
    sums, class_weights = kmeans.compute_cluster_sums(centred, classes, classes.max() + 1, weights)
    within = total - sums.T @ (sums / np.maximum(class_weights, 1e-30)[:, None])
    variances, axes = np.linalg.eigh(within)
    ridge = _RIDGE * (variances.mean() + 0.01 * total.diagonal().mean()) + _MIN_VARIANCE
    whitening = axes.T / np.sqrt(np.maximum(variances, 0) + ridge)[:, None]
    directions = np.linalg.eigh(whitening @ total @ whitening.T)[1].T[::-1]
    return directions[:_MAX_COMPONENT_COUNT] @ whitening


def _cluster_classes(
    features: np.ndarray, classes: np.ndarray, centre_count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the k-means centres of each class, and the class index of each centre."""
    sizes = np.bincount(classes)
    counts = (sizes > 0).astype(int)
    for _ in range(centre_count - counts.sum()):  # in proportion to the square root of the size
        priorities = np.sqrt(sizes) / (counts + 0.5) * (sizes > counts * _MIN_PIXELS_PER_CENTRE)
        counts[priorities.argmax()] += priorities.any()
    centres, centre_classes = [], []
    for class_index in np.flatnonzero(counts):
        k = int(counts[class_index])
        points = features[
            :, np.flatnonzero(classes == class_index)[: k * _MAX_KMEANS_PIXELS_PER_CENTRE]
        ]
        k = min(k, np.unique(points.sum(axis=0)).size)
        settings = kmeans.Settings(k, restarts=1, seed=seed, params={"max_iter": 10, "tol": 0.01})
        centres.append(kmeans.fit(np.ascontiguousarray(points), settings).centres)
        centre_classes += [class_index] * len(centres[-1])
    return np.vstack(centres, dtype=np.float32), np.array(centre_classes)


def _refine(
    matrix: np.ndarray,
    centres: np.ndarray,
    centre_classes: np.ndarray,
    components: np.ndarray,
    targets: np.ndarray,
    batches: np.ndarray,
) -> None:
    """Minimise the cross-entropy to `targets` with Adam, modifying `matrix` and `centres`.

    A class's probability is the sum over its centres of softmax(-squared distance).
    """
    membership = (np.arange(len(targets))[:, None] == centre_classes).astype(np.float32)
    parameters = (matrix, _MATRIX_LEARNING_RATE), (centres, _CENTRE_LEARNING_RATE)
    moments = [np.zeros((2, *parameter.shape), np.float32) for parameter, _ in parameters]
    for step, indices in enumerate(batches):
        batch = components.take(indices, axis=1)
        features = matrix @ batch
        scores = 2 * centres @ features
        scores -= np.square(centres).sum(axis=1, keepdims=True)
        scores -= scores.max(axis=0)
        likelihoods = np.exp(np.maximum(scores, -40, out=scores), out=scores)
        class_likelihoods = membership @ likelihoods
        factors = 1 / class_likelihoods.sum(axis=0) - targets.take(indices, axis=1) / (
            class_likelihoods + 1e-30
        )
        errors = likelihoods * factors[centre_classes]  # the gradient by each score
        gradients = (
            centres.T @ errors @ batch.T,
            errors @ features.T - errors.sum(axis=1, keepdims=True) * centres,
        )
        schedule = min((step + 1) / 10, 1 - step / len(batches))
        for (parameter, rate), (first, second), gradient in zip(parameters, moments, gradients):
            first += (1 - _MOMENTUM) * (gradient - first)
            second += (1 - _SQUARE_MOMENTUM) * (gradient**2 - second)
            deviation = np.sqrt(second / (1 - _SQUARE_MOMENTUM ** (step + 1))) + 0.01
            parameter -= rate * schedule * first / deviation
