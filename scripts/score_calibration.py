"""Score calibration alone, as in docs/naming.md.

    python scripts/score_calibration.py [--directory LABELLED] [--validation] [--fraction F]

Each scene with `values` in covers.json is converted to reflectance. The whole scene, and each of
its reference classes alone, is then stored in every encoding with six, four and three bands, and
calibrated with no declared units. The error of a case is the mean absolute difference of log
reflectance. Top-of-atmosphere scenes are compared with a correction for a clear atmosphere.
"""

import argparse
import json
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio

from rsclass.landcover.naming.calibration import estimate_calibration
from rsclass.landcover.naming.encodings import Hints
from rsclass.landcover.naming.library import compute_log_reflectance
from rsclass.landcover.naming.spectra import find_role_bands
from rsclass.landcover.naming.summary import summarise_values
from rsclass.options import ReadOptions
from rsclass.scene.open import open_scene

LABELLED = Path(__file__).resolve().parents[2] / "shared" / "data" / "labelled"
PIXEL_COUNT = 4000
MAX_ERROR = 0.25  # a case with a larger error is a failure
# The columns of these (6, 1) arrays run from blue to swir2.
PATH_REFLECTANCE, TRANSMITTANCE, CIRRUS, TM_GAIN, SOLAR_IRRADIANCE = np.array(
    [
        [0.075, 0.045, 0.026, 0.013, 0.003, 0.002],
        [0.80, 0.84, 0.88, 0.93, 0.95, 0.90],
        [0.055, 0.052, 0.05, 0.05, 0.04, 0.03],
        [824, 395, 468, 375, 583, 405],
        [1.0, 0.93, 0.79, 0.53, 0.12, 0.04],
    ]
)[..., None]
ASSUMED_SUN_SINE = 0.7  # covers.json has no sun elevation for Landsat Level-1 scenes


class Subset(NamedTuple):
    """Pixels of one scene, as (bands, pixels) reflectance."""

    scene_name: str
    cover: str  # "whole scene", or the cover of one reference class
    surface: np.ndarray
    toa: np.ndarray
    pixel_size: float | None


class Case(NamedTuple):
    subset: Subset
    encoding: str
    values: np.ndarray
    pixel_size: float | None


def quantise(values: np.ndarray, maximum: int = 65535) -> np.ndarray:
    return np.clip(np.round(values), 0, maximum)


def scale_surface(scale: float, offset: float = 0, maximum: int = 65535) -> Callable:
    return lambda surface, toa, rng: quantise(surface * scale + offset, maximum)


def add_cirrus(surface: np.ndarray, toa: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    cirrus = CIRRUS[: len(surface)] * rng.uniform(0.6, 1.2)
    return quantise((surface * (1 - cirrus) + cirrus) * 10_000)


def encode_tm(surface: np.ndarray, toa: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return quantise(toa * rng.uniform(0.4, 0.92) * TM_GAIN[: len(toa)] + 3, 255)


def encode_radiance(surface: np.ndarray, toa: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the 11-bit digital numbers of a sensor whose band gains are unknown."""
    gains = np.sqrt(SOLAR_IRRADIANCE[: len(toa)]) * rng.lognormal(0, 0.12, (len(toa), 1))
    return quantise(toa * gains * rng.uniform(1500, 3500), 2047)


def stretch_bands(surface: np.ndarray, toa: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    low, high = np.percentile(surface, [2, 98], axis=1, keepdims=True)
    return quantise((surface - low) / (high - low) * 255, 255)


def encode_photograph(surface: np.ndarray, toa: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    white = rng.uniform(0.25, 0.55) * rng.lognormal(0, 0.05, (len(surface), 1))
    white[3:] *= 1.8
    return quantise(255 * (np.maximum(surface, 0) / white) ** (1 / 2.2), 255)


ENCODERS: dict[str, Callable] = {
    "0 to 1": lambda surface, toa, rng: surface,
    "percent": lambda surface, toa, rng: surface * 100,
    "x 1000": scale_surface(1000),
    "x 10000": scale_surface(10_000),
    "x 10000 + 1000": scale_surface(10_000, 1000),
    "x 10000, thin cirrus": add_cirrus,
    "x 65535": scale_surface(65535),
    "8-bit": scale_surface(255, maximum=255),
    "10-bit": scale_surface(1023, maximum=1023),
    "11-bit": scale_surface(2047, maximum=2047),
    "12-bit": scale_surface(4095, maximum=4095),
    "arbitrary scale": lambda surface, toa, rng: surface * 10 ** rng.uniform(2.5, 5.5),
    "TOA 0 to 1": lambda surface, toa, rng: toa,
    "TOA x 10000": lambda surface, toa, rng: quantise(toa * 10_000),
    "TOA x 10000 + 1000": lambda surface, toa, rng: quantise(toa * 10_000 + 1000),
    "Landsat Level-2": scale_surface(1 / 2.75e-5, 0.2 / 2.75e-5),
    "Landsat Level-1": lambda surface, toa, rng: quantise(toa * rng.uniform(2e4, 4.6e4) + 5000),
    "Landsat TM": encode_tm,
    "11-bit radiance": encode_radiance,
    "picture, linear": lambda surface, toa, rng: quantise(surface * rng.uniform(600, 1100), 255),
    "picture, stretched": stretch_bands,
    "picture, gamma": encode_photograph,
}


def read_subsets(directory: Path, entry: dict) -> Iterator[Subset]:
    """Yield the whole scene and each reference class. `entry` is the scene's in covers.json."""
    scene = open_scene(directory / "scene.tif", ReadOptions())
    numbers = [scene.bands[index].number for index in find_role_bands(scene.bands).values()]
    with warnings.catch_warnings(action="ignore"):
        with rasterio.open(directory / "scene.tif") as raster:
            stored = raster.read(numbers, masked=True).reshape(len(numbers), -1)
            pixel_size = raster.res[0] if raster.crs and raster.crs.is_projected else None
        with rasterio.open(directory / "reference.tif") as raster:
            reference = raster.read(1).ravel()
    is_valid = ~np.ma.getmaskarray(stored).any(axis=0) & stored.data.any(axis=0)
    masks = [("whole scene", is_valid)] + [
        (covers[0], is_valid & (reference == int(value)))
        for value, covers in entry["accept"].items()
        if len(covers) == 1 and covers != ["shadow"]
    ]
    level, scale, offset = (entry["values"][key] for key in ("level", "scale", "offset"))
    path, transmittance = PATH_REFLECTANCE[: len(numbers)], TRANSMITTANCE[: len(numbers)]
    for cover, mask in masks:
        indices = np.random.default_rng(0).permutation(np.flatnonzero(mask))[:PIXEL_COUNT]
        if len(indices) < 200:
            continue
        surface = toa = stored.data[:, indices] * scale + offset
        if level.startswith("SR"):
            toa = surface * transmittance + path
        else:
            toa = toa / ASSUMED_SUN_SINE if level.startswith("DN") else toa
            surface = (toa - path) / transmittance
        yield Subset(directory.name, cover, surface, toa, pixel_size)


def generate_cases(subsets: list[Subset], fraction: float) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for subset, (encoding, encode), band_count in product(subsets, ENCODERS.items(), (6, 4, 3)):
        is_picture = encoding.startswith("picture")
        if band_count > (4 if is_picture else 6) or band_count > len(subset.surface):
            continue
        if encode is stretch_bands and subset.cover != "whole scene":
            continue  # the stretch of a single cover retains no information on its colour
        if rng.random() < fraction:
            values = encode(subset.surface[:band_count], subset.toa[:band_count], rng)
            # The pixel size is evidence for Landsat, so some cases must contradict it.
            is_30_metres = rng.random() < (0.95 if encoding.startswith("Landsat") else 0.2)
            pixel_size = 30.0 if is_30_metres else subset.pixel_size
            yield Case(subset, encoding, values.astype(np.float32), pixel_size)


def compute_error(case: Case, reflectance: np.ndarray) -> float:
    """Return the mean absolute error of log reflectance, excluding saturated 8-bit values."""
    expected = compute_log_reflectance(case.subset.surface[: len(reflectance)])
    errors = np.abs(compute_log_reflectance(reflectance) - expected)[case.values != 255]
    return float(errors.mean()) if errors.size else 0.0


def print_scores(title: str, errors_by_group: dict[tuple[str, int], list[float]]) -> None:
    print(f"\n{title:24}   6 bands        4 bands        3 bands   (recovered, median error)")
    for name in dict.fromkeys(name for name, _ in errors_by_group):
        groups = [np.array(errors_by_group.get((name, count), [])) for count in (6, 4, 3)]
        cells = [
            f"{np.mean(errors <= MAX_ERROR):5.0%} {np.median(errors):5.2f}" if len(errors) else ""
            for errors in groups
        ]
        print(f"{name:24}" + "    ".join(f"{cell:11}" for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--directory", type=Path, default=LABELLED)
    parser.add_argument("--validation", action="store_true", help='score "train": false scenes')
    parser.add_argument("--fraction", type=float, default=1.0, help="of the cases to score")
    arguments = parser.parse_args()
    subsets = [
        subset
        for name, entry in json.loads((arguments.directory / "covers.json").read_text()).items()
        if entry["train"] != arguments.validation and entry.get("values", {}).get("scale")
        for subset in read_subsets(arguments.directory / name, entry)
    ]
    tables: dict[str, dict] = defaultdict(lambda: defaultdict(list))
    start_time, case_count = time.process_time(), 0
    for case in generate_cases(subsets, arguments.fraction):
        band_count, cover = len(case.values), case.subset.cover
        summary = summarise_values(case.values)
        calibration = estimate_calibration(
            summary, list(range(band_count)), Hints(None, case.pixel_size)
        )
        error = compute_error(case, calibration.compute_reflectance(case.values))
        extent = "Whole scenes" if cover == "whole scene" else "One cover"
        tables[extent][case.encoding, band_count].append(error)
        tables["All encodings"][cover, band_count].append(error)
        case_count += 1
    for title in sorted(tables, reverse=True):
        print_scores(title, tables[title])
    milliseconds = 1000 * (time.process_time() - start_time) / case_count
    print(f"\n{case_count} cases, {milliseconds:.0f} ms of CPU each")


if __name__ == "__main__":
    main()
