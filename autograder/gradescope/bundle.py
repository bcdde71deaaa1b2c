"""What the zip holds on one assignment. On Gradescope only root may read it."""

from pathlib import Path
from types import ModuleType
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from autograder.grading.assessment import Terms
from autograder.store.records import Item, Release
from coursekit.errors import CourseError
from coursekit.judging.key import read_key
from coursekit.notebook.files import import_file
from coursekit.running.limits import Limits

ENGINE, PRIVATE = "engine", "private"  # Folders of the zip. The rest lie in PRIVATE.
PLAN, SECRET_KEY, PUBLIC_KEY, FILES, DATA = "plan.json", "secret.key", "public.key", "files", "data"


class Plan(Struct, frozen=True):
    """What the course folder knew, besides the keys."""

    items: list[Item]  # Without the written answers.
    void: list[str]
    limits: Limits
    current: Release
    releases: list[Release]
    minutes: Annotated[float, Meta(gt=0)]  # Gradescope's time-out.


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder, self.plan = folder, msgspec.json.decode((folder / PLAN).read_bytes(), type=Plan)
        self.secret, self.public = read_key(folder / SECRET_KEY), read_key(folder / PUBLIC_KEY)
        shipped = {name: (folder / FILES / name).read_bytes() for name in self.public.ships}
        self.terms = Terms(self.public, shipped, self.plan.limits, self.plan.current, self.plan.releases)

    def trained_module(self) -> ModuleType:
        try:
            return import_file(self.folder / FILES / "trained.py", self.public.edition)
        except Exception as error:
            raise CourseError(f"trained.py: {type(error).__name__}: {error}") from error
