"""What `run_autograder` starts. Whatever stops it, `results.json` is whole, and says which marks it lacks."""

import importlib
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn

from autograder.gradescope.bundle import DATA, FILES, Bundle
from autograder.gradescope.folders import Folders
from autograder.gradescope.marking import HAND_IN, Submission
from autograder.gradescope.results_file import Check, Results
from autograder.sandbox.launcher import CannotConfine, confinement_for, run_submission, stop_servers
from coursekit.errors import CourseError
from coursekit.notebook.files import import_file
from coursekit.running.supervisor import GraderFault
from data_scripts.sources import DATA_VARIABLE, PRACTICE_VARIABLE

# Shares of Gradescope's time-out, at which it would give 0 for everything.
HINTS_UNTIL, ANSWERS_UNTIL, WEIGHTS_UNTIL = 0.35, 0.85, 0.95
NOT_CHECKED = Check(
    "Public cases",
    "The autograder could not finish them. Your work is handed in, and this is not a zero: tell your TA. "
    "If an answer of yours never ends or fills the memory, mend it and hand in again.",
    False,
)

log = partial(print, flush=True)  # Only staff see it.


class OutOfTime(BaseException):
    """Not an Exception, so that nothing takes it for a fault of the work."""


def grade(folders: Folders, bundle: Bundle) -> None:
    results, start, seconds = Results(bundle.public.assignment, bundle.plan), time.monotonic(), 60 * bundle.plan.minutes

    @contextmanager
    def step(until: float) -> Iterator[None]:
        """If it fails, its items stay unmarked, and the next one is still tried."""
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, max(start + until * seconds - time.monotonic(), 1e-3))
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except OutOfTime:
            log("Stopped short of Gradescope's time-out. Raise that, and give it to `course gradescope --minutes`.")
        except CannotConfine as error:
            log(f"No student code was run, since it cannot be confined here:\n{error.args[0]}.")
        except GraderFault as fault:
            log(f"The grader failed: {fault}")
        except Exception:
            log(traceback.format_exc())
        results.write(folders.results)

    signal.signal(signal.SIGALRM, _out_of_time)
    results.checks = [NOT_CHECKED]
    results.write(folders.results)
    enclosure, submission = folders.enclose(), None
    with step(ANSWERS_UNTIL):
        try:
            submission = Submission(bundle, folders.submission, partial(run_submission, enclosure=enclosure), log)
        except CourseError as error:
            results.checks = [Check(HAND_IN, f"Nothing could be graded. {error}\nHand in again.", False)]
    if not submission:
        return
    with step(ANSWERS_UNTIL):
        receipt, weights = submission.receipt(), list(submission.weights_check())
        results.checks = [receipt, NOT_CHECKED, *weights]
        log(f"Student code is confined by {confinement_for(bundle.public.frameworks, enclosure)}.")
        results.checks = [receipt, *submission.public_checks(start + HINTS_UNTIL * seconds), *weights]
        results.write(folders.results)  # What the student sees at once is now fixed.
        results.marks |= submission.exercise_marks()
    stop_servers()  # Their memory is free for the weights.
    with step(WEIGHTS_UNTIL):
        results.marks |= submission.weights_mark()


def check_installation(bundle: Bundle) -> None:
    """Confinement is not tried: an image is built on another machine than it runs on."""
    importlib.import_module("autograder.sandbox.probe")
    import_file(bundle.folder / FILES / "cases.py")
    if bundle.public.trained_points:
        bundle.trained_module()
    log(f"Ready to grade {bundle.public.assignment}.")


def _out_of_time(*_: object) -> NoReturn:
    raise OutOfTime


def main(root: str, *options: str) -> None:
    folders = Folders(Path(root))
    bundle = Bundle(folders.private)
    os.environ[DATA_VARIABLE] = str(folders.private / DATA)
    os.environ.pop(PRACTICE_VARIABLE, None)
    sys.path.append(str(folders.private / FILES))
    os.chdir(folders.private / FILES)
    if "--check" in options:
        check_installation(bundle)
    else:
        grade(folders, bundle)


if __name__ == "__main__":
    main(*sys.argv[1:])
