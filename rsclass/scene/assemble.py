"""Build a Scene from the output of the readers and the read options."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import replace

from rasterio.windows import Window

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE, Band
from rsclass.bands.roles import make_bands_unique, validate_band_count
from rsclass.bands.selection import select_bands
from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.io.metadata import validate_grid_size
from rsclass.io.raster import Raster
from rsclass.io.resample import compute_pixel_transform
from rsclass.options import ReadOptions
from rsclass.scene.base import Scene
from rsclass.scene.clip import clip_scene
from rsclass.scene.clouds import QualityBand
from rsclass.scene.contents import Layer, SceneContents
from rsclass.scene.dates import find_date, validate_date
from rsclass.scene.masks import apply_masks
from rsclass.scene.raster import RasterScene
from rsclass.scene.resolver import MAX_REFLECTANCE_OFFSET, resolve_contents

log = logging.getLogger("rsclass")

_MAX_OFFSET_IN_STORED_UNITS = 1e6  # a 16-bit band has 65,536 values


def assemble_scene(
    name: str, source: str, stack: Sequence[SceneContents], options: ReadOptions
) -> Scene:
    """Build the scene of one input, or of the several inputs that --stack joins."""
    if len(stack) == 1:
        contents = resolve_contents(source, stack[0], options)
        bands = select_bands(source, tuple(contents.bands), options)
    else:
        contents, bands = _join_stack(source, stack, options)
    contents = replace(contents, date=contents.date or find_date(name))
    validate_date(source, contents.date, options)
    if options.cloud_buffer and not contents.quality:
        raise SceneError(f"{source}: it has no quality band, which --cloud-buffer requires.")
    _validate_offset(source, bands, options)
    native_grid = _compute_common_grid([contents.layers[band.number - 1] for band in bands])
    output_grid = compute_output_grid(source, native_grid, options.resolution)
    pixel_size_ratios = (
        output / native for output, native in zip(output_grid.resolution, native_grid.resolution)
    )
    is_downsampled = min(pixel_size_ratios) >= 1 + 1e-6
    read_grid = native_grid if is_downsampled else output_grid
    # Masks apply before downsampling, so that masked pixels do not contribute to the means.
    scene = apply_masks(
        RasterScene.from_contents(name, source, contents, bands, read_grid, options), options.masks
    )
    if is_downsampled:
        from rsclass.scene.resample import DownsampledScene

        scene = DownsampledScene.from_grid(scene, output_grid)
    return clip_scene(scene, options)


def _validate_offset(source: str, bands: Sequence[Band], options: ReadOptions) -> None:
    """Reject an --offset that is in stored units, as offsets in metadata often are."""
    for band in bands if options.offset else ():
        is_reflectance = options.scale is None and band.units in (
            SURFACE_REFLECTANCE,
            TOA_REFLECTANCE,
        )
        max_offset = (
            MAX_REFLECTANCE_OFFSET if is_reflectance else _MAX_OFFSET_IN_STORED_UNITS * band.scale
        )
        if abs(band.offset) > max_offset:
            example = f", as in --offset {band.offset * band.scale:g}" if band.scale < 1 else ""
            raise SceneError(
                f"{source}: --offset {band.offset:g} is added after the scale of {band.scale:g}, "
                f"and far exceeds the values of {band.label}. Specify it in scaled units{example}."
            )


def compute_output_grid(source: str, grid: Grid, resolution: float | None) -> Grid:
    """Apply --resolution to `grid`."""
    if resolution is None or all(math.isclose(resolution, size) for size in grid.resolution):
        return grid
    if grid.transform is None:
        raise SceneError(f"{source}: it has no geotransform, which --resolution requires.")
    output_grid = (
        grid.resample_to_resolution(resolution) if resolution > min(grid.resolution) / 100 else None
    )
    if output_grid is None or not output_grid.pixel_count:
        raise SceneError(
            f"{source}: --resolution {resolution:g} is far from its pixel size of "
            f"{grid.resolution[0]:g}. Specify it in the units of the scene's CRS."
        )
    validate_grid_size(source, *output_grid.shape)
    return output_grid


def _join_stack(
    source: str, stack: Sequence[SceneContents], options: ReadOptions
) -> tuple[SceneContents, tuple[Band, ...]]:
    """Concatenate the bands of several scenes. Return the result and its selected bands.

    In --bands, "red" and "3" select that band of every scene. A name such as "red_2", or a number
    beyond the bands of a scene, makes all the selectors refer to the joined bands.
    """
    band_counts = [len(contents.layers) for contents in stack]
    band_count = sum(band_counts)
    validate_band_count(source, band_count)
    selects_from_stack = any(
        _refers_to_stack(str(selector), stack, min(band_counts)) for selector in options.bands or ()
    )
    quality: list[QualityBand] = []
    layers: list[Layer] = []
    selected_indices: list[int] = []
    for stack_index, contents in enumerate(stack):
        start = len(layers)
        scene_options = replace(options, bands=None) if selects_from_stack else options
        if options.band_names and len(options.band_names) == band_count:
            scene_options = replace(
                scene_options, band_names=options.band_names[start : start + len(contents.layers)]
            )
        label = contents.layers[0].raster.label
        contents = resolve_contents(label, contents, scene_options)
        scene_bands = tuple(contents.bands)
        quality += contents.quality
        selected_indices += [
            start + band.number - 1 for band in select_bands(label, scene_bands, scene_options)
        ]
        for layer, band in zip(contents.layers, scene_bands):
            band = band.with_number(start + band.number)
            # Only the first red band has the role. That of the second scene is named red_2.
            if band.role and any(previous.band.role == band.role for previous in layers):
                band = replace(
                    band.without_role(),
                    name=f"{band.role}_{stack_index + 1}",
                    wavelength=None,
                    is_named=True,
                )
            layers.append(replace(layer, band=band, stack_index=stack_index))
    bands = make_bands_unique([layer.band for layer in layers])
    joined = SceneContents(
        layers,
        quality,
        [file for contents in stack for file in contents.files],
        stack[0].date,
    ).with_bands(bands)
    if selects_from_stack:
        return joined, select_bands(source, bands, options)
    return joined, tuple(bands[index] for index in selected_indices)


def _refers_to_stack(selector: str, stack: Sequence[SceneContents], min_band_count: int) -> bool:
    if re.fullmatch(r"[\d\s-]+", selector):
        return any(int(number) > min_band_count for number in re.findall(r"\d{1,9}", selector))
    is_band_name = any(band.name.lower() == selector.lower() for band in stack[0].bands)
    return not is_band_name and re.fullmatch(r".*_\d", selector) is not None


def _compute_common_grid(layers: Sequence[Layer]) -> Grid:
    """Return the finest grid of the layers, cropped to the intersection of the stacked scenes."""
    finest_rasters = []
    for stack_index in dict.fromkeys(layer.stack_index for layer in layers):
        rasters = list(
            dict.fromkeys(layer.raster for layer in layers if layer.stack_index == stack_index)
        )
        finest_rasters.append(min(rasters, key=_get_rounded_pixel_size))
        for raster in rasters:
            if raster is not finest_rasters[-1]:
                _validate_same_bounds(raster, finest_rasters[-1])
    reference = min(finest_rasters, key=_get_rounded_pixel_size)
    grid = reference.header.grid
    for raster in finest_rasters:
        if raster is not reference:
            grid = _crop_to_raster(grid, raster, reference)
    if grid.shape != reference.header.grid.shape:
        log.info("The stacked scenes differ in extent: the map covers their intersection.")
    return grid


def _get_rounded_pixel_size(raster: Raster) -> float:
    return float(f"{raster.header.grid.resolution[0]:.6g}")


def _compute_pixel_bounds(
    raster: Raster, grid: Grid, reference: Raster
) -> tuple[float, float, float, float]:
    """Return the raster's (left, top, right, bottom) in pixels of `grid`."""
    raster_grid = raster.header.grid
    mapping = compute_pixel_transform(raster_grid, grid)
    if mapping is None:
        attribute = (
            f"CRS ({raster_grid.crs_name})"
            if raster_grid.crs != grid.crs
            else f"size ({raster_grid.width} x {raster_grid.height}) or orientation"
        )
        raise SceneError(
            f"{raster.label}: its {attribute} differs from that of {reference.label}. "
            "Warp them to one grid with gdalwarp."
        )
    return *(~mapping @ (0, 0)), *(~mapping @ (raster_grid.width, raster_grid.height))


def _validate_same_bounds(raster: Raster, reference: Raster) -> None:
    grid, raster_grid = reference.header.grid, raster.header.grid
    edges = zip(_compute_pixel_bounds(raster, grid, reference), (0, 0, grid.width, grid.height))
    # The edge of a coarser band may differ by one of its pixels, as Landsat's do from the pan band.
    pixel_size_ratio = raster_grid.resolution[0] / grid.resolution[0]
    tolerance = pixel_size_ratio if pixel_size_ratio > 1.01 else 0.25
    if max(abs(actual - expected) for actual, expected in edges) > tolerance:
        actual_bounds, expected_bounds = (
            ", ".join(f"{edge:.10g}" for edge in bounds)
            for bounds in (raster_grid.bounds, grid.bounds)
        )
        raise SceneError(
            f"{raster.label}: its bounds ({actual_bounds}) differ from those of {reference.label} "
            f"({expected_bounds}), so they are not bands of one scene. Warp them to one grid with "
            "gdalwarp, or use `rsclass batch` if they are tiles."
        )


def _crop_to_raster(grid: Grid, raster: Raster, reference: Raster) -> Grid:
    left, top, right, bottom = map(round, _compute_pixel_bounds(raster, grid, reference))
    left, top = max(0, left), max(0, top)
    width, height = min(grid.width, right) - left, min(grid.height, bottom) - top
    if width <= 0 or height <= 0:
        raise SceneError(
            f"{raster.label}: it does not overlap {reference.label}, so --stack cannot join them. "
            "Use `rsclass batch` for scenes of different areas."
        )
    return (
        grid
        if (height, width) == grid.shape
        else grid.crop_to_window(Window(left, top, width, height))
    )
