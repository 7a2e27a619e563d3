import json
import math

import numpy as np
import pytest
from affine import Affine

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE
from rsclass.errors import SceneError
from rsclass.scene import Status
from tests.products import (
    LEVEL1_GROUPS,
    LEVEL1_ID,
    LEVEL2_GROUPS,
    LEVEL2_ID,
    QA_CLEAR,
    format_mtl,
    get_band_labels,
    make_quality_flags,
    open_test_scene,
    read_physical_value,
    read_scene,
    read_scene_in_tiles,
    repeat_for_bands,
    write_landsat_product,
)
from tests.rasters import SIX_ROLES, make_noise, write_raster

OLI_BANDS = [f"B{number}" for number in (1, 2, 3, 4, 5, 6, 7, 9, 10)]
TM_BANDS = [f"B{number}" for number in range(1, 8)]


def format_mtl_xml(groups):
    def format_elements(items):
        return "".join(
            f"<{key}>{format_elements(value) if isinstance(value, dict) else value}</{key}>"
            for key, value in items.items()
        )

    return format_elements({"LANDSAT_METADATA_FILE": groups})


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("TXT", format_mtl(LEVEL2_GROUPS).replace("\n", "\r\n") + "\0" * 99),
        ("xml", format_mtl_xml(LEVEL2_GROUPS)),
        ("json", json.dumps({"LANDSAT_METADATA_FILE": LEVEL2_GROUPS})),
    ],
    ids=["text", "xml", "json"],
)
def test_level2_uses_level2_coefficients(tmp_path, suffix, text):
    mtl = write_landsat_product(tmp_path, groups=None) / f"{LEVEL2_ID}_MTL.{suffix}"
    mtl.write_text(text)
    scene = open_test_scene(mtl)
    assert (get_band_labels(scene), scene.name, scene.date) == (
        list(SIX_ROLES),
        LEVEL2_ID,
        "2020-07-07",
    )
    assert read_physical_value(scene, "red") == pytest.approx(0.075)
    assert (scene.bands[0].units, scene.bands[0].scale_source) == (SURFACE_REFLECTANCE, mtl.name)
    assert set(scene.files) == set(map(str, tmp_path.iterdir()))
    assert read_physical_value(open_test_scene(mtl, bands="thermal"), "thermal") == pytest.approx(
        183.1802
    )


def test_level1_is_corrected_for_sun_elevation(tmp_path):
    scene = open_test_scene(write_landsat_product(tmp_path, LEVEL1_ID, OLI_BANDS, LEVEL1_GROUPS))
    assert read_physical_value(scene, "nir") == pytest.approx((10_000 * 2e-5 - 0.1) / 0.5)
    assert scene.bands[0].units == TOA_REFLECTANCE


def test_radiance_is_converted_to_reflectance(tmp_path):
    groups = {
        "A": {"SUN_ELEVATION": 30},
        "B": repeat_for_bands(RADIANCE_MULT=0.876, RADIANCE_ADD=-2.386),
    }
    scene = open_test_scene(
        write_landsat_product(tmp_path, "LT52240631988227CUB02", TM_BANDS, groups, first_value=100)
    )
    expected = math.pi * (87.6 - 2.386) * 1.01281**2 / (1031 * 0.5)
    assert read_physical_value(scene, "nir") == pytest.approx(expected, rel=1e-3)
    assert (get_band_labels(scene), scene.date) == (list(SIX_ROLES), "1988-08-14")


def test_b10_is_band_1_in_legacy_products(tmp_path):
    limits = {"LMIN": 0, "LMAX": 254, "QCALMIN": 1, "QCALMAX": 255}
    ranges = {
        f"{key}_BAND{number}": value for key, value in limits.items() for number in range(1, 8)
    }
    groups = {"A": {"SUN_ELEVATION": 90, **ranges}}
    name, bands = "L71224063_06320010104", ["B10", "B20", "B30", "B40", "B50", "B61"]
    write_landsat_product(tmp_path, name, bands, groups, first_value=101)
    scene = open_test_scene(
        write_landsat_product(tmp_path, name.replace("L71", "L72"), ["B62", "B70"], None)
    )
    assert get_band_labels(scene) == list(SIX_ROLES)
    assert read_physical_value(scene, "blue") == pytest.approx(math.pi * 100 * 0.98328**2 / 2036)


@pytest.mark.parametrize(
    ("name", "first_band"),
    [("LM30520251978217PAC03", 4), ("LM05_L1TP_049025_19870802_20200830_02_T2", 1)],
)
def test_mss_band_numbers_depend_on_satellite(tmp_path, name, first_band):
    scene = open_test_scene(
        write_landsat_product(
            tmp_path, name, [f"B{first_band + index}" for index in range(4)], LEVEL1_GROUPS
        )
    )
    assert get_band_labels(scene) == ["green", "red", "rededge2", "nir"]


def test_gap_masks_and_previews_are_not_bands(tmp_path):
    bands = ["B1", "B2", "B3", "B4", "B5", "B6_VCID_1", "B6_VCID_2", "B7", "GM_B4", "SAA"]
    name = "LE07_L1TP_107068_20220310_20220405_02_T1"
    (
        write_landsat_product(tmp_path, name, bands, LEVEL1_GROUPS) / f"{name}_thumb_small.jpeg"
    ).write_text("")
    assert [band.name for band in open_test_scene(tmp_path).available_bands] == bands[:8]


def test_level1_without_mtl_returns_digital_numbers(tmp_path, caplog):
    assert (
        read_physical_value(
            open_test_scene(write_landsat_product(tmp_path, LEVEL1_ID, OLI_BANDS, None)), "red"
        )
        == 10_000
    )
    assert "no MTL file" in caplog.text


def test_qa_pixel_masks_fill_cloud_and_shadow_but_not_snow_or_water(tmp_path):
    write_landsat_product(
        tmp_path, quality=("QA_PIXEL", make_quality_flags(1, 2, 4, 8, 16 | QA_CLEAR, 32, 128))
    )
    status = read_scene(open_test_scene(tmp_path)).status
    assert status[0, :8].tolist() == [Status.NODATA, *[Status.CLOUD] * 4, 0, 0, 0]
    unmasked = open_test_scene(tmp_path, keep_clouds=True)
    assert (np.count_nonzero(read_scene(unmasked).status), unmasked.is_cloud_masked) == (20, False)


def test_bqa_is_decoded_for_collection_1_only(tmp_path):
    quality = "BQA", make_quality_flags(1, 2800, 2976, 6816, 3744, background=2720)
    for name, expected in (
        ("LC08_L1TP_195025_20130707_20170503_01_T1", [1, 3, 3, 3, 0, 0]),
        ("LC81950252013188LGN00", [0] * 6),
    ):
        scene = open_test_scene(
            write_landsat_product(tmp_path / name, name, OLI_BANDS, LEVEL1_GROUPS, quality)
        )
        assert read_scene(scene).status[0, :6].tolist() == expected


def test_cloud_buffer_is_circular_across_windows(tmp_path):
    qa = make_quality_flags()
    qa[8, 8] = 8
    scene = open_test_scene(
        write_landsat_product(tmp_path, quality=("QA_PIXEL", qa)), cloud_buffer=90
    )
    rows, columns = np.indices((20, 20)) - 8
    assert np.array_equal(
        read_scene_in_tiles(scene, 7, 3)[1] == Status.CLOUD, np.hypot(rows, columns) <= 3
    )


def test_cloud_buffer_requires_quality_band(tmp_path):
    with pytest.raises(SceneError, match="no quality band"):
        open_test_scene(write_landsat_product(tmp_path), cloud_buffer=90)


def test_pan_band_determines_grid(tmp_path):
    write_landsat_product(tmp_path, LEVEL1_ID, OLI_BANDS, LEVEL1_GROUPS)
    transform = Affine(15, 0, 500_007.5, 0, -15, 4_999_992.5)
    write_raster(tmp_path / f"{LEVEL1_ID}_B8.TIF", make_noise(1, 39, 39), transform=transform)
    assert open_test_scene(tmp_path).grid.shape == (20, 20)
    pan_scene = open_test_scene(tmp_path, bands="red,pan")
    assert pan_scene.grid.transform == transform
    assert np.array_equal(
        read_scene(pan_scene).values[0, ::2, ::2], read_scene(open_test_scene(tmp_path)).values[2]
    )


def test_missing_bands_and_truncated_mtl_are_rejected(tmp_path):
    mtl = tmp_path / f"{LEVEL2_ID}_MTL.txt"
    mtl.write_text(format_mtl(LEVEL2_GROUPS))
    with pytest.raises(SceneError, match="only metadata"):
        open_test_scene(mtl)
    mtl.write_text(format_mtl(LEVEL2_GROUPS)[:300])
    with pytest.raises(SceneError, match="truncated"):
        open_test_scene(write_landsat_product(tmp_path, groups=None))


def test_renamed_mtl_file_locates_bands(tmp_path):
    groups = {"PRODUCT_CONTENTS": {"FILE_NAME_BAND_4": f'"{LEVEL1_ID}_B4.TIF"'}, **LEVEL1_GROUPS}
    write_landsat_product(tmp_path, LEVEL1_ID, OLI_BANDS, groups)
    mtl = (tmp_path / f"{LEVEL1_ID}_MTL.txt").rename(tmp_path / "my_MTL.txt")
    assert read_physical_value(open_test_scene(mtl), "red") == pytest.approx(0.2)


def test_fully_clouded_window_is_not_decoded(tmp_path):
    scene = open_test_scene(
        write_landsat_product(tmp_path, quality=("QA_PIXEL", make_quality_flags(background=8)))
    )
    (tmp_path / f"{LEVEL2_ID}_SR_B4.TIF").unlink()
    assert (read_scene(scene).status == Status.CLOUD).all()
