"""What an assignment gives points for, and keeping nbgrader's list of cells in step with that."""

from uuid import uuid4

from autograder.store.database import Store
from autograder.store.gradebook import Gradebook
from autograder.store.records import TRAINED, WRITTEN, Outline
from coursekit.errors import CourseError

# Per kind of nbgrader cell: its own table, and the table of students' rows.
TABLES = {"GradeCell": ("grade_cells", "grade"), "SolutionCell": ("solution_cells", "comment")}


def load_outline(store: Store, assignment: str) -> Outline:
    if (outline := store.outlines.get(assignment)) is None:
        raise CourseError(f"Nothing is graded yet. Start with `course grade {assignment} PATH`.")
    return outline


def save_outline(store: Store, assignment: str, outline: Outline) -> None:
    """nbgrader refuses to add or remove a cell once there are submissions, so this writes its tables directly."""
    if store.outlines.get(assignment) == outline:
        return
    db, book = store.db, Gradebook(store, assignment)
    wanted = {(item.grade_cell, "GradeCell"): item for item in outline.items}
    wanted |= {(item.name, "SolutionCell"): item for item in outline.items if item.kind != TRAINED}
    with store.transaction():
        book.take_in()  # Against the points that the markers saw, and before any of their rows go.
        notebook = book.notebook_row()
        rows = db.execute("SELECT name, type, id FROM base_cell WHERE notebook_id = ?", (notebook,))
        present = {(name, kind): cell for name, kind, cell in rows}
        for name, kind in present.keys() - wanted.keys():
            for table, column in zip([*TABLES[kind], "base_cell"], ["id", "cell_id", "id"], strict=True):
                db.execute(f"DELETE FROM {table} WHERE {column} = ?", (present[name, kind],))
        for (name, kind), item in wanted.items():
            cell = present.get((name, kind), uuid4().hex)
            query = "REPLACE INTO base_cell (id, name, notebook_id, type) VALUES (?, ?, ?, ?)"
            db.execute(query, (cell, name, notebook, kind))
            if kind == "GradeCell":
                values = (cell, item.points, "markdown" if item.kind == WRITTEN else "code")
                db.execute("REPLACE INTO grade_cells (id, max_score, cell_type) VALUES (?, ?, ?)", values)
            else:
                db.execute("REPLACE INTO solution_cells (id) VALUES (?)", (cell,))
        store.outlines.put(assignment, "", outline)
