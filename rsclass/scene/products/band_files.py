"""Scenes of any sensor with one file per band, named by band number or by role."""

import os
from dataclasses import replace

from rsclass.bands.band import ROLE_WAVELENGTHS, Evidence
from rsclass.bands.identification import SensorDecision, SensorEvidence, identify_sensor
from rsclass.bands.names import parse_role
from rsclass.bands.roles import apply_sensor_hint
from rsclass.bands.sensors import get_sensor, parse_band_key
from rsclass.io.filesystem import FileSystem
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.contents import FileGroup, SceneContents
from rsclass.scene.filenames import (
    FilenameMatch,
    FileType,
    get_natural_sort_key,
    match_band_filename,
)
from rsclass.scene.products.common import collect_sensor_evidence, find_mask_index
from rsclass.scene.products.generic import read_band_files
from rsclass.scene.products.sentinel2 import read_sentinel2
from rsclass.scene.products.stac_item import StacItem


def read_named_bands(store: FileSystem, group: FileGroup, options: ReadOptions) -> SceneContents:
    matches = {path: match for path in group.paths if (match := match_band_filename(path))}
    keys = [match.key for match in matches.values()]
    # The scene's other files are evidence too, even if the user did not select them.
    sibling_matches = {
        path: match
        for path in ([] if group.is_discovered else store.list_sibling_files(group.paths[0]))
        if (match := match_band_filename(path))
        and match.scene_key == matches[group.paths[0]].scene_key
    }
    all_keys = keys + [match.key for match in sibling_matches.values()]
    sensor, source = (
        (get_sensor(options.sensor), "--sensor")
        if options.sensor
        else _infer_sensor(store, group, all_keys, group.paths[0])
    )
    is_sentinel2 = sensor.name == "sentinel2" if sensor else _has_sentinel2_item(store, group)
    # Bands that were exported with 8 bits are contrast-stretched, and are no longer reflectance.
    if is_sentinel2 and not _is_8_bit(store, matches):
        return _attach_mask_bands(read_sentinel2(store, group, options))
    if not group.is_discovered and options.band_names is None:
        matches |= {
            path: match
            for path, match in sibling_matches.items()
            if match.file_type is FileType.QUALITY and match.key not in keys
        }
    paths = sorted(matches, key=lambda path: _get_spectral_sort_key(matches[path].key))
    contents = read_band_files(
        [Raster(store.get_location(path)) for path in paths],
        [_format_band_name(matches[path].key) for path in paths],
    )
    if sensor is None:
        return contents
    return contents.with_bands(
        [apply_sensor_hint(band, sensor, Evidence.PRODUCT, source) for band in contents.bands]
    )


def _attach_mask_bands(contents: SceneContents) -> SceneContents:
    """Apply the second band of each file as its mask, if that of the first used file is one."""
    rasters = (layer.raster for layer in contents.layers if not layer.band.exclusion_reason)
    if not find_mask_index(next(rasters, contents.layers[0].raster)):
        return contents
    layers = [
        replace(layer, alpha_index=find_mask_index(layer.raster)) for layer in contents.layers
    ]
    return replace(contents, layers=layers)


def _infer_sensor(
    store: FileSystem, group: FileGroup, keys: list[str], band_path: str
) -> SensorDecision:
    """Identify the sensor by names, and open a file for its pixel size only if they fail."""
    directory_name = os.path.basename(store.resolve_directory(group.directory))
    evidence = SensorEvidence(group.name, directory_name, has_band_files=True)
    decision = identify_sensor(keys, evidence)
    if decision.sensor or not any(map(parse_band_key, keys)):
        return decision
    pixel_size = collect_sensor_evidence(Raster(store.get_location(band_path))).pixel_size
    return identify_sensor(keys, evidence._replace(pixel_size=pixel_size))


def _format_band_name(key: str) -> str:
    """Convert "band4" to "B4": in a file name, unlike a description, it is not a placeholder."""
    if key.lower().startswith("band"):
        return "B" + key.lower().removeprefix("band").strip("_ ")
    return key


def _is_8_bit(store: FileSystem, matches: dict[str, FilenameMatch]) -> bool:
    first_band_path = min(matches, key=lambda path: matches[path].file_type is not FileType.BAND)
    return any(
        dtype.itemsize == 1 for dtype in Raster(store.get_location(first_band_path)).header.dtypes
    )


def _has_sentinel2_item(store: FileSystem, group: FileGroup) -> bool:
    item = StacItem.find_for_asset(store, group.paths[0])
    return item is not None and item.is_sentinel2


def _get_spectral_sort_key(key: str) -> tuple[float, list[str]]:
    """Sort numbered bands first, then spectral roles by wavelength, then the other layers."""
    role = parse_role(key)
    if band_key := parse_band_key(key):
        return 0, get_natural_sort_key(band_key)
    return ROLE_WAVELENGTHS.get(role or "", 1e5), [key.upper()]
