"""What a notebook calls: `start`, `check`, `ready`, `passes`, `summary`, `save_weights` and `hand_in`."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from coursekit import colab
from coursekit.diagnosis.asking import wants_a_diagnosis
from coursekit.errors import CourseError
from coursekit.judging.comparing import Stage
from coursekit.judging.verdicts import Verdict
from coursekit.notebook.saved import SavedCell
from coursekit.spec import TRAINED_RESULT
from coursekit.student import saved_runs
from coursekit.student.checker import Checker, Work
from coursekit.student.dev_figures import DevFigures
from coursekit.student.diagnosing import StillStarting
from coursekit.student.display import BAD, Notice, summary_notice, verdict_notice
from coursekit.student.handout import find_handout, nearest_assignment
from coursekit.student.kept_weights import keep_weights, weights_notice
from coursekit.student.kernel import cells_run, note_cell_ids
from coursekit.student.saved_notebook import find_notebooks, heading_above, read_saved
from coursekit.student.submission import submit, submit_saved

RUN_ABOVE = "choose Run ▸ Run All Above Selected Cell (on Colab, Runtime ▸ Run before)"
UNSAVED = "An edit counts once you run its cell or save the notebook."

_started: Checker | None = None


def start(assignment: str) -> None:
    """Find the assignment's key and helper files, and set the style of figures."""
    from coursekit import plots  # Matplotlib is slow to import, and grading has no use for it.

    global _started
    if _started:
        _started.diagnostician.stop()
    _started = Checker(find_handout(assignment))
    _started.diagnostician.warm_up()
    _started.handout.prepare_imports()
    saved_runs.keep_runs_in(Path.cwd())
    note_cell_ids()
    plots.use_course_style()
    warnings.filterwarnings("ignore", "IProgress not found")  # Our progress bars need no widgets.


def check(name: str) -> None:
    """Show the verdict on one exercise."""
    checker, work = _checker(), _work()
    if name == TRAINED_RESULT:
        weights_notice(checker.key, Path.cwd(), _dev_figures(work)).show()
        return
    verdict = checker.verdict(work, name, afresh=True)

    def notice_of(verdict: Verdict) -> Notice:
        notice = verdict_notice(verdict, checker.key.exercises[name].has_gradients)
        if waiting := work.not_run(name):
            notice = notice.with_line(f"Not run since the kernel started, so taken as saved: {_listed(waiting)}.")
        return notice.with_line(UNSAVED) if waiting and not verdict.passed else notice

    if not wants_a_diagnosis(verdict):
        notice_of(verdict).show()
        return
    final, replace_with = notice_of(verdict), notice_of(verdict).with_line("Looking for the cause…").show_for_now()
    try:
        final = notice_of(checker.diagnostician.explain(verdict, work.programs(name)[0]))
    except StillStarting:
        final = final.with_line("The search for causes is still starting. Run this check again in a moment.")
    finally:
        replace_with(final)


def passes(*names: str) -> bool:
    """Whether these answers have been run, and are right."""
    work = _work()
    return all(one.works and not work.not_run(one.exercise) for one in _verdicts(work, names))


def ready(*names: str) -> bool:
    """Whether these answers have been run, and give the right shapes. If not, says what to do."""
    work = _work()
    verdicts = _verdicts(work, names)
    waiting = [verdict.exercise for verdict in verdicts if verdict.stage <= Stage.SHAPE]
    not_run = list(dict.fromkeys(missing for one in verdicts for missing in work.not_run(one.exercise)))
    if waiting:
        Notice(f"○ This cell waits for {_listed(waiting)}.", "Run it again when the checks pass.").show()
    elif not_run:
        advice = f"They have not been run since the kernel started. With this cell selected, {RUN_ABOVE}."
        Notice(f"○ This cell waits for the cells of {_listed(not_run)}.", advice).show()
    elif wrong := [verdict.exercise for verdict in verdicts if not verdict.passed]:
        Notice(f"What follows may be wrong: the check still fails for {_listed(wrong)}.", tint=BAD).show()
    return not waiting and not not_run


def summary() -> None:
    """Show the points so far, and what to do next."""
    checker, work = _checker(), _work()
    key = checker.key
    verdicts = {name: checker.verdict(work, name) for name in key.exercises}
    weights = weights_notice(key, Path.cwd(), _dev_figures(work)) if key.trained else None
    notice = summary_notice(key, verdicts, weights)
    if not_run := [name for name in key.exercises if name in work.not_run(name)]:
        unfinished = next((name for name, verdict in verdicts.items() if not verdict.passed), None)
        heading = heading_above(work.notebook, unfinished) if unfinished else ""
        place = f'at "{heading}", or at any other section' if heading else "at a section"
        notice = notice.with_line(f"\nNot run since the kernel started, so taken as saved: {_listed(not_run)}.")
        notice = notice.with_line(UNSAVED)
        notice = notice.with_line(
            f"To go on {place}, click its heading and {RUN_ABOVE}. Training that is done is loaded, not repeated."
        )
    notice.show()


def save_weights(arrays: Mapping[str, Any]) -> None:
    """Write the weights for grading, unless the saved ones are better."""
    keep_weights(_checker().key, arrays, Path.cwd(), _dev_figures(_work())).show()


def hand_in(student_id: str, pdf: bool = False) -> None:
    """Write `<student_id>.zip`, and show what it will earn. This needs no other cell to have been run."""
    student_id = str(student_id).strip()
    try:
        handout = _started.handout if _started else find_handout(nearest_assignment())
        if not student_id:
            Notice("○ To make the zip, type your student id between the quotes and run this cell.").show()
        elif colab.on_colab():
            colab.download(submit(handout, student_id, colab.open_notebook(), Path.cwd(), pdf, cells_run()))
        else:
            submit_saved(handout, student_id, pdf, cells_run())
    except (CourseError, OSError) as error:
        Notice("✗ Handing in failed.", str(error), BAD).show()


def _checker() -> Checker:
    if _started is None:
        raise CourseError("Run the notebook's first code cells, which call `start`.")
    return _started


def _work() -> Work:
    handout, notebook = _checker().handout, list[SavedCell]()
    with suppress(CourseError, OSError):  # A script has none, and a notebook may be in the middle of being saved.
        notebook = read_saved(next(iter(find_notebooks(handout))))
    return Work(handout, cells_run(), notebook)


def _verdicts(work: Work, names: Iterable[str]) -> list[Verdict]:
    """With those of the parts that they wait for. What this handout provides, and does not ask for, is passed over."""
    checker, found = _checker(), dict[str, Verdict]()
    for name in (waiting := list(names)):
        if name in checker.key.exercises and name not in found:
            found[name] = checker.verdict(work, name)
            waiting += checker.key.exercises[name].joins if found[name].waits_for else []
    return list(found.values())


def _dev_figures(work: Work) -> DevFigures:
    return DevFigures(_checker().handout, work, lambda name: all(one.works for one in _verdicts(work, [name])))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
