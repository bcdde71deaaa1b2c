"""A second evening, in a real kernel: nothing is lost, and nothing false is said."""

import os
import re
import subprocess
import sys
import zipfile

import nbformat
import pytest
from classroom import SAMPLE, environment

WRONG = "def predict(x, w, b):\n    return x @ w"
ASCII_ONLY = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
FIT = """
import time
from coursekit import training

def nudge(rng):
    return RATE * rng.normal()

def fit(pause=0.0):
    rng, history = np.random.default_rng(0), []
    with training.interruptible():
        for step in training.steps("Walk", 30, [rng, history], (fit, RATE)):
            history.append(nudge(rng))
            print(f"<{step}>")
            time.sleep(pause)
    return round(sum(history), 9)
"""


def save(desk, notebook):
    nbformat.write(notebook, desk / f"{SAMPLE}.ipynb")
    return notebook


def last_cell(notebook, student="007"):
    return notebook.cells[-1].source.replace('student_id=""', f"student_id={student!r}")


def test_an_answer_that_was_not_run_builds_on_one_that_was_mended_but_not_saved(room, desk, new_kernel):
    notebook = save(desk, room.solved(predict="def predict(x, w, b)\n    return x"))
    kernel = new_kernel()
    kernel.run_until(notebook, "def predict")
    kernel.run("def predict(x, w, b):\n    return x @ w + b")
    assert kernel.run("check('model_error')").startswith("✓ model_error")


def test_after_a_restart_the_summary_goes_by_the_saved_notebook(room, desk, new_kernel):
    notebook = save(desk, room.solved(model_error="def model_error(x, w, b, target):\n    raise NotImplementedError"))
    kernel = new_kernel()
    kernel.run_until(notebook, "def predict")
    shown = kernel.run("summary()")
    assert "Exercises: 55/65 points, and 10/10" in shown
    assert "taken as saved: `predict`, `squared_error`, `absolute_error`." in shown
    assert 'To go on at "The model"' in shown
    assert "waits for the cells of `predict`" in kernel.run("assert not ready('predict')")
    kernel.run(WRONG, "predict")
    assert re.search(r"39/65.*taken as saved: `squared_error`, ", kernel.run("summary()"), re.DOTALL)


@pytest.mark.parametrize("cell_id", ["predict", None])
def test_a_cell_that_was_broken_fails_until_it_is_mended(room, desk, new_kernel, cell_id):
    notebook, kernel = save(desk, room.solved()), new_kernel()
    kernel.run_until(notebook, "def squared_error")
    right = room.reference.answers["predict"]
    for old, new in [("x @ w", "x @@ w"), ("def predict", "df predict"), ("    weighted =", "  weighted =")]:
        assert "Error" in kernel.run(right.replace(old, new), cell_id)
        assert re.match(r"✗ predict.*(Syntax|Indentation)Error", kernel.run("check('predict')"), re.DOTALL)
        kernel.run(right, cell_id)
        assert kernel.run("check('predict')").startswith("✓")


def test_a_renamed_answer_does_not_pass_by_its_old_name(room, desk, new_kernel):
    kernel = new_kernel()
    kernel.run_until(save(desk, room.solved()), "def squared_error")
    kernel.run(room.reference.answers["predict"].replace("def predict", "def guess"), "predict")
    assert "Nothing defines `predict`" in kernel.run("check('predict')")


def test_an_unsaved_edit_is_the_first_and_last_thing_that_handing_in_says(room, desk, new_kernel):
    notebook = save(desk, room.solved(predict=f"SCALE = 1\n{WRONG} * SCALE"))
    kernel = new_kernel()
    kernel.run_until(notebook, "hand_in")
    assert "✓ Upload" in kernel.run(last_cell(notebook))
    for edit, named in [
        (f"SCALE = 2\n{WRONG} * SCALE", "`SCALE`"),
        (f"{WRONG} + b", "`predict`"),
        (f"{WRONG} +", "`predict`"),
    ]:
        kernel.run(edit, "predict")
        shown = kernel.run(last_cell(notebook))
        assert (shown.startswith(f"✗ NOT AS YOU LAST RAN IT: {named}."), "✓ Upload" in shown) == (True, False), shown
    kernel.run(f"{WRONG} + b  # Only this comment differs.", "predict")
    save(desk, room.solved(predict=f"{WRONG} + b"))
    assert "NOT AS" not in kernel.run(last_cell(notebook))


@pytest.mark.parametrize("locale", [{}, ASCII_ONLY])
def test_the_last_cell_works_alone(room, desk, new_kernel, locale):
    shown = new_kernel(os.environ | locale).run(
        last_cell(save(desk, room.solved()), "Zoë").replace("pdf=False", "pdf=True")
    )
    assert ("65/65" in shown, "Übungen" in shown, "NOT AS" in shown) == (True, True, False), shown
    assert (zipfile.is_zipfile(desk / "Zoë.zip"), (desk / "Zoë.pdf").exists()) == (True, True)


@pytest.mark.parametrize("command", [["sh", "prepare_submission.sh"], [sys.executable, "-m", "coursekit"]])
def test_accents_under_the_c_locale(room, desk, command):
    save(desk, room.solved())
    shown = subprocess.check_output([*command, "Zoë", "--pdf"], cwd=desk, env=environment(**ASCII_ONLY)).decode()
    assert ("65/65" in shown, f"✓ Upload {desk / 'Zoë.zip'} and Zoë.pdf" in shown) == (True, True)


def test_a_run_goes_on_after_an_interrupt_and_is_loaded_after_a_restart(room, desk, new_kernel):
    def steps(shown):
        return [int(step) for step in re.findall(r"<(\d+)>", shown)]

    def start():
        (kernel := new_kernel()).run_until(room.solved(), "def predict")
        kernel.run(f"RATE = 0.5\n{FIT}")
        return kernel

    assert "Interrupted" in start().run("fit(0.2)", interrupt_at="<14>")
    kernel = start()
    resumed = kernel.run("print(fit())")
    assert 0 < steps(resumed)[0] <= 15 and "goes on from step" in resumed
    kernel = start()
    kernel.run(FIT.replace("def nudge(rng):", 'def nudge(rng):\n    """Words."""  # And a comment.'))
    assert (steps(loaded := kernel.run("print(fit())")), "is loaded" in loaded) == ([], True)
    afresh = kernel.run("training.forget('Walk')\nprint(fit())")
    assert steps(afresh) == list(range(30))
    assert len({re.findall(r"-?\d+\.\d{6,}", shown)[-1] for shown in (resumed, loaded, afresh)}) == 1
    for change in ("RATE = 0.25", "def nudge(rng): return RATE"):
        assert steps(kernel.run(f"{change}\nfit()")) == list(range(30))
    for path in desk.glob("saved_runs/*.pickle"):
        path.write_bytes(path.read_bytes()[:20])
    assert steps(kernel.run("fit()")) == list(range(30))
