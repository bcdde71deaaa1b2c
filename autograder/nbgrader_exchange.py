"""The staff's side of nbgrader's exchange. Students' commands are nbgrader's own, and need nothing of this package."""

import glob
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nbgrader.exchange import ExchangeError
from nbgrader.exchange.default import Exchange, ExchangeCollect, ExchangeReleaseAssignment, ExchangeReleaseFeedback
from nbgrader.utils import ignore_patterns, notebook_hash, parse_utc

from autograder.intake.archives import read_file
from autograder.intake.roster import Roster
from autograder.results.feedback import feedback_page
from autograder.results.totals import totals_of
from autograder.source.course import Course
from autograder.store.gradebook import feedback_path, path_id
from autograder.store.records import Attempt
from autograder.upgrading.opening import open_course
from coursekit.errors import CourseError
from coursekit.notebook.files import write_atomically


@contextmanager
def _course_of(exchange: Exchange) -> Iterator[tuple[Course, str]]:
    course, assignment = Course(Path(exchange.coursedir.root)), exchange.coursedir.assignment_id
    try:
        course.solution_folder(assignment)
        yield course, assignment
    except CourseError as error:
        exchange.fail(str(error))


class ReleaseHandout(ExchangeReleaseAssignment):
    """`assignments/<a>/` has only the notebook and its key. The handout has all that these need."""

    def init_src(self) -> None:
        with _course_of(self) as (course, assignment):
            self._handout = course.root / "handouts" / f"{assignment}.zip"
            if not zipfile.is_zipfile(self._handout):
                raise CourseError(f"There is no {self._handout}. Run `nbgrader generate_assignment {assignment}`.")

    def copy_files(self) -> None:
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(self._handout) as handout:
            handout.extractall(folder)
            self.src_path = str(Path(folder, self.coursedir.assignment_id))
            super().copy_files()
        for script in Path(self.dest_path).glob("*.sh"):
            script.chmod(script.stat().st_mode | 0o111)


class CollectWork(ExchangeCollect):
    """Anyone can write to `inbound/`, and nbgrader would follow their links with the instructor's rights."""

    def init_src(self) -> None:
        with _course_of(self) as (course, assignment):
            if self.before_duedate:
                raise CourseError(
                    "--before-duedate is not offered, since course.toml has the due dates and the late rule. To count "
                    f"an earlier attempt that was graded, run `course discard {assignment} STUDENT`."
                )
        super().init_src()
        self.src_records: list[dict[str, Any]] = [record for record in self.src_records if record["username"]]

    def _path_to_record(self, path: str) -> dict[str, Any]:
        """One stray entry must not stop the collection for everyone."""
        with suppress(ValueError, OverflowError, ExchangeError):
            record = super()._path_to_record(path)
            # `submit` writes the time last. Work without one would count as on time.
            is_whole = not Path(path).is_symlink() and _time_of(Path(path)) == record["timestamp"].replace(tzinfo=UTC)
            if is_whole and record["username"].strip("."):
                return record
        self.log.warning("Skipped %r: it is not a finished submission.", path)
        return {"username": "", "timestamp": datetime.min}

    def copy_files(self) -> None:
        self._failed: list[str] = []
        super().copy_files()
        if self._failed:
            self.fail("\n".join(["All other work was collected, but not, or only in part:", *self._failed]))

    def do_copy(self, src: str, dest: str, log: object = None) -> None:
        folders = self.coursedir
        unwanted = ignore_patterns(folders.ignore, folders.include, folders.max_file_size, self.log)

        def left_out(folder: str, names: list[str]) -> list[str]:
            odd = [name for name in names if not _is_plain(Path(folder, name))]
            for name in odd:
                self.log.warning("Skipped %r: it is a link or a device.", str(Path(folder, name)))
            return [*odd, *unwanted(folder, names)]

        try:
            if self.get_size(src) > 1000 * folders.max_dir_size:
                raise OSError("It is larger than CourseDirectory.max_dir_size.")
            shutil.copytree(src, dest, symlinks=True, ignore=left_out)
        except OSError as error:
            self._failed.append(f"{src!r}: {str(error)[:300]}")


class ReleasePages(ExchangeReleaseFeedback):
    """A student finds a page by the secret of one submission. Ours is about the attempt that counts, so it gets that
    one's, even if a later one has been collected since."""

    def copy_files(self) -> None:
        folders, released = self.coursedir, 0
        with _course_of(self) as (course, assignment), open_course(course) as store:
            totals, roster = totals_of(course, store, assignment), Roster(store)
            graded = [(one, one.student.counting) for one in totals.submissions if one.result and one.student.counting]
            sharing = Counter(attempt.id for _, attempt in graded)
            for submission, attempt in graded:
                student, sender = submission.student.id, roster.match(attempt.sender, assignment) or attempt.sender
                is_wanted = fnmatchcase(path_id(student), folders.student_id or "*")
                is_wanted &= student not in folders.student_id_exclude.split(",")
                if not is_wanted or not feedback_path(course.root, assignment, student).exists():
                    continue
                # A team's secret is known only to the member who submitted.
                names = self._page_names(attempt) if sharing[attempt.id] == 1 or sender.id == student else []
                if not names:
                    self.log.warning("%s did not submit this work through the exchange. Send their page.", student)
                    continue
                page = feedback_page(course, store.files, totals, submission)  # The file may be older than the marks.
                for name in names:
                    write_atomically(path := Path(self.dest_path, name), page)
                    path.chmod(0o664 if folders.groupshared else 0o644)
                released += 1
            if not released:
                raise CourseError(f"No page was released. Has `nbgrader generate_feedback {assignment}` been run?")
        self.log.info("Released the feedback of %d students", released)

    def _page_names(self, attempt: Attempt) -> list[str]:
        """One for each notebook: nbgrader looks for a page under the name that the student gave it."""
        folders, sender = self.coursedir, attempt.sender.id
        collected = Path(folders.format_path(folders.submitted_directory, sender, folders.assignment_id))
        sent = Path(self.course_path, "inbound").glob(glob.escape(f"{sender}+{folders.assignment_id}+") + "*")
        for folder in [collected, *sent] if attempt.time else []:
            with suppress(CourseError, ValueError):
                if _time_of(folder) == attempt.time and (
                    secret := read_file(folder / "submission_secret.txt").decode()
                ):
                    notebooks = folder.glob("*.ipynb")
                    return [f"{notebook_hash(secret=secret, notebook_id=path.stem)}.html" for path in notebooks]
        return []


def _time_of(submission: Path) -> datetime | None:
    with suppress(CourseError, ValueError, OverflowError):
        return parse_utc(read_file(submission / "timestamp.txt").decode().strip()).replace(tzinfo=UTC)
    return None


def _is_plain(path: Path) -> bool:
    return not path.is_symlink() and (path.is_dir() or path.is_file())
