"""An assignment's key: cases, expected outcomes and known mistakes. Gzipped JSON, never code."""

import gzip
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from coursekit.errors import CourseError
from coursekit.notebook.cells import Cell
from coursekit.notebook.files import write_atomically
from coursekit.notebook.template import Question, Template
from coursekit.running import wire
from coursekit.running.outcomes import Outcome, from_json
from coursekit.spec import Inputs, Result, TrainedResult

KEY_FORMAT = 1


@dataclass(frozen=True)
class KnownMistake:
    name: str
    hint: str
    outcomes: list[Outcome]


@dataclass(frozen=True)
class ExerciseKey:
    name: str
    points: float
    extra_credit: bool
    joins: list[str]
    axes: dict[str, str]
    rtol: float
    atol: float
    cases: list[Inputs]  # The last two are two draws of the same case.
    expected: list[Result]
    mistakes: list[KnownMistake]

    @property
    def has_gradients(self) -> bool:
        return any(result.gradients for result in self.expected)


@dataclass(frozen=True)
class Key:
    assignment: str
    frameworks: list[str]
    ships: list[str]  # The files that answers and cases may import.
    exercises: dict[str, ExerciseKey]
    trained: TrainedResult | None
    trained_points: float
    questions: dict[str, Question]
    cells: list[Cell]  # The code cells as released.
    prose: list[str]  # Fingerprints of the text cells as released, to tell a student's own text from them.

    @property
    def template(self) -> Template:
        return Template(self.cells, self.prose, self.questions)

    @property
    def weights_name(self) -> str:
        return f"{self.assignment}_weights.npz"

    def save(self, path: Path) -> None:
        cells = [{"source": cell.source, "id": cell.id, "role": cell.role} for cell in self.cells]
        stored = {"format": KEY_FORMAT, **asdict(self), "cells": cells}
        write_atomically(path, gzip.compress(wire.dumps(stored), mtime=0))


def read_key(path: Path) -> Key:
    try:
        stored = wire.loads(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError, ValueError) as error:
        raise CourseError(f"{path} is damaged. Take a new copy from the handout.") from error
    if stored.pop("format") != KEY_FORMAT:
        raise CourseError(f"{path} is from another version of the course. Unzip the whole handout again.")
    stored["exercises"] = {name: _read_exercise(item) for name, item in stored["exercises"].items()}
    stored["trained"] = stored["trained"] and TrainedResult(**stored["trained"])
    stored["questions"] = {name: Question(**item) for name, item in stored["questions"].items()}
    stored["cells"] = [Cell(**item) for item in stored["cells"]]
    return Key(**stored)


def _read_exercise(item: dict[str, Any]) -> ExerciseKey:
    item["expected"] = [Result(**result) for result in item["expected"]]
    item["mistakes"] = [
        KnownMistake(mistake["name"], mistake["hint"], [from_json(outcome) for outcome in mistake["outcomes"]])
        for mistake in item["mistakes"]
    ]
    return ExerciseKey(**item)
