"""The commands that give marks by hand, and hand them back."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autograder.cli.app import AssignmentName, AssignmentOrAll, app
from autograder.cli.console import say, show_changes, show_notices
from autograder.grading import publishing
from autograder.intake.enrolment import class_of, find_student
from autograder.intake.roster import Roster
from autograder.results.totals import totals_of
from autograder.source.course import find_course
from autograder.store.database import FORMAT, GRADEBOOK, open_store
from autograder.store.outline import load_outline
from autograder.store.records import GivenMark
from autograder.upgrading.opening import open_course, open_for_marking
from coursekit.errors import CourseError


@app.command()
def mark(
    assignment: AssignmentOrAll = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="Default: the first free one from 8888.")] = None,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
) -> None:
    """Serve the marking desk, for written answers and wrong code. Ctrl-C stops it."""
    course = find_course()
    _ = course.settings  # A slip there is told here, and not on a page.
    with open_for_marking(course) as store:
        if assignment:
            load_outline(store, assignment)
        from autograder.desk.app import Desk
        from autograder.desk.serving import serve

        serve(Desk(course, store, assignment), port, browser, lambda address: print(address, flush=True))


@app.command()
def merge(
    copy: Annotated[Path, Argument(help="A copy of this course folder, or its gradebook.db.")],
    assignment: AssignmentOrAll = None,
) -> None:
    """Take in the marks, comments and rubric items of a copy of this course. The copy is only read."""
    from autograder.grading import merging

    course, folder = find_course(), (copy.parent if copy.name == GRADEBOOK else copy).resolve()
    if not (folder / GRADEBOOK).is_file() or folder == course.root.resolve():
        raise CourseError(f"{copy} is not a copy of this course. Name another folder with a {GRADEBOOK} in it.")
    with open_course(course) as store, open_store(folder, writing=False) as theirs:
        if theirs.format < FORMAT:
            raise CourseError(f"{copy} is in an earlier format. Upgrade it first: run `course export A` there.")
        names = [name for name in course.assignments if assignment in (None, name) and theirs.outlines.get(name)]
        merged = {name: merging.merge(course, store, theirs, name) for name in names}
    if not merged:
        raise CourseError(f"{copy} has graded {f'no {assignment}' if assignment else 'none of these assignments'}.")
    for name, one in merged.items():
        say(f"{name}: took in the marking of {one.answers} answers, and {one.rubric_items} rubric items.")
        for title, lines in [
            (
                "Conflicts. These have no mark until you settle them with `course mark` or `course override`:",
                one.conflicts,
            ),
            ("Rubric items that both changed. Yours stand, and the desk shows both:", one.rubric_conflicts),
            (f"Left out, since it is not graded here. Run `course grade {name}` on it, and merge again:", one.not_here),
        ]:
            if lines:
                say("\n  ".join([title, *lines]), problem=True)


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
