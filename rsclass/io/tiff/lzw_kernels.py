"""Decode TIFF's variant of LZW.

Every table entry is a string that the output already contains, so the table stores only its
position and length, and decoding a code is one fixed-size copy.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rsclass.jit.build import kernel

_CLEAR_CODE, _END_CODE, _FIRST_ENTRY, _TABLE_SIZE = 256, 257, 258, 4096
_MIN_CODE_BITS, _MAX_CODE_BITS = 9, 12
_COPY_SIZE = 8


@intrinsic
def _copy_word(_: Any, array: Any, source: Any, target: Any) -> Any:
    """Copy _COPY_SIZE bytes within a uint8 array, between unaligned indices."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        word_pointer = ir.IntType(8 * _COPY_SIZE).as_pointer()
        source, target = (builder.bitcast(builder.gep(data, [i]), word_pointer) for i in values[1:])
        builder.store(builder.load(source, align=1), target, align=1)

    return types.void(array, types.int64, types.int64), generate


@kernel
def decode_lzw(data: np.ndarray, output: np.ndarray, size: int, table: np.ndarray) -> int:
    """Decode up to `size` bytes of `data` to `output[256:]`. Return their count, or -1 if invalid.

    `output` needs 4,096 bytes of slack after those, and `table` is (4096, 2) int32 scratch memory.
    """
    for literal in range(_CLEAR_CODE):  # the first 256 bytes are the strings of the literal codes
        output[literal] = literal
        table[literal, 0], table[literal, 1] = literal, 1
    position, end = _CLEAR_CODE, _CLEAR_CODE + size
    bit_offset, bit_count, last_byte = 0, 8 * len(data), len(data) - 1
    code_bits, next_entry = _MIN_CODE_BITS, _FIRST_ENTRY
    while position < end and bit_offset + code_bits <= bit_count:
        byte = bit_offset >> 3
        window = np.int64(data[np.uint64(byte)]) << 16 | np.int64(data[np.uint64(byte + 1)]) << 8
        window |= np.int64(data[np.uint64(min(byte + 2, last_byte))])
        code = window >> (24 - code_bits - (bit_offset & 7)) & ((1 << code_bits) - 1)
        bit_offset += code_bits
        if code >> 1 == _CLEAR_CODE >> 1:
            if code == _END_CODE:
                break
            code_bits, next_entry = _MIN_CODE_BITS, _FIRST_ENTRY
            continue
        if code >= next_entry:
            return -1
        start, length = np.int64(table[np.uint64(code), 0]), np.int64(table[np.uint64(code), 1])
        if length <= _COPY_SIZE and start + length <= position:
            _copy_word(output, start, position)
        else:
            for offset in range(0, length - 1, _COPY_SIZE):
                _copy_word(output, start + offset, position + offset)
            # The newest entry ends with the first byte that was just written.
            output[np.uint64(position + length - 1)] = output[np.uint64(start + length - 1)]
        if next_entry < _TABLE_SIZE:  # this string, and the first byte of the next
            table[np.uint64(next_entry), 0] = position
            table[np.uint64(next_entry), 1] = length + 1
            next_entry += 1
            if next_entry == 1 << code_bits and code_bits < _MAX_CODE_BITS:
                code_bits += 1
        position += int(length)
    return min(position, end) - _CLEAR_CODE
