"""Time `change` on two full-size scenes against `classify` on one."""

from pathlib import Path

import rasterio
from timing import (
    RSCLASS,
    build_classify_command,
    compare_commands,
    make_scene,
    print_header,
    print_row,
)

CHANGED_BLOCK_INTERVAL = 10


def make_second_date(source_path: Path, path: Path) -> Path:
    """Copy a scene with another gain, and with every tenth block flipped vertically."""
    if not path.exists():
        partial_path = path.with_suffix(".partial.tif")
        with rasterio.open(source_path) as source:
            predictor = source.tags(ns="IMAGE_STRUCTURE").get("PREDICTOR", 1)
            with rasterio.open(partial_path, "w", **source.profile, predictor=predictor) as target:
                target.descriptions = source.descriptions
                for index, (_, window) in enumerate(source.block_windows()):
                    pixels = source.read(window=window)
                    if index % CHANGED_BLOCK_INTERVAL == 0:
                        pixels = pixels[:, ::-1]
                    target.write(pixels - pixels // 16, window=window)
        partial_path.rename(path)
    return path


def main(work_directory: Path, run_count: int) -> None:
    before = make_scene(work_directory / "landsat.tif")
    after = make_second_date(before, work_directory / "landsat_after.tif")
    change = [*RSCLASS, "change", before, after, "-o", work_directory / "change.tif"]
    change += ["--overwrite", "-q"]
    costs = compare_commands(
        {
            "classify": build_classify_command(before, work_directory / "map.tif"),
            "change": change,
            "change --no-figure --no-report": [*change, "--no-figure", "--no-report"],
        },
        min(run_count, 3),
    )
    print_header("7800 x 7800 x 6", "Seconds", "Peak MB", "Time relative to classify")
    for name, (seconds, megabytes) in costs.items():
        ratio = seconds / costs["classify"].seconds
        print_row(name, f"{seconds:.2f}", f"{megabytes:.0f}", f"{ratio:.2f}x")
