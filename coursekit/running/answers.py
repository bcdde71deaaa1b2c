"""Run one answer on its cases, and leave the process's settings as they were."""

import copy
import importlib
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, nullcontext
from types import ModuleType

import numpy as np

from coursekit.loading.failures import RULE, Failure, LimitReached
from coursekit.loading.loader import Answer
from coursekit.loading.programs import Program
from coursekit.running import wire
from coursekit.running.arguments import GUARDED, Guard
from coursekit.running.bans import BANNED, obeys
from coursekit.running.outcomes import Outcome, plain_result, to_json
from coursekit.spec import Exercise, Inputs, Result

STAND_INS = "with stand-ins for its parts"  # In a case's inputs.
NOISE = "Your answer gives another result each time, and the result does not depend on the inputs."


def framework_calls(framework: str) -> ModuleType:
    return importlib.import_module(f"coursekit.{framework}_calls")


def run_answer(
    program: Program, exercise: Exercise, cases: Sequence[Inputs], frameworks: Sequence[str]
) -> list[Outcome]:
    with standard_settings(frameworks):
        answer = Answer(program)
        outcomes = [answer.failure or run_case(answer, exercise, inputs) for inputs in cases]
        if _has_no_gradient(outcomes[-1]) and _differ(outcomes[-1], run_case(answer, exercise, cases[-1])):
            outcomes[-1] = Failure(RULE, NOISE)
        return outcomes


@contextmanager
def standard_settings(frameworks: Sequence[str]) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(chdir(os.curdir))
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        for framework in frameworks:
            stack.enter_context(framework_calls(framework).standard_settings())
        yield


def run_case(answer: Answer, exercise: Exercise, inputs: Inputs, guard: Guard | None = None) -> Outcome:
    try:
        if BANNED in inputs:
            return obeys(answer.program, **inputs[BANNED])
        inputs = copy.deepcopy(inputs)
        if inputs.pop(STAND_INS, False):
            answer.replace_globals(exercise.stand_ins)
        with (
            (guard or Guard()).around(answer.value)
            if inputs.pop(GUARDED, False)
            else nullcontext(answer.value) as value
        ):
            return plain_result(exercise.call(value, inputs))
    except (Exception, SystemExit, LimitReached) as error:
        return answer.explain(error)


def _has_no_gradient(outcome: Outcome) -> bool:
    gradients = outcome.gradients.values() if isinstance(outcome, Result) else ()
    return bool(gradients) and not any(isinstance(one, np.ndarray) and one.any() for one in gradients)


def _differ(first: Outcome, second: Outcome) -> bool:
    return isinstance(second, Result) and wire.dumps(to_json(first)) != wire.dumps(to_json(second))
