"""The evidence that a Sentinel-2 scene's stored values give about its scale and offset."""

from collections.abc import Mapping

import numpy as np

from rsclass.io.raster import Raster

_KEYS_BY_REGION = {
    "swir": ("B12", "B11"),
    "red": ("B4", "B3"),
    "nir": ("B8", "B8A"),
    "blue": ("B2",),
}
# (region, percentile, stored value): with the offset, that percentile is never below that value.
# Atmospheric correction makes blue slightly negative over dark ground, but hardly ever swir.
_FLOORS_WITH_OFFSET = (("swir", 0.1, 900), ("red", 1, 800), ("nir", 1, 800), ("blue", 1, 700))
_MIN_DECLARED_FLOOR = 800  # at the 5th percentile, below which the pixels overrule metadata
# The stored values of water and of a dense canopy, if they include the offset.
_MAX_WATER_SWIR, _MAX_WATER_NIR = 1150, 1400
_MAX_CANOPY_RED, _MIN_CANOPY_NIR, _MIN_CANOPY_FRACTION = 1500, 3500, 0.05
# Only cloud and snow have a reflectance above 1.2, and they are as bright in red as in nir.
_MAX_GROUND_NIR, _MAX_CLOUD_NIR_RATIO, _MAX_OUTLIER_FRACTION = 12_000, 1.4, 0.02


class PixelEvidence:
    """Samples each band on first use. `bands` has (raster, 1-based index) by key, such as "B4"."""

    def __init__(self, bands: Mapping[str, tuple[Raster, int]]) -> None:
        self._bands = {
            region: bands[key]
            for region, keys in _KEYS_BY_REGION.items()
            for key in reversed(keys)
            if key in bands
        }
        self._samples: dict[str, np.ndarray] = {}

    def contradicts_declared_offset(self) -> bool:
        return any(
            self._compute_percentile(region, 5) < _MIN_DECLARED_FLOOR for region in ("red", "swir")
        ) or (
            "swir" not in self._bands and self._compute_percentile("nir", 5) < _MIN_DECLARED_FLOOR
        )

    def excludes_offset(self) -> bool:
        """Return whether subtracting the offset would give clearly negative reflectance."""
        return any(
            self._compute_percentile(region, percentile) < floor
            for region, percentile, floor in _FLOORS_WITH_OFFSET
        )

    def shows_offset(self) -> bool:
        """Return whether water or dense vegetation is present, and is 0.1 too bright.

        Deserts, cities, snow and haze have no dark pixels either, so brightness is no evidence.
        """
        red, nir, swir = (self._compute_percentile(region, 1) for region in ("red", "nir", "swir"))
        if nir < _MAX_WATER_NIR and np.fmin(nir, swir) < _MAX_WATER_SWIR:
            return True
        red_values, nir_values = self._sample_red_and_nir()
        is_canopy = (red_values < _MAX_CANOPY_RED) & (nir_values > _MIN_CANOPY_NIR)
        is_hazy = not swir > red  # haze brightens red, but not swir
        return not is_hazy and is_canopy.sum() > _MIN_CANOPY_FRACTION * is_canopy.size

    def exceeds_reflectance_range(self) -> bool:
        """Return whether the ground would be impossibly bright at 10,000 per unit reflectance."""
        red, nir = self._sample_red_and_nir()
        is_outlier = (nir > _MAX_GROUND_NIR) & (nir > _MAX_CLOUD_NIR_RATIO * red)
        return is_outlier.sum() > _MAX_OUTLIER_FRACTION * is_outlier.size

    def _sample(self, region: str) -> np.ndarray:
        """Return stored values, with NaN for fill and saturation."""
        if region not in self._samples:
            raster, index = self._bands[region]
            values = raster.sample_patches(index).astype(np.float32)
            is_fill = (values == raster.header.nodata[index - 1]) | np.isin(values, (0, 65535))
            self._samples[region] = np.where(is_fill | (values <= -9999), np.nan, values)
        return self._samples[region]

    def _compute_percentile(self, region: str, percentile: float) -> float:
        """Return NaN, for which every comparison is false, if the region has no valid values."""
        values = self._sample(region) if region in self._bands else np.empty(0)
        values = values[np.isfinite(values)]
        return float(np.percentile(values, percentile)) if values.size else np.nan

    def _sample_red_and_nir(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the values of the same valid pixels, or none if the two grids differ."""
        shapes = [
            self._bands[region][0].header.grid.shape
            for region in ("red", "nir")
            if region in self._bands
        ]
        if len(shapes) < 2 or shapes[0] != shapes[1]:
            return np.empty(0), np.empty(0)
        red, nir = self._sample("red"), self._sample("nir")
        is_valid = np.isfinite(red + nir)
        return red[is_valid], nir[is_valid]
