"""Reduce a sample to the statistics that calibration needs, which barely depend on the seed."""

from typing import NamedTuple

import numpy as np

_DARK_QUANTILE, _BRIGHT_QUANTILE = 0.002, 0.98
_BIN_COUNT = 6  # in each of the three binned bands
_MAX_CELL_COUNT = 48
_MIN_UNSATURATED_FRACTION = 0.1


class ValueSummary(NamedTuple):
    dark: np.ndarray  # (bands,) the 0.2nd percentile
    bright: np.ndarray  # (bands,) the 98th percentile
    pixels: np.ndarray  # (bands, cells) the mean values of the cells of a histogram
    weights: np.ndarray  # (cells,) with a sum of 1

    @property
    def contrast(self) -> float:
        """1 minus the median over bands of dark / bright. It is 0 for a uniform scene."""
        ratios = np.maximum(self.dark, 0) / np.maximum(self.bright, 1e-30)
        # np.median would import numpy.ma, which is slow.
        median = np.sort(ratios)[[(len(ratios) - 1) // 2, len(ratios) // 2]].mean()
        return float(np.clip(1 - median, 0, 1))


def summarise_values(values: np.ndarray) -> ValueSummary:
    """Summarise (bands, pixels) `values`, whose bands are in order of wavelength."""
    if (is_nonzero := values.any(axis=0)).any():  # zero in every band is usually undeclared fill
        values = values.compress(is_nonzero, axis=1)
    band_count, pixel_count = values.shape
    ranks = [round(q * (pixel_count - 1)) for q in (_DARK_QUANTILE, _BRIGHT_QUANTILE)]
    dark, bright = np.sort(values, axis=1)[:, ranks].T.astype(float)

    # A saturated value is only a lower bound, so such pixels are excluded unless few others remain.
    is_unsaturated = (values < find_clipping_levels(values)).all(axis=0)
    if _MIN_UNSATURATED_FRACTION <= is_unsaturated.mean() < 1:
        values = values.compress(is_unsaturated, axis=1)
    cells = np.zeros(values.shape[1], np.intp)
    for band in range(band_count)[:5][-3:]:  # red, nir and swir1, if there are six bands
        position = (values[band] - dark[band]) / max(bright[band] - dark[band], 1e-30)
        # The square root gives dark surfaces narrower bins. The last bin is above `bright`.
        bins = np.sqrt(np.clip(position, 0, 1)) * (_BIN_COUNT - 1)
        cells = cells * _BIN_COUNT + bins.astype(np.intp)
    counts = np.bincount(cells)
    largest = np.argsort(-counts, kind="stable")[: min(_MAX_CELL_COUNT, np.count_nonzero(counts))]
    sums = np.array([np.bincount(cells, band_values)[largest] for band_values in values])
    # A rare surface constrains the calibration almost as much as a common one.
    weights = np.sqrt(counts[largest])
    return ValueSummary(dark, bright, sums / counts[largest], weights / weights.sum())


def find_clipping_levels(values: np.ndarray) -> np.ndarray:
    """Return each band's maximum if its histogram has a spike there, and otherwise infinity.

    sampling/saturation.py explains why its detector cannot replace this one.
    """
    levels = np.full((len(values), 1), np.inf, np.result_type(values, np.float32))
    for level, band in zip(levels, values):
        maximum = band.max()
        if np.count_nonzero(band == maximum) >= max(5, len(band) / 3000):
            # With few distinct values, a repeated maximum is not evidence of clipping.
            value_counts = np.unique(band[band < maximum][:2000], return_counts=True)[1]
            if len(value_counts) >= 32:
                level[0] = maximum
    return levels
