"""The probability that a pixel's class is correct, from its centre and its margin."""

from dataclasses import dataclass

import numpy as np

_MAX_MARGIN = 100.0  # also applies to a model of one class, where the margin is infinite
_NEWTON_STEP_COUNT = 8
_PRIOR_PRECISION = 1.0  # of each intercept and of the slope


@dataclass(frozen=True, eq=False)
class ConfidenceModel:
    """The log odds are `intercepts[cluster] + slope * log(1 + margin)`.

    The margin is a pixel's squared distance to the nearest centre of another class, minus that to
    the nearest centre.
    """

    intercepts: np.ndarray
    slope: float

    @classmethod
    def fit(cls, labels: np.ndarray, margins: np.ndarray, targets: np.ndarray) -> "ConfidenceModel":
        """Fit a logistic regression to `targets`, the probability of each pixel's class."""
        intercepts, slope = np.zeros(labels.max() + 1), 0.0
        predictor = _transform_margins(margins)
        for _ in range(_NEWTON_STEP_COUNT):
            predicted = cls(intercepts, slope).predict(labels, margins)
            residuals, variances = targets - predicted, predicted * (1 - predicted)
            gradients = np.bincount(labels, residuals) - _PRIOR_PRECISION * intercepts
            curvatures = np.bincount(labels, variances) + _PRIOR_PRECISION
            # The Hessian is diagonal apart from the slope, which a Schur complement eliminates.
            couplings = np.bincount(labels, variances * predictor)
            slope_gradient = (residuals * predictor).sum() - _PRIOR_PRECISION * slope
            slope_curvature = (variances * predictor**2).sum() + _PRIOR_PRECISION
            slope_step = (slope_gradient - couplings @ (gradients / curvatures)) / (
                slope_curvature - couplings @ (couplings / curvatures)
            )
            intercepts = intercepts + (gradients - couplings * slope_step) / curvatures
            slope += float(slope_step)
        return cls(intercepts, slope)

    def predict(self, labels: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Return the confidence of pixels with the cluster indices `labels`."""
        intercepts = self.intercepts.astype(margins.dtype).take(labels, mode="clip")
        log_odds = intercepts + self.slope * _transform_margins(margins)
        return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _transform_margins(margins: np.ndarray) -> np.ndarray:
    return np.log1p(np.clip(margins, 0, _MAX_MARGIN))
