"""Paths and process timing that the benchmarks share."""

import compileall
import os
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
LABELLED = SHARED / "data" / "labelled"
RSCLASS = [sys.executable, "-m", "rsclass"]

Command = Sequence[object]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident memory of the largest process


def measure_command(command: Command) -> Cost:
    # A child's peak memory starts from its parent's, so a minimal interpreter launches it.
    launcher = (
        "import os, sys, time; start = time.perf_counter(); "
        "quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]; "
        "child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet); "
        "_, status, usage = os.wait4(child, 0); "
        "print(time.perf_counter() - start, usage.ru_maxrss / 1024); sys.exit(bool(status))"
    )
    arguments = [str(argument) for argument in command]
    result = subprocess.run(
        [sys.executable, "-Sc", launcher, *arguments], capture_output=True, text=True
    )
    if result.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{result.stderr}")
    return Cost(*map(float, result.stdout.split()))


def compare_commands(
    commands: Mapping[str, Command], runs: int, warm_up: bool = True
) -> dict[str, Cost]:
    """Return median costs. The commands are interleaved, so that load affects them equally."""
    compileall.compile_dir(ROOT / "rsclass", quiet=2)  # as installing does
    rounds = [
        [measure_command(command) for command in commands.values()] for _ in range(warm_up + runs)
    ]
    return {
        name: Cost(*map(statistics.median, zip(*costs)))
        for name, costs in zip(commands, zip(*rounds[warm_up:]))
    }


def build_peer_command(engine: str, scene: Path, output: Path, k: int = 12) -> Command:
    return [sys.executable, SHARED / "tools" / "peer.py", engine, scene, output, k]


def build_classify_command(scene: Path, output: Path, *options: object) -> Command:
    return [*RSCLASS, "classify", scene, "-o", output, "--overwrite", "-q", *options]


def make_scene(path: Path, *options: object, source: Path | None = None) -> Path:
    """Build a mosaic of real pixels; by default the 7800 x 7800 x 6 benchmark scene."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        source = source or LABELLED / "gewata_landsat7" / "scene.tif"
        staged_path = path.with_suffix(".partial.tif")
        command = [
            sys.executable,
            SHARED / "tools" / "make_scene.py",
            source,
            staged_path,
            *options,
        ]
        subprocess.run([str(argument) for argument in command], check=True)
        os.replace(staged_path, path)
    return path


def print_header(*columns: str) -> None:
    print()
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
