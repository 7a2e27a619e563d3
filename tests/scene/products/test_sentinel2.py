import numpy as np
import pytest

from rsclass.bands.band import TOA_REFLECTANCE
from rsclass.errors import SceneError
from rsclass.scene import Status
from tests.products import (
    JP2_PROFILE,
    format_product_xml,
    get_band_labels,
    make_quality_flags,
    make_transform_profile,
    open_test_scene,
    read_physical_value,
    read_scene,
    write_safe_product,
    write_sentinel2_bands,
    write_stac_item,
)
from tests.rasters import SIX_ROLES, read_band, write_raster


def test_offset_is_applied_after_nodata_detection(tmp_path):
    scene = open_test_scene(write_safe_product(tmp_path))
    assert (get_band_labels(scene), scene.date) == (list(SIX_ROLES), "2022-10-05")
    assert [read_physical_value(scene, "red", 0, column) for column in (0, 1)] == pytest.approx(
        [0.05, -0.01]
    )
    assert read_scene(scene).status[0, :3].tolist() == [0, 0, Status.INCOMPLETE]


def test_older_baseline_has_no_offset(tmp_path):
    assert read_physical_value(
        open_test_scene(write_safe_product(tmp_path, offset=0, first_value=500)), "red"
    ) == pytest.approx(0.05)


def test_level1c_offset_and_units_are_read(tmp_path):
    write_sentinel2_bands(tmp_path, 1500)
    (tmp_path / "MTD_MSIL1C.xml").write_text(format_product_xml(level="1C"))
    scene = open_test_scene(tmp_path)
    assert (read_physical_value(scene, "red"), scene.bands[0].units) == (
        pytest.approx(0.05),
        TOA_REFLECTANCE,
    )


def test_coarse_band_is_upsampled_by_replication(tmp_path):
    root = write_safe_product(tmp_path)
    coarse = read_band(next(root.rglob("*B11*.jp2")))
    assert np.array_equal(
        read_scene(open_test_scene(root)).values[4], coarse.repeat(2, 0).repeat(2, 1)
    )


def test_resolution_option_selects_native_coarse_bands(tmp_path):
    root = write_safe_product(tmp_path)
    red_20m_path = next(root.rglob("R20m")) / "T33UVP_20221005T115411_B04_20m.jp2"
    write_raster(
        red_20m_path, np.full((12, 12), 3000, "uint16"), **JP2_PROFILE, **make_transform_profile(20)
    )
    scene = open_test_scene(root, resolution=20)
    assert (scene.grid.shape, get_band_labels(scene)[3]) == ((12, 12), "nir08")
    assert read_physical_value(scene, "red") == pytest.approx(0.2)
    assert read_physical_value(open_test_scene(root), "red") == pytest.approx(0.05)


def test_scl_masks_cloud_and_defective_pixels(tmp_path):
    root = write_safe_product(
        tmp_path, scl=make_quality_flags(*range(12), background=4, size=12, dtype="uint8")
    )
    assert read_scene(open_test_scene(root)).status[1, ::2].tolist() == [
        1,
        1,
        0,
        3,
        0,
        0,
        0,
        0,
        3,
        3,
        3,
        0,
    ]
    buffered = read_scene(open_test_scene(root, cloud_buffer=20)).status
    assert buffered[:5, 6].tolist() == [3, 3, 3, 3, 0]


def test_band_files_are_sorted_in_spectral_order(tmp_path):
    write_sentinel2_bands(tmp_path, 500)
    scene = open_test_scene([tmp_path / f"{band}.tif" for band in ("B12", "B8A", "B11", "B08")])
    assert [band.name for band in scene.bands] == ["B08", "B8A", "B11", "B12"]


def test_sibling_files_identify_sensor(tmp_path):
    write_sentinel2_bands(tmp_path, 500)
    assert get_band_labels(open_test_scene([tmp_path / "B08.tif", tmp_path / "B04.tif"])) == [
        "red",
        "nir",
    ]


@pytest.mark.parametrize(
    ("properties", "first_value"),
    [
        ({"earthsearch:boa_offset_applied": True, "s2:processing_baseline": "05.09"}, 3000),
        ({"earthsearch:boa_offset_applied": False, "s2:processing_baseline": "05.09"}, 500),
        ({"earthsearch:boa_offset_applied": False, "s2:processing_baseline": "05.09"}, 1500),
        ({"s2:processing_baseline": "04.00"}, 1500),
        ({"s2:processing_baseline": "02.14"}, 3000),
    ],
)
def test_offset_is_removed_once_for_every_distributor(tmp_path, properties, first_value):
    write_sentinel2_bands(tmp_path, first_value, ("B02", "B03", "B04", "B08"))
    offset = -0.1 if properties["s2:processing_baseline"] >= "04.00" else 0
    fields = {"raster:bands": [{"scale": 1e-4, "offset": offset}]}
    assets = {
        path.stem: {"href": f"http://127.0.0.1:9/{tmp_path.name}/{path.name}", **fields}
        for path in tmp_path.iterdir()
    }
    item = write_stac_item(tmp_path / "item.json", assets, constellation="sentinel-2", **properties)
    for source in (item, tmp_path, tmp_path / "B*.tif"):
        assert read_physical_value(open_test_scene(source), "red") == pytest.approx(
            0.3 if first_value == 3000 else 0.05
        )


def test_product_without_images_is_rejected(tmp_path):
    (tmp_path / "MTD_MSIL2A.xml").write_text(format_product_xml())
    with pytest.raises(SceneError, match="only metadata"):
        open_test_scene(tmp_path)


def test_offset_in_stored_units_is_rejected(tmp_path):
    root = write_safe_product(tmp_path)
    with pytest.raises(SceneError, match=r"after the scale.*--offset -0\.1\b"):
        open_test_scene(root, offset=-1000)
    with pytest.raises(SceneError, match=r"--offset -0\.1\b"):
        open_test_scene(next(root.rglob("*B04*.jp2")), scale=1e-4, offset=-1000)
    assert read_physical_value(open_test_scene(root, scale=1.0, offset=-1000.0), "red") == 500
