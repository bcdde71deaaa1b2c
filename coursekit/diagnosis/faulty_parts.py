"""An exercise that joins faulty parts is marked on its own wiring, and points to the one part at fault."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from coursekit.judging.comparing import Stage
from coursekit.judging.key import ExerciseKey
from coursekit.judging.verdicts import Verdict


def blame_parts(
    key: ExerciseKey, verdict: Verdict, parts: Mapping[str, Verdict], run: Callable[[ExerciseKey], Verdict]
) -> Verdict:
    """`run` tries the same answer on another key. Its message is never passed on, since the key may be secret."""
    # Parts are listed in the order of the notebook, so the first that fails may be why the others do.
    faulty = [parts[name] for name in key.joins if name in parts and not parts[name].passed]
    if verdict.passed or not faulty:
        return verdict
    # A part that is wrong only on an edge, or in its gradients, cannot have spoiled ordinary values.
    causes = [
        part for part in faulty if verdict.edge or not part.edge and part.stage <= max(verdict.stage, Stage.VALUES)
    ]
    unwritten = [part for part in causes if part.stage == verdict.stage == Stage.NOT_WRITTEN]
    cause = (unwritten or causes or faulty)[0].exercise
    alone = run(key.with_stand_ins()) if key.with_stand_ins_expected else None
    if alone and alone.passed:
        return replace(alone, message=f"Its own wiring is right. It will work once `{cause}` does.", waits_for=cause)
    message = f"Fix `{cause}` first: this exercise builds on it."
    if alone and alone.stage > Stage.NOT_WRITTEN and not alone.in_doubt:
        message += "\nIt also has a fault of its own: it fails with stand-ins for its parts."
    if verdict.in_doubt or not causes:
        return verdict
    best = alone if alone and alone.rank > verdict.rank else verdict
    return replace(best, message=message, hint="", mistake="", blamed=True, waits_for=cause)
