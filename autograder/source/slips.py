"""An author's slips that would leak an answer or go unnoticed. They stop `course release` and `course verify`."""

import ast
import copy
import difflib
import importlib.util
import itertools
import math
import pkgutil
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nbformat import ValidationError
from nbgrader.nbgraderformat import MetadataValidator, SchemaTooNewError, SchemaTooOldError
from nbgrader.nbgraderformat import ValidationError as MetadataError

import data_scripts
from autograder.source.cells import DELIMITER, GIVEN, grade_id, grading_metadata, is_answer, is_written
from autograder.source.lost_questions import require_nothing_for_markers, require_questions_kept
from autograder.source.solution import Solution
from autograder.store.records import CHECK_PREFIX
from coursekit.errors import CourseError
from coursekit.loading.definitions import Definitions
from coursekit.loading.own_modules import imported_names
from coursekit.notebook.cells import SETTINGS, defined_names, parse_cell
from coursekit.notebook.editions import CASES
from coursekit.running.bans import full_name
from coursekit.spec import FRAMEWORKS, LOOPS, TRAINED_RESULT


def require_sound(solution: Solution, released_prompts: Iterable[str]) -> None:
    for slip in itertools.chain(_headers(solution), _rubrics(solution)):  # These need no framework, and so no wait.
        raise slip
    require_declared(solution)
    require_questions_kept(solution, released_prompts)
    require_nothing_for_markers(solution)
    for slip in itertools.chain(_names_in_the_notebook(solution), _names_in_the_other_files(solution)):
        raise slip
    if TRAINED_RESULT in solution.points and not hasattr(solution.module("trained"), "measure"):
        raise CourseError(f"{solution.name}: trained.py must define `measure`.")


def require_declared(solution: Solution) -> None:
    """Without these there is no key, so they stop grading too."""
    for slip in itertools.chain(_headers(solution), _declarations(solution)):
        raise slip


def _headers(solution: Solution) -> Iterator[CourseError]:
    for cell in solution.cells:
        name, header = grade_id(cell), f'"grade_id": "{grade_id(cell)}"'
        try:
            MetadataValidator().validate_cell(copy.deepcopy(cell))
        except (ValidationError, MetadataError, SchemaTooNewError, SchemaTooOldError) as error:
            yield solution.slip_at(header, f"cell '{name}': {str(error).splitlines()[0]}")
        marks = [found[1].lower() for found in DELIMITER.findall(cell.source)]
        if is_answer(cell) and "begin" not in marks:
            yield solution.slip_at(header, f"'{name}' has no line '# BEGIN SOLUTION'.")
        if is_answer(cell) and marks != ["begin", "end"] * marks.count("begin"):
            yield solution.slip_at(header, f"in '{name}', a solution begins and has no end solution line.")
        if marks and not is_answer(cell) and not is_written(cell):
            line = next((one for one in cell.source.split("\n") if one.startswith(("def ", "class "))), "SOLUTION")
            yield solution.slip_at(line, "this cell holds a solution, and lacks an exercise's `nbgrader=` header.")


def _declarations(solution: Solution) -> Iterator[CourseError]:
    assignment = solution.assignment
    declared = [exercise.name for exercise in assignment.exercises]
    for name in (name for name in solution.answers if name not in declared):
        problem = f"cases.py has no Exercise named '{name}'."
        for meant in difflib.get_close_matches(name, set(declared) - solution.answers.keys(), 1):
            yield solution.slip_at(f'"{meant}"', f"{problem} Is '{meant}' meant to be it?", CASES)
        yield solution.slip_at(f'"grade_id": "{name}"', problem)
    if TRAINED_RESULT in solution.points and not assignment.trained:
        yield solution.slip_at(
            CHECK_PREFIX + TRAINED_RESULT, "this marks a trained result, but cases.py declares none."
        )
    for name in set(assignment.frameworks) - {*FRAMEWORKS}:
        yield solution.slip_at(f'"{name}"', f"`frameworks` is a tuple of some of: {', '.join(FRAMEWORKS)}.", CASES)
    for name in set(assignment.data) - {*data_scripts.NAMES}:
        yield solution.slip_at(f'"{name}"', f"`data` names {name}, which is not in data_scripts/.", CASES)
    staff = ("mistakes.py", "trained.py", f"{solution.name}.py", f"{solution.name}.ipynb")
    for name in assignment.ships:
        path = solution.folder / name
        if not path.is_file() or Path(name).is_absolute() or ".." in Path(name).parts:
            yield solution.slip_at(f'"{name}"', f"`ships` names {name}, which is not a file in this folder.", CASES)
        if any((solution.folder / own).exists() and path.samefile(solution.folder / own) for own in staff):
            yield solution.slip_at(f'"{name}"', f"{name} is for staff, and cannot be in `ships`.", CASES)


def _names_in_the_notebook(solution: Solution) -> Iterator[CourseError]:
    known = _exercises_of_any_edition(solution)
    for cell in (cell for cell in solution.cells if cell.cell_type == "code"):
        name, parsed = grade_id(cell), parse_cell(cell.source)
        if parsed.error:
            yield solution.slip_at(parsed.error.rpartition(": ")[2], parsed.error.partition("\n")[0])
        if is_answer(cell) and name not in defined_names(cell.source):
            yield solution.slip_at(f'"grade_id": "{name}"', f"this cell must define `{name}`, as its header says.")
        for function, argument in _calls_on_text(parsed.statements):
            if function == "start" and argument != solution.name:
                yield solution.slip_at(f'start("{argument}', f"`start` takes this folder's name, '{solution.name}'.")
            if function == "check" and name.startswith(CHECK_PREFIX) and name != CHECK_PREFIX + argument:
                yield solution.slip_at(f'"grade_id": "{name}"', f"the cell '{name}' checks '{argument}'.")
            if function == "check" and argument not in solution.points:
                yield solution.slip_at(f'check("{argument}"', f"no cell header gives points for '{argument}'.")
            if function in ("ready", "passes") and argument not in known:
                yield solution.slip_at(f'"{argument}"', _no_exercise(argument, known))
        for module in imported_names(cell.source):
            if (solution.folder / f"{module}.py").exists() and f"{module}.py" not in [
                CASES,
                *solution.assignment.ships,
            ]:
                yield solution.slip_at(module, f"the notebook imports {module}.py, which is not in `ships`.")
        kept = GIVEN.sub("", cell.source) if SETTINGS in cell.metadata.get("tags", []) else cell.source
        for line in re.findall(r"(?im)^.*\S.*# *given:.*", kept):
            yield solution.slip_at(line, "`# Given:` follows a one-line `NAME = value` in a settings cell.")


def _calls_on_text(statements: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            constants = (one.value for one in node.args if isinstance(one, ast.Constant))
            yield from ((node.func.id, text) for text in constants if isinstance(text, str))


def _names_in_the_other_files(solution: Solution) -> Iterator[CourseError]:
    known = _exercises_of_any_edition(solution)
    for exercise in solution.assignment.exercises:
        for part in set(exercise.joins) - known:
            yield solution.slip_at(f'"{part}"', f"'{exercise.name}' joins {_no_exercise(part, known)}", CASES)
        for part in set(exercise.stand_ins) - known:
            yield solution.slip_at(f'"{part}"', f"there is a stand-in for {_no_exercise(part, known)}", CASES)
        for ban in exercise.bans if exercise.name in solution.answers else ():
            if not _exists(solution, ban):
                yield solution.slip_at(f'"{ban}"', f"nothing is named '{ban}', so it cannot be banned.", CASES)
    for mistake in solution.mistakes:
        if mistake.exercise not in known:
            problem = f"'{mistake.name}' is a mistake in {_no_exercise(mistake.exercise, known)}"
            yield solution.slip_at(f'"{mistake.exercise}"', problem, "mistakes.py")
        try:
            if mistake.exercise in solution.answers:
                mistake.apply(solution.answers[mistake.exercise])
        except CourseError as error:
            yield solution.slip_at(f'"{mistake.name}"', str(error), "mistakes.py")


def _exists(solution: Solution, ban: str) -> bool:
    """A package that is not installed here may well be on a student's machine."""
    name = full_name(ban, Definitions(solution.code).statements)
    root = name.partition(".")[0]
    if ban == LOOPS or not root or not importlib.util.find_spec(root):
        return len(ban) > 1
    try:
        with solution.importable():
            return bool(pkgutil.resolve_name(name))
    except (ImportError, AttributeError, ValueError):
        return False


def _exercises_of_any_edition(solution: Solution) -> set[str]:
    """One that was dropped from the notebook alone is still known."""
    return {*(one.name for one in solution.assignment.exercises), *map(grade_id, filter(is_answer, solution.source))}


def _no_exercise(name: str, known: set[str]) -> str:
    return f"'{name}', which is no exercise. There are: {', '.join(sorted(known))}."


def _rubrics(solution: Solution) -> Iterator[CourseError]:
    points_of = {grade_id(cell): grading_metadata(cell).get("points", 0) for cell in solution.cells}
    for name, rubric in solution.rubrics.items():
        header, points = f'"grade_id": "{name}"', points_of[name]
        total = sum(item.points for item in rubric.items if item.points > 0)
        if rubric.items and not math.isclose(total, points):
            yield solution.slip_at(header, f"the rubric of '{name}' adds up to {total:g} points, not {points:g}.")
        if not all(item.for_marker and item.for_student for item in rubric.items):
            yield solution.slip_at(header, f"each item of '{name}' needs its words, and then `For the student:`.")
