"""Store the cells of a table in about as many bytes as its file has."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

_CELLS_PER_CHUNK = 1 << 18
_DELIMITER = "\0"  # which no table contains


class PackedRows(Sequence[Sequence[str]]):
    """Rows of `width` cells, stored in chunks that have one UTF-8 string for each column.

    A Python string for each cell would take ten times as much memory.
    """

    def __init__(self, rows: Iterable[Sequence[str]], width: int) -> None:
        self._chunk_size = max(16, _CELLS_PER_CHUNK // width)
        self._chunks: list[list[bytes]] = []
        self._row_count = 0
        self._cached_chunk: tuple[int, list[tuple[str, ...]]] = -1, []
        remaining = iter(rows)
        while chunk := list(islice(remaining, self._chunk_size)):
            self._chunks.append([_DELIMITER.join(column).encode() for column in zip(*chunk)])
            self._row_count += len(chunk)

    def __len__(self) -> int:
        return self._row_count

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        chunk_index, offset = divmod(range(len(self))[index], self._chunk_size)
        if self._cached_chunk[0] != chunk_index:
            self._cached_chunk = chunk_index, _unpack_rows(self._chunks[chunk_index])
        return list(self._cached_chunk[1][offset])

    def __iter__(self) -> Iterator[Sequence[str]]:
        return map(list, chain.from_iterable(map(_unpack_rows, self._chunks)))

    def iter_column(self, column: int) -> Iterator[str]:
        return chain.from_iterable(_unpack_cells(chunk[column]) for chunk in self._chunks)

    def remove_last_column(self) -> None:
        for chunk in self._chunks:
            chunk.pop()
        self._cached_chunk = -1, []


def _unpack_cells(column: bytes) -> list[str]:
    return column.decode().split(_DELIMITER)


def _unpack_rows(chunk: list[bytes]) -> list[tuple[str, ...]]:
    return list(zip(*map(_unpack_cells, chunk)))
