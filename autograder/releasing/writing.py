"""Writing what is handed out: the notebook, its key and the handout; and the solved notebook."""

import hashlib
from contextlib import suppress
from pathlib import Path

from autograder.releasing.handouts import write_handout
from autograder.releasing.keys import equivalent
from autograder.releasing.mark_scheme import current_scheme
from autograder.releasing.record import keep_release, release_of, released_prompts
from autograder.releasing.student_notebook import solved_notebook
from autograder.source.course import Course
from autograder.source.pairing import write_notebook
from autograder.source.slips import require_sound
from autograder.source.solution import Solution, solution_of
from autograder.store.database import Store
from coursekit.errors import CourseError
from coursekit.judging.key import Key, read_key
from coursekit.notebook.files import write_atomically
from coursekit.notebook.saved import fingerprint, read_notebook
from coursekit.notebook.written import TEXT_STUB


def write_release(course: Course, store: Store, solution: Solution) -> None:
    """Nothing is written unless the solution and every mistake behave."""
    require_sound(solution, released_prompts(course, solution))
    scheme, notebook_path = current_scheme(course, store, solution), course.released_notebook(solution.name)
    key_path = notebook_path.with_suffix(".key")
    keep_release(store, solution.name, release_of(scheme.public))
    _keep_if_worked_in(notebook_path, key_path)
    write_notebook(notebook_path, scheme.notebook)
    if not holds_equivalent(key_path, scheme.public):
        scheme.public.save(key_path)
    write_handout(course, solution)


def write_solved(course: Course, assignment: str) -> Path:
    solution, path = solution_of(course, assignment), course.root / "solved" / f"{assignment}.ipynb"
    require_sound(solution, released_prompts(course, solution))
    write_atomically(path.with_name(".gitignore"), b"*\n")  # A course's own may be older than this folder.
    write_notebook(path, solved_notebook(solution, course.settings))
    return path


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
