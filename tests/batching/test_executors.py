import os
import signal
import subprocess
import sys
import time

import pytest

import rsclass
from tests.batches import read_output_files, write_noise_tiles
from tests.commands import get_error_line

psutil = pytest.importorskip("psutil")
distributed = pytest.importorskip("distributed")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="worker processes are forked")

OPTIONS = {"k": 3, "figure": False}


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return write_noise_tiles(tmp_path_factory.mktemp("workers") / "in", 160, side=8)


@pytest.fixture(scope="module")
def expected(tiles):
    return read_output_files(
        rsclass.batch(tiles, tiles.parent / "serial", jobs=1, **OPTIONS).folder
    )


def start_batch_process(tiles, output_directory, **popen_options):
    command = [
        "rsclass",
        "batch",
        tiles,
        "-o",
        output_directory,
        "-k",
        "3",
        "-j",
        "2",
        "-q",
        "--no-figure",
    ]
    return subprocess.Popen(
        [sys.executable, "-m", *command], stderr=subprocess.PIPE, **popen_options
    )


def wait_for_active_workers(process, output_directory):
    while not (output_directory / "t20.tif").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    return psutil.Process(process.pid).children()


def wait_for_exit(workers):
    deadline = time.monotonic() + 60
    for worker in workers:
        with pytest.raises((psutil.NoSuchProcess, StopIteration)):
            while time.monotonic() < deadline:
                if worker.status() == psutil.STATUS_ZOMBIE:
                    raise StopIteration
                time.sleep(0.01)


def test_threads_match_serial_output(tiles, expected, monkeypatch):
    monkeypatch.setattr("rsclass.batching.executors.can_fork", lambda: False)
    output_directory = rsclass.batch(tiles, tiles.parent / "threads", jobs=3, **OPTIONS).folder
    assert read_output_files(output_directory) == expected


@linux_only
def test_300_tiles_are_mapped_with_128_open_files(tmp_path):
    import resource

    tiles, output_directory = write_noise_tiles(tmp_path / "in", 300, side=8), tmp_path / "out"
    process = start_batch_process(
        tiles,
        output_directory,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )
    process.communicate()
    assert process.returncode == 0
    assert len(list(output_directory.glob("*.tif"))) == 300


@linux_only
@pytest.mark.parametrize("signal_target", ["main", "worker", "interrupt"])
def test_workers_exit_after_signal_and_resume_matches_serial_output(tiles, expected, signal_target):
    output_directory = tiles.parent / signal_target
    process = start_batch_process(tiles, output_directory)
    workers = wait_for_active_workers(process, output_directory)
    assert len(workers) == 2

    target = workers[0] if signal_target == "worker" else process
    os.kill(target.pid, signal.SIGTERM if signal_target == "interrupt" else signal.SIGKILL)
    wait_for_exit(workers)

    stderr = process.communicate()[1].decode()
    assert {"main": "", "worker": "process exited", "interrupt": "Interrupted"}[
        signal_target
    ] in stderr
    assert "Traceback" not in stderr and not (output_directory / "legend.csv").exists()
    assert read_output_files(rsclass.batch(tiles, output_directory, **OPTIONS).folder) == expected
    assert sorted(os.listdir(output_directory / ".rsclass")) == ["batch.json", "scenes.jsonl"]


KILL_AT_RENAME_SCRIPT = """
import itertools, os, signal, sys
import rsclass

def kill_at_rename(rename_index, calls=itertools.count()):
    def audit_hook(event, _):
        if event == "os.rename" and next(calls) == rename_index:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(audit_hook)

def run_batch(name):
    rsclass.batch(sys.argv[1], os.path.join(sys.argv[2], name), k=3, figure=False, jobs=1)

run_batch("uninterrupted")
for rename_index in itertools.count():
    if not os.fork():
        kill_at_rename(rename_index)
        run_batch(str(rename_index))
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


@linux_only
def test_resume_after_sigkill_at_any_rename_matches_uninterrupted_output(tmp_path):
    tiles = write_noise_tiles(tmp_path / "in", 2)
    subprocess.run([sys.executable, "-c", KILL_AT_RENAME_SCRIPT, tiles, tmp_path], check=True)
    interrupted_directories = list(tmp_path.glob("[0-9]*"))

    assert len(interrupted_directories) > 15
    for output_directory in interrupted_directories:
        rsclass.batch(tiles, output_directory, **OPTIONS)
        assert read_output_files(output_directory) == read_output_files(tmp_path / "uninterrupted")
        assert sorted(os.listdir(output_directory / ".rsclass")) == ["batch.json", "scenes.jsonl"]


@pytest.fixture
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local_cluster:
        yield local_cluster


def test_dask_matches_serial_output_after_worker_is_killed(tiles, expected, cluster, monkeypatch):
    monkeypatch.chdir(tiles.parent)  # differs from the workers' working directory
    pids_to_kill = [cluster.workers[0].pid]

    def kill_worker(stage, completed, total):
        if stage == "Labelling" and completed == 50:
            os.kill(pids_to_kill.pop(), signal.SIGKILL)

    url = cluster.scheduler_address
    summary = rsclass.batch("in", "dask", scheduler=url, progress=kill_worker, **OPTIONS)

    assert not pids_to_kill and not summary.failures
    assert read_output_files(summary.folder) == expected

    exact = {"sample": "all", "params": {"max_iter": 2}, **OPTIONS}
    dask_summary = rsclass.batch("in/t1?.tif", "exact_dask", scheduler=url, **exact)
    local_summary = rsclass.batch("in/t1?.tif", "exact_local", **exact)
    assert read_output_files(dask_summary.folder) == read_output_files(local_summary.folder)


def test_invalid_scheduler_url_gives_one_error_line(tiles, tmp_path):
    message = get_error_line("batch", tiles, "-o", tmp_path / "out", "--scheduler", "nonsense://")
    assert "cannot connect to a dask scheduler" in message and not (tmp_path / "out").exists()
