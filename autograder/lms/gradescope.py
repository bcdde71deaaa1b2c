"""Gradescope's exports of scores: of one assignment, of the whole course, and beside the exported submissions."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from autograder.lms.columns import column_of
from autograder.lms.interface import ClassList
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
    points = float(text) if re.fullmatch(r"-?\d+\.\d+", text) else read_number(text)
    if text and points is None:
        raise CourseError(f"{path}, {sender.id}: '{text[:40]}' cannot be read as points.")
    return points


def _iso(text: str) -> str:
    """It puts a space before the offset."""
    return re.sub(r"(?<=\d) (?=Z$|[-+]\d\d:?\d\d$)", "", text)


def _from_metadata(path: Path, assignment: str) -> list[Score]:
    """This alone tells whose marks the autograder left to a person."""
    import yaml  # Slow to import.

    try:
        if path.stat().st_size > MOST_METADATA_BYTES:
            raise CourseError(f"{path} is larger than {MOST_METADATA_BYTES // 2**20} MB.")
        # The base loader makes only texts, lists and tables: it keeps the zeros of an id, and ignores Ruby's tags.
        submissions = yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return [score for one in submissions.values() for score in _of_submission(path, assignment, one)]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise CourseError(f"{path} is not the submission_metadata.yml of Gradescope's export.") from error


def _of_submission(path: Path, assignment: str, submission: dict[str, Any]) -> Iterator[Score]:
    results = submission.get(":results") or {}
    extra, time = results.get("extra_data") or {}, datetime.fromisoformat(_iso(submission[":created_at"]))
    if extra.get("assignment", assignment) != assignment:
        raise CourseError(f"{path} holds the scores of {extra['assignment']}, not of {assignment}.")
    points = float(results["score"]) if extra else None
    waiting = ", ".join(extra.get("needs_a_person") or [])
    doubt = f"The autograder left {waiting} to a person." if waiting else "" if extra else "The autograder failed."
    for one in submission[":submitters"]:
        sender = Sender(GRADESCOPE, one.get(":sid") or one[":email"], one.get(":name", ""), one.get(":email", ""))
        yield Score(sender, "code", float(extra.get("out_of", 0)), points, False, time, doubt, points)
