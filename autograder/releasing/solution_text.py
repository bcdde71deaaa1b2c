"""What marking and the report need of a solution's text. Reading that takes seconds, and imports the frameworks."""

import msgspec

from autograder.source.course import Course
from autograder.source.fingerprint import current_fingerprint
from autograder.source.rubrics import Rubric
from autograder.source.solution import solution_of
from autograder.store.database import Store
from coursekit.notebook.template import Question


class SolutionText(msgspec.Struct, frozen=True):
    name: str
    answers: dict[str, str]
    questions: dict[str, Question]
    rubrics: dict[str, Rubric]


def current_text(course: Course, store: Store, assignment: str) -> SolutionText:
    """It is kept beside the keys, and read again when the solution has changed."""
    basis = current_fingerprint(course, assignment, None)
    if not (text := store.files.recall(assignment, "text", basis, SolutionText)):
        solution = solution_of(course, assignment)
        text = SolutionText(solution.name, solution.answers, solution.questions, solution.rubrics)
        if basis == current_fingerprint(course, assignment, None):  # Unless it was edited meanwhile.
            store.files.remember(assignment, "text", basis, text)
    return text
