"""The LMS's own file, filled in with the final marks."""

from functools import partial
from pathlib import Path

from autograder.grading.publishing import publish_class
from autograder.intake.class_lists import import_class_list, stored_name
from autograder.intake.enrolment import class_of
from autograder.intake.hand_in_times import HandInTimes
from autograder.lms.interface import Grade, Grades
from autograder.lms.systems import SYSTEMS, read_class_table
from autograder.results.feedback import feedback_page
from autograder.results.notices import some
from autograder.results.totals import Totals, totals_of
from autograder.source.course import Course
from autograder.store.database import Store
from autograder.store.records import Export, LmsFile
from coursekit.errors import CourseError
from coursekit.notebook.files import write_atomically


def export_to_lms(
    course: Course, store: Store, assignment: str, system: str, into: Path | None, column: str | None, written: bool
) -> tuple[Totals, list[str]]:
    """Returns the totals that went in, and what the TA should read."""
    lms, earlier = SYSTEMS[system], store.exports.about(assignment, system)
    if into:
        _import(course, store, assignment, system, into)
    file = _template(store, assignment, system, into)
    totals, grades, absent = totals_of(course, store, assignment), {}, []
    if not (maximum := totals.maximum(written)):
        raise CourseError(f"{assignment} has no points to export.")
    for one in totals.submissions:
        student, points = one.student, one.final(written)
        if (handles := [handle for handle in student.handles if handle in file.handles]) and points is not None:
            attempts = [attempt for attempt in student.attempts if one.result and not attempt.refusal]
            pages = (partial(feedback_page, course, store.files, totals, shown) for shown in (one, one.as_team()))
            grades[handles[0]] = Grade(student.id, student.name, points, bool(student.team), attempts, *pages)
        elif one.has_marks and not handles:
            absent.append(one)
    column = column or next((export.column for export in reversed(earlier)), None)
    request = Grades(assignment, maximum, grades, column, any(export.file == file.name for export in earlier))
    filled, lines = lms.fill_in(read_class_table(into or store.files.lms_file(file.name)), request), []
    for ending, data in filled.files.items():
        write_atomically(path := course.root / "exports" / f"{assignment}-{ending}", data)
        lines.append(f"Wrote {path}")
    if grades or filled.column:
        store.exports.add(assignment, system, Export(file.name, filled.column))
    if filled.out_of != maximum:
        lines.append(f"The LMS marks out of {filled.out_of:g}, so marks out of {maximum:g} were scaled.")
    lines.append(f"Filled in {len(grades)} of {len(file.handles)} students. An upload leaves the others as they are.")
    lines += [f"Graded, but not in the LMS's file: {some(absent, None)}."] if absent else []
    if excused := [one for one in totals.submissions if one.student.excused]:
        lines.append(f"Excused, so left as they are. Excuse them in the LMS too: {some(excused, None)}.")
    return totals, lines + filled.remarks


def _import(course: Course, store: Store, assignment: str, system: str, path: Path) -> None:
    """A file that was imported before says nothing new: above all, not that its times are those of newer work."""
    table, lms = read_class_table(path), SYSTEMS[system]
    if not lms.is_class_list(table.header, table.rows):
        raise CourseError(f"{path} is not {lms.CLASS_LIST}.")
    if stored_name(path) not in {file.name for file in _files_for(store, assignment, system)}:
        with store.transaction():
            import_class_list(store, course.assignments, path, assignment)
            for name in course.assignments:
                publish_class(course, store, name)


def _files_for(store: Store, assignment: str, system: str) -> list[LmsFile]:
    if SYSTEMS[system].LIST_PER_ASSIGNMENT:
        return HandInTimes(store, assignment, class_of(store, assignment)).worksheets
    return store.lms_files.about("", system)


def _template(store: Store, assignment: str, system: str, into: Path | None) -> LmsFile:
    for file in reversed(_files_for(store, assignment, system)):
        if file.name == stored_name(into) if into else store.files.lms_file(file.name).exists():
            return file
    raise CourseError(f"Download {SYSTEMS[system].CLASS_LIST}, and name it with --into FILE.")
