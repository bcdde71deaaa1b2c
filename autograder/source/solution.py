"""An assignment's solution folder, read as staff code needs it."""

from __future__ import annotations

import ast
import copy
import importlib
import os
import re
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

from autograder.authoring import Mistake
from autograder.source.cells import DELIMITER, grade_id, grading_metadata, is_answer, is_written
from autograder.source.course import Course
from autograder.source.places import slip_at, slip_on
from autograder.source.rubrics import Rubric, read_rubric
from autograder.store.records import CHECK_PREFIX
from coursekit.errors import CourseError
from coursekit.loading.definitions import Definitions
from coursekit.loading.loader import Answer
from coursekit.loading.programs import Reading
from coursekit.notebook.cells import Cell, parse_cell
from coursekit.notebook.editions import EDITIONS, FULL, belongs
from coursekit.notebook.files import import_file
from coursekit.notebook.template import Question
from coursekit.running.quiet import without_start_up_lines
from coursekit.spec import TRAINED_RESULT, Assignment

# These take a second to import, and a course that has not changed is graded without reading its notebook.
if TYPE_CHECKING:
    from nbformat import NotebookNode

    from autograder.source.numbering import Numbering


class Solution:
    """Other attributes are the solution notebook's own definitions: `Solution(folder).gaussian_kl`."""

    _importing: ClassVar["Solution | None"] = None  # The one whose files `import` finds.

    def __init__(self, folder: Path, edition: str = FULL) -> None:
        self.folder, self.edition = folder.resolve(), edition
        self.name = self.folder.name
        self._modules: dict[str, ModuleType] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets its place, and nothing that was read from there."""
        return Solution, (self.folder, self.edition)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or hasattr(type(self), name):
            raise AttributeError(name)
        with self.importable():
            answer = Answer(Reading(Definitions(self.code), name).program())
        if answer.failure:
            raise AttributeError(f"{self.name}.{name}: {answer.failure.message}")
        return vars(self).setdefault(name, answer.value)

    @cached_property
    def source(self) -> list[NotebookNode]:
        """The cells of all editions."""
        from autograder.source.pairing import read_source

        return list(read_source(self.folder).cells)

    @property
    def editions(self) -> list[str]:
        named = {FULL, *(tag for cell in self.source for tag in cell.metadata.get("tags", []))}
        return [edition for edition in EDITIONS if edition in named]

    @cached_property
    def cells(self) -> list[NotebookNode]:
        """Of this edition, with the text as it was written."""
        if self.edition not in self.editions:
            known = ", ".join(self.editions)
            raise CourseError(f"No cell of {self.name} is tagged for the edition '{self.edition}'. It has: {known}.")
        cells = [cell for cell in self.source if belongs(cell.metadata.get("tags", []), self.edition)]
        if repeated := [name for name, count in Counter(map(grade_id, cells)).items() if name and count > 1]:
            raise self.slip_at(f'"{repeated[0]}"', f"two cells of the {self.edition} edition have this grade_id.")
        return cells

    @cached_property
    def notebook(self) -> NotebookNode:
        """This edition, as if it were the only one."""
        from autograder.source.pairing import tidy

        cells = copy.deepcopy(self.cells)
        for cell in cells:
            cell.source = self._text_of(cell)
            cell.metadata["tags"] = [tag for tag in cell.metadata.get("tags", []) if tag not in EDITIONS]
        return tidy(cells)

    @cached_property
    def _numbering(self) -> Numbering:
        from autograder.source.numbering import Numbering

        return Numbering(
            self.cells,
            self.edition,
            lambda name: any(one.extra_credit for one in self.assignment.exercises if one.name == name),
        )

    def _text_of(self, cell: NotebookNode) -> str:
        from autograder.source.numbering import TextSlip

        try:
            return self._numbering.text_of(cell)
        except TextSlip as slip:
            raise self.slip_at(slip.args[1], f"{slip.args[0]}.") from slip

    def slip_at(self, text: str, problem: str, file: str = "") -> CourseError:
        """An error that names the first line with this text, in the notebook or in another `file`."""
        return slip_at(self.folder / (file or f"{self.name}.py"), self.edition, text, problem)

    def slip_in(self, file: str, error: Exception, context: str = "", near: str = "") -> CourseError:
        """At the line of that file where it was raised, or else at the first with the text `near`."""
        path = self.folder / file
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        problem = f"{context}{type(error).__name__}: {error}"
        return self.slip_at(near, problem, file) if near and not line else slip_on(path, line, problem)

    @cached_property
    def code(self) -> list[Cell]:
        return [Cell(cell.source, grade_id(cell)) for cell in self.cells if cell.cell_type == "code"]

    @cached_property
    def answers(self) -> dict[str, str]:
        return {grade_id(cell): cell.source for cell in self.cells if is_answer(cell)}

    @cached_property
    def points(self) -> dict[str, float]:
        """Of each exercise and of the trained result, in the notebook's order."""
        checks = [cell for cell in self.cells if grading_metadata(cell).get("grade") and not is_written(cell)]
        points = {grade_id(cell).removeprefix(CHECK_PREFIX): _points(cell) for cell in checks}
        if unpaired := (points.keys() - {TRAINED_RESULT}) ^ self.answers.keys():
            name = min(unpaired)
            problem = f"'{name}' needs both a solution cell and a cell '{CHECK_PREFIX}{name}', each with its header."
            raise self.slip_at(f'{name}", "locked"', problem)
        return points

    @cached_property
    def questions(self) -> dict[str, Question]:
        cells = self.notebook.cells
        return {
            grade_id(cell): Question(_points(cell), above.source)
            for above, cell in zip(cells, cells[1:], strict=False)
            if is_written(cell)
        }

    @property
    def assignment(self) -> Assignment:
        return self._declared("cases", "ASSIGNMENT")

    @cached_property
    def rubrics(self) -> dict[str, Rubric]:
        return {grade_id(cell): read_rubric(self._text_of(cell)) for cell in self.cells if is_written(cell)}

    @property
    def mistakes(self) -> list[Mistake]:
        """Also those of exercises that were dropped from the notebook."""
        return self._declared("mistakes", "MISTAKES") if (self.folder / "mistakes.py").exists() else []

    @property
    def methods_given_away(self) -> list[str]:
        """Those of an exercise's class that hold no solution. Students get them whole, which may be an oversight."""
        return [
            f"{name}.{method.name}"
            for name, source in self.answers.items()
            for method in (one for node in parse_cell(source).statements for one in getattr(node, "body", []))
            if isinstance(method, ast.FunctionDef) and re.search(rf"(?m)^class {name}\b", source)
            if not DELIMITER.search("\n".join(source.split("\n")[method.lineno - 1 : method.end_lineno]))
        ]

    def code_with(self, answers: dict[str, str]) -> list[Cell]:
        return [Cell(answers.get(cell.id, cell.source), cell.id) for cell in self.code]

    def module(self, name: str) -> ModuleType:
        if name not in self._modules:
            try:
                with self.importable():
                    self._modules[name] = import_file(self.folder / f"{name}.py", self.edition)
            except Exception as error:
                raise self.slip_in(f"{name}.py", error) from error
        return self._modules[name]

    def _declared(self, module: str, name: str) -> Any:
        if not hasattr(self.module(module), name):
            raise CourseError(f"{self.folder / module}.py must define {name}.")
        return getattr(self.module(module), name)

    @contextmanager
    def importable(self) -> Iterator[None]:
        """As in a handout, its files are found by name. Another assignment may have files of the same names."""
        if (other := Solution._importing) is not self:
            if other:
                other._forget_imports()
            sys.path.insert(0, str(self.folder))
            importlib.invalidate_caches()
            Solution._importing = self
        # Bytecode goes by the second and the size, and so can outlive an edit.
        usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            with chdir(self.folder), without_start_up_lines():
                yield
        finally:
            sys.dont_write_bytecode = usual

    def _forget_imports(self) -> None:
        sys.path[:] = [path for path in sys.path if path != str(self.folder)]
        for name, module in list(sys.modules.items()):
            spec = vars(module).get("__spec__") if isinstance(module, ModuleType) else None
            places = [spec.origin, *(spec.submodule_search_locations or [])] if spec else []
            if any(str(place).startswith(f"{self.folder}{os.sep}") for place in places):
                del sys.modules[name]


def solution_of(course: Course, assignment: str, edition: str | None = None) -> Solution:
    """In the edition that the course has picked, unless another is named."""
    return Solution(course.solution_folder(assignment), edition or course.settings.edition.get(assignment, FULL))


def _points(cell: NotebookNode) -> float:
    return float(grading_metadata(cell)["points"])
