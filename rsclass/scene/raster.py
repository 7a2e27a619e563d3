"""A Scene whose bands are stored in one or more rasters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from rasterio.windows import Window

from rsclass.bands.band import ROLE_WAVELENGTHS, Band
from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.io.resample import MASK_BAND, ResampledBands
from rsclass.io.tile_cache import TileCache
from rsclass.options import ReadOptions
from rsclass.scene.base import Block, Scene, Status
from rsclass.scene.clouds import CloudMask
from rsclass.scene.collar import LossyCollar
from rsclass.scene.contents import Layer, SceneContents
from rsclass.scene.nodata import DEFAULT_FILL_VALUES, NodataDetector, resolve_nodata_values

_MIN_FILL_BANDS = 3  # that must agree before an undeclared value is treated as fill


class RasterReader(NamedTuple):
    """Reads bands that are stored in one raster, and applies its mask band or alpha band."""

    bands: ResampledBands
    mask: ResampledBands | None
    collar: LossyCollar | None = None

    @classmethod
    def from_layers(
        cls, layers: Sequence[Layer], grid: Grid, options: ReadOptions, tile_cache: TileCache
    ) -> Self:
        raster, indexes = layers[0].raster, [layer.index for layer in layers]
        mask_index = MASK_BAND if raster.header.has_mask else layers[0].alpha_index
        mask = (
            None if mask_index is None else ResampledBands(raster, [mask_index], grid, tile_cache)
        )
        nodata, collar = _get_nodata_values(layers[0], options), None
        if mask is None and (options.nodata is None or {0, 255}.intersection(nodata)):
            collar = LossyCollar.from_raster(raster, nodata, grid, tile_cache)
        return cls(ResampledBands(raster, indexes, grid, tile_cache), mask, collar)

    def read(self, window: Window, out: np.ndarray) -> np.ndarray | None:
        """Fill `out`. Return which pixels are masked or outside the raster, or None for none."""
        is_outside = self.bands.read(window, out)
        if self.collar and (is_collar := self.collar.compute_mask(window)) is not None:
            return is_collar if is_outside is None else is_outside | is_collar
        if self.mask is None:
            return is_outside
        mask_dtype = np.uint8 if self.mask.band_numbers == (MASK_BAND,) else out.dtype
        opacity = np.empty((1, *out.shape[1:]), mask_dtype)
        self.mask.read(window, opacity)
        return opacity[0] == 0 if is_outside is None else is_outside | (opacity[0] == 0)


class _AcquisitionReader:
    """Reads consecutive selected bands of one acquisition, which share a nodata border."""

    def __init__(
        self,
        layers: Sequence[Layer],
        available_layers: Sequence[Layer],
        grid: Grid,
        options: ReadOptions,
        dtype: np.dtype,
        tile_cache: TileCache,
    ) -> None:
        self.band_count = len(layers)
        self.raster_readers = [
            RasterReader.from_layers(list(raster_layers), grid, options, tile_cache)
            for _, raster_layers in groupby(layers, lambda layer: layer.raster)
        ]
        self.nodata = [_get_nodata_values(layer, options) for layer in layers]
        # A mask is exact, but a mosaic or a reprojection may add fill besides the nodata value.
        has_mask = any(reader.mask for reader in self.raster_readers)
        min_band_count = _MIN_FILL_BANDS if any(self.nodata) else 2
        self.detects_fill = (
            options.nodata is None and not has_mask and len(available_layers) >= min_band_count
        )
        unselected_layers = [
            layer
            for layer in available_layers
            if layer not in layers and not layer.band.exclusion_reason
        ]
        check_count = max(0, _MIN_FILL_BANDS - self.band_count) if self.detects_fill else 0
        self._fill_check_bands = [
            ResampledBands(layer.raster, [layer.index], grid, tile_cache)
            for layer in unselected_layers[:check_count]
        ]
        self._detector = NodataDetector(
            dtype, self.nodata, self.detects_fill, _select_fill_bands(layers)
        )

    def read(self, window: Window, out: np.ndarray) -> np.ndarray:
        """Fill `out`, and return the status of its pixels."""
        start, missing_masks = 0, []
        for reader in self.raster_readers:
            stop = start + len(reader.bands.band_numbers)
            if (is_missing := reader.read(window, out[start:stop])) is not None:
                missing_masks.append(is_missing)
            start = stop
        status = self._detector.compute_status(out)
        if self._fill_check_bands and status.any():
            self._confirm_fill(window, out[0], status)
        if missing_masks:
            status[np.any(missing_masks, 0) & (status == Status.VALID.value)] = Status.INCOMPLETE
            if len(missing_masks) == len(self.raster_readers):
                status[np.all(missing_masks, 0)] = Status.NODATA
        return status

    def _confirm_fill(self, window: Window, first_band: np.ndarray, status: np.ndarray) -> None:
        """Restore pixels whose unselected bands differ: 0 in one or two may be a dark surface."""
        undeclared = [value for value in DEFAULT_FILL_VALUES if value not in self.nodata[0]]
        is_candidate = (status == Status.NODATA.value) & np.isin(first_band, undeclared)
        values = np.empty((1, *first_band.shape))
        for band in self._fill_check_bands:
            band.read(window, values)
            status[is_candidate & (values[0] != first_band)] = Status.VALID


def _select_fill_bands(layers: Sequence[Layer]) -> list[int]:
    """Return the indices of the spectral bands, or [] if there are too few to decide alone.

    A layer such as elevation has values where the image has fill.
    """
    indices = [index for index, layer in enumerate(layers) if layer.band.role in ROLE_WAVELENGTHS]
    return indices if len(indices) >= _MIN_FILL_BANDS else []


def _get_nodata_values(layer: Layer, options: ReadOptions) -> tuple[float, ...]:
    header = layer.raster.header
    dtype, tag = header.dtypes[layer.index - 1], header.nodata[layer.index - 1]
    return resolve_nodata_values(layer.raster.label, dtype, tag, options, layer.fill)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RasterScene(Scene):
    """A scene that reads rasters, and applies their nodata values, masks and quality bands."""

    contents: SceneContents
    options: ReadOptions
    readers: tuple[_AcquisitionReader, ...]
    cloud_masks: tuple[CloudMask, ...]

    @classmethod
    def from_contents(
        cls,
        name: str,
        source: str,
        contents: SceneContents,
        bands: Sequence[Band],
        grid: Grid,
        options: ReadOptions,
    ) -> "RasterScene":
        layers = [contents.layers[band.number - 1] for band in bands]
        for layer in layers:
            if layer.index > len(layer.raster.header.dtypes):
                raise SceneError(f"{layer.raster.label} has no band {layer.index}.")
        dtype = np.result_type(*{layer.raster.header.dtypes[layer.index - 1] for layer in layers})
        tile_cache, readers = TileCache(), []
        for acquisition, selected in groupby(layers, lambda layer: layer.stack_index):
            available = [layer for layer in contents.layers if layer.stack_index == acquisition]
            readers.append(
                _AcquisitionReader(list(selected), available, grid, options, dtype, tile_cache)
            )
        quality_bands = () if options.keep_clouds else contents.quality
        rasters = [layer.raster for layer in contents.layers]
        rasters += [quality.raster for quality in contents.quality]
        files = [
            *(raster.location.file for raster in rasters if raster.location.file),
            *(file for layer in layers for file in layer.raster.header.files),
            *(file for quality in quality_bands for file in quality.raster.header.files),
            *contents.files,
        ]
        cloud_rules = [quality.exclusion_rule for quality in quality_bands]
        return cls(
            name=name,
            source=source,
            grid=grid,
            bands=tuple(bands),
            available_bands=tuple(layer.band for layer in contents.layers),
            has_explicit_bands=options.bands is not None,
            dtype=dtype,
            block_shape=_get_block_shape(readers, grid),
            is_compressed=any(layer.raster.header.is_compressed for layer in layers),
            files=tuple(dict.fromkeys(files)),
            date=contents.date,
            is_cloud_masked=bool(quality_bands),
            exclusion_rules=(*_describe_nodata_rules(readers, dtype), *cloud_rules),
            contents=contents,
            options=options,
            readers=tuple(readers),
            cloud_masks=tuple(
                CloudMask(quality, grid, options.cloud_buffer, tile_cache)
                for quality in quality_bands
            ),
        )

    def read(self, window: Window) -> Block:
        values = np.empty((len(self.bands), window.height, window.width), self.dtype)
        quality_status = None
        if self.cloud_masks:
            mask_statuses = (mask.read_status(window) for mask in self.cloud_masks)
            quality_status = reduce(np.maximum, mask_statuses)
            if quality_status.min():  # no pixel is valid, so skip decoding
                values.fill(0)
                return Block(values, np.ascontiguousarray(quality_status))
        start, statuses = 0, []
        for reader in self.readers:
            statuses.append(reader.read(window, values[start : start + reader.band_count]))
            start += reader.band_count
        status = statuses[0]
        for other_status in statuses[1:]:
            np.putmask(status, status != other_status, Status.INCOMPLETE)
        if quality_status is not None:
            # The quality band takes precedence. Arithmetic is faster than a masked copy.
            status *= quality_status == 0
            status += quality_status
        return Block(values, status)

    def select_bands(self, bands: Sequence[Band]) -> Scene:
        return self.from_contents(
            self.name, self.source, self.contents, bands, self.grid, self.options
        )


def _get_block_shape(readers: Sequence[_AcquisitionReader], grid: Grid) -> tuple[int, int]:
    """Return the block shape of the raster that is slowest to decode, in pixels of `grid`."""
    slowest = max(
        (raster_reader.bands for reader in readers for raster_reader in reader.raster_readers),
        key=lambda bands: (
            bands.raster.is_expensive_to_read,
            bands.raster.header.is_compressed,
            bands.pixel_transform.a,
        ),
    )
    rows, cols = slowest.raster.header.block_shape
    return (
        max(1, min(grid.height, round(rows / slowest.pixel_transform.e))),
        max(1, min(grid.width, round(cols / slowest.pixel_transform.a))),
    )


def _describe_nodata_rules(readers: Sequence[_AcquisitionReader], dtype: np.dtype) -> list[str]:
    rules = []
    nodata = sorted({value for reader in readers for values in reader.nodata for value in values})
    if nodata:
        rules.append(" or ".join(f"{value:g}" for value in nodata) + " in any band")
    if dtype.kind == "f":
        rules.append("NaN or a value beyond 1e30 in any band")
    if any(reader.detects_fill for reader in readers):
        rules.append("0, -9999, -32768 or 65535 in all bands")
    masks = [raster_reader.mask for reader in readers for raster_reader in reader.raster_readers]
    mask_types = {
        "mask" if mask.band_numbers == (MASK_BAND,) else "alpha" for mask in masks if mask
    }
    return rules + [f"0 in the {mask_type} band" for mask_type in sorted(mask_types)]
