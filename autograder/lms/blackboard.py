"""Blackboard: the names and receipts in its download, and its Grade Center."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import PurePosixPath

from autograder.lms.columns import column_of
from autograder.lms.file_names import copy_number, stem
from autograder.lms.interface import ClassList, FilledIn, Grades, Sent
from autograder.lms.numbers import number_like, read_number
from autograder.lms.tables import Table, cell, csv_bytes, simplify
from autograder.lms.typed_list import EMAIL_TITLES, name_in, unrounded
from autograder.store.records import NAMED, Person, Sender
from autograder.store.term import BLACKBOARD
from coursekit.errors import CourseError

CLASS_LIST = "Blackboard's Grade Center (Work Offline)"
LIST_PER_ASSIGNMENT = False
# The title and the username, either of which may have underscores.
ATTEMPT = re.compile(r"(?P<both>.+?_.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|(?P<receipt>\.txt)|)")
COLUMN = re.compile(r"(?P<title>.+?)\s*\[[^\[\]:]+:[^\d\[\]]*(?P<points>\d[\d.,]*)(?P<shown>[^\[\]]*)\]\s*(\|\s*\d+)")
USERNAME_TITLES = ("username", "benutzername", "nomdutilisateur", "nombredeusuario", "gebruikersnaam", "nomedousuario")
NOT_POINTS = ("percentage", "letter", "completeincomplete", "text")


def sent_as(part: str, path: PurePosixPath) -> Sent | None:
    if not (found := ATTEMPT.fullmatch(part)):
        return None
    try:
        time = datetime.strptime(found["time"], "%Y-%m-%d-%H-%M-%S")
    except ValueError:
        return None
    words, own = found["both"].split("_"), found["file"] or ""
    readings = [("", "_".join(words[start:])) for start in range(1, len(words))]
    return Sent(Sender(BLACKBOARD, words[-1], "", stem(own), copy_number(own), readings=readings), time)


def is_receipt(path: PurePosixPath) -> bool:
    return bool((found := ATTEMPT.fullmatch(path.name)) and found["receipt"])


def with_receipts(
    sent: Mapping[PurePosixPath, Sent], files: Mapping[PurePosixPath, Callable[[], bytes]]
) -> dict[PurePosixPath, Sent]:
    """A receipt tells where the title ends, who the student is, and which files with mangled names are theirs."""
    own = {path: one for path, one in sent.items() if one.sender.system == BLACKBOARD}
    named = {path: found["both"] for path in own for part in path.parts[::-1] if (found := ATTEMPT.fullmatch(part))}
    # Without receipts, the title is what all names start with.
    shared = os.path.commonprefix([*{*named.values()}]).rpartition("_")[0] if len({*named.values()}) > 1 else ""
    users, names, mangled = dict[str, str](), dict[str, str](), {}
    for path in filter(is_receipt, own):
        lines = []
        with suppress(CourseError):
            lines = files[path]().decode("utf-8-sig", "replace").splitlines()
        # Its labels may be translated. The first is "Name: Ann Lee (alee)", and the second gives the title.
        who, title = [line.partition(":")[2].strip() for line in [*lines, "", ""][:2]]
        both, (name, _, user) = named[path], who.removesuffix(")").rpartition("(")
        if both.endswith(f"_{user}"):
            users[both], names[both] = user, name.strip()
        elif both.startswith(f"{title}_"):
            users[both] = both.removeprefix(f"{title}_")
        for listed in (line.partition(":")[2].strip() for line in lines if line.startswith("\t")):
            if (file := path.parent / listed) in files and file not in sent:
                mangled[file] = path
    settled = dict(sent)
    for path, like in [*zip(own, own, strict=True), *mangled.items()]:
        both, old = named[like], own[like].sender
        user = users.get(both) or (both.removeprefix(f"{shared}_") if shared else old.id)
        readings = old.readings if both not in users and len(old.readings) > 1 else []
        sender = Sender(BLACKBOARD, user, names.get(both, ""), old.claimed_id, old.upload, readings=readings)
        settled[path] = Sent(sender, own[like].time)
    return settled


def is_class_list(header: list[str], rows: list[list[str]]) -> bool:
    titles = set(map(simplify, header))
    has_marks = any(map(COLUMN.fullmatch, header))
    return bool(titles & {*USERNAME_TITLES} and (has_marks or {"lastaccess", "availability"} <= titles))


def read_class(table: Table) -> ClassList:
    rows, people = _students(table), []
    ids = {handle: unrounded(table, cell(row, table.column("studentid"))) for handle, row in rows.items()}
    for handle, row in rows.items():
        username = handle.partition(":")[2]
        # A username may be a number, and that someone else's student id.
        handles = [handle, *([] if username in ids.values() else [f"{NAMED}:{username}"])]
        name = name_in(table, row) or " ".join(row[: table.column(*USERNAME_TITLES)][:2][::-1])
        people.append(Person(ids[handle] or username, name, cell(row, table.column(*EMAIL_TITLES)), handles))
    return ClassList(people)


def fill_in(table: Table, grades: Grades) -> FilledIn:
    """Other students and assignments are left out, so that an old file cannot undo newer marks."""
    found = {at: one for at, text in enumerate(table.header) if (one := COLUMN.fullmatch(text))}
    column = column_of(table, {at: one["title"] for at, one in found.items()}, grades.assignment, grades.column)
    possible = found[column]["points"]
    if not (out_of := read_number(possible)) or simplify(found[column]["shown"]) in NOT_POINTS:
        raise CourseError(
            f"{table.path}: {table.header[column]} does not take points. In Blackboard, give it points possible and "
            "the primary display Score, download the Grade Center again, and give that file as it comes."
        )
    titles = [("lastname",), ("firstname",), USERNAME_TITLES, ("studentid",)]
    kept = [at for options in titles if (at := table.column(*options)) is not None]
    rows = [[table.header[at] for at in [*kept, column]]]
    for handle, row in _students(table).items():
        if grade := grades.by_handle.get(handle):
            points = number_like(possible, grade.points * out_of / grades.maximum)
            rows.append([*(cell(row, at) for at in kept), points])
    return FilledIn({"blackboard.csv": csv_bytes(rows, encoding="utf-8-sig")}, out_of, column=found[column]["title"])


def _students(table: Table) -> dict[str, list[str]]:
    users = ((unrounded(table, cell(row, table.column(*USERNAME_TITLES))), row) for row in table.rows)
    return {f"{BLACKBOARD}:{user}": row for user, row in users if user and not user.endswith("_previewuser")}
