"""An assignment's solution folder, read as staff code needs it."""

import importlib
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from nbformat import NotebookNode

from autograder.authoring import Mistake
from autograder.source.cells import grade_id, grading_metadata, is_answer, is_written
from autograder.source.course import Course
from autograder.source.pairing import read_source
from autograder.source.rubrics import Rubric, read_rubric
from autograder.store.records import CHECK_PREFIX
from coursekit.errors import CourseError
from coursekit.loading.definitions import Definitions
from coursekit.loading.loader import Answer
from coursekit.loading.programs import Reading
from coursekit.notebook.cells import Cell
from coursekit.notebook.editions import FULL
from coursekit.notebook.files import import_file
from coursekit.notebook.template import Question
from coursekit.running.quiet import without_start_up_lines
from coursekit.spec import TRAINED_RESULT, Assignment


class Solution:
    """Other attributes are the solution notebook's own definitions: `Solution(folder).gaussian_kl`."""

    _importing: ClassVar["Solution | None"] = None  # The one whose files `import` finds.

    def __init__(self, folder: Path, edition: str = FULL) -> None:
        self.folder, self.edition = folder.resolve(), edition
        self.name = self.folder.name
        self._modules: dict[str, ModuleType] = {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or hasattr(type(self), name):
            raise AttributeError(name)
        with self.importable():
            answer = Answer(Reading(Definitions(self.code), name).program())
        if answer.failure:
            raise AttributeError(f"{self.name}.{name}: {answer.failure.message}")
        return vars(self).setdefault(name, answer.value)

    @cached_property
    def notebook(self) -> NotebookNode:
        notebook = read_source(self.folder)
        if repeated := [name for name, count in Counter(map(grade_id, notebook.cells)).items() if name and count > 1]:
            raise CourseError(f"{self.name}: two cells have the grade_id '{repeated[0]}'.")
        return notebook

    @cached_property
    def code(self) -> list[Cell]:
        return [Cell(cell.source, grade_id(cell)) for cell in self.notebook.cells if cell.cell_type == "code"]

    @cached_property
    def answers(self) -> dict[str, str]:
        return {grade_id(cell): cell.source for cell in self.notebook.cells if is_answer(cell)}

    @cached_property
    def points(self) -> dict[str, float]:
        """Of each exercise and of the trained result, in the notebook's order."""
        checks = [cell for cell in self.notebook.cells if grading_metadata(cell).get("grade") and not is_written(cell)]
        points = {grade_id(cell).removeprefix(CHECK_PREFIX): _points(cell) for cell in checks}
        if unpaired := (points.keys() - {TRAINED_RESULT}) ^ self.answers.keys():
            name = min(unpaired)
            raise CourseError(f"{self.name}: '{name}' needs both a solution cell and a cell '{CHECK_PREFIX}{name}'.")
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
        return {grade_id(cell): read_rubric(cell.source) for cell in self.notebook.cells if is_written(cell)}

    @property
    def mistakes(self) -> list[Mistake]:
        """Also those of exercises that were dropped from the notebook."""
        return self._declared("mistakes", "MISTAKES") if (self.folder / "mistakes.py").exists() else []

    def code_with(self, answers: dict[str, str]) -> list[Cell]:
        return [Cell(answers.get(cell.id, cell.source), cell.id) for cell in self.code]

    def module(self, name: str) -> ModuleType:
        if name not in self._modules:
            try:
                with self.importable():
                    self._modules[name] = import_file(self.folder / f"{name}.py")
            except Exception as error:
                raise CourseError(f"{self.folder / name}.py: {type(error).__name__}: {error}") from error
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


def solution_of(course: Course, assignment: str) -> Solution:
    """In the edition that the course has picked."""
    return Solution(course.solution_folder(assignment), course.settings.edition.get(assignment, FULL))


def _points(cell: NotebookNode) -> float:
    return float(grading_metadata(cell)["points"])
