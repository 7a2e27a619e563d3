"""Divide one class of a model into spectral classes, for --split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np
from rasterio.windows import Window

from rsclass.bands.band import Band
from rsclass.errors import ModelError, OptionError
from rsclass.geo.area import PixelAreas
from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import Legend, MapClass, compute_shade
from rsclass.limits import MAX_CLASSES
from rsclass.model import Model
from rsclass.model.model import Clusters
from rsclass.model.predict import Labeller
from rsclass.model.split import Split
from rsclass.options import Options
from rsclass.pipeline.fit import build_kmeans_settings, fit_spectral_model
from rsclass.sampling.draw import draw_sample
from rsclass.sampling.filtering import filter_saturation, resolve_sample_size
from rsclass.scene import Block, Scene, Status
from rsclass.scene.base import WrappedScene
from rsclass.util.text import normalise_name

_DEFAULT_CLASS_COUNT = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class _ClassScene(WrappedScene):
    """Masks every pixel that `labeller` does not assign to the class `value`."""

    labeller: Labeller
    value: int

    def read(self, window: Window) -> Block:
        halo = self.labeller.halo
        block = self.wrapped.read_with_halo(window, halo)
        is_member = self.labeller.label_block(block, halo).classes == self.value
        values = block.values[:, halo : halo + window.height, halo : halo + window.width]
        status = np.where(is_member, Status.VALID, Status.MASKED).astype(np.uint8)
        return Block(np.ascontiguousarray(values), status)

    def select_bands(self, bands: Sequence[Band]) -> Scene:
        raise NotImplementedError("The labeller needs all bands of its model.")


def split_class(scene: Scene, model: Model, options: Options) -> Model:
    """Return `model` with the class of --split divided. `scene` must have the model's bands."""
    fit = options.fit
    if fit.merge or fit.sample == "all":
        raise OptionError("--split takes neither --merge nor --sample all.")
    parent = _find_class(model.legend, str(fit.split))
    if fit.k is None and not build_kmeans_settings(options).can_infer_k:
        fit = replace(fit, k=_DEFAULT_CLASS_COUNT)
    labeller = Labeller(model, scene.bands, scene.dtype, PixelAreas(scene.grid).pixel_size)
    scenes = [_ClassScene.from_scene(scene, labeller=labeller, value=parent.value)]
    sample = draw_sample(scenes, resolve_sample_size(scenes, fit), fit.seed, options.run).sample
    if sample is None:
        raise ModelError(f"--split: {scene.source} has no pixel of the class {parent.name!r}.")
    unnamed = replace(
        sample,
        bands=tuple(band.without_role() for band in sample.bands),
        neighbours=sample.neighbours[..., :0],
    )
    division = fit_spectral_model(filter_saturation(unnamed, scenes), replace(options, fit=fit))
    return _apply_division(model, parent, division)


def _find_class(legend: Legend, text: str) -> MapClass:
    """Return the class with the name `text`, or else the one with that value."""
    matches = [entry for entry in legend if normalise_name(entry.name) == normalise_name(text)]
    matches += [entry for entry in legend if str(entry.value) == text.strip()]
    if not matches:
        listing = ", ".join(f"{entry.name!r} ({entry.value})" for entry in legend)
        raise OptionError(f"--split is {text!r}; expected a class of the model: {listing}.")
    return matches[0]


def _apply_division(model: Model, parent: MapClass, division: Model) -> Model:
    """Append the clusters of `division`, each as a class, in place of `parent`."""
    old, new = model.clusters, division.clusters
    classes = _create_subclasses(model.legend, parent, len(new.centres))
    parents = np.flatnonzero(old.class_values == parent.value)
    fractions = np.append(old.fractions, old.fractions[parents].sum() * new.fractions)
    fractions[parents] = 0
    clusters = Clusters(
        np.vstack([old.centres, old.centres[[parents[0]] * len(classes)]]),
        np.vstack([old.spectra, new.spectra]),
        fractions,
        np.append(old.class_values, [entry.value for entry in classes]).astype(np.uint8),
    )
    classes += [entry for entry in model.legend if entry != parent]
    legend = replace(model.legend, classes=tuple(sorted(classes, key=lambda entry: entry.value)))
    split = Split(parents, division.normaliser, division.metric, new.centres)
    metadata = dict(model.fit_metadata)
    if "sweep" in division.fit_metadata:
        metadata |= {key: division.fit_metadata[key] for key in ("sweep", "k")}
    divided = replace(model, fit_metadata=metadata, splits=(*model.splits, split))
    return divided.replace_classes(clusters, legend)


def _create_subclasses(legend: Legend, parent: MapClass, class_count: int) -> list[MapClass]:
    """The first class has the parent's value. The others avoid the values of the covers."""
    used_values = {entry.value for entry in legend}
    start = max(*used_values, *Cover) + 1
    candidates = (*range(start, MAX_CLASSES + 1), *range(1, start))
    unused_values = (value for value in candidates if value not in used_values)
    values = [parent.value, *islice(unused_values, class_count - 1)]
    if len(values) < class_count:
        raise OptionError(
            f"--split would give {len(legend) + class_count - 1} classes, but a map holds at most "
            f"{MAX_CLASSES}. Lower -k."
        )
    used_names = {normalise_name(entry.name) for entry in legend}
    separator = "." if parent.name[-1].isdigit() else " "
    all_names = (f"{parent.name}{separator}{number}" for number in count(1))
    names = (name for name in all_names if normalise_name(name) not in used_names)
    return [
        replace(
            parent, value=value, name=name, color=compute_shade(parent.color, rank, class_count)
        )
        for rank, (value, name) in enumerate(zip(values, names))
    ]
