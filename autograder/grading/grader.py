"""`course grade`: take work in, run what has changed, and store each result as it arrives."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from autograder.grading.attempt import Rules, Work
from autograder.grading.diagnoses import diagnose_class
from autograder.grading.marks import void_items
from autograder.grading.publishing import Changes, hand_over, publish, publish_class
from autograder.grading.rubrics import take_rubrics
from autograder.intake.attempts import take_in
from autograder.intake.enrolment import Student, class_of
from autograder.intake.uploads import Upload
from autograder.releasing.mark_scheme import MarkScheme, current_scheme
from autograder.releasing.record import keep_release, release_of, released_key, released_prompts
from autograder.sandbox.executors import Runner, dask_runner, local_runner
from autograder.sandbox.launcher import CannotConfine
from autograder.source.course import Course
from autograder.source.fingerprint import grading_conditions
from autograder.source.solution import solution_of
from autograder.store.database import Store
from autograder.store.outline import save_outline
from autograder.store.records import Attempt, Outline, Result
from coursekit.errors import CourseError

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
        runner = dask_runner(hidden, options.scheduler) if options.scheduler else local_runner(hidden, options.jobs)
        # The children take every core, so further threads for measuring weights here would only spin.
        with runner as (run, slots), threadpool_limits(1):
            options.when_marked(summary := self._mark(uploads, run, slots))
            if options.diagnose:
                self._diagnose(run, slots)
        return summary

    def _diagnose(self, run: Runner, slots: int) -> None:
        store, name = self._store, self._assignment
        waiting = [one for one in class_of(store, name).values() if one.counting and self._lacks_hints(one.counting)]
        done = diagnose_class(store, self._rules, waiting, run, slots)
        label = "Marks are stored. Finding hints (Ctrl-C is safe)"
        for student, result in tqdm(done, label, len(waiting), unit=" students", disable=None, leave=False):
            assert student.counting
            with store.transaction():
                store.results.put(name, student.counting.id, result)
                publish(self._course, store, name, self._outline, student)

    def _mark(self, uploads: Iterable[Upload], run: Runner, slots: int) -> Summary:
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
        graded = self._run_all(waiting, run, slots)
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

    def _run_all(self, students: list[Student], run: Runner, slots: int) -> Iterator[Graded]:
        """Only a few attempts are open at a time, so memory does not grow with the class."""
        pool, queue = ThreadPoolExecutor(slots), students[::-1]
        running: dict[Future, tuple[Student, Work | None]] = {}
        try:
            while queue or running:
                while queue and len(running) < slots + 2:
                    future, work = self._start(student := queue.pop(), pool, run)
                    running[future] = student, work
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield self._finish(future, *running.pop(future))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _start(self, student: Student, pool: ThreadPoolExecutor, run: Runner) -> tuple[Future, Work | None]:
        store, attempt = self._store, student.counting
        assert attempt
        earlier = None if self._options.force else store.results.get(self._assignment, attempt.id)
        try:
            work = Work(self._rules, attempt, store.files.read_attempt(self._assignment, attempt), earlier)
        except Exception as error:
            failed: Future = Future()
            failed.set_exception(error)
            return failed, None
        return pool.submit(work.run_exercises, run), work

    def _finish(self, future: Future, student: Student, work: Work | None) -> Graded:
        try:
            exercises = future.result()
            assert work
            return student, *work.finish(exercises)
        except CannotConfine:
            raise
        except Exception as error:  # Whatever it is, it is not a zero, and the rest of the class goes on.
            fault = str(error) if isinstance(error, CourseError) else f"{type(error).__name__}: {error}"
            return student, Result(self._outline.conditions, fault=fault[:500]), None
