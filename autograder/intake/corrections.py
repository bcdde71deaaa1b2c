"""What a TA tells the course by hand: who sent a file, when, and whether it counts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from autograder.intake.class_lists import import_class_list
from autograder.intake.enrolment import Student, class_of, dropped_students, find_student, student_in
from autograder.intake.hand_in_times import WAITING, give_waiting_times
from autograder.intake.roster import Roster
from autograder.lms.canvas_api import Listing
from autograder.lms.systems import read_class_table, system_of
from autograder.lms.times import ADVICE, Unreadable, parse_times
from autograder.lms.typed_list import read_times
from autograder.source.course import Course
from autograder.source.settings import in_zone
from autograder.store.database import Store
from autograder.store.records import CANVAS, MOODLE, Discard, HandInTime, Match, Person, Sender
from autograder.store.term import BLACKBOARD, BRIGHTSPACE, GITHUB, GRADESCOPE, CanvasTimes, Teams
from coursekit.errors import CourseError

ON_TIME = "on-time"
LASTING = (BLACKBOARD, BRIGHTSPACE, GITHUB, GRADESCOPE)  # A match of such an account holds for the whole course.


def match_by_hand(store: Store, assignment: str, sender: str, student_id: str, force: bool) -> str:
    """Returns the student's id and name."""
    students, roster = class_of(store, assignment), Roster(store)
    spellings = {sender, sender.removesuffix(".zip"), sender.removesuffix(".ipynb")}
    senders = [one for student in students.values() for one in _senders(student)]
    if (listed := students.get(sender)) and listed.unmatched:
        identities = {one.identity for one in _senders(listed)}
    else:
        identities = {
            one.identity for one in senders if spellings & {one.id, one.handle, one.identity, f"{one.id} {one.name}"}
        }
    if len(identities) != 1:
        raise CourseError(f"'{sender}' does not name one sender. `course status {assignment}` lists them.")
    person = roster.find(student_id) or Person(student_id)
    if roster.people and person.id not in roster.people:
        raise CourseError(f"'{student_id}' is not on the roster. Add them with `course roster`.")
    who, own = f"{person.id} {person.name}".strip(), (student_in(roster, students, person.id) or Student("")).counting
    if own and own.sender.identity not in identities and not force:
        raise CourseError(
            f"{who} has already handed in {own.origin}. If both are theirs, add --force: the later counts."
        )
    with store.transaction():
        store.matches.add(assignment, identity := identities.pop(), Match(person.id))
        if identity.partition(":")[0] in LASTING and (
            (listed and listed.unmatched) or store.matches.about("", identity)
        ):
            store.matches.add("", identity, Match(person.id))
        give_waiting_times(store, assignment)
    return who


def _senders(student: Student) -> list[Sender]:
    return [one.sender for one in student.attempts] + [one.sender for one in student.scores.values()]


def discard_latest(store: Store, assignment: str, student_id: str) -> str:
    """Returns where the attempt came from. Its files and its marks are kept."""
    student = find_student(Roster(store), class_of(store, assignment), student_id)
    if not student.attempts:
        raise CourseError(f"{student.id} has handed in nothing.")
    store.discards.add(assignment, student.attempts[-1].id, Discard())
    return student.attempts[-1].origin


def restore_discarded(store: Store, assignment: str, student_id: str) -> int:
    student = find_student(Roster(store), class_of(store, assignment, with_discarded=True), student_id)
    discarded = [attempt for attempt in student.history if attempt not in student.attempts]
    with store.transaction():
        for attempt in discarded:
            store.discards.add(assignment, attempt.id, Discard(undone=True))
        give_waiting_times(store, assignment)
    return len(discarded)


def set_time(store: Store, assignment: str, student_ids: Sequence[str], text: str) -> list[str]:
    """Returns the students, by the ids that the course knows them by."""
    (given,) = _read([text])
    if given is None or given.unreadable:
        raise CourseError(given.unreadable if given else f"No time is given. {ADVICE}")
    return _record(store, assignment, [(student_id, given) for student_id in student_ids])


def import_times(course: Course, store: Store, assignment: str, path: Path) -> tuple[list[str], list[str]]:
    """Returns the students whose times were given, and the times that could not be read."""
    table = read_class_table(path)
    if system_of(table.header, table.rows) == MOODLE:
        found, _ = import_class_list(store, course.assignments, path, assignment)
        students = [one.id for one in class_of(store, assignment).values() if found.times.keys() & {*one.handles}]
        return students, list(found.unreadable_times.values())
    pairs = read_times(table)
    times = _read([text for _, text in pairs])
    if not (given := [(name, time) for (name, _), time in zip(pairs, times, strict=True) if time]):
        raise CourseError(f"{path}: no time is given. {ADVICE}")
    # Of several for one student the last counts: the latest, unless one cannot be read.
    zone = course.settings.time_zone
    given.sort(
        key=lambda pair: (bool(pair[1].unreadable), in_zone(at, zone).timestamp() if (at := pair[1].time) else 0)
    )
    return _record(store, assignment, given), [f"{name}: {time.unreadable}" for name, time in given if time.unreadable]


def record_canvas_listing(store: Store, assignment: str, listing: Listing) -> list[str]:
    """Returns the students whose graded work it has a time for."""
    attempts = store.attempts.all(assignment).values()
    uploads = {one.sender.upload for one in attempts if one.sender.system == CANVAS}
    if uploads and not uploads & listing.uploads.keys():
        raise CourseError(f"That is another assignment: none of its files are among those graded for {assignment}.")
    with store.transaction():
        store.term.canvas_times.add(assignment, "", CanvasTimes(listing.uploads, listing.latest))
        store.term.teams.add(assignment, CANVAS, Teams(listing.teams))
    students = class_of(store, assignment).values()
    return [one.id for one in students if one.counting and one.counting.sender.upload in listing.uploads]


def _read(texts: Sequence[str]) -> Iterator[HandInTime | None]:
    for text, time in zip(texts, parse_times(texts), strict=True):
        if text.strip().lower().replace(" ", "-") == ON_TIME:
            yield HandInTime(on_time=True)
        elif isinstance(time, Unreadable):
            yield HandInTime(unreadable=time.why)
        else:
            yield HandInTime(time) if time else None


def _record(store: Store, assignment: str, given: Sequence[tuple[str, HandInTime]]) -> list[str]:
    students, roster = class_of(store, assignment), Roster(store)
    dropped = dropped_students(store, roster) if len(given) > 1 else set()  # A list may still have them.
    given = [(name, time) for name, time in given if (roster.find(name) or Person(name)).id not in dropped]
    latest = {find_student(roster, students, name).id: time for name, time in given}
    with store.transaction():
        for student_id, time in latest.items():
            if attempt := students[student_id].counting:
                store.times.add(assignment, attempt.id, time)
            else:
                store.times.add(assignment, WAITING, replace(time, student=student_id))
    return list(latest)
