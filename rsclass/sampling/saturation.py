"""Detect saturated pixels, which would distort a fit.

landcover/naming/spectra.py has a second detector, with a different criterion. This one finds values
far outside a band's range, whose pixels are dropped. That one finds clipping at the top of the
range, as in the cloud of an 8-bit scene, whose bands are then imputed. Using either for both
purposes changes the maps.
"""

from collections.abc import Sequence

import numpy as np

# For each band that saturates: its index, and the minimum and maximum unsaturated value.
Saturation = Sequence[tuple[int, float, float]]

_SUBSAMPLE_SIZE = 4096  # enough pixels to estimate a band's range
_MIN_DISTINCT_VALUES = 32
_MAX_SATURATED_FRACTION = 0.05  # a larger fraction at one value is a cover, not an artefact


def detect_saturated_pixels(values: np.ndarray) -> np.ndarray:
    """Flag the pixels that equal a band's minimum or maximum, if it is far from all other values.

    `values` is (bands, pixels). A few such pixels would attract most of the centres. An ordinary
    outlier threshold would also remove small real covers, such as islands.
    """
    is_saturated = np.zeros(values.shape[1], bool)
    for band in values:
        subsample = np.sort(band[:_SUBSAMPLE_SIZE])
        for extreme in (band.min(), band.max()):
            others = subsample[subsample != extreme]
            if np.count_nonzero(np.diff(others)) + 1 < _MIN_DISTINCT_VALUES:
                continue
            tail_size = len(others) // 100
            # Three times the range from the 1st to the 99th percentile.
            min_gap = 3 * (float(others[-1 - tail_size]) - float(others[tail_size]))
            if others[0] - min_gap <= extreme <= others[-1] + min_gap:
                continue
            is_extreme = band == extreme
            gap = np.abs(band[~is_extreme] - extreme).min()
            if gap > min_gap and is_extreme.mean() <= _MAX_SATURATED_FRACTION:
                is_saturated |= is_extreme
    return is_saturated


def compute_unsaturated_ranges(values: np.ndarray) -> Saturation:
    """Return, for each band that saturates, a range that just excludes its saturated values."""
    ranges = []
    for index, band in enumerate(values):
        unsaturated = band[~detect_saturated_pixels(band[None])]
        if len(unsaturated) < len(band):
            extremes = np.array([band.min(), band.max()], float)
            gaps = np.array([unsaturated.min(), unsaturated.max()]) - extremes
            low, high = np.where(gaps == 0, (-np.inf, np.inf), extremes + gaps / 1000)
            ranges.append((index, float(low), float(high)))
    return ranges
