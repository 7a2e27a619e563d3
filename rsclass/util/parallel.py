"""Ordered parallel map with a bounded number of pending tasks, and progress reporting."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain, islice
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
SubmitFunction = Callable[..., Future]


class ProgressReporter(Protocol):
    def report_progress(self, stage: str, completed: int, total: int) -> None: ...


class Executor(ExitStack):
    """Workers that any number of `map` calls share until the `with` block ends.

    The workers are `worker_count` threads, or the calling thread if that is 1. With `submit`, tasks
    go to an external pool instead. `max_pending` limits the tasks of each `map` call that have been
    submitted but not yet yielded, and so the memory that their results use.
    """

    def __init__(
        self, worker_count: int, max_pending: int, submit: SubmitFunction | None = None
    ) -> None:
        super().__init__()
        if submit is None and worker_count > 1:
            pool = ThreadPoolExecutor(worker_count, "rsclass")
            self.callback(pool.shutdown, cancel_futures=True)
            submit = pool.submit
        self._submit, self.max_pending = submit, max_pending

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        max_pending: int | None = None,
    ) -> Iterator[Result]:
        """Yield `function(item)` for each item, in input order."""
        if self._submit is None:
            yield from map(function, items)
            return
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self._submit(function, item))
                while len(pending) >= (max_pending or self.max_pending):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def map_in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    thread_count: int,
    pending_per_thread: int = 4,
) -> Generator[Result, None, None]:
    """Run one `Executor.map` on threads that exit when the generator is exhausted or closed."""
    with Executor(thread_count, thread_count * pending_per_thread) as executor:
        yield from executor.map(function, items)


def map_groups_in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    thread_count: int,
    group_size: int,
    pending_per_thread: int = 4,
) -> Iterator[Result]:
    """Run `map_in_threads` with `group_size` items per task, as each task costs a thread switch."""
    remaining = iter(items)
    groups = iter(lambda: list(islice(remaining, group_size)), [])
    results = map_in_threads(
        lambda group: list(map(function, group)), groups, thread_count, pending_per_thread
    )
    with closing(results):
        yield from chain.from_iterable(results)


def prefetch_items(items: Iterator[Item], thread_count: int) -> Generator[Item, None, None]:
    """Yield `items`, none of which is None. With two threads, produce each one step ahead."""
    if thread_count == 1:
        yield from items
        return
    with ThreadPoolExecutor(1, "rsclass") as pool:
        future = pool.submit(next, items, None)
        while (item := future.result()) is not None:
            future = pool.submit(next, items, None)
            yield item


def count_available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def track_progress(
    reporter: ProgressReporter, stage: str, total: int, items: Iterable[Item]
) -> Iterator[Item]:
    """Yield `items`, reporting each as one completed step of `stage`."""
    for completed, item in enumerate(items, 1):
        reporter.report_progress(stage, completed, total)
        yield item
