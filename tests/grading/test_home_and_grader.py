"""Work whose checks were green at home gets its marks, or goes to a person."""

import json
import stat
import subprocess
import sys
import zipfile

import nbformat
import pytest
from classroom import BLANK_QUESTIONS, FULL, SAMPLE, Classroom, environment, npz, scores
from nbformat.v4 import new_code_cell, new_output

from autograder.rehearsal.generated_class import without_metadata, write_zip

WITH_A_CONSTANT = "SHARE = 1\nimport math as F\ndef predict(x, w, b):\n    return SHARE * F.sqrt(1) * (x @ w) + b"
DIVIDES_BY_ZERO = "def absolute_error(guess, target):\n    np.ones(1) / 0\n    return np.abs(guess - target).mean()"
SCRATCH = {
    "import_in_a_block": ('if ready("predict"):\n    import numpy as np', "anywhere"),
    "loop_variable": ("for F in (5, 10, 20):\n    print(F)", "anywhere"),
    "with_target": ("with open('notes.txt') as F:\n    pass", "anywhere"),
    "answer_as_a_variable": ("for predict in range(2):\n    pass", "anywhere"),
    "constant_in_training": ('if ready("predict"):\n    for SHARE in (2, 3):\n        pass', "anywhere"),
    "constant": ("SHARE = 5", "below"),
    "constant_changed": ("SHARE *= 5", "below"),
    "constant_in_a_loop": ("for SHARE in (2, 3):\n    pass", "below"),
    "another_import": ("import json as F", "below"),
    "patched": ("np = None", "below"),
    "result_under_the_answers_name": ("predict = predict(np.ones((1, 1)), np.ones(1), 0)", "below"),
}


def at(notebook, name):
    return next(place for place, cell in enumerate(notebook.cells) if cell.get("id") == name)


def with_cell(notebook, source, before=None):
    notebook.cells.insert(at(notebook, before) if before else len(notebook.cells), new_code_cell(source))
    return notebook


def test_scratch_cells_cost_nothing(room):
    for name, (source, where) in SCRATCH.items():
        room.hand_in(f"{name}-last", with_cell(room.solved(predict=WITH_A_CONSTANT), source))
        if where == "anywhere":
            room.hand_in(f"{name}-middle", with_cell(room.solved(predict=WITH_A_CONSTANT), source, "squared_error"))
    assert {name for name, marks in room.grade(room.inbox).items() if scores(marks) != FULL} == set()


def test_a_value_counts_if_some_order_of_the_cells_gives_it_to_the_check(room):
    wrong = WITH_A_CONSTANT.replace("SHARE = 1", "SHARE = 2")
    room.hand_in("mended_below", with_cell(room.solved(predict=wrong), "SHARE = 1"))
    room.hand_in("spoiled_above", with_cell(room.solved(predict=WITH_A_CONSTANT), "SHARE = 2", "check_predict"))
    run_later = with_cell(room.solved(predict=WITH_A_CONSTANT), "SHARE = 2", "check_predict")
    for number, cell in enumerate((cell for cell in run_later.cells if cell.cell_type == "code"), 1):
        cell.execution_count = 99 if cell.source == "SHARE = 2" else number
    room.hand_in("run_later", run_later)
    room.hand_in("redefined", with_cell(room.solved(), "def predict(x, w, b): return x @ w"))
    found = {student: marks["predict"]["score"] for student, marks in room.grade(room.inbox).items()}
    assert found == {"mended_below": 20, "spoiled_above": 4, "run_later": 20, "redefined": 4}


@pytest.mark.parametrize("left", ["# raise NotImplementedError()", "raise NotImplementedError"])
def test_a_solved_copy_beats_the_untouched_notebook(room, left):
    solved = room.solved(**{name: f"{source}\n    {left}" for name, source in room.reference.answers.items()})
    files = {f"{SAMPLE}.ipynb": room.blank, f"{SAMPLE}-Copy1.ipynb": solved, f"{SAMPLE}_weights.npz": npz(w=[2.1])}
    write_zip(room.inbox / "zipped.zip", files)
    zipfile.ZipFile(room.inbox / "zipped.zip").extractall(room.inbox / "loose")
    marks = room.grade(room.inbox)
    marks |= room.grade(
        room.download({f"doe_101_{9 - at}_{name}": file for at, (name, file) in enumerate(files.items())})
    )
    assert {student: scores(found) for student, found in marks.items()} == dict.fromkeys(
        ["zipped", "loose", "101"], FULL
    )


def test_a_virtual_environment_and_its_links_are_ignored(room):
    litter = {
        f"venv/{place}/demo{number}.ipynb": room.blank
        for number in range(30)
        for place in ("share", "lib/site-packages")
    }
    path = write_zip(
        room.inbox / "ann.zip", room.files() | litter | {"venv/pyvenv.cfg": b"", "venv/x_weights.npz": b""}
    )
    with zipfile.ZipFile(path, "a") as archive:
        for number in range(21_000):
            archive.writestr(f"venv/lib/site-packages/{number}.py", b"")
        for name in ("venv/bin/python", "linked.ipynb"):
            link = zipfile.ZipInfo(name)
            link.external_attr = (stat.S_IFLNK | 0o777) << 16
            archive.writestr(link, "/usr/bin/python3")
    assert (scores(room.grade(path)["ann"]), room.exported()["ann"]["status"]) == (FULL, "graded")


def test_the_weights_beside_the_notebook_count_and_the_ta_is_told(room):
    files = {f"{SAMPLE}.ipynb": room.solved(), f"old/{SAMPLE}_weights.npz": npz(w=[9]), "data.npz": npz(w=[9])}
    files |= {f"{SAMPLE}_weights (1).npz": npz(w=[2.1]), f"{SAMPLE}_weights.previous.npz": npz(w=[9])}
    assert scores(room.grade(write_zip(room.inbox / "ann.zip", files))["ann"]) == FULL
    assert f"{SAMPLE}_weights (1).npz count, not those in old/" in room.exported()["ann"]["notes"]


@pytest.mark.parametrize("strip", [lambda notebook: notebook, without_metadata])
def test_a_written_answer_in_a_code_cell_reaches_the_marker(room, strip):
    typed = [
        "# Pinned here.",
        '"""\nPinned here.\n"""',
        "print('Pinned here.')",
        "answer = 'Pinned here.'",
        "Pinned here.",
        "%%markdown\nPinned here.",
    ]
    for number, source in enumerate(typed):
        for side, shift in [("above", 0), ("below", 1)]:
            notebook = room.blank
            notebook.cells.insert(at(notebook, "why_bias") + shift, new_code_cell(source))
            room.hand_in(f"{side}{number}", strip(notebook))
    room.hand_in("elsewhere", strip(with_cell(room.blank, "# Pinned here.")))
    for student, marks in room.grade(room.inbox).items():
        assert marks["why_bias"]["score"] is None, student
        assert marks["why_outliers"]["score"] == (None if student == "elsewhere" else 0), student
        copy = nbformat.read(room.root / "autograded" / student / SAMPLE / f"{SAMPLE}.ipynb", 4)
        assert any("Pinned here." in cell.source for cell in copy.cells if cell.cell_type == "markdown"), student


@pytest.mark.parametrize("ending", ["x @ w + b", "x @ w"])
def test_what_one_answer_does_to_the_process_costs_no_other(room, ending):
    spoilers = [
        "np.seterr(all='raise')",
        "np.ones = np.abs = None",
        "sys.setrecursionlimit(45)",
        "builtins.float = None",
    ]
    for number, spoiler in enumerate(spoilers):
        answers = {"predict": f"import builtins, sys\ndef predict(x, w, b):\n    {spoiler}\n    return {ending}"}
        room.hand_in(f"s{number}", **answers, absolute_error=DIVIDES_BY_ZERO)
    for student, marks in room.grade(room.inbox).items():
        assert scores(marks, ["squared_error", "absolute_error"]) == {"squared_error": 35, "absolute_error": 10}, (
            student
        )


def test_unseeded_random_numbers_are_the_same_at_every_regrade(room):
    draws = [
        "np.random.rand()",
        "np.random.default_rng().random()",
        "np.random.RandomState().rand()",
        "random.random()",
    ]
    draws += ["random.Random().random()", "secrets.randbelow(10**9)"]
    for number, draw in enumerate(draws):
        room.hand_in(f"s{number}", predict=f"import random, secrets\ndef predict(x, w, b): raise ValueError({draw})")
    assert room.grade(room.inbox) == room.grade("--force")


def test_an_endless_loop_in_a_shared_helper_is_waited_out_once(room):
    room.configure("[limits]\nseconds = 3")
    helper = "import time\ndef wait(forever):\n    while forever and time.process_time() < 30:\n        pass\n"
    answers = {
        "predict": "def predict(x, w, b):\n    return x @ w + b",
        "squared_error": f"{helper}def squared_error(guess, target):\n    wait(True)",
        "absolute_error": "def absolute_error(guess, target):\n    wait(False)\n"
        "    time.sleep(0.2)\n    return np.abs(guess - target).mean()",
    }
    marks = room.grade(room.hand_in("ann", **answers))["ann"]
    assert scores(marks) == FULL | {"squared_error": 0, "model_error": 0}
    assert "more than 3 seconds" in marks["squared_error"]["message"]
    answers["absolute_error"] = "def absolute_error(guess, target):\n    wait(True)"
    assert (
        "same loop as `squared_error`" in room.grade(room.hand_in("ann", **answers))["ann"]["absolute_error"]["message"]
    )


@pytest.fixture
def desk(room, tmp_path):
    zipfile.ZipFile(room.root / "handouts" / f"{SAMPLE}.zip").extractall(tmp_path)
    (tmp_path / SAMPLE / f"{SAMPLE}_weights.npz").write_bytes(npz(w=[2.1]))
    return tmp_path / SAMPLE


def hand_in(desk, notebook):
    nbformat.write(notebook, desk / f"{SAMPLE}.ipynb")
    return subprocess.check_output([sys.executable, "-m", "coursekit", "ann"], cwd=desk, env=environment(), text=True)


def test_a_students_own_modules_are_handed_in_and_graded(room, desk):
    (desk / "helpers.py").write_text(
        "from mine.sums import total\ndef dot(x, w): return total(x * w)", encoding="utf-8"
    )
    (desk / "mine").mkdir()
    (desk / "mine" / "sums.py").write_text("def total(x): return x.sum(axis=1)", encoding="utf-8")
    (desk / "diary.py").write_text("private = 1", encoding="utf-8")
    notebook = room.solved(predict="import helpers\ndef predict(x, w, b): return helpers.dot(x, w) + b")
    assert "65/65" in hand_in(desk, notebook)
    assert [name for name in zipfile.ZipFile(desk / "ann.zip").namelist() if name.endswith(".py")] == [
        "helpers.py",
        "mine/sums.py",
    ]
    assert scores(room.grade(desk / "ann.zip")["ann"]) == FULL
    room.course("answers", SAMPLE)
    assert "def total" in (room.root / "exports" / f"{SAMPLE}-answers" / "ann.py").read_text(encoding="utf-8")
    assert scores(room.grade(room.hand_in("bob", notebook))["bob"]) == FULL | {"predict": None, "model_error": None}


@pytest.mark.parametrize(
    "needs",
    [
        "import laptop_only\ndef use(): laptop_only.one()",
        "from laptop_only import *\ndef use(): one()",
        "from multiprocessing import Process\ndef use():\n"
        "    worker = Process(target=print)\n    worker.start()\n    worker.join()",
        "import pathlib\ndef use(): pathlib.Path('notes.txt').read_text()",
        "import pathlib\ndef use(): pathlib.Path(DESK, 'notes.txt').read_text()",
    ],
)
def test_what_the_grader_lacks_is_said_at_hand_in_and_goes_to_a_person(room, desk, tmp_path, monkeypatch, needs):
    (desk / "notes.txt").touch()
    (tmp_path / "packages").mkdir()
    (tmp_path / "packages" / "laptop_only.py").write_text("def one(): return 1", encoding="utf-8")
    answer = f"import sys\nsys.path.append({str(tmp_path / 'packages')!r})\nDESK = {str(desk)!r}\n{needs}\n"
    answer += "def absolute_error(guess, target):\n    sys.path, use()\n    return np.abs(guess - target).mean()"
    shown = hand_in(desk, room.solved(**BLANK_QUESTIONS, absolute_error=answer))
    assert "absolute_error needs what the grader lacks" in shown
    assert "65/65 points, and 0/10" in shown
    reply = room.course("grade", SAMPLE, desk / "ann.zip", "--json")
    assert scores(json.loads(reply.out)["ann"]) == FULL | {"absolute_error": None}
    assert ("ann absolute_error: " in reply.err, room.totals()) == (True, {"ann": ""})


def test_a_name_that_only_the_laptops_version_has_goes_to_a_person(room):
    for student, shown in {"green": "✓ absolute_error   shape ✓", "typo": "✗ absolute_error   shape –"}.items():
        notebook = room.solved(absolute_error="def absolute_error(guess, target): return np.older_name(guess)")
        notebook.cells[at(notebook, "check_absolute_error")].outputs = [
            new_output("display_data", {"text/plain": shown})
        ]
        room.hand_in(student, notebook)
    room.hand_in("huge", absolute_error=f"def absolute_error(guess, target):\n    return 1  # {'x' * 200_000}")
    found = {student: marks["absolute_error"]["score"] for student, marks in room.grade(room.inbox).items()}
    assert found == {"green": None, "typo": 0, "huge": None}


TORCH_CASES = """
import numpy as np
from coursekit.spec import Assignment, Exercise
from coursekit.torch_calls import differentiate

def cases(rng):
    return [{"x": rng.normal(size=(size, size)).astype(np.float32)} for size in (1, 3)]

ASSIGNMENT = Assignment(tuple(Exercise(name, cases, differentiate) for name in ("double", "square")), ("torch",))
"""


def test_pytorch_answers(tmp_path):
    cell = '# %% nbgrader={{"grade": {}, "grade_id": "{}", "locked": false, {}"schema_version": 3, "solution": {}}}\n'
    source = "# %% [markdown]\n# # Title\n\n# %%\nimport torch\n"
    for name, formula in {"double": "x * 2", "square": "x @ x"}.items():
        source += (
            cell.format("false", name, "", "true")
            + f"def {name}(x):\n    # BEGIN SOLUTION\n    return {formula}\n    # END SOLUTION\n"
        )
        source += cell.format("true", f"check_{name}", '"points": 10, ', "false") + f"check('{name}')\n"
    (folder := tmp_path / "course" / "solutions" / "two").mkdir(parents=True)
    (folder / "two.py").write_text(source, encoding="utf-8")
    (folder / "cases.py").write_text(TORCH_CASES, encoding="utf-8")
    room = Classroom(tmp_path / "course", "two")
    room.configure("")
    room.course("release")
    expected = {
        "return torch.tensor(x.detach().numpy() * 3)": 2,
        "return torch.tensor(x.detach().numpy() * 2)": 7,
        "return torch.randn(x.shape)": 0,
        "return torch.ones(x.shape)": 0,
        "torch.autocast('cpu').__enter__(); return x * 2": 10,
        "torch.set_grad_enabled(False); return x * 2": 7,
        "return x.cuda().cpu() * 2": None,
        "list(torch.utils.data.DataLoader([1], num_workers=1)); return x * 2": None,
    }
    for number, body in enumerate(expected):
        write_zip(room.inbox / f"{number}.zip", {"two.ipynb": room.solved(double=f"def double(x):\n    {body}")})
    marks = list(room.grade(room.inbox).values())
    assert [(one["double"]["score"], one["square"]["score"]) for one in marks] == [
        (score, 10) for score in expected.values()
    ]
    assert "does not depend" not in marks[0]["double"]["message"]
