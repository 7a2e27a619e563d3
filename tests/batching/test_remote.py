import subprocess
import sys
from pathlib import Path

import rsclass
from tests.batches import write_noise_tiles, write_tile
from tests.commands import snapshot_directory
from tests.rasters import make_noise

SERVER = Path(__file__).parents[1] / "server.py"


def test_signed_urls_resume_and_signatures_are_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_noise_tiles(tmp_path / "signed", 2)
    write_tile(tmp_path / "signed/mask.tif", make_noise(1, 16, 32) % 2)
    command = [sys.executable, "-I", SERVER]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        base_url = f"http://127.0.0.1:{int(server.stdout.readline())}/signed"

        def run_batch(expiry):
            names = "mask", "t0", "t1", "absent"
            mask, *scenes = (
                f"{base_url}/{name}.tif?sig=GoodSecret&until={expiry}" for name in names
            )
            return rsclass.batch(scenes, tmp_path / "out", mask=mask, k=2, figure=False)

        try:
            first, second = run_batch(1), run_batch(2)
        finally:
            server.terminate()

    assert (first.scenes, len(first.failures), second.skipped) == (2, 1, 2)
    assert not any(
        b"GoodSecret" in data for data in snapshot_directory(tmp_path / "out").values() if data
    )
