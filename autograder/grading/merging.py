"""`course merge`: taking in the marks that were given in a copy of the course folder."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from autograder.grading.marks import Marking, adjustment_of, points_by_rubric
from autograder.grading.publishing import publish_class
from autograder.grading.rubrics import take_rubrics, words_of
from autograder.intake.enrolment import Student, class_of
from autograder.releasing.solution_text import current_text
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.gradebook import Gradebook
from autograder.store.records import FORMAT_1, THROUGH_NBGRADER, Comment, GivenMark, Item, Outline, RubricEdit
from autograder.store.rubrics import rubric_of

Said = TypeVar("Said", GivenMark, Comment, RubricEdit)


@dataclass
class Merged:
    answers: int = 0  # Whose marks or comments were taken in without a conflict.
    rubric_items: int = 0
    conflicts: list[str] = field(default_factory=list)
    rubric_conflicts: list[str] = field(default_factory=list)
    not_here: list[str] = field(default_factory=list)  # Marked work that this folder has not graded.


def merge(course: Course, store: Store, copy: Store, assignment: str) -> Merged:
    """Both sides only ever append, so what one side alone has was done since they parted."""
    merged = Merged()
    with store.transaction():
        for side in (store, copy):
            Gradebook(side, assignment).take_in()
        outline = store.outlines.get(assignment) or Outline([])
        if outline.items:
            take_rubrics(store, current_text(course, store, assignment))
        for item in outline.items:
            _merge_rubric(store, copy, assignment, item, merged)
        students = class_of(store, assignment, with_discarded=True).values()
        owners = {attempt.id: student for student in students for attempt in student.history}
        marks, comments, items = copy.marks.all(assignment), copy.comments.all(assignment), outline.items
        for name, attempt in copy.attempts.all(assignment).items():
            named = {one.item for one in marks.get(name, [])} | {one.item for one in comments.get(name, [])}
            if named and name not in owners:
                merged.not_here.append(attempt.origin)
                continue
            merged.not_here += [f"{one} of {attempt.origin}" for one in sorted(named - {item.name for item in items})]
            for item in (item for item in items if item.name in named):
                _merge_answer(store, copy, assignment, outline, owners[name], name, item, merged)
        publish_class(course, store, assignment, cause=None)
    return merged


def _merge_answer(
    store: Store,
    copy: Store,
    assignment: str,
    outline: Outline,
    student: Student,
    attempt: str,
    item: Item,
    merged: Merged,
) -> None:
    def said_in(side: Store, attempts: Sequence[str]) -> tuple[list[GivenMark], list[Comment]]:
        marks = [one for name in attempts for one in side.marks.about(assignment, name) if one.item == item.name]
        return marks, [
            one for name in attempts for one in side.comments.about(assignment, name) if one.item == item.name
        ]

    # A mark passes between attempts with the very same answer, and so does a conflict.
    same = [one.id for one in Marking(store, assignment, outline, student).with_this_answer(item)]
    same = same if attempt in same else [attempt]
    ours, theirs, offered = said_in(store, same), said_in(copy, same), said_in(copy, [attempt])
    own_marks, own_comments = _only_in(ours[0], theirs[0]), _only_in(ours[1], theirs[1])
    new_marks, new_comments = _only_in(offered[0], ours[0]), _only_in(offered[1], ours[1])
    counting = student.counting.id if student.counting and student.counting.id in same else attempt
    for mark in new_marks:
        store.marks.add(assignment, counting, mark)
    for comment in new_comments:
        store.comments.add(assignment, counting, comment)
    clashes = []
    if own_marks and new_marks and _meaning(own_marks[-1], item) != _meaning(new_marks[-1], item):
        clashes.append([_in_words(store, assignment, item, one[-1]) for one in (own_marks, new_marks)])
    if own_comments and new_comments and own_comments[-1].text != new_comments[-1].text:
        clashes.append([f'the comment "{one[-1].text[:60]}" by {one[-1].who}' for one in (own_comments, new_comments)])
    if clashes:
        reason = "; ".join(f"here {here}, in the copy {there}" for here, there in clashes)
        store.marks.add(assignment, counting, GivenMark(item.name, None, item.points, reason=reason, in_doubt=True))
        merged.conflicts.append(f"{student.id} {item.name}: {reason}")
    elif new_marks or new_comments:
        merged.answers += 1


def _merge_rubric(store: Store, copy: Store, assignment: str, question: Item, merged: Merged) -> None:
    logs = [side.rubrics.about(assignment, question.name) for side in (store, copy)]
    for name in dict.fromkeys(edit.id for edit in logs[1]):
        ours, theirs = ([edit for edit in log if edit.id == name] for log in logs)
        own, new = _only_in(ours, theirs), _only_in(theirs, ours)
        new = [edit for edit in new if not (ours and edit.from_solution)]  # This folder's solution counts.
        if not new:
            continue
        for edit in new:
            store.rubrics.add(assignment, question.name, edit)
        if own and (words_of(own[-1]), own[-1].removed) != (words_of(last := new[-1]), new[-1].removed):
            there = (
                "removed it"
                if last.removed
                else f'made it {last.points:g} for "{last.for_marker}", "{last.for_student}"'
            )
            dispute = f"In a copy, {last.who} {there}."
            store.rubrics.add(assignment, question.name, replace(own[-1], from_solution=False, dispute=dispute))
            merged.rubric_conflicts.append(
                f'{question.name}: here {own[-1].points:g} for "{own[-1].for_marker}". {dispute}'
            )
        else:
            merged.rubric_items += not new[-1].from_solution


def _only_in(log: Sequence[Said], other: Sequence[Said]) -> list[Said]:
    shared, found = Counter(map(_identity, other)), []
    for said in log:
        shared[_identity(said)] -= 1
        found += [said] * (shared[_identity(said)] < 0)
    return found


def _identity(said: GivenMark | Comment | RubricEdit) -> Hashable:
    """What each copy records by itself bears the time at which that copy did."""
    fields = msgspec.to_builtins(said)
    if said.who in (THROUGH_NBGRADER, FORMAT_1) or fields.get("from_solution"):
        del fields["who"], fields["when"]
    return repr(fields)


def _meaning(given: GivenMark, item: Item) -> object:
    return sorted(given.ticked), given.points is None, adjustment_of(given, item), given.excused, given.in_doubt


def _in_words(store: Store, assignment: str, item: Item, given: GivenMark) -> str:
    if given.points is None:
        return f"{'excused' if given.excused else 'no mark'} by {given.who}"
    rubric = rubric_of(store, assignment, item, given.ticked)
    numbers = " ".join(str(number) for number, one in enumerate(rubric, 1) if one.id in given.ticked)
    points = points_by_rubric(rubric, given.ticked, adjustment_of(given, item), item)
    return f"{points:g}{f' (items {numbers})' if numbers else ''} by {given.who}"
