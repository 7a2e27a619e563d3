"""Flush files to the storage device, so that they survive a power failure."""

import ctypes
import errno
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from rsclass.util.paths import StrPath

_UNSUPPORTED_ERRORS = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)  # some network file systems


def sync_file(path: StrPath) -> None:
    _sync_path(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)


def sync_directory(path: StrPath) -> None:
    """Flush a directory's entries. This needs read permission, and is impossible on Windows."""
    if sys.platform != "win32" and os.access(path, os.R_OK):
        _sync_path(path, os.O_RDONLY)


def sync_file_group(directory: Path, paths: Iterable[Path]) -> None:
    """Flush `directory` and its files `paths`; on Linux, with one call for the file system."""
    if sys.platform == "linux":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            if ctypes.CDLL(None).syncfs(descriptor) == 0:
                return
        finally:
            os.close(descriptor)
    for path in paths:
        sync_file(path)
    sync_directory(directory)


def _sync_path(path: StrPath, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRORS:
            raise
    finally:
        os.close(descriptor)
