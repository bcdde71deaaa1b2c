"""Students' rows in nbgrader's tables. They show the attempt that counts, and what markers enter there is taken in.

Plain SQL, because nbgrader's own objects add up the whole class's scores each time that one is loaded.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from uuid import uuid4

from msgspec.structs import replace

from autograder.store.database import Store
from autograder.store.records import THROUGH_NBGRADER, Comment, Entry, GivenMark, Item, Published

LONGEST_ID = 100
# formgrader puts names into its pages unescaped.
HARMLESS = str.maketrans("<>\"'&`\\", "‹›”’+’/")
ROWS = """SELECT sa.student_id, sn.id FROM submitted_assignment sa JOIN assignment a ON a.id = sa.assignment_id
          JOIN submitted_notebook sn ON sn.assignment_id = sa.id WHERE a.name = ?"""
SUBMISSION = "(SELECT assignment_id FROM submitted_notebook WHERE id = ?)"


def path_id(student_id: str) -> str:
    """The id in nbgrader, which uses it in paths, patterns and addresses. Ordinary ids stay as they are."""
    safe = re.sub(r"[^\w.@-]|^\.|\.$", lambda found: f"={ord(found[0]):X}=", student_id)
    if len(safe.encode()) > LONGEST_ID or not safe:
        return f"{safe[:20]}={hashlib.sha256(student_id.encode()).hexdigest()[:16]}"
    return safe


def autograded_path(root: Path, assignment: str, student_id: str) -> Path:
    return root / "autograded" / path_id(student_id) / assignment / f"{assignment}.ipynb"


def feedback_path(root: Path, assignment: str, student_id: str) -> Path:
    return root / "feedback" / path_id(student_id) / assignment / f"{assignment}.html"


def first_and_last(name: str) -> tuple[str, str]:
    last, comma, first = name.partition(", ")
    return (first, last) if comma else name.rpartition(" ")[::2]


class Gradebook:
    """Of one assignment. A `row` is nbgrader's id of a student's submitted notebook."""

    def __init__(self, store: Store, assignment: str) -> None:
        self._store, self._db, self._assignment = store, store.db, assignment

    def row_of(self, student_id: str) -> str | None:
        found = self._db.execute(f"{ROWS} AND sa.student_id = ?", (self._assignment, path_id(student_id))).fetchone()
        return found and found[1]

    def entries(self, row: str, items: Sequence[Item]) -> dict[str, Entry]:
        grades = self._select(row, "grade", "auto_score, manual_score, extra_credit, needs_manual_grade")
        comments = self._select(row, "comment", "manual_comment")
        entries = {}
        for item in items:
            if item.grade_cell in grades:
                automatic, manual, bonus, flagged = grades[item.grade_cell]
                comment = comments.get(item.name, [""])[0] or ""
                entries[item.name] = Entry(_number(automatic), _number(manual), _number(bonus), bool(flagged), comment)
        return entries

    def take_in(self, only: str | None = None) -> None:
        """Appends what markers have entered since the last time to the attempt that they were shown."""
        store, name = self._store, self._assignment
        if store.taken_in.get(name) == (writes := store.outside_writes):
            return
        items = outline.items if (outline := store.outlines.get(name)) else []

        def changed(row: str | None) -> Iterator[tuple[str, Published, dict[str, Entry]]]:
            for one, shown in ({row: store.published.get(name, row)} if row else store.published.all(name)).items():
                if shown and (entries := shown.entries | self.entries(one, items)) != shown.entries:
                    yield one, shown, entries

        # Looking locks nobody out. What seems to differ is read again under the lock.
        for suspect, *_ in list(changed(only)):
            with store.transaction():
                for row, shown, entries in changed(suspect):
                    for item in (item for item in items if item.name in entries):
                        self._append(shown.attempt, item, shown.entries.get(item.name, Entry()), entries[item.name])
                    store.published.put(name, row, replace(shown, entries=entries))
        if not only:
            store.taken_in[name] = writes

    def _append(self, attempt: str, item: Item, was: Entry, now: Entry) -> None:
        marked = (now.manual, now.bonus) != (was.manual, was.bonus) or was.needs_marking > now.needs_marking
        given = GivenMark(item.name, now.manual, item.points, now.bonus, who=THROUGH_NBGRADER)
        if marked:
            self._store.marks.add(self._assignment, attempt, given)
        # A comment that a marker leaves standing beside a new mark is about this attempt too.
        if now.comment != was.comment or (marked and now.comment):
            comment = Comment(item.name, now.comment, who=given.who, when=given.when)
            self._store.comments.add(self._assignment, attempt, comment)

    def write(self, shown: Published, items: Sequence[Item], messages: Mapping[str, str]) -> None:
        """Call `take_in` first, in the same transaction."""
        row = self.row_of(shown.student) or self._create(shown.student)
        before = self._store.published.get(self._assignment, row) or shown
        rewritten = dict(before.answers.items() - shown.answers.items()) if before.attempt != shown.attempt else {}
        cells = self._db.execute("SELECT name, type, id FROM base_cell WHERE notebook_id = ?", (self.notebook_row(),))
        ids = {(cell_name, kind): cell for cell_name, kind, cell in cells}
        grades, comments = [], []
        for item in items:
            entry, cell = shown.entries[item.name], ids[item.grade_cell, "GradeCell"]
            # Under a new id, so that a page which still shows the earlier answer cannot mark this one.
            renew = item.name in rewritten
            grades.append((row, cell, entry.automatic, entry.manual, entry.bonus, entry.needs_marking, renew))
            if cell := ids.get((item.name, "SolutionCell")):
                comments.append((row, cell, messages[item.name], entry.comment or None, renew))
        self._put("grade", ["auto_score", "manual_score", "extra_credit", "needs_manual_grade"], grades)
        self._put("comment", ["auto_comment", "manual_comment"], comments)
        self._store.published.put(self._assignment, row, shown)

    def hand_over(self, owners: Mapping[str, str | None]) -> None:
        """Gives these rows to other students. A row goes if it is nobody's now, or its student has another."""
        for row in owners:  # First, since two students' work may change places.
            self._db.execute(f"UPDATE submitted_assignment SET student_id = NULL WHERE id = {SUBMISSION}", (row,))
        for row, owner in owners.items():
            shown = self._store.published.get(self._assignment, row)
            assert shown
            if owner is None or self.row_of(owner):
                self._delete(row)
            else:
                self.save_student(owner, "")
                query = f"UPDATE submitted_assignment SET student_id = ? WHERE id = {SUBMISSION}"
                self._db.execute(query, (path_id(owner), row))
                self._store.published.put(self._assignment, row, replace(shown, student=owner))
            unused = "NOT EXISTS (SELECT 1 FROM submitted_assignment WHERE student_id = student.id)"
            self._db.execute(f"DELETE FROM student WHERE id = ? AND {unused}", (path_id(shown.student),))

    def notebook_row(self) -> str:
        db, name = self._db, self._assignment
        query = "INSERT OR IGNORE INTO assignment (id, name, course_id) VALUES (?, ?, 'default_course')"
        db.execute(query, (uuid4().hex, name))
        (parent,) = db.execute("SELECT id FROM assignment WHERE name = ?", (name,)).fetchone()
        query = "INSERT OR IGNORE INTO notebook (id, name, assignment_id) VALUES (?, ?, ?)"
        db.execute(query, (uuid4().hex, name, parent))
        query = "SELECT id FROM notebook WHERE name = ? AND assignment_id = ?"
        return str(db.execute(query, (name, parent)).fetchone()[0])

    def _create(self, student_id: str) -> str:
        notebook, row = self.notebook_row(), uuid4().hex
        self._db.execute(
            """INSERT OR IGNORE INTO submitted_assignment (id, assignment_id, student_id)
               SELECT ?, assignment_id, ? FROM notebook WHERE id = ?""",
            (uuid4().hex, path_id(student_id), notebook),
        )
        self._db.execute(
            """INSERT INTO submitted_notebook (id, assignment_id, notebook_id, flagged)
               SELECT ?, sa.id, n.id, 0 FROM submitted_assignment sa JOIN notebook n USING (assignment_id)
               WHERE n.id = ? AND sa.student_id = ?""",
            (row, notebook, path_id(student_id)),
        )
        return row

    def save_student(self, student_id: str, name: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO student (id) VALUES (?)", (path_id(student_id),))
        if name:
            query = "UPDATE student SET first_name = ?, last_name = ? WHERE id = ?"
            self._db.execute(query, (*first_and_last(name.translate(HARMLESS)), path_id(student_id)))

    def _delete(self, row: str) -> None:
        self._db.execute(f"DELETE FROM submitted_assignment WHERE id = {SUBMISSION}", (row,))
        for table, column in [("grade", "notebook_id"), ("comment", "notebook_id"), ("submitted_notebook", "id")]:
            self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (row,))
        self._store.published.remove(self._assignment, row)

    def _select(self, row: str, table: str, columns: str) -> dict[str, list]:
        query = f"SELECT c.name, {columns} FROM {table} t JOIN base_cell c ON c.id = t.cell_id WHERE t.notebook_id = ?"
        return {name: rest for name, *rest in self._db.execute(query, (row,))}

    def _put(self, table: str, columns: list[str], rows: Sequence[tuple[object, ...]]) -> None:
        """Each has its row, its cell, these columns, and whether it needs a new id."""
        updated = ", ".join(f"{column} = excluded.{column}" for column in columns)
        self._db.executemany(
            f"""INSERT INTO {table} (id, notebook_id, cell_id, {", ".join(columns)})
                VALUES (lower(hex(randomblob(16))), ?, ?{", ?" * len(columns)})
                ON CONFLICT (cell_id, notebook_id) DO UPDATE
                SET {updated}, id = CASE WHEN ? THEN excluded.id ELSE id END""",
            rows,
        )


def _number(value: object) -> float | None:
    """SQLite lets a program put text or infinity into a column of numbers."""
    return float(value) if isinstance(value, int | float) and abs(value) < 1e9 else None
