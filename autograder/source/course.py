"""A course folder: where everything lies, and how a new one is made."""

import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autograder.source.settings import Settings, read_settings
from autograder.store.files import Files
from coursekit.errors import CourseError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries what a new course starts with; in a checkout, the checkout is that course.
STARTER = PACKAGE / "starter" if (PACKAGE / "starter").is_dir() else PACKAGE.parent
SETTINGS_FILE = "course.toml"
STARTER_FILES = [SETTINGS_FILE, "nbgrader_config.py", "prepare_submission.sh", ".gitignore"]


@dataclass(frozen=True)
class Course:
    root: Path

    @cached_property
    def settings(self) -> Settings:
        settings = read_settings(self.root / SETTINGS_FILE)
        for name in [*settings.due, *settings.extensions, *settings.void, *settings.edition, *settings.weights]:
            if name not in self.assignments:
                known = ", ".join(self.assignments)
                raise CourseError(f"{SETTINGS_FILE} names '{name}', which is not in solutions/. There is: {known}.")
        return settings

    @property
    def assignments(self) -> list[str]:
        return sorted(path.parent.name for path in (self.root / "solutions").glob("*/cases.py"))

    def solution_folder(self, assignment: str) -> Path:
        if assignment not in self.assignments:
            raise CourseError(f"There is no assignment '{assignment}'. There is: {', '.join(self.assignments)}.")
        return self.root / "solutions" / assignment

    def handout(self, assignment: str) -> Path:
        return self.root / "handouts" / f"{assignment}.zip"

    def released_notebook(self, assignment: str) -> Path:
        return self.root / "assignments" / assignment / f"{assignment}.ipynb"


def find_course() -> Course:
    for folder in [Path.cwd(), *Path.cwd().parents]:
        if (folder / SETTINGS_FILE).exists():
            return Course(folder)
    raise CourseError(f"This is not a course folder: there is no {SETTINGS_FILE}. `course init DIR` makes one.")


def create_course(root: Path, like: Path = STARTER) -> Course:
    """With the assignments of the course `like`, and the starter's settings."""
    if root.exists() and (not root.is_dir() or any(path.name != ".git" for path in root.iterdir())):
        raise CourseError(f"{root} is not empty. Name a new folder.")
    litter = shutil.ignore_patterns("__pycache__", ".*", "*_weights*.npz", "*.zip", "saved_runs")
    shutil.copytree(like / "solutions", root / "solutions", ignore=litter)
    for name in STARTER_FILES:
        shutil.copy(like / name if name != SETTINGS_FILE and (like / name).exists() else STARTER / name, root / name)
    (root / "prepare_submission.sh").chmod(0o755)
    # Nobody may be late against a date that the instructor never chose.
    settings = (root / SETTINGS_FILE).read_text(encoding="utf-8")
    undated = re.sub(r"^(?=\S+ = \d{4}-\d\d-\d\d)", "# ", settings, flags=re.MULTILINE)
    (root / SETTINGS_FILE).write_text(undated, encoding="utf-8")
    Files(root).seed_or_new()
    return Course(root.resolve())
