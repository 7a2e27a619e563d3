"""Estimate the cover of each sampled pixel, from the cover network and the spectral library."""

import numpy as np

from rsclass.landcover.covers import COVERS_BY_LABEL, Cover
from rsclass.landcover.naming import COVER_AXIS_SIZE, PREDICTED_COVERS, network
from rsclass.landcover.naming.descriptors import compute_descriptors
from rsclass.landcover.naming.library import SpectralMixture, compute_log_reflectance
from rsclass.landcover.naming.priors import compute_scene_priors, compute_sensor_priors
from rsclass.landcover.naming.spectra import Spectra, calibrate_sample, compute_spectra
from rsclass.landcover.naming.tables import NIR, read_table
from rsclass.sampling.sample import Sample

# The constant density of spectra that match no surface of the library.
_OUTLIER_DENSITY = 3e-5
# The library's probabilities are raised to this power, after adding a floor that limits its veto.
_LIBRARY_EXPONENT, _LIBRARY_FLOOR = 0.5, 0.001
# The library separates these covers better than the network does, so it has a second vote on
# how their combined probability is divided. Without nir, water is one of them.
_NATURAL_COVERS = [Cover.TREES, Cover.LOW_VEGETATION, Cover.BARE]
_LOW_VEGETATION_BIAS = 0.15
# Scales the logits so that probabilities match the accuracy at locations excluded from training.
_INVERSE_TEMPERATURE = 0.53
_INVERSE_TEMPERATURE_WITHOUT_NIR = 0.42
_UNKNOWN_FRACTION = 0.3
# Pixels are loose if adjacent ones differ by this fraction of the difference between distant ones.
_LOOSE_DIFFERENCE_RATIO = 0.9
_MAX_LOOSE_PIXEL_COUNT = 1000  # a smaller raster without a pixel size is a table of spectra
# A cover gets a class if it is probable at this many sampled pixels, or certain at one.
_MIN_PROBABLE_COUNT, _CERTAIN_PROBABILITY = 12, 0.85
_CHUNK_SIZE = 1024  # pixels whose neighbours fit in the processor's cache


def predict_cover_probabilities(sample: Sample) -> np.ndarray | None:
    """Return (COVER_AXIS_SIZE, n) probabilities for the n pixels that have neighbours.

    Return None if the values cannot be calibrated.
    """
    calibration = calibrate_sample(sample)
    if calibration is None:
        return None
    spectra = compute_spectra(sample, calibration, np.arange(len(sample.neighbours)))
    if _are_pixels_loose(sample, spectra):
        spectra.neighbours[:] = np.nan
    logits, outlier_probabilities = _compute_evidence(spectra, sample.pixel_size)
    logits += compute_sensor_priors(spectra.roles, sample.pixel_size, sample.is_cloud_masked)
    logits += compute_scene_priors(_compute_softmax(logits), spectra.roles)

    scale = _INVERSE_TEMPERATURE if NIR in spectra.roles else _INVERSE_TEMPERATURE_WITHOUT_NIR
    probabilities = _compute_softmax(logits * np.float32(scale * calibration.reliability))
    # A few unusual spectra, such as painted roofs, keep the network's cover. They are unknown
    # only if they make up a considerable part of the scene.
    unknown = outlier_probabilities * min(1, outlier_probabilities.mean() / _UNKNOWN_FRACTION)
    probabilities *= 1 - unknown
    probabilities[Cover.UNKNOWN] = unknown
    return probabilities


def remove_unsupported_covers(probabilities: np.ndarray) -> np.ndarray:
    """Zero the covers that are probable at almost no pixel, so that they get no class."""
    min_count = min(_MIN_PROBABLE_COUNT, probabilities.shape[1] / 100)
    is_supported = (probabilities > 0.5).sum(axis=1) >= min_count
    is_supported |= (probabilities > _CERTAIN_PROBABILITY).any(axis=1)
    # Pixels of the removed covers then take the next most probable one.
    is_supported[probabilities.sum(axis=1).argmax()] = True
    return np.where(is_supported[:, None], np.maximum(probabilities, 1e-6), 0)


def _compute_evidence(spectra: Spectra, pixel_size: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Return (COVER_AXIS_SIZE, pixels) logits, and the probability of matching no surface."""
    roles, pixel_count = spectra.roles, spectra.pixels.shape[1]
    library = SpectralMixture(read_table("surfaces"), roles, spectra.calibration.error_covariance)
    component_covers = [COVERS_BY_LABEL[row["cover"]] for row in library.rows]
    is_member = np.arange(COVER_AXIS_SIZE)[PREDICTED_COVERS, None] == component_covers
    cover_weights = (is_member * library.weights).astype(np.float32)

    logits = np.full((COVER_AXIS_SIZE, pixel_count), -np.inf, np.float32)
    library_logits = np.zeros_like(logits)
    outlier_probabilities = np.empty(pixel_count, np.float32)
    for start in range(0, pixel_count, _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        pixels, neighbours = spectra.pixels[:, chunk], spectra.neighbours[:, :, chunk]
        smoothed, inputs = compute_descriptors(pixels, neighbours, roles, pixel_size)
        densities = cover_weights @ library.compute_densities(smoothed)
        total = densities.sum(axis=0) + _OUTLIER_DENSITY
        outlier_probabilities[chunk] = _OUTLIER_DENSITY / total
        library_logits[PREDICTED_COVERS, chunk] = np.log(densities / total + _LIBRARY_FLOOR)
        logits[PREDICTED_COVERS, chunk] = network.compute_logits(network.load_network(), inputs)
    return _combine_logits(logits, library_logits, roles), outlier_probabilities


def _combine_logits(
    network_logits: np.ndarray, library_logits: np.ndarray, roles: list[int]
) -> np.ndarray:
    logits = network_logits + _LIBRARY_EXPONENT * library_logits
    logits[Cover.LOW_VEGETATION] += _LOW_VEGETATION_BIAS
    covers = _NATURAL_COVERS if NIR in roles else [Cover.WATER, *_NATURAL_COVERS]
    revised = logits[covers] + library_logits[covers]
    logits[covers] = revised - _compute_log_sum(revised) + _compute_log_sum(logits[covers])
    return logits


def _compute_log_sum(logits: np.ndarray) -> np.ndarray:
    maxima = logits.max(axis=0)
    return maxima + np.log(np.exp(logits - maxima).sum(axis=0))


def _compute_softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - _compute_log_sum(logits))


def _are_pixels_loose(sample: Sample, spectra: Spectra) -> bool:
    """Detect unrelated pixels laid out as a raster, whose neighbours are not evidence."""
    if sample.pixel_size is None and sample.values.shape[1] < _MAX_LOOSE_PIXEL_COUNT:
        return True
    log_pixels = compute_log_reflectance(spectra.pixels[:, :_CHUNK_SIZE])
    log_neighbours = compute_log_reflectance(spectra.neighbours[[1, -1], :, :_CHUNK_SIZE])
    differences = np.abs(log_neighbours - log_pixels)
    adjacent, distant = differences[:, np.isfinite(differences).all(axis=0)].sum(axis=1)
    # Sensor noise on a uniform surface is also uncorrelated, but small.
    is_varied = adjacent > 0.1 * log_pixels.size
    return bool(is_varied and adjacent > _LOOSE_DIFFERENCE_RATIO * distant)
