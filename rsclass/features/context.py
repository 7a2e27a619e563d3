"""Neighbourhood features: the weighted mean and the texture of the valid pixels around a pixel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsclass.bands.band import Band
from rsclass.jit import Kernel
from rsclass.kmeans.search import MAX_LANE_COUNT
from rsclass.scene import Block, Status

_gather_context = Kernel("rsclass.features.kernels", "gather_context")

MAX_RADIUS = 12  # pixels; labelling time is proportional to the radius
_RADIUS_METRES = 60
# Mixed pixels are speckled at any resolution, so coarse imagery has a minimum radius in pixels.
_MIN_RADIUS, _RADIUS_WITHOUT_PIXEL_SIZE = 2, 4
_LINE_COUNT = 5
_MAX_MEAN_BAND_COUNT = 6
_PREFERRED_ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")
_TEXTURE_ROLES = ("red", "nir")


class ContextFilter(NamedTuple):
    """The parameters and buffers with which the kernels filter one block, row by row."""

    mean_bands: np.ndarray
    texture_bands: np.ndarray
    weights: np.ndarray  # of the separable window
    offsets: np.ndarray  # of the horizontal taps, then of the rows of `ring`, twice
    lines: np.ndarray  # single rows of values and statuses, with padding
    ring: np.ndarray  # (channels + 1, window size, cols); the last channel is the valid weight
    means: np.ndarray  # (channels, cols), the result for one row


@dataclass(frozen=True)
class Context:
    """The definition of the context channels: one for each mean band, then each texture band."""

    mean_bands: tuple[int, ...]  # indices into the model's bands
    texture_bands: tuple[int, ...]
    radius_metres: float | None  # None if the fitted imagery had no pixel size
    radius_pixels: int  # applies if either that or a scene's pixel size is unknown

    @classmethod
    def from_bands(
        cls, bands: Sequence[Band], pixel_size: float | None, mean_band_count: int | None = None
    ) -> "Context":
        """Define the context for imagery with `bands` and a `pixel_size` in metres.

        With `mean_band_count`, up to that many evenly spaced bands are averaged, of any role.
        """
        roles = [band.role for band in bands]
        mean_bands = [roles.index(role) for role in _PREFERRED_ROLES if role in roles]
        if len(mean_bands) < 3 or mean_band_count:
            count = min(len(bands), mean_band_count or _MAX_MEAN_BAND_COUNT)
            mean_bands = [(2 * index + 1) * len(bands) // (2 * count) for index in range(count)]
        texture_bands = [roles.index(role) for role in _TEXTURE_ROLES if role in roles]
        radius = _RADIUS_WITHOUT_PIXEL_SIZE
        if pixel_size:
            radius = min(max(round(_RADIUS_METRES / pixel_size), _MIN_RADIUS), MAX_RADIUS)
        return cls(
            tuple(mean_bands),
            tuple(texture_bands or [mean_bands[len(mean_bands) // 2]]),
            radius * pixel_size if pixel_size else None,
            radius,
        )

    @property
    def channel_count(self) -> int:
        return len(self.mean_bands) + len(self.texture_bands)

    def compute_radius(self, pixel_size: float | None) -> int:
        """Return the radius in pixels for a scene with `pixel_size` metres."""
        if not (pixel_size and self.radius_metres):
            return self.radius_pixels
        return max(round(min(self.radius_metres / pixel_size, MAX_RADIUS)), 1)

    def compute_halo(self, pixel_size: float | None) -> int:
        """Return the distance in pixels over which one pixel affects the context of another."""
        return self.compute_radius(pixel_size) + 1 if self.channel_count else 0

    def get_scaling(self, bands: Sequence[Band]) -> tuple[np.ndarray, np.ndarray]:
        """Return the scale and offset of each channel that is computed from stored values."""
        pairs = [(bands[index].scale, bands[index].offset) for index in self.mean_bands]
        pairs += [(abs(bands[index].scale), 0) for index in self.texture_bands]
        scale, offset = np.array(pairs, float).reshape(-1, 2).T
        return scale, offset

    def create_filter(self, radius: int, width: int) -> ContextFilter:
        """Allocate the buffers for a block of `width` columns."""
        capacity = width + -width % (2 * MAX_LANE_COUNT)
        taps = np.arange(2 * radius + 1)
        lines = np.zeros((_LINE_COUNT, capacity + 2 * MAX_LANE_COUNT), np.float32)
        lines[1:] = Status.NODATA  # the columns beyond the block keep this status
        return ContextFilter(
            np.array(self.mean_bands, np.int64),
            np.array(self.texture_bands, np.int64),
            ((radius + 1) ** 2 - (taps - radius) ** 2).astype(np.float32),  # a parabola
            np.concatenate([taps, taps * capacity, taps * capacity]),
            lines,
            np.zeros((self.channel_count + 1, len(taps), capacity), np.float32),
            np.zeros((self.channel_count, capacity), np.float32),
        )

    def gather(self, block: Block, rows: np.ndarray, cols: np.ndarray, radius: int) -> np.ndarray:
        """Return the (pixels, channels) context of valid pixels of `block`, in stored units."""
        context = np.empty((len(rows), self.channel_count), np.float32)
        buffers = self.create_filter(radius, block.status.shape[1])
        rows, cols = np.ascontiguousarray([rows, cols], np.int64)
        _gather_context(*block, *buffers, rows, cols, rows.argsort(), context)
        return context


NO_CONTEXT = Context((), (), None, 0)
