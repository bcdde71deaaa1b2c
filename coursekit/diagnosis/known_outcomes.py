"""An answer that does what a known mistake does gets that mistake's hint."""

from collections.abc import Sequence
from dataclasses import replace

from coursekit.judging.comparing import Stage, same_outcome
from coursekit.judging.key import ExerciseKey
from coursekit.judging.verdicts import Verdict
from coursekit.running.outcomes import Outcome


def with_hint(key: ExerciseKey, verdict: Verdict, outcomes: Sequence[Outcome]) -> Verdict:
    if Stage.NOT_WRITTEN < verdict.stage < Stage.PASSED:
        for mistake in key.mistakes:
            if all(same_outcome(key, *pair) for pair in zip(mistake.outcomes, outcomes, strict=True)):
                return replace(verdict, hint=mistake.hint, mistake=mistake.name)
    return verdict
