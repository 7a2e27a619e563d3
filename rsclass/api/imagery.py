"""Public functions that take imagery. Keyword arguments are the command line's options."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from rsclass.api.parameters import document_parameters
from rsclass.errors import OptionError
from rsclass.maps.summary import MapSummary
from rsclass.model import Model
from rsclass.options import DEFAULT_SAMPLE_SIZE, Options, ProgressCallback
from rsclass.pipeline.classify import classify_scene
from rsclass.pipeline.fit import fit_scenes, load_explicit_model
from rsclass.pipeline.sources import (
    is_search,
    list_source_paths,
    open_all_scenes,
    open_single_scene,
)
from rsclass.scene import Scene
from rsclass.scene.arrays.numpy import is_array
from rsclass.util.in_memory import is_data_array
from rsclass.util.paths import StrPath
from rsclass.util.validation import require_path

if TYPE_CHECKING:
    from xarray import DataArray

    from rsclass.maps.summary import BatchSummary


@document_parameters
def classify(
    source: Any,
    output: StrPath,
    *,
    model: Model | StrPath | None = None,
    train: Any = None,
    field: str | None = None,
    crs: str | None = None,
    split: int | str | None = None,
    k: int | Literal["auto"] | None = None,
    merge: bool = False,
    seed: int = 0,
    normalize: str = "mean",
    sample: int | Literal["all"] = DEFAULT_SAMPLE_SIZE,
    algorithm: str | None = None,
    init: Any = None,
    metric: Any = None,
    restarts: int | None = None,
    params: Mapping[str, Any] | None = None,
    bands: str | Sequence[int | str] | None = None,
    band_names: str | Sequence[str] | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | Literal["none"] | None = None,
    mask: Any = None,
    aoi: Any = None,
    bounds: Sequence[float] | None = None,
    resolution: float | None = None,
    keep_clouds: bool = False,
    cloud_buffer: float = 0,
    stack: bool = False,
    composite: bool = False,
    dates: str | None = None,
    catalog: str | None = None,
    collection: str | None = None,
    max_cloud: float | None = None,
    majority: int | None = None,
    min_area: float | None = None,
    distance_map: bool = False,
    confidence_map: bool = False,
    image: bool = False,
    cog: bool = False,
    co: Mapping[str, str] | None = None,
    report: bool = False,
    figure: bool = True,
    title: str | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    tile_size: int | None = None,
    progress: ProgressCallback | None = None,
) -> MapSummary:
    """Write the land-cover map of one scene, with its legend, model, style and figure.

    Parameters
    ----------
    source : path, sequence of paths, Scene or array
        A raster, its band files, a product, or a NumPy, dask or xarray array.
        None searches `catalog` for `aoi` and `dates`.
    output : path
        The GeoTIFF to write. The other files are written to the same directory.
    {shared_parameters}

    Returns
    -------
    MapSummary
        The classes and their areas (`rows`), the `model`, and the written `files`.

    Examples
    --------
    >>> summary = rsclass.classify("scene.tif", "map.tif", min_area=0.5)
    """
    options = Options.from_keywords(**locals())
    require_path("output", output)
    band_count = None
    if model is not None and is_array(source):
        # The model's band count identifies the band axis of an unlabelled array.
        band_count = load_explicit_model(model, options.fit).input_band_count
    return classify_scene(
        open_single_scene(source, options.read, band_count, options.run), output, options, model
    )


@document_parameters
def batch(
    source: Any,
    output: StrPath,
    *,
    model: Model | StrPath | None = None,
    train: Any = None,
    field: str | None = None,
    crs: str | None = None,
    k: int | Literal["auto"] | None = None,
    merge: bool = False,
    seed: int = 0,
    normalize: str = "mean",
    sample: int | Literal["all"] = DEFAULT_SAMPLE_SIZE,
    algorithm: str | None = None,
    init: Any = None,
    metric: Any = None,
    restarts: int | None = None,
    params: Mapping[str, Any] | None = None,
    bands: str | Sequence[int | str] | None = None,
    band_names: str | Sequence[str] | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | Literal["none"] | None = None,
    mask: Any = None,
    aoi: Any = None,
    bounds: Sequence[float] | None = None,
    resolution: float | None = None,
    keep_clouds: bool = False,
    cloud_buffer: float = 0,
    stack: bool = False,
    dates: str | None = None,
    catalog: str | None = None,
    collection: str | None = None,
    max_cloud: float | None = None,
    majority: int | None = None,
    min_area: float | None = None,
    distance_map: bool = False,
    confidence_map: bool = False,
    image: bool = False,
    cog: bool = False,
    co: Mapping[str, str] | None = None,
    report: bool = False,
    figure: bool = True,
    title: str | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    tile_size: int | None = None,
    progress: ProgressCallback | None = None,
    scheduler: str | None = None,
) -> "BatchSummary":
    """Map many scenes under one legend. Calling it again resumes an interrupted run.

    Parameters
    ----------
    source : path or sequence of paths
        Rasters, products, glob patterns, directories, or a .txt file that lists them.
        None searches `catalog` for `aoi` and `dates`.
    output : path
        The directory for the maps, the mosaic and the area tables.
    {shared_parameters}

    Returns
    -------
    BatchSummary
        The classes and their total areas. Scenes that failed are listed in `failures`; an
        error is raised only if no scene can be mapped.
    """
    options = Options.from_keywords(**locals())
    require_path("output", output)
    if any(map(is_data_array, (*options.read.masks, options.fit.train))):
        raise OptionError(
            "A batch cannot resume with a DataArray as --mask or --train. Save it with "
            ".rio.to_raster(), and pass the path."
        )
    from rsclass.batching.run import run_batch

    paths = None if is_search(source, options.read) else list_source_paths(source)
    return run_batch(paths, output, options, model)


@document_parameters
def fit(
    source: Any,
    *,
    train: Any = None,
    field: str | None = None,
    crs: str | None = None,
    k: int | Literal["auto"] | None = None,
    merge: bool = False,
    seed: int = 0,
    normalize: str = "mean",
    sample: int | Literal["all"] = DEFAULT_SAMPLE_SIZE,
    algorithm: str | None = None,
    init: Any = None,
    metric: Any = None,
    restarts: int | None = None,
    params: Mapping[str, Any] | None = None,
    bands: str | Sequence[int | str] | None = None,
    band_names: str | Sequence[str] | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | Literal["none"] | None = None,
    mask: Any = None,
    aoi: Any = None,
    bounds: Sequence[float] | None = None,
    resolution: float | None = None,
    keep_clouds: bool = False,
    cloud_buffer: float = 0,
    stack: bool = False,
    composite: bool = False,
    dates: str | None = None,
    catalog: str | None = None,
    collection: str | None = None,
    max_cloud: float | None = None,
    jobs: int | None = None,
    tile_size: int | None = None,
    progress: ProgressCallback | None = None,
) -> Model:
    """Fit one model on a sample pooled over one or many scenes.

    Parameters
    ----------
    source : path, Scene or array, or a sequence of them
        The imagery to sample.
        None searches `catalog` for `aoi` and `dates`.
    {shared_parameters}

    Returns
    -------
    Model
        To pass to `predict`, `classify` or `batch`, or to store with `Model.save`.
    """
    options = Options.from_keywords(**locals())
    return fit_scenes(open_all_scenes(source, options.read, options.run), options)


@document_parameters
def predict(
    source: Any,
    model: Model | StrPath,
    *,
    merge: bool = False,
    majority: int | None = None,
    min_area: float | None = None,
    bands: str | Sequence[int | str] | None = None,
    band_names: str | Sequence[str] | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | Literal["none"] | None = None,
    mask: Any = None,
    aoi: Any = None,
    bounds: Sequence[float] | None = None,
    resolution: float | None = None,
    keep_clouds: bool = False,
    cloud_buffer: float = 0,
    stack: bool = False,
    composite: bool = False,
    dates: str | None = None,
    jobs: int | None = None,
    tile_size: int | None = None,
    progress: ProgressCallback | None = None,
) -> "DataArray":
    """Label each pixel with a fitted model, without writing a file.

    Parameters
    ----------
    source : path, sequence of paths, Scene or array
        The imagery to label.
    model : Model or path
        The result of `fit`, or a model file.
    {shared_parameters}

    Returns
    -------
    DataArray
        uint8 class values, with 0 for nodata. It is lazy if `source` is dask-backed. Its
        attributes hold the legend and the model.
    """
    options = Options.from_keywords(**locals())
    from rsclass.pipeline.predict import predict_labels

    return predict_labels(source, load_explicit_model(model, options.fit), options)


@document_parameters
def open_scene(
    source: Any,
    *,
    bands: str | Sequence[int | str] | None = None,
    band_names: str | Sequence[str] | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    nodata: float | Literal["none"] | None = None,
    mask: Any = None,
    aoi: Any = None,
    bounds: Sequence[float] | None = None,
    resolution: float | None = None,
    keep_clouds: bool = False,
    cloud_buffer: float = 0,
    stack: bool = False,
    composite: bool = False,
    dates: str | None = None,
    catalog: str | None = None,
    collection: str | None = None,
    max_cloud: float | None = None,
) -> Scene:
    """Read the metadata of one scene. Its pixels are read on demand.

    Parameters
    ----------
    source : path, sequence of paths or array
        A raster, its band files, a product, or a NumPy, dask or xarray array.
        None searches `catalog` for `aoi` and `dates`.
    {shared_parameters}

    Returns
    -------
    Scene
        With `grid`, `bands`, `date` and `to_xarray()`.
    """
    options = Options.from_keywords(**locals())
    return open_single_scene(source, options.read).record_file_signatures()
