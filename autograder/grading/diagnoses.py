"""Why each wrong answer is wrong. This comes after the marks, and changes none."""

import threading
from contextlib import ExitStack, suppress
from dataclasses import replace

from msgspec import structs

from autograder.grading.assessment import diagnosed
from autograder.grading.attempt import HandIn, Work
from autograder.grading.rules import Rules
from autograder.sandbox.executors import Runner
from autograder.store.records import Result
from coursekit.diagnosis.subject import Diagnosis
from coursekit.diagnosis.worker import request_for
from coursekit.errors import CourseError
from coursekit.running.supervisor import GraderFault

Answer = tuple[str, str, str]  # Equal for identical answers.


class Diagnoser:
    """Of identical answers only the first is looked into. Safe to share between threads."""

    def __init__(self, rules: Rules, run: Runner) -> None:
        self._rules, self._run = rules, run
        self._found: dict[Answer, Diagnosis | None] = {}
        self._turns: dict[Answer, threading.Lock] = {}

    def diagnose(self, hand_in: HandIn) -> Result | None:
        """None if its files are lost or the grader failed. The next `course grade` then tries again."""
        result = hand_in.graded
        assert result
        waiting = {name: one for name, one in result.findings.items() if one.awaits_diagnosis}
        with suppress(CourseError, GraderFault), ExitStack() as stack:
            work = Work(self._rules, hand_in)
            answers = {name: (one.basis, one.answer, work.source_of(name)) for name, one in waiting.items()}
            for answer in sorted({*answers.values()}):
                stack.enter_context(self._turns.setdefault(answer, threading.Lock()))
            new = [name for name, answer in answers.items() if answer not in self._found]
            if requests := [request_for(work.public.exercises[name], bool(waiting[name].hint)) for name in new]:
                found = self._run(replace(work.job, requests=requests))
                self._found |= {answers[name]: one for name, one in found.items()}
            better = {name: diagnosed(waiting[name], self._found[answer]) for name, answer in answers.items()}
            return structs.replace(result, findings=result.findings | better)
        return None
