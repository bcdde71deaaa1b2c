"""How good a weights file is on the dev set, by the student's own code once its checks pass.

The notebook provides `dev_figure(weights, passes)`, which is made of their answers. No solution ships for this.
"""

import hashlib
import io
import math
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path

from coursekit.errors import CourseError
from coursekit.judging.weights import read_weights
from coursekit.loading.loader import Answer
from coursekit.notebook.files import write_atomically
from coursekit.running.answers import standard_settings
from coursekit.student.checker import Work
from coursekit.student.handout import Handout
from coursekit.student.saved_runs import FOLDER

DEV_FIGURE = "dev_figure"


class CannotJudge(Exception):
    """The message says why, as the end of a sentence."""


class DevFigures:
    def __init__(self, handout: Handout, work: Work, has_passed: Callable[[str], bool]) -> None:
        self._handout, self._work, self._has_passed = handout, work, has_passed

    def of(self, path: Path) -> float:
        """By the code as it is now. NaN for weights that it cannot run."""
        trained, data, program = self._handout.key.trained, path.read_bytes(), self._work.provided(DEV_FIGURE)
        assert trained
        note = _note_on(path, data).with_suffix(f".{program.fingerprint}")
        with suppress(OSError, ValueError):
            return float(note.read_text(encoding="utf-8"))
        failing: list[str] = []

        def passes(*names: str) -> bool:
            failing[:] = [name for name in names if not self._has_passed(name)]
            return not failing

        self._handout.prepare_imports()
        with standard_settings(self._handout.key.frameworks), redirect_stdout(io.StringIO()):
            answer = Answer(program)
            if answer.failure:
                raise CannotJudge(f"the provided `{DEV_FIGURE}` does not run. {answer.failure.message}")
            try:
                weights = read_weights(data, trained)
            except CourseError:
                return math.nan
            try:
                figure = answer.value(weights, passes)
            except Exception as error:
                raise CannotJudge(f"measuring them failed. {answer.explain(error).message}") from error
        if figure is None:
            raise CannotJudge(f"that takes your own code, and the check of `{failing[0]}` does not pass.")
        with suppress(OSError):
            write_atomically(note, str(float(figure)).encode())
        return float(figure)

    def last_known(self, path: Path) -> float:
        """A figure from when the checks passed stays true of the file."""
        note = _note_on(path, path.read_bytes())
        for known in note.parent.glob(f"{note.name}.*"):
            with suppress(OSError, ValueError):
                return float(known.read_text(encoding="utf-8"))
        return self.of(path)


def _note_on(path: Path, data: bytes) -> Path:
    return path.parent / FOLDER / "dev figures" / hashlib.sha256(data).hexdigest()[:16]
