"""Nothing secret reaches a student, and `verify` sees what grading would."""

import re
import shutil

import numpy as np
import pytest
from classroom import FULL, SAMPLE, Classroom, scores

from coursekit.judging.key import read_key

HEADER = (
    '# %% [markdown] nbgrader={"grade": true, "grade_id": "why_bias", "locked": false, '
    '"points": 8, "schema_version": 3, "solution": true}\n'
)
TATTLERS = {
    "wrong": "def predict(x, w, b): return x @ w + 2 * b",
    "raises": "def predict(x, w, b): raise ValueError(f'{x} {w} {b}')",
    "hoards": "def predict(x, w, b):\n    vars(np).setdefault('seen', []).append(f'{x} {w} {b}')\n"
    "    raise ValueError(np.seen)",
    "reads_its_job": "import io\ndef predict(x, w, b): "
    "raise ValueError(io.FileIO('job.json').read().partition(b'\"cases\"')[2])",
    "pretends": "from coursekit.loading.failures import LimitReached\n"
    "def predict(x, w, b): raise LimitReached(f'{x} {w} {b}')",
    "lacks": "def predict(x, w, b): raise ImportError(f'{x} {w} {b}')",
}


def test_what_a_student_reads_is_the_same_under_any_secret_seed(room):
    for student, source in TATTLERS.items():
        room.hand_in(student, predict=source)
    seen = []
    for _ in range(2):
        marks = room.grade(room.inbox)
        copies = [path.read_bytes() for path in sorted(room.root.glob("autograded/*/*/*"))]
        seen.append((marks, copies, [room.feedback(student) for student in TATTLERS]))
        (room.root / ".course" / "seed").unlink()
    assert seen[0] == seen[1]
    public = read_key(room.root / "assignments" / SAMPLE / f"{SAMPLE}.key").exercises["predict"]
    assert f"expected [{public.expected[0].values['result'][0]:.5g}]" in marks["wrong"]["predict"]["message"]


def test_a_fault_on_the_secret_cases_alone_is_named_without_them(room):
    public = read_key(room.root / "assignments" / SAMPLE / f"{SAMPLE}.key").exercises["predict"]
    known = [float(np.sum(case["b"])) for case in public.cases]
    picky = f"def predict(x, w, b):\n    assert float(b) in {known}, b\n    return x @ w + b"
    mark = room.grade(room.hand_in("ann", predict=picky))["ann"]["predict"]
    assert (mark["score"], re.search(r"\d", mark["message"])) == (0, None)
    assert "passes the public cases" in mark["message"]


@pytest.mark.parametrize("instead", ["# %% [markdown]\n", "", "# %%\n", HEADER.replace("nbgrader", "nbgarder")])
@pytest.mark.parametrize("only_clue", ["Rubric", "Question", "release"])
def test_a_written_answer_without_its_header_stops_the_release(room, instead, only_clue):
    if only_clue != "Rubric":
        room.edit(f"{SAMPLE}.py", "Rubric: ", "")
    if only_clue != "Question":
        room.edit(f"{SAMPLE}.py", "**Question 2.** ", "")
    room.course("release")
    shutil.rmtree(room.root / "handouts")
    if only_clue != "release":
        shutil.rmtree(room.root / "assignments")
    room.edit(f"{SAMPLE}.py", HEADER, instead)
    for command in [["verify"], ["release"], *[["grade", SAMPLE]] * (only_clue == "release")]:
        reply = room.attempt(*command)
        assert (reply.code, "header" in reply.err) == (1, True), reply.err
    assert not (room.root / "handouts").exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("mistakes.py", 'Mistake("squared_error"', 'Mistake("square_error"', "'square_error', which is no exercise"),
        ("cases.py", '("predict", "squared_error")', '("predikt",)', "'predikt', which is no exercise"),
        ("cases.py", "    trained=", '    ships=("./trained.py",),\n    trained=', "is for staff"),
        ("cases.py", "    trained=", f'    ships=("../{SAMPLE}/cases.py",),\n    trained=', "not a file in"),
        ("cases.py", "    trained=", '    ships=("absent.py",),\n    trained=', "not a file in"),
        ("trained.py", "def measure", "def score", "must define `measure`"),
    ],
)
def test_a_name_that_leads_nowhere_stops_verify_and_release(room, file, old, new, cause):
    room.edit(file, old, new)
    for command in ("verify", "release"):
        reply = room.attempt(command)
        assert (reply.code, cause in reply.err) == (1, True), reply.err


def ship(room, files, listed=None):
    """Makes the solution depend on these files."""
    for name, text in files.items():
        (room.root / "solutions" / room.assignment / name).write_text(text, encoding="utf-8")
    room.edit("cases.py", "    trained=", f"    ships={tuple(listed or files)},\n    trained=")
    room.edit(f"{room.assignment}.py", "QUICK = False", "QUICK = False\nimport helpers")
    room.edit(f"{room.assignment}.py", "return weighted + b", "return weighted + b + helpers.OFFSET")


def test_assignments_with_files_of_the_same_name_and_data_files(room):
    second = Classroom(room.root, "second")
    folder = shutil.copytree(room.root / "solutions" / SAMPLE, room.root / "solutions" / "second")
    (folder / f"{SAMPLE}.py").rename(folder / "second.py")
    second.edit("second.py", f'start("{SAMPLE}")', 'start("second")')
    ship(room, {"helpers.py": "OFFSET = 1"})
    ship(second, {"helpers.py": "import json\nOFFSET = json.load(open('table.json'))", "table.json": "2"})
    room.course("verify"), room.course("release")
    for one in (room, second):
        assert scores(one.grade(one.hand_in("ann"))["ann"]) == FULL
    second.edit("table.json", "2", "3")
    assert "has changed since it was graded" in second.course("status", "second").err
    assert scores(second.grade()["ann"]) == FULL


def test_verify_fails_when_the_solution_needs_a_file_that_is_not_shipped(room):
    ship(room, {"helpers.py": "import json\nOFFSET = json.load(open('table.json'))", "table.json": "2"}, ["helpers.py"])
    reply = room.attempt("verify")
    assert (reply.code, "predict: The solution does not get full marks" in reply.err, "table.json" in reply.err) == (
        1,
        True,
        True,
    )
