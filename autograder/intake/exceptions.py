"""What staff decide about one student: that they dropped the course, or that their mark is adjusted."""

import re
from collections.abc import Sequence

from autograder.intake.enrolment import class_of, dropped_students, find_individual, individuals
from autograder.intake.roster import Roster
from autograder.lms.numbers import read_number
from autograder.store.database import Store
from autograder.store.term import EVERYONE, Adjustment, Drop
from coursekit.errors import CourseError

WHOLE_CLASS, EXCUSED, NONE = "everyone", "excused", "none"
AMOUNT = re.compile(r"(?P<sign>[-+−])\s*(?P<size>[\d.,]+)\s*(?P<percent>%?)")


def set_dropped(store: Store, assignments: Sequence[str], student_id: str, undo: bool) -> str:
    """Returns the student's id and name."""
    roster = Roster(store)
    person, dropped = roster.find(student_id), dropped_students(store, roster)
    name = person.id if person else student_id
    if not person and name not in dropped:
        senders = (individuals(class_of(store, one)) for one in assignments if not roster.people)
        if not any(name in students for students in senders):
            raise CourseError(f"There is no student '{student_id}'. For a stray file, use `course discard`.")
    if (name in dropped) == undo:
        store.term.drops.add("", name, Drop(undone=undo))
    return f"{name} {person.name if person else ''}".strip()


def adjust(store: Store, assignment: str, student_id: str, amount: str, reason: str) -> list[str]:
    """Replaces the student's, or the whole class's, earlier adjustment. Returns whose marks it concerns."""
    roster, students = Roster(store), class_of(store, assignment)
    if amount != NONE and not reason.strip():
        raise CourseError('Give --reason "…". The student sees it.')
    if student_id == WHOLE_CLASS and not roster.find(student_id):
        if amount == EXCUSED:
            raise CourseError(f"To leave {assignment} out for everyone, give it the weight 0 in course.toml.")
        store.term.adjustments.add(assignment, EVERYONE, _adjustment(amount, reason, ""))
        return list(individuals(students))
    student = find_individual(roster, students, student_id)
    if student.unmatched:
        raise CourseError(f"{student.id} is not on the roster. Use `course match` first.")
    attempt = student.counting.id if student.counting and not roster.people and not student.team else ""
    store.term.adjustments.add(assignment, student.id, _adjustment(amount, reason, attempt))
    return [student.id]


def _adjustment(amount: str, reason: str, attempt: str) -> Adjustment:
    if amount in (EXCUSED, NONE):
        return Adjustment(reason.strip(), excused=amount == EXCUSED, attempt=attempt)
    # Without a sign, 5 might be meant as the new mark.
    if not (found := AMOUNT.fullmatch(amount.strip())) or (size := read_number(found["size"])) is None:
        raise CourseError(f"'{amount}' is no adjustment. Write it like +5, -2.5 or -10%, or as {EXCUSED} or {NONE}.")
    size *= 1 if found["sign"] == "+" else -1
    points, percent = (0.0, size) if found["percent"] else (size, 0.0)
    return Adjustment(reason.strip(), points, percent, attempt=attempt)
