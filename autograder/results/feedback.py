"""One self-contained page per student. It is made from their marking copy, which holds no solution or rubric."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from autograder.desk.prose import cell_html, code_html, pictures_of, prose_html
from autograder.grading.marking_copy import read_marking_copy
from autograder.results.pages import render_text
from autograder.results.totals import Submission, Totals
from autograder.source.cells import grade_id
from autograder.source.course import Course
from autograder.source.fingerprint import pages_fingerprint
from autograder.store.database import Store
from autograder.store.files import Files, digest
from autograder.store.gradebook import feedback_path, path_id
from autograder.workers import each_here, usable_cores
from coursekit.notebook.files import write_atomically

PAGES_WORTH_A_PROCESS = 20


def write_feedback(course: Course, store: Store, totals: Totals, students: str = "*") -> list[Path]:
    """A page is written again only if it, or something that it shows, has changed."""
    files, name, shared = store.files, totals.assignment, replace(totals, submissions=[])
    chosen = [one for one in totals.submissions if fnmatchcase(path_id(one.student.id), students)]
    paths = {one.student.id: feedback_path(course.root, name, one.student.id) for one in chosen}
    basis = [pages_fingerprint(), course.settings.title, shared]

    def state(one: Submission) -> str:
        assert one.student.counting
        both = paths[one.student.id], files.marking_copy(name, one.student.counting.id)
        stamps = [path.exists() and (path.stat().st_size, path.stat().st_mtime_ns) for path in both]
        return digest(msgspec.json.encode([one, stamps]))

    for one in (one for one in chosen if not one.result):
        paths.pop(one.student.id).unlink(missing_ok=True)
    written = files.recall(name, "feedback", basis, dict[str, str]) or {}
    due = [one for one in chosen if one.result and written.get(one.student.id) != state(one)]
    count = min(usable_cores(), len(due) // PAGES_WORTH_A_PROCESS)
    for one, _ in each_here(_write_page, (course, files, shared), due, max(count, 1), in_processes=count > 1):
        written[one.student.id] = state(one)
    files.remember(name, "feedback", basis, written)
    return list(paths.values())


def _write_page(shared: tuple[Course, Files, Totals], one: Submission) -> None:
    course, _, totals = shared
    write_atomically(feedback_path(course.root, totals.assignment, one.student.id), feedback_page(*shared, one))


def feedback_page(course: Course, files: Files, totals: Totals, submission: Submission) -> bytes:
    cells = read_marking_copy(files, totals.assignment, submission.student.counting)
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
