"""An aborted run leaves no partial file under a final name, and preserves existing outputs."""

import os
import signal
import subprocess
import sys

import pytest

from tests.commands import get_error_line, run_command, snapshot_directory
from tests.rasters import make_noise, write_raster

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# The command line, blocked at the first stripe of the map until it receives a signal.
BLOCKING_SCRIPT = """
import signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
from rsclass.cli import main
from rsclass.io.tiff.write import TileWriter
def block_write(*_):
    print("writing", flush=True)
    time.sleep(60)
TileWriter.write = block_write
main()
"""


@pytest.fixture
def command(tmp_path):
    """A command that has run once already."""
    scene = write_raster(
        tmp_path / "scene.tif", make_noise(3, 600, 600), tiled=True, compress="deflate"
    )
    command = ["classify", str(scene), "-o", str(tmp_path / "map.tif"), "--overwrite", "-q"]
    command += ["--band-names", "green,red,nir"]
    run_command(*command, "-k", 3)
    return command


def start_blocked_run(command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, "-c", BLOCKING_SCRIPT, *command], **pipes)
    assert process.stdout.readline() == "writing\n"
    return process


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_interrupted_run_removes_partial_files(tmp_path, command, signal_name):
    before = snapshot_directory(tmp_path)
    with start_blocked_run(command) as process:
        process.send_signal(getattr(signal, signal_name))
        assert process.stderr.read() == "Error: Interrupted. Unfinished files were removed.\n"
    assert (process.returncode, snapshot_directory(tmp_path)) == (1, before)


def test_concurrent_run_is_rejected_and_files_of_killed_run_are_removed(tmp_path, command):
    before = snapshot_directory(tmp_path)
    with start_blocked_run(command) as process:
        assert "another rsclass run" in get_error_line(*command)
        process.kill()
    assert snapshot_directory(tmp_path).items() >= before.items()
    run_command(*command, "-k", 3)
    assert snapshot_directory(tmp_path) == before


@pytest.mark.parametrize("max_file_size", [100, 3000, 50_000])
@pytest.mark.parametrize("extra", [[], ["--cog"]])
def test_full_disk_prints_one_error(tmp_path, command, max_file_size, extra):
    import resource

    before = snapshot_directory(tmp_path)
    result = subprocess.run(
        [sys.executable, "-B", "-m", "rsclass", *command, "-k", "12", *extra],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (max_file_size, max_file_size)
        ),
    )
    (line,) = result.stderr.splitlines()
    assert "map.tif: cannot be written" in line
    assert (result.returncode, snapshot_directory(tmp_path)) == (1, before)


def test_uncreatable_output_directory_prints_one_error(tmp_path, command):
    assert "cannot be written" in get_error_line(*command, "-o", tmp_path / "scene.tif" / "map.tif")


def test_corrupt_tile_during_labelling_preserves_existing_map(tmp_path, command):
    os.rename(tmp_path / "map.model.json", tmp_path / "model.json")
    with open(tmp_path / "scene.tif", "r+b") as scene:
        scene.seek(scene.seek(0, 2) * 2 // 3)
        scene.write(b"\xff" * 500)
    before = snapshot_directory(tmp_path)
    assert "scene.tif" in get_error_line(*command[:-2], "--model", tmp_path / "model.json")
    assert snapshot_directory(tmp_path) == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and names of any bytes")
def test_full_stdout_and_non_utf8_path_each_print_one_error(tmp_path, command):
    with open("/dev/full", "w") as full:
        arguments = [sys.executable, "-m", "rsclass", *command, "--json"]
        result = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.stderr == "Error: [Errno 28] No space left on device\n"
    arguments += ["--cog", "-o", tmp_path / "m\udce9.tif"]
    assert subprocess.run(arguments, capture_output=True).stderr.endswith(b"UTF-8. Rename it.\n")
