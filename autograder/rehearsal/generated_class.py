"""Generated submissions, for the demo, the tests and the benchmarks."""

import copy
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

from nbformat import NotebookNode

from autograder.source.cells import grade_id
from autograder.source.solution import Solution


def filled_in(released: NotebookNode, answers: Mapping[str, str]) -> NotebookNode:
    """The student notebook with these cells' sources, by grade id."""
    notebook = copy.deepcopy(released)
    for cell in notebook.cells:
        cell.source = answers.get(grade_id(cell), cell.source)
    return notebook


def right_answers(solution: Solution) -> dict[str, str]:
    """The solution's code, and for each question a text that is not the model answer."""
    code = {
        name: "\n".join(line for line in source.splitlines() if not line.strip().endswith(" SOLUTION"))
        for name, source in solution.answers.items()
    }
    return code | {name: f"A generated answer to `{name}`." for name in solution.questions}


def with_outputs_of(notebook: NotebookNode, executed: NotebookNode) -> NotebookNode:
    outputs = {cell.id: cell.outputs for cell in executed.cells if cell.cell_type == "code"}
    for cell in notebook.cells:
        if cell.id in outputs:
            cell.outputs = outputs[cell.id]
    return notebook


def without_metadata(notebook: NotebookNode) -> NotebookNode:
    for cell in notebook.cells:
        cell.metadata = {}
        cell.pop("id", None)
    return notebook


def write_zip(path: Path, files: Mapping[str, NotebookNode | bytes]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return path
