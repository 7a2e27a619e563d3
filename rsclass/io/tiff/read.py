"""Read uncompressed, DEFLATE, LZW and ZSTD TIFFs block by block.

GDAL copies each pixel through its block cache twice, which adds 50% to the decompression time.
All other layouts are read through GDAL.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import BinaryIO

import deflate
import numpy as np
from rasterio.windows import Window

from rsclass.io.handles import HandlePool
from rsclass.io.tiff import directory as tiff
from rsclass.jit import Kernel
from rsclass.util.memory import raise_malloc_thresholds

_unpack_block = Kernel("rsclass.io.tiff.kernels", "unpack_block")
_join_float_bytes = Kernel("rsclass.io.tiff.kernels", "join_float_bytes")
_decode_lzw = Kernel("rsclass.io.tiff.lzw_kernels", "decode_lzw")

_UNCOMPRESSED, _LZW, _DEFLATE, _ZSTD = 1, 5, (8, 32946), 50000
_LZW_LITERAL_COUNT, _LZW_TABLE_SIZE = 256, 4096
_NO_PREDICTOR, _FLOAT_PREDICTOR = 1, 3
_UNCONVERTED_PHOTOMETRICS = (1, 2, 3)  # grey, RGB, palette: GDAL returns them as stored
_MAX_BLOCK_BYTES = 64 << 20

_Bytes = bytes | bytearray | memoryview


class CorruptBlockError(Exception):
    """A block is truncated or cannot be decompressed."""


class IrregularBlockError(CorruptBlockError):
    """A block has an unexpected size. GDAL may be able to decode it."""


@dataclass(frozen=True, eq=False)
class TiffBlocks:
    """The blocks of one TIFF, which may start at an offset in another file, such as a tar."""

    path: str
    dtype: np.dtype
    shape: tuple[int, int, int]  # bands, rows, columns
    block_shape: tuple[int, int]
    samples_per_pixel: int  # 1 if each band is stored in separate blocks
    offsets: np.ndarray  # (planes, block rows, block columns)
    sizes: np.ndarray
    compression: int
    predictor: int
    _handles: HandlePool = field(default_factory=HandlePool)

    @classmethod
    def open(cls, path: str, dtype: np.dtype, start: int = 0) -> "TiffBlocks | None":
        """Index the blocks of a TIFF that GDAL has validated; None if GDAL must decode them."""
        with open(path, "rb") as file:
            fields = tiff.read_first_directory(file, start)

            def read_tag(tag: int, default: int = 0) -> int:
                return fields[tag].read_integer(file) if tag in fields else default

            compression, predictor = read_tag(tiff.COMPRESSION), read_tag(tiff.PREDICTOR, 1)
            if (
                compression not in (_UNCOMPRESSED, _LZW, *_DEFLATE, _ZSTD)
                or not 1 <= predictor <= (_FLOAT_PREDICTOR if dtype == np.float32 else 2)
                or read_tag(tiff.BITS_PER_SAMPLE) != 8 * dtype.itemsize
                or read_tag(tiff.PHOTOMETRIC) not in _UNCONVERTED_PHOTOMETRICS
                or read_tag(tiff.FILL_ORDER, 1) != 1
            ):
                return None
            height, width = read_tag(tiff.HEIGHT), read_tag(tiff.WIDTH)
            if tiff.TILE_OFFSETS in fields:
                rows, cols = read_tag(tiff.TILE_HEIGHT), read_tag(tiff.TILE_WIDTH)
                tags = tiff.TILE_OFFSETS, tiff.TILE_SIZES
            else:
                rows, cols = min(height, read_tag(tiff.ROWS_PER_STRIP, height)), width
                tags = tiff.STRIP_OFFSETS, tiff.STRIP_SIZES
            if not all(tag in fields for tag in tags):
                return None
            offsets, sizes = (fields[tag].read_values(file).astype(np.int64) for tag in tags)
            band_count = read_tag(tiff.SAMPLES_PER_PIXEL, 1)
            samples_per_pixel = band_count if read_tag(tiff.PLANAR_CONFIGURATION, 1) == 1 else 1
        layout = (band_count // samples_per_pixel, -(-height // rows), -(-width // cols))
        is_complete = offsets.size == sizes.size == layout[0] * layout[1] * layout[2]
        # GDAL fills sparse blocks, and streams a large strip that this reader would load at once.
        is_supported = is_complete and sizes.min() > 0 and offsets.min() >= 0
        if not is_supported or rows * cols * samples_per_pixel * dtype.itemsize > _MAX_BLOCK_BYTES:
            return None
        return cls(
            path,
            dtype,
            (band_count, height, width),
            (rows, cols),
            samples_per_pixel,
            offsets.reshape(layout) + start,
            sizes.reshape(layout),
            compression=compression,
            predictor=_NO_PREDICTOR if compression == _UNCOMPRESSED else predictor,
        )

    @property
    def end_offset(self) -> int:
        return int((self.offsets + self.sizes).max())

    def read(self, band_numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        """Fill the C-contiguous `out` (bands, rows, cols) with the 1-based `band_numbers`."""
        raise_malloc_thresholds()  # this object may have been unpickled in a new process
        rows, cols = self.block_shape
        top, left = window.row_off, window.col_off
        bottom, right = top + window.height, left + window.width
        planes = out.view(f"u{self.dtype.itemsize}")
        # A strip has few rows, so about 1 MB of strips is unpacked per kernel call.
        block_bytes = rows * cols * self.samples_per_pixel * out.itemsize
        rows_per_call = max(1, (1 << 20) // block_bytes) * rows
        plane_reads = _plan_plane_reads(tuple(band_numbers), self.samples_per_pixel > 1)
        with self._handles.acquire(partial(open, self.path, "rb", 0), 0) as file:
            for plane, sample_indices, plane_indices in plane_reads:
                for y in range(top - top % rows, bottom, rows_per_call):
                    for x in range(left - left % cols, right, cols):
                        pixels = self._decode_rows(
                            file, plane, y, min(y + rows_per_call, bottom), x
                        )
                        destination = (
                            max(0, y - top),
                            max(0, x - left),
                            min(right, x + cols) - max(left, x),
                        )
                        skipped_cols = max(0, left - x)
                        self._unpack_pixels(
                            pixels[max(0, top - y) :],
                            sample_indices,
                            skipped_cols,
                            planes,
                            plane_indices,
                            destination,
                        )

    def _unpack_pixels(
        self,
        pixels: np.ndarray,
        sample_indices: np.ndarray,
        skipped_cols: int,
        planes: np.ndarray,
        plane_indices: np.ndarray,
        destination: tuple[int, int, int],  # top, left, width
    ) -> None:
        rows, cols, sample_count = pixels.shape
        if not (pixels[0, 0, 0] or pixels[-1, 0, 0] or pixels.max()):
            top, left, width = destination  # an all-zero block, typical of a scene's nodata border
            planes[
                plane_indices[0] : plane_indices[-1] + 1, top : top + rows, left : left + width
            ] = 0
            return
        if self.predictor != _FLOAT_PREDICTOR:
            scratch = np.empty((8, cols), pixels.dtype)
            is_differenced = self.predictor != _NO_PREDICTOR
            _unpack_block(
                pixels,
                sample_indices,
                is_differenced,
                skipped_cols,
                planes,
                plane_indices,
                *destination,
                scratch,
            )
            return
        # This predictor differences bytes, as if the row were four times as long.
        byte_planes = np.empty((len(sample_indices), rows, 4 * cols), "u1")
        scratch = np.empty((8, 4 * cols), "u1")
        as_bytes = pixels.view("u1").reshape(rows, 4 * cols, sample_count)
        _unpack_block(
            as_bytes,
            sample_indices,
            1,
            0,
            byte_planes,
            np.arange(len(sample_indices)),
            0,
            0,
            4 * cols,
            scratch,
        )
        _join_float_bytes(
            byte_planes.reshape(-1, rows, 4, cols),
            skipped_cols,
            planes,
            plane_indices,
            *destination,
        )

    def _decode_rows(
        self, file: BinaryIO, plane: int, top: int, bottom: int, left: int
    ) -> np.ndarray:
        """Decode rows `top` to `bottom` of one column of blocks, as (rows, cols, samples)."""
        rows, cols = self.block_shape
        row_bytes = cols * self.samples_per_pixel * self.dtype.itemsize
        block_bytes = rows * row_bytes
        column = plane, slice(top // rows, -(-bottom // rows)), left // cols
        blocks = []
        for y, offset, size in zip(
            range(top, bottom, rows), self.offsets[column].tolist(), self.sizes[column].tolist()
        ):
            file.seek(offset)
            data: _Bytes = file.read(min(size, 2 * block_bytes + 1024))
            if self.compression != _UNCOMPRESSED:
                is_constant = 200 * size < block_bytes <= 4 << 20
                decompress = _decompress_cached if is_constant else _decompress
                data = decompress(bytes(data), block_bytes, self.compression)
            if len(data) < min(rows, bottom - y) * row_bytes:
                raise IrregularBlockError(
                    f"the block at row {y}, column {left} is truncated or corrupt"
                )
            blocks.append(data if len(data) <= block_bytes else data[:block_bytes])
        joined = blocks[0] if len(blocks) == 1 else b"".join(blocks)
        value_count = (bottom - top) * cols * self.samples_per_pixel
        return np.frombuffer(joined, f"u{self.dtype.itemsize}", value_count).reshape(
            -1, cols, self.samples_per_pixel
        )


@lru_cache(64)
def _plan_plane_reads(
    band_numbers: tuple[int, ...], is_interleaved: bool
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """Return (stored plane, sample indices, output plane indices) for each plane to decode."""
    plane_indices = np.arange(len(band_numbers))
    if is_interleaved:
        return [(0, np.array(band_numbers) - 1, plane_indices)]
    return [
        (band - 1, plane_indices[:1], plane_indices[i : i + 1])
        for i, band in enumerate(band_numbers)
    ]


def _decompress(data: bytes, size: int, compression: int) -> _Bytes:
    """Decompress at most `size` bytes. Return no bytes if `data` is truncated or padded."""
    if compression == _LZW:
        return _decompress_lzw(data, size)
    if compression == _ZSTD:
        import zstandard

        try:
            return zstandard.ZstdDecompressor().stream_reader(data).read(size)
        except zstandard.ZstdError:
            raise CorruptBlockError("a ZSTD block is corrupt") from None
    try:
        return deflate.zlib_decompress(data, size)
    except deflate.DeflateError:
        # GDAL stops at `size` bytes without verifying the checksum, so corruption is detected here.
        try:
            zlib.decompressobj().decompress(data, _MAX_BLOCK_BYTES)
        except zlib.error:
            raise CorruptBlockError("a DEFLATE block is corrupt") from None
        return b""


def _decompress_lzw(data: bytes, size: int) -> _Bytes:
    if not data.startswith(b"\x80"):  # without a leading clear code, it is libtiff's legacy variant
        return b""
    output = np.empty(_LZW_LITERAL_COUNT + size + _LZW_TABLE_SIZE, np.uint8)
    table = np.empty((_LZW_TABLE_SIZE, 2), np.int32)
    byte_count = _decode_lzw(np.frombuffer(data, np.uint8), output, size, table)
    return output[_LZW_LITERAL_COUNT:][: max(0, byte_count)].data


# Highly compressed blocks are constant, and repeat throughout a scene's nodata border.
_decompress_cached = lru_cache(4)(_decompress)
