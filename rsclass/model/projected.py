"""Nearest-centre search in the feature space of a class model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsclass.bands.band import Band
from rsclass.features.normalise import LOG_FLOOR
from rsclass.features.projection import Projection
from rsclass.jit import Kernel
from rsclass.kmeans.search import MAX_LANE_COUNT, group_centres
from rsclass.model.model import Model
from rsclass.scene import Block

_search_projected = Kernel("rsclass.model.projected_kernels", "search_projected")

_CHUNK_PIXELS = 8 * MAX_LANE_COUNT  # the inputs and features of a chunk fit in the L1 cache


class NearestCentres(NamedTuple):
    """Flat arrays with an element for each pixel."""

    labels: np.ndarray  # cluster indices
    squared_distances: np.ndarray
    rival_squared_distances: np.ndarray | None = None  # to the nearest centre of another class


class ProjectedSearch:
    """A model with a projection, specialised for the bands and pixel size of one scene."""

    def __init__(
        self, model: Model, projection: Projection, bands: Sequence[Band], pixel_size: float | None
    ) -> None:
        self._context = context = projection.context
        self._radius = context.compute_radius(pixel_size)
        context_scale, context_offset = context.get_scaling(bands)
        scale = np.append([band.scale for band in bands], context_scale)
        offset = np.append([band.offset for band in bands], context_offset)
        centre = np.append(model.normaliser.centre, projection.context_normaliser.centre)
        weight = np.append(model.normaliser.weight, projection.context_normaliser.weight)
        columns = scale * weight, (offset - centre) * weight, np.full_like(scale, LOG_FLOOR)
        self._scaling = np.stack(columns, axis=1, dtype=np.float32)
        float32 = np.dtype(np.float32)
        # The kernel computes base-2 logarithms, and four features at a time.
        self._contrast = projection.contrast / math.log(2)
        matrix = np.column_stack([projection.matrix * math.log(2), projection.offset])
        self._matrix = group_centres(matrix, 0, float32)
        centres = np.pad(model.centres, ((0, 0), (0, -len(matrix) % 4)))
        self._centres = group_centres(centres, centres[-1], float32)
        classes = model.clusters.class_values.astype(np.float32)
        self._centre_classes = np.pad(classes, (0, -len(classes) % 4), "edge")

    def find_nearest_centres(
        self, block: Block, skip_mask: np.ndarray, with_rivals: bool
    ) -> NearestCentres:
        """Search for the pixels of `block`. Results are undefined where `skip_mask` is non-zero."""
        size = block.status.size
        labels = np.empty(size + MAX_LANE_COUNT, np.int32)
        costs = np.zeros(size + MAX_LANE_COUNT, np.float32)
        rival_costs = np.zeros(len(costs) if with_rivals else 0, np.float32)
        _search_projected(
            *block,
            skip_mask,
            *self._context.create_filter(self._radius, block.status.shape[1]),
            self._contrast,
            self._scaling,
            self._matrix,
            self._centres,
            self._centre_classes,
            np.zeros((len(self._scaling), _CHUNK_PIXELS), np.float32),
            np.zeros((self._centres.shape[1], _CHUNK_PIXELS), np.float32),
            labels,
            costs,
            rival_costs,
        )
        return NearestCentres(
            labels[:size], costs[:size], rival_costs[:size] if with_rivals else None
        )
