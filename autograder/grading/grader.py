"""Take work in, run what has changed, and store each result as it arrives."""

import importlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from msgspec import structs
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from autograder.grading.attempt import Graded, HandIn, grade_attempt
from autograder.grading.diagnoses import Diagnoser
from autograder.grading.marks import void_items
from autograder.grading.publishing import hand_over, publish, publish_class
from autograder.grading.rubrics import take_rubrics
from autograder.grading.rules import Rules
from autograder.grading.run import Options, Summary, is_due, lacks_hints
from autograder.intake.attempts import take_in
from autograder.intake.enrolment import Student, class_of
from autograder.intake.unpacking import Unpacker
from autograder.intake.uploads import Upload
from autograder.releasing.mark_scheme import MarkScheme, current_scheme
from autograder.releasing.record import keep_release, release_of, released_key, released_prompts
from autograder.releasing.solution_text import current_text
from autograder.sandbox.executors import Cores, cluster_cores, local_cores
from autograder.source.course import Course
from autograder.source.fingerprint import grading_conditions
from autograder.source.solution import solution_of
from autograder.store.database import Store
from autograder.store.outline import save_outline
from autograder.store.records import Outline, Result
from autograder.workers import LOST, threads, usable_cores

_with_progress = partial(tqdm, unit=" students", disable=None, leave=False)


def grader_for(course: Course, store: Store, assignment: str, options: Options) -> "Grader":
    scheme = current_scheme(course, store, solution_of(course, assignment))
    outline = store.outlines.get(assignment)
    if not outline or outline.conditions != grading_conditions(course, scheme.fingerprint):
        prompts = released_prompts(course, scheme.solution)
        if not {*prompts} <= {question.prompt for question in scheme.public.questions.values()}:
            from autograder.source.lost_questions import require_questions_kept  # Slow to import.

            require_questions_kept(scheme.solution, prompts)
        take_rubrics(store, current_text(course, store, assignment))
    if not store.releases.all(assignment) and (key := released_key(course, assignment)):
        keep_release(store, assignment, release_of(key))  # It was released in another copy of the course.
    return Grader(course, store, scheme, options)


class Grader:
    def __init__(self, course: Course, store: Store, scheme: MarkScheme, options: Options) -> None:
        self._course, self._store, self._options, self._assignment = course, store, options, scheme.public.assignment
        self._scheme, self._jobs = scheme, options.jobs or usable_cores()
        self._outline = Outline(scheme.items, grading_conditions(course, scheme.fingerprint))
        void_items(course, self._assignment, scheme.items)

    @cached_property
    def _rules(self) -> Rules:
        releases = list(self._store.releases.all(self._assignment).values())
        return Rules(self._scheme, self._course.settings.limits, releases, self._outline.conditions)

    def grade(self, uploads: Iterable[Upload]) -> Summary:
        options, hidden = self._options, self._course.root if self._options.confined else None
        place = cluster_cores(hidden, options.scheduler) if options.scheduler else local_cores(hidden, self._jobs)
        # The children take every core, so further threads for measuring weights here would only spin.
        with place as cores, threadpool_limits(1):
            options.when_marked(summary := self._mark(uploads, cores))
            if options.diagnose:
                self._diagnose(cores)
        return summary

    def _diagnose(self, cores: Cores) -> None:
        store, name = self._store, self._assignment
        lacking = [one for one in class_of(store, name).values() if lacks_hints(store, name, self._outline, one)]
        waiting = {one.counting.id: one for one in lacking if one.counting}
        if not waiting:
            return
        label = "Marks are stored. Finding hints (Ctrl-C is safe)"
        with threads(cores.count, Diagnoser(self._rules, cores.run)) as workers:
            done = workers.each(Diagnoser.diagnose, map(self._hand_in, waiting.values()))
            for hand_in, result in _with_progress(done, label, len(waiting)):
                if result:
                    with store.transaction():
                        store.results.put(name, hand_in.attempt.id, result)
                        publish(self._course, store, name, self._outline, waiting[hand_in.attempt.id])

    def _mark(self, uploads: Iterable[Upload], cores: Cores) -> Summary:
        """Everyone whose result is out of date is graded, not only the senders: one key holds for the whole class."""
        course, store, name = self._course, self._store, self._assignment
        unpacker = Unpacker(store.files, replace(self._scheme.public, exercises={}), self._scheme.fingerprint)
        taken = take_in(store, unpacker, list(uploads), self._jobs)
        students = class_of(store, name)
        summary = Summary([one.id for one in students.values() if any(attempt.id in taken for attempt in one.attempts)])
        forced = set(summary.senders or students) if self._options.force else set()
        waiting = [
            one
            for one in students.values()
            if one.counting and (one.id in forced or is_due(store, name, self._outline, one))
        ]
        if is_same_outline := store.outlines.get(name) == self._outline:
            summary.changes = publish_class(course, store, name)  # Now, while the frameworks are loading.
        else:
            hand_over(store, name, students)
        graded = self._run_all(waiting, cores) if waiting else ()
        for student, (result, copy) in _with_progress(graded, "Grading", len(waiting)):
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
        if not is_same_outline:
            save_outline(store, name, self._outline)
            summary.changes |= publish_class(course, store, name)
        return summary

    def _run_all(self, students: list[Student], cores: Cores) -> Iterator[tuple[Student, Graded]]:
        importlib.import_module("autograder.grading.marking_copy")  # Slow, so while the frameworks are loading.
        owners, again = {one.counting.id: one for one in students if one.counting}, dict[str, Result | None]()
        afresh = self._options.force
        with cores.workers_for(len(students), self._rules) as workers:
            for hand_in, outcome in workers.each(grade_attempt, (self._hand_in(one, afresh) for one in students)):
                # A worker may have died, or lack the data that weights are measured on.
                if outcome is LOST or (outcome[0].fault and workers.are_elsewhere):
                    again[hand_in.attempt.id] = None if outcome is LOST else structs.replace(outcome[0], copy_basis="")
                else:
                    yield owners[hand_in.attempt.id], outcome
        for name, so_far in again.items():
            hand_in = self._hand_in(owners[name], afresh)
            hand_in = replace(hand_in, graded=so_far or hand_in.graded)
            yield owners[name], grade_attempt((self._rules, cores.run), hand_in)

    def _hand_in(self, student: Student, afresh: bool = False) -> HandIn:
        store, name, attempt = self._store, self._assignment, student.counting
        assert attempt
        results = {} if afresh else {one.id: store.results.get(name, one.id) for one in student.attempts}
        own, earlier = results.pop(attempt.id, None), [result.findings for result in results.values() if result]
        if own and not store.files.marking_copy(name, attempt.id).exists():
            own = structs.replace(own, copy_basis="")
        return HandIn(attempt, store.files.read_attempt(name, attempt), own, earlier[-1] if earlier else {})
