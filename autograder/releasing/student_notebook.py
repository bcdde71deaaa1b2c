"""The solution notebook, turned by nbgrader into the one that students get."""

import copy
import logging
import re

import jupytext
from nbformat import NotebookNode, ValidationError, v4
from nbgrader.nbgraderformat import MetadataValidator, SchemaTooNewError, SchemaTooOldError
from nbgrader.nbgraderformat import ValidationError as MetadataError
from nbgrader.preprocessors import ClearHiddenTests, ClearMarkScheme, ClearSolutions, ComputeChecksums, LockCells

from autograder.releasing.wording import render_text
from autograder.source.cells import grade_id, grading_metadata, is_answer, is_written
from autograder.source.pairing import tidy
from autograder.source.settings import Settings
from autograder.source.solution import Solution
from coursekit.errors import CourseError
from coursekit.notebook.cells import ANSWER, CHECK, PROVIDED, SETTINGS, Cell
from coursekit.notebook.saved import fingerprint
from coursekit.notebook.written import TEXT_STUB
from coursekit.running.arguments import STATEMENT

CODE_STUB = "# YOUR CODE HERE\nraise NotImplementedError"
# nbgrader knows one spelling, and would release the answer under any other.
DELIMITER = re.compile(r"^([ \t]*)#+[ \t]*(begin|end)[ \t_-]*solution\b.*$", re.IGNORECASE | re.MULTILINE)


def student_notebook(solution: Solution, settings: Settings) -> NotebookNode:
    title, *body = copy.deepcopy(solution.notebook.cells)
    for cell in [title, *body]:
        try:
            MetadataValidator().validate_cell(cell)
        except (ValidationError, MetadataError, SchemaTooNewError, SchemaTooOldError) as error:
            raise CourseError(f"{solution.name}, cell '{grade_id(cell)}': {str(error).splitlines()[0]}") from error
        cell.source = DELIMITER.sub(lambda line: f"{line[1]}# {line[2].upper()} SOLUTION", cell.source)
        if is_written(cell):
            cell.source = TEXT_STUB
        elif is_answer(cell) and "BEGIN SOLUTION" not in cell.source:
            raise CourseError(f"{solution.name}: '{grade_id(cell)}' has no line '# BEGIN SOLUTION'.")
    stated = {one.name: " ".join(rule.statement for rule in one.rules) for one in solution.assignment.exercises}
    body = [one for cell in body for one in (_rules_cell(stated.get(grade_id(cell), "") * is_answer(cell)), cell)]
    due = settings.due.get(solution.name)
    facts: dict[str, object] = {
        "name": solution.name,
        "due": due and settings.show_time(due),
        "late_rule": settings.late,
        "rule": STATEMENT,
    }
    # Tells a student who deleted an exercise from one whose handout never had it.
    facts["stamp"] = fingerprint(",".join(sorted([*solution.points, *solution.questions, *stated.values(), STATEMENT])))
    opening, closing = (
        jupytext.reads(render_text(f"{part}.py.j2", **facts), "py:percent").cells for part in ("opening", "closing")
    )
    notebook = tidy([title, *opening, *body, *closing])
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


def _rules_cell(statements: str) -> NotebookNode:
    """Empty cells are tidied away."""
    return v4.new_markdown_cell(f"**The check also asks:** {statements}" * bool(statements))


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
