"""Theia's Level-2A and Level-3A products of Sentinel-2 and Landsat 8, in the MUSCATE format."""

import re

from rsclass.bands.band import SURFACE_REFLECTANCE
from rsclass.bands.sensors import get_sensor
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.clouds import QualityBand
from rsclass.scene.contents import FileGroup, SceneContents
from rsclass.scene.dates import find_date
from rsclass.scene.filenames import FilenameMatch, FileType, get_directory
from rsclass.scene.products.common import Scaling, create_sensor_layers
from rsclass.scene.products.variants import (
    adapt_scaling,
    find_variant_files,
    parse_variant_name,
    warn_missing_quality,
)

_PRODUCT_ID = (
    r"(?:SENTINEL2[A-DX]|LANDSAT[89][\w-]*?)_\d{8}-\d{6}-\d{3}"
    r"_L[23]A_[\w-]+?_[CDH]_V\d+-\d+"
)
_PRODUCT_ID_REGEX = re.compile(_PRODUCT_ID, re.IGNORECASE)
# In order of precedence: corrected for slope, its monthly synthesis, and not corrected for slope.
_VERSIONS = ("FRE", "FRC", "SRE")
_LAYER = rf"(?:{'|'.join(_VERSIONS)})_B(?:8A|\d\d?)|CLM_(?:R[12]|XS)"
_ANCILLARY_TAIL = re.compile(r"_[A-Z][A-Z0-9]{2}_(R[12]|XS|ALL|B\d)")
_SUBDIRECTORY = re.compile(r"(^|[/\\])(MASKS|DATA)([/\\][^/\\]*_PVD_ALL)?$")
_SCALING = Scaling(1e-4, 0, SURFACE_REFLECTANCE, "Theia's constants")
_FILL = -10_000


def match_theia_filename(path: str) -> FilenameMatch | None:
    name = get_base_name(path)
    if not (id_match := _PRODUCT_ID_REGEX.search(name)):
        return None
    directory = _SUBDIRECTORY.sub("", get_directory(path))
    if variant := parse_variant_name(name, _PRODUCT_ID, _LAYER):
        file_type = FileType.QUALITY if variant.layer.startswith("CLM") else FileType.BAND
        return FilenameMatch("theia", directory, variant.variant_id, file_type, variant.layer)
    tail = name[id_match.end() :]
    if not _ANCILLARY_TAIL.match(tail):
        return None
    file_type = FileType.METADATA if tail == "_MTD_ALL.xml" else FileType.ANCILLARY
    return FilenameMatch("theia", directory, id_match[0], file_type)


def read_theia(store: FileSystem, group: FileGroup, options: ReadOptions) -> SceneContents:
    sensor = get_sensor("sentinel2" if "SENTINEL2" in group.name.upper() else "landsat8")
    band_files = find_variant_files(store, group, match_theia_filename, FileType.BAND)
    # A later version replaces an earlier one in the dictionary.
    rasters = {
        key[4:]: Raster(store.get_location(path))
        for version in reversed(_VERSIONS)
        for path, key in band_files.items()
        if key.startswith(version)
    }
    layers = create_sensor_layers(
        group.label, rasters, sensor, lambda name: adapt_scaling(_SCALING, rasters[name]), _FILL
    )
    mask_files = find_variant_files(
        store, group, match_theia_filename, FileType.QUALITY, subdirectory="MASKS"
    )
    # R1 has the 10 m grid, and R2 the 20 m grid.
    mask_paths = sorted(mask_files, key=mask_files.__getitem__)[:1]
    if not mask_paths and "_L2A_" in group.name:  # a Level-3A synthesis has no cloud mask
        warn_missing_quality(group, options)
    quality = [QualityBand(Raster(store.get_location(path)), "CLM") for path in mask_paths]
    return SceneContents(layers, quality, date=find_date(group.name))
