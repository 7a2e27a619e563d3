"""The sensor, roles, scale and quality layers of inputs that no product reader covers."""

import json
import random

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import rsclass
from rsclass.cli.info import info
from rsclass.model.matching import match_model
from tests.products import get_band_labels, make_transform_profile, open_test_scene, read_scene
from tests.rasters import SIX_ROLES, write_raster

SIZE, CLEAR_ROW_COUNT = 40, 32
WATER, FOREST = (0.03, 0.04, 0.03, 0.02, 0.01, 0.005), (0.025, 0.05, 0.025, 0.3, 0.16, 0.07)
FOUR_ROLES = SIX_ROLES[:4]
SENTINEL2_KEYS = dict(zip(SIX_ROLES, ("B2", "B3", "B4", "B8", "B11", "B12")))


def make_reflectance():
    """Return a band for each role, with water in the left half and forest in the right."""
    is_water = np.arange(SIZE) < SIZE // 2
    brightness = np.random.default_rng(0).uniform(0.8, 1.2, (SIZE, SIZE))
    return {
        role: (np.where(is_water, water, forest) * brightness).astype("float32")
        for role, water, forest in zip(SIX_ROLES, WATER, FOREST)
    }


REFLECTANCE = make_reflectance()


def encode_band(role, scale=1e-4, offset=0):
    return np.round((REFLECTANCE[role] - offset) / scale).astype("uint16")


def make_flags(clear, cloud):
    flags = np.full((SIZE, SIZE), clear, "uint16")
    flags[CLEAR_ROW_COUNT:] = cloud
    return flags


def write_stack(path, layers, **profile):
    return write_raster(path, list(layers.values()), list(layers), **profile)


def make_sentinel2_layers(offset=0):
    return {key: encode_band(role, offset=offset) for role, key in SENTINEL2_KEYS.items()}


def assert_reflectance(scene, roles=SIX_ROLES, valid_row_count=SIZE):
    block = read_scene(scene)
    assert sorted(get_band_labels(scene)) == sorted(roles)
    assert (block.status == 0).sum(1).tolist() == [
        SIZE * (row < valid_row_count) for row in range(SIZE)
    ]
    for band, values in zip(scene.bands, block.values):
        error = values * band.scale + band.offset - REFLECTANCE[band.role]
        assert abs(error[:valid_row_count]).max() < 2e-4


def test_landsat_export_is_scaled_and_masked_without_by_products(tmp_path):
    layers = {f"SR_B{n}": encode_band(role, 2.75e-5, -0.2) for n, role in enumerate(SIX_ROLES, 2)}
    layers |= dict.fromkeys(["ST_B10", "ST_CDIST", "NDVI", "roads"], make_flags(5, 9))
    path = write_stack(tmp_path / "export.tif", layers | {"QA_PIXEL": make_flags(21824, 22280)})
    assert_reflectance(open_test_scene(path), valid_row_count=CLEAR_ROW_COUNT)
    assert get_band_labels(open_test_scene(path, bands="red,NDVI")) == ["red", "NDVI"]


@pytest.mark.parametrize(
    ("name", "clear", "cloud"), [("scl", 4, 9), ("QA60", 0, 1024), ("MSK_CLDPRB", 10, 90)]
)
def test_sentinel2_export_is_masked_by_its_quality_layer(tmp_path, name, clear, cloud):
    layers = make_sentinel2_layers() | {name: make_flags(clear, cloud)}
    scene = open_test_scene(write_stack(tmp_path / "export.tif", layers))
    assert_reflectance(scene, valid_row_count=CLEAR_ROW_COUNT)


def test_scaled_quality_layer_is_ignored_with_warning(tmp_path, caplog):
    layers = make_sentinel2_layers() | {"SCL": make_flags(4, 9)}
    path = write_stack(tmp_path / "a.tif", {name: band / 1e4 for name, band in layers.items()})
    assert_reflectance(open_test_scene(path))
    assert "SCL has been scaled" in caplog.text


@pytest.mark.parametrize("quality_name", ["farm_SCL.tif", "masks/scl.tif"])
def test_quality_file_masks_neighbouring_stack(tmp_path, quality_name):
    (tmp_path / "masks").mkdir()
    write_stack(tmp_path / "farm.tif", make_sentinel2_layers(offset=-0.1))
    write_raster(tmp_path / quality_name, make_flags(4, 9))
    assert_reflectance(open_test_scene(tmp_path), valid_row_count=CLEAR_ROW_COUNT)


def test_dataset_variables_other_than_bands_are_not_selected():
    layers = REFLECTANCE | dict.fromkeys(["cdist", "elevation", "lwir11"], make_flags(5, 9))
    layers["qa_pixel"] = make_flags(21824, 22280)
    scene = rsclass.open_scene(xr.Dataset({k: (("y", "x"), v) for k, v in layers.items()}))
    assert_reflectance(scene, valid_row_count=CLEAR_ROW_COUNT)


@pytest.mark.parametrize(("name", "pixel_size"), [("Sentinel2_median", 30), ("export", 10)])
def test_file_name_or_pixel_size_identifies_sensor(tmp_path, name, pixel_size):
    layers = {SENTINEL2_KEYS[role]: REFLECTANCE[role] for role in FOUR_ROLES}
    path = write_stack(tmp_path / f"{name}.tif", layers, **make_transform_profile(pixel_size))
    assert_reflectance(open_test_scene(path), FOUR_ROLES)
    (scene,) = json.loads(CliRunner().invoke(info, [str(path), "--json"]).stdout)["scenes"]
    assert scene["sensor"] == "sentinel2"
    assert scene["sensor_from"] == ("pixel size" if pixel_size == 10 else "file name")


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("landsat8.tif", "B2 B3 B4 B8 SCL", "indicate sentinel2, but the file name landsat8"),
        ("export.tif", "SR_B2 SR_B3 SR_B4", "may be those of landsat5 or"),
        ("sentinel2.tif", "B1 B2 B3 B4", "do not identify a sensor"),
    ],
)
def test_inconclusive_evidence_gives_no_roles(tmp_path, name, keys, cause):
    path = write_stack(tmp_path / name, dict.fromkeys(keys.split(), make_flags(4, 4)))
    assert not any(band.role for band in open_test_scene(path).bands)
    assert cause in CliRunner().invoke(info, [str(path)]).stdout


@pytest.mark.parametrize(
    ("template", "keys"),
    [
        ("MCD43A4.A2017004.h21v07.006_{}.TIF", "B03 B04 B01 B02 B06 B07"),
        ("VNP09A1.002_SurfReflect_{}_doy2020001.tif", "M3 M4 M5 M7 M10 M11"),
    ],
)
def test_band_files_use_their_sensors_numbering_and_scale(tmp_path, template, keys):
    for role, key in zip(SIX_ROLES, keys.split()):
        write_raster(tmp_path / template.format(key), encode_band(role))
    assert_reflectance(open_test_scene(tmp_path))


def test_cbers_panchromatic_band_is_not_selected(tmp_path):
    template = "CBERS_4A_WPM_20230801_209_139_L4_BAND{}.tif"
    pan = np.ones((2 * SIZE, 2 * SIZE), "uint16")
    write_raster(tmp_path / template.format(0), pan, **make_transform_profile(15))
    for number, role in enumerate(FOUR_ROLES, 1):
        write_raster(tmp_path / template.format(number), REFLECTANCE[role])
    assert_reflectance(open_test_scene(tmp_path), FOUR_ROLES)


@pytest.mark.parametrize("template", ["2025-08-30_Sentinel-2_L2A_{key}_(Raw).tiff", "a_{role}.tif"])
def test_second_band_of_band_file_is_its_mask(tmp_path, template):
    for role, key in SENTINEL2_KEYS.items():
        name = template.format(key=f"B{key[1:]:0>2}", role=role)
        write_raster(tmp_path / name, [REFLECTANCE[role], make_flags(1, 0).astype("float32")])
    assert_reflectance(open_test_scene(tmp_path), valid_row_count=CLEAR_ROW_COUNT)


def test_drone_band_names_may_have_two_words_and_a_suffix(tmp_path):
    for name in ("green", "red", "red edge", "near infrared", "ndvi", "dsm"):
        write_raster(tmp_path / f"farm_{name}_clip.tif", REFLECTANCE["red"])
    assert get_band_labels(open_test_scene(tmp_path)) == ["green", "red", "rededge1", "nir"]


def test_maxar_sidecar_gives_band_order_and_date(tmp_path):
    path = write_raster(tmp_path / "a.TIF", [REFLECTANCE[role] for role in FOUR_ROLES])
    groups = {f"BAND_{name}": "absCalFactor = 0.01;" for name in "BGRN"}
    groups["IMAGE_1"] = 'satId = "WV02";\nfirstLineTime = 2023-02-23T10:07:31.000000Z;'
    lines = (f"BEGIN_GROUP = {key}\n{text}\nEND_GROUP = {key}\n" for key, text in groups.items())
    (tmp_path / "a.IMD").write_text("".join(lines) + "END;\n")
    assert_reflectance(open_test_scene(path), FOUR_ROLES)
    assert open_test_scene(path).date == "2023-02-23"


def test_envi_header_beside_geotiff_gives_wavelengths(tmp_path):
    write_raster(tmp_path / "a.tif", [REFLECTANCE[role] for role in FOUR_ROLES])
    (tmp_path / "a.hdr").write_text("ENVI\nwavelength = {\n 0.48, 0.56,\n 0.66, 0.83}\n")
    assert_reflectance(open_test_scene(tmp_path / "a.tif"), FOUR_ROLES)


@pytest.mark.parametrize("roles", [FOUR_ROLES, ("nir", "red", "green")])
def test_misleading_rgb_tags_give_numbered_classes(tmp_path, caplog, roles):
    path = write_raster(tmp_path / "a.tif", list(map(encode_band, roles)), photometric="RGB")
    assert not any(band.role for band in rsclass.fit(path, k=2).bands)
    assert "only numbered" in caplog.text


def test_band_numbers_select_from_each_stacked_date(tmp_path):
    paths = [write_stack(tmp_path / name, REFLECTANCE) for name in ("june.tif", "july.tif")]
    for selector, expected in (("1-4", [1, 2, 3, 4, 7, 8, 9, 10]), ("3,9", [3, 9])):
        scene = open_test_scene(paths, stack=True, bands=selector)
        assert [band.number for band in scene.bands] == expected


def test_model_of_stored_values_overrides_inferred_scale(tmp_path):
    path = write_stack(tmp_path / "a.tif", make_sentinel2_layers())
    model = rsclass.fit(path, k=2, scale=1)
    assert {band.scale for band in match_model(open_test_scene(path), model).bands} == {1}


@pytest.mark.parametrize("seed", range(30))
def test_renaming_and_restacking_preserves_roles_and_pixels(tmp_path, seed):
    rng = random.Random(seed)
    format_name = rng.choice(
        [
            lambda role: role,
            lambda role: SENTINEL2_KEYS[role],
            lambda role: f"B{SENTINEL2_KEYS[role][1:]:0>2}",
            lambda role: f"{SENTINEL2_KEYS[role]}_{role}",
        ]
    )
    roles = rng.choice([SIX_ROLES, FOUR_ROLES])
    layers = [(format_name(role), REFLECTANCE[role]) for role in roles]
    layers += [("SCL", make_flags(4, 9)), (rng.choice(["ndvi", "elevation"]), make_flags(7, 70))]
    rng.shuffle(layers)
    layers = {rng.choice([str.upper, str.lower])(name): band for name, band in layers}
    prefix, suffix = rng.choice(["", "farm_", "2023-06-01 "]), rng.choice(["", "_clip", ".utm"])
    if rng.random() < 0.5:
        stack = {name: band.astype("float32") for name, band in layers.items()}
        write_stack(tmp_path / f"{prefix}stack{suffix}.tif", stack)
    else:
        for name, band in layers.items():
            write_raster(tmp_path / f"{prefix}{name}{suffix}.tif", band)
    assert_reflectance(open_test_scene(tmp_path), roles, CLEAR_ROW_COUNT)
