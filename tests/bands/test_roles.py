import pytest
import rasterio

from rsclass.bands.identification import SensorEvidence
from rsclass.bands.names import parse_role
from rsclass.bands.roles import create_band, resolve_bands
from rsclass.bands.selection import select_bands
from rsclass.bands.sensors import load_sensors
from rsclass.errors import OptionError, SceneError
from rsclass.options import ReadOptions
from tests.products import get_band_labels, open_test_scene
from tests.rasters import SIX_ROLES, make_noise, write_raster


def get_selected_labels(names, **options):
    read_options = ReadOptions(**options)
    bands = [create_band(name, number) for number, name in enumerate(names, 1)]
    available_bands = resolve_bands("a.tif", bands, read_options, SensorEvidence())
    return [band.label for band in select_bands("a.tif", available_bands, read_options)]


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("NIR", "nir"),
        ("Near-Infrared", "nir"),
        ("B4 (red)", "red"),
        ("Red Edge 2", "rededge2"),
        ("SWIR 2", "swir2"),
        ("swir16", "swir1"),
        ("Shortwave infrared 1", "swir1"),
        ("band 6 temperature", "thermal"),
        ("Thermal Infrared (TIRS) 1", "thermal"),
        ("QA_PIXEL", "quality"),
        ("nir/red", None),
        ("B4", None),
        ("covered", None),
    ],
)
def test_parse_role_finds_role_in_name(name, role):
    assert parse_role(name) == role


def test_band_keys_assign_roles_only_if_one_sensor_matches():
    assert get_selected_labels(["B2", "B3", "B4", "B8"]) == ["B2", "B3", "B4", "B8"]
    assert get_selected_labels(["B04", "B8A", "B11"]) == ["red", "nir08", "swir1"]
    assert get_selected_labels(["SR_B4", "SR_B5", "SR_B6", "ST_B10"]) == ["red", "nir", "swir1"]
    assert get_selected_labels([f"B{number}" for number in range(1, 13)])[3] == "B4"


def test_sensor_option_matches_by_name_or_band_count():
    assert get_selected_labels(["B8", "B4"], sensor="Sentinel-2") == ["nir", "red"]
    assert get_selected_labels([None] * 6, sensor="landsat8") == list(SIX_ROLES)
    assert get_selected_labels([None] * 7, sensor="ETM+") == list(SIX_ROLES)
    assert get_selected_labels([None] * 6, sensor="landsat8", bands="B5,b04") == ["nir", "red"]
    with pytest.raises(SceneError, match="it has 5 bands; a landsat8 stack has"):
        get_selected_labels([None] * 5, sensor="landsat8")
    with pytest.raises(OptionError, match="expected one of"):
        get_selected_labels([None], sensor="sputnik")


@pytest.mark.parametrize("sensor", load_sensors(), ids=lambda sensor: sensor.name)
def test_every_sensor_layout_has_red_band(sensor):
    for count in sensor.layouts:
        assert "red" in get_selected_labels([None] * count, sensor=sensor.name)


def test_auxiliary_bands_are_selected_only_explicitly():
    names = ["red", "thermal", "pan", "fmask", "ndvi"]
    assert get_selected_labels([None] * 5, band_names=names) == ["red", "ndvi"]
    assert get_selected_labels(names, bands="2-3,Red") == ["thermal", "pan", "red"]


def test_repeated_names_get_suffixes():
    assert get_selected_labels(["red", "red", "x", "X"]) == ["red", "red_2", "x", "X_2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": "3"}, "includes 3; expected 1 to 2"),
        ({"bands": "0"}, "includes 0; expected 1 to 2"),
        ({"bands": "blue"}, "'blue'; expected a number or one of red, nir"),
        ({"bands": "1,red"}, "red 2 times"),
        ({"band_names": "a,b,c"}, "3 names; expected 2"),
    ],
)
def test_invalid_band_options_report_cause(options, message):
    with pytest.raises(SceneError, match=message):
        get_selected_labels(["red", "nir"], **options)


def test_envi_wavelengths_assign_roles(tmp_path):
    path = write_raster(tmp_path / "cube.dat", make_noise(211, 4, 4), driver="ENVI")
    wavelengths = ", ".join(f"{wavelength / 1000}" for wavelength in range(400, 2510, 10))
    bad_band_list = ", ".join(
        "0" if 1350 <= wavelength <= 1400 else "1" for wavelength in range(400, 2510, 10)
    )
    with open(tmp_path / "cube.hdr", "a") as header:
        header.write(f"wavelength units = Micrometers\nwavelength = {{{wavelengths}}}\n")
        header.write(f"bbl = {{{bad_band_list}}}\n")
    scene = open_test_scene(tmp_path / "cube.hdr")
    wavelength_by_role = {band.role: band.wavelength for band in scene.bands}
    assert [wavelength_by_role[role] for role in SIX_ROLES] == [480, 560, 660, 830, 1620, 2200]
    assert (len(scene.bands), scene.files[0]) == (205, str(path))
    assert len(set(get_band_labels(scene))) == 205


def test_geotiff_tags_provide_wavelengths_and_scaling(tmp_path):
    path = write_raster(tmp_path / "a.tif", make_noise(3, 4, 4), names=["665 nm", None, None])
    with rasterio.open(path, "r+") as target:
        target.update_tags(2, wavelength="842")
        target.update_tags(3, ns="IMAGERY", CENTRAL_WAVELENGTH_UM="11.0")
        target.scales, target.offsets = [1e-4] * 3, [-0.1] * 3
    scene = open_test_scene(path)
    assert get_band_labels(scene) == ["red", "nir"]
    assert (scene.bands[0].scale, scene.bands[0].offset) == (1e-4, -0.1)
    assert [(band.scale, band.offset) for band in open_test_scene(path, offset=0).bands] == [
        (1e-4, 0)
    ] * 2


def test_naip_filename_assigns_roles(tmp_path):
    path = write_raster(tmp_path / "m_3008501_ne_16_1_20110815.tif", make_noise(4, 9, 9, "uint8"))
    assert get_band_labels(open_test_scene(path)) == ["red", "green", "blue", "nir"]


def test_descending_band_range_error_lists_alternatives(tmp_path):
    with pytest.raises(SceneError, match=r"descending range\. Use 2-4 or 4,3,2"):
        open_test_scene(write_raster(tmp_path / "a.tif", make_noise(4, 8, 8)), bands="4-2")
