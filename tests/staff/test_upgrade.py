"""Opening a course that release 0.1.0 really wrote: its code is taken from git, and plays a term."""

import io
import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import pytest
from classroom import (
    BLANK_QUESTIONS,
    FULL,
    ROOT,
    SAMPLE,
    STRICT,
    TWO_DAYS_LATE,
    Classroom,
    Reply,
    add_items,
    environment,
    scores,
)

from autograder.rehearsal.generated_class import write_zip
from autograder.store.database import open_store
from autograder.upgrading import from_format_1

FORMAT_1 = "35fcea6"
NEARLY = "def squared_error(guess, target):\n    return 1.01 * np.mean((guess - target) ** 2)"
OTHER_WAY = "def predict(x, w, b): return b + x @ w"
# What the upgrade changes: the final mark before and after.
MENDED = {
    "flagged": ("90", ""),
    "outlived": ("75", "90"),
    "again": ("90", ""),
    "misdated": ("90", "0"),
    "s12": ("90", ""),
}
SERVE = """
import contextlib, io, json, sys
from autograder import cli
for line in sys.stdin:
    sys.argv, out, code = ["course", *json.loads(line)], io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err := io.StringIO()):
        try:
            cli.main()
        except SystemExit as stop:
            code = stop.code or 0
    print(json.dumps([code, out.getvalue(), err.getvalue()]), flush=True)
"""


class OldClassroom(Classroom):
    def __init__(self, root, process):
        super().__init__(root)
        self.process = process

    def attempt(self, *arguments):
        print(json.dumps([*map(str, arguments)]), file=self.process.stdin, flush=True)
        return Reply(*json.loads(self.process.stdout.readline()))


@pytest.fixture(scope="module")
def old_code(tmp_path_factory):
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"Needs a clone with the history back to {FORMAT_1}.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder := tmp_path_factory.mktemp("0.1.0"), filter="data")
    return folder


@pytest.fixture(scope="module")
def written(old_code, tmp_path_factory):
    """The course folder, what it exported, and a zip of its handout."""
    root = tmp_path_factory.mktemp("format-1") / "course"
    shutil.copytree(old_code / "tests" / "sample", root / "solutions")
    shutil.copy(old_code / "nbgrader_config.py", root)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", SERVE], cwd=root, env=environment(PYTHONPATH=str(old_code)), **pipes
    ) as process:
        room = OldClassroom(root, process)
        play_a_term(room)
        return root, room.exported(), room.unwritten()


def play_a_term(room):
    room.configure(STRICT)
    room.course("release")
    typed = [
        "marked",
        "overridden",
        "outlived",
        "resubmitted",
        "rewritten",
        "went_back",
        "late",
        "matched",
        "absent",
        "cut_off",
        "waiting",
    ]
    room.course("roster", room.write("class.csv", "id,name\n" + "".join(f"{name},{name.title()}\n" for name in typed)))
    room.course(
        "roster",
        room.write(
            "g.csv",
            "Student,ID,SIS User ID,Section,Fit (1)\nPoints Possible,,,,100\n"
            "Flagged,101,flagged,A,\nTeam mate,103,mate,A,\n",
        ),
    )
    for student in ("marked", "resubmitted", "rewritten", "went_back", "late", "typo", "stray"):
        room.hand_in(student)
    for student in ("overridden", "outlived"):
        room.hand_in(
            student,
            **BLANK_QUESTIONS,
            squared_error=NEARLY,
            model_error="def model_error(x, w, b, target): return np.mean((x @ w + b - target) ** 2)",
        )
    (room.inbox / "cut_off.zip").write_bytes(b"PK")
    room.grade(room.inbox)
    room.grade(room.download(dict.fromkeys(["flagged_LATE_101_9001_x.zip", "team_1_103_9003_x.zip"], room.unwritten())))
    folders = [
        f"{name}_assignsubmission_file/x.zip" for name in ("Again A_10", "Misdated M_11", "Team A_12", "李明_13")
    ]
    room.grade(room.download(dict.fromkeys(folders, room.unwritten()), "DL-Fit-1.zip"))
    times = {
        10: ("Again A", TWO_DAYS_LATE),
        11: ("Misdated M", "mar., 14 set. 2027, 10:00"),
        12: ("S12 S", "-"),
        13: ("李明", TWO_DAYS_LATE),
    }
    room.course("roster", room.worksheet(times))
    room.configure(f'{STRICT}[extensions]\n{SAMPLE}."misdated@example.edu" = 2027-04-01')
    room.course("times", SAMPLE, "late", TWO_DAYS_LATE), room.course("times", SAMPLE, "waiting", TWO_DAYS_LATE)
    room.course("match", SAMPLE, "typo", "matched"), room.course("discard", SAMPLE, "stray")
    room.exported()
    for student in ("marked", "resubmitted", "rewritten", "went_back", "late", "matched"):
        room.mark(student, f"For {student}.", why_outliers=7, why_bias=5)
    for student in ("overridden", "outlived"):
        room.course("override", SAMPLE, student, "squared_error", "20", "--reason", "Nearly.")
    with room.gradebook() as book:
        book.find_grade("why_bias", SAMPLE, SAMPLE, "marked").extra_credit = 1.5
        book.db.commit()
    room.grade(
        room.hand_in("outlived", **BLANK_QUESTIONS),
        room.hand_in("resubmitted", predict=OTHER_WAY),
        room.hand_in("rewritten", why_bias="Second thoughts."),
        room.hand_in("went_back", why_bias="Second thoughts."),
    )
    room.mark("went_back", "For the second.", why_bias=1)
    room.grade(room.download({folders[0]: room.unwritten(predict=OTHER_WAY)}, "DL-Fit-1.zip"))
    room.course("export", SAMPLE, "--format", "canvas", "--column", "Fit")


@pytest.fixture
def room(written, tmp_path):
    return Classroom(shutil.copytree(written[0], tmp_path / "course"))


def figures(rows):
    return {
        name.partition("@")[0]: {column: value for column, value in row.items() if column != "notes"}
        for name, row in rows.items()
    }


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


def test_every_figure_stays_but_for_the_faults_which_are_listed(room, written):
    old_gradebook, before = dump(room.root / "gradebook.db"), figures(written[1])
    told = room.course("export", SAMPLE).err.partition("in doubt:\n")[2]
    listed = {
        line.split()[1].rstrip(":").partition("@")[0] for line in told.splitlines() if line.startswith(f"  {SAMPLE}, ")
    }
    assert listed == MENDED.keys() - {"s12"} | {"moodle:12", "mate"}
    assert dump(room.root / "gradebook.db.format-1.bak") == old_gradebook
    for _ in range(2):  # As it was opened, and after it was graded again.
        after = figures(room.exported())
        changed = {
            name: (row["total"], after[name]["total"]) for name, row in before.items() if after.get(name, row) != row
        }
        assert changed == MENDED | {"mate": ("", "90")}
        assert "Upgraded" not in room.course("grade", SAMPLE).err
    assert [after[name]["total"] for name in ("marked", "late", "李明", "rewritten")] == ["103.5", "61.2", "54", ""]


def test_comments_reasons_earlier_attempts_and_waiting_times_are_there(room):
    assert "For matched." in room.feedback("matched")
    assert "Nearly." in (page := room.feedback("overridden"))
    assert "expected" not in page
    room.course("export", SAMPLE, "--format", "canvas")
    with room.gradebook() as book:
        grade = book.find_grade("why_bias", SAMPLE, SAMPLE, "rewritten")
        assert (grade.manual_score, grade.needs_manual_grade) == (5, True)
    for student in ("went_back", "outlived", "again@example.edu"):
        room.course("discard", SAMPLE, student)
    room.course("discard", SAMPLE, "stray", "--undo")
    room.grade(room.hand_in("waiting", **BLANK_QUESTIONS))
    totals = room.totals()
    assert [totals[name] for name in ("went_back", "outlived", "again@example.edu", "waiting", "stray")] == [
        "102",
        "75",
        "54",
        "54",
        "",
    ]
    assert "For went_back." in room.feedback("went_back")


def test_the_same_downloads_make_no_new_attempts(room, written):
    before = sorted(room.root.glob(".course/attempts/*/*"))
    room.grade(written[0].parent / "inbox" / "DL-Fit-1.zip"), room.grade(written[0].parent / "inbox" / "late.zip")
    assert (sorted(room.root.glob(".course/attempts/*/*")), room.totals()["late"]) == (before, "61.2")


def test_status_shows_an_old_course_and_leaves_it_as_it_is(room):
    before = {path: path.read_bytes() for path in room.root.rglob("*") if path.is_file()}
    reply = room.course("status", SAMPLE)
    assert ("103.5" in reply.out, "outlived: 75 → 90" in reply.err) == (True, True)
    assert {path: path.read_bytes() for path in room.root.rglob("*") if path.is_file()} == before


def test_an_upgrade_that_is_cut_short_changes_nothing(room, monkeypatch):
    def fail(*arguments):
        raise OSError("The disk is full.")

    before = dump(room.root / "gradebook.db")
    with monkeypatch.context() as patch:
        patch.setattr(from_format_1, "totals_of", fail)
        assert room.attempt("export", SAMPLE).code == 1
    assert dump(room.root / "gradebook.db") == before
    assert room.totals()["marked"] == "103.5"
    with open_store(room.root, writing=False) as store:
        assert store.format == 2


def test_the_old_release_leaves_an_upgraded_course_alone(room, old_code):
    room.exported()
    command = [sys.executable, "-c", "from autograder.cli import main; main()", "status", SAMPLE]
    reply = subprocess.run(command, cwd=room.root, env=environment(PYTHONPATH=str(old_code)), capture_output=True)
    assert b"later version" in reply.stderr


def test_old_zips_still_grade_and_are_not_marked_on_what_was_added(room, written):
    add_items(room)
    room.course("release")
    (room.inbox).mkdir()
    (room.inbox / "absent.zip").write_bytes(written[2])
    assert scores(room.grade(room.inbox)["absent"], [*FULL, "residuals"]) == FULL | {"residuals": None}
    assert [room.totals()[name] for name in ("absent", "resubmitted")] == ["110", "125"]


def test_the_old_copies_of_the_real_assignments_release_and_grade(old_code, tmp_path):
    room = Classroom(tmp_path / "course", "ecg_autoencoder")
    for folder in ("solutions", "assignments"):
        shutil.copytree(old_code / folder / room.assignment, room.root / folder / room.assignment)
    room.configure("")
    marks = room.grade(write_zip(room.inbox / "ann.zip", {"x.ipynb": room.solved()}))["ann"]
    assert sum(marks[name]["score"] for name in room.reference.answers) == 75
    room.course("release")
