"""Reading what release 0.1.0 stored. It kept JSON of fifteen kinds in one table, and marks by student."""

from datetime import datetime
from typing import Any, TypeVar

import msgspec

from autograder.store.database import Store
from autograder.store.files import digest
from autograder.store.records import Attempt, Item, Person, Record, ReleasedCell, Sender
from coursekit.errors import CourseError

Kind = TypeVar("Kind")


class OldAttempt(Record, frozen=True):
    id: str
    sender: Sender
    origin: str
    batch: int
    time: datetime | None
    refusal: str
    has_weights: bool
    repairs: list[str]


class OldFinding(Record, frozen=True):
    score: float | None
    message: str
    mistake: str
    signature: str


class OldAssessment(Record, frozen=True):
    attempt: str
    conditions: str
    findings: dict[str, OldFinding]
    fault: str
    trained_figure: float | None
    suspicious: bool
    repairs: list[str]
    departures: list[str]
    points: dict[str, float]
    usable: bool


class OldTime(Record, frozen=True):
    time: datetime
    batch: int  # The last intake before it was given.


class OldChange(Record, frozen=True):
    when: datetime
    cause: str
    details: list[str]


class DroppedCell(Record, frozen=True):
    rows: dict[str, list[Any]]  # A manual score and a bonus, or a comment.
    points: list[float] | None


class Format1:
    """One assignment's records, and those of the whole course."""

    def __init__(self, store: Store, assignment: str = "") -> None:
        self._store, self._assignment = store, assignment
        self.people = self._read("person", Person, "")
        self.lms_files = self._read("lms_files", list[str], "")  # By system, newest first.
        self.worksheet_times = self._read("time", OldTime, "")  # By handle.
        self.items = self._read("outline", list[Item]).get("", [])
        self.canvas_column = self._read("canvas column", str).get("")
        self.matches = self._read("match", str)  # By handle.
        self.discarded = self._read("discarded", list[str])  # By attempt.
        self.set_aside = self._read("set aside", dict[str, tuple[float, str]])  # By attempt: shares and comments.
        self.dropped = self._read("retired", DroppedCell)  # By "GradeCell:name" or "SolutionCell:name".
        # By student:
        self.assessments = self._read("assessment", OldAssessment)
        self.times = self._read("time", OldTime)
        self.reasons = self._read("reasons", dict[str, str])
        self.changes = self._read("changes", list[OldChange])

    def assignments(self) -> list[str]:
        query = "SELECT DISTINCT assignment FROM course_record WHERE assignment != '' ORDER BY 1"
        return [name for (name,) in self._store.db.execute(query)]

    def attempts(self) -> list[Attempt]:
        found = []
        for old in self._read("attempt", OldAttempt).values():
            names = [f"{self._assignment}.ipynb", *[f"{self._assignment}_weights.npz"] * old.has_weights]
            folder = self._store.files.attempt_folder(self._assignment, old.id)
            files = {name: digest((folder / name).read_bytes()) if (folder / name).is_file() else "" for name in names}
            files = {} if old.refusal else files
            found.append(
                Attempt(
                    old.id,
                    old.sender,
                    old.origin,
                    old.batch,
                    old.batch,
                    files,
                    old.time,
                    False,
                    old.refusal,
                    old.repairs,
                )
            )
        return found

    def released_code(self) -> list[list[ReleasedCell]]:
        paths = sorted(self._store.files.folder.glob(f"releases/{self._assignment}/*.json"))
        return [_decode(path.read_bytes(), list[ReleasedCell], str(path)) for path in paths]

    def remove(self) -> None:
        self._store.db.execute("DELETE FROM course_record WHERE kind != 'format'")

    def _read(self, kind: str, form: type[Kind], assignment: str | None = None) -> dict[str, Kind]:
        query = "SELECT name, data FROM course_record WHERE kind = ? AND assignment = ? ORDER BY name"
        rows = self._store.db.execute(query, (kind, self._assignment if assignment is None else assignment))
        return {name: _decode(data, form, f"gradebook.db, {kind} '{name}'") for name, data in rows}


def _decode(data: str | bytes, form: type[Kind], where: str) -> Kind:
    try:
        return msgspec.json.decode(data, type=form)
    except msgspec.MsgspecError as error:
        raise CourseError(f"{where} is damaged: {error}. The course was not upgraded.") from error
