"""Score the covers and confidences of maps against the labelled scenes, as in docs/naming.md.

    python scripts/score_naming.py [--folds DIRECTORY] [options of rsclass classify]

This runs the scorer in ../shared/tools within one process. With --folds, each training scene is
mapped by a network of scripts/train_cover_network.py that has not seen its location.
"""

import argparse
import csv
import json
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from timing import LABELLED, SHARED

from rsclass.cli import rsclass
from rsclass.landcover.naming import network

sys.path.append(str(SHARED / "tools"))
from score_covers import read_band, score_directory

CONFIDENCE_EDGES = (0, 0.5, 0.6, 0.7, 0.85, 0.95, 1.001)
CASES = json.loads((LABELLED / "covers.json").read_text())


class SceneClassifier:
    """Maps scenes for the scorer, and records each reference pixel's confidence and result."""

    def __init__(self, fold_directory: Path | None) -> None:
        self.default_network, self.fold_networks = network.NETWORK_PATH, {}
        if fold_directory:
            folds = json.loads((fold_directory / "folds.json").read_text())
            self.fold_networks = {name: fold_directory / file for name, file in folds.items()}
        self.results: list[np.ndarray] = []

    def classify_scene(self, scene_path: Path, options: list[str]) -> tuple[np.ndarray, dict]:
        network.NETWORK_PATH = self.fold_networks.get(scene_path.parent.name, self.default_network)
        network.load_network.cache_clear()
        with tempfile.TemporaryDirectory() as directory:
            output = Path(directory, "map.tif")
            arguments = [
                scene_path,
                "-o",
                output,
                "--no-figure",
                "--confidence-map",
                "-q",
                *options,
            ]
            rsclass(["classify", *map(str, arguments)], standalone_mode=False)
            labels = read_band(output)
            confidences = read_band(output.with_suffix(".confidence.tif"))
            with output.with_suffix(".legend.csv").open(encoding="utf-8-sig", newline="") as file:
                covers = {int(row["value"]): [row["cover"]] for row in csv.DictReader(file)}

        case = CASES[scene_path.parent.name]
        reference = read_band(scene_path.with_name(case.get("reference", "reference.tif")))
        for value, accepted in case["accept"].items():
            mask = (reference == int(value)) & (labels > 0)
            is_correct = np.isin(labels[mask], [v for v in covers if covers[v][0] in accepted])
            weights = np.full(mask.sum(), 1 / max(1, mask.sum()))
            self.results.append(np.array([confidences[mask], is_correct, weights]))
        return labels, covers

    def print_reliability(self) -> None:
        confidences, is_correct, weights = np.hstack(self.results)
        print("\nconfidence   of pixels  correct  (each reference class has the same weight)")
        for low, high in pairwise(CONFIDENCE_EDGES):
            if (mask := (low <= confidences) & (confidences < high)).any():
                accuracy = np.average(is_correct[mask], weights=weights[mask])
                fraction = weights[mask].sum() / weights.sum()
                print(f"{low:.2f} to {high:.2f} {fraction:9.0%} {accuracy:8.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--folds", type=Path, metavar="DIRECTORY")
    arguments, options = parser.parse_known_args()
    classifier = SceneClassifier(arguments.folds)
    score_directory(LABELLED, options, classifier.classify_scene)
    classifier.print_reliability()


if __name__ == "__main__":
    main()
