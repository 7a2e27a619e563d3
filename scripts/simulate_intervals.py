"""Measure how often the 95% intervals of `assess` cover the true accuracy and class areas.

Usage: python scripts/simulate_intervals.py MAP.tif REFERENCE.tif

REFERENCE.tif is a complete class raster on the map's grid. It labels each drawn sample, and its
census gives the true values. The exit status is 1 if a coverage is outside 92 to 98%.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import rasterio
import shapely

import rsclass
from rsclass.accuracy.design import draw_sample
from rsclass.maps.classmap import ClassMap, open_map
from rsclass.reference import open_reference
from rsclass.util.in_memory import InMemoryVectors

MIN_CLASS_FRACTION = 0.1  # smaller classes have too few points for a normal approximation


def read_labels(map_path: Path, reference_path: Path) -> np.ndarray:
    """Return the reference's class name at each pixel, or "" where it has none."""
    reference = open_reference(reference_path, open_map(map_path).grid)
    with rasterio.open(reference_path) as dataset:
        codes = dataset.read(1, masked=True).filled(0)
    distinct_codes = np.unique(codes[codes > 0])
    names, indices = reference.resolve_classes(distinct_codes.tolist())
    labels = np.full(codes.shape, "", object)
    for code, index in zip(distinct_codes, indices):
        labels[codes == code] = names[index]
    return labels


def draw_labelled_sample(
    class_map: ClassMap, labels: np.ndarray, point_count: int, seed: int
) -> InMemoryVectors:
    rows, columns, fields = draw_sample(class_map, point_count, "stratified", seed, 1)
    points = shapely.points(*class_map.grid.transform @ (columns + 0.5, rows + 0.5))
    fields["reference"] = labels[rows, columns]
    return InMemoryVectors("sample", shapely.to_wkb(points), class_map.grid.crs.wkt, fields)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--points", type=int, default=300)
    arguments = parser.parse_args()
    labels = read_labels(arguments.map, arguments.reference)
    with tempfile.TemporaryDirectory() as directory:
        map_path = Path(directory, "map.tif")
        shutil.copy(arguments.map, map_path)
        shutil.copy(arguments.map.with_suffix(".model.json"), map_path.with_suffix(".model.json"))
        with rasterio.open(map_path, "r+") as dataset:  # the population is the labelled pixels
            dataset.write(dataset.read(1) * (labels != ""), 1)
            transform = dataset.transform
        census = rsclass.assess(map_path, arguments.reference)
        true_values = {"Overall accuracy": census.overall_accuracy} | {
            name: count * abs(transform.determinant) / 10_000
            for name, count in zip(census.classes, np.sum(census.confusion_matrix, axis=0))
            if count >= MIN_CLASS_FRACTION * census.samples
        }
        covered_counts: Counter[str] = Counter()
        class_map = open_map(map_path)
        for seed in range(arguments.samples):
            sample = draw_labelled_sample(class_map, labels, arguments.points, seed)
            estimates = rsclass.assess(map_path, sample, jobs=1).estimates
            assert estimates is not None
            # A joined class, such as "crops + grass", is named by the members that were sampled.
            intervals = {
                name: entry["area"]
                for entry in estimates["classes"]
                for name in true_values
                if set(entry["name"].split(" + ")) <= set(name.split(" + "))
            }
            intervals["Overall accuracy"] = estimates["overall_accuracy"]
            covered_counts.update(
                name
                for name, value in true_values.items()
                if name in intervals
                and abs(intervals[name]["estimate"] - value) <= intervals[name]["ci95"]
            )
    coverages = {name: covered_counts[name] / arguments.samples for name in true_values}
    for name, coverage in coverages.items():
        print(f"{name}: true value {true_values[name]:,.3f}, coverage {coverage:.1%}")
    return int(not all(0.92 <= coverage <= 0.98 for coverage in coverages.values()))


if __name__ == "__main__":
    sys.exit(main())
