"""Finding an assignment's files: in an unzipped handout, or in a course folder."""

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

from coursekit.errors import CourseError
from coursekit.judging.key import Key, read_key
from coursekit.notebook.editions import shipped_files
from coursekit.running.quiet import without_start_up_lines


@dataclass(frozen=True)
class Handout:
    key: Key
    folder: Path  # Holds the key and the notebook.
    code_folder: Path  # Holds `cases.py` and the other shipped files.

    @property
    def shipped(self) -> dict[str, bytes]:
        return shipped_files(self.code_folder, self.key.ships, self.key.edition)

    def prepare_imports(self) -> None:
        if str(self.code_folder) not in sys.path:
            sys.path.insert(0, str(self.code_folder))
        if "tensorflow" in self.key.frameworks and "tensorflow" not in sys.modules:
            with without_start_up_lines():
                importlib.import_module("tensorflow").config.list_physical_devices()  # It also speaks as it looks.


def key_paths() -> dict[str, Path]:
    """The keys of the nearest folder that has any, by assignment."""
    for root in [Path.cwd(), *Path.cwd().parents, Path(__file__).resolve().parents[2]]:
        beside_notebook = [path for path in root.glob("*.key") if path.with_name("cases.py").exists()]
        if found := beside_notebook or sorted(root.glob("assignments/*/*.key")):
            return {path.stem: path for path in found}
    return {}


def find_handout(assignment: str) -> Handout:
    paths = key_paths()
    if assignment not in paths:
        others = f" Here there is: {', '.join(paths)}." if paths else ""
        raise CourseError(f"Cannot find {assignment}.key. Work in the folder that the handout unzipped to.{others}")
    folder = paths[assignment].parent
    code_folder = folder if (folder / "cases.py").exists() else folder.parent.parent / "solutions" / assignment
    return Handout(read_key(paths[assignment]), folder, code_folder)


def nearest_assignment() -> str:
    paths = key_paths()
    names = [name for name, path in paths.items() if path.parent == Path.cwd()] or list(paths)
    if len(names) != 1:
        advice = f"Name one after your id: {', '.join(names)}." if names else "Run this in the handout's folder."
        raise CourseError(f"Which assignment? {advice}")
    return names[0]
