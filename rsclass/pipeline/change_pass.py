"""The loop of a change map: compare two scenes tile by tile, on every thread."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence

import numpy as np
from rasterio.windows import Window

from rsclass.change.labels import PairLabeller
from rsclass.change.magnitude import MagnitudeModel
from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.geo.grid import MAP_TILE_SIZE, StripeAssembler
from rsclass.maps.transitions import Transitions
from rsclass.options import RunOptions
from rsclass.pipeline.label import TileSink
from rsclass.postprocess.cleanup import CleanupPass
from rsclass.scene import Block, Status
from rsclass.scene.base import get_tile_shape
from rsclass.scene.halo import HaloReader
from rsclass.scene.tiles import limit_thread_count
from rsclass.util.parallel import map_in_threads, track_progress


class ChangePass:
    """One pass over both dates, which also measures the ground that is not observed on both."""

    def __init__(
        self,
        labeller: PairLabeller,
        magnitude_model: MagnitudeModel,
        threshold: float,
        areas: PixelAreas,
        sinks: Sequence[TileSink],
    ) -> None:
        """`sinks` is empty, or has one for each date."""
        self.labeller, self.threshold, self.areas = labeller, threshold, areas
        self._magnitude_model, self._sinks = magnitude_model, sinks
        self.excluded = AreaCounts()

    def iter_stripes(
        self, write_magnitudes: Callable[[np.ndarray], None], run: RunOptions
    ) -> Generator[np.ndarray, None, None]:
        """Yield the map from the top down, and pass on the stripes of the magnitude."""
        scenes = self.labeller.scenes
        # The larger tiles are decoded once, and the other scene's cache serves any window.
        rows, cols = max(
            (get_tile_shape(scene, run.tile_size) for scene in scenes), key=lambda s: s[0] * s[1]
        )
        readers = [HaloReader(scene, (rows, cols), self.labeller.halo) for scene in scenes]
        tiles = readers[0].tiles

        def compare_tile(tile: Window) -> tuple[Window, np.ndarray, np.ndarray, AreaCounts | None]:
            windows, blocks = zip(*(reader.read(tile) for reader in readers))
            return windows[0], *self._compare_blocks(windows[0], blocks)

        tile_bytes = rows * cols * sum(scene.pixel_bytes for scene in scenes)
        thread_count = limit_thread_count(min(len(tiles), run.thread_count), tile_bytes)
        results = map_in_threads(compare_tile, tiles, thread_count)
        code_stripes, magnitude_stripes = (
            StripeAssembler(self.areas.grid, MAP_TILE_SIZE) for _ in range(2)
        )
        for window, codes, magnitudes, excluded in track_progress(
            run, "Comparing", len(tiles), results
        ):
            if excluded:
                self.excluded.add(excluded)
            for stripe in magnitude_stripes.add(window, magnitudes):
                write_magnitudes(stripe)
            yield from code_stripes.add(window, codes)

    def _compare_blocks(
        self, window: Window, blocks: Sequence[Block]
    ) -> tuple[np.ndarray, np.ndarray, AreaCounts | None]:
        labeller = self.labeller
        labelled = labeller.label_blocks(blocks)
        magnitudes = self._magnitude_model.compute_magnitudes(labelled.pair, labeller.halo)
        codes = labeller.encode_transitions(labelled, magnitudes, self.threshold)
        excluded = None
        if max_status := labelled.status.max():
            np.putmask(magnitudes, labelled.status, np.nan)
        if max_status >= Status.CLOUD:
            excluded = self.areas.measure_codes(window, labelled.status)
        for sink, block, classes in zip(self._sinks, blocks, (labelled.before, labelled.after)):
            sink(window, Block(*(array[..., *labeller.interior] for array in block)), classes)
        return codes, magnitudes, excluded


def revert_small_changes(
    stripes: Iterable[np.ndarray], transitions: Transitions, cleanup: CleanupPass
) -> Generator[np.ndarray, None, None]:
    """Mark connected changes under --min-area as unchanged, whatever their transitions."""
    pending: deque[np.ndarray] = deque()

    def iter_masks() -> Iterator[np.ndarray]:
        for stripe in stripes:
            pending.append(stripe)
            yield transitions.mask_changes(stripe)

    for is_changed, is_retained in cleanup.mask_small_patches(iter_masks()):
        codes, is_small = pending.popleft(), is_changed != is_retained
        codes[is_small] = transitions.revert_changes(codes[is_small])
        yield codes
