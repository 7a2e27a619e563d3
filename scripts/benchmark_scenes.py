"""Benchmark inputs of other sizes, band counts, types and layouts, all made of real pixels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from timing import LABELLED, ROOT, make_scene


def build_scenes(work_directory: Path) -> Iterator[tuple[str, Path, int]]:
    """Yield a description, a scene and k."""
    landsat = make_scene(work_directory / "landsat.tif")
    for k in (40, 255):
        yield f"Benchmark scene, k = {k}", landsat, k
    layouts: dict[str, dict[str, Any]] = {
        "LZW": {"compress": "lzw"},
        "Uncompressed": {"compress": "none"},
        "float32": {"dtype": "float32", "predictor": 3},
        "95% nodata": {"rows": slice(3000, 3500)},
    }
    for name, layout in layouts.items():
        path = work_directory / f"{name.split()[-1].lower()}.tif"
        yield name, convert_layout(landsat, path, **layout), 12
    yield "13 bands, 5490 px", build_mosaic(work_directory, "slovenia_sentinel2", 5490), 12
    yield "Olinda, 350 px", ROOT / "sample_data" / "olinda.tif", 12


def build_mosaic(work_directory: Path, name: str, size: int) -> Path:
    """Build a mosaic of a labelled scene, mirror-padded to exceed the patch size."""
    source = work_directory / f"{name}-source.tif"
    if not source.exists():
        with rasterio.open(LABELLED / name / "scene.tif") as scene:
            pixels = np.pad(scene.read(), ((0, 0), (0, 300), (0, 300)), "symmetric")
            profile = scene.profile | {"height": pixels.shape[1], "width": pixels.shape[2]}
            with rasterio.open(source, "w", **profile) as padded:
                padded.write(pixels)
                padded.descriptions = scene.descriptions
    return make_scene(work_directory / f"{name}.tif", "--size", size, "--seed", 3, source=source)


def convert_layout(source: Path, path: Path, rows: slice = slice(None), **changes: Any) -> Path:
    """Write a copy in another layout, with data in `rows` only."""
    if path.exists():
        return path
    with rasterio.open(source) as scene:
        profile = scene.profile | {"predictor": 2, "num_threads": "all_cpus"} | changes
        if profile["compress"] == "none":
            del profile["predictor"]
        pixels = np.zeros((profile["count"], *scene.shape), profile["dtype"])
        pixels[:, rows] = scene.read(scene.indexes[: len(pixels)])[:, rows].clip(
            max=255 if pixels.dtype == np.uint8 else None
        )
        with rasterio.open(path.with_suffix(".partial.tif"), "w", **profile) as copy:
            copy.write(pixels)
            copy.descriptions = scene.descriptions[: len(pixels)]
    return path.with_suffix(".partial.tif").rename(path)
