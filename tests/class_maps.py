"""A small map with known classes, and helpers to read and edit its legend."""

import csv

import numpy as np

from tests.commands import read_legend_rows, run_command
from tests.rasters import write_raster

SPECIAL_CHARACTER_NAMES = [
    "=1+1",
    "</script><script>document.title=1</script>",
    "A & B \"x\" 'y', 森林",
]


def create_three_class_map(directory, *options):
    """Write a map of width 10 whose class n has n rows; the scene values are 10, 20 and 90."""
    pixels = np.array([10, 20, 20, 90, 90, 90], np.uint8).repeat(10).reshape(6, 10)
    scene = write_raster(directory / "scene.tif", pixels)
    run_command("classify", scene, "-o", directory / "map.tif", "-k", 3, "--no-figure", *options)
    return directory / "map.tif"


def edit_legend(map_path, path=None, **columns):
    """Write a copy of the legend with replaced cells, such as `name={1: "Forest"}`."""
    rows, path = read_legend_rows(map_path), path or map_path.with_name("edited.csv")
    for row in rows:
        row |= {key: cells.get(int(row["value"]), row[key]) for key, cells in columns.items()}
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


def read_legend_column(map_path, name):
    return [row[name] for row in read_legend_rows(map_path)]
