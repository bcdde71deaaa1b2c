"""One short text that changes whenever a submission might earn other marks."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from autograder.source.course import PACKAGE, Course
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


def grading_conditions(course: Course, fingerprint: str) -> str:
    return f"{fingerprint} {course.settings.limits}"


def _of_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths, key=lambda path: path.parts):
        digest.update(path.read_bytes())
    return digest.hexdigest()
