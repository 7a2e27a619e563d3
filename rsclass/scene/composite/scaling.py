"""Make the values of inputs comparable if they do not all declare reflectance."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window, intersection

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE
from rsclass.errors import SceneError
from rsclass.io.tile_cache import TileCache
from rsclass.scene.base import Status
from rsclass.scene.composite.scene import Member

log = logging.getLogger("rsclass")

_WINDOW_SIZE, _PIXEL_STEP = 128, 2
# The centres of the sampled windows, as fractions of a footprint, in the order of reading.
_WINDOW_CENTRES = [(y, x) for x in (0.5, 0.25, 0.75, 0.05, 0.95) for y in (0.5, 0.25, 0.75, 0, 1)]
_MIN_SAMPLE_PIXELS = 8000
_BRIGHT_GROUND_REFLECTANCE = 0.3
_MAX_REFLECTANCE = 3
_INTEGER_GAIN = 1e-4  # the usual scale of reflectance that is stored as integers
_INTEGER_BRIGHT_RANGE, _MAX_INTEGER_DARK = (300, 16_000), 5000  # Landsat's integers start higher
_MAX_BRIGHTNESS_RATIO = 30  # exceeds that of cloud to water


class _Levels(NamedTuple):
    dark: float  # the 1st percentile of the darkest band
    bright: float  # the 90th percentile of the brightest band


def estimate_scaling(
    members: Sequence[Member], key_bands: Sequence[int], region: Window
) -> tuple[list[Member], tuple[float, float] | None]:
    """Return the members with their gains, and the gain and offset from those to reflectance.

    The latter is None if the values are reflectance. Only pixels within `region` are read.
    """
    if all(_declares_reflectance(member, key_bands) for member in members):
        return list(members), None
    measured = {
        index: levels
        for index, member in enumerate(members)
        if (levels := _measure_levels(member, key_bands, region))
    }
    if not measured:
        return list(members), None
    darkest_index = min(measured, key=lambda index: measured[index].bright)
    darkest, members = measured[darkest_index], list(members)
    is_reflectance = darkest.dark >= -1 and darkest.bright < _MAX_REFLECTANCE
    for index, levels in measured.items():
        if is_reflectance and _is_integer_reflectance(levels):
            log.info(f"{members[index].scene.source} is assumed to be reflectance x 10,000.")
            members[index] = members[index]._replace(gain=_INTEGER_GAIN)
        elif _is_incomparable(members[index], levels, members[darkest_index], darkest):
            raise SceneError(
                f"{members[index].scene.source} has values up to about {levels.bright:.4g}, but "
                f"{members[darkest_index].scene.source} up to {darkest.bright:.4g}, so their "
                "scales differ. Declare each file's scale and offset, as with gdal_edit -scale."
            )
    if is_reflectance:
        return members, None
    zero = min(levels.dark for levels in measured.values())
    gain = _BRIGHT_GROUND_REFLECTANCE / ((darkest.bright - zero) or 1)
    return members, (gain, -zero * gain)


def _declares_reflectance(member: Member, key_bands: Sequence[int]) -> bool:
    return all(member.bands[i].units in (SURFACE_REFLECTANCE, TOA_REFLECTANCE) for i in key_bands)


def _is_integer_reflectance(levels: _Levels) -> bool:
    low, high = _INTEGER_BRIGHT_RANGE
    return low < levels.bright < high and levels.dark < _MAX_INTEGER_DARK


def _is_incomparable(member: Member, levels: _Levels, other: Member, darkest: _Levels) -> bool:
    if other.scene.dtype == np.uint8 and darkest.bright > _MAX_REFLECTANCE:
        return member.scene.dtype != np.uint8 and levels.bright > np.iinfo(np.uint8).max
    return levels.bright > _MAX_BRIGHTNESS_RATIO * darkest.bright > 0


def _measure_levels(member: Member, key_bands: Sequence[int], region: Window) -> _Levels | None:
    """Measure the key bands in a few windows. Return None if those have no valid pixel."""
    left, top, width, height = intersection(member.footprint, region).flatten()
    rows, cols = min(_WINDOW_SIZE, height), min(_WINDOW_SIZE, width)
    origins = dict.fromkeys(
        (top + round(y * (height - rows)), left + round(x * (width - cols)))
        for y, x in _WINDOW_CENTRES
    )
    samples: list[np.ndarray] = []
    for row, col in origins:
        with TileCache().share_lru(0):  # members must not retain the decoded tiles
            block = member.scene.read(Window(col, row, cols, rows))
        step = _PIXEL_STEP if min(rows, cols) == _WINDOW_SIZE else 1
        values, status = (array[..., ::step, ::step] for array in block)
        samples.append(values[:, status == Status.VALID])
        if sum(sample.shape[1] for sample in samples) >= _MIN_SAMPLE_PIXELS:
            break
    indices = [member.scene.bands.index(member.bands[index]) for index in key_bands]
    gains, offsets = np.array(member.get_scalings())[indices].T[..., None]
    values = np.hstack(samples)[indices] * gains + offsets
    if not values.size:
        return None
    dark, bright = np.percentile(values, [1, 90], axis=1)
    return _Levels(float(dark.min()), float(bright.max()))
