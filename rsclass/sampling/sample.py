"""The sample of pixels that a model is fitted on."""

from dataclasses import dataclass, replace

import numpy as np

from rsclass.bands.band import Band
from rsclass.features.context import NO_CONTEXT, Context


@dataclass(frozen=True)
class Sample:
    """Valid pixels from one or more scenes, after scale and offset, in random order."""

    bands: tuple[Band, ...]
    values: np.ndarray  # (bands, pixels) float32, or float64 if the input needs it
    # (n, 32, bands with a role) float32, for the first n pixels only. See `gather_neighbours`.
    neighbours: np.ndarray
    positions: np.ndarray  # (pixels, 3) int32: scene index, row and column
    pixel_size: float | None = None  # metres
    is_cloud_masked: bool = False  # whether a quality band has already excluded cloud
    labels: np.ndarray | None = None  # (pixels,) the class value of each pixel, if known
    context: Context = NO_CONTEXT
    context_values: np.ndarray | None = None  # (n, channels) float32, for the same first n pixels

    def select_pixels(self, mask: np.ndarray) -> "Sample":
        """Return the sample of the pixels where the boolean `mask` is true."""
        prefix_mask = mask[: len(self.neighbours)]
        return replace(
            self,
            values=self.values.compress(mask, axis=1),
            neighbours=self.neighbours[prefix_mask],
            context_values=None
            if self.context_values is None
            else self.context_values[prefix_mask],
            positions=self.positions[mask],
            labels=None if self.labels is None else self.labels[mask],
        )
