"""The report's pairs of answers that are close to one another or to the solution."""

from collections.abc import Sequence

from autograder.releasing.solution_text import current_text
from autograder.results.totals import Submission
from autograder.source.course import Course
from autograder.source.fingerprint import pages_fingerprint
from autograder.store.database import Store
from autograder.store.records import Pair


def similar_pairs(course: Course, store: Store, assignment: str, graded: Sequence[Submission]) -> list[Pair]:
    """Worked out again only when the solution, or what someone handed in, has changed."""
    named = {f"{one.student.id} ({one.student.team})" if one.student.team else one.student.id: one for one in graded}
    answered = {
        name: [mark.item.name for mark in one.marks if mark.finding.answer not in ("", "none")]
        for name, one in named.items()
    }
    if not named:
        return []
    solution = current_text(course, store, assignment)
    basis = [pages_fingerprint(), solution, answered, [one.student.counting for one in graded]]
    if (pairs := store.files.recall(assignment, "similar", basis, list[Pair])) is None:
        # These are slow to import.
        from autograder.grading.marking_copy import read_marking_copy
        from autograder.results.similar_answers import compare
        from autograder.source.cells import grade_id

        texts = {}
        for name, one in named.items():
            cells = read_marking_copy(store.files, assignment, one.student.counting, outputs=False)
            texts[name] = {grade_id(cell): cell.source for cell in cells if grade_id(cell) in answered[name]}
        store.files.remember(assignment, "similar", basis, pairs := compare(solution, texts))
    return pairs
