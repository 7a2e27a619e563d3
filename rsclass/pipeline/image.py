"""Write the imagery of a scene as it is classified, for --image."""

import math
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from rasterio.windows import Window

from rsclass.geo.grid import MAP_TILE_SIZE
from rsclass.io.tiff.write import compress_tiles, create_image
from rsclass.options import RunOptions
from rsclass.scene import Scene
from rsclass.scene.base import apply_scale, get_tile_shape
from rsclass.scene.composite.scene import PROVENANCE_BANDS, find_composite
from rsclass.scene.tiles import limit_thread_count
from rsclass.util.parallel import map_in_threads, track_progress
from rsclass.util.text import sanitise_text


def write_image(path: Path, scene: Scene, tags: Mapping[str, str], run: RunOptions) -> None:
    """Write float32 values after scale and offset, with NaN for excluded pixels.

    A composite also gets PROVENANCE_BANDS, and a tag for each value of `source_scene`.
    """
    if composite := find_composite(scene):
        scene = scene.select_bands((*scene.bands, *PROVENANCE_BANDS))
        tags = dict(tags) | {
            f"SOURCE_SCENE_{number}": sanitise_text(member.scene.name)
            for number, member in enumerate(composite.members, 1)
        }
    grid = scene.grid
    rows, cols = (MAP_TILE_SIZE * math.ceil(side / MAP_TILE_SIZE) for side in get_tile_shape(scene))
    tile_rows, tile_cols = (math.ceil(size / MAP_TILE_SIZE) for size in grid.shape)

    def encode_window(window: Window) -> list[tuple[int, list[bytes]]]:
        """Return runs of compressed tiles, each with the TIFF index of its first tile."""
        block = scene.read(window)
        first_index = (window.row_off * tile_cols + window.col_off) // MAP_TILE_SIZE
        runs = []
        for band_index, (band, plane) in enumerate(zip(scene.bands, block.values)):
            values = apply_scale(plane[None], block.status, [band])[0]
            for row, top in enumerate(range(0, window.height, MAP_TILE_SIZE)):
                index = first_index + (band_index * tile_rows + row) * tile_cols
                runs.append((index, compress_tiles(values[top : top + MAP_TILE_SIZE])))
        return runs

    thread_count = limit_thread_count(run.thread_count, 8 * rows * cols * len(scene.bands))
    results = map_in_threads(encode_window, grid.iter_windows(rows, cols), thread_count, 2)
    descriptions = [(sanitise_text(band.label), band.units) for band in scene.bands]
    with closing(results), create_image(path, grid, descriptions, tags) as writer:
        for runs in track_progress(
            run, "Writing the image", grid.count_windows(rows, cols), results
        ):
            for index, tiles in runs:
                writer.append_tiles(tiles, index)
