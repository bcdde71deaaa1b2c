"""Trusted workers, which take pieces of a command's work: threads or processes."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import psutil

from coursekit.errors import CourseError

Task = Callable[[Any, Any], Any]  # Takes what all tasks share, and one piece of work.
Piece = TypeVar("Piece")
LOST = object()  # In place of the outcome, if the worker itself was lost.

HAS_PROCESSES = psutil.LINUX  # Elsewhere they are untried, and threads take their place.
CORES_FOR_THREADS = 2  # One Python process keeps no more than this busy.
WORTH_A_PROCESS = 4  # Submissions. Each process imports its libraries again.
WAITING = 3  # Pieces beyond those under way.


@dataclass(frozen=True)
class Workers:
    """Trusted ones. Students' code runs in their confined children."""

    count: int
    submit: Callable[[Task, Any], Future]
    are_elsewhere: bool  # In other processes, which may die, or lack what this one has.

    def each(self, task: Task, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Any]]:
        """With its outcome, as it ends. Only a few pieces are drawn at a time, so memory does not grow with the job."""
        running: dict[Future, Piece] = {}

        def ended() -> Iterator[tuple[Piece, Any]]:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), self._outcome(future)

        for piece in pieces:
            try:
                running[self.submit(task, piece)] = piece
            except BrokenExecutor:
                yield piece, LOST
            if len(running) >= self.count + WAITING:
                yield from ended()
        while running:
            yield from ended()

    def _outcome(self, future: Future) -> Any:
        try:
            return future.result()
        except Exception as error:
            if isinstance(error, CourseError) or not self.are_elsewhere:
                raise
            return LOST


def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def processes_for(cores: int, pieces: int) -> int:
    """0 where threads do as well."""
    count = min(cores, pieces // WORTH_A_PROCESS)
    return count if HAS_PROCESSES and count > CORES_FOR_THREADS else 0


def each_here(
    task: Task, shared: object, pieces: Iterable[Piece], count: int, in_processes: bool
) -> Iterator[tuple[Piece, Any]]:
    """On this machine. The command itself does a piece whose worker was lost."""
    with (processes if in_processes and HAS_PROCESSES else threads)(count, shared) as workers:
        for piece, outcome in workers.each(task, pieces):
            yield piece, task(shared, piece) if outcome is LOST else outcome


@contextmanager
def threads(count: int, shared: object) -> Iterator[Workers]:
    pool = ThreadPoolExecutor(count)
    try:
        yield Workers(count, lambda task, piece: pool.submit(task, shared, piece), are_elsewhere=False)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def processes(count: int, shared: object) -> Iterator[Workers]:
    def submit(task: Task, piece: object) -> Future:
        """This may start a worker. It inherits the mask, and so leaves Ctrl-C to the command even while it loads."""
        usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return pool.submit(_in_a_worker, task, piece)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual)

    others, context = set(multiprocessing.active_children()), multiprocessing.get_context("spawn")
    # In memory that all can read. Through a pipe, each worker would hold up the start of the next.
    packed = context.RawArray("c", pickle.dumps(shared))
    with ProcessPoolExecutor(count, context, _be_a_worker, (packed,)) as pool:
        try:
            yield Workers(count, submit, are_elsewhere=True)
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # It holds nothing to save, and its fork server ends with it.


_shared: object = None


def _be_a_worker(packed: Any) -> None:
    from threadpoolctl import threadpool_limits

    def end_with_the_command() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    global _shared
    threading.Thread(target=end_with_the_command, daemon=True).start()
    _shared = pickle.loads(packed)
    threadpool_limits(1)


def _in_a_worker(task: Task, piece: object) -> Any:
    return task(_shared, piece)
