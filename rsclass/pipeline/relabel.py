"""Write a corrected map from an existing map and its sidecars, without the imagery."""

import contextlib
import logging
import re
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.errors import ModelError, OptionError, SceneError, TableError
from rsclass.geo.area import PixelAreas
from rsclass.io.sidecars import get_sidecar_path
from rsclass.io.tables import Table
from rsclass.io.vector import list_vector_files
from rsclass.jit import Kernel
from rsclass.kmeans import CentreSearch
from rsclass.landcover.covers import Cover
from rsclass.landcover.edit import Correction, apply_edits, apply_votes
from rsclass.landcover.legend import Legend
from rsclass.maps.classmap import ClassMap
from rsclass.maps.legend_csv import parse_edited_classes, read_legend
from rsclass.maps.source_map import open_source_map
from rsclass.maps.summary import MapSummary, Origin
from rsclass.model import Model
from rsclass.options import Options, RunOptions, WriteOptions
from rsclass.pipeline.write import HISTORY_SEPARATOR, publish_map
from rsclass.util.parallel import map_in_threads
from rsclass.util.paths import StrPath
from rsclass.util.text import format_count, sanitise_text

if TYPE_CHECKING:
    from rsclass.pipeline.paint import Painting

log = logging.getLogger("rsclass")

_apply_lookup_table = Kernel("rsclass.geo.kernels", "apply_lookup_table")

# An integer as a spreadsheet formats it. Rounded forms, such as 1.2E+07, cannot be compared.
_FORMATTED_INTEGER = re.compile(r"(\d{1,3}(?:\W\d{3}){1,4}|\d{1,15})(?:[.,]0+)?")


class _Relabelling(NamedTuple):
    """A corrected model, and how it derives from the source map's model."""

    model: Model
    value_mapping: dict[int, int]  # source map value to new value
    history: tuple[str, ...] = ()  # a description of each correction
    input_files: tuple[StrPath, ...] = ()

    def apply_correction(
        self, correction: Correction, description: str, *input_files: StrPath
    ) -> "_Relabelling":
        return _Relabelling(
            self.model.remap_classes(correction.value_mapping, correction.legend),
            {old: correction.value_mapping[new] for old, new in self.value_mapping.items()},
            (*self.history, description),
            (*self.input_files, *input_files),
        )


def relabel_map(
    map_source: Any,
    output: StrPath,
    options: Options,
    legend: StrPath | None = None,
    reference: Any = None,
    field: str | None = None,
    crs: str | None = None,
    paint: StrPath | None = None,
) -> MapSummary:
    """Rename by an edited `legend` or by `reference` data, merge, `paint`, clean up and publish.

    `field` holds the class in `reference` or `paint`, and `crs` is for one that declares no CRS.
    """
    _validate_arguments(
        options, bool(legend), reference is not None, bool(paint), bool(field or crs)
    )
    stored = open_source_map(map_source)
    source, model = stored.class_map, stored.model
    relabelling = _Relabelling(model, {entry.value: entry.value for entry in model.legend})
    legend_table = painting = None
    if legend:
        table = read_legend(legend)
        relabelling = _apply_legend(relabelling, table, legend)
        legend_table = table if stored.has_legend_counts else None
    elif reference is not None:
        relabelling = _apply_reference(relabelling, source, reference, field, crs, options.run)
    else:
        _warn_unused_edits(model, stored.legend_path)
    if options.fit.merge:
        relabelling = _merge_by_cover(relabelling, source)
    if paint:
        from rsclass.pipeline.paint import read_painting

        painting = read_painting(paint, source.grid, relabelling.model.legend, field, crs)
        identity = {entry.value: entry.value for entry in painting.legend}
        relabelling = relabelling.apply_correction(
            Correction(identity, painting.legend),
            f"Painted from {Path(paint).name}",
            *list_vector_files(paint),
        )

    model, value_mapping = relabelling.model, relabelling.value_mapping
    origin, areas = _build_origin(source, relabelling.history), PixelAreas(source.grid)
    input_files = [*stored.files, *relabelling.input_files]
    with publish_map(output, input_files, options) as staged_map:
        stripes = _iter_remapped_stripes(
            source, areas, value_mapping, legend_table, painting, options.run
        )
        with contextlib.closing(stripes):
            counts = staged_map.write_map(stripes, origin, model, areas)
        if options.write.report:
            from rsclass.viz.report import read_report_imagery

            staged_map.imagery = read_report_imagery(
                get_sidecar_path(source.path, "report"), source.tags["RSCLASS_MODEL"], value_mapping
            )
        return staged_map.write_sidecars(
            origin, model, areas, counts, stored.statistics.remap_classes(value_mapping)
        )


def _validate_arguments(
    options: Options, has_legend: bool, has_reference: bool, has_paint: bool, has_field_or_crs: bool
) -> None:
    write = options.write
    if has_legend and has_reference:
        raise OptionError("--legend and --reference both name the classes. Use only one of them.")
    if has_paint and has_reference:
        raise OptionError("--paint and --reference need separate runs. Apply --reference first.")
    if has_field_or_crs and not (has_reference or has_paint):
        raise OptionError("--field and --crs require --reference or --paint.")
    if write.distance_map:
        raise OptionError("--distance-map needs the imagery. Pass it to classify.")
    has_write_options = write != WriteOptions(figure=write.figure, overwrite=write.overwrite)
    if not (has_write_options or has_legend or has_reference or has_paint or options.fit.merge):
        raise OptionError(
            "Expected --legend, --reference, --paint, --merge, --majority or --min-area."
        )


def _build_origin(source: ClassMap, new_history: tuple[str, ...]) -> Origin:
    history = filter(None, source.tags.get("RSCLASS_HISTORY", "").split(HISTORY_SEPARATOR))
    name = source.tags.get("RSCLASS_SCENE", source.path.stem)
    return Origin(name, source.grid, source.tags.get("RSCLASS_DATE"), (*history, *new_history))


def _iter_remapped_stripes(
    source: ClassMap,
    areas: PixelAreas,
    value_mapping: dict[int, int],
    legend_table: Table | None,
    painting: "Painting | None",
    run_options: RunOptions,
) -> Generator[np.ndarray, None, None]:
    """Yield the map with its new values. Validate `legend_table` in the same pass over the map."""
    lookup_table = np.zeros(256, np.uint8)
    lookup_table[list(value_mapping)] = list(value_mapping.values())

    def remap_stripe(window: Window) -> tuple[np.ndarray, np.ndarray | int, np.ndarray | int]:
        old_values = source.read(window)
        new_values = np.empty(old_values.shape, np.uint8)
        _apply_lookup_table(old_values.reshape(-1), lookup_table, new_values.reshape(-1))
        if np.count_nonzero(new_values) != np.count_nonzero(old_values):
            raise SceneError(
                f"{source.path}: it contains the value {old_values[new_values == 0].max()}, which "
                "is not in its legend. Use the unmodified map that rsclass wrote."
            )
        counts = 0 if legend_table is None else areas.measure_codes(window, old_values).pixels
        return new_values, counts, painting.paint_stripe(window, new_values) if painting else 0

    windows, pixel_counts = list(source.iter_windows()), np.zeros(256, np.int64)
    results = map_in_threads(remap_stripe, windows, run_options.thread_count, pending_per_thread=2)
    paint_counts = np.zeros(2, np.int64)
    for stripe_number, (stripe, stripe_counts, stripe_paint_counts) in enumerate(results, 1):
        pixel_counts += stripe_counts
        paint_counts += stripe_paint_counts
        # Before the last yield, because the consumer need not exhaust the generator.
        if legend_table is not None and stripe_number == len(windows):
            _validate_pixel_counts(legend_table, pixel_counts, source.path)
        if painting and stripe_number == len(windows):
            painting.log_pixel_counts(*paint_counts.tolist())
        yield stripe
        run_options.report_progress("Relabelling", stripe_number, len(windows))


def _validate_pixel_counts(table: Table, pixel_counts: np.ndarray, map_path: Path) -> None:
    """Reject another map's legend. Maps of equal k differ in pixel counts, but not in values."""
    if (column := table.find_column("pixels")) is None:
        return
    for row, value in enumerate(map(int, table.parse_numbers(table.require_column("value")))):
        if value and (match := _FORMATTED_INTEGER.fullmatch(table.rows[row][column])):
            count = int(re.sub(r"\D", "", match[1]))
            if count != pixel_counts[value]:
                raise table.make_row_error(
                    row,
                    f"class {value} has {count:,} pixels here and {pixel_counts[value]:,} in "
                    f"{map_path}, so this is another map's legend. Edit this map's legend, or "
                    "delete the pixels column if the two maps have the same classes.",
                )


def _apply_legend(relabelling: _Relabelling, table: Table, path: StrPath) -> _Relabelling:
    model = relabelling.model
    edited = parse_edited_classes(table, model.legend)
    if tuple(edited) == model.legend.classes:
        log.warning(f"{path} is the same as the map's legend. Check that your edits are saved.")
    correction = apply_edits(model.legend, edited, model.compute_class_fractions())
    return relabelling.apply_correction(correction, f"Legend edited in {Path(path).name}", path)


def _warn_unused_edits(model: Model, path: Path) -> None:
    with contextlib.suppress(TableError):
        if tuple(parse_edited_classes(read_legend(path), model.legend)) != model.legend.classes:
            log.warning(f"{path} has been edited, but is not used. Pass it as --legend.")


def _merge_by_cover(relabelling: _Relabelling, source: ClassMap) -> _Relabelling:
    model = relabelling.model
    if all(entry.cover == Cover.UNKNOWN for entry in model.legend):
        raise ModelError(
            f"{source.path}: no class has a cover, so --merge has nothing to merge by. "
            "Fill in the legend's cover column and pass it as --legend."
        )
    value_mapping = {entry.value: int(entry.cover) for entry in model.legend}
    correction = Correction(value_mapping, model.merge_by_cover().legend)
    return relabelling.apply_correction(correction, "Classes merged by cover")


def _apply_reference(
    relabelling: _Relabelling,
    source: ClassMap,
    reference_source: Any,
    field: str | None,
    crs: str | None,
    run_options: RunOptions,
) -> _Relabelling:
    from rsclass.accuracy.comparison import cross_tabulate, iter_samples
    from rsclass.accuracy.training import SceneKey, record_training_samples
    from rsclass.reference import open_reference

    model, legend = relabelling.model, relabelling.model.legend
    class_values = [entry.value for entry in legend]
    if painted := [c.name for c in legend if c.value not in model.clusters.class_values]:
        raise ModelError(
            f"{source.path}: {', '.join(painted)} has no cluster, so --reference cannot name it. "
            "Apply --reference before --paint."
        )
    if not model.projection and sorted(model.clusters.class_values) != class_values:
        raise ModelError(
            f"{source.path}: its {len(model.centres)} clusters are merged into {len(legend)} "
            "classes, so they cannot be named individually. Use the map from before the merge, "
            "or classify again with -k and without --merge."
        )
    reference = open_reference(reference_source, source.grid, field, crs)
    path = reference.path
    comparison = cross_tabulate(source, reference, run_options.thread_count, by_fold=True)
    table = comparison.table
    votes, names = table.counts[class_values], table.class_names
    if not votes.any():
        raise TableError(f"{path}: none of it falls on a class of {source.path}. Check the map.")
    nearest = _find_nearest_sampled_classes(model, votes.sum(axis=1) > 0)
    correction = apply_votes(legend, model.compute_class_fractions(), names, votes, nearest)

    samples = format_count(int(votes.sum()), "sample", "samples")
    skipped = f" Skipped: {counts}." if (counts := table.format_skip_counts()) else ""
    log.info(f"{samples} named {len(legend) - len(nearest)} of {len(legend)} clusters.{skipped}")
    _warn_unmatched_classes(legend, correction, list(nearest), names)
    description = f"Named by {samples} of {Path(path).name}"
    relabelling = relabelling.apply_correction(correction, description, *reference.files)

    new_values = np.zeros(256, np.uint8)
    new_values[class_values] = [correction.value_mapping[value] for value in class_values]
    held_out_values = np.zeros((len(comparison.fold_counts), 256), np.uint8)
    for fold, counts_in_fold in enumerate(comparison.fold_counts):
        held_out_values[fold, class_values] = _predict_values(
            model, names, votes - counts_in_fold[class_values], correction.legend
        )
    batches = (
        (pixel_indices, new_values[values], held_out_values[folds, values])
        for pixel_indices, values, folds in iter_samples(source, reference, comparison)
    )
    return relabelling._replace(
        model=record_training_samples(relabelling.model, SceneKey.from_map(source), batches)
    )


def _predict_values(
    model: Model, names: list[str], votes: np.ndarray, new_legend: Legend
) -> list[int]:
    """Return the value in `new_legend` of the name that `votes` give each class, or 0."""
    if not votes.any():
        return [0] * len(votes)
    nearest = _find_nearest_sampled_classes(model, votes.sum(axis=1) > 0)
    mapping, legend = apply_votes(
        model.legend, model.compute_class_fractions(), names, votes, nearest
    )
    values_by_name = {entry.name: entry.value for entry in new_legend}
    new_values = {entry.value: values_by_name.get(entry.name, 0) for entry in legend}
    return [new_values[mapping[entry.value]] for entry in model.legend]


def _find_nearest_sampled_classes(model: Model, is_sampled: np.ndarray) -> dict[int, int]:
    """Map the legend index of each class without samples to that of the nearest with samples."""
    if is_sampled.all():
        return {}
    # A class with several clusters is represented by their weighted mean.
    clusters = model.clusters
    is_member = np.equal.outer([entry.value for entry in model.legend], clusters.class_values)
    weights = is_member * (clusters.fractions + 1e-12)
    centres = (weights / weights.sum(axis=1, keepdims=True)) @ model.centres
    search = CentreSearch(centres[is_sampled], np.float32, metric=model.metric)
    nearest = search(np.ascontiguousarray(centres[~is_sampled].T, np.float32))[0]
    nearest_indices = np.flatnonzero(is_sampled)[nearest]
    return dict(zip(np.flatnonzero(~is_sampled).tolist(), nearest_indices.tolist()))


def _warn_unmatched_classes(
    legend: Legend, correction: Correction, unsampled_indices: list[int], reference_names: list[str]
) -> None:
    """Warn of clusters without samples, and of reference classes that name no cluster."""
    new_names = {entry.value: entry.name for entry in correction.legend}
    if unsampled := [legend.classes[index] for index in unsampled_indices]:
        renames = (
            f"{old.name} = {new_names[correction.value_mapping[old.value]]}" for old in unsampled
        )
        log.warning(
            f"No sample fell in {format_count(len(unsampled), 'cluster', 'clusters')}; each takes "
            f"the class of the nearest, with a low confidence: {', '.join(renames)}."
        )
    if unused := [
        name for name in reference_names if sanitise_text(name) not in new_names.values()
    ]:
        log.warning(
            f"Not on the new map, being the majority in no cluster: {', '.join(unused)}. "
            "Classify with a larger -k, or add samples."
        )
