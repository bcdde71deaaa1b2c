"""The course's record of what it has handed out."""

import hashlib
from contextlib import suppress

import msgspec

from autograder.releasing.mark_scheme import items_of
from autograder.source.course import Course
from autograder.source.solution import Solution
from autograder.store.database import Store
from autograder.store.records import Release, ReleasedCell
from coursekit.errors import CourseError
from coursekit.judging.key import Key, read_key


def release_of(key: Key) -> Release:
    cells = [ReleasedCell(cell.source, cell.id, cell.role) for cell in key.cells]
    return Release([item.name for item in items_of(key)], cells, key.prose, rules=key.rules)


def keep_release(store: Store, assignment: str, handed_out: Release) -> None:
    name = hashlib.sha256(msgspec.json.encode(handed_out)).hexdigest()[:16]
    if not store.releases.get(assignment, name):
        store.releases.put(assignment, name, msgspec.structs.replace(handed_out, batch=store.last_batch(assignment)))


def released_key(course: Course, assignment: str) -> Key | None:
    with suppress(CourseError):
        return read_key(course.released_notebook(assignment).with_suffix(".key"))
    return None


def released_prompts(course: Course, solution: Solution) -> list[str]:
    """Another edition may word the same question otherwise, and use its words for plain text."""
    key = released_key(course, solution.name)
    return [one.prompt for one in key.questions.values()] if key and key.edition == solution.edition else []
