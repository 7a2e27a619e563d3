"""Reference data from a class raster on any grid."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from rsclass.errors import TableError
from rsclass.geo.grid import Grid
from rsclass.geo.longitudes import list_shifted_grids
from rsclass.io.tiff.write import open_dataset
from rsclass.maps.classmap import ClassMap, open_map, translate_read_errors
from rsclass.reference.base import LabelledPixels, Reference
from rsclass.reference.classes import encode_labels, is_placeholder, validate_class_count
from rsclass.reference.products import Product
from rsclass.reference.raster_legend import list_numberings, read_color_table, read_raster_legend
from rsclass.reference.styles import ClassStyle

log = logging.getLogger("rsclass")


@dataclass(frozen=True, eq=False, kw_only=True)
class RasterReference(Reference):
    """Labels each pixel of `grid` with the raster's code at the pixel's centre."""

    raster: ClassMap
    names_by_code: Mapping[float, str]
    colors_by_code: Mapping[float, str]
    unlabelled_codes: tuple[float | None, ...]
    product: Product | None
    needs_warp: bool

    def read_stripe(self, stripe: Window) -> LabelledPixels:
        if self.needs_warp:
            # A geographic raster may overlap the grid at several offsets of 360 degrees.
            source_grids = list_shifted_grids(self.raster.grid, self.grid)
            bands, *other_offsets = (self._warp_stripe(source, stripe) for source in source_grids)
            for other_bands in other_offsets:
                bands = np.where(bands[1], bands, other_bands)
            mask = bands[1] != 0
            pixel_codes = bands[0][mask]
        else:
            mask, pixel_codes = ..., self.raster.read_raw(stripe)
        if pixel_codes.dtype == np.uint8:
            distinct_codes, code_indices = np.arange(256), pixel_codes
        else:
            distinct_codes = np.unique(pixel_codes)
            validate_class_count(self.path, len(distinct_codes) - 1)  # one may be nodata
            code_indices = distinct_codes.searchsorted(pixel_codes)
        codes = [None if self._is_unlabelled(code) else code for code in distinct_codes.tolist()]
        return LabelledPixels(stripe, mask, code_indices, codes)

    def resolve_classes(self, codes: Sequence[float]) -> tuple[list[str], np.ndarray]:
        if not codes:
            return [], np.empty(0, int)
        numberings = self._list_product_styles(codes)
        if len(numberings) == 1:
            return encode_labels(self.path, (style.name for style in numberings[0]))
        return encode_labels(self.path, (self.names_by_code.get(code, code) for code in codes))

    def list_styles(
        self, names: Sequence[str], codes: Mapping[str, float]
    ) -> list[list[ClassStyle]]:
        class_codes = [codes[name] for name in names]
        if numberings := self._list_product_styles(class_codes):
            return numberings
        colors = {**read_color_table(self.raster), **self.colors_by_code}
        return [[ClassStyle(name, codes[name], colors.get(codes[name])) for name in names]]

    def _list_product_styles(self, codes: Sequence[float]) -> list[list[ClassStyle]]:
        return list_numberings(self.raster, self.product, codes)

    def _is_unlabelled(self, code: float) -> bool:
        label = self.names_by_code.get(code, code)
        return math.isnan(code) or code in self.unlabelled_codes or is_placeholder(label)

    def _warp_stripe(self, source_grid: Grid, stripe: Window) -> np.ndarray:
        """Return the code band and an alpha band, with the raster located on `source_grid`."""
        from rasterio.vrt import WarpedVRT

        with (
            translate_read_errors(self.raster.path),
            open_dataset(self.raster.path) as dataset,
            WarpedVRT(
                dataset,
                src_transform=source_grid.transform,
                crs=self.grid.crs,
                transform=self.grid.transform,
                width=self.grid.width,
                height=self.grid.height,
                add_alpha=True,
                tolerance=0.001,
                OVERVIEW_LEVEL="NONE",
            ) as warped,
        ):
            return warped.read([self.raster.band_number, warped.count], window=stripe)


def open_raster_reference(path: Path, grid: Grid) -> RasterReference:
    """Open a class raster. A sibling CSV file with the same stem overrides its class names."""
    raster = open_map(path)
    names, colors, product, files = read_raster_legend(raster)
    unlabelled_codes = (raster.nodata, *(product.fill_codes if product else ()))
    if raster.nodata is None and 0 not in names and not product:
        unlabelled_codes = (0,)
        log.info(f"{path} declares no nodata value, so 0 is treated as unlabelled.")

    source = raster.grid
    have_transforms, have_crs = source.transform and grid.transform, source.crs and grid.crs
    is_same_crs = not have_crs or source.crs == grid.crs
    is_aligned = not have_transforms or (is_same_crs and source.transform == grid.transform)
    needs_warp = source.shape != grid.shape or not is_aligned
    if needs_warp and not (have_transforms and have_crs):
        raise TableError(
            f"{path}: it is not on the grid of the map, and one of them has no CRS by which to "
            "align them."
        )
    return RasterReference(
        path=path,
        grid=grid,
        files=(*raster.files, *files),
        raster=raster,
        names_by_code=dict(names.items()),
        colors_by_code=colors,
        unlabelled_codes=unlabelled_codes,
        product=product,
        needs_warp=needs_warp,
    )
