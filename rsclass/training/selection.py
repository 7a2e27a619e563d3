"""Select the labelled pixels of reference data, in memory that does not depend on its area."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.accuracy.folds import assign_block_folds, assign_pixel_folds
from rsclass.errors import TableError
from rsclass.geo.area import PixelAreas
from rsclass.limits import MAX_TRAINING_FEATURES
from rsclass.options import RunOptions
from rsclass.reference import Reference
from rsclass.reference.classes import validate_class_count
from rsclass.reference.raster import RasterReference
from rsclass.reference.vector import VectorReference
from rsclass.util.parallel import map_in_threads

_WINDOW_SIZE = 512
_MAX_MAP_PIXELS = 16 << 20  # of a land-cover map, after which no more windows are read
_MAP_PIXELS_PER_CLASS = 6000  # more than are fitted, as some are cloud or contradicted
_MIN_INTERIOR_COUNT = 50  # a class with fewer interior pixels also uses those at its boundaries
_MAX_MARGIN = 32

# The scene's index and the pixel's position in it. Pixels of lower `priority` are used first: it
# is random from 0 to 1, plus 1 near another class of a land-cover map.
PIXEL_DTYPE = np.dtype(
    [(name, np.int32) for name in ("scene", "row", "col")]
    + [("label", np.int16), ("fold", np.int8), ("priority", np.float32)]
)


class Selection(NamedTuple):
    pixels: np.ndarray  # of PIXEL_DTYPE; `label` is an index into `codes`
    codes: list[float]  # see `Reference.resolve_classes`
    is_map: bool  # whether the labels cover the ground continuously
    feature_counts: Counter[int]  # the points and polygons that overlap a scene, by code
    conflict_count: int


class _WindowPixels(NamedTuple):
    pixels_by_code: dict[float, np.ndarray]
    labelled_count: int = 0
    # Pairs of adjacent pixels of two classes, minus pairs of a labelled and an unlabelled pixel.
    adjacency_balance: int = 0
    conflict_count: int = 0


def select_labelled_pixels(
    reference: Reference, scene_windows: Mapping[int, Window], size: int, seed: int, run: RunOptions
) -> Selection:
    """Select about `size` pixels at most, within `scene_windows` of the reference's grid."""
    polygons = reference.polygons if isinstance(reference, VectorReference) else ()
    if (feature_count := len(reference.points) + len(polygons)) > MAX_TRAINING_FEATURES:
        raise TableError(
            f"{reference.path}: it has {feature_count:,} points and polygons; --train takes at "
            f"most {MAX_TRAINING_FEATURES:,}. Use a subset, or rasterise them."
        )
    pixels_by_code, is_map, conflict_count = _scan_areas(reference, scene_windows, size, seed, run)
    points, point_labels = _select_points(reference, scene_windows, seed)
    codes, feature_counts = sorted(pixels_by_code), Counter(point_labels.tolist())
    if isinstance(reference, VectorReference):
        codes = list(range(len(reference.class_names)))
        feature_counts.update(reference.polygon_classes.tolist())
    for code, code_pixels in pixels_by_code.items():
        code_pixels["label"] = codes.index(code)
    pixels = np.concatenate([*pixels_by_code.values(), points])
    # The pixels of a polygon have its fold. The others are assigned by spatial block.
    needs_fold = pixels["fold"] < 0
    origins = np.zeros((max(scene_windows) + 1, 2), int)
    origins[list(scene_windows)] = [(w.row_off, w.col_off) for w in scene_windows.values()]
    positions = np.column_stack([pixels["row"], pixels["col"]]) + origins[pixels["scene"]]
    pixels["fold"][needs_fold] = assign_block_folds(positions[needs_fold])
    return Selection(pixels, codes, is_map, feature_counts, conflict_count)


def take_first_of_each_class(labels: np.ndarray, priorities: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` lowest `priorities` of each label."""
    order = np.lexsort([priorities, labels])
    ordered_labels = labels[order]
    return order[np.arange(len(order)) - ordered_labels.searchsorted(ordered_labels) < count]


def _select_points(
    reference: Reference, scene_windows: Mapping[int, Window], seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points' pixels in each scene, and the label of each point that is in any."""
    # Sorting makes the result independent of the order of the rows.
    table = np.column_stack([reference.points[:, ::-1], reference.point_classes])
    table = table[np.lexsort(table.T[::-1])]
    is_duplicate = np.append(False, (table[1:] == table[:-1]).all(axis=1))[: len(table)]
    (rows, cols, labels), is_used, parts = table.T, np.zeros(len(table), bool), []
    for scene_index, window in scene_windows.items():
        left, top, width, height = window.flatten()
        indices = np.arange(*rows.searchsorted([top, top + height]))
        is_inside = (cols[indices] >= left) & (cols[indices] < left + width)
        indices = indices[is_inside & (labels[indices] >= 0)]
        is_used[indices] = True
        indices = indices[~is_duplicate[indices]]
        part = np.empty(len(indices), PIXEL_DTYPE)
        part["scene"], part["label"], part["fold"] = scene_index, labels[indices], -1
        part["row"], part["col"] = rows[indices] - top, cols[indices] - left
        parts.append(part)
    points = np.concatenate(parts)
    # A point is a deliberate observation, so it precedes the many pixels of a polygon.
    points["priority"] = np.random.default_rng(seed).random(len(points)) - 1
    return points, labels[is_used]


def _scan_areas(
    reference: Reference, scene_windows: Mapping[int, Window], size: int, seed: int, run: RunOptions
) -> tuple[dict[float, np.ndarray], bool, int]:
    """Return the selected pixels of each code, whether they are a map, and the conflict count."""
    if isinstance(reference, VectorReference) and not len(reference.polygons):
        return {}, False, 0
    tasks = [
        (scene_index, top, left)
        for scene_index, window in scene_windows.items()
        for top in range(0, window.height, _WINDOW_SIZE)
        for left in range(0, window.width, _WINDOW_SIZE)
    ]
    tasks = [tasks[index] for index in np.random.default_rng(seed).permutation(len(tasks))]
    margin = _compute_margin(reference)

    def read_window(task: tuple[int, int, int]) -> _WindowPixels:
        return _read_window(reference, scene_windows[task[0]], task, margin, seed)

    chunks: dict[float, list[np.ndarray]] = {}
    labelled_count = balance = conflict_count = pending_count = 0

    def reduce_chunks() -> None:
        quota = _compute_quota([sum(map(len, parts)) for parts in chunks.values()], size)
        for code, parts in chunks.items():
            chunks[code] = [_take_first(np.concatenate(parts), quota, balance >= 0)]

    for done_count, result in enumerate(map_in_threads(read_window, tasks, run.thread_count, 2), 1):
        labelled_count += result.labelled_count
        balance += result.adjacency_balance
        conflict_count += result.conflict_count
        pending_count += result.labelled_count
        for code, pixels in result.pixels_by_code.items():
            chunks.setdefault(code, []).append(pixels)
        validate_class_count(reference.path, len(chunks))
        run.report_progress("Reading labels", done_count, len(tasks))
        if balance >= 0 and labelled_count > _MAX_MAP_PIXELS:
            break
        if pending_count > size:
            reduce_chunks()
            pending_count = 0
    reduce_chunks()
    selected = {code: parts[0] for code, parts in chunks.items()}
    for code, pixels in selected.items():
        is_interior = pixels["priority"] < 1
        if balance < 0:
            pixels["priority"] %= 1
        elif is_interior.sum() >= _MIN_INTERIOR_COUNT:
            selected[code] = pixels[is_interior]
    return selected, balance >= 0 and labelled_count > 0, conflict_count


def _compute_quota(class_sizes: list[int], total: int) -> int:
    """Return the largest size to which the classes can be truncated to sum to `total` at most."""
    for index, class_size in enumerate(sorted(class_sizes)):
        if class_size > (quota := total // (len(class_sizes) - index)):
            return quota
        total -= class_size
    return max(class_sizes, default=0)


def _take_first(pixels: np.ndarray, count: int, is_map: bool) -> np.ndarray:
    count = min(count, _MAP_PIXELS_PER_CLASS) if is_map else count
    if len(pixels) <= count:
        return pixels
    return pixels[np.argpartition(pixels["priority"] % (2 if is_map else 1), count)[:count]]


def _compute_margin(reference: Reference) -> int:
    """Return the width in pixels of a patch's boundary: half a cell of a coarser raster."""
    ratio = 1.0
    if isinstance(reference, RasterReference):
        cell, pixel = (PixelAreas(g).pixel_size for g in (reference.raster.grid, reference.grid))
        ratio = cell / pixel if cell and pixel else 1
    return min(max(math.floor(ratio / 2 + 0.1), 1), _MAX_MARGIN)


def _read_window(
    reference: Reference, scene_window: Window, task: tuple[int, int, int], margin: int, seed: int
) -> _WindowPixels:
    from scipy.ndimage import maximum_filter, minimum_filter

    scene_index, top, left = task
    height = min(_WINDOW_SIZE, scene_window.height - top)
    width = min(_WINDOW_SIZE, scene_window.width - left)
    window = Window(scene_window.col_off + left, scene_window.row_off + top, width, height)
    if (labelled := reference.read_stripe(window)) is None:
        return _WindowPixels({})
    # 0 is unlabelled, and any other number is 1 + the index of a code.
    numbers_by_index = np.array(
        [0 if code is None else index for index, code in enumerate(labelled.codes, 1)], np.uint16
    )
    numbers = np.zeros((height, width), np.uint16)
    col_offset = labelled.window.col_off - window.col_off
    labelled_columns = np.s_[:, col_offset : col_offset + labelled.window.width]
    numbers[labelled_columns][labelled.mask] = numbers_by_index[labelled.code_indices]
    rows, cols = numbers.nonzero()
    if not len(rows):
        return _WindowPixels({}, conflict_count=labelled.conflict_count)
    balance = 0
    for first, second in (numbers[1:], numbers[:-1]), (numbers[:, 1:], numbers[:, :-1]):
        differs = first != second
        balance += 2 * int(np.count_nonzero(differs & (np.minimum(first, second) > 0)))
        balance -= int(np.count_nonzero(differs))
    side = 2 * margin + 1
    is_boundary = minimum_filter(numbers, side) != maximum_filter(numbers, side)
    pixels = np.empty(len(rows), PIXEL_DTYPE)
    pixels["scene"], pixels["fold"] = scene_index, -1
    pixels["row"], pixels["col"] = rows + top, cols + left
    random = np.random.default_rng([seed, *task]).random(len(rows)) * 0.9999
    pixels["priority"] = random + is_boundary[rows, cols]
    if isinstance(reference, VectorReference):
        pixels["fold"] = assign_pixel_folds(reference, window)[rows, cols]
    pixel_numbers = numbers[rows, cols]
    pixels_by_code = {
        code: pixels.compress(pixel_numbers == index + 1)
        for index in np.flatnonzero(np.bincount(pixel_numbers)[1:]).tolist()
        if (code := labelled.codes[index]) is not None
    }
    return _WindowPixels(pixels_by_code, len(rows), balance, labelled.conflict_count)
