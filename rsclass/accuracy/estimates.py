"""Areas and accuracies with 95% intervals, from a probability sample.

The estimators are those of Stehman 2014, whose strata need not be the map's classes. Where they
are, the results equal those of Olofsson et al. 2014.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_Z_SCORE_95 = 1.96


class Interval(NamedTuple):
    """An estimate, and the half-width of its 95% confidence interval. NaN where undefined."""

    value: float
    margin: float


@dataclass(frozen=True, eq=False)
class StratifiedSample:
    """A stratified random sample. A simple random sample has one stratum."""

    strata: np.ndarray  # the stratum index of each point
    stratum_areas: np.ndarray

    def estimate_total(self, values: np.ndarray) -> Interval:
        """Estimate the integral of the per-point `values`: for a boolean, the area where true."""
        sizes = np.bincount(self.strata)
        means = np.bincount(self.strata, values) / sizes
        squared_errors = np.bincount(self.strata, (values - means[self.strata]) ** 2)
        variance = self.stratum_areas**2 @ (squared_errors / np.maximum(sizes - 1, 1) / sizes)
        return Interval(float(self.stratum_areas @ means), _Z_SCORE_95 * float(variance) ** 0.5)

    def estimate_ratio(self, numerator: np.ndarray, denominator: np.ndarray) -> Interval:
        """Estimate the ratio of two totals."""
        if not (total := self.estimate_total(denominator).value):
            return Interval(np.nan, np.nan)
        ratio = self.estimate_total(numerator).value / total
        return Interval(ratio, self.estimate_total(numerator - ratio * denominator).margin / total)
