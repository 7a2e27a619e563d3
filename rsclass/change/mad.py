"""Iteratively reweighted multivariate alteration detection (IR-MAD; Nielsen 2007)."""

import numpy as np

# More iterations concentrate the weights on the most uniform cover, and overstate other change.
_ITERATION_COUNT = 2
_RIDGE = 0.03  # added to each variance, so that a variate cannot consist of sensor noise


def fit_mad(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Fit the MAD variates of two (bands, pixels) arrays of standardised features.

    Return the (bands, 2 * bands + 1) affine map from `before`, `after` and 1 to the variates,
    which have zero mean and a variance of at most 1 on unchanged pixels.
    """
    from scipy.linalg import eigh
    from scipy.special import chdtrc

    band_count, features = len(before), np.vstack([before, after], dtype=float)
    first, second = slice(band_count), slice(band_count, None)
    weights = np.ones(features.shape[1])
    for _ in range(_ITERATION_COUNT):
        mean = np.average(features, axis=1, weights=weights)
        covariance = np.cov(features, aweights=weights, ddof=0) + _RIDGE * np.eye(len(features))
        # Canonical correlation analysis, as a symmetric problem whose eigenvalues are +-rho.
        within = covariance.copy()
        within[first, second] = within[second, first] = 0
        eigenvalues, vectors = eigh(covariance - within, within)
        # The eigenvector of -rho is (a, -b) / sqrt(2), for the canonical vectors a and b.
        variances = 2 * (1 + eigenvalues[first])
        matrix = vectors[:, first].T * np.sqrt(2 / variances)[:, None]
        chi_square = np.square(matrix @ (features - mean[:, None])).sum(axis=0)
        weights = chdtrc(band_count, chi_square) + 1e-12
    return np.column_stack([matrix, -matrix @ mean])
