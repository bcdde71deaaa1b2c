"""Findings on the exercises. The secret cases give the marks; the public ones give all that a student reads.

The two never run in one process, since an answer could keep what it saw and say it later.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autograder.sandbox.executors import Runner
from autograder.store.records import Finding
from coursekit.diagnosis.asking import wants_a_diagnosis
from coursekit.diagnosis.faulty_parts import blame_parts
from coursekit.diagnosis.known_outcomes import with_hint
from coursekit.judging.comparing import Stage
from coursekit.judging.key import ExerciseKey, Key
from coursekit.judging.verdicts import Verdict, best_verdict
from coursekit.loading.failures import PLACE, Failure
from coursekit.running.jobs import Job
from coursekit.running.outcomes import Outcome
from coursekit.running.supervisor import Run

CORRECT = "Correct."
BY_HAND = "It needs something that the grader lacks, so a person marks it."
FAULTS = {
    Stage.NOT_WRITTEN: "a part of it is not written",
    Stage.EXCEPTION: "it stops with an error",
    Stage.SHAPE: "its result has the wrong shape",
    Stage.FINITE: "it gives NaN or inf",
    Stage.VALUES: "its values are wrong",
    Stage.GRADIENTS: "its gradients are wrong",
}


@dataclass(frozen=True)
class Trial:
    verdict: Verdict
    outcomes: Sequence[Outcome]
    run: Run

    @property
    def is_settled(self) -> bool:
        """Nothing that it says came from the answer, and so from its inputs."""
        return self.verdict.passed or self.run.timeouts == len(self.run.outcomes)

    @property
    def is_explained(self) -> bool:
        """By the answer itself, so that no other can be the cause."""
        is_known = bool(self.verdict.mistake) and self.verdict.stage > Stage.EXCEPTION
        return is_known or self.verdict.stage == Stage.NOT_WRITTEN


def exercise_findings(
    secret_key: Key, public_key: Key, job: Job, names: Sequence[str], run: Runner
) -> dict[str, Finding]:
    """`job` has the student's code, and no cases yet."""

    def trials(key: Key, chosen: Sequence[str]) -> dict[str, Trial]:
        runs = run(replace(job, cases={name: key.exercises[name].cases for name in chosen})) if chosen else {}
        best = {name: best_verdict(key.exercises[name], one.outcomes) for name, one in runs.items()}
        return {name: Trial(with_hint(key.exercises[name], *best[name]), best[name][1], runs[name]) for name in runs}

    secret = trials(secret_key, names)
    failed = [name for name in names if not secret[name].is_settled]
    public = trials(public_key, [name for name in failed if secret[name].is_explained])
    for name in failed:
        # An earlier answer may have spoiled the process. Then this one does better in a process of its own.
        public |= trials(public_key, [name] * (name not in public))
        if public[name].verdict.rank != secret[name].verdict.rank:
            secret |= trials(secret_key, [name])
            public |= trials(public_key, [name] * secret[name].is_explained)

    def on_its_own(key: ExerciseKey) -> Verdict:
        return trials(replace(secret_key, exercises={key.name: key}), [key.name])[key.name].verdict

    parts = {name: trial.verdict for name, trial in secret.items()}
    verdicts = {name: blame_parts(secret_key.exercises[name], parts[name], parts, on_its_own) for name in names}
    return {name: _finding(verdicts[name], secret[name], public.get(name)) for name in names}


def _finding(verdict: Verdict, secret: Trial, public: Trial | None) -> Finding:
    if verdict.passed:
        message = verdict.message or CORRECT
    elif verdict.blamed or secret.is_settled or not public:
        message = verdict.message
    else:
        message = _from_the_public_cases(verdict, public.verdict)
    unexplained = Stage.NOT_WRITTEN < verdict.stage < Stage.PASSED and not verdict.mistake and not verdict.blamed
    shown = public.verdict if public and not verdict.waits_for and not verdict.in_doubt else None
    is_told = verdict.blamed or secret.is_settled and not verdict.passed
    place = PLACE.search(message) if is_told else None
    return Finding(
        hint=message.partition("\n")[0] if is_told else shown.hint if shown else "",
        line=place[3] if place else "",
        awaits_diagnosis=bool(shown and not verdict.passed and wants_a_diagnosis(shown)),
        credit=None if verdict.in_doubt else verdict.credit,
        message=message,
        detail=verdict.message,
        mistake=verdict.mistake,
        signature=_signature(secret.outcomes) if unexplained else "",
        answer=answer_of(secret.run),
    )


def answer_of(run: Run) -> str:
    return " ".join(sorted(run.fingerprints))


def _from_the_public_cases(secret: Verdict, public: Verdict) -> str:
    if secret.in_doubt:
        return f"{public.message}\n{BY_HAND}" if public.in_doubt else BY_HAND
    if public.passed and secret.edge:
        return f"It passes the public cases, but not this edge with other numbers: {secret.edge}."
    if public.passed:
        return f"It passes the public cases, but on others of the same kind {FAULTS[secret.stage]}."
    if public.rank == secret.rank:
        return public.explanation
    return f"{public.explanation}\nThat is on the public cases. On those that are marked, {FAULTS[secret.stage]}."


def _signature(outcomes: Sequence[Outcome]) -> str:
    def rough(value: Any) -> str:
        if isinstance(value, np.ndarray):  # Other algebra rounds otherwise.
            return f"{value.shape}{[f'{number + 0.0:.3g}' for number in np.round(value.ravel()[:20] * 1.0, 4)]}"
        return repr(value)[:2000] if isinstance(value, str | list | dict) else ""

    parts = [
        re.sub(r"\d+", "", outcome.message.partition("\n")[0])
        if isinstance(outcome, Failure)
        else " ".join(map(rough, outcome.values.values()))
        for outcome in outcomes
    ]
    return hashlib.sha256("\n".join(parts).encode("utf-8", "replace")).hexdigest()[:12]
