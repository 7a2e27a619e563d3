"""The name, cover and colour of each value of any class raster."""

import contextlib
import logging
from functools import cached_property

import numpy as np

from rsclass.errors import ModelError, RsclassError
from rsclass.landcover.covers import Cover
from rsclass.landcover.edit import infer_cover
from rsclass.landcover.legend import MapClass, generate_distinct_color
from rsclass.maps.class_codes import ClassCodes
from rsclass.maps.classmap import ClassMap
from rsclass.maps.source_map import open_source_map
from rsclass.reference.raster_legend import list_numberings, read_color_table, read_raster_legend
from rsclass.reference.styles import ClassStyle

log = logging.getLogger("rsclass")


class MapLegend:
    """Describes a value from the map's model, the raster's names, or the product that it is."""

    def __init__(self, class_map: ClassMap) -> None:
        self._map, self.model = class_map, None
        if "RSCLASS_MODEL" in class_map.tags:
            try:
                self.model = class_map.load_model()
            except ModelError as error:
                log.warning(f"{error} Without it, covers are inferred from the class names.")
        elif class_map.path.suffix.lower() == ".vrt":
            with contextlib.suppress(RsclassError):  # it is not the mosaic of a batch
                self.model = open_source_map(class_map.path).model
        self._classes = {entry.value: entry for entry in self.model.legend} if self.model else {}
        self._names, self._table_colors, self._product, self.files = read_raster_legend(class_map)
        self.fill_values = self._product.fill_codes if self._product else ()

    def get_class(self, value: int) -> MapClass:
        if value not in self._classes:
            style = self._find_product_style(value) or ClassStyle(self._names.get(value, ""))
            cover = style.cover or self._infer_cover(style.name) or Cover.UNKNOWN
            color = self._colors.get(value) or style.color or generate_distinct_color(value)
            self._classes[value] = MapClass(value, style.name, cover, 0, color)
        return self._classes[value]

    def _infer_cover(self, name: str) -> Cover | None:
        """A transition of a change map, such as "Trees to bare", has its later cover."""
        return infer_cover(name.split(" to ")[-1] if "RSCLASS_CHANGE" in self._map.tags else name)

    def _find_product_style(self, value: int) -> ClassStyle | None:
        numberings = list_numberings(self._map, self._product, [value])
        if len(numberings) > 1:
            return self._unambiguous_styles.get(value)
        return numberings[0][0] if numberings else None

    @cached_property
    def _unambiguous_styles(self) -> dict[int, ClassStyle]:
        """The product's styles by value, if the raster's values fit only one of its numberings."""
        assert self._product
        codes, has_code = ClassCodes(self._map, self.fill_values), np.zeros(256, bool)
        for window in self._map.iter_windows():
            has_code[codes.read(window)] = True
        values = [codes.get_value(code) for code in range(1, 256) if has_code[code]]
        numberings = list_numberings(self._map, self._product, values)
        if len(numberings) == 1:
            return dict(zip(values, numberings[0]))
        log.warning(
            f"{self._map.path}: its values do not show which numbering of {self._product.name} it "
            f"has. List each value and name in {self._map.path.with_suffix('.csv').name}."
        )
        return {}

    @cached_property
    def _colors(self) -> dict[float, str]:
        return read_color_table(self._map) | self._table_colors
