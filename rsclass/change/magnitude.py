"""The change magnitude: how far two dates differ at a pixel, relative to stable ground.

Each date's bands are converted to logarithms and smoothed. The magnitude is the sixth root of the
product of three squared terms, so one term alone cannot make it large:

- the length of the IR-MAD variates, which ignore linear differences between the dates;
- the length of the standardised band differences, which keep the brightness that IR-MAD whitens;
- the texture of the difference image, which is high where edges appear or vanish.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window, subdivide

from rsclass.bands.band import Band
from rsclass.change.mad import fit_mad
from rsclass.features.context import Context
from rsclass.features.normalise import LOG_FLOOR, Normaliser
from rsclass.jit import Kernel
from rsclass.kmeans.search import MAX_LANE_COUNT
from rsclass.scene import Block, Status

_add_log_channels = Kernel("rsclass.change.kernels", "add_log_channels")
_multiply_terms = Kernel("rsclass.change.kernels", "multiply_terms")
_look_up_roots = Kernel("rsclass.change.kernels", "look_up_roots")

_RADIUS = 3  # pixels, of the smoothing window
HALO = _RADIUS + 1  # texture compares a pixel with the next

_CHUNK_SHAPE = 128, 280  # without the halo; bounds the memory of the channels
# Lower bounds of the noise, in standard deviations of a band. Without them, the smallest
# differences between nearly identical dates would count as change.
_MIN_DIFFERENCE, _MIN_TEXTURE = 0.1, 0.1
_MIN_DEVIATION = 0.1  # of a band's base-2 logarithm
_MIN_PRODUCT = 0.5  # per squared band count
_MANTISSA_MASK = np.uint32(0xFFFF0000)  # 8 significant bits, which compress to a third
_THRESHOLD_RANGE = 1.9, 2.5


class BlockPair(NamedTuple):
    """The stored values of both dates in one window, including a halo of at least HALO."""

    before: np.ndarray  # (bands, rows, cols)
    after: np.ndarray
    status: np.ndarray  # VALID where both dates are


class DateScaling(NamedTuple):
    """The conversion of one date's stored values to channels."""

    band_indices: np.ndarray
    scaling: np.ndarray  # as `add_log_channels` describes

    @classmethod
    def fit(
        cls, bands: Sequence[Band], band_indices: Sequence[int], stored: np.ndarray, sign: int
    ) -> "DateScaling":
        """Fit to (bands, pixels) `stored` values. `sign` is the date's in the difference image."""
        scale, offset = np.array([(bands[i].scale, bands[i].offset) for i in band_indices]).T
        values = stored[list(band_indices)] * scale[:, None] + offset[:, None]
        normaliser = Normaliser.fit_shifted_log(values)
        deviations = normaliser.apply(values).std(axis=1) / math.log(2)
        columns = (
            scale * normaliser.weight,
            (offset - normaliser.centre) * normaliser.weight,
            np.full(len(scale), LOG_FLOOR),
            sign / np.maximum(deviations, _MIN_DEVIATION) / len(scale),
        )
        return cls(np.array(band_indices, np.int64), np.stack(columns, axis=1, dtype=np.float32))


@dataclass(frozen=True, eq=False)
class ChangeChannels:
    """Each date's log bands, then the difference image: their standardised mean difference."""

    dates: Sequence[DateScaling]

    @property
    def context(self) -> Context:
        log_count = 2 * len(self.dates[0].band_indices)
        return Context(tuple(range(log_count)), (log_count,), None, _RADIUS)

    def compute_block(self, pair: BlockPair, window: Window) -> Block:
        """Return the unsmoothed channels of `window`, with nodata columns as padding."""
        left, top, width, height = window.flatten()
        band_count, capacity = len(self.dates[0].band_indices), width + -width % MAX_LANE_COUNT
        channels = np.empty((2 * band_count + 1, height, capacity), np.float32)
        channels[-1] = 0
        line = np.zeros((1, capacity), np.float32)
        for index, (values, date) in enumerate(zip(pair, self.dates)):
            logarithms = channels[index * band_count : (index + 1) * band_count]
            _add_log_channels(values, top, left, width, *date, line, logarithms, channels[-1])
        status = np.full((height, capacity), Status.NODATA, np.uint8)
        status[:, :width] = pair.status[window.toslices()]
        return Block(channels, status)

    def gather_means(self, pair: BlockPair, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Return the smoothed (channels, pixels) values of valid pixels."""
        block = self.compute_block(pair, Window(0, 0, *pair.status.shape[::-1]))
        return self.context.gather(block, rows, cols, _RADIUS).T


@dataclass(frozen=True, eq=False)
class MagnitudeModel:
    """The fitted terms of the magnitude."""

    channels: ChangeChannels
    mad: np.ndarray  # (bands, 2 * bands + 1), the affine map from the channels to the variates
    difference: np.ndarray  # (bands, 3): the factors of before and after, and an offset
    texture_gain: float
    median_product: float = 1

    @classmethod
    def fit(cls, channels: ChangeChannels, means: np.ndarray) -> "MagnitudeModel":
        """Fit to the `gather_means` of stable pixels, whose median magnitude becomes 1 at most."""
        logarithms, texture = means[:-1].astype(float), means[-1]
        gains = 1 / np.maximum(logarithms.std(axis=1), _MIN_DEVIATION)
        before, after = np.split(logarithms * gains[:, None], 2)
        mad = fit_mad(before, after) * np.append(gains, 1)
        shift = np.median(after - before, axis=1)
        residuals = after - before - shift[:, None]
        noise = np.maximum(np.median(abs(residuals), axis=1), _MIN_DIFFERENCE)
        before_gains, after_gains = np.split(gains, 2)
        difference = np.column_stack([-before_gains, after_gains, -shift]) / noise[:, None]
        texture_gain = 1 / max(float(np.median(texture)), _MIN_TEXTURE)
        products = (
            np.square(mad[:, :-1] @ logarithms + mad[:, -1:]).sum(axis=0)
            * np.square(residuals / noise[:, None]).sum(axis=0)
            * (1 + np.square(texture * texture_gain))
        )
        median = max(float(np.median(products)), _MIN_PRODUCT * len(mad) ** 2)
        return cls(
            channels, mad.astype(np.float32), difference.astype(np.float32), texture_gain, median
        )

    def compute_magnitudes(self, pair: BlockPair, halo: int) -> np.ndarray:
        """Return the float32 magnitudes within the `halo`. Invalid pixels have any value."""
        height, width = (size - 2 * halo for size in pair.status.shape)
        magnitudes = np.zeros((height, width), np.float32)
        context = self.channels.context
        for chunk in subdivide(Window(0, 0, width, height), *_CHUNK_SHAPE):
            left, top, cols, rows = chunk.flatten()
            padded = Window(left + halo - HALO, top + halo - HALO, cols + 2 * HALO, rows + 2 * HALO)
            if pair.status[padded.toslices()].min():
                continue
            block = self.channels.compute_block(pair, padded)
            buffers = context.create_filter(_RADIUS, block.status.shape[1])
            products = np.empty((padded.height, buffers.means.shape[1]), np.float32)
            _multiply_terms(
                *block, *buffers, self.mad, self.difference, self.texture_gain, products
            )
            _look_up_roots(products.view(np.uint32), HALO, self._roots, top, left, cols, magnitudes)
        return magnitudes

    @cached_property
    def _roots(self) -> np.ndarray:
        """The magnitude of a float32 product, indexed by its upper 16 bits."""
        products = (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32)
        with np.errstate(all="ignore"):
            roots = (products / np.float32(self.median_product)) ** np.float32(1 / 6)
        return (roots.view(np.uint32) & _MANTISSA_MASK).view(np.float32)


def select_threshold(magnitudes: np.ndarray) -> float:
    """Return Otsu's threshold, bounded because it also splits a histogram without any change."""
    from skimage.filters import threshold_otsu

    low, high = _THRESHOLD_RANGE
    # A few extreme values would otherwise form the upper class.
    threshold = threshold_otsu(np.minimum(magnitudes, 2 * high))
    return round(min(max(float(threshold), low), high), 2)
