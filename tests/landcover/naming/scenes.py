"""Synthetic images with known covers, and helpers that sample and name them."""

from types import SimpleNamespace

import numpy as np

from rsclass import kmeans
from rsclass.bands.band import Band
from rsclass.landcover.naming.clusters import name_clusters
from rsclass.sampling.neighbours import gather_neighbours
from rsclass.sampling.sample import Sample
from tests.rasters import SIX_ROLES

LAKE = (0.025, 0.035, 0.02, 0.012, 0.006, 0.004)
FOREST = (0.02, 0.038, 0.022, 0.29, 0.13, 0.055)
MEADOW = (0.04, 0.075, 0.055, 0.36, 0.24, 0.12)
SOIL = (0.10, 0.15, 0.21, 0.29, 0.39, 0.33)
TOWN = (0.10, 0.12, 0.135, 0.19, 0.21, 0.18)
SAND = (0.17, 0.26, 0.38, 0.46, 0.59, 0.54)
SNOW = (0.92, 0.91, 0.89, 0.78, 0.05, 0.05)
CLOUD = (0.55, 0.55, 0.56, 0.62, 0.48, 0.35)


def make_patch(spectrum, rows=32, roughness=0.0, seed=0):
    """Return (6, rows, 64) reflectance. `roughness` sets the noise in brightness and in nir."""
    rng = np.random.default_rng(seed)
    slope = 1 + 0.08 * np.sin(np.arange(64) / 4)
    blocks = rng.normal(size=(rows, 64))[np.arange(rows) // 4][:, np.arange(64) // 4]
    illumination = slope * np.exp(roughness * (blocks + 0.7 * rng.normal(size=(rows, 64))))
    reflectance = (
        np.array(spectrum)[:, None, None] * illumination * rng.normal(1, 0.02, (6, rows, 64))
    )
    reflectance[3] *= np.exp(roughness * rng.normal(size=(rows, 64)) / 2) * slope / illumination
    return reflectance


def make_strips(*spectra):
    """Stack 32 rows of each spectrum. Only TOWN is textured."""
    return np.hstack(
        [make_patch(s, roughness=0.22 * (s == TOWN), seed=i) for i, s in enumerate(spectra)]
    )


def make_sample(image, roles=SIX_ROLES, units=None, pixel_size=30.0, cloud_masked=False):
    """Return a Sample of every pixel, in random order, and the row of each."""
    _, height, width = image.shape
    rows, cols = np.divmod(np.random.default_rng(0).permutation(height * width), width)
    with_role = image[[role is not None for role in roles]].astype(np.float32)
    sample = Sample(
        tuple(Band(f"b{i}", i + 1, role, units=units) for i, role in enumerate(roles)),
        np.ascontiguousarray(image[:, rows, cols], np.float32),
        gather_neighbours(with_role, rows, cols),
        np.column_stack([np.zeros_like(rows), rows, cols]),
        pixel_size,
        cloud_masked,
    )
    return sample, rows


def name_image(image, k=8, **sample_options):
    """Return the named clusters, and each pixel's cluster and row."""
    sample, rows = make_sample(image, **sample_options)
    band_means = np.abs(sample.values).mean(axis=1, keepdims=True, dtype=float)
    features = (sample.values / np.where(band_means > 0, band_means, 1)).astype(np.float32)
    clustering = kmeans.fit(features, kmeans.Settings(k))
    covers, confidences = name_clusters(sample, clustering.labels, len(clustering.centres))
    return SimpleNamespace(covers=covers, confidences=confidences), clustering.labels, rows


def predict_strip_covers(image, **options):
    """Return the modal cover of each strip."""
    named, labels, rows = name_image(image, **options)
    covers = np.array(named.covers)[labels]
    return [np.bincount(covers[rows // 32 == strip]).argmax() for strip in np.unique(rows // 32)]
