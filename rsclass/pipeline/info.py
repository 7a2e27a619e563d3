"""Describe the scenes in some paths, and the evidence for how each would be read."""

from collections.abc import Iterator, Sequence
from typing import Any

from rsclass.bands.band import Band, find_ambiguity
from rsclass.errors import SceneError
from rsclass.options import ReadOptions
from rsclass.pipeline.generated_files import GeneratedFileFilter
from rsclass.pipeline.sources import open_all_scenes, open_single_scene
from rsclass.scene import Scene, find_scenes, open_scene
from rsclass.scene.open import can_stack_as_bands
from rsclass.util.paths import StrPath


def describe_inputs(paths: Sequence[StrPath], options: ReadOptions) -> Iterator[dict[str, Any]]:
    """Yield a description of each scene. If one of several is unreadable, it has an `error` key."""
    if options.composite:
        yield describe_scene(open_single_scene(paths, options), options)
        return
    generated_files = GeneratedFileFilter()
    sources = find_scenes(paths, options, generated_files)
    if options.dates:
        yield from (describe_scene(scene, options) for scene in open_all_scenes(paths, options))
        return
    if len(sources) == 1 or can_stack_as_bands(sources):
        yield describe_scene(open_scene(paths, options, generated_files), options)
        return
    for source in sources:
        try:
            yield describe_scene(source.open(options), options)
        except SceneError as error:
            yield {"name": source.name, "source": source.source, "error": str(error)}


def describe_scene(scene: Scene, options: ReadOptions) -> dict[str, Any]:
    grid = scene.grid
    has_transform = grid.transform is not None
    methods = (has_transform, "geotransform"), (grid.gcps, "control points"), (grid.rpcs, "RPCs")
    return {
        "name": scene.name,
        "source": scene.source,
        "date": scene.date,
        "grid": {
            "width": grid.width,
            "height": grid.height,
            "crs": grid.crs_name if grid.crs else None,
            "georeferencing": next((method for is_present, method in methods if is_present), None),
            "transform": list(grid.transform[:6]) if grid.transform else None,
            "resolution": list(grid.resolution) if has_transform else None,
            "bounds": list(grid.bounds) if has_transform else None,
        },
        **_describe_sensor(scene.available_bands),
        "dtype": scene.dtype.name,
        "block_shape": list(scene.block_shape),
        "bands": [
            _describe_band(band, band in scene.bands, options) for band in scene.available_bands
        ],
        "cloud_masked": scene.is_cloud_masked,
        "mask": list(scene.exclusion_rules),
        "files": list(scene.files),
    }


def _describe_sensor(bands: Sequence[Band]) -> dict[str, str | None]:
    """Return the sensor, the evidence for it, and the reason why roles are missing, if known."""
    band = next((band for band in bands if band.sensor), None)
    return {
        "sensor": band.sensor if band else None,
        "sensor_from": band.role_source.partition(" (")[0] if band else None,
        "ambiguity": find_ambiguity(bands),
    }


def _describe_band(band: Band, is_used: bool, options: ReadOptions) -> dict[str, Any]:
    reason = "not among --bands" if options.bands else band.exclusion_reason
    return {
        "number": band.number,
        "name": band.name,
        "role": band.role,
        "role_from": band.role_source if band.role else None,
        "wavelength_nm": band.wavelength,
        "scale": band.scale,
        "offset": band.offset,
        "units": band.units,
        "scale_from": band.scale_source or None,
        "used": is_used,
        "left_out": None if is_used else reason,
    }
