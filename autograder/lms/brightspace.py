"""Brightspace: the folders in its download, and its export and import of grades."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import PurePosixPath, PureWindowsPath

from autograder.lms.columns import column_of
from autograder.lms.feedback_files import zipped
from autograder.lms.file_names import copy_number, stem
from autograder.lms.interface import ClassList, FilledIn, Grades, Sent
from autograder.lms.numbers import number_like, read_number
from autograder.lms.tables import Table, cell, csv_bytes, simplify
from autograder.lms.times import Unreadable, parse_times
from autograder.lms.typed_list import EMAIL_TITLES, name_in, unrounded
from autograder.store.records import NAMED, Person, Sender
from autograder.store.term import BRIGHTSPACE
from coursekit.errors import CourseError

CLASS_LIST = "Brightspace's export of grades"
LIST_PER_ASSIGNMENT = False
# The user's or group's number and the assignment's; a name; a time; and the file, where there are no folders.
FOLDER = re.compile(
    r"(?P<folder>(?P<id>\d+)-\d+ ?- (?P<name>.+?) ?- (?P<time>(?:(?! - ).)*?20\d\d(?:(?! - ).)*))(?: - (?P<file>.+))?"
)
CLOCK = re.compile(r"(?<= )(\d{1,2})[:_.h]?(\d\d)(?: ?([ap])\.? ?m\.?)?$", re.IGNORECASE)
COLUMN = re.compile(r"(?P<title>.+?) Points Grade(?:\s*<[^>]*?(?:MaxPoints:\s*(?P<points>\d[\d.,]*))[^>]*>)?", re.I)
END = "End-of-Line Indicator"
INDEX = "index.html"  # Lies beside the folders.


def sent_as(part: str, path: PurePosixPath) -> Sent | None:
    if not (found := FOLDER.fullmatch(part)):
        return None
    own = found["file"] or path.name
    return Sent(Sender(BRIGHTSPACE, found["id"], found["name"], stem(own), copy_number(own)), _time(found["time"]))


@cache
def _time(text: str) -> datetime | Unreadable | None:
    """Such as "Sep 24, 2024 926 PM". It is in the language and the zone of whoever downloaded it."""
    text = CLOCK.sub(lambda at: f"{at[1]}:{at[2]}" + (f" {at[3].upper()}M" if at[3] else ""), " ".join(text.split()))
    with suppress(ValueError):
        return datetime.strptime(text, "%b %d, %Y %I:%M %p")
    return parse_times([text])[0]


def is_class_list(header: list[str], rows: list[list[str]]) -> bool:
    titles = set(map(simplify, header))
    has_marks = simplify(END) in titles or any(map(COLUMN.fullmatch, header))
    return "orgdefinedid" in titles or ("username" in titles and has_marks)


def read_class(table: Table) -> ClassList:
    people = []
    for handle, row in _students(table).items():
        username = _bare(table, row, "username")
        handles = [handle, *([f"{NAMED}:{username}"] if username else [])]
        student_id = _bare(table, row, "orgdefinedid") or username
        people.append(Person(student_id, name_in(table, row), cell(row, table.column(*EMAIL_TITLES)), handles))
    return ClassList(people)


def fill_in(table: Table, grades: Grades) -> FilledIn:
    """Other students and assignments are left out, and so are names and addresses, which the import does not take."""
    found = {at: one for at, text in enumerate(table.header) if (one := COLUMN.fullmatch(text))}
    column = column_of(table, {at: one["title"] for at, one in found.items()}, grades.assignment, grades.column)
    possible, remarks = (found[column]["points"] or "").rstrip(".,"), []
    if not (out_of := read_number(possible) if possible else grades.maximum):
        raise CourseError(f"{table.path}: MaxPoints of {table.header[column]} cannot be read, or is 0.")
    if not possible:
        remarks.append(f"The file gives no MaxPoints. Check that the item is out of {out_of:g} in Brightspace.")
    kept = [at for title in ("orgdefinedid", "username") if (at := table.column(title)) is not None]
    rows, pages, above = [[*(table.header[at] for at in [*kept, column]), END]], dict[str, bytes](), []
    for handle, row in _students(table).items():
        if (grade := grades.by_handle.get(handle)) and simplify(row[column]) != "exempt":
            points = grade.points * out_of / grades.maximum
            rows.append([*(cell(row, at) for at in kept), number_like(possible, points), "#"])
            above += [grade.student] if round(points, 2) > out_of else []
            for attempt in [one for one in grade.attempts if one.sender.system == BRIGHTSPACE][-1:]:
                named = next(filter(None, map(FOLDER.fullmatch, PureWindowsPath(attempt.origin).parts)))
                name = named["folder"] + (" - " if named["file"] else "/") + "feedback.html"
                pages[name] = pages.get(name) or grade.team_feedback()
    if above:
        remarks.append(f'Unless the item "Can Exceed", Brightspace gives these {out_of:g}: {", ".join(above)}.')
    files = {"brightspace.csv": csv_bytes(rows), "brightspace-feedback.zip": zipped(pages)}
    return FilledIn(files, out_of, remarks, found[column]["title"])


def _bare(table: Table, row: list[str], title: str) -> str:
    """The export puts # in front, so that a spreadsheet keeps leading zeros."""
    return unrounded(table, cell(row, table.column(title)).removeprefix("#"))


def _students(table: Table) -> dict[str, list[str]]:
    """The number in a folder's name is in no export. So that it never meets one of these, they start with #."""
    end = table.column(simplify(END))
    # Where the rows end in #, one that does not is a note or a sum, unless it has a name.
    rows = [row for row in table.rows if cell(row, end) == "#" or name_in(table, row)] or table.rows
    ids = ((_bare(table, row, "orgdefinedid") or _bare(table, row, "username"), row) for row in rows)
    return {f"{BRIGHTSPACE}:#{name}": row for name, row in ids if name}
