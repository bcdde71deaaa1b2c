"""The commands that write the results."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from autograder.cli.app import AssignmentName, app
from autograder.cli.console import say, show_notices
from autograder.results.csv_export import export_csv
from autograder.results.totals import totals_of
from autograder.source.course import find_course
from autograder.upgrading.opening import open_course
from coursekit.errors import CourseError


class Format(StrEnum):
    csv = "csv"
    canvas = "canvas"
    moodle = "moodle"
    blackboard = "blackboard"
    brightspace = "brightspace"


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
    column: Annotated[str | None, Option(help="The assignment's title in the LMS.")] = None,
    written: Annotated[bool, Option(help="Leave the written answers out if they are marked elsewhere.")] = True,
) -> None:
    """Write the final marks. Missing, unmarked and withheld work gets none."""
    course = find_course()
    if into and format == Format.csv:
        raise CourseError("--into needs --format canvas, moodle, blackboard or brightspace.")
    with open_course(course) as store:
        if format == Format.csv:
            totals = totals_of(course, store, assignment)
            lines = [f"Wrote {export_csv(course, totals, written)}"]
        else:
            from autograder.results.lms_export import export_to_lms

            totals, lines = export_to_lms(course, store, assignment, format.value, into, column, written)
    say("\n".join(lines))
    show_notices(totals)
