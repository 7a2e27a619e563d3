"""Small rasters for tests."""

import numpy as np
import rasterio
from affine import Affine

UTM = {"crs": "EPSG:32633", "transform": Affine(30, 0, 500_000, 0, -30, 5_000_000)}
SIX_ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")


def write_raster(path, pixels, names=None, **profile):
    """Write (bands, rows, cols) or (rows, cols), on a 30 m UTM grid by default."""
    pixels = np.asarray(pixels)
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    count, height, width = pixels.shape
    profile = {"driver": "GTiff", **UTM, **profile}
    shape = {"count": count, "height": height, "width": width, "dtype": pixels.dtype}
    with rasterio.open(path, "w", **shape, **profile) as target:
        target.write(pixels)
        if names:
            target.descriptions = names
    return path


def read_band(path):
    with rasterio.open(path) as source:
        return source.read(1)


def make_noise(bands=4, rows=300, cols=300, dtype="uint16", seed=7):
    return np.random.default_rng(seed).integers(1, 120, (bands, rows, cols)).astype(dtype)
