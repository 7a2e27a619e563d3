"""Draw one sample from one or more scenes, each weighted by its valid area."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.bands.band import Band
from rsclass.features.context import NO_CONTEXT, Context
from rsclass.geo.area import PixelAreas
from rsclass.options import RunOptions
from rsclass.sampling.cells import (
    CELL_PIXEL_COUNT,
    CELL_SIZE,
    Cells,
    SelectedPixels,
    list_cells_in_sampling_order,
    select_pixels,
)
from rsclass.sampling.neighbours import compute_stride, gather_neighbours
from rsclass.sampling.sample import Sample
from rsclass.scene import Block, Scene, Status
from rsclass.scene.base import get_tile_shape
from rsclass.scene.tiles import get_group_size, limit_thread_count
from rsclass.util.parallel import map_groups_in_threads

# A function like the built-in `map`: it may run in parallel, but yields results in order.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_MIN_TARGET_CELL_COUNT = 256
_MAX_MULTI_SCENE_CELL_COUNT = 1024
# Some selected pixels are nodata or cloud. Selecting too few would require a second read.
_OVERSAMPLING, _OVERSAMPLING_WITH_CLOUD_MASK = 1.25, 1.75
_MAX_WINDOW_BYTES = 64 << 20


class Neighbourhoods(NamedTuple):
    """The spatial data to record for the first pixels of a sample."""

    pixel_count: int
    has_context: bool = False  # in addition to the neighbours
    mean_band_count: int | None = None  # see `Context.from_bands`


DEFAULT_NEIGHBOURHOODS = Neighbourhoods(8_000)


class _SamplingTask(NamedTuple):
    """One window of complete cells to read, and the pixels to select from it."""

    scene: Scene
    window: Window
    cells: Cells
    rank_range: range
    neighbourhood_rank_range: range
    stride: int
    context: Context
    context_radius: int
    seed: int


class _SampledPixels(NamedTuple):
    """Valid selected pixels. Each array has one row per pixel."""

    cell_numbers: np.ndarray
    ranks: np.ndarray
    coordinates: np.ndarray  # (pixels, 2): the row and column in the scene
    values: np.ndarray  # (pixels, bands)


class _SampledNeighbourhoods(NamedTuple):
    """The spatial data of valid selected pixels. Each array has one row per pixel."""

    cell_numbers: np.ndarray
    ranks: np.ndarray
    neighbours: np.ndarray
    context_values: np.ndarray


class _SamplingResult(NamedTuple):
    valid_counts: list[int]  # of pixels, for each cell of the task
    incomplete_counts: list[int]
    pixels: _SampledPixels | None = None
    neighbourhoods: Sequence[_SampledNeighbourhoods] = ()


class DrawnSample(NamedTuple):
    sample: Sample | None  # None if no pixel is valid
    incomplete_fraction: float  # of the pixels with any data, those that lack some band
    incomplete_cells: Cells  # the cells that contain such pixels


def draw_sample(
    scenes: Sequence[Scene],
    size: int,
    seed: int,
    run: RunOptions,
    mapper: Mapper | None = None,
    neighbourhoods: Neighbourhoods = DEFAULT_NEIGHBOURHOODS,
) -> DrawnSample:
    """Draw up to `size` pixels from scenes that have the same bands.

    `mapper` runs the reads. The default uses threads.
    """
    return _Sampler(scenes, size, seed, run, mapper, neighbourhoods).draw()


class _Sampler:
    """The state of one draw. A sampling rate is the fraction of a cell's pixels to select.

    Rates are pairs: one for the pixels, and a lower one for their neighbourhoods.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        size: int,
        seed: int,
        run: RunOptions,
        mapper: Mapper | None,
        neighbourhoods: Neighbourhoods,
    ) -> None:
        self.neighbourhoods = neighbourhoods
        self.scenes, self.size, self.seed, self.run = scenes, size, seed, run
        self.mapper = mapper or self._map_in_threads
        self.cells = list_cells_in_sampling_order([scene.grid for scene in scenes], seed)
        self.cell_count = len(self.cells.number)
        self.valid_counts, self.incomplete_counts = np.zeros((2, self.cell_count), np.int64)
        pixel_areas = [PixelAreas(scene.grid).median_area or math.nan for scene in scenes]
        mean_pixel_area = sum(pixel_areas) / len(pixel_areas)
        self.pixel_size = None if math.isnan(mean_pixel_area) else math.sqrt(mean_pixel_area)
        self.pixel_sizes = [None if math.isnan(area) else area**0.5 for area in pixel_areas]
        self.context = NO_CONTEXT
        if neighbourhoods.has_context:
            self.context = Context.from_bands(
                scenes[0].bands, self.pixel_size, neighbourhoods.mean_band_count
            )
        self.scene_weights = np.nan_to_num(np.divide(pixel_areas, np.max(pixel_areas)), nan=1)
        self.chunks: list[_SampledPixels] = []
        self.neighbourhood_chunks: list[_SampledNeighbourhoods] = []

    def draw(self) -> DrawnSample:
        """Read cells until enough contain data, then read them again if the sample is too small."""
        target_count = max(_MIN_TARGET_CELL_COUNT, 2 * self.size // CELL_PIXEL_COUNT)
        if len(self.scenes) > 1:
            target_count = max(target_count, min(_MAX_MULTI_SCENE_CELL_COUNT, self.cell_count // 8))
        pixel_count = sum(scene.grid.pixel_count for scene in self.scenes)
        factor = _OVERSAMPLING_WITH_CLOUD_MASK if self.scenes[0].is_cloud_masked else _OVERSAMPLING
        sizes = np.array([self.size, min(self.size, self.neighbourhoods.pixel_count)])
        rates = factor * sizes / min(target_count * CELL_PIXEL_COUNT, pixel_count)

        read_count = nonempty_count = 0
        while read_count < self.cell_count and nonempty_count < 0.95 * target_count:
            reads_per_nonempty_cell = max(1, min(4, read_count / max(nonempty_count, 1)))
            end = read_count + math.ceil((target_count - nonempty_count) * reads_per_nonempty_cell)
            self._read_cells(self.cells.take(slice(read_count, end)), np.zeros(2), rates)
            read_count, nonempty_count = end, int(np.count_nonzero(self.valid_counts))

        valid_count, incomplete_count = self.valid_counts.sum(), self.incomplete_counts.sum()
        counts = [
            sum(len(chunk.ranks) for chunk in chunks)
            for chunks in (self.chunks, self.neighbourhood_chunks)
        ]
        # Half of the requested neighbourhoods suffice, which usually avoids a second read.
        if (counts < np.minimum(sizes * (1, 0.5), valid_count)).any():
            weighted_count = self.valid_counts @ self.scene_weights[self.cells.scene]
            higher_rates = 1.1 * np.maximum(sizes / weighted_count, rates)
            self._read_cells(self.cells.take(self.valid_counts > 0), rates, higher_rates)
        return DrawnSample(
            self._build_sample() if nonempty_count else None,
            incomplete_count / max(1, incomplete_count + valid_count),
            self.cells.take(self.incomplete_counts > 0),
        )

    def _read_cells(self, cells: Cells, old_rates: np.ndarray, new_rates: np.ndarray) -> None:
        """Add the pixels of `cells` that `new_rates` select and `old_rates` did not."""
        tasks = list(self._plan_tasks(cells, old_rates, new_rates))
        results = self.mapper(_run_task, tasks)
        for done_count, (task, result) in enumerate(zip(tasks, results), 1):
            if not old_rates.any():  # count each cell on its first read only
                self.valid_counts[task.cells.number] += result.valid_counts
                self.incomplete_counts[task.cells.number] += result.incomplete_counts
            if result.pixels:
                self.chunks.append(result.pixels)
            self.neighbourhood_chunks += result.neighbourhoods
            self.run.report_progress("Sampling", done_count, len(tasks))

    def _map_in_threads(self, function: Callable[[Any], Any], tasks: Any) -> Iterable[Any]:
        sizes = (task.window.height * task.window.width * task.scene.pixel_bytes for task in tasks)
        thread_count = limit_thread_count(self.run.thread_count, max(sizes, default=1))
        group_size = get_group_size(len(tasks), thread_count)
        return map_groups_in_threads(
            function, tasks, thread_count, group_size, pending_per_thread=16
        )

    def _plan_tasks(
        self, cells: Cells, old_rates: np.ndarray, new_rates: np.ndarray
    ) -> Iterator[_SamplingTask]:
        """Yield a task for each window that contains any of `cells`."""
        shapes = {
            i: get_window_shape(self.scenes[i], self.run.tile_size)
            for i in set(cells.scene.tolist())
        }
        cells_by_window = defaultdict(list)
        for cell_index, (scene_index, top, left) in enumerate(cells.list_origins()):
            rows, cols = shapes[scene_index]
            cells_by_window[scene_index, top - top % rows, left - left % cols].append(cell_index)
        stride = compute_stride(self.pixel_size)
        for (scene_index, row, col), cell_indices in sorted(cells_by_window.items()):
            scene, weight = self.scenes[scene_index], self.scene_weights[scene_index]
            rank_range, neighbourhood_rank_range = (
                range(*(math.ceil(CELL_PIXEL_COUNT * min(1, rate * weight)) for rate in limits))
                for limits in zip(old_rates, new_rates)
            )
            window = scene.grid.get_window(row, col, *shapes[scene_index])
            yield _SamplingTask(
                scene,
                window,
                cells.take(cell_indices),
                rank_range,
                neighbourhood_rank_range,
                stride,
                self.context,
                self.context.compute_radius(self.pixel_sizes[scene_index]),
                self.seed,
            )

    def _build_sample(self) -> Sample:
        """Sort the pixels by rank and then by cell, so that any prefix is an unbiased subsample."""
        pixels = _SampledPixels(*map(np.concatenate, zip(*self.chunks)))
        spatial = _SampledNeighbourhoods(*map(np.concatenate, zip(*self.neighbourhood_chunks)))
        self.chunks.clear()
        self.neighbourhood_chunks.clear()
        keys, spatial_keys = self._compute_sort_keys(pixels), self._compute_sort_keys(spatial)
        order = keys.argsort()[: self.size]
        spatial_order = spatial_keys.argsort()[: min(self.size, self.neighbourhoods.pixel_count)]
        # Scenes with different weights reach their last neighbourhood at slightly different keys.
        is_aligned = spatial_keys[spatial_order] == keys[order[: len(spatial_order)]]
        spatial_order = spatial_order[np.logical_and.accumulate(is_aligned)]
        scene_indices = self.cells.scene[pixels.cell_numbers[order], None]
        return Sample(
            self.scenes[0].bands,
            np.ascontiguousarray(pixels.values.take(order, axis=0).T),
            spatial.neighbours.take(spatial_order, axis=0),
            np.hstack([scene_indices, pixels.coordinates.take(order, axis=0)], dtype=np.int32),
            self.pixel_size,
            all(scene.is_cloud_masked for scene in self.scenes),
            context=self.context,
            context_values=spatial.context_values.take(spatial_order, axis=0),
        )

    def _compute_sort_keys(self, pixels: _SampledPixels | _SampledNeighbourhoods) -> np.ndarray:
        weights = self.scene_weights[self.cells.scene[pixels.cell_numbers]]
        return (pixels.ranks / weights).astype(np.int64) * self.cell_count + pixels.cell_numbers


def get_window_shape(scene: Scene, tile_size: int | None) -> tuple[int, int]:
    """Return the tile shape, rounded up to complete cells."""
    rows, cols = (math.ceil(side / CELL_SIZE) for side in get_tile_shape(scene, tile_size))
    if rows == 1:  # a strip may have grown far beyond the size of a tile
        cols = min(cols, max(1, _MAX_WINDOW_BYTES // (CELL_PIXEL_COUNT * scene.pixel_bytes)))
    return rows * CELL_SIZE, cols * CELL_SIZE


def _run_task(task: _SamplingTask) -> _SamplingResult:
    scene, window, cells = task.scene, task.window, task.cells
    block = scene.read(window)
    valid_counts, incomplete_counts, neighbourhoods = [], [], []
    for index, (_, top, left) in enumerate(cells.list_origins()):
        cell_window = scene.grid.get_window(top, left, CELL_SIZE, CELL_SIZE)
        row, col = top - window.row_off, left - window.col_off
        cell = Block(*(array[..., row : row + CELL_SIZE, col : col + CELL_SIZE] for array in block))
        invalid_count = int(np.count_nonzero(cell.status))
        valid_counts.append(cell.status.size - invalid_count)
        incomplete_counts.append(
            int(np.count_nonzero(cell.status == Status.INCOMPLETE.value)) if invalid_count else 0
        )
        if valid_counts[-1]:
            rank_range = task.neighbourhood_rank_range
            selected = select_pixels(cell_window, cells.take([index]), rank_range, task.seed)
            neighbourhoods.append(_gather_neighbourhoods(task, cell, selected))
    if not any(valid_counts):
        return _SamplingResult(valid_counts, incomplete_counts)
    nonempty_cells = cells.take(np.flatnonzero(valid_counts))
    selected = select_pixels(window, nonempty_cells, task.rank_range, task.seed)
    cell_numbers, ranks, rows, cols = _select_valid(selected, block)
    coordinates = np.stack([rows + window.row_off, cols + window.col_off], axis=1, dtype=np.int32)
    values = block.values.reshape(len(scene.bands), -1).take(rows * window.width + cols, axis=1)
    values = apply_scale(values.T, scene.bands)
    values = values.astype(np.result_type(scene.dtype, np.float32), order="C")
    pixels = _SampledPixels(cell_numbers, ranks, coordinates, values)
    return _SamplingResult(valid_counts, incomplete_counts, pixels, neighbourhoods)


def _gather_neighbourhoods(
    task: _SamplingTask, cell: Block, selected: SelectedPixels
) -> _SampledNeighbourhoods:
    cell_numbers, ranks, rows, cols = _select_valid(selected, cell)
    bands = task.scene.bands
    role_indices = [index for index, band in enumerate(bands) if band.role]
    cell = Block(*map(np.ascontiguousarray, cell))
    role_values = cell.values if len(role_indices) == len(bands) else cell.values[role_indices]
    is_valid = cell.status == 0 if cell.status.any() else None
    neighbours = gather_neighbours(role_values, rows, cols, task.stride, is_valid)
    neighbours = apply_scale(neighbours, [bands[index] for index in role_indices])
    context_values = gather_scaled_context(
        cell, bands, rows, cols, task.context, task.context_radius
    )
    neighbours = neighbours.astype(np.float32, copy=False)
    return _SampledNeighbourhoods(cell_numbers, ranks, neighbours, context_values)


def gather_scaled_context(
    block: Block,
    bands: Sequence[Band],
    rows: np.ndarray,
    cols: np.ndarray,
    context: Context,
    radius: int,
) -> np.ndarray:
    """Return the (pixels, channels) float32 context of valid pixels, after scale and offset."""
    if not context.channel_count:
        return np.empty((len(rows), 0), np.float32)
    scale, offset = context.get_scaling(bands)
    return (context.gather(block, rows, cols, radius) * scale + offset).astype(np.float32)


def _select_valid(selected: SelectedPixels, block: Block) -> SelectedPixels:
    is_valid = block.status[selected.rows, selected.cols] == 0
    return SelectedPixels(*(array[is_valid] for array in selected))


def apply_scale(values: np.ndarray, bands: Sequence[Band]) -> np.ndarray:
    """Apply the scale and offset of `bands`, which are the last axis of `values`."""
    if all(band.scale == 1 and not band.offset for band in bands):
        return values
    return values * [band.scale for band in bands] + [band.offset for band in bands]
