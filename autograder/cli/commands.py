"""The commands: each parses, calls and prints. What is slow to import is imported by the command that needs it."""

import importlib
import json
import sys
from contextlib import nullcontext, redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import data_scripts
from autograder.cli.console import say, show_changes, show_notices, show_students, show_table
from autograder.grading import publishing
from autograder.grading.marks import Mark
from autograder.intake import corrections
from autograder.intake.class_lists import import_class_list
from autograder.intake.enrolment import class_of, find_student
from autograder.intake.roster import Roster
from autograder.intake.uploads import NBGRADER_FOLDER, find_uploads, nbgrader_uploads
from autograder.results.csv_export import export_csv
from autograder.results.lateness import lateness_of_class
from autograder.results.totals import FAILED, NOT_RUN, Submission, Totals, totals_of
from autograder.source.course import create_course, find_course
from autograder.store.outline import load_outline
from autograder.store.records import GivenMark
from autograder.upgrading.opening import open_course
from coursekit.errors import CourseError

app = typer.Typer(
    help="Release, grade and hand back a course's assignments.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _known(assignment: str | None) -> str | None:
    """Also takes what a shell completes, such as solutions/<a>/."""
    return assignment and find_course().solution_folder(Path(assignment).name).name


AssignmentName = Annotated[str, Argument(metavar="A", callback=_known, help="The assignment.")]
AssignmentOrAll = Annotated[str | None, Argument(metavar="[A]", callback=_known, help="All, if none is named.")]


class Format(StrEnum):
    csv = "csv"
    canvas = "canvas"
    moodle = "moodle"


@app.command()
def init(folder: Path) -> None:
    """Make a new course folder, with its own secret seed."""
    say(f"Made {create_course(folder).root}. Set the due dates in its course.toml, then run `course release` there.")


@app.command()
def data(names: Annotated[list[str] | None, Argument(help="All, if none is named.")] = None) -> None:
    """Download and verify the data sets."""
    from data_scripts.sources import fetch

    for name in names or data_scripts.NAMES:
        if name not in data_scripts.NAMES:
            raise CourseError(f"There is no data set '{name}'. There is: {', '.join(data_scripts.NAMES)}.")
        module = importlib.import_module(f"data_scripts.{name}")
        say("\n  ".join([f"{name}: {module.CREDIT}", *(f"✓ {fetch(file)}" for file in module.FILES)]))


@app.command()
def verify(
    assignment: AssignmentOrAll = None,
    seeds: Annotated[int, Option(min=1, help="How many draws of the cases to try.")] = 2,
    answers: Annotated[Path | None, Option(help="A file of other correct answers, named exercise__how.")] = None,
) -> None:
    """Check that the solution gets full marks, the blank notebook none, and every mistake its hint."""
    from autograder.rehearsal.verify import verify

    course, faults = find_course(), []
    for name in [assignment] if assignment else course.assignments:
        findings = verify(course, name, seeds, answers)
        rows = [[one.exercise, f"{one.points:g}", str(one.mistakes), str(one.alternatives)] for one in findings]
        show_table([name, "Points", "Mistakes", "Other answers"], rows)
        faults += [f"{name}, {one.exercise}: {fault}" for one in findings for fault in one.faults]
    if faults:
        raise CourseError("\n".join(faults))
    say("✓ The solution gets full marks, the blank notebook none, and every mistake its own hint.")


@app.command()
def release(assignment: AssignmentOrAll = None) -> None:
    """Write the student notebook, its key and the handout."""
    from autograder.releasing.release import release

    course = find_course()
    with open_course(course) as store:
        for name in [assignment] if assignment else course.assignments:
            (handout, items), due = release(course, store, name), course.settings.due.get(name)
            points = [sum(item.points for item in items if item.extra_credit == extra) for extra in (False, True)]
            deadline = f"due {course.settings.show_time(due)}" if due else "no due date in course.toml"
            say(f"{handout}: {points[0]:g} points and {points[1]:g} extra; {deadline}.")


@app.command()
def roster(file: Path) -> None:
    """Import the class list: Canvas's gradebook export, Moodle's worksheet, or a CSV with id,name,email."""
    course = find_course()
    with open_course(course) as store:
        found, new = import_class_list(store, course.assignments, file)
        say(f"Read {len(found.people)} students; {new} of them are new to the roster.")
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
    from autograder.sandbox.launcher import warming_up

    course, skipped = find_course(), list[str]()
    submitted = nbgrader_uploads(course.root / NBGRADER_FOLDER, assignment)
    warm_server = nullcontext() if scheduler else warming_up(course, assignment, not unconfined)
    terminal = sys.stdout

    def work_of(run: "Summary") -> tuple[Totals, list[Submission]]:
        totals = totals_of(course, store, assignment)
        return totals, [
            one for one in totals.submissions if (one.student.id in run.senders if paths else one.student.attempts)
        ]

    def show_marks(run: "Summary") -> None:
        totals, shown = work_of(run)
        if shown and not as_json:
            with redirect_stdout(terminal):
                show_students(totals, shown)
                say(f"Graded {run.graded} now. Unchanged work was not run again.")
            terminal.flush()

    with open_course(course) as store, warm_server, redirect_stdout(sys.stderr):
        from autograder.grading.grader import Options, Summary, grade

        uploads = find_uploads(course, assignment, paths, skipped) if paths else submitted
        options = Options(not unconfined, jobs, scheduler, force, hints, show_marks)
        totals, shown = work_of(run := grade(course, store, assignment, uploads, options))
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
    source: Annotated[str | None, Argument(metavar="FILE|STUDENT", help="A CSV with id,time, or one student.")] = None,
    time: Annotated[str | None, Argument(help='For one student: "2027-02-05 23:10", or on-time.')] = None,
    withheld: Annotated[
        str | None, Option(metavar="TIME", help="A time, or on-time, for everyone who is withheld for lack of one.")
    ] = None,
) -> None:
    """Record when work was handed in."""
    if bool(source) == bool(withheld):
        raise CourseError("Give a file, or a student and a time, or --withheld TIME.")
    course, unreadable = find_course(), list[str]()
    with open_course(course) as store:
        if withheld:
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
    for student in given:
        if student in lateness and (time or withheld or lateness[student].days or lateness[student].withheld):
            say(f"{student}: {lateness[student].explanation}")
    if unreadable:
        raise CourseError("\n".join([*unreadable, "These marks are withheld until their times are given."]))


@app.command()
def mark(port: int = 8888, browser: bool = True) -> None:
    """Open nbgrader's formgrader, to mark the written answers."""
    from autograder.desk.serving import serve

    course = find_course()
    with open_course(course) as store:
        for name in course.assignments:
            publishing.publish_class(course, store, name)
    serve(course, port, browser)


@app.command()
def override(
    assignment: AssignmentName,
    student: str,
    item: Annotated[str, Argument(help="An exercise, a written question or trained_result.")],
    points: Annotated[str, Argument(help="A number; 'auto' for the grader's mark; 'excused' to scale from the rest.")],
    reason: Annotated[str, Option(help="The student sees this.")],
) -> None:
    """Set one mark by hand. It survives regrading."""
    course = find_course()
    try:
        score = None if points in ("auto", "excused") else float(points.replace(",", "."))
    except ValueError:
        raise CourseError(f"'{points}' is not a number, 'auto' or 'excused'.") from None
    with open_course(course) as store:
        outline = load_outline(store, assignment)
        items = {known.name: known for known in outline.items}
        if item not in items:
            raise CourseError(f"{assignment} has no '{item}'. It has: {', '.join(items)}.")
        found = find_student(Roster(store), class_of(store, assignment), student)
        given = GivenMark(item, score, items[item].points, excused=points == "excused", reason=reason)
        changes = publishing.override(course, store, assignment, outline, found, given)
    show_changes(changes)
    if not changes:
        say("Recorded. The score is what it was.")


@app.command()
def feedback(assignment: AssignmentName) -> None:
    """Write one page per student."""
    from autograder.results.feedback import write_feedback

    course = find_course()
    with open_course(course) as store:
        totals = totals_of(course, store, assignment)
        pages = write_feedback(course, store, totals)
    say(f"Wrote {len(pages)} pages: {course.root / 'feedback' / '<id>' / assignment / assignment}.html")
    show_notices(totals)


@app.command()
def report(assignment: AssignmentName) -> None:
    """Write the class report, for staff."""
    from autograder.results.report import write_report

    course = find_course()
    with open_course(course) as store:
        say(f"Wrote {write_report(course, store, totals_of(course, store, assignment))}")


@app.command()
def answers(assignment: AssignmentName) -> None:
    """Write each student's code as one .py file, for MOSS or JPlag."""
    from autograder.results.answer_files import export_answers

    course = find_course()
    with open_course(course) as store:
        say(f"Wrote {export_answers(course, store, totals_of(course, store, assignment))}")


@app.command()
def export(
    assignment: AssignmentName,
    format: Annotated[Format, Option(case_sensitive=False)] = Format.csv,
    into: Annotated[Path | None, Option(help="The LMS's file to fill in. Default: the one last imported.")] = None,
    column: Annotated[str | None, Option(help="The assignment's title in Canvas.")] = None,
    written: Annotated[bool, Option(help="Leave the written answers out if they are marked elsewhere.")] = True,
) -> None:
    """Write the final marks. Missing, unmarked and withheld work gets none."""
    course = find_course()
    if into and format == Format.csv:
        raise CourseError("--into needs --format canvas or --format moodle.")
    with open_course(course) as store:
        if format == Format.csv:
            totals = totals_of(course, store, assignment)
            lines = [f"Wrote {export_csv(course, totals, written)}"]
        else:
            from autograder.results.lms_export import export_to_lms

            totals, lines = export_to_lms(course, store, assignment, format.value, into, column, written)
    say("\n".join(lines))
    show_notices(totals)


@app.command()
def demo(assignment: Annotated[str | None, Argument(metavar="[A]", help="Default: the first one due.")] = None) -> None:
    """Release, grade and hand back a small generated class, in a scratch course."""
    from autograder.rehearsal.demo import run_demo

    shown = run_demo(assignment, say)
    show_students(shown.totals, shown.totals.submissions)
    show_table(["Student", "Exercise", "Points", "Notes"], shown.faults)
    say("The weights are from a short run. Final marks wait for the written answers: `course mark`.\n")
    for label, paths in shown.files.items():
        say(f"{label:10}" + f"\n{'':10}".join(map(str, paths)))
