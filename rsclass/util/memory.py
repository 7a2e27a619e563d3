"""Large buffers, whose pages an idle core can fault in before they are needed.

The first access to new memory can cost as much as inflating a tile into it, especially in a
virtual machine. The other cores are idle while Python imports its libraries.
"""

import contextlib
import ctypes
import mmap
import os
import sys
import threading
from collections.abc import Sequence
from functools import cache

from rsclass.util.parallel import count_available_cores

BUFFER_BYTES = 16 << 20
MAX_BUFFERED_BYTES = 240 << 20  # in all the buffers of one run

_prefaulted_buffers: list[mmap.mmap] = []
_prefault_stopped = threading.Event()


def start_prefault(input_paths: Sequence[str]) -> None:
    """Start to fault in buffers for the total size of the files, a lower bound once decoded."""
    with contextlib.suppress(OSError):  # not a local file, so its size is unknown
        input_bytes = sum(map(os.path.getsize, input_paths))
        buffer_count = min(MAX_BUFFERED_BYTES, input_bytes) // BUFFER_BYTES
        if buffer_count > 1 and count_available_cores() > 1:
            threading.Thread(target=_prefault_buffers, args=[buffer_count], daemon=True).start()


def acquire_buffer() -> mmap.mmap:
    """Return a buffer of BUFFER_BYTES, pre-faulted if one is available."""
    _prefault_stopped.set()
    try:
        return _prefaulted_buffers.pop()
    except IndexError:
        return _allocate_buffer()


def release_buffers() -> None:
    """Stop pre-faulting, and free the buffers that have not been acquired."""
    _prefault_stopped.set()
    _prefaulted_buffers.clear()


@cache
def raise_malloc_thresholds() -> None:
    """Make glibc reuse freed tile buffers in this process, instead of unmapping them.

    glibc raises its mmap and trim thresholds when a large block (up to 32 MB) is freed. Until then,
    every tile's buffers are faulted in again, which takes as long as decompressing them.
    """
    import numpy as np  # this module is imported before numpy, to pre-fault during that import

    np.empty(30 << 20, np.uint8)


def _allocate_buffer() -> mmap.mmap:
    buffer = mmap.mmap(-1, BUFFER_BYTES, access=mmap.ACCESS_COPY)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # a kernel without huge pages
            buffer.madvise(mmap.MADV_HUGEPAGE)
    return buffer


def _prefault_buffers(buffer_count: int) -> None:
    while len(_prefaulted_buffers) < buffer_count and not _prefault_stopped.is_set():
        buffer = _allocate_buffer()
        # ctypes releases the GIL during the call.
        ctypes.memset(ctypes.byref(ctypes.c_char.from_buffer(buffer)), 0, BUFFER_BYTES)
        _prefaulted_buffers.append(buffer)
