"""Identify the files that rsclass generated, so that they are never read as imagery."""

import os
import re
from pathlib import Path

from rsclass.errors import SceneError
from rsclass.io.manifest import STATE_DIRECTORY_NAME, BatchManifest
from rsclass.io.paths import Location, is_remote
from rsclass.io.raster import Raster
from rsclass.io.sidecars import RASTER_SIDECAR_TYPES, SIDECAR_SUFFIXES

_MAP_SUFFIXES = (".tif", ".tiff", ".TIF", ".TIFF")
# The suffixes of a map, and of those sidecars that could be mistaken for imagery.
_IMAGE_SUFFIXES = (
    *_MAP_SUFFIXES,
    *(SIDECAR_SUFFIXES[file_type] for file_type in (*RASTER_SIDECAR_TYPES, "sweep", "figure")),
)
_IMAGE_NAME = re.compile(f"(.+?)({'|'.join(map(re.escape, _IMAGE_SUFFIXES))})", re.IGNORECASE)
_MODEL_PREFIX = re.compile(rb'\{\s*"format": \d+,\s*"bands"')


class GeneratedFileFilter:
    """A container of the paths that rsclass generated: files, and batch output directories."""

    def __init__(self) -> None:
        self._batch_outputs: dict[str, tuple[set[str], set[str]]] = {}

    def __contains__(self, path: object) -> bool:
        if not isinstance(path, str) or is_remote(path):
            return False
        directory, name = os.path.split(path)
        batch_filenames, map_stems = self._get_batch_outputs(directory)
        if name in batch_filenames or STATE_DIRECTORY_NAME in path.split(os.sep):
            return True
        if name.lower().endswith(".json"):
            return _is_model_file(path)
        if not (match := _IMAGE_NAME.fullmatch(name)):
            return os.path.isdir(os.path.join(path, STATE_DIRECTORY_NAME))
        stem, suffix = match.groups()
        if stem in map_stems and suffix != ".tiff":
            return True  # even if it is corrupt, or the run was killed before writing its sidecars
        prefix = os.path.join(directory, stem)
        if suffix == SIDECAR_SUFFIXES["sweep"] and _is_model_file(f"{prefix}.json"):
            return True  # the plot that `rsclass fit` writes
        if not any(
            os.path.exists(prefix + SIDECAR_SUFFIXES[file_type])
            for file_type in ("model", "legend")
        ):
            return False
        if suffix.endswith(".png"):  # a figure is generated if its map is
            return any(_has_rsclass_tag(prefix + map_suffix) for map_suffix in _MAP_SUFFIXES)
        return _has_rsclass_tag(path)

    def _get_batch_outputs(self, directory: str) -> tuple[set[str], set[str]]:
        """Return the names of a batch's summary files, and the stems of its maps."""
        if directory not in self._batch_outputs:
            manifest = BatchManifest(Path(directory))
            map_stems = {reservation.name for reservation in manifest.read_reservations().values()}
            self._batch_outputs[directory] = set(manifest.files), map_stems
        return self._batch_outputs[directory]


def _is_model_file(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return bool(_MODEL_PREFIX.match(file.read(64)))
    except OSError:
        return False


def _has_rsclass_tag(path: str) -> bool:
    try:
        return "RSCLASS_VERSION" in Raster(Location.from_path(path)).header.tags
    except SceneError:
        return False
