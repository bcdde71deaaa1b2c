"""The student's notebook as it is on disk."""

import os
import re
import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from coursekit.errors import CourseError
from coursekit.loading.progress import answered, is_this_assignment
from coursekit.notebook.cells import defined_names
from coursekit.notebook.saved import SavedCell, read_notebook
from coursekit.student.handout import Handout


def read_saved(path: Path) -> list[SavedCell]:
    return _read(path, (state := path.stat()).st_mtime_ns, state.st_size)


@lru_cache(maxsize=4)
def _read(path: Path, *version: int) -> list[SavedCell]:
    return read_notebook(path.read_bytes())


def find_notebooks(handout: Handout) -> dict[Path, int]:
    """With how many answers each holds. First comes the one that is open or, as in grading, the most complete."""
    written, key = {}, handout.key
    for path in {*Path.cwd().glob("*.ipynb"), *handout.folder.glob("*.ipynb")}:
        try:
            if is_this_assignment(notebook := read_saved(path), key.template):
                written[path] = len(answered(notebook, key.template))
        except CourseError as error:
            if path.stem == key.assignment:
                raise CourseError(f"{path}: {error}") from error
    if not written:
        raise CourseError(f"There is no {key.assignment}.ipynb in {handout.folder}.")

    def rank(path: Path) -> tuple[bool, int, bool, float]:
        return path.name == _open_name(), written[path], path.stem == key.assignment, path.stat().st_mtime

    return {path: written[path] for path in sorted(written, key=rank, reverse=True)}


def _open_name() -> str:
    """As VS Code or Jupyter tells its kernel. A terminal is told nothing."""
    in_vs_code = vars(sys.modules["__main__"]).get("__vsc_ipynb_file__")
    return Path(in_vs_code or os.environ.get("JPY_SESSION_NAME", "")).name


def heading_above(notebook: Sequence[SavedCell], exercise: str) -> str:
    heading = ""
    for cell in notebook:
        if cell.grade_id == exercise or (cell.is_code and exercise in defined_names(cell.source)):
            break
        heading = heading if cell.is_code else [heading, *re.findall(r"(?m)^#+ (.+)", cell.source)][-1]
    return heading
