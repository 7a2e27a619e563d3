"""Time a composite of 12 full-size scenes, beside decoding them and an xarray and dask median."""

import os
import sys
from pathlib import Path

from timing import (
    RSCLASS,
    SHARED,
    build_peer_command,
    compare_commands,
    make_scene,
    measure_command,
    print_header,
    print_row,
)

SCENE_COUNT = 12
MEDIAN_ROW_DIVISOR = 8  # the median is timed on a part of the rows, since it is slow
DECODE_SCRIPT = """
import sys
sys.path.insert(0, sys.argv[1])
import peer
for path in sys.argv[2:]:
    peer.main("read", path)
"""
MEDIAN_SCRIPT = """
import sys, threading, warnings, rioxarray, xarray
warnings.simplefilter("ignore")
fraction, output, *paths = sys.argv[1:]
scenes = [rioxarray.open_rasterio(path, chunks=(-1, 512, 1024), lock=False) for path in paths]
stack = xarray.concat(scenes, "time")
top = stack.sizes["y"] // 2 // 512 * 512
stack = stack.isel(y=slice(top, top + stack.sizes["y"] // int(fraction)))
median = stack.where(stack != 0).median("time").fillna(0).astype(stack.dtype)
median.rio.to_raster(output, tiled=True, lock=threading.Lock())
"""


def link_scenes(scene: Path, directory: Path) -> list[Path]:
    """Give `scene` one name for each date. Each name is decoded separately."""
    directory.mkdir(exist_ok=True)
    paths = [directory / f"scene_2023-06-{day + 1:02}.tif" for day in range(SCENE_COUNT)]
    for path in paths:
        path.unlink(missing_ok=True)
        os.link(scene, path)
    return paths


def main(work_directory: Path, _: int) -> None:
    scene = make_scene(work_directory / "landsat.tif")
    paths = link_scenes(scene, work_directory / "composite")
    classify = [*RSCLASS, "classify", *paths, "--composite", "-o", work_directory / "map.tif"]
    costs = compare_commands(
        {
            "Decode with rasterio": [sys.executable, "-c", DECODE_SCRIPT, SHARED / "tools", *paths],
            "rsclass classify --composite": [*classify, "--overwrite", "-q", "--no-figure"],
        },
        1,
    )
    median_arguments = MEDIAN_ROW_DIVISOR, work_directory / "median.tif", *paths
    median = measure_command([sys.executable, "-c", MEDIAN_SCRIPT, *median_arguments])
    peer = measure_command(build_peer_command("sklearn", scene, work_directory / "peer.tif"))
    name = f"xarray and dask median (1/{MEDIAN_ROW_DIVISOR}, extrapolated), then peer.py"
    costs[name] = median._replace(seconds=median.seconds * MEDIAN_ROW_DIVISOR + peer.seconds)
    print_header(
        f"{SCENE_COUNT} scenes of 7800 x 7800 x 6", "Seconds", "Peak MB", "Against decoding"
    )
    for name, (seconds, megabytes) in costs.items():
        ratio = seconds / costs["Decode with rasterio"].seconds
        print_row(name, f"{seconds:.1f}", f"{megabytes:.0f}", f"{ratio:.2f}x")
