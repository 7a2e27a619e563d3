"""Compare a map with reference data, pixel by pixel."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.accuracy.folds import FOLD_COUNT, assign_pixel_folds, assign_point_folds
from rsclass.accuracy.training import NO_CLASS, TrainingSamples
from rsclass.errors import TableError
from rsclass.geo.grid import MAP_TILE_SIZE
from rsclass.maps.classmap import ClassMap
from rsclass.maps.crosstab import CrossTable, count_pairs
from rsclass.reference import Reference
from rsclass.reference.classes import validate_class_count
from rsclass.util.parallel import map_in_threads

_VALUE_COUNT = NO_CLASS + 1


class Comparison(NamedTuple):
    """The sample counts, and the map's class at each of the reference's points."""

    table: CrossTable
    fold_counts: np.ndarray  # shape (folds, map values, classes); sums to `table.counts`
    point_values: np.ndarray
    point_predictions: np.ndarray  # `point_values`, cross-validated at training samples
    point_folds: np.ndarray
    training_count: int


def cross_tabulate(
    class_map: ClassMap,
    reference: Reference,
    thread_count: int,
    training: TrainingSamples | None = None,
    by_fold: bool = False,
) -> Comparison:
    """Count each pair of map value and reference class. Raise TableError if there is none.

    Pixels of `training` count with their cross-validated class. Without `by_fold`, all samples
    are in one fold.
    """
    fold_count, width = FOLD_COUNT if by_fold else 1, class_map.grid.width
    shape = (fold_count, _VALUE_COUNT)

    def count_stripe(stripe: Window) -> tuple[dict[float, np.ndarray], int, int]:
        if (pixels := reference.read_stripe(stripe)) is None:
            return {}, 0, 0
        values, training_count = class_map.read(pixels.window)[pixels.mask], 0
        if training:
            has_code = np.array([code is not None for code in pixels.codes], bool)
            values, training_count = training.substitute_predictions(
                _compute_pixel_indices(pixels.window, width)[pixels.mask],
                values * has_code[pixels.code_indices],
            )
        if by_fold:
            folds = assign_pixel_folds(reference, pixels.window)[pixels.mask]
            values = folds.astype(np.uint16) * _VALUE_COUNT + values
        histograms = count_pairs(
            values, pixels.code_indices, len(pixels.codes), fold_count * _VALUE_COUNT
        ).T
        histograms_by_code = {
            code: histogram.reshape(shape)
            for code, histogram in zip(pixels.codes, histograms)
            if code is not None and histogram.any()
        }
        return histograms_by_code, pixels.conflict_count, training_count

    histograms_by_code: dict[float, np.ndarray] = defaultdict(lambda: np.zeros(shape, np.int64))
    conflict_count = training_count = 0
    for stripe_histograms, stripe_conflict_count, stripe_training_count in map_in_threads(
        count_stripe, class_map.iter_windows(), thread_count, pending_per_thread=2
    ):
        conflict_count += stripe_conflict_count
        training_count += stripe_training_count
        for code, histogram in stripe_histograms.items():
            histograms_by_code[code] += histogram
        validate_class_count(reference.path, len(histograms_by_code))
    class_names, class_indices = reference.resolve_classes(list(histograms_by_code))
    fold_counts = np.zeros((*shape, len(class_names)), np.int64)
    for class_index, histogram in zip(class_indices, histograms_by_code.values()):
        fold_counts[:, :, class_index] += histogram

    point_values = _read_point_values(class_map, reference.points, thread_count)
    is_labelled, is_inside = reference.point_classes >= 0, reference.points[:, 0] >= 0
    is_sample = is_labelled & is_inside
    predictions = point_values.astype(np.uint16)
    if training:
        predictions[is_sample], point_training_count = training.substitute_predictions(
            reference.points[is_sample] @ (1, width), point_values[is_sample]
        )
        training_count += point_training_count
    point_folds = assign_point_folds(reference) if by_fold else np.zeros(len(point_values), int)
    cells = (point_folds[is_sample], predictions[is_sample], reference.point_classes[is_sample])
    np.add.at(fold_counts, cells, 1)
    nodata_count = int(fold_counts[:, 0].sum())
    fold_counts[:, 0] = 0
    counts = fold_counts.sum(axis=0)
    table = CrossTable(
        class_names,
        counts,
        outside_count=reference.outside_polygon_count + int((is_labelled & ~is_inside).sum()),
        nodata_count=nodata_count,
        unlabelled_count=reference.unlabelled_count,
        conflict_count=conflict_count,
    )
    if not counts.any():
        remedy = "It declares no CRS: set --crs." if reference.accepts_crs else "Check its CRS."
        raise TableError(
            f"{reference.path}: none of it falls on mapped pixels of {class_map.path} "
            f"({table.format_skip_counts() or 'they do not overlap'}). {remedy}"
        )
    return Comparison(table, fold_counts, point_values, predictions, point_folds, training_count)


def iter_samples(
    class_map: ClassMap, reference: Reference, comparison: Comparison
) -> Iterator[np.ndarray]:
    """Yield, for each stripe, the samples' row-major pixel indices, map values and folds."""
    width, rows = class_map.grid.width, reference.points[:, 1]
    points = np.array(
        [reference.points @ (1, width), comparison.point_values, comparison.point_folds]
    )
    for stripe in class_map.iter_windows():
        in_stripe = (rows >= stripe.row_off) & (rows < stripe.row_off + stripe.height)
        samples = points[:, in_stripe & (reference.point_classes >= 0)]
        if pixels := reference.read_stripe(stripe):
            has_code = np.array([code is not None for code in pixels.codes], bool)
            layers = (
                _compute_pixel_indices(pixels.window, width),
                class_map.read(pixels.window),
                assign_pixel_folds(reference, pixels.window),
            )
            is_labelled = has_code[pixels.code_indices]
            samples = np.hstack([samples, [layer[pixels.mask][is_labelled] for layer in layers]])
        yield samples[:, samples[1] > 0]


def _compute_pixel_indices(window: Window, grid_width: int) -> np.ndarray:
    rows = window.row_off + np.arange(window.height)
    return rows[:, None] * grid_width + window.col_off + np.arange(window.width)


def _read_point_values(class_map: ClassMap, points: np.ndarray, thread_count: int) -> np.ndarray:
    """Return the map value at each (column, row) point, or 0 for (-1, -1)."""
    columns, rows = points.T
    stripe_indices = rows // MAP_TILE_SIZE
    values = np.zeros(len(points), np.uint8)

    def read_stripe_points(stripe_index: int) -> None:
        indices = np.flatnonzero(stripe_indices == stripe_index)
        left, top = int(columns[indices].min()), stripe_index * MAP_TILE_SIZE
        right, bottom = int(columns[indices].max()) + 1, int(rows[indices].max()) + 1
        pixels = class_map.read(Window(left, top, right - left, bottom - top))
        values[indices] = pixels[rows[indices] - top, columns[indices] - left]

    occupied_stripes = np.unique(stripe_indices[rows >= 0]).tolist()
    list(map_in_threads(read_stripe_points, occupied_stripes, thread_count))
    return values
