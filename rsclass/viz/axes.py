"""Draw a map and its legend on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from rsclass.io.tiff.write import open_dataset
from rsclass.landcover.legend import generate_distinct_color
from rsclass.maps.classmap import ClassMap, translate_read_errors
from rsclass.viz.preview import PREVIEW_SIZE, Preview

_MAX_LEGEND_ROWS = 24


def draw_map(class_map: ClassMap, axes: Any = None, title: str | None = None) -> Any:
    """Draw a reduced copy of the map, in map coordinates unless its grid is rotated."""
    grid, is_present = class_map.grid, np.zeros(256, bool)
    preview = Preview(grid, PREVIEW_SIZE)
    for window in class_map.iter_windows():
        stripe = class_map.read(window)
        is_present[stripe] = True
        preview.add_window(window, stripe)
    palette = _read_palette(class_map)
    if axes is None:
        _, axes = pyplot.subplots(layout="compressed")
    transform = grid.transform
    extent: tuple[float, ...] = (0, grid.width, grid.height, 0)
    if transform and not (transform.b or transform.d):
        (left, top), (right, bottom) = transform @ (0, 0), transform @ (grid.width, grid.height)
        extent = left, right, bottom, top
    axes.imshow(palette[preview.pixels], extent=extent, interpolation="nearest")
    if transform and transform.e > 0:  # rows run from south to north
        axes.invert_yaxis()
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=4)
    values = (np.flatnonzero(is_present[1:]) + 1).tolist()
    legend = axes.legend(
        [Patch(facecolor=palette[value]) for value in values],
        [class_map.names.get(value, f"Class {value}") for value in values],
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        borderaxespad=0,
        frameon=False,
        ncols=1 + (len(values) - 1) // _MAX_LEGEND_ROWS if values else 1,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # dollar signs in a name are not a formula
    if title:
        axes.set_title(title, parse_math=False)
    return axes


def _read_palette(class_map: ClassMap) -> np.ndarray:
    """Return the RGBA colour of each value, from the colour table if there is one."""
    palette = np.array([to_rgba(generate_distinct_color(index - 1)) for index in range(256)])
    with translate_read_errors(class_map.path), open_dataset(class_map.path) as dataset:
        if dataset.colorinterp[0].name == "palette":
            colors = list(dataset.colormap(1).values())[:256]
            palette[: len(colors), :3] = np.array(colors)[:, :3] / 255
    palette[0] = 0
    return palette
