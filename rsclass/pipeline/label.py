"""The labelling loop: label a scene tile by tile, on every thread."""

from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence

import numpy as np
from rasterio.windows import Window

from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.geo.grid import MAP_TILE_SIZE, StripeAssembler
from rsclass.maps.statistics import MapStatistics
from rsclass.model import Model
from rsclass.model.predict import LabelledBlock, Labeller
from rsclass.options import RunOptions
from rsclass.scene import Block, Scene, Status
from rsclass.scene.base import get_tile_shape
from rsclass.scene.halo import HaloReader, Patch
from rsclass.scene.tiles import (
    DEFAULT_TILE_BYTES,
    LARGE_TILE_BYTES,
    get_group_size,
    limit_thread_count,
)
from rsclass.util.parallel import map_groups_in_threads

# Receives each window, its pixels and its class values, on any thread and in any order.
TileSink = Callable[[Window, Block, np.ndarray], None]

# For each thread. The queue keeps the threads busy while a finished stripe is compressed.
_QUEUED_PIXELS, _MIN_QUEUED_TILES, _MAX_QUEUED_TILES = 4 << 20, 2, 32


class LabellingPass:
    """One pass over a scene that has the model's bands, accumulating totals for each tile.

    With `areas`, it also measures the area that cloud and masks exclude. `surroundings` are
    pixels of adjacent scenes, which give context to the pixels at the scene's border.
    """

    def __init__(
        self,
        scene: Scene,
        model: Model,
        areas: PixelAreas | None = None,
        run: RunOptions | None = None,
        surroundings: Sequence[Patch] = (),
    ) -> None:
        self._scene, self._model, self._areas = scene, model, areas
        self._surroundings = surroundings
        self._run = run or RunOptions(jobs=1)
        pixel_size = (areas or PixelAreas(scene.grid)).pixel_size if model.projection else None
        self._labeller = Labeller(model, scene.bands, scene.dtype, pixel_size)
        self._totals = self._labeller.create_totals()
        self._excluded = AreaCounts()

    def label_windows(self, windows: Sequence[Window]) -> Iterator[tuple[Window, LabelledBlock]]:
        """Yield the labels of each window in order. With one thread, no window is read ahead."""
        return self._label_blocks(windows, self._read_window)

    def _read_window(self, window: Window) -> tuple[Window, Block]:
        return window, self._scene.read_with_halo(window, self._labeller.halo)

    def _label_tiles(
        self, min_bytes: int, sink: TileSink | None = None, layer_names: Collection[str] = ()
    ) -> Iterator[tuple[Window, LabelledBlock]]:
        """Yield the labels of windows that partition the grid, in row-major order."""
        tile_shape = get_tile_shape(self._scene, self._run.tile_size, min_bytes)
        if self._labeller.halo:
            tile_bytes = tile_shape[0] * tile_shape[1] * self._scene.pixel_bytes
            tiles_across = 1 if self._run.tile_size else round(LARGE_TILE_BYTES / tile_bytes)
            reader = HaloReader(
                self._scene, tile_shape, self._labeller.halo, self._surroundings, tiles_across
            )
            return self._label_blocks(reader.tiles, reader.read, sink, layer_names)
        tiles = list(self._scene.grid.iter_windows(*tile_shape))
        return self._label_blocks(tiles, self._read_window, sink, layer_names)

    def _label_blocks(
        self,
        windows: Sequence[Window],
        read: Callable[[Window], tuple[Window, Block]],
        sink: TileSink | None = None,
        layer_names: Collection[str] = (),
    ) -> Iterator[tuple[Window, LabelledBlock]]:
        """`read` returns the window to label, and its pixels including the halo."""
        halo = self._labeller.halo

        def label_window(window: Window) -> tuple[Window, LabelledBlock, AreaCounts | None]:
            window, block = read(window)
            labels, excluded = self._labeller.label_block(block, halo, layer_names), None
            interior = ..., slice(halo, halo + window.height), slice(halo, halo + window.width)
            if self._areas and block.status.max() >= Status.CLOUD:
                excluded = self._areas.measure_codes(window, block.status[interior])
            if sink:
                block = Block(*(np.ascontiguousarray(array[interior]) for array in block))
                sink(window, block, np.ascontiguousarray(labels.classes))
            return window, labels, excluded

        thread_count = min(len(windows), self._run.thread_count)
        tile_pixels = windows[0].height * windows[0].width
        thread_count = limit_thread_count(thread_count, tile_pixels * self._scene.pixel_bytes)
        queue_size = max(_MIN_QUEUED_TILES, min(_MAX_QUEUED_TILES, _QUEUED_PIXELS // tile_pixels))
        # A tile with a halo needs the preceding tile, which a group would decode last.
        max_group_size = queue_size // 4 if thread_count > 1 and not halo else 1
        group_size = get_group_size(len(windows), thread_count, max_group_size)
        tiles = map_groups_in_threads(
            label_window, windows, thread_count, group_size, queue_size // group_size
        )
        # The totals are added here, in order, so that the thread count does not change them.
        for done_count, (window, labels, excluded) in enumerate(tiles, 1):
            self._totals.add(labels.totals)
            if excluded:
                self._excluded.add(excluded)
            yield window, labels
            self._run.report_progress("Labelling", done_count, len(windows))

    def iter_stripes(
        self,
        layer_writers: Mapping[str, Callable[[np.ndarray], None]],
        sink: TileSink | None = None,
    ) -> Generator[np.ndarray, None, None]:
        """Yield the map from the top down, in full-width stripes of one output tile's height.

        `layer_writers` receive the stripes of the layers that `LabelledBlock` names.
        """
        grid = self._scene.grid
        # The tiles of a compressed scene must be those that sampling has cached.
        min_bytes = DEFAULT_TILE_BYTES if self._scene.is_compressed else LARGE_TILE_BYTES
        class_stripes = StripeAssembler(grid, MAP_TILE_SIZE)
        layer_stripes = {name: StripeAssembler(grid, MAP_TILE_SIZE) for name in layer_writers}
        for window, labels in self._label_tiles(min_bytes, sink, layer_writers):
            for name, layer in labels.layers.items():
                for stripe in layer_stripes[name].add(window, layer):
                    layer_writers[name](stripe)
            yield from class_stripes.add(window, labels.classes)

    def label_to_array(self) -> np.ndarray:
        """Return the complete map as one array."""
        classes = np.empty(self._scene.grid.shape, np.uint8)
        for window, labels in self._label_tiles(LARGE_TILE_BYTES):
            classes[window.toslices()] = labels.classes
        return classes

    def get_band_means(self) -> np.ndarray | None:
        """Return the band means of the valid pixels labelled so far, or None if there are none."""
        cluster_sums, pixel_counts = self._labeller.compute_band_sums(self._totals)
        return cluster_sums.sum(0) / pixel_counts.sum() if pixel_counts.any() else None

    def get_statistics(self) -> MapStatistics:
        """Return the totals, by class value, of the tiles labelled so far."""
        cluster_sums, pixel_counts = self._labeller.compute_band_sums(self._totals)
        class_values = self._model.clusters.class_values
        class_sums = np.zeros((256, cluster_sums.shape[1]))
        np.add.at(class_sums, class_values, cluster_sums)
        class_pixel_counts = np.bincount(class_values, pixel_counts, 256)
        far_fraction = self._totals.far_count / pixel_counts.sum() if pixel_counts.any() else None
        return MapStatistics(class_sums, class_pixel_counts, self._excluded, far_fraction)
