"""Records about the whole term. Like all that people do, they are only ever appended."""

import sqlite3
from datetime import datetime
from typing import Literal

from autograder.store.records import Event, Record, Sender
from autograder.store.tables import Log

BLACKBOARD, BRIGHTSPACE, GITHUB, GRADESCOPE = "blackboard", "brightspace", "github", "gradescope"
EVERYONE = ""  # In place of a student's id.
Part = Literal["all", "code", "written"]


class Drop(Event, frozen=True):
    undone: bool = False


class Adjustment(Event, frozen=True):
    """To a final mark. One that changes nothing takes the one before it back."""

    reason: str = ""
    points: float = 0
    percent: float = 0  # Of the mark.
    excused: bool = False  # The assignment does not count for this student.
    attempt: str = ""  # Without a roster, this tells who was meant once one has come.

    def __str__(self) -> str:
        return f"{self.percent:+g}%: {self.reason}" if self.percent else f"{self.points:+g}: {self.reason}"


class Teams(Event, frozen=True):
    members: list[tuple[str, Sender]]  # With the name of their team.


class Score(Record, frozen=True):
    """One student's points for a part of an assignment, as marked on Gradescope."""

    sender: Sender
    part: Part
    out_of: float
    points: float | None = None  # None while it is not graded.
    missing: bool = False
    time: datetime | None = None
    doubt: str = ""  # Why the points are only a lower bound.
    automatic: float | None = None  # The autograder's share of them.


class Scores(Event, frozen=True):
    scores: list[Score]
    by_hand: bool = False
    undone: bool = False  # All before this is taken back.


class CanvasTimes(Event, frozen=True):
    """What Canvas's API said."""

    uploads: dict[int, datetime]  # When each file was last handed in, by its number.
    latest: dict[str, list[int]]  # The files of each account's last hand-in, by handle.


class TermRecords:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.drops = Log(db, "drop", Drop)  # By student, for the whole course.
        self.adjustments = Log(db, "adjustment", Adjustment)  # By student.
        self.teams = Log(db, "teams", Teams)  # By the system that named them.
        self.scores = Log(db, "scores", Scores)
        self.canvas_times = Log(db, "canvas_times", CanvasTimes)
