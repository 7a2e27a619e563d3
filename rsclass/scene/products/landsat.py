"""Landsat 1 to 9, from pre-Collection products to Collection 2 and its analysis-ready tiles."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rsclass.bands.band import TOA_REFLECTANCE
from rsclass.bands.sensors import Sensor, find_sensor_in_filename, get_sensor
from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name, is_remote
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.clouds import QualityBand
from rsclass.scene.contents import FileGroup, SceneContents
from rsclass.scene.dates import find_date, parse_ordinal_date
from rsclass.scene.filenames import FilenameMatch, FileType, get_directory
from rsclass.scene.products.common import Scaling, create_sensor_layers
from rsclass.scene.products.landsat_scaling import compute_level1_scaling, get_level2_scaling
from rsclass.scene.products.mtl import MtlFile
from rsclass.scene.products.variants import (
    adapt_scaling,
    find_subset_date,
    find_variant_files,
    parse_variant_name,
    warn_missing_quality,
)

log = logging.getLogger("rsclass")

FilenameMatcher = Callable[[str], FilenameMatch | None]

_PRODUCT_ID = (
    r"L[COTEM]0\d_L[12][A-Z]{2}_\d{6}_\d{8}(?:_\d{8})?_\d\d_[A-Z0-9]{2}"  # Collections
    r"|L[COTE]0\d_(?:CU|AK|HI)_\d{6}_\d{8}_\d{8}_(?:02|C01_V01)"  # analysis-ready tiles
    r"|L[COTEM]0\d_\d{6}_\d{8}"  # Earth Engine
    r"|L0[4-9]\.002"  # AppEEARS
    r"|L[COTEM]\d{14}[A-Z]{3}\d\d"  # pre-Collection
    r"|L[1-7]\d{6,7}_\d{11}"  # before 2012
)
_PRODUCT_ID_REGEX = re.compile(_PRODUCT_ID, re.IGNORECASE)
_BAND_LAYER = r"(?:(SR|ST|TOA|TA|BT)_?)?B(?:AND)?(\d\d?(?:_VCID_[12])?)"
_QUALITY_LAYERS = ("QA_PIXEL", "PIXEL_QA", "BQA")  # in order of precedence
# Patterns for the part of a file name after the product ID.
_MTL_TAIL = re.compile(r".*_MTL([\W_].*)?\.(txt|xml|json)", re.IGNORECASE)
_PER_BAND_ANCILLARY_TAIL = re.compile(r"_(GM|SENSOR|SOLAR|SE[AZ]|SO[AZ])_", re.IGNORECASE)
_ANCILLARY_TAIL = re.compile(
    r".*[_.]([A-Z]*QA|[SV][AZ]A|S[EO][AZ]4|VER|ST_(ATRAN|CDIST|[DTU]RAD|EMIS|EMSD)"
    r"|SR_(AEROSOL|ATMOS|EVI|M?SAVI|ND[MV]I|NBR2?))[\W_].*"
    r"|(?!.*stac\.json).*\.(txt|xml|jpe?g|png|gtf)",
    re.IGNORECASE,
)
_RENAMED_MTL = re.compile(r"(?P<id>.+)_MTL\.(txt|xml|json)", re.IGNORECASE)


def match_landsat_filename(path: str) -> FilenameMatch | None:
    # In the oldest ETM+ products, some band files start with L71 and the others with L72.
    name = re.sub(r"L72(?=\d{6}_\d{11})", "L71", get_base_name(path))
    id_match = _PRODUCT_ID_REGEX.search(name)
    if not id_match:
        if renamed := _RENAMED_MTL.fullmatch(name):
            return FilenameMatch("landsat", get_directory(path), renamed["id"], FileType.METADATA)
        return None
    tail = name[id_match.end() :]
    match = FilenameMatch("landsat", get_directory(path), id_match[0].upper(), FileType.ANCILLARY)
    if _MTL_TAIL.fullmatch(tail):
        return match._replace(file_type=FileType.METADATA)
    if tail.lower() == ".xml":
        return match._replace(file_type=FileType.MANIFEST)
    if _PER_BAND_ANCILLARY_TAIL.search(tail):
        return match
    if variant := parse_variant_name(name, _PRODUCT_ID, f"{_BAND_LAYER}|QA_PIXEL|PIXEL_?QA|BQA"):
        key = variant.layer.replace("PIXELQA", "PIXEL_QA")
        file_type = FileType.QUALITY if key in _QUALITY_LAYERS else FileType.BAND
        return match._replace(product_id=variant.variant_id, file_type=file_type, key=key)
    return match if _ANCILLARY_TAIL.fullmatch(tail) else None


def read_landsat(store: FileSystem, group: FileGroup, options: ReadOptions) -> SceneContents:
    band_files = find_variant_files(store, group, match_landsat_filename, FileType.BAND)
    is_level2 = any(key.startswith("SR") for key in band_files.values())
    mtl = _read_mtl(store, group, is_optional=is_level2)
    match_filename: FilenameMatcher = match_landsat_filename
    if mtl and not band_files:  # a renamed MTL file still lists the original names of the bands
        band_filename = mtl.get_text("FILE_NAME_BAND_4", "BAND4_FILE_NAME") or ""
        if match := match_landsat_filename(band_filename):
            match_filename = partial(_match_renamed_file, group.name, match.product_id)
            group = replace(group, name=match.product_id)
            band_files = find_variant_files(store, group, match_filename, FileType.BAND)
    id_match = _PRODUCT_ID_REGEX.search(group.name)
    product_id = (id_match[0] if id_match else group.name).upper()
    sensor = _identify_sensor(product_id, mtl)
    layer_types, rasters = {}, {}
    for band_name, (layer_type, path) in _select_band_files(product_id, sensor, band_files).items():
        if mtl and mtl.get_text(f"PRESENT_BAND_{band_name[1:]}") in ("M", "N"):
            log.info("%s: the metadata marks band %s as missing.", group.name, band_name)
            continue
        layer_types[band_name], rasters[band_name] = layer_type, Raster(store.get_location(path))
    date = find_date(mtl and mtl.get_text("DATE_ACQUIRED", "ACQUISITION_DATE"))
    date = date or _parse_product_date(product_id) or find_subset_date(group.name)
    is_collection1 = "_C01_" in product_id or any(
        "BAND" in key and ("_02_" not in product_id) for key in band_files.values()
    )

    def get_scaling(band_name: str) -> Scaling:
        if layer_type := layer_types[band_name]:
            scaling = get_level2_scaling(f"{layer_type}_{band_name}", mtl, is_collection1)
        elif mtl:
            scaling = compute_level1_scaling(band_name, sensor, mtl, date)
        else:
            converted = adapt_scaling(Scaling(units=TOA_REFLECTANCE), rasters[band_name])
            return converted if converted.source else Scaling()
        return adapt_scaling(scaling, rasters[band_name])

    fill = -9999 if is_collection1 and any(layer_types.values()) else 0
    layers = create_sensor_layers(store.get_label(group.label), rasters, sensor, get_scaling, fill)
    if not mtl and not layers[0].band.units:
        log.warning("%s has no MTL file, so its values remain digital numbers.", group.name)
    # Before the Collections, BQA had a different bit layout and unreliable cloud bits.
    is_collection = re.match(r"L[A-Z]?0\d[_.]", product_id)
    quality = _find_quality_bands(store, group, match_filename, options) if is_collection else []
    return SceneContents(layers, quality, date=date)


def _match_renamed_file(stem: str, product_id: str, path: str) -> FilenameMatch | None:
    """Match a file whose name has `stem` instead of `product_id`, or is unchanged."""
    name = get_base_name(path)
    if name.startswith(f"{stem}_") and product_id not in name:
        name = product_id + name.removeprefix(stem)
    return match_landsat_filename(name)


def _read_mtl(store: FileSystem, group: FileGroup, is_optional: bool) -> MtlFile | None:
    """Read the product's MTL file, in text format if there are several.

    If `is_optional`, a server's refusal is not an error: Level-2 has the same constants throughout.
    """
    paths = find_variant_files(store, group, match_landsat_filename, FileType.METADATA)
    if not paths:
        return None
    mtl_path = min(paths, key=lambda path: not get_base_name(path).lower().endswith(".txt"))
    store.files_read += [file for path in paths if (file := store.get_location(path).file)]
    try:
        content = store.read(mtl_path)
    except SceneError:
        if is_optional and is_remote(mtl_path):
            return None
        raise
    return MtlFile.from_bytes(store.get_label(mtl_path), content)


def _identify_sensor(product_id: str, mtl: MtlFile | None) -> Sensor:
    if mtl and mtl.get_text("SENSOR_ID") == "MSS":
        is_landsat_1_to_3 = (mtl.get_text("SPACECRAFT_ID") or "").endswith(("1", "2", "3"))
        return get_sensor("landsat1-mss" if is_landsat_1_to_3 else "landsat5-mss")
    if match := re.fullmatch(r"L0([4-9])\.002", product_id):
        return get_sensor(f"landsat{match[1]}")
    return find_sensor_in_filename(product_id) or get_sensor("landsat8")


def _select_band_files(
    product_id: str, sensor: Sensor, band_files: dict[str, str]
) -> dict[str, tuple[str, str]]:
    """Return (layer type, path) by band name, for the highest processing level in `band_files`.

    The layer type is "SR", "ST", "TOA", "BT", or "" for Level-1.
    """
    files = []
    for path, key in band_files.items():
        layer_type, number = re.findall(_BAND_LAYER, key)[0]
        if product_id[1].isdigit() and "_" in product_id and len(number) == 2:
            # Before 2012, B10 is band 1 and B61 is VCID 1.
            number = number[0] if number[1] == "0" else f"{number[0]}_VCID_{number[1]}"
        band_name = f"B{number.lstrip('0')}"
        if not layer_type and "_L2S" in product_id:  # renamed without SR_ or ST_
            sensor_band = sensor.bands.get(band_name)
            layer_type = "ST" if sensor_band and sensor_band.role == "thermal" else "SR"
        files.append((band_name, layer_type.replace("TA", "TOA"), path))
    for level in (("SR", "ST"), ("TOA", "BT")):
        if any(layer_type == level[0] for _, layer_type, _ in files):
            files = [file for file in files if file[1] in level]
            break
    return {band_name: (layer_type, path) for band_name, layer_type, path in files}


def _parse_product_date(product_id: str) -> str | None:
    if product_id[1:2].isdigit():  # before 2012
        return find_date(product_id[-8:])
    return find_date(product_id) if "_" in product_id else parse_ordinal_date(product_id[9:16])


def _find_quality_bands(
    store: FileSystem, group: FileGroup, match_filename: FilenameMatcher, options: ReadOptions
) -> list[QualityBand]:
    quality_files = find_variant_files(store, group, match_filename, FileType.QUALITY)
    paths = {key: path for path, key in quality_files.items()}
    for key in _QUALITY_LAYERS:
        if key in paths:
            return [QualityBand(Raster(store.get_location(paths[key])), key)]
    warn_missing_quality(group, options)
    return []
