"""What nbgrader's metadata says about a cell."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbformat import NotebookNode  # Takes a second to import.

# nbgrader knows one spelling, and would release the answer under any other.
DELIMITER = re.compile(r"^([ \t]*)#+[ \t]*(begin|end)[ \t_-]*solution\b.*$", re.IGNORECASE | re.MULTILINE)
# A setting that students get with another value: its name, any remark, and that value.
GIVEN = re.compile(r"(?im)^(\w+(?::[^=\n]+)? *= *).+?(  # (?!given:).*?)? +# *given: *(.+)$")


def grading_metadata(cell: NotebookNode) -> dict[str, Any]:
    return dict(cell.metadata.get("nbgrader", {}))


def grade_id(cell: NotebookNode) -> str:
    return str(grading_metadata(cell).get("grade_id", ""))


def is_answer(cell: NotebookNode) -> bool:
    return bool(grading_metadata(cell).get("solution")) and cell.cell_type == "code"


def is_written(cell: NotebookNode) -> bool:
    return bool(grading_metadata(cell).get("solution")) and cell.cell_type == "markdown"
