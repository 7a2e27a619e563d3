"""Rasters of no known product: a multi-band file, one file per band, or NetCDF/HDF variables."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rasterio.crs import CRS
from rasterio.errors import CRSError

from rsclass.bands.band import COLOUR_TAG_SOURCE, Band, Evidence
from rsclass.bands.names import parse_role
from rsclass.bands.roles import RoleHint, apply_role_hint, apply_sensor_hint, create_band
from rsclass.bands.sensors import contains_pattern, load_sensors, parse_band_key
from rsclass.errors import SceneError
from rsclass.io.metadata import ACQUISITION_TIME_TAG, SATELLITE_TAG
from rsclass.io.paths import Location
from rsclass.io.raster import Raster
from rsclass.limits import MAX_BANDS
from rsclass.options import ReadOptions
from rsclass.scene.contents import Layer, SceneContents
from rsclass.scene.dates import find_date
from rsclass.scene.products.common import find_mask_index

_MIN_OPAQUE_FRACTION = 0.75  # of the non-zero values of an alpha band


def read_raster(raster: Raster, options: ReadOptions) -> SceneContents:
    header = raster.header
    if not header.bands:
        return _read_variables(raster, options)
    if "palette" in header.colour_interpretations and len(header.bands) == 1:
        raise SceneError(
            f"{raster.label}: it has a colour table, so its values are class codes, not "
            "measurements. Specify the imagery that it was derived from, or convert a paletted "
            "image with gdal_translate -expand rgb."
        )
    bands, alpha_index = list(header.bands), _find_alpha_index(raster, options)
    if alpha_index:
        alpha_band = create_band("alpha", alpha_index, "colour interpretation")
        bands[alpha_index - 1] = replace(alpha_band, exclusion_reason="it masks the others")
    if not any(band.role or band.wavelength for band in header.bands):
        bands = _apply_delivery_order(raster, bands) or _apply_colour_tags(
            raster, bands, alpha_index
        )
    layers = [Layer(band, raster, band.number, alpha_index=alpha_index) for band in bands]
    return SceneContents(layers, date=find_date(header.tags.get(ACQUISITION_TIME_TAG)))


def _apply_delivery_order(raster: Raster, bands: list[Band]) -> list[Band]:
    """Return the bands with the roles of the vendor's band order, or [] for other file names."""
    image_bands = [band for band in bands if not band.role]
    if any(band.is_named and parse_band_key(band.name) for band in image_bands):
        return []
    names = raster.location.name, raster.header.tags.get(SATELLITE_TAG, "")
    for sensor in load_sensors():
        layout = sensor.layouts.get(len(image_bands)) if sensor.delivery_pattern else None
        if layout and any(contains_pattern(sensor.delivery_pattern, name) for name in names):
            keys = dict(zip(image_bands, layout))
            source = "the vendor's file name"
            return [
                apply_sensor_hint(band, sensor, Evidence.CHANNEL_ORDER, source, keys[band])
                if band in keys
                else band
                for band in bands
            ]
    return []


def _apply_colour_tags(raster: Raster, bands: list[Band], alpha_index: int | None) -> list[Band]:
    """Apply the colour interpretation, unless it is a writer's default."""
    colours = raster.header.colour_interpretations
    roles = [parse_role(colour) for colour in colours]
    # Writers tag the first three of any bands as RGB, and a fourth 8-bit band as alpha.
    has_untagged_band = any(
        role in (None, "quality") and band.number != alpha_index and not band.is_named
        for band, role in zip(bands, roles)
    )
    if has_untagged_band and colours[:3] == ("red", "green", "blue"):
        cause = "writers tag the first three of any bands as red, green and blue"
        return [band if band.role else replace(band, role_source=cause) for band in bands]
    return [
        apply_role_hint(band, RoleHint(role, Evidence.CHANNEL_ORDER, COLOUR_TAG_SOURCE))
        if role not in (None, "quality") and not (band.is_named and parse_band_key(band.name))
        else band
        for band, role in zip(bands, roles)
    ]


def _find_alpha_index(raster: Raster, options: ReadOptions) -> int | None:
    """Return the 1-based index of the band tagged as alpha, unless it contains measurements."""
    header = raster.header
    if "alpha" not in header.colour_interpretations[1:]:
        return None
    index = header.colour_interpretations.index("alpha") + 1
    names = options.band_names or ()
    role = parse_role(names[index - 1]) if len(names) >= index else header.bands[index - 1].role
    if role or str(index) in map(str, options.bands or ()):
        return index if role == "quality" else None
    values = raster.sample_patches(index)
    non_zero = values[values != 0]
    is_opaque = np.isin(non_zero, (255, 65535)).sum() >= _MIN_OPAQUE_FRACTION * non_zero.size
    return index if is_opaque or (non_zero == 1).all() else None


def read_band_files(rasters: Sequence[Raster], names: Sequence[str] | None = None) -> SceneContents:
    """Read one band from each raster. `names` defaults to the stems of the files.

    A band's description replaces its name if only the description contains a role or a band key.
    """
    layers = []
    for index, raster in enumerate(rasters):
        mask_index = find_mask_index(raster)
        if len(raster.header.bands) != 1 and not mask_index:
            raise SceneError(
                f"{raster.label}: it has {len(raster.header.bands)} bands; expected 1, as in the "
                "other band files. Specify it alone, or join the files with --stack."
            )
        stored_band = read_raster(raster, ReadOptions()).layers[0].band
        name = names[index] if names else os.path.splitext(raster.location.name)[0]
        band = create_band(name, index + 1, "file name")
        has_key = parse_band_key(name) or not stored_band.is_named
        if not band.role and (
            stored_band.role or (not has_key and parse_band_key(stored_band.name))
        ):
            band = create_band(stored_band.name, index + 1, "description")
        band = replace(band, wavelength=stored_band.wavelength, units=stored_band.units)
        layers.append(Layer(band.with_scaling_from(stored_band), raster, alpha_index=mask_index))
    return SceneContents(layers)


def _read_variables(container: Raster, options: ReadOptions) -> SceneContents:
    """Read the NetCDF or HDF variables that are named like bands or are listed in --bands."""
    paths = {re.split(r'[:/"]', path.rstrip('"'))[-1]: path for path in container.header.variables}
    if not paths:
        raise SceneError(f"{container.label}: it contains no raster bands; expected an image.")
    requested_names = {str(name).lower() for name in options.bands or ()}
    names = [
        name
        for name in paths
        if parse_role(name) or parse_band_key(name) or name.lower() in requested_names
    ]
    if not (1 if requested_names else 2) <= len(names) <= MAX_BANDS:
        raise SceneError(
            f"{container.label}: its variables ({', '.join(list(paths)[:20])}) are not named like "
            f"the bands of one image. Select variables "
            f"with --bands, as in --bands {next(iter(paths))}."
        )
    rasters = []
    for name in names:
        raster = Raster(Location(paths[name], f"{container.label}:{name}", container.location.file))
        _apply_crs_attribute(raster)
        if len(raster.header.bands) > 1:
            raise SceneError(
                f"{raster.label}: it has {len(raster.header.bands)} dates or levels; expected 1. "
                f"Select one with xarray, or specify NETCDF:FILE:{name} to use them all as bands."
            )
        rasters.append(raster)
    contents = read_band_files(rasters, names)
    return contents.with_bands(
        [
            replace(band, role_source="variable name") if band.role else band
            for band in contents.bands
        ]
    )


def _apply_crs_attribute(variable: Raster) -> None:
    """Set a missing CRS from the `crs` attribute, which xarray users write and GDAL ignores."""
    header = variable.header
    crs_texts = [text for key, text in header.tags.items() if key.lower().endswith("#crs")]
    if header.grid.crs or header.grid.transform is None or not crs_texts:
        return
    match = re.fullmatch(r"(?:\+init=)?(?:epsg:)?(\d+)", crs_texts[0], re.IGNORECASE)
    try:
        crs = CRS.from_epsg(int(match[1])) if match else None
    except CRSError:
        return
    variable.override_grid(replace(header.grid, crs=crs))
