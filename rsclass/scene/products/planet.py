"""Planet's analytic scenes, ortho tiles and composites, as its order system delivers them."""

import os
import re

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE, Evidence
from rsclass.bands.roles import apply_sensor_hint
from rsclass.bands.sensors import get_sensor
from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.clouds import QualityBand
from rsclass.scene.contents import FileGroup, Layer, SceneContents
from rsclass.scene.dates import find_date
from rsclass.scene.filenames import FilenameMatch, FileType, get_directory, match_band_filename
from rsclass.scene.products.common import (
    Scaling,
    exclude_non_default_bands,
    parse_number,
    parse_xml,
)
from rsclass.scene.products.generic import read_raster
from rsclass.scene.products.variants import adapt_scaling, find_variant_files, warn_missing_quality

_FILENAME = re.compile(
    r"(?P<id>.*\d{8}_\d{6}_\w+?_[13]B(?=_(Analytic|udm))"  # PlanetScope scenes
    r"|.*\d{8}_\d{6}_ss\w+?(?=_(analytic|udm))"  # SkySat
    r"|.*\d+_\d{7}_\d{4}-\d\d-\d\d_[^\W_]+(?=_(BGR|udm))"  # ortho tiles
    r"|.*composite)"
    # The asset's name, and those of the order's tools.
    r"(?P<asset>(_(AnalyticMS|analytic|BGRE?N|SR|DN|8b|udm2?|metadata|harmonized|toar|clip"
    r"|reproject|file_format|coreg))*)(?P<suffix>[\W_].*)?\.(?P<extension>tiff?|xml)",
    re.IGNORECASE,
)
# A fast test that precedes _FILENAME.
_KEYWORD = re.compile("analytic|udm|bgr|composite", re.IGNORECASE)
# In the usable data mask (UDM2). The ground is visible through the light haze of band 4.
_SHADOW_HEAVY_HAZE_AND_CLOUD_BANDS = (3, 5, 6)
_SCALE_SOURCE = "Planet's constants"


def match_planet_filename(path: str) -> FilenameMatch | None:
    name = get_base_name(path)
    if not (match := _KEYWORD.search(name) and _FILENAME.fullmatch(name)):
        return None
    asset, suffix = match["asset"].lower(), match["suffix"] or ""
    if _is_composite(match["id"]) and (suffix or match_band_filename(path)):
        return None
    if match["extension"].lower() == "xml":
        file_type = FileType.METADATA if "_metadata" in asset else FileType.ANCILLARY
        suffix = ""
    elif "_udm" in asset:
        file_type = FileType.QUALITY if "_udm2" in asset else FileType.ANCILLARY
    else:
        file_type = FileType.BAND
    return FilenameMatch("planet", get_directory(path), match["id"] + suffix, file_type, key=name)


def is_planet_product(store: FileSystem, group: FileGroup) -> bool:
    """Return False for a composite without Planet's files: anyone may name a raster so."""
    if not _is_composite(group.name) or any("_udm" in get_base_name(path) for path in group.paths):
        return True
    stem, _, tail = group.paths[0].rpartition("composite")
    return any(store.exists(f"{stem}composite_{name}") for name in (f"udm2{tail}", "metadata.json"))


def read_planet(store: FileSystem, group: FileGroup, options: ReadOptions) -> SceneContents:
    filenames = find_variant_files(store, group, match_planet_filename, FileType.BAND)
    if not filenames:
        raise SceneError(
            f"{group.label}: the product has only metadata. Download the AnalyticMS file."
        )
    # An order can contain several versions of a scene: prefer surface reflectance, then 8 bands.
    path = max(filenames, key=lambda path: ("_SR" in filenames[path], "_8b" in filenames[path]))
    raster, sensor = Raster(store.get_location(path)), get_sensor("planetscope")
    mask_paths = list(find_variant_files(store, group, match_planet_filename, FileType.QUALITY))
    quality = [create_udm2_band(store, mask_path) for mask_path in mask_paths[:1]]
    if not quality:
        warn_missing_quality(group, options)
    band_count, date = len(raster.header.bands), find_date(group.name)
    if band_count not in (4, 5, 8) or raster.header.dtypes[0].itemsize == 1:  # a derived image
        return SceneContents(read_raster(raster, options).layers, quality, date=date)
    scalings = _read_scalings(store, group, path, band_count)
    bands = [
        adapt_scaling(scaling, raster, band.number).apply_to(
            apply_sensor_hint(band, sensor, Evidence.PRODUCT, "file name", key)
        )
        for band, key, scaling in zip(raster.header.bands, sensor.layouts[band_count], scalings)
    ]
    layers = [
        Layer(band, raster, band.number, fill=0)
        for band in exclude_non_default_bands(bands, sensor)
    ]
    return SceneContents(layers, quality, date=date)


def create_udm2_band(store: FileSystem, path: str) -> QualityBand:
    return QualityBand(Raster(store.get_location(path)), "UDM2", _SHADOW_HEAVY_HAZE_AND_CLOUD_BANDS)


def _is_composite(product_id: str) -> bool:
    return product_id.lower().endswith("composite")


def _read_scalings(
    store: FileSystem, group: FileGroup, path: str, band_count: int
) -> list[Scaling]:
    filename = get_base_name(path).lower()
    if "_toar" in filename:
        return [Scaling(1e-4, 0, TOA_REFLECTANCE, _SCALE_SOURCE)] * band_count
    if "_sr" in filename or (_is_composite(group.name) and not _is_radiance_order(store, path)):
        return [Scaling(1e-4, 0, SURFACE_REFLECTANCE, _SCALE_SOURCE)] * band_count
    metadata_files = find_variant_files(store, group, match_planet_filename, FileType.METADATA)
    for metadata_path, metadata_name in metadata_files.items():
        label = store.get_label(metadata_path)
        elements = list(parse_xml(label, store.read(metadata_path)).iter("reflectanceCoefficient"))
        if len(elements) == band_count:
            gains = (
                parse_number(label, element.tag, element.text, must_be_positive=True)
                for element in elements
            )
            return [Scaling(gain, 0, TOA_REFLECTANCE, metadata_name) for gain in gains]
    return [Scaling(0.01, 0, "radiance", _SCALE_SOURCE)] * band_count


def _is_radiance_order(store: FileSystem, path: str) -> bool:
    """Return whether the order's manifest lists analytic assets, but no surface reflectance."""
    manifest_path = store.join_path(os.path.dirname(path), "manifest.json")
    if not store.exists(manifest_path):
        return False
    asset_types = re.findall(
        rb'"planet/asset_type":\s*"(\w*analytic\w*)', store.read(manifest_path)
    )
    return bool(asset_types) and not any(name.endswith(b"_sr") for name in asset_types)
