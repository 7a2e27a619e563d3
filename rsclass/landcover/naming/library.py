"""The spectral library: a mixture model of the log reflectance of known surfaces."""

from collections.abc import Sequence

import numpy as np

from rsclass.landcover.naming.tables import ROLES, Row, parse_column, parse_spectrum

# Added before taking the logarithm, which would otherwise amplify the noise of dark bands.
LOG_OFFSET = 0.03

# Of each Student's t component: real surfaces have heavier tails than a Gaussian.
_DEGREES_OF_FREEDOM = 10.0
# The correlation of two bands is a Gaussian function of the distance between these coordinates.
_BAND_COORDINATES = np.array([0.0, 0.45, 0.9, 2.6, 4.0, 4.6])
_BAND_CORRELATION = np.exp(-0.5 * np.subtract.outer(_BAND_COORDINATES, _BAND_COORDINATES) ** 2)
_BAND_NOISE_STD = 0.035


def compute_log_reflectance(reflectance: np.ndarray) -> np.ndarray:
    return np.log(np.clip(reflectance, -LOG_OFFSET / 2, 1.5) + LOG_OFFSET)


class SpectralMixture:
    """A mixture of multivariate Student's t distributions in log reflectance.

    Each row of `table` is a line segment between two spectra, which is divided into components
    shorter than 1. `roles` are the indices of the available bands; the others are marginalised out.
    `error_covariance` is added to the covariance of every component.
    """

    def __init__(
        self,
        table: Sequence[Row],
        roles: list[int],
        error_covariance: np.ndarray | float = 0.0,
    ) -> None:
        start = _parse_endpoints(table, "from")
        end = _parse_endpoints(table, "to")
        component_counts = np.linalg.norm(end - start, axis=1).astype(int) + 1
        row_indices = np.repeat(np.arange(len(table)), component_counts)
        steps = (end - start)[row_indices] / component_counts[row_indices, None]
        midpoints = np.concatenate([np.arange(count) + 0.5 for count in component_counts])
        means = start[row_indices] + midpoints[:, None] * steps

        self.rows = [table[index] for index in row_indices.tolist()]  # one for each component
        weights = parse_column(table, "weight")[:, 0]
        self.weights = (weights / weights.sum() / component_counts)[row_indices]

        covariances = _build_covariances(self.rows, means, steps)[:, roles][:, :, roles]
        covariances += error_covariance
        means = means[:, roles]
        self.means, self.covariances = means, covariances
        precisions = np.linalg.inv(covariances)
        precision_means = np.einsum("pab,pb->pa", precisions, means)
        log_determinants = np.linalg.slogdet(2 * np.pi * covariances)[1]
        self._log_normalisers = (-0.5 * log_determinants).astype(np.float32)
        # The squared Mahalanobis distance x'Px - 2m'Px + m'Pm is linear in (xx', x, 1), so one
        # matrix product evaluates it for all components.
        self._distance_coefficients = np.column_stack(
            [
                precisions.reshape(len(row_indices), -1),
                -2 * precision_means,
                (precision_means * means).sum(axis=1),
            ]
        ).astype(np.float32)

    def compute_densities(self, log_values: np.ndarray) -> np.ndarray:
        """Return the (components, pixels) float32 densities of (bands, pixels) log reflectance."""
        return self._convert_to_densities(self._compute_t_bases(log_values), len(log_values))

    def compute_derivatives(self, log_values: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each pixel's log density, its gradient, and the curvature of its EM bound."""
        band_count = len(log_values)
        t_bases = self._compute_t_bases(log_values)
        weights = self.weights[:, None].astype(np.float32)
        joint_densities = self._convert_to_densities(t_bases, band_count) * weights
        density = joint_densities.sum(axis=0)
        # Average the components' quadratics, weighted by responsibility and by the t weight.
        coefficients = (joint_densities / density / t_bases).T @ self._distance_coefficients
        coefficients = coefficients * (1 + band_count / _DEGREES_OF_FREEDOM)
        curvature = coefficients[:, : band_count**2].reshape(-1, band_count, band_count)
        linear_terms = coefficients[:, band_count**2 : -1]
        gradient = -linear_terms / 2 - np.einsum("pab,bp->pa", curvature, log_values)
        return np.log(density), gradient, curvature

    def _compute_t_bases(self, log_values: np.ndarray) -> np.ndarray:
        """Return 1 + squared distance / degrees of freedom, of which the t density is a power."""
        x = log_values.astype(np.float32, copy=False)
        outer_products = (x[:, None] * x).reshape(len(x) ** 2, -1)
        t_bases = self._distance_coefficients @ np.vstack([outer_products, x, np.ones_like(x[:1])])
        t_bases /= _DEGREES_OF_FREEDOM
        t_bases += 1
        return t_bases

    def _convert_to_densities(self, t_bases: np.ndarray, band_count: int) -> np.ndarray:
        log_densities = np.log(t_bases)
        log_densities *= -(_DEGREES_OF_FREEDOM + band_count) / 2
        log_densities += self._log_normalisers[:, None]
        # The lower bound keeps later products above the subnormal range, where they are slow.
        return np.exp(np.maximum(log_densities, -45, out=log_densities), out=log_densities)


def _parse_endpoints(table: Sequence[Row], column: str) -> np.ndarray:
    """Return the (rows, 6) log reflectance of the spectra in `column`, which are in percent."""
    return compute_log_reflectance(np.array([parse_spectrum(row[column]) for row in table]) / 100)


def _build_covariances(rows: Sequence[Row], means: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Sum the covariances of position on the segment, illumination, spectral shape and noise."""
    illumination = (1 - LOG_OFFSET / np.exp(means)) * parse_column(rows, "light")
    return (
        steps[:, :, None] * steps[:, None, :] / 10
        + illumination[:, :, None] * illumination[:, None, :]
        + parse_column(rows, "shape")[:, :, None] ** 2 * _BAND_CORRELATION
        + _BAND_NOISE_STD**2 * np.eye(len(ROLES))
    )
