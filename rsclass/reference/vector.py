"""Reference data from a vector file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window

from rsclass.errors import OptionError
from rsclass.geo.grid import Grid
from rsclass.geo.rasterize import rasterize_geometries
from rsclass.geo.reproject import GeometryProjector
from rsclass.io.vector import Features, list_vector_files, read_vectors
from rsclass.reference.base import LabelledPixels, Reference
from rsclass.reference.classes import encode_feature_labels, infer_class_field
from rsclass.reference.products import identify_product, list_product_styles
from rsclass.reference.styles import ClassStyle, extract_styles
from rsclass.util.paths import StrPath


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorReference(Reference):
    """Points, and polygons that label each pixel whose centre they cover.

    Lines are handled like polygons. The codes of `read_stripe` are class indices.
    """

    class_names: list[str]
    # In pixel coordinates, sorted by class index.
    polygons: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    polygon_classes: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    outside_polygon_classes: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    class_field: str

    @property
    def feature_counts(self) -> np.ndarray:
        """The number of points and polygons of each class, inside or outside the grid."""
        classes = np.hstack(
            [self.point_classes, self.polygon_classes, self.outside_polygon_classes]
        )
        return np.bincount(classes[classes >= 0], minlength=len(self.class_names))

    @cached_property
    def _polygon_bounds(self) -> np.ndarray:
        return shapely.bounds(self.polygons).T.copy()

    def find_polygons(self, window: Window) -> np.ndarray:
        """Return the indices of the polygons whose bounds intersect `window`."""
        (top, bottom), (left, right) = window.toranges()
        min_x, min_y, max_x, max_y = self._polygon_bounds
        return np.flatnonzero((min_y < bottom) & (max_y > top) & (min_x < right) & (max_x > left))

    def read_stripe(self, stripe: Window) -> LabelledPixels | None:
        if not len(in_stripe := self.find_polygons(stripe)):
            return None
        (top, bottom), (left, right) = stripe.toranges()
        min_x, _, max_x, _ = self._polygon_bounds[:, in_stripe]
        window = _get_enclosing_window(max(min_x.min(), left), top, min(max_x.max(), right), bottom)
        burn_values = (self.polygon_classes[in_stripe] + 1).tolist()  # 0 is the background
        shapes = [
            (polygon.__geo_interface__, value)
            for polygon, value in zip(self.polygons[in_stripe], burn_values)
        ]
        # The last shape wins, so the two orders differ exactly where two classes overlap.
        highest, lowest = (
            rasterize_geometries(shapes, window),
            rasterize_geometries(shapes[::-1], window),
        )
        mask = (highest > 0) & (highest == lowest)
        codes = range(len(self.class_names))
        conflict_count = int(np.count_nonzero(highest != lowest))
        return LabelledPixels(window, mask, highest[mask] - 1, codes, conflict_count)

    def resolve_classes(self, codes: Sequence[float]) -> tuple[list[str], np.ndarray]:
        return self.class_names, np.array(codes, int)

    def list_styles(
        self, names: Sequence[str], codes: Mapping[str, float]
    ) -> list[list[ClassStyle]]:
        product = identify_product(Path(str(self.path)).name, [self.class_field])
        if product and all(name.isdecimal() for name in names):
            numbers = [float(name) for name in names]
            if styles := list_product_styles(product, numbers, has_grid_codes=False):
                return styles
        styles_by_name = extract_styles(self.attributes, self.class_field, self.class_names)
        return [[styles_by_name[name] for name in names]]


def read_vector_reference(
    path: StrPath, grid: Grid, class_field: str | None, crs: str | None
) -> VectorReference:
    return create_vector_reference(path, grid, *read_features(path, grid, class_field, crs))


def read_features(
    path: StrPath, grid: Grid, class_field: str | None, crs: str | None
) -> tuple[Features, GeometryProjector]:
    """Read vectors, and create their projector. `crs` is for a file that declares none."""
    features = read_vectors(path, class_field)
    if crs and features.crs:
        raise OptionError(f"{path} declares its own CRS. Omit --crs {crs}.")
    projector = GeometryProjector.from_geometries(
        features.file, features.geometries, features.crs or crs, grid
    )
    return features, projector


def create_vector_reference(
    path: StrPath, grid: Grid, features: Features, projector: GeometryProjector
) -> VectorReference:
    class_field = features.field or infer_class_field(path, features.attributes)
    class_names, classes = encode_feature_labels(path, features.attributes[class_field])

    is_point = shapely.get_dimensions(features.geometries) == 0
    xy, feature_indices = shapely.get_coordinates(features.geometries[is_point], return_index=True)
    is_labelled_polygon = ~is_point & (classes >= 0)
    polygons = projector.project_geometries(features.geometries[is_labelled_polygon])
    polygons = shapely.intersection(polygons, shapely.box(0, 0, grid.width, grid.height))
    is_inside = ~shapely.is_empty(polygons)
    polygons, polygon_classes = polygons[is_inside], classes[is_labelled_polygon][is_inside]

    # A polygon that covers no pixel centre counts once, as a point. The first test is a cheap
    # filter: most polygons cover the centre of the pixel that holds their interior point.
    interior_points = shapely.get_coordinates(shapely.point_on_surface(polygons))
    is_subpixel = ~shapely.contains_xy(polygons, *(np.floor(interior_points) + 0.5).T)
    is_subpixel[is_subpixel] = [
        not rasterize_geometries([(polygon, 1)], _get_enclosing_window(*polygon.bounds)).any()
        for polygon in polygons[is_subpixel]
    ]
    positions = np.concatenate([projector.project_points(xy), interior_points[is_subpixel]])
    point_classes = classes[is_point][feature_indices]
    order = np.flatnonzero(~is_subpixel)[np.argsort(polygon_classes[~is_subpixel], kind="stable")]
    return VectorReference(
        path=path,
        grid=grid,
        files=tuple(list_vector_files(path)),
        class_names=class_names,
        class_field=class_field,
        outside_polygon_classes=classes[is_labelled_polygon][~is_inside],
        points=convert_to_pixel_indices(positions, grid),
        point_classes=np.concatenate([point_classes, polygon_classes[is_subpixel]]),
        polygons=polygons[order],
        polygon_classes=polygon_classes[order],
        attributes=features.attributes,
        outside_polygon_count=int((~is_inside).sum()),
        unlabelled_count=int((classes < 0).sum()) + features.empty_count,
        has_only_points=bool(is_point.all()),
        accepts_crs=not features.crs,
    )


def is_inside_grid(positions: np.ndarray, grid: Grid) -> np.ndarray:
    return np.all((positions >= 0) & (positions < (grid.width, grid.height)), axis=1)


def convert_to_pixel_indices(positions: np.ndarray, grid: Grid) -> np.ndarray:
    """Truncate (column, row) positions to integers. Those outside `grid` become (-1, -1)."""
    return np.where(is_inside_grid(positions, grid)[:, None], positions, -1).astype(int)


def _get_enclosing_window(left: float, top: float, right: float, bottom: float) -> Window:
    column, row = int(left), int(top)
    width, height = int(np.ceil(right)) - column, int(np.ceil(bottom)) - row
    return Window(column, row, max(1, width), max(1, height))
