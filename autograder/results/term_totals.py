"""`course totals`: each student's mark for the term."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from autograder.intake.enrolment import Student
from autograder.lms.numbers import number
from autograder.lms.tables import csv_bytes
from autograder.results.lateness import LateDays, Ledger
from autograder.results.notices import some
from autograder.results.totals import GRADED, MISSING, REPAIRED, Submission, Totals, totals_of
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.records import MOODLE
from coursekit.errors import CourseError
from coursekit.notebook.files import write_atomically

NO_ROSTER = "There is no roster, so a mistyped id is another student, and whoever never handed in is not listed."


@dataclass(frozen=True)
class TermMark:
    student: Student
    marks: dict[str, float | None]  # The final marks, in each assignment's own points.
    total: float | None  # In percent. None while a mark is open.
    late_days: LateDays
    notes: list[str]


@dataclass(frozen=True)
class Term:
    assignments: list[str]  # In the order of their due dates.
    weights: dict[str, float]  # Of those that count so far.
    marks: list[TermMark]
    notices: list[str]


def term_of(course: Course, store: Store) -> Term:
    settings = course.settings
    order = sorted(course.assignments, key=lambda name: (name not in settings.due, settings.due.get(name), name))
    every = {name: totals_of(course, store, name) for name in order if store.outlines.get(name)}
    begun = {name: one for name, one in every.items() if any(own.student.has_work for own in one.submissions)}
    if not begun:
        raise CourseError("Nothing is graded yet. Start with `course grade A PATH`.")
    has_roster = bool(store.people.all())
    if not has_roster and any(
        one.sender.system == MOODLE for name in begun for one in store.attempts.all(name).values()
    ):
        raise CourseError(
            "Moodle numbers students anew for each assignment. Give each one's worksheet to `course roster`."
        )
    if unweighted := [name for name in begun if settings.weights and name not in settings.weights]:
        raise CourseError(f"[weights] in course.toml lacks {', '.join(unweighted)}. With 0 it does not count.")
    weights = {
        name: weight for name, one in begun.items() if one.maximum() and (weight := settings.weights.get(name, 1))
    }
    work = {name: {one.student.id: one for one in totals.submissions} for name, totals in begun.items()}
    students = {key: one.student for own in work.values() for key, one in own.items() if not one.student.unmatched}
    ledger, marks = Ledger(settings, store), []
    strangers = {name for name, own in work.items() if any(one.student.unmatched for one in own.values())}
    for key, student in sorted(students.items()):
        own, shares, notes = {name: work[name].get(key) for name in begun}, dict[str, float | None](), []
        for name in weights:
            if (one := own[name]) and one.student.excused:
                notes.append(f"{name}: excused.")
            else:
                shares[name], why = _share(one, begun[name], name in strangers)
                notes += [f"{name}: {why}"] * bool(why)
        total, left_out = weighted_total(shares, weights, settings.total.drop_lowest)
        notes += [f"Left out as lowest: {', '.join(left_out)}."] * bool(left_out)
        finals = {name: one.final() if one else None for name, one in own.items()}
        marks.append(TermMark(student, finals, total, ledger.days_of(key), notes))
    notices = [*[NO_ROSTER] * (not has_roster), *_notices(order, begun, weights, marks)]
    return Term(order, weights, marks, notices)


def _share(one: Submission | None, totals: Totals, has_strangers: bool) -> tuple[float | None, str]:
    """Of the assignment's points; and why there is no mark, if there is none."""
    if not one or one.status == MISSING:
        return (
            (None, "missing, but may be among the unmatched work.") if has_strangers else (0, "missing, counted as 0.")
        )
    if (final := one.final()) is not None:
        return final / totals.maximum(), ""
    return None, "withheld." if one.lateness.withheld else "not fully marked." if one.status in (
        GRADED,
        REPAIRED,
    ) else f"{one.status}."


def weighted_total(
    shares: Mapping[str, float | None], weights: Mapping[str, float], drop_lowest: int
) -> tuple[float | None, list[str]]:
    """In percent, and what was left out. One assignment always stays, and of two equal ones the heavier goes."""
    known = {name: share for name, share in shares.items() if share is not None}
    if not known or len(known) < len(shares):
        return None, []
    ranked = sorted(known, key=lambda name: (round(known[name], 9), -weights[name]))
    cut = min(drop_lowest, len(ranked) - 1)
    total = sum(known[name] * weights[name] for name in ranked[cut:]) / sum(weights[name] for name in ranked[cut:])
    return round(100 * total, 2), ranked[:cut]


def _notices(
    order: list[str], begun: dict[str, Totals], weights: dict[str, float], marks: list[TermMark]
) -> Iterator[str]:
    if later := [name for name in order if name not in begun]:
        yield f"These are totals so far. Nothing is graded yet for: {', '.join(later)}."
    for name, totals in begun.items():
        everyone = [one for one in totals.submissions if not one.student.excused]
        if totals.out_of_date:
            yield f"{name} has changed since it was graded. Run `course grade {name}`."
        if strangers := [one for one in everyone if one.student.unmatched]:
            yield f"{name} has work that is nobody's on the roster: {some(strangers)}. `course match` or `discard` it."
        elif name in weights and (missing := [one for one in everyone if one.status == MISSING]):
            yield f"Missing in {name}, and counted as 0: {some(missing)}. `course adjust` can excuse them."
    if waiting := sum(one.total is None for one in marks):
        yield f"Students without a total yet: {waiting}. Their notes say why, and `course status A` what to do."


def export_totals(course: Course, term: Term) -> Path:
    rows = [["id", *term.assignments, "total", "late_days_used", "late_days_left", "name", "email", "notes"]]
    for one in term.marks:
        days = one.late_days
        figures = [*map(one.marks.get, term.assignments), one.total]
        figures += [None, None] if days.unsettled else [days.granted - days.left, days.left]
        rows.append([one.student.id, *map(number, figures), one.student.name, one.student.email, " ".join(one.notes)])
    write_atomically(path := course.root / "exports" / "totals.csv", csv_bytes(rows, encoding="utf-8-sig"))
    return path
