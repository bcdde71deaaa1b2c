"""Drawing an exercise's cases from the names of their axes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from coursekit.spec import Inputs

Rng = np.random.Generator
Sizes = Mapping[str, Any]
Draw = Callable[[Rng, Sizes], Any]


def sizes(names: str, *rows: Sequence[Any]) -> list[Sizes]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def drawn(rows: Sequence[Sizes], /, **inputs: Any) -> Callable[[Rng], list[Inputs]]:
    """One case for each row of sizes. An input is axes, a `Draw`, or a dict or list of those."""
    return lambda rng: [draw(inputs, rng, row) for row in rows]


def draw(how: Any, rng: Rng, row: Sizes) -> Any:
    if isinstance(how, Mapping):
        return {name: draw(one, rng, row) for name, one in how.items()}
    if isinstance(how, list):
        return [draw(one, rng, row) for one in how]
    return (normal(how) if isinstance(how, str) else how)(rng, row)


def shape(axes: str, row: Sizes) -> tuple[int, ...]:
    """Of axes such as "batch 4*hidden x+h"."""

    def product(term: str) -> int:
        return math.prod(int(factor) if factor.isdigit() else size(factor)(None, row) for factor in term.split("*"))

    return tuple(sum(map(product, axis.split("+"))) for axis in axes.split())


def normal(axes: str, scale: float = 1.0) -> Draw:
    return lambda rng, row: np.asarray(rng.normal(0, scale, shape(axes, row)), np.float32)


def positive(axes: str) -> Draw:
    """Far from 1, where a number and its square agree, and from 0, where a harmless guard would show."""
    return lambda rng, row: np.asarray(
        rng.uniform(0.5, 0.8, shape(axes, row)) * rng.choice([1, 2.5], shape(axes, row)), np.float32
    )


def integers(axes: str, below: str) -> Draw:
    return lambda rng, row: np.asarray(rng.integers(0, shape(below, row)[0], shape(axes, row)), np.int64)


def mask(axes: str) -> Draw:
    """True at the real steps along the last axis. The lengths are unsorted, at least 1, and not all the longest."""

    def padded(rng: Rng, row: Sizes) -> np.ndarray:
        *others, time = shape(axes, row)
        lengths = rng.permutation(np.linspace(time, 1, math.prod(others)).round()).reshape(*others, 1)
        return np.arange(time) < lengths

    return padded


def size(name: str) -> Callable[[object, Sizes], Any]:
    def look_up(rng: object, row: Sizes) -> Any:
        if name not in row:
            raise ValueError(f"'{name}' is not among the sizes: {', '.join(row)}")
        return row[name]

    return look_up
