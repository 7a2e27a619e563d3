"""Cluster the rows of a table with the k-means implementation that is used for pixels."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rsclass import kmeans
from rsclass.errors import DataError, OptionError, TableError
from rsclass.features.normalise import Normaliser
from rsclass.io.tables import Table, read_table, write_table
from rsclass.io.tables.totals import remove_summary_rows
from rsclass.io.tables.workbooks import split_sheet
from rsclass.kmeans import scores
from rsclass.kmeans.initialization import validate_centres
from rsclass.kmeans.points import Points
from rsclass.util.atomic import publish_files
from rsclass.util.paths import StrPath
from rsclass.viz.plots import write_scatter_plot, write_sweep_plot

log = logging.getLogger("rsclass")

_RESULT_COLUMNS = ["class", "squared_distance"]
_IDENTIFIER_NAMES = ("id", "fid", "objectid", "row", "#")
_COUNTER_NAMES = ("index", "no")  # identifiers only if their values count the rows
_PLOT_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


@dataclass(frozen=True)
class TableOptions:
    """The columns to cluster, their normalisation, and the output files."""

    columns: Sequence[str] = ()
    truth: str | None = None
    header: bool | None = None
    decimal: str = "auto"
    normalize: str = "none"
    output: StrPath | None = None
    plot: StrPath | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class TableClustering:
    columns: list[str]
    centres: np.ndarray  # in the table's units
    clustering: kmeans.Clustering  # of the normalised values
    scores: dict[str, float]
    files: list[Path]

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.clustering.labels).tolist()


def cluster_table(
    path: StrPath, settings: kmeans.Settings, options: TableOptions
) -> TableClustering:
    outputs = _resolve_output_paths(settings, options)
    with ExitStack() as stack:
        staged_paths = _stage_outputs(stack, outputs, split_sheet(path)[0], options.overwrite)
        table = remove_summary_rows(read_table(path, options.header, decimal=options.decimal))
        truth_column = None if options.truth is None else _find_column(table, options.truth)
        reference_classes = (
            None if truth_column is None else _read_reference_classes(table, truth_column)
        )
        columns = _select_columns(table, options.columns, truth_column)
        names = [table.header[column] for column in columns]
        values = np.empty((len(columns), len(table.rows)))
        for index, column in enumerate(columns):
            values[index] = table.parse_numbers(column)
        if options.normalize == "log":
            _require_positive(table, columns, values)
        try:
            centres, clustering, score_values = _fit_values(values, settings, options.normalize)
        except DataError as error:
            raise DataError(f"{path}: {error}") from None
        if reference_classes is not None:
            is_labelled = reference_classes != ""
            score_values |= scores.score_labels(
                reference_classes[is_labelled], clustering.labels[is_labelled]
            )
        if rows_path := staged_paths.get("rows"):
            _write_rows(rows_path, table, clustering)
        if plot_path := staged_paths.get("plot"):
            write_scatter_plot(
                plot_path, values.T, clustering.labels, centres, names, _get_plot_format(plot_path)
            )
        if sweep_path := staged_paths.get("sweep"):
            write_sweep_plot(sweep_path, clustering.sweep, len(centres))
    return TableClustering(names, centres, clustering, score_values, list(outputs.values()))


def _fit_values(
    values: np.ndarray, settings: kmeans.Settings, normalize: str
) -> tuple[np.ndarray, kmeans.Clustering, dict[str, float]]:
    """Return the centres in the units of `values`, the clustering, and its silhouette."""
    normaliser = Normaliser.fit(values, normalize, kmeans.is_centred(settings.metric))
    features = _normalise_values(normaliser, values)
    if (initial_centres := settings["centres"]) is not None:
        initial_centres = validate_centres(initial_centres, len(initial_centres), len(values))
        if not normaliser.is_linear and initial_centres.min() <= 0:
            raise DataError("--normalize log needs centres above 0. Correct --param centres.")
        initial_centres = _normalise_values(normaliser, initial_centres.T).T
        settings = replace(settings, params={**settings.params, "centres": initial_centres})
    clustering = kmeans.fit(features, settings)

    points = Points(features, metric=clustering.metric)
    sample_indices = scores.draw_silhouette_sample(points, settings.seed)
    (silhouette,) = scores.compute_silhouettes(
        points.take(sample_indices), [clustering.labels[sample_indices]]
    )

    centres = _denormalise_centres(values, normaliser, clustering, settings)
    return centres, clustering, {"silhouette": silhouette}


def _require_positive(table: Table, columns: Sequence[int], values: np.ndarray) -> None:
    if len(invalid_cells := np.argwhere(values.T <= 0)):
        row, column_index = invalid_cells[0]
        raise table.make_row_error(
            row,
            f"column {table.header[columns[column_index]]!r} holds {values[column_index, row]:g}, "
            "which has no logarithm. Use --normalize zscore, or exclude the column with --columns.",
        )


def _normalise_values(normaliser: Normaliser, values: np.ndarray) -> np.ndarray:
    if normaliser.is_linear:
        return normaliser.apply(values, np.float64)
    # Omit the lower limit used for dark pixels: a table may span many orders of magnitude.
    weight = normaliser.weight[:, None]
    return np.log(np.where(weight > 0, values * weight, 1))


def _denormalise_centres(
    values: np.ndarray,
    normaliser: Normaliser,
    clustering: kmeans.Clustering,
    settings: kmeans.Settings,
) -> np.ndarray:
    """Return the centres in the units of `values`."""
    if settings.algorithm == "kmedoids":  # look up the rows, since cosine discards their length
        members = (
            np.flatnonzero(clustering.labels == label) for label in range(len(clustering.centres))
        )
        return values.T[[rows[clustering.distances[rows].argmin()] for rows in members]]
    linear = clustering.centres if normaliser.is_linear else np.exp(clustering.centres)
    is_variable = normaliser.weight > 0
    centres = linear / np.where(is_variable, normaliser.weight, 1) + normaliser.centre
    return np.where(is_variable, centres, values[:, 0])


def _resolve_output_paths(settings: kmeans.Settings, options: TableOptions) -> dict[str, Path]:
    requested_paths = {"rows": options.output, "plot": options.plot}
    outputs = {
        output_type: Path(path) for output_type, path in requested_paths.items() if path is not None
    }
    if "plot" in outputs and _get_plot_format(outputs["plot"]) not in _PLOT_FORMATS:
        raise OptionError(
            f"--plot is {options.plot}; expected a suffix of .{', .'.join(_PLOT_FORMATS)}."
        )
    if outputs and settings.k == "auto":
        sibling_path = outputs.get("plot") or outputs["rows"]
        outputs["sweep"] = sibling_path.parent / f"{sibling_path.stem}.k.png"
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise OptionError("-o and --plot would write the same file. Use different paths.")
    return outputs


def _stage_outputs(
    stack: ExitStack, outputs: dict[str, Path], source: StrPath, overwrite: bool
) -> dict[str, Path]:
    """Return each output's staging path. The files are published when `stack` closes."""
    staging_directories = {}
    for directory in dict.fromkeys(path.parent.resolve() for path in outputs.values()):
        paths = [path for path in outputs.values() if path.parent.resolve() == directory]
        staging_directories[directory] = stack.enter_context(
            publish_files(paths, [source], overwrite)
        )
    return {
        output_type: staging_directories[path.parent.resolve()] / path.name
        for output_type, path in outputs.items()
    }


def _get_plot_format(plot: Path) -> str:
    return plot.suffix[1:].lower()


def _find_column(table: Table, name: str) -> int:
    """Find a column by name, or else by its 1-based number."""
    numbers = [str(number) for number in range(1, len(table.header) + 1)]
    return (
        numbers.index(name)
        if table.find_column(name) is None and name in numbers
        else table.require_column(name)
    )


def _read_reference_classes(table: Table, column: int) -> np.ndarray:
    """Read the case-folded class names. Empty cells are excluded from the scores."""
    names = [cell.casefold() for cell in table.get_texts(column)]
    reference_classes = np.array(names, np.dtypes.StringDType())  # not padded to the longest name
    if (empty_count := np.count_nonzero(reference_classes == "")) == len(reference_classes):
        raise TableError(f"{table.path}: the --truth column {table.header[column]!r} is empty.")
    if empty_count:
        log.info(f"Rows without a reference class, excluded from the scores: {empty_count}.")
    return reference_classes


def _select_columns(table: Table, names: Sequence[str], truth_column: int | None) -> list[int]:
    if names:
        return list(dict.fromkeys(_find_column(table, name) for name in names))
    candidates = [column for column in range(_count_input_columns(table)) if column != truth_column]
    columns = [
        column
        for column in candidates
        if table.is_numeric(column) and not _is_identifier(table, column)
    ]
    if not columns:
        raise TableError(f"{table.path}: no numeric columns. Select columns with --columns.")
    if excluded_names := [table.header[column] for column in candidates if column not in columns]:
        log.info(f"Columns excluded as text or row numbers: {', '.join(excluded_names)}.")
    return columns


def _is_identifier(table: Table, column: int) -> bool:
    """Detect an identifier column by name, or the unnamed first column that pandas and R write."""
    is_unnamed = column == 0 and table.has_unnamed_first_column
    name = table.header[column].casefold()
    return (
        is_unnamed
        or name in _IDENTIFIER_NAMES
        or (name in _COUNTER_NAMES and _is_row_counter(table, column))
    )


def _is_row_counter(table: Table, column: int) -> bool:
    """Detect consecutive integers in any order, or increasing ones, as after deleting rows."""
    cells = list(filter(None, table.get_texts(column)))
    if not all(cell.isdecimal() for cell in cells):
        return False
    numbers = np.array(cells, float)
    # "NO" in upper case may be nitric oxide, so it must be consecutive.
    is_increasing = (np.diff(numbers) > 0).all() and table.header[column] != "NO"
    return bool(is_increasing or (np.diff(np.sort(numbers)) == 1).all())


def _count_input_columns(table: Table) -> int:
    """Count the columns, excluding the result columns of an earlier run."""
    header, (class_name, distance_name) = table.header, _RESULT_COLUMNS
    has_results = (
        len(header) > 2 and header[-1] == distance_name and header[-2].startswith(class_name)
    )
    return len(header) - 2 if has_results else len(header)


def _write_rows(path: Path, table: Table, clustering: kmeans.Clustering) -> None:
    """Write the rows with the input's decimal mark, so that they open in the same locale."""
    column_count = _count_input_columns(table)
    decimal_mark = "," if table.has_decimal_commas else "."
    header = table.header[:column_count]
    for name in _RESULT_COLUMNS:
        while name in map(str.casefold, header):
            name += "_"
        header.append(name)
    rows = (
        [*row[:column_count], label + 1, f"{squared_distance:.10g}".replace(".", decimal_mark)]
        for row, label, squared_distance in zip(
            table.rows, clustering.labels.tolist(), clustering.distances.tolist()
        )
    )
    csv_separator = ";" if decimal_mark == "," else ","
    separator = "\t" if path.suffix.lower() in (".tsv", ".tab") else csv_separator
    write_table(path, header, rows, separator)
