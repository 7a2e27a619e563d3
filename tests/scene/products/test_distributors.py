"""The same pixels, as each distributor, subsetter or user names and stores them."""

import json
import ntpath
import os
import shutil
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio

from rsclass.errors import SceneError
from rsclass.io import filesystem
from rsclass.options import ReadOptions
from rsclass.scene import Status, find_scenes
from tests.products import (
    LEVEL1_GROUPS,
    LEVEL1_ID,
    LEVEL2_ID,
    MSI_BANDS,
    QA_CLEAR,
    REFLECTANCES,
    assert_reference_scene,
    format_mtl,
    get_band_labels,
    make_cloud_flags,
    make_stored_values,
    open_test_scene,
    read_physical_value,
    read_scene,
    write_eopf_store,
    write_reference_bands,
    write_safe_product,
)
from tests.rasters import write_raster

OLI_BANDS = ("B2", "B3", "B4", "B5", "B6", "B7")
COLLECTION2 = {"scale": 2.75e-5, "offset": -0.2}
ARD_ID = "LC08_CU_003008_20200707_20210504"
HLS_ID = "HLS.S30.T33TWL.2020189T032731.v2.0"
THEIA_ID = "SENTINEL2A_20200707-100731-512_L2A_T33TWL_C_V3-0"
PLANET_ID = "20200707_032731_12_24a3_3B"


def write_landsat(directory, name, prefix="SR_", **scaling):
    bands = [prefix + band for band in OLI_BANDS]
    write_reference_bands(directory, name, bands, **(scaling or COLLECTION2))
    write_raster(directory / name.format("QA_PIXEL"), make_cloud_flags(QA_CLEAR, 8, "uint16"))


def zip_directory(directory, path, separator="/"):
    with zipfile.ZipFile(path, "w") as archive:
        for file in filter(os.path.isfile, directory.rglob("*")):
            name = separator.join(file.relative_to(directory.parent).parts)
            archive.writestr(name, file.read_bytes())
    return path


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        (f"{LEVEL2_ID}_{{}}_clip.tif", "SR_"),
        (f"Clip {LEVEL2_ID}_{{}} (1).tif", "SR_"),
        (f"clip{LEVEL2_ID}_aoi2_{{}}.tiff", "SR_"),
        (f"{LEVEL2_ID.lower()}_{{}}clip.tif", "sr_"),
        (f"{LEVEL2_ID}_{{}}.tif", ""),
        (f"{ARD_ID}_02_{{}}.TIF", "SR_"),
        (f"{ARD_ID}_02_{{}}.TIF", "TOA_"),
        ("LC08_195025_20200707.{}.tif", "SR_"),
        ("L08.002_{}_doy2020189_aid0001.tif", "SR_"),
    ],
)
def test_landsat_is_read_with_any_prefix_or_suffix(tmp_path, name, prefix):
    write_landsat(tmp_path, name, prefix)
    assert_reference_scene(tmp_path)
    assert_reference_scene(sorted(tmp_path.glob("*B[2-7]*")))


@pytest.mark.parametrize(
    ("product_id", "prefix", "scale"), [(LEVEL1_ID, "", 4e-5), (LEVEL2_ID, "SR_", 2.75e-5)]
)
def test_landsat_renamed_with_its_mtl_file_is_read(tmp_path, product_id, prefix, scale):
    write_landsat(tmp_path, "farm_{}.TIF", prefix, scale=scale, offset=-0.2)
    contents = {"FILE_NAME_BAND_4": f"{product_id}_{prefix}B4.TIF"}
    (tmp_path / "farm_MTL.txt").write_text(format_mtl({"CONTENTS": contents, **LEVEL1_GROUPS}))
    for source in (tmp_path, tmp_path / "farm_MTL.txt"):
        assert_reference_scene(source)


def test_landsat_suffix_may_name_role(tmp_path):
    names = [f"SR_{band}_{role}" for band, role in zip(OLI_BANDS, REFLECTANCES)]
    write_reference_bands(tmp_path, f"{LEVEL2_ID}_{{}}.tif", names, **COLLECTION2)
    assert_reference_scene(tmp_path, is_masked=False)


def test_landsat_converted_to_reflectance_is_not_scaled_again(tmp_path):
    write_landsat(tmp_path, f"{LEVEL2_ID}_{{}}_scaled.tif", scale=1, dtype="float32")
    assert_reference_scene(tmp_path)


def test_analysis_ready_tile_ignores_its_other_layers(tmp_path):
    write_landsat(tmp_path, f"{ARD_ID}_02_{{}}.TIF")
    for layer in ("TOA_B4", "BT_B10", "QA_LINEAGE", "QA_RADSAT", "SR_QA_AEROSOL", "SOZ4", "VAA"):
        write_raster(tmp_path / f"{ARD_ID}_02_{layer}.TIF", make_stored_values(0.9))
    assert_reference_scene(tmp_path)


def test_collection_1_analysis_ready_tile_is_read(tmp_path):
    name = f"{ARD_ID}_C01_V01_{{}}.tif"
    write_reference_bands(tmp_path, name, [f"SR{band}" for band in OLI_BANDS], dtype="int16")
    write_raster(tmp_path / name.format("PIXELQA"), make_cloud_flags(322, 352, "uint16"))
    assert_reference_scene(tmp_path)


def test_clips_are_separate_scenes_that_share_metadata_and_mask(tmp_path):
    for suffix in ("east", "west"):
        write_reference_bands(tmp_path, f"{LEVEL1_ID}_{{}}_{suffix}.tif", OLI_BANDS, 4e-5, -0.2)
    (tmp_path / f"{LEVEL1_ID}_MTL.txt").write_text(format_mtl(LEVEL1_GROUPS))
    write_raster(tmp_path / f"{LEVEL1_ID}_QA_PIXEL.TIF", make_cloud_flags(QA_CLEAR, 8, "uint16"))
    sources = find_scenes(tmp_path, ReadOptions())
    assert [source.name for source in sources] == [f"{LEVEL1_ID}_east", f"{LEVEL1_ID}_west"]
    assert_reference_scene(tmp_path / "*_west.tif")


@pytest.mark.parametrize("suffix", ["B4_stack", "B2_B3_B4", "SR_stack"])
def test_stack_with_product_id_is_one_raster(tmp_path, suffix):
    write_raster(tmp_path / f"{LEVEL2_ID}_{suffix}.tif", np.ones((3, 4, 4), "uint16"))
    assert len(open_test_scene(tmp_path).bands) == 3


def test_band_marked_as_missing_is_excluded(tmp_path):
    name = "LM01_L1GS_007019_19771009_20200907_02_T2"
    write_reference_bands(tmp_path, f"{name}_{{}}.TIF", ["B4", "B5", "B6", "B7"])
    missing = {"PRESENT_BAND_4": "M", "REFLECTANCE_MULT_BAND_4": "NULL"}
    (tmp_path / f"{name}_MTL.txt").write_text(format_mtl({"A": missing, **LEVEL1_GROUPS}))
    assert get_band_labels(open_test_scene(tmp_path)) == ["red", "rededge2", "nir"]


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        (f"{HLS_ID}.{{}}.subset.tif", "BLUE GREEN RED NIR1 SWIR1 SWIR2 FMASK"),
        (
            f"{HLS_ID.replace('S30', 'L30')}.{{}}.subset.tif",
            "BLUE GREEN RED NIR1 SWIR1 SWIR2 FMASK",
        ),
        (f"farm_{HLS_ID}.{{}}_cropped.tif", "B02 B03 B04 B8A B11 B12 Fmask"),
        ("HLSS30.020_{}_doy2020189_aid0001_33N.tif", "B02 B03 B04 B8A B11 B12 Fmask"),
        ("HLSL30.020_{}_20200707T000000_aid0001_33N.tif", "B02 B03 B04 B05 B06 B07 Fmask"),
    ],
)
def test_hls_subset_is_read(tmp_path, caplog, name, layers):
    *bands, mask = layers.split()
    write_reference_bands(tmp_path, name, bands, dtype="int16")
    assert_reference_scene(tmp_path, is_masked=False)
    assert "has no quality band" in caplog.text
    write_raster(tmp_path / name.format(mask), make_cloud_flags(64, 66))
    assert_reference_scene(tmp_path)


def write_planet(directory, image_name, mask_name=None, flag_band=6):
    directory.mkdir(parents=True, exist_ok=True)
    pixels = [make_stored_values(value) for value in list(REFLECTANCES.values())[:4]]
    write_raster(directory / image_name, pixels)
    if mask_name:
        flags = [make_cloud_flags(0, int(number == flag_band)) for number in range(1, 9)]
        write_raster(directory / mask_name, flags)
    return directory / image_name


@pytest.mark.parametrize(
    ("stem", "image", "mask"),
    [
        (PLANET_ID, "_AnalyticMS_SR_harmonized_clip_reproject", "_udm2_clip_reproject"),
        (f"farm_{PLANET_ID}", "_AnalyticMS_SR_east", "_udm2_east"),
        ("2020-07-07_strip_3549111_composite", "", "_udm2"),
        ("3549111_3363308_2020-07-07_1004", "_BGRN_SR", "_udm2"),
        ("20200707_032731_ssc4_u0001", "_analytic_SR", "_udm2"),
    ],
)
def test_planet_order_is_read(tmp_path, stem, image, mask):
    path = write_planet(tmp_path / "order/PSScene", f"{stem}{image}.tif", f"{stem}{mask}.tif")
    (tmp_path / "order/manifest.json").write_text("{}")
    archive = zip_directory(tmp_path / "order", tmp_path / "delivery.zip")
    for source in (tmp_path / "order", path, archive):
        assert_reference_scene(source, band_count=4)


@pytest.mark.parametrize(("flag_band", "is_masked"), list(enumerate([0, 0, 1, 0, 1, 1], 1)))
def test_udm2_masks_shadow_heavy_haze_and_cloud(tmp_path, flag_band, is_masked):
    write_planet(tmp_path, "composite.tif", "composite_udm2.tif", flag_band)
    assert_reference_scene(tmp_path, is_masked, band_count=4, date=None)


def test_planet_without_udm2_is_reported(tmp_path, caplog):
    path = write_planet(tmp_path, f"{PLANET_ID}_AnalyticMS_SR.tif")
    assert_reference_scene(path, is_masked=False, band_count=4)
    assert "has no quality band" in caplog.text


def test_composite_without_planet_files_is_generic(tmp_path):
    assert open_test_scene(write_planet(tmp_path, "composite.tif")).bands[0].scale == 1


def test_band_files_named_composite_are_not_planet_products(tmp_path):
    write_reference_bands(tmp_path, "{}_20200707_composite.tif", MSI_BANDS)
    assert_reference_scene(tmp_path, is_masked=False)


def test_composite_of_radiance_order_is_not_reflectance(tmp_path):
    path = write_planet(tmp_path, "composite.tif", "composite_udm2.tif")
    manifest = {"files": [{"annotations": {"planet/asset_type": "ortho_analytic_4b"}}]}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert open_test_scene(path).bands[0].units == "radiance"


def test_theia_uses_slope_corrected_bands_and_mask_in_subdirectory(tmp_path):
    root = tmp_path / THEIA_ID
    (root / "MASKS").mkdir(parents=True)
    write_reference_bands(root, f"{THEIA_ID}_FRE_{{}}.tif", MSI_BANDS, dtype="int16")
    write_reference_bands(root, f"{THEIA_ID}_SRE_{{}}.tif", MSI_BANDS, scale=2e-4)
    for name in ("MASKS/{}_CLM_R1", "MASKS/{}_MG2_R1", "MASKS/{}_SAT_R2", "{}_ATB_R1"):
        write_raster(root / f"{name.format(THEIA_ID)}.tif", make_cloud_flags(0, 7))
    (root / f"{THEIA_ID}_MTD_ALL.xml").write_text("<Muscate_Metadata_Document/>")
    archive = zip_directory(root, tmp_path / "delivery.zip")
    for source in (root, root / "*FRE*", root / f"{THEIA_ID}_MTD_ALL.xml", archive):
        assert_reference_scene(source)


def write_snap_product(directory):
    data_directory = directory / "subset_20200707.data"
    (data_directory / "tie_point_grids").mkdir(parents=True)
    write_reference_bands(data_directory, "{}.img", MSI_BANDS, offset=-0.1, driver="ENVI")
    for name in ("quality_scene_classification", "view_zenith_B2", "tie_point_grids/latitude"):
        write_raster(data_directory / f"{name}.img", make_cloud_flags(4, 9), driver="ENVI")
    wavelengths = dict(zip(MSI_BANDS, (490, 560, 665, 842, 1610, 2190)), view_zenith_B2=0, ndvi=0)
    infos = "".join(
        f"<Spectral_Band_Info><BAND_NAME>{name}</BAND_NAME><BAND_WAVELEN>{wavelength}"
        "</BAND_WAVELEN><SCALING_FACTOR>1.0E-4</SCALING_FACTOR>"
        "<SCALING_OFFSET>-0.1</SCALING_OFFSET></Spectral_Band_Info>"
        for name, wavelength in wavelengths.items()
    )
    path = directory / "subset_20200707.dim"
    path.write_text(f"<Dimap_Document>{infos}</Dimap_Document>")
    return path


def test_snap_product_is_read(tmp_path):
    assert_reference_scene(write_snap_product(tmp_path))
    assert_reference_scene(tmp_path)


def test_snap_product_without_data_directory_is_rejected(tmp_path):
    path = write_snap_product(tmp_path)
    shutil.rmtree(path.with_suffix(".data"))
    with pytest.raises(SceneError, match=r"subset_20200707\.data is missing"):
        open_test_scene(path)


@pytest.mark.parametrize("name", ["S2A_MSIL2A_20200707T094041_N0511_R036_T33TWL", "my_20200707"])
def test_eopf_store_has_crs_and_cloud_mask(tmp_path, name):
    root = write_eopf_store(tmp_path / f"{name}.zarr")
    for source in (root, tmp_path):
        assert_reference_scene(source)
    grid = open_test_scene(root).grid
    assert (grid.crs, grid.transform.c) == (rasterio.CRS.from_epsg(32633), 500_000)


def test_zipped_eopf_store_is_read(tmp_path):
    root = write_eopf_store(tmp_path / "S2A_MSIL2A_20200707T094041_N0511_R036_T33TWL.zarr")
    assert_reference_scene(zip_directory(root, tmp_path / "delivery.zip"))


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_safe_zip_is_read_with_windows_separators(tmp_path, monkeypatch, separator):
    archive = zip_directory(write_safe_product(tmp_path), tmp_path / "product.zip", separator)
    windows_os = SimpleNamespace(**vars(os) | {"path": ntpath, "sep": "\\"})
    monkeypatch.setattr(filesystem, "os", windows_os)
    scene = open_test_scene(archive)
    assert read_physical_value(scene, "red") == pytest.approx(0.05)
    assert read_scene(scene).status[0, 0] == Status.VALID
