"""Convert Landsat's stored values to reflectance, radiance or temperature."""

import datetime
import math

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE
from rsclass.bands.sensors import Sensor, parse_band_key
from rsclass.errors import SceneError
from rsclass.io.paths import get_base_name
from rsclass.scene.products.common import Scaling, create_metadata_error
from rsclass.scene.products.mtl import MtlFile

_RADIANCE = "radiance"
_MIN_SUN_ELEVATION_SINE = 0.01
# Mean solar irradiance in W/(m² µm), for metadata that gives radiance only. The values for
# Landsat 7 are those that its Collection MTL files imply; the others are from Chander et al. 2009.
_MSS_IRRADIANCE = {"green": 1824, "red": 1570, "rededge2": 1249, "nir": 853.4}
_IRRADIANCE = {
    "landsat1-mss": _MSS_IRRADIANCE,
    "landsat5-mss": _MSS_IRRADIANCE,
    "landsat5": {
        "blue": 1983, "green": 1796, "red": 1536, "nir": 1031, "swir1": 220, "swir2": 83.44,
    },
    "landsat7": {
        "blue": 2036, "green": 1856, "red": 1525, "nir": 1071, "swir1": 221.6, "swir2": 81.36,
        "pan": 1319,
    },
}  # fmt: skip


def get_level2_scaling(key: str, mtl: MtlFile | None, is_collection1: bool) -> Scaling:
    """Return the scaling of a layer such as SR_B4, ST_B10, TOA_B4 or BT_B10."""
    layer_type, _, band_name = key.partition("_")
    units = {"SR": SURFACE_REFLECTANCE, "TOA": TOA_REFLECTANCE}.get(layer_type, "kelvin")
    if is_collection1:
        return Scaling(0.1 if units == "kelvin" else 1e-4, 0, units, "Collection 1's constants")
    if units == "kelvin":
        default = Scaling(0.00341802, 149, units, "Collection 2's constants")
        quantity, band_id = "TEMPERATURE", key
    else:
        default = Scaling(2.75e-5, -0.2, units, "Collection 2's constants")
        quantity, band_id = "REFLECTANCE", band_name[1:]
    if not mtl or not mtl.get_text(f"{quantity}_MULT_BAND_{band_id}", group_prefix="LEVEL2"):
        return default
    return Scaling(
        *_get_gain_and_bias(mtl, quantity, band_id, "LEVEL2"),
        default.units,
        get_base_name(mtl.label),
    )


def compute_level1_scaling(
    band_name: str, sensor: Sensor, mtl: MtlFile, date: str | None
) -> Scaling:
    """Scale to top-of-atmosphere reflectance, or to radiance at night and for thermal bands."""
    band_id, source = band_name[1:], get_base_name(mtl.label)
    sensor_band = sensor.bands.get(parse_band_key(band_name) or "")
    sun_sine = math.sin(math.radians(mtl.get_number("SUN_ELEVATION")))
    is_daytime = sun_sine > _MIN_SUN_ELEVATION_SINE
    group_prefix = (
        "LEVEL1" if mtl.get_text(f"RADIANCE_MULT_BAND_{band_id}", group_prefix="LEVEL1") else ""
    )
    if is_daytime and mtl.get_text(f"REFLECTANCE_MULT_BAND_{band_id}", group_prefix=group_prefix):
        gain, bias = _get_gain_and_bias(mtl, "REFLECTANCE", band_id, group_prefix)
        return Scaling(
            gain / sun_sine, bias / sun_sine, TOA_REFLECTANCE, f"{source}, over the sun's height"
        )
    if sensor_band is None or sensor_band.role == "thermal":
        try:
            return Scaling(*_compute_radiance_coefficients(mtl, band_id), _RADIANCE, source)
        except SceneError:  # Landsat 8 has a gain of 0 if its thermal sensor was off
            return Scaling()
    gain, bias = _compute_radiance_coefficients(mtl, band_id)
    irradiance = _IRRADIANCE.get(sensor.name, {}).get(sensor_band.role or "")
    if not is_daytime or not irradiance or not date:
        return Scaling(gain, bias, _RADIANCE, source)
    day_of_year = datetime.date.fromisoformat(date).timetuple().tm_yday
    sun_distance = 1 - 0.01672 * math.cos(math.radians(0.9856 * (day_of_year - 4)))  # in AU
    factor = math.pi * sun_distance**2 / (irradiance * sun_sine)
    source = f"radiance from {source}, over the sun's irradiance and height"
    return Scaling(gain * factor, bias * factor, TOA_REFLECTANCE, source)


def _get_gain_and_bias(
    mtl: MtlFile, quantity: str, band_id: str, group_prefix: str = ""
) -> tuple[float, float]:
    return (
        mtl.get_number(f"{quantity}_MULT_BAND_{band_id}", group_prefix, must_be_positive=True),
        mtl.get_number(f"{quantity}_ADD_BAND_{band_id}", group_prefix),
    )


def _compute_radiance_coefficients(mtl: MtlFile, band_id: str) -> tuple[float, float]:
    """Return the gain and the bias. Files from before 2012 state ranges of values instead."""
    legacy_id = band_id.replace("_VCID_", "")
    if not mtl.get_text(f"LMAX_BAND{legacy_id}"):
        return _get_gain_and_bias(mtl, "RADIANCE", band_id)
    min_radiance, max_radiance, min_stored, max_stored = (
        mtl.get_number(f"{key}_BAND{legacy_id}") for key in ("LMIN", "LMAX", "QCALMIN", "QCALMAX")
    )
    if max_radiance <= min_radiance or max_stored < min_stored + 1:
        raise create_metadata_error(mtl.label, f"the range of band {band_id} is empty")
    gain = (max_radiance - min_radiance) / (max_stored - min_stored)
    return gain, min_radiance - gain * min_stored
