"""Draw training patches from the scenes and image chips that are marked for training."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from scipy.ndimage import uniform_filter

import rsclass
from cover_network.patches import HAZE_SPECTRUM, Patches, concatenate_patches, encode_covers
from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE, Band
from rsclass.geo.area import PixelAreas
from rsclass.landcover.naming.spectra import calibrate_sample, compute_spectra, find_role_bands
from rsclass.landcover.naming.tables import ROLES
from rsclass.sampling.neighbours import gather_neighbours
from rsclass.sampling.sample import Sample

# The accepted covers of Dynamic World's classes 1 to 8. Its snow is not used.
_DYNAMIC_WORLD_COVERS = (
    "water",
    "trees",
    "low vegetation",
    "water|trees|low vegetation",
    "low vegetation|bare",
    "low vegetation|bare",
    "built-up",
    "bare",
)
_MIN_DYNAMIC_WORLD_CONFIDENCE = 45
_REFERENCE_PIXEL_COUNT, _DYNAMIC_WORLD_PIXEL_COUNT, _CHIP_PIXEL_COUNT = 1200, 900, 120
_LARGE_CLASS_PIXEL_COUNT = 3000  # smaller classes contribute fewer patches
# Resampling factors, which simulate other pixel sizes, and the fraction of patches with each.
_FINE_FACTORS = {1: 0.44, 2: 0.12, 3: 0.3, 8: 0.07, 0.5: 0.07}
_COARSE_FACTORS = {1: 0.7, 3: 0.15, 0.5: 0.15}
_UNKNOWN_PIXEL_SIZE = 30.0  # of the scenes without a CRS, which are nearly all Landsat
_SENTINEL2_TOA = {"level": "TOA", "scale": 1e-4, "offset": 0}
# EuroSAT chips are too small to calibrate, so they get a typical atmosphere.
_TYPICAL_TRANSMITTANCE = np.array([[0.82, 0.85, 0.89, 0.94, 0.96, 0.9]], np.float32).T
_TYPICAL_HAZE = 0.085


class ScenePatches(NamedTuple):
    name: str
    patches: Patches
    band_count: int


def draw_scene_patches(data_directory: Path, rng: np.random.Generator) -> Iterator[ScenePatches]:
    """Yield the patches of each scene with `"train": true`, each unlabelled scene and EuroSAT."""
    cases = json.loads((data_directory / "labelled" / "covers.json").read_text())
    for name, case in cases.items():
        if case["train"] and not name.endswith("_pixels"):  # loose pixels have no neighbours
            yield _draw_labelled_scene(data_directory / "labelled" / name, case, rng)
    for path in sorted((data_directory / "unlabelled").glob("*[0-9].tif")):
        image, pixel_size, band_count = _read_reflectance(path, _SENTINEL2_TOA, rng)
        labels = _read_dynamic_world_labels(path.with_suffix(".dynamic_world.tif"))
        patches = _draw_patches(image, labels, pixel_size, _DYNAMIC_WORLD_PIXEL_COUNT, rng)
        yield ScenePatches(path.stem, concatenate_patches(patches), band_count)
    yield ScenePatches("eurosat", _draw_chip_patches(data_directory / "pixels", rng), len(ROLES))


def _draw_labelled_scene(directory: Path, case: Any, rng: np.random.Generator) -> ScenePatches:
    image, pixel_size, band_count = _read_reflectance(
        directory / "scene.tif", case.get("values"), rng
    )
    with rasterio.open(directory / case.get("reference", "reference.tif")) as dataset:
        reference = dataset.read(1)
    labels = np.zeros(reference.shape, np.uint8)
    for value, covers in case["accept"].items():
        labels[reference == int(value)] = encode_covers(covers)
    patches = _draw_patches(image, labels, pixel_size, _REFERENCE_PIXEL_COUNT, rng)

    # Dynamic World has no cloud class, so its labels are wrong in cloudy scenes.
    path = directory / "dynamic_world.tif"
    if path.exists() and not (labels & encode_covers("cloud|snow")).any():
        labels = _read_dynamic_world_labels(path) * (labels == 0)
        patches += _draw_patches(image, labels, pixel_size, _DYNAMIC_WORLD_PIXEL_COUNT, rng)
    return ScenePatches(directory.name, concatenate_patches(patches), band_count)


def _read_dynamic_world_labels(path: Path) -> np.ndarray:
    with rasterio.open(path) as dataset:
        classes, confidence = dataset.read()
    lookup_table = np.array([0, *map(encode_covers, _DYNAMIC_WORLD_COVERS), 0], np.uint8)
    return lookup_table[classes] * (confidence >= _MIN_DYNAMIC_WORLD_CONFIDENCE)


def _read_reflectance(
    path: Path, encoding: Any, rng: np.random.Generator
) -> tuple[np.ndarray, float, int]:
    """Calibrate a scene as rsclass does, with its true `encoding` declared if it is known.

    Return (6, rows, cols) reflectance with zeros for missing bands, the pixel size and band count.
    """
    scene = rsclass.open_scene(path)
    role_bands = find_role_bands(scene.bands)
    values = scene.to_xarray().values[list(role_bands.values())]
    units = {"SR": SURFACE_REFLECTANCE, "TOA": TOA_REFLECTANCE}.get(encoding and encoding["level"])
    if units:
        values = values * encoding["scale"] + encoding["offset"]
    rows, cols = rng.permutation(np.argwhere(np.isfinite(values).all(axis=0))).T
    pixel_area = PixelAreas(scene.grid).median_area
    sample = Sample(
        bands=tuple(Band(ROLES[role], role + 1, ROLES[role], units=units) for role in role_bands),
        values=values[:, rows, cols],
        neighbours=np.empty((len(rows), 0, len(values)), np.float32),
        positions=np.column_stack([0 * rows, rows, cols]),
        pixel_size=pixel_area and pixel_area**0.5,
    )
    spectra = compute_spectra(sample, calibrate_sample(sample), np.arange(len(rows)))
    image = np.full((len(ROLES), *values.shape[1:]), np.nan, np.float32)
    image[:, rows, cols] = np.pad(spectra.pixels, ((0, len(ROLES) - len(values)), (0, 0)))
    return image, sample.pixel_size or _UNKNOWN_PIXEL_SIZE, len(values)


def _draw_patches(
    image: np.ndarray, labels: np.ndarray, pixel_size: float, count: int, rng: np.random.Generator
) -> list[Patches]:
    """Draw up to `count` patches of each label, at several simulated pixel sizes."""
    patches = []
    for factor, fraction in (_FINE_FACTORS if pixel_size < 20 else _COARSE_FACTORS).items():
        stride, zoom = max(1, int(factor)), max(1, int(1 / factor))
        zoomed_labels = labels.repeat(zoom, 0).repeat(zoom, 1)
        zoomed = image.repeat(zoom, 1).repeat(zoom, 2)
        # Real sensors blur more than the mean over one pixel does.
        window_size = 3 if zoom > 1 else round(stride * rng.uniform(1, 1.45))
        blurred = uniform_filter(np.nan_to_num(zoomed), (1, window_size, window_size))
        blurred[np.isnan(zoomed)] = np.nan
        for label in np.unique(labels[labels > 0]):
            purity = uniform_filter((zoomed_labels == label).astype(np.float32), stride)
            candidates = np.argwhere((purity > 0.6) & np.isfinite(blurred[0]))
            size_factor = min(1, (labels == label).sum() / _LARGE_CLASS_PIXEL_COUNT) ** 0.5
            if len(candidates):
                positions = rng.choice(candidates, int(count * fraction * size_factor) + 1)
                patches.append(_gather_patches(blurred, positions, stride, label, pixel_size))
    return patches


def _draw_chip_patches(directory: Path, rng: np.random.Generator) -> Patches:
    accepted_covers = json.loads((directory / "index.json").read_text())["eurosat_chips"]["accept"]
    chips, patches = np.load(directory / "eurosat_chips.npz"), []
    for chip, name in zip(chips["pixels"], chips["class_names"][chips["label"]]):
        if name in accepted_covers:
            values = chip.reshape(len(ROLES), -1) / np.float32(10_000)
            image = values / _TYPICAL_TRANSMITTANCE - _TYPICAL_HAZE * HAZE_SPECTRUM
            stride = rng.choice([1, 1, 3])
            image = uniform_filter(image.reshape(chip.shape), (1, stride, stride))
            positions = rng.integers(8, 56, (_CHIP_PIXEL_COUNT, 2))
            label = encode_covers(accepted_covers[name])
            patches.append(_gather_patches(image, positions, stride, label, 10))
    return concatenate_patches(patches)


def _gather_patches(
    image: np.ndarray, positions: np.ndarray, stride: int, label: np.uint8, pixel_size: float
) -> Patches:
    rows, cols = positions.T
    neighbours = gather_neighbours(image, rows, cols, stride).transpose(1, 2, 0)
    reflectance = np.concatenate([image[None, :, rows, cols], neighbours])
    return Patches(reflectance, np.full(len(rows), label), np.full(len(rows), pixel_size * stride))
