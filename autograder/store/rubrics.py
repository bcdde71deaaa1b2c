"""The rubric that a question's marks are given by: the solution's items, with what markers have made of them."""

from collections.abc import Collection

from msgspec.structs import replace

from autograder.store.database import Store
from autograder.store.records import Item, RubricEdit


def rubric_of(store: Store, assignment: str, question: Item, ticked: Collection[str] = ()) -> list[RubricEdit]:
    """A removed item stays for an answer that has it. If the question's points change, items keep their share."""
    latest = {edit.id: edit for edit in store.rubrics.about(assignment, question.name)}
    return [out_of(edit, question.points) for edit in latest.values() if not edit.removed or edit.id in ticked]


def out_of(edit: RubricEdit, points: float) -> RubricEdit:
    if edit.out_of in (0, points):
        return edit
    return replace(edit, points=round(edit.points * points / edit.out_of, 6), out_of=points)
