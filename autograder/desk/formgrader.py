"""What a marker sees in nbgrader's formgrader: each written answer beside its rubric, then the plots and the code."""

from pathlib import Path
from typing import Any

import nbformat
from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode
from traitlets import Unicode

from autograder.grading.marking_copy import is_added
from autograder.source.cells import grade_id, is_written
from autograder.source.course import Course
from autograder.source.solution import Solution

ASIDE = (
    '<div style="border-left:4px solid #E69F00;background:#fdf5e4;padding:.5em 1em;margin-bottom:2em">\n\n{}\n\n</div>'
)


class MarkingView(Preprocessor):
    """Works on the page being served. The rubric is never written into a student's files."""

    course_root = Unicode().tag(config=True)

    def preprocess(self, nb: NotebookNode, resources: dict[str, Any]) -> tuple[NotebookNode, dict[str, Any]]:
        if "submission_id" not in resources:  # Some other export.
            return nb, resources
        folder = Course(Path(self.course_root)).solution_folder(resources["assignment_id"])
        rubrics = {name: one.model_answer for name, one in Solution(folder).rubrics.items()}
        written, shown, code = [], [], []
        for above, cell in zip([nb.cells[0], *nb.cells], nb.cells, strict=False):
            if is_written(cell):
                rubric = f"*For markers only*\n\n{rubrics.get(grade_id(cell), '')}"
                written += [above, cell, nbformat.v4.new_markdown_cell(ASIDE.format(rubric))]
            elif is_added(cell) and (is_written(above) or cell.cell_type == "markdown"):
                written.append(cell)
            elif grade_id(cell) or (is_added(cell) and not cell.outputs):
                code.append(cell)
            elif cell.get("outputs"):
                cell.metadata["transient"] = {"remove_source": not is_added(cell)}
                shown.append(cell)
        parts = {"Written answers": written, "Plots and results": shown, "Code": code}
        nb.cells = [
            cell for title, part in parts.items() for cell in [nbformat.v4.new_markdown_cell(f"# {title}"), *part]
        ]
        nb.cells.append(
            nbformat.v4.new_markdown_cell(Path(__file__).with_name("score_boxes.html").read_text(encoding="utf-8"))
        )
        return nb, resources
