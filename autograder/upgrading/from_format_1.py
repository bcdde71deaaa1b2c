"""Format 1 kept marks and times by student. This gives each to the attempt that it was meant for."""

from autograder.grading.marks import void_items
from autograder.grading.publishing import publish_class
from autograder.intake.enrolment import class_of
from autograder.intake.hand_in_times import give_waiting_times
from autograder.lms.numbers import number
from autograder.releasing.record import released_key
from autograder.results.lateness import Lateness, lateness_of_class
from autograder.results.totals import totals_of
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.format_1 import Format1
from autograder.store.records import CHECK_PREFIX, WRITTEN, Change, Discard, Match, Outline, Release
from autograder.upgrading.old_intake import read_lms_files, read_senders_again, take_lms_files, take_times
from autograder.upgrading.old_marks import CONDITIONS, WHO, take_marks
from coursekit.notebook.cells import CHECK

Figures = tuple[str, float | None, float | None]  # A student, and their final mark with and without written answers.


def upgrade(course: Course, store: Store) -> list[str]:
    """Call in a transaction. Returns a line for each student whose figures change."""
    store.create_tables()
    whole = Format1(store)
    lms_files = read_lms_files(store, whole)
    olds = {name: Format1(store, name) for name in whole.assignments()}
    for name, old in olds.items():
        _take_assignment(course, store, name, old)
    scores = {name: take_marks(store, name, old) for name, old in olds.items()}
    present = [name for name, old in olds.items() if name in course.assignments and old.items]
    before = {name: _former_figures(course, store, name, olds[name], scores[name]) for name in present}
    take_lms_files(course, store, olds, lms_files)
    for name in olds:
        read_senders_again(store, name)
        give_waiting_times(store, name)
    whole.remove()
    return [line for name in present for line in _differences(course, store, name, before[name])]


def _take_assignment(course: Course, store: Store, name: str, old: Format1) -> None:
    for attempt in old.attempts():
        store.attempts.put(name, attempt.id, attempt)
        if attempt.id in old.discarded:
            store.discards.add(name, attempt.id, Discard(who=WHO))
        if attempt.sender.handle in old.matches and not store.matches.about(name, attempt.sender.identity):
            store.matches.add(name, attempt.sender.identity, Match(old.matches[attempt.sender.handle], who=WHO))
    take_times(store, name, old)
    if old.items:
        store.outlines.put(name, "", Outline(old.items, CONDITIONS))
    # It kept only the code of each release. A question that one of them lacked is not found, and goes to a marker.
    key, questions = released_key(course, name), [item.name for item in old.items if item.kind == WRITTEN]
    for count, cells in enumerate(old.released_code()):
        items = [cell.id.removeprefix(CHECK_PREFIX) for cell in cells if cell.role == CHECK]
        store.releases.put(name, f"format 1, {count}", Release(items + questions, cells, key.prose if key else []))


def _former_figures(
    course: Course, store: Store, name: str, old: Format1, scores: dict[str, tuple[str, dict[str, float | None]]]
) -> dict[str, Figures]:
    """As format 1 exported them, by attempt. It took every unknown time for on time."""
    lateness, void = lateness_of_class(course.settings, store, name), void_items(course, name, old.items)
    owners = {attempt.id: one.id for one in class_of(store, name).values() for attempt in one.attempts}

    def final(attempt: str, written: bool) -> float | None:
        items = [item for item in old.items if written or item.kind != WRITTEN]
        own = [item.points if item.name in void else scores[attempt][1].get(item.name) for item in items]
        kept = 100 - lateness.get(owners[attempt], Lateness()).percent
        return None if None in own else round(round(sum(filter(None, own)), 2) * kept / 100, 2)

    counting = {one.counting.id for one in class_of(store, name).values() if one.counting}
    return {one: (scores[one][0], final(one, True), final(one, False)) for one in scores.keys() & counting}


def _differences(course: Course, store: Store, name: str, before: dict[str, Figures]) -> list[str]:
    if not store.is_copy:
        publish_class(course, store, name, anew=True)
    lines = []
    for one in totals_of(course, store, name).submissions:
        if not (attempt := one.student.counting) or attempt.id not in before:
            continue
        student, *was = before[attempt.id]
        now = [one.final(True), one.final(False)]
        lost_owner = one.student.unmatched and student != one.student.id and student in store.people.all()
        if was != now or lost_owner or (attempt.sender.readings and student != one.student.id):
            shown = 0 if was[0] != now[0] or was[0] is not None else 1
            detail = f"{number(was[shown]) or 'no mark'} → {number(now[shown]) or 'no mark'}"
            detail += " without the written answers." if shown else "."
            detail += f" It had been counted for {student}." if student != one.student.id else ""
            detail += f" {one.lateness.withheld}" if one.lateness.withheld else ""
            store.changes.add(name, attempt.id, Change("the upgrade to format 2", [detail], who=WHO))
            lines.append(f"  {name}, {one.student.id}: {detail}")
    return lines
