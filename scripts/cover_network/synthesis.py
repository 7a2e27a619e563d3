"""Synthesise patches for conditions that the training scenes lack, from their real textures."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cover_network.patches import (
    Patches,
    compute_texture,
    encode_covers,
    invert_log_reflectance,
)
from rsclass.landcover.naming.library import SpectralMixture, compute_log_reflectance
from rsclass.landcover.naming.tables import NIR, ROLES, read_table
from rsclass.sampling.neighbours import NEIGHBOUR_OFFSETS

# The tables of labelled spectra that are marked for training, and the patches for each cover.
_TABLE_PATCH_COUNTS = {
    "africa_crops": 6000,
    "australia_field": 1500,
    "earthlib": 1500,
    "glaciers_landsat": 2000,
    "glaciers_sentinel2": 2000,
    "lake_superior": 2000,
    "lesotho": 1200,
    "pacific_shallows": 1500,
}
# These classes are scattered houses and shrubs, whose pixels are mostly grass.
_EXCLUDED_TABLE_COVERS = {("lesotho", "built-up"), ("lesotho", "trees")}
_PATCH_OFFSETS = np.vstack([(0, 0), NEIGHBOUR_OFFSETS]).astype(np.float32)
_CLOUD_SPECTRUM = np.array([[1, 0.97, 0.96, 1, 0.8, 0.65]], np.float32).T
_SNOW_SPECTRUM = np.array([[1, 0.98, 0.95, 0.8, 0.08, 0.07]], np.float32).T
_LEAF_SENSITIVITY = np.array([[0.4, 0.9, 0.4, 1, 0.7, 0.6]], np.float32).T
_SHADOW_TRANSMITTANCE = np.array([[0.62, 0.52, 0.45, 0.33, 0.26, 0.25]], np.float32).T
# Few scenes have these covers, so they also take the textures of other covers.
_EXTRA_DONOR_COVERS = {"snow": "snow|bare", "snow|shadow": "snow|bare", "shadow": "shadow|trees"}
# The covers of a strip, those on its two sides, and the number of patches.
_BOUNDARIES = (
    ("bare", "water|trees|low vegetation", 9000),
    ("water", "trees|low vegetation|bare", 4000),
    ("trees|low vegetation", "water|trees|low vegetation|bare", 7000),
    ("snow", "water|bare|shadow", 3000),
    ("bare", "snow|shadow", 1500),
)
_GROUND = "water|trees|low vegetation|built-up|bare"


class PatchSynthesiser:
    """Combines spectra with the textures of `donors`, which are real six-band patches."""

    def __init__(self, donors: Patches, rng: np.random.Generator) -> None:
        self._donors, self._rng = donors, rng

    def synthesise_all(self, table_directory: Path) -> Iterator[Patches]:
        yield self._synthesise_veils(10_000)
        yield self._synthesise_small_clouds(5000)
        yield self._synthesise_shadows(3000)
        yield self._synthesise_towns(15_000)
        yield self._synthesise_snow(4000)
        yield self._synthesise_relief(8000)
        yield self._synthesise_scrub(1500)
        yield self._synthesise_season("trees", 1, 1.25, 6000)
        yield self._synthesise_season("low vegetation", 0.65, 1.15, 10_000)
        for centre, surroundings, count in _BOUNDARIES:
            yield self._synthesise_boundaries(centre, surroundings, count)
        yield self._sample_library(50_000)
        for name, count in _TABLE_PATCH_COUNTS.items():
            yield self._sample_table(table_directory / f"{name}.csv.gz", count)

    def _synthesise_veils(self, count: int) -> Patches:
        """Translucent cloud over any ground, with a gentle gradient in opacity."""
        gradients = self._rng.standard_normal((2, count)) * self._draw_uniform(0, 0.06, count)
        opacity = self._draw_uniform(0.16, 0.8, count) * np.exp(_PATCH_OFFSETS @ gradients)
        return self._overlay_cloud(opacity)

    def _synthesise_small_clouds(self, count: int) -> Patches:
        """Cumulus a few pixels wide, whose sharp edges could be mistaken for buildings."""
        radii = self._draw_uniform(3, 14, count)
        centres = self._rng.standard_normal((2, count)) * 0.5 * radii
        distances = np.linalg.norm(_PATCH_OFFSETS[:, :, None] - centres, axis=1)
        profile = np.exp(-np.square(distances / radii))
        return self._overlay_cloud(profile / profile[0] * self._draw_uniform(0.2, 0.9, count))

    def _overlay_cloud(self, opacity: np.ndarray) -> Patches:
        count = opacity.shape[1]
        ground = self._draw_donors(_GROUND, count)
        cloud = _CLOUD_SPECTRUM ** self._draw_uniform(0.5, 2.5, count)
        cloud *= self._draw_uniform(0.4, 0.85, count)
        opacity = opacity.clip(0, 1).astype(np.float32)[:, None]
        return _relabel_patches(
            ground, ground.reflectance * (1 - opacity) + cloud * opacity, "cloud"
        )

    def _synthesise_shadows(self, count: int) -> Patches:
        ground = self._draw_donors("trees|low vegetation|bare", count)
        transmittance = _SHADOW_TRANSMITTANCE ** self._draw_uniform(0.8, 1.5, count)
        return _relabel_patches(ground, ground.reflectance * transmittance, "shadow")

    def _synthesise_towns(self, count: int) -> Patches:
        """Street texture in the colour of other ground, as in villages and desert towns."""
        towns = self._draw_donors("built-up", count)
        ground = self._draw_donors("low vegetation|bare", count)
        weights = self._draw_uniform(0, 0.75, count)
        log_spectra = (1 - weights) * compute_log_reflectance(towns.reflectance[0])
        log_spectra += weights * compute_log_reflectance(ground.reflectance[0])
        texture = compute_texture(towns.reflectance) * (1 - weights / 2)
        return _relabel_patches(towns, invert_log_reflectance(log_spectra + texture), "built-up")

    def _synthesise_snow(self, count: int) -> Patches:
        """Snow on terrain, whose illumination is the nir texture of forest or bare ground."""
        terrain = self._draw_donors("trees|bare", count)
        spectra = _SNOW_SPECTRUM ** self._draw_uniform(0.7, 1.4, count)
        log_spectra = compute_log_reflectance(spectra * self._draw_uniform(0.35, 0.95, count))
        shading = compute_texture(terrain.reflectance)[:, [NIR]] * self._draw_uniform(0.5, 2, count)
        reflectance = invert_log_reflectance(log_spectra + shading)
        # Snow often saturates the visible and nir bands, which calibration then makes white.
        levels = self._draw_uniform(0.4, 2.5, count)
        is_saturated = reflectance[:, : NIR + 1].min(axis=1, keepdims=True) > levels
        reflectance[:, : NIR + 1] = np.where(is_saturated, 0.8, reflectance[:, : NIR + 1])
        return _relabel_patches(terrain, reflectance, "snow")

    def _synthesise_relief(self, count: int) -> Patches:
        """Steep terrain, which varies the illumination of all bands together."""
        ground = self._draw_donors("trees|bare", count)
        shading = compute_texture(self._draw_donors("trees", count).reflectance)[:, [NIR]]
        shading *= self._draw_uniform(0.5, 2.5, count)
        shading += self._rng.normal(0, 0.15, count).astype(np.float32)
        return ground._replace(reflectance=ground.reflectance * np.exp(shading))

    def _synthesise_season(self, cover: str, low: float, high: float, count: int) -> Patches:
        """Forest in fresh leaf, or dark crops: only the canopy's texture separates the two."""
        vegetation = self._draw_donors(cover, count)
        gains = self._draw_uniform(low, high, count) ** _LEAF_SENSITIVITY
        return vegetation._replace(reflectance=vegetation.reflectance * gains)

    def _synthesise_scrub(self, count: int) -> Patches:
        """Bushes scattered on bare ground, which are as rough as streets but never brighter."""
        ground = self._draw_donors("bare", count)
        bushes = self._draw_donors("trees", count).reflectance[0]
        noise = self._rng.random((len(_PATCH_OFFSETS), 1, count), np.float32)
        density = noise**2 * self._draw_uniform(0.15, 0.7, count)
        reflectance = ground.reflectance * (1 - density) + bushes * density
        return _relabel_patches(ground, reflectance, "low vegetation|bare")

    def _synthesise_boundaries(self, centre: str, surroundings: str, count: int) -> Patches:
        """Beaches, rivers and field edges: a strip of one cover with others on its sides."""
        is_snow = centre == "snow"
        strip = self._synthesise_snow(count) if is_snow else self._draw_donors(centre, count)
        angles = self._draw_uniform(0, 2 * np.pi, count)
        distances = _PATCH_OFFSETS @ np.array([np.cos(angles), np.sin(angles)])
        reflectance = strip.reflectance
        for sign, max_width in ((1, 3), (-1, 12)):
            side = self._draw_donors(surroundings, count).reflectance
            # Pixels within about one pixel of the boundary are mixed.
            widths = self._draw_uniform(0.6, max_width, count)
            fractions = np.clip((sign * distances - widths) / 1.5 + 0.5, 0, 1)[:, None]
            reflectance = reflectance * (1 - fractions) + side * fractions
        return strip._replace(reflectance=reflectance)

    def _sample_library(self, count: int) -> Patches:
        library = SpectralMixture(read_table("surfaces"), list(range(len(ROLES))))
        weights = np.sqrt(library.weights)  # oversample rare surfaces
        components = self._rng.choice(len(weights), count, p=weights / weights.sum())
        deviations = np.linalg.cholesky(library.covariances)[components]
        deviations = deviations @ self._rng.standard_normal((count, len(ROLES), 1))
        log_spectra = library.means[components] + 0.75 * deviations[..., 0]
        covers = np.array([row["cover"] for row in library.rows])[components]
        return self._add_textures(log_spectra.T, covers)

    def _sample_table(self, path: Path, count: int) -> Patches:
        spectra_by_cover = defaultdict(list)
        with gzip.open(path, "rt") as file:
            for row in csv.DictReader(file):
                is_excluded = (path.name.split(".")[0], row["cover"]) in _EXCLUDED_TABLE_COVERS
                if all(row[column] for column in ("cover", *ROLES)) and not is_excluded:
                    # Grass in the tables is often dry, and then looks bare.
                    cover = (
                        "low vegetation|bare" if row["cover"] == "low vegetation" else row["cover"]
                    )
                    spectra_by_cover[cover].append([float(row[role]) for role in ROLES])
        spectra, covers = [], []
        for cover, rows in spectra_by_cover.items():
            spectra.append(self._rng.choice(rows, min(count, 4 * len(rows))))
            covers += [cover] * len(spectra[-1])
        return self._add_textures(compute_log_reflectance(np.vstack(spectra).T), np.array(covers))

    def _add_textures(self, log_spectra: np.ndarray, covers: np.ndarray) -> Patches:
        """Give each spectrum the neighbours of a real pixel with the same cover."""
        indices, labels = np.zeros(len(covers), int), np.zeros(len(covers), np.uint8)
        for cover in np.unique(covers):
            is_selected = covers == cover
            donor_covers = _EXTRA_DONOR_COVERS.get(cover, cover)
            indices[is_selected] = self._draw_donor_indices(donor_covers, is_selected.sum())
            labels[is_selected] = encode_covers(cover)
        donors = self._donors.select_pixels(indices)
        reflectance = invert_log_reflectance(log_spectra + compute_texture(donors.reflectance))
        return Patches(reflectance, labels, donors.pixel_sizes)

    def _draw_donors(self, covers: str, count: int) -> Patches:
        return self._donors.select_pixels(self._draw_donor_indices(covers, count))

    def _draw_donor_indices(self, covers: str, count: int) -> np.ndarray:
        is_eligible = self._donors.labels & ~encode_covers(covers) == 0
        return self._rng.choice(np.flatnonzero(is_eligible), count)

    def _draw_uniform(self, low: float, high: float, count: int) -> np.ndarray:
        return self._rng.uniform(low, high, count).astype(np.float32)


def _relabel_patches(donors: Patches, reflectance: np.ndarray, cover: str) -> Patches:
    labels = np.full(reflectance.shape[2], encode_covers(cover))
    return Patches(reflectance, labels, donors.pixel_sizes)
