#!/usr/bin/env python3
"""Time rsclass and its peers, as whole processes, and print Markdown tables.

    python scripts/benchmark.py                 the headline
    python scripts/benchmark.py inputs scale    these parts
    python scripts/benchmark.py all

Needs the `benchmark` extra, and `../shared` for the imagery and the peers.
"""

import argparse
import os
import shutil
import sys
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

import benchmark_scenes
from timing import (
    ROOT,
    RSCLASS,
    SHARED,
    build_classify_command,
    build_peer_command,
    compare_commands,
    make_scene,
    measure_command,
    print_header,
    print_row,
)

PEER_ENGINES = ("intelex", "sklearn", "faiss")
OLINDA = ROOT / "sample_data" / "olinda.tif"
PYTHON_SCRIPT = """
import sys, rasterio, rioxarray, rsclass
interface, scene, output = sys.argv[1:]
if interface == "numpy":
    with rasterio.open(scene) as dataset:
        scene = dataset.read()
elif interface == "xarray":
    scene = rioxarray.open_rasterio(scene)
rsclass.classify(scene, output, figure=False, overwrite=True)
"""
FEATURE_OPTIONS = (
    "",
    "--confidence-map",
    "--report",
    "--cog",
    "-k 12",
    "-k 12 --sample all",
    "-k 12 --metric manhattan",
    "-k 12 --algorithm isodata",
    "-k auto",
)


def benchmark_headline(work_directory: Path, run_count: int) -> None:
    scene, output = make_scene(work_directory / "landsat.tif"), work_directory / "map.tif"
    costs = compare_commands(
        {
            "rsclass -k 12 --no-figure": build_classify_command(
                scene, output, "-k", 12, "--no-figure"
            ),
            "rsclass, cover map with all default outputs": build_classify_command(scene, output),
            **{
                f"peer.py {name}": build_peer_command(name, scene, work_directory / "peer.tif")
                for name in (*PEER_ENGINES, "read")
            },
        },
        run_count,
    )
    best = min(costs[f"peer.py {name}"].seconds for name in PEER_ENGINES)
    print_header("7800 x 7800 x 6", "Seconds", "Peak MB", "Speed against the best script")
    for name, (seconds, megabytes) in costs.items():
        print_row(name, f"{seconds:.2f}", f"{megabytes:.0f}", f"{best / seconds:.2f}x")


def benchmark_baselines(work_directory: Path, _: int) -> None:
    """Time the tutorial script and GRASS once each, since they are slow."""
    scene, output = make_scene(work_directory / "landsat.tif"), work_directory / "peer.tif"
    commands = {"peer.py usual": build_peer_command("usual", scene, output)}
    if shutil.which("grass"):
        commands["GRASS i.cluster + i.maxlik"] = [SHARED / "tools/peer_grass.sh", scene, output, 12]
    print_header("7800 x 7800 x 6, k = 12", "Seconds", "Peak MB")
    for name, (seconds, megabytes) in compare_commands(commands, 1, warm_up=False).items():
        print_row(name, f"{seconds:.0f}", f"{megabytes:.0f}")


def benchmark_inputs(work_directory: Path, run_count: int) -> None:
    """Compare with the faiss script, which is the fastest peer in the headline."""
    print_header("Input", "rsclass, s", "Peak MB", "peer.py faiss, s", "Speed-up")
    for name, scene, k in benchmark_scenes.build_scenes(work_directory):
        output = work_directory / "map.tif"
        commands = {
            "rsclass": build_classify_command(scene, output, "--no-figure", "-k", k),
            "peer": build_peer_command("faiss", scene, work_directory / "peer.tif", k),
        }
        cost, peer_cost = compare_commands(commands, run_count).values()
        cells = f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}", f"{peer_cost.seconds:.2f}"
        print_row(name, *cells, f"{peer_cost.seconds / cost.seconds:.1f}x")


def benchmark_features(work_directory: Path, run_count: int) -> None:
    scenes, output = (
        (OLINDA, make_scene(work_directory / "landsat.tif")),
        work_directory / "map.tif",
    )
    print_header("With --no-figure", "Olinda, s", "7800 x 7800, s", "Peak MB")
    rows = {
        options or "Defaults": [
            build_classify_command(s, output, "--no-figure", *options.split()) for s in scenes
        ]
        for options in FEATURE_OPTIONS
    }
    for interface in ("path", "numpy", "xarray"):
        script = (
            PYTHON_SCRIPT if interface == "xarray" else PYTHON_SCRIPT.replace(" rioxarray,", "")
        )
        rows[f"Python, {interface}"] = [
            [sys.executable, "-c", script, interface, s, output] for s in scenes
        ]
    for name, commands in rows.items():
        small, large = compare_commands(dict(zip(("small", "large"), commands)), run_count).values()
        print_row(name, f"{small.seconds:.2f}", f"{large.seconds:.2f}", f"{large.megabytes:.0f}")


def benchmark_scale(work_directory: Path, run_count: int) -> None:
    scenes = (
        make_scene(work_directory / "landsat.tif"),
        make_scene(work_directory / "huge.tif", "--size", 24700),
    )
    commands = {
        scene.name: build_classify_command(scene, work_directory / "map.tif") for scene in scenes
    }
    base, huge = compare_commands(commands, run_count).values()
    print_header("All default outputs", "Seconds", "Peak MB")
    print_row("7800 x 7800", f"{base.seconds:.2f}", f"{base.megabytes:.0f}")
    print_row("24700 x 24700", f"{huge.seconds:.2f}", f"{huge.megabytes:.0f}")
    print_row("Ratio", *(f"{large / small:.2f}" for large, small in zip(huge, base)))


def benchmark_startup(work_directory: Path, run_count: int) -> None:
    commands = {
        "rsclass --help": [*RSCLASS, "--help"],
        "Olinda, all default outputs": build_classify_command(OLINDA, work_directory / "map.tif"),
        "Olinda, peer.py usual": build_peer_command("usual", OLINDA, work_directory / "peer.tif"),
    }
    costs = compare_commands(commands, run_count)
    with tempfile.TemporaryDirectory() as cache:
        first_run = [
            "env",
            f"RSCLASS_CACHE_DIR={cache}",
            *build_classify_command(OLINDA, work_directory / "map.tif"),
        ]
        costs["Olinda, first run, compiling"] = measure_command(first_run)
    print_header("Start-up", "Seconds")
    for name, cost in costs.items():
        print_row(name, f"{cost.seconds:.2f}")


def run_benchmark_module(name: str, work_directory: Path, run_count: int) -> None:
    import_module(f"benchmark_{name}").main(work_directory, run_count)


def benchmark_tiles(work_directory: Path, run_count: int) -> None:
    import_module("benchmark_batch").compare_with_tile_peer(work_directory, run_count)


PARTS = {
    "headline": benchmark_headline,
    "baselines": benchmark_baselines,
    "inputs": benchmark_inputs,
    "features": benchmark_features,
    "scale": benchmark_scale,
    "startup": benchmark_startup,
    "tiles": benchmark_tiles,
    **{
        name: partial(run_benchmark_module, name)
        for name in (
            "kmeans",
            "products",
            "postprocess",
            "batch",
            "training",
            "composite",
            "change",
            "deliverables",
        )
    },
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default_directory = Path(tempfile.gettempdir(), "rsclass-benchmark")
    parser.add_argument(
        "--work-directory", type=Path, default=default_directory, help="cache of generated inputs"
    )
    parser.add_argument(
        "--runs", dest="run_count", type=int, default=5, help="runs for each median"
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*PARTS, "all"]))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {*PARTS, "all"}:
        parser.error(f"unknown part: {', '.join(unknown)}")
    os.makedirs(arguments.work_directory, exist_ok=True)
    for part in PARTS if "all" in arguments.parts else arguments.parts or ["headline"]:
        PARTS[part](arguments.work_directory, arguments.run_count)
