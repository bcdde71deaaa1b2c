"""The systems that the course knows, and telling which one a file is from."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePosixPath

from autograder.lms import blackboard, brightspace, canvas, github, gradescope, moodle, typed_list
from autograder.lms.interface import ClassLists, Lms, Sent
from autograder.lms.tables import Table, read_table
from autograder.store.records import CANVAS, MOODLE, Sender
from autograder.store.term import BLACKBOARD, BRIGHTSPACE, GITHUB, GRADESCOPE
from coursekit.errors import CourseError

SYSTEMS: dict[str, Lms] = {MOODLE: moodle, CANVAS: canvas, BLACKBOARD: blackboard, BRIGHTSPACE: brightspace}
CLASS_LISTS: dict[str, ClassLists] = {**SYSTEMS, GITHUB: github, GRADESCOPE: gradescope}


def lms_sender(path: PurePosixPath) -> Sender | None:
    return sent.sender if (sent := _sent_as(path, SYSTEMS.values())) else None


def read_download(files: Mapping[PurePosixPath, Callable[[], bytes]]) -> dict[PurePosixPath, Sent]:
    """Students name their files, and can make one look like another system's. So the one that fits most goes first."""

    def fit(lms: Lms) -> tuple[int, bool]:
        return sum(bool(_sent_as(path, [lms])) for path in files), lms is blackboard and has_receipts

    if exported := gradescope.exported_submissions(files):
        return exported
    has_receipts = any(map(blackboard.is_receipt, files))
    systems = sorted(SYSTEMS.values(), key=fit, reverse=True)
    return blackboard.with_receipts({path: sent for path in files if (sent := _sent_as(path, systems))}, files)


def _sent_as(path: PurePosixPath, systems: Iterable[Lms]) -> Sent | None:
    """The outermost part that an LMS named counts, since students name what lies within."""
    return next(filter(None, (lms.sent_as(part, path) for part in path.parts for lms in systems)), None)


def system_of(header: list[str], rows: list[list[str]]) -> str | None:
    return next((name for name, lms in CLASS_LISTS.items() if lms.is_class_list(header, rows)), None)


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
