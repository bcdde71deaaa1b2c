"""From the unzipped handout to the zip, in a folder with spaces and accents."""

import json
import re
import subprocess
import sys
import zipfile

import nbformat
import numpy as np
import pytest
from classroom import FULL, SAMPLE, environment, npz, scores, text_shown
from nbformat.v4 import new_code_cell
from pypdf import PdfReader

from autograder.rehearsal.execution import execute

# What a student's machine lacks, and what Windows lacks.
ABSENT = ["nbgrader", "autograder", "jupytext", "rich", "torch", "tensorflow", "fcntl", "resource", "termios"]


def prepare(desk, *arguments):
    command = ["sh", "prepare_submission.sh", *arguments]
    variables = environment(PYTHONIOENCODING="cp1252")
    return subprocess.run(command, cwd=desk, env=variables, capture_output=True, encoding="utf-8")


def test_solved_notebook_to_full_marks(room, desk):
    executed = execute(room.solved(), desk, quick=False)
    assert "Exercises: 65/65 points, and 10/10 extra credit" in text_shown(executed)
    nbformat.write(executed, desk / f"{SAMPLE}.ipynb")
    nbformat.write(room.solved(predict="def predict(x, w, b): return b"), desk / "scratch.ipynb")
    reply = prepare(desk, "007", "--pdf")
    assert "you saved scratch.ipynb later" in reply.stdout
    assert "65/65" in reply.stdout
    assert "outside the stubs" not in reply.stdout
    assert sorted(zipfile.ZipFile(desk / "007.zip").namelist()) == [f"{SAMPLE}.ipynb", f"{SAMPLE}_weights.npz"]
    assert len(PdfReader(desk / "007.pdf").pages) == 2
    assert scores(room.grade(desk / "007.zip")["007"]) == FULL
    assert 'alt="A rising line."' in room.feedback("007")


def test_unfinished_work_is_named_and_still_zipped(room, desk):
    notebook = room.solved(predict="import os\ndef predict(x, w, b, more=0): os._exit(0)", why_bias="YOUR ANSWER HERE")
    for cell in notebook.cells:
        cell.source = cell.source.replace("import numpy as np", "import numpy as np\nimport json")
        cell.source = cell.source.replace("def absolute_error", "def my_error").replace("= False", "= True")
    notebook.cells.append(new_code_cell("import csv\ncheck('predict')"))
    nbformat.write(notebook, desk / "renamed.ipynb")
    (desk / f"{SAMPLE}_weights.npz").write_bytes(npz(w=[[1.0]]))
    reply = prepare(desk, "007")
    assert reply.returncode == 0
    assert (desk / "007.zip").exists()
    for words in ["35/65", "ended the whole program", "its axes must be", "without an answer: 2 (why_bias)"]:
        assert words in reply.stdout
    assert reply.stdout.split("will see them:\n")[1].splitlines()[:-1] == [
        "  An import was added to a provided cell: `import json`",
        "  The signature of `predict` was changed.",
        "  `absolute_error` was renamed or removed.",
    ]


@pytest.mark.parametrize("student", ["../x", "a\\b", ""])
def test_an_id_that_is_no_file_name_is_refused_plainly(desk, student):
    reply = prepare(desk, student)
    assert (reply.returncode, reply.stderr.count("\n")) == (1, 1)
    assert "cannot be a file name" in reply.stderr


def test_student_code_imports_nothing_that_a_student_lacks(desk):
    sources = "\n".join(path.read_text(encoding="utf-8") for path in desk.rglob("*.py") if "_calls" not in path.name)
    assert not set(re.findall(r"^\s*(?:from|import) (\w+)", sources, re.MULTILINE)) & set(ABSENT)
    assert not re.search(r"os\.fork\(|os\.killpg|signal\.alarm|/proc/", sources)


def test_colab_cells_use_the_open_notebook_and_keep_installed_packages(room, desk, tmp_path):
    notebook = room.solved()
    imitation = f"""
import json, subprocess, sys, types
for name in ["google", "google.colab", "google.colab.drive", "google.colab._message", "google.colab.files"]:
    sys.modules[name] = types.ModuleType(name)
sys.modules["google.colab.drive"].mount = print
reply = {{"ipynb": json.loads({json.dumps(notebook)!r})}}
sys.modules["google.colab._message"].blocking_request = lambda *_, **__: reply
sys.modules["google.colab.files"].download = lambda path: print("downloading", path)
real_run = subprocess.run
subprocess.run = lambda command, **more: print(*command[2:]) if "pip" in command else real_run(command, **more)
"""
    (desk / "requirements.txt").write_text("numpy>=99\njupyterlab>=99\nnot-there>=1\n", encoding="utf-8")
    for cell in notebook.cells:
        cell.source = cell.source.replace(f"/content/drive/MyDrive/{SAMPLE}", str(desk))
        cell.source = cell.source.replace('student_id=""', 'student_id="007"')
    notebook.cells.insert(0, new_code_cell(imitation))
    output = text_shown(execute(notebook, tmp_path, quick=False))
    assert "pip install --quiet not-there>=1\n" in output
    assert f"downloading {desk / '007.zip'}" in output
    assert scores(room.grade(desk / "007.zip")["007"]) == FULL


def test_check_prints_text_in_a_terminal_and_training_survives_an_interrupt(desk):
    script = f"""
from coursekit import check, save_weights, start, training
start("{SAMPLE}")
def predict(x, w, b):
    return x @ w
check("predict")
with training.interruptible():
    for step in training.progress(range(9), "Training"):
        if step == 3:
            raise KeyboardInterrupt
save_weights({{"w": [1.0]}})
save_weights({{"w": [step]}})
QUICK = True
save_weights({{"w": [0.0]}})
"""
    (desk / "script.py").write_text(script, encoding="utf-8")
    output = subprocess.check_output([sys.executable, "script.py"], cwd=desk, encoding="utf-8")
    assert output.startswith("✗ predict   shape ✓   values ✗   4/20 points\n  With x=")
    assert "Hint: Must every line pass through the origin?" in output
    assert "Interrupted" in output
    assert [np.load(desk / f"{SAMPLE}_weights{ending}")["w"] for ending in (".previous.npz", ".npz")] == [1, 3]
