"""A student's handout, built from a list of what goes in."""

import io
import re
import zipfile
from importlib import metadata

from autograder.releasing.wording import render_text
from autograder.source.course import PACKAGE, STARTER, Course
from autograder.source.solution import Solution
from coursekit.errors import CourseError
from coursekit.notebook.editions import CASES, shipped_files
from coursekit.notebook.files import write_atomically
from coursekit.spec import FRAMEWORKS

DISTRIBUTION = "trees-and-sequences"
ALWAYS_NEEDED = ("jaxtyping", "jupyterlab", "matplotlib", "numpy", "pooch", "psutil", "tqdm")
FOR_THE_PDF = ("beautifulsoup4", "latex2mathml", "mistune", "noto-cjk-sans-jp-regular", "typst")


def write_handout(course: Course, solution: Solution) -> None:
    name, assignment = solution.name, solution.assignment
    notebook = course.released_notebook(name)
    paths = {path.name: path for path in (notebook, notebook.with_suffix(".key"), STARTER / "prepare_submission.sh")}
    unused = [f"{framework}_calls.py" for framework in FRAMEWORKS if framework not in assignment.frameworks]
    kit = sorted(path for path in (PACKAGE.parent / "coursekit").rglob("*.py") if path.name not in unused)
    paths |= {path.relative_to(PACKAGE.parent).as_posix(): path for path in kit}
    for module in ("__init__", "sources", *assignment.data):
        paths[f"data_scripts/{module}.py"] = PACKAGE.parent / "data_scripts" / f"{module}.py"
    if missing := [path for path in paths.values() if not path.is_file()]:
        raise CourseError(f"The handout of {name} needs {missing[0]}, which is missing.")
    due = course.settings.due.get(name)
    packages = sorted(
        {*ALWAYS_NEEDED, *(FOR_THE_PDF if solution.questions else ()), *assignment.frameworks, *assignment.requirements}
    )
    facts: dict[str, object] = {
        "name": name,
        "title": course.settings.title,
        "due": due and course.settings.show_time(due),
    }
    facts["has_data"] = assignment.data
    contents = {member: path.read_bytes() for member, path in paths.items()} | {
        **shipped_files(solution.folder, [CASES, *assignment.ships], solution.edition),
        "requirements.txt": "".join(f"{_requirement(package)}\n" for package in packages).encode(),
        "environment.yml": render_text("environment.yml.j2", **facts).encode(),
        "README.md": render_text("README.md.j2", **facts).encode(),
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for member, data in contents.items():
            info = zipfile.ZipInfo(f"{name}/{member}", (2020, 1, 1, 0, 0, 0))
            info.external_attr = (0o100755 if member.endswith(".sh") else 0o100644) << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED)
    write_atomically(course.handout(name), packed.getvalue())


def _requirement(package: str) -> str:
    """With the lower bound that the course itself is tested with."""
    ours = metadata.requires(DISTRIBUTION) or []
    return next((line for line in ours if re.split(r"[<>=;\s\[]", line)[0] == package and ";" not in line), package)
