"""Write pixel centres as the points of a GeoPackage."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rsclass.geo.grid import Grid


def write_points(
    path: Path, grid: Grid, rows: np.ndarray, cols: np.ndarray, fields: Mapping[str, np.ndarray]
) -> None:
    import pyogrio.raw
    import shapely

    a, b, c, d, e, f = grid.transform[:6] if grid.transform else (1, 0, 0, 0, 1, 0)
    x, y = cols + 0.5, rows + 0.5
    points = shapely.to_wkb(shapely.points(a * x + b * y + c, d * x + e * y + f))
    # Encoded in memory, because SQLite reports a full disk as a missing table.
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # pyogrio warns about a missing CRS
        pyogrio.raw.write(
            content,
            points,
            list(fields.values()),
            list(fields),
            layer="sample",
            driver="GPKG",
            geometry_type="Point",
            crs=grid.crs.wkt if grid.crs and grid.transform else None,
            dataset_options={"VERSION": "1.2"},  # older QGIS warns of later ones
        )
    path.write_bytes(content.getbuffer())
