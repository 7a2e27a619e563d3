"""Identify the sensor of bands that are named by number, such as B4."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rsclass.bands.names import is_derived_layer, parse_role
from rsclass.bands.sensors import Sensor, contains_pattern, load_sensors, parse_band_key

_PIXEL_SIZE_TOLERANCE = 0.01
_MAX_LISTED_SENSORS = 4


class SensorEvidence(NamedTuple):
    """What an input shows of its sensor, other than the names of its layers."""

    file_name: str = ""
    directory_name: str = ""
    pixel_size: float | None = None  # metres
    has_band_files: bool = False  # their numbers are a sensor's, and not positions in a stack


class SensorDecision(NamedTuple):
    sensor: Sensor | None = None
    explanation: str = ""  # the evidence for `sensor`, or else what is ambiguous


def identify_sensor(layer_names: Iterable[str], evidence: SensorEvidence) -> SensorDecision:
    """Narrow the sensors that have all the band keys by each type of evidence, strongest first.

    The result has a sensor only if all the remaining candidates give the bands the same roles.
    """
    names = ["_".join(re.findall(r"[a-z0-9]+", name.lower())) for name in layer_names]
    keys = {
        key
        for name in names
        if parse_role(name) != "quality" and not is_derived_layer(name)
        if (key := parse_band_key(name))
    }
    if not keys:
        return SensorDecision()
    # Padding is removed, so that a band pattern need not allow for it.
    names = [re.sub(r"(?<![a-z0-9])b0+(?=\d)", "b", name) for name in names]
    is_sequence = keys == {f"B{number}" for number in range(1, len(keys) + 1)}
    candidates = [sensor for sensor in load_sensors() if keys <= sensor.bands.keys()]

    def is_known_stack(sensor: Sensor) -> bool:
        return any(keys == set(layout) for layout in sensor.layouts.values())

    def count_indicative_names(sensor: Sensor) -> int:
        return sum(contains_pattern(sensor.band_pattern, name) for name in names)

    # Software names the bands of any stack B1 to Bn.
    is_positional = is_sequence and not any(
        re.match(r"(?!b(and)?_?\d).+_b", name) for name in names
    )
    if is_positional and (not evidence.has_band_files or len(keys) == 12):
        candidates = list(filter(is_known_stack, candidates))
    max_count = max(map(count_indicative_names, candidates), default=0)
    by_bands = [row for row in candidates if max_count and count_indicative_names(row) == max_count]
    by_file = _filter_by_name(candidates, evidence.file_name)
    if (
        by_bands
        and by_file
        and not _list_role_maps(by_bands, keys) & _list_role_maps(by_file, keys)
    ):
        return SensorDecision(
            None,
            f"the band names indicate {by_bands[0].name}, but the file name {by_file[0].name}",
        )
    by_size = [row for row in candidates if _has_pixel_size(row, evidence.pixel_size)]
    ranked_evidence = {
        "band names": by_bands,
        "file name": by_file,
        "directory name": _filter_by_name(candidates, evidence.directory_name),
        # Any raster can have a sensor's pixel size, so the band numbers must be distinctive too.
        "pixel size": by_size if not is_sequence and len(keys) > 2 else [],
    }
    sources: list[str] = []
    for source, sensors in ranked_evidence.items():
        narrowed = [sensor for sensor in candidates if sensor in sensors]
        if narrowed and len(narrowed) < len(candidates) + (not sources):
            candidates = narrowed
            sources.append(source)
    if sources and len(_list_role_maps(candidates, keys)) > 1 and len(keys) > 3:
        candidates = _prefer(candidates, is_known_stack)
    if sources and len(_list_role_maps(candidates, keys)) == 1:
        return SensorDecision(candidates[0], " and ".join(sources))
    if len(candidates) < 2 or not sources:
        return SensorDecision(None, "the band numbers do not identify a sensor")
    sensor_names = " or ".join(sensor.name for sensor in candidates[:_MAX_LISTED_SENSORS])
    return SensorDecision(None, f"the band numbers may be those of {sensor_names}")


def _filter_by_name(sensors: Sequence[Sensor], name: str) -> list[Sensor]:
    return [sensor for sensor in sensors if name and contains_pattern(sensor.name_pattern, name)]


def _prefer(sensors: list[Sensor], predicate: Callable[[Sensor], bool]) -> list[Sensor]:
    return list(filter(predicate, sensors)) or sensors


def _list_role_maps(sensors: Sequence[Sensor], keys: set[str]) -> set[tuple[str | None, ...]]:
    return {tuple(sensor.bands[key].role for key in sorted(keys)) for sensor in sensors}


def _has_pixel_size(sensor: Sensor, pixel_size: float | None) -> bool:
    return pixel_size is not None and any(
        math.isclose(float(size), pixel_size, rel_tol=_PIXEL_SIZE_TOLERANCE)
        for size in sensor.pixel_sizes.split()
    )
