"""Build a full-size Sentinel-2 product in JPEG 2000, and a Landsat tar, out of real pixels.

They are mosaics that compress and cluster like real imagery: use them for speed and memory only.
"""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin

LANDSAT = "LC08_L2SP_008059_20191201_20200825_02_T1"
SENTINEL2 = "S2A_MSIL2A_20221005T115411_N0400_R023_T29UNU_20221005T164454.SAFE"
METRES = {"B02": 10, "B03": 10, "B04": 10, "B08": 10, "B11": 20, "B12": 20, "SCL": 20}
JP2_TILES = {10: 1024, 20: 640}


def read_band(path: Path, **options) -> np.ndarray:
    with rasterio.open(path) as source:
        return source.read(1, **options)


def write_band(path: Path, pixels: np.ndarray, metres: int, **profile) -> None:
    height, width = pixels.shape
    georeferencing = {
        "crs": "EPSG:32629",
        "transform": from_origin(499_980, 5_900_040, metres, metres),
    }
    with rasterio.open(
        path,
        "w",
        count=1,
        height=height,
        width=width,
        dtype=pixels.dtype,
        **georeferencing,
        **profile,
    ) as target:
        target.write(pixels, 1)


def make_sentinel2(shared: Path, output_directory: Path, side: int = 10_980) -> Path:
    """Write the default bands of a 10 km scene, mirror-padded to a full tile."""
    product = output_directory / SENTINEL2
    if (product / "MTD_MSIL2A.xml").exists():
        return product
    scenes = shared / "data" / "scenes"
    for band, metres in METRES.items():
        if band == "SCL":
            source_pixels = read_band(
                scenes / "S2_adjacent_tiles_two_dates/S2B_33TWM_20230813_0_L2A/SCL.tif"
            )
        else:
            source_pixels = read_band(scenes / "S2B_L2A_T48QUE_20200223" / f"{band}.tif") + 1000
        size = side * 10 // metres
        pixels = np.pad(source_pixels, (0, size), "symmetric")[:size, :size]
        images = product / "GRANULE" / "L2A_T29UNU" / "IMG_DATA" / f"R{metres}m"
        images.mkdir(parents=True, exist_ok=True)
        path, tile = images / f"T29UNU_20221005T115411_{band}_{metres}m.jp2", JP2_TILES[metres]
        lossless = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100, "resolutions": 5}
        write_band(path, pixels, metres, blockxsize=tile, blockysize=tile, **lossless)
    shutil.copy(shared / "data/products/S2A_L2A_N0400_safe" / SENTINEL2 / "MTD_MSIL2A.xml", product)
    return product


def make_landsat(shared: Path, output_directory: Path, side: int = 7800) -> Path:
    """Write the benchmark scene as a Collection 2 Level-2 download, with a real scene's cloud."""
    archive, products = output_directory / f"{LANDSAT}.tar", shared / "data" / "products"
    if archive.exists():
        return archive
    layout = {"driver": "GTiff", "tiled": True, "compress": "deflate", "predictor": 2}
    with tempfile.TemporaryDirectory(dir=output_directory) as temporary:
        staging_directory, stack = Path(temporary), Path(temporary) / "stack.tif"
        source = shared / "data/labelled/gewata_landsat7/scene.tif"
        command = [sys.executable, shared / "tools/make_scene.py", source, stack, f"--size={side}"]
        subprocess.run([*command, "--interleave=band", "--compress=none"], check=True)
        stored = np.rint((np.arange(65536) * 1e-4 + 0.2) / 2.75e-5).clip(max=65535).astype("uint16")
        stored[0] = 0
        with rasterio.open(stack) as bands:
            for index in bands.indexes:
                pixels = stored[bands.read(index)]
                write_band(
                    staging_directory / f"{LANDSAT}_SR_B{index + 1}.TIF",
                    pixels,
                    30,
                    nodata=0,
                    **layout,
                )
        flags = read_band(next(products.glob("LT05_L2SP_*/*_QA_PIXEL.TIF")), out_shape=(side, side))
        flags = np.where(pixels == 0, 1, flags & ~np.uint16(1)).astype("uint16")
        write_band(staging_directory / f"{LANDSAT}_QA_PIXEL.TIF", flags, 30, **layout)
        shutil.copy(products / LANDSAT / f"{LANDSAT}_MTL.txt", staging_directory)
        with tarfile.open(staging_directory / "product.tar", "w") as tar:
            for path in sorted(staging_directory.glob(f"{LANDSAT}_*")):
                tar.add(path, path.name)
        (staging_directory / "product.tar").rename(archive)
    return archive
