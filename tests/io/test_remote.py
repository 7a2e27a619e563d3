import logging
import os
import traceback

import numpy as np
import pytest

from rsclass.errors import SceneError
from rsclass.options import ReadOptions
from rsclass.scene import find_scenes
from tests.commands import run_command
from tests.products import (
    get_band_labels,
    make_quality_flags,
    open_test_scene,
    read_scene,
    write_landsat_product,
    write_sentinel2_bands,
    write_stac_item,
)
from tests.rasters import make_noise, write_raster

SIGNATURE = "?se=2030-01-01T00%3A00&sig=GoodSecret/x.tif"


def test_only_requested_window_is_downloaded(tmp_path, server_url):
    pixels = make_noise(2, 1024, 1024)
    path = write_raster(tmp_path / "a b.tif", pixels, tiled=True)
    scene = open_test_scene(
        f"{server_url}/a b.tif", bounds=(500_000, 4_997_000, 503_000, 5_000_000)
    )
    assert np.array_equal(read_scene(scene).values, pixels[:, :100, :100])
    sent_bytes = sum(
        int(line.split()[-1]) for line in (tmp_path / "sent.log").read_text().splitlines()
    )
    assert (sent_bytes < path.stat().st_size / 8, scene.files) == (True, ())


def test_s3_uses_configured_endpoint(tmp_path, server_url, monkeypatch):
    settings = {"NO_SIGN_REQUEST": "YES", "HTTPS": "NO", "VIRTUAL_HOSTING": "FALSE"}
    for key, value in {**settings, "S3_ENDPOINT": server_url.removeprefix("http://")}.items():
        monkeypatch.setenv(f"AWS_{key}", value)
    (tmp_path / "bucket").mkdir()
    write_raster(tmp_path / "bucket" / "a.tif", make_noise())
    assert np.array_equal(read_scene(open_test_scene("s3://bucket/a.tif")).values, make_noise())


def test_signature_is_redacted_from_outputs_and_logs(tmp_path, server_url, caplog):
    write_raster(tmp_path / "signed" / "a.tif", make_noise(3, 40, 40))
    write_raster(tmp_path / "signed" / "mask.tif", np.eye(40, dtype="uint8"))
    url, mask = (f"{server_url}/signed/{name}.tif{SIGNATURE}" for name in ("a", "mask"))
    caplog.set_level(logging.DEBUG)
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    texts = [
        run_command(
            "classify", url, "--mask", mask, "-o", output_directory / "m.tif", "--json"
        ).output,
        run_command("info", url, "--mask", mask, "--json").output,
        repr([find_scenes(url, ReadOptions()), open_test_scene(url, mask=mask)]),
        *(path.read_text("latin-1") for path in output_directory.iterdir()),
        caplog.text,
    ]
    assert not [text for text in texts if "Secret" in text]
    assert open_test_scene(url).source == f"{server_url}/signed/a.tif"


@pytest.mark.parametrize(
    "name", ["missing.tif", "text.tif", "truncated.tif", "missing.json", "text.json", "a.zip"]
)
@pytest.mark.parametrize("query", [SIGNATURE, "?sig=Old Secret"])
def test_signature_is_redacted_from_errors(tmp_path, server_url, caplog, capfd, name, query):
    os.truncate(
        write_raster(tmp_path / "signed" / "truncated.tif", make_noise(), compress="lzw"), 100_000
    )
    for text in ("text.tif", "text.json"):
        (tmp_path / "signed" / text).write_text("no image")
    caplog.set_level(logging.DEBUG)
    with pytest.raises(SceneError, match=name) as raised:
        read_scene(open_test_scene(f"{server_url}/signed/{name}{query}"))
    traceback_text = "".join(traceback.format_exception(raised.value))
    assert "Secret" not in traceback_text + caplog.text + capfd.readouterr().err


def test_remote_item_with_signed_assets_equals_local_product(tmp_path, server_url):
    directory = write_landsat_product(
        tmp_path / "signed", quality=("QA_PIXEL", make_quality_flags(8))
    )
    assets = {path.name[41:]: f"signed/{path.name}{SIGNATURE}" for path in directory.iterdir()}
    write_stac_item(tmp_path / "item.json", assets)
    remote, local = open_test_scene(f"{server_url}/item.json"), open_test_scene(directory)
    assert remote.bands == local.bands
    assert all(map(np.array_equal, read_scene(remote), read_scene(local)))


def test_local_item_downloads_only_selected_bands(tmp_path, server_url):
    directory = write_sentinel2_bands(tmp_path / "s2", 500)
    assets = {path.stem: f"{server_url}/s2/{path.name}" for path in directory.iterdir()}
    item = write_stac_item(tmp_path / "item.json", assets, constellation="sentinel-2")
    assert get_band_labels(open_test_scene(item, bands="red,nir")) == ["red", "nir"]
    assert "B05" not in (tmp_path / "sent.log").read_text()


def test_remote_item_cannot_reference_local_files(tmp_path, server_url):
    local = write_raster(tmp_path / "a.tif", make_noise(1))
    write_stac_item(tmp_path / "item.json", {"red": local.as_uri()})
    with pytest.raises(SceneError, match="no image assets"):
        open_test_scene(f"{server_url}/item.json")
