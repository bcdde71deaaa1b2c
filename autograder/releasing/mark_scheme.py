"""An assignment as it stands in `solutions/` now: what release hands out and grading goes by."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from autograder.source.course import Course
from autograder.source.fingerprint import current_fingerprint
from autograder.source.solution import Solution
from autograder.store.database import Store
from autograder.store.files import digest
from autograder.store.records import EXERCISE, TRAINED, WRITTEN, Item
from coursekit.errors import CourseError
from coursekit.judging.key import Key, read_key
from coursekit.notebook.editions import shipped_files
from coursekit.notebook.files import write_atomically
from coursekit.spec import TRAINED_RESULT

if TYPE_CHECKING:
    from nbformat import NotebookNode


@dataclass(frozen=True)
class MarkScheme:
    solution: Solution
    notebook_file: bytes  # As students get it.
    secret: Key
    public: Key
    fingerprint: str  # Of all that marks depend on.

    @cached_property
    def notebook(self) -> "NotebookNode":
        from nbformat import v4  # Slow to import.

        return v4.reads(self.notebook_file.decode())

    @cached_property
    def items(self) -> list[Item]:
        return items_of(self.public)

    @cached_property
    def shipped(self) -> dict[str, bytes]:
        return shipped_files(self.solution.folder, self.public.ships, self.public.edition)


def items_of(key: Key) -> list[Item]:
    return [
        *(Item(name, EXERCISE, one.points, one.extra_credit, joins=one.joins) for name, one in key.exercises.items()),
        *([Item(TRAINED_RESULT, TRAINED, key.trained_points)] if key.trained_points else []),
        *(Item(name, WRITTEN, question.points, prompt=question.prompt) for name, question in key.questions.items()),
    ]


def current_scheme(course: Course, store: Store, solution: Solution) -> MarkScheme:
    """Makes the keys again if the solution, the seed or the checking code has changed."""
    store.require_files()
    with suppress(CourseError, OSError):
        return _as_cached(course, store, solution)
    # These import nbgrader, and then the frameworks.
    from autograder.releasing.keys import PUBLIC_SEED, make_key
    from autograder.releasing.student_notebook import released_prose, student_notebook
    from autograder.source.pairing import notebook_bytes

    notebook = student_notebook(solution, course.settings)  # First, since it brings the source files in step.
    secret, public, released = paths = _cache_paths(course, store, solution.name)
    for path, seed in [(secret, store.files.seed_or_new()), (public, PUBLIC_SEED)]:
        try:
            key = replace(read_key(path), prose=released_prose(notebook))  # The due date is part of the prose.
        except CourseError:
            key = make_key(solution, notebook, seed)
        key.save(path)
    for path in set(secret.parent.iterdir()) - {*paths}:
        path.unlink(missing_ok=True)
    write_atomically(released, notebook_bytes(notebook))
    return _as_cached(course, store, solution)


def _as_cached(course: Course, store: Store, solution: Solution) -> MarkScheme:
    secret, public, released = _cache_paths(course, store, solution.name)
    return MarkScheme(solution, released.read_bytes(), read_key(secret), read_key(public), secret.stem)


def _cache_paths(course: Course, store: Store, assignment: str) -> tuple[Path, Path, Path]:
    settings, fingerprint = course.settings, current_fingerprint(course, assignment, store.files.seed_or_new())
    stated = digest(f"{settings.due.get(assignment)} {settings.time_zone} {settings.late}".encode())[:8]
    folder = store.files.keys(assignment)
    return folder / f"{fingerprint}.key", folder / f"{fingerprint}.public", folder / f"{fingerprint}-{stated}.ipynb"
