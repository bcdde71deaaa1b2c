"""The rule of every exercise: an answer leaves its arguments as they are, and returns nothing that is part of them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import wraps
from types import FunctionType
from typing import Any
from unittest import mock

import numpy as np

from coursekit.spec import RuleBroken

STATEMENT = "Leave the arrays, lists and dictionaries that you are given as they are, and return new ones."
EDGE = "a caller that goes on using its arguments"
GUARDED = "with its arguments watched"  # In a case's inputs.
CHANGED, SHARED = "Your answer changed", "Your result shares its memory with"


def arrays_in(value: Any) -> Iterator[np.ndarray]:
    """Those that can be written to, as views. TensorFlow's tensors cannot."""
    if isinstance(value, np.ndarray):
        yield value
    elif hasattr(value, "detach") and not value.is_sparse:
        yield value.detach().numpy()
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from arrays_in(item)


def contents(value: Any) -> Any:
    """A copy to compare with later. What a model or another object holds is its own affair."""
    if isinstance(value, Mapping):
        return {key: contents(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [contents(item) for item in value]
    return [(array.shape, array.tobytes()) for array in arrays_in(value)] or id(value)


def can_be_changed(value: Any) -> bool:
    inside = isinstance(value, tuple) and any(map(can_be_changed, value))
    return inside or isinstance(value, dict | list) or any(True for _ in arrays_in(value))


class Guard:
    def __init__(self) -> None:
        self.saw_something_to_guard = False

    @contextmanager
    def around(self, answer: Any) -> Iterator[Any]:
        """The answer to call in its place. Of a class, the methods that it defines are watched."""
        if not isinstance(answer, type):
            yield self._watched(answer) if isinstance(answer, FunctionType) else answer
            return
        with ExitStack() as stack:
            for name, method in list(vars(answer).items()):
                if isinstance(method, FunctionType) and not name.startswith("_"):
                    stack.enter_context(mock.patch.object(answer, name, self._watched(method)))
            yield answer

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            given = inspect.signature(function).bind(*arguments, **keywords).arguments
            before = {name: contents(value) for name, value in given.items()}
            self.saw_something_to_guard |= any(map(can_be_changed, given.values()))
            result = function(*arguments, **keywords)
            made = list(arrays_in(list(result.parameters()) if hasattr(result, "parameters") else result))
            for name, value in given.items():
                if contents(value) != before[name]:
                    raise RuleBroken(f"{CHANGED} `{name}`, which its caller still needs.")
                if any(np.shares_memory(ours, theirs) for ours in made for theirs in arrays_in(value)):
                    raise RuleBroken(f"{SHARED} `{name}`, so a change to one changes the other.")
            return result

        return call
