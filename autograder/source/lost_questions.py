"""A written answer that has lost its cell header, and would reach students as plain text."""

import re
from collections.abc import Iterable, Iterator

from autograder.source.cells import is_written
from autograder.source.solution import Solution
from coursekit.errors import CourseError
from coursekit.notebook.saved import fingerprint

MARKUP = r"[ \t#*_>-]*"
MARK_SCHEME = re.compile(r"(?s)BEGIN MARK SCHEME.*?END MARK SCHEME")  # nbgrader takes these out.
FOR_MARKERS = re.compile(rf"(?im)^{MARKUP}(?:rubric|model answer|mark(?:ing)? scheme)[*_ ]*(?:[:.(]|$).*")
NUMBERED_QUESTION = re.compile(rf"(?im)^{MARKUP}(?:written )?question \d+.*")


def require_nothing_for_markers(solution: Solution) -> None:
    for line in _text_for_markers(solution):
        raise _lost_header(solution, line)


def require_questions_kept(solution: Solution, released_prompts: Iterable[str]) -> None:
    """Without its header a written answer is plain text, on its own or at the end of its question's cell.

    This also stops grading, which would drop the question from everyone's marks.
    """
    cells, prompts = solution.notebook.cells, {fingerprint(text): len(text) for text in released_prompts if text}
    for cell in cells:
        was_asked = any(fingerprint(cell.source[:length]) == known for known, length in prompts.items())
        if was_asked and not _is_followed_by_an_answer(cells, cell):
            raise _lost_header(solution, cell.source.partition("\n")[0])


def _text_for_markers(solution: Solution) -> Iterator[str]:
    cells = solution.notebook.cells
    for cell in (cell for cell in cells if not is_written(cell)):
        yield from FOR_MARKERS.findall(MARK_SCHEME.sub("", cell.source))
        questions = NUMBERED_QUESTION.findall(cell.source) if cell.cell_type == "markdown" else []
        if questions and not _is_followed_by_an_answer(cells, cell):
            yield questions[0]


def _lost_header(solution: Solution, line: str) -> CourseError:
    return solution.slip_at(
        re.sub(r"(?i).*question \d+: *", "", line),  # Release may have written the number.
        f"a written answer seems to have lost its cell header, and students would see it: {line.strip()[:80]}\n"
        "A question needs an answer cell with an `nbgrader=` header, and a rubric belongs in that cell. "
        "If this is meant for students, word it otherwise.",
    )


def _is_followed_by_an_answer(cells: list, question: object) -> bool:
    """Before the next question. A figure or a further paragraph may stand between the two."""
    for cell in cells[next(place for place, cell in enumerate(cells) if cell is question) + 1 :]:
        if is_written(cell):
            return True
        if cell.cell_type == "markdown" and NUMBERED_QUESTION.search(cell.source):
            break
    return False
