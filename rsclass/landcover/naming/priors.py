"""Adapt the prior of each cover to the sensor and to the rest of the scene.

Each function returns (COVER_AXIS_SIZE, 1) log factors, to be added to logits.
"""

import numpy as np

from rsclass.landcover.covers import Cover
from rsclass.landcover.naming import COVER_AXIS_SIZE
from rsclass.landcover.naming.tables import NIR, SWIR1, SWIR2

_CLOUD_MASK_MISS_RATE = 0.02
# Metres. Coarser pixels are rarely all built-up, and lack the texture that identifies streets.
_COARSE_PIXEL_SIZE = 40.0
_AERIAL_PIXEL_SIZE = 1.2  # finer imagery is mostly acquired below the clouds
_CONFIDENT_PROBABILITY = 0.7
# Below these fractions of the scene, snow and cloud are more likely to be roofs, surf or glint.
_MIN_CLOUD_FRACTION = 0.003
_MIN_SNOW_FRACTION, _MIN_SNOW_FRACTION_WITHOUT_SWIR = 0.03, 0.1
_MIN_FACTOR = 1e-7
_SHADOW_GAIN = 50  # for each unit of cloud fraction
_TOWN_CORE_PROBABILITY, _TOWN_CORE_FRACTION = 0.98, 0.03


def compute_sensor_priors(
    roles: list[int], pixel_size: float | None, is_cloud_masked: bool
) -> np.ndarray:
    factors = np.ones((COVER_AXIS_SIZE, 1), np.float32)
    if pixel_size:
        factors[Cover.BUILT_UP] = np.clip(_COARSE_PIXEL_SIZE / pixel_size, 0.1, 1)
    if is_cloud_masked or (pixel_size and pixel_size < _AERIAL_PIXEL_SIZE):
        factors[[Cover.CLOUD, Cover.SHADOW]] = _CLOUD_MASK_MISS_RATE
    if NIR not in roles:  # shadow then has the colour of deep water, which is more common
        factors[Cover.SHADOW] *= 0.02
    return np.log(factors)


def compute_scene_priors(probabilities: np.ndarray, roles: list[int]) -> np.ndarray:
    """Take (COVER_AXIS_SIZE, pixels) probabilities of a random sample of the scene."""
    fractions = (probabilities > _CONFIDENT_PROBABILITY).mean(axis=1)
    snow, cloud, shadow = fractions[[Cover.SNOW, Cover.CLOUD, Cover.SHADOW]]
    has_swir = SWIR1 in roles or SWIR2 in roles
    ratios = np.ones((COVER_AXIS_SIZE, 1), np.float32)
    ratios[Cover.SNOW] = snow / (
        _MIN_SNOW_FRACTION if has_swir else _MIN_SNOW_FRACTION_WITHOUT_SWIR
    )
    ratios[Cover.CLOUD] = cloud / _MIN_CLOUD_FRACTION
    # Clouds cast at most their area in shadow. Other dark pixels are water or forest.
    ratios[Cover.SHADOW] = cloud / max(shadow, 5 * _MIN_CLOUD_FRACTION)
    factors = np.clip(ratios**3, _MIN_FACTOR, 1)
    factors[Cover.SHADOW] *= 1 + _SHADOW_GAIN * min(cloud, 0.3)
    if not has_swir:  # snow and cloud are then similar, and a scene rarely has much of both
        factors[Cover.SNOW] *= (snow + 0.03) / (cloud + 0.03) if snow > 0.1 else 1

    # A town has a core that is certainly built-up. Without one, rough ground is rock or scrub.
    core_fraction = (probabilities[Cover.BUILT_UP] > _TOWN_CORE_PROBABILITY).mean()
    factors[Cover.BUILT_UP] = np.clip((core_fraction / _TOWN_CORE_FRACTION) ** 0.6, 0.05, 1.2)
    return np.log(factors)
