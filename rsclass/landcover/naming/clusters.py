"""Assign each spectral cluster a cover and a confidence."""

from dataclasses import replace

import numpy as np

from rsclass.kmeans import compute_cluster_sums
from rsclass.landcover.covers import Cover
from rsclass.landcover.naming.classifier import predict_cover_probabilities
from rsclass.sampling.sample import Sample

_MIN_VOTE_COUNT = 20  # pixels of each cluster


def name_clusters(
    sample: Sample, labels: np.ndarray, cluster_count: int
) -> tuple[list[Cover], list[float]]:
    """Return each cluster's most probable cover, and the mean probability of that cover.

    `labels` is the cluster of each pixel of `sample`.
    """
    voter_sample, voter_labels = _add_rare_clusters(sample, labels, cluster_count)
    probabilities = predict_cover_probabilities(voter_sample)
    if probabilities is None:
        return [Cover.UNKNOWN] * cluster_count, [0.0] * cluster_count
    votes, counts = compute_cluster_sums(probabilities, voter_labels, cluster_count)
    covers = np.where(counts > 0, votes.argmax(axis=1), Cover.UNKNOWN)
    confidences = np.where(covers == Cover.UNKNOWN, 0, votes.max(axis=1) / np.maximum(counts, 1))
    return [Cover(cover) for cover in covers.tolist()], confidences.clip(max=1).tolist()


def _add_rare_clusters(
    sample: Sample, labels: np.ndarray, cluster_count: int
) -> tuple[Sample, np.ndarray]:
    """Extend the pixels that are classified, and return the new sample and their labels.

    Only the first pixels of a sample have neighbours. A cluster that is rare among them gets more
    pixels, with NaN neighbours, which are classified by their spectrum alone.
    """
    count = len(sample.neighbours)
    is_rare = np.bincount(labels[:count], minlength=cluster_count) < _MIN_VOTE_COUNT
    extra_indices = [
        count + np.flatnonzero(labels[count:] == cluster)[:_MIN_VOTE_COUNT]
        for cluster in np.flatnonzero(is_rare)
    ]
    indices = np.concatenate([np.arange(count), *extra_indices])
    if len(indices) == count:
        return sample, labels[:count]
    values = np.hstack([sample.values[:, indices], np.delete(sample.values, indices, axis=1)])
    padding = (0, len(indices) - count), (0, 0), (0, 0)
    neighbours = np.pad(sample.neighbours, padding, constant_values=np.nan)
    return replace(sample, values=values, neighbours=neighbours), labels[indices]
