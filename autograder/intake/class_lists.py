"""`course roster`: take in a class list, whoever made it."""

from collections.abc import Sequence
from pathlib import Path

from autograder.intake.enrolment import dropped_students
from autograder.intake.hand_in_times import give_waiting_times
from autograder.intake.roster import Roster
from autograder.lms.interface import ClassList
from autograder.lms.systems import CLASS_LISTS, SYSTEMS, read_class_table, system_of
from autograder.lms.typed_list import read_people
from autograder.store.database import Store
from autograder.store.files import digest
from autograder.store.records import MOODLE, NAMED, LmsFile, Sender
from autograder.store.term import Teams
from coursekit.errors import CourseError


def import_class_list(
    store: Store, assignments: Sequence[str], path: Path, assignment: str = ""
) -> tuple[ClassList, int]:
    """Returns the list, and how many of its students are new. An LMS's file is kept for the export."""
    table = read_class_table(path)
    system = system_of(table.header, table.rows)
    found = CLASS_LISTS[system].read_class(table) if system else ClassList(read_people(table))
    if not found.people and not found.teams:
        raise CourseError(f"{path} lists no students.")
    with store.transaction():
        new, file = Roster(store).add(found.people), None
        if system and assignment and CLASS_LISTS[system].LIST_PER_ASSIGNMENT:
            _require_own_worksheet(store, assignments, assignment, path, found)
        if system:
            file = lms_file(stored_name(path), system, found, assignment)
            store.files.keep(store.files.lms_file(file.name), path.read_bytes())
            store.lms_files.add("", system, file)
        if system and assignment and found.teams:
            members = [(team, _account(system, handle)) for handle, team in found.teams.items()]
            store.term.teams.add(assignment, system, Teams(members))
        for name in assignments:
            give_waiting_times(store, name, asked=file)
    return found, new


def not_listed(store: Store, found: ClassList) -> list[str]:
    """Who was in an earlier list from the same LMS, and is not in this one, if this is most of the class."""
    roster, handles = Roster(store), {person.handles[0] for person in found.people if person.handles}
    systems = {handle.partition(":")[0] for handle in handles} & (SYSTEMS.keys() - {MOODLE})
    known = [
        one for one in roster.people.values() if any(handle.partition(":")[0] in systems for handle in one.handles)
    ]
    absent = {one.id for one in known if handles.isdisjoint(one.handles)} - dropped_students(store, roster)
    return sorted(absent) if len(absent) < len(handles) else []


def _account(system: str, handle: str) -> Sender:
    """A Moodle sender would need a name, to tell it from a group."""
    return Sender(NAMED, handle) if system == MOODLE else Sender(system, handle.partition(":")[2])


def _require_own_worksheet(
    store: Store, assignments: Sequence[str], assignment: str, path: Path, found: ClassList
) -> None:
    roster, handles = Roster(store), {handle for person in found.people for handle in person.handles}
    senders = {name: [one.sender for one in store.attempts.all(name).values()] for name in assignments}
    # A group's number is no participant's, so only senders who are known to be students tell anything.
    known = {
        name: {one.handle for one in own if one.system == MOODLE and roster.account_holder(one)}
        for name, own in senders.items()
    }
    by_name = any(one.system == MOODLE and roster.match(one, assignment) for one in senders[assignment])
    if not known[assignment] & handles and (by_name or any(own & handles for own in known.values())):
        raise CourseError(f"{path} is another assignment's worksheet: none of its participants handed in {assignment}.")


def stored_name(path: Path) -> str:
    return f"{digest(path.read_bytes())[:16]}.csv"


def lms_file(name: str, system: str, found: ClassList, assignment: str = "") -> LmsFile:
    handles = [handle for person in found.people for handle in person.handles if handle.startswith(system)]
    return LmsFile(name, system, assignment, handles, found.times, found.unreadable_times)
