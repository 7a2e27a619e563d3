import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def server_url(tmp_path, monkeypatch):
    """Serve tmp_path from another process, since GDAL may hold the GIL while it waits."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "signed").mkdir()
    command = [sys.executable, "-I", Path(__file__).parent / "server.py"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.terminate()
