"""Run the command line in-process, and read its outputs."""

import csv
from pathlib import Path

from click.testing import CliRunner

from rsclass.cli import rsclass

OLINDA = Path(__file__).parent.parent / "sample_data" / "olinda.tif"


def run_command(*arguments, status=0):
    result = CliRunner().invoke(rsclass, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def get_error_line(*arguments, status=1):
    """Run a command that must fail, and return its single error line."""
    lines = run_command(*arguments, status=status).stderr.splitlines()
    assert [line for line in lines if line.startswith("Error: ")] == lines[-1:]
    return lines[-1]


def read_legend_rows(map_path):
    with map_path.with_suffix(".legend.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def snapshot_directory(directory):
    """Map every path, including hidden ones, to its content, to detect any change."""
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}
