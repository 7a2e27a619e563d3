"""Describe each sampled pixel by its spectrum and by the spectra and texture around it."""

from typing import Any, NamedTuple

import numpy as np

from rsclass.landcover.naming.library import compute_log_reflectance
from rsclass.landcover.naming.tables import BLUE, GREEN, NIR, RED, ROLES, SWIR1, SWIR2

_RING_COUNT, _DIRECTION_COUNT = 4, 8
_NEAR_COUNT = 2 * _DIRECTION_COUNT  # neighbours in the two inner rings
# Pairs of opposite directions within a ring.
_FORWARD, _BACKWARD = [0, 1, 4, 5], [2, 3, 6, 7]
# A neighbour at this root mean square difference in log reflectance has half the weight.
_SIMILARITY_SCALE = 0.15
_TEXTURE_FLOOR = 0.015  # smaller differences in log reflectance are sensor noise
_TYPICAL_LOG_REFLECTANCE = np.log([0.09, 0.11, 0.12, 0.25, 0.2, 0.15]).astype(np.float32)
# The log ratios of these bands describe colour independently of illumination.
_RATIO_BANDS = ((GREEN, BLUE), (RED, GREEN), (NIR, RED), (SWIR1, NIR), (SWIR2, SWIR1))
_DEFAULT_PIXEL_SIZE = 20.0
# Finer pixels resolve bushes and their shadows, which the network would mistake for streets.
_MIN_TEXTURE_PIXEL_SIZE = 2.0
_PIXEL_SIZE_RANGE = (5.0, 200.0)  # of the training data


class Descriptors(NamedTuple):
    smoothed: np.ndarray  # (roles, pixels) log reflectance, averaged over similar neighbours
    inputs: np.ndarray  # (inputs, pixels) for the network; zero where a band is missing


def compute_descriptors(
    pixels: np.ndarray, neighbours: np.ndarray, roles: list[int], pixel_size: Any
) -> Descriptors:
    """Describe (roles, pixels) reflectance with its (32, roles, pixels) neighbours.

    A neighbour that is NaN is ignored. A pixel without neighbours has a spectrum only.
    `pixel_size` is in metres: one number, one for each pixel, or None.
    """
    log_pixels = compute_log_reflectance(pixels)
    differences = compute_log_reflectance(neighbours)
    differences -= log_pixels
    is_valid = np.isfinite(differences[:, 0])
    np.copyto(differences, 0, where=~is_valid[:, None])
    has_context = is_valid.sum(axis=0) >= _DIRECTION_COUNT

    near, far = slice(_NEAR_COUNT), slice(_NEAR_COUNT, None)
    smoothed = log_pixels + _average_similar(differences[near], is_valid[near])
    size = _DEFAULT_PIXEL_SIZE if pixel_size is None else pixel_size
    has_context &= size >= _MIN_TEXTURE_PIXEL_SIZE
    context = np.vstack(
        [
            _describe_spectrum(log_pixels - smoothed, roles),
            _describe_spectrum(_average_valid(differences[near], is_valid[near]), roles),
            _describe_spectrum(_average_valid(differences[far], is_valid[far]), roles),
            *(
                _describe_texture(channel, is_valid)
                for channel in _get_channels(differences, roles)
            ),
            np.full(
                len(has_context), np.log(np.clip(size, *_PIXEL_SIZE_RANGE) / _DEFAULT_PIXEL_SIZE)
            ),
            np.ones(len(has_context)),
        ],
        dtype=np.float32,
    )
    spectrum = _describe_spectrum(smoothed - _TYPICAL_LOG_REFLECTANCE[roles, None], roles)
    is_missing = np.ones((len(ROLES), len(has_context)), np.float32)
    is_missing[roles] = 0
    return Descriptors(smoothed, np.vstack([spectrum, is_missing, context * has_context]))


def _average_valid(differences: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    return differences.sum(axis=0) / np.maximum(is_valid.sum(axis=0, dtype=np.float32), 1)


def _average_similar(differences: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """Apply a bilateral filter, which removes noise but preserves shores and narrow rivers."""
    mean_squares = np.einsum("nbp,nbp->np", differences, differences) / differences.shape[1]
    weights = is_valid / (1 + np.square(mean_squares / _SIMILARITY_SCALE**2))
    return np.einsum("nbp,np->bp", differences, weights) / (1 + weights.sum(axis=0))


def _describe_spectrum(log_values: np.ndarray, roles: list[int]) -> np.ndarray:
    """Return a row for each of ROLES and for each band ratio, scaled to a spread near 1."""
    rows = np.zeros((len(ROLES) + len(_RATIO_BANDS), log_values.shape[1]), np.float32)
    rows[roles] = 1.5 * log_values
    for row, (numerator, denominator) in zip(rows[len(ROLES) :], _RATIO_BANDS):
        if numerator in roles and denominator in roles:
            gain = 1.5 if NIR in (numerator, denominator) else 4
            row[:] = gain * (rows[numerator] - rows[denominator])
    return rows


def _get_channels(differences: np.ndarray, roles: list[int]) -> list[np.ndarray | None]:
    """Return the differences in visible brightness, visible hue, nir and greenness."""
    visible = [differences[:, index] for index, role in enumerate(roles) if role <= RED]
    nir = differences[:, roles.index(NIR)] if NIR in roles else None
    brightness = visible[-1] if visible else None
    hue = visible[-1] - visible[0] if len(visible) > 1 else None
    greenness = nir - visible[-1] if visible and nir is not None else None
    return [brightness, hue, nir, greenness]


def _describe_texture(differences: np.ndarray | None, is_valid: np.ndarray) -> np.ndarray:
    """Return 8 statistics of one channel's (32, pixels) differences.

    Streets are rough at every distance and in every direction. A field boundary is smooth along
    one direction, and cloud and terrain are smooth at short distances.
    """
    if differences is None:
        return np.zeros((_RING_COUNT + 4, is_valid.shape[1]), np.float32)
    shape = _RING_COUNT, _DIRECTION_COUNT, -1
    magnitudes = np.abs(differences).reshape(shape)
    valid_counts = is_valid.reshape(shape).sum(axis=1, dtype=np.float32)
    by_ring = magnitudes.sum(axis=1) / np.maximum(valid_counts, 1)
    by_direction = magnitudes[:3].mean(axis=0)
    smoothest_axis = (by_direction[_FORWARD] + by_direction[_BACKWARD]).min(axis=0) / 2
    # Between the two inner rings, a linear gradient has no second difference.
    inner, outer = differences[:_DIRECTION_COUNT], differences[_DIRECTION_COUNT:_NEAR_COUNT]
    curvature = np.abs(outer - 2 * inner).mean(axis=0)
    roughness = np.log(np.vstack([by_ring, smoothest_axis, curvature]) + _TEXTURE_FLOOR) + 2.5
    return np.vstack([roughness, differences.min(axis=0), differences.max(axis=0)])
