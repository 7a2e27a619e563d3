"""Assign quality rasters to the scenes that they describe, by name and directory."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from rsclass.scene.contents import FileGroup
from rsclass.scene.filenames import BAND_FILES, RASTER, FileType, get_directory, match_band_filename


def attach_quality_files(groups: Sequence[FileGroup]) -> list[FileGroup]:
    """Merge each lone quality raster, such as farm_SCL.tif, into the scene named farm.

    The scene is in the raster's directory or in its parent. A name without a scene's name, such as
    SCL.tif, belongs to the only scene there.
    """
    matches = {
        group: match
        for group in groups
        if group.family == RASTER
        and (match := match_band_filename(group.paths[0]))
        and match.file_type is FileType.QUALITY
    }
    if not matches:
        return list(groups)
    scenes_by_directory: dict[str, dict[str, FileGroup]] = {}
    for group in groups:
        if group not in matches and group.family in (RASTER, BAND_FILES):
            scenes = scenes_by_directory.setdefault(get_directory(group.paths[0]), {})
            scenes[_normalise_name(group.name)] = group
    quality_paths: dict[FileGroup, tuple[str, ...]] = {}
    attached_groups = set()
    for group, match in matches.items():
        directory, name = get_directory(group.paths[0]), _normalise_name(match.product_id)
        scenes = scenes_by_directory.get(directory) or scenes_by_directory.get(
            os.path.dirname(directory), {}
        )
        scene = next(iter(scenes.values())) if len(scenes) == 1 and not name else scenes.get(name)
        if scene:
            quality_paths[scene] = quality_paths.get(scene, ()) + group.paths
            attached_groups.add(group)
    return [
        replace(group, quality_paths=quality_paths.get(group, ()))
        for group in groups
        if group not in attached_groups
    ]


def _normalise_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
