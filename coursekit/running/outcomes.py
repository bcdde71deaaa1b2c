"""What came of running an answer on one case, as plain data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coursekit.loading.failures import Failure, shorten
from coursekit.running.wire import DTYPES, NUMERIC_KINDS
from coursekit.spec import Result

Outcome = Result | Failure


def plain_result(result: Result) -> Result:
    return Result(
        {name: _plain_output(value) for name, value in result.values.items()},
        {name: _plain_output(value) for name, value in result.gradients.items()},
    )


def _plain_output(value: Any) -> Any:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    if hasattr(value, "numpy"):
        value = value.numpy()
    if isinstance(value, np.ndarray | np.generic | bool | int | float):
        array = np.array(value)
        if array.dtype.kind in NUMERIC_KINDS:
            return array if array.dtype.str in DTYPES else array.astype(np.float64)
        if array.dtype.kind in "UO":
            return _plain_items(array.tolist())
    return _plain_items(value)


def _plain_items(value: Any) -> Any:
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain_items(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain_items(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain_items(value.tolist())
    if hasattr(value, "numpy"):
        return _plain_items(value.numpy())
    return f"<{type(value).__name__}>"


def to_json(outcome: Outcome) -> dict[str, Any]:
    return vars(outcome)


def from_json(item: Any) -> Outcome:
    """Raises ValueError unless the item has the form of an outcome, since a student's process may send anything."""
    match item:
        case {"kind": str(kind), "message": str(message)}:
            return Failure(shorten(kind, 60), shorten(message))
        case {"values": dict(values), "gradients": dict(gradients)}:
            return Result(values, gradients)
    raise ValueError("not an outcome")
