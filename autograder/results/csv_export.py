"""Marks as plain CSV: in our own columns, and in those of `nbgrader export`."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path

from autograder.lms.numbers import number
from autograder.lms.tables import csv_bytes
from autograder.results.totals import Totals
from autograder.source.course import Course
from autograder.source.settings import in_zone
from autograder.store.gradebook import first_and_last, path_id
from coursekit.notebook.files import write_atomically

NBGRADER_COLUMNS = [
    *("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email"),
    *("raw_score", "late_submission_penalty", "score", "max_score"),
]


def export_csv(course: Course, totals: Totals, written: bool) -> Path:
    """What is missing, unmarked or withheld stays empty."""
    header = ["id", "name", "email", "status", *(item.name for item in totals.items)]
    rows = [
        [*header, "automatic", "earned", "days_late", "free_late_days", "penalty_percent", "total", "out_of", "notes"]
    ]
    for one in totals.submissions:
        student, late = one.student, one.lateness
        figures = (late.days, late.free_days, late.percent) if one.has_marks else (None, None, None)
        unmarked = [f"Not marked yet: {', '.join(one.unmarked)}."] if one.has_marks and one.unmarked else []
        rows.append(
            [student.id, student.name, student.email, one.status]
            + [number(mark.score) for mark in one.marks]
            + [number(one.earned(written=False)), number(one.earned(written))]
            + (["unknown", "", ""] if late.unknown else [number(figure) for figure in figures])
            + [number(one.final(written)), number(totals.maximum(written)), " ".join(one.notes + unmarked)]
        )
    path = course.root / "exports" / f"{totals.assignment}.csv"
    write_atomically(path, csv_bytes(rows, encoding="utf-8-sig"))  # Without the mark, Excel garbles accents.
    return path


def export_as_nbgrader(course: Course, assignments: Sequence[Totals], students: Collection[str], path: Path) -> None:
    def in_utc(time: datetime | None) -> str:
        return f"{in_zone(time, course.settings.time_zone).astimezone(UTC):%Y-%m-%d %H:%M:%S}" if time else ""

    rows = [NBGRADER_COLUMNS]
    for totals in assignments:
        for one in totals.submissions:
            student, earned, final = one.student, one.earned(), one.final()
            if not students or student.id in students or path_id(student.id) in students:
                penalty = None if earned is None or final is None else earned - final
                times = map(in_utc, [course.settings.due.get(totals.assignment), one.lateness.time])
                names = [student.id, *first_and_last(student.name)[::-1], student.email]
                rows.append(
                    [totals.assignment, *times, *names, *map(number, [earned, penalty, final, totals.maximum()])]
                )
    write_atomically(path, csv_bytes(rows))
