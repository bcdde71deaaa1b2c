"""An exercise that joins faulty parts points to them, not to what they cause."""

from collections.abc import Mapping
from dataclasses import replace

from coursekit.judging.key import ExerciseKey
from coursekit.judging.verdicts import Verdict


def blame_parts(key: ExerciseKey, verdict: Verdict, parts: Mapping[str, Verdict]) -> Verdict:
    faulty = [f"`{name}`" for name in key.joins if name in parts and not parts[name].passed]
    if verdict.passed or verdict.in_doubt or not faulty:
        return verdict
    message = f"Fix {', '.join(faulty)} first: this exercise builds on it."
    return replace(verdict, message=message, hint="", mistake="", blamed=True)
