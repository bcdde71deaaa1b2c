"""One self-contained page per student. It is made from their marking copy, which holds no solution or rubric."""

from fnmatch import fnmatchcase
from pathlib import Path

from autograder.desk.prose import cell_html, code_html, pictures_of, prose_html
from autograder.grading.marking_copy import read_marking_copy
from autograder.results.pages import render_text
from autograder.results.totals import Submission, Totals
from autograder.source.cells import grade_id
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.gradebook import feedback_path, path_id
from coursekit.notebook.files import write_atomically


def write_feedback(course: Course, store: Store, totals: Totals, students: str = "*") -> list[Path]:
    paths = []
    for submission in totals.submissions:
        if not fnmatchcase(path_id(submission.student.id), students):
            continue
        path = feedback_path(course.root, totals.assignment, submission.student.id)
        if submission.result:
            write_atomically(path, feedback_page(course, store, totals, submission))
            paths.append(path)
        else:
            path.unlink(missing_ok=True)
    return paths


def feedback_page(course: Course, store: Store, totals: Totals, submission: Submission) -> bytes:
    cells = read_marking_copy(store.files, totals.assignment, submission.student.counting)
    return render_text(
        "feedback.html.j2",
        title=course.settings.title,
        totals=totals,
        submission=submission,
        answers={grade_id(cell): cell for cell in cells},
        pictures=[picture for cell in cells for picture in pictures_of(cell)],
        markdown=prose_html,
        cell_html=cell_html,
        code_html=code_html,
    ).encode()
