"""Record finished scenes in the journal in groups, each after its files are on disk."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Generic, Self, TypeVar

from rsclass.util.durability import sync_file_group

Item = TypeVar("Item")

_MIN_INTERVAL_SECONDS = 0.5


class GroupCommit(Generic[Item]):
    """Calls `record(item)` on a background thread once `list_files(item)` have been flushed.

    Flushing each file separately would take longer than labelling a small tile. Leaving the `with`
    block records the remaining items, even after an exception.
    """

    def __init__(
        self,
        directory: Path,
        list_files: Callable[[Item], Iterable[Path]],
        record: Callable[[Item], None],
    ) -> None:
        self._directory, self._list_files, self._record = directory, list_files, record
        self._pending: list[Item] = []
        self._pool = ThreadPoolExecutor(1, "rsclass-sync")
        self._commit: Future[None] | None = None
        self._next_commit_time = 0.0

    def __enter__(self) -> Self:
        return self

    def add(self, item: Item) -> None:
        self._pending.append(item)
        if time.monotonic() >= self._next_commit_time and (not self._commit or self._commit.done()):
            self._start_commit()

    def __exit__(self, *_: object) -> None:
        with self._pool:
            self._start_commit().result()

    def _start_commit(self) -> Future[None]:
        if self._commit:
            self._commit.result()  # raises its write error
        items, self._pending = self._pending, []
        self._next_commit_time = time.monotonic() + _MIN_INTERVAL_SECONDS
        self._commit = self._pool.submit(self._commit_items, items)
        return self._commit

    def _commit_items(self, items: list[Item]) -> None:
        if items:
            sync_file_group(self._directory, (p for item in items for p in self._list_files(item)))
        for item in items:
            self._record(item)
