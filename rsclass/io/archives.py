"""Read products in a .tar, .tar.gz or .zip archive without extracting them."""

import os
import posixpath
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import Location, is_remote
from rsclass.limits import MAX_ARCHIVE_MEMBERS, MAX_METADATA_BYTES

_CORRUPTION_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    struct.error,
)
# Listing a gzipped tar decompresses it, so its size is bounded. Imagery never reaches this ratio.
_MAX_COMPRESSION_RATIO, _MIN_DECOMPRESSION_LIMIT = 100, 1 << 29


class _Member(NamedTuple):
    name: str  # as stored in the archive; empty unless it is a regular file
    start: int | None  # byte offset in the archive, if it is stored uncompressed
    size: int
    info: tarfile.TarInfo | zipfile.ZipInfo


class _BoundedTarInfo(tarfile.TarInfo):
    """Rejects oversized extended headers, which tarfile would load into memory.

    `_proc_member` is private, but it is the hook that tarfile's source designates for subclasses:
    no public method is reliably called between parsing a header and reading its payload.
    """

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isfile() and self.size > MAX_METADATA_BYTES >> 8:
            raise tarfile.ReadError("an extended header exceeds the size limit")
        return super()._proc_member(archive)  # type: ignore[misc]


class Archive(FileSystem):
    """A tar or zip archive. Paths are member names."""

    def __init__(self, path: str) -> None:
        super().__init__()
        if is_remote(path):
            raise SceneError(
                f"{Location.from_path(path).label}: an archive must be local. Download it."
            )
        self._label, self._file = path, os.path.abspath(path)
        self._is_zip = path.lower().endswith(".zip")
        try:
            member_iterator = self._iter_zip_members() if self._is_zip else self._iter_tar_members()
            members = list(islice(member_iterator, MAX_ARCHIVE_MEMBERS + 1))
        except FileNotFoundError:
            raise SceneError(f"{path}: no such file or directory. Check the path.") from None
        except (*_CORRUPTION_ERRORS, OSError, ValueError) as error:
            cause = str(error).partition("\n")[0].rstrip(":")
            raise SceneError(
                f"{path}: the file is damaged or not an archive ({cause}). Download it again."
            ) from None
        if len(members) > MAX_ARCHIVE_MEMBERS:
            raise self._create_member_limit_error()
        self._members = {
            # Some Windows archivers separate directories with a backslash, which GDAL reads as "/".
            posixpath.normpath(member.name.replace("\\", "/")).lstrip("/"): member
            for member in members
            if member.name
        }

    def _create_member_limit_error(self) -> SceneError:
        return SceneError(
            f"{self._label}: the archive exceeds the limit of {MAX_ARCHIVE_MEMBERS:,} members. "
            "Extract it, and pass the directory."
        )

    def _iter_tar_members(self) -> Iterator[_Member]:
        max_bytes = max(
            _MIN_DECOMPRESSION_LIMIT, _MAX_COMPRESSION_RATIO * os.path.getsize(self._file)
        )
        with open(self._file, "rb") as file:
            self._is_gzipped = file.read(2) == b"\x1f\x8b"
        with self._open_tar() as archive:
            for info in archive:
                if self._is_gzipped and info.offset_data + info.size > max_bytes:
                    raise tarfile.ReadError("the compression ratio is too high for imagery")
                start = None if self._is_gzipped or info.issparse() else info.offset_data
                yield _Member(info.name if info.isfile() else "", start, info.size, info)
            # tarfile treats truncation between members, or a corrupt header, as the archive's end.
            archive.fileobj.seek(archive.offset)
            if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("the end-of-archive marker is missing")

    def _open_tar(self) -> tarfile.TarFile:
        return tarfile.open(
            self._file, "r:gz" if self._is_gzipped else "r:", tarinfo=_BoundedTarInfo
        )

    def _iter_zip_members(self) -> Iterator[_Member]:
        with open(self._file, "rb") as file:
            # ZipFile loads the entire central directory, so check its size first. No public API
            # reports it, and a separate parser could select a different end record than ZipFile.
            end_record = zipfile._EndRecData(file)  # type: ignore[attr-defined]
            if end_record and end_record[zipfile._ECD_SIZE] > MAX_METADATA_BYTES:  # type: ignore[attr-defined]
                raise self._create_member_limit_error()
            for info in zipfile.ZipFile(file).infolist():
                start = None
                is_encrypted = info.flag_bits & 1
                if info.compress_type == zipfile.ZIP_STORED and not is_encrypted:
                    # The 30-byte local header ends with the lengths of the name and extra field,
                    # which precede the data.
                    file.seek(info.header_offset + 26)
                    start = info.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
                yield _Member("" if info.is_dir() else info.filename, start, info.file_size, info)

    def get_location(self, path: str) -> Location:
        member = self._members.get(path)
        gdal_path = f"/vsi{'zip' if self._is_zip else 'tar'}/{{{self._file}}}/{path}"
        byte_range = (member.start, member.size) if member else ()
        return Location(gdal_path, f"{self._label}/{path}", self._file, *byte_range)

    def list_directory(self, directory: str) -> tuple[list[str], list[str]]:
        prefix = f"{directory}/" if directory else ""
        names = [name[len(prefix) :] for name in self._members if name.startswith(prefix)]
        directories = {prefix + name.partition("/")[0] for name in names if "/" in name}
        return sorted(prefix + name for name in names if "/" not in name), sorted(directories)

    def join_path(self, directory: str, relative_path: str) -> str:
        return posixpath.join(directory, relative_path)

    def exists(self, path: str) -> bool:
        return path in self._members

    def resolve_directory(self, directory: str) -> str:
        return directory

    def _read_bytes(self, path: str, size: int) -> bytes:
        info = self._members[path].info
        try:
            if isinstance(info, zipfile.ZipInfo):
                with zipfile.ZipFile(self._file) as zip_file, zip_file.open(info) as file:
                    return file.read(size)
            with self._open_tar() as tar:
                return tar.extractfile(info).read(size)  # type: ignore[union-attr]
        except _CORRUPTION_ERRORS as error:
            raise OSError(str(error)) from None
