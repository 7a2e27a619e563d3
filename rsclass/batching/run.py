"""Run a batch: open the scenes, fit the models, label each scene, and combine the results."""

import contextlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from rsclass.batching.acquisitions import AcquisitionTable
from rsclass.batching.adjacency import Adjacency
from rsclass.batching.directory import BatchDirectory, open_batch_directory
from rsclass.batching.executors import BatchExecutor, start_executor
from rsclass.batching.group_commit import GroupCommit
from rsclass.batching.halos import HaloStore
from rsclass.batching.identity import is_same_input, relocate_scenes
from rsclass.batching.inputs import find_inputs, make_paths_absolute
from rsclass.batching.models import ModelAssignment, ModelProvider, StoredModel, requests_covers
from rsclass.batching.output_names import assign_output_names, list_replaced_files
from rsclass.batching.record import SceneRecord
from rsclass.batching.results import write_results
from rsclass.batching.resume import MapContents, is_map_intact, validate_unmodified
from rsclass.batching.settings import load_resumable_model, serialise_settings
from rsclass.batching.spool import LazySceneList, PickledScene, Spool
from rsclass.batching.tasks import Failure, MapWriter, OutsideAreaFailure, open_source
from rsclass.errors import SceneError
from rsclass.io.manifest import NameReservation, encode_journal_entry
from rsclass.maps.summary import BatchSummary
from rsclass.model import Model
from rsclass.options import FitOptions, Options, RunOptions
from rsclass.pipeline.fit import build_kmeans_settings, load_explicit_model
from rsclass.pipeline.write import get_output_paths
from rsclass.scene import SceneSource
from rsclass.scene.cache import TileCacheDirectory
from rsclass.util.parallel import track_progress
from rsclass.util.paths import StrPath
from rsclass.util.text import format_count

log = logging.getLogger("rsclass")

_MAX_SCENES_WITH_FIGURES = 50  # a figure takes as long as twenty small tiles
_MAX_LISTED_ORPHANS = 5


def run_batch(
    paths: Sequence[StrPath] | None,
    output: StrPath,
    options: Options,
    model: Model | StrPath | None,
) -> BatchSummary:
    """Map every usable scene into `output`, resuming an earlier run in that directory."""
    build_kmeans_settings(options)  # reject invalid options before any scene is opened
    explicit_model = None if model is None else load_explicit_model(model, options.fit)
    sources = find_inputs(paths, Path(output), options)
    if options.run.scheduler:
        sources, options = make_paths_absolute(sources, options)
    is_local = all(source.paths for source in sources.values())
    with (
        start_executor(options.run, len(sources), is_local) as executor,
        open_batch_directory(Path(output), options) as directory,
        contextlib.closing(Spool[PickledScene]()) as spool,
    ):
        directory.validate_outputs(
            [path for source in sources.values() for path in source.paths],
            None if isinstance(model, Model) else model,
            explicit_model,
        )
        return _BatchRun(directory, executor, spool, options).run(sources, explicit_model)


@dataclass
class _BatchRun:
    directory: BatchDirectory
    executor: BatchExecutor
    spool: Spool[PickledScene]
    options: Options
    adjacency: Adjacency = field(default_factory=Adjacency)
    acquisitions: AcquisitionTable = field(default_factory=AcquisitionTable)
    failures: list[Failure] = field(default_factory=list)
    # For each spooled scene, the journal offset of its record, or None while it has no valid map.
    record_offsets: list[int | None] = field(default_factory=list)

    def run(self, sources: dict[str, SceneSource], explicit_model: Model | None) -> BatchSummary:
        """Run all stages. `sources` is cleared once opened, to free its memory for the fit."""
        directory, options = self.directory, self.options
        manifest, overwrite = directory.manifest, options.write.overwrite
        settings = serialise_settings(options, explicit_model is not None)
        model = None if overwrite else load_resumable_model(manifest, settings, explicit_model)
        reservations = manifest.read_reservations()
        compute_signatures = partial(self._compute_signatures, sources)
        if model and relocate_scenes(manifest, reservations, sources, compute_signatures):
            reservations = manifest.read_reservations()
        previous_names = {reservation.name for reservation in reservations.values()}
        scene_options = self._build_scene_options(len(sources))
        tile_cache = None
        if not (model or explicit_model or options.run.scheduler):  # the fit reads on this host
            cache_path = directory.staging_directory / "tile-cache"
            tile_cache = TileCacheDirectory.create(cache_path, options.run.tile_size)

        is_grouped = not explicit_model and (
            bool(manifest.groups) if model else requests_covers(options)
        )
        with contextlib.closing(LazySceneList(self.spool, tile_cache)) as scenes:
            shared_model = None if is_grouped else model or explicit_model
            self._open_scenes(sources, reservations, shared_model, scenes)
            sources.clear()
            provider = ModelProvider(
                directory, settings, self.spool, scenes, self.executor.map, tile_cache
            )
            if is_grouped:
                is_resumed = model is not None
                assignment = provider.assign_group_models(
                    self.acquisitions, reservations, is_resumed
                )
            elif shared_model:
                assignment = provider.assign_single_model(None if model else explicit_model)
            else:
                assignment = provider.fit_single_model()
        if model is None:
            reservations = {}

        writer = MapWriter(
            assignment.models,
            scene_options,
            directory.path.absolute(),
            directory.staging_directory.absolute(),
            tile_cache,
        )
        scene_count = len(self.spool)
        self.record_offsets = [None] * scene_count
        if previous_names and not overwrite:
            self._reuse_completed_maps(reservations, assignment, scene_options)
        skipped_count = scene_count - self.record_offsets.count(None)
        if skipped_count:
            log.info(f"Resuming: {skipped_count:,} of {scene_count:,} scenes are already finished.")
        with contextlib.closing(HaloStore()) as halos:
            pending = set(self._list_pending_indices())
            for index, adjacency in self.adjacency.split_by_group(assignment.model_indices).items():
                model = assignment.models[index].model
                halos.fill(self.spool, adjacency, pending, model, tile_cache, self.executor.map)
            self._label_scenes(writer, assignment, halos)
        finished = [
            (offset, model_index)
            for offset, model_index in zip(self.record_offsets, assignment.model_indices)
            if offset is not None
        ]
        self._log_orphaned_maps(previous_names)
        self._require_usable_scenes(len(finished))
        return write_results(
            directory, self.executor, assignment.models, finished, skipped_count, self.failures
        )

    def _compute_signatures(
        self, sources: Mapping[str, SceneSource], keys: list[str]
    ) -> Iterator[str | None]:
        """Yield the input signature of each key's scene, or None if it cannot be opened."""
        tasks = ((key, "", sources[key]) for key in keys)
        for result in self.executor.map(partial(open_source, self.options.read, None), tasks):
            yield None if isinstance(result, Failure) else result.pickled.signature

    def _build_scene_options(self, scene_count: int) -> Options:
        has_figure = self.options.write.figure and scene_count <= _MAX_SCENES_WITH_FIGURES
        # Overwriting is safe, because assign_output_names avoids files that rsclass did not write.
        write = replace(self.options.write, figure=has_figure, title=None, overwrite=True)
        run = RunOptions(self.executor.threads_per_scene, self.options.run.tile_size)
        return Options(self.options.read, FitOptions(), write, run)

    def _get_map_path(self, name: str) -> Path:
        return self.directory.path / f"{name}.tif"

    def _list_pending_indices(self) -> list[int]:
        return [index for index, offset in enumerate(self.record_offsets) if offset is None]

    def _open_scenes(
        self,
        sources: dict[str, SceneSource],
        reservations: dict[str, NameReservation],
        model: Model | None,
        scenes: LazySceneList,
    ) -> None:
        """Open each source into the spool. If `model` is None, also add it to `scenes`."""
        overwrite = self.options.write.overwrite
        names = assign_output_names(sources, reservations, self.directory.path, overwrite)
        tasks = zip(sources, names, sources.values())
        results = self.executor.map(partial(open_source, self.options.read, model), tasks)
        for result in track_progress(self.options.run, "Opening", len(sources), results):
            if isinstance(result, Failure):
                self.failures.append(result)
                continue
            self.adjacency.append(result.footprint)
            self.spool.append(result.pickled)
            if result.fit_inputs:
                metadata, acquisition = result.fit_inputs
                scenes.append(metadata)
                self.acquisitions.append(acquisition)
        self._require_usable_scenes(len(self.spool))
        errors = [item for item in self.failures if not isinstance(item, OutsideAreaFailure)]
        if outside_count := len(self.failures) - len(errors):
            log.info(
                f"Skipped {format_count(outside_count, 'scene', 'scenes')} outside the "
                "requested area or dates."
            )
        self.failures = errors

    def _reuse_completed_maps(
        self,
        reservations: Mapping[str, NameReservation],
        assignment: ModelAssignment,
        options: Options,
    ) -> None:
        """Set the record offsets of intact maps. Raise if the rest would replace edited files."""
        digests = self.directory.manifest.read_digests()
        candidates: list[tuple[int, int]] = []  # (spool index, record offset) of each task

        def iter_tasks() -> Iterator[tuple[Path, str, MapContents]]:
            for index, scene in enumerate(self.spool):
                reservation = reservations.get(scene.key)
                stored = assignment.get_model(index)
                record = reservation and self._read_valid_record(
                    scene, reservation, stored, options
                )
                if reservation and record:
                    candidates.append((index, reservation.offset))
                    map_path = self._get_map_path(scene.name).absolute()
                    expected = MapContents.from_counts(record.grid, record.statistics.pixels)
                    yield map_path, digests.get(scene.name, ""), expected

        results = list(self.executor.map(is_map_intact, iter_tasks()))
        for (index, offset), is_intact in zip(candidates, results):
            self.record_offsets[index] = offset if is_intact else None
        for index in self._list_pending_indices():
            name = self.spool[index].name
            replaced_paths = list_replaced_files(self._get_map_path(name), options)
            validate_unmodified(replaced_paths, digests.get(name, ""))

    def _read_valid_record(
        self,
        scene: PickledScene,
        reservation: NameReservation,
        stored: StoredModel,
        options: Options,
    ) -> SceneRecord | None:
        """Return the scene's record if the batch and input are unchanged and all outputs exist."""
        record = SceneRecord.from_journal(self.directory.manifest, reservation.offset, stored.model)
        if not record or record.batch_digest != stored.batch_digest:
            return None
        if not is_same_input(record.signature, scene.signature):
            return None
        output_paths = get_output_paths(self._get_map_path(scene.name), options)
        return record if all(map(os.path.exists, output_paths.values())) else None

    def _label_scenes(
        self, writer: MapWriter, assignment: ModelAssignment, halos: HaloStore
    ) -> None:
        """Write the missing maps, and set the offsets of their records."""
        manifest, indices = self.directory.manifest, self._list_pending_indices()
        # Reserve the output names before writing, so that resume identifies the files as generated.
        manifest.append_entries(
            encode_journal_entry(
                {"scene": scene.key, "name": scene.name, "batch": stored.batch_digest}
            )
            for scene, stored in ((self.spool[i], assignment.get_model(i)) for i in indices)
        )
        manifest.sync_journal()
        tasks = (
            (self.spool[index], assignment.model_indices[index], halos.pop_patches(index))
            for index in indices
        )
        results = self.executor.map(writer, tasks, self.executor.max_concurrent_scenes)
        results = track_progress(self.options.run, "Labelling", len(indices), results)

        def list_files(item: tuple[int, bytes]) -> Iterable[Path]:
            map_path = self._get_map_path(self.spool[item[0]].name)
            return get_output_paths(map_path, writer.options).values()

        def record_scene(item: tuple[int, bytes]) -> None:
            index, entry = item
            self.record_offsets[index] = manifest.append_entries([entry])

        with GroupCommit(self.directory.path, list_files, record_scene) as group_commit:
            for result, index in zip(results, indices):
                if isinstance(result, Failure):
                    self.failures.append(result)
                else:
                    group_commit.add((index, result))

    def _log_orphaned_maps(self, previous_names: set[str]) -> None:
        if not previous_names:
            return
        pairs = zip(self.spool, self.record_offsets)
        current_names = (scene.name for scene, offset in pairs if offset is not None)
        paths = map(self._get_map_path, sorted(previous_names.difference(current_names)))
        if orphans := [path.name for path in paths if path.exists()]:
            suffix = " and more" if len(orphans) > _MAX_LISTED_ORPHANS else ""
            log.warning(
                f"{self.directory.path} contains "
                f"{format_count(len(orphans), 'earlier map', 'earlier maps')} of scenes that "
                "failed or "
                f"are not inputs of this run: {', '.join(orphans[:_MAX_LISTED_ORPHANS])}{suffix}. "
                "Such maps are not in the tables or the mosaic, and may have other classes."
            )

    def _require_usable_scenes(self, usable_count: int) -> None:
        if not usable_count:
            (scene, cause), *other_failures = self.failures
            suffix = f" The other {len(other_failures):,} failed too." if other_failures else ""
            raise SceneError(f"{scene}: {cause}{suffix}")
