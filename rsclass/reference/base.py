"""The common interface of all types of reference data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.geo.grid import Grid
from rsclass.reference.styles import ClassStyle
from rsclass.util.paths import StrPath


class LabelledPixels(NamedTuple):
    """The reference labels of the pixels `array[mask]`, where `array` covers `window`."""

    window: Window
    mask: np.ndarray | EllipsisType
    code_indices: np.ndarray  # for each pixel, an index into `codes`
    codes: Sequence[float | None]  # see Reference.resolve_classes; None means unlabelled
    conflict_count: int = 0  # pixels excluded because polygons of two classes cover them


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference(ABC):
    """Labelled pixels on `grid`. Points are held in memory; areas are read stripe by stripe."""

    path: StrPath
    grid: Grid
    files: tuple[str, ...]  # every input file, so that no output replaces one
    # (column, row) of each point, or (-1, -1) outside the grid.
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    # Class index of each point, or -1 if it is unlabelled.
    point_classes: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    attributes: Mapping[str, Any] = field(default_factory=dict)  # a column for each field name
    outside_polygon_count: int = 0
    unlabelled_count: int = 0  # features without a class or a geometry
    has_only_points: bool = False
    accepts_crs: bool = False  # the file declares no CRS, so --crs applies

    @abstractmethod
    def read_stripe(self, stripe: Window) -> LabelledPixels | None:
        """Return the labelled pixels, other than `points`, of a window. Thread-safe."""

    @abstractmethod
    def resolve_classes(self, codes: Sequence[float]) -> tuple[list[str], np.ndarray]:
        """Return the class names, and the class index of each of the `codes` that were read.

        This is a separate step because a raster's classes are known only after reading it.
        """

    @abstractmethod
    def list_styles(
        self, names: Sequence[str], codes: Mapping[str, float]
    ) -> list[list[ClassStyle]]:
        """Return the styles of the classes `names`, once for each possible numbering of a product.

        `codes` has a code that was read for each class of a raster.
        """
