"""An assignment's key: cases, expected outcomes and known mistakes. Gzipped JSON, never code."""

import gzip
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from coursekit.errors import CourseError
from coursekit.notebook.cells import Cell
from coursekit.notebook.editions import FULL
from coursekit.notebook.files import write_atomically
from coursekit.notebook.template import Question, Template
from coursekit.running import wire
from coursekit.running.answers import STAND_INS
from coursekit.running.outcomes import Outcome, from_json, to_json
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
    edges: list[str] = field(default_factory=list)  # For each case: which edge it is, or "".
    rules: list[str] = field(default_factory=list)  # For each case: the name of the rule that brought it, or "".
    landmarks: list[dict[str, Any]] = field(default_factory=list)  # For each public case: see diagnosis/watching.py.
    with_stand_ins_expected: list[Result] = field(default_factory=list)  # For each case, if it has stand-ins.

    def __post_init__(self) -> None:
        for name in ("edges", "rules"):
            object.__setattr__(self, name, getattr(self, name) or [""] * len(self.cases))

    def without(self, rules: Collection[str]) -> "ExerciseKey":
        def kept(values: list[Any]) -> list[Any]:
            return [value for value, rule in zip(values, self.rules, strict=False) if rule not in rules]

        mistakes = [replace(mistake, outcomes=kept(mistake.outcomes)) for mistake in self.mistakes]
        names = ("cases", "expected", "edges", "rules", "landmarks", "with_stand_ins_expected")
        lists: dict[str, Any] = {name: kept(getattr(self, name)) for name in names}
        # A mistake that showed only under those rules now does what the solution does, which no wrong answer matches.
        return replace(self, mistakes=mistakes, **lists)

    def as_json(self) -> dict[str, Any]:
        """`asdict` would copy every array."""
        results = {name: [*map(to_json, vars(self)[name])] for name in ("expected", "with_stand_ins_expected")}
        mistakes = [vars(one) | {"outcomes": [*map(to_json, one.outcomes)]} for one in self.mistakes]
        return vars(self) | results | {"mistakes": mistakes}

    def with_stand_ins(self) -> "ExerciseKey":
        cases = [case | {STAND_INS: True} for case in self.cases]
        return replace(self, cases=cases, expected=self.with_stand_ins_expected, mistakes=[])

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
    edition: str = FULL

    @property
    def template(self) -> Template:
        return Template(self.cells, self.prose, self.questions)

    @property
    def rules(self) -> list[str]:
        return sorted({rule for exercise in self.exercises.values() for rule in exercise.rules} - {""})

    def without(self, rules: Collection[str]) -> "Key":
        if not rules:
            return self
        return replace(self, exercises={name: one.without(rules) for name, one in self.exercises.items()})

    @property
    def weights_name(self) -> str:
        return f"{self.assignment}_weights.npz"

    def save(self, path: Path) -> None:
        cells = [{"source": cell.source, "id": cell.id, "role": cell.role} for cell in self.cells]
        exercises = {name: one.as_json() for name, one in self.exercises.items()}
        stored = {"format": KEY_FORMAT, **asdict(replace(self, exercises={})), "exercises": exercises, "cells": cells}
        write_atomically(path, gzip.compress(wire.dumps(stored), mtime=0))


def read_key(path: Path) -> Key:
    try:
        stored = wire.loads(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError, ValueError) as error:
        raise CourseError(f"{path} is damaged. Take a new copy from the handout.") from error
    if stored.pop("format") != KEY_FORMAT:
        raise CourseError(f"{path} is from another version of the course. Unzip the whole handout again.")
    stored["exercises"] = {name: read_exercise(item) for name, item in stored["exercises"].items()}
    stored["trained"] = stored["trained"] and TrainedResult(**stored["trained"])
    stored["questions"] = {name: Question(**item) for name, item in stored["questions"].items()}
    stored["cells"] = [Cell(**item) for item in stored["cells"]]
    return Key(**stored)


def read_exercise(item: dict[str, Any]) -> ExerciseKey:
    for name in ("expected", "with_stand_ins_expected"):
        item[name] = [Result(**result) for result in item.get(name, [])]
    item["mistakes"] = [
        KnownMistake(mistake["name"], mistake["hint"], [from_json(outcome) for outcome in mistake["outcomes"]])
        for mistake in item["mistakes"]
    ]
    return ExerciseKey(**item)
