"""Run a job in child processes, so that a crash or an endless loop costs one exercise."""

import queue
import shutil
import signal
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from coursekit.loading.failures import LIMIT, Failure
from coursekit.loading.programs import MOST_PROGRAMS
from coursekit.running import wire
from coursekit.running.children import Launcher, Replies, spawn
from coursekit.running.jobs import Job
from coursekit.running.loops import LoopFinder
from coursekit.running.meter import Meter
from coursekit.running.outcomes import Outcome, from_json
from coursekit.running.worker import READY

POLL_SECONDS = 0.1
START_SECONDS = 300  # A first import of TensorFlow from a slow disk.


class GraderFault(Exception):
    """The checker itself failed, so nothing is known about the work."""


@dataclass
class Run:
    """Of one exercise."""

    fingerprints: list[str]  # Of its programs.
    outcomes: list[list[Outcome]] = field(default_factory=list)  # For each program and case.
    timeouts: int = 0  # How many of the programs ran out of time.


def run_job(job: Job, launch: Launcher = spawn, scratch_root: Path | None = None) -> dict[str, Run]:
    supervisor = _Supervisor(job)
    while supervisor.runs.keys() != job.cases.keys() or supervisor.waiting():
        scratch = Path(tempfile.mkdtemp(prefix="answers-", dir=scratch_root))
        try:
            supervisor.run_until_lost(launch, scratch)
        finally:
            with suppress(RecursionError):  # Folders nested a thousand deep.
                shutil.rmtree(scratch, ignore_errors=True)
    return supervisor.runs


class _Lost(Exception):
    """The child can do no more. Without a message, it ended by itself."""


class _Endless(_Lost):
    """It was in the student's own code, so nothing that ran before is to blame."""


class _Supervisor:
    def __init__(self, job: Job) -> None:
        self.runs: dict[str, Run] = {}
        self._job, self._loops = job, LoopFinder(job.limits.seconds)

    def waiting(self) -> list[str]:
        """The exercise of each program that is yet to run."""
        return [name for name, run in self.runs.items() for _ in run.fingerprints[len(run.outcomes) :]]

    def run_until_lost(self, launch: Launcher, scratch: Path) -> None:
        job, done = self._job, sum(len(run.outcomes) for run in self.runs.values())
        replace(job, done=done).write(scratch)
        child = launch(scratch)
        replies = Replies(child.replies, 2 + MOST_PROGRAMS * len(job.cases))
        lost, name, is_first = None, None, True
        try:
            _await_start(replies)
            meter = Meter(child.pid, scratch, job.limits)
            programs = wire.loads(self._next_line(replies, meter, ""))
            self.runs = self.runs or {exercise: Run(found) for exercise, found in programs.items()}
            for name in self.waiting():
                outcomes = _parse_outcomes(self._next_line(replies, meter, name), len(job.cases[name]))
                self.runs[name].outcomes.append(outcomes)
                if any(isinstance(outcome, Failure) and outcome.kind == LIMIT for outcome in outcomes):
                    break  # Its memory or threads may still be taken, so the rest get a fresh process.
                is_first = False
        except _Lost as error:
            lost = error
        finally:
            exit_code = child.stop()
        if lost is None:
            return
        if not str(lost) and child.confined and exit_code == -signal.SIGKILL:
            raise GraderFault("the process that ran the answers was killed from outside; is memory short?")
        if name is None:
            raise GraderFault("the notebook's code is too tangled to tell what each answer needs")
        # What an earlier exercise left behind may be the cause, so only the first in a fresh process is blamed.
        if is_first or isinstance(lost, _Endless):
            failure = Failure(LIMIT, str(lost) or _describe_exit(exit_code))
            self.runs[name].outcomes.append([failure] * len(job.cases[name]))
            self.runs[name].timeouts += isinstance(lost, _Endless) or meter.is_out_of_time

    def _next_line(self, replies: Replies, meter: Meter, exercise: str) -> bytes:
        meter.restart_clock()
        self._loops.restart()
        while True:
            with suppress(queue.Empty):
                if line := replies.lines.get(timeout=POLL_SECONDS):
                    return line
                raise _Lost
            before, excess = meter.seconds, meter.excess(POLL_SECONDS)
            if earlier := self._loops.known_loop(replies.stack, meter.seconds - before):
                raise _Endless(f"Your answer runs into the same loop as `{earlier}`, which never ended there.")
            if excess:
                raise (_Endless if meter.is_out_of_time and self._loops.blame(exercise) else _Lost)(excess)


def _await_start(replies: Replies) -> None:
    try:
        greeting = wire.loads(replies.lines.get(timeout=START_SECONDS))
    except (queue.Empty, ValueError) as error:
        raise GraderFault("the process that runs the answers did not start") from error
    if greeting != READY:
        raise GraderFault(f"the process that runs the answers could not start: {greeting}")


def _parse_outcomes(line: bytes, count: int) -> list[Outcome]:
    try:
        items: Any = wire.loads(line)
        if not isinstance(items, list) or len(items) != count:
            raise ValueError("not one outcome per case")
        return [from_json(item) for item in items]
    except ValueError:
        raise _Lost("Your answer wrote into the channel that carries its results.") from None


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"Your answer ended the whole program (exit status {code}). Does it call `exit`?"
    cause = signal.strsignal(-code) or f"signal {-code}"
    return f"Your answer crashed Python ({cause}). Endless recursion and huge arrays are the usual causes."
