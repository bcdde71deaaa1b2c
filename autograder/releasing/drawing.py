"""An exercise's cases for one seed, each with the edge that it is and the rule that brought it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from coursekit.loading.definitions import Definitions
from coursekit.notebook.saved import fingerprint
from coursekit.running import wire
from coursekit.running.bans import BANNED, full_name, in_words
from coursekit.spec import EDGE, Exercise, Inputs

RULE_PREFIX = "rule "


def rule_name(statement: str) -> str:
    return RULE_PREFIX + fingerprint(statement)


def statements_of(exercise: Exercise) -> str:
    """What release prints above the stub."""
    bans = f"Write it without {' or '.join(map(in_words, exercise.bans))}, or it earns nothing."
    return " ".join([*(rule.statement for rule in exercise.rules), *[bans] * bool(exercise.bans)])


def draw_cases(
    exercise: Exercise, rng: np.random.Generator, notebook: Definitions
) -> tuple[list[Inputs], list[str], list[str]]:
    """The last two are two draws of the same case. Rules draw after the others, and so never change those."""
    *first, last = exercise.cases(rng)
    drawn = [(case, "", "") for case in (*first, last, exercise.cases(rng)[-1])]
    edges = [case.get(EDGE, _small_axis(case, last)) for case in first]
    drawn[: len(first)] = [(case, edge, "") for case, edge in zip(first, edges, strict=True)]
    for rule in exercise.rules:
        drawn[-2:-2] = [(case, rule.edge, rule_name(exercise.name + rule.statement)) for case in rule.cases(rng)]
    given = sorted({name for one in notebook.statements if one.is_definition for name in one.binds})
    for ban in exercise.bans:
        case = {BANNED: {"ban": ban, "full_name": full_name(ban, notebook.statements), "given": given}}
        drawn.insert(-2, (case, "", rule_name(f"{exercise.name} bans {ban}")))
    cases = [{name: value for name, value in case.items() if name != EDGE} for case, _, _ in drawn]
    return wire.loads(wire.dumps(cases)), [edge for _, edge, _ in drawn], [rule for _, _, rule in drawn]


def _small_axis(case: Inputs, largest: Inputs) -> str:
    """An axis of size 0 or 1 that is larger in the last case."""
    found = sorted(
        one for name in case.keys() & largest.keys() for one in _small_sizes(name, case[name], largest[name])
    )
    return f"`{found[0][2]}` has {'an axis of size one' if found[0][0] else 'an empty axis'}" if found else ""


def _small_sizes(name: str, value: Any, largest: Any) -> Iterator[tuple[int, int, str]]:
    ours, theirs = (
        one.shape if isinstance(one, np.ndarray) else (len(one),) if isinstance(one, list) else ()
        for one in (value, largest)
    )
    yield from (
        (size, axis, name) for axis, (size, most) in enumerate(zip(ours, theirs, strict=False)) if size <= 1 < most
    )
