"""One attempt's files to its result. Nothing here reads or writes the course."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property

from msgspec.structs import replace

from autograder.grading.exercises import BY_HAND, exercise_findings
from autograder.grading.handouts import RULE_IN_DOUBT, by_handout, had_items
from autograder.grading.marking_copy import marking_copy
from autograder.grading.repairs import notebook_repairs
from autograder.grading.trained_result import Measurer, not_measured
from autograder.intake.choosing import MODULES
from autograder.releasing.mark_scheme import MarkScheme
from autograder.releasing.release import release_of
from autograder.sandbox.executors import Runner
from autograder.source.fingerprint import engine_fingerprint
from autograder.store.files import digest
from autograder.store.records import Attempt, Finding, Release, Result
from coursekit.errors import CourseError
from coursekit.loading.departures import departures
from coursekit.notebook.cells import Cell, defined_names
from coursekit.notebook.code import code_cells
from coursekit.notebook.saved import LONGEST_CELL, fingerprint, mapping_at, read_notebook, text_of
from coursekit.notebook.template import Template
from coursekit.notebook.written import WrittenAnswer, find_written, stray_text
from coursekit.running import wire
from coursekit.running.jobs import Job, Limits
from coursekit.spec import TRAINED_RESULT

LOST = "The stored copy of {} is lost or damaged. Restore .course/ from a backup, or grade the download again."


class Rules:
    """All that results depend on, besides the attempts."""

    def __init__(self, scheme: MarkScheme, limits: Limits, releases: Sequence[Release], conditions: str) -> None:
        self.scheme, self.limits, self.releases, self.conditions = scheme, limits, releases, conditions
        self.current, self.measurer = release_of(scheme.public), Measurer(scheme)
        prose = [text for release in [self.current, *releases] for text in release.prose]
        self.template = Template(scheme.public.cells, prose, scheme.public.questions)

    @cached_property
    def bases(self) -> dict[str, str]:
        """For each exercise, a digest of all that its finding depends on. Points, prose and other exercises are not."""
        scheme = self.scheme
        shared = repr([engine_fingerprint(), self.limits, scheme.shipped, scheme.public.cells]).encode()
        own = {
            name: wire.dumps([asdict(key.exercises[name]) | {"points": 0} for key in (scheme.secret, scheme.public)])
            for name in scheme.public.exercises
        }
        return {
            name: digest(b"".join([shared, *(own[part] for part in [name, *exercise.joins])]))[:16]
            for name, exercise in scheme.public.exercises.items()
        }


class Work:
    """Only `run_exercises` may be called from another thread: Python's parser is not safe to share."""

    def __init__(self, rules: Rules, attempt: Attempt, files: dict[str, bytes], earlier: Result | None) -> None:
        self._rules, self._attempt, self._files, key = rules, attempt, files, rules.scheme.public
        for name in attempt.files.keys() - files.keys() - {key.weights_name}:
            raise CourseError(LOST.format(name))
        self._notebook = read_notebook(files[f"{key.assignment}.ipynb"])
        self._code = code_cells(self._notebook, rules.template)
        self._modules = {name.partition("/")[2]: data for name, data in files.items() if name.startswith(MODULES + "/")}
        # A handout that was released after the attempt arrived cannot be the one.
        releases = [one for one in rules.releases if one.batch < attempt.first_batch] or rules.releases
        self._had = had_items(self._notebook, rules.current, releases)
        unstated = [rule for rule in key.rules if self._had[rule] is False]
        self._secret, self.public = rules.scheme.secret.without(unstated), key.without(unstated)
        self.job = Job(rules.scheme.shipped, self._modules, key.frameworks, self._code, key.cells, {}, rules.limits)
        stated = digest(repr([self._had[rule] for rule in key.rules]).encode())[:8]
        self._bases = {name: basis + stated for name, basis in rules.bases.items()}
        found = earlier.findings.items() if earlier else ()
        self._kept = {name: one for name, one in found if one.basis and one.basis == self._bases.get(name)}

    def source_of(self, name: str) -> str:
        return "\n".join(cell.source for cell in self._code if name in defined_names(cell.source))

    def run_exercises(self, run: Runner) -> dict[str, Finding]:
        def findings(names: list[str], left_out: list[str]) -> dict[str, Finding]:
            needed = {part for name in names for part in [name, *exercises[name].joins]}
            keys = self._secret.without(left_out), self.public.without(left_out)
            return exercise_findings(*keys, self.job, [name for name in exercises if name in needed], run)

        exercises, doubtful = self.public.exercises, [rule for rule in self.public.rules if self._had[rule] is None]
        found = findings([name for name in exercises if name not in self._kept], [])
        unsure = [name for name, one in found.items() if one.credit != 1 and {*doubtful} & {*exercises[name].rules}]
        for name, lenient in findings(unsure, doubtful).items():
            if lenient.credit != found[name].credit:
                message = f"{found[name].message}\n{RULE_IN_DOUBT}"
                found[name] = replace(found[name], credit=None, message=message, detail=RULE_IN_DOUBT)
        modules = digest(repr(self._modules).encode())[:8]
        fresh = {
            name: replace(one, basis=self._bases[name], answer=one.answer + modules) for name, one in found.items()
        }
        return self._kept | fresh

    def finish(self, exercises: dict[str, Finding]) -> tuple[Result, bytes]:
        """Returns the result, and the copy that markers see."""
        rules, key, notebook, had = self._rules, self.public, self._notebook, self._had
        result = Result(rules.conditions)
        findings = {name: self._unless_in_doubt(name, exercises[name]) for name in key.exercises}
        if key.trained_points:
            is_lost = key.weights_name in self._attempt.files.keys() - self._files.keys()
            weights = self._files.get(key.weights_name)
            measured = not_measured(LOST.format(key.weights_name)) if is_lost else rules.measurer.measure(weights)
            findings[TRAINED_RESULT] = measured.finding
            result = replace(
                result, fault=measured.fault, trained_figure=measured.figure, suspicious=measured.suspicious
            )
        written = find_written(notebook, rules.template)
        stray = stray_text(notebook, rules.template, written)
        findings |= {name: _written_finding(written.get(name), bool(stray)) for name in key.questions}
        findings = {name: by_handout(finding, had[name]) for name, finding in findings.items()}
        names = [[name for name in kind if had[name]] for kind in (key.exercises, key.questions)]
        result = replace(
            result, findings=findings, repairs=notebook_repairs(notebook, *names), departures=self._departures()
        )
        return result, marking_copy(
            rules.scheme.notebook, notebook, self._code, written, stray, findings, self._modules
        )

    def _unless_in_doubt(self, name: str, finding: Finding) -> Finding:
        """Two cases in which the student's check may well have passed."""
        huge = [cell.source for cell in self._notebook if len(cell.source) > LONGEST_CELL]
        is_unread = any(re.search(rf"(def|class) {name}\b", source) for source in huge)
        # Another version of a library has other names.
        is_renamed = finding.detail.startswith("AttributeError: module ") and any(
            text_of(mapping_at(output, "data").get("text/plain")).startswith(f"✓ {name} ")
            for cell in self._notebook
            for output in cell.outputs
        )
        if finding.credit in (None, 1) or not (is_unread or is_renamed):
            return finding
        why = f"Its cell has more than {LONGEST_CELL:,} characters, so a person marks it." if is_unread else BY_HAND
        return replace(finding, credit=None, message=why if is_unread else f"{finding.message}\n{why}")

    def _departures(self) -> list[str]:
        """From the release that the notebook is nearest to."""
        found = departures(self._code, self._rules.template.cells)
        for release in self._rules.releases if found else []:
            cells = [Cell(cell.source, cell.id, cell.role) for cell in release.cells]
            found = min(found, departures(self._code, cells), key=len)
        return found


def _written_finding(answer: WrittenAnswer | None, has_stray_text: bool) -> Finding:
    """Only a stub that is surely untouched gets 0 unseen."""
    if answer is None:
        return Finding(None, "The answer was not found below its question. To be marked by hand.")
    if answer.text:
        return Finding(None, "To be marked by hand.", answer=fingerprint(answer.text))
    return Finding(None, "To be marked by hand.") if has_stray_text else Finding(0.0, "No answer.", answer="none")
