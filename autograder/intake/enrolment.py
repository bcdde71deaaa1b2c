"""The class of one assignment: every student, with their attempts. Whose an attempt is, is worked out afresh."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain

from autograder.intake.outside_scores import add_score, recorded_scores
from autograder.intake.roster import Roster
from autograder.intake.teams import teams_of
from autograder.store.database import Store
from autograder.store.records import CANVAS, NAMED, Attempt, Person, Sender
from autograder.store.term import Adjustment, Part, Score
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
    scores: dict[Part, Score] = field(default_factory=dict)  # From Gradescope.
    adjustment: Adjustment | None = None
    team: str = ""
    members: list["Student"] = field(default_factory=list)  # If this stands for a whole team.

    @property
    def counting(self) -> Attempt | None:
        return next((attempt for attempt in reversed(self.attempts) if not attempt.refusal), None)

    @property
    def has_scores(self) -> bool:
        return any(not score.missing for score in self.scores.values())

    @property
    def has_work(self) -> bool:
        return bool(self.attempts) or self.has_scores

    @property
    def excused(self) -> bool:
        return all(one.adjustment and one.adjustment.excused for one in self.members or [self])

    def each_member(self) -> list["Student"]:
        """Each has the team's work, and their own name and adjustment. Someone alone is their only member."""
        shared = {"history": self.history, "attempts": self.attempts, "team": self.team}
        return [
            replace(one, scores=one.scores if one.has_scores else self.scores, **shared)  # type: ignore[arg-type]
            for one in self.members
        ] or [self]


def class_of(store: Store, assignment: str, with_discarded: bool = False) -> dict[str, Student]:
    """A team is one entry, so that its work is graded and marked once. Those who dropped the course are left out.

    So is a sender who is not on the roster and whose work was all discarded, unless asked for.
    """
    roster, attempts = Roster(store), store.attempts.all(assignment).values()
    discarded = {attempt for attempt, log in store.discards.all(assignment).items() if not log[-1].undone}
    scores = recorded_scores(store, assignment)
    senders = [one.sender for one in attempts] + [one.score.sender for one in scores]
    owners = _owners(store, roster, assignment, senders, [one.sender for one in attempts if one.id not in discarded])
    teams = teams_of(store, roster, assignment, [one.sender for one in attempts], owners)
    students = {one.id: Student(one.id, one.name, one.email, one.handles) for one in roster.people.values()}
    sharing = Counter({sender.identity: sender.handle for sender in senders if not owners[sender.identity]}.values())

    def student_of(sender: Sender) -> Student:
        if person := owners[sender.identity]:
            student = Student(person.id, unmatched=bool(roster.people) and person.id not in roster.people)
        else:
            # With a roster, an LMS's number must not be taken for a student id that happens to equal it.
            name = sender.handle if roster.people and sender.system != NAMED else sender.id
            name += f" {sender.name}" if sharing[sender.handle] > 1 else ""
            student = Student(name, sender.name, unmatched=bool(roster.people))
        return students.setdefault(student.id, student)

    for attempt in attempts:
        student_of(attempt.sender).history.append(attempt)
    for recorded in scores:
        add_score(student_of(recorded.score.sender).scores, recorded)
    for name in chain(*teams.values()):
        students.setdefault(name, Student(name))
    _add_adjustments(store, roster, assignment, students)
    dropped = dropped_students(store, roster)
    for team, names in teams.items():
        members = [students.pop(name) for name in names]
        if staying := [one for one in members if one.id not in dropped]:
            students[staying[0].id] = _as_one(team, staying, [one for member in members for one in member.history])
    for student in students.values():
        student.attempts = in_order([attempt for attempt in student.history if attempt.id not in discarded])
        student.history = in_order(student.history)
    listed = (one for one in students.values() if with_discarded or one.has_work or one.id in roster.people)
    return {one.id: one for one in sorted(listed, key=lambda student: student.id) if one.id not in dropped}


def _owners(
    store: Store, roster: Roster, assignment: str, senders: list[Sender], counted: list[Sender]
) -> dict[str, Person | None]:
    owners: dict[str, Person | None] = {}
    for sender in senders:
        owners[sender.identity] = owners.get(sender.identity) or roster.match(sender, assignment)
    _drop_contested(roster, owners, counted)
    for identity, log in (store.matches.all("") | store.matches.all(assignment)).items():
        owners[identity] = roster.find(log[-1].student) or Person(log[-1].student)
    return owners


def _add_adjustments(store: Store, roster: Roster, assignment: str, students: dict[str, Student]) -> None:
    logs = store.term.adjustments.all(assignment)
    senders = {attempt.id: student for student in students.values() for attempt in student.history}
    for name, latest in sorted(((name, log[-1]) for name, log in logs.items()), key=lambda pair: pair[1].when):
        student = senders.get(latest.attempt) or students.get(person.id if (person := roster.find(name)) else name)
        if student:
            student.adjustment = latest


def _as_one(team: str, members: list[Student], history: list[Attempt]) -> Student:
    handles = [handle for member in members for handle in member.handles]
    scores = next((one.scores for one in members if one.has_scores), {})
    return replace(members[0], handles=handles, history=history, scores=scores, team=team, members=members)


def dropped_students(store: Store, roster: Roster) -> set[str]:
    logs = sorted(store.term.drops.all().items(), key=lambda pair: pair[1][-1].when)
    latest = {person.id if (person := roster.find(name)) else name: log[-1] for name, log in logs}
    return {name for name, drop in latest.items() if not drop.undone}


def in_order(attempts: list[Attempt]) -> list[Attempt]:
    """One student's attempts, earliest first, by the best evidence that all of them have."""
    timed = all(attempt.time for attempt in attempts)
    numbered = all(attempt.sender.system == CANVAS for attempt in attempts)
    return sorted(
        attempts,
        key=lambda attempt: (
            attempt.time.replace(tzinfo=attempt.time.tzinfo or UTC) if timed and attempt.time else NO_TIME,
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


def student_in(roster: Roster, students: dict[str, Student], text: str) -> Student | None:
    """For a member of a team, the team. Also by the team's name."""
    for name in [text, *([person.id] if (person := roster.find(text)) else [])]:
        teams = (one for one in students.values() if any(member.id == name for member in one.members))
        if student := students.get(name) or next(teams, None):
            return student
    return next((one for one in students.values() if one.team and one.team == text), None)


def find_student(roster: Roster, students: dict[str, Student], text: str) -> Student:
    if student := student_in(roster, students, text):
        return student
    if roster.find(text):
        raise CourseError(f"{text} has dropped the course. `course drop {text} --undo` takes that back.")
    raise CourseError(f"There is no student '{text}'. `course status` lists the ids.")


def individuals(students: dict[str, Student]) -> dict[str, Student]:
    """With each member of a team by themselves."""
    everyone = (one for student in students.values() for one in student.each_member())
    return {one.id: one for one in sorted(everyone, key=lambda one: one.id)}


def find_individual(roster: Roster, students: dict[str, Student], text: str) -> Student:
    members = {one.id: one for one in find_student(roster, students, text).each_member()}
    if student := members.get(text) or ((person := roster.find(text)) and members.get(person.id)):
        return student
    raise CourseError(f"{text} is a team. Name one of its members: {', '.join(members)}.")
