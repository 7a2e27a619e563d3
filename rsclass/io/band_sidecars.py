"""Band descriptions in the sidecars of a raster: a vendor's metadata, or an ENVI header."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rsclass.bands.band import Band, Evidence
from rsclass.bands.roles import RoleHint, apply_role_hint, convert_to_nanometres, create_band

# The band identifiers of Maxar's .IMD groups, and of the channels in Airbus's DIMAP 2 files.
_VENDOR_ROLES = {
    **{"C": "coastal", "B": "blue", "G": "green", "Y": "yellow", "R": "red", "P": "pan"},
    **{"RE": "rededge1", "RE1": "rededge1", "RE2": "rededge2", "N": "nir", "N2": "nir08"},
    **{"S3": "swir1", "S6": "swir2", "DB": "coastal", "NIR": "nir"},
    **{"B0": "blue", "B1": "green", "B2": "red", "B3": "nir"},
}
_MAXAR_GROUP = re.compile(r"BAND_(\w+)\.")
_DIMAP_CHANNEL = "Raster_Data.Raster_Display.Band_Display_Order.{}_CHANNEL"
_ENVI_FIELD = re.compile(r"^[ \t]*([a-z ]+?)[ \t]*=[ \t]*(\{[^}]*\}|.*)", re.I | re.MULTILINE)


def apply_vendor_metadata(bands: Sequence[Band], metadata: Mapping[str, str]) -> list[Band]:
    """Apply the band order in GDAL's IMD domain, if it lists as many bands as the raster has."""
    identifiers = list(
        dict.fromkeys(match[1] for key in metadata if (match := _MAXAR_GROUP.match(key)))
    ) or [
        metadata[key]
        for channel in ("RED", "GREEN", "BLUE", "ALPHA")
        if (key := _DIMAP_CHANNEL.format(channel)) in metadata
    ]
    if len(identifiers) != len(bands):
        return list(bands)
    hints = (
        RoleHint(_VENDOR_ROLES.get(identifier), Evidence.COORDINATE, "the vendor's metadata")
        for identifier in identifiers
    )
    return [apply_role_hint(band, hint) for band, hint in zip(bands, hints)]


def find_envi_header(path: str) -> str | None:
    candidates = os.path.splitext(path)[0] + ".hdr", path + ".hdr"
    return next(filter(os.path.isfile, candidates), None)


def apply_envi_header(bands: Sequence[Band], header_path: str) -> list[Band]:
    """Apply the band names and wavelengths in the .hdr file of a GeoTIFF, which GDAL ignores."""
    text = Path(header_path).read_text("latin-1")
    fields = {
        key.lower(): [item.strip() for item in value.strip("{}").split(",")]
        for key, value in _ENVI_FIELD.findall(text)
    }
    bands = list(bands)
    if len(names := fields.get("band names", [])) == len(bands):
        bands = [
            band
            if band.is_named
            else create_band(name, band.number, "the .hdr file").with_scaling_from(band)
            for band, name in zip(bands, names)
        ]
    if len(wavelengths := fields.get("wavelength", [])) == len(bands):
        units = fields.get("wavelength units", [""])[0]
        with suppress(ValueError):
            bands = [
                replace(band, wavelength=convert_to_nanometres(float(wavelength), units))
                for band, wavelength in zip(bands, wavelengths)
            ]
    return bands
