"""Format the paths in a batch's tables, which are shared, so that they omit the home directory."""

import os
from functools import lru_cache
from pathlib import Path

from rsclass.batching.tasks import Failure
from rsclass.io.paths import is_remote


def format_scene_key(key: str, output_directory: Path) -> str:
    """Abbreviate the home directory to ~ in a path that is relative to `output_directory`."""
    prefix = _get_home_prefix(output_directory.absolute(), os.path.expanduser("~"))
    return f"~/{key.removeprefix(prefix)}" if prefix and key.startswith(prefix) else key


@lru_cache(1)
def _get_home_prefix(output_directory: Path, home_directory: str) -> str | None:
    """Return the relative path of the home directory, unless it consists only of `..`."""
    path = compute_relative_path(home_directory, output_directory).replace(os.sep, "/")
    return f"{path}/" if path.strip("./") else None


def compute_relative_path(directory: str, output_directory: Path) -> str:
    try:
        return os.path.relpath(os.path.realpath(directory), os.path.realpath(output_directory))
    except ValueError:  # on another Windows drive
        return os.path.realpath(directory)


def format_failure(failure: Failure, output_directory: Path) -> tuple[str, str]:
    """Return a row of failed.csv without absolute paths."""
    scene, cause = failure
    if not is_remote(scene):
        parent, name = os.path.split(os.path.abspath(scene.partition(" + ")[0]))
        if os.path.dirname(parent) != parent:
            cause = cause.replace(parent + os.sep, "")
        if os.path.isabs(scene):
            path = os.path.join(compute_relative_path(parent, output_directory), name)
            key = os.path.normpath(path).replace(os.sep, "/")
            scene = format_scene_key(key, output_directory)
    if (home_directory := os.path.expanduser("~")) != os.sep:
        cause = cause.replace(home_directory + os.sep, "~" + os.sep)
    return scene, cause
