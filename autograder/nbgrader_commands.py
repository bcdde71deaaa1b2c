"""Makes `nbgrader generate_assignment`, `autograde`, `generate_feedback` and `export` use our engine.

Replacing only their `Execute` step would not do. Around it, nbgrader gives 0 to a renamed notebook, fails on a damaged
one, deletes the public key, and copies the solution folder into feedback. So their `start` is replaced, for this kind
of course folder alone.
"""

import os
import sys
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.converters import Autograde, BaseConverter, GenerateAssignment, GenerateFeedback, NbGraderException
from nbgrader.plugins import CsvExportPlugin
from traitlets.config import Config

from autograder.grading.run import Options, grade
from autograder.intake.uploads import nbgrader_uploads
from autograder.releasing.release import release
from autograder.results.csv_export import export_as_nbgrader
from autograder.results.feedback import write_feedback
from autograder.results.notices import notices
from autograder.results.totals import FAILED, totals_of
from autograder.source.course import SETTINGS_FILE, Course
from autograder.upgrading.opening import open_course
from coursekit.errors import INTERRUPTION, CourseError

UNCONFINED_VARIABLE = "COURSE_UNCONFINED"
EXCHANGE = {"release_assignment": "ReleaseHandout", "collect": "CollectWork", "release_feedback": "ReleasePages"}


def configure(config: Config, root: Path) -> None:
    config.CourseDirectory.root = str(root)
    config.CourseDirectory.source_directory = "solutions"
    config.CourseDirectory.release_directory = "assignments"
    for step, plugin in EXCHANGE.items():
        config.ExchangeFactory[step] = f"autograder.nbgrader_exchange.{plugin}"
    config.ExportApp.plugin_class = f"{__name__}.FinalMarks"
    for converter, action in [(GenerateAssignment, _release), (Autograde, _autograde), (GenerateFeedback, _feedback)]:
        if converter.start.__module__ != __name__:
            _replace_start(converter, action)


class FinalMarks(CsvExportPlugin):
    """nbgrader's own sums count extra credit into the maximum, and know nothing of late days or unmarked answers."""

    def export(self, gradebook: Gradebook) -> None:
        course, path = Course(Path(self.config.CourseDirectory.root)), Path(self.to or "grades.csv")
        wanted = [name for name in course.assignments if name in map(str, self.assignment) or not self.assignment]
        try:
            with open_course(course) as store:
                found = [totals_of(course, store, name) for name in wanted if store.outlines.get(name)]
            export_as_nbgrader(course, found, [str(student) for student in self.student], path)
        except (CourseError, OSError) as error:
            sys.exit(str(error))
        self.log.info("Wrote %s", path)
        for totals in found:
            for notice in notices(totals):
                self.log.warning("%s: %s", totals.assignment, notice)


def _replace_start(kind: type[BaseConverter], action: Callable[[BaseConverter, Course, str], None]) -> None:
    stock_start = kind.start

    def start(converter: BaseConverter) -> None:
        course = Course(Path(converter.coursedir.root))
        if not (course.root / SETTINGS_FILE).exists():
            return stock_start(converter)
        pattern = converter.coursedir.assignment_id
        try:
            for assignment in [name for name in course.assignments if fnmatch(name, pattern)] or [pattern]:
                action(converter, course, assignment)
        except CourseError as error:
            converter.log.error("%s", error)
            raise NbGraderException(str(error)) from None
        except KeyboardInterrupt:
            sys.exit(INTERRUPTION)

    kind.start = start


def _release(converter: BaseConverter, course: Course, assignment: str) -> None:
    with open_course(course) as store:
        handout, _ = release(course, store, assignment)
    converter.log.info("Wrote %s", handout)


def _autograde(converter: BaseConverter, course: Course, assignment: str) -> None:
    folders = converter.coursedir
    excluded = folders.student_id_exclude.split(",")
    uploads = nbgrader_uploads(course.root / folders.submitted_directory, assignment, folders.student_id)
    options = Options(confined=os.environ.get(UNCONFINED_VARIABLE) != "1", force=converter.force)
    with open_course(course) as store:
        run = grade(course, store, assignment, (one for one in uploads if one.sender.id not in excluded), options)
        totals = totals_of(course, store, assignment)
    if not run.senders and not run.graded:
        raise CourseError(f"There is no work in {folders.submitted_directory}/{folders.student_id}/{assignment}.")
    converter.log.info("Graded %d submissions", run.graded)
    for notice in notices(totals):
        converter.log.warning("%s", notice)
    if any(one.status == FAILED for one in totals.submissions):
        raise CourseError("The grader failed on some submissions.")


def _feedback(converter: BaseConverter, course: Course, assignment: str) -> None:
    with open_course(course) as store:
        paths = write_feedback(course, store, totals_of(course, store, assignment), converter.coursedir.student_id)
    converter.log.info("Wrote %d feedback pages", len(paths))
