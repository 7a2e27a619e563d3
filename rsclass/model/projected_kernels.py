"""Find the nearest centre of each pixel of a block, in a projected feature space."""

import numpy as np

from rsclass.features.kernels import compute_means, filter_row, project_pixels
from rsclass.jit.build import kernel
from rsclass.jit.simd import (
    compute_abs,
    fill_vector,
    get_lane_count,
    load_vector,
    select_if_less,
    store_vector,
)
from rsclass.kmeans.kernels.metrics import add_squared_term
from rsclass.kmeans.kernels.search import compute_group_costs, store_nearest


@kernel
def _store_rival_costs(
    features: np.ndarray,
    count: int,
    centres: np.ndarray,
    centre_classes: np.ndarray,
    labels: np.ndarray,
    pixel_classes: np.ndarray,
    rival_costs: np.ndarray,
    offset: int,
) -> None:
    """Store each pixel's squared distance to the nearest centre of another class."""
    for col in range(count):
        pixel_classes[col] = centre_classes[labels[offset + col]]
    for index in range(0, count, get_lane_count(features)):
        classes, best = load_vector(pixel_classes, index), fill_vector(features, np.inf)
        for group in range(len(centres)):
            costs = compute_group_costs(features, index, centres, group, add_squared_term, 2)
            for member, cost in enumerate(costs):
                class_difference = compute_abs(classes - centre_classes[4 * group + member])
                rival = select_if_less(class_difference, 0.5, np.inf, cost)
                best = select_if_less(rival, best, rival, best)
        store_vector(rival_costs, offset + index, best)


@kernel
def search_projected(
    values: np.ndarray,
    status: np.ndarray,
    skip_mask: np.ndarray,
    mean_bands: np.ndarray,
    texture_bands: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    lines: np.ndarray,
    ring: np.ndarray,
    means: np.ndarray,
    contrast: float,
    scaling: np.ndarray,
    matrix: np.ndarray,
    centres: np.ndarray,
    centre_classes: np.ndarray,
    inputs: np.ndarray,
    features: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    rival_costs: np.ndarray,
) -> None:
    """Fill the flat `labels` and `costs`, and `rival_costs` unless it is empty.

    They need one vector of padding, and are undefined where `skip_mask` is non-zero.
    """
    height, width = status.shape
    capacity, next_row = inputs.shape[1], 0
    for row in range(height):
        while len(means) and next_row <= row + len(weights) // 2:
            filter_row(
                values, status, next_row, mean_bands, texture_bands, weights, offsets, lines, ring
            )
            next_row += 1
        has_means = len(means) == 0
        for start in range(0, width, capacity):
            count, min_mask_value = min(capacity, width - start), np.uint8(255)
            for col in range(np.uint64(start), np.uint64(start + count)):
                min_mask_value = np.uint8(min(min_mask_value, skip_mask[row, col]))
            if min_mask_value:
                continue
            if not has_means:
                compute_means(row, len(mean_bands), weights, offsets, ring, means)
                has_means = True
            project_pixels(
                values,
                row,
                start,
                count,
                means,
                mean_bands,
                contrast,
                scaling,
                matrix,
                inputs,
                features,
            )
            offset = row * width + start
            store_nearest(features, count, centres, add_squared_term, 2, labels, costs, offset)
            if len(rival_costs):
                _store_rival_costs(
                    features, count, centres, centre_classes, labels, inputs[0], rival_costs, offset
                )
