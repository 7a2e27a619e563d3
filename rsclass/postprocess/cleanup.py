"""Apply --majority and then --min-area to the stripes of a map."""

from collections.abc import Generator, Iterable, Iterator

import numpy as np
from rasterio.windows import Window

from rsclass.errors import SceneError
from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.geo.grid import MAP_TILE_SIZE, StripeAssembler, get_stripe_height
from rsclass.landcover.legend import Legend
from rsclass.limits import MAX_SIEVE_HALO_PIXELS
from rsclass.options import Options
from rsclass.postprocess.halo import add_row_offsets
from rsclass.postprocess.majority import apply_majority_filter
from rsclass.postprocess.sieve import Sieve
from rsclass.util.parallel import Executor

_SIEVE_STRIPE_PIXELS = 1 << 20
_MIN_PARALLEL_PIXELS = 1 << 20


class CleanupPass:
    """One pass of the requested filters over one map."""

    def __init__(self, name: str, areas: PixelAreas, legend: Legend, options: Options) -> None:
        self._window_size, min_hectares = options.write.majority, options.write.min_area
        if min_hectares and not areas.is_known:
            raise SceneError(
                f"{name}: the raster has no CRS with a map transform, so --min-area cannot measure "
                "hectares. Georeference it, or use --majority."
            )
        self._sieve = Sieve(areas, min_hectares) if min_hectares else None
        if self._sieve and self._sieve.growth_radius * areas.grid.width > MAX_SIEVE_HALO_PIXELS:
            raise SceneError(
                f"{name}: --min-area {min_hectares:g} needs a map at most "
                f"{MAX_SIEVE_HALO_PIXELS // self._sieve.growth_radius:,} pixels wide, and this has "
                f"{areas.grid.width:,}. Reduce it, or split the scene into tiles."
            )
        self._grid, self._class_values = areas.grid, [entry.value for entry in legend]
        is_small = areas.grid.pixel_count < _MIN_PARALLEL_PIXELS
        self._thread_count = 1 if is_small else options.run.thread_count
        if get_stripe_height(areas.grid.width) < MAP_TILE_SIZE:  # each thread holds a wide halo
            self._thread_count = 1 if self._sieve else min(2, self._thread_count)

    def filter_stripes(self, stripes: Iterable[np.ndarray]) -> Generator[np.ndarray, None, None]:
        # All stages share one pool, because the allocator retains each thread's scratch memory.
        # They also share a budget of about three pending stripes per thread.
        stage_count = self._sieve.stage_count if self._sieve else 1
        max_pending = min(self._thread_count, max(2, 3 * self._thread_count // stage_count))
        with Executor(self._thread_count, max_pending) as executor:
            if self._window_size:
                stripes = apply_majority_filter(
                    stripes, self._window_size, self._class_values, executor
                )
            if self._sieve:
                stripes = self._apply_sieve(self._sieve, stripes, executor)
            yield from stripes

    def mask_small_patches(self, stripes: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield each stripe and a copy with 0 in the patches under --min-area, as two layers."""
        assert self._sieve
        with Executor(1, 1) as executor:
            yield from self._sieve.mask_undersized(stripes, executor)

    @property
    def halo(self) -> int:
        """The margin in pixels that `filter_window` needs to reproduce `filter_stripes`."""
        return (self._window_size or 0) // 2 + (self._sieve.halo if self._sieve else 0)

    def filter_window(self, classes: np.ndarray, window: Window) -> np.ndarray:
        """Filter the `classes` of one window of the map, as if nothing were around it."""
        stripes: Iterable[np.ndarray] = (
            np.ascontiguousarray(classes[top : top + MAP_TILE_SIZE])
            for top in range(0, len(classes), MAP_TILE_SIZE)
        )
        is_full_grid = classes.shape == self._grid.shape  # otherwise dask runs the threads
        thread_count = self._thread_count if is_full_grid else 1
        with Executor(thread_count, thread_count) as executor:
            if self._window_size:
                stripes = apply_majority_filter(
                    stripes, self._window_size, self._class_values, executor
                )
            if self._sieve:
                stripes = self._sieve.absorb_patches(stripes, executor, window)
            return np.concatenate(list(stripes))

    def _apply_sieve(
        self, sieve: Sieve, stripes: Iterable[np.ndarray], executor: Executor
    ) -> Iterator[np.ndarray]:
        """Split the stripes of a wide map, since the sieve buffers many, and reassemble them."""
        width = self._grid.width
        part_height = max(_SIEVE_STRIPE_PIXELS // width, 4 * sieve.growth_radius)
        part_count = max(1, MAP_TILE_SIZE // part_height)
        parts = (
            part
            for stripe in stripes
            for part in np.array_split(stripe, min(part_count, len(stripe)))
        )
        assembler = StripeAssembler(self._grid, MAP_TILE_SIZE)
        for top, part in add_row_offsets(sieve.filter_stripes(parts, executor)):
            yield from assembler.add(Window(0, top, width, len(part)), part)

    @property
    def undersized(self) -> AreaCounts | None:
        """Area still in patches under --min-area. Complete once all stripes have been consumed."""
        return self._sieve.undersized if self._sieve else None
