"""`course grade`: take work in, run what has changed, and store each result as it arrives."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from autograder.grading.attempt import HandIn, Rules, grade_attempt
from autograder.grading.diagnoses import diagnose_class
from autograder.grading.marks import void_items
from autograder.grading.publishing import Changes, hand_over, publish, publish_class
from autograder.grading.rubrics import take_rubrics
from autograder.intake.attempts import take_in
from autograder.intake.enrolment import Student, class_of
from autograder.intake.uploads import Upload
from autograder.releasing.mark_scheme import MarkScheme, current_scheme
from autograder.releasing.record import keep_release, release_of, released_key, released_prompts
from autograder.sandbox.executors import Cores, cluster_cores, local_cores
from autograder.sandbox.launcher import CannotConfine
from autograder.source.course import Course
from autograder.source.fingerprint import grading_conditions
from autograder.source.solution import solution_of
from autograder.store.database import Store
from autograder.store.outline import save_outline
from autograder.store.records import Attempt, Outline, Result

Graded = tuple[Student, Result, bytes | None]  # With the copy that markers see.


@dataclass(frozen=True)
class Options:
    confined: bool = True
    jobs: int | None = None
    scheduler: str | None = None
    force: bool = False
    diagnose: bool = True
    when_marked: Callable[["Summary"], None] = lambda summary: None  # Called before the diagnoses, which take longer.


@dataclass
class Summary:
    senders: list[str]  # The students whose work was among the uploads.
    graded: int = 0
    changes: Changes = field(default_factory=dict)


def grade(course: Course, store: Store, assignment: str, uploads: Iterable[Upload], options: Options) -> Summary:
    scheme = current_scheme(course, store, solution_of(course, assignment))
    outline = store.outlines.get(assignment)
    if not outline or outline.conditions != grading_conditions(course, scheme.fingerprint):
        # Only then, since reading the solution's notebook takes seconds.
        from autograder.source.lost_questions import require_questions_kept

        require_questions_kept(scheme.solution, released_prompts(course, scheme.solution))
        take_rubrics(store, scheme.solution)
    if not store.releases.all(assignment) and (key := released_key(course, assignment)):
        keep_release(store, assignment, release_of(key))  # It was released in another copy of the course.
    return Grader(course, store, scheme, options).grade(uploads)


class Grader:
    def __init__(self, course: Course, store: Store, scheme: MarkScheme, options: Options) -> None:
        self._course, self._store, self._options, self._assignment = course, store, options, scheme.public.assignment
        self._outline = Outline(scheme.items, grading_conditions(course, scheme.fingerprint))
        releases = list(store.releases.all(self._assignment).values())
        self._rules = Rules(scheme, course.settings.limits, releases, self._outline.conditions)
        void_items(course, self._assignment, scheme.items)

    def grade(self, uploads: Iterable[Upload]) -> Summary:
        options, hidden = self._options, self._course.root if self._options.confined else None
        place = cluster_cores(hidden, options.scheduler) if options.scheduler else local_cores(hidden, options.jobs)
        # The children take every core, so further threads for measuring weights here would only spin.
        with place as cores, threadpool_limits(1):
            options.when_marked(summary := self._mark(uploads, cores))
            if options.diagnose:
                self._diagnose(cores)
        return summary

    def _diagnose(self, cores: Cores) -> None:
        store, name = self._store, self._assignment
        waiting = [one for one in class_of(store, name).values() if one.counting and self._lacks_hints(one.counting)]
        done = diagnose_class(store, self._rules, waiting, cores.run, cores.count)
        label = "Marks are stored. Finding hints (Ctrl-C is safe)"
        for student, result in tqdm(done, label, len(waiting), unit=" students", disable=None, leave=False):
            assert student.counting
            with store.transaction():
                store.results.put(name, student.counting.id, result)
                publish(self._course, store, name, self._outline, student)

    def _mark(self, uploads: Iterable[Upload], cores: Cores) -> Summary:
        """Everyone whose result is out of date is graded, not only the senders: one key holds for the whole class."""
        course, store, name = self._course, self._store, self._assignment
        taken = take_in(store, self._rules.scheme.public, uploads)
        students = class_of(store, name)
        hand_over(store, name, students)
        summary = Summary([one.id for one in students.values() if any(attempt.id in taken for attempt in one.attempts)])
        forced = set(summary.senders or students) if self._options.force else set()
        waiting = [
            one for one in students.values() if one.counting and (one.id in forced or self._is_due(one.counting))
        ]
        if waiting:
            importlib.import_module("autograder.grading.marking_copy")  # Slow, so while the frameworks are loading.
        graded = self._run_all(waiting, cores)
        for student, result, copy in tqdm(graded, "Grading", len(waiting), unit=" students", disable=None, leave=False):
            assert student.counting
            if copy:
                store.files.keep(store.files.marking_copy(name, student.counting.id), copy)
            with store.transaction():
                # Not before there is a result: a run that cannot start must leave the old marks standing.
                save_outline(store, name, self._outline)
                store.results.put(name, student.counting.id, result)
                if change := publish(course, store, name, self._outline, student):
                    summary.changes[student.id] = change
            summary.graded += 1
        save_outline(store, name, self._outline)
        summary.changes |= publish_class(course, store, name)
        return summary

    def _lacks_hints(self, attempt: Attempt) -> bool:
        result = self._store.results.get(self._assignment, attempt.id)
        findings = result.findings.values() if result and result.conditions == self._outline.conditions else ()
        return any(one.awaits_diagnosis for one in findings)

    def _is_due(self, attempt: Attempt) -> bool:
        result = self._store.results.get(self._assignment, attempt.id)
        is_current = result and result.conditions == self._outline.conditions and not result.fault
        return not is_current or not self._store.files.marking_copy(self._assignment, attempt.id).exists()

    def _run_all(self, students: list[Student], cores: Cores) -> Iterator[Graded]:
        """Only a few attempts are open at a time, so memory does not grow with the class."""
        queue, running, again = students[::-1], dict[Future, Student](), list[tuple[Student, Result | None]]()
        with cores.workers_for(len(students)) as (workers, run), suppress(BrokenExecutor):
            while queue or running:
                while queue and len(running) < cores.count + 3:
                    running[workers.submit(grade_attempt, self._rules, self._hand_in(queue[-1]), run)] = queue[-1]
                    queue.pop()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    student = running.pop(future)
                    result, copy = _outcome(future)
                    if result and (not result.fault or isinstance(workers, ThreadPoolExecutor)):
                        yield student, result, copy
                    else:
                        again.append((student, result))
        # A worker may have died, or lack the data that weights are measured on.
        for student, so_far in [*again, *((one, None) for one in [*running.values(), *queue])]:
            yield student, *grade_attempt(self._rules, self._hand_in(student, so_far), cores.run)

    def _hand_in(self, student: Student, so_far: Result | None = None) -> HandIn:
        store, name, attempt = self._store, self._assignment, student.counting
        assert attempt
        results = {} if self._options.force else {one.id: store.results.get(name, one.id) for one in student.attempts}
        own, earlier = results.pop(attempt.id, None), [result.findings for result in results.values() if result]
        return HandIn(attempt, store.files.read_attempt(name, attempt), so_far or own, earlier[-1] if earlier else {})


def _outcome(future: Future) -> tuple[Result | None, bytes | None]:
    try:
        return future.result()
    except CannotConfine:
        raise
    except Exception:  # The worker itself was lost: `grade_attempt` makes a result of all else.
        return None, None
