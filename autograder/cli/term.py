"""The commands that concern the whole term, and exceptions to its rules."""

from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Option

from autograder.cli.app import AssignmentName, app
from autograder.cli.console import say, show_changes, show_notices, show_students, show_table
from autograder.grading import publishing
from autograder.intake import exceptions, score_lists, team_lists
from autograder.intake.enrolment import class_of
from autograder.lms.numbers import number
from autograder.results.term_totals import export_totals, term_of
from autograder.results.totals import totals_of
from autograder.source.course import find_course
from autograder.store.database import GRADEBOOK
from autograder.store.term import Part, Scores
from autograder.upgrading.opening import open_course
from coursekit.errors import CourseError


class PartName(StrEnum):
    all = "all"
    code = "code"
    written = "written"


@app.command()
def totals() -> None:
    """Write each student's weighted total for the term, with their late days."""
    course = find_course()
    with open_course(course) as store:
        term = term_of(course, store)
    rows = [
        [
            one.student.id[:40],
            *(number(one.marks.get(name)) for name in term.weights),
            number(one.total),
            "?" if one.late_days.unsettled else str(one.late_days.left),
            "\n".join(one.notes),
        ]
        for one in term.marks
    ]
    titles = [f"{name}\n{100 * weight / sum(term.weights.values()):.3g}%" for name, weight in term.weights.items()]
    show_table(["Student", *titles, "Total %", "Late days\nleft", "Notes"], rows)
    say(f"Wrote {export_totals(course, term)}")
    for notice in term.notices:
        say(notice, problem=True)


# Without this, -5 would be taken for an option.
@app.command(context_settings={"ignore_unknown_options": True})
def adjust(
    assignment: AssignmentName,
    student: Annotated[str, Argument(help="An id, or 'everyone'.")],
    amount: Annotated[str, Argument(help="Such as +5 or -10%; 'excused' leaves it out of their total; or 'none'.")],
    reason: Annotated[str, Option(help="The student sees this.")] = "",
) -> None:
    """Adjust a final mark, after the penalty for lateness. It replaces their earlier adjustment."""
    course = find_course()
    with open_course(course) as store:
        before = totals_of(course, store, assignment)
        concerned = exceptions.adjust(store, assignment, student, amount, reason)
        after = totals_of(course, store, assignment)
    was = {one.student.id: one.final() for one in before.submissions}
    for one in (one for one in after.submissions if one.student.id in concerned):
        now = "excused" if one.student.excused else number(one.final()) or "no final mark yet; it applies once there is"
        say(f"{one.student.id}: {number(was[one.student.id]) or 'no mark'} → {now}")


@app.command()
def drop(student: str, undo: Annotated[bool, Option("--undo", help="They are back.")] = False) -> None:
    """Take a student who left the course off all lists. Their work and marks are kept."""
    course = find_course()
    with open_course(course) as store, store.transaction():
        who = exceptions.set_dropped(store, course.assignments, student, undo)
        for name in course.assignments:
            publishing.publish_class(course, store, name)
    say(
        f"{who} is back on the lists." if undo else f"{who} is off the lists. `--undo` brings them back with all marks."
    )


@app.command()
def teams(
    assignment: AssignmentName,
    file: Annotated[Path | None, Argument(help="A CSV with team,id, or the LMS's export of groups.")] = None,
    clear: Annotated[bool, Option("--clear", help="Everyone works alone.")] = False,
) -> None:
    """Say who handed in together. Without a file, list the teams."""
    if file and clear:
        raise CourseError("Give a file, or --clear.")
    course = find_course()
    with open_course(course, writing=bool(file or clear)) as store:
        if file or clear:
            with store.transaction():
                if file:
                    team_lists.import_teams(store, course.assignments, assignment, file)
                else:
                    team_lists.dissolve_teams(store, assignment)
                changes = publishing.publish_class(course, store, assignment)
            show_changes(changes)
        found = [one for one in class_of(store, assignment).values() if one.team]
        graded = totals_of(course, store, assignment) if store.outlines.get(assignment) else None
    rows = [
        [one.team, ", ".join(member.id for member in one.members), Path(at.origin).name if (at := one.counting) else ""]
        for one in sorted(found, key=lambda one: one.team)
    ]
    if rows:
        show_table(["Team", "Members", "Notes"], rows)
    say(f"Teams in {assignment}: {len(rows)}.")
    if graded:
        show_notices(graded)


@app.command()
def scores(
    assignment: AssignmentName,
    source: Annotated[str | None, Argument(metavar="FILE|STUDENT", help="Gradescope's export, or a student.")] = None,
    points: Annotated[str | None, Argument(help="For one student. This goes before any file.")] = None,
    part: Annotated[
        PartName | None, Option(help="What they are for. Default: the part that has their maximum.")
    ] = None,
    column: Annotated[str | None, Option(help="The assignment's title, in the export of a whole course.")] = None,
    undo: Annotated[bool, Option("--undo", help="Take back all scores of this assignment.")] = False,
) -> None:
    """Import scores from Gradescope. The late rule of course.toml applies to them."""
    if bool(source) == undo:
        raise CourseError("Give a file, or a student and points, or --undo.")
    course, which = find_course(), cast(Part | None, part and part.value)
    with open_course(course) as store:
        if not source:
            store.term.scores.add(assignment, "", Scores([], undone=True))
            given = []
        elif points:
            given = [score_lists.set_score(store, assignment, source, points, which)]
        else:
            given = score_lists.import_scores(store, assignment, Path(source), which, column)
        totals = totals_of(course, store, assignment)
    if given:
        senders = [one.sender for one in given]
        show_students(
            totals,
            [one for one in totals.submissions if any(own.sender in senders for own in one.student.scores.values())],
        )
    count = sum(one.points is not None for one in given)
    say(f"Scores recorded for {score_lists.PARTS[given[0].part]}: {count}." if given else "No scores count any more.")
    show_notices(totals)


@app.command()
def next_term(folder: Path) -> None:
    """Make a new course from this one: its assignments, rubrics and rules, a new seed, and no student's data."""
    from autograder.results.next_term import next_term

    course = find_course()
    with open_course(course, writing=False) if (course.root / GRADEBOOK).exists() else nullcontext() as store:
        remarks = next_term(course, store, folder)
    for remark in remarks:
        say(remark, problem=True)
    say(f"Made {folder.resolve()}. Set the due dates in its course.toml, then run `course release` there.")
