"""Which files of an upload are the work: one notebook, its weights, and the student's own modules."""

import re
from pathlib import PurePosixPath

from autograder.intake.archives import File, student_files
from autograder.lms.file_names import copy_number
from coursekit.errors import CourseError
from coursekit.judging.key import Key
from coursekit.loading.own_modules import own_modules
from coursekit.loading.progress import answered, is_this_assignment
from coursekit.notebook.saved import SavedCell, read_notebook

MOST_NOTEBOOKS = 20
MODULES = "modules"  # The folder of an attempt that holds them.


def is_zipped(files: list[File]) -> bool:
    return bool(files) and files[0].suffix == ".zip" and not any(file.suffix == ".ipynb" for file in files)


def choose_files(key: Key, files: list[File]) -> tuple[dict[str, bytes], list[str]]:
    """Returns the files by the names that they are stored under, and what the TA should know of the choice."""
    if zipped := is_zipped(files):
        files = student_files(files[0].read()) + files[1:]
    name, notes = f"{key.assignment}.ipynb", list[str]()
    chosen, data, cells = _best_notebook(key, files, notes)
    if zipped and str(chosen.path) != name:
        notes.append(f"The notebook was found as {_shown(chosen)}.")
    contents, folder = {name: data}, chosen.path.parent
    if key.trained and (weights := _best_weights(key, files, folder, notes)):
        contents[key.weights_name] = weights.read()
    beside = {str(file.path.relative_to(folder)): file.read for file in files if file.path.is_relative_to(folder)}
    modules = own_modules([cell.source for cell in cells if cell.is_code], beside, key.ships)
    return contents | {f"{MODULES}/{path}": source for path, source in modules.items()}, notes


def _best_notebook(key: Key, files: list[File], notes: list[str]) -> tuple[File, bytes, list[SavedCell]]:
    """Recognised by content. Of several, the one with the most answers."""
    notebooks = [file for file in files if file.suffix == ".ipynb"]
    if not notebooks:
        listing = ", ".join(file.path.name[:60] for file in files[:3]) or "nothing"
        raise CourseError(f"There is no notebook, only: {listing}.")
    if len(notebooks) > MOST_NOTEBOOKS:
        raise CourseError(f"There are more than {MOST_NOTEBOOKS} notebooks.")
    answers, error = {}, CourseError(f"The notebook holds none of the exercises of {key.assignment}.")
    for file in notebooks:
        try:
            cells = read_notebook(data := file.read())
        except CourseError as unreadable:
            error = unreadable
            notes += [f"{_shown(file)} could not be read."]
            continue
        if is_this_assignment(cells, key.template):
            if len(notebooks) == 1:
                return file, data, cells
            answers[file] = answered(cells, key.template)
    if not answers:
        raise error
    best = max(
        answers,
        key=lambda file: (
            len(answers[file]),
            copy_number(file.path.name),
            file.path.stem == key.assignment,
            -len(file.path.parts),
        ),
    )
    if len(answers) > 1:
        notes.append(f"Of {len(answers)} notebooks, the most complete counts: {best.path.name[:100]}.")
    for file in (file for file in answers if answers[file] - answers[best]):
        notes.append(f"Only {_shown(file)} answers {', '.join(sorted(answers[file] - answers[best]))}.")
    return best, (data := best.read()), read_notebook(data)


def _best_weights(key: Key, files: list[File], folder: PurePosixPath, notes: list[str]) -> File | None:
    def rank(file: File) -> tuple[int, ...]:
        name = file.path.name.lower()
        is_weights = key.assignment.lower() in name or "weights" in name
        is_beside, is_exact = file.path.parent == folder, file.path.name == key.weights_name
        return (
            is_weights,
            not re.search("previous|unjudged", name),
            is_beside,
            is_exact,
            key.assignment in name,
            copy_number(name),
        )

    saved = sorted((file for file in files if file.suffix == ".npz"), key=rank, reverse=True)
    if rivals := [file for file in saved[1:] if rank(file)[:2] == rank(saved[0])[:2]]:
        notes.append(f"The weights in {_shown(saved[0])} count, not those in {', '.join(map(_shown, rivals[:3]))}.")
    return saved[0] if saved else None


def _shown(file: File) -> str:
    return str(file.path)[:100].encode("utf-8", "replace").decode()
