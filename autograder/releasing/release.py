"""`course release`, and the course's record of what it has handed out."""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec

from autograder.releasing.handouts import write_handout
from autograder.releasing.keys import equivalent
from autograder.releasing.mark_scheme import current_scheme, items_of
from autograder.releasing.student_notebook import solved_notebook
from autograder.source.course import Course
from autograder.source.pairing import write_notebook
from autograder.source.slips import require_sound
from autograder.source.solution import Solution, solution_of
from autograder.store.database import Store
from autograder.store.outline import save_outline
from autograder.store.records import Item, Outline, Release, ReleasedCell
from coursekit.errors import CourseError
from coursekit.judging.key import Key, read_key
from coursekit.notebook.files import write_atomically
from coursekit.notebook.saved import fingerprint, read_notebook
from coursekit.notebook.written import TEXT_STUB


def release(course: Course, store: Store, assignment: str) -> tuple[Path, list[Item]]:
    """Returns the handout and its items. Nothing is written unless the solution and every mistake behave."""
    solution = solution_of(course, assignment)
    require_sound(solution, released_prompts(course, solution))
    scheme, notebook_path = current_scheme(course, store, solution), course.released_notebook(assignment)
    key_path = notebook_path.with_suffix(".key")
    with store.transaction():
        keep_release(store, assignment, release_of(scheme.public))
        if not store.results.all(assignment):  # Marks keep the points that they were given out of until a regrade.
            save_outline(store, assignment, Outline(scheme.items))
    _keep_if_worked_in(notebook_path, key_path)
    write_notebook(notebook_path, scheme.notebook)
    if not holds_equivalent(key_path, scheme.public):
        scheme.public.save(key_path)
    return write_handout(course, solution), scheme.items


def write_solved(course: Course, assignment: str) -> Path:
    solution, path = solution_of(course, assignment), course.root / "solved" / f"{assignment}.ipynb"
    require_sound(solution, released_prompts(course, solution))
    write_atomically(path.with_name(".gitignore"), b"*\n")  # A course's own may be older than this folder.
    write_notebook(path, solved_notebook(solution, course.settings))
    return path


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


def holds_equivalent(path: Path, key: Key) -> bool:
    with suppress(CourseError):
        return equivalent(read_key(path), key)
    return False


def _keep_if_worked_in(path: Path, key_path: Path) -> None:
    """Someone may have typed into the released notebook. Its old key says what it held."""
    if not path.exists():
        return
    data = path.read_bytes()
    with suppress(CourseError):
        key = read_key(key_path)
        released = {*key.prose, *(fingerprint(text) for text in [TEXT_STUB, "", *(cell.source for cell in key.cells)])}
        if all(fingerprint(cell.source) in released for cell in read_notebook(data)):
            return
    write_atomically(path.with_name(f"{path.stem}.{hashlib.sha256(data).hexdigest()[:8]}.bak"), data)
