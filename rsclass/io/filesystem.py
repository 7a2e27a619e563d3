"""List and read the files of a product, on disk or on a server. See also `archives`."""

import os
from dataclasses import replace

from rsclass.errors import SceneError
from rsclass.io.http import download_url, is_http_url
from rsclass.io.paths import Location, UrlSigner, is_remote
from rsclass.io.raster import read_remote_file
from rsclass.io.sidecars import SIDECAR_SUFFIXES
from rsclass.limits import MAX_METADATA_BYTES


class FileSystem:
    """Local files and URLs. Paths retain the form in which the user specified them."""

    def __init__(self, signer: UrlSigner | None = None) -> None:
        self._signer = signer
        self.files_read: list[str] = []  # local files only

    def get_location(self, path: str) -> Location:
        location = Location.from_path(path)
        return replace(location, signer=self._signer) if self._signer else location

    def get_label(self, path: str) -> str:
        return self.get_location(path).label

    def list_directory(self, directory: str) -> tuple[list[str], list[str]]:
        """Return the sorted paths of the files and of the subdirectories; none for a URL."""
        if is_remote(directory):
            return [], []
        files: list[str] = []
        directories: list[str] = []
        try:
            with os.scandir(directory or ".") as directory_entries:
                for entry in directory_entries:
                    paths = directories if entry.is_dir() else files
                    paths.append(os.path.join(directory, entry.name))
        except FileNotFoundError:
            pass
        except OSError as error:
            raise SceneError(f"{directory}: cannot be listed ({error.strerror}).") from None
        return sorted(files), sorted(directories)

    def join_path(self, directory: str, relative_path: str) -> str:
        """Append a path that uses "/" to a directory, with the separator of this file system."""
        return os.path.join(directory, relative_path.replace("/", os.sep))

    def exists(self, path: str) -> bool:
        return os.path.isfile(path)

    def resolve_directory(self, directory: str) -> str:
        """Return a canonical path, which is equal for all links to one directory."""
        return directory if is_remote(directory) else os.path.realpath(directory)

    def list_sibling_files(self, path: str) -> list[str]:
        return self.list_directory(os.path.dirname(path))[0]

    def read(self, path: str) -> bytes:
        """Read a complete metadata file of at most MAX_METADATA_BYTES."""
        location = self.get_location(path)
        try:
            content = self._read_bytes(path, MAX_METADATA_BYTES + 1)
        except (OSError, ValueError) as error:
            cause = location.redact_message(getattr(error, "strerror", None) or error)
            raise SceneError(f"{location.label}: cannot be read ({cause}).") from None
        if len(content) > MAX_METADATA_BYTES:
            raise SceneError(
                f"{location.label}: size exceeds the limit of {MAX_METADATA_BYTES >> 20} MB for "
                "metadata. Check that it is the correct file."
            )
        # The search for a STAC item also reads the model of a map in the same directory.
        if location.file and not location.file.endswith(SIDECAR_SUFFIXES["model"]):
            self.files_read.append(location.file)
        return content

    def _read_bytes(self, path: str, size: int) -> bytes:
        if is_http_url(path):
            return download_url(self._signer(path) if self._signer else path, size).body
        if is_remote(path):
            return read_remote_file(self.get_location(path), size)
        with open(path, "rb") as file:
            return file.read(size)
