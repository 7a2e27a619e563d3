"""Assign reference samples to cross-validation folds.

Adjacent pixels are correlated, so a polygon, or a block of a raster, stays in one fold.
"""

import numpy as np
from rasterio.windows import Window

from rsclass.geo.rasterize import rasterize_geometries
from rsclass.reference import Reference
from rsclass.reference.vector import VectorReference

FOLD_COUNT = 10
_BLOCKS_PER_SIDE = 16


def assign_point_folds(reference: Reference) -> np.ndarray:
    """Return the fold of each point, stratified by class and independent of the row order."""
    keys = np.column_stack([reference.point_classes, reference.points])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel() % FOLD_COUNT


def assign_pixel_folds(reference: Reference, window: Window) -> np.ndarray:
    """Return the fold of each labelled pixel of `window`, as an array of the window's shape."""
    if isinstance(reference, VectorReference):
        shapes = [
            (reference.polygons[index], index % FOLD_COUNT)
            for index in reference.find_polygons(window).tolist()
        ]
        return rasterize_geometries(shapes, window)
    grid = reference.grid
    block_rows = (window.row_off + np.arange(window.height)) * _BLOCKS_PER_SIDE // grid.height
    block_columns = (window.col_off + np.arange(window.width)) * _BLOCKS_PER_SIDE // grid.width
    return _get_block_folds(block_rows[:, None], block_columns)


def assign_block_folds(positions: np.ndarray) -> np.ndarray:
    """Return the fold of each (row, column) position, by blocks of their bounding box."""
    if not len(positions):
        return np.empty(0, np.uint8)
    offsets = positions - positions.min(axis=0)
    return _get_block_folds(*(offsets * _BLOCKS_PER_SIDE // (offsets.max() + 1)).T)


def _get_block_folds(block_rows: np.ndarray, block_columns: np.ndarray) -> np.ndarray:
    return ((3 * block_rows + block_columns) % FOLD_COUNT).astype(np.uint8)
