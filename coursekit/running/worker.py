"""The child process that runs a student's answers.

It sends one line of JSON each for: that it is ready; the fingerprints of each exercise's programs, before any student
code has run; and the outcomes of every program.
"""

import gc
import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from coursekit.loading.failures import LIMIT, Failure, LimitReached
from coursekit.loading.programs import orders_of, programs_for
from coursekit.notebook.files import import_file
from coursekit.running import wire
from coursekit.running.answers import framework_calls, run_answer, standard_settings
from coursekit.running.home_rules import follow_the_graders_rules
from coursekit.running.jobs import OWN_FOLDER, read_job
from coursekit.running.loops import report_stacks
from coursekit.running.outcomes import Outcome, to_json
from coursekit.running.randomness import seed_everything
from coursekit.spec import Exercise

READY = "ready"
LONGEST_REPLY = 4 * 2**20


class CountingSink(io.TextIOBase):
    def __init__(self, limit_mb: int) -> None:
        self._limit_mb, self._written = limit_mb, 0

    def write(self, text: str) -> int:
        self._written += len(text)
        if self._written > self._limit_mb * 2**20:
            raise LimitReached(f"Your answer printed more than {self._limit_mb} MB. Is a `print` in an endless loop?")
        return len(text)


def work(replies: BinaryIO) -> None:
    """Runs the job in the current folder. Whatever goes wrong before the programs are sent is no fault of an answer."""
    sending = threading.Lock()

    def send(line: bytes) -> None:
        with sending:
            try:
                replies.write(line + b"\n")
                replies.flush()
            except OSError:
                os._exit(0)  # Nobody waits for this any more.

    try:
        folder = Path.cwd()
        sys.path.insert(0, str(folder))
        job = read_job(folder)
        exercises = load_exercises(folder)
        for framework in job.frameworks:
            framework_calls(framework).prepare_a_child()
        with standard_settings(job.frameworks):  # Tried out here, where a failure is not taken for an answer's.
            seed_everything(job.frameworks)
    except Exception as error:
        send(wire.dumps(f"{type(error).__name__}: {error}"))
        return
    send(wire.dumps(READY))
    orders = orders_of(job.cells, job.released)
    programs = {name: programs_for(name, orders) for name in job.cases}
    send(wire.dumps({name: [program.fingerprint for program in found] for name, found in programs.items()}))
    sys.path.insert(1, str(folder / OWN_FOLDER))
    sys.dont_write_bytecode = True
    if job.packages is not None:
        follow_the_graders_rules(job.packages, folder)
    report_stacks(send)
    for program in [program for found in programs.values() for program in found][job.done :]:
        sys.stdout = sys.stderr = CountingSink(job.limits.output_mb)
        seed_everything(job.frameworks)
        cases = job.cases[program.name]  # None, if only the fingerprints are asked for.
        send(_reply(run_answer(program, exercises[program.name], cases, job.frameworks) if cases else []))


def _reply(outcomes: list[Outcome]) -> bytes:
    line = wire.dumps([to_json(outcome) for outcome in outcomes])
    if len(line) < LONGEST_REPLY:
        return line
    too_large = Failure(LIMIT, "Your answer returned megabytes where a small result is expected. Check its shape.")
    return wire.dumps([to_json(too_large)] * len(outcomes))


def load_exercises(folder: Path) -> dict[str, Exercise]:
    with loading_for_good():
        return {one.name: one for one in import_file(folder / "cases.py").ASSIGNMENT.exercises}


@contextmanager
def loading_for_good() -> Iterator[None]:
    """Collecting garbage takes a quarter of a framework's import, and would make a forked child copy every page."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def silence_standard_streams() -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)


if __name__ == "__main__":
    channel = os.fdopen(os.dup(1), "wb")
    silence_standard_streams()
    work(channel)
    os._exit(0)  # Threads that an answer left running must not keep the process alive.
