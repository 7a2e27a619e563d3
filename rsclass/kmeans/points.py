"""The input and the result of every algorithm."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rsclass.kmeans.metrics import EUCLIDEAN, Metric
from rsclass.kmeans.search import MAX_LANE_COUNT, CentreSearch, compute_cluster_sums


class Run(NamedTuple):
    """The result of one run of an algorithm."""

    centres: np.ndarray
    iteration_count: int


@dataclass(frozen=True)
class Points:
    """Finite values of shape (features, points), embedded for the metric, with positive weights."""

    planes: np.ndarray
    weights: np.ndarray | None = None
    metric: Metric = EUCLIDEAN
    thread_count: int = 1

    def __len__(self) -> int:
        return self.planes.shape[1]

    @cached_property
    def effective_weights(self) -> np.ndarray:
        """`weights`, or ones if the points are unweighted."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def padded_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Planes, and weights scaled to at most 1, padded to full vectors with zero weights."""
        padding = [0] * (-len(self) % MAX_LANE_COUNT)
        planes = np.ascontiguousarray(np.hstack([self.planes, self.planes[:, padding]]))
        weights = np.append(self.effective_weights / self.effective_weights.max(), padding)
        return planes, weights.astype(planes.dtype)

    @cached_property
    def mean(self) -> np.ndarray:
        sums, weights = self.compute_sums(np.zeros(len(self), np.int32), 1)
        return sums[0] / weights[0]

    @cached_property
    def variance(self) -> float:
        """The mean of the features' variances. `tol` is relative to it."""
        squared_distances = replace(self, metric=EUCLIDEAN).compute_squared_distances(
            self.mean[None]
        )
        total_weight = len(self) if self.weights is None else self.weights.sum()
        return self.sum_weighted(squared_distances) / total_weight / len(self.planes)

    def get_rows(self, indices: np.ndarray | list[int]) -> np.ndarray:
        """Return the points at `indices` as a float64 array of shape (points, features)."""
        return self.planes[:, indices].T.astype(np.float64, order="C")

    def take(self, indices: np.ndarray) -> "Points":
        weights = None if self.weights is None else self.weights[indices]
        if self.planes.flags.c_contiguous:  # ndarray.take is fast only on C-contiguous arrays
            return replace(self, planes=self.planes.take(indices, axis=1), weights=weights)
        return replace(self, planes=self.planes.T.take(indices, axis=0).T, weights=weights)

    def split_clusters(self, labels: np.ndarray) -> Iterator["Points"]:
        """Yield the points of each cluster, in label order."""
        narrow_labels = labels.astype(np.min_scalar_type(labels.max()))  # enables radix sort
        order = np.argsort(narrow_labels, kind="stable")
        return map(self.take, np.split(order, np.cumsum(np.bincount(labels))[:-1]))

    def find_nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of each point's nearest centre, and its squared distance."""
        search = CentreSearch(centres, self.planes.dtype, metric=self.metric)
        return search(self.planes, thread_count=self.thread_count)

    def compute_squared_distances(self, centres: np.ndarray) -> np.ndarray:
        """Compute each point's squared distance to its nearest centre."""
        return self.find_nearest(centres)[1]

    def compute_distance_matrix(self, centres: np.ndarray) -> np.ndarray:
        """Compute the unsquared distances, with shape (centres, points)."""
        search = CentreSearch(centres, self.planes.dtype, metric=self.metric)
        return search.compute_distance_matrix(self.planes)

    def compute_sums(self, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        return compute_cluster_sums(self.planes, labels, k, self.weights)

    def compute_means(self, labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Compute each cluster's mean. An empty cluster retains its row of `centres`."""
        return self.divide_sums(*self.compute_sums(labels, len(centres)), centres)

    def divide_sums(self, sums: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Convert cluster sums to embedded means, using `centres` where the weight is 0."""
        means = np.divide(sums, weights[:, None], out=centres.copy(), where=weights[:, None] > 0)
        return self.metric.embed(means.T).T

    def sum_weighted(self, values: np.ndarray) -> float:
        """Compute the weighted sum of one value per point."""
        return float(np.sum(values if self.weights is None else values * self.weights, dtype=float))

    def reseed_empty_clusters(
        self, centres: np.ndarray, labels: np.ndarray, squared_distances: np.ndarray
    ) -> np.ndarray:
        """Move the centre of each empty cluster to the point farthest from any centre."""
        centres = centres.copy()
        for cluster in np.flatnonzero(np.bincount(labels, minlength=len(centres)) == 0):
            centres[cluster] = self.get_rows([int(squared_distances.argmax())])[0]
            squared_distances = np.minimum(
                squared_distances, self.compute_squared_distances(centres[cluster, None])
            )
        return centres

    def assign_clusters(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return centres, labels and squared distances. Reseed empty clusters, or drop them."""
        labels, squared_distances = self.find_nearest(centres)
        for _ in range(len(centres)):
            if np.bincount(labels, minlength=len(centres)).all():
                return centres, labels, squared_distances
            centres = self.reseed_empty_clusters(centres, labels, squared_distances)
            labels, squared_distances = self.find_nearest(centres)
        centres = centres[np.bincount(labels, minlength=len(centres)) > 0]
        return centres, *self.find_nearest(centres)
