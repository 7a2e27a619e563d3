"""Clustering scores: the silhouette, and agreement with reference classes."""

from collections.abc import Sequence

import numpy as np

from rsclass.kmeans.points import Points

_SILHOUETTE_SAMPLE_SIZE = 5000
_SILHOUETTE_SAMPLE_SIZE_FOR_FUNCTIONS = 500
_DISTANCE_BATCH_SIZE = 256


def draw_silhouette_sample(points: Points, seed: int) -> np.ndarray:
    """Return the indices of the points that the silhouette uses: all of them, up to a limit."""
    max_size = (
        _SILHOUETTE_SAMPLE_SIZE_FOR_FUNCTIONS if points.metric.function else _SILHOUETTE_SAMPLE_SIZE
    )
    rng = np.random.default_rng(seed)
    return rng.choice(len(points), min(max_size, len(points)), replace=False)


def compute_silhouettes(points: Points, labellings: Sequence[np.ndarray]) -> list[float]:
    """Compute the mean silhouette of each labelling, or NaN if it has one cluster.

    The pairwise distances are computed once for all labellings.
    """
    dense_labellings = [np.unique(labels, return_inverse=True)[1] for labels in labellings]
    weights = points.effective_weights
    memberships = [
        np.eye(labels.max() + 1)[labels] * weights[:, None] for labels in dense_labellings
    ]
    all_memberships = np.hstack(memberships)
    batches = np.array_split(np.arange(len(points)), -(-len(points) // _DISTANCE_BATCH_SIZE))
    distance_sums = np.vstack(
        [
            points.compute_distance_matrix(points.get_rows(batch)) @ all_memberships
            for batch in batches
        ]
    )
    boundaries = np.cumsum([membership.shape[1] for membership in memberships])[:-1]
    return [
        _compute_silhouette(sums, labels, weights)
        for sums, labels in zip(np.split(distance_sums, boundaries, axis=1), dense_labellings)
    ]


def _compute_silhouette(sums: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Compute the mean from each point's summed distance to each cluster. Singletons score 0."""
    if sums.shape[1] < 2:
        return float("nan")
    assigned_cells = np.arange(len(labels)), labels
    cluster_weights = np.bincount(labels, weights)
    is_singleton = np.bincount(labels)[labels] == 1
    within = sums[assigned_cells] / np.where(is_singleton, 1, cluster_weights[labels] - weights)
    mean_distances = sums / cluster_weights
    mean_distances[assigned_cells] = np.inf
    between = mean_distances.min(axis=1)
    scores = (between - within) / np.maximum(np.maximum(within, between), np.finfo(float).tiny)
    return float(np.average(np.where(is_singleton, 0, scores), weights=weights))


def score_labels(truth: Sequence[str] | np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Compute the partition scores of cluster `labels` against the reference classes `truth`."""
    classes, class_indices = np.unique(truth, return_inverse=True)
    counts = np.zeros((labels.max() + 1, len(classes)))
    np.add.at(counts, (labels, class_indices), 1)
    return compute_partition_scores(counts)


def compute_partition_scores(counts: np.ndarray) -> dict[str, float]:
    """Score the agreement of two partitions, regardless of class names. 1 is a perfect match.

    `counts` is a contingency table with a row for each cluster or map class and a column for each
    reference class, so the cost does not depend on the number of points.
    """
    counts = counts[counts.any(1)][:, counts.any(0)].astype(float)
    row_totals, column_totals, total = counts.sum(1), counts.sum(0), counts.sum()
    row_entropy, column_entropy = _compute_entropy(row_totals), _compute_entropy(column_totals)
    information = max(0.0, row_entropy + column_entropy - _compute_entropy(counts[counts > 0]))
    mean_entropy = (row_entropy + column_entropy) / 2
    if np.count_nonzero(counts) == len(row_totals) == len(column_totals):  # identical partitions
        ari = ami = 1.0
    else:
        row_pairs, column_pairs = _count_pairs(row_totals), _count_pairs(column_totals)
        expected_pairs = row_pairs * column_pairs / _count_pairs(total)
        max_pairs = (row_pairs + column_pairs) / 2
        ari = (_count_pairs(counts) - expected_pairs) / (max_pairs - expected_pairs)
        expected_information = sum(
            _compute_expected_information(row_total, column_total, total)
            for row_total in row_totals
            for column_total in column_totals
        )
        ami = (information - expected_information) / (mean_entropy - expected_information)
    return {
        "homogeneity": information / column_entropy if column_entropy else 1.0,
        "completeness": information / row_entropy if row_entropy else 1.0,
        "v_measure": information / mean_entropy if mean_entropy else 1.0,
        "ari": ari,
        "ami": ami,
    }


def _compute_entropy(counts: np.ndarray) -> float:
    fractions = counts / counts.sum()
    return abs(float(fractions @ np.log(fractions)))


def _count_pairs(counts: np.ndarray) -> float:
    return float((counts * (counts - 1)).sum() / 2)


def _compute_expected_information(row_total: float, column_total: float, total: float) -> float:
    """Compute one cell's term of the expected mutual information of random labels."""
    mean = row_total * column_total / total
    radius = 8 * mean**0.5 + 20  # the hypergeometric tails beyond this are negligible
    min_count = max(0, row_total + column_total - total, int(mean - radius))
    max_count = min(row_total, column_total, int(mean + radius))
    counts = np.arange(min_count, max_count + 1, dtype=float)
    # The ratio of the hypergeometric probabilities of consecutive counts.
    previous = counts[:-1]
    numerators = (row_total - previous) * (column_total - previous)
    denominators = (previous + 1) * (total - row_total - column_total + previous + 1)
    log_weights = np.concatenate([[0], np.log(numerators / denominators).cumsum()])
    weights = np.exp(log_weights - log_weights.max())
    return float(weights @ (counts * np.log(np.maximum(counts, 1) / mean)) / weights.sum() / total)
