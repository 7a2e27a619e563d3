"""A pool of open files and GDAL datasets, each used by one thread at a time.

The size of GDAL's block cache is a global setting that belongs to the application. Closing a
dataset frees its blocks, so the pool bounds the cache by closing those with the largest caches.
"""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

MAX_IDLE_HANDLES = 32
MAX_CACHED_BYTES = 24 << 20


@dataclass(eq=False)
class _Handle:
    owner: object
    dataset: Any
    cached_bytes: int = 0


_idle_handles: list[_Handle] = []  # least recently used first
_lock = threading.RLock()  # a finaliser may run while its thread holds the lock
if hasattr(os, "register_at_fork"):
    # An inherited descriptor would share its file position with the parent process.
    os.register_at_fork(after_in_child=_idle_handles.clear)


class HandlePool:
    """The open datasets of one raster. They are closed on garbage collection, and not pickled."""

    def __init__(self) -> None:
        self._owner = object()
        weakref.finalize(self, _close_handles, self._owner)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return HandlePool, ()

    def close(self) -> None:
        """Close the idle datasets."""
        _close_handles(self._owner)

    @contextmanager
    def acquire(self, open_dataset: Callable[[], Any], added_cache_bytes: int) -> Iterator[Any]:
        """Yield an idle or new dataset, whose use adds `added_cache_bytes` to GDAL's cache."""
        with _lock:
            handle = next((idle for idle in _idle_handles[::-1] if idle.owner is self._owner), None)
            if handle:
                _idle_handles.remove(handle)
        handle = handle or _Handle(self._owner, open_dataset())
        try:
            yield handle.dataset
        except BaseException:
            handle.dataset.close()  # GDAL may have cached a half-decoded block
            raise
        handle.cached_bytes += added_cache_bytes
        for evicted in _release_handle(handle):
            evicted.dataset.close()


def _release_handle(handle: _Handle) -> list[_Handle]:
    """Mark `handle` as idle, and return the handles evicted to stay within the limits."""
    with _lock:
        _idle_handles.append(handle)
        evicted = [_idle_handles.pop(0)] if len(_idle_handles) > MAX_IDLE_HANDLES else []
        while (
            handle.cached_bytes
            and sum(idle.cached_bytes for idle in _idle_handles[:]) > MAX_CACHED_BYTES
        ):
            evicted.append(max(_idle_handles[:], key=lambda idle: idle.cached_bytes))
            _idle_handles.remove(evicted[-1])
    return evicted


def _close_handles(owner: object) -> None:
    with _lock:
        handles = [handle for handle in _idle_handles if handle.owner is owner]
        for handle in handles:
            _idle_handles.remove(handle)
    for handle in handles:
        handle.dataset.close()
