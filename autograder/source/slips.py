"""An author's slips that would leak an answer or go unnoticed. They stop `course release` and `course verify`."""

import re
from collections.abc import Iterable, Iterator

from autograder.source.cells import is_written
from autograder.source.solution import Solution
from coursekit.errors import CourseError
from coursekit.notebook.saved import fingerprint
from coursekit.spec import TRAINED_RESULT

MARKUP = r"[ \t#*_>-]*"
MARK_SCHEME = re.compile(r"(?s)BEGIN MARK SCHEME.*?END MARK SCHEME")  # nbgrader takes these out.
FOR_MARKERS = re.compile(rf"(?im)^{MARKUP}(?:rubric|model answer|mark(?:ing)? scheme)[*_ ]*(?:[:.(]|$).*")
NUMBERED_QUESTION = re.compile(rf"(?im)^{MARKUP}(?:written )?question \d+.*")


def require_sound(solution: Solution, released_prompts: Iterable[str]) -> None:
    require_questions_kept(solution, released_prompts)
    for line in _text_for_markers(solution):
        raise _lost_header(solution, line)
    for slip in _unknown_names(solution):
        raise CourseError(f"{solution.name}: {slip}")
    if TRAINED_RESULT in solution.points and not hasattr(solution.module("trained"), "measure"):
        raise CourseError(f"{solution.name}: trained.py must define `measure`.")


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
    return CourseError(
        f"{solution.name}: a written answer seems to have lost its cell header, and students would see it. Look at "
        f"{_place(solution, line)}: {line.strip()[:80]}\nA question needs an answer cell with an `nbgrader=` header, "
        "and a rubric belongs in that cell. If this is meant for students, word it otherwise."
    )


def _is_followed_by_an_answer(cells: list, question: object) -> bool:
    """Before the next question. A figure or a further paragraph may stand between the two."""
    for cell in cells[next(place for place, cell in enumerate(cells) if cell is question) + 1 :]:
        if is_written(cell):
            return True
        if cell.cell_type == "markdown" and NUMBERED_QUESTION.search(cell.source):
            break
    return False


def _place(solution: Solution, line: str) -> str:
    script = solution.folder / f"{solution.name}.py"
    lines = enumerate(script.read_text(encoding="utf-8").splitlines(), 1)
    return next((f"{script.name}, line {number}" for number, text in lines if line.strip() in text), script.name)


def _unknown_names(solution: Solution) -> Iterator[str]:
    """An exercise that was dropped from the notebook alone is still known."""
    exercises = solution.assignment.exercises
    known = {exercise.name for exercise in exercises}
    named = [(f"cases.py: '{one.name}' joins", part) for one in exercises for part in one.joins]
    named += [(f"mistakes.py: '{mistake.name}' is a mistake in", mistake.exercise) for mistake in solution.mistakes]
    for who, name in named:
        if name not in known:
            yield f"{who} '{name}', which is no exercise. There are: {', '.join(sorted(known))}."
