"""Where work runs: on this machine's cores, or on a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from autograder.sandbox.enclosure import Enclosure, around_course
from autograder.sandbox.launcher import run_submission, stop_servers
from autograder.workers import Workers, processes, processes_for, threads
from coursekit.errors import CourseError
from coursekit.running.jobs import Job

# Waits for the job, and gives each exercise's run, or its diagnosis. Safe to share between threads.
Runner = Callable[[Job], dict[str, Any]]


@dataclass(frozen=True)
class Cores:
    count: int
    run: Runner
    # For this many submissions. Their tasks share the given object, paired with the runner that they are to use.
    workers_for: Callable[[int, object], AbstractContextManager[Workers]]


@contextmanager
def local_cores(hidden: Path | None, count: int) -> Iterator[Cores]:
    """With a course folder to keep `hidden`, students' code is confined."""
    run = partial(run_submission, enclosure=around_course(hidden) if hidden else None)

    def workers_for(submissions: int, shared: object) -> AbstractContextManager[Workers]:
        many = processes_for(count, submissions)
        return processes(many, (shared, run)) if many else _taking_turns(count, shared, run)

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
    def workers_for(submissions: int, shared: object) -> Iterator[Workers]:
        pool = client.get_executor(pure=False)  # Closing the client cancels what is left.
        (sent,) = client.scatter([(shared, run)], broadcast=True, hash=False)
        yield Workers(count, lambda task, piece: pool.submit(task, sent, piece), are_elsewhere=True)

    with client:
        if not (count := sum(client.nthreads().values())):
            raise CourseError(f"The Dask scheduler at {address} has no workers.")
        yield Cores(count, lambda job: client.submit(run, job, pure=False).result(), workers_for)


@contextmanager
def _taking_turns(children: int, shared: object, run: Runner) -> Iterator[Workers]:
    """Two threads more than children, so that no core idles while weights are measured or a result is put together."""
    turns, is_over = threading.Semaphore(children), threading.Event()

    def run_in_turn(job: Job) -> dict[str, Any]:
        with turns:
            if is_over.is_set():
                raise CourseError("Grading was stopped.")
            return run(job)

    with threads(children + 2, (shared, run_in_turn)) as workers:
        try:
            yield workers
        finally:
            is_over.set()
