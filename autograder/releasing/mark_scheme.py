"""An assignment as it stands in `solutions/` now: what release hands out and grading goes by."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from nbformat import NotebookNode

from autograder.releasing.keys import PUBLIC_SEED, make_key
from autograder.releasing.student_notebook import released_prose, student_notebook
from autograder.source.course import Course
from autograder.source.fingerprint import current_fingerprint
from autograder.source.solution import Solution
from autograder.store.database import Store
from autograder.store.records import EXERCISE, TRAINED, WRITTEN, Item
from coursekit.errors import CourseError
from coursekit.judging.key import Key, read_key
from coursekit.notebook.editions import shipped_files
from coursekit.spec import TRAINED_RESULT


@dataclass(frozen=True)
class MarkScheme:
    solution: Solution
    notebook: NotebookNode  # As students get it.
    secret: Key
    public: Key
    fingerprint: str  # Of all that marks depend on.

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
    notebook, seed = student_notebook(solution, course.settings), store.files.seed_or_new()
    fingerprint, folder = current_fingerprint(course, solution.name, seed), store.files.keys(solution.name)

    def cached(path: Path, key_seed: int) -> Key:
        try:
            return replace(read_key(path), prose=released_prose(notebook))  # The due date is part of the prose.
        except CourseError:
            make_key(solution, notebook, key_seed).save(path)
            return read_key(path)

    secret, public = cached(folder / f"{fingerprint}.key", seed), cached(folder / f"{fingerprint}.public", PUBLIC_SEED)
    for path in folder.iterdir():
        if path.stem != fingerprint:
            path.unlink(missing_ok=True)
    return MarkScheme(solution, notebook, secret, public, fingerprint)
