"""Gradescope's exports: the scores of one assignment or of the whole course, and the submissions."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from autograder.lms.columns import column_of
from autograder.lms.interface import ClassList, Sent
from autograder.lms.numbers import read_number
from autograder.lms.tables import Table, cell, read_table, simplify
from autograder.lms.times import Unreadable, parse_times
from autograder.lms.typed_list import name_in, unrounded
from autograder.store.records import Person, Sender
from autograder.store.term import GRADESCOPE, Score
from coursekit.errors import CourseError

CLASS_LIST = "Gradescope's export of scores"
LIST_PER_ASSIGNMENT = False
MAXIMUM = re.compile(r"(?:(.+) - )?Max Points", re.IGNORECASE)
AUTOGRADER = re.compile(r"\d+: Autograder \(.*")
METADATA = "submission_metadata.yml"
MOST_METADATA_BYTES = 200 * 2**20


def is_class_list(header: list[str], rows: list[list[str]]) -> bool:
    return bool({"sid", "email"} & set(map(simplify, header)) and any(map(MAXIMUM.fullmatch, header)))


def read_class(table: Table) -> ClassList:
    senders = [sender for sender, _ in _students(table)]
    return ClassList([Person(one.id, one.name, one.claimed_id, [one.handle]) for one in senders])


def read_scores(path: Path, assignment: str, column: str | None) -> list[Score]:
    """Those of a table do not tell which part they are for, and say "all"."""
    if path.suffix.lower() in (".yml", ".yaml"):
        return _from_metadata(path, assignment)
    table = read_table(path, is_class_list, "'Email' and 'Max Points'. Give Gradescope's \"Download Grades\" as CSV")
    titles = {at: found[1] for at, text in enumerate(table.header) if (found := MAXIMUM.fullmatch(text))}
    # In the export of a whole course, the assignment's title is that of its scores, and starts its other columns'.
    title = titles[column_of(table, titles, assignment, column)] if all(titles.values()) else ""
    total, maximum, submitted = (
        table.column(simplify(words))
        for words in (title or "Total Score", f"{title} Max Points", f"{title} Submission Time")
    )
    if total is None or submitted is None:
        raise CourseError(f"{path} lacks the scores or their Submission Time. Give the file as it comes.")
    automatic = next((at for at, text in enumerate(table.header) if AUTOGRADER.fullmatch(text)), None)
    rows, scores = list(_students(table)), []
    times = parse_times([_iso(cell(row, submitted)) for _, row in rows])
    for (sender, row), time in zip(rows, times, strict=True):
        status = simplify(cell(row, table.column("status")))
        points, out_of, share = (_points(path, sender, cell(row, at)) for at in (total, maximum, automatic))
        if isinstance(time, Unreadable):
            raise CourseError(f"{path}, {sender.id}: {time.why}")
        missing = status == "missing" or (not status and time is None and points is None)
        points = None if missing or status == "ungraded" else points
        scores.append(Score(sender, "all", out_of or 0, points, missing, time, automatic=share))
    return scores


def _students(table: Table) -> Iterator[tuple[Sender, list[str]]]:
    for row in table.rows:
        sid, email = unrounded(table, cell(row, table.column("sid"))), cell(row, table.column("email"))
        if (sid or email) and sum(map(bool, row)) > 1:
            yield Sender(GRADESCOPE, sid or email, name_in(table, row), email), row


def _points(path: Path, sender: Sender, text: str) -> float | None:
    # Gradescope writes 87.125, and no sign for thousands.
    points = float(text) if re.fullmatch(r"-?\d+\.\d+(E[-+]\d\d)?", text) else read_number(text)
    if text and points is None:
        raise CourseError(f"{path}, {sender.id}: '{text[:40]}' cannot be read as points.")
    return points


def _iso(text: str) -> str:
    """It puts a space before the offset."""
    return re.sub(r"(?<=\d) (?=Z$|[-+]\d\d:?\d\d$)", "", text)


def exported_submissions(files: Mapping[PurePosixPath, Callable[[], bytes]]) -> dict[PurePosixPath, Sent]:
    """Their folders are numbered, and one file beside them tells whose each is. A student's own lies deeper."""
    if not (
        path := min((path for path in files if path.name == METADATA), key=lambda path: len(path.parts), default=None)
    ):
        return {}
    beside = {file: file.relative_to(path.parent).parts[0] for file in files if file.is_relative_to(path.parent)}
    if len(beside) < len(files) or not all(name.startswith("submission_") for name in beside.values()):
        return {}
    with _reading(path):
        sent = {name: _sent(one) for name, one in _submissions(files[path]()).items()}
    return {file: sent[folder] for file, folder in beside.items() if folder in sent}


def _from_metadata(path: Path, assignment: str) -> list[Score]:
    """This alone tells whose marks the autograder left to a person."""
    if path.stat().st_size > MOST_METADATA_BYTES:
        raise CourseError(f"{path} is larger than {MOST_METADATA_BYTES // 2**20} MB.")
    with _reading(path):
        return [score for one in _submissions(path.read_bytes()).values() for score in _scores(path, assignment, one)]


@contextmanager
def _reading(path: PurePath) -> Iterator[None]:
    import yaml  # Slow to import.

    try:
        yield
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise CourseError(f"{path} is not the {METADATA} of Gradescope's export.") from error


def _submissions(data: bytes) -> dict[str, Any]:
    """The base loader makes only texts, lists and tables: it keeps the zeros of an id, and ignores Ruby's tags."""
    import yaml

    return yaml.load(data, getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def _sent(submission: dict[str, Any]) -> Sent:
    senders = [
        Sender(GRADESCOPE, one.get(":sid") or one[":email"], one.get(":name", ""), one.get(":email", ""))
        for one in submission[":submitters"]
    ]
    return Sent(senders[0], datetime.fromisoformat(_iso(submission[":created_at"])), senders * (len(senders) > 1))


def _scores(path: Path, assignment: str, submission: dict[str, Any]) -> Iterator[Score]:
    results, sent = submission.get(":results") or {}, _sent(submission)
    extra = results.get("extra_data") or {}
    if extra.get("assignment", assignment) != assignment:
        raise CourseError(f"{path} holds the scores of {extra['assignment']}, not of {assignment}.")
    points = float(results["score"]) if extra else None
    waiting = ", ".join(extra.get("needs_a_person") or [])
    doubt = f"The autograder left {waiting} to a person." if waiting else "" if extra else "The autograder failed."
    assert isinstance(sent.time, datetime)
    for sender in sent.team or [sent.sender]:
        yield Score(sender, "code", float(extra.get("out_of", 0)), points, False, sent.time, doubt, points)
