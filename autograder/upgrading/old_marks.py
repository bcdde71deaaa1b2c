"""Format 1's results, and what markers gave, which lay in nbgrader's tables alone."""

import re
from itertools import pairwise

from autograder.intake.enrolment import class_of
from autograder.store.database import Store
from autograder.store.format_1 import Format1, OldAssessment, OldFinding
from autograder.store.gradebook import Gradebook, autograded_path
from autograder.store.records import (
    CHECK_PREFIX,
    EXERCISE,
    FORMAT_1,
    WRITTEN,
    Change,
    Comment,
    Entry,
    Finding,
    GivenMark,
    Item,
    Published,
    Result,
)
from coursekit.notebook.saved import fingerprint

CONDITIONS = "format 1"
WHO = FORMAT_1
Scores = dict[str, float | None]


def take_marks(store: Store, assignment: str, old: Format1) -> dict[str, tuple[str, Scores]]:
    """Returns, for each attempt with usable marks, whose they were and what format 1 made of them."""
    book, points, former = Gradebook(store, assignment), {item.name: item.points for item in old.items}, {}
    before = _attempts_before(store, assignment)
    for attempt, given in old.set_aside.items():
        _take_set_aside(store, assignment, attempt, given, points)
    for student, assessment in old.assessments.items():
        attempt, row = assessment.attempt, book.row_of(student)
        result = _result(assessment, old.items)
        store.results.put(assignment, attempt, result)
        for change in old.changes.get(student, []):
            store.changes.add(assignment, attempt, Change(change.cause, change.details, who=WHO, when=change.when))
        if not row:
            continue
        entries = book.entries(row, old.items)
        for item in (item for item in old.items if item.name in entries):
            _take_entry(store, assignment, old, student, item, entries[item.name], before.get(attempt))
        _take_dropped(store, assignment, old, attempt, row)
        answers = {name: finding.answer for name, finding in result.findings.items()}
        store.published.put(assignment, row, Published(student, attempt, CONDITIONS, entries, answers))
        if (
            (copy := autograded_path(store.root, assignment, student)).exists()
            and store.files.has_attempts
            and not store.is_copy
        ):
            store.files.keep(store.files.marking_copy(assignment, attempt), copy.read_bytes())
        if assessment.usable:
            former[attempt] = (
                student,
                {one.name: _score(one, entries.get(one.name, Entry()), assessment) for one in old.items},
            )
    return former


def _result(old: OldAssessment, items: list[Item]) -> Result:
    kinds = {item.name: item.kind for item in items}
    findings = {name: _finding(one, kinds.get(name, EXERCISE), old.points[name]) for name, one in old.findings.items()}
    findings = findings if old.usable else {}
    return Result(CONDITIONS, findings, old.fault, old.trained_figure, old.suspicious, old.repairs, old.departures)


def _finding(old: OldFinding, kind: str, points: float) -> Finding:
    credit = None if old.score is None else old.score / points if points else float(old.message == "Correct.")
    if kind != EXERCISE:
        answer = "none" if old.score == 0 and not old.signature else old.signature
        return Finding(
            credit, old.message, signature=old.signature * (kind != WRITTEN), answer=answer.replace(fingerprint(""), "")
        )
    # Its messages quote the secret cases. Hints are the course's own words.
    is_safe = re.fullmatch(r"Correct\.|Fix [\w`, ]+ first: [a-z .]+|Not written yet: [\w` ]+\.", old.message)
    hint = f"\nHint: {old.message.rpartition('Hint: ')[2]}" if old.mistake else ""
    message = old.message if is_safe else f"This is not right yet. `check` in your notebook shows why.{hint}"
    return Finding(credit, message, old.message, old.mistake, old.signature)


def _take_entry(
    store: Store, assignment: str, old: Format1, student: str, item: Item, entry: Entry, before: str | None
) -> None:
    attempt: str | None = old.assessments[student].attempt
    if attempt and entry.comment:
        store.comments.add(assignment, attempt, Comment(item.name, entry.comment, who=WHO))
    if entry.manual is None and entry.bonus is None:
        return
    points = None if entry.manual is None else min(entry.manual, item.points)
    given = GivenMark(
        item.name, points, item.points, entry.bonus, False, old.reasons.get(student, {}).get(item.name, ""), who=WHO
    )
    if points is not None and (entry.needs_marking or _is_for_another_answer(old, student, item, points)):
        attempt = before  # If that is gone, the mark is in the backup alone.
    if attempt:
        store.marks.add(assignment, attempt, given)


def _is_for_another_answer(old: Format1, student: str, item: Item, points: float) -> bool:
    """Whether an override outlived its attempt, and the grader then found something else. Its log tells."""
    for change in reversed(old.changes.get(student, [])):
        for detail in (text for text in change.details if text.startswith(f"{item.name}: ")):
            if change.cause.startswith("override: ") or "counts again" in detail:
                return False
            if change.cause == "another attempt counts" and " stays; " in detail:
                return (
                    f"the override of {round(points, 2):g} stays" in detail
                )  # Otherwise a marker has changed it since.
    return False


def _attempts_before(store: Store, assignment: str) -> dict[str, str]:
    """For each attempt, the one that its student's marks came from."""
    histories = [
        [one.id for one in student.history if not one.refusal] for student in class_of(store, assignment, True).values()
    ]
    return {later: earlier for ids in histories for earlier, later in pairwise(ids)}


def _take_set_aside(
    store: Store, assignment: str, attempt: str, given: dict[str, tuple[float, str]], points: dict[str, float]
) -> None:
    """Marks for an attempt that had stopped counting, as shares."""
    for name, (share, comment) in given.items():
        out_of = points.get(name) or 1
        store.marks.add(assignment, attempt, GivenMark(name, min(share, 1) * out_of, out_of, who=WHO))
        if comment:
            store.comments.add(assignment, attempt, Comment(name, comment, who=WHO))


def _take_dropped(store: Store, assignment: str, old: Format1, attempt: str, row: str) -> None:
    """Markers' work on cells that the assignment no longer has, in case they return."""
    for cell, kept in old.dropped.items():
        kind, _, name = cell.partition(":")
        name, values = name.removeprefix(CHECK_PREFIX), kept.rows.get(row, [])
        if any(item.name == name for item in old.items) or all(value is None for value in values):
            continue
        if kind == "SolutionCell":
            store.comments.add(assignment, attempt, Comment(name, values[0], who=WHO))
        else:
            store.marks.add(
                assignment, attempt, GivenMark(name, values[0], (kept.points or [0])[0], values[1], who=WHO)
            )


def _score(item: Item, entry: Entry, assessment: OldAssessment) -> float | None:
    if entry.manual is not None:
        return None if entry.needs_marking else round(min(entry.manual, item.points) + (entry.bonus or 0), 2)
    finding = assessment.findings.get(item.name)
    return None if not finding or finding.score is None else round(finding.score + (entry.bonus or 0), 2)
