"""Build a composite from open scenes."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rasterio.windows import Window, intersect

from rsclass.bands.band import Band
from rsclass.errors import SceneError
from rsclass.geo.alignment import compute_footprint
from rsclass.geo.grid import Grid
from rsclass.options import ReadOptions
from rsclass.scene.assemble import compute_output_grid
from rsclass.scene.base import Scene
from rsclass.scene.clip import ClippedScene, clip_scene
from rsclass.scene.composite.bands import match_common_bands
from rsclass.scene.composite.grid import (
    compute_composite_grid,
    select_reference_scene,
    select_scenes_in_aoi,
)
from rsclass.scene.composite.inputs import validate_scene_count
from rsclass.scene.composite.scaling import estimate_scaling
from rsclass.scene.composite.scene import CompositeScene, Member
from rsclass.scene.composite.selection import find_key_bands
from rsclass.scene.reproject import reproject_scene
from rsclass.util.text import format_count

log = logging.getLogger("rsclass")

# The minimum side of a tile that cuts through the members' blocks, which limits repeated decoding.
_UNALIGNED_TILE_SIZE = 1024
_SELECTION_RULE = "cloud, haze and cloud shadow, wherever another date is clearer"


def build_composite(scenes: Sequence[Scene], options: ReadOptions) -> Scene:
    """Return one scene that covers `scenes`, which were opened with `get_input_options`.

    `options` supply --aoi, --bounds and --resolution. The order of `scenes` has no effect.
    """
    validate_scene_count(len(scenes))
    scenes = sorted(scenes, key=lambda scene: (scene.date or "", scene.name, scene.source))
    if options.aoi is not None:
        scenes = select_scenes_in_aoi(scenes, options.aoi)
    reference = select_reference_scene(scenes)
    is_clipped = options.aoi is not None or options.bounds is not None
    grid = compute_composite_grid(reference, scenes, is_clipped)
    grid = compute_output_grid(reference.source, grid, options.resolution)
    scene_bands, selected = match_common_bands(scenes)
    members = [
        Member(reproject_scene(scene, grid), footprint, bands)
        for scene, bands in zip(scenes, scene_bands)
        if (footprint := _find_footprint(scene, grid))
    ]
    composite = _create_composite(members, selected, grid)
    clipped = clip_scene(composite, options)
    region = Window(0, 0, grid.width, grid.height)
    if isinstance(clipped, ClippedScene):
        region = clipped.clip_window
    members = [member for member in composite.members if intersect(member.footprint, region)]
    if not members:
        raise SceneError(f"None of the {len(scenes)} scenes overlaps the requested area.")
    members, reflectance_scaling = estimate_scaling(members, composite.key_bands, region)
    composite = replace(
        _create_composite(members, selected, grid),
        block_shape=_get_block_shape(members, region),
        reflectance_scaling=reflectance_scaling,
    )
    log.info(f"Using a {composite.source}.")
    if not any(band.role for band in composite.bands):
        log.warning(
            "The bands have no roles, so cloud detection assumes that they are in order of "
            "wavelength. Identify them with --band-names or --sensor."
        )
    if not isinstance(clipped, ClippedScene):
        return composite
    return ClippedScene.from_scene(
        composite,
        grid=clipped.grid,
        files=clipped.files,
        exclusion_rules=clipped.exclusion_rules,
        clip_window=region,
        polygons=clipped.polygons,
    )


def _find_footprint(scene: Scene, grid: Grid) -> Window | None:
    if scene.grid.transform is None or grid.transform is None:
        return Window(0, 0, grid.width, grid.height)
    footprint = compute_footprint(scene.grid, grid)
    return footprint and grid.pad_window(footprint, (1, 1))  # a projected edge is curved


def _create_composite(
    members: Sequence[Member], selected: Sequence[int], grid: Grid
) -> CompositeScene:
    scenes = [member.scene for member in members]
    scalings = {
        (member.gain, *((band.scale, band.offset) for band in member.bands)) for member in members
    }
    is_rescaled = len(scalings) > 1
    bands = tuple(
        _merge_bands(versions, is_rescaled).with_number(number)
        for number, versions in enumerate(zip(*(member.bands for member in members)), 1)
    )
    selected_bands = tuple(bands[index] for index in selected)
    dates = [scene.date for scene in scenes if scene.date]
    period = list(dict.fromkeys(dates[:1] + dates[-1:]))
    source = f"composite of {format_count(len(scenes), 'scene', 'scenes')}"
    rules = (rule.partition(", from ")[0] for scene in scenes for rule in scene.exclusion_rules)
    return CompositeScene(
        name="_".join(["composite", *period]),
        source=f"{source} ({' to '.join(period)})" if period else source,
        grid=grid,
        bands=selected_bands,
        available_bands=bands,
        dtype=np.dtype(np.float32),
        is_compressed=True,  # selecting again costs as much as decoding again
        has_explicit_bands=scenes[0].has_explicit_bands,
        files=tuple(dict.fromkeys(file for scene in scenes for file in scene.files)),
        date=dates[(len(dates) - 1) // 2] if dates else None,
        is_cloud_masked=all(scene.is_cloud_masked for scene in scenes),
        exclusion_rules=(*dict.fromkeys(rules), _SELECTION_RULE),
        members=tuple(members),
        key_bands=tuple(band.number - 1 for band in find_key_bands(selected_bands)),
        is_rescaled=is_rescaled,
    ).select_bands(selected_bands)


def _merge_bands(versions: Sequence[Band], is_rescaled: bool) -> Band:
    """Return the composite's band, from the version of each member."""
    band = max(versions, key=lambda band: (bool(band.role), bool(band.units)))
    if not is_rescaled:
        return band
    source = "each scene's own scale and offset"
    return replace(band, scale=1.0, offset=0.0, scale_source=source, is_scale_inferred=False)


def _get_block_shape(members: Sequence[Member], region: Window) -> tuple[int, int]:
    """Return the largest block of the members, enlarged if tiles would cut through blocks."""
    rows, cols = np.max([member.scene.block_shape for member in members], axis=0).tolist()
    # A footprint is padded by one pixel, except at the edge of the grid.
    is_aligned = all(
        (start + bool(start) - region_start) % side == 0
        for member in members
        if member.scene.is_compressed
        for start, region_start, side in zip(
            (member.footprint.row_off, member.footprint.col_off),
            (region.row_off, region.col_off),
            member.scene.block_shape,
        )
    )
    if not is_aligned and cols <= _UNALIGNED_TILE_SIZE:
        rows, cols = (side * max(1, _UNALIGNED_TILE_SIZE // side) for side in (rows, cols))
    return min(rows, region.height), min(cols, region.width)
