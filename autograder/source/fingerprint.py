"""One short text that changes whenever a submission might earn other marks."""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from autograder.source.course import PACKAGE, Course
from coursekit.loading.definitions import Definitions
from coursekit.loading.programs import Reading
from coursekit.loading.statements import DEFINITIONS, IMPORTS, statements_of
from coursekit.notebook.cells import Cell
from coursekit.notebook.editions import FULL

ENGINE = [PACKAGE / name for name in ("source", "releasing", "intake", "sandbox", "grading")]
ENGINE += [PACKAGE.parent / "coursekit"]
LEFT_BY_A_RUN = ("*_weights*.npz", "*.zip", "*.pyc", "saved_runs/*", "saved_runs/*/*", "spoken/*")


@cache
def engine_fingerprint() -> str:
    return _of_code(ENGINE)


@cache
def pages_fingerprint() -> str:
    """Of the code that makes feedback and reports."""
    return engine_fingerprint() + _of_code([PACKAGE / "desk", PACKAGE / "results"])


def current_fingerprint(course: Course, assignment: str, seed: int | None) -> str:
    edition, files = (
        course.settings.edition.get(assignment, FULL),
        files_fingerprint(course.solution_folder(assignment)),
    )
    return hashlib.sha256(f"{seed} {edition} {engine_fingerprint()} {files}".encode()).hexdigest()[:24]


def files_fingerprint(folder: Path, leave_out: Sequence[str] = ()) -> str:
    files = [
        path for path in folder.rglob("*") if path.is_file() and not any(map(path.match, [*LEFT_BY_A_RUN, *leave_out]))
    ]
    visible = [path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    return _of_files(visible)


def code_behind(cases: str, exercises: Sequence[str]) -> dict[str, str]:
    """For each exercise, the code in cases.py that it reaches; or the whole file, where that is unsure."""
    tree, found = ast.parse(cases), dict.fromkeys(exercises, cases)
    body, plain = tree.body[bool(ast.get_docstring(tree)) :], (ast.Assign, ast.AnnAssign, ast.AugAssign)
    # A name may be extended, since its last value then reaches the earlier ones.
    bound = [name for one in statements_of(cases) for name in one.binds if not one.needs.get(name)]
    if not all(isinstance(node, (*DEFINITIONS, *IMPORTS, *plain)) for node in body) or len(bound) > len({*bound}):
        return found
    declarations = defaultdict(list)
    for node in [node for statement in body if isinstance(statement, plain) for node in ast.walk(statement)]:
        match node:
            case ast.Call(args=[ast.Constant(str(name)), *_]) if name in found:
                declarations[name].append(ast.unparse(node))
                node.func, node.args, node.keywords = ast.Name("_declared"), [], []
    own = "".join(f"\n_of_{name} = [{', '.join(calls)}]" for name, calls in declarations.items())
    definitions = Definitions([Cell(ast.unparse(tree) + own)])
    shared = Reading(definitions, "ASSIGNMENT").all_text()
    return found | {name: shared + Reading(definitions, f"_of_{name}").all_text() for name in declarations}


def grading_conditions(course: Course, fingerprint: str) -> str:
    return f"{fingerprint} {course.settings.limits}"


def _of_code(folders: Iterable[Path]) -> str:
    return _of_files(path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".j2", ".css"))


def _of_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths, key=lambda path: path.parts):
        digest.update(path.read_bytes())
    return digest.hexdigest()
