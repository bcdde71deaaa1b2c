"""Which weights are kept for handing in, and what they will earn. Worse weights never replace better ones."""

import hashlib
import io
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from coursekit.errors import CourseError
from coursekit.judging.key import Key
from coursekit.judging.weights import QUICK_MARK, credit, is_from_quick_run, read_weights, require_fit
from coursekit.notebook.files import write_atomically
from coursekit.spec import TRAINED_RESULT, TrainedResult
from coursekit.student import saved_runs
from coursekit.student.dev_figures import CannotJudge, DevFigures
from coursekit.student.display import BAD, GOOD, NEUTRAL, Notice


def keep_weights(key: Key, arrays: Mapping[str, Any], folder: Path, figures: DevFigures) -> Notice:
    trained, path, was_interrupted = key.trained, folder / key.weights_name, saved_runs.take_interruption()
    assert trained, "this assignment has no trained result"
    plain = {name: np.asarray(one.detach().cpu() if hasattr(one, "detach") else one) for name, one in arrays.items()}
    try:
        require_fit(plain, trained)
    except CourseError as error:
        return Notice("✗ The weights were not saved.", str(error), BAD)
    if vars(sys.modules["__main__"]).get("QUICK"):
        plain[QUICK_MARK] = np.array(True)
        if not _problem(trained, path) and not is_from_quick_run(path):
            return Notice(f"○ QUICK is True, so the weights of your full run stay in {path.name}.")
    np.savez_compressed(packed := io.BytesIO(), **plain)  # type: ignore[arg-type]
    data = packed.getvalue()
    if path.exists() and path.read_bytes() == data:
        return Notice(f"{path.name} already holds these weights.")
    if _problem(trained, path) or not (trained.dev_measure or was_interrupted):
        kept = _set_aside(path)
        write_atomically(path, data)
        return Notice(f"Saved {path.name}.", f"The weights that it held are now in {kept.name}." if kept else "")
    write_atomically(rival := _named(path, "unjudged", data), data)
    why = "this run was interrupted."
    try:
        if trained.dev_measure:
            return _keep_the_best(trained, path, figures)
    except CannotJudge as error:
        why = f"they cannot be compared yet: {error}"
    then = f'`check("{TRAINED_RESULT}")` takes the better one when it can.' * bool(trained.dev_measure)
    return Notice(
        f"○ Both sets of weights are kept, since {why}",
        f"{path.name} is handed in, and the new ones are in {rival.name}. {then}",
    )


def weights_notice(key: Key, folder: Path, figures: DevFigures) -> Notice:
    trained, path, points = key.trained, folder / key.weights_name, key.trained_points
    assert trained, "this assignment has no trained result"
    if problem := _problem(trained, path):
        return Notice(f"○ {TRAINED_RESULT}   0/{points:g} points", problem)
    scale = f"They are marked on {trained.measure}: "
    scale += f"all points at {trained.full_marks_at:g}, none at {trained.no_marks_at:g}."
    if is_from_quick_run(path):
        scale += " They are from a run with QUICK = True: set it to False and train again."
    if not trained.dev_measure:
        return Notice(f"{TRAINED_RESULT}   the weights fit, and are measured when you hand in", scale)
    choice = ""
    try:
        choice = f"\n{_keep_the_best(trained, path, figures)}" if _rivals(path) else ""
    except CannotJudge:
        choice = f"\nThese wait to be compared with them: {', '.join(rival.name for rival in _rivals(path))}."
    try:
        figure = figures.last_known(path)
    except CannotJudge as error:
        return Notice(f"○ {TRAINED_RESULT}   not measured", f"The weights fit, but {error}\n{scale}{choice}")
    expected = figure + trained.dev_gap
    share = credit(trained, expected)
    found = f"The saved weights' {trained.dev_measure} is {figure:.3f}, so expect about {expected:.3f} on the test set."
    estimate = math.floor(2 * share * points) / 2
    headline = f"{'✓' if share == 1 else '✗'} {TRAINED_RESULT}   about {estimate:g}/{points:g} points"
    return Notice(headline, f"{found}\n{scale}{choice}", GOOD if share == 1 else BAD)


def _keep_the_best(trained: TrainedResult, path: Path, figures: DevFigures) -> Notice:
    """Nothing is touched unless all can be judged."""
    found = {file: figures.of(file) for file in [path, *_rivals(path)]}
    sign = 1 if trained.full_marks_at > trained.no_marks_at else -1
    ranked = sorted(found, key=lambda file: -sign * found[file] if math.isfinite(found[file]) else math.inf)
    best, other = ranked[0], path if ranked[0] != path else ranked[1]
    comparison = f"Their {trained.dev_measure} is {found[best]:.3f}, against {found[other]:.3f} for the"
    if best == path:
        notice = Notice(f"{path.name} keeps the earlier weights.", f"{comparison} new ones.", NEUTRAL)
    else:
        write_atomically(previous := path.with_suffix(".previous.npz"), path.read_bytes())
        best.replace(path)
        notice = Notice(
            f"{path.name} now holds the new weights.", f"{comparison} earlier ones, now in {previous.name}."
        )
    for rival in _rivals(path):
        rival.unlink()
    return notice


def _set_aside(path: Path) -> Path | None:
    """Where nothing tells the better weights from the worse, none are lost."""
    if not path.exists():
        return None
    if (previous := path.with_suffix(".previous.npz")).exists():
        previous.replace(_named(path, "previous", previous.read_bytes()))
    write_atomically(previous, path.read_bytes())
    return previous


def _named(path: Path, kind: str, data: bytes) -> Path:
    return path.with_suffix(f".{kind}-{hashlib.sha256(data).hexdigest()[:6]}.npz")


def _rivals(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.stem}.unjudged-*.npz"))


def _problem(trained: TrainedResult, path: Path) -> str | None:
    if not path.exists():
        return f"There is no {path.name} yet: run the training cells, and the one that saves the weights."
    try:
        read_weights(path.read_bytes(), trained)
    except CourseError as error:
        return str(error)
    return None
