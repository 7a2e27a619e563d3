"""Measure a map's accuracy against reference data."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.accuracy.areas import ScoredPoints, estimate_areas
from rsclass.accuracy.assessment import Assessment
from rsclass.accuracy.comparison import Comparison, cross_tabulate
from rsclass.accuracy.crosswalk import read_crosswalk
from rsclass.accuracy.matching import METHODS, Matching, match_classes
from rsclass.accuracy.metrics import compute_class_accuracies, compute_kappa
from rsclass.accuracy.report import REPORT_SUFFIXES, AssessmentReport, write_report
from rsclass.accuracy.training import SceneKey, find_mosaic_training_samples, find_training_samples
from rsclass.errors import ModelError, OptionError, TableError
from rsclass.io.sidecars import list_sidecar_paths
from rsclass.kmeans.scores import compute_partition_scores
from rsclass.maps.classmap import ClassMap, open_map
from rsclass.model import Model
from rsclass.options import RunOptions
from rsclass.reference import Reference, open_reference
from rsclass.reference.design import DESIGNS, resolve_design
from rsclass.util.atomic import publish_file
from rsclass.util.paths import StrPath
from rsclass.util.text import sanitise_text

__all__ = ["Assessment", "assess_map"]

log = logging.getLogger("rsclass")


def assess_map(
    map_source: Any,
    reference_source: Any,
    field: str | None = None,
    *,
    crs: str | None = None,
    design: str | None = None,
    match: StrPath | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
) -> Assessment:
    """Compare a map with a raster, polygons, points or a table of coordinates.

    `design` declares the points a "stratified" or "random" sample, and adds area estimates.
    `match` is a crosswalk table, and `output` an HTML or CSV report to write.
    """
    if design not in (None, *DESIGNS):
        raise OptionError(f"--design is {design!r}; expected {' or '.join(DESIGNS)}.")
    if output and Path(output).suffix.lower() not in REPORT_SUFFIXES:
        raise OptionError(f"output={output}: expected a report with the suffix .html or .csv.")
    class_map, thread_count = open_map(map_source), RunOptions(jobs).thread_count
    reference = open_reference(reference_source, class_map.grid, field, crs)
    if design and not reference.has_only_points:
        raise OptionError(f"--design needs a sample of points, and {reference.path} is not one.")
    if not output:
        return _score_map(class_map, reference, design, match, thread_count)
    input_files: list[StrPath] = [*class_map.files, *reference.files, *filter(None, [match])]
    input_files += list_sidecar_paths(class_map.path)
    with publish_file(output, input_files, overwrite) as staged_path:
        result = _score_map(class_map, reference, design, match, thread_count)
        names = (sanitise_text(Path(path).name) for path in (class_map.path, reference.path))
        write_report(staged_path, result, *names)
    return result


def _score_map(
    class_map: ClassMap,
    reference: Reference,
    requested_design: str | None,
    crosswalk_path: StrPath | None,
    thread_count: int,
) -> Assessment:
    model = _load_optional_model(class_map)
    training = find_training_samples(model, SceneKey.from_map(class_map)) if model else None
    batch_model_path = class_map.path.with_name("model.json")
    if class_map.path.match("mosaic*.vrt") and batch_model_path.is_file():
        training = find_mosaic_training_samples(Model.load(batch_model_path), class_map)
    comparison = cross_tabulate(class_map, reference, thread_count, training)
    table, design = comparison.table, None
    if reference.has_only_points:
        design = resolve_design(reference, comparison.point_values, requested_design)

    values = {*np.flatnonzero(table.counts[:256].any(axis=1)), *comparison.point_values}
    map_names = {
        value: class_map.names.get(value, f"Class {value}")
        for value in range(1, 256)
        if value in values or value in class_map.names
    }
    matching = match_classes(
        map_names,
        table.class_names,
        {entry.value: entry.cover for entry in model.legend} if model else {},
        read_crosswalk(crosswalk_path, map_names, table.class_names) if crosswalk_path else (),
    )
    map_indices = matching.apply_majority(table.counts)
    majority_values = np.flatnonzero(map_indices != matching.map_indices).tolist()
    methods = matching.methods | dict.fromkeys(majority_values, "majority")
    has_majority_matches = bool(majority_values)
    if has_majority_matches:
        comparison = cross_tabulate(class_map, reference, thread_count, training, by_fold=True)
    matrix, mapped_classes = _score_folds(comparison, matching)

    unobserved_count = int(table.counts.sum() - matrix.sum())
    if not matrix.any():
        raise TableError(
            f"{reference.path}: no sample is on observed ground; all {unobserved_count:,} are on "
            f"cloud or shadow in {class_map.path}. Assess a map of a clearer scene."
        )
    skipped = [table.format_skip_counts()]
    if unobserved_count:
        skipped.append(f"{unobserved_count:,} unobserved (on cloud or shadow)")
    if any(skipped):
        log.info(f"Skipped: {', '.join(filter(None, skipped))}.")

    # A map class without a counterpart is listed only if it has samples.
    is_listed = matrix.sum(axis=1) > 0
    is_listed[matching.reference_indices] = True
    class_names = [name for name, listed in zip(matching.class_names, is_listed) if listed]
    matrix = matrix[np.ix_(is_listed, is_listed)]
    estimates = bounds = None
    if design:
        listed_indices = np.append(np.where(is_listed, is_listed.cumsum() - 1, len(matrix)), -1)
        reference_classes = np.append(matching.reference_indices, -1)[reference.point_classes]
        points = ScoredPoints(
            class_names, comparison.point_values, listed_indices[mapped_classes], reference_classes
        )
        estimates, bounds = estimate_areas(design, class_map, points, thread_count)
    used_methods = {methods[value] for value in map_names if table.counts[value].any()}
    return AssessmentReport(
        samples=int(matrix.sum()),
        skipped=table.serialise_skip_counts() | {"unobserved": unobserved_count},
        matched_by=" and ".join(method for method in METHODS if method in used_methods) or "name",
        matches=[
            {
                "value": value,
                "name": name,
                "reference": (
                    matching.class_names[map_indices[value]] if methods[value] in METHODS else None
                ),
                "by": methods[value],
                "samples": int(table.counts[value].sum()),
            }
            for value, name in map_names.items()
        ],
        classes=class_names,
        confusion_matrix=matrix.tolist(),
        overall_accuracy=float(matrix.trace() / matrix.sum()),
        kappa=compute_kappa(matrix),
        users_accuracy=dict(zip(class_names, compute_class_accuracies(matrix))),
        producers_accuracy=dict(zip(class_names, compute_class_accuracies(matrix.T))),
        estimates=estimates,
        bounds=bounds,
        design=design.name if design else None,
        training_samples=comparison.training_count,
        cross_validated=has_majority_matches or comparison.training_count > 0,
        **compute_partition_scores(table.counts[map_indices >= 0]),
    )


def _load_optional_model(class_map: ClassMap) -> Model | None:
    """Return the map's model, or None for a map of another program or one without its sidecar."""
    if "RSCLASS_MODEL" not in class_map.tags:
        return None
    try:
        return class_map.load_model()
    except ModelError as error:
        log.warning(f"{error} Without it, samples that trained the map cannot be recognised.")
        return None


def _score_folds(comparison: Comparison, matching: Matching) -> tuple[np.ndarray, np.ndarray]:
    """Return the confusion matrix, and the mapped class of each point (-1 if unobserved).

    Each fold is scored by the majority matches of the other folds.
    """
    matrix = np.zeros((len(matching.class_names),) * 2, np.int64)
    fold_indices = []
    for counts in comparison.fold_counts:
        indices = matching.apply_majority(comparison.table.counts - counts)
        is_observed = indices >= 0
        cells = (indices[is_observed, None], matching.reference_indices)
        np.add.at(matrix, cells, counts[is_observed])
        fold_indices.append(indices)
    return matrix, np.array(fold_indices)[comparison.point_folds, comparison.point_predictions]
