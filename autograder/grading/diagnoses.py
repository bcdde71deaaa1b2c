"""Why each wrong answer is wrong. This comes after the marks, and changes none."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from autograder.grading.assessment import diagnosed
from autograder.grading.attempt import HandIn, Rules, Work
from autograder.intake.enrolment import Student
from autograder.sandbox.executors import Runner
from autograder.store.database import Store
from autograder.store.records import Result
from coursekit.diagnosis.subject import Diagnosis
from coursekit.diagnosis.worker import request_for
from coursekit.errors import CourseError
from coursekit.running.jobs import Job
from coursekit.running.supervisor import GraderFault


def diagnose_class(
    store: Store, rules: Rules, students: list[Student], run: Runner, slots: int
) -> Iterator[tuple[Student, Result]]:
    """Of identical answers only the first is looked into. Few attempts are open at a time."""
    assignment, asked, found = rules.scheme.public.assignment, set[object](), dict[object, Diagnosis | None]()

    def start(student: Student) -> tuple[Result, dict[str, object], Job]:
        assert student.counting
        result = store.results.get(assignment, student.counting.id)
        assert result
        work = Work(rules, HandIn(student.counting, store.files.read_attempt(assignment, student.counting)))
        waiting = {name: one for name, one in result.findings.items() if one.awaits_diagnosis}
        answers: dict[str, object] = {
            name: (one.basis, one.answer, work.source_of(name)) for name, one in waiting.items()
        }
        requests = [
            request_for(work.public.exercises[name], has_a_hint=bool(waiting[name].hint))
            for name, answer in answers.items()
            if answer not in asked
        ]
        asked.update(answers.values())
        return result, answers, replace(work.job, requests=requests)

    pool, queue, running = ThreadPoolExecutor(slots), students[::-1], []  # type: ignore[var-annotated]
    try:
        while queue or running:
            while queue and len(running) < 4 * slots:
                with suppress(CourseError):  # Its files were lost since it was marked.
                    result, answers, job = start(student := queue.pop())
                    running.append((student, result, answers, pool.submit(run, job) if job.requests else None))
            if running:
                student, result, answers, future = running.pop(0)
                with suppress(GraderFault):  # It is tried again by the next `course grade`.
                    found |= {answers[name]: one for name, one in (future.result() if future else {}).items()}
                    better = {
                        name: diagnosed(result.findings[name], found[one])
                        for name, one in answers.items()
                        if one in found
                    }
                    yield student, structs.replace(result, findings=result.findings | better)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
