"""`course demo`: one assignment from release to export, with a generated class, in a scratch course."""

import importlib
import os
import shlex
import sysconfig
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from autograder.grading.run import Options, grade
from autograder.intake.uploads import find_uploads
from autograder.rehearsal.execution import execute
from autograder.rehearsal.generated_class import filled_in, right_answers, with_outputs_of, without_metadata, write_zip
from autograder.releasing.release import release
from autograder.results.csv_export import export_csv
from autograder.results.feedback import write_feedback
from autograder.results.report import write_report
from autograder.results.totals import Totals, totals_of
from autograder.sandbox.launcher import CannotConfine
from autograder.source.course import SETTINGS_FILE, STARTER, Course, create_course
from autograder.source.settings import read_settings
from autograder.source.solution import Solution, solution_of
from autograder.store.database import open_store
from autograder.store.records import EXERCISE
from data_scripts.sources import PRACTICE_VARIABLE, data_folder, is_intact


@dataclass(frozen=True)
class Demo:
    totals: Totals
    faults: list[list[str]]  # Student, exercise, points and message.
    to_open: dict[str, object]  # Paths and commands, by what they show.


def run_demo(assignment: str | None, say: Callable[[str], None]) -> Demo:
    due = read_settings(STARTER / SETTINGS_FILE).due
    assignment = assignment or min(Course(STARTER).assignments, key=lambda name: (name not in due, due.get(name)))
    Course(STARTER).solution_folder(assignment)
    course = create_course(Path(tempfile.mkdtemp(prefix="course-demo-")))
    solution = solution_of(course, assignment)
    say(_choose_data(course, solution))
    say(f"1/3 Releasing {assignment}")
    with open_store(course.root) as store:
        handout, _ = release(course, store, assignment)
    say("2/3 Running the solution with QUICK = True, for plots and briefly trained weights")
    desk = course.root / "desk"
    desk.mkdir()
    executed = execute(solution.notebook, desk, quick=True)
    weights = {path.name: path.read_bytes() for path in desk.glob("*_weights.npz")}
    downloads = _write_class(course, solution, executed, weights)
    say("3/3 Grading a generated class")
    with open_store(course.root) as store:
        try:
            grade(course, store, assignment, find_uploads(course, assignment, [downloads], []), Options())
        except CannotConfine:
            say("This system cannot confine student code. The demo runs only its own, so it goes on without.")
            grade(course, store, assignment, (), Options(confined=False))
        totals = totals_of(course, store, assignment)
        pages, report = write_feedback(course, store, totals), write_report(course, store, totals)
    faults = [
        [one.student.id, mark.item.name, f"{mark.score:g}/{mark.item.points:g}", mark.message]
        for one in totals.submissions
        for mark in one.marks
        if mark.item.kind == EXERCISE and mark.score is not None and mark.score < mark.item.points
        if one.student.id != "untouched" and not mark.message.startswith("Fix ")
    ]
    marks = export_csv(course, totals, written=True)
    program = shlex.quote(str(Path(sysconfig.get_path("scripts"), "course")))
    to_open: dict[str, object] = {
        "A student's handout": handout,
        "A feedback page": next(page for page in pages if page.parent.parent.name == "mistakes"),
        "The class report": report,
        "The marks": marks,
        "The marking desk": f"cd {shlex.quote(str(course.root))} && {program} mark {assignment}",
    }
    return Demo(totals, faults, to_open)


def _choose_data(course: Course, solution: Solution) -> str:
    modules = [importlib.import_module(f"data_scripts.{name}") for name in solution.assignment.data]
    if all(is_intact(file, data_folder() / file.path) for module in modules for file in module.FILES):
        return f"Using the real data in {data_folder()}."
    for module in modules:
        module.write_practice(course.root / "practice-data")
    os.environ[PRACTICE_VARIABLE] = str(course.root / "practice-data")
    return "The real data is not here (`course data` downloads it), so this uses generated practice data."


def _write_class(course: Course, solution: Solution, executed: NotebookNode, weights: dict[str, bytes]) -> Path:
    released = nbformat.read(course.released_notebook(solution.name), 4)
    right, name = right_answers(solution), f"{solution.name}.ipynb"
    first, *_, last = solution.answers
    mistakes = list(
        {mistake.exercise: mistake for mistake in reversed(solution.mistakes) if mistake.exercise in right}.values()
    )[::-4]

    def work(changes: dict[str, str]) -> NotebookNode:
        return with_outputs_of(filled_in(released, right | changes), executed)

    mistaken = {mistake.exercise: mistake.apply(right[mistake.exercise]) for mistake in mistakes}
    broken = {first: f"def {first}(:", last: f"import os\ndef {last}(*arguments, **keywords):\n    os.abort()"}
    folder = course.root / "downloads"
    write_zip(folder / "all-right.zip", {name: work({}), **weights})
    write_zip(folder / "mistakes.zip", {name: work(mistaken), **weights})
    write_zip(folder / "typo-and-crash.zip", {name: work(broken)})
    write_zip(folder / "damaged.zip", {"homework/Copy of final.ipynb": without_metadata(work({})), **weights})
    write_zip(folder / "untouched.zip", {name: released})
    (folder / "cut-off.zip").write_bytes((folder / "all-right.zip").read_bytes()[:1000])
    return folder
