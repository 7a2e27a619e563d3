"""Run the tasks of a batch on threads, forked processes or a dask cluster."""

import contextlib
import copyreg
import ctypes
import io
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import lru_cache
from itertools import islice
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NamedTuple

from rasterio.crs import CRS

from rsclass.errors import RsclassError
from rsclass.geo.crs import parse_crs
from rsclass.options import RunOptions
from rsclass.util.parallel import Executor, Item, Result, SubmitFunction
from rsclass.version import VERSION

log = logging.getLogger("rsclass")

# With fewer scenes, workers would idle during the last one, so each scene gets several threads.
_MIN_SCENES_PER_WORKER = 4
_MIN_SCENES_FOR_PROCESSES = 32
_TARGET_CHUNK_SECONDS, _MAX_CHUNK_SIZE = 0.08, 32
_PENDING_CHUNKS_PER_WORKER = 3
_MAX_LOGGED_MESSAGES = 8
_CONNECT_TIMEOUT_SECONDS = 10
_THREAD_COUNT_REFRESH_SECONDS = 5
_PR_SET_PDEATHSIG = 1

_task_state = threading.local()


class _ChunkResult(NamedTuple):
    results: list[Any]
    messages: list[tuple[int, str]]  # (log level, text)
    elapsed_seconds: float


class BatchExecutor(Executor):
    """An Executor that pickles its tasks in chunks and deduplicates their log messages."""

    def __init__(
        self,
        count_workers: Callable[[], int],
        submit: SubmitFunction | None,
        threads_per_scene: int,
        max_concurrent_scenes: int | None = None,
    ) -> None:
        super().__init__(count_workers(), _PENDING_CHUNKS_PER_WORKER * count_workers(), submit)
        self.threads_per_scene = threads_per_scene
        # The `max_pending` for tasks that each start `threads_per_scene` threads.
        self.max_concurrent_scenes = max_concurrent_scenes
        self._count_workers = count_workers
        self._logged_messages: set[str] = set()

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        max_pending: int | None = None,
    ) -> Iterator[Result]:
        """Yield `function(item)` in order. Short tasks are chunked, to amortise the transfer."""
        if self._submit is None or max_pending == 1:
            for item in items:
                yield from self._unpack_chunk(_run_chunk(function, [item]))
            return
        remaining, chunk_size = iter(items), 1
        chunks = iter(lambda: list(islice(remaining, chunk_size)), [])
        tasks = (pickle_object((function, chunk)) for chunk in chunks)
        for pickled_result in super().map(_run_pickled_chunk, tasks, max_pending):
            result: _ChunkResult = pickle.loads(pickled_result)
            items_per_second = len(result.results) / max(result.elapsed_seconds, 1e-6)
            target_size = int(_TARGET_CHUNK_SECONDS * items_per_second)
            chunk_size = max(1, min(target_size, 2 * chunk_size, _MAX_CHUNK_SIZE))
            self.max_pending = _PENDING_CHUNKS_PER_WORKER * self._count_workers()
            yield from self._unpack_chunk(result)

    def _unpack_chunk(self, chunk: _ChunkResult) -> list[Any]:
        """Return the results. Log only the first few distinct messages, since tiles repeat them."""
        logged_messages = self._logged_messages
        for level, message in chunk.messages:
            if message in logged_messages or len(logged_messages) > _MAX_LOGGED_MESSAGES:
                continue
            logged_messages.add(message)
            notice = "Further messages about single scenes are omitted; `rsclass info` shows them."
            log.log(level, message if len(logged_messages) <= _MAX_LOGGED_MESSAGES else notice)
        return chunk.results


@contextlib.contextmanager
def start_executor(run: RunOptions, scene_count: int, is_local: bool) -> Iterator[BatchExecutor]:
    """Select and start the workers. `is_local` is whether all inputs are local files."""
    if run.scheduler:
        with _connect_to_dask(run.scheduler) as (count_threads, submit):
            yield BatchExecutor(count_threads, submit, run.jobs or 1)
        return
    thread_count = run.thread_count
    concurrent_scenes = max(1, min(thread_count, scene_count // _MIN_SCENES_PER_WORKER))
    threads_per_scene = -(-thread_count // concurrent_scenes)  # rounded up
    # Most of a small tile's time is spent in Python, where threads contend for the GIL.
    if thread_count > 1 and scene_count >= _MIN_SCENES_FOR_PROCESSES and is_local and can_fork():
        with contextlib.closing(_ProcessPool(concurrent_scenes)) as pool:
            yield BatchExecutor(lambda: concurrent_scenes, pool.submit, threads_per_scene)
    else:
        max_scenes = concurrent_scenes if concurrent_scenes < thread_count else None
        with BatchExecutor(lambda: thread_count, None, threads_per_scene, max_scenes) as executor:
            yield executor


class _Pickler(pickle.Pickler):
    dispatch_table = copyreg.dispatch_table | {CRS: lambda crs: (parse_crs, (crs.wkt,))}


def pickle_object(value: Any) -> bytes:
    """Pickle `value` so that unpickling parses each distinct CRS only once."""
    buffer = io.BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


def _run_pickled_chunk(task: bytes) -> bytes:
    return pickle_object(_run_chunk(*pickle.loads(task)))


def _run_chunk(function: Callable[[Any], Any], items: list[Any]) -> _ChunkResult:
    # Installed here because dask workers run no other set-up. It is never removed: that would race
    # with the tasks on other threads, and it has no effect outside a task.
    log.addFilter(_capture_log_record)
    _task_state.messages, start_time = [], time.perf_counter()
    try:
        results = [function(item) for item in items]
        return _ChunkResult(results, _task_state.messages, time.perf_counter() - start_time)
    finally:
        _task_state.messages = None


def _capture_log_record(record: logging.LogRecord) -> bool:
    """Divert the log records of a running task into its result."""
    messages = getattr(_task_state, "messages", None)
    if messages is not None:
        messages.append((record.levelno, record.getMessage()))
    return messages is None


def can_fork() -> bool:
    """Return whether no other Python thread could hold a lock that a child would wait for forever.

    Native threads are deliberately not counted: OpenBLAS starts some when NumPy is imported, which
    would always rule out forking, and it registers fork handlers for them.
    """
    is_daemon = multiprocessing.current_process().daemon  # which may not have children
    return sys.platform == "linux" and threading.active_count() == 1 and not is_daemon


class _ProcessPool:
    """Forked workers with one pipe each, so that they can be killed at any time.

    ProcessPoolExecutor does not allow that, as its workers share a queue. The spawn and forkserver
    start methods would repeat the imports, and would run the caller's main module again.
    """

    def __init__(self, process_count: int) -> None:
        import rsclass.jit.cache  # noqa: F401 (imported once here instead of in every worker)

        context = multiprocessing.get_context("fork")
        self._idle_pipes: SimpleQueue[Connection] = SimpleQueue()
        self._processes = []
        for _ in range(process_count):
            parent_pipe, child_pipe = context.Pipe()
            process = context.Process(
                target=_run_worker, args=(child_pipe, os.getpid()), daemon=True
            )
            process.start()
            child_pipe.close()
            self._idle_pipes.put(parent_pipe)
            self._processes.append(process)
        self._dispatch_threads = ThreadPoolExecutor(process_count, "rsclass")

    def submit(self, function: Callable[[bytes], bytes], task: bytes) -> Future[bytes]:
        return self._dispatch_threads.submit(self._dispatch_task, function, task)

    def _dispatch_task(self, function: Callable[[bytes], bytes], task: bytes) -> bytes:
        pipe = self._idle_pipes.get()
        try:
            pipe.send((function, task))
            result = pipe.recv()
        except (EOFError, OSError):
            raise RsclassError(
                "A worker process exited unexpectedly, possibly out of memory. Completed scenes "
                "are saved: run the command again with a lower --jobs."
            ) from None
        finally:
            self._idle_pipes.put(pipe)
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self._dispatch_threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.join()
            self._idle_pipes.get().close()


def _run_worker(pipe: Connection, parent_pid: int) -> None:
    # After a SIGKILL of the parent, only the kernel can stop a worker that is running a task, and
    # the standard library does not expose prctl. The loop condition covers an earlier exit.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)  # the parent process handles these
    while os.getppid() == parent_pid:
        function, task = pipe.recv()
        try:
            pipe.send(function(task))
        except Exception as error:
            pipe.send(error)


@contextlib.contextmanager
def _connect_to_dask(url: str) -> Iterator[tuple[Callable[[], int], SubmitFunction]]:
    """Yield a function that counts the cluster's threads, and one that submits a task."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise RsclassError("--scheduler needs dask. Run: pip install 'rsclass[dask]'") from None
    try:
        client = Client(url, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise RsclassError(
            f"--scheduler {url}: cannot connect to a dask scheduler. Pass the URL that "
            "`dask scheduler` prints, such as tcp://host:8786."
        ) from None

    # Workers may join and leave, so the count is cached for one time interval only.
    @lru_cache(1)
    def query_thread_count(interval_index: float) -> int:
        return max(1, sum(client.nthreads().values()))

    def count_threads() -> int:
        return query_thread_count(time.monotonic() // _THREAD_COUNT_REFRESH_SECONDS)

    try:
        _validate_dask_workers(client, url)
        yield count_threads, client.get_executor(pure=False).submit
    except (KilledWorker, CancelledError, CommClosedError) as error:
        was_killed = isinstance(error, KilledWorker)
        cause = "one task killed several workers" if was_killed else "the connection was lost"
        raise RsclassError(
            f"--scheduler {url}: {cause}. Completed scenes are saved: check the workers and their "
            "memory limit, and run the command again."
        ) from None
    finally:
        client.close()


def _validate_dask_workers(client: Any, url: str) -> None:
    if not client.nthreads():
        log.warning(f"{url} has no workers yet. Waiting for one.")
        client.wait_for_workers(1)

    # A nested function is pickled by value, so it also runs on a worker without rsclass.
    def describe_installation() -> str:
        try:
            from rsclass.version import VERSION as worker_version
        except ImportError:
            return "no rsclass"
        return f"rsclass {worker_version}"

    for worker, installed in client.run(describe_installation, on_error="ignore").items():
        if installed != f"rsclass {VERSION}":
            raise RsclassError(f"Dask worker {worker} has {installed}. Install rsclass {VERSION}.")
