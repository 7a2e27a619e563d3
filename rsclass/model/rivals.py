"""The second most likely class of selected pixels."""

from collections.abc import Sequence

import numpy as np

from rsclass.bands.band import Band
from rsclass.features.projection import shrink_to_means
from rsclass.kmeans import CentreSearch
from rsclass.model.model import Model
from rsclass.scene import Block


def find_rival_classes(
    model: Model,
    bands: Sequence[Band],
    pixel_size: float | None,
    block: Block,
    rows: np.ndarray,
    cols: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the second nearest class of valid pixels, and the confidence in the nearest.

    A model without a confidence for each pixel has no rivals: it returns 0, and a confidence of 1.
    """
    projection, class_values = model.projection, model.clusters.class_values
    if not (projection and model.confidence) or len(set(class_values)) < 2:
        return np.zeros(len(rows), np.uint8), np.ones(len(rows))
    context = projection.context
    scale, offset = np.array([(band.scale, band.offset) for band in bands]).T[..., None]
    stored = block.values.reshape(len(bands), -1).take(rows * block.status.shape[1] + cols, axis=1)
    values = model.normaliser.apply(stored * scale + offset)
    channels = np.empty((0, len(rows)), np.float32)
    if context.channel_count:
        stored = context.gather(block, rows, cols, context.compute_radius(pixel_size))
        scale, offset = context.get_scaling(bands)
        channels = projection.context_normaliser.apply((stored * scale + offset).T)
    shrink_to_means(values, channels, context, projection.contrast)
    inputs, matrix = np.vstack([values, channels]), projection.matrix.astype(np.float32)
    # Unlike a matrix product, einsum gives a result that does not depend on the other pixels.
    features = np.einsum("fi,ip->fp", matrix, inputs) + projection.offset[:, None].astype(
        np.float32
    )
    features = np.ascontiguousarray(features)
    labels, costs = CentreSearch(model.centres, np.float32)(features)
    classes = class_values[labels]
    rivals, margins = np.empty_like(classes), np.empty_like(costs)
    for value in np.unique(class_values):
        if (is_member := classes == value).any():
            is_other = class_values != value
            search = CentreSearch(model.centres[is_other], np.float32)
            rival_labels, rival_costs = search(features.compress(is_member, axis=1))
            rivals[is_member] = class_values[is_other][rival_labels]
            margins[is_member] = rival_costs - costs[is_member]
    return rivals, model.confidence.predict(labels, margins)
