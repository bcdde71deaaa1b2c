"""Finding an assignment's files: in an unzipped handout, or in a course folder."""

from dataclasses import dataclass
from pathlib import Path

from coursekit.errors import CourseError
from coursekit.judging.key import Key, read_key
from coursekit.judging.weights import is_from_quick_run, read_weights


@dataclass(frozen=True)
class Handout:
    key: Key
    folder: Path  # Holds the key and the notebook.
    code_folder: Path  # Holds `cases.py` and the other shipped files.

    @property
    def shipped(self) -> dict[str, bytes]:
        return {name: (self.code_folder / name).read_bytes() for name in self.key.ships}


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


def weights_problem(key: Key, folder: Path) -> str | None:
    if not key.trained:
        return None
    path = folder / key.weights_name
    if not path.exists():
        return f"There is no {path.name} yet: run the training cells, and the one that saves the weights."
    try:
        read_weights(path.read_bytes(), key.trained)
    except CourseError as error:
        return str(error)
    if is_from_quick_run(path):
        return "The weights are from a run with QUICK = True, and will earn little. Set it to False and train again."
    return None
