"""Turn satellite scenes into named land-cover maps."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rsclass.errors import RsclassError
from rsclass.version import VERSION as __version__

if TYPE_CHECKING:
    from rsclass.api.change import detect_change
    from rsclass.api.deliverables import compute_areas, export_polygons
    from rsclass.api.imagery import batch, classify, fit, open_scene, predict
    from rsclass.api.maps import assess, plot_map, relabel
    from rsclass.kmeans.estimator import KMeans
    from rsclass.model import Model
    from rsclass.scene import Scene

__all__ = [
    "KMeans",
    "Model",
    "RsclassError",
    "Scene",
    "__version__",
    "assess",
    "batch",
    "classify",
    "compute_areas",
    "detect_change",
    "export_polygons",
    "fit",
    "open_scene",
    "plot_map",
    "predict",
    "relabel",
]

# The module of each public name. It is imported on first use, so that the command line starts fast.
_MODULES = {
    "KMeans": "kmeans.estimator",
    "Model": "model",
    "Scene": "scene",
    "assess": "api.maps",
    "batch": "api.imagery",
    "classify": "api.imagery",
    "compute_areas": "api.deliverables",
    "export_polygons": "api.deliverables",
    "detect_change": "api.change",
    "fit": "api.imagery",
    "open_scene": "api.imagery",
    "plot_map": "api.maps",
    "predict": "api.imagery",
    "relabel": "api.maps",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rsclass' has no attribute '{name}'")
    from rsclass.util.keywords import translate_messages

    value = getattr(import_module(f"rsclass.{_MODULES[name]}"), name)
    if not isinstance(value, type):
        value = translate_messages(value)
        value.__module__ = __name__  # pickle looks a function up by its module and name
    return globals().setdefault(name, value)


def __dir__() -> list[str]:
    return __all__
