"""The options with which the inputs of a composite are opened, and their limit."""

from dataclasses import replace

from rsclass.errors import SceneError
from rsclass.limits import MAX_COMPOSITE_SCENES
from rsclass.options import ReadOptions


def get_input_options(options: ReadOptions) -> ReadOptions:
    """Unset the options that `build_composite` applies to the composite's own grid."""
    return replace(options, composite=False, aoi=None, bounds=None, resolution=None)


def validate_scene_count(scene_count: int) -> None:
    if scene_count > MAX_COMPOSITE_SCENES:
        raise SceneError(
            f"{scene_count:,} scenes exceed the limit of {MAX_COMPOSITE_SCENES:,} for a composite. "
            "Select fewer with --dates, or composite each area separately."
        )
