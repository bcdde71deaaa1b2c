"""The class of one assignment: every student, with their attempts. Whose an attempt is, is worked out afresh."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime

from autograder.intake.roster import Roster
from autograder.store.database import Store
from autograder.store.records import CANVAS, NAMED, Attempt, Person, Sender
from coursekit.errors import CourseError

NO_TIME = datetime.min.replace(tzinfo=UTC)


@dataclass
class Student:
    id: str
    name: str = ""
    email: str = ""
    handles: list[str] = field(default_factory=list)
    unmatched: bool = False  # There is a roster, and this sender is not on it.
    history: list[Attempt] = field(default_factory=list)  # Earliest first, with the discarded ones.
    attempts: list[Attempt] = field(default_factory=list)  # Earliest first.

    @property
    def counting(self) -> Attempt | None:
        return next((attempt for attempt in reversed(self.attempts) if not attempt.refusal), None)


def class_of(store: Store, assignment: str, with_discarded: bool = False) -> dict[str, Student]:
    """A sender who is not on the roster and whose work was all discarded is left out, unless asked for."""
    roster, attempts = Roster(store), store.attempts.all(assignment).values()
    discarded = {attempt for attempt, log in store.discards.all(assignment).items() if not log[-1].undone}
    owners: dict[str, Person | None] = {}
    for sender in (attempt.sender for attempt in attempts):
        owners[sender.identity] = owners.get(sender.identity) or roster.match(sender, assignment)
    _drop_contested(roster, owners, [attempt.sender for attempt in attempts if attempt.id not in discarded])
    for identity, log in store.matches.all(assignment).items():
        owners[identity] = roster.find(log[-1].student) or Person(log[-1].student)
    students = {one.id: Student(one.id, one.name, one.email, one.handles) for one in roster.people.values()}
    sharing = Counter(
        {one.sender.identity: one.sender.handle for one in attempts if not owners[one.sender.identity]}.values()
    )
    for attempt in attempts:
        sender = attempt.sender
        if person := owners[sender.identity]:
            student = Student(person.id, unmatched=bool(roster.people) and person.id not in roster.people)
        else:
            # With a roster, an LMS's number must not be taken for a student id that happens to equal it.
            name = sender.handle if roster.people and sender.system != NAMED else sender.id
            name += f" {sender.name}" if sharing[sender.handle] > 1 else ""
            student = Student(name, sender.name, unmatched=bool(roster.people))
        students.setdefault(student.id, student).history.append(attempt)
    for student in students.values():
        student.attempts = in_order([attempt for attempt in student.history if attempt.id not in discarded])
        student.history = in_order(student.history)
    listed = (one for one in students.values() if with_discarded or one.attempts or one.id in roster.people)
    return {student.id: student for student in sorted(listed, key=lambda student: student.id)}


def in_order(attempts: list[Attempt]) -> list[Attempt]:
    """One student's attempts, earliest first, by the best evidence that all of them have."""
    timed = all(attempt.time for attempt in attempts)
    numbered = all(attempt.sender.system == CANVAS for attempt in attempts)
    return sorted(
        attempts,
        key=lambda attempt: (
            attempt.time if timed else NO_TIME,
            attempt.sender.upload if numbered else 0,
            attempt.batch,
            attempt.sender.upload,
            len(attempt.files),
            attempt.origin,
        ),
    )


def _drop_contested(roster: Roster, owners: dict[str, Person | None], senders: Collection[Sender]) -> None:
    """Two LMS accounts are two people, whatever their names say."""
    claims = defaultdict(list)
    for sender in senders:
        if (person := owners[sender.identity]) and sender.system != NAMED:
            claims[person.id, sender.system].append(sender)
    for rivals in claims.values():
        for sender in rivals:
            if len({rival.handle for rival in rivals}) > 1 and not roster.account_holder(sender):
                owners[sender.identity] = None


def find_student(roster: Roster, students: dict[str, Student], text: str) -> Student:
    person = roster.find(text)
    if student := students.get(text) or (person and students.get(person.id)):
        return student
    raise CourseError(f"There is no student '{text}'. `course status` lists the ids.")
