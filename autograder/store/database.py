"""Opening `gradebook.db`. Our records share the file with nbgrader's tables, so that both change together."""

import os
import sqlite3
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from autograder.store import records
from autograder.store.files import Files
from autograder.store.tables import Log, Table
from autograder.store.term import TermRecords
from coursekit.errors import CourseError

FORMAT = 2
GRADEBOOK = "gradebook.db"
BUSY_SECONDS = 60
SCHEMA = [
    # Every release looks here for the format, so an earlier one leaves a later gradebook alone.
    """CREATE TABLE IF NOT EXISTS course_record (
           kind TEXT, assignment TEXT, name TEXT, data TEXT NOT NULL, PRIMARY KEY (kind, assignment, name))""",
    f"REPLACE INTO course_record VALUES ('format', '', '', '{FORMAT}')",
    # Without these, every student's marks are found by reading the whole class's.
    "CREATE INDEX IF NOT EXISTS grade_by_notebook ON grade (notebook_id)",
    "CREATE INDEX IF NOT EXISTS comment_by_notebook ON comment (notebook_id)",
    "CREATE INDEX IF NOT EXISTS notebook_by_submission ON submitted_notebook (assignment_id)",
]


class Store:
    def __init__(self, root: Path, db: sqlite3.Connection, is_copy: bool) -> None:
        self.root, self.files, self.db = root, Files(root), db
        self.is_copy = is_copy  # In memory: what is written to it is not kept.
        self.taken_in: dict[str, int] = {}  # By assignment: `outside_writes` when nbgrader's tables were last read.
        self.term = TermRecords(db)
        self.people = Table(db, "person", records.Person)
        self.outlines = Table(db, "outline", records.Outline)
        self.releases = Table(db, "release", records.Release)
        self.published = Table(db, "published", records.Published)  # By nbgrader's id of the submitted notebook.
        self.lms_files = Log(db, "lms_file", records.LmsFile)
        self.exports = Log(db, "export", records.Export)  # By system.
        self.matches = Log(db, "match", records.Match)  # By the sender's identity.
        self.rubrics = Log(db, "rubric", records.RubricEdit)  # By question.
        # By the attempt's id:
        self.attempts = Table(db, "attempt", records.Attempt)
        self.results = Table(db, "result", records.Result)
        self.discards = Log(db, "discard", records.Discard)
        self.times = Log(db, "time", records.HandInTime)
        self.marks = Log(db, "mark", records.GivenMark)
        self.comments = Log(db, "comment", records.Comment)
        self.changes = Log(db, "change", records.Change)

    @property
    def format(self) -> int:
        """0 if only nbgrader has written to it."""
        if not self.db.execute("SELECT 1 FROM sqlite_master WHERE name = 'course_record'").fetchone():
            return 0
        return int(self.db.execute("SELECT max(data) FROM course_record WHERE kind = 'format'").fetchone()[0] or 0)

    @property
    def outside_writes(self) -> int:
        """Changes whenever another process has written."""
        return int(self.db.execute("PRAGMA data_version").fetchone()[0])

    def create_tables(self) -> None:
        for statement in SCHEMA:
            self.db.execute(statement)
        for table in [*vars(self).values(), *vars(self.term).values()]:
            if isinstance(table, Table | Log):
                table.create()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and no marker writes in between. An inner one is part of the outer."""
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")
        try:
            with self.db:
                yield
        except BaseException:
            self.taken_in.clear()  # It may have been undone.
            raise

    def last_batch(self, assignment: str) -> int:
        return max((attempt.batch for attempt in self.attempts.all(assignment).values()), default=0)

    def require_files(self) -> None:
        """Without them, grading would take every mark away, and a release would draw another seed."""
        kept = self.db.execute("SELECT 1 FROM course_attempt WHERE json_extract(data, '$.files') != '{}'").fetchone()
        if kept and not self.files.has_attempts_folder:
            raise CourseError(
                f"{self.files.folder} is missing, or lacks the students' files. The marks are intact, and nothing was "
                "changed. It is a hidden folder, which copying often leaves behind: copy it here. If it is lost for "
                "good, run `mkdir -p .course/attempts` and grade the downloads again."
            )

    def back_up(self) -> Path:
        path = self.root / f"{GRADEBOOK}.format-{self.format}.bak"
        draft = self.root / f"{GRADEBOOK}.draft"
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as copy:
            self.db.backup(copy)
        return draft.replace(path)


@contextmanager
def open_store(root: Path, writing: bool = True) -> Iterator[Store]:
    """One command at a time writes. A reader gets a copy, waits for nobody, and leaves the folder as it is."""
    with plain_errors(root), _one_at_a_time(root) if writing else _copy_of(root / GRADEBOOK) as db:
        yield _checked(Store(root, db, is_copy=not writing))


@contextmanager
def open_beside(root: Path) -> Iterator[Store]:
    """For markers, who write in short transactions while commands run. Threads must take turns with it."""
    with plain_errors(root), closing(_connect(root / GRADEBOOK)) as db:
        db.execute("PRAGMA synchronous = EXTRA")  # A commit then outlasts a power cut that follows at once.
        yield _checked(Store(root, db, is_copy=False))


@contextmanager
def plain_errors(root: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise CourseError(f"{root / GRADEBOOK}: {error}") from error


def _checked(store: Store) -> Store:
    if store.format > FORMAT:
        raise CourseError(
            f"{store.root / GRADEBOOK} was written by a later version of this package. Upgrade to open it."
        )
    if not store.format:
        _require_new_course(store.root)
        with store.transaction():
            store.create_tables()
    return store


def _connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        _require_new_course(path.parent)
        raise CourseError("Nothing is graded yet. Start with `course grade A PATH`.")
    # Not "ro", which cannot undo what a killed command left half-written. SQLite reads a protected file anyway.
    address = f"{path.as_uri()}?mode=rw"
    return sqlite3.connect(address, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)


@contextmanager
def _one_at_a_time(root: Path) -> Iterator[sqlite3.Connection]:
    """Markers are not held up."""
    lock, path = FileLock(root / f"{GRADEBOOK}.lock"), root / GRADEBOOK
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print("Waiting for another command that is working in this course…", file=sys.stderr)
        lock.acquire()
    try:
        if not path.exists():
            _require_new_course(root)
            _create_gradebook(path)
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as db:
            yield db
    finally:
        lock.release()


@contextmanager
def _copy_of(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        with closing(_connect(path)) as db:
            db.backup(copy)
        yield copy


def _require_new_course(root: Path) -> None:
    if Files(root).has_attempts:
        raise CourseError(
            f"{root / GRADEBOOK} is missing or empty, though work has been graded here. It holds all marks and times: "
            "restore it from a backup. To start again without them, delete .course/attempts."
        )


def _create_gradebook(path: Path) -> None:
    from nbgrader.api import Gradebook  # Slow to import, and needed once per course.

    # nbgrader runs `alembic`, which is not on PATH unless the environment is activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    draft = path.with_name(f"{GRADEBOOK}.draft")
    draft.unlink(missing_ok=True)
    Gradebook(f"sqlite:///{str(draft).replace('%', '%25').replace('?', '%3F')}").close()
    draft.replace(path)
