import time

import numpy as np
import pytest
from click.testing import CliRunner

from rsclass.cli import rsclass
from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from tests.commands import OLINDA
from tests.products import open_test_scene, read_scene
from tests.rasters import make_noise, write_raster


@pytest.fixture(autouse=True)
def disable_backoff(monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    monkeypatch.setattr(time, "sleep", lambda seconds: None)


@pytest.mark.parametrize("fault", ["429", "503", "drop", "truncate"])
def test_transient_fault_is_retried(tmp_path, server_url, fault):
    (tmp_path / "item.json").write_text("metadata")
    (tmp_path / "item.json.faults").write_text(fault)
    assert FileSystem().read(f"{server_url}/item.json") == b"metadata"
    for request_index in range(4):
        path = write_raster(tmp_path / f"{request_index}.tif", make_noise(), compress="deflate")
        fault_path = tmp_path / f"{path.name}.faults"
        fault_path.write_text("none " * request_index + fault)
        actual = read_scene(open_test_scene(f"{server_url}/{path.name}"))
        assert all(map(np.array_equal, actual, read_scene(open_test_scene(path))))
        assert request_index > 2 or not fault_path.read_text()


@pytest.mark.parametrize("name", ["a.tif", "item.json"])
def test_persistent_fault_error_names_status(tmp_path, server_url, name):
    (tmp_path / f"{name}.faults").write_text("503 " * 100)
    with pytest.raises(SceneError, match="HTTP 503") as raised:
        open_test_scene(f"{server_url}/{name}")
    assert "credentials" not in str(raised.value)


def test_remote_aux_xml_supplies_crs(tmp_path, server_url):
    write_raster(tmp_path / "a.tif", make_noise(), profile="baseline")
    assert (tmp_path / "a.tif.aux.xml").exists()
    scene = open_test_scene(f"{server_url}/a.tif")
    assert scene.grid.crs
    assert scene.grid == open_test_scene(tmp_path / "a.tif").grid


def test_s3_metadata_file_is_read(tmp_path, server_url, monkeypatch):
    monkeypatch.setenv("AWS_S3_ENDPOINT", server_url.removeprefix("http://"))
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "YES")
    monkeypatch.setenv("AWS_HTTPS", "NO")
    monkeypatch.setenv("AWS_VIRTUAL_HOSTING", "FALSE")
    (tmp_path / "bucket").mkdir()
    (tmp_path / "bucket/a_MTL.txt").write_text("GROUP = A")
    assert FileSystem().read("s3://bucket/a_MTL.txt") == b"GROUP = A"
    with pytest.raises(SceneError, match=r"missing\.txt: cannot be read"):
        FileSystem().read("s3://bucket/missing.txt")


@pytest.mark.parametrize(
    "arguments",
    [
        *(("classify", OLINDA, "-o", "m.tif", flag) for flag in ("--model", "--aoi", "--mask")),
        ("relabel", OLINDA, "-o", "m.tif", "--legend"),
        ("assess", OLINDA, "--reference"),
        ("assess", "--reference", OLINDA),
        ("cluster",),
        ("info",),
    ],
)
def test_url_secrets_are_redacted(tmp_path, server_url, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    url = server_url.replace("//", "//user:Secret1@") + "/a.csv?token=Secret2"
    result = CliRunner().invoke(rsclass, [*map(str, arguments), url], catch_exceptions=False)
    assert result.exit_code
    assert "Secret" not in result.output
