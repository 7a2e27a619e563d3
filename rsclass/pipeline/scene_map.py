"""Label a scene into a staged map."""

import contextlib
from collections.abc import Sequence

import numpy as np
from rasterio.windows import Window

from rsclass.geo.area import PixelAreas
from rsclass.io.sidecars import LAYER_DESCRIPTIONS
from rsclass.maps.summary import MapSummary, Origin
from rsclass.model import Model
from rsclass.model.matching import validate_brightness
from rsclass.pipeline.label import LabellingPass
from rsclass.pipeline.write import StagedMap
from rsclass.scene import Block, Scene
from rsclass.scene.halo import Patch
from rsclass.viz.preview import Preview


def write_scene_map(
    staged: StagedMap,
    scene: Scene,
    model: Model,
    check_scale: bool,
    surroundings: Sequence[Patch] = (),
    status_preview: Preview | None = None,
) -> MapSummary:
    """Label a scene that has the model's bands, and write the map and its sidecars.

    With `check_scale`, compare the scene's band means with those that the model was fitted on.
    `status_preview` receives the status of each pixel.
    """
    origin, areas = Origin(scene.name, scene.grid, scene.date), PixelAreas(scene.grid)
    labelling = LabellingPass(scene, model, areas, staged.options.run, surroundings)
    collector = None
    if "report" in staged.files:
        from rsclass.viz.report.imagery import ImageryCollector

        collector = ImageryCollector(scene, model.legend)

    def observe_block(window: Window, block: Block, classes: np.ndarray) -> None:
        if collector:
            collector.add_block(window, block, classes)
        if status_preview:
            status_preview.add_window(window, block.status)

    with contextlib.ExitStack() as stack:
        layer_writers = {
            file_type: stack.enter_context(staged.create_layer_writer(file_type, origin)).write
            for file_type in LAYER_DESCRIPTIONS
            if file_type in staged.files
        }
        stripes = labelling.iter_stripes(
            layer_writers, observe_block if collector or status_preview else None
        )
        stack.callback(stripes.close)
        counts = staged.write_map(stripes, origin, model, areas)
    statistics = labelling.get_statistics()
    if check_scale and statistics.band_pixels.any():
        validate_brightness(
            scene, model, statistics.band_sums.sum(0) / statistics.band_pixels.sum()
        )
    staged.imagery = collector.to_json(staged.options) if collector else None
    if "image" in staged.files:
        staged.write_image(scene, origin)
    return staged.write_sidecars(origin, model, areas, counts, statistics)
