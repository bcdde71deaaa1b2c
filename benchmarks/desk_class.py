"""A graded class whose written answers are all different: parts of the model answer, with words left out."""

import random
import re
import subprocess
from pathlib import Path

import nbformat
from grading_stock import BIN

from autograder.rehearsal.execution import execute
from autograder.rehearsal.generated_class import filled_in, with_outputs_of, write_zip
from autograder.source.course import Course, create_course
from autograder.source.rubrics import without_rubric
from autograder.source.solution import solution_of
from autograder.store.database import open_store
from autograder.store.records import RubricEdit

FORMULA = r"$$\begin{aligned} h &= W \begin{pmatrix} a \\ x \end{pmatrix} \\ s &= \frac{u^\top h}{N} \end{aligned}$$"


def graded_class(folder: Path, assignment: str, size: int) -> Course:
    """Each notebook has a short run's plots. The code is left blank, which is quick to grade and no slower to show."""
    if not (folder / "zips").exists():
        _hand_in(create_course(folder / "course"), assignment, size, folder)
    course = Course((folder / "course").resolve())
    if not (folder / "graded").exists():
        command = [BIN / "course", "grade", assignment, (folder / "zips").resolve(), "--no-hints"]
        subprocess.run(command, cwd=course.root, check=True, capture_output=True)
        (folder / "graded").touch()
    with open_store(course.root) as store:
        for name, question in solution_of(course, assignment).questions.items():
            for number in range(0 if store.rubrics.about(assignment, name) else 4):  # Its rubric is prose.
                item = RubricEdit(f"{number:08}", question.points / 4, question.points, f"Part {number}.", "A part.")
                store.rubrics.add(assignment, name, item)
    return course


def _hand_in(course: Course, assignment: str, size: int, folder: Path) -> None:
    subprocess.run([BIN / "course", "release", assignment], cwd=course.root, check=True, capture_output=True)
    solution = solution_of(course, assignment)
    (folder / "run").mkdir()
    executed = execute(solution.notebook, folder / "run", quick=True)
    released = nbformat.read(course.released_notebook(assignment), 4)
    for student in range(size):
        choices = random.Random(student)
        answers = {name: _answer(without_rubric(one.model_answer), choices) for name, one in solution.rubrics.items()}
        notebook = with_outputs_of(filled_in(released, answers), executed)
        write_zip(folder / "zips" / f"s{student:03}.zip", {f"{assignment}.ipynb": notebook})


def _answer(model: str, choices: random.Random) -> str:
    sentences = re.split(r"(?<=\.)\s+", model)
    words = " ".join(choices.sample(sentences, choices.randint((len(sentences) + 1) // 2, len(sentences)))).split()
    kept = " ".join(word for word in words if "$" in word or choices.random() > 0.15)
    return f"I got ${choices.randint(2, 999)}$. {kept}\n\n{FORMULA if choices.random() < 0.3 else ''}"
