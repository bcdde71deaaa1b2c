"""Taking the solution's rubrics into the store, and markers' edits back out of it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from difflib import SequenceMatcher

from msgspec.structs import replace

from autograder.releasing.solution_text import SolutionText
from autograder.source.course import Course
from autograder.source.rubrics import Rubric, RubricItem
from autograder.source.solution import solution_of
from autograder.store.database import Store
from autograder.store.files import digest
from autograder.store.records import RubricEdit
from autograder.store.rubrics import out_of

LIKENESS_OF_A_REWORDED_ITEM = 0.6


def take_rubrics(store: Store, solution: SolutionText) -> bool:
    """Records what has changed in the solution's rubrics since the last time. Returns whether anything has."""
    changed = False
    with store.transaction():
        for name, rubric in solution.rubrics.items():
            known = {edit.id: edit for edit in store.rubrics.about(solution.name, name) if edit.from_solution}
            for edit in _differences(known, rubric.items, solution.questions[name].points):
                store.rubrics.add(solution.name, name, edit)
                changed = True
    return changed


def edited_rubrics(course: Course, store: Store, assignment: str) -> dict[str, Rubric]:
    """For the next term: the rubric of each question where markers changed, added or removed an item."""
    solution, found = solution_of(course, assignment), {}
    for name, rubric in solution.rubrics.items():
        log, points = store.rubrics.about(assignment, name), solution.questions[name].points
        log += _differences({edit.id: edit for edit in log if edit.from_solution}, rubric.items, points)
        latest = {edit.id: edit for edit in log}.values()
        items = [words_of(out_of(edit, points)) for edit in latest if not edit.removed]
        if items != rubric.items and not all(edit.from_solution for edit in latest):
            found[name] = Rubric(rubric.model_answer, items)
    return found


def words_of(edit: RubricEdit) -> RubricItem:
    return RubricItem(edit.points, edit.for_marker, edit.for_student)


def _differences(known: Mapping[str, RubricEdit], items: Sequence[RubricItem], points: float) -> list[RubricEdit]:
    """The solution's items have no ids, so each is taken for the known one that it is most like."""
    likenesses = [(_likeness(old, new), at, old.id) for at, new in enumerate(items) for old in known.values()]
    ids: dict[int, str] = {}
    for likeness, at, name in sorted(likenesses, key=lambda one: -one[0]):
        if likeness >= LIKENESS_OF_A_REWORDED_ITEM and at not in ids and name not in ids.values():
            ids[at] = name
    edits = []
    for at, item in enumerate(items):
        name = ids.get(at) or digest(repr([at, item]).encode())[:8]  # The same in every copy of the course.
        if name not in known or known[name].removed or words_of(out_of(known[name], points)) != item:
            words = item.for_marker, item.for_student
            edits.append(RubricEdit(name, item.points, points, *words, from_solution=True, is_expected=True))
    gone = [old for old in known.values() if old.id not in ids.values() and not old.removed]
    return edits + [replace(old, removed=True, when=datetime.now(UTC)) for old in gone]


def _likeness(old: RubricEdit, new: RubricItem) -> float:
    return SequenceMatcher(
        None, f"{old.for_marker} {old.for_student}", f"{new.for_marker} {new.for_student}", False
    ).ratio()
