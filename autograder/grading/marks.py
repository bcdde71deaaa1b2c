"""An attempt's marks: what the grader found, and what markers said about it or about the same answer before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from autograder.intake.enrolment import Student
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.records import WRITTEN, Attempt, Comment, Entry, Finding, GivenMark, Item, Outline, Result
from coursekit.errors import CourseError

Said = TypeVar("Said", GivenMark, Comment)


@dataclass(frozen=True)
class Mark:
    item: Item
    score: float | None
    message: str
    finding: Finding = Finding(None)
    entry: Entry = Entry()  # How nbgrader's tables show it.
    comment: str = ""
    counts: bool = True  # False if the total is scaled from the other items.

    @property
    def waits(self) -> bool:
        return self.counts and self.score is None


def void_items(course: Course, assignment: str, items: Sequence[Item]) -> list[str]:
    """With the exercises that join a void one, which would otherwise fail for its sake."""
    void, names = course.settings.void.get(assignment, []), [item.name for item in items]
    if unknown := [name for name in void if name not in names]:
        raise CourseError(f"course.toml voids '{unknown[0]}', but {assignment} has only: {', '.join(names)}.")
    return [item.name for item in items if {item.name, *item.joins} & set(void)]


class Marking:
    """All that was found and said on one student's attempts."""

    def __init__(self, store: Store, assignment: str, outline: Outline, student: Student) -> None:
        self._student, self._outline = student, outline
        ids = [attempt.id for attempt in student.history]
        self._results = {name: result for name in ids if (result := store.results.get(assignment, name))}
        self._marks = {name: store.marks.about(assignment, name) for name in ids}
        self._comments = {name: store.comments.about(assignment, name) for name in ids}
        result = self._results.get(student.counting.id) if student.counting else None
        # One key holds for the whole class.
        self.result: Result | None = result if result and result.conditions == outline.conditions else None

    def marks(self, void: Sequence[str]) -> list[Mark] | None:
        """None until the attempt that counts has been graded."""
        if not self.result or not self.result.findings:
            return None
        marks = [self._mark(item) for item in self._outline.items]
        return [_voided(mark) if mark.item.name in void else mark for mark in marks]

    def _mark(self, item: Item) -> Mark:
        attempt = self._student.counting
        assert attempt
        finding = self._finding(attempt, item) or Finding(None, "Added since this was graded. Grade again.")
        earlier = self._student.attempts[: self._student.attempts.index(attempt)]
        automatic = None if finding.credit is None else round(finding.credit * item.points, 2)
        comment = found.text if (found := self._applying(self._comments, item, finding)) else ""
        mark = Mark(item, automatic, finding.message, finding, Entry(automatic, comment=comment), comment)
        given = self._applying(self._marks, item, finding)
        if given and given.excused:
            why = f"This does not count, and your total is scaled from the rest. {given.reason}".strip()
            return replace(mark, score=None, counts=False, message=why, entry=Entry(comment=comment))
        if given and given.points is not None:
            return _set_by_hand(mark, given)
        if not finding.in_handout:
            if any((one := self._finding(other, item)) and one.in_handout for other in earlier) and not given:
                return _waiting(mark, "An earlier attempt was on a handout that had this, so a person decides.")
            return replace(mark, counts=False)
        if not given and (outdated := self._outdated(item, finding, earlier)):
            mark = _waiting(mark, "The answer has changed since it was marked. To be marked again.")
            said = self._latest(self._comments, item, earlier)
            shown = Entry(
                automatic, _rescaled(outdated, item), outdated.bonus, True, comment or (said.text if said else "")
            )
            return replace(mark, entry=shown) if item.kind == WRITTEN else mark
        bonus = given.bonus if given else None
        entry = Entry(automatic, None, bonus, automatic is None, comment)
        return replace(mark, score=None if automatic is None else round(automatic + (bonus or 0), 2), entry=entry)

    def _finding(self, attempt: Attempt, item: Item) -> Finding | None:
        return self._results[attempt.id].findings.get(item.name) if attempt.id in self._results else None

    def _applying(self, said: dict[str, list[Said]], item: Item, finding: Finding) -> Said | None:
        """What was said of this attempt, or else of another with the very same answer."""
        assert self._student.counting
        same = [
            attempt
            for attempt in self._student.history
            if finding.answer and (other := self._finding(attempt, item)) and other.answer == finding.answer
        ]
        return self._latest(said, item, [self._student.counting]) or self._latest(said, item, same)

    def _latest(self, said: dict[str, list[Said]], item: Item, attempts: Sequence[Attempt]) -> Said | None:
        found = [one for attempt in attempts for one in said[attempt.id] if one.item == item.name]
        return max(reversed(found), key=lambda one: one.when, default=None)

    def _outdated(self, item: Item, finding: Finding, earlier: Sequence[Attempt]) -> GivenMark | None:
        """A mark for another answer in an earlier attempt, which a person must look at again."""
        for attempt in reversed(earlier):
            if given := self._latest(self._marks, item, [attempt]):
                before = self._finding(attempt, item)
                points = _rescaled(given, item)
                is_deduction = points is not None and before and points < (before.credit or 0) * item.points
                # A right answer needs no leniency. A deduction may still stand.
                is_moot = item.kind != WRITTEN and finding.credit == 1 and not is_deduction and not given.bonus
                return None if is_moot or (points is None and not given.bonus and not given.excused) else given
        return None


def _rescaled(given: GivenMark, item: Item) -> float | None:
    """A marker's 4 of 5 stays four fifths."""
    if given.points is None or given.out_of in (0, item.points):
        return given.points
    return given.points * item.points / given.out_of


def _set_by_hand(mark: Mark, given: GivenMark) -> Mark:
    item, points = mark.item, _rescaled(given, mark.item) or 0.0
    entry = Entry(mark.entry.automatic, points, given.bonus, False, mark.comment)
    if not 0 <= round(points, 6) <= item.points:
        return replace(mark, score=None, entry=entry, message=f"{points:g} is out of range. To be marked again.")
    overridden = f"Set by your TA. {given.reason}".strip() + f"\nThe grader said: {mark.message}"
    message = given.reason if item.kind == WRITTEN else overridden
    return replace(mark, score=round(points + (given.bonus or 0), 2), message=message, entry=entry)


def _waiting(mark: Mark, why: str) -> Mark:
    return replace(mark, score=None, message=why, entry=Entry(mark.entry.automatic, None, None, True, mark.comment))


def _voided(mark: Mark) -> Mark:
    points = mark.item.points
    entry = Entry(points, comment=mark.comment)
    return replace(mark, score=points, message="Void: everyone gets these points.", entry=entry, counts=True)
