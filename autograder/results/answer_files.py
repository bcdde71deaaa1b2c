"""Answers as one .py per student, for MOSS or JPlag."""

from pathlib import Path

from autograder.grading.marking_copy import is_added, read_marking_copy
from autograder.results.totals import Totals
from autograder.source.cells import is_answer
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.gradebook import path_id
from coursekit.notebook.files import write_atomically


def export_answers(course: Course, store: Store, totals: Totals) -> Path:
    """The answer cells and the student's own code cells, without the provided code."""
    folder = course.root / "exports" / f"{totals.assignment}-answers"
    for stale in folder.glob("*.py"):
        stale.unlink()
    for submission in totals.hand_ins():
        if submission.result:
            cells = read_marking_copy(store.files, totals.assignment, submission.student.counting)
            sources = [
                cell.source for cell in cells if cell.cell_type == "code" and (is_answer(cell) or is_added(cell))
            ]
            write_atomically(folder / f"{path_id(submission.student.id)}.py", ("\n\n\n".join(sources) + "\n").encode())
    return folder
