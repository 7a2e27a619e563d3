"""Time relabel, the clean-up filters and assess against classify and gdal_sieve."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import rasterio
import timing

SIEVE_PIXELS = 12  # the minimum count of 30 m pixels in a hectare


def write_edited_legend(map_path: Path) -> Path:
    """Remove the numbers from class names, so that "Trees 1" and "Trees 2" merge."""
    with map_path.with_suffix(".legend.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["value"], row["name"].rstrip(" 0123456789")) for row in csv.DictReader(file)]
    path = map_path.with_suffix(".edited.csv")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("value", "name"), *rows])
    return path


def write_random_points(map_path: Path) -> Path:
    """Write points with random classes; assessment time does not depend on the classes."""
    with rasterio.open(map_path) as source:
        left, bottom, right, top = source.bounds
    points = np.random.default_rng(0).uniform((left, bottom, 1), (right, top, 6), (500, 3))
    path = map_path.with_suffix(".points.csv")
    np.savetxt(path, points, "%d", ",", header="x,y,class", comments="")
    return path


def main(work_directory: Path, run_count: int) -> None:
    scene = timing.make_scene(work_directory / "landsat.tif")
    source, output = (
        work_directory / "postprocess" / "map.tif",
        work_directory / "postprocess" / "new.tif",
    )
    timing.measure_command(timing.build_classify_command(scene, source, "-k", 12))

    relabel = [*timing.RSCLASS, "relabel", source, "-o", output, "--overwrite", "-q"]
    assess, reference = (
        [*timing.RSCLASS, "assess", source, "--reference"],
        work_directory / "postprocess/b.tif",
    )
    timing.measure_command(timing.build_classify_command(scene, reference, "--merge"))
    commands: dict[str, timing.Command] = {
        "classify": timing.build_classify_command(scene, output),
        "classify --no-figure": timing.build_classify_command(scene, output, "--no-figure"),
        "classify --majority 3": timing.build_classify_command(scene, output, "--majority", 3),
        "relabel --legend": [*relabel, "--legend", write_edited_legend(source)],
        "relabel --majority 3": [*relabel, "--majority", 3],
        "relabel --min-area 1": [*relabel, "--min-area", 1],
        "assess, 500 points": [*assess, write_random_points(source)],
        "assess, a whole raster": [*assess, reference],
    }
    if sieve := shutil.which("gdal_sieve") or shutil.which("gdal_sieve.py"):
        sieved = output.with_name("sieved.tif")
        commands["gdal_sieve"] = [sieve, "-q", "-8", "-st", SIEVE_PIXELS, source, sieved]
    else:
        print("gdal_sieve is not installed (Debian: gdal-bin), so it is skipped.")
    timing.print_header("Command", "Seconds", "Peak MB")
    for name, cost in timing.compare_commands(commands, run_count).items():
        timing.print_row(f"`{name}`", f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}")

    arguments = map(str, [*commands["relabel --min-area 1"], "--json"])
    result = json.loads(subprocess.run(list(arguments), capture_output=True, check=True).stdout)
    undersized_count = result["cleanup"]["undersized"]["pixels"]
    mapped_count = result["ground"]["mapped"]["pixels"]
    print(f"\n--min-area 1 left {undersized_count:,} of {mapped_count:,} pixels.")
