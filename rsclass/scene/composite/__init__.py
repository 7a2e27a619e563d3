"""One scene from several dates and tiles, in which each pixel is one clear observation."""

from rsclass.scene.composite.build import build_composite
from rsclass.scene.composite.inputs import get_input_options, validate_scene_count

__all__ = ["build_composite", "get_input_options", "validate_scene_count"]
