#!/usr/bin/env python3
"""Run rsclass or its tests from a checkout, setting up `.venv` first where needed.

python3 run.py classify scene.tif -o map.tif    any rsclass command
python3 run.py test [pytest arguments]          ruff, mypy, the layer contract and pytest
"""

import compileall
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
BIN_DIRECTORY = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
CHECKS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])


def install_project(extras: str) -> None:
    """Install the project, unless this version of pyproject.toml is installed already."""
    expected_digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    marker = ENVIRONMENT / f"installed{extras}"
    if marker.exists() and marker.read_text() == expected_digest:
        return
    print("Installing rsclass and its libraries into .venv ...", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [BIN_DIRECTORY / "python", "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    subprocess.run(pip, cwd=ROOT, stdout=sys.stderr, check=True)
    marker.write_text(expected_digest)


def main(arguments: list[str]) -> None:
    if arguments[:1] != ["test"]:
        install_project("")
        compileall.compile_dir(ROOT / "rsclass", quiet=2)  # even under PYTHONDONTWRITEBYTECODE
        subprocess.run([BIN_DIRECTORY / "rsclass", *arguments], check=True)
        return
    install_project("[test]")
    for tool, *options in (*CHECKS, ["pytest", "--numprocesses=auto", *arguments[1:]]):
        subprocess.run([BIN_DIRECTORY / tool, *options], cwd=ROOT, check=True)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("rsclass needs Python 3.11 or later.")
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
