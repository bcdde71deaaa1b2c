"""Make the zip, then say what it will earn. Nothing about the work stops the zip from being made."""

import io
import os
import re
import zipfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from coursekit.errors import CourseError
from coursekit.judging.comparing import Stage
from coursekit.judging.key import Key
from coursekit.judging.verdicts import Verdict
from coursekit.loading.departures import departures
from coursekit.loading.own_modules import own_modules
from coursekit.notebook.cells import Cell
from coursekit.notebook.code import code_cells
from coursekit.notebook.files import write_atomically
from coursekit.notebook.saved import SavedCell, read_notebook
from coursekit.notebook.written import find_written
from coursekit.running.supervisor import GraderFault
from coursekit.student.checker import Work
from coursekit.student.dev_figures import DevFigures
from coursekit.student.display import BAD, GOOD, Notice, summary_notice, verdict_notice
from coursekit.student.handout import Handout
from coursekit.student.kept_weights import weights_notice
from coursekit.student.rehearsal import as_the_grader_will
from coursekit.student.saved_notebook import find_notebooks

UNFIT_FOR_A_FILE_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[.\s]|[.\s]$|^$')


def submit_saved(handout: Handout, student_id: str, pdf: bool, run: Sequence[Cell] = ()) -> Path:
    (path, answers), *others = find_notebooks(handout).items()
    saved = path.stat().st_mtime
    source = f"{path.name}, as saved on {datetime.fromtimestamp(saved):%d %B at %H:%M:%S}"
    rivals = [one.name for one, count in others if count > answers or (count and one.stat().st_mtime > saved)]
    advice = f"If your work is there, rename it to {handout.key.assignment}.ipynb, and hand in from there."
    headline = f"The zip holds {path.name}, but you saved {', '.join(rivals)} later, or with more answers."
    folder = path.parent if (path.parent / handout.key.weights_name).exists() else Path.cwd()
    return submit(
        handout,
        student_id,
        path.read_bytes(),
        folder,
        pdf,
        run,
        source,
        Notice(headline, advice, BAD) if rivals else None,
    )


def submit(
    handout: Handout,
    student_id: str,
    notebook_file: bytes,
    weights_folder: Path,
    pdf: bool,
    run: Sequence[Cell],
    source: str = "the notebook that is open",
    warning: Notice | None = None,
) -> Path:
    """`run` are the cells that the kernel has run, if there is one."""
    key, name = handout.key, student_id.encode("utf-8", "surrogateescape")
    if UNFIT_FOR_A_FILE_NAME.search(student_id) or len(name) > 100:
        raise CourseError(f"'{student_id}' cannot be a file name. Give your student id, without a domain or a path.")
    notebook = read_notebook(notebook_file)
    if unsaved := ", ".join(f"`{name}`" for name in Work(handout, run, notebook).unsaved()):
        advice = (
            "Save the notebook, and run this cell again. If the saved version is the one you want, run its cell first."
        )
        Notice(f"✗ NOT AS YOU LAST RAN IT: {unsaved}. The zip holds the saved version.", advice, BAD).show()
    cells = code_cells(notebook, key.template)
    own = _own_modules(key, cells, handout.folder) | _own_modules(key, cells, Path.cwd())
    # A locale that knows only ASCII still takes a name in UTF-8 as bytes.
    path, weights = Path(f"{os.fsdecode(name)}.zip").resolve(), weights_folder / key.weights_name

    def write_zip() -> None:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            files = {f"{key.assignment}.ipynb": notebook_file} | (
                {weights.name: weights.read_bytes()} if weights.exists() else {}
            )
            for member, data in (files | own).items():
                archive.writestr(member, data)
        write_atomically(path, packed.getvalue())

    write_zip()
    advice = "It holds the notebook as last saved. Checking it as the grader will; this takes a moment."
    Notice(f"Wrote {path.name} from {source}.", advice).show()
    _show_score(handout, notebook, cells, own, weights_folder)
    write_zip()  # Judging may have brought better weights forward.
    _show_remarks(key, notebook, cells)
    has_pdf = pdf and _write_pdf(
        key, notebook, name.decode("utf-8", "replace"), path.with_suffix(".pdf"), weights_folder
    )
    if warning:
        warning.show()
    if unsaved:
        Notice(
            f"✗ Save, and run this cell again, before you upload {path.name}: see the first message.", tint=BAD
        ).show()
    else:
        Notice(f"✓ Upload {path}" + (f" and {path.stem}.pdf" if has_pdf else ""), tint=GOOD).show()
    return path


def _own_modules(key: Key, cells: list[Cell], folder: Path) -> dict[str, bytes]:
    packages = [path for path in folder.iterdir() if path.name.isidentifier() and any(path.glob("*.py"))]
    paths = [*folder.glob("*.py"), *(path for package in packages for path in package.rglob("*.py"))]
    beside = {path.relative_to(folder).as_posix(): path.read_bytes for path in paths}
    return own_modules([cell.source for cell in cells], beside, key.ships)


def _show_score(
    handout: Handout, notebook: list[SavedCell], cells: list[Cell], own: dict[str, bytes], folder: Path
) -> None:
    key = handout.key
    try:
        verdicts: dict[str, Verdict] = as_the_grader_will(handout, cells, own)
    except GraderFault as fault:
        advice = "The zip is fine. To see your score, use the Python environment that runs the notebook."
        Notice(f"Your answers could not be checked: {fault}", advice, BAD).show()
        return
    for name, verdict in verdicts.items():
        if verdict.in_doubt:
            advice = "Do without it and hand in again. As it is, your TA will have to mark this exercise by hand."
            Notice(f"✗ {name} needs what the grader lacks", f"{verdict.message}\n{advice}", BAD).show()
        elif Stage.NOT_WRITTEN < verdict.stage < Stage.PASSED and not verdict.blamed:
            verdict_notice(verdict, key.exercises[name].has_gradients).show()
    figures = DevFigures(
        handout, Work(handout, [], notebook), lambda name: name not in verdicts or verdicts[name].works
    )
    summary_notice(key, verdicts, weights_notice(key, folder, figures) if key.trained else None, next_step=False).show()


def _show_remarks(key: Key, notebook: list[SavedCell], cells: list[Cell]) -> None:
    written = find_written(notebook, key.template)
    empty = [
        f"{number} ({name})"
        for number, name in enumerate(key.questions, 1)
        if name not in written or not written[name].text
    ]
    if empty:
        Notice(f"○ Written questions without an answer: {', '.join(empty)}").show()
    if found := departures(cells, key.cells):
        Notice("Changes outside the stubs. They cost no points, but your TA will see them:", "\n".join(found)).show()


def _write_pdf(key: Key, notebook: list[SavedCell], student_id: str, path: Path, folder: Path) -> bool:
    try:
        from coursekit.notebook.pdf import written_pdf
    except ImportError as error:
        Notice(f"✗ There is no PDF: {error}.", "Run `pip install -r requirements.txt`.", BAD).show()
        return False
    data, left_out = written_pdf(notebook, key.template, f"{key.assignment}, {student_id}", folder)
    write_atomically(path, data)
    if left_out:
        Notice(f"✗ {path.name} could not show these as the notebook does:", "\n".join(left_out), BAD).show()
    return True
