"""The division of one class by a second k-means, which leaves the other classes unchanged."""

from dataclasses import dataclass

import numpy as np

from rsclass.features.normalise import Normaliser
from rsclass.kmeans import Metric


@dataclass(frozen=True, eq=False)
class Split:
    """Pixels of the clusters `parents` move to the nearest of `centres`, by their bands alone.

    The new clusters follow all earlier ones in the model. Adding their centres to the first search
    would also move the boundaries with other classes.
    """

    parents: np.ndarray  # cluster indices
    normaliser: Normaliser
    metric: Metric
    centres: np.ndarray  # (clusters, bands)
