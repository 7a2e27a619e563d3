"""Find and open the scenes that paths denote."""

import glob
import os
import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rsclass.bands.roles import create_band
from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import redact_url
from rsclass.io.raster import Raster
from rsclass.limits import MAX_BANDS
from rsclass.options import ReadOptions
from rsclass.scene.assemble import assemble_scene
from rsclass.scene.base import Scene
from rsclass.scene.contents import FileGroup, Layer, SceneContents
from rsclass.scene.discovery.grouping import group_files
from rsclass.scene.discovery.input_files import expand_paths, search_directory
from rsclass.scene.filenames import (
    ARCHIVE,
    RASTER,
    STAC_ITEM,
    get_common_prefix,
    get_natural_sort_key,
    get_stem,
    match_band_filename,
)
from rsclass.scene.products.generic import read_band_files, read_raster
from rsclass.scene.products.registry import PRODUCT_READERS
from rsclass.scene.products.stac import read_stac_scene
from rsclass.scene.resolver import find_quality_bands
from rsclass.util.paths import StrPath

Paths = StrPath | Iterable[StrPath]


@dataclass(frozen=True)
class SceneSource:
    """A small, picklable reference to a scene that has not been opened."""

    name: str  # valid as a file stem
    source: str  # printable: it contains no credentials
    paths: tuple[Path, ...]  # its local files or directories
    groups: tuple[FileGroup, ...] = field(repr=False)  # more than one if they are to be stacked

    @classmethod
    def from_groups(cls, groups: Sequence[FileGroup]) -> "SceneSource":
        labels = [group.label for group in groups]
        source = " + ".join(labels) if len(labels) < 4 else f"{labels[0]} + {len(labels) - 1} more"
        prefix = get_common_prefix([group.name for group in groups]).rstrip("_-. ")
        paths = tuple(Path(path) for group in groups for path in group.local_paths)
        return cls(prefix or groups[0].name, source, paths, tuple(groups))

    def open(self, options: ReadOptions) -> Scene:
        stack = _read_groups(FileSystem(), self.source, self.groups, options)
        return assemble_scene(self.name, self.source, stack, options)


def find_scenes(
    paths: Paths, options: ReadOptions, excluded: Container[str] = ()
) -> list[SceneSource]:
    """Group files, products, directories, globs, URLs and .txt lists of them into scenes.

    Searches of directories and globs skip the paths in `excluded`.
    """
    groups = _find_groups(_convert_to_strings(paths), excluded)
    if options.stack:
        return [SceneSource.from_groups(groups)]
    return [SceneSource.from_groups([group]) for group in groups]


def open_scene(paths: Paths, options: ReadOptions, excluded: Container[str] = ()) -> Scene:
    """Open `paths` as one scene. Single-band rasters become the bands of that scene."""
    path_strings = _convert_to_strings(paths)
    scene_source = SceneSource.from_groups(_find_groups(path_strings, excluded))
    if len(path_strings) == 1 and len(scene_source.groups) > 1:
        scene_source = replace(scene_source, source=redact_url(path_strings[0]))
    return scene_source.open(options)


def can_stack_as_bands(sources: Sequence[SceneSource]) -> bool:
    """Return whether the sources are single-band rasters with equal bounds."""
    groups = [group for source in sources for group in source.groups]
    try:
        bounds = [
            raster.header.grid.bounds for raster in _open_single_band_rasters(FileSystem(), groups)
        ]
    except SceneError:
        return False
    return bool(bounds) and all(np.allclose(box, bounds[0], rtol=1e-7) for box in bounds)


def _convert_to_strings(paths: Paths) -> list[str]:
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def _find_groups(paths: list[str], excluded: Container[str]) -> list[FileGroup]:
    if not paths:
        raise SceneError("No input was specified; expected a raster, a product or a directory.")
    groups = group_files(FileSystem(), expand_paths(paths, excluded))
    # Without any group, opening the first path reports the cause.
    return groups or [FileGroup(RASTER, get_stem(paths[0]), (paths[0],))]


def _read_groups(
    store: FileSystem, source: str, groups: Sequence[FileGroup], options: ReadOptions
) -> list[SceneContents]:
    """Read the groups as the bands of one scene, or as the scenes that --stack joins."""
    if len(groups) > 1 and (rasters := _open_single_band_rasters(store, groups)):
        # Unless the names differ only in numbers, the order of the arguments is the band order.
        is_numbered = len({re.sub(r"\d+", "", raster.label) for raster in rasters}) == 1
        if is_numbered and options.band_names is None:
            rasters.sort(key=lambda raster: get_natural_sort_key(raster.label))
        return [read_band_files(rasters)]
    if len(groups) > 1 and not options.stack:
        names = ", ".join(group.name for group in groups[:2]) + (", ..." if len(groups) > 2 else "")
        raise SceneError(
            f"{source}: the input has {len(groups)} scenes ({names}); expected 1. Add --composite "
            "for one cloud-free map of them, use `rsclass batch` to map each, or add --stack to "
            "join the dates of one area as bands."
        )
    return [
        _add_quality_files(store, contents, group)
        for group in groups
        for contents in _read_group(store, group, options)
    ]


def _add_quality_files(
    store: FileSystem, contents: SceneContents, group: FileGroup
) -> SceneContents:
    if contents.quality or not group.quality_paths:
        return contents
    matches = {path: match for path in group.quality_paths if (match := match_band_filename(path))}
    layers = [
        Layer(create_band(match.key, 1), Raster(store.get_location(path)))
        for path, match in matches.items()
    ]
    return replace(contents, quality=find_quality_bands(group.label, [*contents.layers, *layers]))


def _open_single_band_rasters(store: FileSystem, groups: Sequence[FileGroup]) -> list[Raster]:
    """Return one raster for each group, or [] unless every group is a single-band raster."""
    if len(groups) > MAX_BANDS or any(group.family != RASTER for group in groups):
        return []
    rasters = [_open_raster(store, group.paths[0]) for group in groups]
    for raster in rasters:
        with suppress(SceneError):  # reading the bands reports the error
            if len(raster.header.bands) != 1:
                return []
    return rasters


def _open_raster(store: FileSystem, path: str) -> Raster:
    location = store.get_location(path)
    is_local_path = location.start == 0
    if is_local_path and os.path.isdir(path) and not path.lower().endswith(".zarr"):
        raise SceneError(f"{path}: the directory contains no rasters or products. Check the path.")
    if is_local_path and glob.has_magic(path) and not os.path.lexists(path):
        raise SceneError(f"{path}: no file matches the pattern. Check the path.")
    return Raster(location)


def _read_group(store: FileSystem, group: FileGroup, options: ReadOptions) -> list[SceneContents]:
    if group.family == RASTER:
        return [read_raster(_open_raster(store, group.paths[0]), options)]
    if group.family == ARCHIVE:
        return _read_archive(group, options)
    reader = read_stac_scene if group.family == STAC_ITEM else PRODUCT_READERS[group.family]
    contents = reader(store, group, options)
    if options.band_names and not group.is_discovered:
        # --band-names refers to the files in the order of the arguments.
        positions = {store.get_location(path).path: index for index, path in enumerate(group.paths)}
        layers = sorted(
            contents.layers, key=lambda layer: positions.get(layer.raster.location.path, 0)
        )
        contents = replace(contents, layers=layers)
    local_files = filter(None, (store.get_location(path).file for path in group.paths))
    return [replace(contents, files=[*local_files, *store.files_read])]


def _read_archive(group: FileGroup, options: ReadOptions) -> list[SceneContents]:
    from rsclass.io.archives import Archive  # tarfile and zipfile would slow start-up

    archive = Archive(group.paths[0])
    members = [
        member
        for member in group_files(archive, search_directory(archive, ""))
        if member.family != ARCHIVE
    ]
    if not members:
        raise SceneError(
            f"{group.label}: the archive contains no rasters or products. Check the file."
        )
    if len(members) > 1 and not options.stack and not _open_single_band_rasters(archive, members):
        raise SceneError(
            f"{group.label}: the archive contains {len(members)} scenes; expected 1. Extract it, "
            "and specify one scene or use `rsclass batch`."
        )
    return _read_groups(archive, group.label, members, options)
