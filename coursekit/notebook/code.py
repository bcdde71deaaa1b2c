"""The code of a saved notebook, however its cells were split or retyped."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from coursekit.notebook.cells import Cell, parse_cell
from coursekit.notebook.saved import LONGEST_CELL, SavedCell
from coursekit.notebook.template import Template

STARTS_INDENTED = re.compile(r"\A(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#]")


def code_cells(notebook: Sequence[SavedCell], template: Template) -> list[Cell]:
    """The code, with split cells rejoined. Code whose cell became text comes first, so real code overrides it."""
    retyped: list[Cell] = []
    code: list[Cell] = []
    exercises = template.exercises
    for cell in notebook:
        if len(cell.source) > LONGEST_CELL:
            continue
        if not cell.is_code:
            if cell.grade_id in exercises or re.search(r"^(def|class|import|from) ", cell.source, re.MULTILINE):
                retyped += [] if parse_cell(cell.source).error else [Cell(cell.source, cell.grade_id)]
        elif code and _continues(code[-1].source, cell.source):
            code[-1] = replace(code[-1], source=f"{code[-1].source}\n{cell.source}")
        elif cell.source.strip():
            code.append(Cell(cell.source, cell.grade_id, run_number=cell.run_number))
    return retyped + code


def _continues(first: str, second: str) -> bool:
    """Whether two cells are the halves of one definition."""
    if not STARTS_INDENTED.match(second) or len(first) + len(second) > LONGEST_CELL:
        return False
    statements = parse_cell(f"{first}\n{second}").statements
    if not statements or not isinstance(statements[-1], ast.FunctionDef | ast.ClassDef):
        return False
    # Indented scratch code after a finished function is no part of it.
    return not re.search(r"^ {4}(return|raise)\b.*\s*\Z", first, re.MULTILINE)
