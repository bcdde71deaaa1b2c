"""Refuses a Mac that the frameworks do not support, and puts what `course init` copies into the wheel."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STARTER_FILES = ["course.toml", "nbgrader_config.py", "prepare_submission.sh", ".gitignore"]


class StarterHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # pip builds this before it looks for the frameworks, whose own refusal does not say why.
        if refusal := runpy.run_path(str(root / "coursekit" / "student" / "machine.py"))["unsupported"]():
            raise SystemExit(refusal)
        if version == "editable":  # That reads the starter files from the checkout.
            return
        solutions = [
            path for path in root.glob("solutions/*/*") if path.is_file() and path.suffix not in (".npz", ".zip")
        ]
        for path in [*solutions, *(root / name for name in STARTER_FILES)]:
            build_data["force_include"][str(path)] = f"autograder/starter/{path.relative_to(root).as_posix()}"
