"""Open a map, or a batch's mosaic, with the model and statistics that were stored with it."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from rsclass.errors import ModelError
from rsclass.geo.area import AreaCounts
from rsclass.io.sidecars import get_sidecar_path, list_sidecar_paths
from rsclass.maps.classmap import ClassMap, open_map
from rsclass.maps.statistics import MapStatistics
from rsclass.maps.styles import read_measures
from rsclass.model import Model
from rsclass.util.in_memory import is_data_array
from rsclass.util.text import format_count

log = logging.getLogger("rsclass")


class SourceMap(NamedTuple):
    class_map: ClassMap
    model: Model
    statistics: MapStatistics  # only the fields that were measured on the imagery
    legend_path: Path
    files: tuple[str | Path, ...]  # which no output may replace
    has_legend_counts: bool = True  # whether its legend file counts the pixels of this raster


def open_source_map(source: Any) -> SourceMap:
    """Open a path or a DataArray. Raise an error if rsclass did not make it."""
    class_map = open_map(source)
    if class_map.path.suffix.lower() == ".vrt" and len(class_map.files) > 1:
        return _open_mosaic(class_map)
    model = class_map.load_model()
    statistics = _read_statistics(class_map.path, model)
    if not statistics and not is_data_array(source):
        log.warning(
            f"{get_sidecar_path(class_map.path, 'table')} is missing or was replaced, so the band "
            "means are left blank, and any cloud or masked ground counts as no data."
        )
    return SourceMap(
        class_map,
        model,
        statistics or MapStatistics.create_empty(model),
        get_sidecar_path(class_map.path, "legend"),
        (*class_map.files, *list_sidecar_paths(class_map.path)),
    )


def _read_statistics(map_path: Path, model: Model) -> MapStatistics | None:
    return MapStatistics.from_measures(read_measures(get_sidecar_path(map_path, "table")), model)


def _open_mosaic(mosaic: ClassMap) -> SourceMap:
    """Take the model from the maps of a VRT, which must all have the same one."""
    paths = [Path(path) for path in mosaic.files if Path(path).suffix.lower() in (".tif", ".tiff")]
    first_map = open_map(paths[0]) if paths else mosaic
    model = first_map.load_model()
    statistics = MapStatistics.create_empty(model)
    for path in paths:
        if map_statistics := _read_statistics(path, model):
            statistics += map_statistics
        elif open_map(path).tags.get("RSCLASS_MODEL") != first_map.tags["RSCLASS_MODEL"]:
            raise ModelError(
                f"{mosaic.path}: {path.name} and {paths[0].name} have different models. "
                "Run the batch again."
            )
    tags = {
        "RSCLASS_MODEL": first_map.tags["RSCLASS_MODEL"],
        "RSCLASS_SCENE": format_count(len(paths), "scene", "scenes"),
        "RSCLASS_HISTORY": first_map.tags.get("RSCLASS_HISTORY", ""),
    }
    directory = mosaic.path.parent
    return SourceMap(
        replace(mosaic, tags=tags),
        model,
        replace(statistics, excluded=AreaCounts()),  # another map may fill a cloud gap
        directory / "legend.csv",
        (*mosaic.files, *(file for path in paths for file in list_sidecar_paths(path))),
        len(list(directory.glob("mosaic*.vrt"))) == 1 and not _is_resampled(mosaic.path),
    )


def _is_resampled(vrt_path: Path) -> bool:
    root = ElementTree.parse(vrt_path)
    return any(
        float(target.attrib["xOff"]) % 1
        or float(target.attrib["yOff"]) % 1
        or any(source.get(size) != target.get(size) for size in ("xSize", "ySize"))
        for source, target in zip(root.iter("SrcRect"), root.iter("DstRect"))
    )
