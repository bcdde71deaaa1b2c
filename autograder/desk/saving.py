"""What markers send, checked and stored. A save is whole or not at all, and on disk when it returns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from autograder.desk.answers import Answer, Answers
from autograder.grading.marks import adjustment_of, points_by_rubric
from autograder.grading.publishing import publish
from autograder.store.records import WRITTEN, Comment, GivenMark, Item, RubricEdit
from autograder.store.rubrics import rubric_of
from coursekit.errors import CourseError

MOST_ITEMS = 50
Text = Annotated[str, Meta(max_length=10_000)]
Words = Annotated[str, Meta(max_length=2000)]


class Refused(CourseError):
    """Trying again would not help."""


class Stale(Refused):
    """The page had not seen what is stored now."""


class Given(Struct, frozen=True):
    """A mark as a page holds it."""

    marked: bool = False
    ticked: list[str] = []
    adjustment: float = 0  # Without a rubric, the score.
    reason: Words = ""
    in_doubt: bool = False


class Save(Struct, frozen=True):
    """What is None stays as it is."""

    key: str
    version: str
    mark: Given | None = None
    comment: Text | None = None


class ItemSave(Struct, frozen=True):
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{8}\Z")]
    version: int  # 0 for a new one.
    points: float
    for_marker: Words
    for_student: Words
    removed: bool = False


def as_given(given: GivenMark | None, item: Item) -> Given:
    if not given or given.points is None:
        return Given()
    return Given(True, sorted(given.ticked), adjustment_of(given, item), given.reason)


def standing_mark(answer: Answer) -> Given:
    """Saving this again would change nothing, which is how a page undoes."""
    mark = answer.mark
    return Given(in_doubt=mark.finding.credit is not None) if mark.waits else as_given(mark.given, mark.item)


def save_marks(answers: Answers, name: str, who: str, saves: Sequence[Save]) -> None:
    store, when = answers.store, datetime.now(UTC)
    with _whole(answers):
        item = answers.item(name)
        for save in saves:
            if not (answer := answers.fresh(save.key, name)):
                raise Stale("This answer no longer counts: it was excused, discarded or matched to another student.")
            if save.version.partition(" ")[0] != answer.content:
                raise Stale("The answer has changed since you opened it: the work was graded again.")
            comment = answer.mark.comment if save.comment is None else save.comment.strip()
            if save.version != answer.version:
                if save.mark in (None, standing_mark(answer)) and comment == answer.mark.comment:
                    continue  # The page never heard that its save had arrived.
                last = max((said for said, _ in answer.history), key=lambda said: said.when, default=None)
                raise Stale(f"{last.who if last else 'Someone'} has changed this mark since you opened it.")
            assert answer.student.counting
            attempt = answer.student.counting.id
            if save.mark:
                store.marks.add(answers.assignment, attempt, _checked(answers, answer, save.mark, who, when))
            # A comment that stays beside a new mark is repeated, so that each step of the history is whole.
            if comment != answer.mark.comment or (save.mark and comment):
                store.comments.add(answers.assignment, attempt, Comment(name, comment, who=who, when=when))
            cause = f"override: {save.mark.reason or 'taken back'}" if save.mark and item.kind != WRITTEN else None
            publish(answers.course, store, answers.assignment, answers.outline, answer.student, cause)
            answers.fresh(save.key, name)


def _checked(answers: Answers, answer: Answer, mark: Given, who: str, when: datetime) -> GivenMark:
    item = answer.mark.item
    if not mark.marked:
        return GivenMark(item.name, None, item.points, in_doubt=mark.in_doubt, who=who, when=when)
    rubric = rubric_of(answers.store, answers.assignment, item, mark.ticked)
    if set(mark.ticked) - {one.id for one in rubric}:
        raise Refused("The rubric has no such item.")
    if not (-item.points if mark.ticked else 0) <= mark.adjustment <= item.points:
        raise Refused(f"This is marked from 0 to {item.points:g}.")
    if item.kind != WRITTEN and not mark.reason.strip():
        raise Refused("An override needs a reason. The student sees it.")
    return GivenMark(
        item.name,
        points_by_rubric(rubric, mark.ticked, mark.adjustment, item),
        item.points,
        reason=mark.reason.strip(),
        ticked=sorted(set(mark.ticked)),
        adjustment=mark.adjustment,
        who=who,
        when=when,
    )


def save_item(answers: Answers, name: str, who: str, save: ItemSave) -> int:
    """Returns the item's version."""
    store, assignment = answers.store, answers.assignment
    answers.refresh(at_once=True)
    with _whole(answers):
        question, log = answers.item(name), [one for one in store.rubrics.about(assignment, name) if one.id == save.id]
        words = save.for_marker.strip() or save.for_student.strip(), save.for_student.strip()
        if save.version != len(log):
            if log and (log[-1].points, log[-1].for_marker, log[-1].for_student, log[-1].removed) == (
                save.points,
                *words,
                save.removed,
            ):
                return len(log)
            raise Stale(f"{log[-1].who if log else 'Someone'} has changed this item since you opened it.")
        if question.kind != WRITTEN or not abs(save.points) <= question.points:
            raise Refused(f"An item is worth from −{question.points:g} to {question.points:g} points.")
        if not words[0]:
            raise Refused("An item needs words.")
        if not log and len(rubric_of(store, assignment, question)) >= MOST_ITEMS:
            raise Refused(f"A rubric has at most {MOST_ITEMS} items.")
        having = [one for one in answers.to(name).values() if save.id in standing_mark(one).ticked]
        if save.removed and having:
            raise Refused(f"{len(having)} marked with this item. Take it off them first, or make it worth 0.")
        is_expected = bool(log) and log[-1].is_expected
        edit = RubricEdit(save.id, save.points, question.points, *words, save.removed, is_expected=is_expected, who=who)
        store.rubrics.add(assignment, name, edit)
        for answer in having:
            publish(answers.course, store, assignment, answers.outline, answer.student, None)
            answers.fresh(answer.key, name)
    return len(log) + 1


@contextmanager
def _whole(answers: Answers) -> Iterator[None]:
    try:
        with answers.store.transaction():
            answers.read_class()
            yield
    except Exception:
        answers.forget()
        raise
