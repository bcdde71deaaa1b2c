import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from unittest import mock

import nbformat
import pytest
from classroom import SAMPLE

from autograder.store.database import FORMAT
from coursekit.judging.key import read_key


def edit_notebook(room, old, new):
    path = room.root / "solutions" / SAMPLE / f"{SAMPLE}.ipynb"
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def test_an_edit_to_either_source_file_is_released_and_never_overwritten(room):
    edit_notebook(room, "Fitting a line", "Fitting lines")
    room.course("release")
    room.edit(f"{SAMPLE}.py", "Fitting lines", "Lines")
    room.course("release")
    assert room.blank.cells[0].source.startswith("# Lines")
    edit_notebook(room, "# Lines", "# One edit")
    room.edit(f"{SAMPLE}.py", "The model", "Another edit")
    assert "were both edited" in room.attempt("release").err
    sources = [path.read_text(encoding="utf-8") for path in sorted(room.root.glob(f"solutions/*/{SAMPLE}.*"))]
    assert ("One edit" in sources[0], "Another edit" in sources[1]) == (True, True)


def test_release_is_repeatable_and_the_grading_key_differs(room):
    files = [*room.root.glob("assignments/*/*"), *room.root.glob("handouts/*")]
    before = [path.read_bytes() for path in files]
    room.course("release")
    assert [path.read_bytes() for path in files] == before
    public, secret = (read_key(next(room.root.glob(f"{folder}/*/*.key"))) for folder in ("assignments", ".course/keys"))
    ours, theirs = (key.exercises["predict"].cases[-1]["x"] for key in (public, secret))
    assert ours.shape == theirs.shape
    assert (ours != theirs).all()


def test_the_notebook_states_the_due_date_and_late_rule(room):
    room.configure(f'time_zone = "Asia/Tokyo"\n[late]\ndays_per_term = 7\n[due]\n{SAMPLE} = 2027-02-05')
    room.course("release")
    assert "Friday, 5 February 2027, 23:59 (Asia/Tokyo). You have 7 free late days" in room.blank.cells[1].source


def test_work_done_in_the_released_notebook_is_kept(room):
    nbformat.write(room.solved(), room.root / "assignments" / SAMPLE / f"{SAMPLE}.ipynb")
    room.course("release")
    (kept,) = room.root.glob("assignments/*/*.bak")
    assert "x @ w\\n" in kept.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        (f"{SAMPLE}.py", "    # END SOLUTION", "", "no end solution"),
        (f"{SAMPLE}.py", "    # BEGIN SOLUTION\n    # Concept", "    # Concept", "has no line"),
        (f"{SAMPLE}.py", '"predict", "locked": false, "schema_version": 3, "solution": true', '"predict"', "line_fit"),
        (f"{SAMPLE}.py", '"points": 20', '"points": -1', "'check_predict': -1 is less"),
        (f"{SAMPLE}.py", '"points": 20,', '"points": 20', "line_fit"),
        (f"{SAMPLE}.py", '12, "schema_version": 3, "solution": true', '12, "schema_version": 3', "why_outliers"),
        (f"{SAMPLE}.py", '"points": 12,', '"points": 12', "cell header"),
        (f"{SAMPLE}.py", "return weighted", "return c + weighted", "the solution fails"),
        ("mistakes.py", '"x * w"', '"w @ x.T"', "do not tell 'not reduced' from the solution"),
        ("mistakes.py", '"np.mean"', '"np.median"', "occurs 0 times"),
        ("mistakes.py", "MISTAKES = [", "MISTAKES = ", "mistakes.py, line 8: "),
        ("cases.py", "    trained=", '    ships=("mistakes.py",),\n    trained=', "is for staff"),
    ],
)
def test_an_authors_slip_is_named_and_nothing_is_released(room, file, old, new, cause):
    shutil.rmtree(room.root / "handouts")
    room.edit(file, old, new)
    for command in ("verify", "release"):
        reply = room.attempt(command)
        assert (reply.code, cause in reply.err) == (1, True), reply.err
    assert not (room.root / "handouts").exists()


def test_a_delimiter_in_another_spelling_leaks_nothing(room):
    room.edit(f"{SAMPLE}.py", "# BEGIN SOLUTION", "### Begin solution")
    room.course("release")
    with zipfile.ZipFile(room.root / "handouts" / f"{SAMPLE}.zip") as handout:
        assert b"weighted" not in handout.read(f"{SAMPLE}/{SAMPLE}.ipynb")


def test_verify_reports_a_correct_answer_that_fails(room):
    answers = room.write(
        "answers.py", "def predict__dot(x, w, b): return x.dot(w) + b\ndef predict__off(x, w, b): return b"
    )
    reply = room.attempt("verify", SAMPLE, "--answers", answers)
    assert (reply.code, "predict__off fails" in reply.err, "predict__dot" in reply.err) == (1, True, False)


def test_a_gradebook_from_a_later_version_is_left_alone(room):
    with closing(sqlite3.connect(room.root / "gradebook.db")) as db, db:
        db.execute("UPDATE course_record SET data = ? WHERE kind = 'format'", [json.dumps(FORMAT + 1)])
    assert "later version" in room.attempt("status", SAMPLE).err


def test_an_unchanged_course_is_released_and_graded_without_reading_its_notebook(room):
    room.grade(room.hand_in("ann"))
    late = room.hand_in("bob")
    with mock.patch("autograder.source.pairing.read_source", side_effect=AssertionError):
        room.course("release")
        assert room.grade(late)["bob"]["predict"]["score"] == 20
    (handout := room.root / "handouts" / f"{SAMPLE}.zip").write_bytes(b"damaged")
    room.course("release")
    assert zipfile.is_zipfile(handout)
