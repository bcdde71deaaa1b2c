"""Moodle: the folders in its download, and its grading worksheet."""

import re
from itertools import chain
from pathlib import PurePosixPath

from autograder.lms.feedback_files import zipped
from autograder.lms.file_names import copy_number, stem
from autograder.lms.interface import ClassList, FilledIn, Grade, Grades, Sent
from autograder.lms.moodle_columns import IN_BRACKETS, PARTICIPANT, Columns, find_columns
from autograder.lms.numbers import number_like, read_number
from autograder.lms.tables import Table, cell, csv_bytes
from autograder.lms.times import Unreadable, parse_times
from autograder.store.records import MOODLE, Person, Sender
from coursekit.errors import CourseError

CLASS_LIST = "this assignment's grading worksheet"
LIST_PER_ASSIGNMENT = True
FOLDER = re.compile(r"(?P<name>(?:[^_]|_(?!\d))*?)_(?P<id>\d+)_assignsubmission_(?:file|onlinetext)_?")
STALE = (
    "This worksheet has been filled in before. If that export was uploaded, Moodle will skip its rows now, because its "
    "grades are newer than the worksheet. Download a fresh worksheet and export again with --into FILE; or, as you "
    'upload, tick "Allow updating records that have been modified more recently in Moodle than in the spreadsheet".'
)


def sent_as(part: str, path: PurePosixPath) -> Sent | None:
    if not (found := FOLDER.match(part)):
        return None
    folder = found[0] if found[0] == part else found[0].removesuffix("_")
    return Sent(
        Sender(MOODLE, found["id"], found["name"], stem(path.name), copy_number(path.name), moodle_folder=folder)
    )


def is_class_list(header: list[str], rows: list[list[str]]) -> bool:
    return find_columns(header, rows) is not None


def resembles_a_worksheet(table: Table) -> bool:
    """It has two titles like "Last modified (submission)" and "Last modified (grade)"."""
    openings = [found.string[: found.start()] for title in table.header if (found := IN_BRACKETS.search(title))]
    return len(set(openings)) < len(openings) and any(map(PARTICIPANT.fullmatch, chain(*table.rows)))


def read_class(table: Table) -> ClassList:
    columns, rows = _participants(table)
    found = ClassList([])
    times = parse_times([row[columns.submitted] for row in rows.values()])
    for (handle, row), time in zip(rows.items(), times, strict=True):
        name, email = cell(row, columns.name), cell(row, columns.email)
        student_id = cell(row, table.column("idnumber")) or email or handle.partition(":")[2]
        # Under blind marking, the folder is called "Participant".
        folder_names = [re.sub(r"\s*\d+$", "", row[columns.identifier]), *filter(None, [name])]
        found.people.append(Person(student_id, name, email, [handle], folder_names))
        if team := cell(row, columns.group):
            found.teams[handle] = team
        if isinstance(time, Unreadable):
            found.unreadable_times[handle] = time.why
        elif time:
            found.times[handle] = time
    return found


def fill_in(table: Table, grades: Grades) -> FilledIn:
    columns, rows = _participants(table)
    possible = next(iter(rows.values()))[columns.maximum]
    if not (out_of := read_number(possible)):
        raise CourseError(
            f"{table.path}: the maximum grade is '{possible[:40]}', so the marks cannot be scaled. "
            "Grade the assignment by points in Moodle, download its worksheet again, and give that file as it comes."
        )
    pages, capped = {}, []
    for handle, row in rows.items():
        row[columns.grade] = ""  # Moodle skips an empty grade. An old one might undo a newer.
        if grade := grades.by_handle.get(handle):
            points = grade.points * out_of / grades.maximum
            row[columns.grade] = number_like(possible, min(points, out_of))
            capped += [grade.student] if round(points, 2) > out_of else []
            if grade.attempts:
                pages[f"{_feedback_folder(grade, handle)}/feedback.html"] = grade.feedback()
    remarks = [f"Moodle skips a grade above the maximum, so these get {out_of:g}: {', '.join(capped)}."] * bool(capped)
    files = {"moodle.csv": csv_bytes([table.header, *rows.values()]), "moodle-feedback.zip": zipped(pages)}
    return FilledIn(files, out_of, remarks + [STALE] * grades.exported_before)


def _participants(table: Table) -> tuple[Columns, dict[str, list[str]]]:
    columns = find_columns(table.header, table.rows)
    assert columns
    numbered = ((PARTICIPANT.fullmatch(row[columns.identifier]), row) for row in table.rows)
    return columns, {f"{MOODLE}:{found[2]}": row for found, row in numbered if found and sum(map(bool, row)) > 1}


def _feedback_folder(grade: Grade, handle: str) -> str:
    for sender in (attempt.sender for attempt in grade.attempts):
        if sender.handle == handle and not grade.in_team:
            return sender.moodle_folder
    name = re.sub(r"[^\w ]|_", " ", grade.name).strip() or "Participant"
    return f"{name}_{handle.partition(':')[2]}_assignsubmission_file"
