"""A drawing surface for greyscale text and class rasters, saved as a PNG."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from rsclass.landcover.legend import MapClass

BORDER_GREY = 153

_GREY_LEVEL_COUNT = 16
_DOTS_PER_INCH = 250


class Canvas:
    """An image of palette indices, which compress to a third of RGB in a fifth of the time."""

    def __init__(self, width: int, height: int, classes: list[MapClass]) -> None:
        self._grey_layer = Image.new("L", (width, height), 255)
        self.drawing = ImageDraw.Draw(self._grey_layer)
        self._classes = classes
        self._rasters: list[tuple[int, int, np.ndarray]] = []
        self._images: list[tuple[int, int, Image.Image]] = []

    def add_raster(self, x: int, y: int, class_values: np.ndarray) -> None:
        """Draw `class_values` in their class colours, and 0 in white, with a thin border."""
        height, width = class_values.shape
        self.drawing.rectangle((x - 1, y - 1, x + width, y + height), outline=BORDER_GREY)
        self._rasters.append((x, y, class_values))

    def add_image(self, x: int, y: int, image: Image.Image) -> None:
        """Draw an RGB image with a thin border."""
        self.drawing.rectangle(
            (x - 1, y - 1, x + image.width, y + image.height), outline=BORDER_GREY
        )
        self._images.append((x, y, image))

    def write_png(self, path: Path) -> None:
        grey_step = 255 // (_GREY_LEVEL_COUNT - 1)
        greys = [(level * grey_step,) * 3 for level in range(_GREY_LEVEL_COUNT)]
        palette = np.array(greys + [entry.rgb for entry in self._classes], np.uint8)
        fits_png_palette = len(palette) <= 256
        white_index = _GREY_LEVEL_COUNT - 1
        lookup_table = np.full(256, white_index, np.uint8 if fits_png_palette else np.uint16)
        legend_values = [entry.value for entry in self._classes]
        lookup_table[legend_values] = np.arange(_GREY_LEVEL_COUNT, len(palette))

        grey_levels = self._grey_layer.point(lambda grey: round(grey / grey_step))
        indices = np.array(grey_levels, lookup_table.dtype)
        for x, y, class_values in self._rasters:
            height, width = class_values.shape
            indices[y : y + height, x : x + width] = lookup_table.take(class_values)
        if fits_png_palette:
            image = Image.fromarray(indices)
            image.putpalette(palette.tobytes())
        else:
            image = Image.fromarray(palette.take(indices, axis=0))
        if self._images:
            image = image.convert("RGB")
        for x, y, inset in self._images:
            image.paste(inset, (x, y))
        image.save(path, "PNG", compress_level=2, dpi=(_DOTS_PER_INCH, _DOTS_PER_INCH))
