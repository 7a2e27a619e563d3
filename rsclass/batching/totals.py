"""Add up the maps of a batch, which may have several models, under one legend."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsclass.batching.overlays import Overlay
from rsclass.geo.area import AreaCounts
from rsclass.maps.statistics import SQUARE_METRES_PER_HECTARE, Extent, MapStatistics
from rsclass.model import Model
from rsclass.scene import Status


class BatchTotals:
    """Running totals. A class value must have the same meaning in all `models`."""

    def __init__(self, models: Sequence[Model]) -> None:
        self._models = models
        self.statistics = MapStatistics.create_empty(models[0])  # overlap included
        self.overlap = AreaCounts()
        self._cloud_pixel_count, self._cloud_hectares = 0, 0.0
        self._confidence_sums = np.zeros(256)  # weighted by pixel count

    def add_map(self, statistics: MapStatistics, model: Model) -> None:
        if len(self._models) > 1:
            statistics = self._align_bands(statistics, model)
            for entry in model.legend:
                weight = statistics.pixels[entry.value]
                self._confidence_sums[entry.value] += weight * entry.confidence
        if statistics.hectares is None:  # a map without a CRS has no overlay
            self._cloud_pixel_count += int(statistics.excluded.pixels[Status.CLOUD])
        self.statistics += statistics

    def add_overlay(self, overlay: Overlay) -> None:
        if overlay.overlap:
            self.overlap.add(overlay.overlap)
        if overlay.cloud:
            self._cloud_pixel_count += overlay.cloud.pixels
            self._cloud_hectares += overlay.cloud.hectares or 0

    def build_model(self) -> Model:
        """Return the first model, with the classes of all models and their mean confidences."""
        first, pixel_counts = self._models[0], self.statistics.pixels
        if len(self._models) == 1:
            return first
        entries = {entry.value: entry for model in self._models for entry in model.legend}
        for value in filter(pixel_counts.__getitem__, entries):
            confidence = float(self._confidence_sums[value] / pixel_counts[value])
            entries[value] = replace(entries[value], confidence=round(confidence, 2))
        classes = tuple(entries[value] for value in sorted(entries))
        return replace(first, legend=replace(first.legend, classes=classes))

    def measure_ground(self) -> dict[str, Extent]:
        """Return the extent of the mapped ground, the remaining masked cloud and the overlap."""
        visible = self.statistics.subtract_overlap(self.overlap)
        pixel_counts = {
            "mapped": visible.mapped_pixel_count,
            "cloud": self._cloud_pixel_count,
            "overlap": int(self.overlap.pixels[1:].sum()),
        }
        if visible.hectares is None:
            return {category: Extent(count, None) for category, count in pixel_counts.items()}
        overlap_hectares = float(self.overlap.area[1:].sum() / SQUARE_METRES_PER_HECTARE)
        hectares = float(visible.hectares[1:].sum()), self._cloud_hectares, overlap_hectares
        return dict(zip(pixel_counts, map(Extent, pixel_counts.values(), hectares)))

    def _align_bands(self, statistics: MapStatistics, model: Model) -> MapStatistics:
        """Reorder the band sums like the first model's bands, or drop them if one is missing."""
        keys = [(band.label, band.units) for band in model.bands]
        expected_keys = [(band.label, band.units) for band in self._models[0].bands]
        if set(expected_keys) <= set(keys):
            columns = [keys.index(key) for key in expected_keys]
            return replace(statistics, band_sums=statistics.band_sums[:, columns])
        empty = MapStatistics.create_empty(self._models[0])
        return replace(statistics, band_sums=empty.band_sums, band_pixels=empty.band_pixels)
