"""`course release`, which does nothing slow while its last output still holds."""

from pathlib import Path

from autograder.releasing.mark_scheme import current_scheme
from autograder.releasing.record import keep_release, release_of
from autograder.releasing.solution_text import current_text
from autograder.source.course import PACKAGE, SETTINGS_FILE, STARTER, Course
from autograder.source.fingerprint import current_fingerprint
from autograder.source.solution import solution_of
from autograder.store.database import Store
from autograder.store.files import digest
from autograder.store.outline import save_outline
from autograder.store.records import Item, Outline


def release(course: Course, store: Store, assignment: str) -> tuple[Path, list[Item]]:
    """Returns the handout and its items."""
    solution, receipt = solution_of(course, assignment), store.files.keys(assignment) / "released"
    if not receipt.exists() or receipt.read_bytes() != _state(course, store, assignment):
        from autograder.releasing.writing import write_release

        write_release(course, store, solution)
        current_text(course, store, assignment)  # While the frameworks are at hand.
        store.files.keep(receipt, _state(course, store, assignment))
    scheme = current_scheme(course, store, solution)
    with store.transaction():
        keep_release(store, assignment, release_of(scheme.public))  # The gradebook may be a restored one.
        if not store.results.all(assignment):  # Marks keep the points that they were given out of until a regrade.
            save_outline(store, assignment, Outline(scheme.items))
    return course.handout(assignment), scheme.items


def _state(course: Course, store: Store, assignment: str) -> bytes:
    """Of all that goes into a release, and all that comes out."""
    notebook = course.released_notebook(assignment)
    paths = [notebook, notebook.with_suffix(".key"), course.handout(assignment), course.root / SETTINGS_FILE]
    paths += [STARTER / "prepare_submission.sh", *sorted((PACKAGE.parent / "data_scripts").glob("*.py"))]
    digests = [digest(path.read_bytes()) for path in paths if path.exists()]
    return " ".join([current_fingerprint(course, assignment, store.files.seed()), *digests]).encode()
