"""The commands that make a course and its handouts."""

import importlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import data_scripts
from autograder.cli.app import AssignmentOrAll, app
from autograder.cli.console import say, show_students, show_table
from autograder.source.course import create_course, find_course
from autograder.upgrading.opening import open_course
from coursekit.errors import CourseError
from coursekit.notebook.editions import EDITIONS
from coursekit.spec import FRAMEWORKS

Edition = StrEnum("Edition", EDITIONS)  # type: ignore[misc]
Framework = StrEnum("Framework", ["numpy", *FRAMEWORKS])  # type: ignore[misc]


@app.command()
def init(folder: Path) -> None:
    """Make a new course folder, with its own secret seed."""
    say(f"Made {create_course(folder).root}. Set the due dates in its course.toml, then run `course release` there.")


@app.command()
def new(
    assignment: Annotated[str, Argument(metavar="A", help="Its name, such as attention.")],
    framework: Annotated[Framework, Option(case_sensitive=False)] = Framework("torch"),  # noqa: B008
) -> None:
    """Write a small, complete assignment to start from."""
    from autograder.releasing.new_assignment import write_assignment

    folder = write_assignment(find_course(), assignment, framework.value)
    say(f"Wrote {folder}. Edit {assignment}.py, cases.py and mistakes.py there, and run `course verify {assignment}`.")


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
    edition: Annotated[Edition | None, Option(help="Default: the one that course.toml picks.")] = None,
) -> None:
    """Check that the solution gets full marks, the blank notebook none, and every mistake its hint."""
    from autograder.rehearsal.verify import verify
    from autograder.source.solution import solution_of

    course, faults = find_course(), []
    for name in [assignment] if assignment else course.assignments:
        solution = solution_of(course, name, edition and edition.value)
        say(f"Grading the solution of {name}, its blank notebook and its mistakes…")
        findings = verify(course, solution, seeds, answers)
        rows = [[one.exercise, f"{one.points:g}", str(one.mistakes), str(one.alternatives)] for one in findings]
        show_table([name, "Points", "Mistakes", "Other answers"], rows)
        if methods := solution.methods_given_away:
            say(f"Students get these methods whole, since they have no SOLUTION lines: {', '.join(methods)}.")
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
def solution(assignment: AssignmentOrAll = None) -> None:
    """Write the notebook with the model answers filled in, and no rubric."""
    from autograder.releasing.writing import write_solved

    course = find_course()
    for name in [assignment] if assignment else course.assignments:
        say(f"Wrote {write_solved(course, name)}. It runs there, against the last `course release`.")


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
