"""Manifest and journal of a batch output directory. docs/batch.md describes the format.

The manifest, `.rsclass/batch.json`, records the settings and the batch-level files. The journal,
`.rsclass/scenes.jsonl`, is append-only. A scene gets one entry that reserves its output name before
its files are written, and another with its statistics afterwards. The last entry for a scene is
authoritative, and a truncated entry is ignored. A third type of entry lists the digests of the
files that were written under an output name.
"""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from rsclass.errors import OutputError
from rsclass.util.durability import sync_directory, sync_file
from rsclass.util.paths import StrPath
from rsclass.version import VERSION

FORMAT_VERSION = 2  # a batch with a single model for any scene is format 1
_JOURNAL_FORMAT_VERSION = 1
STATE_DIRECTORY_NAME = ".rsclass"


class NameReservation(NamedTuple):
    name: str  # stem of the scene's output files
    offset: int  # byte offset of the scene's last journal entry
    batch_digest: str  # of the settings and the scene's model; empty if not recorded


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def compute_file_digest(path: StrPath) -> str:
    # The set-up of hashlib.file_digest takes longer than reading a sidecar.
    hasher = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 16):
            hasher.update(chunk)
    return hasher.hexdigest()[:16]


def encode_journal_entry(fields: dict[str, Any]) -> bytes:
    entry = {"format": _JOURNAL_FORMAT_VERSION} | fields
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


class BatchManifest:
    """The state of one output directory. Only writing requires the directory's lock."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self._manifest_path = output_directory / STATE_DIRECTORY_NAME / "batch.json"
        self._journal_path = self._manifest_path.with_name("scenes.jsonl")
        self._journal: BinaryIO | None = None
        self.settings: dict[str, Any] | None = None  # None until a model has been saved
        self.files: dict[str, list[str]] = {}  # name of a batch-level file -> its accepted digests
        self.groups: dict[str, str] = {}  # identifier of a group of scenes -> its model's file name
        if not self._manifest_path.exists():
            return
        try:
            manifest = json.loads(self._manifest_path.read_bytes())
            if manifest["format"] > FORMAT_VERSION:
                raise OutputError(
                    f"{self.output_directory}: batch format {manifest['format']} needs a newer "
                    f"rsclass; expected at most {FORMAT_VERSION}. Upgrade rsclass."
                )
            self.settings = manifest["settings"] and dict(manifest["settings"])
            self.files = {name: list(digests) for name, digests in dict(manifest["files"]).items()}
            self.groups = dict(manifest.get("groups", {}))
            if not self.files.keys() >= set(self.groups.values()):
                raise ValueError("a group has no model file")
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            raise OutputError(
                f"{self._manifest_path}: the manifest is damaged or unreadable. "
                "Delete it, and pass --overwrite."
            ) from None

    def save(self) -> None:
        """Replace batch.json atomically."""
        manifest = {
            "format": FORMAT_VERSION if self.groups else 1,
            "version": VERSION,
            "settings": self.settings,
            "files": self.files,
            **({"groups": self.groups} if self.groups else {}),
        }
        self._manifest_path.parent.mkdir(exist_ok=True)
        staged_path = self._manifest_path.with_suffix(".new")
        staged_path.write_text(json.dumps(manifest, indent=1) + "\n")
        sync_file(staged_path)
        os.replace(staged_path, self._manifest_path)
        sync_directory(self._manifest_path.parent)

    def read_reservations(self) -> dict[str, NameReservation]:
        """Return, by scene key, the output name of every scene that may have files."""
        last_by_name = {
            entry["name"]: (offset, entry["scene"], sys.intern(str(entry.get("batch", ""))))
            for offset, entry in self._iter_entries("scene")
        }
        in_order = sorted((*fields, name) for name, fields in last_by_name.items())
        return {
            key: NameReservation(name, offset, digest) for offset, key, digest, name in in_order
        }

    def read_digests(self) -> dict[str, str]:
        """Return, by output name, the space-separated digests of every file written under it."""
        digests: dict[str, str] = {}
        for _, entry in self._iter_entries("digests"):
            digests[entry["name"]] = f"{digests.get(entry['name'], '')} {entry['digests']}"
        return digests

    def _iter_entries(self, required_key: str) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield the byte offset and content of each valid entry that has `required_key`."""
        if not self._journal_path.exists():
            return
        with self._journal_path.open("rb") as file:
            offset, quoted_key = 0, f'"{required_key}"'.encode()
            for line in file:
                if quoted_key in line and (entry := _parse_entry(line, required_key)):
                    yield offset, entry
                offset += len(line)

    def read_entry(self, offset: int) -> dict[str, Any]:
        self._open_journal().seek(offset)
        return json.loads(self._open_journal().readline())

    def append_entries(self, lines: Iterable[bytes]) -> int:
        """Append encoded entries to the journal, and return the byte offset of the first."""
        journal = self._open_journal()
        offset = journal.seek(0, os.SEEK_END)
        journal.writelines(lines)
        journal.flush()
        return offset

    def sync_journal(self) -> None:
        """Flush the journal to disk, if this run has opened it."""
        if self._journal:
            sync_file(self._journal_path)
            sync_directory(self._journal_path.parent)

    def _open_journal(self) -> BinaryIO:
        if self._journal is None:
            self._journal = self._journal_path.open("a+b")
            if self._journal.seek(0, os.SEEK_END):
                self._journal.seek(-1, os.SEEK_END)
                if self._journal.read() != b"\n":  # a killed run left a truncated entry
                    self._journal.write(b"\n")
        return self._journal

    def close(self) -> None:
        if self._journal:
            with contextlib.suppress(OSError):  # append_entries has already reported a full disk
                self._journal.close()
                self.sync_journal()


def _parse_entry(line: bytes, required_key: str) -> dict[str, Any] | None:
    try:
        entry = json.loads(line)
        name = entry["name"]
        # A name with a path separator would direct writes outside the output directory.
        is_valid = isinstance(entry[required_key], str) and name and os.path.basename(name) == name
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return entry if is_valid else None
