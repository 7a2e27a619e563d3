"""Fit a model to scenes, and write its file."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rsclass import kmeans
from rsclass.bands.band import describe_bands, find_ambiguity
from rsclass.bands.false_colour import is_false_colour
from rsclass.errors import OptionError, SceneError
from rsclass.features.normalise import Normaliser
from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import Legend, MapClass
from rsclass.landcover.naming.classifier import (
    predict_cover_probabilities,
    remove_unsupported_covers,
)
from rsclass.landcover.naming.clusters import name_clusters
from rsclass.landcover.naming.spectra import can_name_covers
from rsclass.limits import MAX_CLASSES
from rsclass.model.model import Clusters, Model, compute_far_distance, serialise_model
from rsclass.model.storage import validate_model_path
from rsclass.model.supervised import fit_class_model, plan_neighbourhoods
from rsclass.options import DEFAULT_CLUSTER_COUNT, FitOptions, Options
from rsclass.pipeline.refine import LloydStep, refine_centres, validate_refinement_settings
from rsclass.pipeline.write import write_sweep
from rsclass.sampling.draw import DEFAULT_NEIGHBOURHOODS, Mapper
from rsclass.sampling.filtering import FilteredSample, draw_filtered_sample
from rsclass.scene import Scene
from rsclass.scene.cache import cache_tiles
from rsclass.util.atomic import publish_files
from rsclass.util.paths import StrPath
from rsclass.util.text import format_count
from rsclass.version import VERSION

log = logging.getLogger("rsclass")

MERGE_CLUSTER_COUNT = 40  # the k of --merge


def fit_scenes(scenes: Sequence[Scene], options: Options) -> Model:
    """Log a description of `scenes`, and fit a model to them."""
    log.info(f"{format_count(len(scenes), 'scene', 'scenes')}, {describe_bands(scenes[0].bands)}.")
    if options.fit.sample != "all" or len(scenes) > 1:
        return fit_model(scenes, options)
    with cache_tiles(scenes[0], options.run.tile_size) as cached_scene:  # for repeated passes
        return fit_model([cached_scene], options)


def fit_to_file(scenes: Sequence[Scene], output: StrPath, options: Options) -> Model:
    """Fit a model and write it to `output`. With `-k auto`, also write the plot of the sweep."""
    path = validate_model_path(output)
    plot_paths = [path.with_suffix(".k.png")] if options.fit.k == "auto" else []
    input_paths = [file for scene in scenes for file in scene.files]
    input_paths += list_training_files(options.fit)
    with publish_files(
        [path, *plot_paths], input_paths, options.write.overwrite
    ) as staging_directory:
        model = fit_scenes(scenes, options)
        (staging_directory / path.name).write_text(serialise_model(model), "utf-8")
        for plot_path in plot_paths:
            write_sweep(staging_directory / plot_path.name, model)
    return model


def fit_model(
    scenes: Sequence[Scene],
    options: Options,
    mapper: Mapper | None = None,
    on_sampled: Callable[[], None] = lambda: None,
) -> Model:
    """Fit one model to a sample of all `scenes`, using the bands of the first.

    `mapper` runs the reads, in threads by default. `on_sampled` is called after sampling.
    """
    fit = options.fit
    if fit.split is not None:
        raise OptionError("--split divides a class of a fitted model, so it needs --model.")
    if fit.train is not None:
        from rsclass.pipeline.train import fit_trained_model

        if fit.k is not None or fit.merge or _has_method_options(fit):
            raise OptionError(
                "--train defines the classes, so of the fitting options only --seed and "
                "--sample N apply."
            )
        return fit_trained_model(scenes, options, mapper, on_sampled)
    settings = build_kmeans_settings(options)
    if fit.sample == "all":
        validate_refinement_settings(settings)
    _validate_band_roles(scenes[0], fit)
    has_default_k = fit.k is None and not settings.can_infer_k
    maps_covers = has_default_k and can_name_covers(scenes[0].bands)
    is_class_model = maps_covers and not _has_method_options(fit)
    neighbourhoods = plan_neighbourhoods(fit) if is_class_model else DEFAULT_NEIGHBOURHOODS
    filtered = draw_filtered_sample(scenes, options, mapper, neighbourhoods)
    on_sampled()
    if is_false_colour(filtered.sample.bands, filtered.sample.values):
        _report_missing_roles(f"{scenes[0].source}: it appears to be a false-colour picture", fit)
        bands = tuple(band.without_role() for band in filtered.sample.bands)
        filtered = filtered._replace(sample=replace(filtered.sample, bands=bands))
        maps_covers = is_class_model = False
    model = _fit_cover_model(filtered, fit.seed) if is_class_model else None
    if model is None:
        # Values that cannot be calibrated have no covers to merge by.
        merge = fit.merge or (maps_covers and not is_class_model)
        model = fit_spectral_model(
            filtered, replace(options, fit=replace(fit, merge=merge)), mapper
        )
    return replace(model, fit_metadata={**model.fit_metadata, "scenes": len(scenes)})


def list_training_files(fit: FitOptions) -> tuple[str, ...]:
    """Return the files of --train, which no output may replace."""
    if fit.train is None:
        return ()
    from rsclass.reference import list_reference_files

    return list_reference_files(fit.train)


def _has_method_options(fit: FitOptions) -> bool:
    """Return whether `fit` has an option that configures k-means on the normalised bands."""
    settings, defaults = build_kmeans_settings(Options(fit=fit)), kmeans.Settings(1)
    names = "algorithm", "init", "metric", "restarts"
    is_default = all(getattr(settings, name) == getattr(defaults, name) for name in names)
    has_params = any(value != defaults[name] for name, value in settings.params.items())
    return not is_default or has_params or fit.sample == "all" or fit.normalize != "mean"


def _fit_cover_model(filtered: FilteredSample, seed: int) -> Model | None:
    """Fit a class for each cover. Return None if the values cannot be calibrated."""
    probabilities = predict_cover_probabilities(filtered.sample)
    if probabilities is None:
        return None
    probabilities = remove_unsupported_covers(probabilities)
    legend = Legend(
        tuple(
            MapClass(int(cover), cover.label.capitalize(), cover, 0, cover.color) for cover in Cover
        )
    )
    input_band_count = len(filtered.scenes[0].available_bands)
    return fit_class_model(filtered.sample, probabilities[1:], legend, input_band_count, seed)


def fit_spectral_model(
    filtered: FilteredSample, options: Options, mapper: Mapper | None = None
) -> Model:
    """Run k-means on the normalised bands, and name the clusters."""
    fit, settings = options.fit, build_kmeans_settings(options)
    uses_all_pixels = fit.sample == "all"
    sample = filtered.sample
    normaliser = Normaliser.fit(sample.values, fit.normalize, kmeans.is_centred(fit.metric))
    features = normaliser.apply(sample.values)
    if fit.k is None and (settings.k or 0) > features.shape[1]:
        log.warning(f"Too few valid pixels for {settings.k} clusters, so each forms one cluster.")
        settings = replace(settings, k=features.shape[1])
    clustering = kmeans.fit(features, settings)
    if len(clustering.centres) > MAX_CLASSES:
        raise OptionError(
            f"The fit produced {len(clustering.centres)} clusters, but a map holds at most "
            f"{MAX_CLASSES}. Specify -k."
        )
    refinement_metadata: dict[str, object] = {}
    if uses_all_pixels:
        step = LloydStep(clustering.centres, normaliser, clustering.metric, filtered.saturation)
        variance = clustering.metric.embed(features).var(1, dtype=float).mean()
        tolerance, max_passes = settings["tol"] * variance, settings["max_iter"]
        refined = refine_centres(filtered.scenes, step, tolerance, max_passes, options.run, mapper)
        clustering = _replace_centres(clustering, refined.centres, features)
        refinement_metadata = {"passes": refined.pass_count, "pixels": refined.pixel_count}
    centres = clustering.centres
    covers, confidences = name_clusters(sample, clustering.labels, len(centres))

    labels, squared_distances = kmeans.CentreSearch(
        centres, features.dtype, metric=clustering.metric
    )(features)
    sums, counts = kmeans.compute_cluster_sums(sample.values, labels, len(centres))
    spectra = sums / np.maximum(counts, 1)[:, None]
    brightness = spectra @ normaliser.weight
    # Drop empty clusters, and sort the others by cover and then from dark to bright.
    order = sorted(np.flatnonzero(counts), key=lambda i: (covers[i], brightness[i]))
    class_values = np.arange(1, len(order) + 1, dtype=np.uint8)
    model = Model(
        sample.bands,
        len(filtered.scenes[0].available_bands),
        normaliser,
        clustering.metric,
        Clusters(centres[order], spectra[order], counts[order] / counts.sum(), class_values),
        Legend.from_clusters([covers[i] for i in order], [confidences[i] for i in order]),
        compute_far_distance(squared_distances),
        _build_fit_metadata(fit, clustering, len(labels)) | refinement_metadata,
    )
    return model.merge_by_cover() if fit.merge else model


def load_explicit_model(model: Model | StrPath, fit: FitOptions) -> Model:
    """Return the model of --model. Without --split, only --merge applies to it."""
    has_array_option = fit.init is not None or fit.train is not None  # these cannot be compared
    if fit.split is None and (has_array_option or replace(fit, merge=False) != FitOptions()):
        raise OptionError(
            "--model is already fitted, so -k, --train and the other fitting options cannot apply."
        )
    loaded = model if isinstance(model, Model) else Model.load(model)
    return loaded.merge_by_cover() if fit.merge else loaded


def build_kmeans_settings(options: Options) -> kmeans.Settings:
    fit = options.fit
    settings = kmeans.Settings(
        fit.k or (MERGE_CLUSTER_COUNT if fit.merge else DEFAULT_CLUSTER_COUNT),
        fit.algorithm,
        fit.init,
        fit.metric,
        fit.restarts,
        fit.seed,
        fit.params,
        options.run.thread_count,
    )
    return replace(settings, k=None) if fit.k is None and settings.can_infer_k else settings


def _validate_band_roles(scene: Scene, fit: FitOptions) -> None:
    """Warn if covers cannot be named from the bands of `scene`, or fail if --merge needs them."""
    if can_name_covers(scene.bands):
        return
    cause = (
        f"{scene.source}: naming covers needs band roles (red and nir, or any three from blue "
        "to swir2), which these bands lack"
    )
    ambiguity = find_ambiguity(scene.bands)
    _report_missing_roles(f"{cause} ({ambiguity})" if ambiguity else cause, fit)


def _report_missing_roles(cause: str, fit: FitOptions) -> None:
    remedy = "Specify --band-names (such as blue,green,red,nir) or --sensor."
    if fit.merge:
        raise SceneError(f"{cause}, so --merge has nothing to merge by. {remedy}")
    log.warning(f"{cause}, so the classes are only numbered. {remedy}")


def _replace_centres(
    clustering: kmeans.Clustering, centres: np.ndarray, features: np.ndarray
) -> kmeans.Clustering:
    """Return the clustering of `features` that results from `centres`."""
    labels, distances = kmeans.CentreSearch(centres, features.dtype, metric=clustering.metric)(
        features
    )
    error = float(distances.sum(dtype=float))
    return replace(clustering, centres=centres, labels=labels, distances=distances, error=error)


def _build_fit_metadata(
    fit: FitOptions, clustering: kmeans.Clustering, sample_size: int
) -> dict[str, object]:
    """Return the "fitting" section of the model file."""
    metadata: dict[str, object] = {
        "version": VERSION,
        "sample": sample_size,
        "seed": int(fit.seed),
        "k": len(clustering.centres),
        "sse": float(clustering.error),
        "params": {key: str(value) for key, value in fit.params.items()},
    }
    optional_settings = {"algorithm": fit.algorithm, "init": fit.init, "restarts": fit.restarts}
    for key, value in optional_settings.items():
        if value is not None:  # an array of initial centres is recorded as "given"
            metadata[key] = value if isinstance(value, str | int) else "given"
    if clustering.sweep:
        metadata["sweep"] = [
            [int(k), float(sse), float(score)] for k, sse, score in clustering.sweep
        ]
    return metadata
