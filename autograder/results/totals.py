"""Each student's status and final mark: what feedback, the report and every export show."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from autograder.grading.marks import Mark, Marking, void_items
from autograder.intake.enrolment import Student, class_of
from autograder.results.lateness import Lateness, lateness_of_class
from autograder.source.course import Course
from autograder.source.fingerprint import current_fingerprint, grading_conditions
from autograder.store.database import Store
from autograder.store.gradebook import Gradebook
from autograder.store.outline import load_outline
from autograder.store.records import WRITTEN, Item, Result

GRADED, REPAIRED, MISSING, UNMATCHED = "graded", "repaired", "missing", "unmatched"
REFUSED, NOT_RUN, FAILED = "refused", "not run yet", "failed in the grader"


@dataclass(frozen=True)
class Submission:
    """One student's work on one assignment."""

    student: Student
    status: str
    notes: list[str]  # The cause of the status.
    marks: list[Mark]
    lateness: Lateness
    result: Result | None  # None unless the attempt that counts has been graded.

    @property
    def unmarked(self) -> list[str]:
        return [mark.item.name for mark in self.marks if mark.waits]

    def scale(self, written: bool = True) -> float | None:
        """What makes up for the items that do not count. None if nothing is left to scale from."""
        marks = self._marks(written)
        whole, counted = _maximum(mark.item for mark in marks), _maximum(mark.item for mark in marks if mark.counts)
        return whole / counted if counted else None if whole else 1.0

    def earned(self, written: bool = True) -> float | None:
        """None until all of it is marked. Extra credit is never scaled."""
        marks, scale = self._marks(written), self.scale(written)
        if scale is None or any(mark.waits for mark in marks):
            return None
        return round(sum((mark.score or 0) * (1 if mark.item.extra_credit else scale) for mark in marks), 2)

    def final(self, written: bool = True) -> float | None:
        earned = self.earned(written)
        return (
            None if earned is None or self.lateness.withheld else round(earned * (100 - self.lateness.percent) / 100, 2)
        )

    def _marks(self, written: bool) -> list[Mark]:
        return [mark for mark in self.marks if written or mark.item.kind != WRITTEN]


@dataclass(frozen=True)
class Totals:
    assignment: str
    items: list[Item]
    submissions: list[Submission]
    out_of_date: bool  # The assignment has changed since it was graded.
    has_due_date: bool

    def maximum(self, written: bool = True) -> float:
        return _maximum(item for item in self.items if written or item.kind != WRITTEN)


def _maximum(items: Iterable[Item]) -> float:
    return sum(item.points for item in items if not item.extra_credit)


def totals_of(course: Course, store: Store, assignment: str) -> Totals:
    outline = load_outline(store, assignment)
    void = void_items(course, assignment, outline.items)
    Gradebook(store, assignment).take_in()
    lateness, submissions = lateness_of_class(course.settings, store, assignment), []
    for student in class_of(store, assignment).values():
        marking, late = Marking(store, assignment, outline, student), lateness.get(student.id, Lateness())
        marks = marking.marks(void)
        status, notes = _status(student, marking.result)
        if marks is None:
            marks = [Mark(item, None, f"Not graded. {' '.join(notes)}") for item in outline.items]
            submissions.append(Submission(student, status, notes, marks, late, None))
        else:
            submissions.append(Submission(student, status, notes + _remarks(marks, late), marks, late, marking.result))
    current = grading_conditions(course, current_fingerprint(course, assignment, store.files.seed()))
    out_of_date = outline.conditions != current and any(one.result for one in submissions)
    return Totals(assignment, outline.items, submissions, out_of_date, assignment in course.settings.due)


def _status(student: Student, result: Result | None) -> tuple[str, list[str]]:
    if not student.attempts:
        return MISSING, ["Nothing was handed in."]
    latest, counting = student.attempts[-1], student.counting
    if not counting:
        return REFUSED, [f"{latest.refusal} ({latest.origin})"]
    if not result:
        return NOT_RUN, ["Grade again."]
    if result.fault:
        return FAILED, [result.fault]
    notes = counting.repairs + result.repairs
    if latest is not counting:
        notes.append(f"An earlier attempt counts, since {latest.origin} was refused: {latest.refusal}")
    status = REPAIRED if notes else GRADED
    if latest is counting and len(student.attempts) > 1:
        notes.append(f"The latest of {len(student.attempts)} attempts counts: {Path(counting.origin).name}")
    if student.unmatched:
        return UNMATCHED, [f"Not on the roster: {counting.origin}", *notes]
    return status, notes


def _remarks(marks: list[Mark], lateness: Lateness) -> list[str]:
    left_out = [mark.item.name for mark in marks if not mark.counts]
    scaled = [f"The total is scaled, and leaves out: {', '.join(left_out)}."] if left_out else []
    return scaled + [f"Withheld. {lateness.withheld}"] * bool(lateness.withheld)
