"""Fixtures for the tests of released formats, which use only the public interfaces."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
# The mtime in the input signatures of fixtures/batch/.rsclass/scenes.jsonl.
INPUT_MTIME_SECONDS = 1_700_000_000


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Copy the stored files to a temporary working directory and restore the input mtimes."""
    directory = tmp_path / "fixtures"
    shutil.copytree(FIXTURE_DIRECTORY, directory)
    for path in (directory / "tiles").iterdir():
        os.utime(path, (INPUT_MTIME_SECONDS, INPUT_MTIME_SECONDS))
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def run_command():
    """Return a function that runs `rsclass ARGUMENTS --json` and parses its stdout."""

    def run_json_command(arguments):
        command = [sys.executable, "-m", "rsclass", *arguments.split(), "--json"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run_json_command
