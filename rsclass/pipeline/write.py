"""Write stripes of class values as a map with its sidecars, and publish the files."""

import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.errors import RasterioError
from rasterio.windows import Window

from rsclass.errors import OptionError, OutputError
from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.io.sidecars import (
    GDAL_SIDECAR_SUFFIXES,
    LAYER_DESCRIPTIONS,
    RASTER_SIDECAR_TYPES,
    SIDECAR_SUFFIXES,
    SIDECAR_TYPES,
    get_sidecar_path,
)
from rsclass.io.tiff.write import TileWriter, create_class_map, create_float_layer, open_dataset
from rsclass.landcover.legend import Legend
from rsclass.maps.legend_csv import write_legend
from rsclass.maps.statistics import (
    SQUARE_METRES_PER_HECTARE,
    Extent,
    MapStatistics,
    compute_model_fingerprint,
)
from rsclass.maps.styles import format_qgis_style, write_attribute_table
from rsclass.maps.summary import Cleanup, MapSummary, Origin
from rsclass.model import Model
from rsclass.model.model import serialise_model
from rsclass.options import Options
from rsclass.scene import Scene, Status
from rsclass.util.atomic import publish_files
from rsclass.util.paths import StrPath
from rsclass.util.text import sanitise_text
from rsclass.version import VERSION
from rsclass.viz.preview import PREVIEW_SIZE, Preview

HISTORY_SEPARATOR = " / "  # cannot occur in a file name


def get_output_paths(
    output: StrPath, options: Options, extra_types: Collection[str] = ()
) -> dict[str, Path]:
    """Return the path of every file that `options` request, by file type, with the map first."""
    map_path, write = Path(output), options.write
    if map_path.suffix.lower() not in (".tif", ".tiff"):
        raise OptionError(f"output={output}: the map is a GeoTIFF; expected the suffix .tif.")
    is_requested = {
        "figure": write.figure,
        "distance": write.distance_map,
        "confidence": write.confidence_map,
        "magnitude": "magnitude" in extra_types,
        "matrix": "matrix" in extra_types,
        "image": write.image,
        "report": write.report,
        "sweep": write.figure and options.fit.k == "auto",
    }
    return {"map": map_path} | {
        file_type: get_sidecar_path(map_path, file_type)
        for file_type in SIDECAR_TYPES
        if is_requested.get(file_type, True)
    }


def read_generated_file_types(map_path: Path) -> list[str]:
    """Return the types of the files that rsclass wrote with a map; none for any other file."""
    if not os.path.isfile(map_path):
        return []
    try:
        with open_dataset(map_path) as dataset:
            return dataset.tags().get("RSCLASS_FILES", "").split()
    except RasterioError:
        return []


@contextlib.contextmanager
def publish_map(
    output: StrPath,
    inputs: Iterable[StrPath],
    options: Options,
    staging_directory: Path | None = None,
    extra_types: Collection[str] = (),
) -> Iterator["StagedMap"]:
    """Lock and validate the output paths, yield a staged map, and commit it on success."""
    files = get_output_paths(output, options, extra_types)
    if staging_directory is None:  # a batch assigns unique stems
        _validate_unique_stem(files["map"])
    raster_paths = [
        files[file_type] for file_type in ("map", *RASTER_SIDECAR_TYPES) if file_type in files
    ]
    stale_paths = [
        Path(f"{raster}{suffix}") for raster in raster_paths for suffix in GDAL_SIDECAR_SUFFIXES
    ]
    stale_paths += [
        get_sidecar_path(files["map"], file_type)
        for file_type in read_generated_file_types(files["map"])
        if file_type in SIDECAR_SUFFIXES
    ]
    outputs, overwrite = list(files.values()), options.write.overwrite
    stale_paths = [path for path in stale_paths if path not in outputs]
    with publish_files(outputs, inputs, overwrite, stale_paths, staging_directory) as directory:
        yield StagedMap(
            files, directory, options, Cleanup(options.write.majority, options.write.min_area)
        )


def _validate_unique_stem(map_path: Path) -> None:
    """Reject a map whose sidecars would replace those of a map with another suffix."""
    for other_path in map(map_path.with_suffix, (".tif", ".tiff", ".TIF", ".TIFF")):
        is_same_file = other_path.exists() and map_path.exists() and other_path.samefile(map_path)
        if not is_same_file and read_generated_file_types(other_path):
            raise OutputError(
                f"output={map_path} would replace the legend and model of {other_path.name}, "
                "which has the same stem. Choose another output path."
            )


@dataclass
class StagedMap:
    """The files of a map in a staging directory. Call `write_map`, then `write_sidecars`."""

    files: dict[str, Path]  # the final paths, by file type
    staging_directory: Path
    options: Options
    cleanup: Cleanup
    imagery: dict[str, Any] | None = None  # for the report
    draw_figure: Callable[[Path, np.ndarray], None] | None = None  # replaces the standard figure
    _preview: Preview | None = field(default=None, init=False)
    _undersized: Extent | None = field(default=None, init=False)

    def create_layer_writer(self, file_type: str, origin: Origin) -> TileWriter:
        """Create one of the rasters of LAYER_DESCRIPTIONS."""
        path, description = self.get_staged_path(file_type), LAYER_DESCRIPTIONS[file_type]
        return create_float_layer(path, origin.grid, description, self._build_tags(origin))

    def write_image(self, scene: Scene, origin: Origin) -> None:
        from rsclass.pipeline.image import write_image

        path = self.get_staged_path("image")
        write_image(path, scene, self._build_tags(origin), self.options.run)

    def write_map(
        self, stripes: Iterable[np.ndarray], origin: Origin, model: Model, areas: PixelAreas
    ) -> AreaCounts:
        """Post-process and write the class raster. Return the pixels and area of each class."""
        tags = _build_model_tags(model)
        if not self.cleanup.describe_steps():
            return self.write_raster(stripes, origin, model.legend, tags, areas)
        from rsclass.postprocess.cleanup import CleanupPass

        postprocessor = CleanupPass(origin.name, areas, model.legend, self.options)
        with contextlib.closing(postprocessor.filter_stripes(stripes)) as filtered_stripes:
            counts = self.write_raster(filtered_stripes, origin, model.legend, tags, areas)
        if postprocessor.undersized:
            self._undersized = _sum_mapped_extent(areas, postprocessor.undersized)
        return counts

    def write_sidecars(
        self,
        origin: Origin,
        model: Model,
        areas: PixelAreas,
        counts: AreaCounts,
        statistics: MapStatistics,
    ) -> MapSummary:
        """Summarise the finished raster, and write every file that depends on it."""
        summary = self.build_summary(origin, model, model.legend, areas, counts, statistics)
        self.write_summary(summary, model.legend)
        return summary

    def build_summary(
        self,
        origin: Origin,
        model: Model,
        legend: Legend,
        areas: PixelAreas,
        counts: AreaCounts,
        statistics: MapStatistics,
    ) -> MapSummary:
        statistics = replace(
            statistics,
            pixels=counts.pixels,
            hectares=counts.area / SQUARE_METRES_PER_HECTARE if areas.is_known else None,
            undersized=self._undersized,
        )
        rows = statistics.to_rows(legend)
        ground = _measure_ground(areas, counts, statistics.excluded)
        title = self.options.write.title
        return MapSummary(
            model, statistics, rows, ground, self.files, self.cleanup, origin, title=title
        )

    def write_summary(self, summary: MapSummary, legend: Legend) -> None:
        """Apply the creation options, and write the sidecars."""
        model, rows, statistics = summary.model, summary.rows, summary.statistics
        self._apply_creation_options()
        write_attribute_table(self.get_staged_path("table"), rows, statistics.to_measures(model))
        self.get_staged_path("style").write_bytes(format_qgis_style(legend))
        write_legend(self.get_staged_path("legend"), summary)
        if len(model.fit_metadata.get("training", ())) > 1:
            from rsclass.accuracy.training import SceneKey, remove_other_scenes

            model = remove_other_scenes(model, SceneKey.from_origin(summary.origin))
        self.get_staged_path("model").write_bytes(_serialise_model(model))
        self._write_visualisations(summary)

    def get_staged_path(self, file_type: str) -> Path:
        return self.staging_directory / self.files[file_type].name

    def write_raster(
        self,
        stripes: Iterable[np.ndarray],
        origin: Origin,
        legend: Legend,
        tags: dict[str, str],
        areas: PixelAreas,
    ) -> AreaCounts:
        """Write the class raster without post-processing."""
        tags = self._build_tags(origin) | tags
        if history := (*origin.history, *self.cleanup.describe_steps()):
            tags["RSCLASS_HISTORY"] = HISTORY_SEPARATOR.join(map(sanitise_text, history))
        if "figure" in self.files or "report" in self.files:
            self._preview = Preview(origin.grid, PREVIEW_SIZE)
        path, counts, top = self.get_staged_path("map"), AreaCounts(), 0
        classes = [(entry.value, entry.name, entry.rgb) for entry in legend]
        with create_class_map(path, origin.grid, classes, tags) as writer:
            for stripe in stripes:
                writer.write(stripe)
                window = Window(0, top, stripe.shape[1], len(stripe))
                counts.add(areas.measure_codes(window, stripe))
                if self._preview:
                    self._preview.add_window(window, stripe)
                top += len(stripe)
        return counts

    def _apply_creation_options(self) -> None:
        write = self.options.write
        if write.cog or write.co:
            from rsclass.io.tiff.cog import rewrite_geotiff

            for file_type in ("map", *RASTER_SIDECAR_TYPES):
                if file_type in self.files:
                    path = self.get_staged_path(file_type)
                    resampling = {"map": "MODE", "image": "NEAREST"}.get(file_type, "AVERAGE")
                    rewrite_geotiff(path, write, resampling, self.options.run.thread_count)

    def _write_visualisations(self, summary: MapSummary) -> None:
        if self._preview and self.draw_figure:
            self.draw_figure(self.get_staged_path("figure"), self._preview.pixels)
        elif self._preview and "figure" in self.files:
            from rsclass.viz.figure import write_figure

            path, grid = self.get_staged_path("figure"), summary.origin.grid
            write_figure(path, self._preview.pixels, grid, summary.rows, summary.build_caption())
        if self._preview and "report" in self.files:
            from rsclass.viz.report import write_report

            path = self.get_staged_path("report")
            write_report(path, summary, self._preview.pixels, self.imagery)
        if "sweep" in self.files:
            write_sweep(self.get_staged_path("sweep"), summary.model)

    def _build_tags(self, origin: Origin) -> dict[str, str]:
        tags = {
            "RSCLASS_VERSION": VERSION,
            "RSCLASS_SCENE": sanitise_text(origin.name),
            "RSCLASS_FILES": " ".join(self.files),
        }
        return tags | ({"RSCLASS_DATE": origin.date} if origin.date else {})


def write_sweep(path: Path, model: Model) -> None:
    """Plot the scores of each k that `-k auto` evaluated."""
    from rsclass.viz.plots import write_sweep_plot

    write_sweep_plot(path, model.fit_metadata.get("sweep", []), model.fit_metadata["k"])


def _build_model_tags(model: Model) -> dict[str, str]:
    tags = {
        "RSCLASS_MODEL": compute_model_fingerprint(model),
        "RSCLASS_BANDS": ",".join(band.label for band in model.bands),
        "RSCLASS_NORMALIZE": model.normaliser.method,
        "RSCLASS_METRIC": model.metric.name,
    }
    for key in ("k", "seed", "algorithm"):
        if key in model.fit_metadata:
            tags[f"RSCLASS_{key.upper()}"] = str(model.fit_metadata[key])
    return {name: sanitise_text(value) for name, value in tags.items()}


@functools.lru_cache(1)  # all maps of a batch have the same model
def _serialise_model(model: Model) -> bytes:
    return serialise_model(model).encode()


def _measure_ground(
    areas: PixelAreas, counts: AreaCounts, excluded: AreaCounts
) -> dict[str, Extent]:
    """Split the ground by category. Value 0 is nodata unless it is known to be cloud or masked."""
    explained = slice(Status.CLOUD, None)
    nodata_pixels = counts.pixels[0] - excluded.pixels[explained].sum()
    nodata_area = counts.area[0] - excluded.area[explained].sum() if nodata_pixels else 0
    return {
        "mapped": _sum_mapped_extent(areas, counts),
        "cloud": _to_extent(areas, excluded.pixels[Status.CLOUD], excluded.area[Status.CLOUD]),
        "masked": _to_extent(areas, excluded.pixels[Status.MASKED], excluded.area[Status.MASKED]),
        "nodata": _to_extent(areas, nodata_pixels, nodata_area),
    }


def _sum_mapped_extent(areas: PixelAreas, counts: AreaCounts) -> Extent:
    return _to_extent(areas, counts.pixels[1:].sum(), counts.area[1:].sum())


def _to_extent(areas: PixelAreas, pixel_count: int, square_metres: float) -> Extent:
    hectares = float(square_metres) / SQUARE_METRES_PER_HECTARE if areas.is_known else None
    return Extent(int(pixel_count), hectares)
