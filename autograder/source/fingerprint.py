"""One short text that changes whenever a submission might earn other marks."""

import ast
import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from autograder.source.course import PACKAGE, Course
from coursekit.loading.definitions import Definitions
from coursekit.loading.programs import Reading
from coursekit.loading.statements import DEFINITIONS, IMPORTS
from coursekit.notebook.cells import Cell
from coursekit.notebook.editions import FULL

ENGINE = [PACKAGE.parent / "coursekit", *(PACKAGE / name for name in ("source", "releasing", "sandbox", "grading"))]
LEFT_BY_A_RUN = ("*_weights*.npz", "*.zip", "*.pyc", "saved_runs/*", "saved_runs/*/*", "spoken/*")


@cache
def engine_fingerprint() -> str:
    return _of_files(path for folder in ENGINE for path in folder.rglob("*") if path.suffix in (".py", ".j2"))


def current_fingerprint(course: Course, assignment: str, seed: int | None) -> str:
    folder = course.solution_folder(assignment)
    files = [path for path in folder.rglob("*") if path.is_file() and not any(map(path.match, LEFT_BY_A_RUN))]
    visible = [path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    edition = course.settings.edition.get(assignment, FULL)
    return hashlib.sha256(f"{seed} {edition} {engine_fingerprint()} {_of_files(visible)}".encode()).hexdigest()[:24]


def code_behind(cases: str, exercises: Sequence[str]) -> dict[str, str]:
    """For each exercise, a digest of the code in cases.py that it reaches; or the whole file, where that is unsure."""
    tree, found = ast.parse(cases), dict.fromkeys(exercises, cases)
    plain = (*DEFINITIONS, *IMPORTS, ast.Assign, ast.AnnAssign)
    if not all(isinstance(node, plain) for node in tree.body[bool(ast.get_docstring(tree)) :]):
        return found
    calls = [node for node in ast.walk(tree.body[-1]) if getattr(getattr(node, "func", ""), "id", "") == "Exercise"]
    for call in calls:
        match call:
            case ast.Call(args=[ast.Constant(str(name)), *_]) if found.get(name) == cases:
                definitions = Definitions([Cell(cases), Cell(f"_exercise = {ast.unparse(call)}")])
                program = Reading(definitions, "_exercise").program()
                found[name] = cases if program.needing_data else program.fingerprint
    return found


def grading_conditions(course: Course, fingerprint: str) -> str:
    return f"{fingerprint} {course.settings.limits}"


def _of_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths, key=lambda path: path.parts):
        digest.update(path.read_bytes())
    return digest.hexdigest()
