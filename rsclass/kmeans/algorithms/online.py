"""Algorithms that update the centres after each point or batch."""

import numpy as np
from numpy.random import Generator

from rsclass.jit import Kernel
from rsclass.kmeans.points import Points, Run
from rsclass.kmeans.settings import Settings

_transfer_points = Kernel("rsclass.kmeans.kernels.transfer", "transfer_points")

_MIN_CONVERGED_BATCHES = 5  # consecutive, since a single small shift can occur by chance
_DECAY_OFFSET = 3  # after t batches the sums decay by t / (t + 3): early labels are less accurate


def run_minibatch(points: Points, centres: np.ndarray, settings: Settings, rng: Generator) -> Run:
    """Update each centre as a running mean of random batches (Sculley).

    `max_iter` counts batches.
    """
    batch_size, tolerance = settings["batch_size"], settings["tol"] * points.variance
    sums, weights = np.zeros_like(centres), np.zeros(len(centres))
    batch_count = converged_count = 0
    while batch_count < settings["max_iter"] and converged_count < _MIN_CONVERGED_BATCHES:
        is_sampled = batch_size < len(points)
        batch = points.take(rng.integers(len(points), size=batch_size)) if is_sampled else points
        labels, squared_distances = batch.find_nearest(centres)
        batch_sums, batch_weights = batch.compute_sums(labels, len(centres))
        decay = batch_count / (batch_count + _DECAY_OFFSET)
        sums, weights = decay * sums + batch_sums, decay * weights + batch_weights
        previous_centres = centres
        if not weights.all():
            centres = batch.reseed_empty_clusters(centres, labels, squared_distances)
        centres = points.divide_sums(sums, weights, centres)
        shift = np.square(centres - previous_centres).sum()
        converged_count = converged_count + 1 if shift <= tolerance else 0
        batch_count += 1
    return Run(centres, batch_count)


def run_transfers(
    points: Points, initial_centres: np.ndarray, settings: Settings, rng: Generator
) -> Run:
    """Run MacQueen's or Hartigan's algorithm: move one point, and update both centres immediately.

    MacQueen's moves a point to its nearest centre. Hartigan's includes the effect on both centres:
    x moves from A to B when nB / (nB + 1) * d(x, B)² < nA / (nA - 1) * d(x, A)².
    """
    is_hartigan = settings.algorithm == "hartigan"
    initial_centres, labels, _ = points.assign_clusters(initial_centres)
    k, tolerance = len(initial_centres), settings["tol"] * points.variance
    weights = points.effective_weights
    centres = points.compute_means(labels, initial_centres).T.copy()
    cluster_totals = np.bincount(labels, weights, k), np.bincount(labels, minlength=k)
    iteration_count, shift = 0, np.inf
    while iteration_count < settings["max_iter"] and shift > tolerance:
        previous_centres = centres.copy()
        _transfer_points(
            points.planes, weights, labels, centres, *cluster_totals, is_hartigan, np.empty(k)
        )
        iteration_count, shift = iteration_count + 1, np.square(centres - previous_centres).sum()
    return Run(points.compute_means(labels, initial_centres), iteration_count)
