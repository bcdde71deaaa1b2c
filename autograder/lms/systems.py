"""The systems that the course knows, and telling which one a file is from."""

from pathlib import Path, PurePosixPath

from autograder.lms import canvas, moodle, typed_list
from autograder.lms.interface import Lms
from autograder.lms.tables import Table, read_table
from autograder.store.records import CANVAS, MOODLE, Sender
from coursekit.errors import CourseError

SYSTEMS: dict[str, Lms] = {MOODLE: moodle, CANVAS: canvas}


def lms_sender(path: PurePosixPath) -> Sender | None:
    """The outermost part that an LMS named counts, since students name what lies within."""
    senders = (lms.sender_of(part, path) for part in path.parts for lms in SYSTEMS.values())
    return next(filter(None, senders), None)


def system_of(header: list[str], rows: list[list[str]]) -> str | None:
    return next((name for name, lms in SYSTEMS.items() if lms.is_class_list(header, rows)), None)


def read_class_table(path: Path) -> Table:
    wanted = "a column such as 'id' or 'email'. Give the LMS's export, or id,name,email"
    table = read_table(path, lambda row, below: typed_list.is_header(row) or bool(system_of(row, below)), wanted)
    # Taken for a typed list, a worksheet would lose its times in silence.
    if not system_of(table.header, table.rows) and moodle.resembles_a_worksheet(table):
        raise CourseError(
            f"{path} looks like Moodle's worksheet, but its identifiers, grades or times cannot be found. "
            "Download it again, and give it as it comes."
        )
    return table
