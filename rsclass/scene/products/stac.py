"""Read the scene that a STAC item describes."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rsclass.bands.band import Band, Evidence
from rsclass.bands.quality import find_quality_encoding, load_quality_encodings
from rsclass.bands.roles import (
    RoleHint,
    apply_role_hint,
    convert_to_nanometres,
    create_band,
    parse_role,
)
from rsclass.bands.sensors import get_sensor, parse_band_key
from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name
from rsclass.io.raster import Raster
from rsclass.limits import MAX_BANDS
from rsclass.options import ReadOptions
from rsclass.scene.clouds import QualityBand
from rsclass.scene.contents import FileGroup, Layer, SceneContents
from rsclass.scene.filenames import FileType, parse_resolution
from rsclass.scene.products.common import parse_number
from rsclass.scene.products.generic import read_raster
from rsclass.scene.products.planet import create_udm2_band, is_planet_product
from rsclass.scene.products.registry import PRODUCT_READERS, match_product_filename
from rsclass.scene.products.sentinel2 import parse_sentinel2_key, read_sentinel2_files
from rsclass.scene.products.stac_item import StacAsset, StacItem
from rsclass.scene.products.stac_locations import select_asset_locations
from rsclass.scene.products.variants import get_scene_name

_SOURCE = "the STAC item"
# The assets of these products retain their file names, so the product's reader can read them.
_DELEGATED_FAMILIES = ("landsat", "hls", "planet", "theia")


def read_stac_scene(store: FileSystem, group: FileGroup, options: ReadOptions) -> SceneContents:
    if group.sign_href:
        store = FileSystem(group.sign_href)
    if group.item_json:
        item = StacItem.from_document(store, group.paths[0], json.loads(group.item_json))
    else:
        item = StacItem.read(store, group.paths[0])
    item = select_asset_locations(store, item)
    if product := _find_product_group(store, item):
        return PRODUCT_READERS[product.family](store, product, options)
    images = item.images or [
        asset for asset in item.assets if asset.is_image and len(asset.bands) > 1
    ]
    if not images or len(images) > MAX_BANDS:
        raise SceneError(
            f"{item.label}: the item has {len(images) or 'no'} image assets; "
            f"expected 1 to {MAX_BANDS}. Check the item."
        )
    masks = {asset.key: mask for asset in images if (mask := _create_quality_band(store, asset))}
    images = [asset for asset in images if asset.key not in masks] or images
    quality = sorted(
        masks.values(), key=lambda mask: load_quality_encodings()[mask.encoding].is_fallback
    )[:1]
    if item.is_sentinel2 and (files := _list_sentinel2_files(item)):
        return read_sentinel2_files(store, item.label, files, options, item, other_quality=quality)
    assets = [asset for asset in images if _has_spectral_band(item, asset)]
    assets = assets or [asset for asset in images if asset.is_data] or images
    layers = [layer for asset in assets for layer in _read_layers(store, item, asset, options)]
    return SceneContents(layers, quality, date=item.date)


def _create_quality_band(store: FileSystem, asset: StacAsset) -> QualityBand | None:
    """Return the asset as a cloud mask if its key or its file name is that of a quality layer."""
    filename = get_base_name(asset.path)
    if "udm2" in asset.key.lower():
        return create_udm2_band(store, asset.path)
    encoding = find_quality_encoding(asset.key) or find_quality_encoding(filename)
    if encoding == "Fmask" and filename.startswith("ga_"):  # classes, whereas HLS has bits
        encoding = "oa_fmask"
    if encoding and load_quality_encodings()[encoding].cloud and len(asset.bands) == 1:
        return QualityBand(Raster(store.get_location(asset.path)), encoding)
    return None


def _has_spectral_band(item: StacItem, asset: StacAsset) -> bool:
    bands = (_create_asset_band(item, asset, fields, len(asset.bands)) for fields in asset.bands)
    return any(band.wavelength or band.role not in (None, "quality") for band in bands)


def _find_product_group(store: FileSystem, item: StacItem) -> FileGroup | None:
    matches = {
        asset.path: match for asset in item.assets if (match := match_product_filename(asset.path))
    }
    for match in matches.values():
        has_bands = match.family in _DELEGATED_FAMILIES and match.file_type is FileType.BAND
        if has_bands or match.family == "eopf":
            paths = tuple(
                path for path, other in matches.items() if other.product_id in match.product_id
            )
            name = get_scene_name(match)
            group = FileGroup(match.family, name, paths, match.directory, is_discovered=True)
            if match.family != "planet" or is_planet_product(store, group):
                return group
    return None


def _list_sentinel2_files(item: StacItem) -> list[tuple[str, str]]:
    """Return (band key, path) for one asset of each band and resolution."""
    paths: dict[tuple[str, int], str] = {}
    # Earth Search lists each band as a COG and as JPEG 2000. The COG takes precedence,
    # and so do the terrain-corrected bands (nbart) of Digital Earth Australia.
    for asset in sorted(
        item.images, key=lambda asset: (asset.key.endswith("jp2"), "nbart" not in asset.key)
    ):
        key = _identify_sentinel2_band(asset)
        is_duplicate = asset.key.endswith("jp2") and any(key == other_key for other_key, _ in paths)
        if key and len(asset.bands) == 1 and not is_duplicate:
            paths.setdefault((key, parse_resolution(asset.path)), asset.path)
    files = [(key, path) for (key, _), path in paths.items()]
    return files if any(key != "SCL" for key, _ in files) else []


def _identify_sentinel2_band(asset: StacAsset) -> str | None:
    """Return the band key. The asset's key is the weakest evidence: swir_2 may be B11 or B12."""
    filename, fields = get_base_name(asset.path), asset.bands[0]
    if "SCL" in (find_quality_encoding(asset.key), find_quality_encoding(filename)):
        return "SCL"
    if key := parse_band_key(filename) or parse_band_key(str(fields.get("name", ""))):
        return key
    with suppress(TypeError, ValueError, OverflowError):
        if wavelength := convert_to_nanometres(float(fields.get("center_wavelength", 0))):
            bands = get_sensor("sentinel2").bands.values()
            return min(bands, key=lambda band: abs(band.wavelength - wavelength)).key
    names = (str(fields.get("common_name", "")), asset.key, filename)
    return next(filter(None, map(parse_sentinel2_key, names)), None)


def _read_layers(
    store: FileSystem, item: StacItem, asset: StacAsset, options: ReadOptions
) -> Iterator[Layer]:
    """Yield the asset's layers, with the item's metadata overriding that of the file."""
    layers = read_raster(Raster(store.get_location(asset.path)), options).layers
    band_fields = item.get_band_fields(asset, len(layers))
    if band_fields is None:
        yield from layers
        return
    for layer, fields in zip(layers, band_fields):
        asset_band = _create_asset_band(item, asset, fields, len(layers))
        band = layer.band
        if asset_band.role or asset_band.wavelength or len(layers) == 1:
            band = asset_band.with_scaling_from(band)
        if "scale" in fields or "offset" in fields:
            band = replace(
                band,
                scale=parse_number(
                    item.label, "scale", fields.get("scale", 1), must_be_positive=True
                ),
                offset=parse_number(item.label, "offset", fields.get("offset", 0)),
                scale_source=_SOURCE,
            )
        nodata = fields.get("nodata")
        fill = nodata if isinstance(nodata, int | float) and abs(nodata) < 1e30 else None
        yield replace(layer, band=band, fill=fill)


def _create_asset_band(
    item: StacItem, asset: StacAsset, fields: dict[str, Any], band_count: int
) -> Band:
    name = asset.key if band_count == 1 else fields.get("name") or fields.get("common_name")
    band = create_band(str(name or "")[:100], 0, _SOURCE)
    if fields.get("center_wavelength") is not None:
        wavelength = parse_number(item.label, "center_wavelength", fields["center_wavelength"])
        band = replace(band, wavelength=convert_to_nanometres(wavelength))
        if band.wavelength and not band.is_auxiliary:  # it outranks a word in the asset's key
            band = band.without_role()
    if role := parse_role(str(fields.get("common_name", ""))):
        band = apply_role_hint(band, RoleHint(role, Evidence.CATALOGUE, _SOURCE))
    return band
