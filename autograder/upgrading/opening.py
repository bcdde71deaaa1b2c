"""Every command opens the course here, and finds it in the current format."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from autograder.source.course import Course
from autograder.store.database import FORMAT, Store, open_beside, open_store


@contextmanager
def open_course(course: Course, writing: bool = True) -> Iterator[Store]:
    with open_store(course.root, writing) as store:
        if store.format < FORMAT:
            from autograder.upgrading.from_format_1 import upgrade  # Needed once per course.

            _ = course.settings  # A slip in course.toml stops it before anything is written.
            backup = store.back_up() if writing else None
            with store.transaction():
                mended = upgrade(course, store)
            done = f"Upgraded the gradebook to format {FORMAT}. The old one is {backup}."
            lines = [done if backup else "The gradebook is in format 1. The next command that writes will upgrade it."]
            lines += ["These marks were wrong or in doubt:", *mended] if mended else ["No mark changes."]
            print("\n".join("".join(filter(str.isprintable, line)) for line in lines), file=sys.stderr)
        yield store


@contextmanager
def open_for_marking(course: Course) -> Iterator[Store]:
    """Only an upgrade waits for another command."""
    with open_beside(course.root) as store:
        if store.format < FORMAT:
            with open_course(course):
                pass
        yield store
