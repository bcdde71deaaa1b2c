"""Each student's status and final mark: what feedback, the report and every export show."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from autograder.grading.marks import Mark, Marking, void_items
from autograder.intake.enrolment import Student, class_of
from autograder.intake.outside_scores import doubt_about
from autograder.intake.score_lists import PARTS, items_of_part, points_of_part
from autograder.results.lateness import Lateness, lateness_of_class
from autograder.source.course import Course
from autograder.source.fingerprint import current_fingerprint, grading_conditions
from autograder.store.database import Store
from autograder.store.gradebook import Gradebook
from autograder.store.outline import load_outline
from autograder.store.records import WRITTEN, Item, Result
from autograder.store.term import EVERYONE, Adjustment, Part

GRADED, REPAIRED, MISSING, UNMATCHED = "graded", "repaired", "missing", "unmatched"
REFUSED, NOT_RUN, FAILED = "refused", "not run yet", "failed in the grader"
ELSEWHERE = "Marked on Gradescope."


@dataclass(frozen=True)
class Submission:
    """One student's work on one assignment."""

    student: Student
    status: str
    notes: list[str]  # The cause of the status.
    marks: list[Mark]
    lateness: Lateness
    result: Result | None  # None unless the attempt that counts has been graded.
    outside: dict[Part, float | None] = field(default_factory=dict)  # From Gradescope, in place of those marks.
    adjustments: list[Adjustment] = field(default_factory=list)

    @property
    def has_marks(self) -> bool:
        return bool(self.result or self.outside)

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
        outside = [points for part, points in self.outside.items() if written or part != "written"]
        if scale is None or any(mark.waits for mark in marks) or None in outside:
            return None
        if "all" in self.outside and not written:
            return None
        here = sum((mark.score or 0) * (1 if mark.item.extra_credit else scale) for mark in marks)
        return round(here + sum(filter(None, outside)), 2)

    def after_penalty(self, written: bool = True) -> float | None:
        earned = self.earned(written)
        return (
            None if earned is None or self.lateness.withheld else round(earned * (100 - self.lateness.percent) / 100, 2)
        )

    def final(self, written: bool = True) -> float | None:
        """None as well for a student who is excused."""
        if (points := self.after_penalty(written)) is None or self.student.excused:
            return None
        return round(max(0.0, points + sum(one.points + points * one.percent / 100 for one in self.adjustments)), 2)

    def as_team(self) -> "Submission":
        """What all members of a team may see."""
        if not self.student.team:
            return self
        why = "These are the team's points. Each member's own late days and adjustments are in their own mark."
        team = replace(self.student, id="", name=self.student.team, email="", adjustment=None)
        return replace(self, student=team, lateness=Lateness(explanation=why), adjustments=[])

    def _marks(self, written: bool) -> list[Mark]:
        return [mark for mark in self.marks if (written or mark.item.kind != WRITTEN) and mark.message != ELSEWHERE]


@dataclass(frozen=True)
class Totals:
    assignment: str
    items: list[Item]
    submissions: list[Submission]
    out_of_date: bool  # The assignment has changed since it was graded.
    has_due_date: bool

    def hand_ins(self) -> list[Submission]:
        """With one for each team."""
        firsts = {one.student.team: one for one in reversed(self.submissions)}
        return [one for one in self.submissions if not one.student.team or one is firsts[one.student.team]]

    def maximum(self, written: bool = True) -> float:
        return _maximum(item for item in self.items if written or item.kind != WRITTEN)


def _maximum(items: Iterable[Item]) -> float:
    return sum(item.points for item in items if not item.extra_credit)


def totals_of(course: Course, store: Store, assignment: str) -> Totals:
    outline = load_outline(store, assignment)
    void = void_items(course, assignment, outline.items)
    Gradebook(store, assignment).take_in()
    lateness, submissions = lateness_of_class(course.settings, store, assignment), []
    for_all = store.term.adjustments.about(assignment, EVERYONE)[-1:]
    for team in class_of(store, assignment).values():
        marking = Marking(store, assignment, outline, team)
        marks = marking.marks(void)
        status, notes = _status(team, marking.result)
        ungraded = [Mark(item, None, f"Not graded. {' '.join(notes)}") for item in outline.items]
        for student in team.each_member():
            late = lateness.get(student.id, Lateness())
            adjustments = [one for one in [*for_all, student.adjustment] if one and (one.points or one.percent)]
            result = None if marks is None else marking.result
            one = Submission(student, status, notes, marks or ungraded, late, result, adjustments=adjustments)
            one = _with_outside_scores(one, outline.items)
            submissions.append(replace(one, notes=[*one.notes, *_remarks(one)]))
    submissions.sort(key=lambda one: one.student.id)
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


def _with_outside_scores(one: Submission, items: list[Item]) -> Submission:
    student, scores = one.student, one.student.scores
    if not student.has_scores:
        return one
    # A part that was not handed in there earns nothing, unless it may have been handed in here.
    parts = {
        part: score for part, score in scores.items() if not score.missing or (part != "all" and not student.attempts)
    }
    parts = {"all": parts["all"]} if "all" in parts else parts
    doubt, outside, notes = doubt_about(scores), dict[Part, float | None](), []
    for part, score in parts.items():
        if score.missing or score.points is None or (doubt and part != "written"):
            outside[part] = 0 if score.missing else None
            notes += [f"On Gradescope, {PARTS[part]}: {'missing.' if score.missing else doubt or 'not graded yet.'}"]
        else:
            outside[part] = score.points * points_of_part(items, part) / score.out_of
            notes += [f"On Gradescope, {PARTS[part]}: {score.points:g} of {score.out_of:g}."]
    covered = [item for part in parts for item in items_of_part(items, part)]
    marks = [
        Mark(mark.item, None, ELSEWHERE, mark.finding, counts=False) if mark.item in covered else mark
        for mark in one.marks
    ]
    if one.status == MISSING or len(covered) == len(items):
        status = UNMATCHED if student.unmatched else GRADED
        return replace(one, status=status, notes=notes, marks=marks, outside=outside)
    return replace(one, notes=one.notes + notes, marks=marks, outside=outside)


def _remarks(one: Submission) -> list[str]:
    student, remarks = one.student, []
    if student.team:
        remarks.append(f"Team: {student.team}.")
    if student.adjustment and student.excused:
        return [*remarks, f"Excused: {student.adjustment.reason}"]
    if left_out := [mark.item.name for mark in one.marks if not mark.counts and mark.message != ELSEWHERE]:
        remarks.append(f"The total is scaled, and leaves out: {', '.join(left_out)}.")
    if student.adjustment in one.adjustments:
        remarks.append(f"Adjusted by {student.adjustment}")
    return remarks + [f"Withheld. {one.lateness.withheld}"] * bool(one.lateness.withheld and one.has_marks)
