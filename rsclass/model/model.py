"""The fitted model: everything that is needed to label another scene identically."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rsclass.bands.band import Band
from rsclass.errors import ModelError, RsclassError
from rsclass.features.normalise import Normaliser
from rsclass.features.projection import Projection
from rsclass.kmeans import Metric
from rsclass.landcover.legend import Legend, render_class_table
from rsclass.model import storage
from rsclass.model.confidence import ConfidenceModel
from rsclass.model.split import Split
from rsclass.util.atomic import publish_file
from rsclass.util.keywords import translate_messages
from rsclass.util.paths import StrPath


@dataclass(frozen=True, eq=False)
class Clusters:
    """The result of k-means. Each array has one row per cluster."""

    centres: np.ndarray  # (clusters, features)
    spectra: np.ndarray  # (clusters, bands), the mean band values of the sampled pixels
    fractions: np.ndarray  # the fraction of the sample in each cluster
    class_values: np.ndarray  # uint8, the map value of each cluster


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted classification: clusters in feature space, and the class of each cluster."""

    bands: tuple[Band, ...]
    input_band_count: int  # all bands of the fitted input, including unused ones
    normaliser: Normaliser
    metric: Metric
    clusters: Clusters
    legend: Legend
    far_distance: float  # the 99th percentile of the sample's distances to their centres
    fit_metadata: Mapping[str, Any] = field(default_factory=dict)  # does not affect labelling
    # Only a class model has these two. Without a projection, each band is one feature.
    projection: Projection | None = None
    confidence: ConfidenceModel | None = None
    # Their clusters are the last of `clusters`, where each repeats the centre of a parent.
    splits: tuple[Split, ...] = ()

    @property
    def centres(self) -> np.ndarray:
        """The (clusters, features) cluster centres."""
        return self.clusters.centres

    def compute_class_fractions(self) -> list[float]:
        """Return the fraction of the sample in each class, in legend order."""
        fractions = np.bincount(self.clusters.class_values, self.clusters.fractions, minlength=256)
        return [float(fractions[entry.value]) for entry in self.legend]

    def remap_classes(self, new_values: Mapping[int, int], legend: Legend) -> "Model":
        """Return a copy with `legend`. `new_values` maps each old class value to its new one."""
        values = np.array([new_values[value] for value in self.clusters.class_values], np.uint8)
        return self.replace_classes(replace(self.clusters, class_values=values), legend)

    def replace_classes(self, clusters: Clusters, legend: Legend) -> "Model":
        """Return a copy with other classes, without the accuracy that was measured for these."""
        metadata = {key: item for key, item in self.fit_metadata.items() if key != "validation"}
        return replace(self, clusters=clusters, legend=legend, fit_metadata=metadata)

    def remove_splits(self) -> "Model":
        """Return the model of the first search, in which a split class is its first subclass."""
        count = len(self.centres) - sum(len(split.centres) for split in self.splits)
        clusters = Clusters(*(array[:count] for array in vars(self.clusters).values()))
        return replace(self, clusters=clusters, splits=())

    def merge_by_cover(self) -> "Model":
        """Return a copy with the same clusters and one class for each cover."""
        legend = self.legend.merge_by_cover(self.compute_class_fractions())
        return self.remap_classes({entry.value: entry.cover for entry in self.legend}, legend)

    @translate_messages
    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the model as JSON.

        Parameters
        ----------
        path : path
            Output file. Its name must end in .json.
        overwrite : bool, default False
            Replace an existing file.
        """
        with publish_file(storage.validate_model_path(path), overwrite=overwrite) as staged_path:
            staged_path.write_text(serialise_model(self), "utf-8")

    @staticmethod
    def load(path: StrPath) -> "Model":
        """Read a model file.

        Parameters
        ----------
        path : path
            A file written by `save`, `rsclass fit` or `rsclass classify`.
        """
        return parse_model(storage.read_model_file(path), str(path))

    def __repr__(self) -> str:
        bands = ", ".join(band.label for band in self.bands)
        return f"<Model of {len(self.centres)} clusters in {len(self.legend)} classes; {bands}>"

    def _repr_html_(self) -> str:
        cells = [[f"{100 * fraction:.1f}"] for fraction in self.compute_class_fractions()]
        footnote = f"Normalisation: {self.normaliser.method}. Metric: {self.metric.name}."
        title = repr(self).removeprefix("<").removesuffix(">")
        return render_class_table(title, ["% of sample"], zip(self.legend, cells), [footnote])


def compute_far_distance(squared_distances: np.ndarray) -> float:
    """Return the 99th percentile of the distances, plus a margin for rounding errors."""
    rank = int(0.99 * (len(squared_distances) - 1))
    return float(np.partition(squared_distances, rank)[rank]) ** 0.5 * 1.0001 + 1e-6


def serialise_model(model: Model) -> str:
    """Return the text of the model file, which docs/outputs.md describes."""
    document = {
        "format": 3 if model.splits else 2 if model.projection else 1,
        "bands": [storage.serialise_band(band) for band in model.bands],
        "input_bands": model.input_band_count,
        "normaliser": storage.serialise_normaliser(model.normaliser),
        "metric": model.metric.to_json(),
        "centres": model.clusters.centres.tolist(),
        "spectra": model.clusters.spectra.tolist(),
        "shares": model.clusters.fractions.tolist(),
        "cluster_classes": model.clusters.class_values.tolist(),
        "legend": [entry.to_json() for entry in model.legend],
        "automatic_names": model.legend.has_automatic_names,
        "far_distance": model.far_distance,
        "fitting": dict(model.fit_metadata),
    }
    if model.projection:
        document["projection"] = storage.serialise_projection(model.projection)
    if model.confidence:
        document["confidence"] = storage.serialise_confidence(model.confidence)
    if model.splits:
        document["splits"] = [storage.serialise_split(split) for split in model.splits]
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def parse_model(content: bytes | str, source: str) -> Model:
    """Parse and validate the content of a model file. `source` names it in error messages."""
    try:
        document = json.loads(content)
        version = storage.get_field(document, "format", int)
        if version <= storage.FORMAT_VERSION:
            storage.require(version >= 1, f"'format' {version} is unknown")
            return _parse_document(document, version)
    except (ValueError, OverflowError, RecursionError, RsclassError) as error:
        cause = "it is not JSON" if isinstance(error, UnicodeError) else str(error).rstrip(".")
        raise ModelError(
            f"{source}: not a usable model file ({cause}). "
            "Expected a .json file written by rsclass fit or classify."
        ) from error
    raise ModelError(f"{source}: model format {version} needs a newer rsclass. Upgrade it.")


def _parse_document(document: dict[str, Any], version: int) -> Model:
    input_band_count = storage.get_field(document, "input_bands", int)
    bands = storage.parse_bands(document, input_band_count)
    legend = storage.parse_legend(document)
    splits = storage.parse_splits(document, len(bands)) if version == 3 else ()
    split_count = sum(len(split.centres) for split in splits)
    cluster_count = storage.count_centres(document, split_count)
    class_values = storage.get_array(document, "cluster_classes", cluster_count)
    storage.require(
        {entry.value for entry in legend}.issuperset(class_values),
        "'cluster_classes' has a value that is not in the legend",
    )
    normaliser = storage.parse_normaliser(document, len(bands))
    metric = Metric.from_json(storage.get_field(document, "metric", object), len(bands))
    projection, confidence, feature_count = None, None, len(bands)
    if version == 2 or (version == 3 and "projection" in document):
        projection = storage.parse_projection(document, len(bands))
        confidence = storage.parse_confidence(document, cluster_count - split_count)
        feature_count = len(projection.matrix)
        methods = normaliser.method, projection.context_normaliser.method, metric.name
        storage.require(
            methods == ("log", "log", "euclidean"),
            "'projection' needs the method log and the metric euclidean",
        )
    clusters = Clusters(
        storage.get_array(document, "centres", cluster_count, feature_count),
        storage.get_array(document, "spectra", cluster_count, len(bands)),
        storage.get_array(document, "shares", cluster_count),
        class_values.astype(np.uint8),
    )
    storage.require(bool((clusters.fractions >= 0).all()), "'shares' has a negative value")
    far_distance = storage.get_field(document, "far_distance", *storage.NUMBER_TYPES)
    storage.require(0 <= far_distance <= storage.MAX_MAGNITUDE, "'far_distance' is out of range")
    return Model(
        bands,
        input_band_count,
        normaliser,
        metric,
        clusters,
        legend,
        float(far_distance),
        storage.get_field(document, "fitting", dict),
        projection,
        confidence,
        splits,
    )
