"""File locations, and the redaction of credentials from URLs in messages and logs."""

import logging
import os
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol
from urllib.parse import unquote

from rsclass.errors import redact_log_record, redact_secrets

_URL = re.compile(r"[a-z][a-z0-9+]+://|/vsi(curl|s3|gs|az|adls)", re.IGNORECASE)
_PASSWORD = re.compile(r"(?<=://)[^\s/?]*@")
_HTTP_PREFIX = "/vsicurl/"
_BUCKET_PREFIXES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}
_SUBDATASET = re.compile(r'[A-Za-z]\w+:"?(.+?)"?:[^:]+')  # as in NETCDF:"file.nc":red
# A logger's filters do not apply to its children, so rasterio's private loggers must be listed.
_LIBRARY_LOGGERS = (
    *(f"rasterio{name}" for name in ("", "._env", "._err", "._base", "._io", ".env")),
    *(f"urllib3.{name}" for name in ("connection", "connectionpool", "util.retry")),
)

FileSignature = tuple[int, int]  # size in bytes, and modification time in nanoseconds


class UrlSigner(Protocol):
    """A picklable function that returns `url` with a current signature."""

    def __call__(self, url: str, rejected_url: str | None = None) -> str:
        """`rejected_url` is an earlier result with which a request has failed."""


@dataclass(frozen=True)
class Location:
    """A file on disk, in an archive or on a server."""

    path: str = field(repr=False)  # for GDAL; may contain credentials
    label: str  # for messages; without credentials
    file: str | None = None  # the local file that contains it
    start: int | None = None  # byte offset in `file`, if it is stored uncompressed
    size: int | None = None  # in bytes, for an archive member
    signer: UrlSigner | None = field(default=None, repr=False)

    @classmethod
    def from_path(cls, path: str) -> "Location":
        if is_remote(path):
            _install_log_redaction()
            scheme, _, bucket_path = path.partition("://")
            if scheme.lower() in _BUCKET_PREFIXES:
                return cls(_BUCKET_PREFIXES[scheme.lower()] + bucket_path, redact_url(path))
            prefix = _HTTP_PREFIX if scheme.lower() in ("http", "https") else ""
            return cls(prefix + path.replace(" ", "%20"), redact_url(path))
        if not os.path.lexists(path):
            if path.startswith("/vsi"):
                return cls(path, redact_url(path))
            if (subdataset := _SUBDATASET.fullmatch(path)) and os.path.exists(subdataset[1]):
                return cls(path, path, os.path.abspath(subdataset[1]))
        absolute_path = os.path.abspath(path)
        return cls(absolute_path, path, absolute_path, 0)

    @property
    def is_remote(self) -> bool:
        return self.file is None and is_remote(self.path)

    @property
    def name(self) -> str:
        return get_base_name(self.label)

    def sign_path(self, rejected_path: str | None = None) -> str:
        """Return the path for one operation. `rejected_path` is a result that has failed."""
        if not (self.signer and self.path.startswith(_HTTP_PREFIX)):
            return self.path
        rejected_url = rejected_path and rejected_path.removeprefix(_HTTP_PREFIX)
        return _HTTP_PREFIX + self.signer(self.path.removeprefix(_HTTP_PREFIX), rejected_url)

    def redact_message(self, text: object) -> str:
        """Return a library's message about this file on one line, without credentials."""
        message = str(text)
        if self.file is None and (query := self.path.partition("?")[2]):
            message = message.replace(f"?{query}", "").replace(f"?{unquote(query)}", "")
        return " ".join(redact_secrets(message).split())


def is_remote(path: str) -> bool:
    return bool(_URL.search(path))


def redact_url(path: str) -> str:
    """Remove the query string and password from a URL. Return a local path unchanged."""
    return _PASSWORD.sub("", path.partition("?")[0]) if is_remote(path) else path


def get_base_name(path: str) -> str:
    name = os.path.basename(redact_url(path).rstrip("/" + os.sep))
    return unquote(name) if is_remote(path) else name


def get_file_signature(path: str | os.PathLike[str]) -> FileSignature | None:
    """Return the size and modification time of a file, or None if it is inaccessible."""
    try:
        stat_result = os.stat(path)
    except OSError:
        return None
    return stat_result.st_size, stat_result.st_mtime_ns


@cache
def _install_log_redaction() -> None:
    """Redact the messages of GDAL and urllib3, which contain complete URLs."""
    for name in _LIBRARY_LOGGERS:
        logging.getLogger(name).addFilter(redact_log_record)
