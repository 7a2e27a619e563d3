"""`--sample all`: Lloyd's algorithm over every pixel, with one pass over the tiles per step."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass import kmeans
from rsclass.errors import OptionError
from rsclass.features.normalise import Normaliser
from rsclass.geo.area import PixelAreas
from rsclass.model.predict import StoredValueSearch
from rsclass.options import RunOptions
from rsclass.sampling.draw import Mapper
from rsclass.sampling.saturation import Saturation
from rsclass.scene import Scene, Status
from rsclass.scene.base import get_tile_shape
from rsclass.scene.tiles import get_fixed_tile_shape
from rsclass.util.parallel import map_in_threads, track_progress

log = logging.getLogger("rsclass")

_METRICS_WITH_MEANS = ("euclidean", "mahalanobis", "cosine")


class RefinementResult(NamedTuple):
    centres: np.ndarray
    pass_count: int
    pixel_count: int


def validate_refinement_settings(settings: kmeans.Settings) -> None:
    """Reject settings whose centres are not means, since only means follow from tile sums."""
    if settings.algorithm != "lloyd":
        cause = f"so it cannot run --algorithm {settings.algorithm}. Omit --algorithm"
    elif settings.metric not in _METRICS_WITH_MEANS:
        expected = " or ".join(_METRICS_WITH_MEANS)
        cause = f"but the centres of --metric {settings.metric} are not means. Use {expected}"
    else:
        return
    raise OptionError(
        f"--sample all runs Lloyd's algorithm on sums of pixels, {cause}, "
        "or give --sample a number of pixels."
    )


@dataclass(frozen=True)
class LloydStep:
    """One assignment of pixels to centres.

    Its sums are (clusters, bands + 1) arrays, whose last column is the pixel count.
    """

    centres: np.ndarray
    normaliser: Normaliser
    metric: kmeans.Metric
    saturation: Saturation = ()

    def iter_windows(self, scene: Scene, tile_size: int | None) -> Iterator[Window]:
        is_short_integer = scene.dtype.kind in "iu" and scene.dtype.itemsize <= 2
        if is_short_integer and not self._is_nonlinear:  # the sums are exact in any order
            return scene.grid.iter_windows(*get_tile_shape(scene, tile_size))
        return scene.grid.iter_windows(*get_fixed_tile_shape(len(scene.bands)))

    def compute_tile_sums(self, task: tuple[int, Scene, Window]) -> tuple[int, np.ndarray]:
        """Return the scene's index, and sums of stored values, or of features if nonlinear."""
        scene_index, scene, window = task
        values, status = scene.read(window)
        status = self._exclude_saturated(scene, values, status).ravel()
        planes = values.reshape(len(values), -1)
        if status.any():
            planes = planes.compress(status == 0, 1)
        search = StoredValueSearch(
            self.centres, self.normaliser, self.metric, scene.bands, scene.dtype
        )
        labels, _ = search.find_nearest_centres(planes, np.zeros(planes.shape[1], np.uint8))
        if self._is_nonlinear:
            scales, offsets = _get_scales_and_offsets(scene)
            planes = self.normaliser.apply(planes * scales[:, None] + offsets[:, None])
            planes = self.metric.embed(planes) if self.metric.name == "cosine" else planes
        return scene_index, np.column_stack(
            kmeans.compute_cluster_sums(planes, labels, len(self.centres))
        )

    def convert_to_feature_sums(self, scene: Scene, sums: np.ndarray) -> np.ndarray:
        """Convert the total of a scene's `compute_tile_sums` to sums of features."""
        if self._is_nonlinear:
            return sums
        scales, offsets = _get_scales_and_offsets(scene)
        stored_sums, pixel_counts = sums[:, :-1], sums[:, -1:]
        centred_sums = stored_sums * scales + pixel_counts * (offsets - self.normaliser.centre)
        return np.hstack([centred_sums * self.normaliser.weight, pixel_counts])

    def compute_centres(self, feature_sums: np.ndarray) -> np.ndarray:
        """Return the mean of each cluster. An empty cluster keeps its centre."""
        sums, pixel_counts = feature_sums[:, :-1], feature_sums[:, -1:]
        means = np.divide(sums, pixel_counts, out=self.centres.copy(), where=pixel_counts > 0)
        return self.metric.embed(means.T).T if self.metric.name == "cosine" else means

    def compute_squared_shift(self, previous: "LloydStep") -> float:
        shifts = self.metric.embed(self.centres.T) - self.metric.embed(previous.centres.T)
        return float(np.square(shifts).sum())

    @property
    def _is_nonlinear(self) -> bool:
        """Whether sums of features cannot be derived from sums of stored values."""
        return self.metric.name == "cosine" or not self.normaliser.is_linear

    def _exclude_saturated(
        self, scene: Scene, values: np.ndarray, status: np.ndarray
    ) -> np.ndarray:
        for band_index, low, high in self.saturation:
            band, plane = scene.bands[band_index], values[band_index]
            stored_min, stored_max = sorted(
                (limit - band.offset) / band.scale for limit in (low, high)
            )
            is_saturated = (plane < stored_min) | (plane > stored_max)
            status = np.where(is_saturated, np.uint8(Status.NODATA), status)
        return status


def _get_scales_and_offsets(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    scales = np.array([band.scale for band in scene.bands])
    return scales, np.array([band.offset for band in scene.bands])


def refine_centres(
    scenes: Sequence[Scene],
    step: LloydStep,
    tolerance: float,
    max_pass_count: int,
    run: RunOptions,
    mapper: Mapper | None = None,
) -> RefinementResult:
    """Update the centres until the sum of their squared shifts is at most `tolerance`."""
    mapper = mapper or partial(map_in_threads, thread_count=run.thread_count)
    pixel_areas = np.array([PixelAreas(scene.grid).median_area or math.nan for scene in scenes])
    scene_weights = np.nan_to_num(pixel_areas / pixel_areas.max(), nan=1)
    tile_count = sum(1 for scene in scenes for _ in step.iter_windows(scene, run.tile_size))
    for pass_count in range(1, max_pass_count + 1):
        tasks = (
            (scene_index, scene, window)
            for scene_index, scene in enumerate(scenes)
            for window in step.iter_windows(scene, run.tile_size)
        )
        results = mapper(step.compute_tile_sums, tasks)
        results = track_progress(run, f"Pass {pass_count}", tile_count, results)
        totals, pixel_count = np.zeros((len(step.centres), len(scenes[0].bands) + 1)), 0
        for scene_index, scene_results in groupby(results, itemgetter(0)):
            sums = reduce(np.add, (tile_sums for _, tile_sums in scene_results))
            feature_sums = step.convert_to_feature_sums(scenes[scene_index], sums)
            totals += scene_weights[scene_index] * feature_sums
            pixel_count += int(sums[:, -1].sum())
        previous_step, step = step, replace(step, centres=step.compute_centres(totals))
        if step.compute_squared_shift(previous_step) <= tolerance:
            break
    unit = "pass" if pass_count == 1 else "passes"
    log.info(f"Fitted on all {pixel_count:,} pixels, in {pass_count} {unit}.")
    return RefinementResult(step.centres, pass_count, pixel_count)
