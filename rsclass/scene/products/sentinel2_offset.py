"""Determine the conversion of a Sentinel-2 product's stored values to reflectance.

Processing baseline 04.00 added 1000 to the stored values. That offset must be removed exactly once,
and some distributors have removed it already.
"""

import logging
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rsclass.bands.sensors import get_sensor
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.dates import find_date
from rsclass.scene.products.common import Scaling, create_metadata_error, parse_number, parse_xml
from rsclass.scene.products.sentinel2_pixels import PixelEvidence
from rsclass.scene.products.stac_item import StacItem
from rsclass.scene.products.variants import is_scaled_already

log = logging.getLogger("rsclass")

_BAND_KEYS = list(get_sensor("sentinel2").bands)  # indexed by the metadata's band_id
_BASELINE_OFFSET = -1000
_BASELINE_START_DATE = "2022-01-25"
_BASELINE_IN_NAME = re.compile(r"_N(\d\d)\d\d_")
# Copernicus Browser and EO Browser remove the offset, and store a reflectance of 1 as 65535.
_BROWSER_FILENAME = re.compile(r"Sentinel-2_L(1C|2A)_B\w\w_\(Raw\)", re.IGNORECASE)
_FULL_RANGE = 65535
_EARTH_ENGINE_FILENAME = re.compile(r"\d{8}T\d{6}_\d{8}T\d{6}_T\d\d[A-Z]{3}|(?i:harmonized)")
_REPROCESSED_FILENAME = re.compile(r"ga_s2[a-d]m_nbar")  # reflectance without the offset


class Sentinel2Calibration(NamedTuple):
    """Reflectance is (stored value + offset) / quantification."""

    source: str
    offsets: Mapping[str, float] = {}  # by band key; the default is 0
    quantification: float = 10_000
    level: str = ""  # "1C" or "2A" if it is known
    date: str | None = None

    @classmethod
    def from_offset(cls, source: str, offset: float) -> "Sentinel2Calibration":
        return cls(source, dict.fromkeys(_BAND_KEYS, offset))

    @classmethod
    def from_scaling(cls, source: str, scale: float, offset: float) -> "Sentinel2Calibration":
        return cls.from_offset(source, offset / scale)._replace(quantification=1 / scale)

    def get_scaling(self, key: str, units: str | None) -> Scaling:
        offset = self.offsets.get(key, 0)
        return Scaling(1 / self.quantification, offset / self.quantification, units, self.source)

    @classmethod
    def from_xml(cls, label: str, content: bytes) -> "Sentinel2Calibration":
        """Parse MTD_MSIL1C.xml or MTD_MSIL2A.xml."""
        root = parse_xml(label, content)
        level = "2A" if "2A" in root.tag else "1C"
        offsets = {}
        for element in root.iter("BOA_ADD_OFFSET" if level == "2A" else "RADIO_ADD_OFFSET"):
            band_id = parse_number(label, "band_id", element.get("band_id"))
            if band_id not in range(len(_BAND_KEYS)):
                raise create_metadata_error(
                    label, f"band_id is {band_id:g}; expected 0 to {len(_BAND_KEYS) - 1}"
                )
            offsets[_BAND_KEYS[int(band_id)]] = parse_number(label, element.tag, element.text)
        tags = ("BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE")
        text = next(filter(None, (root.findtext(f".//{tag}") for tag in tags)), None)
        quantification = parse_number(label, "QUANTIFICATION_VALUE", text, must_be_positive=True)
        date = find_date(root.findtext(".//PRODUCT_START_TIME"))
        return cls(get_base_name(label), offsets, quantification, level, date)


def determine_calibration(
    store: FileSystem,
    label: str,
    rasters: Mapping[str, Raster],
    options: ReadOptions,
    item: StacItem | None,
    xml_path: str | None,
    date: str | None,
) -> Sentinel2Calibration:
    """Return the calibration of band files. `rasters` is keyed by band key, such as "B4"."""
    if not rasters:
        return Sentinel2Calibration("")
    declared = None
    if xml_path:
        declared = Sentinel2Calibration.from_xml(store.get_label(xml_path), store.read(xml_path))
    first_raster = next(iter(rasters.values()))
    # Only ESA's metadata is reliable. Other distributors copy it after changing the pixels.
    is_esa_metadata = xml_path and not xml_path.endswith("product_metadata.xml")
    if declared and is_esa_metadata and not is_scaled_already(first_raster):
        return declared
    if item:
        declared = _read_item_calibration(store, item, first_raster, declared)
    bands = {key: (raster, 1) for key, raster in rasters.items()}
    return infer_calibration(label, bands, date, options, declared)


def infer_calibration(
    label: str,
    bands: Mapping[str, tuple[Raster, int]],
    date: str | None,
    options: ReadOptions,
    declared: Sentinel2Calibration | None = None,
) -> Sentinel2Calibration:
    """Rank the evidence: metadata, then the processing baseline or the date, then the pixels.

    Pixels that are too dark to contain the offset overrule all other evidence for it. `bands` has
    (raster, 1-based index) by band key.
    """
    raster, index = next(iter(bands.values()))
    if is_scaled_already(raster, index):
        return Sentinel2Calibration("the pixels, which are already reflectance", quantification=1)
    pixels = PixelEvidence(bands)
    too_dark = "the pixels, which are too dark to hold the offset"
    declared = declared or _read_file_calibration(raster, index)
    if declared:
        has_offset = any(declared.offsets.values()) and options.offset is None
        if has_offset and pixels.contradicts_declared_offset():
            return declared._replace(source=too_dark, offsets={})
        return declared
    if _BROWSER_FILENAME.search(raster.location.name):
        is_16_bit = raster.header.dtypes[index - 1] == np.uint16
        quantification = _FULL_RANGE if is_16_bit else 10_000
        return Sentinel2Calibration("Copernicus Browser's constants", {}, quantification)
    if pixels.exceeds_reflectance_range():
        return Sentinel2Calibration("the pixels, which span 16 bits", {}, _FULL_RANGE)
    if options.offset is not None or pixels.excludes_offset():
        return Sentinel2Calibration(too_dark)
    if pixels.shows_offset():
        source = "the pixels, in which water or vegetation is 0.1 too bright"
        return Sentinel2Calibration.from_offset(source, _BASELINE_OFFSET)
    if _EARTH_ENGINE_FILENAME.search(raster.location.name):
        return Sentinel2Calibration("Earth Engine's harmonised collections")
    has_offset = (date or "") >= _BASELINE_START_DATE
    if has_offset or not date:
        log.warning(
            "%s has no metadata, and its pixels are assumed to %s the offset of baseline 04.00. "
            "If that is wrong, specify --offset %s.",
            label,
            *(("include", "0") if has_offset else ("exclude", "-0.1")),
        )
    source = f"the date, {date}" if date else "Sentinel-2's constants"
    return Sentinel2Calibration.from_offset(source, _BASELINE_OFFSET if has_offset else 0)


def _read_item_calibration(
    store: FileSystem, item: StacItem, raster: Raster, declared: Sentinel2Calibration | None
) -> Sentinel2Calibration | None:
    """Try the distributor's flag, `declared`, the raster's asset and the processing baseline."""
    asset = next(
        (
            asset
            for asset in item.assets
            if store.get_location(asset.path).path == raster.location.path
        ),
        None,
    )
    # The flag describes the distributor's COGs. Its JPEG 2000 assets are ESA's unchanged files.
    if not (asset and asset.is_jpeg2000) and any(
        item.properties.get(f"{prefix}:boa_offset_applied") is True
        for prefix in ("earthsearch", "sentinel")
    ):
        return Sentinel2Calibration("the STAC item, which says that the offset is already removed")
    if declared:
        return declared
    scaling = asset.bands[0] if asset else {}
    if "offset" in scaling:
        scale = parse_number(item.label, "scale", scaling.get("scale", 1e-4), must_be_positive=True)
        offset = parse_number(item.label, "offset", scaling["offset"])
        return Sentinel2Calibration.from_scaling("the STAC item", scale, offset)
    baseline = re.match(
        r"(\d\d)\.\d\d", item.get_text("s2:processing_baseline", "processing:version")
    )
    return _read_file_calibration(raster, 1) or _create_baseline_calibration(
        baseline or _BASELINE_IN_NAME.search(item.get_text("s2:product_uri", "id"))
    )


def _read_file_calibration(raster: Raster, index: int) -> Sentinel2Calibration | None:
    """Try the raster's tags, and the processing baseline in its path."""
    band = raster.header.bands[index - 1]
    if band.scale_source and band.scale > 0:
        return Sentinel2Calibration.from_scaling("the file's tags", band.scale, band.offset)
    if _REPROCESSED_FILENAME.search(raster.location.name):
        return Sentinel2Calibration("Digital Earth Australia's constants")
    matches = list(_BASELINE_IN_NAME.finditer(raster.location.path))
    return _create_baseline_calibration(matches[-1] if matches else None)


def _create_baseline_calibration(match: re.Match[str] | None) -> Sentinel2Calibration | None:
    """`match` has the major version of the processing baseline in group 1."""
    if not match:
        return None
    offset = _BASELINE_OFFSET if int(match[1]) >= 4 else 0
    return Sentinel2Calibration.from_offset(f"processing baseline {match[0].strip('_')}", offset)
