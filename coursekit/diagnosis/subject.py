"""A wrong answer under study: its own code, and running that in other forms on the public cases."""

import ast
import ctypes
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from coursekit.judging.comparing import Stage, compare
from coursekit.judging.key import ExerciseKey
from coursekit.judging.verdicts import judge
from coursekit.loading.failures import LIMIT, Failure, LimitReached
from coursekit.loading.loader import Answer
from coursekit.loading.programs import Program
from coursekit.loading.statements import Statement
from coursekit.notebook.cells import parse_cell
from coursekit.running.answers import run_case
from coursekit.running.outcomes import Outcome
from coursekit.spec import Exercise

Line = tuple[Statement, int]
LEAST_PATIENCE, PATIENCE = 0.15, 4  # For one trial: in seconds, and as a multiple of what the answer itself took.


@dataclass(frozen=True)
class Diagnosis:
    hint: str
    line: str = ""
    line_number: int = 0


def pointing(hint: str, line: Line | None) -> Diagnosis:
    if not line:
        return Diagnosis(hint)
    statement, number = line
    return Diagnosis(hint, statement.cell_source.split("\n")[number - 1].strip()[:300], number)


class Subject:
    def __init__(self, program: Program, exercise: Exercise, key: ExerciseKey, given: Collection[str]) -> None:
        """`given` are the names that the handout defines, the other exercises among them."""
        self.program, self.exercise, self.key = program, exercise, key
        self.own = [
            one for one in program.statements if one.is_definition and not one.binds & {*given} - {program.name}
        ]
        self.outcomes: list[Outcome] = []
        self._seconds: list[float] = []
        self._fresh_seconds: dict[int, float] = {}
        answer = Answer(program)
        for inputs in key.cases:
            started = time.perf_counter()
            self.outcomes.append(answer.failure or run_case(answer, exercise, inputs))
            self._seconds.append(time.perf_counter() - started)
        self.stages = [compare(key, *pair).stage for pair in zip(key.expected, self.outcomes, strict=True)]
        self.verdict = judge(key, self.outcomes)
        self.failed = [case for case, stage in enumerate(self.stages) if stage != Stage.PASSED]

    @property
    def telling_case(self) -> int:
        """The largest of those with the worst fault. In a small one, too much is equal by chance."""
        cases = [case for case in self.failed if not self.key.rules[case]] or self.failed
        return min(reversed(cases), key=lambda case: (bool(self.key.edges[case]), self.stages[case]))

    def load(self, replaced: Mapping[Statement, Statement], **names: Any) -> Answer:
        statements = [replaced.get(one, one) for one in self.program.statements]
        return Answer(replace(self.program, statements=statements), names)

    def run(self, answer: Answer, case: int) -> Outcome:
        try:
            with _within(max(LEAST_PATIENCE, PATIENCE * self._fresh_seconds.get(case, max(self._seconds)))):
                return answer.failure or run_case(answer, self.exercise, self.key.cases[case])
        except LimitReached:
            return Failure(LIMIT, "")

    def stage(self, answer: Answer, case: int) -> Stage:
        return compare(self.key, self.key.expected[case], self.run(answer, case)).stage

    def is_mended_by(self, statement: Statement, source: str) -> bool:
        if not (parsed := parse_cell(source)).statements:
            return False
        answer = self.load({statement: Statement(parsed.statements[0], parsed.filename, source, statement.position)})
        # Nearly every edit fails, so the quickest way to see that comes first.
        first, *rest = sorted(range(len(self.stages)), key=lambda case: (case not in self.failed, self._cost(case)))
        started, stage = time.perf_counter(), self.stage(answer, first)
        if stage > Stage.EXCEPTION:
            self._fresh_seconds.setdefault(first, time.perf_counter() - started)
        return stage == Stage.PASSED and all(self.stage(answer, case) == Stage.PASSED for case in rest)

    def _cost(self, case: int) -> float:
        """A case that reused another's graph looks quick, until an edited answer has to be traced for it."""
        return self._fresh_seconds.get(case, self._seconds[case])


def functions_in(statement: Statement) -> list[ast.FunctionDef]:
    """The function itself, or a class's methods."""
    nodes = statement.node.body if isinstance(statement.node, ast.ClassDef) else [statement.node]
    return [node for node in nodes if isinstance(node, ast.FunctionDef)]


def copy_of(statement: Statement) -> ast.stmt:
    """With the same line numbers, and safe to change."""
    nodes = ast.parse(parse_cell(statement.cell_source).python).body
    return next(
        node for node in nodes if (node.lineno, node.col_offset) == (statement.node.lineno, statement.node.col_offset)
    )


class _Alarm:
    """Ends a trial whose Python loops for ever. A graph that does is ended with the whole process."""

    deadline: float | None = None
    thread: threading.Thread | None = None

    @classmethod
    def watch(cls, target: int) -> None:
        while True:
            time.sleep(0.05)
            if (deadline := cls.deadline) and time.monotonic() > deadline:
                cls.deadline = None
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(target), ctypes.py_object(LimitReached))


@contextmanager
def _within(seconds: float) -> Iterator[None]:
    if not _Alarm.thread:
        _Alarm.thread = threading.Thread(target=_Alarm.watch, args=[threading.get_ident()], daemon=True)
        _Alarm.thread.start()
    _Alarm.deadline = time.monotonic() + seconds
    try:
        yield
    finally:
        _Alarm.deadline = None
