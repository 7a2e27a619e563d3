"""Any input as a Scene: a grid, bands, and `read(window)`."""

from rsclass.scene.base import Block, Scene, Status, WrappedScene
from rsclass.scene.open import SceneSource, find_scenes, open_scene

__all__ = ["Block", "Scene", "SceneSource", "Status", "WrappedScene", "find_scenes", "open_scene"]
