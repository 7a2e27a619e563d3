"""The bands of each sensor. To add a sensor, add a row to sensors.csv."""

import csv
import re
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from rsclass.errors import OptionError

_BAND_KEY = re.compile(
    r"(?:^|[^a-z0-9])(?:b(?:and)?|xs)[ _]?0*(8a|3n|\d\d?)(?![a-z0-9])", re.IGNORECASE
)
_VIIRS_BAND_KEY = re.compile(r"(?:^|reflect\w*_)([mi])0?([1-9]\d?)(?![a-z0-9])", re.IGNORECASE)


class SensorBand(NamedTuple):
    key: str  # such as "B4"
    role: str | None
    wavelength: float  # nm
    is_default: bool  # whether a product uses the band without --bands


@dataclass(frozen=True)
class Sensor:
    """One row of sensors.csv. Each pattern is a case-insensitive regular expression."""

    name: str
    aliases: str  # other values of --sensor, separated by spaces
    # "key role wavelength" for each band, separated by ";". * marks a default band; - is no role.
    band_table: str
    stacks: str  # common band stacks other than all bands and the default bands, separated by ";"
    band_pattern: str  # layer names that indicate the sensor
    name_pattern: str  # a word of a file name or directory name that indicates the sensor
    delivery_pattern: str  # the vendor's file names, whose bands are in the order of `layouts`
    pixel_sizes: str  # in metres, separated by spaces
    scaling: str  # "scale offset pattern": surface reflectance, if a band or file name matches

    @cached_property
    def bands(self) -> dict[str, SensorBand]:
        """The sensor's bands, by key."""
        bands = {}
        for marked_key, role, wavelength in map(str.split, self.band_table.split(";")):
            key = marked_key.removesuffix("*")
            bands[key] = SensorBand(
                key,
                None if role == "-" else role,
                float(wavelength),
                is_default=marked_key.endswith("*"),
            )
        return bands

    @cached_property
    def layouts(self) -> dict[int, list[str]]:
        """The band keys of each known stack, by band count. A row's `stacks` take precedence."""
        default_keys = [key for key, band in self.bands.items() if band.is_default]
        stacks = [list(self.bands), default_keys, *map(str.split, self.stacks.split(";"))]
        return {len(keys): keys for keys in sorted(stacks, key=len) if keys}


@cache
def load_sensors() -> tuple[Sensor, ...]:
    lines = Path(__file__).with_name("sensors.csv").read_text("utf-8").splitlines()
    return tuple(Sensor(**row) for row in csv.DictReader(lines))


def get_sensor(name: str) -> Sensor:
    """Return the sensor with this name or alias, ignoring case and punctuation."""
    normalised_name = re.sub(r"[\W_]", "", name.lower())
    for sensor in load_sensors():
        if normalised_name in (sensor.name.replace("-", ""), *sensor.aliases.split()):
            return sensor
    sensor_names = ", ".join(sensor.name for sensor in load_sensors())
    raise OptionError(f"--sensor {name} is unknown; expected one of {sensor_names}.")


def contains_pattern(pattern: str, name: str) -> bool:
    """Return whether a non-empty pattern of a Sensor matches at the start of a word of `name`."""
    return bool(pattern and re.search(f"(?<![a-z0-9])({pattern})", name, re.IGNORECASE))


def find_sensor_in_filename(name: str) -> Sensor | None:
    """Return the first sensor whose `name_pattern` occurs in a file or directory name."""
    return next((row for row in load_sensors() if contains_pattern(row.name_pattern, name)), None)


@lru_cache(maxsize=4096)
def parse_band_key(name: str) -> str | None:
    """Return the band key in a name: "B4" for "B04", "SR_B4" or "band 4", and "M3" for "m3"."""
    if numbers := _BAND_KEY.findall(name):
        return f"B{numbers[-1].upper()}"
    match = _VIIRS_BAND_KEY.search(name)
    return match[1].upper() + match[2] if match else None
