"""Sentinel-2 Level-1C and Level-2A, as a SAFE product or as separate band files."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE
from rsclass.bands.roles import parse_role
from rsclass.bands.sensors import get_sensor, parse_band_key
from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name, redact_url
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.clouds import QualityBand
from rsclass.scene.contents import FileGroup, SceneContents
from rsclass.scene.dates import find_date
from rsclass.scene.filenames import (
    FilenameMatch,
    FileType,
    get_directory,
    get_stem,
    match_band_filename,
    parse_resolution,
    strip_resolution_directory,
)
from rsclass.scene.products.common import Scaling, create_sensor_layers
from rsclass.scene.products.sentinel2_offset import determine_calibration
from rsclass.scene.products.stac_item import StacItem

log = logging.getLogger("rsclass")

_SENSOR = get_sensor("sentinel2")
# The files that identify a SAFE directory, and the files that contain its calibration.
_SAFE_METADATA = re.compile(
    r"MTD_MSIL(1C|2A)\.xml|S2._\w{4}_MTD_SAFL.*\.xml|manifest\.safe", re.IGNORECASE
)
_PRODUCT_XML = re.compile(r"MTD_MSIL(1C|2A)\.xml|product_metadata\.xml|S2._\w{4}_MTD_SAFL.*\.xml")
_GRANULE_PATH = re.compile(r"(?:(?P<root>.*)[/\\])?GRANULE[/\\][^/\\]+[/\\](?P<tail>.*)")


def is_safe_metadata(path: str) -> bool:
    return bool(_SAFE_METADATA.fullmatch(get_base_name(path)))


def match_safe_filename(path: str) -> FilenameMatch | None:
    if is_safe_metadata(path):
        return FilenameMatch("sentinel2", get_directory(path), "", FileType.METADATA)
    if not (granule_match := _GRANULE_PATH.fullmatch(redact_url(path))):
        return None
    root, band_match = granule_match["root"] or "", match_band_filename(path, allow_roles=False)
    if band_match and granule_match["tail"].startswith("IMG_DATA"):
        return FilenameMatch("sentinel2", root, "", band_match.file_type, band_match.key)
    return FilenameMatch("sentinel2", root, "", FileType.ANCILLARY)


def read_sentinel2(store: FileSystem, group: FileGroup, options: ReadOptions) -> SceneContents:
    band_paths = [
        path
        for path in group.paths
        if (match := _match_filename(path)) and match.file_type is FileType.BAND
    ]
    is_safe = group.family == "sentinel2"
    product_paths = (
        _list_safe_images(store, group.directory) if is_safe else _list_band_files(store, group)
    )
    scl_paths = [path for path in (*group.paths, *product_paths) if _get_file_key(path) == "SCL"]
    files = [(_get_file_key(path), path) for path in (*(band_paths or product_paths), *scl_paths)]
    item = StacItem.find_for_asset(store, band_paths[0]) if band_paths and not is_safe else None
    label = store.get_label(group.directory) if group.directory else group.label
    xml_paths = (
        path
        for path in store.list_directory(group.directory)[0]
        if _PRODUCT_XML.fullmatch(get_base_name(path))
    )
    return read_sentinel2_files(store, label, files, options, item, next(xml_paths, None))


def read_sentinel2_files(
    store: FileSystem,
    label: str,
    files: Sequence[tuple[str, str]],
    options: ReadOptions,
    item: StacItem | None = None,
    xml_path: str | None = None,
    other_quality: Sequence[QualityBand] = (),
) -> SceneContents:
    """Read a scene from (band key, path) pairs. A key may occur at several resolutions.

    `other_quality` masks the cloud if `files` has no scene classification.
    """
    paths_by_key: dict[str, list[str]] = {}
    for key, path in files:
        if key == "SCL" or key in _SENSOR.bands:
            paths_by_key.setdefault(key, []).append(path)
    scl_paths = paths_by_key.pop("SCL", [])
    selected_paths = {
        key: _select_resolution(label, paths, options.resolution)
        for key, paths in paths_by_key.items()
    }
    # The band names have ESA's zero padding: B04 for the key B4.
    rasters = {
        f"B{key[1:]:0>2}": Raster(store.get_location(path)) for key, path in selected_paths.items()
    }
    name = get_stem(label)
    date = (item and item.date) or find_date(get_base_name(files[0][1]) if files else "")
    date = date or find_date(name)
    rasters_by_key = dict(zip(selected_paths, rasters.values()))
    calibration = determine_calibration(store, label, rasters_by_key, options, item, xml_path, date)
    level = calibration.level or _infer_level(
        label, item, has_scl=bool(scl_paths), has_cirrus="B10" in rasters
    )
    units = {"1C": TOA_REFLECTANCE, "2A": SURFACE_REFLECTANCE}.get(level)

    def get_scaling(band_name: str) -> Scaling:
        return calibration.get_scaling(parse_band_key(band_name) or "", units)

    layers = create_sensor_layers(label, rasters, _SENSOR, get_scaling, fill=0)
    if (options.resolution or 0) >= 20 and "B8A" in rasters and "B08" in rasters:
        # B08 exists only at 10 m, and takes four times as long to decode.
        reasons = {"B08": "B8A stands in for it from 20 m", "B8A": ""}
        for index, layer in enumerate(layers):
            reason = reasons.get(layer.band.name, layer.band.exclusion_reason)
            layers[index] = replace(layer, band=replace(layer.band, exclusion_reason=reason))
    quality = list(other_quality)
    if scl_paths:
        resolution = max(
            min(map(parse_resolution, selected_paths.values())), options.resolution or 0
        )
        quality = [
            QualityBand(
                Raster(store.get_location(_select_resolution(label, scl_paths, resolution))), "SCL"
            )
        ]
    elif not quality and not options.keep_clouds:
        log.info("%s has no scene classification (SCL), so its cloud is not masked.", name)
    return SceneContents(layers, quality, date=calibration.date or date)


def parse_sentinel2_key(name: str) -> str | None:
    """Return "B4" for "B04" or "red", and "SCL" for the scene classification."""
    if name.upper().startswith("SCL"):
        return "SCL"
    role = parse_role(name)
    keys_with_role = (band.key for band in _SENSOR.bands.values() if role and band.role == role)
    return parse_band_key(name) or next(keys_with_role, None)


def _match_filename(path: str) -> FilenameMatch | None:
    return match_safe_filename(path) or match_band_filename(path)


def _get_file_key(path: str) -> str:
    """Return the key of a band file or an SCL file, and "" for any other file."""
    match = _match_filename(path)
    return parse_sentinel2_key(match.key.upper() if match else "") or ""


def _list_safe_images(store: FileSystem, root: str) -> list[str]:
    paths = []
    for granule in store.list_directory(store.join_path(root, "GRANULE"))[1]:
        files, subdirectories = store.list_directory(store.join_path(granule, "IMG_DATA"))
        paths += files + [
            path
            for subdirectory in subdirectories
            for path in store.list_directory(subdirectory)[0]
        ]
    # Some distributors put the band files in the directory of the product metadata.
    return paths or _list_all_resolutions(store, root)


def _list_all_resolutions(store: FileSystem, directory: str) -> list[str]:
    """List the files in a directory and in its R10m, R20m and R60m subdirectories."""
    files, subdirectories = store.list_directory(directory)
    resolution_directories = [
        path for path in subdirectories if strip_resolution_directory(path) != path
    ]
    return files + [
        path
        for subdirectory in resolution_directories
        for path in store.list_directory(subdirectory)[0]
    ]


def _list_band_files(store: FileSystem, group: FileGroup) -> list[str]:
    """List all the band files of the group's product, including those not in the group."""
    first_match = _match_filename(group.paths[0])
    paths = group.paths if group.is_discovered else _list_all_resolutions(store, group.directory)
    return [
        path
        for path in paths
        if (match := _match_filename(path))
        and first_match
        and match.product_id == first_match.product_id
    ]


def _select_resolution(label: str, paths: Iterable[str], resolution: float | None) -> str:
    """Return the coarsest file with a pixel size of at most `resolution`, or else the finest."""
    path_by_size: dict[int, str] = {}
    for path in paths:
        if path_by_size.setdefault(parse_resolution(path), path) != path:
            raise SceneError(
                f"{label}: it has more than one file for the band of {get_base_name(path)}, as old "
                "multi-tile products do. Specify the band files of one tile."
            )
    sufficient_sizes = [size for size in path_by_size if size <= (resolution or 0)]
    return path_by_size[max(sufficient_sizes, default=min(path_by_size))]


def _infer_level(label: str, item: StacItem | None, has_scl: bool, has_cirrus: bool) -> str:
    """Return the processing level, "1C" or "2A", or "" if it is unknown."""
    if has_scl or has_cirrus:  # only Level-2A has SCL, and only Level-1C has the cirrus band
        return "2A" if has_scl else "1C"
    item_text = item.get_text("s2:product_type", "id") if item else ""
    levels = re.findall(r"L(1C|2A)", f"{label} {item_text}")
    return levels[-1] if levels else ""
