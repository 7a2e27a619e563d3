"""Time `rsclass classify` on full-size products, against decoding their used bands once.

Both run as whole processes on all cores. The goal is at most 1.4 times the decoding, in under 1 GB.
"""

import sys
from pathlib import Path

import timing
from make_products import make_landsat, make_sentinel2

# Each thread reads complete rows of blocks, through a separate handle and a small cache.
DECODE_SCRIPT = """
import os, sys, rasterio
from concurrent.futures import ThreadPoolExecutor
from rasterio.windows import Window

cores = len(os.sched_getaffinity(0))

def decode(job):
    path, thread = job
    with rasterio.Env(GDAL_NUM_THREADS=1), rasterio.open(path) as band:
        rows = band.block_shapes[0][0]
        for top in range(thread * rows, band.height, cores * rows):
            band.read(1, window=Window(0, top, band.width, min(rows, band.height - top)))

with rasterio.Env(GDAL_CACHEMAX=32 << 20), ThreadPoolExecutor(cores) as pool:
    list(pool.map(decode, [(path, thread) for path in sys.argv[1:] for thread in range(cores)]))
"""


def list_band_files(product: Path) -> list[str]:
    """List the default bands and the quality band, which are all that the product has."""
    if product.is_dir():
        return sorted(map(str, product.rglob("*.jp2")))
    bands = [f"SR_B{number}" for number in range(2, 8)] + ["QA_PIXEL"]
    return [f"/vsitar/{product}/{product.stem}_{band}.TIF" for band in bands]


def main(work_directory: Path, run_count: int) -> None:
    directory = work_directory / "products"
    directory.mkdir(exist_ok=True)
    ratios = "Ratio", "With --no-figure"
    timing.print_header("Product", "rsclass, s", "Peak MB", "Decoding once, s", *ratios)
    for name, product, repeats in (
        ("Landsat 8 Level-2 tar", make_landsat(timing.SHARED, directory), run_count),
        ("Sentinel-2 L2A in JPEG 2000", make_sentinel2(timing.SHARED, directory), 1),
    ):
        commands = {
            "default": timing.build_classify_command(product, work_directory / "map.tif"),
            "map only": timing.build_classify_command(
                product, work_directory / "map.tif", "--no-figure"
            ),
            "decode": [sys.executable, "-c", DECODE_SCRIPT, *list_band_files(product)],
        }
        default, map_only, (decode_seconds, _) = timing.compare_commands(
            commands, repeats, warm_up=repeats > 1
        ).values()
        ratios = (f"{cost.seconds / decode_seconds:.2f}" for cost in (default, map_only))
        timing.print_row(
            name,
            f"{default.seconds:.2f}",
            f"{default.megabytes:.0f}",
            f"{decode_seconds:.2f}",
            *ratios,
        )
