"""Make the zip, then say what it will earn. Nothing about the work stops the zip from being made."""

import io
import re
import zipfile
from datetime import datetime
from pathlib import Path

from coursekit.diagnosis.faulty_parts import blame_parts
from coursekit.diagnosis.known_outcomes import with_hint
from coursekit.errors import CourseError
from coursekit.judging.comparing import Stage
from coursekit.judging.key import Key
from coursekit.judging.verdicts import best_verdict
from coursekit.loading.departures import departures
from coursekit.loading.own_modules import COURSE_PACKAGES, imported_names, own_modules
from coursekit.loading.progress import answered, is_this_assignment
from coursekit.notebook.cells import Cell
from coursekit.notebook.code import code_cells
from coursekit.notebook.files import write_atomically
from coursekit.notebook.saved import SavedCell, read_notebook
from coursekit.notebook.written import find_written
from coursekit.running.jobs import Job, Limits
from coursekit.running.supervisor import GraderFault, run_job
from coursekit.student.display import BAD, GOOD, Notice, summary_notice, verdict_notice
from coursekit.student.handout import Handout, weights_problem

# What every installation of the grader has, besides what the handout itself imports.
GRADERS_PACKAGES = {"IPython", "jaxtyping", "matplotlib", "numpy", "scipy", "sklearn", "tqdm", "typing_extensions"}
UNFIT_FOR_A_FILE_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[.\s]|[.\s]$|^$')
SLOW_LAPTOP = 2


def find_notebooks(handout: Handout) -> list[Path]:
    """Those with work in them, or else the blank one. As in grading, the most complete comes first."""
    written, key = {}, handout.key
    for path in {*Path.cwd().glob("*.ipynb"), *handout.folder.glob("*.ipynb")}:
        try:
            if is_this_assignment(notebook := read_notebook(path.read_bytes()), key.template):
                written[path] = len(answered(notebook, key.template))
        except CourseError as error:
            if path.stem == key.assignment:
                raise CourseError(f"{path}: {error}") from error
    if not written:
        raise CourseError(f"There is no {key.assignment}.ipynb in {handout.folder}.")
    paths = sorted(written, key=lambda path: (-written[path], path.stem != key.assignment, -_saved(path)))
    return [path for path in paths if written[path]] or paths[:1]


def _saved(path: Path) -> float:
    return path.stat().st_mtime


def submit_saved(handout: Handout, student_id: str, pdf: bool) -> Path:
    path, *others = find_notebooks(handout)
    Notice(f"Taking {path.name}, as saved on {datetime.fromtimestamp(_saved(path)):%d %B at %H:%M}.").show()
    weights_folder = path.parent if (path.parent / handout.key.weights_name).exists() else Path.cwd()
    packed = submit(handout, student_id, path.read_bytes(), weights_folder, pdf)
    if newer := [other.name for other in others if _saved(other) > _saved(path)]:
        advice = f"If your work is there, rename it to {handout.key.assignment}.ipynb and hand in again."
        Notice(f"The zip holds {path.name}, but you saved {', '.join(newer)} later.", advice, BAD).show()
    return packed


def submit(handout: Handout, student_id: str, notebook_file: bytes, weights_folder: Path, pdf: bool) -> Path:
    key = handout.key
    if UNFIT_FOR_A_FILE_NAME.search(student_id) or len(student_id.encode("utf-8", "replace")) > 100:
        raise CourseError(f"'{student_id}' cannot be a file name. Give your student id, without a domain or a path.")
    notebook = read_notebook(notebook_file)
    cells = code_cells(notebook, key.template)
    own = _own_modules(key, cells, handout.folder) | _own_modules(key, cells, Path.cwd())
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{key.assignment}.ipynb", notebook_file)
        if (weights := weights_folder / key.weights_name).exists():
            archive.writestr(key.weights_name, weights.read_bytes())
        for name, data in own.items():
            archive.writestr(name, data)
    path = Path(f"{student_id}.zip").resolve()
    write_atomically(path, packed.getvalue())
    Notice(f"Wrote {path.name}. Checking it as the grader will; this takes a moment.").show()
    _show_score(handout, cells, own, weights_folder)
    _show_remarks(key, notebook)
    if pdf:
        from coursekit.notebook.pdf import written_pdf  # Matplotlib is slow to import.

        write_atomically(path.with_suffix(".pdf"), written_pdf(notebook, key.template, key.assignment, student_id))
    Notice(f"✓ Upload {path}" + (f" and {path.stem}.pdf" if pdf else ""), tint=GOOD).show()
    return path


def _own_modules(key: Key, cells: list[Cell], folder: Path) -> dict[str, bytes]:
    packages = [path for path in folder.iterdir() if path.name.isidentifier() and any(path.glob("*.py"))]
    paths = [*folder.glob("*.py"), *(path for package in packages for path in package.rglob("*.py"))]
    beside = {path.relative_to(folder).as_posix(): path.read_bytes for path in paths}
    return own_modules([cell.source for cell in cells], beside, key.ships)


def _show_score(handout: Handout, cells: list[Cell], own: dict[str, bytes], weights_folder: Path) -> None:
    key, shipped = handout.key, handout.shipped
    packages = {*GRADERS_PACKAGES, *COURSE_PACKAGES, *key.frameworks, *["keras"] * ("tensorflow" in key.frameworks)}
    packages |= {name.partition("/")[0].removesuffix(".py") for name in [*shipped, *own]}
    packages |= imported_names("\n".join(cell.source for cell in key.cells)) - {"google"}
    cases = {name: exercise.cases for name, exercise in key.exercises.items()}
    limits = Limits(seconds=SLOW_LAPTOP * Limits.seconds)
    try:
        runs = run_job(Job(shipped, own, key.frameworks, cells, key.cells, cases, limits, sorted(packages)))
    except GraderFault as fault:
        advice = "The zip is fine. To see your score, use the Python environment that runs the notebook."
        Notice(f"Your answers could not be checked: {fault}", advice, BAD).show()
        return
    found = {name: with_hint(one, *best_verdict(one, runs[name].outcomes)) for name, one in key.exercises.items()}
    verdicts = {name: blame_parts(key.exercises[name], verdict, found) for name, verdict in found.items()}
    for name, verdict in verdicts.items():
        if verdict.in_doubt:
            advice = "Do without it and hand in again. As it is, your TA will have to mark this exercise by hand."
            Notice(f"✗ {name} needs what the grader lacks", f"{verdict.message}\n{advice}", BAD).show()
        elif Stage.NOT_WRITTEN < verdict.stage < Stage.PASSED and not verdict.blamed:
            verdict_notice(verdict, key.exercises[name].has_gradients).show()
    summary_notice(key, verdicts, weights_problem(key, weights_folder), next_step=False).show()


def _show_remarks(key: Key, notebook: list[SavedCell]) -> None:
    written = find_written(notebook, key.template)
    empty = [
        f"{number} ({name})"
        for number, name in enumerate(key.questions, 1)
        if name not in written or not written[name].text
    ]
    if empty:
        Notice(f"○ Written questions without an answer: {', '.join(empty)}").show()
    if found := departures(code_cells(notebook, key.template), key.cells):
        Notice("Changes outside the stubs. They cost no points, but your TA will see them:", "\n".join(found)).show()
