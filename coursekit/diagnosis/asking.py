"""Getting a diagnosis from a child process, which is stopped if it takes too long."""

import atexit
import itertools
import queue
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from coursekit.diagnosis.subject import Diagnosis
from coursekit.diagnosis.worker import SCRATCH_PREFIX
from coursekit.judging.comparing import Stage
from coursekit.judging.verdicts import Verdict
from coursekit.loading.failures import shorten
from coursekit.running import wire
from coursekit.running.children import Child, Launcher, Replies, spawn
from coursekit.running.jobs import Job
from coursekit.running.meter import Meter
from coursekit.running.supervisor import POLL_SECONDS, START_SECONDS, GraderFault
from coursekit.running.worker import READY

MODULE = "coursekit.diagnosis.worker"
SECONDS = 4.8
MOST_LINES = 10_000


def wants_a_diagnosis(verdict: Verdict) -> bool:
    return Stage.NOT_WRITTEN < verdict.stage < Stage.PASSED and not verdict.blamed and not verdict.in_doubt


def with_diagnosis(verdict: Verdict, found: Diagnosis | None) -> Verdict:
    """A known mistake's hint names the misconception, which no search can."""
    return (
        replace(verdict, hint=verdict.hint or found.hint, line=found.line, line_number=found.line_number)
        if found
        else verdict
    )


def diagnose_job(
    job: Job, launch: Launcher | None = None, scratch_root: Path | None = None
) -> dict[str, Diagnosis | None]:
    """All of a job's requests, by exercise. A child that had to be stopped is followed by another."""
    found: dict[str, Diagnosis | None] = {}
    while waiting := job.requests[len(found) :]:
        helper = Helper(replace(job, requests=waiting), launch, scratch_root)
        try:
            if not helper.is_ready(START_SECONDS):
                raise GraderFault("the process for diagnoses did not start")
            for request in itertools.takewhile(lambda _, helper=helper: helper.is_running, waiting):  # type: ignore[misc]
                found[request["key"]["name"]] = helper.answer([cell.source for cell in job.cells])
        finally:
            helper.stop()
    return found


class Helper:
    def __init__(self, job: Job, launch: Launcher | None = None, scratch_root: Path | None = None) -> None:
        self._job, self._scratch = job, Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=scratch_root))
        job.write(self._scratch)
        self._child: Child | None = launch(self._scratch) if launch else spawn(self._scratch, MODULE)
        self._replies, self._is_ready = Replies(self._child.replies, MOST_LINES), False
        atexit.register(self.stop)

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def is_ready(self, seconds: float) -> bool:
        with suppress(queue.Empty):
            self._is_ready = self._is_ready or self._replies.lines.get(timeout=seconds).strip() == wire.dumps(READY)
            if not self._is_ready:
                self.stop()
        return self._is_ready and self.is_running

    def answer(
        self, sources: list[str], request: dict[str, Any] | None = None, seconds: float = SECONDS
    ) -> Diagnosis | None:
        """The best that is found in time. Unless the child finishes, it is stopped."""
        assert self._child
        best, is_done, deadline = None, False, time.monotonic() + seconds
        meter = Meter(self._child.pid, self._scratch, self._job.limits)
        try:
            if request and self._child.requests:
                self._child.requests.write(wire.dumps(request) + b"\n")
                self._child.requests.flush()
            while not is_done and time.monotonic() < deadline:
                try:
                    reply = wire.loads(self._replies.lines.get(timeout=POLL_SECONDS))
                    best, is_done = (best, True) if reply is None else (_checked(reply, sources), False)
                except queue.Empty:
                    deadline = 0 if meter.excess(POLL_SECONDS) else deadline
        except (OSError, ValueError):
            pass  # The answer ended the process, or wrote into its channel.
        finally:
            if not is_done:
                self.stop()
        return best

    def stop(self) -> None:
        atexit.unregister(self.stop)
        child, self._child = self._child, None
        if child:
            child.stop()
            with suppress(RecursionError):
                shutil.rmtree(self._scratch, ignore_errors=True)


def _checked(reply: object, sources: list[str]) -> Diagnosis:
    match reply:
        case {"hint": str(hint), "line": str(line), "line_number": int(number)} if 0 <= number < 10**6:
            return Diagnosis(shorten(hint, 400), *((line, number) if any(line in source for source in sources) else ()))
    raise ValueError("not a diagnosis")
