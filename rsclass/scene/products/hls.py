"""Harmonized Landsat and Sentinel-2 (HLS), version 2, as NASA and its subsetters name it."""

import re

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE
from rsclass.bands.sensors import get_sensor, parse_band_key
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.clouds import QualityBand
from rsclass.scene.contents import FileGroup, SceneContents
from rsclass.scene.dates import parse_ordinal_date
from rsclass.scene.filenames import FilenameMatch, FileType, get_directory
from rsclass.scene.products.common import Scaling, create_sensor_layers
from rsclass.scene.products.variants import (
    adapt_scaling,
    find_subset_date,
    find_variant_files,
    parse_variant_name,
    warn_missing_quality,
)

_PRODUCT_ID = r"HLS\.[LS]30\.T\w{5}\.\d{7}(?:T\d{6})?\.v2\.\d|HLS[LS]30\.0[02][02]"  # or AppEEARS
_PRODUCT_ID_REGEX = re.compile(_PRODUCT_ID, re.IGNORECASE)
# The band names of NASA's HLS SuPER subsetter, as the keys of (L30, S30).
_KEYS_BY_LAYER = {
    "COASTAL-AEROSOL": ("B01", "B01"),
    "BLUE": ("B02", "B02"),
    "GREEN": ("B03", "B03"),
    "RED-EDGE1": ("", "B05"),
    "RED-EDGE2": ("", "B06"),
    "RED-EDGE3": ("", "B07"),
    "RED": ("B04", "B04"),
    "NIR-BROAD": ("", "B08"),
    "NIR1": ("B05", "B8A"),
    "NIR": ("B05", "B8A"),
    "WATER-VAPOR": ("", "B09"),
    "CIRRUS": ("B09", "B10"),
    "SWIR1": ("B06", "B11"),
    "SWIR2": ("B07", "B12"),
    "TIR1": ("B10", ""),
    "TIR2": ("B11", ""),
}
_LAYER = "|".join(["Fmask", r"B(?:8A|\d\d?)", "[SV][AZ]A", *_KEYS_BY_LAYER])
_SCALE_SOURCE = "HLS's constants"
_DEFAULT_SCALING = Scaling(1e-4, 0, SURFACE_REFLECTANCE, _SCALE_SOURCE)
_SCALING_BY_ROLE: dict[str | None, Scaling] = {
    "thermal": Scaling(0.01, 0, "celsius", _SCALE_SOURCE),
    "cirrus": Scaling(1e-4, 0, TOA_REFLECTANCE, _SCALE_SOURCE),
    "watervapour": Scaling(1e-4, 0, TOA_REFLECTANCE, _SCALE_SOURCE),
}


def match_hls_filename(path: str) -> FilenameMatch | None:
    name = get_base_name(path)
    if not (id_match := _PRODUCT_ID_REGEX.search(name)):
        return None
    match = FilenameMatch("hls", get_directory(path), id_match[0], FileType.ANCILLARY)
    if not (variant := parse_variant_name(name, _PRODUCT_ID, _LAYER)):
        # Any other raster may be a stack of the bands.
        return match if name.lower().endswith((".xml", ".jpg", ".png")) else None
    match = match._replace(product_id=variant.variant_id)
    if variant.layer == "FMASK":
        return match._replace(file_type=FileType.QUALITY, key="Fmask")
    if variant.layer in _KEYS_BY_LAYER:
        key = _KEYS_BY_LAYER[variant.layer]["S30" in variant.product_id[:7]]
    else:
        key = variant.layer if variant.layer.startswith("B") else ""
    return match._replace(file_type=FileType.BAND, key=key) if key else match


def read_hls(store: FileSystem, group: FileGroup, options: ReadOptions) -> SceneContents:
    sensor = get_sensor(re.findall(r"HLS\.?([LS]30)", group.name, re.IGNORECASE)[0])
    band_files = find_variant_files(store, group, match_hls_filename, FileType.BAND)
    rasters = {key: Raster(store.get_location(path)) for path, key in band_files.items()}

    def get_scaling(band_name: str) -> Scaling:
        sensor_band = sensor.bands.get(parse_band_key(band_name) or "")
        scaling = _SCALING_BY_ROLE.get(sensor_band.role if sensor_band else None, _DEFAULT_SCALING)
        return adapt_scaling(scaling, rasters[band_name])

    layers = create_sensor_layers(group.label, rasters, sensor, get_scaling, fill=-9999)
    mask_paths = list(find_variant_files(store, group, match_hls_filename, FileType.QUALITY))
    if not mask_paths:
        warn_missing_quality(group, options)
    timestamp = re.search(r"\.T\w{5}\.(\d{7})", group.name, re.IGNORECASE)
    return SceneContents(
        layers,
        [QualityBand(Raster(store.get_location(path)), "Fmask") for path in mask_paths[:1]],
        date=parse_ordinal_date(timestamp[1]) if timestamp else find_subset_date(group.name),
    )
