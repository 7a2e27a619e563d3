"""Functions that the product readers share."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from rsclass.bands.band import ROLE_SUBSTITUTES, Band, Evidence
from rsclass.bands.identification import SensorEvidence
from rsclass.bands.roles import apply_sensor_hint
from rsclass.bands.sensors import Sensor, parse_band_key
from rsclass.errors import SceneError
from rsclass.io.raster import Raster
from rsclass.scene.contents import Layer

# A product with fewer of its sensor's default bands uses all its spectral bands.
_MIN_DEFAULT_BAND_COUNT = 4
_METRES_PER_DEGREE = 111_320  # at the equator, where Earth Engine defines an export's scale


class Scaling(NamedTuple):
    """The conversion of a band's stored values to physical values."""

    scale: float = 1.0
    offset: float = 0.0
    units: str | None = None
    source: str = ""

    def apply_to(self, band: Band) -> Band:
        return replace(
            band, scale=self.scale, offset=self.offset, units=self.units, scale_source=self.source
        )


def collect_sensor_evidence(raster: Raster) -> SensorEvidence:
    """Return what the path and the grid of a raster show of its sensor."""
    location, grid = raster.location, raster.header.grid
    pixel_size = None
    if grid.crs and grid.transform:
        metres_per_unit = _METRES_PER_DEGREE if grid.crs.is_geographic else grid.crs.units_factor[1]
        pixel_size = grid.resolution[0] * metres_per_unit
    directory = os.path.dirname(os.path.abspath(location.file) if location.file else location.label)
    return SensorEvidence(location.name, os.path.basename(directory), pixel_size)


def find_mask_index(raster: Raster) -> int | None:
    """Return 2 if a band file has a second band that only marks its valid pixels."""
    if len(raster.header.bands) != 2:
        return None
    non_zero_values = set(np.unique(raster.sample_patches(2)).tolist()) - {0}
    return 2 if len(non_zero_values) < 2 and non_zero_values <= {1, 255, 65535} else None


def create_sensor_layers(
    label: str,
    rasters: Mapping[str, Raster],
    sensor: Sensor,
    get_scaling: Callable[[str], Scaling],
    fill: float | None,
) -> list[Layer]:
    """Return one layer for each raster, in the sensor's order. `rasters` is keyed by band name."""
    if not rasters:
        raise SceneError(
            f"{label}: the product has only metadata and no band files. Download the bands, and "
            "preserve the product's directory structure."
        )
    positions = {key: index for index, key in enumerate(sensor.bands)}
    names = sorted(
        rasters, key=lambda name: (positions.get(parse_band_key(name) or "", len(positions)), name)
    )
    bands = [
        get_scaling(name).apply_to(
            apply_sensor_hint(Band(name, 0), sensor, Evidence.PRODUCT, "file name")
        )
        for name in names
    ]
    return [
        Layer(band, rasters[band.name], fill=fill)
        for band in exclude_non_default_bands(bands, sensor)
    ]


def exclude_non_default_bands(bands: list[Band], sensor: Sensor) -> list[Band]:
    """Mark as excluded the bands that contribute more haze and noise than land-cover signal."""
    default_roles = {band.role for band in sensor.bands.values() if band.is_default}
    present_roles = {band.role for band in bands}
    missing_roles = default_roles - present_roles
    default_roles |= {
        substitute for role, substitute in ROLE_SUBSTITUTES.items() if role in missing_roles
    }
    if len(default_roles & present_roles) < _MIN_DEFAULT_BAND_COUNT:
        return bands
    reason = f"not a default band of {sensor.name}"
    return [
        band
        if band.role in default_roles or band.is_auxiliary
        else replace(band, exclusion_reason=reason)
        for band in bands
    ]


def parse_xml(label: str, content: bytes) -> ElementTree.Element:
    """Return the root element, with the namespaces removed from all tags."""
    try:
        if b"<!ENTITY" in content:  # entity expansion can exhaust memory
            raise ValueError("it defines entities")
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise create_metadata_error(label, str(error)) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def parse_number(label: str, name: str, text: object, must_be_positive: bool = False) -> float:
    """Return the finite value of the metadata field `name` in the file `label`."""
    try:
        value = float(text)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not abs(value) < 1e12 or (must_be_positive and value < 1e-12):
        actual = "missing" if text is None else repr(text)[:40]
        expected = "a positive number" if must_be_positive else "a number"
        raise create_metadata_error(label, f"{name} is {actual}; expected {expected}")
    return value


def create_metadata_error(label: str, cause: str) -> SceneError:
    cause = " ".join(cause.split())
    return SceneError(f"{label}: the metadata is damaged ({cause}). Download it again.")
