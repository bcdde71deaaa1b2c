"""One submission on Gradescope.

Without Landlock, an answer can leave what it saw in /tmp for a later process to read out. So every word that comes
from an answer is collected before any secret case runs, and from then on only numbers are taken.
"""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from autograder.gradescope.bundle import Bundle
from autograder.gradescope.results_file import Check
from autograder.grading.assessment import Assessment, diagnosed
from autograder.grading.exercises import CORRECT
from autograder.grading.trained_result import Measurer
from autograder.intake.archives import File, read_file, without_litter
from autograder.intake.choosing import choose_files
from autograder.sandbox.executors import Runner
from autograder.store.records import Finding
from coursekit.diagnosis.worker import request_for
from coursekit.errors import CourseError
from coursekit.judging.weights import is_from_quick_run, read_weights
from coursekit.notebook.written import find_written
from coursekit.running.supervisor import GraderFault
from coursekit.spec import TRAINED_RESULT

HAND_IN = "Your hand-in"
HOW_IT_IS_MARKED = (
    "The checks below use the public cases, as `check` does in your notebook. Your marks come from the same kinds of "
    "case with other numbers, and appear when grades are published."
)


class Submission:
    def __init__(self, bundle: Bundle, folder: Path, run: Runner, log: Callable[[str], None]) -> None:
        """Raises CourseError, in words for the student, if there is nothing to grade."""
        self._bundle, self._key, self._run, self._log = bundle, bundle.public, run, log
        files, self._notes = choose_files(self._key, _files_in(folder))
        self._weights = files.get(self._key.weights_name)
        self._work = Assessment(bundle.terms, files, bundle.plan.releases)
        self._public: dict[str, Finding] = {}

    def receipt(self) -> Check:
        written = find_written(self._work.notebook, self._bundle.terms.template)
        asked = [name for name in self._key.questions if self._work.had[name]]
        blank = ", ".join(name for name in asked if name not in written or not written[name].text)
        remarks = [*self._notes, *[f"Written questions without an answer: {blank}."] * bool(blank)]
        return Check(HAND_IN, "\n".join([HOW_IT_IS_MARKED, *remarks]), True)

    def public_checks(self, hints_until: float) -> list[Check]:
        work = self._work
        self._public = work.fairly(work.findings(self._key, list(self._key.exercises), self._run))
        for name, finding in self._public.items():
            if finding.awaits_diagnosis and time.monotonic() < hints_until:
                self._public[name] = self._diagnosed(name, finding)
        return [
            Check(
                f"{name}: public cases", "It passes them." if one.message == CORRECT else one.message, one.credit == 1
            )
            for name, one in self._public.items()
            if one.in_handout
        ]

    def weights_check(self) -> Iterator[Check]:
        """Their figure on the test set waits, or students could tune on it by handing in again and again."""
        trained = self._key.trained
        if not trained or not self._key.trained_points or self._work.had[TRAINED_RESULT] is False:
            return
        try:
            if self._weights is None:
                raise CourseError(f"There is no {self._key.weights_name}. Upload the zip that the notebook makes.")
            read_weights(self._weights, trained)
            if is_from_quick_run(io.BytesIO(self._weights)):  # type: ignore[arg-type]
                raise CourseError("These weights are from a run with QUICK = True: set it to False and train again.")
        except CourseError as error:
            yield Check(f"{TRAINED_RESULT}: weights", str(error), False)
        else:
            yield Check(f"{TRAINED_RESULT}: weights", f"They fit, and are marked on {trained.measure}.", True)

    def exercise_marks(self) -> dict[str, Finding]:
        """Only after `public_checks`."""
        found = self._work.fairly(self._work.findings(self._bundle.secret, list(self._public), self._run))
        for name, finding in found.items():
            if finding.credit != 1:
                self._log(f"{name}, on the secret cases: {finding.detail or finding.message}")
        return {name: _in_public_words(finding, self._public[name]) for name, finding in found.items()}

    def weights_mark(self) -> dict[str, Finding]:
        if not self._key.trained_points:
            return {}
        measured = Measurer(self._key.trained, self._bundle.trained_module).measure(self._weights)
        if measured.fault or measured.suspicious:
            self._log(f"{TRAINED_RESULT}: {measured.fault or 'better than honest training gets.'}")
        return self._work.fairly({TRAINED_RESULT: measured.finding})

    def _diagnosed(self, name: str, finding: Finding) -> Finding:
        request = request_for(self._work.public.exercises[name], has_a_hint=bool(finding.hint))
        try:
            return diagnosed(finding, self._run(replace(self._work.job, requests=[request]))[name])
        except GraderFault as fault:
            self._log(f"{name} has no diagnosis: {fault}")
            return finding


def _in_public_words(secret: Finding, public: Finding) -> Finding:
    if secret.credit == 1:
        message = CORRECT
    elif secret.credit == public.credit:
        message = public.message
    elif secret.credit is None:
        message = "The autograder cannot be sure of this mark, so a person gives it."
    elif public.credit == 1:
        message = "It passes the public cases, but not all of those that are marked, which have other numbers."
    else:
        message = f"{public.message}\nThat is on the public cases. Those that are marked have other numbers."
    return Finding(secret.credit, message, in_handout=secret.in_handout)


def _files_in(folder: Path) -> list[File]:
    """Gradescope unpacks a zip that is uploaded by itself. Any other comes first, where `choose_files` looks for it."""
    paths = {PurePosixPath(path.relative_to(folder)): path for path in folder.rglob("*") if not path.is_dir()}
    files = [File(name, partial(read_file, paths[name])) for name in sorted(without_litter(paths))]
    return sorted(files, key=lambda file: file.suffix != ".zip")
