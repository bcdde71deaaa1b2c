"""What a notebook calls: `start`, `check`, `ready`, `passes`, `summary`, `save_weights` and `hand_in`."""

import inspect
import io
import sys
import warnings
from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from IPython.core.getipython import get_ipython

from coursekit import colab
from coursekit.diagnosis.faulty_parts import blame_parts
from coursekit.diagnosis.known_outcomes import with_hint
from coursekit.errors import CourseError
from coursekit.judging.comparing import Stage
from coursekit.judging.verdicts import Verdict, best_verdict
from coursekit.judging.weights import QUICK_MARK, is_from_quick_run, require_fit
from coursekit.loading.definitions import Definitions
from coursekit.loading.programs import programs_for
from coursekit.notebook.cells import Cell
from coursekit.notebook.files import import_file, write_atomically
from coursekit.running.answers import run_answer
from coursekit.spec import TRAINED_RESULT, Exercise
from coursekit.student.display import BAD, GOOD, Notice, summary_notice, verdict_notice
from coursekit.student.handout import Handout, find_handout, weights_problem
from coursekit.student.submission import submit, submit_saved


class Checker:
    def __init__(self, handout: Handout) -> None:
        self.handout, self.key = handout, handout.key
        self._remembered: dict[tuple[object, ...], Verdict] = {}

    @cached_property
    def exercises(self) -> dict[str, Exercise]:
        assignment = import_file(self.handout.code_folder / "cases.py").ASSIGNMENT
        return {exercise.name: exercise for exercise in assignment.exercises}

    def verdict(self, definitions: Definitions, name: str, afresh: bool = False) -> Verdict:
        """Runs the answer only if it has changed, or `afresh`, which also lets it print."""
        if name not in self.key.exercises:
            raise CourseError(f"There is no exercise '{name}'. There are: {', '.join(self.key.exercises)}.")
        key = self.key.exercises[name]
        programs = programs_for(name, [definitions])
        state = (name, *(program.fingerprint for program in programs))
        if afresh or state not in self._remembered:
            with redirect_stdout(sys.stdout if afresh else io.StringIO()), redirect_stderr(io.StringIO()):
                outcomes = [run_answer(one, self.exercises[name], key.cases, self.key.frameworks) for one in programs]
            self._remembered[state] = with_hint(key, *best_verdict(key, outcomes))
        verdict = self._remembered[state]
        parts = {} if verdict.passed else {part: self.verdict(definitions, part) for part in key.joins}
        return blame_parts(key, verdict, parts)


_started: Checker | None = None


def start(assignment: str) -> None:
    """Find the assignment's key and helper files, and set the style of figures."""
    from coursekit import plots  # Matplotlib is slow to import, and grading has no use for it.

    global _started
    _started = Checker(find_handout(assignment))
    if (folder := str(_started.handout.code_folder)) not in sys.path:
        sys.path.insert(0, folder)
    plots.use_course_style()
    warnings.filterwarnings("ignore", "IProgress not found")  # Our progress bars need no widgets.


def check(name: str) -> None:
    """Show the verdict on one exercise, as the cells that you have run define it."""
    checker = _checker()
    if name == TRAINED_RESULT:
        _trained_notice(checker).show()
        return
    verdict = checker.verdict(_definitions(), name, afresh=True)
    verdict_notice(verdict, checker.key.exercises[name].has_gradients).show()


def passes(*names: str) -> bool:
    definitions = _definitions()
    return all(_checker().verdict(definitions, name).passed for name in names)


def ready(*names: str) -> bool:
    """Whether these answers run and give the right shapes. If not, says which to finish."""
    definitions = _definitions()
    verdicts = [_checker().verdict(definitions, name) for name in dict.fromkeys(names)]
    if waiting := [f"`{verdict.exercise}`" for verdict in verdicts if verdict.stage <= Stage.SHAPE]:
        Notice(f"○ This cell waits for {', '.join(waiting)}.", "Run it again when the checks pass.").show()
    elif wrong := [f"`{verdict.exercise}`" for verdict in verdicts if not verdict.passed]:
        Notice(f"What follows may be wrong: the check still fails for {', '.join(wrong)}.", tint=BAD).show()
    return not waiting


def summary() -> None:
    """Show the points so far, and what to do next."""
    checker, definitions = _checker(), _definitions()
    verdicts = {name: checker.verdict(definitions, name) for name in checker.key.exercises}
    summary_notice(checker.key, verdicts, weights_problem(checker.key, Path.cwd())).show()


def save_weights(arrays: Mapping[str, Any]) -> None:
    """Write the weights for grading. The file that they replace is kept, in case it was the better one."""
    key = _checker().key
    assert key.trained, "this assignment has no trained result"
    plain = {
        name: np.asarray(value.detach().cpu() if hasattr(value, "detach") else value) for name, value in arrays.items()
    }
    try:
        require_fit(plain, key.trained)
    except CourseError as error:
        Notice("✗ The weights were not saved.", str(error), BAD).show()
        return
    path, note, packed = Path(key.weights_name), "", io.BytesIO()
    if vars(sys.modules["__main__"]).get("QUICK"):
        plain[QUICK_MARK] = np.array(True)
        if path.exists() and not is_from_quick_run(path):
            Notice(f"○ QUICK is True, so the weights of your full run stay in {path}.").show()
            return
    np.savez_compressed(packed, **plain)  # type: ignore[arg-type]
    if path.exists() and path.read_bytes() != packed.getvalue():
        previous = path.with_suffix(".previous.npz")
        write_atomically(previous, path.read_bytes())
        note = f"The weights that it held are now in {previous}."
    write_atomically(path, packed.getvalue())
    Notice(f"✓ Saved {path}", note, GOOD).show()


def hand_in(student_id: str, pdf: bool = False) -> None:
    """Write `<student_id>.zip`, and show what it will earn."""
    handout, student_id = _checker().handout, str(student_id).strip()
    try:
        if not student_id:
            Notice("○ To make the zip, type your student id between the quotes and run this cell.").show()
        elif colab.on_colab():
            colab.download(submit(handout, student_id, colab.open_notebook(), Path.cwd(), pdf))
        else:
            submit_saved(handout, student_id, pdf)
    except (CourseError, OSError) as error:
        Notice("✗ Handing in failed.", str(error), BAD).show()


def _checker() -> Checker:
    if _started is None:
        raise CourseError("Run the notebook's first code cells, which call `start`.")
    return _started


def _definitions() -> Definitions:
    shell = get_ipython()
    history = shell and shell.history_manager
    sources = history.input_hist_raw if history else [inspect.getsource(sys.modules["__main__"])]
    last_runs = list(dict.fromkeys(reversed(sources)))[::-1]
    return Definitions([Cell(source) for source in last_runs], history=True)


def _trained_notice(checker: Checker) -> Notice:
    key = checker.key
    assert key.trained, "this assignment has no trained result"
    if problem := weights_problem(key, Path.cwd()):
        return Notice(f"○ {TRAINED_RESULT}", problem)
    scale = (
        f"When you hand in they are marked on {key.trained.measure}: all {key.trained_points:g} points at "
        f"{key.trained.full_marks_at:g}, none at {key.trained.no_marks_at:g}, and in proportion between."
    )
    return Notice(f"✓ {TRAINED_RESULT}   the weights are saved, and fit", scale, GOOD)
