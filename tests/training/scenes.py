"""A scene of three classes whose bands have no roles, and training data for it."""

import json

import numpy as np
from affine import Affine

from tests.rasters import UTM, write_raster

SIZE = 60
# Squares of 10 x 10 pixels. Each is class 0, 1 or 2.
TRUTH = np.random.default_rng(1).permutation(np.arange(36) % 3).reshape(6, 6)
TRUTH = TRUTH.repeat(10, axis=0).repeat(10, axis=1)
NAMES = ("Vineyard", "=Quarry", "forest")
_SPECTRA = np.array([[300, 900, 2000], [1500, 1600, 1700], [200, 400, 3000]])


def make_pixels(truth=TRUTH):
    noise = np.random.default_rng(0).normal(0, 30, (3, *truth.shape))
    return (_SPECTRA[truth].transpose(2, 0, 1) + noise).astype("uint16")


def write_scene(path, columns=slice(0, SIZE)):
    transform = UTM["transform"] @ Affine.translation(columns.start, 0)
    return write_raster(path, make_pixels()[..., columns], transform=transform)


def make_square(row, col, side=4, **properties):
    corners = (col, row), (col + side, row), (col + side, row + side), (col, row + side), (col, row)
    ring = [UTM["transform"] @ corner for corner in corners]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def list_squares(get_properties=lambda label: {"class": NAMES[label]}):
    """Return a polygon inside each square of TRUTH."""
    origins = [(row, col) for row in range(3, SIZE, 10) for col in range(3, SIZE, 10)]
    return [make_square(*origin, **get_properties(int(TRUTH[origin]))) for origin in origins]


def write_features(path, features):
    crs = {"type": "name", "properties": {"name": UTM["crs"]}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return path
