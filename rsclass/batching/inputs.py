"""Find the input scenes of a batch, excluding files that rsclass generated."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from rsclass.batching.table_paths import compute_relative_path
from rsclass.errors import SceneError
from rsclass.io.manifest import compute_digest
from rsclass.io.paths import is_remote
from rsclass.io.urls import get_resource_query
from rsclass.options import Options
from rsclass.pipeline.generated_files import GeneratedFileFilter
from rsclass.scene import SceneSource, find_scenes
from rsclass.scene.contents import FileGroup
from rsclass.util.paths import StrPath


def find_inputs(
    paths: Sequence[StrPath] | None, output_directory: Path, options: Options
) -> dict[str, SceneSource]:
    """Return the distinct scenes sorted by key: the input's path relative to `output_directory`.

    If `paths` is None, the scenes are those of a catalogue search.
    """
    if paths is None:
        from rsclass.pipeline.search import find_search_sources

        results = find_search_sources(options.read, options.run)
        return dict(sorted({source.source: source for source in results}.items()))
    get_relative_directory = cache(
        partial(compute_relative_path, output_directory=output_directory)
    )

    def get_scene_key(source: SceneSource) -> str:
        if not source.paths:
            urls = (path for group in source.groups for path in group.paths if is_remote(path))
            query = "".join(map(get_resource_query, urls))  # it may contain an unknown secret
            return f"{source.source}#{compute_digest(query.encode())}" if query else source.source
        parent, name = os.path.split(os.path.abspath(source.paths[0]))
        name = name if len(source.paths) == 1 else f"{source.name}*"
        return os.path.normpath(os.path.join(get_relative_directory(parent), name)).replace(
            os.sep, "/"
        )

    generated_files = GeneratedFileFilter()
    scenes = find_scenes(paths, options.read, generated_files)
    first_path = scenes[0].groups[0].paths[0]
    # Discovery retains a generated file only if it is the only input.
    if len(scenes) == 1 and first_path in generated_files:
        raise SceneError(f"{first_path}: rsclass wrote it; expected imagery to map.")
    sources: dict[str, SceneSource] = {}
    for source in scenes:
        key = get_scene_key(source)
        while key in sources and len(source.paths) != 1:  # distinct file groups may share a label
            key += "+"
        sources.setdefault(key, source)
    return dict(sorted(sources.items()))  # so that the order of arguments has no effect


def make_paths_absolute(
    sources: dict[str, SceneSource], options: Options
) -> tuple[dict[str, SceneSource], Options]:
    """Make local paths absolute, for workers that have another working directory."""

    def resolve_path(path: Any) -> Any:
        return os.path.abspath(path) if path and os.path.lexists(path) else path

    def resolve_group_paths(group: FileGroup) -> FileGroup:
        return replace(
            group,
            paths=tuple(map(resolve_path, group.paths)),
            directory=resolve_path(group.directory),
        )

    masks = tuple(map(resolve_path, options.read.masks)) or None
    read = replace(options.read, mask=masks, aoi=resolve_path(options.read.aoi))
    sources = {
        key: replace(source, groups=tuple(map(resolve_group_paths, source.groups)))
        for key, source in sources.items()
    }
    return sources, replace(options, read=read)
