"""`course new`: a working assignment with one of each kind of cell, for an author to change."""

import importlib.util
import keyword
import re
from pathlib import Path

from autograder.releasing.wording import render_text
from autograder.source.course import Course
from coursekit.errors import CourseError
from coursekit.notebook.files import write_atomically


def write_assignment(course: Course, name: str, framework: str) -> Path:
    folder = course.root / "solutions" / name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name) or keyword.iskeyword(name):
        raise CourseError(f"'{name}' cannot name an assignment. Use letters, digits and _, and start with a letter.")
    if folder.exists():
        raise CourseError(f"{folder} exists already, and is left as it is.")
    if name in ("cases", "mistakes", "trained") or importlib.util.find_spec(name):
        raise CourseError(f"{name}.py would hide the Python module of that name. Choose another.")
    for template, file in [("notebook", name), ("mistakes", "mistakes"), ("cases", "cases")]:
        text = render_text(f"new/{template}.py.j2", name=name, framework=framework, torch=framework == "torch")
        write_atomically(folder / f"{file}.py", text.encode())
    return folder
