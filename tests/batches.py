"""Helpers that write input tiles for a batch and read its outputs."""

import csv

import numpy as np
import rasterio
from affine import Affine

from tests.commands import OLINDA
from tests.rasters import SIX_ROLES, UTM, make_noise, write_raster

WATER, FOREST = (50, 40, 20, 10), (30, 60, 30, 200)


def write_olinda_tiles(directory, tiles_per_side=4):
    directory.mkdir()
    with rasterio.open(OLINDA) as scene:
        pixels, crs, transform = scene.read(), scene.crs, scene.transform
    rows, cols = (np.linspace(0, size, tiles_per_side + 1).astype(int) for size in pixels.shape[1:])
    for i, j in np.ndindex(tiles_per_side, tiles_per_side):
        tile = pixels[:, rows[i] : rows[i + 1], cols[j] : cols[j + 1]]
        tile_transform = transform @ Affine.translation(cols[j], rows[i])
        write_raster(
            directory / f"r{i}c{j}.tif", tile, SIX_ROLES, crs=crs, transform=tile_transform
        )
    return directory


def write_tile(path, pixels, col=0, row=0, **profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    transform = UTM["transform"] @ Affine.translation(col, row)
    return write_raster(path, pixels, **{"transform": transform, **profile})


def write_noise_tiles(directory, count, side=16):
    for i in range(count):
        write_tile(directory / f"t{i}.tif", make_noise(4, side, side, seed=i), col=i * side)
    return directory


def make_uniform_pixels(spectrum, rows=10, cols=10):
    return np.tile(np.array(spectrum, "uint16")[:, None, None], (1, rows, cols))


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def sum_legend_column(directory, column="area_ha"):
    return sum(float(row[column]) for row in read_csv_rows(directory / "legend.csv"))


def read_output_files(directory):
    """Return the content of each file by name, excluding the state directory."""
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != ".rsclass"}
