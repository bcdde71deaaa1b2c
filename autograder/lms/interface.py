"""What the course needs of a learning management system."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath
from typing import Protocol

from autograder.lms.tables import Table
from autograder.lms.times import Unreadable
from autograder.store.records import Attempt, Person, Sender


@dataclass(frozen=True)
class Sent:
    """What the name of a file in a download tells."""

    sender: Sender
    time: datetime | Unreadable | None = None
    team: list[Sender] = field(default_factory=list)  # All who handed it in, if they are several.


@dataclass(frozen=True)
class ClassList:
    people: list[Person]
    times: dict[str, datetime] = field(default_factory=dict)  # Of handing in, by handle.
    unreadable_times: dict[str, str] = field(default_factory=dict)  # Why, by handle.
    teams: dict[str, str] = field(default_factory=dict)  # By handle.


@dataclass(frozen=True)
class Grade:
    student: str
    name: str
    points: float
    in_team: bool
    attempts: list[Attempt]  # Those that could be graded, earliest first. Empty if the marks were made elsewhere.
    feedback: Callable[[], bytes]
    team_feedback: Callable[[], bytes]  # For where teammates see it: without what is this student's own.


@dataclass(frozen=True)
class Grades:
    assignment: str
    maximum: float
    by_handle: dict[str, Grade]  # Final marks alone.
    column: str | None  # Its title in the LMS, if that is another.
    exported_before: bool  # Into this very file.


@dataclass(frozen=True)
class FilledIn:
    files: dict[str, bytes]  # By the ending of their names.
    out_of: float
    remarks: list[str] = field(default_factory=list)
    column: str = ""


class ClassLists(Protocol):
    """A system that lists a class."""

    CLASS_LIST: str  # What a TA downloads, in words.
    LIST_PER_ASSIGNMENT: bool

    def is_class_list(self, header: list[str], rows: list[list[str]]) -> bool: ...

    def read_class(self, table: Table) -> ClassList: ...


class Lms(ClassLists, Protocol):
    """One that also collects work, and takes marks back."""

    def sent_as(self, part: str, path: PurePosixPath) -> Sent | None:
        """If this part of a path in a download is named as the system names them."""

    def fill_in(self, table: Table, grades: Grades) -> FilledIn:
        """Uploading the result must change nothing for a student without a grade."""
