"""Every kind of record that a course keeps. A change here that old data would not pass needs a new format."""

import getpass
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct, field

NAMED, CANVAS, MOODLE = "named", "canvas", "moodle"
EXERCISE: Literal["exercise"] = "exercise"
TRAINED: Literal["trained"] = "trained"
WRITTEN: Literal["written"] = "written"
CHECK_PREFIX = "check_"
# In place of a marker's name, where none was kept.
THROUGH_NBGRADER, FORMAT_1 = "nbgrader", "format 1"


class Record(Struct, frozen=True):
    pass


# The assignment


class Item(Record, frozen=True):
    """Something that earns points."""

    name: str
    kind: Literal["exercise", "trained", "written"]
    points: float
    extra_credit: bool = False
    prompt: str = ""
    joins: list[str] = []

    @property
    def grade_cell(self) -> str:
        return self.name if self.kind == WRITTEN else CHECK_PREFIX + self.name


class Outline(Record, frozen=True):
    """What the class was last graded on."""

    items: list[Item]
    conditions: str = ""  # Only results that were reached under these count.


class ReleasedCell(Record, frozen=True):
    source: str
    id: str = ""
    role: str = ""


class Release(Record, frozen=True):
    """A handout that students may hold."""

    items: list[str]
    cells: list[ReleasedCell]  # The code.
    prose: list[str]  # Fingerprints of the text.
    batch: int = 0  # The last intake before it.
    rules: list[str] = []  # The names of those that it stated.


# The class and its work


class Person(Record, frozen=True):
    id: str
    name: str = ""
    email: str = ""
    handles: list[str] = []  # Such as "canvas:123", "moodle:45" and "named:jdoe".
    folder_names: list[str] = []  # What Moodle may call their folder.


class Sender(Record, frozen=True):
    """Who a file is from, as far as its name tells."""

    system: str
    id: str
    name: str = ""  # As the LMS spells it.
    claimed_id: str = ""  # The name that the student gave the file. Never trusted alone.
    upload: int = 0  # Larger is later.
    late: bool = False
    moodle_folder: str = ""
    readings: list[tuple[str, str]] = []  # Every name and id that the file's name could mean, if there are several.

    @property
    def handle(self) -> str:
        return f"{self.system}:{self.id}"

    @property
    def identity(self) -> str:
        """Moodle numbers groups and participants apart, so there a number alone may be two senders."""
        return f"{self.handle} {self.name}" if self.system == MOODLE else self.handle


class Attempt(Record, frozen=True):
    id: str
    sender: Sender
    origin: str
    batch: int  # The intake at which it became its sender's latest. Larger is later.
    first_batch: int
    files: dict[str, str] = {}  # Digests of the stored copies, by name; "" if not known.
    time: datetime | None = None  # From nbgrader's timestamp.txt.
    unreadable_time: bool = False
    refusal: str = ""  # Why it cannot be graded.
    repairs: list[str] = []
    source: str = ""  # Equal for the same zip, while the same files would be taken from it.


class Finding(Record, frozen=True):
    """What the grader found on one item."""

    credit: float | None  # The share of the points. None if a person must decide.
    message: str = ""  # For the student, so never from the secret cases.
    detail: str = ""  # For staff alone.
    mistake: str = ""
    signature: str = ""  # Equal for wrong answers that do the same, and for the same weights.
    answer: str = ""  # Equal while the student's answer is unchanged.
    basis: str = ""  # Of all else that it depends on. While that is unchanged, the exercise is not run again.
    in_handout: bool = True
    hint: str = ""  # These two are in the message as well.
    line: str = ""
    awaits_diagnosis: bool = False


class Result(Record, frozen=True):
    """Of one attempt. After a fault of the grader's, some or all findings are missing."""

    conditions: str
    findings: dict[str, Finding] = {}
    fault: str = ""
    trained_figure: float | None = None
    suspicious: bool = False
    repairs: list[str] = []
    departures: list[str] = []
    copy_basis: str = ""  # Of all that the markers' copy depends on. While that is unchanged, it is not made again.


class Entry(Record, frozen=True):
    """What nbgrader's tables hold on one item of one student."""

    automatic: float | None = None
    manual: float | None = None
    bonus: float | None = None  # formgrader's "extra credit" box.
    needs_marking: bool = False
    comment: str = ""


class Published(Record, frozen=True):
    """What was last put into nbgrader's tables for a student. Whatever differs there now, a marker entered."""

    student: str
    attempt: str
    conditions: str
    entries: dict[str, Entry]
    answers: dict[str, str]


Side = list[tuple[str, bool]]  # Stretches of an answer, and whether the other has them too.


class Pair(Record, frozen=True):
    """Of hand-ins with similar answers."""

    first: str
    second: str
    score: float
    items: list[str]
    answers: dict[str, tuple[Side, Side]]  # Only of the pairs that are most alike.


# What people did. These are only ever appended, and the latest counts.


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # In a container, a user may have no name.
        return ""


class Event(Record, frozen=True, kw_only=True):
    who: str = field(default_factory=_user)
    when: datetime = field(default_factory=lambda: datetime.now(UTC))


class Match(Event, frozen=True):
    student: str


class Discard(Event, frozen=True):
    undone: bool = False


class HandInTime(Event, frozen=True):
    """A time without an offset is kept so, and read in whatever zone the course file names by then."""

    time: datetime | None = None
    on_time: bool = False  # Staff say so, and give no time.
    unreadable: str = ""
    participant: str = ""  # The handle, if a worksheet gave it.
    student: str = ""  # If it was given before there was an attempt.


class GivenMark(Event, frozen=True):
    item: str
    points: float | None = None  # None leaves it to the grader.
    out_of: float = 0
    bonus: float | None = None
    excused: bool = False
    reason: str = ""
    ticked: list[str] = []  # Rubric items. With any, the points follow the rubric, and those above are a note.
    adjustment: float = 0  # Added to the items' points.
    in_doubt: bool = False  # A person marks it again, as when two copies of the course disagree.


class RubricEdit(Event, frozen=True):
    """One item of a question's rubric, as it is from now on."""

    id: str
    points: float
    out_of: float
    for_marker: str
    for_student: str
    removed: bool = False
    from_solution: bool = False  # This edit was read from there.
    is_expected: bool = False  # The item began there, so a student who misses it is told.
    dispute: str = ""  # What another copy of the course made of it.


class Comment(Event, frozen=True):
    item: str
    text: str


class Change(Event, frozen=True):
    cause: str
    details: list[str]


class LmsFile(Event, frozen=True):
    """An imported class list, kept for the export."""

    name: str  # Of the stored copy.
    system: str
    assignment: str = ""  # If the TA said which it is for.
    handles: list[str] = []
    times: dict[str, datetime] = {}  # Of handing in, by handle.
    unreadable_times: dict[str, str] = {}


class Export(Event, frozen=True):
    file: str  # The name of the LmsFile that was filled in.
    column: str = ""
