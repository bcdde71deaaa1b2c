"""Training runs on disk, so that a restart repeats none and an interrupted one goes on."""

import os
import pickle
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from coursekit.notebook.files import write_atomically
from coursekit.student.ingredients import digest_of

FOLDER = "saved_runs"
VERSIONS_KEPT = 3  # Of one run, so that trying a setting and going back costs nothing.

_folder: Path | None = None  # Runs are saved only in a notebook that has called `start`.
_was_interrupted = False


def keep_runs_in(folder: Path) -> None:
    global _folder
    _folder = folder / FOLDER


def note_interruption(was_interrupted: bool) -> None:
    global _was_interrupted
    _was_interrupted = was_interrupted


def take_interruption() -> bool:
    """Whether the last run was interrupted. Only the first to ask is told."""
    was_interrupted = _was_interrupted
    note_interruption(False)
    return was_interrupted


class SavedRun:
    def __init__(self, label: str, ingredients: Any) -> None:
        self._label = label
        self._path = _folder / f"{_stem(label)}.{digest_of(ingredients)}.pickle" if _folder else None

    def load(self) -> Any:
        """None if there is none, or it cannot be read."""
        with suppress(Exception):  # Cut off by a disconnect, or from other versions of the libraries.
            if self._path:
                os.utime(self._path)  # It counts as recent again.
                return pickle.loads(self._path.read_bytes())
        return None

    def save(self, content: Any) -> None:
        if self._path:
            write_atomically(self._path, pickle.dumps(content))
            for old in sorted(versions_of(self._label), key=lambda path: -path.stat().st_mtime_ns)[VERSIONS_KEPT:]:
                old.unlink()


def versions_of(label: str | None) -> list[Path]:
    """Of every run, without a label."""
    return list(_folder.glob(f"{'*' if label is None else _stem(label)}.*.pickle")) if _folder else []


def _stem(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-")


def snapshot(parts: Sequence[Any]) -> list[Any]:
    return [_snapshot(part) for part in parts]


def _snapshot(part: Any) -> Any:
    if hasattr(part, "state_dict"):  # PyTorch's modules, optimisers and schedules.
        return part.state_dict()
    if hasattr(part, "assign"):  # TensorFlow's and Keras's variables.
        return part.numpy()
    if hasattr(part, "bit_generator"):
        return part.bit_generator.state
    return part.get_state().numpy() if hasattr(part, "get_state") else part


def restore(parts: Sequence[Any], snapshots: Sequence[Any]) -> None:
    for part, saved in zip(parts, snapshots, strict=True):
        if hasattr(part, "state_dict"):
            part.load_state_dict(saved)
        elif hasattr(part, "assign"):
            part.assign(saved)
        elif hasattr(part, "bit_generator"):
            part.bit_generator.state = saved
        elif hasattr(part, "get_state"):
            part.set_state(part.get_state().new_tensor(saved))
        elif isinstance(part, dict):
            part.update(saved)
        else:
            part[:] = saved
