"""Cross-tabulation of a map's values against another set of classes."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class CrossTable:
    """Sample counts. A sample is a point, or a map pixel that a polygon or raster labels."""

    class_names: list[str]
    counts: np.ndarray  # shape (map values, classes); row 0 (nodata) is zero
    outside_count: int = 0  # features outside the map
    nodata_count: int = 0  # samples on nodata
    unlabelled_count: int = 0  # features without a class or a geometry
    conflict_count: int = 0  # pixels under polygons of two classes

    def serialise_skip_counts(self) -> dict[str, int]:
        """Return the `skipped` object of `assess --json`."""
        return {
            "outside": self.outside_count,
            "on_nodata": self.nodata_count,
            "unlabelled": self.unlabelled_count,
            "conflicting": self.conflict_count,
        }

    def format_skip_counts(self) -> str:
        """Return the non-zero skip counts as a phrase, or "" if nothing was skipped."""
        counts = {
            "outside the map": self.outside_count,
            "on nodata": self.nodata_count,
            "without a class": self.unlabelled_count,
            "under two classes at once": self.conflict_count,
        }
        return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)


def count_pairs(
    map_values: np.ndarray, class_indices: np.ndarray, class_count: int, value_count: int = 256
) -> np.ndarray:
    """Return the (value_count, class_count) histogram of `map_values` and `class_indices`."""
    pairs = class_indices.astype(np.intp)
    pairs *= value_count
    pairs += map_values
    histogram = np.bincount(pairs.ravel(), minlength=value_count * class_count)
    return histogram.reshape(-1, value_count).T
