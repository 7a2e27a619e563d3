"""Assign each scene a unique output name, the stem of its files, that is stable across runs."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

from rsclass.errors import OutputError
from rsclass.io.manifest import NameReservation
from rsclass.io.sidecars import SIDECAR_TYPES, get_sidecar_path
from rsclass.options import Options
from rsclass.pipeline.write import get_output_paths, read_generated_file_types
from rsclass.scene import SceneSource

# What follows the output name, by file type.
_SUFFIXES = {"map": ".tif"} | {
    file_type: get_sidecar_path(Path("x.tif"), file_type).name.removeprefix("x")
    for file_type in SIDECAR_TYPES
}
_BATCH_FILE_STEMS = ("model", "legend", "summary", "mosaic", "overview", "failed")
_MAX_NAME_BYTES = 200  # leaves room for the suffixes


def assign_output_names(
    sources: Mapping[str, SceneSource],
    reservations: Mapping[str, NameReservation],
    output_directory: Path,
    overwrite: bool,
) -> Iterator[str]:
    """Yield a name for each source. With `overwrite`, it may be that of another run's map."""
    reserved = (item.name for key, item in reservations.items() if key in sources or not overwrite)
    used_names = {*_BATCH_FILE_STEMS, *map(_fold_name, reserved)}
    name_counts = Counter(_fold_name(source.name) for source in sources.values())
    is_empty = all(entry.name.startswith(".") for entry in output_directory.iterdir())
    for key, source in sources.items():
        if key in reservations:
            yield reservations[key].name
            continue
        is_duplicate = name_counts[_fold_name(source.name)] > 1
        for name in _iter_candidate_names(key, source.name, is_duplicate):
            stem = os.path.join(output_directory, name)
            if _fold_name(name) not in used_names and (is_empty or _is_available(stem, overwrite)):
                used_names.add(_fold_name(name))
                yield name
                break


def _iter_candidate_names(key: str, name: str, is_duplicate: bool) -> Iterator[str]:
    *parents, _ = key.split("/")
    if is_duplicate:
        qualifiers = [part for part in parents if part not in ("..", name) and ":" not in part]
        name = "_".join([*qualifiers[-1:], name])
    # Avoid hidden files, and collisions with another map's sidecars, such as .distance.tif.
    name = re.sub(r"^\.|\.(?=(distance|confidence|k)$)", "_", name, flags=re.IGNORECASE)
    name = os.fsencode(name)[:_MAX_NAME_BYTES].decode(errors="ignore") or "scene"
    if parents:  # otherwise the input is in the output directory, and already uses this stem
        yield name
    if not (is_duplicate and parents):
        yield f"{name}_map"
    yield from (f"{name}_{number}" for number in count(2))


def _is_available(stem: str, overwrite: bool) -> bool:
    """Return False if a file with this stem was not written by rsclass, as it may be an input."""
    existing_types = {key for key, suffix in _SUFFIXES.items() if os.path.lexists(stem + suffix)}
    if not existing_types:
        return True
    if not existing_types.issubset(read_generated_file_types(Path(f"{stem}.tif"))):
        return False
    if not overwrite:
        raise OutputError(f"{stem}.tif already exists. Pass --overwrite to replace it.")
    return True


def list_replaced_files(map_path: Path, options: Options) -> list[Path]:
    """Return the files that writing `map_path` again would overwrite or delete."""
    file_types = {*get_output_paths(map_path, options), *read_generated_file_types(map_path)}
    suffixes = (suffix for file_type, suffix in _SUFFIXES.items() if file_type in file_types)
    return [map_path.with_name(map_path.stem + suffix) for suffix in suffixes]


def _fold_name(name: str) -> str:
    """Return a key that is equal for names that denote the same file on Windows or macOS."""
    return unicodedata.normalize("NFC", name).casefold()
