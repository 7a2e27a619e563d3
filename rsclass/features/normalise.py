"""Convert band values to the features that k-means clusters."""

from dataclasses import dataclass

import numpy as np

LOG_FLOOR = 0.01  # "log" clips lower and negative weighted values to this
_LOG_SHIFT = 0.2  # a fraction of a band's range


@dataclass(frozen=True, eq=False)
class Normaliser:
    """Each band's feature is `(value - centre) * weight`, or its logarithm for method "log"."""

    method: str
    centre: np.ndarray
    weight: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, method: str, centred: bool = True) -> "Normaliser":
        """Fit to (bands, pixels) `values`. Metrics of angles and ratios need `centred=False`."""
        minimum, maximum = values.min(axis=1).astype(float), values.max(axis=1).astype(float)
        mean = values.mean(axis=1, dtype=float)
        zeros = np.zeros_like(mean)
        if method == "none":
            return cls(method, zeros, np.ones_like(mean))
        if method == "minmax":
            centre, divisor = minimum, maximum - minimum
        else:
            std = np.array([band.std(dtype=float) for band in values])
            magnitude = mean if minimum.min() >= 0 else np.abs(values).mean(axis=1, dtype=float)
            # For ordinary bands the divisor is the mean. The absolute value and the lower bound
            # keep it away from zero for signed bands and for bands that are almost all zero.
            centre, divisor = mean, std if method == "zscore" else np.maximum(magnitude, std / 2)
        weight = np.divide(1, divisor, out=zeros.copy(), where=maximum > minimum)
        return cls(method, centre if centred and method != "log" else zeros, weight)

    @classmethod
    def fit_shifted_log(cls, values: np.ndarray) -> "Normaliser":
        """Fit a logarithm whose origin is just below each band's darkest values.

        The features are then the same for any scale and offset of the values.
        """
        ordered = np.sort(values, axis=1)
        ranks = (np.array([0.002, 0.9, 1]) * (values.shape[1] - 1)).astype(int)
        low, high, maximum = ordered[:, ranks].T.astype(float)
        shift = _LOG_SHIFT * (np.where(high > low, high, maximum) - low)
        # The floor applies from two thirds of the way between `low` and the origin.
        weight = np.divide(3 * LOG_FLOOR, shift, out=np.zeros_like(shift), where=shift > 0)
        return cls("log", low - shift, weight)

    @property
    def is_linear(self) -> bool:
        return self.method != "log"

    def apply(self, values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """Return the features of (bands, pixels) `values`."""
        features: np.ndarray = np.empty(values.shape, dtype)
        for band, feature, centre, weight in zip(values, features, self.centre, self.weight):
            np.multiply(band - centre, weight, out=feature, casting="same_kind")
        if not self.is_linear:
            np.log(np.maximum(features, LOG_FLOOR, out=features), out=features)
        return features
