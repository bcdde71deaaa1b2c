"""The commands that give marks by hand, and hand them back."""

from typing import Annotated

from typer import Argument, Option

from autograder.cli.app import AssignmentName, app
from autograder.cli.console import say, show_changes, show_notices
from autograder.grading import publishing
from autograder.intake.enrolment import class_of, find_student
from autograder.intake.roster import Roster
from autograder.results.totals import totals_of
from autograder.source.course import find_course
from autograder.store.outline import load_outline
from autograder.store.records import GivenMark
from autograder.upgrading.opening import open_course
from coursekit.errors import CourseError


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
