"""Write a batch's tables, mosaics and overview from the records of its scenes."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from rsclass.batching.directory import (
    FAILED_FILE,
    LEGEND_FILE,
    MOSAIC_FILE,
    OVERVIEW_FILE,
    REPORT_FILE,
    SUMMARY_FILE,
    BatchDirectory,
)
from rsclass.batching.executors import BatchExecutor
from rsclass.batching.models import StoredModel
from rsclass.batching.overlays import compute_overlays
from rsclass.batching.record import SceneRecord
from rsclass.batching.table_paths import format_failure, format_scene_key
from rsclass.batching.tasks import Failure
from rsclass.batching.totals import BatchTotals
from rsclass.geo.grid import Grid
from rsclass.io.tables import write_table
from rsclass.landcover.legend import Legend
from rsclass.maps.classmap import ClassMap
from rsclass.maps.cloud_cover import compute_cloud_fraction, list_obscuring_values
from rsclass.maps.legend_csv import write_legend
from rsclass.maps.mosaic import write_mosaic
from rsclass.maps.mosaic_layout import MosaicLayout
from rsclass.maps.mosaic_overlay import rank_observations, resample_map
from rsclass.maps.statistics import round_hectares
from rsclass.maps.summary import BatchSummary, Cleanup
from rsclass.model.matching import FAR_FRACTION_WARNING_THRESHOLD, format_far_pixel_warning
from rsclass.util.text import format_count

log = logging.getLogger("rsclass")

_SUMMARY_COLUMNS = (
    *("scene", "source", "date", "value", "name", "cover"),
    *("pixels", "area_ha", "percent", "cloud_share", "far_share"),
)
_MAX_MOSAIC_SIDE = 2**31 - 1
_CONTACT_SHEET_SIDE = 1200


def write_results(
    directory: BatchDirectory,
    executor: BatchExecutor,
    models: Sequence[StoredModel],
    finished_scenes: Sequence[tuple[int, int]],
    skipped_count: int,
    failures: Sequence[Failure],
) -> BatchSummary:
    """Publish the batch-level files.

    `finished_scenes` has the journal offset of each scene's record, and its index in `models`.
    """

    def read_records() -> Iterator[tuple[SceneRecord, StoredModel]]:
        for offset, model_index in finished_scenes:
            stored = models[model_index]
            if record := SceneRecord.from_journal(directory.manifest, offset, stored.model):
                yield record, stored

    options = directory.options.write
    used_models = [models[index] for index in sorted({index for _, index in finished_scenes})]
    totals = BatchTotals([stored.model for stored in used_models])
    obscuring_values = list_obscuring_values(totals.build_model().legend)
    ranks = rank_observations(obscuring_values)
    layout = MosaicLayout(
        ((item.name, item.grid, item.statistics, item.cloud_mask) for item, _ in read_records()),
        directory.path.absolute(),
        obscuring_values,
    )
    has_overview = options.figure or options.report
    overview_grid = layout.compute_overview_grid() if has_overview and len(layout) else None
    overview = np.zeros(overview_grid.shape if overview_grid else (0, 0), np.uint8)
    overlays = compute_overlays(layout, ranks, overview_grid, executor, directory.options.run)
    has_model_column = len(used_models) > 1
    dates: set[str] = set()
    names_without_crs: list[str] = []
    far_scenes: list[tuple[float, str]] = []

    def generate_summary_rows() -> Iterator[tuple[Any, ...]]:
        """Consume an overlay for each record, so that writing overlaps the workers' reading."""
        for record, stored in read_records():
            if overlay := next(overlays, None):
                totals.add_overlay(overlay)
                overlay.draw(overview, ranks)
            totals.add_map(record.statistics, stored.model)
            dates.update([record.date] if record.date else [])
            if record.statistics.hectares is None:
                names_without_crs.append(record.name)
            if (
                far_fraction := record.statistics.far_fraction or 0
            ) > FAR_FRACTION_WARNING_THRESHOLD:
                far_scenes.append((far_fraction, record.name))
            for row in _format_summary_rows(record, stored.model.legend, directory.path):
                yield (*row, stored.file_name) if has_model_column else row

    with directory.publish_files(directory.list_result_files()) as staging_directory:
        columns = (*_SUMMARY_COLUMNS, "model") if has_model_column else _SUMMARY_COLUMNS
        write_table(staging_directory / SUMMARY_FILE, columns, generate_summary_rows())
        model = totals.build_model()
        file_names = [*(stored.file_name for stored in models), LEGEND_FILE, SUMMARY_FILE]
        file_names += _write_mosaics(staging_directory, layout, model.legend)
        file_names += [OVERVIEW_FILE] if options.figure else []
        if failures:
            file_names.append(FAILED_FILE)
            rows = (format_failure(failure, directory.path) for failure in failures)
            write_table(staging_directory / FAILED_FILE, ("scene", "cause"), rows)
        visible = totals.statistics.subtract_overlap(totals.overlap)
        summary = BatchSummary(
            model=model,
            statistics=totals.statistics,
            rows=visible.to_rows(model.legend, by_area=True),  # pixel sizes may differ
            ground=totals.measure_ground(),
            files={Path(name).stem: directory.path / name for name in file_names}
            | ({"report": directory.path / REPORT_FILE} if options.report else {}),
            cleanup=Cleanup(options.majority, options.min_area),
            title=options.title,
            folder=directory.path,
            scenes=len(finished_scenes),
            skipped=skipped_count,
            dates=[min(dates), max(dates)] if dates else [],
            failures=tuple(failures),
        )
        write_legend(staging_directory / LEGEND_FILE, summary)
        if has_overview and overview_grid is None:
            records = (record for record, _ in read_records())
            overview = _draw_contact_sheet(records, directory.path, len(finished_scenes))
            overview_grid = Grid(len(overview), overview.shape[1])
        if overview_grid and options.report:
            from rsclass.viz.report import write_batch_report
            from rsclass.viz.report.scene_table import SceneRow

            scenes = (SceneRow(r.name, r.date, r.statistics) for r, _ in read_records())
            path = staging_directory / REPORT_FILE
            write_batch_report(path, summary, overview, overview_grid, scenes, directory.options)
        if overview_grid and options.figure:
            from rsclass.viz.figure import write_figure

            path = staging_directory / OVERVIEW_FILE
            write_figure(path, overview, overview_grid, summary.rows, summary.build_caption())
    _log_warnings(names_without_crs, far_scenes)
    return summary


def _format_summary_rows(
    record: SceneRecord, legend: Legend, output_directory: Path
) -> Iterator[tuple[Any, ...]]:
    """Yield a scene's rows of summary.csv."""
    cloud_fraction = compute_cloud_fraction(record.statistics, list_obscuring_values(legend))
    fractions = [
        None if fraction is None else round(fraction, 4)
        for fraction in (cloud_fraction, record.statistics.far_fraction)
    ]
    source = format_scene_key(record.scene, output_directory)
    for entry, pixels, hectares, percent, _ in record.statistics.to_rows(legend):
        yield (
            *(record.name, source, record.date, entry.value, entry.name, entry.cover.label),
            *(pixels, round_hectares(hectares), round(percent, 3), *fractions),
        )


def _log_warnings(names_without_crs: list[str], far_scenes: list[tuple[float, str]]) -> None:
    if names_without_crs:
        log.warning(
            f"The batch's hectares are left blank: {names_without_crs[0]} has no CRS with a map "
            f"transform ({format_count(len(names_without_crs), 'scene', 'scenes')} in total)."
        )
    if far_scenes:
        largest = sorted(far_scenes, reverse=True)[:3]
        examples = ", ".join(f"{name} {fraction:.0%}" for fraction, name in largest)
        scenes = format_count(len(far_scenes), "scene", "scenes")
        message = format_far_pixel_warning(f"Over {FAR_FRACTION_WARNING_THRESHOLD:.0%}", scenes)
        log.warning(f"{message} See far_share in summary.csv: {examples}.")


def _write_mosaics(staging_directory: Path, layout: MosaicLayout, legend: Legend) -> list[str]:
    """Write a mosaic for each CRS, and return the file names."""
    file_names: list[str] = []
    for crs_index, crs in enumerate(layout.crs_list):
        map_indices = np.flatnonzero((layout.crs_indices == crs_index) & layout.is_north_up)
        grid = layout.compute_mosaic_grid(map_indices) if len(map_indices) else None
        if grid and max(grid.shape) > _MAX_MOSAIC_SIDE:
            log.warning(f"The maps in {grid.crs_name} are too far apart for a mosaic.")
        elif grid:
            name = _choose_mosaic_name(crs, file_names) if len(layout.crs_list) > 1 else MOSAIC_FILE
            iter_maps = partial(_iter_mosaic_maps, layout, map_indices[::-1])
            write_mosaic(staging_directory / name, grid, legend, iter_maps)
            file_names.append(name)
    if omitted_indices := np.flatnonzero(~layout.is_north_up).tolist():
        log.warning(
            f"A VRT does not support rotated or south-up grids, so the mosaic lacks "
            f"{format_count(len(omitted_indices), 'map', 'maps')}, such as "
            f"{layout.names[omitted_indices[0]]}.tif."
        )
    return file_names


def _iter_mosaic_maps(layout: MosaicLayout, indices: np.ndarray) -> Iterator[tuple[ClassMap, bool]]:
    """Yield each map, and whether it has cloud or shadow that another map may replace."""
    for index in indices.tolist():
        demotes_cloud = layout.is_obscured[index] and layout.find_competing_maps(index)
        yield layout.get_map(index), bool(demotes_cloud)


def _choose_mosaic_name(crs: CRS, used_names: Sequence[str]) -> str:
    """Name a mosaic by the CRS's authority code, or by number if that is missing or in use."""
    code = "".join(crs.to_authority() or ())
    name = f"mosaic_{code}.vrt"
    return name if code and name not in used_names else f"mosaic_{len(used_names) + 1}.vrt"


def _draw_contact_sheet(
    records: Iterable[SceneRecord], directory: Path, map_count: int
) -> np.ndarray:
    """Arrange thumbnails in rows, for maps that are far apart or not georeferenced."""
    column_count = math.ceil(math.sqrt(map_count))
    pitch = max(2, _CONTACT_SHEET_SIDE // column_count)
    side = pitch - max(1, pitch // 30)
    sheet = np.zeros((math.ceil(map_count / column_count) * pitch, column_count * pitch), np.uint8)
    for index, record in enumerate(records):
        pixel_grid = Grid(*record.grid.shape, None, Affine.identity())
        class_map = ClassMap(directory / f"{record.name}.tif", pixel_grid)
        thumbnail_grid = Grid(side, side, None, Affine.scale(max(pixel_grid.shape) / side))
        thumbnail = resample_map(class_map, thumbnail_grid, Window(0, 0, side, side))
        top, left = (pitch * cell for cell in divmod(index, column_count))
        sheet[top : top + side, left : left + side] = thumbnail
    return sheet
