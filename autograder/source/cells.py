"""What nbgrader's metadata says about a cell."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nbformat import NotebookNode  # Takes a second to import.


def grading_metadata(cell: NotebookNode) -> dict[str, Any]:
    return dict(cell.metadata.get("nbgrader", {}))


def grade_id(cell: NotebookNode) -> str:
    return str(grading_metadata(cell).get("grade_id", ""))


def is_answer(cell: NotebookNode) -> bool:
    return bool(grading_metadata(cell).get("solution")) and cell.cell_type == "code"


def is_written(cell: NotebookNode) -> bool:
    return bool(grading_metadata(cell).get("solution")) and cell.cell_type == "markdown"
