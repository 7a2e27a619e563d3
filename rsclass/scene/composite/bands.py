"""Find the bands that all the inputs of a composite share."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from rsclass.bands.band import Band, describe_bands
from rsclass.bands.matching import match_bands, validate_units
from rsclass.errors import ModelError, SceneError
from rsclass.scene.base import Scene

log = logging.getLogger("rsclass")

_MIN_COMMON_BANDS = 3


def match_common_bands(scenes: Sequence[Scene]) -> tuple[list[tuple[Band, ...]], list[int]]:
    """Return each scene's own version of every common band, and the indices of the selected ones.

    Bands are matched as for a model: by role or name, and failing that by position.
    """
    reference = max(scenes, key=lambda scene: (len(scene.bands), bool(scene.bands[0].units)))
    candidates = reference.bands if reference.has_explicit_bands else reference.available_bands
    matches = [_match_scene(scene, reference, candidates) for scene in scenes]
    common = [band for band in candidates if all(band in match for match in matches)]
    selected = [common.index(band) for band in reference.bands if band in common]
    if len(selected) < len(reference.bands):
        limiting = min(zip(scenes, matches), key=lambda pair: len(pair[1]))[0]
        difference = (
            f"{limiting.source} has {describe_bands(limiting.bands)}, but {reference.source} has "
            f"{describe_bands(reference.bands)}"
        )
        if len(selected) < _MIN_COMMON_BANDS:
            raise SceneError(
                f"{difference}, so they cannot be composited. Remove one from the input, or "
                "identify the bands with --band-names or --sensor."
            )
        log.warning(f"{difference}. The composite has the {len(selected)} bands of all scenes.")
    scene_bands = [tuple(match[band] for band in common) for match in matches]
    _validate_units(scenes, [[bands[index] for index in selected] for bands in scene_bands])
    return scene_bands, selected


def _match_scene(scene: Scene, reference: Scene, candidates: Sequence[Band]) -> dict[Band, Band]:
    """Map each of `candidates` that `scene` has to a distinct band of `scene`."""
    if (scene.bands, scene.available_bands) == (reference.bands, reference.available_bands):
        return {band: band for band in candidates}
    if matched := _try_match(scene, reference, candidates):
        return dict(zip(candidates, matched))
    if matched := _try_match(scene, reference, reference.bands):
        return dict(zip(reference.bands, matched))
    matches: dict[Band, Band] = {}
    for band in candidates:
        for match in _try_match(scene, reference, [band]):
            if match not in matches.values():
                matches[band] = match
    return matches


def _try_match(scene: Scene, reference: Scene, bands: Sequence[Band]) -> tuple[Band, ...]:
    expected = [replace(band, units=None) for band in bands]
    try:
        return match_bands(scene, expected, len(reference.available_bands), reference.source)
    except ModelError:
        return ()


def _validate_units(scenes: Sequence[Scene], scene_bands: Sequence[Sequence[Band]]) -> None:
    first = next((index for index, bands in enumerate(scene_bands) if bands[0].units), 0)
    try:
        for scene, bands in zip(scenes, scene_bands):
            validate_units(scene.source, bands, scene_bands[first], scenes[first].source)
    except ModelError as error:
        raise SceneError(str(error)) from None
