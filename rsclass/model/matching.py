"""Check that a scene's bands and value range are compatible with a model."""

from dataclasses import replace

import numpy as np

from rsclass.bands.band import Band
from rsclass.bands.matching import has_units, match_bands
from rsclass.errors import ModelError
from rsclass.model.model import Model
from rsclass.sampling.filtering import MAX_BRIGHTNESS_RATIO
from rsclass.scene import Scene

# The fraction of pixels beyond the far distance that causes a warning. The fitted sample has 0.01.
FAR_FRACTION_WARNING_THRESHOLD = 0.1
_MAX_REFLECTANCE = 10


def match_model(scene: Scene, model: Model) -> Scene:
    """Return `scene` with the model's bands selected, in the model's order."""
    bands = match_bands(scene, model.bands, model.input_band_count, "the model")
    if any(band.is_scale_inferred for band in bands) and _expects_stored_values(model):
        bands = tuple(
            _convert_to_stored_units(band, expected, model) if band.is_scale_inferred else band
            for band, expected in zip(bands, model.bands)
        )
    return scene if bands == scene.bands else scene.select_bands(bands)


def _convert_to_stored_units(band: Band, expected: Band, model: Model) -> Band:
    """Remove the scale. Keep the offset if the model's values are too low to include it."""
    stored_offset = band.offset / band.scale
    keeps_offset = model.clusters.spectra.min() < -0.9 * stored_offset
    offset = stored_offset if keeps_offset else expected.offset
    return replace(band.with_scaling_from(expected), offset=offset, units=None)


def _expects_stored_values(model: Model) -> bool:
    """Return whether the model was fitted on a sensor's integers, without their scale."""
    is_unscaled = all(band.scale == 1 and not band.units for band in model.bands)
    return is_unscaled and bool(abs(model.clusters.spectra).max() > _MAX_REFLECTANCE)


def validate_brightness(scene: Scene, model: Model, band_means: np.ndarray) -> None:
    """Raise ModelError if `band_means` show that `scene` has another scale than the model."""
    if has_units(model.bands) and has_units(scene.bands):
        return
    spectra, fractions = model.clusters.spectra, model.clusters.fractions
    model_brightness = (fractions @ abs(spectra)).sum()
    scene_brightness = abs(band_means).sum()
    # The mean of signed values can be near 0 at any scale, so it cannot be called too dark.
    is_signed = abs(fractions @ spectra).sum() < 0.9 * model_brightness
    is_too_dark = not is_signed and scene_brightness * MAX_BRIGHTNESS_RATIO < model_brightness
    if is_too_dark or scene_brightness > model_brightness * MAX_BRIGHTNESS_RATIO:
        raise ModelError(
            f"{scene.source}: its values average {scene_brightness / len(band_means):.4g}, but the "
            f"model was fitted on about {model_brightness / len(band_means):.4g}. Convert them to "
            "the same units with --scale and --offset."
        )


def format_far_pixel_warning(percentage: str, source: str) -> str:
    """Return the warning that `percentage` of the pixels are beyond the model's far distance."""
    return (
        f"{percentage} of the pixels of {source} are unlike anything the model was fitted on "
        "(1% is expected), so their classes may be wrong."
    )
