"""Decide the sensor, band roles, scale and quality layers of one scene from a reader's evidence.

The rules that need only names are in `rsclass.bands`. This module adds the evidence of the files:
their names, their pixel size and their values.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE
from rsclass.bands.identification import SensorEvidence
from rsclass.bands.quality import find_quality_encoding, load_quality_encodings
from rsclass.bands.roles import apply_scaling_options, resolve_bands
from rsclass.bands.sensors import Sensor, contains_pattern, get_sensor
from rsclass.options import ReadOptions
from rsclass.scene.clouds import QualityBand
from rsclass.scene.contents import Layer, SceneContents
from rsclass.scene.products.common import Scaling, collect_sensor_evidence
from rsclass.scene.products.sentinel2_offset import infer_calibration
from rsclass.scene.products.variants import adapt_scaling

log = logging.getLogger("rsclass")

MAX_REFLECTANCE_OFFSET = 2
_MEDIAN_REFLECTANCE_RANGE = (-0.05, 1.3)


def resolve_contents(label: str, contents: SceneContents, options: ReadOptions) -> SceneContents:
    """Return `contents` with its final bands and quality bands."""
    evidence = SensorEvidence()
    if options.band_names or any(band.is_named and not band.role for band in contents.bands):
        evidence = collect_sensor_evidence(contents.layers[0].raster)
    contents = contents.with_bands(resolve_bands(label, contents.bands, options, evidence))
    contents = _apply_sensor_scaling(label, contents, options)
    if contents.quality:
        return contents
    return replace(contents, quality=find_quality_bands(label, contents.layers))


def _apply_sensor_scaling(
    label: str, contents: SceneContents, options: ReadOptions
) -> SceneContents:
    """Convert the bands to reflectance, if their sensor is known and they declare no scale."""
    layers = [
        layer for layer in contents.layers if layer.band.sensor and not layer.band.is_auxiliary
    ]
    has_scaling = any(layer.band.units or layer.band.scale != 1 for layer in layers)
    has_stored_units = options.scale or abs(options.offset or 0) > MAX_REFLECTANCE_OFFSET
    if not layers or has_scaling or has_stored_units:
        return contents
    header = layers[0].raster.header
    if header.dtypes[layers[0].index - 1].itemsize == 1:  # 8-bit bands are contrast-stretched
        return contents
    names = [
        layers[0].raster.location.name,
        *(layer.band.name for layer in contents.layers),
    ]
    scaling = _infer_scaling(label, get_sensor(layers[0].band.sensor or ""), layers, names, options)
    if scaling is None:
        return contents
    return contents.with_bands(
        [
            band
            if band.is_auxiliary or band.exclusion_reason
            else apply_scaling_options(
                replace(scaling.apply_to(band), is_scale_inferred=True), options
            )
            for band in contents.bands
        ]
    )


def _infer_scaling(
    label: str, sensor: Sensor, layers: Sequence[Layer], names: Sequence[str], options: ReadOptions
) -> Scaling | None:
    """Return the sensor's scaling, unless the stored values contradict it."""
    if sensor.name == "sentinel2":
        bands = {layer.band.key or "": (layer.raster, layer.index) for layer in layers}
        # A stack's date is no evidence of the offset: Earth Engine removes it from every date.
        calibration = infer_calibration(label, bands, None, options)
        is_level_1 = "B10" in bands or contains_pattern("(MSI)?L1C|TOA", names[0])
        is_level_2 = contains_pattern("((MSI)?L2A|SR|SCL|AOT)(?![a-z])", " ".join(names))
        units = TOA_REFLECTANCE if is_level_1 else SURFACE_REFLECTANCE if is_level_2 else None
        return calibration.get_scaling(next(iter(bands)), units)
    if not sensor.scaling:
        return None
    scale, offset, pattern = sensor.scaling.split()
    if not any(contains_pattern(pattern, name) for name in names):
        return None
    raster, index = layers[0].raster, layers[0].index
    source = f"the constants of {sensor.name}, which fit the pixels"
    scaling = Scaling(float(scale), float(offset), SURFACE_REFLECTANCE, source)
    scaling = adapt_scaling(scaling, raster, index)
    values = raster.sample_patches(index)
    values = values[(values > 0) & (values != raster.header.nodata[index - 1])]
    if not values.size:
        return scaling
    min_median, max_median = _MEDIAN_REFLECTANCE_RANGE
    median = np.median(values) * scaling.scale + scaling.offset
    return scaling if min_median <= median <= max_median else None


def find_quality_bands(label: str, layers: Sequence[Layer]) -> list[QualityBand]:
    """Return the layers that are named like a quality layer and that still contain its flags."""
    context = " ".join(f"{layer.band.sensor or ''} {layer.band.name}" for layer in layers)
    candidates = [
        (layer, encoding)
        for layer in layers
        if layer.band.role == "quality" and layer.index != layer.alpha_index
        if (encoding := find_quality_encoding(layer.band.name, context))
    ]
    if not candidates:
        return []
    encodings = load_quality_encodings()
    quality_bands: list[QualityBand] = []
    for layer, encoding in sorted(candidates, key=lambda pair: encodings[pair[1]].is_fallback):
        has_cloud_mask = any(encodings[band.encoding].cloud for band in quality_bands)
        if encodings[encoding].is_fallback and has_cloud_mask:
            break
        if _has_integer_values(layer):
            quality_bands.append(QualityBand(layer.raster, encoding, (layer.index,)))
        else:
            log.warning(
                "%s: %s has been scaled, averaged or interpolated, so it cannot mask cloud.",
                label,
                layer.band.name,
            )
    return quality_bands


def _has_integer_values(layer: Layer) -> bool:
    header = layer.raster.header
    is_lazy_array = header.driver == "array" and header.is_compressed
    if header.dtypes[layer.index - 1].kind != "f" or is_lazy_array:
        return True
    values = layer.raster.sample_patches(layer.index)
    return not (values[np.isfinite(values)] % 1).any()
