"""A generated class in which no two students have the same answer to any exercise."""

import ast
import random
import re
import subprocess
from pathlib import Path

import nbformat
from grading_stock import BIN
from nbformat import NotebookNode

from autograder.rehearsal.execution import execute
from autograder.rehearsal.generated_class import filled_in, right_answers, with_outputs_of, write_zip
from autograder.source.course import Course, create_course
from autograder.source.solution import Solution, solution_of

MISTAKEN_SHARE = 0.15


def prepare(root: Path, assignment: str, size: int) -> tuple[Course, Path]:
    """A released course, and a folder of zips with the plots and weights of a short run."""
    course = create_course(root / "ours")
    subprocess.run([BIN / "course", "release", assignment], cwd=course.root, check=True, capture_output=True)
    reference = solution_of(course, assignment)
    (desk := course.root / "desk").mkdir()
    executed = execute(reference.notebook, desk, quick=True)
    weights = {path.name: path.read_bytes() for path in desk.glob("*_weights.npz")}
    released = nbformat.read(course.released_notebook(assignment), 4)
    for student in range(size):
        notebook = with_outputs_of(_work_of(student, reference, released), executed)
        write_zip(root / "zips" / f"s{student:03}.zip", {f"{assignment}.ipynb": notebook, **weights})
    return course, root / "zips"


def _work_of(student: int, reference: Solution, released: NotebookNode) -> NotebookNode:
    choices, answers = random.Random(student), right_answers(reference)
    for name in reference.answers:
        if choices.random() < MISTAKEN_SHARE:
            mistake = choices.choice([mistake for mistake in reference.mistakes if mistake.exercise == name])
            answers[name] = re.sub(r"(?m)^ *# \w+ SOLUTION\n?", "", mistake.apply(reference.answers[name]))
        answers[name] = _with_own_statement(answers[name], student)
    return filled_in(released, answers)


def _with_own_statement(source: str, student: int) -> str:
    """Makes the compiled code differ too, so that no cache could help."""
    module = ast.parse(source)
    definition = next(node for node in module.body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    definition.body.insert(bool(ast.get_docstring(definition)), ast.parse(f"student_{student} = {student}").body[0])
    return ast.unparse(module)
