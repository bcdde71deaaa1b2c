"""Where jobs run: on this machine's cores, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from autograder.sandbox.enclosure import Enclosure, around_course
from autograder.sandbox.launcher import run_submission, stop_servers
from coursekit.errors import CourseError
from coursekit.running.jobs import Job

# Waits for the job, and gives each exercise's run, or its diagnosis. Safe to share between threads.
Runner = Callable[[Job], dict[str, Any]]


def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


@contextmanager
def local_runner(hidden: Path | None, jobs: int | None) -> Iterator[tuple[Runner, int]]:
    """A runner, and how many jobs it should get at once. With a course folder to keep `hidden`, they are confined."""
    try:
        yield partial(run_submission, enclosure=around_course(hidden) if hidden else None), jobs or usable_cores()
    finally:
        stop_servers()


@contextmanager
def dask_runner(hidden: Path | None, address: str) -> Iterator[tuple[Runner, int]]:
    try:
        from distributed import Client
    except ImportError as error:
        raise CourseError('--scheduler needs Dask: pip install "distributed".') from error
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CourseError(f"There is no Dask scheduler at {address}: {error}") from error
    with client:
        if not (slots := sum(client.nthreads().values())):
            raise CourseError(f"The Dask scheduler at {address} has no workers.")
        enclosure = Enclosure(str(hidden.resolve())) if hidden else None  # A worker need not have the course folder.
        yield (lambda job: client.submit(run_submission, job, enclosure, pure=False).result()), slots
