"""The feature space of a class model: a linear projection of log bands and log context."""

from dataclasses import dataclass

import numpy as np

from rsclass.features.context import Context
from rsclass.features.normalise import Normaliser


@dataclass(frozen=True, eq=False)
class Projection:
    """Features are `matrix @ inputs + offset`.

    The inputs are the normalised bands after `shrink_to_means`, then the normalised context.
    """

    context: Context
    context_normaliser: Normaliser
    matrix: np.ndarray  # (features, bands + context channels)
    offset: np.ndarray
    contrast: float  # see `shrink_to_means`


def shrink_to_means(
    bands: np.ndarray, channels: np.ndarray, context: Context, contrast: float
) -> None:
    """Move normalised `bands` towards their neighbourhood means in `channels`, as in a Lee filter.

    A pixel whose RMS difference from the means equals `contrast` retains half of it. Speckle is
    therefore removed, while a pixel that is unlike its surroundings, such as a river, is not.
    """
    if indices := list(context.mean_bands):
        means = channels[: len(indices)]
        residuals = bands[indices] - means
        energy = np.square(residuals).mean(axis=0)
        bands[indices] = means + residuals * (energy / (energy + contrast**2))
