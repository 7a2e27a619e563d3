"""Match the bands of an input to an expected list of bands, by role, name or position."""

import re
from collections.abc import Sequence
from typing import Protocol

from rsclass.bands.band import ROLE_SUBSTITUTES, Band
from rsclass.errors import ModelError

# The expected band may have either role of a pair, so substitution applies in both directions.
_EQUIVALENT_ROLES = ROLE_SUBSTITUTES | {other: role for role, other in ROLE_SUBSTITUTES.items()}
_WAVELENGTH_TOLERANCE = 0.05  # relative
_MAX_LISTED_BANDS = 13
# Roles that similar sensors differ in, and that a pooled fit can omit.
_OPTIONAL_ROLES = (
    "coastal",
    "yellow",
    "rededge1",
    "rededge2",
    "rededge3",
    "nir08",
    "watervapour",
    "cirrus",
)
_NUMBERED_NAME = re.compile(r"(.*[^a-z])?b(and)?[ _]?\d+", re.IGNORECASE)


class BandSource(Protocol):
    """The band lists of an input. A Scene implements this."""

    @property
    def source(self) -> str: ...
    @property
    def bands(self) -> tuple[Band, ...]: ...
    @property
    def available_bands(self) -> tuple[Band, ...]: ...
    @property
    def has_explicit_bands(self) -> bool: ...


def match_bands(
    scene: BandSource, expected_bands: Sequence[Band], input_band_count: int, reference_name: str
) -> tuple[Band, ...]:
    """Return the band of `scene` for each of `expected_bands`, or raise ModelError.

    Match by role or name, and failing that by position. `expected_bands` were selected from an
    input of `input_band_count` bands, which error messages call `reference_name`.
    """
    fallback_bands = () if scene.has_explicit_bands else scene.available_bands
    has_same_layout = len(scene.available_bands) == input_band_count
    matches = [
        _find_by_role(band, scene.bands)
        or _find_by_role(band, fallback_bands)
        or _find_by_name(band, (*scene.bands, *fallback_bands), has_same_layout)
        for band in expected_bands
    ]
    matched_bands = [band for band in matches if band]
    if len(set(matched_bands)) < len(expected_bands):
        matched_bands = _match_by_position(scene, expected_bands, input_band_count, matches)
    if matched_bands:
        validate_units(scene.source, matched_bands, expected_bands, reference_name)
        return tuple(matched_bands)

    candidates = fallback_bands or scene.bands
    mismatch = (
        f"{scene.source}: {reference_name} uses {len(expected_bands)} bands "
        f"({_format_labels(expected_bands)}), but "
        f"{'--bands gives' if scene.has_explicit_bands else 'this scene has'} "
        f"{len(candidates)} ({_format_labels(candidates)})"
    )
    if scene.has_explicit_bands and len(scene.bands) != len(expected_bands):
        raise ModelError(f"{mismatch}. Select one band for each, in that order.")
    if not any(band.is_named for band in candidates) and len(candidates) < len(expected_bands):
        raise ModelError(f"{mismatch}. Fit a model on as many bands as the scene has.")
    pairs = zip(expected_bands, matches)
    if missing := [band.label for band, match in pairs if band.is_named and not match]:
        mismatch += f" and lacks {', '.join(missing[:8])}"
    raise ModelError(
        f"{mismatch}. Identify the bands with --band-names or --bands, or fit on the common bands."
    )


def validate_units(
    source: str, bands: Sequence[Band], expected_bands: Sequence[Band], reference_name: str
) -> None:
    """Raise ModelError if a band and its expected band declare different units."""
    for band, expected in zip(bands, expected_bands):
        if band.units and expected.units and band.units != expected.units:
            raise ModelError(
                f"{source}: {band.label} is {band.units}, but in {reference_name} it is "
                f"{expected.units}. Use one processing level throughout."
            )


def has_units(bands: Sequence[Band]) -> bool:
    """Return whether every band declares its units."""
    return all(band.units for band in bands)


def select_common_bands(reference: BandSource, scene: BandSource) -> tuple[Band, ...]:
    """Return the bands of `reference`, without those of an optional role that `scene` lacks.

    Landsat 8 is thus pooled with Landsat 7 without its coastal band.
    """
    if reference.has_explicit_bands:
        return reference.bands
    common = tuple(
        band
        for band in reference.bands
        if band.role not in _OPTIONAL_ROLES or _find_by_role(band, scene.available_bands)
    )
    is_complete = len(common) >= 3 and all(_find_by_role(b, scene.available_bands) for b in common)
    # nir08 is a duplicate if it could only be matched to the scene's nir band.
    roles, scene_roles = ({b.role for b in bands} for bands in (common, scene.available_bands))
    if {"nir", "nir08"} <= roles and not {"nir", "nir08"} <= scene_roles:
        common = tuple(band for band in common if band.role != "nir08")
    return common if is_complete else reference.bands


def _find_by_role(expected: Band, bands: Sequence[Band]) -> Band | None:
    for role in (expected.role, _EQUIVALENT_ROLES.get(expected.role or "")):
        if candidates := [band for band in bands if role and band.role == role]:
            # A stack of dates repeats each role, so prefer the same name, then the same position.
            return max(
                candidates, key=lambda b: (b.name == expected.name, b.number == expected.number)
            )
    return None


def _find_by_name(expected: Band, bands: Sequence[Band], has_same_layout: bool) -> Band | None:
    # B4 is red in Landsat 8 and near infrared in Landsat 7, so it cannot stand for a role.
    is_sensor_specific = expected.role and _NUMBERED_NAME.fullmatch(expected.name)
    if not expected.is_named or (is_sensor_specific and not has_same_layout):
        return None
    for band in bands:
        is_same_name = band.name.casefold() == expected.name.casefold()
        if band.is_named and is_same_name and not _is_conflict(expected, band):
            return band
    return None


def _match_by_position(
    scene: BandSource,
    expected_bands: Sequence[Band],
    input_band_count: int,
    matches: Sequence[Band | None],
) -> list[Band]:
    """Return the bands at the same positions, or [] if that contradicts a role or `matches`."""
    numbers = [band.number for band in expected_bands]
    has_same_layout = len(scene.available_bands) == input_band_count
    if has_same_layout and not scene.has_explicit_bands:
        bands = [scene.available_bands[number - 1] for number in numbers]
    elif len(scene.bands) == len(expected_bands):
        bands = list(scene.bands)
    else:
        # Accept the --bands value of the fit, even if the fit excluded one of them as empty.
        bands = [band for band in scene.bands if band.number in numbers]
        if not has_same_layout or [band.number for band in bands] != numbers:
            return []
    is_consistent = all(
        match in (None, band) and not _is_conflict(expected, band)
        for expected, band, match in zip(expected_bands, bands, matches)
    )
    return bands if is_consistent else []


def _is_conflict(first: Band, second: Band) -> bool:
    """Return whether roles or wavelengths show that two bands measure different things."""
    if first.role and second.role:
        return second.role not in (first.role, _EQUIVALENT_ROLES.get(first.role))
    if first.wavelength and second.wavelength:
        return abs(first.wavelength / second.wavelength - 1) > _WAVELENGTH_TOLERANCE
    return False


def _format_labels(bands: Sequence[Band]) -> str:
    labels = ", ".join(band.label for band in bands[:_MAX_LISTED_BANDS])
    return f"{labels}, ..." if len(bands) > _MAX_LISTED_BANDS else labels
