"""The solution notebook, turned by nbgrader into the one that students get; and that one solved."""

import copy
import logging

import jupytext
from nbformat import NotebookNode, v4
from nbgrader.preprocessors import ClearHiddenTests, ClearMarkScheme, ClearSolutions, ComputeChecksums, LockCells

from autograder.releasing.drawing import statements_of
from autograder.releasing.wording import render_text
from autograder.source.cells import DELIMITER, GIVEN, grade_id, grading_metadata, is_answer, is_written
from autograder.source.pairing import tidy
from autograder.source.rubrics import without_rubric
from autograder.source.settings import Settings
from autograder.source.solution import Solution
from coursekit.errors import CourseError
from coursekit.notebook.cells import ANSWER, CHECK, PROVIDED, SETTINGS, Cell
from coursekit.notebook.editions import FULL
from coursekit.notebook.saved import fingerprint
from coursekit.notebook.written import TEXT_STUB
from coursekit.running.arguments import STATEMENT
from coursekit.spec import TRAINED_RESULT

CODE_STUB = "# YOUR CODE HERE\nraise NotImplementedError"


def student_notebook(solution: Solution, settings: Settings) -> NotebookNode:
    notebook = _with_instructions(solution, settings)
    for cell in notebook.cells:
        if is_written(cell):
            cell.source = TEXT_STUB
        elif _role(cell) == SETTINGS:
            cell.source = GIVEN.sub(lambda line: line[1] + line[3] + (line[2] or ""), cell.source)
    notebook = tidy(notebook.cells)  # An id is made from the content, and must not tell a setting's value.
    quiet = logging.Logger("nbgrader", logging.CRITICAL)  # It would log the solution along with the error.
    steps = [
        LockCells(),
        ClearSolutions(code_stub={"python": CODE_STUB}, text_stub=TEXT_STUB),
        ClearHiddenTests(),
        ClearMarkScheme(),
        ComputeChecksums(),
    ]
    try:
        for step in steps:
            step.log = quiet
            notebook, _ = step.preprocess(notebook, {})
    except RuntimeError as error:
        raise CourseError(f"{solution.name}: {str(error).splitlines()[0]}") from error
    return notebook


def solved_notebook(solution: Solution, settings: Settings) -> NotebookNode:
    """What students get, with the model answers and the settings that earn full marks, and with no rubric."""
    notebook = student_notebook(solution, settings)
    for cell, own in zip(notebook.cells, _with_instructions(solution, settings).cells, strict=True):
        if is_written(cell):
            cell.source = without_rubric(own.source)
        elif _role(cell) in (ANSWER, SETTINGS):
            cell.source = "\n".join(line for line in own.source.split("\n") if not DELIMITER.match(line))
    return notebook


def _with_instructions(solution: Solution, settings: Settings) -> NotebookNode:
    title, *body = copy.deepcopy(solution.notebook.cells)
    for cell in [title, *body]:
        cell.source = DELIMITER.sub(lambda line: f"{line[1]}# {line[2].upper()} SOLUTION", cell.source)
    stated = {one.name: statements_of(one) for one in solution.assignment.exercises if one.name in solution.answers}
    body = [one for cell in body for one in (_rules_cell(stated.get(grade_id(cell), "") * is_answer(cell)), cell)]
    due = settings.due.get(solution.name)
    # Tells a student who deleted an exercise from one whose handout never had it.
    stamp = fingerprint(",".join(sorted([*solution.points, *solution.questions, *stated.values(), STATEMENT])))
    facts = {
        "name": solution.name,
        "due": due and settings.show_time(due),
        "late_rule": settings.late,
        "rule": STATEMENT,
        "has_weights": TRAINED_RESULT in solution.points,
        "stamp": stamp if solution.edition == FULL else f"{solution.edition}_{stamp}",
    }
    opening, closing = (
        jupytext.reads(render_text(f"{part}.py.j2", **facts), "py:percent").cells for part in ("opening", "closing")
    )
    return tidy([title, *opening, *body, *closing])


def _rules_cell(statements: str) -> NotebookNode:
    """Empty cells are tidied away."""
    return v4.new_markdown_cell(f"**Rules of this exercise:** {statements}" * bool(statements))


def released_code(notebook: NotebookNode) -> list[Cell]:
    return [Cell(cell.source, grade_id(cell), _role(cell)) for cell in notebook.cells if cell.cell_type == "code"]


def released_prose(notebook: NotebookNode) -> list[str]:
    return [
        fingerprint(cell.source) for cell in notebook.cells if cell.cell_type == "markdown" and not is_written(cell)
    ]


def _role(cell: NotebookNode) -> str:
    if is_answer(cell):
        return ANSWER
    if SETTINGS in cell.metadata.get("tags", []):
        return SETTINGS
    return CHECK if grading_metadata(cell).get("grade") else PROVIDED
