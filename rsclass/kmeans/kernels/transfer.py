"""One iteration of the online algorithms, which update the centres after each point."""

import numpy as np

from rsclass.jit.build import kernel


@kernel
def transfer_points(
    planes: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    centres: np.ndarray,
    cluster_weights: np.ndarray,
    cluster_sizes: np.ndarray,
    is_hartigan: int,
    costs: np.ndarray,
) -> None:
    """Move each point to its lowest-cost cluster, and update the (bands, k) `centres`.

    With `is_hartigan`, each cost includes the effect of moving the cluster's centre.
    """
    band_count, k = centres.shape
    for index in range(len(labels)):
        source, weight = np.uint64(labels[index]), weights[index]
        if cluster_sizes[source] == 1 or cluster_weights[source] <= weight:
            continue
        for cluster in range(k):
            costs[cluster] = 0
        for band in range(band_count):
            value = planes[band, index]
            for cluster in range(k):
                difference = value - centres[band, cluster]
                costs[cluster] += difference * difference
        target, min_cost = source, costs[source]
        if is_hartigan:
            min_cost *= cluster_weights[source] / (cluster_weights[source] - weight)
            for cluster in range(k):
                costs[cluster] *= cluster_weights[cluster] / (cluster_weights[cluster] + weight)
        costs[source] = min_cost = min_cost * (1 - 1e-12)  # prevents ties from oscillating
        for cluster in range(k):
            if costs[cluster] < min_cost:
                target, min_cost = np.uint64(cluster), costs[cluster]
        if target != source:
            labels[index] = target
            cluster_sizes[source] -= 1
            cluster_sizes[target] += 1
            cluster_weights[source] -= weight
            cluster_weights[target] += weight
            for band in range(band_count):
                value = planes[band, index]
                centres[band, source] -= (value - centres[band, source]) * (
                    weight / cluster_weights[source]
                )
                centres[band, target] += (value - centres[band, target]) * (
                    weight / cluster_weights[target]
                )
