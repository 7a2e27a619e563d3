"""The classify command: one scene to one map."""

import logging

from rsclass.bands.band import describe_bands
from rsclass.maps.summary import MapSummary
from rsclass.model import Model
from rsclass.model.matching import (
    FAR_FRACTION_WARNING_THRESHOLD,
    format_far_pixel_warning,
    match_model,
)
from rsclass.options import Options
from rsclass.pipeline.fit import fit_model, list_training_files, load_explicit_model
from rsclass.pipeline.scene_map import write_scene_map
from rsclass.pipeline.write import publish_map
from rsclass.scene import Scene
from rsclass.scene.cache import cache_tiles
from rsclass.util.paths import StrPath

log = logging.getLogger("rsclass")


def classify_scene(
    scene: Scene, output: StrPath, options: Options, model: Model | StrPath | None = None
) -> MapSummary:
    """Fit a model on the scene if `model` is None, label the scene, and publish the map."""
    opened_scene = scene.record_file_signatures()
    input_paths: list[StrPath] = [*scene.files, *list_training_files(options.fit)]
    if model is not None:
        if not isinstance(model, Model):
            input_paths.append(model)
        model = load_explicit_model(model, options.fit)
        scene = match_model(scene, model)
    log.info(
        f"1 scene, {describe_bands(scene.bands)}, {scene.grid.width} x {scene.grid.height} pixels."
    )
    with publish_map(output, input_paths, options) as staged_map:
        if model:
            if options.fit.split is not None:
                from rsclass.pipeline.split import split_class

                model = split_class(scene, model, options)
            summary = write_scene_map(staged_map, scene, model, check_scale=True)
        else:
            with cache_tiles(scene, options.run.tile_size) as cached_scene:
                model = fit_model(
                    [cached_scene],
                    options,
                    on_sampled=lambda: cached_scene.start_prefetch(options.run.thread_count),
                )
                cached_scene.stop_pinning()
                matched_scene = match_model(cached_scene, model)
                summary = write_scene_map(staged_map, matched_scene, model, check_scale=False)
        opened_scene.validate_file_signatures()  # cached tiles are labelled without a read
    _log_warnings(scene, summary)
    return summary


def _log_warnings(scene: Scene, summary: MapSummary) -> None:
    if summary.ground["mapped"].hectares is None:
        log.warning(f"{scene.source} has no CRS with a map transform, so hectares are left blank.")
    if not summary.ground["mapped"].pixels:
        log.warning(f"{scene.source} has no valid pixel, so its map is empty.")
    if summary.far_share and summary.far_share > FAR_FRACTION_WARNING_THRESHOLD:
        warning = format_far_pixel_warning(f"{summary.far_share:.0%}", scene.source)
        log.warning(f"{warning} Include this scene in the fit.")
