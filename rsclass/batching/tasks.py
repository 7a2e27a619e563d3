"""The per-scene tasks that run on a worker: opening a scene, and writing its map."""

import os
import pickle
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rsclass.batching.acquisitions import Acquisition
from rsclass.batching.adjacency import Footprint
from rsclass.batching.directory import DIGEST_LOG_SUFFIX
from rsclass.batching.executors import pickle_object
from rsclass.batching.halos import load_patches
from rsclass.batching.header_cache import open_tile
from rsclass.batching.identity import compute_input_signature
from rsclass.batching.models import StoredModel
from rsclass.batching.record import SceneRecord
from rsclass.batching.spool import PickledScene, SceneMetadata
from rsclass.errors import (
    OUT_OF_MEMORY_MESSAGE,
    OutputError,
    OutsideAreaError,
    RsclassError,
    is_out_of_memory,
    redact_secrets,
)
from rsclass.io.manifest import compute_file_digest, encode_journal_entry
from rsclass.maps.cloud_cover import CLOUD_MASK_SIZE, encode_cloud_mask
from rsclass.model import Model
from rsclass.model.matching import match_model
from rsclass.options import Options, ReadOptions
from rsclass.pipeline.scene_map import write_scene_map
from rsclass.pipeline.write import publish_map
from rsclass.scene import Scene, SceneSource, Status
from rsclass.scene.cache import TileCacheDirectory
from rsclass.viz.preview import Preview


class Failure(NamedTuple):
    """A scene that could not be mapped: one row of failed.csv."""

    scene: str
    cause: str

    @classmethod
    def from_error(cls, source: str, error: Exception) -> "Failure":
        if isinstance(error, OutputError):  # such as a full disk, which must stop the batch
            raise error
        cause = str(error) if isinstance(error, RsclassError) else redact_secrets(repr(error))
        if is_out_of_memory(error):
            cause = OUT_OF_MEMORY_MESSAGE
        texts = source, cause.removeprefix(f"{source}: ")
        # A file name that is not UTF-8 contains surrogates, which could not be written.
        return cls(*(text.encode(errors="backslashreplace").decode() for text in texts))


class OutsideAreaFailure(Failure):
    """A scene outside --aoi or --bounds. It is reported only if no scene can be opened."""


class OpenedScene(NamedTuple):
    pickled: PickledScene
    footprint: Footprint | None
    fit_inputs: tuple[SceneMetadata, Acquisition] | None


def open_source(
    read: ReadOptions, model: Model | None, task: tuple[str, str, SceneSource]
) -> OpenedScene | Failure:
    """Open a scene and pickle it, so that later stages need not open it again.

    `task` is (key, output name, source). Metadata for the fit is returned if `model` is None.
    """
    key, name, source = task
    try:
        scene = open_tile(source, read)
        if model:
            match_model(scene, model)  # an incompatible model must fail before any file is replaced
        signature = compute_input_signature(source, scene, read)
        footprint = Footprint.from_scene(scene)
        fit_inputs = (
            None if model else (SceneMetadata.from_scene(scene), Acquisition.from_scene(scene))
        )
        pickled = PickledScene(key, name, signature, pickle_object(scene))
    except OutsideAreaError as error:
        return OutsideAreaFailure.from_error(source.source, error)
    except Exception as error:
        return Failure.from_error(source.source, error)
    return OpenedScene(pickled, footprint, fit_inputs)


@dataclass(frozen=True)
class MapWriter:
    """The parameters that all scenes of a batch share. Calling it writes one scene's map."""

    models: Sequence[StoredModel]
    options: Options
    output_directory: Path
    staging_directory: Path  # unique to this run, so workers of an earlier run cannot publish
    tile_cache: TileCacheDirectory | None

    def __call__(self, task: tuple[PickledScene, int, list[bytes]]) -> bytes | Failure:
        """Write the map and its sidecars, and return the scene's journal entry.

        `task` is the scene, the index of its model, and the patches around it from `HaloStore`.
        """
        (key, name, signature, data), model_index, patches = task
        _, model, batch_digest = self.models[model_index]
        scene: Scene = pickle.loads(data)
        map_path = self.output_directory / f"{name}.tif"
        try:
            scene = match_model(scene, model)
            statuses = Preview(scene.grid, CLOUD_MASK_SIZE) if scene.is_cloud_masked else None
            if self.tile_cache:
                scene = self.tile_cache.wrap_scene(scene, name, storing=False)
            worker_directory = self._create_worker_directory()
            with publish_map(map_path, scene.files, self.options, worker_directory) as staged_map:
                summary = write_scene_map(
                    staged_map,
                    scene,
                    model,
                    check_scale=True,
                    surroundings=load_patches(patches, scene),
                    status_preview=statuses,
                )
                _log_digests(staged_map.staging_directory, name)
        except Exception as error:
            return Failure.from_error(scene.source, error)
        statistics, cloud_mask = summary.statistics, None
        if statuses and statistics.excluded.pixels[Status.CLOUD]:
            cloud_mask = encode_cloud_mask(statuses.pixels)
        record = SceneRecord(
            key, name, batch_digest, signature, scene.date, scene.grid, statistics, cloud_mask
        )
        return encode_journal_entry(record.to_json(model.legend))

    def _create_worker_directory(self) -> Path:
        host = socket.gethostname()
        directory = self.staging_directory / f"{host}-{os.getpid()}-{threading.get_ident()}"
        try:
            if not os.path.isdir(directory):
                directory.mkdir()
        except OSError as error:
            raise OutputError(
                f"{self.output_directory}: host {host} cannot write there: {error.strerror}. "
                "Every worker must have the output directory at the same path."
            ) from None
        return directory


def _log_digests(worker_directory: Path, name: str) -> None:
    """Record digests before publishing, so that a killed run's files are not treated as edited."""
    paths = (f"{worker_directory}{os.sep}{file_name}" for file_name in os.listdir(worker_directory))
    digests = " ".join(map(compute_file_digest, paths))
    with open(f"{worker_directory}{DIGEST_LOG_SUFFIX}", "ab") as digest_log:
        digest_log.write(encode_journal_entry({"name": name, "digests": digests}))
