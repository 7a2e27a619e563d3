"""Read and validate the metadata of a raster file."""

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import CRSError, RasterioError

from rsclass import limits
from rsclass.bands.band import Band
from rsclass.bands.roles import convert_to_nanometres, create_band
from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.io.band_sidecars import apply_envi_header, apply_vendor_metadata, find_envi_header
from rsclass.io.gdal_errors import CPLE_BaseError
from rsclass.io.paths import Location
from rsclass.io.tiff.read import CorruptBlockError, TiffBlocks

READ_ERRORS = (RasterioError, CPLE_BaseError, CRSError, OSError, UnicodeError, CorruptBlockError)
# Keys of Header.tags that GDAL's readers of vendors' sidecars provide.
SATELLITE_TAG, ACQUISITION_TIME_TAG = "SATELLITEID", "ACQUISITIONDATETIME"
_UNCOMPRESSED_DRIVERS = ("GTiff", "ENVI", "EHdr", "HFA")


@dataclass(frozen=True, eq=False)
class Header:
    """The metadata of a raster. `bands` and the three fields after it have one item per band."""

    driver: str
    grid: Grid
    bands: tuple[Band, ...]
    dtypes: tuple[np.dtype, ...]
    nodata: tuple[float | None, ...]
    colour_interpretations: tuple[str, ...]
    has_mask: bool  # a mask band, as opposed to nodata or alpha
    block_shape: tuple[int, int]
    is_compressed: bool
    blocks: TiffBlocks | None
    files: tuple[str, ...]
    tags: dict[str, str]
    variables: tuple[str, ...]  # GDAL's subdatasets
    is_lossy: bool = False  # whether its compression may have altered the values


def read_header(dataset: Any, location: Location) -> Header:
    _validate_dataset(dataset, location.label)
    # numba has no float16.
    dtypes = tuple(np.dtype("float32" if dtype == "float16" else dtype) for dtype in dataset.dtypes)
    blocks = _open_tiff_blocks(dataset, location)
    files = _list_local_files(dataset, location)
    bands, tags = list(_read_bands(dataset)), dataset.tags()
    if len(files) > 1 or (location.start != 0 and not location.is_remote):  # it may have a sidecar
        bands = apply_vendor_metadata(bands, dataset.tags(ns="IMD"))
        tags |= dataset.tags(ns="IMAGERY")
    may_have_header = dataset.driver == "GTiff" and location.file and location.start == 0
    if may_have_header and (header_path := find_envi_header(location.path)):
        bands, files = apply_envi_header(bands, header_path), (*files, header_path)
    is_compressed = (
        dataset.driver not in _UNCOMPRESSED_DRIVERS or dataset.compression or location.start is None
    )
    return Header(
        driver=dataset.driver,
        grid=Grid.from_dataset(dataset),
        bands=tuple(bands),
        dtypes=dtypes,
        nodata=_read_nodata_values(dataset),
        colour_interpretations=tuple(colour.name for colour in dataset.colorinterp),
        has_mask=any(flags in ([MaskFlags.per_dataset], []) for flags in dataset.mask_flag_enums),
        block_shape=blocks.block_shape if blocks else _get_block_shape(dataset, files),
        is_compressed=bool(is_compressed),
        blocks=blocks,
        files=files,
        tags=tags,
        variables=() if dataset.count else tuple(_list_subdatasets(dataset)),
        is_lossy=_is_lossy(dataset),
    )


def _read_nodata_values(dataset: Any) -> tuple[float | None, ...]:
    """rasterio reports None for the maximum of a 64-bit integer, which overflows as a float."""
    return tuple(
        np.iinfo(dtype).max
        if value is None and dtype.endswith("int64") and flags == [MaskFlags.nodata]
        else value
        for value, dtype, flags in zip(dataset.nodatavals, dataset.dtypes, dataset.mask_flag_enums)
    )


def _is_lossy(dataset: Any) -> bool:
    structure = dataset.tags(ns="IMAGE_STRUCTURE")
    codecs = f"{dataset.driver} {structure.get('COMPRESSION')}"
    is_reversible = structure.get("COMPRESSION_REVERSIBILITY", "").startswith("LOSSLESS")
    return not is_reversible and any(name in codecs for name in ("JPEG", "JP2", "WEBP", "JXL"))


def _validate_dataset(dataset: Any, label: str) -> None:
    if any(dtype.startswith("complex") for dtype in dataset.dtypes):
        raise SceneError(
            f"{label}: its values are complex, as in a radar SLC product. "
            "Convert them to amplitude or backscatter first."
        )
    if dataset.count > limits.MAX_BANDS:
        raise SceneError(
            f"{label}: {dataset.count} bands exceed the limit of {limits.MAX_BANDS}. "
            "Select fewer with gdal_translate -b."
        )
    validate_grid_size(label, dataset.height, dataset.width)
    if dataset.driver == "ENVI":  # GDAL reads the missing part of a truncated file as zeros
        expected_bytes = (
            dataset.height
            * dataset.width
            * sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)
        )
        is_uncompressed = dataset.tags(ns="ENVI").get("file_compression", "0") == "0"
        if (
            is_uncompressed
            and os.path.isfile(dataset.name)
            and os.path.getsize(dataset.name) < expected_bytes
        ):
            raise CorruptBlockError(f"the file is truncated; expected {expected_bytes:,} bytes")


def validate_grid_size(label: str, height: int, width: int) -> None:
    if max(height, width) > limits.MAX_SIDE or height * width > limits.MAX_PIXELS:
        raise SceneError(
            f"{label}: {width:,} x {height:,} pixels exceed the limit of {limits.MAX_SIDE:,} per "
            f"side and {limits.MAX_PIXELS:,} in total. Split it into tiles for `rsclass batch`."
        )


def _read_bands(dataset: Any) -> Iterator[Band]:
    bad_band_list = dataset.tags(ns="ENVI").get("bbl", "").strip("{}").split(",")
    columns = zip(dataset.descriptions, dataset.scales, dataset.offsets, dataset.units)
    for band_number, (description, scale, offset, units) in enumerate(columns, 1):
        band = create_band(description, band_number, "description")
        if wavelength := _read_wavelength(dataset, band_number):
            band = replace(band, wavelength=wavelength)
        if (scale, offset) != (1, 0) and scale and np.isfinite([scale, offset]).all():
            band = replace(band, scale=scale, offset=offset, scale_source="the file's tags")
        if len(bad_band_list) == dataset.count and bad_band_list[band_number - 1].strip() in (
            "0",
            "0.0",
        ):
            band = replace(band, exclusion_reason="the header lists it as bad")
        yield replace(band, units=units) if units else band


def _read_wavelength(dataset: Any, band_number: int) -> float | None:
    tags = {key.lower(): value for key, value in dataset.tags(band_number).items()}
    with suppress(ValueError):
        if "wavelength" in tags:
            units = tags.get("wavelength_units", "")
            return convert_to_nanometres(float(tags["wavelength"]), units)
        if micrometres := dataset.get_tag_item("CENTRAL_WAVELENGTH_UM", "IMAGERY", band_number):
            return convert_to_nanometres(float(micrometres), "um")
    return None


def _list_subdatasets(dataset: Any) -> Iterator[str]:
    return (name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME"))


def _open_tiff_blocks(dataset: Any, location: Location) -> TiffBlocks | None:
    if dataset.driver != "GTiff" or location.file is None or location.start is None:
        return None
    try:
        blocks = TiffBlocks.open(location.file, np.dtype(dataset.dtypes[0]), location.start)
    except (struct.error, ValueError, IndexError, ZeroDivisionError, OverflowError):
        return None  # a malformed IFD, which GDAL either tolerates or reports
    if blocks is None or blocks.shape != (dataset.count, *dataset.shape):
        return None  # the kernels do not check bounds, so the shape must equal GDAL's
    if location.size and blocks.end_offset > location.start + location.size:
        return None  # truncated: a read would continue into the archive's next member
    return blocks


def _get_block_shape(dataset: Any, files: Sequence[str]) -> tuple[int, int]:
    """Return the unit of decoding: for a VRT, the block shape of its source."""
    if dataset.driver == "VRT" and len(files) > 1:
        with suppress(*READ_ERRORS), rasterio.open(files[1]) as source:
            if source.shape == dataset.shape and source.count:
                return source.block_shapes[0]
    return dataset.block_shapes[0] if dataset.count else (1, 1)


def _list_local_files(dataset: Any, location: Location) -> tuple[str, ...]:
    if location.file is None:
        return ()
    files = dict.fromkeys([location.file, *filter(os.path.isfile, dataset.files)])
    pending_vrts = [file for file in list(files)[1:] if file.lower().endswith(".vrt")]
    while pending_vrts:
        with rasterio.open(pending_vrts.pop()) as vrt:
            source_files = map(os.path.realpath, filter(os.path.isfile, vrt.files))
            new_files = [file for file in source_files if file not in files]
        files |= dict.fromkeys(new_files)
        pending_vrts += [file for file in new_files if file.lower().endswith(".vrt")]
    return tuple(files)
