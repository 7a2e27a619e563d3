"""Merge patches under a minimum area into the adjacent patches."""

import copy
import math
from collections.abc import Iterable, Iterator

import numpy as np
from rasterio.windows import Window, subdivide

from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.jit import Kernel
from rsclass.postprocess.halo import add_row_offsets, pad_stripes
from rsclass.postprocess.patches import PixelWeights, mask_small_patches
from rsclass.util.parallel import Executor

_grow_patches = Kernel("rsclass.postprocess.patch_kernels", "grow_patches")

_WEIGHT_SCALE = 1024  # fixed-point weight of a row or column of typical pixels
_THRESHOLD_RATIO = 4  # between consecutive rounds
_MIN_GROWTH_RADIUS, _MAX_GROWTH_RADIUS = 16, 256


class Sieve:
    """Masks small patches and grows the others into the gaps, in rounds of increasing threshold.

    With a single round, a forest that is a mixture of three classes would be masked completely and
    filled from an adjacent lake. With several, its smallest patches first merge into its larger
    ones, which then exceed the threshold.
    """

    def __init__(self, areas: PixelAreas, min_hectares: float) -> None:
        assert areas.median_area
        self._areas, self._weights = areas, _compute_pixel_weights(areas)
        self._min_pixels = min(
            min_hectares * 10_000 / areas.median_area, 2 * areas.grid.pixel_count
        )
        self._thresholds = [self._min_pixels]
        while self._thresholds[0] > 2 * _THRESHOLD_RATIO:
            self._thresholds.insert(0, self._thresholds[0] / _THRESHOLD_RATIO)
        # A final step of the full ratio could leave no patch that is large enough to grow.
        if len(self._thresholds) > 2:
            self._thresholds.insert(-1, self._min_pixels / 2)
        self.stage_count = 2 * len(self._thresholds) + 1
        self.growth_radius = _get_growth_radius(self._min_pixels)
        self.undersized = (
            AreaCounts()
        )  # area by class still under the minimum, in the stripes so far

    @property
    def halo(self) -> int:
        """The distance in pixels beyond which no pixel affects another."""
        min_weight = self._weights.rows.min() * self._weights.cols.min() / _WEIGHT_SCALE**2
        return sum(
            math.ceil(threshold / min_weight) + _get_growth_radius(threshold) + 1
            for threshold in self._thresholds
        )

    def absorb_patches(
        self, stripes: Iterable[np.ndarray], executor: Executor, window: Window | None = None
    ) -> Iterable[np.ndarray]:
        """Run all rounds on the stripes of `window`, or of the grid."""
        sieve = self
        if window:
            sieve, (rows, cols) = copy.copy(self), window.toslices()
            sieve._weights = PixelWeights(self._weights.rows[rows], self._weights.cols[cols])
        for threshold in self._thresholds:
            layers = sieve._mask_patches(stripes, threshold, executor)
            stripes = _fill_gaps(layers, _get_growth_radius(threshold), executor)
        return stripes

    def filter_stripes(
        self, stripes: Iterable[np.ndarray], executor: Executor
    ) -> Iterator[np.ndarray]:
        """Absorb the small patches of the grid, and measure those that remain."""
        stripes = self.absorb_patches(stripes, executor)
        layers = self.mask_undersized(stripes, executor)
        for top, (stripe, retained) in add_row_offsets(layers):
            height, width = stripe.shape
            if (small := stripe - retained).any():
                self.undersized.add(self._areas.measure_codes(Window(0, top, width, height), small))
            yield stripe

    def mask_undersized(
        self, stripes: Iterable[np.ndarray], executor: Executor
    ) -> Iterator[np.ndarray]:
        """Yield two layers for each stripe: itself, and a copy with 0 in undersized patches."""
        return self._mask_patches(stripes, self._min_pixels, executor)

    def _mask_patches(
        self, stripes: Iterable[np.ndarray], threshold: float, executor: Executor
    ) -> Iterator[np.ndarray]:
        # The tolerance prevents rounding from making ten pixels of 0.09 ha smaller than 0.9 ha.
        min_size = max(1, math.ceil(threshold * _WEIGHT_SCALE**2 * (1 - 1e-9)))
        return mask_small_patches(stripes, self._weights, min_size, executor)


def _get_growth_radius(threshold: float) -> int:
    """Return how many pixels patches grow into gaps of up to `threshold` pixels."""
    return min(max(_MIN_GROWTH_RADIUS, math.ceil(2 * threshold**0.5)), _MAX_GROWTH_RADIUS)


def _fill_gaps(
    layers: Iterable[np.ndarray], radius: int, executor: Executor
) -> Iterator[np.ndarray]:
    """Grow the retained patches into the masked pixels, by up to `radius` pixels."""
    halo = radius + 1  # growth advances one pixel per step, so no row beyond this has an effect

    def fill_stripe(padded: np.ndarray) -> np.ndarray:
        pixels, retained = padded
        pixels[[0, -1]] = retained[[0, -1]]  # the kernel requires no gap on the border
        gaps = np.flatnonzero(pixels != retained).view(np.uint64)
        scratch = np.zeros(len(gaps) + 256, np.uint8)
        width = retained.shape[1]
        _grow_patches(pixels.reshape(-1), retained.reshape(-1), width, radius, gaps, scratch)
        return retained[halo:-halo, 1:-1].copy()

    return executor.map(fill_stripe, pad_stripes(layers, halo, 1))


def _compute_pixel_weights(areas: PixelAreas) -> PixelWeights:
    """Derive the weights from the pixel areas along the middle column and the middle row."""
    assert areas.median_area
    height, width = areas.grid.shape
    row_areas = _measure_pixel_areas(areas, Window(width // 2, 0, 1, height))
    col_areas = _measure_pixel_areas(areas, Window(0, height // 2, width, 1))
    ratios = row_areas / areas.median_area, col_areas / (col_areas[width // 2] or areas.median_area)
    return PixelWeights(
        *(np.rint(ratio * _WEIGHT_SCALE).astype(np.int64).clip(1) for ratio in ratios)
    )


def _measure_pixel_areas(areas: PixelAreas, line: Window) -> np.ndarray:
    """Return the area of each pixel of one row or column, by giving each a distinct class."""
    segments = []
    for window in subdivide(line, 256, 256):  # uint8 has 256 distinct values
        values = np.arange(window.height * window.width, dtype=np.uint8).reshape(window.height, -1)
        segments.append(areas.measure_codes(window, values).area[: values.size])
    return np.concatenate(segments)
