"""Nothing that was stored or said is lost, and a damaged course folder gives no wrong mark."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from classroom import (
    BIN,
    BLANK_QUESTIONS,
    FULL,
    RIGHT,
    SAMPLE,
    STRICT,
    TWO_DAYS_LATE,
    environment,
    npz,
    read_csv,
    scores,
)

from autograder.rehearsal.generated_class import write_zip
from autograder.store.database import open_store

NEARLY = "def squared_error(guess, target):\n    return 1.01 * np.mean((guess - target) ** 2)"


def state_of(root):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [root, *root.rglob("*")]}


@pytest.mark.parametrize(
    ("override", "second", "expected"),
    [
        ("20", {}, "35"),  # Leniency that a right answer no longer needs.
        ("5", {}, ""),  # A deduction, which may still stand.
        ("20", {"squared_error": NEARLY.replace("1.01", "1.02")}, ""),
        ("20", {"squared_error": f"{NEARLY}  # The same code.", "why_bias": "More."}, "20"),
    ],
)
def test_an_override_is_for_one_answer(room, override, second, expected):
    room.grade(room.hand_in("ann", squared_error=NEARLY))
    room.course("override", SAMPLE, "ann", "squared_error", override, "--reason", "Discussed.")
    reply = room.course("grade", SAMPLE, room.hand_in("ann", **second))
    assert room.exported()["ann"]["squared_error"] == expected
    assert ("need a person" in reply.err) == (expected == "")
    room.course("override", SAMPLE, "ann", "squared_error", "auto", "--reason", "Looked again.")
    assert room.exported()["ann"]["squared_error"] == ("7" if second else "35")
    room.course("discard", SAMPLE, "ann")
    assert room.exported()["ann"]["squared_error"] == override


def test_a_mark_for_weights_is_for_those_weights(room):
    room.grade(write_zip(room.inbox / "ann.zip", {f"{SAMPLE}.ipynb": room.solved()}))
    room.course("override", SAMPLE, "ann", "trained_result", "7", "--reason", "They came by mail.")
    assert room.grade(room.hand_in("ann"))["ann"]["trained_result"]["score"] == 15


def test_what_markers_enter_is_appended_with_who_and_when(room):
    room.grade(room.hand_in("ann"))
    for score in (3, 5):
        room.mark("ann", f"Worth {score}.", why_bias=score)
        room.exported()
    room.course("override", SAMPLE, "ann", "why_bias", "6", "--reason", "On appeal.")
    with open_store(room.root, writing=False) as store:
        (marks,), (comments,) = store.marks.all(SAMPLE).values(), store.comments.all(SAMPLE).values()
    assert [(mark.points, mark.who == "nbgrader") for mark in marks] == [(3, True), (5, True), (6, False)]
    assert marks[0].when < marks[1].when < marks[2].when
    assert [comment.text for comment in comments] == ["Worth 3.", "Worth 5."]


def test_a_page_that_shows_an_earlier_answer_cannot_mark_the_new_one(room):
    def grade_ids():
        with room.gradebook() as book:
            return [book.find_grade(name, SAMPLE, SAMPLE, "ann").id for name in BLANK_QUESTIONS]

    room.grade(room.hand_in("ann"))
    before = grade_ids()
    room.grade(room.hand_in("ann", why_bias="Second thoughts."))
    assert [old == new for old, new in zip(before, grade_ids(), strict=True)] == [True, False]


def test_a_score_out_of_range_goes_back_to_the_marker(room):
    room.grade(room.hand_in("ann"))
    room.mark("ann", why_outliers=99, why_bias=-1)
    assert [room.exported()["ann"][name] for name in ("why_outliers", "why_bias", "total")] == ["", "", ""]


def test_nbgraders_extra_credit_counts_only_within_the_range(room):
    room.grade(room.hand_in("ann"))
    room.mark("ann", why_outliers=10, why_bias=8)
    with room.gradebook() as book:
        for cell, bonus in {"why_outliers": 1.5, "why_bias": 800, "check_predict": 1}.items():
            book.find_grade(cell, SAMPLE, SAMPLE, "ann").extra_credit = bonus
        book.db.commit()
    row = room.exported()["ann"]
    assert [row[name] for name in ("why_outliers", "why_bias", "predict", "total")] == ["11.5", "", "", ""]


@pytest.mark.parametrize("lost", [".course", ".course/attempts"])
def test_without_the_stored_files_grading_is_refused_and_the_marks_stand(room, lost):
    room.grade(room.hand_in("ann", **BLANK_QUESTIONS))
    shutil.move(room.root / lost, room.root.parent / "away")
    for command in (["grade", SAMPLE], ["release"], ["grade", SAMPLE, room.inbox], ["grade", SAMPLE]):
        reply = room.attempt(*command)
        assert (reply.code, "is missing" in reply.err, room.totals()) == (1, True, {"ann": RIGHT})
    assert not (room.root / lost).exists()
    (room.root / ".course" / "attempts").mkdir(parents=True)
    assert scores(room.grade(room.inbox)["ann"]) == FULL


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_without_the_gradebook_no_new_one_takes_its_place(room, damage):
    room.grade(room.hand_in("ann"))
    damage(room.root / "gradebook.db")
    for command in ("grade", "export", "status"):
        assert "restore it from a backup" in room.attempt(command, SAMPLE).err


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(npz(w=[9.0]))])
@pytest.mark.parametrize(("file", "lost"), [("*.npz", ["trained_result"]), ("*.ipynb", FULL)])
def test_a_lost_file_gives_no_zero_and_comes_back_with_the_download(room, file, lost, damage):
    room.grade(room.hand_in("ann"))
    damage(next(room.root.glob(f".course/attempts/*/*/{file}")))
    reply = room.attempt("grade", SAMPLE, "--force", "--json")
    assert scores(json.loads(reply.out)["ann"]) == FULL | dict.fromkeys(lost)
    assert "lost or damaged" in reply.err
    assert scores(room.grade(room.inbox)["ann"]) == FULL


def test_a_damaged_record_is_named(room):
    room.grade(room.hand_in("ann"))
    with closing(sqlite3.connect(room.root / "gradebook.db")) as db, db:
        db.execute("UPDATE course_attempt SET data = json_set(data, '$.batch', 'first')")
    reply = room.attempt("status", SAMPLE)
    assert (reply.code, "damaged in course_attempt" in reply.err) == (1, True)


def test_status_writes_nothing_and_needs_no_right_to(room):
    room.grade(room.hand_in("ann"))
    room.mark("ann", why_outliers=12, why_bias=8)
    before = state_of(room.root)
    command = [BIN / "course", "status", SAMPLE]
    assert "110" in subprocess.check_output(command, cwd=room.root, text=True)
    assert state_of(room.root) == before
    subprocess.run(["chmod", "-R", "a-w", room.root], check=True)
    # Without this capability, modes bind root too.
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    try:
        assert subprocess.run(
            [*as_a_user, "touch", "gradebook.db-journal"], cwd=room.root, capture_output=True
        ).returncode
        assert "110" in subprocess.check_output([*as_a_user, *command], cwd=room.root, text=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", room.root], check=True)


def test_nbgrader_export_gives_the_totals_of_course_export(room):
    room.configure(STRICT)
    room.course("roster", room.write("class.csv", 'id,name\nann,"Lee, Ann"\nbob,Bob Ray\ncy,Cy\ndi,Di\n'))
    room.grade(room.hand_in("ann"), room.hand_in("bob"), room.hand_in("cy"))
    room.course("times", SAMPLE, "bob", TWO_DAYS_LATE)
    for student in ("ann", "bob"):
        room.mark(student, why_outliers=12, why_bias=8)
    subprocess.run([BIN / "nbgrader", "export"], cwd=room.root, env=environment(), check=True)
    rows = {row["student_id"]: row for row in read_csv(room.root / "grades.csv")}
    assert (
        {student: row["score"] for student, row in rows.items()}
        == room.totals()
        == {"ann": "110", "bob": "66", "cy": "", "di": ""}
    )
    columns = ("last_name", "timestamp", "raw_score", "late_submission_penalty", "max_score")
    assert [rows["bob"][column] for column in columns] == ["Ray", "2027-02-07 20:00:00", "110", "44", "100"]
