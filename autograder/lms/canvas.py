"""Canvas: the names in its download, its gradebook export, and feedback for "Re-upload submissions"."""

import re
from pathlib import PurePosixPath, PureWindowsPath

from autograder.lms.columns import column_of
from autograder.lms.feedback_files import as_notebook, zipped
from autograder.lms.file_names import stem
from autograder.lms.interface import ClassList, FilledIn, Grades, Sent
from autograder.lms.numbers import number_like, read_number
from autograder.lms.tables import Table, cell, csv_bytes, simplify
from autograder.lms.typed_list import name_in
from autograder.store.records import CANVAS, NAMED, Person, Sender
from coursekit.errors import CourseError

CLASS_LIST = "Canvas's gradebook export"
LIST_PER_ASSIGNMENT = False
ANONYMOUS = re.compile(r"(?P<late>LATE_)?anon_(?P<id>[A-Za-z0-9]+)_(?:(?P<upload>\d+)_)?(?P<file>.+)")
# What follows the name of the student or group, which has no capitals but may have digits and underscores.
AFTER_NAME = re.compile(r"_(?P<late>LATE_)?(?P<id>[1-9]\d*)_(?:(?P<upload>[1-9]\d*)_(?P<file>.+)|(?:text|link)\.html)")
LARGEST_TEAM_NUMBER = 99
ASSIGNMENT_TITLE = re.compile(r"(.+?)\s*\(\d+\)")
# In the order that Canvas's import needs.
IDENTITY_TITLES = ("student", "lastname", "firstname", "id", "sisuserid", "sisloginid", "integrationid", "rootaccount")
EXCUSED = "EX"


def sent_as(part: str, path: PurePosixPath) -> Sent | None:
    if found := ANONYMOUS.fullmatch(part):
        return Sent(_sender("", found, []))
    ends = range(len(re.split("[A-Z]", part)[0]))
    readings = [(part[:end], found) for end in ends if (found := AFTER_NAME.fullmatch(part, end))]
    # In "team_1_103_9003_x" the user is 103, and in "doe_103_9003_1_x" too. The roster has the last word.
    likely = [(name, found) for name, found in readings if found["late"] or int(found["id"]) > LARGEST_TEAM_NUMBER]
    if not likely and (not readings or readings[0][0].isdigit()):  # Such as a date.
        return None
    name, found = (likely or readings)[0]
    return Sent(_sender(name, found, [(name, other["id"]) for name, other in readings] if len(readings) > 1 else []))


def _sender(name: str, found: re.Match[str], readings: list[tuple[str, str]]) -> Sender:
    claimed = re.sub(r"-\d+$", "", stem(found["file"] or ""))
    return Sender(CANVAS, found["id"], name, claimed, int(found["upload"] or 0), bool(found["late"]), readings=readings)


def is_class_list(header: list[str], rows: list[list[str]]) -> bool:
    titles = set(map(simplify, header))
    from_canvas = titles & {"sisloginid", "sisuserid"} or any(map(ASSIGNMENT_TITLE.fullmatch, header))
    return bool(titles & {"student", "lastname"} and {"id", "section"} <= titles and from_canvas)


def read_class(table: Table) -> ClassList:
    people = []
    for row in _students(table).values():
        canvas_id, student_id, login = (cell(row, table.column(title)) for title in ("id", "sisuserid", "sisloginid"))
        handles = [f"{CANVAS}:{canvas_id}", *([f"{NAMED}:{login}"] if login else [])]
        people.append(Person(student_id or canvas_id, name_in(table, row), login if "@" in login else "", handles))
    return ClassList(people)


def fill_in(table: Table, grades: Grades) -> FilledIn:
    """Canvas takes every cell for a change, even an empty one. So other students and assignments are left out."""
    titles = {at: found[1] for at, text in enumerate(table.header) if (found := ASSIGNMENT_TITLE.fullmatch(text))}
    column = column_of(table, titles, grades.assignment, grades.column)
    above = [row for row in table.rows if not cell(row, table.column("id"))]  # The rows about posting and points.
    possible = next((row[column] for row in above if "pointspossible" in map(simplify, row)), "")
    if not (out_of := read_number(possible)):
        raise CourseError(
            f"{table.path}: Points Possible of {table.header[column]} is '{possible}', so the marks cannot be scaled. "
            "Set the assignment's points in Canvas, export its gradebook again, and give that file as it comes."
        )
    rows = [table.header, *above]
    for handle, row in _students(table).items():
        if grade := grades.by_handle.get(handle):
            points = number_like(possible, grade.points * out_of / grades.maximum, table.delimiter == ";")
            rows.append([*row[:column], EXCUSED if row[column].upper() == EXCUSED else points, *row[column + 1 :]])
    kept = [at for title in (*IDENTITY_TITLES, "section") if (at := table.column(title)) is not None]
    sheet = csv_bytes([[row[at] for at in [*kept, column]] for row in rows], table.delimiter)
    files = {"canvas.csv": sheet, "canvas-feedback.zip": zipped(_feedback_files(grades))}
    return FilledIn(files, out_of, column=table.header[column])


def _students(table: Table) -> dict[str, list[str]]:
    rows = [row for row in table.rows if simplify(name_in(table, row)) not in ("studenttest", "teststudent")]
    return {f"{CANVAS}:{canvas_id}": row for row in rows if (canvas_id := cell(row, table.column("id")))}


def _feedback_files(grades: Grades) -> dict[str, bytes]:
    """Canvas gives each the name of the student's own file, so each is of that file's kind. A group shares one."""
    files = {}
    for grade in grades.by_handle.values():
        for attempt in [one for one in grade.attempts if one.sender.system == CANVAS and one.sender.upload][-1:]:
            own = PureWindowsPath(attempt.origin).name  # It takes either kind of slash.
            ending = found[0] if (found := re.search(r"\.ipynb(\.\w+)?$", own, re.IGNORECASE)) else ".zip"
            if (name := f"{_prefix(attempt.sender, own, grades)}_feedback{ending}") not in files:
                page = grade.team_feedback()
                files[name] = zipped({"feedback.html": page}) if ending == ".zip" else as_notebook(page)
    return files


def _prefix(sender: Sender, file: str, grades: Grades) -> str:
    """Canvas takes the first two numbers between underscores for the user and the file, even the 1 of "team_1"."""
    if ANONYMOUS.fullmatch(file):
        return f"anon_{sender.id}_{sender.upload}"
    name, user, upload = sender.name, sender.id, str(sender.upload)
    for other, number in sender.readings if sender.handle not in grades.by_handle else []:
        if f"{CANVAS}:{number}" in grades.by_handle and (found := AFTER_NAME.fullmatch(file, len(other))):
            name, user, upload = other, number, found["upload"]
    without_numbers = re.sub(r"^(?=\d)", "n", re.sub(r"_(?=\d)", "", name))
    return f"{without_numbers}_{user}_{upload}"
