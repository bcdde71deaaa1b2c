"""What every training loop needs."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from tqdm import tqdm

from coursekit.student import saved_runs
from coursekit.student.display import Notice
from coursekit.student.saved_runs import SavedRun

Item = TypeVar("Item")
LEAST_SECONDS_BETWEEN_SAVES = 1
TIME_FOR_SAVING = 0.02  # Its share of a run. Google Drive is slow.


def progress(items: Iterable[Item], label: str, **options: Any) -> "tqdm[Item]":
    """A text bar, which needs no widgets. It goes to stdout, since notebooks show stderr as an error."""
    return tqdm(items, desc=label, file=sys.stdout, mininterval=1, ncols=100, **options)


def steps(label: str, count: int, state: Sequence[Any], made_from: Any) -> Iterator[int]:
    """`range(count)` with a progress bar, less the steps that an earlier run from the same ingredients has done.

    `state` is all that a step changes, and is saved and restored in place: PyTorch modules, optimisers, schedules and
    generators, TensorFlow variables, NumPy generators, and lists and dicts of plain data. `made_from` is usually
    `(the training function, locals())`; the code and settings that it uses are found from there.
    """
    run, done = SavedRun(label, (count, saved_runs.snapshot(state), made_from)), 0
    if saved := run.load():
        done, snapshots = saved
        saved_runs.restore(state, snapshots)
        _say_loaded(label, "is loaded" if done == count else f"goes on from step {done:,} of {count:,}")
    next_save = time.monotonic() + LEAST_SECONDS_BETWEEN_SAVES
    for step in progress(range(done, count), label, initial=done, total=count) if done < count else ():
        yield step
        if (now := time.monotonic()) > next_save or step + 1 == count:
            run.save((step + 1, saved_runs.snapshot(state)))
            next_save = now + max(LEAST_SECONDS_BETWEEN_SAVES, (time.monotonic() - now) / TIME_FOR_SAVING)


def remembered(label: str, compute: Callable[..., Item], *arguments: Any) -> Item:
    """`compute(*arguments)`, or its saved result if the code and the arguments are unchanged."""
    run = SavedRun(label, (compute, arguments))
    if saved := run.load():
        _say_loaded(label, "is loaded")
    else:
        run.save(saved := (compute(*arguments),))
    return saved[0]


def experiment(
    prediction: str, measure: str, run: Callable[[Any, int], float], variants: Mapping[str, Any], seeds: int = 3
) -> dict[str, list[float]]:
    """`run(variant, seed)` for each variant and seed, saved and plotted. Nothing runs until there is a prediction."""
    from coursekit import plots

    if not prediction.strip():
        Notice("○ This cell waits for your prediction.", "Write down what you expect, and why. Then run it.").show()
        return {}
    print(f"Prediction: {prediction.strip()}")
    found: dict[str, list[float]] = {name: [] for name in variants}
    for name, variant in variants.items():
        for seed in range(seeds):
            saved = SavedRun(f"experiment {name} {seed}", (run, variant, seed))
            if not (figure := saved.load()):
                saved.save(figure := (float(run(variant, seed)),))
            found[name] += figure
        each = ", ".join(f"{figure:.4g}" for figure in found[name])
        print(f"{name}: {measure} {statistics.mean(found[name]):.4g} (seeds: {each})")
    plots.show_seeds(found, measure)
    return found


def forget(label: str | None = None) -> None:
    """Delete a saved run, or all of them, so that its cell trains again. The weights for handing in stay."""
    for path in (paths := saved_runs.versions_of(label)):
        path.unlink()
    print("Forgotten. Run the cell that trains it." if paths else "There is no such saved run.")


@contextmanager
def interruptible() -> Iterator[None]:
    saved_runs.note_interruption(False)
    try:
        yield
    except KeyboardInterrupt:
        saved_runs.note_interruption(True)
        Notice("Interrupted. What follows uses the partly trained model.", "Run this cell again to finish it.").show()


def _say_loaded(label: str, what: str) -> None:
    advice = "If you changed code or a setting, run the notebook again from that cell.\n"
    advice += f'To start it afresh, run `training.forget("{label}")` and then this cell.'
    Notice(f"The saved run '{label}' {what}: what it is made from is unchanged.", advice).show()
