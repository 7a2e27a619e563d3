import os
import signal
import subprocess
import sys

import pytest

import rsclass
from rsclass.batching.group_commit import GroupCommit
from rsclass.errors import OutputError
from rsclass.util.atomic import publish_files
from tests.commands import snapshot_directory
from tests.rasters import make_noise, write_raster

# Runs a command that sends itself a signal before rename number argv[2].
SIGNAL_SCRIPT = """
import itertools, os, pathlib, sys
from rsclass import cli
from rsclass.util.atomic import publish_files

def publish(**_):
    outputs = [pathlib.Path(name) for name in ("m.tif", "m.csv", "m.json")]
    with publish_files(outputs, overwrite=True) as directory:
        for path in outputs:
            (directory / path).write_text("new")

def replace(*paths, replace=os.replace, counter=itertools.count()):
    if next(counter) == int(sys.argv[2]):
        os.kill(os.getpid(), int(sys.argv[1]))
    replace(*paths)

os.replace, cli.rsclass = replace, publish
cli.main()
"""


@pytest.mark.parametrize("rename_index", [0, 1, 2])
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGHUP])
def test_signal_between_renames_never_leaves_a_mixed_set(tmp_path, signal_number, rename_index):
    paths = [tmp_path / name for name in ("m.tif", "m.csv", "m.json")]
    for path in paths:
        path.write_text("old")

    result = subprocess.run(
        [sys.executable, "-c", SIGNAL_SCRIPT, str(int(signal_number)), str(rename_index)],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )

    assert result.returncode != 0
    if signal_number == signal.SIGKILL:
        assert not paths[0].exists()
    else:
        assert [path.read_text() for path in paths] == ["new"] * 3


@pytest.fixture
def synced_inodes(monkeypatch):
    inodes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: inodes.append(os.fstat(descriptor).st_ino))
    return inodes


def test_files_are_flushed_and_then_their_directory(tmp_path, synced_inodes):
    outputs = [tmp_path / "new" / name for name in ("a.tif", "a.csv")]
    with publish_files(outputs) as directory:
        for path in outputs:
            (directory / path.name).touch()

    assert synced_inodes == [p.stat().st_ino for p in (tmp_path, *outputs, tmp_path / "new")]


def test_batch_flushes_manifest_and_journal(tmp_path, synced_inodes):
    source = write_raster(tmp_path / "a.tif", make_noise(rows=20))

    rsclass.batch([source], tmp_path / "out", k=2, figure=False, jobs=1)

    for name in (".rsclass/batch.json", ".rsclass/scenes.jsonl", "summary.csv"):
        assert (tmp_path / "out" / name).stat().st_ino in synced_inodes


def test_group_commit_records_after_flushing_even_if_interrupted(tmp_path, monkeypatch):
    flushed, recorded = [], []
    monkeypatch.setattr(
        "rsclass.batching.group_commit.sync_file_group", lambda _, paths: flushed.extend(paths)
    )

    def record_item(item):
        recorded.append((item, item in flushed))

    with (
        pytest.raises(KeyboardInterrupt),
        GroupCommit(tmp_path, lambda item: [item], record_item) as group_commit,
    ):
        for item in range(5):
            group_commit.add(item)
        raise KeyboardInterrupt

    assert recorded == [(item, True) for item in range(5)]


def test_map_with_another_suffix_keeps_its_sidecars(tmp_path):
    source = write_raster(tmp_path / "a.tif", make_noise(rows=20))
    rsclass.classify(source, tmp_path / "m.tif", k=2, figure=False)
    before = snapshot_directory(tmp_path)

    with pytest.raises(OutputError, match=r"legend and model of m\.tif"):
        rsclass.classify(source, tmp_path / "m.tiff", k=3, overwrite=True)

    assert snapshot_directory(tmp_path) == before
