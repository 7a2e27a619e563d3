"""The change command: two dates to a map of transitions."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

import numpy as np

from rsclass.bands.band import describe_bands
from rsclass.change.fitting import fit_magnitude
from rsclass.change.labels import PairLabeller
from rsclass.errors import OptionError, SceneError
from rsclass.geo.area import PixelAreas
from rsclass.landcover.covers import Cover
from rsclass.landcover.naming.spectra import can_name_covers
from rsclass.maps.change_summary import ChangeSummary
from rsclass.maps.classmap import CHANGE_TAG
from rsclass.maps.statistics import MapStatistics
from rsclass.maps.summary import MapSummary, Origin
from rsclass.model import Model
from rsclass.model.matching import match_model, validate_brightness
from rsclass.options import FitOptions, Options
from rsclass.pipeline.change_inputs import align_scenes, check_dates, pair_bands
from rsclass.pipeline.change_pass import ChangePass, revert_small_changes
from rsclass.pipeline.fit import fit_model, load_explicit_model
from rsclass.pipeline.write import StagedMap, publish_map
from rsclass.postprocess.cleanup import CleanupPass
from rsclass.scene import Scene
from rsclass.scene.cache import CachedScene, cache_tiles
from rsclass.util.paths import StrPath

if TYPE_CHECKING:
    from rsclass.viz.report.imagery import ImageryCollector

log = logging.getLogger("rsclass")

_EXTRA_FILE_TYPES = ("matrix", "magnitude")
_NAMING_REMEDY = "Specify --band-names (such as blue,green,red,nir) or --sensor, or pass --model."


def compare_scenes(
    before: Scene,
    after: Scene,
    output: StrPath,
    options: Options,
    model: Model | StrPath | None = None,
    threshold: float | None = None,
) -> ChangeSummary:
    """Publish the change map. Without `model`, each date gets its own model of covers."""
    opened_scenes = [scene.record_file_signatures() for scene in (before, after)]
    input_paths: list[StrPath] = [*before.files, *after.files]
    if model is not None:
        if not isinstance(model, Model):
            input_paths.append(model)
        model = load_explicit_model(model, options.fit)
        before, after = match_model(before, model), match_model(after, model)
    else:
        _validate_cover_inputs((before, after), options.fit)
    scenes, alignment = align_scenes(before, after)
    notes = tuple(filter(None, [alignment, *check_dates(before, after)]))
    grid = scenes[1].grid
    log.info(f"2 dates, {describe_bands(after.bands)}, {grid.width} x {grid.height} pixels.")
    with (
        publish_map(output, input_paths, options, extra_types=_EXTRA_FILE_TYPES) as staged_map,
        contextlib.ExitStack() as stack,
    ):
        caches = [stack.enter_context(cache_tiles(s, options.run.tile_size)) for s in scenes]
        models = [model or _fit_covers(scene, options) for scene in caches]
        scenes = [match_model(scene, model) for scene, model in zip(caches, models)]
        areas = PixelAreas(grid)
        labeller = PairLabeller(scenes, models, areas)
        magnitude_model, automatic_threshold, band_means = fit_magnitude(
            labeller, pair_bands(scenes), options.fit.seed, options.run
        )
        for cache, scene, means in zip(caches, scenes, band_means):
            cache.stop_pinning()
            if model:
                validate_brightness(scene, model, means)
        collectors = _create_collectors(staged_map, scenes, models)
        sinks = [collector.add_block for collector in collectors]
        comparison = ChangePass(
            labeller, magnitude_model, threshold or automatic_threshold, areas, sinks
        )
        summary = _write_change_map(staged_map, comparison, collectors, notes)
        for scene in opened_scenes:
            scene.validate_file_signatures()
    if not areas.is_known:
        log.warning(f"{after.source} has no CRS with a map transform, so hectares are left blank.")
    return summary


def _validate_cover_inputs(scenes: Sequence[Scene], fit: FitOptions) -> None:
    if fit.merge:
        raise OptionError("--merge requires --model: the default classes are already covers.")
    for scene in scenes:
        if not can_name_covers(scene.bands):
            raise SceneError(
                f"{scene.source}: naming a change needs band roles, which these bands lack. "
                f"{_NAMING_REMEDY}"
            )


def _fit_covers(scene: CachedScene, options: Options) -> Model:
    """Fit a model whose class values are covers, so that both dates have the same legend."""
    model = fit_model(
        [scene], options, on_sampled=lambda: scene.start_prefetch(options.run.thread_count)
    )
    if all(entry.cover == Cover.UNKNOWN for entry in model.legend):
        raise SceneError(f"{scene.source}: its covers cannot be named. {_NAMING_REMEDY}")
    return model.merge_by_cover()


def _create_collectors(
    staged: StagedMap, scenes: Sequence[Scene], models: Sequence[Model]
) -> list["ImageryCollector"]:
    if not {"figure", "report"} & set(staged.files):
        return []
    from rsclass.viz.report.imagery import ImageryCollector

    return [
        ImageryCollector(scene, model.legend, max_composite_count=1)
        for scene, model in zip(scenes, models)
    ]


def _write_change_map(
    staged: StagedMap,
    comparison: ChangePass,
    collectors: Sequence["ImageryCollector"],
    notes: tuple[str, ...],
) -> ChangeSummary:
    labeller, areas, options = comparison.labeller, comparison.areas, staged.options
    (before, after), transitions = labeller.scenes, labeller.transitions
    legend, model, min_area = (
        transitions.legend,
        labeller.labellers[1].model,
        options.write.min_area,
    )
    history = (f"Changes under {min_area:g} ha count as unchanged",) if min_area else ()
    origin = Origin(f"{before.name} to {after.name}", areas.grid, after.date, history)
    staged.cleanup = staged.cleanup._replace(min_area=None)  # `history` describes it
    tags = {CHANGE_TAG: f"{before.date or ''}/{after.date or ''}"}
    tags["RSCLASS_THRESHOLD"] = f"{comparison.threshold:g}"
    with contextlib.ExitStack() as stack:
        writer = stack.enter_context(staged.create_layer_writer("magnitude", origin))
        stripes = comparison.iter_stripes(writer.write, options.run)
        stack.callback(stripes.close)
        if min_area:
            cleanup = CleanupPass(after.source, areas, legend, options)
            stripes = revert_small_changes(stripes, transitions, cleanup)
        counts = staged.write_raster(stripes, origin, legend, tags, areas)
    band_sums = np.zeros((256, len(model.bands)))
    statistics = MapStatistics(band_sums, np.zeros(256), comparison.excluded, None)
    measured = staged.build_summary(origin, model, legend, areas, counts, statistics)
    summary = ChangeSummary(
        **{field.name: getattr(measured, field.name) for field in fields(MapSummary)},
        transitions=transitions,
        names=(before.name, after.name),
        dates=(before.date, after.date),
        threshold=comparison.threshold,
        notes=notes,
    )
    summary.write_matrix(staged.get_staged_path("matrix"))
    if "figure" in staged.files:
        from rsclass.viz.change_figure import ChangeFigure

        staged.draw_figure = ChangeFigure(summary, collectors).write
    if "report" in staged.files:
        staged.imagery = collectors[1].to_json(options, before=collectors[0])
    staged.write_summary(summary, legend)
    return summary
