"""Nearest-centre search, and sums over clusters."""

import numpy as np

from rsclass.errors import DataError
from rsclass.jit import Constant, Kernel
from rsclass.kmeans.metrics import EUCLIDEAN, Metric
from rsclass.util.parallel import map_in_threads

_search_centres = Kernel("rsclass.kmeans.kernels.search", "search_centres")
_accumulate_cluster_sums = Kernel("rsclass.kmeans.kernels.search", "accumulate_cluster_sums")

MAX_LANE_COUNT = 16  # of a jit.simd.Vector; importing that module would load numba
NO_WEIGHTS = np.empty(0)
_NO_SKIP_MASK = np.empty(0, np.uint8)
_EMBEDDING_KERNELS = {"cosine": "embed_unit_length", "mahalanobis": "embed_whitened"}
_VALUES_PER_THREAD = 1 << 20


class CentreSearch:
    """Finds the nearest of `centres` to points that are transformed to `(value - shift) * gain`."""

    def __init__(
        self,
        centres: np.ndarray,
        dtype: np.dtype | type,
        shift: np.ndarray | None = None,
        gain: np.ndarray | None = None,
        metric: Metric = EUCLIDEAN,
    ) -> None:
        band_count = centres.shape[1]
        input_dtype = np.result_type(dtype, np.float32)
        # float32 is sufficient for normalised values.
        self.cost_dtype = input_dtype if gain is None else np.dtype(np.float32)
        # A single centre is a mean, which can be near 0 for data of any magnitude.
        magnitude = float(np.abs(centres).max(initial=1 if len(centres) == 1 else 0))
        if not can_use_float32(magnitude, metric):
            input_dtype = self.cost_dtype = np.dtype(np.float64)
        shift = np.zeros(band_count) if shift is None else shift
        gain = np.ones(band_count) if gain is None else gain
        self.shift, self.gain = shift.astype(input_dtype), gain.astype(input_dtype)
        self.centres = centres + (shift - self.shift) * gain  # compensates for rounding `shift`
        self.metric = metric
        self.matrix = np.empty((0, 0), self.cost_dtype)
        origin = np.zeros(band_count, self.cost_dtype)
        if metric.matrix is not None:  # whitening far from the origin would lose precision
            origin = self.centres.mean(axis=0).astype(self.cost_dtype)
            self.matrix = np.vstack([metric.matrix, origin]).astype(self.cost_dtype, order="C")
        embedded = metric.embed((self.centres - origin).T).T
        self.groups = group_centres(embedded, embedded[-1], self.cost_dtype)

    def __call__(
        self, planes: np.ndarray, skip_mask: np.ndarray = _NO_SKIP_MASK, thread_count: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and squared distances of `planes`, of shape (bands, points).

        The results are undefined where `skip_mask` is non-zero.
        """
        point_count = planes.shape[1]
        labels = np.empty(point_count + MAX_LANE_COUNT, np.int32)
        costs = np.zeros(point_count + MAX_LANE_COUNT, self.cost_dtype)
        if self.metric.function:
            indices = np.flatnonzero(skip_mask == 0) if len(skip_mask) else np.arange(point_count)
            distances = self.compute_distance_matrix(planes[:, indices])
            labels[indices], costs[indices] = distances.argmin(axis=0), distances.min(axis=0)
        else:
            self._run_kernel(planes, skip_mask, thread_count, "store_nearest", labels, costs)
        if self.metric.power != 2:
            with np.errstate(all="ignore"):
                costs **= 2 / self.metric.power
        return labels[:point_count], costs[:point_count]

    def find_labels(self, planes: np.ndarray, thread_count: int = 1) -> np.ndarray:
        """Return only the labels, which is faster. A non-finite distance gives -1."""
        if self.metric.function:
            labels, costs = self(planes)
            return np.where(np.isfinite(costs), labels, np.int32(-1))
        labels = np.empty(planes.shape[1] + MAX_LANE_COUNT, np.int32)
        self._run_kernel(
            planes,
            _NO_SKIP_MASK,
            thread_count,
            "store_nearest",
            labels,
            np.empty(0, self.cost_dtype),
        )
        return labels[:-MAX_LANE_COUNT]

    def compute_distance_matrix(self, planes: np.ndarray) -> np.ndarray:
        """Compute the unsquared distances, with shape (centres, points)."""
        if self.metric.function:
            return self._call_metric_function(planes)
        point_count = planes.shape[1]
        costs = np.empty((4 * len(self.groups), point_count + MAX_LANE_COUNT), self.cost_dtype)
        self._run_kernel(planes, _NO_SKIP_MASK, 1, "store_all_costs", np.empty(0, np.int32), costs)
        return costs[: len(self.centres), :point_count] ** (1 / self.metric.power)

    def _run_kernel(
        self,
        planes: np.ndarray,
        skip_mask: np.ndarray,
        thread_count: int,
        store_function: str,
        *results: np.ndarray,
    ) -> None:
        band_count, point_count = planes.shape
        if band_count != len(self.shift) or len(skip_mask) not in (0, point_count):
            raise DataError(
                f"planes has shape {planes.shape} and skip_mask has length {len(skip_mask)}; "
                f"expected {len(self.shift)} features, and a length of 0 or {point_count}."
            )
        planes = make_contiguous(planes)
        embedding = (
            Constant(_EMBEDDING_KERNELS.get(self.metric.name, "embed_identity")),
            self.matrix,
        )

        can_transpose = (
            not planes.flags.c_contiguous
            and band_count >= MAX_LANE_COUNT
            and planes.dtype == self.cost_dtype
            and not self.shift.any()
            and (self.gain == 1).all()
        )
        load = Constant("load_rows" if can_transpose else "load_planes")

        def search_range(point_range: tuple[int, int]) -> None:
            inputs = planes, *point_range, skip_mask, self.shift, self.gain, load, *embedding
            block = allocate_block(band_count, self.cost_dtype)
            outputs = Constant(store_function), *results
            _search_centres(*inputs, self.groups, *self.metric.cost_term, block, *outputs)

        ranges = split_range(point_count, min(thread_count, 1 + planes.size // _VALUES_PER_THREAD))
        list(map_in_threads(search_range, ranges, max(1, len(ranges))))

    def _call_metric_function(self, planes: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        rows = (planes.T - self.shift) * self.gain
        distances = cdist(rows.astype(np.float64), self.centres, self.metric.function).T
        if not (distances >= 0).all():
            raise DataError("The metric function returned NaN or a negative distance.")
        return distances


def compute_cluster_sums(
    planes: np.ndarray, labels: np.ndarray, k: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's float64 sums and its count or weight. Ignore labels outside 0..k-1."""
    if len(labels) != planes.shape[1] or (weights is not None and len(weights) != len(labels)):
        raise DataError(f"labels and weights must each have length {planes.shape[1]}.")
    sums = np.zeros((k, len(planes) + 1))
    kernel_weights = NO_WEIGHTS if weights is None else np.ascontiguousarray(weights, np.float64)
    _accumulate_cluster_sums(make_contiguous(planes), make_contiguous(labels), kernel_weights, sums)
    return sums[:, :-1], sums[:, -1].astype(np.int64) if weights is None else sums[:, -1]


def can_use_float32(magnitude: float, metric: Metric) -> bool:
    """Return whether float32 costs at this magnitude neither overflow nor underflow."""
    return metric.power <= 4 and (magnitude == 0 or abs(np.log10(magnitude)) * metric.power < 20)


def make_contiguous(array: np.ndarray) -> np.ndarray:
    return array if array.flags.forc else np.ascontiguousarray(array)


def group_centres(centres: np.ndarray, padding: np.ndarray | float, dtype: np.dtype) -> np.ndarray:
    """Rearrange (k, bands) to the kernels' layout, (groups, bands, 4), filled with `padding`."""
    k, band_count = centres.shape
    padded = np.empty((-(-k // 4) * 4, band_count), dtype)
    padded[:k], padded[k:] = centres, padding
    return padded.reshape(-1, 4, band_count).transpose(0, 2, 1).copy()


def allocate_block(band_count: int, dtype: np.dtype) -> np.ndarray:
    """Allocate a (bands, capacity) buffer that fits in the L1 cache, aligned to a cache line."""
    size = band_count * max(2, min(32, 256 // band_count)) * MAX_LANE_COUNT
    buffer = np.zeros(size + MAX_LANE_COUNT, dtype)
    start = -buffer.ctypes.data % 64 // dtype.itemsize
    return buffer[start : start + size].reshape(band_count, -1)


def split_range(point_count: int, range_count: int) -> list[tuple[int, int]]:
    """Split 0..point_count into (start, stop) ranges of similar length, aligned to vectors."""
    step = max(1, -(-point_count // (range_count * MAX_LANE_COUNT))) * MAX_LANE_COUNT
    return [(start, min(start + step, point_count)) for start in range(0, point_count, step)]
