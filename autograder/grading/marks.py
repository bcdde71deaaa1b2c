"""An attempt's marks: what the grader found, and what markers said about it or about the same answer before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from autograder.intake.enrolment import Student
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.records import (
    FORMAT_1,
    WRITTEN,
    Attempt,
    Comment,
    Entry,
    Finding,
    GivenMark,
    Item,
    Outline,
    Result,
    RubricEdit,
)
from autograder.store.rubrics import rubric_of
from coursekit.errors import CourseError

Said = TypeVar("Said", GivenMark, Comment)
IN_DOUBT = "This mark is in doubt. To be marked again."


@dataclass(frozen=True)
class RubricLine:
    points: str
    words: str


@dataclass(frozen=True)
class Mark:
    item: Item
    score: float | None
    message: str
    finding: Finding = Finding(None)
    entry: Entry = Entry()  # How nbgrader's tables show it.
    comment: str = ""
    counts: bool = True  # False if the total is scaled from the other items.
    given: GivenMark | None = None  # What a marker last said of this answer.
    rubric: Sequence[RubricEdit] = ()  # If the mark was given by it.

    @property
    def waits(self) -> bool:
        return self.counts and self.score is None

    @property
    def for_student(self) -> list[RubricLine]:
        """The items that the answer has, and the solution's that it missed. They add up to the score."""
        ticked, lines, rest = self.given.ticked if self.given else [], [], self.score or 0
        for one in (one for one in self.rubric if one.for_student):
            if one.id in ticked:
                points = f"{one.points:+.4g}" if one.points else ""
                lines.append(RubricLine(points, one.for_student))
                rest -= one.points
            elif one.is_expected and one.points > 0:
                lines.append(RubricLine(f"0 of {one.points:.4g}", one.for_student))
        return lines + [RubricLine(f"{rest:+.4g}", "Adjusted by your TA.")] * bool(lines and abs(rest) > 0.01)


def void_items(course: Course, assignment: str, items: Sequence[Item]) -> list[str]:
    """With the exercises that join a void one, which would otherwise fail for its sake."""
    void, names = course.settings.void.get(assignment, []), [item.name for item in items]
    if unknown := [name for name in void if name not in names]:
        raise CourseError(f"course.toml voids '{unknown[0]}', but {assignment} has only: {', '.join(names)}.")
    return [item.name for item in items if {item.name, *item.joins} & set(void)]


class Marking:
    """All that was found and said on one student's attempts."""

    def __init__(
        self, store: Store, assignment: str, outline: Outline, student: Student, even_outdated: bool = False
    ) -> None:
        """`even_outdated` is for markers, who go on while the class is graded again."""
        self._store, self._assignment, self._student, self._outline = store, assignment, student, outline
        ids = [attempt.id for attempt in student.history]
        self._results = {name: result for name in ids if (result := store.results.get(assignment, name))}
        self._marks = {name: store.marks.about(assignment, name) for name in ids}
        self._comments = {name: store.comments.about(assignment, name) for name in ids}
        result = self._results.get(student.counting.id) if student.counting else None
        # One key holds for the whole class.
        is_usable = result and (even_outdated or result.conditions == outline.conditions)
        self.result: Result | None = result if is_usable else None

    def marks(self, void: Sequence[str]) -> list[Mark] | None:
        """None until the attempt that counts has been graded."""
        if not self.result or not self.result.findings:
            return None
        marks = [self._mark(item) for item in self._outline.items]
        return [_voided(mark) if mark.item.name in void else mark for mark in marks]

    def history(self, item: Item) -> list[tuple[GivenMark | Comment, bool]]:
        """All that was said of an item, attempt by attempt, and whether it was of the answer that counts."""
        same = {attempt.id for attempt in self.with_this_answer(item)}
        return [
            (said, name in same)
            for name in self._marks
            for said in list[GivenMark | Comment]([*self._marks[name], *self._comments[name]])
            if said.item == item.name
        ]

    def _mark(self, item: Item) -> Mark:
        attempt = self._student.counting
        assert attempt
        finding = self._finding(attempt, item) or Finding(None, "Added since this was graded. Grade again.")
        earlier = self._student.attempts[: self._student.attempts.index(attempt)]
        automatic = None if finding.credit is None else round(finding.credit * item.points, 2)
        comment = found.text if (found := self._applying(self._comments, item)) else ""
        given = self._applying(self._marks, item)
        mark = Mark(item, automatic, finding.message, finding, Entry(automatic, comment=comment), comment, given=given)
        if given and given.in_doubt:
            return _waiting(mark, IN_DOUBT)
        if given and given.excused:
            why = f"This does not count, and your total is scaled from the rest. {given.reason}".strip()
            return replace(mark, score=None, counts=False, message=why, entry=Entry(comment=comment))
        if given and given.points is not None:
            rubric = (
                rubric_of(self._store, self._assignment, item, given.ticked) if given.ticked or not given.points else []
            )
            return _in_range(_set_by_hand(replace(mark, rubric=rubric), given))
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
        score = None if automatic is None else round(automatic + (bonus or 0), 2)
        return _in_range(replace(mark, score=score, entry=entry))

    def _finding(self, attempt: Attempt, item: Item) -> Finding | None:
        return self._results[attempt.id].findings.get(item.name) if attempt.id in self._results else None

    def with_this_answer(self, item: Item) -> list[Attempt]:
        counting = self._student.counting
        answer = finding.answer if counting and (finding := self._finding(counting, item)) else ""
        return [
            attempt
            for attempt in self._student.history
            if attempt == counting or (answer and (other := self._finding(attempt, item)) and other.answer == answer)
        ]

    def _applying(self, said: dict[str, list[Said]], item: Item) -> Said | None:
        """What was said of this attempt, or else of another with the very same answer."""
        assert self._student.counting
        if not any(said.values()):
            return None
        own = self._latest(said, item, [self._student.counting])
        return own or self._latest(said, item, self.with_this_answer(item))

    def _latest(self, said: dict[str, list[Said]], item: Item, attempts: Sequence[Attempt]) -> Said | None:
        """Within an attempt the log's order decides, since a merged mark was timed by another clock."""
        last = {attempt.id: one for attempt in attempts for one in said[attempt.id] if one.item == item.name}
        return max(reversed(last.values()), key=lambda one: one.when, default=None)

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


def adjustment_of(given: GivenMark, item: Item) -> float:
    """The points that come from no rubric item."""
    if given.ticked:
        return round(given.adjustment * item.points / (given.out_of or item.points or 1), 2)
    return round((_rescaled(given, item) or 0) + (given.bonus or 0), 2)


def points_by_rubric(rubric: Sequence[RubricEdit], ticked: Sequence[str], adjustment: float, item: Item) -> float:
    total = adjustment + sum(one.points for one in rubric if one.id in ticked)
    return round(min(item.points, max(0.0, total)), 2)


def _in_range(mark: Mark) -> Mark:
    """nbgrader takes any number. In release 0.1.0 its extra-credit box could pass the maximum, and that stands."""
    if mark.score is None or not mark.given:
        return mark
    most = mark.item.points * (2 if mark.given.who == FORMAT_1 else 1)
    if 0 <= mark.score <= round(most, 2):
        return mark
    return replace(mark, score=None, message=f"{mark.score:g} is out of range. To be marked again.")


def _set_by_hand(mark: Mark, given: GivenMark) -> Mark:
    item, points = mark.item, _rescaled(given, mark.item) or 0.0
    if given.ticked:
        points = points_by_rubric(mark.rubric, given.ticked, adjustment_of(given, item), item)
    entry = Entry(mark.entry.automatic, points, given.bonus, False, mark.comment)
    overridden = f"Set by your TA. {given.reason}".strip() + f"\nThe grader said: {mark.message}"
    message = given.reason if item.kind == WRITTEN else overridden
    return replace(mark, score=round(points + (given.bonus or 0), 2), message=message, entry=entry)


def _waiting(mark: Mark, why: str) -> Mark:
    return replace(mark, score=None, message=why, entry=Entry(mark.entry.automatic, None, None, True, mark.comment))


def _voided(mark: Mark) -> Mark:
    points = mark.item.points
    entry = Entry(points, comment=mark.comment)
    return replace(mark, score=points, message="Void: everyone gets these points.", entry=entry, counts=True, rubric=())
