"""A generated class in which no two students have the same answer to any exercise."""

import ast
import random
import re
import shutil
from pathlib import Path

import nbformat
from grading_stock import BIN
from nbformat import NotebookNode
from timing import timed

from autograder.rehearsal.execution import execute
from autograder.rehearsal.generated_class import filled_in, right_answers, with_outputs_of, write_zip
from autograder.source.course import Course, create_course
from autograder.source.solution import Solution, solution_of

MISTAKEN_SHARE = 0.15


def prepare(root: Path, assignment: str, size: int) -> tuple[Course, list[Path]]:
    """A released course, and zips with the plots and weights of a short run. What `root` already holds is used."""
    course, desk = Course((root / "ours").resolve()), root / "ours" / "desk"
    if not course.root.exists():
        create_course(course.root)
    if assignment not in course.assignments:
        timed([BIN / "course", "new", assignment, "--framework", "numpy"], course.root)
    timed([BIN / "course", "release", assignment], course.root)
    zips, reference = [root.resolve() / "zips" / f"s{at:04}.zip" for at in range(size)], solution_of(course, assignment)
    if not (run := desk / "run.ipynb").exists():
        desk.mkdir(exist_ok=True)
        nbformat.write(execute(reference.notebook, desk, quick=True), run)
    executed, released = nbformat.read(run, 4), nbformat.read(course.released_notebook(assignment), 4)
    weights = {path.name: path.read_bytes() for path in desk.glob("*_weights.npz")}
    for student, path in enumerate(zips):
        if not path.exists():
            notebook = with_outputs_of(_work_of(student, reference, released), executed)
            write_zip(path, {f"{assignment}.ipynb": notebook, **weights})
    return course, zips


def fresh_copy(course: Course, place: Path) -> Course:
    shutil.rmtree(place, ignore_errors=True)
    return Course(shutil.copytree(course.root, place, ignore=shutil.ignore_patterns("desk")))


def _work_of(student: int, reference: Solution, released: NotebookNode) -> NotebookNode:
    choices, answers = random.Random(student), right_answers(reference)
    for name in reference.answers:
        known = [mistake for mistake in reference.mistakes if mistake.exercise == name]
        if choices.random() < MISTAKEN_SHARE and known:
            mistake = choices.choice(known)
            answers[name] = re.sub(r"(?m)^ *# \w+ SOLUTION\n?", "", mistake.apply(reference.answers[name]))
        answers[name] = _with_own_statement(answers[name], student)
    return filled_in(released, answers)


def _with_own_statement(source: str, student: int) -> str:
    """Makes the compiled code differ too, so that no cache could help."""
    module = ast.parse(source)
    definition = next(node for node in module.body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    definition.body.insert(bool(ast.get_docstring(definition)), ast.parse(f"student_{student} = {student}").body[0])
    return ast.unparse(module)
