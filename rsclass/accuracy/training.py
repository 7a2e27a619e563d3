"""Record in a model which pixels trained it, and their cross-validated classes.

`fitting.training` has one entry per scene. `runs` is a base64, zlib-compressed, little-endian
int64 array of shape (2, runs): the length and the code of each run of row-major pixels. A class
is stored as the index of one of its clusters, which stays valid when classes merge or renumber.
"""

import base64
import contextlib
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from affine import Affine

from rsclass.errors import ModelError
from rsclass.geo.grid import Grid
from rsclass.maps.classmap import ClassMap, open_map
from rsclass.maps.summary import Origin
from rsclass.model import Model
from rsclass.scene import Scene
from rsclass.util.text import sanitise_text

NO_CLASS = 256  # a cross-validated prediction that is not a class of the map

# Run codes. Code _FIRST_CLUSTER + i means that cross-validation predicts the class of cluster i.
_NOT_TRAINING, _AS_MAPPED, _NOT_ON_MAP, _FIRST_CLUSTER = range(4)


class SceneKey(NamedTuple):
    """The identity of a scene: the RSCLASS_SCENE and RSCLASS_DATE tags of its map, and its grid."""

    name: str
    date: str | None
    grid: Grid

    @classmethod
    def from_map(cls, class_map: ClassMap) -> "SceneKey":
        name = class_map.tags.get("RSCLASS_SCENE", class_map.path.stem)
        return cls(name, class_map.tags.get("RSCLASS_DATE"), class_map.grid)

    @classmethod
    def from_origin(cls, origin: Origin | Scene) -> "SceneKey":
        return cls(sanitise_text(origin.name), origin.date, origin.grid)

    def to_json(self) -> dict[str, Any]:
        transform = self.grid.transform
        return {
            "name": self.name,
            "date": self.date,
            "shape": list(self.grid.shape),
            "transform": [f"{term:.10g}" for term in transform[:6]] if transform else None,
        }


@dataclass(frozen=True, eq=False)
class TrainingSamples:
    """The training pixels of one scene, run-length encoded."""

    run_ends: np.ndarray
    run_codes: np.ndarray
    values_by_code: np.ndarray

    def substitute_predictions(
        self, pixel_indices: np.ndarray, map_values: np.ndarray
    ) -> tuple[np.ndarray, int]:
        """Return `map_values` with cross-validated classes at training pixels, and their count."""
        codes = self.run_codes[self.run_ends.searchsorted(pixel_indices, "right")]
        codes[map_values == 0] = _NOT_TRAINING
        values = np.where(codes > _AS_MAPPED, self.values_by_code[codes], map_values)
        return values, int(np.count_nonzero(codes))


def record_training_samples(
    model: Model, scene: SceneKey, batches: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]
) -> Model:
    """Return `model` with the training samples of `scene`, replacing any earlier ones of it.

    Each batch holds row-major pixel indices, the class value that `model` gives each pixel, and
    the value that it gets when its fold is held out (0 if that class is not in `model`). Every
    index of a batch must exceed those of the previous batches.
    """
    codes_by_value = np.full(256, _NOT_ON_MAP)
    values, cluster_indices = np.unique(model.clusters.class_values, return_index=True)
    codes_by_value[values] = _FIRST_CLUSTER + cluster_indices
    runs, position, sample_count = [np.empty((2, 0), np.int64)], 0, 0
    for pixel_indices, fitted_values, held_out_values in batches:
        if not len(pixel_indices):
            continue
        indices, order = np.unique(pixel_indices, return_index=True)
        is_unchanged = fitted_values == held_out_values
        codes = np.where(is_unchanged, _AS_MAPPED, codes_by_value[held_out_values])[order]
        runs.append(_encode_runs(indices, codes, position))
        position, sample_count = int(indices[-1]) + 1, sample_count + len(indices)
    encoded = base64.b64encode(zlib.compress(np.hstack(runs).astype("<i8").tobytes())).decode()
    key = scene.to_json()
    entries = [entry for entry in model.fit_metadata.get("training", ()) if entry["scene"] != key]
    entries.append({"scene": key, "samples": sample_count, "runs": encoded})
    return replace(model, fit_metadata={**model.fit_metadata, "training": entries})


def remove_other_scenes(model: Model, scene: SceneKey) -> Model:
    """Return `model` with the training samples of `scene` alone, for the sidecar of one tile."""
    key = scene.to_json()
    entries = [entry for entry in model.fit_metadata["training"] if entry["scene"] == key]
    return replace(model, fit_metadata={**model.fit_metadata, "training": entries})


def find_training_samples(model: Model, scene: SceneKey) -> TrainingSamples | None:
    """Return the pixels of `scene` that trained `model`, or None if there are none."""
    with _translate_record_errors():
        for entry in model.fit_metadata.get("training", ()):
            if entry["scene"] == scene.to_json():
                return _create_samples(model, *_decode_runs(entry))
    return None


def find_mosaic_training_samples(model: Model, mosaic: ClassMap) -> TrainingSamples | None:
    """Return the pixels that trained `model` in the tiles that are aligned with `mosaic`."""
    map_paths = (Path(file) for file in mosaic.files if file.endswith(".tif"))
    grid, parts = mosaic.grid, []
    with _translate_record_errors():
        if not (entries := model.fit_metadata.get("training")) or grid.transform is None:
            return None
        entries_by_scene = {str(entry["scene"]): entry for entry in entries}
        for tile in map(open_map, map_paths):
            entry = entries_by_scene.get(str(SceneKey.from_map(tile).to_json()))
            offset = ~grid.transform @ tile.grid.transform
            left, top = round(offset.c), round(offset.f)
            if entry and offset.almost_equals(Affine.translation(left, top), 1e-3):
                lengths, codes = _decode_runs(entry)
                lengths, starts = lengths * (codes > 0), lengths.cumsum() - lengths
                steps = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
                rows, cols = np.divmod(starts.repeat(lengths) + steps, tile.grid.width)
                parts.append([(rows + top) * grid.width + cols + left, codes.repeat(lengths)])
    if not parts:
        return None
    pixel_indices, pixel_codes = np.hstack(parts)
    indices, order = np.unique(pixel_indices, return_index=True)
    return _create_samples(model, *_encode_runs(indices, pixel_codes[order], 0))


def _encode_runs(indices: np.ndarray, codes: np.ndarray, position: int) -> np.ndarray:
    """Return the (2, runs) lengths and codes from `position` to the last of `indices`."""
    gaps = np.diff(indices, prepend=position - 1) - 1
    starts = np.flatnonzero((gaps > 0) | (np.diff(codes, prepend=-1) != 0))
    runs = np.full((2, 2 * len(starts)), _NOT_TRAINING, np.int64)
    runs[0, ::2] = gaps[starts]
    runs[:, 1::2] = np.diff(starts, append=len(indices)), codes[starts]
    return runs[:, runs[0] > 0]


def _decode_runs(entry: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(entry["runs"])), "<i8").reshape(2, -1)


def _create_samples(model: Model, lengths: np.ndarray, codes: np.ndarray) -> TrainingSamples:
    values_by_code = np.array([0, 0, NO_CLASS, *model.clusters.class_values.tolist()], np.uint16)
    return TrainingSamples(lengths.cumsum(), np.append(codes, _NOT_TRAINING), values_by_code)


@contextlib.contextmanager
def _translate_record_errors() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, zlib.error) as error:
        raise ModelError(f"The model's fitting.training is corrupt ({error}).") from error
