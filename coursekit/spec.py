"""What an assignment's `cases.py` declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

Inputs = dict[str, Any]  # NumPy arrays and JSON values, nested at will.

TRAINED_RESULT = "trained_result"
FRAMEWORKS = ("tensorflow", "torch")
EDGE = "is an edge"
LOOPS = "a Python loop"  # For `bans`.


class RuleBroken(Exception):
    """Raised by a `call` when an answer breaks a stated rule of its exercise. The student reads the message."""


@dataclass(frozen=True)
class Result:
    """What one call gave. Tensors and numbers become arrays; lists, dicts and text are compared as JSON."""

    values: dict[str, Any]
    gradients: dict[str, Any] = field(default_factory=dict)


def edge(description: str, inputs: Inputs) -> Inputs:
    """Marks a case as an edge, such as "no rated node". One with an axis of size 0 or 1 needs no mark."""
    return inputs | {EDGE: description}


@dataclass(frozen=True)
class Rule:
    """Further cases, and the sentence that tells students of them. It binds only handouts that stated it."""

    statement: str  # Release prints it above the stub.
    edge: str  # What its cases are, such as "confident logits". If empty, they are ordinary ones.
    cases: Callable[[np.random.Generator], list[Inputs]]


@dataclass(frozen=True)
class Exercise:
    name: str
    cases: Callable[[np.random.Generator], list[Inputs]]  # Smallest first; sizes are fixed and values are drawn.
    call: Callable[[Any, Inputs], Result]  # Gets the answer (the same object for every case) and one case.
    axes: Mapping[str, str] = field(default_factory=dict)  # Output name to axis names, for shape messages.
    joins: tuple[str, ...] = ()  # The student's own parts that an integration exercise uses.
    extra_credit: bool = False
    rtol: float = 1e-3
    atol: float = 1e-4
    rules: tuple[Rule, ...] = ()
    stand_ins: Mapping[str, Any] = field(default_factory=dict)  # For the parts in `joins`, where those are faulty.
    bans: tuple[str, ...] = ()  # Such as "torch.nn.LSTM", "tensorflow_probability", ".backward" and LOOPS.


@dataclass(frozen=True)
class TrainedResult:
    """The saved weights, and how their measure on held-out data turns into marks."""

    measure: str  # In words, such as "binary root accuracy on the test set".
    arrays: Mapping[str, str]  # Array name to axes, such as "2*d d" or "x+h 4*h". Text arrays start with "text:".
    largest: Mapping[str, int]  # The limit of every named size.
    no_marks_at: float
    full_marks_at: float  # Below `no_marks_at` when lower is better. Marks are linear in between.
    suspicious_at: float  # Better than honest training gets: shown to staff, and costs nothing.
    # With these, the notebook defines `dev_figure(weights, passes)`, and students see what their weights will earn.
    dev_measure: str = ""  # In words, such as "root accuracy on the dev set".
    dev_gap: float = 0.0  # What the measure usually is on the test set, less what it is on the dev set.


@dataclass(frozen=True)
class Assignment:
    exercises: tuple[Exercise, ...]
    frameworks: tuple[str, ...] = ()  # Of FRAMEWORKS.
    trained: TrainedResult | None = None
    data: tuple[str, ...] = ()  # Modules of `data_scripts`.
    ships: tuple[str, ...] = ()  # Further files of the folder that students get, such as plotting code.
    requirements: tuple[str, ...] = ()  # Further packages that the notebook imports, such as "scikit-learn".
