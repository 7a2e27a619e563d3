"""Estimate the gain and offset that convert a scene's values to surface reflectance.

The gain and haze of each hypothesis in encodings.py are optimised, under Gaussian priors, for the
likelihood of the pixels in the spectral library and of the darkest values in a library of dark
objects. The hypothesis with the highest posterior probability is selected.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from rsclass.landcover.naming.encodings import (
    HAZE_PARAMETER,
    PICTURE_MAXIMUM,
    Hints,
    Hypothesis,
    list_hypotheses,
    remove_gamma,
)
from rsclass.landcover.naming.library import LOG_OFFSET, SpectralMixture
from rsclass.landcover.naming.summary import ValueSummary
from rsclass.landcover.naming.tables import read_table

# The errors of a scene's pixels are correlated, so together they count as this many observations.
_EFFECTIVE_PIXEL_COUNT = 2.5
_DARK_OBJECT_WEIGHT = 0.7
# In standard deviations. Rayleigh scattering is a lower bound, and thicker haze is cloud.
_HAZE_LIMITS = (-1.5, 3.5)
_STEP_COUNT = 4
_OVER_RELAXATION = 1.5  # the EM bound overestimates the curvature, so its steps are too short
# The weights of the terms of `_Optimiser.compute_evidence_terms`, from a logistic regression on the
# cases of scripts/score_calibration.py.
_EVIDENCE_WEIGHTS = np.array([1.25, 1.25, 0.4, 0.2, 0.12, 0.3, -4.0])
# Limits the effect of outliers, such as negative reflectance from an excessive haze correction.
_MIN_DARK_LOG_DENSITY = -6.0


class Calibration(NamedTuple):
    encoding: str
    gain: np.ndarray  # (bands, 1)
    offset: np.ndarray  # (bands, 1)
    error_covariance: np.ndarray  # the remaining uncertainty, in log reflectance
    reliability: float  # a factor on the confidence of names
    gamma: float = 1.0  # of an 8-bit picture; it is removed before `gain` applies

    def compute_reflectance(self, values: np.ndarray) -> np.ndarray:
        values = remove_gamma(values, self.gamma)
        reflectance = (values * self.gain.astype(np.result_type(values, np.float32))).astype(
            np.float32, copy=False
        )
        reflectance += self.offset.astype(np.float32)
        return np.clip(reflectance, -1, 10, out=reflectance)


def estimate_calibration(
    summary: ValueSummary, roles: list[int], hints: Hints
) -> Calibration | None:
    """Return the most probable calibration, or None if no encoding allows the values."""
    hypotheses = list_hypotheses(summary, roles, hints)
    if not hypotheses:
        return None
    optimiser = _Optimiser(hypotheses, summary, roles)
    optimiser.run_steps(_STEP_COUNT)
    return optimiser.create_calibration(int(optimiser.compute_log_probabilities().argmax()))


@cache
def _load_mixture(table_name: str, roles: tuple[int, ...]) -> SpectralMixture:
    return SpectralMixture(read_table(table_name), list(roles))


class _Optimiser:
    """Gauss-Newton maximisation of the log posterior, vectorised over the hypotheses.

    Array axes are in the order hypotheses, pixels, bands, parameters. The parameters have a
    standard normal prior. The last pixel is the dark object, which has a separate library.
    """

    def __init__(
        self,
        hypotheses: list[Hypothesis],
        summary: ValueSummary,
        roles: list[int],
    ) -> None:
        self.contrast = summary.contrast
        self.hypotheses, self.cell_weights = hypotheses, summary.weights
        self.surfaces = _load_mixture("surfaces", tuple(roles))
        self.dark_objects = _load_mixture("darkest", tuple(roles))
        self.weights = np.append(_EFFECTIVE_PIXEL_COUNT * summary.weights, _DARK_OBJECT_WEIGHT)
        self.zero = np.array([hypothesis.zero for hypothesis in hypotheses])
        self.white = np.array([hypothesis.white for hypothesis in hypotheses])
        self.haze = np.array([hypothesis.haze for hypothesis in hypotheses])
        self.gain_scales = np.array([hypothesis.gain_scales for hypothesis in hypotheses])
        self.haze_scales = np.array([hypothesis.haze_scales for hypothesis in hypotheses])
        self.parameters = np.zeros((len(hypotheses), self.gain_scales.shape[2], 1))
        stored = np.vstack([summary.pixels.T, summary.dark])
        linear = np.array([remove_gamma(stored, hypothesis.gamma) for hypothesis in hypotheses])
        self.decoded = np.clip((linear - self.zero[:, None]) / self.white[:, None], -10, 10)
        # The derivative of `decoded` by the stored value. Its lower bound is that at a value of 1.
        gammas = np.array([hypothesis.gamma for hypothesis in hypotheses])[:, None, None]
        slopes = gammas * (np.clip(stored, 1, PICTURE_MAXIMUM) / PICTURE_MAXIMUM) ** (gammas - 1)
        self.slopes = slopes / self.white[:, None]
        self._evaluate_posterior()

    def _evaluate_posterior(self) -> None:
        """Compute the terms of the log posterior, and its gradient and curvature."""
        self.gain = np.exp(self.gain_scales @ self.parameters)[..., 0]
        self.offset = self.haze + (self.haze_scales @ self.parameters)[..., 0]
        scaled = self.decoded * self.gain[:, None]
        shifted = scaled - self.offset[:, None] + LOG_OFFSET
        # Extend the logarithm linearly below zero reflectance, so that its gradient is not zero.
        clipped = np.maximum(shifted, LOG_OFFSET)
        log_values = np.log(clipped) + np.maximum((shifted - clipped) / LOG_OFFSET, -3)
        log_density, pixel_gradient, pixel_curvature = self._compute_derivatives(log_values)

        # The Jacobian converts a density of log reflectance to a density of stored values.
        self.log_jacobian = np.log(self.gain[:, None] * self.slopes / clipped).sum(axis=2)
        self.log_density = log_density

        # The chain rule. A sensitivity is the derivative of log reflectance by a parameter.
        hypothesis_count, parameter_count, _ = self.parameters.shape
        derivatives = scaled[..., None] * self.gain_scales[:, None] - self.haze_scales[:, None]
        self.sensitivities = derivatives / clipped[..., None]
        transposed = self.sensitivities.reshape(hypothesis_count, -1, parameter_count).mT
        jacobian_by_value = (shifted > LOG_OFFSET) * self.weights[:, None]
        value_gradient = (pixel_gradient * self.weights[:, None] - jacobian_by_value).reshape(
            hypothesis_count, -1, 1
        )
        jacobian_by_gain = self.weights.sum() * self.gain_scales.sum(axis=1)[..., None]
        self.gradient = transposed @ value_gradient + jacobian_by_gain - self.parameters
        weighted = (pixel_curvature * self.weights[:, None, None]) @ self.sensitivities
        likelihood_curvature = transposed @ weighted.reshape(hypothesis_count, -1, parameter_count)
        # The curvature approximates the negative Hessian.
        self.curvature = likelihood_curvature + np.eye(parameter_count)

    def _compute_derivatives(self, log_values: np.ndarray) -> list[np.ndarray]:
        """Apply `SpectralMixture.compute_derivatives` to the pixels and to the dark object."""
        hypothesis_count, _, band_count = log_values.shape
        pixel_terms = self.surfaces.compute_derivatives(
            log_values[:, :-1].reshape(-1, band_count).T
        )
        dark_object_terms = self.dark_objects.compute_derivatives(log_values[:, -1].T)
        return [
            np.concatenate(
                [pixels.reshape(hypothesis_count, -1, *dark.shape[1:]), dark[:, None]], axis=1
            )
            for pixels, dark in zip(pixel_terms, dark_object_terms)
        ]

    def run_steps(self, step_count: int) -> None:
        for _ in range(step_count):
            step = _OVER_RELAXATION * np.linalg.solve(self.curvature, self.gradient)
            self.parameters = np.clip(self.parameters + step, -10, 10)
            haze = self.parameters[:, HAZE_PARAMETER]
            np.clip(haze, *_HAZE_LIMITS, out=haze)
            self._evaluate_posterior()

    def compute_evidence_terms(self) -> np.ndarray:
        """Return the (hypotheses, terms) of Laplace's approximation to the log evidence."""
        terms = [
            self.log_density[:, :-1] @ self.cell_weights,
            self.log_jacobian[:, :-1] @ self.cell_weights,
            np.maximum(self.log_density[:, -1], _MIN_DARK_LOG_DENSITY),
            self.log_jacobian[:, -1],
            -(self.parameters**2).sum(axis=(1, 2)) / 2,
            -np.linalg.slogdet(self.curvature)[1],
            # An unconstrained gain fits any uniform scene.
            [(1 - self.contrast) * h.is_scale_free for h in self.hypotheses],
        ]
        return np.array(terms).T

    def compute_log_probabilities(self) -> np.ndarray:
        """Return each hypothesis's unnormalised log probability."""
        log_odds = [hypothesis.log_odds for hypothesis in self.hypotheses]
        return self.compute_evidence_terms() @ _EVIDENCE_WEIGHTS + log_odds

    def create_calibration(self, index: int) -> Calibration:
        gain = self.gain[index] / self.white[index]
        offset = -self.zero[index] * gain - self.offset[index]
        # Propagate the parameters' posterior covariance to the mean pixel's log reflectance.
        sensitivity = self.sensitivities[index, :-1].mean(axis=0)
        covariance = sensitivity @ np.linalg.solve(self.curvature[index], sensitivity.T)
        name, row, _, gamma = self.hypotheses[index][:4]
        reliability = float(row["trust"])
        return Calibration(name, gain[:, None], offset[:, None], covariance, reliability, gamma)
