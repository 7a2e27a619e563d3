"""Labelled training pixels with their neighbours, and their conversion to network inputs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rsclass.landcover.covers import COVERS_BY_LABEL
from rsclass.landcover.naming.descriptors import compute_descriptors
from rsclass.landcover.naming.library import LOG_OFFSET, compute_log_reflectance
from rsclass.landcover.naming.tables import NIR, RED

HAZE_SPECTRUM = np.array([[1, 0.56, 0.31, 0.14, 0.035, 0.018]], np.float32).T
# The band subsets of common sensors, and the fraction of examples that has each.
_ROLE_SETS = {
    (0, 1, 2, 3, 4, 5): 0.44,
    (0, 1, 2, 3): 0.28,
    (0, 1, 2): 0.14,
    (1, 2, 3): 0.05,
    (1, 2, 3, 4): 0.04,
    (0, 1, 2, 3, 4): 0.02,
    (2, 3, 4, 5): 0.02,
    (2, 3): 0.01,
}
_LOOSE_FRACTION = 0.07  # of examples, whose neighbours are removed
_RESIZED_FRACTION = 0.15  # of examples, which get a random pixel size
_BARE_NDVI, _VEGETATED_NDVI = 0.22, 0.45


class Patches(NamedTuple):
    """The last axis of each array is the pixel."""

    reflectance: np.ndarray  # (33, 6, pixels): the pixel, then its neighbours
    labels: np.ndarray  # uint8, with bit `cover - 1` set for each accepted cover
    pixel_sizes: np.ndarray

    def select_pixels(self, indices: np.ndarray) -> "Patches":
        return Patches(*(array[..., indices] for array in self))


class Examples(NamedTuple):
    inputs: np.ndarray  # (pixels, network inputs)
    labels: np.ndarray


def encode_covers(covers: str | Iterable[str]) -> np.uint8:
    """Return the label bits of cover names, which a string separates with "|"."""
    names = covers.split("|") if isinstance(covers, str) else covers
    return np.uint8(sum(1 << (COVERS_BY_LABEL[name] - 1) for name in names))


def concatenate_patches(patches: Sequence[Patches]) -> Patches:
    return Patches(*(np.concatenate(arrays, axis=-1) for arrays in zip(*patches)))


def invert_log_reflectance(log_values: np.ndarray) -> np.ndarray:
    return np.exp(log_values, dtype=np.float32) - LOG_OFFSET


def compute_texture(reflectance: np.ndarray) -> np.ndarray:
    """Return the log reflectance of a patch relative to its central pixel."""
    log_values = compute_log_reflectance(reflectance)
    return log_values - log_values[0]


def build_examples(patches: Patches, rng: np.random.Generator, band_count: int = 6) -> Examples:
    """Augment the patches, remove bands at random, and compute the network's inputs."""
    labels = resolve_field_labels(patches).labels
    role_sets = [list(roles) for roles in _ROLE_SETS if max(roles) < band_count]
    weights = np.array([_ROLE_SETS[tuple(roles)] for roles in role_sets])
    choices = rng.choice(len(role_sets), len(labels), p=weights / weights.sum())
    parts = []
    for index in np.unique(choices):
        roles, is_selected = role_sets[index], choices == index
        subset = patches.select_pixels(is_selected)
        # Calibration is less certain with fewer bands.
        values = _perturb_reflectance(subset.reflectance, rng, (6 / len(roles)) ** 0.6)[:, roles]
        values[1:, :, rng.random(is_selected.sum()) < _LOOSE_FRACTION] = np.nan
        sizes = subset.pixel_sizes * rng.lognormal(0, 0.3, is_selected.sum())
        # Most coarse training scenes are cloudy, which must not make size evidence of cloud.
        is_resized = rng.random(len(sizes)) < _RESIZED_FRACTION
        sizes[is_resized] = 10 * 30 ** rng.random(is_resized.sum())
        inputs = compute_descriptors(values[0], values[1:], roles, sizes).inputs
        parts.append(Examples(inputs.T, labels[is_selected]))
    return Examples(*map(np.concatenate, zip(*parts)))


def resolve_field_labels(patches: Patches) -> Patches:
    """Crops and scrub are vegetated or bare by season: select one where NDVI is decisive."""
    red, nir = patches.reflectance[0, [RED, NIR]]
    ndvi = (nir - red) / (nir + red + 1e-6)
    labels = patches.labels.copy()
    is_field = labels == encode_covers("low vegetation|bare")
    labels[is_field & (ndvi > _VEGETATED_NDVI)] = encode_covers("low vegetation")
    labels[is_field & (ndvi < _BARE_NDVI)] = encode_covers("bare")
    return patches._replace(labels=labels)


def _perturb_reflectance(values: np.ndarray, rng: np.random.Generator, error: float) -> np.ndarray:
    """Vary sharpness, illumination, haze and noise. `error` scales the calibration errors."""
    pixel_count = values.shape[2]

    def draw_normal(*shape: int) -> np.ndarray:
        return rng.standard_normal((*shape, pixel_count), np.float32)

    texture = compute_texture(values) * np.exp(0.2 * draw_normal())
    values = invert_log_reflectance(compute_log_reflectance(values[0]) + texture)
    gain = np.exp(error * (0.11 * draw_normal() + 0.03 * draw_normal(6)))
    offset = error * (0.012 * draw_normal() * HAZE_SPECTRUM + 0.003 * draw_normal(6))
    # Most sensors add little noise, but 8-bit ones add about 0.003.
    noise_std = 0.005 * rng.random(pixel_count, np.float32) ** 4
    return values * gain + offset + noise_std * draw_normal(*values.shape[:2])
