"""Rebuild the cover network from the data that is marked for training. Needs the `train` extra.

    python scripts/train_cover_network.py                   replace the network in the package
    python scripts/train_cover_network.py --folds DIRECTORY write a network for each fold instead

A fold's network has seen no image of the locations in that fold. scripts/score_naming.py scores
each location with the network that excludes it.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
from cover_network.fitting import fit_network
from cover_network.imagery import ScenePatches, draw_scene_patches
from cover_network.patches import (
    Examples,
    build_examples,
    concatenate_patches,
    resolve_field_labels,
)
from cover_network.synthesis import PatchSynthesiser
from timing import SHARED

from rsclass.landcover.naming.network import NETWORK_PATH
from rsclass.landcover.naming.tables import ROLES

_DATA_DIRECTORY = SHARED / "data"
_FOLD_COUNT = 4
_DONOR_FRACTION = 0.15


def get_location(scene_name: str) -> str:
    """Map "usa_lasvegas_s2" and "lasvegas_20150820" to the same location."""
    words = scene_name.split("_")
    location = words[1] if len(words) == 3 else words[0]
    return {"saclay": "paris"}.get(location, location)


def train_network(scenes: list[ScenePatches], step_count: int, path: Path) -> None:
    rng = np.random.default_rng(0)
    # Each real patch is augmented twice, since the synthetic ones would outnumber them.
    parts = [build_examples(patches, rng, band_count) for _, patches, band_count in 2 * scenes]
    donors = [
        patches.select_pixels(rng.random(len(patches.labels)) < _DONOR_FRACTION)
        for _, patches, band_count in scenes
        if band_count == len(ROLES)
    ]
    synthesiser = PatchSynthesiser(resolve_field_labels(concatenate_patches(donors)), rng)
    for patches in synthesiser.synthesise_all(_DATA_DIRECTORY / "pixels"):
        parts.append(build_examples(patches, rng))
    layers = fit_network(Examples(*map(np.concatenate, zip(*parts))), step_count)
    np.savez_compressed(path, *(layer.astype(np.float16) for layer in layers))


def train_folds(scenes: list[ScenePatches], step_count: int, directory: Path) -> None:
    """Write a network for each fold, and folds.json, which maps scene names to networks."""
    locations = sorted({get_location(scene.name) for scene in scenes})
    networks = {
        scene.name: f"fold{locations.index(get_location(scene.name)) % _FOLD_COUNT}.npz"
        for scene in scenes
    }
    directory.mkdir(parents=True, exist_ok=True)
    for network in sorted(set(networks.values())):
        training_scenes = [scene for scene in scenes if networks[scene.name] != network]
        train_network(training_scenes, step_count, directory / network)
    (directory / "folds.json").write_text(json.dumps(networks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folds", type=Path, metavar="DIRECTORY")
    parser.add_argument("--steps", type=int, default=16_000)
    arguments = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):  # some references are not georeferenced
        scenes = list(draw_scene_patches(_DATA_DIRECTORY, np.random.default_rng(0)))
    if arguments.folds:
        train_folds(scenes, arguments.steps, arguments.folds)
    else:
        train_network(scenes, arguments.steps, NETWORK_PATH)


if __name__ == "__main__":
    main()
