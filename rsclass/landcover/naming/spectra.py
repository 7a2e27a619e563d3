"""Convert sampled pixels to surface reflectance in the bands of the spectral library."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsclass.bands.band import ROLE_SUBSTITUTES, Band, Evidence
from rsclass.landcover.naming.calibration import Calibration, estimate_calibration
from rsclass.landcover.naming.encodings import Hints
from rsclass.landcover.naming.summary import find_clipping_levels, summarise_values
from rsclass.landcover.naming.tables import NIR, RED, ROLES, SWIR1, SWIR2
from rsclass.sampling.sample import Sample

# The library's spectra are broad, so naming accepts more substitutes than band matching does.
_SUBSTITUTES = {"blue": ("coastal",), "nir": (ROLE_SUBSTITUTES["nir"], "rededge3")}
_SUMMARY_PIXEL_COUNT = 40_000
_TRANSPOSE_CHUNK_SIZE = 256  # pixels, whose neighbours fit in the CPU cache
# Saturated pixels are assumed to be cloud, with this spectrum relative to its visible bands.
_CLOUD_SPECTRUM = np.array([1, 1, 1, 1, 0.75, 0.55], np.float32)
_FULLY_SATURATED_REFLECTANCE = 0.8
_SWIR1_TO_SWIR2_RATIO = 1.25
_MAX_REFLECTANCE = 1.4  # a higher value is a product's code for saturation


class Spectra(NamedTuple):
    roles: list[int]  # indices into ROLES
    pixels: np.ndarray  # (roles, pixels)
    neighbours: np.ndarray  # (neighbours, roles, pixels); NaN for invalid neighbours
    calibration: Calibration


def can_name_covers(bands: Sequence[Band]) -> bool:
    """Return whether `bands` include red and nir, or any three of ROLES."""
    roles = find_role_bands(bands)
    return len(roles) >= 3 or set(roles) == {RED, NIR}


def select_stratified(
    strata: np.ndarray, quotas: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the first `quotas` pixels of each stratum, and their weights.

    A weight is the fraction of all pixels that the selected pixel represents.
    """
    sizes = np.bincount(strata)
    counts = np.minimum(sizes, quotas)
    order = np.argsort(strata.astype(np.uint16), kind="stable")
    starts = np.cumsum(sizes) - sizes
    indices = np.concatenate([order[start : start + count] for start, count in zip(starts, counts)])
    return indices, np.repeat(sizes / np.maximum(counts, 1), counts) / len(strata)


def calibrate_sample(sample: Sample) -> Calibration | None:
    """Return the conversion of the sample's values to reflectance, or None if there is none."""
    if not can_name_covers(sample.bands):
        return None
    role_bands = find_role_bands(sample.bands)
    band_indices = list(role_bands.values())
    bands = [sample.bands[index] for index in band_indices]
    units = {band.units for band in bands}
    hints = Hints(
        units.pop() if len(units) == 1 else None,
        sample.pixel_size,
        all(band.role_evidence == Evidence.CHANNEL_ORDER for band in bands),
    )
    summary = summarise_values(sample.values[band_indices, :_SUMMARY_PIXEL_COUNT])
    return estimate_calibration(summary, list(role_bands), hints)


def compute_spectra(sample: Sample, calibration: Calibration, indices: np.ndarray) -> Spectra:
    """Return the reflectance of the pixels at `indices`, and of their neighbours."""
    role_bands = find_role_bands(sample.bands)
    roles, band_indices = list(role_bands), list(role_bands.values())
    bands_with_role = [index for index, band in enumerate(sample.bands) if band.role]
    neighbour_columns = [bands_with_role.index(index) for index in band_indices]
    # Layer 0 is the pixels, and the other layers are their neighbours.
    layers = np.empty((1 + sample.neighbours.shape[1], len(roles), len(indices)), np.float32)
    for start in range(0, len(indices), _TRANSPOSE_CHUNK_SIZE):
        chunk = slice(start, start + _TRANSPOSE_CHUNK_SIZE)
        neighbours = sample.neighbours[indices[chunk]]
        for row, column in enumerate(neighbour_columns):
            layers[1:, row, chunk] = neighbours[:, :, column].T

    clipping_levels = find_clipping_levels(sample.values[band_indices, :_SUMMARY_PIXEL_COUNT])
    pixels = sample.values.take(indices, axis=1)[band_indices]
    for values, layer in zip([pixels, *layers[1:]], layers):
        is_saturated = values >= clipping_levels
        layer[:] = calibration.compute_reflectance(values)
        is_saturated |= layer > _MAX_REFLECTANCE
        if is_saturated.any():
            _impute_saturated_bands(layer, is_saturated, roles)
    return Spectra(roles, layers[0], layers[1:], calibration)


def find_role_bands(bands: Sequence[Band]) -> dict[int, int]:
    """Map the index of each available role to that of the first band with it or a substitute."""
    band_roles = [band.role for band in bands]
    role_bands = {}
    for index, role in enumerate(ROLES):
        if names := [name for name in (role, *_SUBSTITUTES.get(role, ())) if name in band_roles]:
            role_bands[index] = band_roles.index(names[0])
    return role_bands


def _impute_saturated_bands(reflectance: np.ndarray, mask: np.ndarray, roles: list[int]) -> None:
    """Raise the values at `mask` to the level of the pixel's other bands, modifying `reflectance`.

    Otherwise saturated cloud would appear yellow, and snow too dark.
    """
    indices = np.flatnonzero(mask.any(axis=0))
    pixels, is_saturated = reflectance[:, indices], mask[:, indices]
    level = np.full(len(indices), _FULLY_SATURATED_REFLECTANCE)
    # An unsaturated visible band takes precedence over nir, so it is applied last.
    for band_mask in (np.equal(roles, NIR), np.less(roles, NIR)):
        maximum = np.where(is_saturated, 0, pixels)[band_mask].max(axis=0, initial=0)
        level = np.where(is_saturated[band_mask].all(axis=0), level, maximum)
    lower_bound = np.where(pixels > _MAX_REFLECTANCE, 0, pixels)
    if roles[-2:] == [SWIR1, SWIR2]:
        lower_bound[-2] = np.maximum(lower_bound[-2], _SWIR1_TO_SWIR2_RATIO * lower_bound[-1])
    imputed = np.maximum(lower_bound, level * _CLOUD_SPECTRUM[roles, None])
    reflectance[:, indices] = np.where(is_saturated, imputed, pixels)
