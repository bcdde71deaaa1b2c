"""`course next-term`: a new course with this one's assignments, rubrics and rules, and nothing of its students."""

import math
import re
import shutil
from dataclasses import asdict
from pathlib import Path

import msgspec
import tomlkit

from autograder.grading.rubrics import edited_rubrics
from autograder.source.cells import grade_id
from autograder.source.course import SETTINGS_FILE, Course, create_course
from autograder.source.pairing import read_source, write_notebook
from autograder.source.rubrics import Rubric, RubricItem, read_rubric, without_rubric
from autograder.source.settings import Settings
from autograder.source.solution import Solution, solution_of
from autograder.store.database import Store
from coursekit.errors import CourseError


def next_term(course: Course, store: Store | None, root: Path) -> list[str]:
    """Returns what the instructor should look at. `store` is None if there is none yet."""
    if root.resolve().is_relative_to(course.root.resolve()):
        raise CourseError(f"{root} is inside this course. Name a folder beside it, such as ../next.")
    settings = course.settings
    for name in course.assignments:
        read_source(course.solution_folder(name))  # Stops if its two files were both edited.
    rubrics = {name: edited_rubrics(course, store, name) for name in course.assignments} if store else {}
    new = create_course(root, like=course.root)
    try:
        _write_settings(new.root / SETTINGS_FILE, settings, course.assignments)
        edited = [_write_rubrics(solution_of(new, name), own) for name, own in rubrics.items() if own]
    except BaseException:
        for path in (path for path in new.root.iterdir() if path.name != ".git"):  # It had nothing else.
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise
    return [remark for remarks in edited for remark in remarks]


def _write_settings(path: Path, old: Settings, assignments: list[str]) -> None:
    """Into the starter's file, since even a comment in the old one may name a student."""
    file = tomlkit.parse(path.read_text(encoding="utf-8"))
    file["title"], file["time_zone"] = old.title, old.time_zone.key
    tables = {
        "edition": old.edition,
        "late": msgspec.structs.asdict(old.late),
        "weights": old.weights,
        "total": msgspec.structs.asdict(old.total),
        "limits": asdict(old.limits),
    }
    for title, values in tables.items():
        table = file.setdefault(title, {})
        for name, value in values.items():
            table[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    dates = "".join(f"# {name} = {old.due[name]:%Y-%m-%d %H:%M:%S}\n" for name in assignments if name in old.due)
    # The old dates are only a reminder, as nobody may be late against a date that the instructor never chose.
    text = re.sub(r"(?m)^\[due\]\n(#.*\n)*", lambda due: f"[due]\n{dates}" if dates else due[0], tomlkit.dumps(file))
    path.write_text(text, encoding="utf-8")


def _write_rubrics(solution: Solution, rubrics: dict[str, Rubric]) -> list[str]:
    remarks, shown = [], {grade_id(cell): cell.source for cell in solution.notebook.cells}
    for cell in solution.cells:
        if rubric := rubrics.get(name := grade_id(cell)):
            items, further = _split(rubric.items, points := solution.questions[name].points)
            # As it was written, the model answer may say something else in another edition.
            old = shown[name] if "<%" in cell.source.removeprefix(without_rubric(cell.source)) else cell.source
            cell.source = _cell_text(old, items, further)
            remark = f"{solution.name}, {name}: markers edited the rubric. Check that it names no student."
            if items and not _adds_up(items, points):
                remark += f" Before release, make its items add up to {points:g}."
            remarks.append(remark)
    notebook = read_source(solution.folder)
    notebook.cells = solution.source
    write_notebook(solution.folder / f"{solution.name}.ipynb", notebook)
    read_source(solution.folder)  # Carries it over to the .py file.
    return remarks


def _cell_text(old: str, items: list[RubricItem], further: list[RubricItem]) -> str:
    """Notes for the staff go below the heading, since `course solution` shows students all that is above it."""
    answer = without_rubric(old)
    lines = [
        f"- {one.points:g} points: {_in_one_line(one.for_marker)}\n  For the student: {_in_one_line(one.for_student)}"
        for one in items
    ]
    notes = [read_rubric(old).model_answer.removeprefix(answer).strip()]
    notes += [f"Markers also gave {one.points:g} for: {_in_one_line(one.for_marker)}" for one in further]
    return "\n\n".join(filter(None, [answer, "\n".join(["Rubric:", *lines]), *notes]))


def _split(items: list[RubricItem], points: float) -> tuple[list[RubricItem], list[RubricItem]]:
    """A solution's items add up to its points, and have words for the student. What markers added beyond is a note."""
    worded = [one for one in items if one.for_student]
    for count in range(len(worded), 0, -1):
        if _adds_up(worded[:count], points):
            worded = [one for at, one in enumerate(worded) if at < count or one.points <= 0]
            break
    return worded, [one for one in items if one not in worded]


def _adds_up(items: list[RubricItem], points: float) -> bool:
    return math.isclose(sum(one.points for one in items if one.points > 0), points)


def _in_one_line(text: str) -> str:
    """Markers' words are text, and never a part of the solution's templates."""
    return " ".join(text.split()).replace("<%", "< %")
