"""Label one block of a scene with a model."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsclass.bands.band import Band
from rsclass.features.normalise import Normaliser
from rsclass.jit import Kernel
from rsclass.kmeans import CentreSearch, Metric
from rsclass.model.model import Model
from rsclass.model.projected import NearestCentres, ProjectedSearch
from rsclass.scene import Block, Status

_assign_classes = Kernel("rsclass.model.kernels", "assign_classes")

# The accumulator layout of `assign_classes`. Importing it from there would import numba.
_ROWS_PER_CLUSTER = 4
_BANDS_PER_GROUP = 7


@dataclass
class ClusterTotals:
    """Accumulated band sums and pixel counts of the labelled pixels."""

    sums: np.ndarray  # in the kernel's layout, which `Labeller.compute_band_sums` decodes
    far_count: int = 0  # pixels beyond the model's far distance

    def add(self, other: "ClusterTotals") -> None:
        with np.errstate(all="ignore"):  # the sums of invalid pixels can be NaN or overflow
            self.sums += other.sums
        self.far_count += other.far_count


class LabelledBlock(NamedTuple):
    classes: np.ndarray  # (rows, cols) uint8; 0 for invalid pixels
    # The requested ones of "distance" and "confidence": (rows, cols) float32, NaN if invalid.
    layers: dict[str, np.ndarray]
    totals: ClusterTotals


class StoredValueSearch:
    """Nearest-centre search on a scene's stored values, which lack scale and offset."""

    def __init__(
        self,
        centres: np.ndarray,
        normaliser: Normaliser,
        metric: Metric,
        bands: Sequence[Band],
        dtype: np.dtype,
    ) -> None:
        self._normaliser = normaliser
        self.scale = np.array([band.scale for band in bands], float)
        self.offset = np.array([band.offset for band in bands], float)
        if normaliser.is_linear:
            # Scale, offset and normaliser compose to one affine map, which the kernel applies.
            shift = (normaliser.centre - self.offset) / self.scale
            self._search = CentreSearch(
                centres, dtype, shift, self.scale * normaliser.weight, metric
            )
        else:
            self._search = CentreSearch(centres, np.dtype(np.float32), metric=metric)

    def find_nearest_centres(
        self, values: np.ndarray, status: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the cluster indices and squared distances of (bands, pixels) stored `values`."""
        if not self._normaliser.is_linear:
            with np.errstate(all="ignore"):  # invalid pixels have arbitrary values
                values = self._normaliser.apply(values * self.scale[:, None] + self.offset[:, None])
        return self._search(values, status)


class Labeller:
    """A model, specialised for the bands, data type and pixel size of one scene."""

    def __init__(
        self, model: Model, bands: Sequence[Band], dtype: np.dtype, pixel_size: float | None = None
    ) -> None:
        self.model = model
        self.scale, self.offset = np.array([(band.scale, band.offset) for band in bands], float).T
        self._search: ProjectedSearch | StoredValueSearch
        unsplit = model.remove_splits()
        if model.projection:
            self._search = ProjectedSearch(unsplit, model.projection, bands, pixel_size)
        else:
            self._search = StoredValueSearch(
                unsplit.centres, model.normaliser, model.metric, bands, dtype
            )
        self._first_split_cluster = len(unsplit.centres)
        self._split_searches = [
            StoredValueSearch(split.centres, split.normaliser, split.metric, bands, dtype)
            for split in model.splits
        ]
        # The number of pixels around a window on which its labels depend.
        self.halo = model.projection.context.compute_halo(pixel_size) if model.projection else 0
        self._sum_dtype = np.int64 if dtype.kind in "iu" and dtype.itemsize <= 2 else np.float64
        # Invalid pixels go to an extra cluster, whose class is 0.
        class_values = np.append(model.clusters.class_values, np.uint8(0))
        self._class_by_row = class_values.repeat(_ROWS_PER_CLUSTER)

    def create_totals(self) -> ClusterTotals:
        """Create zeroed totals."""
        group_count = math.ceil(len(self.scale) / _BANDS_PER_GROUP)
        shape = group_count, len(self._class_by_row), _BANDS_PER_GROUP + 1
        return ClusterTotals(np.zeros(shape, self._sum_dtype))

    def compute_band_sums(self, totals: ClusterTotals) -> tuple[np.ndarray, np.ndarray]:
        """Return the (clusters, bands) sums after scale and offset, and the pixel counts."""
        rows = totals.sums.reshape(len(totals.sums), -1, _ROWS_PER_CLUSTER, _BANDS_PER_GROUP + 1)
        sums = rows[:, :-1].sum(axis=2)  # without the cluster of invalid pixels
        stored_sums = np.hstack(sums[:, :, :_BANDS_PER_GROUP])[:, : len(self.scale)]
        pixel_counts = sums[0, :, _BANDS_PER_GROUP]
        return stored_sums * self.scale + np.outer(pixel_counts, self.offset), pixel_counts

    def label_block(
        self, block: Block, halo: int = 0, layer_names: Collection[str] = ()
    ) -> LabelledBlock:
        """Assign each valid pixel the class of its nearest centre.

        The outer `halo` pixels of `block` are only context, and are not in the result.
        """
        shape, status = block.status.shape, block.status
        interior = slice(halo, shape[0] - halo), slice(halo, shape[1] - halo)
        if halo:
            status = np.full(shape, Status.OUTSIDE, np.uint8)
            status[interior] = block.status[interior]
        classes, totals = np.zeros(shape, np.uint8), self.create_totals()
        if status.min():  # no pixel is valid
            empty_layer = np.full(classes[interior].shape, np.nan, np.float32)
            return LabelledBlock(classes[interior], dict.fromkeys(layer_names, empty_layer), totals)
        values = block.values.reshape(len(block.values), -1)
        if isinstance(self._search, ProjectedSearch):
            nearest = self._search.find_nearest_centres(block, status, "confidence" in layer_names)
        else:
            nearest = NearestCentres(*self._search.find_nearest_centres(values, status.reshape(-1)))
        layers = {
            name: np.where(status, np.nan, self._compute_layer(name, nearest).reshape(shape))[
                interior
            ]
            for name in layer_names
        }
        self._apply_splits(values, status.reshape(-1), nearest.labels)
        totals.far_count = _assign_classes(
            values,
            status.reshape(-1),
            nearest.labels,
            nearest.squared_distances,
            self.model.far_distance**2,
            self._class_by_row,
            classes.reshape(-1),
            totals.sums,
        )
        return LabelledBlock(classes[interior], layers, totals)

    def _apply_splits(self, values: np.ndarray, status: np.ndarray, labels: np.ndarray) -> None:
        """Replace the `labels` of each split's parent clusters with those of its new clusters."""
        first_cluster = self._first_split_cluster
        for split, search in zip(self.model.splits, self._split_searches):
            is_parent = np.isin(np.arange(len(self.model.centres)), split.parents)
            new_labels = search.find_nearest_centres(values, status)[0]
            np.add(new_labels, first_cluster, out=labels, where=is_parent.take(labels, mode="clip"))
            first_cluster += len(split.centres)

    @np.errstate(all="ignore")  # invalid pixels have arbitrary values
    def _compute_layer(self, name: str, nearest: NearestCentres) -> np.ndarray:
        model = self.model
        if name == "distance":
            return np.sqrt(nearest.squared_distances).astype(np.float32, copy=False)
        if model.confidence and nearest.rival_squared_distances is not None:
            margins = nearest.rival_squared_distances - nearest.squared_distances
            return model.confidence.predict(nearest.labels, margins)
        by_value = {entry.value: entry.confidence for entry in model.legend}
        by_cluster = np.array(
            [by_value[value] for value in model.clusters.class_values], np.float32
        )
        return by_cluster.take(nearest.labels, mode="clip")
