"""The k-means family, for arrays of shape (features, points)."""

from rsclass.kmeans.fit import Clustering, Trial, fit
from rsclass.kmeans.metrics import EUCLIDEAN, METRICS, Metric, is_centred
from rsclass.kmeans.search import CentreSearch, compute_cluster_sums
from rsclass.kmeans.settings import ALGORITHMS, INITS, Settings

__all__ = [
    "ALGORITHMS",
    "EUCLIDEAN",
    "INITS",
    "METRICS",
    "CentreSearch",
    "Clustering",
    "Metric",
    "Settings",
    "Trial",
    "compute_cluster_sums",
    "fit",
    "is_centred",
]
