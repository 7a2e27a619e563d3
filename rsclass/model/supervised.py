"""Fit a class model: one that reproduces a labelling of the sample by nearest centre."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsclass.features.context import NO_CONTEXT, Context
from rsclass.features.normalise import Normaliser
from rsclass.features.projection import Projection, shrink_to_means
from rsclass.kmeans import EUCLIDEAN, CentreSearch, compute_cluster_sums
from rsclass.landcover.legend import Legend
from rsclass.limits import MAX_CLASSES
from rsclass.model.confidence import ConfidenceModel
from rsclass.model.model import Clusters, Model, compute_far_distance
from rsclass.model.prototypes import fit_prototypes
from rsclass.options import FitOptions
from rsclass.sampling.draw import Neighbourhoods
from rsclass.sampling.sample import Sample
from rsclass.version import VERSION

# Labelling time is proportional to the product of these two. For covers, more centres are no
# more accurate, and depend more on the seed.
DEFAULT_CENTRE_COUNT, DEFAULT_FEATURE_COUNT = 16, 8
# The part of the sample that a class model is fitted on. Each pixel's neighbours take about 1 kB.
_NEIGHBOURHOOD_FRACTION, _MIN_PIXEL_COUNT, _MAX_PIXEL_COUNT = 0.24, 24_000, 120_000
_CONTRAST = 0.5  # in natural log units
_MIN_FAR_DISTANCE = 0.5  # above the error from the labelling kernel's approximate logarithm
# The rank correlation of a pixel with its neighbourhood, under which pixels are spatially
# independent. The central pixel's weight in the neighbourhood gives them up to 0.31.
_MIN_SPATIAL_CORRELATION = 0.4
_MAX_TABLE_PIXEL_COUNT = 1000
_CHUNK_SIZE = 32_768  # pixels


class InputTransform(NamedTuple):
    """The normalisation of the bands and the context, which are the inputs of a projection."""

    normaliser: Normaliser
    context: Context
    context_normaliser: Normaliser

    @classmethod
    def fit(cls, sample: Sample, pixel_count: int) -> "InputTransform":
        """Fit to the first `pixel_count` pixels of `sample`."""
        values = sample.values[:, :pixel_count]
        context, context_values = _select_context(sample, values)
        normaliser = Normaliser.fit_shifted_log(values)
        return cls(
            normaliser, context, _fit_context_normaliser(context, context_values, normaliser)
        )

    def normalise(
        self, values: np.ndarray, context_values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Normalise (bands, pixels) `values` and (channels, pixels) `context_values`."""
        channels = context_values[: self.context.channel_count]
        return self.normaliser.apply(values), self.context_normaliser.apply(channels)

    def compute_inputs(
        self, values: np.ndarray, context_values: np.ndarray, contrast: float
    ) -> np.ndarray:
        bands, channels = self.normalise(values, context_values)
        shrink_to_means(bands, channels, self.context, contrast)
        return np.vstack([bands, channels])


def plan_neighbourhoods(fit: FitOptions) -> Neighbourhoods:
    """Return the spatial data that `fit_class_model` needs in its sample."""
    sample_size = FitOptions.sample if fit.sample == "all" else fit.sample
    pixel_count = int(_NEIGHBOURHOOD_FRACTION * int(sample_size))
    return Neighbourhoods(min(max(pixel_count, _MIN_PIXEL_COUNT), _MAX_PIXEL_COUNT), True)


def fit_class_model(
    sample: Sample,
    probabilities: np.ndarray,
    legend: Legend,
    input_band_count: int,
    seed: int = 0,
    centre_count: int = DEFAULT_CENTRE_COUNT,
    feature_count: int = DEFAULT_FEATURE_COUNT,
    transform: InputTransform | None = None,
    contrast: float = _CONTRAST,
    is_sampled: np.ndarray | None = None,
) -> Model:
    """Fit to the (classes, n) `probabilities` of the first n pixels of `sample`.

    The rows of `probabilities` are the classes of `legend`; use one-hot columns for hard labels.
    The model's legend has the classes that it can assign, each with the mean probability of its
    pixels as its confidence. The model uses `sample.context_values`, which must cover the n
    pixels, unless there are none or the pixels are spatially independent. `is_sampled` is false
    for pixels that were added to the random sample, and are excluded from the class fractions.
    """
    pixel_count = probabilities.shape[1]
    values = sample.values[:, :pixel_count]
    transform = transform or InputTransform.fit(sample, pixel_count)
    context_values = values[:0] if sample.context_values is None else sample.context_values.T
    inputs = transform.compute_inputs(values, context_values[:, :pixel_count], contrast)
    matrix, offset, centres, classes = fit_prototypes(
        inputs, probabilities, min(centre_count, MAX_CLASSES), feature_count, seed
    )
    features = (matrix @ inputs + offset[:, None]).astype(np.float32)
    costs = CentreSearch(centres, np.float32).compute_distance_matrix(features) ** 2
    is_used = np.bincount(costs.argmin(axis=0), minlength=len(centres)) > 0
    centres, classes, costs = centres[is_used], classes[is_used], costs[is_used]
    labels, squared_distances = costs.argmin(axis=0), costs.min(axis=0)
    pixel_classes = classes[labels]
    margins = np.where(classes[:, None] == pixel_classes, np.inf, costs).min(0) - squared_distances
    targets = probabilities[pixel_classes, np.arange(pixel_count)]

    sums, counts = compute_cluster_sums(values, labels, len(centres))
    sampled_counts = np.bincount(labels, is_sampled)
    class_values = np.array([entry.value for entry in legend], np.uint8)[classes]
    entries = tuple(
        replace(entry, confidence=round(float(targets[pixel_classes == index].mean()), 2))
        for index, entry in enumerate(legend)
        if index in classes
    )
    return Model(
        sample.bands,
        input_band_count,
        transform.normaliser,
        EUCLIDEAN,
        Clusters(
            centres, sums / counts[:, None], sampled_counts / sampled_counts.sum(), class_values
        ),
        replace(legend, classes=entries),
        max(compute_far_distance(squared_distances), _MIN_FAR_DISTANCE),
        {"version": VERSION, "sample": pixel_count, "seed": int(seed), "k": len(centres)},
        Projection(transform.context, transform.context_normaliser, matrix, offset, contrast),
        ConfidenceModel.fit(labels, margins, targets),
    )


def predict_class_values(
    model: Model, values: np.ndarray, context_values: np.ndarray
) -> np.ndarray:
    """Return a class model's class values for (bands, pixels) and (channels, pixels) arrays."""
    projection = model.projection
    assert projection is not None
    transform = InputTransform(model.normaliser, projection.context, projection.context_normaliser)
    search, labels = CentreSearch(model.centres, np.float32), []
    for start in range(0, values.shape[1], _CHUNK_SIZE):
        chunk = np.s_[:, start : start + _CHUNK_SIZE]
        inputs = transform.compute_inputs(values[chunk], context_values[chunk], projection.contrast)
        features = projection.matrix @ inputs + projection.offset[:, None]
        labels.append(search(features.astype(np.float32, order="C"))[0])
    return model.clusters.class_values[np.concatenate(labels)]


def _select_context(sample: Sample, values: np.ndarray) -> tuple[Context, np.ndarray]:
    """Return the context and its (channels, pixels) values, which are empty for loose pixels."""
    context, pixel_count = sample.context, values.shape[1]
    is_table = sample.pixel_size is None and sample.values.shape[1] < _MAX_TABLE_PIXEL_COUNT
    if sample.context_values is not None and context.channel_count and not is_table:
        context_values = sample.context_values[:pixel_count].T
        pairs = zip(values[list(context.mean_bands), :2000], context_values[:, :2000])
        if max(_correlate_ranks(*pair) for pair in pairs) >= _MIN_SPATIAL_CORRELATION:
            return context, context_values
    return NO_CONTEXT, np.empty((0, pixel_count), np.float32)


def _fit_context_normaliser(
    context: Context, context_values: np.ndarray, band_normaliser: Normaliser
) -> Normaliser:
    """Give each mean channel the normalisation of its band, so that the two are comparable."""
    indices = list(context.mean_bands)
    texture = Normaliser.fit_shifted_log(context_values[len(indices) :])
    return Normaliser(
        "log",
        np.append(band_normaliser.centre[indices], texture.centre),
        np.append(band_normaliser.weight[indices], texture.weight),
    )


def _correlate_ranks(first: np.ndarray, second: np.ndarray) -> float:
    ranks = np.array([np.sort(array).searchsorted(array) for array in (first, second)])
    deviations = ranks - ranks.mean(axis=1, keepdims=True)
    return float(deviations.prod(axis=0).mean() / (deviations.std(axis=1).prod() + 1e-9))
