"""The report's imagery: colour composites, and sampled pixels for the scatter plot."""

import base64
import io
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from rasterio.windows import Window

from rsclass.bands.band import ROLE_SUBSTITUTES, Band
from rsclass.io.paths import get_base_name
from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import Legend
from rsclass.options import Options
from rsclass.scene import Block, Scene, Status
from rsclass.viz.preview import PREVIEW_SIZE, Preview
from rsclass.viz.report.gaps import encode_gaps
from rsclass.viz.report.method import format_options, redact_directories
from rsclass.viz.view import MapView

_COMPOSITES = {
    "True colour": ("red", "green", "blue"),
    "Infrared": ("nir", "red", "green"),
    "Short-wave infrared": ("swir1", "nir", "red"),
}
_STRETCH_PERCENTILES = (1, 99)  # mapped to black and white
# The brightness of the brightest ground and cloud, if there is cloud. Only nodata is then white.
_GROUND_LEVEL, _CLOUD_LEVEL = 0.75, 0.95
_SCATTER_GRID_SIZE = 128
_MAX_POINT_COUNT, _MAX_POINT_VALUE_COUNT = 4000, 100_000


class ImageryCollector:
    """Downsamples each block during labelling, so that the scene is read only once."""

    def __init__(
        self, scene: Scene, legend: Legend, max_composite_count: int | None = None
    ) -> None:
        self._scene = scene
        self._cloud_values = [c.value for c in legend if c.cover in (Cover.CLOUD, Cover.SHADOW)]
        self._composites = dict(list(_select_composites(scene.bands).items())[:max_composite_count])
        self._displayed_bands = sorted(
            {index for indices in self._composites.values() for index in indices}
        )
        grid, dtype = scene.grid, scene.dtype.type
        self._image = Preview(grid, PREVIEW_SIZE, len(self._displayed_bands), dtype)
        self._statuses = Preview(grid, PREVIEW_SIZE)
        self._points = Preview(grid, _SCATTER_GRID_SIZE, len(scene.bands), dtype)
        self._point_classes = Preview(grid, _SCATTER_GRID_SIZE)

    def add_block(self, window: Window, block: Block, classes: np.ndarray) -> None:
        self._image.add_window(window, block.values[self._displayed_bands])
        statuses = block.status
        for value in self._cloud_values:  # unmasked cloud would darken the stretch of the ground
            statuses = np.where(classes == value, np.uint8(Status.CLOUD), statuses)
        self._statuses.add_window(window, statuses)
        self._points.add_window(window, block.values)
        self._point_classes.add_window(window, classes)

    def render_images(self, size: tuple[int, int]) -> dict[str, Image.Image]:
        """Return each colour composite by name, north up."""
        view, statuses = MapView.from_grid(self._scene.grid), self._statuses.pixels
        # Rendering fills with 0 outside the grid. Invert twice to make that white, like nodata.
        channels = {
            index: Image.fromarray(~view.render_pixels(~_stretch_contrast(plane, statuses), size))
            for index, plane in zip(self._displayed_bands, self._image.pixels)
        }
        return {
            name: Image.merge("RGB", [channels[index] for index in indices])
            for name, indices in self._composites.items()
        }

    def to_json(self, options: Options, before: "ImageryCollector | None" = None) -> dict[str, Any]:
        """Return the report's `imagery`: all that only the scene and the run's `options` provide.

        For a change map, `before` has the first date, and each date has one composite.
        """
        view, statuses = MapView.from_grid(self._scene.grid), self._statuses.pixels
        size, collectors = compute_image_size(view), {"": self}
        if before:
            collectors = {"Before: ": before, "After: ": self}
            statuses = np.maximum(before._statuses.pixels, statuses)
        scenes = [collector._scene for collector in collectors.values()]
        rules = (redact_directories(rule) for scene in scenes for rule in scene.exclusion_rules)
        paths = (path for scene in scenes for path in scene.files or [scene.source])
        return {
            "images": [
                {"name": prefix + name, "uri": _encode_jpeg_uri(image)}
                for prefix, collector in collectors.items()
                for name, image in collector.render_images(size).items()
            ],
            "gapCodes": encode_raster(view.render_pixels(encode_gaps(statuses), size)),
            "rules": list(dict.fromkeys(rules)),
            "inputs": list(dict.fromkeys(map(get_base_name, paths))),
            "options": format_options(options),
            **({} if before else self._sample_scatter_points()),
        }

    def _sample_scatter_points(self) -> dict[str, Any]:
        bands, classes = self._scene.bands, self._point_classes.pixels.reshape(-1)
        count = min(_MAX_POINT_COUNT, _MAX_POINT_VALUE_COUNT // len(bands))
        # Shuffled, so that no part of the scene is always drawn on top.
        point_indices = np.random.default_rng(0).permutation(np.flatnonzero(classes))[:count]
        stored_values = self._points.pixels.reshape(len(bands), -1)[:, point_indices].astype(float)
        values = [
            round_values(row * band.scale + band.offset) for row, band in zip(stored_values, bands)
        ]
        return {"pointClasses": classes[point_indices].tolist(), "points": values}


def compute_image_size(view: MapView) -> tuple[int, int]:
    """Return the image size. An integer zoom keeps a small grid's pixels equal in size."""
    max_size = max(view.grid.shape)
    zoom = max(1, 1200 // max_size)
    return view.fit_size(min(PREVIEW_SIZE, max_size * zoom))


def encode_raster(pixels: np.ndarray) -> str:
    """Return uint8 `pixels` in row-major order, deflated and in Base64."""
    return base64.b64encode(zlib.compress(pixels.tobytes(), 3)).decode()


def round_values(values: np.ndarray) -> list[float]:
    """Round to six significant digits, to shorten the JSON."""
    return [float(f"{value:.6g}") for value in values.tolist()]


def _select_composites(bands: Sequence[Band]) -> dict[str, list[int]]:
    """Return the red, green and blue band indices of each available composite, by name."""
    roles = {band.role: index for index, band in enumerate(bands)}
    for role, substitute in ROLE_SUBSTITUTES.items():
        if substitute in roles:
            roles.setdefault(role, roles[substitute])
    composites = {
        name: [roles[role] for role in required_roles]
        for name, required_roles in _COMPOSITES.items()
        if all(role in roles for role in required_roles)
    }
    count = len(bands)
    fallback_indices = [0, 1, 2] if count == 3 else [count * 5 // 6, count // 2, count // 6]
    return composites or {
        ", ".join(dict.fromkeys(bands[index].label for index in fallback_indices)): fallback_indices
    }


def _stretch_contrast(plane: np.ndarray, statuses: np.ndarray) -> np.ndarray:
    """Scale a band to uint8 by a percentile stretch and gamma. Other gaps than cloud are white."""
    is_ground, is_cloud = statuses == Status.VALID, (statuses == Status.CLOUD) & np.isfinite(plane)
    brightness = np.full(plane.shape, 255, np.uint8)
    if is_ground.any() or is_cloud.any():
        low, high = _compute_range(plane[is_ground if is_ground.any() else is_cloud])
        knots, levels = [low, high if high > low else low + 1], [0.0, 1.0]
        if is_cloud.any():
            knots.append(max(_compute_range(plane[is_cloud])[1], 2 * knots[1] - low))
            levels = [0.0, _GROUND_LEVEL, _CLOUD_LEVEL]
        is_shown = is_ground | is_cloud
        brightness[is_shown] = _apply_curve(plane[is_shown], knots, levels)
    return brightness


def _apply_curve(values: np.ndarray, knots: list[float], levels: list[float]) -> np.ndarray:
    """Interpolate and apply the gamma. A lookup table is faster for 8-bit and 16-bit values."""
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return _apply_curve(np.arange(1 << 8 * values.itemsize), knots, levels)[values]
    return (np.interp(values, knots, levels).astype(np.float32) ** 0.8 * 255).astype(np.uint8)


def _compute_range(values: np.ndarray) -> list[float]:
    sample = values[:: 1 + len(values) // 100_000].astype(float)
    return list(np.percentile(sample, _STRETCH_PERCENTILES))


def _encode_jpeg_uri(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
