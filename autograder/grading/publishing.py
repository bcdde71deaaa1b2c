"""Keeping what nbgrader shows, its tables and `autograded/`, in step with the marks; and saying what changed."""

import shutil
from contextlib import suppress

from autograder.grading.marks import IN_DOUBT, Mark, Marking, void_items
from autograder.intake.enrolment import Student, class_of
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.gradebook import Gradebook, autograded_path, feedback_path
from autograder.store.records import WRITTEN, Change, Entry, GivenMark, Outline, Published
from coursekit.errors import CourseError
from coursekit.notebook.files import write_atomically

Changes = dict[str, Change]  # By student.


def publish_class(course: Course, store: Store, assignment: str, cause: str | None = "", anew: bool = False) -> Changes:
    if not (outline := store.outlines.get(assignment)):
        return {}
    with store.transaction():
        students = class_of(store, assignment)
        hand_over(store, assignment, students)
        changes = {at: publish(course, store, assignment, outline, one, cause, anew) for at, one in students.items()}
    return {name: change for name, change in changes.items() if change}


def hand_over(store: Store, assignment: str, students: dict[str, Student]) -> None:
    """What is shown of an attempt follows it when a roster or a TA tells whose it is."""
    book = Gradebook(store, assignment)
    owners = {attempt.id: one.id for one in students.values() if one.counting for attempt in one.history}
    with store.transaction():
        book.take_in()
        moved = {
            row: one for row, one in store.published.all(assignment).items() if owners.get(one.attempt) != one.student
        }
        for shown in moved.values():
            _remove_files(store, assignment, shown.student)
        book.hand_over({row: owners.get(shown.attempt) for row, shown in moved.items()})


def publish(
    course: Course,
    store: Store,
    assignment: str,
    outline: Outline,
    student: Student,
    cause: str | None = "",
    anew: bool = True,
) -> Change | None:
    """Returns what changed for a student who had been graded before. With the cause None, that is no news.

    Unless `anew`, rows that already hold these marks are left alone, and so are the messages in them.
    """
    if not student.counting:
        return None
    book, attempt = Gradebook(store, assignment), student.counting.id
    with store.transaction():
        if row := book.row_of(student.id):
            book.take_in(row)
        marks = Marking(store, assignment, outline, student).marks(void_items(course, assignment, outline.items))
        if marks is None:
            return None
        before = store.published.get(assignment, row) if row else None
        entries, answers = (
            {one.item.name: one.entry for one in marks},
            {one.item.name: one.finding.answer for one in marks},
        )
        shown = Published(student.id, attempt, outline.conditions, entries, answers)
        if anew or shown != before:
            told = {one.item.name: one.finding.message * (one.item.kind != WRITTEN or one.score == 0) for one in marks}
            book.write(shown, outline.items, told)
        book.save_student(student.id, student.name)
        copy, path = store.files.marking_copy(assignment, attempt), autograded_path(store.root, assignment, student.id)
        if copy.exists() and ((shown != before and cause is not None) or not path.exists()):
            write_atomically(path, copy.read_bytes())
        if not before or cause is None or not (details := _details(before, marks)):
            return None
        usual = "another attempt counts" if before.attempt != attempt else "the assignment or its settings changed"
        store.changes.add(assignment, attempt, change := Change(cause or usual, details))
        return change


def override(
    course: Course, store: Store, assignment: str, outline: Outline, student: Student, given: GivenMark
) -> Changes:
    if given.points is not None and not 0 <= given.points <= given.out_of:
        raise CourseError(f"{given.item} is marked from 0 to {given.out_of:g}.")
    with store.transaction():
        publish_class(course, store, assignment)
        if not student.counting or Marking(store, assignment, outline, student).marks([]) is None:
            raise CourseError(f"{student.id} has no graded work for {assignment}.")
        store.marks.add(assignment, student.counting.id, given)
        change = publish(course, store, assignment, outline, student, f"override: {given.reason}")
    return {student.id: change} if change else {}


def _details(before: Published, marks: list[Mark]) -> list[str]:
    details = [f"{name} was dropped" for name in sorted(before.entries.keys() - {mark.item.name for mark in marks})]
    for mark in marks:
        name, was, now = mark.item.name, before.entries.get(mark.item.name), mark.entry
        why = "void" if mark.message.startswith("Void") else mark.message.partition("\n")[0][:100]
        if was is None:
            details.append(f"{name} was added: {_show(mark.score)} ({why})")
        elif now.needs_marking and was.manual is not None and not was.needs_marking:
            details.append(
                f"{name}: {'it is in doubt' if mark.message == IN_DOUBT else 'the answer changed'}, so mark it again"
            )
        elif _score(was) != _score(now) or (was.needs_marking and not mark.counts):
            details.append(
                f"{name}: {_show(_score(was))} → {_show(mark.score)} of {mark.item.points:g}" + f" ({why})" * bool(why)
            )
        elif now.manual is not None and was.automatic != now.automatic and mark.item.kind != WRITTEN:
            details.append(
                f"{name}: the override of {_show(mark.score)} stays; the grader gives {_show(now.automatic)}"
            )
    return details


def _score(entry: Entry) -> float | None:
    score = entry.automatic if entry.manual is None else entry.manual
    return None if score is None or entry.needs_marking else round(score + (entry.bonus or 0), 2)


def _show(score: float | None) -> str:
    return "no mark" if score is None else f"{score:g}"


def _remove_files(store: Store, assignment: str, student_id: str) -> None:
    for path in (
        autograded_path(store.root, assignment, student_id),
        feedback_path(store.root, assignment, student_id),
    ):
        shutil.rmtree(path.parent, ignore_errors=True)
        with suppress(OSError):  # It holds other assignments.
            path.parent.parent.rmdir()
