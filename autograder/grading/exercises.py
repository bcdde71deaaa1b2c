"""Findings on the exercises. The secret cases give the marks; the public ones give all that a student reads.

The two never run in one process, since an answer could keep what it saw and say it later.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from autograder.sandbox.executors import Runner
from autograder.store.records import Finding
from coursekit.diagnosis.asking import wants_a_diagnosis
from coursekit.diagnosis.faulty_parts import blame_parts
from coursekit.diagnosis.known_outcomes import same_mistake, with_hint
from coursekit.judging.comparing import Stage
from coursekit.judging.key import ExerciseKey, Key
from coursekit.judging.verdicts import Verdict, best_verdict, judge
from coursekit.loading.failures import PLACE, STUB, Failure, not_defined
from coursekit.running.jobs import Job
from coursekit.running.outcomes import Outcome
from coursekit.running.supervisor import Run
from coursekit.spec import Result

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
    known = {name: _foreseen(secret_key.exercises[name], public_key.exercises[name], secret[name]) for name in failed}
    public = {name: verdict for name, verdict in known.items() if verdict}

    def on_public(chosen: Sequence[str]) -> None:
        public.update({name: trial.verdict for name, trial in trials(public_key, chosen).items()})

    @cache
    def in_isolation(name: str) -> Verdict:
        """An earlier answer may have spoiled the process. Then this one does better in a process of its own."""
        if name in failed:
            on_public([name] * (name not in public))
            if public[name].rank != secret[name].verdict.rank:
                secret.update(trials(secret_key, [name]))
                on_public([name] * secret[name].is_explained)
        return secret[name].verdict

    def final(name: str) -> Verdict:
        key, alone = secret_key.exercises[name], dict[str, Verdict]()
        parts = {part: in_isolation(part) for part in key.joins if part in secret and not secret[name].verdict.passed}

        def on_its_own(other: ExerciseKey) -> Verdict:
            if not alone:
                alone[name] = trials(replace(secret_key, exercises={name: other}), [name])[name].verdict
            return alone[name]

        first = blame_parts(key, secret[name].verdict, parts, on_its_own)
        return first if first.passed else blame_parts(key, in_isolation(name), parts, on_its_own)

    on_public([name for name in failed if name not in public and secret[name].is_explained])
    verdicts = {name: final(name) for name in names}
    return {name: _finding(verdicts[name], secret[name], public.get(name)) for name in names}


def _foreseen(secret_key: ExerciseKey, public_key: ExerciseKey, trial: Trial) -> Verdict | None:
    """The verdict on the public cases, with no run: of a blank, and of an answer that does just what a mistake does."""
    is_blank = trial.verdict.message in (STUB.message, not_defined(secret_key.name).message)
    if is_blank and trial.verdict.stage == Stage.NOT_WRITTEN:
        return trial.verdict
    same = trial.verdict.mistake and same_mistake(secret_key, trial.outcomes)
    mistake = next((one for one in public_key.mistakes if same and one.name == same.name), None)
    results = [one for one in mistake.outcomes if isinstance(one, Result)] if mistake else []
    if not mistake or len(results) < len(public_key.cases):  # Only a run gives the line of an exception.
        return None
    # The key keeps no gradients of a mistake in the values.
    pairs = zip(results, public_key.expected, strict=True)
    verdict = judge(public_key, [Result(one.values, one.gradients or right.gradients) for one, right in pairs])
    return replace(verdict, hint=mistake.hint, mistake=mistake.name) if verdict.rank == trial.verdict.rank else None


def _finding(verdict: Verdict, secret: Trial, public: Verdict | None) -> Finding:
    if verdict.passed:
        message = verdict.message or CORRECT
    elif verdict.blamed or secret.is_settled or not public:
        message = verdict.message
    else:
        message = _from_the_public_cases(verdict, public)
    unexplained = Stage.NOT_WRITTEN < verdict.stage < Stage.PASSED and not verdict.mistake and not verdict.blamed
    shown = public if not verdict.waits_for and not verdict.in_doubt else None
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
