"""Expand directories, globs and list files into the files that may be imagery."""

import glob
import logging
import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import is_remote
from rsclass.io.sidecars import GDAL_SIDECAR_SUFFIXES, SIDECAR_SUFFIXES
from rsclass.scene.filenames import (
    ARCHIVE_SUFFIXES,
    PICTURE_SUFFIXES,
    RASTER_SUFFIXES,
    FileType,
    get_natural_sort_key,
    is_by_product,
)
from rsclass.scene.products.eopf import match_eopf_filename
from rsclass.scene.products.registry import match_product_filename
from rsclass.scene.products.sentinel2 import is_safe_metadata
from rsclass.scene.products.snap import get_snap_data_directory
from rsclass.scene.products.stac_item import ITEM_SUFFIXES

log = logging.getLogger("rsclass")

_SIDECAR_SUFFIXES = (
    *GDAL_SIDECAR_SUFFIXES,
    *(".hdr", ".rpb", ".prj", ".tfw", ".jgw", ".pgw", ".wld", "metadata.xml"),
    # A name alone does not distinguish a map's raster sidecars from imagery.
    *(suffix for suffix in SIDECAR_SUFFIXES.values() if not suffix.endswith(RASTER_SUFFIXES)),
)
_RAW_SUFFIXES = ("", ".dat", ".raw", ".bin")  # such files are rasters only if they have a .hdr file
_ENVI_DATA_SUFFIXES = (*_RAW_SUFFIXES, ".img", ".bil", ".bip", ".bsq")
_MAX_DEPTH = 40


class InputFile(NamedTuple):
    path: str
    is_discovered: bool = False  # True if a directory search, not the user, listed it


def expand_paths(paths: Iterable[str], excluded: Container[str]) -> list[InputFile]:
    """Return the files that `paths` denote, without those in `excluded`.

    A single explicit path is never excluded. A path that matches nothing is returned as it is, so
    that opening it reports the error.
    """
    store = FileSystem()
    files = [
        file for path in paths for file in _expand_path(store, path, excluded, allow_list=True)
    ]
    files = list({file.path: file for file in files}.values())
    if len(files) > 1:  # the shell may have expanded a glob
        primary_files = [file for file in files if not _is_sidecar(file.path)]
        files = _remove_excluded(primary_files or files, excluded)
    return files


def _expand_path(
    store: FileSystem, path: str, excluded: Container[str], allow_list: bool = False
) -> list[InputFile]:
    path = os.path.expanduser(path.removeprefix("file://"))
    if is_remote(path):
        return [InputFile(path)]
    if not os.path.isabs(path) and "GRANULE" in Path.cwd().parts:
        path = os.path.abspath(path)  # the parent directories identify a Sentinel-2 band file
    if os.path.isdir(path):
        directory = path.rstrip("/" + os.sep) or path
        return _remove_excluded(search_directory(store, directory), excluded) or [
            InputFile(directory)
        ]
    if not os.path.lexists(path) and glob.has_magic(path):
        matches = sorted(glob.glob(path, recursive=True), key=get_natural_sort_key)
        files = [file for match in matches for file in _expand_path(store, match, excluded)]
        return _remove_excluded(files, excluded) or [InputFile(path)]
    if path.lower().endswith(".hdr"):  # ENVI users select the header, but GDAL opens the data file
        data_paths = (os.path.splitext(path)[0] + suffix for suffix in _ENVI_DATA_SUFFIXES)
        return [InputFile(next(filter(os.path.isfile, data_paths), path))]
    is_text_file = path.lower().endswith(".txt") and os.path.isfile(path)
    if allow_list and is_text_file and not match_product_filename(path):
        entries = _read_path_list(store, path)
        return [file for entry in entries for file in _expand_path(store, entry, excluded)]
    return [InputFile(path)]


def search_directory(store: FileSystem, root: str) -> list[InputFile]:
    """Return the rasters, archives and product metadata in a directory and its subdirectories."""
    searched_directories: set[str] = set()

    def iterate_files(directory: str, depth: int) -> Iterator[str]:
        if match_eopf_filename(directory):
            yield directory
            return
        real_path = store.resolve_directory(directory)
        if real_path in searched_directories or depth > _MAX_DEPTH:
            return
        searched_directories.add(real_path)
        files, subdirectories = (
            sorted(filter(_is_visible, paths), key=get_natural_sort_key)
            for paths in store.list_directory(directory)
        )
        yield from _filter_imagery(files)
        if not any(map(is_safe_metadata, files)):  # the reader of a SAFE product locates its bands
            snap_directories = set(map(get_snap_data_directory, files))
            for subdirectory in subdirectories:
                if subdirectory not in snap_directories:
                    yield from iterate_files(subdirectory, depth + 1)

    return [InputFile(path, is_discovered=True) for path in iterate_files(root, 0)]


def _is_visible(path: str) -> bool:
    return not os.path.basename(path).startswith((".", "__MACOSX"))


def _filter_imagery(paths: list[str]) -> Iterator[str]:
    """Yield those files of one directory that may be a scene or a part of one."""
    split_paths = [(stem, suffix.lower()) for stem, suffix in map(os.path.splitext, paths)]
    header_stems = {stem for stem, suffix in split_paths if suffix == ".hdr"}
    raster_stems = {
        stem
        for stem, suffix in split_paths
        if suffix in RASTER_SUFFIXES and suffix not in PICTURE_SUFFIXES
    }
    for path, (stem, suffix) in zip(paths, split_paths):
        if suffix in PICTURE_SUFFIXES:  # unless it is the preview of a raster
            is_imagery = stem not in raster_stems and not (raster_stems and is_by_product(path))
        elif suffix in _RAW_SUFFIXES:
            is_imagery = stem in header_stems or path in header_stems
        elif suffix in (".txt", ".xml", ".safe", ".dim"):
            match = match_product_filename(path)
            is_imagery = match is not None and match.file_type is FileType.METADATA
        else:
            is_imagery = path.lower().endswith(
                (*RASTER_SUFFIXES, *ARCHIVE_SUFFIXES, *ITEM_SUFFIXES)
            )
        if is_imagery and not _is_sidecar(path):
            yield path


def _read_path_list(store: FileSystem, list_path: str) -> list[str]:
    """Read one path per line, relative to the list's directory or else to the working directory."""
    try:
        text = store.read(list_path).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # UTF-16 can decode as UTF-8 with NUL characters
        raise SceneError(f"{list_path}: it is not UTF-8 text. Save the list as UTF-8.")
    paths = []
    for line in text.splitlines():
        entry = line.strip().strip("\"'")
        if entry and not entry.startswith("#"):
            sibling = os.path.join(os.path.dirname(list_path), entry)
            paths.append(sibling if os.path.exists(sibling) or glob.glob(sibling) else entry)
    if not paths:
        raise SceneError(f"{list_path}: it lists no scenes; expected one path on each line.")
    return paths


def _is_sidecar(path: str) -> bool:
    return path.lower().endswith(_SIDECAR_SUFFIXES) and not match_product_filename(path)


def _remove_excluded(files: list[InputFile], excluded: Container[str]) -> list[InputFile]:
    remaining = [file for file in files if file.path not in excluded]
    if len(remaining) < len(files):
        log.info("Skipped %d file(s) that rsclass generated.", len(files) - len(remaining))
    return remaining
