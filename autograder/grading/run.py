"""One run of `course grade`: what is asked, what is out of date, and what came of it. Quick to import."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from autograder.grading.publishing import Changes, publish_class
from autograder.intake.enrolment import Student, class_of
from autograder.intake.uploads import Upload
from autograder.source.course import Course
from autograder.source.fingerprint import current_fingerprint, grading_conditions
from autograder.store.database import Store
from autograder.store.records import Outline


@dataclass(frozen=True)
class Options:
    confined: bool = True
    jobs: int | None = None
    scheduler: str | None = None
    force: bool = False
    diagnose: bool = True
    when_marked: Callable[["Summary"], None] = lambda summary: None  # Called before the diagnoses, which take longer.


@dataclass(eq=False)
class Summary:
    senders: list[str]  # The students whose work was among the uploads.
    graded: int = 0
    changes: Changes = field(default_factory=dict)


def is_due(store: Store, assignment: str, outline: Outline, student: Student) -> bool:
    if not (attempt := student.counting):
        return False
    result = store.results.get(assignment, attempt.id)
    is_current = result and result.conditions == outline.conditions and not result.fault
    return not is_current or not store.files.marking_copy(assignment, attempt.id).exists()


def lacks_hints(store: Store, assignment: str, outline: Outline, student: Student) -> bool:
    result = student.counting and store.results.get(assignment, student.counting.id)
    findings = result.findings.values() if result and result.conditions == outline.conditions else ()
    return any(one.awaits_diagnosis for one in findings)


def grade(course: Course, store: Store, assignment: str, uploads: Iterable[Upload], options: Options) -> Summary:
    if (uploads := list(uploads)) or options.force or not _is_up_to_date(course, store, assignment, options):
        from autograder.grading.grader import grader_for  # Slow to import.

        return grader_for(course, store, assignment, options).grade(uploads)
    options.when_marked(summary := Summary([], changes=publish_class(course, store, assignment)))
    return summary


def _is_up_to_date(course: Course, store: Store, assignment: str, options: Options) -> bool:
    store.require_files()
    outline, fingerprint = store.outlines.get(assignment), current_fingerprint(course, assignment, store.files.seed())
    if not outline or outline.conditions != grading_conditions(course, fingerprint):
        return False
    tests = [is_due, lacks_hints] if options.diagnose else [is_due]
    return not any(
        test(store, assignment, outline, one) for one in class_of(store, assignment).values() for test in tests
    )
