import os
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

from rsclass.errors import SceneError
from rsclass.limits import MAX_ARCHIVE_MEMBERS, MAX_METADATA_BYTES
from tests.commands import run_command
from tests.products import (
    LEVEL2_ID,
    make_quality_flags,
    open_test_scene,
    read_scene,
    write_landsat_product,
    write_safe_product,
)
from tests.rasters import make_noise, read_band, write_raster


def create_archive(directory, archive_format, base_directory="."):
    return shutil.make_archive(
        directory.with_name("download"), archive_format, directory, base_directory
    )


def classify_to_list(directory, *inputs):
    run_command("classify", *inputs, "-o", directory / "m.tif", "--no-figure", "--overwrite")
    return read_band(directory / "m.tif").tolist()


def test_landsat_input_variants_produce_identical_maps(tmp_path):
    directory = write_landsat_product(
        tmp_path / "p", quality=("QA_PIXEL", make_quality_flags(8, 16))
    )
    with zipfile.ZipFile(tmp_path / "stored.zip", "w") as uncompressed_zip:
        for path in directory.iterdir():
            uncompressed_zip.write(path, f"inner/{path.name}")
    input_variants = [
        [create_archive(directory, archive_format)] for archive_format in ("tar", "gztar", "zip")
    ]
    input_variants += [[tmp_path / "stored.zip"], directory.glob("*MTL.txt"), directory.iterdir()]
    input_variants.append(sorted(directory.glob("*_SR_B*"), reverse=True))
    expected, initial_files = classify_to_list(tmp_path, directory), set(tmp_path.iterdir())
    assert expected[0][:2] == [0, 0]
    assert all(classify_to_list(tmp_path, *inputs) == expected for inputs in input_variants)
    assert set(tmp_path.iterdir()) == initial_files


def test_sentinel2_input_variants_produce_identical_maps(tmp_path):
    root = write_safe_product(tmp_path / "p")
    bands = sorted(root.rglob("*_B*.jp2"), reverse=True)
    input_variants = [
        [create_archive(root.parent, "zip", root.name)],
        [root / "MTD_MSIL2A.xml"],
        bands,
    ]
    input_variants += [[next(root.glob("GRANULE/*"))], [create_archive(root, "zip")]]
    expected = classify_to_list(tmp_path, root)
    assert all(classify_to_list(tmp_path, *inputs) == expected for inputs in input_variants)
    assert {open_test_scene(inputs).bands[0].offset for inputs in input_variants} == {-0.1}


def test_product_is_detected_from_its_band_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(next(write_safe_product(tmp_path).glob("GRANULE/*/IMG_DATA/R10m")))
    scene = open_test_scene(".")
    assert (scene.bands[0].scale_source, scene.is_cloud_masked) == ("MTD_MSIL2A.xml", True)


@pytest.mark.parametrize("archive_format", ["tar", "gztar", "zip"])
def test_truncated_archive_error_names_file(tmp_path, archive_format):
    path = create_archive(write_landsat_product(tmp_path / "p"), archive_format)
    os.truncate(path, 5000)
    with pytest.raises(SceneError, match=r"download\..*Download it again"):
        read_scene(open_test_scene(path))


def test_tar_truncated_between_members_is_rejected(tmp_path):
    path = create_archive(write_landsat_product(tmp_path / "p"), "tar")
    with tarfile.open(path) as archive:
        os.truncate(path, archive.getmembers()[-3].offset)
    with pytest.raises(SceneError, match="end-of-archive marker is missing"):
        open_test_scene(path)


def test_truncated_member_does_not_read_into_next_member(tmp_path):
    directory = tmp_path / "p"
    directory.mkdir()
    os.truncate(write_raster(directory / "a.tif", make_noise(2, 64, 64)), 12_000)
    (directory / "z.bin").write_bytes(np.ones(20_000, "u1"))
    with pytest.raises(SceneError, match=r"download\.tar/a\.tif"):
        read_scene(open_test_scene(create_archive(directory, "tar")))


def test_member_count_over_limit_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number in range(MAX_ARCHIVE_MEMBERS + 1):
            archive.writestr(str(number), "")
    with pytest.raises(SceneError, match="limit of 10,000 members"):
        open_test_scene(tmp_path / "a.zip")


def test_oversized_metadata_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{LEVEL2_ID}_MTL.txt", bytes(MAX_METADATA_BYTES + 1))
    with pytest.raises(SceneError, match="limit of 16 MB"):
        open_test_scene(tmp_path / "a.zip")


def test_excessive_compression_ratio_is_rejected(tmp_path):
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        oversized_member = tarfile.TarInfo("a.tif")
        oversized_member.size = 1 << 32
        archive.fileobj.write(oversized_member.tobuf())
    with pytest.raises(SceneError, match="compression ratio is too high"):
        open_test_scene(tmp_path / "a.tgz")
