"""Make a key by running the solution and every known mistake. The seed alone tells public from secret."""

import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import Any

import numpy as np
from nbformat import NotebookNode

from autograder.releasing.drawing import draw_cases, rule_name
from autograder.releasing.student_notebook import released_code, released_prose
from autograder.source.slips import require_declared
from autograder.source.solution import Solution
from coursekit.diagnosis.known_outcomes import same_mistake
from coursekit.diagnosis.watching import Watcher
from coursekit.errors import CourseError
from coursekit.judging.comparing import same_outcome
from coursekit.judging.key import ExerciseKey, Key, KnownMistake
from coursekit.judging.verdicts import judge
from coursekit.loading.definitions import Definitions
from coursekit.loading.failures import RULE, Failure
from coursekit.loading.loader import Answer
from coursekit.loading.programs import Program, programs_for
from coursekit.notebook.cells import Cell
from coursekit.running import arguments, wire
from coursekit.running.answers import STAND_INS, run_answer, run_case, standard_settings
from coursekit.running.arguments import GUARDED, Guard
from coursekit.running.bans import BANNED
from coursekit.running.outcomes import Outcome, to_json
from coursekit.spec import TRAINED_RESULT, Exercise, Inputs, Result

PUBLIC_SEED = 0
DRAWS = 5


class _Undiscerning(CourseError):
    """These cases do not tell a mistake from the solution, or from another mistake."""


def make_key(solution: Solution, released: NotebookNode, seed: int) -> Key:
    assignment = solution.assignment
    declared = {exercise.name: exercise for exercise in assignment.exercises}
    require_declared(solution)
    return Key(
        assignment=solution.name,
        frameworks=list(assignment.frameworks),
        ships=["cases.py", *assignment.ships],
        exercises={name: _discerning_key(solution, declared[name], seed) for name in solution.answers},
        trained=assignment.trained if TRAINED_RESULT in solution.points else None,
        trained_points=solution.points.get(TRAINED_RESULT, 0.0),
        questions=solution.questions,
        cells=released_code(released),
        prose=released_prose(released),
        edition=solution.edition,
    )


def _run(solution: Solution, exercise: Exercise, cells: list[Cell], cases: Sequence[Inputs]) -> list[Outcome]:
    """Runs the solution or a mistake in this process. The outcomes are as they come back from a file or a child."""
    program = programs_for(exercise.name, [Definitions(cells)])[0]
    with solution.importable(), redirect_stdout(io.StringIO()):
        outcomes = run_answer(program, exercise, cases, solution.assignment.frameworks)
    return [type(outcome)(**wire.loads(wire.dumps(to_json(outcome)))) for outcome in outcomes]


@contextmanager
def _loaded(solution: Solution, exercise: Exercise) -> Iterator[Program]:
    with solution.importable(), redirect_stdout(io.StringIO()), standard_settings(solution.assignment.frameworks):
        yield programs_for(exercise.name, [Definitions(solution.code)])[0]


def _has_arguments_to_guard(solution: Solution, exercise: Exercise, case: Inputs) -> bool:
    """Not where there are only TensorFlow's tensors, nor where the solution itself changes or returns one."""
    with _loaded(solution, exercise) as program:
        outcome = run_case(Answer(program), exercise, case, guard := Guard())
    return guard.saw_something_to_guard and isinstance(outcome, Result)


def _landmarks(solution: Solution, exercise: Exercise, key: ExerciseKey) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    with _loaded(solution, exercise) as program:
        watcher = Watcher(list(filter(None, [program.definition])))
        statements = [watcher.instrumented.get(one, one) for one in program.statements]
        answer = Answer(replace(program, statements=statements), watcher.names())
        for at, case in enumerate(key.cases):
            watcher.restart()
            is_a_repeat = at == len(key.cases) - 2 or GUARDED in case or BANNED in case
            found.append(
                {} if is_a_repeat or isinstance(run_case(answer, exercise, case), Failure) else watcher.landmarks()
            )
    return found


def equivalent(first: Key, second: Key) -> bool:
    """Equal but for rounding, which differs between processors."""

    def exact_part(key: Key) -> bytes:
        bare = {
            name: vars(item)
            | {
                "cases": 0,
                "expected": 0,
                "with_stand_ins_expected": 0,
                "landmarks": [sorted({one["concept"] for one in case.get("values", [])}) for case in item.landmarks],
                "mistakes": [(m.name, m.hint) for m in item.mistakes],
            }
            for name, item in key.exercises.items()
        }
        return repr(replace(key, exercises={})).encode() + wire.dumps(bare)

    def inexact_part(item: ExerciseKey) -> list[Outcome]:
        mistaken = [outcome for mistake in item.mistakes for outcome in mistake.outcomes]
        return [*(Result(inputs) for inputs in item.cases), *item.expected, *item.with_stand_ins_expected, *mistaken]

    if exact_part(first) != exact_part(second):
        return False
    for name, item in first.exercises.items():
        ours, theirs = inexact_part(item), inexact_part(second.exercises[name])
        if len(ours) != len(theirs) or not all(
            same_outcome(item, one, other) and same_outcome(item, other, one)
            for one, other in zip(ours, theirs, strict=True)
        ):
            return False
    return True


def _discerning_key(solution: Solution, exercise: Exercise, seed: int) -> ExerciseKey:
    for draw in range(DRAWS):
        try:
            key = _exercise_key(solution, exercise, np.random.default_rng([seed, _number(exercise.name), draw]))
            return replace(key, landmarks=_landmarks(solution, exercise, key)) if seed == PUBLIC_SEED else key
        except _Undiscerning as error:
            last_error = error
    raise last_error


def _number(name: str) -> int:
    return zlib.crc32(name.encode())


def _exercise_key(solution: Solution, exercise: Exercise, rng: np.random.Generator) -> ExerciseKey:
    name, where = exercise.name, f"{solution.name}, {exercise.name}"
    try:
        with solution.importable():
            cases, edges, rules = draw_cases(exercise, rng, Definitions(solution.code))
    except Exception as error:
        raise solution.slip_in("cases.py", error, f"the cases of {name} cannot be drawn: ", f'"{name}"') from error
    if _has_arguments_to_guard(solution, exercise, guarded := cases[-1] | {GUARDED: True}):
        for values, value in [(cases, guarded), (edges, arguments.EDGE), (rules, rule_name(arguments.STATEMENT))]:
            values.insert(-2, value)  # type: ignore[attr-defined]
    key = ExerciseKey(
        name=name,
        points=solution.points[name],
        extra_credit=exercise.extra_credit,
        joins=[part for part in exercise.joins if part in solution.answers],
        axes=dict(exercise.axes),
        rtol=exercise.rtol,
        atol=exercise.atol,
        cases=cases,
        expected=_expected(solution, exercise, cases),
        mistakes=[],
        edges=edges,
        rules=rules,
    )
    if exercise.stand_ins:
        key = replace(key, with_stand_ins_expected=_expected(solution, exercise, key.with_stand_ins().cases))
    for mistake in solution.mistakes:
        if mistake.exercise != name:
            continue
        code = solution.code_with({name: mistake.apply(solution.answers[name])})
        outcomes = _run(solution, exercise, code, cases)
        if (other := same_mistake(key, outcomes)) or judge(key, outcomes).passed:
            twin = f"the mistake '{other.name}'" if other else "the solution"
            raise _Undiscerning(f"{where}: the cases do not tell '{mistake.name}' from {twin}.")
        alone = key.with_stand_ins()
        if alone.expected and judge(alone, _run(solution, exercise, code, alone.cases)).passed:
            raise _Undiscerning(
                f"{where}: with the stand-ins, the cases do not tell '{mistake.name}' from the solution."
            )
        if all(isinstance(outcome, Failure) and outcome.kind == "SyntaxError" for outcome in outcomes):
            raise CourseError(f"{where}: the patch of '{mistake.name}' is not valid Python.")
        key.mistakes.append(KnownMistake(mistake.name, mistake.hint, _signature(key, outcomes)))
    return key


def _expected(solution: Solution, exercise: Exercise, cases: list[Inputs]) -> list[Result]:
    expected, how = [], " with the stand-ins" * (STAND_INS in cases[0])
    for outcome in _run(solution, exercise, solution.code, cases):
        if isinstance(outcome, Failure):
            problem = f"the solution fails one of its own cases{how}.\n{outcome.message}"
        elif any(
            isinstance(x, np.ndarray) and np.isnan(x).any() for x in (outcome.values | outcome.gradients).values()
        ):
            problem = f"the solution gives NaN on one of its own cases{how}."
        else:
            expected.append(outcome)
            continue
        raise solution.slip_at(f'"{exercise.name}", "locked"', f"in {exercise.name}, {problem}")
    return expected


def _signature(key: ExerciseKey, outcomes: list[Outcome]) -> list[Outcome]:
    """What identifies a mistake. An exception's message is dropped, since it quotes a line of the solution."""
    values_right = all(
        same_outcome(key, Result(expected.values), got) for expected, got in zip(key.expected, outcomes, strict=True)
    )
    return [
        Failure(outcome.kind, outcome.message.partition("\n")[0] if outcome.kind == RULE else "")
        if isinstance(outcome, Failure)
        else (outcome if values_right else Result(outcome.values))
        for outcome in outcomes
    ]
