"""Settings, as frozen dataclasses. Field names are the Python API's keyword arguments."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Literal

from rsclass.errors import OptionError
from rsclass.limits import MAX_CLASSES
from rsclass.util.date_range import DateRange, parse_date_range
from rsclass.util.in_memory import parse_layer, parse_vectors, wrap_vectors
from rsclass.util.text import sanitise_text
from rsclass.util.validation import (
    is_finite,
    is_integer,
    is_keyword,
    is_positive,
    parse_tuple,
    require_booleans,
    require_value,
)

ProgressCallback = Callable[[str, int, int], None]  # stage, completed steps, total steps

DEFAULT_CLUSTER_COUNT = 12
DEFAULT_SAMPLE_SIZE = 100_000
DEFAULT_CATALOG, DEFAULT_COLLECTION = "earth-search", "sentinel-2-l2a"
DEFAULT_MAX_CLOUD = 80  # percent
CATALOG_URLS = {
    "earth-search": "https://earth-search.aws.element84.com/v1",
    "planetary-computer": "https://planetarycomputer.microsoft.com/api/stac/v1",
}
_HTTP_URL = re.compile(r"https?://\S+", re.IGNORECASE)
NORMALIZATIONS = ("mean", "log", "zscore", "minmax", "none")


@dataclass(frozen=True)
class ReadOptions:
    """Which pixels of the input are read, and how their values are interpreted."""

    bands: Sequence[int | str] | None = None
    band_names: Sequence[str] | None = None
    sensor: str | None = None
    scale: float | None = None
    offset: float | None = None
    nodata: float | Literal["none"] | None = None
    mask: Any = None  # one path, DataArray or vector data, or a sequence of them
    aoi: Any = None  # a path or vector data
    bounds: Sequence[float] | None = None
    resolution: float | None = None
    keep_clouds: bool = False
    cloud_buffer: float = 0
    stack: bool = False
    composite: bool = False
    dates: str | None = None  # START/END
    catalog: str | None = None
    collection: str | None = None
    max_cloud: float | None = None

    def __post_init__(self) -> None:
        self._validate_band_options()
        self._validate_area_options()
        require_booleans(keep_clouds=self.keep_clouds, stack=self.stack, composite=self.composite)
        self._validate_date_options()
        self._validate_search_options()
        is_distance = is_finite(self.cloud_buffer) and self.cloud_buffer >= 0
        require_value(is_distance, "--cloud-buffer", self.cloud_buffer, "0 or more metres")
        if self.keep_clouds and self.cloud_buffer:
            raise OptionError(
                "--cloud-buffer widens the cloud mask, which --keep-clouds turns off. Remove one."
            )

    def _validate_band_options(self) -> None:
        bands = parse_tuple("--bands", self.bands, Integral | str, "band numbers or names")
        require_value(bands != (), "--bands", self.bands, "at least one band")
        band_names = parse_tuple("--band-names", self.band_names, str | None, "names")
        object.__setattr__(self, "bands", bands)
        object.__setattr__(self, "band_names", band_names)
        require_value(isinstance(self.sensor, str | None), "--sensor", self.sensor, "a name")
        if self.scale is not None:
            require_value(is_positive(self.scale), "--scale", self.scale, "a number above 0")
        if self.offset is not None:
            require_value(is_finite(self.offset), "--offset", self.offset, "a finite number")
        if not is_keyword(self.nodata, "none"):
            is_number = isinstance(self.nodata, Real | None)
            require_value(is_number, "--nodata", self.nodata, "a number or 'none'")

    def _validate_date_options(self) -> None:
        if self.stack and self.composite:
            raise OptionError("--stack joins all dates, and --composite selects one. Remove one.")
        expected = "START/END in that order, such as 2023-06-01/2023-08-31 or 2023-06/2023-08"
        require_value(isinstance(self.dates, str | None), "--dates", self.dates, expected)
        try:
            _ = self.date_range
        except ValueError:
            require_value(False, "--dates", self.dates, expected)

    @property
    def date_range(self) -> DateRange | None:
        return None if self.dates is None else parse_date_range(self.dates)

    def _validate_search_options(self) -> None:
        is_url = isinstance(self.catalog, str | None) and _HTTP_URL.fullmatch(self.catalog_url)
        expected = f"{', '.join(CATALOG_URLS)} or the URL of a STAC API"
        require_value(bool(is_url), "--catalog", self.catalog, expected)
        if (collection := self.collection) is not None:
            is_id = isinstance(collection, str) and all(map(str.strip, collection.split(",")))
            require_value(is_id, "--collection", collection, "an ID, such as sentinel-2-l2a")
        if (percent := self.max_cloud) is not None:
            is_percent = is_finite(percent) and 0 <= percent <= 100
            require_value(is_percent, "--max-cloud", percent, "a percentage from 0 to 100")

    @property
    def catalog_url(self) -> str:
        catalog = DEFAULT_CATALOG if self.catalog is None else self.catalog.strip()
        return CATALOG_URLS.get(catalog.lower(), catalog)

    def without_search(self) -> "ReadOptions":
        return replace(self, catalog=None, collection=None, max_cloud=None)

    def _validate_area_options(self) -> None:
        object.__setattr__(self, "aoi", parse_vectors("--aoi", self.aoi))
        if self.masks:  # a list of geometries is one mask
            object.__setattr__(self, "mask", wrap_vectors(self.mask))
        masks = [parse_layer("--mask", mask) for mask in self.masks if mask is not None]
        is_single = len(masks) == 1 and not isinstance(self.mask, list | tuple)
        object.__setattr__(self, "mask", masks[0] if is_single else tuple(masks) or None)
        if (resolution := self.resolution) is not None:
            require_value(is_positive(resolution), "--resolution", resolution, "a number above 0")
        expected = "LEFT BOTTOM RIGHT TOP, with left < right and bottom < top"
        if (box := parse_tuple("--bounds", self.bounds, Real, expected)) is not None:
            is_box = len(box) == 4 and all(map(is_finite, box))
            require_value(is_box and box[0] < box[2] and box[1] < box[3], "--bounds", box, expected)
            object.__setattr__(self, "bounds", box)

    @property
    def masks(self) -> tuple[Any, ...]:
        if self.mask is None:
            return ()
        return tuple(self.mask) if isinstance(self.mask, list | tuple) else (self.mask,)


@dataclass(frozen=True)
class FitOptions:
    """How the model is fitted. `k=None` selects one class for each cover."""

    k: int | Literal["auto"] | None = None
    seed: int = 0
    normalize: str = "mean"
    sample: int | Literal["all"] = DEFAULT_SAMPLE_SIZE
    merge: bool = False
    algorithm: str | None = None
    init: Any = None
    metric: Any = None
    restarts: int | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    split: int | str | None = None
    train: Any = None  # any reference data
    crs: str | None = None
    field: str | None = None

    def __post_init__(self) -> None:
        self._validate_class_options()
        require_booleans(merge=self.merge)
        require_value(isinstance(self.params, Mapping), "params", self.params, "a dict")
        if self.k is not None and not is_keyword(self.k, "auto"):
            expected = f"an integer from 1 to {MAX_CLASSES}, or 'auto'"
            require_value(is_integer(self.k, 1, MAX_CLASSES), "-k", self.k, expected)
        require_value(is_integer(self.seed, 0), "--seed", self.seed, "an integer, 0 or more")
        is_method = is_keyword(self.normalize, *NORMALIZATIONS)
        require_value(is_method, "--normalize", self.normalize, " or ".join(NORMALIZATIONS))
        is_size = is_keyword(self.sample, "all") or is_integer(self.sample, 1)
        require_value(is_size, "--sample", self.sample, "a number of pixels, or 'all'")
        if self.restarts is not None:
            require_value(is_integer(self.restarts, 1), "--restarts", self.restarts, "1 or more")

    def _validate_class_options(self) -> None:
        object.__setattr__(self, "train", parse_layer("--train", self.train))
        is_class = isinstance(self.split, str | None) or is_integer(self.split, 0)
        require_value(is_class, "--split", self.split, "the name or value of a class")
        for flag, value in ("--field", self.field), ("--crs", self.crs):
            if value is not None and self.train is None:
                raise OptionError(f"{flag} describes the training data, so it needs --train.")
        if self.train is not None and self.split is not None:
            raise OptionError("--split applies to a fitted --model. Run --train first.")


@dataclass(frozen=True)
class WriteOptions:
    """Which files are written, and which filters are applied to the map first."""

    majority: int | None = None
    min_area: float | None = None
    distance_map: bool = False
    confidence_map: bool = False
    image: bool = False
    cog: bool = False
    co: Mapping[str, str] = field(default_factory=dict)
    report: bool = False
    figure: bool = True
    title: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        require_booleans(
            distance_map=self.distance_map,
            confidence_map=self.confidence_map,
            image=self.image,
            cog=self.cog,
            report=self.report,
            figure=self.figure,
            overwrite=self.overwrite,
        )
        require_value(isinstance(self.title, str | None), "--title", self.title, "text")
        object.__setattr__(self, "title", sanitise_text(self.title or "") or None)
        is_dict = isinstance(self.co, Mapping) and all(isinstance(key, str) for key in self.co)
        require_value(is_dict, "co", self.co, "a dict with creation option names as keys")
        if self.majority is not None:
            is_odd = is_integer(self.majority, 3, 99) and self.majority % 2 == 1
            require_value(is_odd, "--majority", self.majority, "an odd window size from 3 to 99")
        if (min_area := self.min_area) is not None:
            require_value(is_positive(min_area), "--min-area", min_area, "hectares above 0")


@dataclass(frozen=True)
class RunOptions:
    """How the work is parallelised. None of these options changes a result."""

    jobs: int | None = None
    tile_size: int | None = None
    scheduler: str | None = None
    progress: ProgressCallback | None = None

    def __post_init__(self) -> None:
        require_value(
            isinstance(self.scheduler, str | None), "--scheduler", self.scheduler, "a URL"
        )
        if self.progress is not None:
            require_value(callable(self.progress), "progress", self.progress, "a function")
        if self.jobs is not None:
            require_value(is_integer(self.jobs, 1, 1024), "--jobs", self.jobs, "1 to 1024")
        if (size := self.tile_size) is not None:
            require_value(is_integer(size, 16, 16384), "--tile-size", size, "16 to 16384 pixels")

    @property
    def thread_count(self) -> int:
        from rsclass.util.parallel import count_available_cores

        return self.jobs or count_available_cores()

    def report_progress(self, stage: str, completed: int, total: int) -> None:
        if self.progress:
            self.progress(stage, completed, total)


@dataclass(frozen=True)
class Options:
    """The four groups of options that the pipeline takes."""

    read: ReadOptions = field(default_factory=ReadOptions)
    fit: FitOptions = field(default_factory=FitOptions)
    write: WriteOptions = field(default_factory=WriteOptions)
    run: RunOptions = field(default_factory=RunOptions)

    @classmethod
    def from_keywords(cls, **keywords: Any) -> "Options":
        """Assign keyword arguments to their groups. None selects an option's default.

        Other keywords are ignored, so that a public function can pass all its arguments.
        """

        def build_group(group_type: Any) -> Any:
            names = [option.name for option in fields(group_type)]
            return group_type(**{n: keywords[n] for n in names if keywords.get(n) is not None})

        return cls(*map(build_group, (ReadOptions, FitOptions, WriteOptions, RunOptions)))
