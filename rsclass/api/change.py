"""The public function that compares two dates."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from rsclass.api.parameters import document_parameters
from rsclass.maps.change_summary import ChangeSummary
from rsclass.model import Model
from rsclass.options import Options, ProgressCallback
from rsclass.pipeline.change import compare_scenes
from rsclass.pipeline.change_inputs import open_sides
from rsclass.util.paths import StrPath
from rsclass.util.validation import is_positive, require_path, require_value


@document_parameters
def detect_change(
    before: Any,
    after: Any,
    output: StrPath,
    *,
    threshold: float | None = None,
    min_area: float | None = None,
    model: Model | StrPath | None = None,
    merge: bool = False,
    seed: int = 0,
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
    catalog: str | None = None,
    collection: str | None = None,
    max_cloud: float | None = None,
    cog: bool = False,
    co: Mapping[str, str] | None = None,
    report: bool = True,
    figure: bool = True,
    title: str | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    tile_size: int | None = None,
    progress: ProgressCallback | None = None,
) -> ChangeSummary:
    """Write the map of what changed between two dates, with its matrix, magnitude and report.

    Parameters
    ----------
    before : path, sequence of paths, Scene or array
        The first date: one scene, or several scenes to composite, such as a directory.
        With `aoi`, a date range such as "2019-06/2019-08" searches `catalog`.
    after : path, sequence of paths, Scene or array
        The second date. Its grid and sensor may differ from those of `before`.
    output : path
        The GeoTIFF to write. The other files are written to the same directory.
    threshold : float, optional
        The change magnitude above which a pixel can change. Stable ground has a median of 1 at
        most. By default, Otsu's threshold, bounded to between 1.9 and 2.5.
    min_area : float, optional
        Connected changes smaller than this many hectares count as unchanged.
    model : Model or path, optional
        A fitted model whose classes name the changes, in place of the covers.
    merge : bool, default False
        Merge the classes of `model` into one class for each cover.
    report : bool, default True
        Write an interactive HTML report.
    {shared_parameters}

    Returns
    -------
    ChangeSummary
        The `changed` area, the transitions (`rows`), their `matrix`, and the written `files`.

    Examples
    --------
    >>> summary = rsclass.detect_change("2019.tif", "2024.tif", "change.tif", min_area=0.5)
    """
    options = Options.from_keywords(**locals())
    require_path("output", output)
    if threshold is not None:
        require_value(is_positive(threshold), "--threshold", threshold, "a number above 0")
        threshold = float(threshold)
    before_scene, after_scene = open_sides(before, after, options)
    return compare_scenes(before_scene, after_scene, output, options, model, threshold)
