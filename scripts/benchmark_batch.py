"""Time batches of tiles against one large scene, and rsclass.predict against scikit-learn."""

import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import rasterio
import timing
from affine import Affine
from rasterio.windows import Window

import rsclass

SMALL_SIDE = 64  # 10,000 tiles of 256 would take 4 GB of disk
ARRAY_SIDE, CHUNK = 4096, 1024


class Duration(NamedTuple):
    seconds: float
    core_seconds: float


def write_tiles(scene: Path, directory: Path, count: int, side: int) -> Path:
    """Write `count` tiles of the scene on a square grid, repeating tiles if necessary."""
    if directory.exists():
        return directory
    staging_directory, column_count = directory.with_suffix(".partial"), math.ceil(math.sqrt(count))
    staging_directory.mkdir(parents=True, exist_ok=True)
    with rasterio.open(scene) as source:
        rows, cols = source.height // side, source.width // side
        sizes = dict.fromkeys(("width", "height", "blockxsize", "blockysize"), side)
        for number in range(count):
            # A prime stride distributes any number of tiles evenly over nodata and valid pixels.
            row, col = divmod(number * 7919 % (rows * cols), cols)
            translation = Affine.translation(
                number % column_count * side, number // column_count * side
            )
            profile = source.profile | sizes | {"transform": source.transform @ translation}
            with rasterio.open(
                staging_directory / f"{number:05}.tif", "w", **profile, predictor=2
            ) as tile:
                tile.descriptions = source.descriptions
                tile.write(source.read(window=Window(col * side, row * side, side, side)))
    return staging_directory.rename(directory)


def measure_call(call: Callable[[], Any]) -> Duration:
    before = os.times()
    start = time.perf_counter()
    call()
    return Duration(time.perf_counter() - start, sum(os.times()[:4]) - sum(before[:4]))


def compare_calls(
    calls: Mapping[str, Callable[[], Any]], run_count: int, reset: Callable[[], Any] = lambda: None
) -> dict[str, Duration]:
    """Return median durations of interleaved calls, after one warm-up round."""
    times: dict[str, list[Duration]] = {name: [] for name in calls}
    for _ in range(1 + run_count):
        reset()
        for name, call in calls.items():
            times[name].append(measure_call(call))
    return {
        name: Duration(*map(statistics.median, zip(*durations[1:])))
        for name, durations in times.items()
    }


def build_batch_command(tiles: Path, output: Path, *options: object) -> list[str]:
    return list(map(str, [*timing.RSCLASS, "batch", tiles, "-o", output, "-q", *options]))


def time_tiles(scene: Path, work_directory: Path, run_count: int) -> None:
    tiles, output_directory = (
        write_tiles(scene, work_directory / "tiles-1000", 1000, 256),
        work_directory / "batch",
    )
    model = "--model", output_directory / "one.model.json"
    commands = {
        "One large scene": timing.build_classify_command(scene, output_directory / "one.tif"),
        "1,000 tiles of 256 x 256": build_batch_command(tiles, output_directory / "fitted"),
        "The tiles, with `--model`": build_batch_command(
            tiles, output_directory / "saved_model", *model
        ),
        "The tiles again, all finished": build_batch_command(tiles, output_directory / "fitted"),
        "One large scene, `--sample all`": timing.build_classify_command(
            scene, output_directory / "all.tif", "--sample=all"
        ),
    }
    calls = {
        name: lambda c=command: timing.measure_command(c) for name, command in commands.items()
    }
    costs = compare_calls(
        calls, run_count, lambda: shutil.rmtree(output_directory, ignore_errors=True)
    )
    with rasterio.open(scene) as source:
        large = source.width * source.height
    timing.print_header("Run", "Seconds", "Core-seconds", "Mpixel/s", "Of the large scene's rate")
    for name, cost in costs.items():
        rate = (large if name.startswith("One") else 1000 * 256**2) / cost.seconds
        relative_rate = rate * costs["One large scene"].seconds / large
        timing.print_row(
            name, *(f"{n:.2f}" for n in cost), f"{rate / 1e6:.1f}", f"{relative_rate:.2f}"
        )
    shutil.rmtree(output_directory)


def compare_with_tile_peer(work_directory: Path, run_count: int) -> None:
    """Time `batch -k 12` with all its outputs against a script that writes only the maps."""
    scene = timing.make_scene(work_directory / "landsat.tif")
    tiles = write_tiles(scene, work_directory / "tiles-900", 900, 256)
    output = work_directory / "tile-comparison"
    peer_script = timing.SHARED / "tools" / "peer_tiles.py"
    commands: dict[str, timing.Command] = {
        "`peer_tiles.py`": [sys.executable, peer_script, tiles, output / "peer", 12],
        "`batch -k 12`": build_batch_command(tiles, output / "clusters", "-k", 12),
        "`batch`": build_batch_command(tiles, output / "covers"),
    }

    def clear_output() -> None:
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()

    calls = {name: partial(timing.measure_command, command) for name, command in commands.items()}
    costs = compare_calls(calls, run_count, clear_output)
    peer_seconds = next(iter(costs.values())).seconds
    timing.print_header("900 tiles of 256 x 256", "Seconds", "Core-seconds", "Times as fast")
    for name, cost in costs.items():
        timing.print_row(name, *(f"{n:.2f}" for n in (*cost, peer_seconds / cost.seconds)))
    shutil.rmtree(output)


def measure_resource_growth(scene: Path, work_directory: Path) -> None:
    timing.print_header(f"Tiles of {SMALL_SIDE}", "Peak MB, main", "Peak MB, worker", "Open files")
    for count in (1000, 10_000):
        tiles = write_tiles(scene, work_directory / f"small-tiles-{count}", count, SMALL_SIDE)
        shutil.rmtree(work_directory / "batch", ignore_errors=True)
        main, worker, files = measure_peak_resources(
            build_batch_command(tiles, work_directory / "batch")
        )
        timing.print_row(f"{count:,}", f"{main / 2**20:.0f}", f"{worker / 2**20:.0f}", files)
    shutil.rmtree(work_directory / "batch")


def measure_peak_resources(command: list[str]) -> np.ndarray:
    """Return peak memory of the main process and of a worker, and the peak open file count."""
    process, maxima = psutil.Popen(command), np.zeros(3, int)
    while process.poll() is None:
        try:
            processes = [process, *process.children()]
            main, *workers = (member.memory_info().rss for member in processes)
            files = max(member.num_fds() for member in processes)
        except psutil.Error:
            continue
        maxima = np.maximum(maxima, (main, max(workers, default=0), files))
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return maxima


def time_arrays(scene: Path, work_directory: Path, run_count: int) -> None:
    import rioxarray
    import xarray as xr
    from sklearn.cluster import KMeans

    full_array = rioxarray.open_rasterio(scene)
    middle = [
        slice(max(0, size - ARRAY_SIDE) // 2, (size + ARRAY_SIDE) // 2) for size in full_array.shape
    ]
    array = full_array[:, middle[1], middle[2]].load()
    lazy = array.chunk({"band": -1, "y": CHUNK, "x": CHUNK}).persist()
    model = rsclass.fit(array)
    centres = model.centres.astype(np.float32)
    peer = KMeans(len(centres), init=centres, max_iter=1).fit(centres)
    centre, weight = (v.astype("f4") for v in (model.normaliser.centre, model.normaliser.weight))

    def predict_block(block: np.ndarray) -> np.ndarray:
        pixels = block.reshape(-1, block.shape[-1])
        labels = peer.predict((pixels - centre) * weight).astype(np.uint8) + 1
        return np.where(pixels.all(1), labels, 0).reshape(block.shape[:-1])

    def predict_with_sklearn() -> Any:
        settings = {"input_core_dims": [["band"]], "dask": "parallelized", "output_dtypes": ["u1"]}
        return xr.apply_ufunc(predict_block, lazy, **settings).compute()

    sources = {
        "dask-backed DataArray": lazy,
        "dask, a chunk for each band": lazy.chunk({"band": 1}).persist(),
        "dask-backed Dataset": lazy.assign_coords(band=list(array.long_name)).to_dataset("band"),
        "DataArray": array,
        "float32 DataArray": array.astype(np.float32),
        "numpy, bands first": array.values,
        "numpy, bands last": array.values.transpose(1, 2, 0).copy(),
        "numpy, masked": np.ma.masked_equal(array.values, 0),
    }
    calls = {"scikit-learn `predict` under `apply_ufunc`, dask": predict_with_sklearn}
    for name, source in sources.items():
        calls[f"`predict`, {name}"] = lambda s=source: rsclass.predict(s, model).compute()
    for name in ("dask-backed DataArray", "numpy, bands first"):
        calls[f"`fit`, {name}"] = lambda s=sources[name]: rsclass.fit(s, band_names=array.long_name)
    calls["`classify`, DataArray"] = lambda: rsclass.classify(
        array, work_directory / "a.tif", overwrite=True
    )
    costs = compare_calls(calls, run_count)
    peer_seconds = next(iter(costs.values())).seconds
    timing.print_header(f"{array.shape} pixels", "Seconds", "Core-seconds", "Times as fast")
    for name, cost in costs.items():
        ratio = f"{peer_seconds / cost.seconds:.1f}" * ("`predict`" in name)
        timing.print_row(name, *(f"{n:.2f}" for n in cost), ratio)
    agreement = (predict_with_sklearn() == rsclass.predict(lazy, model)).mean().compute().item()
    print(f"\nThe two give the same class to {agreement:.4%} of the pixels.")


def main(work_directory: Path, run_count: int) -> None:
    scene = timing.make_scene(work_directory / "landsat.tif")
    time_tiles(scene, work_directory, run_count)
    measure_resource_growth(scene, work_directory)
    time_arrays(scene, work_directory, run_count)
