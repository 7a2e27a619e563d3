"""Open a tile without GDAL by reusing the parsed header of a tile with the same TIFF tags.

GDAL takes as long to open a small GeoTIFF as rsclass takes to decode it. Tiles of one image mostly
have byte-identical tags, apart from the tie point and the offsets and sizes of their blocks.
"""

import os
import struct
import time
from dataclasses import replace
from functools import lru_cache
from typing import BinaryIO

from affine import Affine

from rsclass.io.metadata import Header
from rsclass.io.paths import Location
from rsclass.io.raster import Raster
from rsclass.io.tiff import directory as tiff
from rsclass.io.tiff.read import TiffBlocks
from rsclass.options import ReadOptions
from rsclass.scene.assemble import assemble_scene
from rsclass.scene.base import Scene
from rsclass.scene.discovery.grouping import RASTER
from rsclass.scene.open import SceneSource
from rsclass.scene.products.generic import read_raster

_BLOCK_TAGS = (tiff.STRIP_OFFSETS, tiff.STRIP_SIZES, tiff.TILE_OFFSETS, tiff.TILE_SIZES)
_TIE_POINT_TAG = 33922
_MAX_IMAGE_COUNT, _MAX_TAG_BYTES, _MAX_CACHED_HEADERS = 16, 1 << 16, 64
_TIFF_SUFFIXES = (".tif", ".tiff")
_TIMESTAMP_RESOLUTION_NS = 20_000_000

# Tag bytes -> (header, offset of the tie point within the first pixel: 0 or 0.5).
_header_cache: dict[bytes, tuple[Header, float]] = {}


def open_tile(source: SceneSource, read: ReadOptions) -> Scene:
    """Return the equivalent of `source.open(read)`, using a cached header if possible."""
    group, *other_groups = source.groups
    location = Location.from_path(group.paths[0])
    is_single_raster = group.family == RASTER and not (other_groups or group.quality_paths)
    fingerprint = _read_fingerprint(location) if is_single_raster else None
    if fingerprint is None:
        return source.open(read)
    tags, tie_point = fingerprint
    cached = _header_cache.get(tags)
    raster = _CachedHeaderRaster(location, *cached, tie_point) if cached else Raster(location)
    scene = assemble_scene(source.name, source.source, [read_raster(raster, read)], read)
    if not cached and (transform := raster.header.grid.transform) and len(raster.header.files) == 1:
        if len(_header_cache) >= _MAX_CACHED_HEADERS:
            _header_cache.clear()
        for pixel_offset in (0, 0.5):
            if _move_origin(transform, tie_point, pixel_offset) == transform:
                _header_cache[tags] = raster.header, pixel_offset
    return scene


class _CachedHeaderRaster(Raster):
    def __init__(
        self,
        location: Location,
        template: Header,
        pixel_offset: float,
        tie_point: tuple[float, float],
    ) -> None:
        super().__init__(location)
        self._record_file_signatures([location.path])
        assert template.grid.transform
        grid = replace(
            template.grid, transform=_move_origin(template.grid.transform, tie_point, pixel_offset)
        )
        blocks = template.blocks and TiffBlocks.open(location.path, template.blocks.dtype)
        self._header = replace(template, grid=grid, blocks=blocks, files=(location.path,))


def _move_origin(transform: Affine, tie_point: tuple[float, float], pixel_offset: float) -> Affine:
    return Affine(
        transform.a,
        0,
        tie_point[0] - pixel_offset * transform.a,
        0,
        transform.e,
        tie_point[1] - pixel_offset * transform.e,
    )


def _read_fingerprint(location: Location) -> tuple[bytes, tuple[float, float]] | None:
    """Return the tag bytes and tie point of a little-endian GeoTIFF without sidecars, or None."""
    path = location.path
    if location.start != 0 or not path.lower().endswith(_TIFF_SUFFIXES):
        return None
    try:
        if _has_sidecar(path):
            return None
        with open(path, "rb") as file:
            return _read_tags(file)
    except (OSError, ValueError, OverflowError, struct.error):
        return None


def _has_sidecar(path: str) -> bool:
    """Return whether a file other than a TIFF has the stem of `path`, in any letter case."""
    directory, name = os.path.split(path)
    modified_ns = os.stat(directory).st_mtime_ns
    if abs(time.time_ns() - modified_ns) < _TIMESTAMP_RESOLUTION_NS:
        _list_sidecar_stems.cache_clear()  # a second change may have had the same timestamp
    return os.path.splitext(name)[0].lower() in _list_sidecar_stems(directory, modified_ns)


@lru_cache(16)
def _list_sidecar_stems(directory: str, modified_ns: int) -> set[str]:
    """Return each prefix that precedes a dot in the name of a file that is not a TIFF."""
    names = (name.lower().replace("_rpc.", ".") for name in os.listdir(directory))
    return {
        name[:index]
        for name in names
        if not name.endswith(_TIFF_SUFFIXES)
        for index, character in enumerate(name)
        if character == "."
    }


def _read_tags(file: BinaryIO) -> tuple[bytes, tuple[float, float]] | None:
    parts: list[bytes] = []
    tie_points = []
    for image_index, entries in enumerate(
        tiff.iter_directories(file)
    ):  # overviews and masks follow
        for tag, field_type, count, position, size in entries:
            size = 0 if tag in _BLOCK_TAGS else size
            if size > _MAX_TAG_BYTES:
                return None
            file.seek(position)
            value = file.read(size)
            if tag == _TIE_POINT_TAG:
                tie_points.append(struct.unpack("<24x2d8x", value))
                value = value[:24] + value[40:]  # without the map x and y
            parts += struct.pack("<HHQ", tag, field_type if size else 0, count), value
        if image_index == _MAX_IMAGE_COUNT:
            return None
    return (b"".join(parts), tie_points[0]) if len(tie_points) == 1 else None
