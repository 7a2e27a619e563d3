"""Exclude the scenes, bands and pixels that do not belong in a fit."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsclass.bands.matching import (
    BandSource,
    has_units,
    match_bands,
    select_common_bands,
    validate_units,
)
from rsclass.errors import ModelError, OptionError, SceneError
from rsclass.limits import MAX_SAMPLE_PIXELS, MAX_SAMPLE_VALUES
from rsclass.options import FitOptions, Options
from rsclass.sampling.band_gaps import find_empty_bands, warn_about_band_gaps
from rsclass.sampling.draw import DEFAULT_NEIGHBOURHOODS, Mapper, Neighbourhoods, draw_sample
from rsclass.sampling.sample import Sample
from rsclass.sampling.saturation import (
    Saturation,
    compute_unsaturated_ranges,
    detect_saturated_pixels,
)
from rsclass.scene import Scene

log = logging.getLogger("rsclass")

_MAX_DEFAULT_SAMPLE_VALUES = 25_600_000  # the default sample is smaller for over 256 bands
MAX_BRIGHTNESS_RATIO = 50  # scenes that differ by more are assumed to have different scales


class FilteredSample(NamedTuple):
    sample: Sample
    scenes: Sequence[Scene]  # the scenes that `sample.positions` index, with the sample's bands
    saturation: Saturation


def select_compatible_scenes(scenes: Sequence[BandSource]) -> list[int]:
    """Return the indices of the scenes that match the modal bands and units.

    The first index is the reference scene, which has exactly those bands. A batch fits on these
    scenes, and reports each of the others when it fails to label it.
    """
    # Each distinct (band labels, units) is stored once, to save memory in large batches.
    distinct: dict[object, tuple[tuple[str, ...], str | None]] = {}
    keys = ((tuple(band.label for band in s.bands), s.bands[0].units) for s in scenes)
    signatures = [distinct.setdefault(key, key) for key in keys]
    units = [scene_units for _, scene_units in signatures]
    modal_signature = Counter(signatures).most_common(1)[0][0]
    reference_index = signatures.index(modal_signature)
    reference = scenes[reference_index]
    indices = [
        index
        for index, signature in enumerate(signatures)
        if index != reference_index
        and (signature == modal_signature or _can_match(scenes[index], reference))
    ]
    # A reference scene without units matches scenes whose units contradict each other.
    unit_counts = Counter(units[index] for index in indices if units[index])
    modal_units = units[reference_index] or max(
        unit_counts, key=unit_counts.__getitem__, default=""
    )
    return [reference_index, *(index for index in indices if units[index] in (None, modal_units))]


def draw_filtered_sample(
    scenes: Sequence[Scene],
    options: Options,
    mapper: Mapper | None,
    neighbourhoods: Neighbourhoods = DEFAULT_NEIGHBOURHOODS,
) -> FilteredSample:
    """Sample the first scene's bands from all scenes.

    Exclude empty bands, scenes with another scale, and saturated pixels. Raise ModelError for a
    scene whose bands do not match.
    """
    scenes = _match_to_first_scene(scenes)
    first = scenes[0]
    sample_size = resolve_sample_size(scenes, options.fit)
    sample, incomplete_fraction, incomplete_cells = draw_sample(
        scenes, sample_size, options.fit.seed, options.run, mapper, neighbourhoods
    )
    if sample is None:
        empty_bands = find_empty_bands(scenes, incomplete_cells)
        if not empty_bands:
            source = first.source if len(scenes) == 1 else f"All {len(scenes)} scenes"
            flags = "--keep-clouds" if first.is_cloud_masked else "--nodata, --bands"
            raise SceneError(
                f"{source}: no valid pixel; all are nodata or masked. Check {flags} and any mask."
            )
        names = ", ".join(band.name for band in empty_bands)
        log.warning(f"Excluded bands that have no valid pixel: {names}.")
        first = first.select_bands([band for band in first.bands if band not in empty_bands])
        return draw_filtered_sample([first, *scenes[1:]], options, mapper, neighbourhoods)
    if outliers := _find_scale_outliers(scenes, sample):
        sources = ", ".join(scenes[index].source for index in sorted(outliers)[:5])
        log.warning(
            f"Excluded from the fit for values over {MAX_BRIGHTNESS_RATIO} times as large or small "
            f"as those of the other scenes: {sources}{' and more' if len(outliers) > 5 else ''}."
        )
        remaining = [scene for index, scene in enumerate(scenes) if index not in outliers]
        return draw_filtered_sample(remaining, options, mapper, neighbourhoods)
    warn_about_band_gaps(scenes, incomplete_cells, incomplete_fraction)
    return filter_saturation(sample, scenes)


def filter_saturation(sample: Sample, scenes: Sequence[Scene]) -> FilteredSample:
    is_saturated = detect_saturated_pixels(sample.values)
    if is_saturated.all() or not is_saturated.any():
        return FilteredSample(sample, scenes, ())
    return FilteredSample(
        sample.select_pixels(~is_saturated), scenes, compute_unsaturated_ranges(sample.values)
    )


def _can_match(scene: BandSource, reference: BandSource) -> bool:
    try:
        common_bands = select_common_bands(reference, scene)
        match_bands(scene, common_bands, len(reference.available_bands), reference.source)
    except ModelError:
        return False
    return True


def _match_to_first_scene(scenes: Sequence[Scene]) -> Sequence[Scene]:
    """Return the scenes with the bands that match the first scene's, in its order."""
    first = scenes[0]
    # The first scene that declares units, if there is one, sets them for all later scenes.
    units_bands, units_source = first.bands, first.source
    replacements: dict[int, Scene] = {}
    for index, scene in enumerate(scenes):
        if scene.bands == first.bands:
            continue
        if (common_bands := select_common_bands(first, scene)) != first.bands:
            labels = ", ".join(band.label for band in first.bands if band not in common_bands)
            log.info(f"Excluded bands that {scene.source} lacks: {labels}.")
            others = (scenes[other] for other in range(1, len(scenes)))
            return _match_to_first_scene([first.select_bands(common_bands), *others])
        bands = match_bands(scene, first.bands, len(first.available_bands), first.source)
        validate_units(scene.source, bands, units_bands, units_source)
        if not has_units(units_bands):
            units_bands, units_source = bands, scene.source
        if bands != scene.bands:
            replacements[index] = scene = scene.select_bands(bands)
        # A sample has neighbours only for bands with a role, so a scene that was matched by
        # position must take the roles of the first scene.
        roles = [band.role for band in first.bands]
        if any(bool(band.role) != bool(role) for band, role in zip(scene.bands, roles)):
            bands = tuple(replace(band, role=role) for band, role in zip(scene.bands, roles))
            replacements[index] = replace(scene, bands=bands)
    # A batch creates its scenes on demand, so build a list only if it is necessary.
    return [replacements.get(i, s) for i, s in enumerate(scenes)] if replacements else scenes


def resolve_sample_size(scenes: Sequence[Scene], fit: FitOptions) -> int:
    # `--sample all` starts from a sample of the default size.
    requested_size = int(FitOptions.sample if fit.sample == "all" else fit.sample)
    size = min(requested_size, sum(scene.grid.pixel_count for scene in scenes))
    band_count = len(scenes[0].bands)
    if requested_size == FitOptions.sample:
        size = min(size, _MAX_DEFAULT_SAMPLE_VALUES // band_count)
    if size > (max_size := min(MAX_SAMPLE_PIXELS, MAX_SAMPLE_VALUES // band_count)):
        raise OptionError(
            f"--sample {size} with {band_count} bands exceeds the memory limit of "
            f"{max_size:,} pixels. Use --sample all, which reads the pixels in passes."
        )
    return size


def _find_scale_outliers(scenes: Sequence[Scene], sample: Sample) -> set[int]:
    """Return the indices of scenes whose scale differs from that of most pixels.

    One such scene could attract all the centres.
    """
    if len(scenes) == 1:
        return set()
    scene_indices = sample.positions[:, 0]
    pixel_counts = np.bincount(scene_indices)
    is_sampled = pixel_counts > 0
    brightness = np.abs(sample.values).sum(axis=0)
    scene_means = np.bincount(scene_indices, brightness) / np.maximum(pixel_counts, 1)
    median = np.quantile(scene_means, 0.5, weights=pixel_counts, method="inverted_cdf")
    is_dark = scene_means * MAX_BRIGHTNESS_RATIO < median
    if (is_dark & is_sampled).any():
        # Open water can be this dark, so also compare with the darkest pixels of the other scenes.
        is_dark &= 2 * scene_means < np.quantile(brightness[~is_dark[scene_indices]], 0.001)
    is_outlier = is_dark | (scene_means > median * MAX_BRIGHTNESS_RATIO)
    outliers = np.flatnonzero(is_outlier & is_sampled & (median > 0)).tolist()
    inliers = np.flatnonzero(~is_outlier & is_sampled).tolist()
    # Where both sides declare units, these already agree, so the difference is real.
    if outliers and any(has_units(scenes[index].bands) for index in inliers):
        return {index for index in outliers if not has_units(scenes[index].bands)}
    return set(outliers)
