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
        return math.prod(int(factor) if factor.isdigit() else row[factor] for factor in term.split("*"))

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


def size(name: str) -> Draw:
    return lambda rng, row: row[name]
