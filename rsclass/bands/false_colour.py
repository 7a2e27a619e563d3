"""Detect a picture whose red, green and blue channels hold infrared bands."""

from collections.abc import Sequence

import numpy as np

from rsclass.bands.band import COLOUR_TAG_SOURCE, Band

# Visible bands are strongly correlated. Near infrared in the red or green channel is not.
_MIN_RED_GREEN_CORRELATION = 0.7
_MIN_CORRELATION_GAP = 0.2
_MIN_PIXEL_COUNT = 1000


def is_false_colour(bands: Sequence[Band], values: np.ndarray) -> bool:
    """Return whether the (bands, pixels) `values` contradict roles that come from RGB tags."""
    indices = {
        band.role: index
        for index, band in enumerate(bands)
        if band.role_source == COLOUR_TAG_SOURCE
    }
    if indices.keys() != {"red", "green", "blue"} or values.shape[1] < _MIN_PIXEL_COUNT:
        return False
    channels = values[[indices["red"], indices["green"], indices["blue"]]]
    channels = np.clip(channels, *np.percentile(channels, (2, 98), axis=1, keepdims=True))
    if not np.ptp(channels, axis=1).all():
        return False
    correlations = np.corrcoef(channels)
    red_green, gap = correlations[0, 1], correlations[:2, 2].max() - correlations[0, 1]
    return bool(red_green < _MIN_RED_GREEN_CORRELATION and gap > _MIN_CORRELATION_GAP)
