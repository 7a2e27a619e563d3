"""Time classify --train against a tiled random-forest script, which is this file's main program.

    python scripts/benchmark_training.py SCENE POINTS.csv OUTPUT.tif [TILE_STEP]

The script takes minutes for the scene, so the benchmark times it on every TILE_STEP-th tile and on
none, and extrapolates. Pass a step of 1 to time all of it.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
import timing

POINTS_PER_CLASS, TILE_SIZE, TILE_STEP = 200, 512, 15  # a step that crosses the columns of tiles
LABEL_NOISE = 0.05  # field data has errors, and they make a forest's trees deeper


def run_random_forest(scene: str, points: str, output: str, tile_step: str = "1") -> None:
    """Fit scikit-learn's default forest on the bands, and predict tile by tile on every core."""
    from sklearn.ensemble import RandomForestClassifier

    table = np.loadtxt(points, delimiter=",", skiprows=1)
    with rasterio.open(scene) as source:
        forest = RandomForestClassifier(random_state=0)
        forest.fit(list(source.sample(table[:, :2])), table[:, 2].astype("uint8"))
        windows = list_tiles(source)[:: int(tile_step)] if int(tile_step) else []
        profile = source.profile | {"count": 1, "dtype": "uint8", "nodata": 0}

    def predict_tile(window: rasterio.windows.Window) -> np.ndarray:
        with rasterio.open(scene) as source:
            pixels = source.read(window=window, masked=True)
        is_valid = ~np.ma.getmaskarray(pixels).any(axis=0)
        classes = np.zeros(is_valid.shape, "uint8")
        if is_valid.any():
            classes[is_valid] = forest.predict(pixels.data[:, is_valid].T)
        return classes

    with (
        rasterio.open(output, "w", **profile) as target,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        for window, classes in zip(windows, pool.map(predict_tile, windows)):
            target.write(classes, 1, window=window)


def list_tiles(source: rasterio.DatasetReader) -> list[rasterio.windows.Window]:
    extent = rasterio.windows.Window(0, 0, source.width, source.height)
    return rasterio.windows.subdivide(extent, TILE_SIZE, TILE_SIZE)


def write_training_points(map_path: Path) -> Path:
    """Write random points of each class of a map."""
    random, rows = np.random.default_rng(0), []
    with rasterio.open(map_path) as source:
        classes = source.read(1)[::7, ::7]
        values = np.flatnonzero(np.bincount(classes.ravel())[1:] >= POINTS_PER_CLASS) + 1
        for value in values:
            for row, col in 7 * random.choice(np.argwhere(classes == value), POINTS_PER_CLASS):
                label = random.choice(values) if random.random() < LABEL_NOISE else value
                rows.append((*source.xy(row, col), label))
    path = map_path.with_suffix(".points.csv")
    np.savetxt(path, rows, ("%.2f", "%.2f", "%d"), ",", header="x,y,class", comments="")
    return path


def main(work_directory: Path, run_count: int) -> None:
    scene = timing.make_scene(work_directory / "landsat.tif")
    labels, output = (work_directory / "training" / name for name in ("labels.tif", "map.tif"))
    timing.measure_command(timing.build_classify_command(scene, labels, "--no-figure", "-k", 6))
    points = write_training_points(labels)
    commands = {
        name: timing.build_classify_command(scene, output, "--no-figure", "--train", source)
        for name, source in (("points", points), ("a complete map", labels))
    }
    costs = timing.compare_commands(commands, min(run_count, 3), warm_up=False)
    script = [sys.executable, __file__, scene, points, output.with_name("forest.tif")]
    fixed, partial = (timing.measure_command([*script, step]) for step in (0, TILE_STEP))
    forest_seconds = fixed.seconds + TILE_STEP * (partial.seconds - fixed.seconds)
    timing.print_header("7800 x 7800 x 6, 6 classes", "Seconds", "Peak MB", "Speed-up")
    timing.print_row(
        "Random forest, extrapolated", f"{forest_seconds:.0f}", f"{partial.megabytes:.0f}", ""
    )
    for name, (seconds, megabytes) in costs.items():
        cells = f"{seconds:.2f}", f"{megabytes:.0f}", f"{forest_seconds / seconds:.1f}x"
        timing.print_row(f"`--train`, {name}", *cells)


if __name__ == "__main__":
    run_random_forest(*sys.argv[1:])
