import struct
import zlib

import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

import rsclass
from rsclass.batching.header_cache import open_tile
from rsclass.errors import SceneError
from rsclass.io.paths import Location
from rsclass.io.raster import Raster
from rsclass.io.tiff import directory as tiff
from rsclass.options import ReadOptions
from rsclass.scene import find_scenes
from tests.batches import read_csv_rows, write_noise_tiles, write_tile
from tests.commands import run_command
from tests.products import read_scene, write_sentinel2_bands
from tests.rasters import make_noise, write_raster


def run_batch(source, output, **options):
    return rsclass.batch(source, output, k=2, figure=False, **options)


def open_batch_tile(path):
    return open_tile(find_scenes(path, ReadOptions())[0], ReadOptions())


def test_resume_compares_query_and_revision_but_not_signature(tmp_path, server_url):
    write_noise_tiles(tmp_path, 2)

    def count_skipped(query):
        return run_batch(f"{server_url}/download?{query}", tmp_path / "out").skipped

    queries = "id=t0&sig=1", "id=t1&sig=1", "X-Amz-Signature=2&id=t1", "id=t0"
    assert list(map(count_skipped, queries)) == [0, 0, 1, 1]
    write_tile(tmp_path / "t0.tif", make_noise(4, 16, 16, seed=9))
    assert count_skipped("id=t0") == 0


def test_resume_compares_mask_url(tmp_path, server_url):
    tiles = write_noise_tiles(tmp_path / "in", 1)
    for year in (2023, 2024):
        write_tile(tmp_path / f"{year}/cloud.tif", make_noise(1, 16, 16, seed=year) % 2)
        assert not run_batch(tiles, tmp_path / "out", mask=f"{server_url}/{year}/cloud.tif").skipped


@pytest.mark.parametrize("moved_name", ["in", "out"])
def test_batch_resumes_after_directory_is_moved(tmp_path, moved_name):
    paths = {"in": tmp_path / "in", "out": tmp_path / "out"}
    for year in ("2023", "2024"):
        write_noise_tiles(paths["in"] / year, 2)
    run_batch(*paths.values())
    (tmp_path / "archive").mkdir()
    paths[moved_name] = paths[moved_name].rename(tmp_path / "archive/renamed")
    assert run_batch(*paths.values()).skipped == 4
    assert len(list(paths["out"].glob("*.tif"))) == 4
    for row in read_csv_rows(paths["out"] / "summary.csv"):
        assert (paths["out"] / row["source"]).exists()
        assert row["scene"][:4] in row["source"]


def test_tables_omit_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "username"))
    tiles = write_noise_tiles(tmp_path / "username/in", 1)
    (tiles / "bad.tif").write_text("text")
    run_batch(tiles, tmp_path / "out")
    assert read_csv_rows(tmp_path / "out/failed.csv")[0]["scene"] == "~/in/bad.tif"
    assert not any(b"username" in path.read_bytes() for path in tmp_path.glob("out/*.csv"))


@pytest.mark.parametrize("name", ["t1.tif.MSK", "t1.xml"])
def test_any_sidecar_bypasses_header_cache(tmp_path, name):
    write_noise_tiles(tmp_path, 2)
    open_batch_tile(tmp_path / "t0.tif")
    (tmp_path / name).write_text("<metadata/>")
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(rasterio, "open")
        with pytest.raises(AttributeError, match="open"):
            open_batch_tile(tmp_path / "t1.tif")


def test_tile_rewritten_in_another_layout_is_rejected(tmp_path):
    write_noise_tiles(tmp_path, 2)
    for path in sorted(tmp_path.iterdir()):
        scene = open_batch_tile(path)
        write_tile(path, make_noise(4, 16, 16), interleave="band")
        with pytest.raises(SceneError, match="has changed"):
            read_scene(scene)


def test_input_rewritten_during_classify_is_rejected(tmp_path):
    path = write_raster(tmp_path / "a.tif", make_noise())

    def rewrite_input(*_):
        with rasterio.open(path, "r+") as dataset:
            dataset.write(make_noise(seed=1))

    with pytest.raises(SceneError, match="has changed"):
        rsclass.classify(path, tmp_path / "map.tif", k=2, jobs=1, progress=rewrite_input)
    assert not (tmp_path / "map.tif").exists()


def test_map_in_band_directory_can_be_overwritten(tmp_path):
    directory = write_sentinel2_bands(tmp_path / "s2", 500)
    arguments = "classify", directory, "-o", directory / "map.tif", "-k", 2, "--no-figure"
    run_command(*arguments)
    expected = (directory / "map.tif").read_bytes()
    run_command(*arguments, "--overwrite")
    assert (directory / "map.tif").read_bytes() == expected


@pytest.mark.parametrize("irregularity", ["predictor_type", "padded_strip", "byte_count"])
def test_irregular_tiff_is_read_by_gdal(tmp_path, irregularity):
    expected = make_noise(1, 16, 16)
    profile = {"compress": "deflate", "predictor": 2} if irregularity != "byte_count" else {}
    path = write_raster(tmp_path / "a.tif", expected, **profile)
    with path.open("r+b") as file:
        fields = tiff.read_first_directory(file)

        def write_short(position, value):
            file.seek(position)
            file.write(struct.pack("<H", value))

        if irregularity == "predictor_type":
            write_short(fields[tiff.PREDICTOR].position - 6, 8)  # SSHORT
        elif irregularity == "byte_count":
            write_short(fields[tiff.STRIP_SIZES].position, 100)
        else:
            offset = fields[tiff.STRIP_OFFSETS].read_integer(file)
            file.seek(offset)
            strip = zlib.compress(zlib.decompress(file.read()) + bytes(32))
            file.seek(offset)
            file.write(strip)
            write_short(fields[tiff.STRIP_SIZES].position, len(strip))
    actual = np.empty_like(expected)
    Raster(Location.from_path(str(path))).read([1], Window(0, 0, 16, 16), actual)
    assert np.array_equal(actual, expected)
