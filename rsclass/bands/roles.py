"""Resolve the name, role and scaling of each band.

Readers state their evidence for a role as a RoleHint, and `apply_role_hint` ranks it against the
band's earlier evidence. `resolve_bands` then adds the options and the evidence that depends on all
the bands of an input.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rsclass.bands.band import ROLE_WAVELENGTHS, Band, Evidence
from rsclass.bands.identification import SensorEvidence, identify_sensor
from rsclass.bands.names import is_derived_layer, parse_role
from rsclass.bands.sensors import Sensor, get_sensor, parse_band_key
from rsclass.errors import SceneError
from rsclass.limits import MAX_BANDS
from rsclass.options import ReadOptions

_PLACEHOLDER_NAME = re.compile(r"(band|layer|channel)?[ _.]?\d*", re.IGNORECASE)
_WAVELENGTH = re.compile(r"(\d+(?:\.\d+)?) ?(nm|nanomet|[uµμ]m|micro)", re.IGNORECASE)
_MIN_THERMAL_WAVELENGTH = 3000  # nm
# The maximum distance in nm from a band's wavelength to that of its role.
_BROADBAND_TOLERANCES = {"blue": 40, "red": 35, "nir": 70, "swir1": 110, "swir2": 130}
_DEFAULT_TOLERANCE = 20
_MIN_SPECTRAL_BAND_COUNT = 3  # an input with fewer is a stack of features, which are all clustered


class RoleHint(NamedTuple):
    """One piece of evidence for a band's role."""

    role: str | None
    evidence: Evidence
    source: str  # as `rsclass info` reports it
    key: str | None = None  # this and the next fields are set if a sensor's table is the source
    wavelength: float | None = None
    sensor: str | None = None


def apply_role_hint(band: Band, hint: RoleHint) -> Band:
    """Return the band with the hint's role, unless it has a role from stronger evidence."""
    if band.role and band.role_evidence > hint.evidence:
        return band
    return replace(
        band,
        role=hint.role,
        key=hint.key,
        sensor=hint.sensor,
        wavelength=hint.wavelength or band.wavelength,
        role_evidence=hint.evidence,
        role_source=hint.source,
    )


def apply_sensor_hint(
    band: Band, sensor: Sensor, evidence: Evidence, source: str, key: str | None = None
) -> Band:
    """Apply the sensor's role for `key` as a hint. `key` defaults to the one in the band's name."""
    entry = sensor.bands.get(key or parse_band_key(band.name) or "")
    if entry is None or (not key and (band.role == "quality" or is_derived_layer(band.name))):
        return band
    source = f"{source} ({sensor.name} {entry.key})"
    return apply_role_hint(
        band, RoleHint(entry.role, evidence, source, entry.key, entry.wavelength, sensor.name)
    )


def create_band(name: str | None, number: int, source: str = "band name") -> Band:
    """Create a band with the role and the wavelength that its name contains, if any."""
    name = " ".join((name or "").split())
    if _PLACEHOLDER_NAME.fullmatch(name):
        return Band(f"band{number}", number, is_named=False)
    match = _WAVELENGTH.search(name)
    band = Band(
        name, number, wavelength=convert_to_nanometres(float(match[1]), match[2]) if match else None
    )
    role = parse_role(name)
    return apply_role_hint(band, RoleHint(role, Evidence.NAME, source)) if role else band


def convert_to_nanometres(wavelength: float, units: str = "") -> float | None:
    """Return the wavelength in nm, or None if the units are unknown or it is not optical.

    Without `units`, a value below 100 is in micrometres.
    """
    units = units.lower().replace("unknown", "")
    if units.startswith(("um", "µ", "μ", "micro")) or (not units and wavelength < 100):
        wavelength *= 1000
    elif units and not units.startswith(("nm", "nano")):
        return None
    return round(wavelength, 3) if 200 < wavelength < 20_000 else None


def validate_band_count(source: str, band_count: int) -> None:
    if band_count > MAX_BANDS:
        raise SceneError(f"{source}: it has {band_count} bands, over the limit of {MAX_BANDS}.")


def resolve_bands(
    source: str, bands: Sequence[Band], options: ReadOptions, evidence: SensorEvidence
) -> tuple[Band, ...]:
    """Complete a reader's bands, applying --band-names, --sensor, --scale and --offset."""
    validate_band_count(source, len(bands))
    if options.band_names is not None:
        bands = _apply_band_names(source, bands, options.band_names)
    if options.sensor:
        bands = _apply_sensor_option(source, bands, get_sensor(options.sensor))
    elif not any(band.sensor for band in bands):
        bands = _apply_inferred_sensor(bands, evidence)
    bands = _exclude_non_spectral(_apply_wavelength_hints(bands), options)
    return make_bands_unique([apply_scaling_options(band, options) for band in bands])


def _apply_inferred_sensor(bands: Sequence[Band], evidence: SensorEvidence) -> list[Band]:
    """Give the bands that have only a number their sensor's roles, or record the ambiguity."""
    unresolved = [band for band in bands if band.is_named and not band.role and not band.wavelength]
    if not unresolved:
        return list(bands)
    names = [band.name for band in bands if band in unresolved or band.is_auxiliary]
    sensor, explanation = identify_sensor(names, evidence)
    return [
        band
        if band not in unresolved
        else apply_sensor_hint(band, sensor, Evidence.INFERRED_SENSOR, explanation)
        if sensor
        else replace(band, role_source=explanation or band.role_source)
        for band in bands
    ]


def _apply_band_names(source: str, bands: Sequence[Band], names: Sequence[str]) -> list[Band]:
    if len(names) == len(bands) - 1 and bands[-1].name == "alpha":
        names = [*names, "alpha"]
    if len(names) != len(bands):
        raise SceneError(
            f"{source}: --band-names has {len(names)} names; expected {len(bands)}. "
            "Name every band of the input, including unused bands."
        )
    return [
        replace(
            create_band(name, band.number, "--band-names").with_scaling_from(band), units=band.units
        )
        for band, name in zip(bands, names)
    ]


def _apply_sensor_option(source: str, bands: Sequence[Band], sensor: Sensor) -> list[Band]:
    """Match bands by name if their names are the sensor's keys, and otherwise by position."""
    spectral_bands = [
        band for band in bands if band.role != "quality" and not is_derived_layer(band.name)
    ]
    keys = [parse_band_key(band.name) if band.is_named else None for band in spectral_bands]
    layout = sensor.layouts.get(len(spectral_bands))
    has_sensor_keys = any(keys) and all(key in sensor.bands for key in keys if key)
    is_sequence = keys == [f"B{number}" for number in range(1, len(keys) + 1)]
    if has_sensor_keys and not (is_sequence and layout):
        return [
            apply_sensor_hint(band, sensor, Evidence.SENSOR_OPTION, "--sensor") for band in bands
        ]
    if layout is None:
        band_counts = ", ".join(map(str, sensor.layouts))
        raise SceneError(
            f"{source}: it has {len(spectral_bands)} bands; a {sensor.name} stack has one of "
            f"{band_counts}. Identify the bands with --band-names."
        )
    key_by_number = {band.number: key for band, key in zip(spectral_bands, layout)}
    return [
        apply_sensor_hint(
            band, sensor, Evidence.SENSOR_OPTION, "--sensor", key_by_number[band.number]
        )
        if band.number in key_by_number
        else band
        for band in bands
    ]


def _apply_wavelength_hints(bands: Sequence[Band]) -> list[Band]:
    """Assign each unused role to the band without a role that is nearest in wavelength."""
    wavelengths = {
        index: band.wavelength
        for index, band in enumerate(bands)
        if band.wavelength and not band.role
    }
    roles = {
        index: "thermal"
        for index, wavelength in wavelengths.items()
        if wavelength > _MIN_THERMAL_WAVELENGTH
    }
    used_roles = {band.role for band in bands}
    # The broadband roles are assigned first.
    for role in sorted(ROLE_WAVELENGTHS, key=lambda role: role not in _BROADBAND_TOLERANCES):
        distances = {
            index: abs(wavelength - ROLE_WAVELENGTHS[role])
            for index, wavelength in wavelengths.items()
            if index not in roles and not bands[index].exclusion_reason
        }
        tolerance = _BROADBAND_TOLERANCES.get(role, _DEFAULT_TOLERANCE)
        if role not in used_roles and distances and min(distances.values()) <= tolerance:
            roles[min(distances, key=distances.__getitem__)] = role
    return [
        apply_role_hint(band, RoleHint(roles[index], Evidence.WAVELENGTH, "wavelength"))
        if index in roles
        else band
        for index, band in enumerate(bands)
    ]


def _exclude_non_spectral(bands: Sequence[Band], options: ReadOptions) -> list[Band]:
    """Exclude auxiliary bands, and the layers that accompany an image but are not its bands."""
    image_bands = [band for band in bands if not band.is_auxiliary]
    role_count = sum(band.role is not None for band in image_bands)
    band_count = sum(not band.is_named or _is_spectral(band) for band in image_bands)
    # A name in --band-names may be a placeholder for a band that has no role.
    excludes_unknown = role_count >= _MIN_SPECTRAL_BAND_COUNT and options.band_names is None

    def get_reason(band: Band) -> str:
        if band.is_auxiliary:
            return f"{band.role} bands are not clustered"
        if band.role or not band.is_named:
            return ""
        if is_derived_layer(band.name):
            is_excluded = band_count >= _MIN_SPECTRAL_BAND_COUNT
        else:
            is_excluded = excludes_unknown and not _is_spectral(band)
        return "not a spectral band" if is_excluded else ""

    return [
        replace(band, exclusion_reason=reason)
        if not band.exclusion_reason and (reason := get_reason(band))
        else band
        for band in bands
    ]


def _is_spectral(band: Band) -> bool:
    has_key = parse_band_key(band.name) and not is_derived_layer(band.name)
    return bool(band.role or band.wavelength or has_key or parse_role(band.name))


def apply_scaling_options(band: Band, options: ReadOptions) -> Band:
    if options.scale is None and options.offset is None:
        return band
    return replace(
        band,
        scale=band.scale if options.scale is None else options.scale,
        offset=band.offset if options.offset is None else options.offset,
        scale_source="--scale and --offset",
    )


def make_bands_unique(bands: Sequence[Band]) -> tuple[Band, ...]:
    """Add a suffix to each repeated name, and remove each repeated spectral role."""
    name_counts: Counter[str] = Counter()
    used_roles: set[str | None] = set()
    unique_bands = []
    for band in bands:
        stem = band.name
        if band.role and band.role in used_roles and not band.is_auxiliary:
            band = band.without_role()
        while name_counts[band.name.lower()]:
            name_counts[stem.lower()] += 1
            band = replace(band, name=f"{stem}_{name_counts[stem.lower()]}")
        name_counts[band.name.lower()] += 1
        used_roles.add(band.role)
        unique_bands.append(band)
    return tuple(unique_bands)
