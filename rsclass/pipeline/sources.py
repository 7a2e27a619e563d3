"""Open a caller's paths, arrays or Scene objects as scenes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from rsclass.errors import OptionError, OutsideDatesError, SceneError
from rsclass.options import ReadOptions, RunOptions
from rsclass.pipeline.generated_files import GeneratedFileFilter
from rsclass.scene import Scene, find_scenes, open_scene
from rsclass.scene.arrays import ARRAY_LABEL
from rsclass.scene.arrays.numpy import Imagery, is_array, is_xarray, open_imagery, wrap_array
from rsclass.scene.dates import validate_date
from rsclass.scene.open import can_stack_as_bands

log = logging.getLogger("rsclass")


def open_single_scene(
    source: Any, options: ReadOptions, band_count: int | None = None, run: RunOptions | None = None
) -> Scene:
    """Open `source` as one scene. `band_count` identifies the band axis of an unlabelled array."""
    if is_search(source, options):
        from rsclass.pipeline.search import open_search_composite

        return open_search_composite(options, run or RunOptions())
    if options.composite:
        return _open_composite(source, options)
    if options.dates and not isinstance(source, Scene) and not options.stack:
        return _open_scene_in_dates(source, options)
    if isinstance(source, Scene):
        return _validate_open_scene(source, options)
    if not is_array_source(source):
        return open_scene(list_source_paths(source), options, GeneratedFileFilter())
    acquisitions = split_acquisitions(source, options, band_count)
    if len(acquisitions) > 1 and not options.stack:
        if not is_array(source):
            raise SceneError(
                f"source has {len(acquisitions)} scenes; expected 1. Pass one, or add "
                "composite=True or stack=True."
            )
        raise SceneError(
            f"{ARRAY_LABEL}: it has {len(acquisitions)} dates; expected 1. "
            "Select one with .isel(), combine "
            "them with composite=True or stack=True, or label them all with rsclass.predict."
        )
    return open_imagery(acquisitions, options)


def is_search(source: Any, options: ReadOptions) -> bool:
    """Return whether `source` is None. An empty list is not a search: a glob may match nothing."""
    if (
        source is not None
        and (options.catalog, options.collection, options.max_cloud) != (None,) * 3
    ):
        raise OptionError(
            "--catalog, --collection and --max-cloud apply only to a search. Remove them, or "
            "replace the input with --aoi and --dates."
        )
    return source is None


def open_all_scenes(
    source: Any, options: ReadOptions, run: RunOptions | None = None
) -> list[Scene]:
    """Open every scene within --dates in `source`: a list of paths, arrays and scenes."""
    if is_search(source, options) or options.composite:
        return [open_single_scene(source, options, run=run)]
    return _open_within_dates(_list_openers(source, options), options)


def open_scene_or_composite(source: Any, options: ReadOptions) -> Scene:
    """Open `source` as one scene if it has only one, and else as a composite."""
    items = source if isinstance(source, list | tuple) else [source]
    if any(isinstance(item, Scene) or is_array(item) for item in items):
        is_single = len(_list_openers(source, options)) == 1
    else:
        sources = find_scenes(list_source_paths(source), options, GeneratedFileFilter())
        is_single = len(sources) == 1 or can_stack_as_bands(sources)
    return open_single_scene(source, options) if is_single else _open_composite(source, options)


def _open_composite(source: Any, options: ReadOptions) -> Scene:
    from rsclass.scene.composite import build_composite, get_input_options, validate_scene_count

    input_options = get_input_options(options)
    openers = _list_openers(source, input_options)
    if options.dates is None:
        validate_scene_count(len(openers))
    return build_composite(_open_within_dates(openers, input_options), options)


def _open_scene_in_dates(source: Any, options: ReadOptions) -> Scene:
    scenes = open_all_scenes(source, options)
    if len(scenes) > 1:
        raise SceneError(
            f"{len(scenes)} scenes are within --dates {options.dates}; expected 1. Add --composite "
            "to make one map from them, or use `rsclass batch` to map each."
        )
    return scenes[0]


def _list_openers(source: Any, options: ReadOptions) -> list[Callable[[], Scene]]:
    """Return a function for each scene in `source` that opens it."""
    items = source if isinstance(source, list | tuple) else [source]
    if not any(isinstance(item, Scene) or is_array(item) for item in items):
        scene_sources = find_scenes(list_source_paths(source), options, GeneratedFileFilter())
        return [partial(scene_source.open, options) for scene_source in scene_sources]
    if options.stack:
        if not is_array_source(items):
            raise SceneError("stack=True joins either paths or arrays, and no open Scene.")
        return [partial(open_single_scene, source, options)]
    openers: list[Callable[[], Scene]] = []
    for item in items:
        if is_array(item):
            acquisitions = split_acquisitions(item, options)
            openers += [partial(open_imagery, [imagery], options) for imagery in acquisitions]
        elif isinstance(item, Scene):
            openers.append(partial(_validate_open_scene, item, options))
        else:
            openers += _list_openers(item, options)
    return openers


def _open_within_dates(openers: Sequence[Callable[[], Scene]], options: ReadOptions) -> list[Scene]:
    scenes, last_error = [], None
    for opener in openers:
        try:
            scenes.append(opener())
        except OutsideDatesError as error:
            last_error = error
    if last_error and not scenes:
        prefix = f"None of the {len(openers)} scenes is selected. " if len(openers) > 1 else ""
        raise SceneError(f"{prefix}{last_error}")
    if last_error:
        log.info(f"{len(scenes)} of {len(openers)} scenes are within --dates {options.dates}.")
    return scenes


def _validate_open_scene(scene: Scene, options: ReadOptions) -> Scene:
    scene.validate_file_signatures()
    if replace(options, dates=None) != ReadOptions():
        raise SceneError(f"{scene.source} is already open. Pass read options to open_scene.")
    validate_date(scene.source, scene.date, options)
    return scene


def is_array_source(source: Any) -> bool:
    """Return whether `source` is an array or a non-empty list of arrays."""
    items = source if isinstance(source, list | tuple) else [source]
    return bool(items) and all(map(is_array, items))


def split_acquisitions(
    source: Any, options: ReadOptions, band_count: int | None = None
) -> list[Imagery]:
    """Return the imagery of each date in an array or a list of arrays."""
    if isinstance(source, list | tuple):
        # The band count is not passed on, because it may refer to one array or to all of them.
        return [
            acquisition
            for array in source
            for acquisition in split_acquisitions(array, ReadOptions())
        ]
    if not is_xarray(source):
        return [wrap_array(source, get_expected_band_count(options, band_count))]
    from rsclass.scene.arrays.xarray import infer_dims, iter_imagery

    return list(
        iter_imagery(source, infer_dims(source, get_expected_band_count(options, band_count)))
    )


def get_expected_band_count(options: ReadOptions, default: int | None) -> int | None:
    return len(options.band_names) if options.band_names else default


def list_source_paths(source: Any) -> list[Any]:
    """Return one path, or any iterable of paths such as Path.glob(), as a list."""
    is_single = (
        isinstance(source, str | PathLike) or is_array(source) or not hasattr(source, "__iter__")
    )
    paths = [source] if is_single else list(source)
    if not paths or not all(isinstance(path, str | PathLike) for path in paths):
        raise SceneError(
            "source must be a path or a list of paths. classify, fit and predict also accept "
            "a Scene, a numpy array, a DataArray or a Dataset."
        )
    return paths
