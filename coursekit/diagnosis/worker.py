"""The child process that investigates wrong answers. It holds the public key, and never a secret case.

It sends one line of JSON for each diagnosis, the best last, and then `null`.
"""

import faulthandler
import os
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, BinaryIO

from coursekit.diagnosis.investigation import investigate
from coursekit.diagnosis.subject import Subject
from coursekit.judging.key import ExerciseKey, read_exercise
from coursekit.loading.definitions import Definitions
from coursekit.loading.programs import orders_of, programs_for
from coursekit.notebook.cells import Cell
from coursekit.running import wire
from coursekit.running.answers import standard_settings
from coursekit.running.home_rules import follow_the_graders_rules
from coursekit.running.jobs import OWN_FOLDER, read_job
from coursekit.running.randomness import seed_everything
from coursekit.running.worker import READY, CountingSink, load_exercises, silence_standard_streams

SECONDS, WITH_A_HINT = 4.0, 0.8  # For the search. A known mistake lacks only its line.
ORPHAN_SECONDS = 30
SCRATCH_PREFIX = "diagnosis-"


def work(replies: BinaryIO, later_requests: Iterable[bytes] = ()) -> None:
    """In a job's folder. Serves the job's requests, or if it has none, those that come later."""

    def send(value: Any) -> None:
        replies.write(wire.dumps(value) + b"\n")
        replies.flush()

    folder = Path.cwd()
    sys.path[:0] = [str(folder), str(folder / OWN_FOLDER)]
    job = read_job(folder)
    exercises = load_exercises(folder)
    given = {name for statement in Definitions(job.released).statements for name in statement.binds}
    with standard_settings(job.frameworks):
        seed_everything(job.frameworks)
    if job.packages is not None:
        follow_the_graders_rules(job.packages, folder)
    send(READY)
    for request in job.requests or map(wire.loads, later_requests):
        faulthandler.dump_traceback_later(ORPHAN_SECONDS, exit=True, file=2)  # If nobody is left to stop it.
        started, key = time.monotonic(), read_exercise(request["key"])
        cells = [Cell(source) for source in request["sources"]] or job.cells
        sys.stdout = sys.stderr = CountingSink(job.limits.output_mb * 10)
        with suppress(Exception), standard_settings(job.frameworks):  # What was found so far stands.
            seed_everything(job.frameworks)
            programs = programs_for(key.name, orders_of(cells, job.released))
            subjects = [Subject(program, exercises[key.name], key, given) for program in programs]
            subject = max(subjects, key=lambda one: one.verdict.rank)
            # An answer that fails in another way here would be told about a fault that it does not have.
            if request["stage"] in (None, subject.verdict.stage) and not subject.verdict.in_doubt:
                for diagnosis in investigate(subject, started, request["seconds"]):
                    send(asdict(diagnosis))
        faulthandler.cancel_dump_traceback_later()
        send(None)


def request_for(
    key: ExerciseKey, has_a_hint: bool, sources: Sequence[str] = (), stage: int | None = None
) -> dict[str, Any]:
    """Without the `sources` of cells, it is about those of the job."""
    bare = asdict(replace(key, mistakes=[]))
    return {"key": bare, "seconds": WITH_A_HINT if has_a_hint else SECONDS, "sources": list(sources), "stage": stage}


if __name__ == "__main__":
    channel, asked = os.fdopen(os.dup(1), "wb"), os.fdopen(os.dup(0), "rb")
    silence_standard_streams()
    scratch = Path.cwd()
    work(channel, asked)
    if scratch.name.startswith(SCRATCH_PREFIX):
        shutil.rmtree(scratch, ignore_errors=True)  # A kernel that was killed could not.
    os._exit(0)
