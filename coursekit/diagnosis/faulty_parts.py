"""An exercise that joins faulty parts points to the one at fault, not to what that causes."""

from collections.abc import Mapping
from dataclasses import replace

from coursekit.judging.comparing import Stage
from coursekit.judging.key import ExerciseKey
from coursekit.judging.verdicts import Verdict


def blame_parts(key: ExerciseKey, verdict: Verdict, parts: Mapping[str, Verdict]) -> Verdict:
    # Parts are listed in the order of the notebook, so the first that fails may be why the others do.
    faulty = [parts[name] for name in key.joins if name in parts and not parts[name].passed]
    # A part that is wrong only on an edge, or in its gradients, cannot have spoiled ordinary values.
    causes = [
        part for part in faulty if verdict.edge or not part.edge and part.stage <= max(verdict.stage, Stage.VALUES)
    ]
    if verdict.passed or verdict.in_doubt or not causes:
        return verdict
    cause = next((part for part in causes if part.stage == verdict.stage == Stage.NOT_WRITTEN), causes[0])
    message = f"Fix `{cause.exercise}` first: this exercise builds on it."
    return replace(verdict, message=message, hint="", mistake="", blamed=True)
