"""Give each scene of a batch its model: one for all, or one for each acquisition."""

import logging
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from rsclass.bands.band import describe_bands
from rsclass.batching.acquisitions import AcquisitionTable, split_by_overlap
from rsclass.batching.directory import BatchDirectory
from rsclass.batching.probes import iter_probes, read_probes
from rsclass.batching.settings import MODEL_FILE, compute_batch_digest, load_stored_model
from rsclass.batching.spool import LazySceneList, PickledScene, Spool
from rsclass.errors import RsclassError, SceneError, is_out_of_memory
from rsclass.io.manifest import NameReservation
from rsclass.maps.cloud_cover import OBSCURING_COVERS
from rsclass.model import Model
from rsclass.options import Options
from rsclass.pipeline.fit import build_kmeans_settings, fit_model
from rsclass.sampling.draw import Mapper
from rsclass.sampling.filtering import select_compatible_scenes
from rsclass.scene.cache import TileCacheDirectory
from rsclass.util.parallel import track_progress
from rsclass.util.text import format_count

log = logging.getLogger("rsclass")


class StoredModel(NamedTuple):
    file_name: str
    model: Model
    batch_digest: str  # of the settings and the model


class ModelAssignment(NamedTuple):
    """The models of a batch, of which the first is that of model.json, and each scene's model."""

    models: Sequence[StoredModel]
    model_indices: Sequence[int]  # by scene index

    def get_model(self, scene_index: int) -> StoredModel:
        return self.models[self.model_indices[scene_index]]


def requests_covers(options: Options) -> bool:
    """Return whether `options` request a class for each cover, which any fit numbers alike."""
    fit = options.fit
    return fit.k is None and fit.train is None and not build_kmeans_settings(options).can_infer_k


@dataclass
class ModelProvider:
    """Loads the models that the batch directory has, and fits and stores the missing ones."""

    directory: BatchDirectory
    settings: dict[str, Any]
    spool: Spool[PickledScene]
    scenes: LazySceneList
    mapper: Mapper
    tile_cache: TileCacheDirectory | None

    def assign_single_model(self, new_model: Model | None = None) -> ModelAssignment:
        """Use model.json for all scenes, after starting the batch with any `new_model`."""
        if new_model:
            self.directory.start_batch({MODEL_FILE: new_model}, self.settings)
        return self._load_assignment({})

    def fit_single_model(self) -> ModelAssignment:
        """Start the batch with one model of all scenes."""
        return self.assign_single_model(self._fit_scenes(range(len(self.spool)), logs_bands=True))

    def assign_group_models(
        self,
        table: AcquisitionTable,
        reservations: Mapping[str, NameReservation],
        is_resumed: bool,
    ) -> ModelAssignment:
        """Use one cover model for each acquisition.

        A group without covers, such as one without a valid pixel, uses model.json. A new batch
        in which most scenes have no band roles, or no group has covers, gets a single model.
        """
        if not is_resumed and 2 * len(table.indices.get("", ())) > table.scene_count:
            return self.fit_single_model()
        files = dict(self.directory.manifest.groups) if is_resumed else {}
        groups = self._find_groups(table, reservations if is_resumed else {})
        new_ids = sorted(groups.keys() - files.keys(), key=lambda key: groups[key][0])
        is_single_fit = not is_resumed and len(groups) == 1
        if is_single_fit:
            model = self._fit_scenes(range(len(self.spool)), logs_bands=True)
            if not _has_cover_classes(model):
                return self.assign_single_model(model)
            models = {new_ids[0]: model}
        else:
            models = self._fit_groups({group_id: groups[group_id] for group_id in new_ids})
        if not (models or is_resumed):
            return self.fit_single_model()
        # model.json is the model of the group with the most clear scenes.
        ranking = sorted(models, key=lambda key: -len(groups[key]) * _measure_clear(models[key]))
        names = (f"model.{number}.json" if number > 1 else MODEL_FILE for number in count(1))
        used_names = set(files.values())
        files |= zip(ranking, (name for name in names if name not in used_names))
        new_models = {files[group_id]: models[group_id] for group_id in ranking}
        if not is_resumed:
            self.directory.start_batch(new_models, self.settings, files)
        elif new_models:
            self.directory.add_models(new_models, files)
        return self._load_assignment({files[key]: groups[key] for key in groups if key in files})

    def _load_assignment(self, scenes_by_file: Mapping[str, Sequence[int]]) -> ModelAssignment:
        """Load the models from their files, so that a resumed run labels identically."""
        manifest, models = self.directory.manifest, []
        model_indices = array("i", [0]) * len(self.spool)
        for model_index, name in enumerate(dict.fromkeys([MODEL_FILE, *sorted(scenes_by_file)])):
            model = load_stored_model(manifest, name)
            models.append(StoredModel(name, model, compute_batch_digest(manifest, name)))
            for scene_index in scenes_by_file.get(name, ()):
                model_indices[scene_index] = model_index
        return ModelAssignment(models, model_indices)

    def _find_groups(
        self, table: AcquisitionTable, reservations: Mapping[str, NameReservation]
    ) -> dict[str, Sequence[int]]:
        """Return the scene indices by group identifier, which starts with the group's profile."""
        manifest = self.directory.manifest
        stored_ids = {
            (group_id.partition("-")[0], compute_batch_digest(manifest, name)): group_id
            for group_id, name in (manifest.groups.items() if reservations else ())
        }
        groups: dict[str, Sequence[int]] = {}
        for profile, indices in table.indices.items():
            if profile not in table.bounds:
                groups |= {profile: indices} if profile else {}
                continue
            tasks = (
                (indices[position], self.spool[indices[position]], probes)
                for position, probes in iter_probes(table.bounds[profile])
            )
            readings = dict(self.mapper(partial(read_probes, self.tile_cache), tasks))
            keys = {index: self.spool[index].key for index in indices}
            previous_groups = {
                index: stored_ids.get((profile, reservations[key].batch_digest), "")
                for index, key in keys.items()
                if key in reservations
            }
            previous_groups = {index: key for index, key in previous_groups.items() if key}
            groups |= split_by_overlap(profile, keys, readings, previous_groups)
        return groups

    def _fit_groups(self, groups: Mapping[str, Sequence[int]]) -> dict[str, Model]:
        """Return the model of each group that has covers."""
        if not groups:
            return {}
        log.info(
            f"{format_count(len(self.spool), 'scene', 'scenes')}; fitting "
            f"{format_count(len(groups), 'model', 'models')}, one for each sensor and acquisition."
        )
        models, run = {}, self.directory.options.run
        for group_id in track_progress(run, "Fitting", len(groups), iter(groups)):
            try:
                model = self._fit_scenes(groups[group_id])
            except RsclassError as error:
                if is_out_of_memory(error):
                    raise
                continue  # labelling with model.json reports a scene that cannot be read
            if _has_cover_classes(model):
                models[group_id] = model
        return models

    def _fit_scenes(self, indices: Sequence[int], logs_bands: bool = False) -> Model:
        scenes, options = self.scenes, self.directory.options
        scenes.spool_indices, scenes.ignore_read_errors = array("q", indices), True
        scenes.spool_indices = array("q", (indices[i] for i in select_compatible_scenes(scenes)))
        if logs_bands:
            scene_count = format_count(len(indices), "scene", "scenes")
            log.info(f"{scene_count}, {describe_bands(scenes[0].bands)}.")
        try:
            return fit_model(scenes, options, self.mapper)
        except SceneError:  # if read errors left no valid pixel, raise the read error instead
            scenes.ignore_read_errors = False
            return fit_model(scenes, options, self.mapper)


def _has_cover_classes(model: Model) -> bool:
    """Return whether the classes are covers, and not the clusters of uncalibrated values."""
    return all(
        entry.value == entry.cover and entry.name == entry.cover.label.capitalize()
        for entry in model.legend
    )


def _measure_clear(model: Model) -> float:
    """Return the fraction of the model's sample that is not cloud or shadow."""
    pairs = zip(model.legend, model.compute_class_fractions())
    return sum(fraction for entry, fraction in pairs if entry.cover not in OBSCURING_COVERS)
