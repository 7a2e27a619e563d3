"""Parse TIFF image file directories (IFDs), to locate blocks without GDAL."""

import os
from collections.abc import Iterator
from struct import Struct
from typing import BinaryIO, NamedTuple

import numpy as np

# Tag numbers from the TIFF 6.0 specification.
WIDTH, HEIGHT, BITS_PER_SAMPLE, COMPRESSION, PHOTOMETRIC = 256, 257, 258, 259, 262
FILL_ORDER, SAMPLES_PER_PIXEL, PLANAR_CONFIGURATION, PREDICTOR = 266, 277, 284, 317
STRIP_OFFSETS, ROWS_PER_STRIP, STRIP_SIZES = 273, 278, 279
TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_SIZES = 322, 323, 324, 325

_LAYOUT_TAGS = {
    *(WIDTH, HEIGHT, BITS_PER_SAMPLE, COMPRESSION, PHOTOMETRIC, FILL_ORDER, SAMPLES_PER_PIXEL),
    *(PLANAR_CONFIGURATION, PREDICTOR, STRIP_OFFSETS, ROWS_PER_STRIP, STRIP_SIZES),
    *(TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_SIZES),
}
_ARRAY_TAGS = (BITS_PER_SAMPLE, STRIP_OFFSETS, STRIP_SIZES, TILE_OFFSETS, TILE_SIZES)
_UNSIGNED_TYPES = (3, 4, 16)
_MAX_TAG_COUNT = 1 << 16
# By field type: the dtypes of SHORT, LONG, DOUBLE and LONG8, and the size of one value of any type.
_DTYPES = {key: np.dtype(code) for key, code in {3: "<u2", 4: "<u4", 12: "<f8", 16: "<u8"}.items()}
_VALUE_BYTES = dict(enumerate([1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8], 1))
# Signature -> (position of the first IFD's offset; formats of an offset, entry count and entry).
_FORMATS = {
    b"II*\0": (4, Struct("<I"), Struct("<H"), Struct("<HHII")),  # classic TIFF
    b"II+\0": (8, Struct("<Q"), Struct("<Q"), Struct("<HHQQ")),  # BigTIFF
}

Entry = tuple[int, int, int, int, int]  # tag, field type, value count, position, size in bytes


class Field(NamedTuple):
    """The file position, dtype and count of a numeric tag's values."""

    position: int
    dtype: np.dtype
    value_count: int

    def read_values(self, file: BinaryIO) -> np.ndarray:
        file_size = file.seek(0, os.SEEK_END)  # bounds the read, since value_count is untrusted
        file.seek(self.position)
        content = file.read(min(self.value_count * self.dtype.itemsize, file_size))
        return np.frombuffer(content, self.dtype)

    def read_integer(self, file: BinaryIO) -> int:
        """Read the first value of an integer tag."""
        file.seek(self.position)
        return int.from_bytes(file.read(self.dtype.itemsize), "little")


def read_first_directory(file: BinaryIO, start: int = 0) -> dict[int, Field]:
    """Return the numeric tags of the first image of a TIFF at `start`.

    Return none if it is big-endian, or a layout tag is repeated or has an unusual type or count.
    """
    fields: dict[int, Field] = {}
    for tag, field_type, value_count, position, _ in next(iter_directories(file, start), ()):
        if tag in _LAYOUT_TAGS and (
            tag in fields
            or field_type not in _UNSIGNED_TYPES
            or (value_count != 1 and tag not in _ARRAY_TAGS)
        ):
            return {}
        if field_type in _DTYPES:
            fields[tag] = Field(position, _DTYPES[field_type], value_count)
    return fields


def iter_directories(file: BinaryIO, start: int = 0) -> Iterator[list[Entry]]:
    """Yield the entries of each image of a little-endian TIFF at byte offset `start`.

    The IFDs of a corrupt file can form a cycle, so the caller must bound the iteration.
    """
    file.seek(start)
    header = file.read(16)
    if header[:4] not in _FORMATS:
        return
    offset_position, offset_format, count_format, entry_format = _FORMATS[header[:4]]
    (directory_offset,) = offset_format.unpack_from(header, offset_position)
    while directory_offset:
        file.seek(start + directory_offset)
        (entry_count,) = count_format.unpack(file.read(count_format.size))
        entry_end, entries = start + directory_offset + count_format.size, []
        table = file.read(min(entry_count, _MAX_TAG_COUNT) * entry_format.size)
        for tag, field_type, value_count, value_offset in entry_format.iter_unpack(table):
            entry_end += entry_format.size
            size = value_count * _VALUE_BYTES.get(field_type, 0)
            is_inline = size <= offset_format.size  # stored in the entry, instead of an offset
            position = entry_end - offset_format.size if is_inline else start + value_offset
            entries.append((tag, field_type, value_count, position, size))
        yield entries
        file.seek(entry_end)
        (directory_offset,) = offset_format.unpack(file.read(offset_format.size))
