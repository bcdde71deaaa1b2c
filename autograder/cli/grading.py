"""The commands that take work in and grade it."""

import json
import os
import sys
from contextlib import ExitStack, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from autograder.cli.app import AssignmentName, app
from autograder.cli.console import say, show_changes, show_notices, show_students
from autograder.grading import publishing
from autograder.grading import run as grading_run
from autograder.grading.marks import Mark
from autograder.grading.run import Options, Summary
from autograder.intake import corrections
from autograder.intake.class_lists import import_class_list, not_listed
from autograder.intake.enrolment import dropped_students
from autograder.intake.roster import Roster
from autograder.intake.uploads import NBGRADER_FOLDER, find_uploads, nbgrader_uploads
from autograder.lms import canvas_api
from autograder.results.lateness import lateness_of_class
from autograder.results.totals import FAILED, NOT_RUN, Submission, Totals, totals_of
from autograder.source.course import find_course
from autograder.upgrading.opening import open_course
from coursekit.errors import CourseError


@app.command()
def roster(file: Path) -> None:
    """Import the class list: an LMS's gradebook, Moodle's worksheet, or a CSV with id,name,email."""
    course = find_course()
    with open_course(course) as store:
        found, new = import_class_list(store, course.assignments, file)
        say(f"Read {len(found.people)} students; {new} of them are new to the roster.")
        if absent := not_listed(store, found):
            say(f"Not in this file: {', '.join(absent)}. If they have left the course: `course drop STUDENT`.")
        for name in course.assignments:
            show_changes(publishing.publish_class(course, store, name))
    for why in found.unreadable_times.values():
        say(f"{file}: {why} That student's mark is withheld until `course times` gives it.", problem=True)


@app.command()
def grade(
    assignment: AssignmentName,
    paths: Annotated[list[Path] | None, Argument(help="Zips, notebooks, folders, or an LMS's download.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print only the marks, as JSON.")] = False,
    unconfined: Annotated[bool, Option("--unconfined", help="Run student code with all of your rights.")] = False,
    jobs: Annotated[int | None, Option(min=1, help="Submissions at once. Default: one per core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    force: Annotated[bool, Option("--force", help="Grade again even if nothing has changed.")] = False,
    hints: Annotated[bool, Option(help="Once the marks are stored, find out why each wrong answer is wrong.")] = True,
) -> None:
    """Grade new work, and all earlier work whose marks are out of date. Without a path, reads submitted/."""
    course, skipped = find_course(), list[str]()
    submitted = nbgrader_uploads(course.root / NBGRADER_FOLDER, assignment)
    terminal = sys.stdout

    @cache
    def work_of(run: Summary) -> tuple[Totals, list[Submission]]:
        totals = totals_of(course, store, assignment)
        sent = {
            attempt.id
            for one in totals.submissions
            if one.student.id in run.senders
            for attempt in one.student.attempts
        }
        return totals, [
            one for one in totals.submissions if any(not paths or at.id in sent for at in one.student.attempts)
        ]

    def show_marks(run: Summary) -> None:
        if not as_json and work_of(run)[1]:  # JSON waits for the hints.
            with redirect_stdout(terminal):
                show_students(*work_of(run))
                say(f"Graded {run.graded} now. Unchanged work was not run again.")
            terminal.flush()

    with open_course(course) as store, redirect_stdout(sys.stderr), ExitStack() as stack:
        if paths and not scheduler:
            from autograder.sandbox.launcher import warming_up

            stack.enter_context(warming_up(course, assignment, not unconfined))
        uploads = find_uploads(course, assignment, paths, skipped) if paths else submitted
        options = Options(not unconfined, jobs, scheduler, force, hints, show_marks)
        totals, shown = work_of(run := grading_run.grade(course, store, assignment, uploads, options))
        dropped = dropped_students(store, Roster(store))
    if dropped:
        say(f"Left out, since they dropped the course: {', '.join(sorted(dropped))}.", problem=True)
    for path in skipped:
        say(f"Skipped {path}: it is not a student's zip or notebook.", problem=True)
    if not shown:
        raise CourseError("There is no work to grade. Name zips, notebooks, a folder of them or an LMS's download.")
    if as_json:
        print(
            json.dumps(
                {one.student.id: {mark.item.name: _as_json(mark) for mark in one.marks} for one in shown}, indent=1
            )
        )
    show_changes(run.changes, problem=as_json)
    show_notices(totals)
    if any(one.status == FAILED for one in shown) or not any(one.result for one in shown):
        raise typer.Exit(1)


def _as_json(mark: Mark) -> dict[str, object]:
    diagnosis = {"hint": mark.finding.hint or None, "line": mark.finding.line or None}
    return {"score": mark.score, "max": mark.item.points, "message": mark.message, **diagnosis}


@app.command()
def status(assignment: AssignmentName) -> None:
    """Show every student's status and marks. This writes nothing."""
    course = find_course()
    with open_course(course, writing=False) as store:
        totals = totals_of(course, store, assignment)
    show_students(totals, totals.submissions)
    show_notices(totals)


@app.command()
def match(
    assignment: AssignmentName,
    sender: str,
    student: str,
    force: Annotated[bool, Option("--force", help="Even if the student has other work.")] = False,
) -> None:
    """Say which student an unmatched sender is."""
    course = find_course()
    with open_course(course) as store:
        who = corrections.match_by_hand(store, assignment, sender, student, force)
        say(f"The work of {sender} now counts for {who}.")
        show_changes(publishing.publish_class(course, store, assignment))
        _say_if_not_run(totals_of(course, store, assignment))


@app.command()
def discard(
    assignment: AssignmentName,
    student: str,
    undo: Annotated[bool, Option("--undo", help="Count this student's discarded attempts again.")] = False,
) -> None:
    """Stop counting a student's latest attempt, or a file that was graded by mistake."""
    course = find_course()
    with open_course(course) as store:
        if undo:
            say(f"Attempts restored: {corrections.restore_discarded(store, assignment, student)}.")
        else:
            say(f"Discarded {corrections.discard_latest(store, assignment, student)}.")
        show_changes(publishing.publish_class(course, store, assignment))
        _say_if_not_run(totals_of(course, store, assignment))


def _say_if_not_run(totals: Totals) -> None:
    if any(one.status == NOT_RUN for one in totals.submissions):
        say(f"Run `course grade {totals.assignment}` to bring the marks up to date.")


@app.command()
def times(
    assignment: AssignmentName,
    source: Annotated[
        str | None,
        Argument(
            metavar="FILE|ADDRESS|STUDENT", help="A CSV with id,time; the assignment's page in Canvas; a student."
        ),
    ] = None,
    time: Annotated[str | None, Argument(help='For one student: "2027-02-05 23:10", or on-time.')] = None,
    withheld: Annotated[
        str | None, Option(metavar="TIME", help="A time, or on-time, for everyone who is withheld for lack of one.")
    ] = None,
) -> None:
    """Record when work was handed in."""
    if bool(source) == bool(withheld):
        raise CourseError("Give a file, or a student and a time, or --withheld TIME.")
    course, unreadable = find_course(), list[str]()
    listing = _ask_canvas(source) if source and canvas_api.is_address(source) else None
    with open_course(course) as store:
        if listing:
            given = corrections.record_canvas_listing(store, assignment, listing)
            show_changes(publishing.publish_class(course, store, assignment))
        elif withheld:
            everyone = lateness_of_class(course.settings, store, assignment)
            students = [name for name, late in everyone.items() if late.withheld and late.unknown]
            given = corrections.set_time(store, assignment, students, withheld)
        elif source and time:
            given = corrections.set_time(store, assignment, [source], time)
        else:
            given, unreadable = corrections.import_times(course, store, assignment, Path(str(source)))
            publishing.publish_class(course, store, assignment)
        lateness = lateness_of_class(course.settings, store, assignment)
    say(f"Times recorded: {len(given)}.")
    if listing:
        say(f"Canvas lists {len(listing.latest)} students with files. Work that is graded later gets its time too.")
    if listing and listing.penalised:
        names = ", ".join(listing.penalised)
        say(f"Turn off Canvas's own late policy, or these will be penalised twice: {names}.", problem=True)
    for student in given:
        if student in lateness and (time or withheld or lateness[student].days or lateness[student].withheld):
            say(f"{student}: {lateness[student].explanation}")
    if unreadable:
        raise CourseError("\n".join([*unreadable, "These marks are withheld until their times are given."]))


def _ask_canvas(address: str) -> canvas_api.Listing:
    """The token is no option, which the shell's history would keep."""
    site, *_ = canvas_api.assignment_at(address)
    token = os.environ.get(canvas_api.TOKEN_VARIABLE, "")
    if not token and sys.stdin.isatty():
        token = typer.prompt(f"Your token for {site}", hide_input=True)
    return canvas_api.read_submissions(address, token)
