"""From an answer's outcomes to its credit, and the first thing that is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coursekit.judging.comparing import Stage, compare, same_value, show
from coursekit.judging.key import ExerciseKey
from coursekit.loading.failures import LACKING, RULE, Failure, shorten
from coursekit.running.bans import BANNED
from coursekit.running.outcomes import Outcome
from coursekit.spec import Inputs, Result

CREDIT = {Stage.FINITE: 0.1, Stage.VALUES: 0.2, Stage.GRADIENTS: 0.7, Stage.PASSED: 1.0}
EDGE_CREDIT = 0.7
LONGEST_INPUTS = 260


@dataclass(frozen=True)
class Verdict:
    exercise: str
    stage: Stage
    credit: float  # The share of the points.
    points: float
    message: str = ""
    hint: str = ""
    mistake: str = ""  # The name of the known mistake, if it is one.
    blamed: bool = False  # It fails, and so does one of the parts that it joins.
    in_doubt: bool = False  # It needs what is not here, so it could not be tried.
    edge: str = ""  # The only kind of case that it fails.
    line: str = ""  # The student's line that the diagnosis points to.
    line_number: int = 0
    waits_for: str = ""  # A faulty part that it joins, and that keeps it from working.

    @property
    def score(self) -> float:
        return round(self.credit * self.points, 2)

    @property
    def rank(self) -> tuple[bool, bool, float, Stage]:
        return self.passed, self.in_doubt, self.credit, self.stage

    @property
    def passed(self) -> bool:
        return self.stage == Stage.PASSED

    @property
    def works(self) -> bool:
        return self.passed and not self.waits_for

    @property
    def explanation(self) -> str:
        return explained(self.message, self.hint, self.line, self.line_number)


def explained(message: str, hint: str, line: str, line_number: int) -> str:
    place = f"\nLine {line_number}:  {line}" if line and not (message.count(line) and "\nLine " in message) else ""
    return message + place + (f"\nHint: {hint}" if hint and hint not in message else "")


def judge(key: ExerciseKey, outcomes: Sequence[Outcome]) -> Verdict:
    for case, outcome in zip(key.cases, outcomes, strict=True):
        if BANNED in case and isinstance(outcome, Failure) and outcome.kind == RULE:
            return Verdict(key.name, Stage.EXCEPTION, 0.0, key.points, outcome.message)
    for outcome in outcomes:
        if isinstance(outcome, Failure) and outcome.kind == LACKING:
            return Verdict(key.name, Stage.EXCEPTION, 0.0, key.points, outcome.message, in_doubt=True)
    differences = [compare(key, expected, got) for expected, got in zip(key.expected, outcomes, strict=True)]
    failed = [at for at, difference in enumerate(differences) if difference.stage != Stage.PASSED]
    ordinary = [at for at in failed if not _is_on_an_edge(key, at, differences[at].stage, outcomes[at])]
    stage = min((differences[at].stage for at in ordinary or failed), default=Stage.PASSED)
    # Cases come smallest first, and the smallest is the easiest to read.
    shown = next(at for at, difference in enumerate(differences) if difference.stage == stage)
    inputs, first = key.cases[shown], differences[shown]
    if first.stage == Stage.PASSED:
        return Verdict(key.name, first.stage, 1.0, key.points)
    if first.stage == Stage.NOT_WRITTEN:
        return Verdict(key.name, first.stage, 0.0, key.points, first.message)
    credit, message = CREDIT.get(first.stage, 0.0), first.message
    if first.stage > Stage.EXCEPTION:
        message = f"With {_show_inputs(inputs)}: {message}"
    elif any(one.stage > Stage.EXCEPTION and BANNED not in key.cases[at] for at, one in enumerate(differences)):
        message += f"\nOther cases run; this one has {_show_inputs(inputs)}."
    if not ordinary:
        message = shorten(f"Right on the ordinary cases, but not on an edge: {key.edges[shown]}.\n{message}", 1000)
        return Verdict(key.name, stage, EDGE_CREDIT, key.points, message, edge=key.edges[shown])
    if Stage.SHAPE < first.stage < Stage.GRADIENTS and _ignores_inputs(key, outcomes):
        credit = 0.0
        message += "\nThe result does not depend on the inputs." if first.stage == Stage.VALUES else ""
    return Verdict(key.name, first.stage, credit, key.points, shorten(message, 1000))


def _is_on_an_edge(key: ExerciseKey, case: int, stage: Stage, outcome: Outcome) -> bool:
    """Some things are looked at in one case alone, which may happen to be a small one."""
    if stage == Stage.GRADIENTS and not any(
        one.gradients for one, edge in zip(key.expected, key.edges, strict=True) if not edge
    ):
        return False
    is_general = isinstance(outcome, Failure) and outcome.kind == RULE and not key.rules[case]
    return bool(key.edges[case]) and not is_general and stage != Stage.NOT_WRITTEN


def best_verdict(key: ExerciseKey, programs: Sequence[Sequence[Outcome]]) -> tuple[Verdict, Sequence[Outcome]]:
    """Of the outcomes of each program that an answer may be, those that count, with their verdict."""
    return max(((judge(key, outcomes), outcomes) for outcomes in programs), key=lambda pair: pair[0].rank)


def _show_inputs(inputs: Inputs) -> str:
    return shorten(
        " ".join(f"{name}={_show_input(value)}" for name, value in inputs.items() if " " not in name), LONGEST_INPUTS
    )


def _show_input(value: Any) -> str:
    if isinstance(value, dict) and any(isinstance(item, np.ndarray | dict) for item in value.values()):
        return "{" + shorten(", ".join(value), 30) + "}"
    if isinstance(value, list) and any(isinstance(item, np.ndarray | dict) for item in value):
        return "[" + ", ".join(map(_show_input, value)) + "]"
    return show(value)


def _ignores_inputs(key: ExerciseKey, outcomes: Sequence[Outcome]) -> bool:
    first, second = (outcome for outcome in outcomes[-2:] if isinstance(outcome, Result))
    return _unchanged(key, first, second) and not _unchanged(key, *key.expected[-2:])


def _unchanged(key: ExerciseKey, first: Result, second: Result) -> bool:
    """Whether two draws of a case gave the same outputs, or the same filler in another shape."""

    def essence(value: Any) -> Any:
        uniform = isinstance(value, np.ndarray) and len(np.unique(value)) == 1
        return np.unique(value) if uniform else value

    names = key.expected[-1].values
    return all(same_value(key, essence(first.values.get(name)), essence(second.values.get(name))) for name in names)
