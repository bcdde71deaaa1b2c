"""One assignment's answers and their marks, kept in memory and read again when another process has written."""

import re
import time
from dataclasses import dataclass
from functools import cached_property

from autograder.desk.likeness import Likeness, likeness_of
from autograder.grading.marking_copy import as_typed, read_marking_copy
from autograder.grading.marks import Mark, Marking, void_items
from autograder.grading.publishing import publish_class
from autograder.grading.rubrics import take_rubrics
from autograder.intake.enrolment import Student, class_of
from autograder.intake.score_lists import items_of_part
from autograder.releasing.solution_text import current_text
from autograder.source.cells import grade_id
from autograder.source.course import SETTINGS_FILE, Course
from autograder.store.database import Store
from autograder.store.files import digest
from autograder.store.gradebook import Gradebook
from autograder.store.outline import load_outline
from autograder.store.records import Comment, GivenMark, Item
from coursekit.errors import CourseError

TITLE = re.compile(r"(?i)\A\*\*model answer[.:]?\*\*:?\s*")  # The page has its own.
SECONDS_BETWEEN_READINGS = (
    3  # `course grade` writes all the time. An answer that is opened or saved is always read anew.
)


@dataclass(frozen=True)
class Answer:
    key: str  # Stands for the student, and does not say who that is.
    student: Student
    mark: Mark
    marking: Marking

    @cached_property
    def history(self) -> list[tuple[GivenMark | Comment, bool]]:
        return self.marking.history(self.mark.item)

    @property
    def content(self) -> str:
        """Changes when the marker would have to read it again."""
        assert self.student.counting
        finding = self.mark.finding
        return digest(
            repr([finding.answer or self.student.counting.id, finding.credit, self.mark.item.points]).encode()
        )[:12]

    @property
    def version(self) -> str:
        return f"{self.content} {len(self.history)}"

    @property
    def marker(self) -> str:
        given = self.mark.given
        return given.who if given and given.points is not None and not self.mark.waits else ""


class Answers:
    """Without excused students, and items that are void, marked on Gradescope, or were not in the handout."""

    def __init__(self, course: Course, store: Store, assignment: str) -> None:
        self.course, self.store, self.assignment = course, store, assignment
        self.model_answers: dict[str, str] = {}
        self.model_code: dict[str, str] = {}
        self._of: dict[str, dict[str, Answer]] = {}  # By key and item.
        self._texts: dict[tuple[str, float], dict[str, str]] = {}  # By marking copy and item.
        self._likeness: dict[str, tuple[dict[str, str], Likeness]] = {}
        self._class_read = self._marks_read = self._solution_read = object()
        self._marks_read_at = -float("inf")

    def item(self, name: str) -> Item:
        if found := [item for item in self.outline.items if item.name == name]:
            return found[0]
        raise CourseError(f"{self.assignment} has no '{name}'.")

    def to(self, item: str) -> dict[str, Answer]:
        return {key: own[item] for key, own in self._of.items() if item in own}

    def refresh(self, at_once: bool = False) -> None:
        self._read_solution()
        self.read_class()
        is_due = at_once or time.monotonic() - self._marks_read_at > SECONDS_BETWEEN_READINGS
        if self._marks_read != self._class_read and is_due:
            Gradebook(self.store, self.assignment).take_in()
            self._of = {key: self._read(key) for key in self._students}
            self._marks_read, self._marks_read_at = self._class_read, time.monotonic()

    def forget(self) -> None:
        """After a change to many marks, or one that was rolled back."""
        self._marks_read, self._marks_read_at = object(), -float("inf")

    def read_class(self) -> None:
        stamp = self.store.outside_writes, (self.course.root / SETTINGS_FILE).stat().st_mtime_ns
        if stamp != self._class_read:
            self.course, self.outline = Course(self.course.root), load_outline(self.store, self.assignment)
            self.void = void_items(self.course, self.assignment, self.outline.items)
            students = [
                one for one in class_of(self.store, self.assignment).values() if one.counting and not one.excused
            ]
            self._students = {digest(f"{self.assignment} {one.id}".encode())[:12]: one for one in students}
            self._class_read = stamp

    def fresh(self, key: str, item: str) -> Answer | None:
        self.read_class()
        book = Gradebook(self.store, self.assignment)
        if key not in self._students:
            self._of.pop(key, None)
            return None
        if row := book.row_of(self._students[key].id):
            book.take_in(row)
        self._of[key] = self._read(key)
        return self._of[key].get(item)

    def text(self, answer: Answer) -> str:
        """Empty if the marking copy is lost, which opening the answer will say."""
        files, attempt = self.store.files, answer.student.counting
        assert attempt
        try:
            name = attempt.id, files.marking_copy(self.assignment, attempt.id).stat().st_mtime
            if name not in self._texts:
                cells = read_marking_copy(files, self.assignment, attempt, outputs=False)
                self._texts[name] = {grade_id(cell): as_typed(cell) for cell in cells}
        except (CourseError, OSError):
            return ""
        return self._texts[name].get(answer.mark.item.name, "")

    def likeness(self, question: str) -> Likeness:
        answers = self.to(question)
        contents = {key: answer.mark.finding.answer for key, answer in answers.items()}
        if question not in self._likeness or self._likeness[question][0] != contents:
            self._likeness[question] = contents, likeness_of({key: self.text(one) for key, one in answers.items()})
        return self._likeness[question][1]

    def _read(self, key: str) -> dict[str, Answer]:
        student = self._students[key]
        marking = Marking(self.store, self.assignment, self.outline, student, even_outdated=True)
        scored = [part for part, score in student.scores.items() if not score.missing]
        left_out = {*self.void, *(item.name for part in scored for item in items_of_part(self.outline.items, part))}
        marks = [mark for mark in marking.marks([]) or [] if mark.counts and mark.item.name not in left_out]
        return {mark.item.name: Answer(key, student, mark, marking) for mark in marks}

    def _read_solution(self) -> None:
        folder = self.course.solution_folder(self.assignment)
        stamp = [
            path.stat().st_mtime_ns for path in [*folder.glob(f"{self.assignment}.*"), self.course.root / SETTINGS_FILE]
        ]
        if stamp == self._solution_read:
            return
        course = Course(self.course.root)
        solution = current_text(course, self.store, self.assignment)
        self.model_answers = {name: TITLE.sub("", rubric.model_answer) for name, rubric in solution.rubrics.items()}
        self.model_code = solution.answers
        with self.store.transaction():
            if take_rubrics(self.store, solution) and self.store.marks.all(self.assignment):
                publish_class(course, self.store, self.assignment, "the rubric changed")
                self.forget()
        self._solution_read = stamp
