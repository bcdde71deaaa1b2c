"""What calling an answer has in common across frameworks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coursekit.spec import Inputs, Result, Rule, RuleBroken

COUNTING = "with its calls counted"  # In a case's inputs.
_stream = np.random.RandomState(0)  # Unlike Generator's, its stream is frozen across NumPy versions.


def name_outputs(returned: Any, names: Sequence[str]) -> dict[str, Any]:
    if returned is None:
        raise RuleBroken("Your answer returned None. Is a `return` missing?")
    if len(names) == 1:
        return {names[0]: returned}
    if not isinstance(returned, tuple | list) or len(returned) != len(names):
        raise RuleBroken(f"Your answer must return {len(names)} things: {', '.join(names)}.")
    return dict(zip(names, returned, strict=True))


def plain(function: Callable[..., Any], inputs: Inputs, outputs: Sequence[str] = ("result",)) -> Result:
    """Call `function` with the inputs in order."""
    return Result(name_outputs(function(*inputs.values()), outputs))


def float_inputs(inputs: Inputs) -> list[str]:
    return [name for name, value in inputs.items() if isinstance(value, np.ndarray) and value.dtype.kind == "f"]


def output_weights(position: int, shape: Sequence[int]) -> np.ndarray:
    """Unequal weights for an output: under a plain sum, many wrong gradients equal the right one."""
    _stream.seed(position)  # Quicker than making another.
    return np.asarray(_stream.uniform(0.5, 1.5, tuple(shape)), dtype=np.float32)


class Counted:
    """A collaborator that counts its calls."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self._function, self.calls = name, function, 0

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self.calls += 1
        return self._function(*arguments, **keywords)

    def require_at_most(self, most: int, inputs: Inputs) -> None:
        """Only in a case that `counting` made."""
        if inputs.get(COUNTING) and self.calls > most:
            raise RuleBroken(f"Your answer repeats work: it calls `{self.name}` more often than it needs to.")


def counting(statement: str, cases: Callable[[np.random.Generator], list[Inputs]]) -> Rule:
    """The rule that work is not repeated, tried on the last of the cases."""
    return Rule(statement, "the count of its calls", lambda rng: [cases(rng)[-1] | {COUNTING: True}])
