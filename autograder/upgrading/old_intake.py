"""Format 1's roster, senders and times."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath, PurePosixPath

from msgspec.structs import replace

from autograder.intake.class_lists import lms_file
from autograder.intake.enrolment import Student, class_of
from autograder.intake.hand_in_times import WAITING
from autograder.lms.systems import SYSTEMS, lms_sender, read_class_table
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.format_1 import Format1, OldTime
from autograder.store.records import CANVAS, MOODLE, Attempt, Export, HandInTime, LmsFile, Match
from autograder.upgrading.old_marks import WHO
from coursekit.errors import CourseError


def read_lms_files(store: Store, old: Format1) -> list[LmsFile]:
    """Also stores the roster, with the names that these files really hold. Oldest first."""
    people, files = dict(old.people), []
    holders = {handle: person.id for person in people.values() for handle in person.handles}
    for system, name in [(system, name) for system, names in old.lms_files.items() for name in reversed(names)]:
        with suppress(CourseError):  # If it is lost, the export will ask for it.
            table = read_class_table(store.files.lms_file(name))
            if SYSTEMS[system].is_class_list(table.header, table.rows):
                found, cells = SYSTEMS[system].read_class(table), {text for row in table.rows for text in row}
                files.append(replace(lms_file(name, system, found), who=WHO))
                for listed in (one for one in found.people if one.handles[0] in holders):
                    person = people[holders[listed.handles[0]]]
                    # It took a status or an email for a name, and UTF-8 for cp1252.
                    misread = person.name in cells or person.name == listed.name.encode().decode("cp1252", "ignore")
                    folders = sorted({*person.folder_names, *listed.folder_names})
                    people[person.id] = replace(
                        person, name=listed.name if misread else person.name, folder_names=folders
                    )
    for person in people.values():
        store.people.put("", person.id, person)
    return files


def take_times(store: Store, assignment: str, old: Format1) -> None:
    for student in class_of(store, assignment, with_discarded=True).values():
        # A time that was given before the roster came may still be under the sender's name.
        names = [name for name, one in old.assessments.items() if one.attempt in {own.id for own in student.history}]
        if noted := next((old.times[name] for name in [student.id, *names] if name in old.times), None):
            attempt = _meant_for(student, student.history, noted)
            given = HandInTime(noted.time, student="" if attempt else student.id, who=WHO)
            store.times.add(assignment, attempt.id if attempt else WAITING, given)
        for handle in {attempt.sender.handle for attempt in student.history} & old.worksheet_times.keys():
            noted, own = old.worksheet_times[handle], [one for one in student.history if one.sender.handle == handle]
            if attempt := _meant_for(student, own, noted):
                participant = handle if handle in student.handles or student.unmatched else ""
                store.times.add(assignment, attempt.id, HandInTime(noted.time, participant=participant, who=WHO))


def _meant_for(student: Student, attempts: list[Attempt], noted: OldTime) -> Attempt | None:
    """The latest attempt when the time was noted. If there was none, it went to whichever counted."""
    readable = [attempt for attempt in attempts if not attempt.refusal]
    kept = [attempt for attempt in readable if attempt in student.attempts]
    present = [attempt for attempt in readable if attempt.batch <= noted.batch]
    return next(reversed([attempt for attempt in present if attempt in kept] or kept[-1:] or present), None)


def take_lms_files(course: Course, store: Store, olds: Mapping[str, Format1], files: list[LmsFile]) -> None:
    for file in files:
        store.lms_files.add("", file.system, file)
    for name, old in olds.items():
        if old.canvas_column:
            store.exports.add(name, CANVAS, Export("", old.canvas_column, who=WHO))
        for file in files if (course.root / "exports" / f"{name}-moodle.csv").exists() else []:
            store.exports.add(name, MOODLE, Export(file.name, who=WHO))
        for attempt in store.attempts.all(name).values():
            _mend_time(store, name, attempt, files)


def _mend_time(store: Store, assignment: str, attempt: Attempt, files: list[LmsFile]) -> None:
    """It read some months wrongly. The worksheet that it read them from is still here."""
    for given in store.times.about(assignment, attempt.id):
        listed = [file.times[given.participant] for file in files if given.participant in file.times]
        if listed and given.time not in listed:
            store.times.add(assignment, attempt.id, HandInTime(listed[-1], participant=given.participant, who=WHO))


def read_senders_again(store: Store, assignment: str) -> None:
    """It took a team's number for a Canvas id, and missed names that start with a digit. A TA's match stays."""
    matches, attempts = store.matches.all(assignment), store.attempts.all(assignment).values()
    senders = {one.id: lms_sender(PurePosixPath(PurePath(one.origin).name)) for one in attempts}
    for attempt in attempts:
        if (sender := senders[attempt.id]) and sender.system == CANVAS and sender != attempt.sender:
            store.attempts.put(assignment, attempt.id, replace(attempt, sender=sender))
            was = attempt.sender.identity
            now = {
                other and other.identity
                for one in attempts
                if one.sender.identity == was
                for other in [senders[one.id]]
            }
            if was in matches and now == {sender.identity} != {was}:
                store.matches.add(assignment, sender.identity, Match(matches[was][-1].student, who=WHO))
