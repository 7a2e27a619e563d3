import numpy as np
import pytest

from rsclass.errors import SceneError
from rsclass.scene import Status
from tests.products import (
    get_band_labels,
    make_quality_flags,
    open_test_scene,
    read_physical_value,
    read_scene,
    write_stac_item,
)
from tests.rasters import make_noise, write_raster

PLANET_ID = "20230601_101530_12_24a4_3B"


@pytest.mark.parametrize(("sensor", "bands"), [("L30", "05 06 07"), ("S30", "8A 11 12")])
def test_hls_bands_scale_fill_and_mask_are_read(tmp_path, sensor, bands):
    name = f"HLS.{sensor}.T33UVP.2023152T101031.v2.0"
    for band in ["01", "02", "03", "04", *bands.split()]:
        write_raster(
            tmp_path / f"{name}.B{band}.tif",
            make_quality_flags(750, -9999, background=500, dtype="int16"),
        )
    write_raster(
        tmp_path / f"{name}.Fmask.tif", make_quality_flags(0, 255, 2, 4, 8, 16, 32, dtype="uint8")
    )
    write_raster(tmp_path / f"{name}.SZA.tif", make_quality_flags())
    scene = open_test_scene(tmp_path)
    assert [band.name[1:] for band in scene.bands] == ["02", "03", "04", *bands.split()]
    assert (read_physical_value(scene, "red"), scene.date) == (pytest.approx(0.075), "2023-06-01")
    assert read_scene(scene).status[0, :7].tolist() == [0, 1, 3, 3, 3, 0, 0]


def test_planetscope_reflectance_and_cloud_mask_are_read(tmp_path):
    image = write_raster(tmp_path / f"{PLANET_ID}_AnalyticMS_SR_8b_clip.tif", make_noise(8, 2, 8))
    udm = np.array([np.eye(8, dtype="uint8")] * 2).swapaxes(0, 1)  # column n flags band n + 1
    write_raster(tmp_path / f"{PLANET_ID}_udm2_clip.tif", udm)
    for scene in map(open_test_scene, (tmp_path, image)):
        assert get_band_labels(scene) == ["blue", "green", "red", "rededge1", "nir"]
        assert read_physical_value(scene, "red") == pytest.approx(
            make_noise(8, 2, 8)[5, 0, 0] / 10_000
        )
        assert np.flatnonzero(read_scene(scene).status[0] == Status.CLOUD).tolist() == [2, 4, 5]


def test_planetscope_radiance_uses_metadata_coefficients(tmp_path):
    write_raster(tmp_path / f"{PLANET_ID}_AnalyticMS.tif", np.full((4, 2, 2), 5000, "uint16"))
    tag = "ps:reflectanceCoefficient"
    elements = "".join(f"<{tag}>{number}e-05</{tag}>" for number in (1, 2, 3, 4))
    (tmp_path / f"{PLANET_ID}_AnalyticMS_metadata.xml").write_text(
        f'<a xmlns:ps="urn:p">{elements}</a>'
    )
    assert read_physical_value(open_test_scene(tmp_path), "red") == pytest.approx(0.15)


@pytest.mark.parametrize(
    "fields",
    [
        {
            "eo:bands": [{"common_name": "nir08"}],
            "raster:bands": [{"scale": 0.001, "offset": -0.1, "nodata": 7}],
        },
        {"bands": [{"eo:center_wavelength": 0.86}], "raster:scale": 0.001, "raster:offset": -0.1,
         "nodata": 7},
    ],
    ids=["1.0", "1.1"],
)  # fmt: skip
def test_stac_item_provides_roles_scaling_and_nodata(tmp_path, fields):
    for name in ("x", "y", "angles", "picture"):
        write_raster(tmp_path / f"{name}.tif", np.uint16([[400, 7]]))
    preview = {"href": "picture.tif", "roles": ["visual"]}
    assets = {"red": "./x.tif", "second": {"href": "y.tif", **fields}, "sun": "angles.tif"}
    write_stac_item(tmp_path / "item.json", {**assets, "look": preview})
    scene = open_test_scene(tmp_path, bands="red,nir")
    assert (len(scene.available_bands), scene.date) == (2, "2023-08-15")
    assert read_physical_value(scene, get_band_labels(scene)[1]) == pytest.approx(0.3)
    assert read_scene(scene).status.tolist() == [[0, Status.INCOMPLETE]]


def test_stac_asset_can_contain_all_bands(tmp_path):
    write_raster(tmp_path / "x.tif", make_noise(4, 9, 9, "uint8"))
    bands = [
        {"name": role.title(), "common_name": role} for role in ("red", "green", "blue", "nir")
    ]
    item = write_stac_item(tmp_path / "item.json", {"image": {"href": "x.tif", "eo:bands": bands}})
    assert get_band_labels(open_test_scene(item)) == ["red", "green", "blue", "nir"]


def test_json_that_is_not_stac_item_is_rejected(tmp_path):
    (tmp_path / "a.json").write_text('{"type": "Catalog"}')
    with pytest.raises(SceneError, match="not one STAC item"):
        open_test_scene(tmp_path / "a.json")
