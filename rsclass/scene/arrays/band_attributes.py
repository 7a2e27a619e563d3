"""The attributes of a DataArray that have a value for each band.

Selecting or reordering bands does not update these attributes: they stay in the file's order.
"""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import rasterio
import xarray as xr
from rasterio.errors import RasterioError

from rsclass.errors import SceneError
from rsclass.scene.arrays import ARRAY_LABEL


@dataclass(frozen=True)
class BandAttributes:
    image: xr.DataArray
    band_dim: Hashable  # a scalar coordinate if one band was selected
    band_count: int
    labels: Sequence[str]  # of the bands; empty if they have none

    def get_values(self, key: str) -> list[Any]:
        """Return the attribute's value for each band, or None for each if that is ambiguous."""
        values = self._list_attribute(key)
        if values.count(values[0]) == len(values):
            return values[:1] * self.band_count
        indices = self._find_indices(key, values)
        return [values[index] for index in indices] if indices else [None] * self.band_count

    def get_names(self) -> list[Any]:
        """Return the name of each band. One `long_name` for several bands names the array."""
        is_array_name = self.band_count > 1 and len(self._list_attribute("long_name")) == 1
        return [None] * self.band_count if is_array_name else self.get_values("long_name")

    def require_values(self, key: str, fallback_key: str) -> list[Any]:
        """Like `get_values`, but raise if it is ambiguous: for attributes that change pixels."""
        key = key if key in self.image.attrs else fallback_key
        band_values, attribute_values = self.get_values(key), self._list_attribute(key)
        if None in band_values and None not in attribute_values:
            raise SceneError(
                f"{ARRAY_LABEL}: attribute '{key}' has {len(attribute_values)} values, which "
                f"cannot be matched to its {self.band_count} bands. Set one value for each band."
            )
        return band_values

    def _list_attribute(self, key: str) -> list[Any]:
        return np.ravel(np.asarray(self.image.attrs.get(key), object)).tolist() or [None]

    def _find_indices(self, key: str, values: list[Any]) -> list[int] | None:
        """Return the index in `values` of each band."""
        identity = list(range(self.band_count)) if len(values) == self.band_count else None
        file_indices = self._find_file_indices(len(values))
        if file_indices is None or file_indices == identity:
            return identity
        return identity if identity and self._differs_from_file(key, values) else file_indices

    def _find_file_indices(self, file_band_count: int) -> list[int] | None:
        """Match the bands to the file's by their labels, or else by rioxarray's band numbers."""
        band_ids, file_ids = list(self.labels), self._list_attribute("long_name")
        coordinate = (
            self.image.coords[self.band_dim] if self.band_dim in self.image.coords else None
        )
        if not band_ids and coordinate is not None and coordinate.dtype.kind in "iu":
            band_ids, file_ids = np.ravel(coordinate).tolist(), list(range(1, file_band_count + 1))
        if len(file_ids) != file_band_count or len({*band_ids} & {*file_ids}) != self.band_count:
            return None
        return [file_ids.index(band_id) for band_id in band_ids]

    def _differs_from_file(self, key: str, values: list[Any]) -> bool:
        """Return whether the user has reassigned the attribute, so that it is in the new order.

        Only the source file can show this: xarray does not record changes to attributes.
        """
        path = self.image.encoding.get("source")
        if not (isinstance(path, str) and os.path.isfile(path)):
            return False
        try:
            with rasterio.open(path) as dataset:
                file_values = getattr(dataset, "descriptions" if key == "long_name" else key, ())
        except RasterioError:
            return False
        return list(np.ravel(file_values)) != values
