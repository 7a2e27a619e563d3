"""Open the inputs that `areas` and `polygons` share."""

from typing import TYPE_CHECKING, Any, NamedTuple

from rsclass.errors import OptionError
from rsclass.geo.area import PixelAreas
from rsclass.io.sidecars import list_sidecar_paths
from rsclass.maps.class_codes import ClassCodes
from rsclass.maps.classmap import ClassMap, open_map
from rsclass.util.paths import StrPath
from rsclass.zonal.legend import MapLegend

if TYPE_CHECKING:
    from rsclass.zonal.zones import Zones


class ZonedMap(NamedTuple):
    """Any class raster, and its optional zones."""

    class_map: ClassMap
    codes: ClassCodes
    legend: MapLegend
    areas: PixelAreas
    zones: "Zones | None"
    files: list[StrPath]  # which no output may replace


def open_zoned_map(source: Any, zones_path: StrPath | None, field: str | None) -> ZonedMap:
    if field is not None and zones_path is None:
        raise OptionError(f"--field {field} needs --zones.")
    class_map, zones = open_map(source), None
    legend = MapLegend(class_map)
    files: list[StrPath] = [*class_map.files, *list_sidecar_paths(class_map.path), *legend.files]
    if zones_path is not None:
        from rsclass.zonal.zones import read_zones

        zones = read_zones(zones_path, field, class_map)
        files += zones.files
    codes = ClassCodes(class_map, legend.fill_values)
    return ZonedMap(class_map, codes, legend, PixelAreas(class_map.grid), zones, files)
