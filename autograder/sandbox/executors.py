"""Where work runs: on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from autograder.sandbox.enclosure import Enclosure, around_course
from autograder.sandbox.launcher import IS_LINUX, run_submission, stop_servers
from coursekit.errors import CourseError
from coursekit.running.jobs import Job

# Waits for the job, and gives each exercise's run, or its diagnosis. Safe to share between threads.
Runner = Callable[[Job], dict[str, Any]]
Workers = tuple[Executor, Runner]  # Trusted ones, and the runner that they are to use.

CORES_FOR_THREADS = 2  # One Python process keeps no more than this busy.
WORTH_A_PROCESS = 4  # Submissions. Each process imports the frameworks again.


@dataclass(frozen=True)
class Cores:
    count: int
    run: Runner
    workers_for: Callable[[int], AbstractContextManager[Workers]]  # For this many submissions.


def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


@contextmanager
def local_cores(hidden: Path | None, jobs: int | None) -> Iterator[Cores]:
    """With a course folder to keep `hidden`, students' code is confined."""
    count, run = jobs or usable_cores(), partial(run_submission, enclosure=around_course(hidden) if hidden else None)

    def workers_for(submissions: int) -> AbstractContextManager[Workers]:
        processes = min(count, submissions // WORTH_A_PROCESS)
        return _processes(processes, run) if IS_LINUX and processes > CORES_FOR_THREADS else _threads(count, run)

    try:
        yield Cores(count, run, workers_for)
    finally:
        stop_servers()


@contextmanager
def cluster_cores(hidden: Path | None, address: str) -> Iterator[Cores]:
    try:
        from distributed import Client
    except ImportError as error:
        raise CourseError('--scheduler needs Dask: pip install "distributed".') from error
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CourseError(f"There is no Dask scheduler at {address}: {error}") from error
    # A worker need not have the course folder.
    run = partial(run_submission, enclosure=Enclosure(str(hidden.resolve())) if hidden else None)

    @contextmanager
    def workers_for(submissions: int) -> Iterator[Workers]:
        yield client.get_executor(pure=False), run  # Closing the client cancels what is left.

    with client:
        if not (count := sum(client.nthreads().values())):
            raise CourseError(f"The Dask scheduler at {address} has no workers.")
        yield Cores(count, lambda job: client.submit(run, job, pure=False).result(), workers_for)


@contextmanager
def _threads(children: int, run: Runner) -> Iterator[Workers]:
    """One thread more than children, so that no core idles while a result is put together."""
    pool, turns = ThreadPoolExecutor(children + 1), threading.Semaphore(children)
    is_over = threading.Event()

    def run_in_turn(job: Job) -> dict[str, Any]:
        with turns:
            if is_over.is_set():
                raise CourseError("Grading was stopped.")
            return run(job)

    try:
        yield pool, run_in_turn
    finally:
        is_over.set()
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _processes(count: int, run: Runner) -> Iterator[Workers]:
    others = set(multiprocessing.active_children())
    with _Processes(count, multiprocessing.get_context("spawn"), _be_a_worker) as pool:
        try:
            yield pool, run
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # It holds nothing to save, and its fork server ends with it.


class _Processes(ProcessPoolExecutor):
    def submit(self, *task: Any, **keywords: Any) -> Future:
        """This may start a worker. It inherits the mask, and so leaves Ctrl-C to the grader even while it loads."""
        usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return super().submit(*task, **keywords)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _be_a_worker() -> None:
    from threadpoolctl import threadpool_limits

    def end_with_the_grader() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    threadpool_limits(1)
    threading.Thread(target=end_with_the_grader, daemon=True).start()
