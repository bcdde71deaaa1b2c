"""One page for staff: how the class did, and what needs a look."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from autograder.grading.marks import Mark
from autograder.results.notices import notices
from autograder.results.pages import render_text
from autograder.results.similar_pairs import similar_pairs
from autograder.results.totals import Submission, Totals
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.records import EXERCISE, TRAINED, Change
from coursekit.notebook.files import write_atomically

BANDS = 10


@dataclass(frozen=True)
class Group:
    item: str
    description: str
    students: list[str]


def write_report(course: Course, store: Store, totals: Totals) -> Path:
    graded = [submission for submission in totals.hand_ins() if submission.result]
    marked = [one for one in totals.submissions if one.has_marks and not one.student.excused]
    # Until every written answer is marked, totals would compare unlike things.
    complete = all(submission.earned() is not None for submission in marked) or not graded
    figures = [total for submission in marked if (total := submission.final(complete)) is not None]
    page = render_text(
        "report.html.j2",
        title=course.settings.title,
        totals=totals,
        notices=notices(totals),
        statuses=Counter(submission.status for submission in totals.submissions),
        complete=complete,
        figures=figures,
        median=figures and statistics.median(figures),
        bands=_bands(figures, totals.maximum(complete)),
        rates=[_rate([submission.marks[place] for submission in graded]) for place in range(len(totals.items))],
        mistakes=_groups(graded, EXERCISE, "mistake", 1),
        diagnoses=_groups(graded, EXERCISE, "hint", 1),
        clusters=_groups(graded, EXERCISE, "signature", 2),
        shared_weights=_groups(graded, TRAINED, "signature", 2),
        suspicious=[submission for submission in graded if submission.result and submission.result.suspicious],
        similar=similar_pairs(course, store, totals.assignment, graded),
        changes=_changes(store, totals),
    )
    path = course.root / "reports" / f"{totals.assignment}.html"
    write_atomically(path, page.encode())
    return path


def _changes(store: Store, totals: Totals) -> dict[str, list[Change]]:
    logs = store.changes.all(totals.assignment)
    own = {one.student.id: [logs.get(attempt.id, []) for attempt in one.student.history] for one in totals.submissions}
    return {name: sorted(chain(*found), key=lambda change: change.when) for name, found in own.items() if any(found)}


def _bands(figures: list[float], maximum: float) -> list[tuple[str, int]]:
    width = (maximum or 1) / BANDS
    counts = Counter(min(BANDS - 1, int(total / width)) for total in figures)
    labels = [f"{band * width:g} to under {(band + 1) * width:g}" for band in range(BANDS - 1)]
    return [(label, counts[band]) for band, label in enumerate([*labels, f"{(BANDS - 1) * width:g} or more"])]


def _rate(marks: list[Mark]) -> dict[str, float] | None:
    scores = [(mark.score, mark.item.points) for mark in marks if mark.score is not None]
    if not scores:
        return None
    passed = statistics.mean(score >= points for score, points in scores)
    return {"percent": 100 * passed, "mean": statistics.mean(score for score, _ in scores), "marked": len(scores)}


def _groups(graded: list[Submission], kind: str, shared: str, smallest: int) -> list[Group]:
    """Students whose findings on an item have the same `shared` field, largest group first."""
    members: dict[tuple[str, str], list[str]] = defaultdict(list)
    examples = {}
    for submission in graded:
        for mark in submission.marks:
            finding, is_hint = mark.finding, shared == "hint"
            if mark.item.kind == kind and (value := getattr(finding, shared)) and not (is_hint and finding.mistake):
                members[mark.item.name, value].append(submission.student.id)
                examples[mark.item.name, value] = (
                    value if is_hint else finding.mistake or finding.detail or finding.message
                )
    groups = [Group(group[0], examples[group], ids) for group, ids in members.items() if len(ids) >= smallest]
    return sorted(groups, key=lambda group: -len(group.students))
