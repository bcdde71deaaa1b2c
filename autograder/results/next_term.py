"""`course next-term`: a new course with this one's assignments, rubrics and rules, and nothing of its students."""

import shutil
from dataclasses import asdict
from pathlib import Path

import msgspec
import tomlkit

from autograder.grading.rubrics import edited_rubrics
from autograder.source.cells import grade_id
from autograder.source.course import SETTINGS_FILE, Course, create_course
from autograder.source.pairing import read_source, write_notebook
from autograder.source.rubrics import Rubric
from autograder.source.settings import Settings
from autograder.store.database import Store
from coursekit.errors import CourseError


def next_term(course: Course, store: Store | None, root: Path) -> dict[str, list[str]]:
    """Returns the questions whose rubrics markers had edited, by assignment. `store` is None if there is none yet."""
    if root.resolve().is_relative_to(course.root.resolve()):
        raise CourseError(f"{root} is inside this course. Name a folder beside it, such as ../next.")
    settings = course.settings
    for name in course.assignments:
        read_source(course.solution_folder(name))  # Stops if its two files were both edited.
    rubrics = {name: edited_rubrics(course, store, name) for name in course.assignments} if store else {}
    new = create_course(root, like=course.root)
    try:
        _write_settings(new.root / SETTINGS_FILE, settings, course.assignments)
        for name in filter(rubrics.get, rubrics):
            _write_rubrics(new.solution_folder(name), rubrics[name])
    except BaseException:
        for path in (path for path in new.root.iterdir() if path.name != ".git"):  # It had nothing else.
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise
    return {name: list(edited) for name, edited in rubrics.items() if edited}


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
    above, _, below = tomlkit.dumps(file).partition("[due]\n")
    path.write_text(f"{above}[due]\n{dates}\n{below.partition(chr(10) * 2)[2]}", encoding="utf-8")


def _write_rubrics(folder: Path, rubrics: dict[str, Rubric]) -> None:
    notebook = read_source(folder)
    for cell in notebook.cells:
        if rubric := rubrics.get(grade_id(cell)):
            cell.source = rubric_text(rubric)
    write_notebook(folder / f"{folder.name}.ipynb", notebook)
    read_source(folder)  # Carries it over to the .py file.


def rubric_text(rubric: Rubric) -> str:
    """As `read_rubric` reads it."""
    items = (
        f"- {item.points:g} point{'s' * (item.points != 1)}: {' '.join(item.for_marker.split())} "
        f"For the student: {' '.join(item.for_student.split())}".rstrip()
        for item in rubric.items
    )
    return "\n\n".join(filter(None, [rubric.model_answer, "Rubric:" * bool(rubric.items), "\n".join(items)]))
