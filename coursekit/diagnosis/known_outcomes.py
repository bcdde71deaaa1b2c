"""An answer that does what a known mistake does gets that mistake's hint."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coursekit.judging.comparing import Stage, same_outcome
from coursekit.judging.key import ExerciseKey, KnownMistake
from coursekit.judging.verdicts import Verdict
from coursekit.running.outcomes import Outcome
from coursekit.spec import Result


def with_hint(key: ExerciseKey, verdict: Verdict, outcomes: Sequence[Outcome]) -> Verdict:
    if Stage.NOT_WRITTEN < verdict.stage < Stage.PASSED:
        partly = (mistake for mistake in key.mistakes if _is_part_of(key, mistake, outcomes))
        if mistake := same_mistake(key, outcomes) or next(partly, None):
            return replace(verdict, hint=mistake.hint, mistake=mistake.name)
    return verdict


def same_mistake(key: ExerciseKey, outcomes: Sequence[Outcome]) -> KnownMistake | None:
    def is_same(mistake: KnownMistake) -> bool:
        return all(same_outcome(key, *pair) for pair in zip(mistake.outcomes, outcomes, strict=True))

    return next(filter(is_same, key.mistakes), None)


def _is_part_of(key: ExerciseKey, mistake: KnownMistake, outcomes: Sequence[Outcome]) -> bool:
    """Whether the answer does the same wherever the mistake shows, whatever else is wrong with it."""
    showing = [at for at, known in enumerate(mistake.outcomes) if not same_outcome(key, known, key.expected[at])]
    showing = [at for at in showing if not key.rules[at]]
    # Many slips raise the same exception, and give the same NaN.
    is_telling = any(isinstance(known := mistake.outcomes[at], Result) and _is_finite(known) for at in showing)
    return is_telling and all(same_outcome(key, mistake.outcomes[at], outcomes[at]) for at in showing)


def _is_finite(result: Result) -> bool:
    return all(np.isfinite(value).all() for value in result.values.values() if isinstance(value, np.ndarray))
