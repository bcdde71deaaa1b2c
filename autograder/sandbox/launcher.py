"""Start the fork server, and ask it for children."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from autograder.sandbox.enclosure import RELEASED_CELLS, Enclosure, around_course
from autograder.source.course import Course
from coursekit.diagnosis.asking import diagnose_job
from coursekit.errors import CourseError
from coursekit.judging.key import read_key
from coursekit.notebook.cells import Cell
from coursekit.running.children import CHILD_ENVIRONMENT, Child
from coursekit.running.jobs import Job
from coursekit.running.supervisor import GraderFault, run_job

LONGEST_REPLY = 2**16
IS_LINUX = sys.platform == "linux"


class CannotConfine(CourseError):
    """Its argument is the cause."""

    def __str__(self) -> str:
        return (
            f"Student code cannot be confined here: {self.args[0]}.\n"
            "It needs Linux with Landlock and libseccomp: on macOS or Windows, the container of docs/security.md, or "
            "WSL 2. Or let it run with all of your own rights: `course grade --unconfined`, or COURSE_UNCONFINED=1 "
            "for nbgrader."
        )


class ForkServer:
    """Safe to share between threads. With an `enclosure`, children are confined."""

    def __init__(self, frameworks: tuple[str, ...], enclosure: Enclosure | None, released: Sequence[Cell] = ()) -> None:
        self.confined = enclosure is not None
        self.scratch_root = Path(tempfile.mkdtemp(prefix="course-grading-"))
        (self.scratch_root / RELEASED_CELLS).write_text(json.dumps([cell.source for cell in released]), "ascii")
        self._lock = threading.Lock()
        self._channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        setup = {"channel": theirs.fileno(), "frameworks": frameworks, "enclosure": msgspec.to_builtins(enclosure)}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "autograder.sandbox.server", json.dumps(setup)],
                cwd=self.scratch_root,
                env=self._environment(),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=(log := tempfile.TemporaryFile()),  # noqa: SIM115
                start_new_session=True,  # Ctrl-C goes to the grader alone, which then hangs up.
            )
        self._log = log
        self._probed: dict[str, str] = {}

    def require_confinement(self) -> str:
        """Says what confines the children. The server's first message is the outcome of its probe."""
        self._probed = self._probed or self._ask(None)
        if "refusal" in self._probed:
            raise CannotConfine(self._probed["refusal"])
        return self._probed["way"]

    def _environment(self) -> dict[str, str]:
        # The same libraries and kernels as made the key.
        libraries = {
            name: value for name, value in os.environ.items() if name.startswith(("LD_LIBRARY_PATH", "OPENBLAS_"))
        }
        return {
            **libraries,
            **CHILD_ENVIRONMENT,
            "HOME": str(self.scratch_root),
            "MALLOC_ARENA_MAX": "1",  # Each arena would take 64 MB of the address space that the limit counts.
            "PATH": "/usr/bin:/bin",
            "USER": "student",
        }

    @property
    def is_running(self) -> bool:
        return "refusal" in self._probed or self._process.poll() is None

    def launch(self, scratch: Path, job: Job) -> Child:
        reading, writing = os.pipe()
        replies = os.fdopen(reading, "rb")
        try:
            pid = self._ask(
                {"scratch": str(scratch), "limits": asdict(job.limits), "diagnoses": bool(job.requests)}, writing
            )
        finally:
            os.close(writing)
        return Child(pid, replies, lambda: int(self._ask({"stop": pid})), self.confined)

    def close(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)
        self._process.kill()  # Its children die with it.
        self._process.wait()
        subprocess.run(["rm", "-rf", self.scratch_root], check=False)  # At any depth, unlike shutil.

    def _ask(self, request: dict[str, Any] | None, *descriptors: int) -> Any:
        with self._lock:
            try:
                if request:
                    socket.send_fds(self._channel, [json.dumps(request).encode()], descriptors)
                return json.loads(self._channel.recv(LONGEST_REPLY))
            except (OSError, ValueError) as error:
                self._log.seek(0)
                last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise GraderFault(f"the fork server stopped. {last_words}".strip()) from error


_servers: dict[tuple[tuple[str, ...], Enclosure | None], ForkServer] = {}
_starting = threading.Lock()


def run_submission(job: Job, enclosure: Enclosure | None) -> dict[str, Any]:
    """What an executor runs. Each process keeps its fork server from one job to the next."""
    task = diagnose_job if job.requests else run_job
    if not IS_LINUX:
        if enclosure:
            raise CannotConfine("this is not Linux")
        return task(job)
    with _starting:
        server = _server_for(job.frameworks, enclosure, job.released)
        server.require_confinement()
    return task(job, lambda scratch: server.launch(scratch, job), server.scratch_root)


def confinement_for(frameworks: list[str], enclosure: Enclosure) -> str:
    """What the probe has proved."""
    with _starting:
        return _server_for(frameworks, enclosure).require_confinement()


def _server_for(frameworks: list[str], enclosure: Enclosure | None, released: Sequence[Cell] = ()) -> ForkServer:
    kind = (tuple(frameworks), enclosure)
    if kind not in _servers or not _servers[kind].is_running:
        _servers[kind] = ForkServer(*kind, released)
    return _servers[kind]


@contextmanager
def warming_up(course: Course, assignment: str, confined: bool) -> Iterator[None]:
    """Lets the server import the frameworks while the grader loads its own libraries and reads the zips."""
    with suppress(CourseError):  # Not released yet: the server then starts with the first job.
        if IS_LINUX:
            key = read_key(course.released_notebook(assignment).with_suffix(".key"))
            _server_for(key.frameworks, around_course(course.root) if confined else None, key.cells)
    try:
        yield
    finally:
        stop_servers()


def stop_servers() -> None:
    with _starting:
        while _servers:
            _servers.popitem()[1].close()
