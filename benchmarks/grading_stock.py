"""The same assignment as a stock nbgrader course: the same checks as ordinary hidden tests, and no training.

Every choice here favours nbgrader. Only the imports and definitions that answers need are left in the notebook, the
expected outputs are computed beforehand, and it runs on one thread, as ours does. It is spared bans and stand-ins.
"""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.api import Gradebook

from autograder.releasing.mark_scheme import MarkScheme
from autograder.source.cells import grade_id, is_answer
from autograder.source.solution import Solution
from autograder.store.records import CHECK_PREFIX
from coursekit.loading.definitions import Definitions
from coursekit.loading.programs import Reading
from coursekit.loading.statements import split_imports
from coursekit.running.children import CHILD_ENVIRONMENT

BIN = Path(sys.executable).parent
HIDDEN_TESTS = """
from pathlib import Path
from types import SimpleNamespace

import cases
import trained
from coursekit.judging.key import read_key
from coursekit.running.answers import STAND_INS, run_case
from coursekit.running.bans import BANNED
from coursekit.judging.verdicts import judge
from coursekit.judging.weights import credit, read_weights

KEY = read_key(Path("secret.key"))
EXERCISES = {exercise.name: exercise for exercise in cases.ASSIGNMENT.exercises}


def test(name, namespace):
    if name == "trained_result":
        figure = trained.measure(read_weights(Path(KEY.weights_name).read_bytes(), KEY.trained))
        assert credit(KEY.trained, figure) == 1
    else:
        key = KEY.exercises[name]
        answer = SimpleNamespace(value=namespace[name], explain=failed)
        outcomes = [
            expected if BANNED in case or STAND_INS in case else run_case(answer, EXERCISES[name], case)
            for case, expected in zip(key.cases, key.expected)
        ]
        assert judge(key, outcomes).passed


def failed(error):
    raise error
"""


def _needed_statements(reference: Solution) -> set[str]:
    """A mistake may use an import that the solution does not."""
    solution = Definitions(reference.code)
    plans = [Reading(solution, name).program().statements for name in reference.answers]
    for mistake in reference.mistakes:
        code = reference.code_with({mistake.exercise: mistake.apply(reference.answers[mistake.exercise])})
        plans.append(Reading(Definitions(code), mistake.exercise).program().statements)
    return {ast.dump(statement.node) for plan in plans for statement in plan}


class StockCourse:
    def __init__(self, root: Path, scheme: MarkScheme, zips: list[Path]) -> None:
        self.root, self.name = root, scheme.secret.assignment
        self._needed = _needed_statements(scheme.solution)
        self.comparable = {name for name, exercise in scheme.secret.exercises.items() if not exercise.joins}
        source = root / "source" / self.name
        source.mkdir(parents=True)
        shutil.copy(scheme.solution.folder / "trained.py", source)
        for name, data in scheme.shipped.items():
            (source / name).write_bytes(data)
        scheme.secret.save(source / "secret.key")
        (source / "hidden.py").write_text(HIDDEN_TESTS, encoding="utf-8")
        config = (
            "c = get_config()\nc.Execute.timeout = 120\nc.CourseDirectory.db_url = 'sqlite:///gradebook.db?timeout=60'"
        )
        (root / "nbgrader_config.py").write_text(config, encoding="utf-8")
        nbformat.write(self._without_training(scheme.notebook), source / f"{self.name}.ipynb")
        self._nbgrader("generate_assignment", self.name).wait()
        self.students = [path.stem for path in zips]
        for student, handed_in in zip(self.students, zips, strict=True):
            folder = root / "submitted" / student / self.name
            zipfile.ZipFile(handed_in).extractall(folder)
            path = folder / f"{self.name}.ipynb"
            nbformat.write(self._without_training(nbformat.read(path, 4)), path)

    def autograde(self, students: list[str], processes: int) -> None:
        shares = [students[start::processes] for start in range(processes)]
        others = [",".join(sorted(set(self.students) - set(share))) for share in shares]
        options = [["autograde", self.name, "--force", f"--CourseDirectory.student_id_exclude={ids}"] for ids in others]
        for process in [self._nbgrader(*arguments) for arguments in options]:
            assert process.wait() == 0, f"nbgrader failed: see {self.root}/log"

    def passed(self, student: str) -> set[str]:
        with closing(Gradebook(f"sqlite:///{self.root / 'gradebook.db'}")) as book:
            grades = book.find_submission_notebook(self.name, self.name, student).grades
            full = {grade.name.removeprefix(CHECK_PREFIX) for grade in grades if grade.score == grade.max_score}
        return full & self.comparable

    def _without_training(self, notebook: NotebookNode) -> NotebookNode:
        notebook = nbformat.from_dict(notebook)
        for cell in notebook.cells:
            if grade_id(cell).startswith(CHECK_PREFIX):
                test = f"hidden.test({grade_id(cell).removeprefix(CHECK_PREFIX)!r}, globals())"
                cell.source = f"### BEGIN HIDDEN TESTS\nimport hidden\n{test}\n### END HIDDEN TESTS"
            elif cell.cell_type == "code" and not is_answer(cell):
                parts = [part for node in ast.parse(cell.source).body for part in split_imports(node)]
                cell.source = "\n".join(ast.unparse(part) for part in parts if ast.dump(part) in self._needed)
            elif is_answer(cell):
                cell.source = f"from __future__ import annotations\n{cell.source}"
                if "raise NotImplementedError" in cell.source:
                    cell.source = "pass"
        notebook.cells = [cell for cell in notebook.cells if cell.source]
        return notebook

    def _nbgrader(self, *arguments: str) -> subprocess.Popen:
        variables = os.environ | CHILD_ENVIRONMENT | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        with (self.root / "log").open("ab") as log:
            return subprocess.Popen([BIN / "nbgrader", *arguments], cwd=self.root, env=variables, stderr=log)
