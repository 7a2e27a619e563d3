"""Print results to stdout, and progress and log messages to stderr."""

import contextlib
import json
import logging
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import click

from rsclass.options import ProgressCallback

_CLEAR_LINE = "\r\x1b[K"
_BAR_WIDTH = 30


class _ConsoleHandler(logging.Handler):
    """Prints log messages and, on a terminal, a progress bar below them."""

    def __init__(self) -> None:
        super().__init__()
        self._progress_line = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.clear_progress()
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + record.getMessage(), err=True)

    def show_progress(self, stage: str, completed: int, total: int) -> None:
        percent = 100 * completed // total
        line = f"{stage} [{'#' * (percent * _BAR_WIDTH // 100):-<{_BAR_WIDTH}}] {percent}%"
        if line != self._progress_line:
            self._progress_line = line
            click.echo(_CLEAR_LINE + line, nl=False, err=True)

    def clear_progress(self) -> None:
        if self._progress_line:
            self._progress_line = ""
            click.echo(_CLEAR_LINE, nl=False, err=True)


@contextlib.contextmanager
def display_log(quiet: bool = False) -> Iterator[ProgressCallback | None]:
    """Print the library's log messages. Yield a progress callback if stderr is a terminal."""
    log, handler = logging.getLogger("rsclass"), _ConsoleHandler()
    previous_level, previous_propagate = log.level, log.propagate
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield handler.show_progress if sys.stderr.isatty() and not quiet else None
    finally:
        handler.clear_progress()
        log.removeHandler(handler)
        log.setLevel(previous_level)
        log.propagate = previous_propagate


def print_json(result: Any) -> None:
    click.echo(json.dumps(result, indent=2))


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[Any]], left_aligned: Sequence[int] = ()
) -> None:
    """Print right-aligned columns, except for the column indices in `left_aligned`."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_get_display_width, column)) for column in zip(*lines)]
    for line in lines:
        cells = []
        for index, (cell, width) in enumerate(zip(line, widths)):
            padding = " " * (width - _get_display_width(cell))
            cells.append(cell + padding if index in left_aligned else padding + cell)
        click.echo("  ".join(cells).rstrip())


def _get_display_width(text: str) -> int:
    """Count terminal columns; East Asian wide characters take two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
