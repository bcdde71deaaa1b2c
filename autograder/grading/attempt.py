"""One attempt's files to its result. Nothing here reads or writes the course."""

import dataclasses
import threading
from dataclasses import dataclass, field

from msgspec.structs import replace

from autograder.grading.assessment import Assessment
from autograder.grading.exercises import answer_of
from autograder.grading.repairs import notebook_repairs
from autograder.grading.rules import Findings, Rules
from autograder.grading.trained_result import Measured, not_measured
from autograder.sandbox.executors import Runner
from autograder.sandbox.launcher import CannotConfine
from autograder.store.files import digest
from autograder.store.records import Attempt, Finding, Result
from coursekit.errors import CourseError
from coursekit.loading.departures import departures
from coursekit.notebook.cells import Cell
from coursekit.notebook.saved import fingerprint
from coursekit.notebook.written import WrittenAnswer, find_written, stray_text
from coursekit.spec import TRAINED_RESULT

LOST = "The stored copy of {} is lost or damaged. Restore .course/ from a backup, or grade the download again."
REMEMBERED = 500  # Notebooks whose findings a worker keeps, in case the same code comes again.

Graded = tuple[Result, bytes | None]  # With the copy that markers see, unless the last one still holds.
_measuring = threading.Lock()  # A trained.py may load each student's weights into one model that it keeps.


@dataclass(frozen=True)
class HandIn:
    attempt: Attempt
    files: dict[str, bytes]
    graded: Result | None = None  # When it was last graded.
    before: Findings = field(default_factory=dict)  # On the student's attempt before it.


def grade_attempt(shared: tuple[Rules, Runner], hand_in: HandIn) -> Graded:
    """What a trusted worker does."""
    rules, run = shared
    try:
        work = Work(rules, hand_in)
        measured = work.measure_weights()  # First, since the frameworks may still be loading.
        return work.finish(work.run_exercises(run), measured)
    except CannotConfine:
        raise
    except Exception as error:  # Whatever it is, it is not a zero, and the rest of the class goes on.
        fault = str(error) if isinstance(error, CourseError) else f"{type(error).__name__}: {error}"
        return Result(rules.conditions, fault=fault[:500]), None


class Work(Assessment):
    def __init__(self, rules: Rules, hand_in: HandIn) -> None:
        attempt, files, self._graded = hand_in.attempt, hand_in.files, hand_in.graded
        self._rules, self._attempt, self._files, key = rules, attempt, files, rules.scheme.public
        for name in attempt.files.keys() - files.keys() - {key.weights_name}:
            raise CourseError(LOST.format(name))
        # A handout that was released after the attempt arrived cannot be the one.
        releases = [one for one in rules.releases if one.batch < attempt.first_batch] or rules.releases
        super().__init__(rules.terms, files, releases)
        stated = digest(repr([self.had[rule] for rule in key.rules]).encode())[:8]
        self._bases = {name: basis + stated for name, basis in rules.exercise_bases.items()}
        self._modules = digest(repr(self.modules).encode())[:8]
        # Only all of the code together, since one student's answer can affect their others.
        runs = {number: rank for rank, number in enumerate(sorted({0, *(cell.run_number for cell in self.code)}))}
        cells = [(cell.source, cell.id, runs[cell.run_number]) for cell in self.code]
        self._code = digest(repr([cells, self._modules, self.had]).encode())
        self._kept = self._still_valid(
            rules.by_code.get(self._code, {}) | (hand_in.graded.findings if hand_in.graded else {})
        )
        self._passed_before = {name: one for name, one in self._still_valid(hand_in.before).items() if one.credit == 1}

    def _still_valid(self, findings: Findings) -> Findings:
        return {name: one for name, one in findings.items() if one.basis and one.basis == self._bases.get(name)}

    def run_exercises(self, run: Runner) -> Findings:
        kept = self._kept | self._unchanged_passes(run)
        due = [name for name in self.public.exercises if name not in kept]
        kept |= {
            name: replace(one, basis=self._bases[name], answer=one.answer + self._modules)
            for name, one in self.findings(self._rules.scheme.secret, due, run).items()
        }
        if len(self._rules.by_code) < REMEMBERED:
            self._rules.by_code[self._code] = kept
        return kept

    def _unchanged_passes(self, run: Runner) -> Findings:
        """A child with no cases says what code each answer now has."""
        asked = {name: [] for name in self._passed_before if name not in self._kept}  # type: ignore[var-annotated]
        runs = run(dataclasses.replace(self.job, cases=asked)) if asked else {}
        passes = {name: self._passed_before[name] for name in runs}
        return {name: one for name, one in passes.items() if one.answer == answer_of(runs[name]) + self._modules}

    def measure_weights(self) -> Measured | None:
        name, earlier = self.public.weights_name, self._graded
        if not self.public.trained_points:
            return None
        if name in self._attempt.files.keys() - self._files.keys():
            return not_measured(LOST.format(name))
        basis, kept = self._rules.weights_basis, earlier and earlier.findings.get(TRAINED_RESULT)
        if earlier and kept and kept.basis == basis and kept.credit is not None:
            return Measured(kept, earlier.trained_figure, earlier.suspicious)
        with _measuring:
            measured = self._rules.measurer.measure(self._files.get(name))
        return dataclasses.replace(measured, finding=replace(measured.finding, basis=basis))

    def finish(self, exercises: Findings, measured: Measured | None) -> Graded:
        findings = {name: exercises[name] for name in self.public.exercises}
        findings = self.fairly(findings | ({TRAINED_RESULT: measured.finding} if measured else {}))
        shown = [self._rules.notebook_basis, *(one.message for one in findings.values())]
        result = Result(self._rules.conditions, findings, copy_basis=digest(repr(shown).encode())[:16])
        if measured:
            result = replace(
                result, fault=measured.fault, trained_figure=measured.figure, suspicious=measured.suspicious
            )
        if (last := self._graded) and last.copy_basis == result.copy_basis:
            findings |= {name: last.findings[name] for name in self.public.questions}
            return replace(result, findings=findings, repairs=last.repairs, departures=last.departures), None
        return self._with_the_rest_of_the_notebook(result)

    def _with_the_rest_of_the_notebook(self, result: Result) -> Graded:
        from autograder.grading.marking_copy import marking_copy  # It imports nbformat, which is slow.

        rules, key, notebook = self._rules, self.public, self.notebook
        written = find_written(notebook, rules.terms.template)
        stray = stray_text(notebook, rules.terms.template, written)
        answers = {name: _written_finding(written.get(name), bool(stray)) for name in key.questions}
        findings = result.findings | self.fairly(answers)
        names = [[name for name in kind if self.had[name]] for kind in (key.exercises, key.questions)]
        result = replace(
            result, findings=findings, repairs=notebook_repairs(notebook, *names), departures=self._departures()
        )
        return result, marking_copy(rules.scheme.notebook, notebook, self.code, written, stray, findings, self.modules)

    def _departures(self) -> list[str]:
        """From the release that the notebook is nearest to."""
        found = departures(self.code, self._rules.terms.template.cells)
        for release in self._rules.releases if found else []:
            cells = [Cell(cell.source, cell.id, cell.role) for cell in release.cells]
            found = min(found, departures(self.code, cells), key=len)
        return found


def _written_finding(answer: WrittenAnswer | None, has_stray_text: bool) -> Finding:
    """Only a stub that is surely untouched gets 0 unseen."""
    if answer is None:
        return Finding(None, "The answer was not found below its question. To be marked by hand.")
    if answer.text:
        return Finding(None, "To be marked by hand.", answer=fingerprint(answer.text))
    return Finding(None, "To be marked by hand.") if has_stray_text else Finding(0.0, "No answer.", answer="none")
