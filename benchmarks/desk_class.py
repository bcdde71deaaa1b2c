"""A graded class whose written answers are all different: parts of the model answer, with words left out."""

import json
import random
import re
from pathlib import Path

from grading_class import fresh_copy, prepare
from grading_stock import BIN
from msgspec.structs import replace
from timing import timed

from autograder.grading.harmless import harmless_markdown
from autograder.grading.marking_copy import TYPED
from autograder.grading.publishing import publish_class
from autograder.source.course import Course
from autograder.source.rubrics import without_rubric
from autograder.source.solution import Solution, solution_of
from autograder.store.database import Store, open_store
from autograder.store.records import RubricEdit
from coursekit.notebook.saved import fingerprint

FORMULA = r"$$\begin{aligned} h &= W \begin{pmatrix} a \\ x \end{pmatrix} \\ s &= \frac{u^\top h}{N} \end{aligned}$$"


def graded_class(folder: Path, assignment: str, size: int) -> Course:
    """One submission with a short run's plots is graded. The others are copies of it, with their own answers."""
    if not (folder / "graded").exists():
        released, zips = prepare(folder, assignment, 1)
        timed([BIN / "course", "grade", assignment, *zips], fresh_copy(released, folder / "graded").root)
    course = Course((folder / "graded").resolve())
    solution = solution_of(course, assignment)
    with open_store(course.root) as store, store.transaction():
        for student in range(len(store.attempts.all(assignment)), size):
            _copy(store, solution, student)
        for name, question in solution.questions.items():
            for number in range(0 if store.rubrics.about(assignment, name) else 4):  # Its rubric is prose.
                item = RubricEdit(f"{number:08}", question.points / 4, question.points, f"Part {number}.", "A part.")
                store.rubrics.add(assignment, name, item)
        publish_class(course, store, assignment)
    return course


def _copy(store: Store, solution: Solution, student: int) -> None:
    name, choices = solution.name, random.Random(student)
    first = min(store.attempts.all(name).values(), key=lambda attempt: attempt.sender.id)
    result, notebook = (
        store.results.get(name, first.id),
        json.loads(store.files.marking_copy(name, first.id).read_bytes()),
    )
    assert result
    findings = dict(result.findings)
    for cell in notebook["cells"]:
        if (question := cell["metadata"].get("nbgrader", {}).get("grade_id")) in solution.rubrics:
            text = _answer(without_rubric(solution.rubrics[question].model_answer), choices)
            cell["source"], cell["metadata"][TYPED] = harmless_markdown(text), text
            findings[question] = replace(findings[question], answer=fingerprint(text))
    attempt = replace(first, id=f"{student:020}", sender=replace(first.sender, id=f"s{student:04}"))
    store.attempts.put(name, attempt.id, attempt)
    store.results.put(name, attempt.id, replace(result, findings=findings))
    store.files.keep(store.files.marking_copy(name, attempt.id), json.dumps(notebook).encode())


def _answer(model: str, choices: random.Random) -> str:
    sentences = re.split(r"(?<=\.)\s+", model)
    words = " ".join(choices.sample(sentences, choices.randint((len(sentences) + 1) // 2, len(sentences)))).split()
    kept = " ".join(word for word in words if "$" in word or choices.random() > 0.15)
    return f"I got ${choices.randint(2, 999)}$. {kept}\n\n{FORMULA if choices.random() < 0.3 else ''}"
