"""How one outcome differs from another."""

import re
import reprlib
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from coursekit.judging.key import ExerciseKey
from coursekit.loading.failures import NOT_WRITTEN, RULE, Failure
from coursekit.running.outcomes import Outcome
from coursekit.running.wire import NUMERIC_KINDS
from coursekit.spec import Result

BRIEF = reprlib.Repr()
BRIEF.maxlevel, BRIEF.maxlist, BRIEF.maxdict, BRIEF.maxstring = 4, 12, 10, 80
LARGEST_SHOWN_WHOLE = 8


class Stage(IntEnum):
    """The first thing that is wrong. A later stage is nearer to right."""

    NOT_WRITTEN = 0
    EXCEPTION = 1
    SHAPE = 2
    FINITE = 3
    VALUES = 4
    GRADIENTS = 5
    PASSED = 6


@dataclass(frozen=True)
class Difference:
    stage: Stage
    message: str = ""


def compare(key: ExerciseKey, expected: Result, got: Outcome) -> Difference:
    if isinstance(got, Failure):
        return Difference(Stage.NOT_WRITTEN if got.kind == NOT_WRITTEN else Stage.EXCEPTION, got.message)
    found = [Difference(Stage.PASSED)]
    for name, value in expected.values.items():
        difference = _compare_output(key, value, got.values.get(name), key.axes.get(name, ""))
        label = "" if len(expected.values) == 1 else f"for `{name}`, "
        found.append(Difference(difference.stage, label + difference.message))
    for name, value in expected.gradients.items():
        difference = _compare_output(key, value, got.gradients.get(name))
        if difference.stage != Stage.PASSED:
            message = f"the values are right, but not the gradient with respect to `{name}`: {difference.message}"
            found.append(Difference(Stage.GRADIENTS, message))
    return min(found, key=lambda difference: difference.stage)


def same_outcome(key: ExerciseKey, known: Outcome, got: Outcome) -> bool:
    """Whether two answers, right or wrong, did the same on one case."""
    if isinstance(known, Failure) or isinstance(got, Failure):
        return isinstance(known, Failure) and isinstance(got, Failure) and _cause(known) == _cause(got)
    return all(same_value(key, value, got.values.get(name)) for name, value in known.values.items()) and all(
        same_value(key, value, got.gradients.get(name)) for name, value in known.gradients.items()
    )


def same_value(key: ExerciseKey, known: Any, got: Any) -> bool:
    if isinstance(known, np.ndarray):
        array = _as_array(got)
        return array is not None and array.shape == known.shape and bool(_close(key, known, array).all())
    if isinstance(got, np.ndarray):
        got = got.tolist() if got.size else []
    if isinstance(known, dict):
        return (
            isinstance(got, dict)
            and known.keys() == got.keys()
            and all(same_value(key, item, got[name]) for name, item in known.items())
        )
    if isinstance(known, list):
        return (
            isinstance(got, list)
            and len(known) == len(got)
            and all(same_value(key, *pair) for pair in zip(known, got, strict=True))
        )
    return same_value(key, np.array(known), got) if isinstance(known, float) else bool(known == got)


def show(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return BRIEF.repr(value)
    if value.size > LARGEST_SHOWN_WHOLE or not value.size:
        return f"<{'×'.join(map(str, value.shape))} array>"
    text = np.array2string(value, separator=", ", formatter={"float_kind": lambda number: f"{number:.5g}"})
    return " ".join(text.split())


def _cause(failure: Failure) -> str:
    return re.sub(r"\d+", "", failure.message.partition("\n")[0]) if failure.kind == RULE else failure.kind


def _as_array(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array if array.dtype.kind in NUMERIC_KINDS else None


def _close(key: ExerciseKey, expected: np.ndarray, got: np.ndarray) -> np.ndarray:
    if got.dtype == expected.dtype and got.tobytes() == expected.tobytes():  # Common, and quick to see.
        return np.ones(expected.shape, bool)
    with np.errstate(all="ignore"):
        if expected.dtype.kind != "f":
            return np.asarray(expected == got)
        near = np.asarray(abs(got - expected.astype(np.float64)) < key.atol + key.rtol * abs(expected))
        if near.all():  # As most are, and `isclose` takes five times as long to say so.
            return near
        return np.isclose(got.astype(np.float64), expected, key.rtol, key.atol, equal_nan=True)


def _compare_output(key: ExerciseKey, expected: Any, got: Any, axes: str = "") -> Difference:
    if not isinstance(expected, np.ndarray):
        if same_value(key, expected, got):
            return Difference(Stage.PASSED)
        alike = isinstance(got, type(expected)) and (isinstance(got, str) or bool(got) or not expected)
        return Difference(Stage.VALUES if alike else Stage.SHAPE, f"expected {show(expected)}, got {show(got)}.")
    array = _as_array(got)
    if array is None:
        return Difference(Stage.SHAPE, f"expected numbers of shape {expected.shape}, got {show(got)}.")
    if array.shape != expected.shape:
        names = f" [{', '.join(axes.split())}]" if axes else "" if expected.shape else " (a single number)"
        return Difference(Stage.SHAPE, f"expected shape {expected.shape}{names}, got {array.shape}.")
    if array.size and expected.dtype.kind != "f" and array.dtype.kind == "f":
        wanted = "booleans" if expected.dtype.kind == "b" else "integers"
        return Difference(Stage.SHAPE, f"expected {wanted}, got {array.dtype}.")
    wrong = ~_close(key, expected, array)
    if not wrong.any():
        return Difference(Stage.PASSED)
    infinite = wrong & ~np.isfinite(array)
    stage, wrong = (Stage.FINITE, infinite) if infinite.any() else (Stage.VALUES, wrong)
    if expected.size <= LARGEST_SHOWN_WHOLE:
        return Difference(stage, f"expected {show(expected)}, got {show(array)}.")
    at = tuple(int(index) for index in np.argwhere(wrong)[0])
    count = f"{wrong.sum()} of {wrong.size} entries differ"
    return Difference(stage, f"at {list(at)} expected {expected[at]:.5g}, got {array[at]:.5g} ({count}).")
