"""Worse weights never replace better ones, and the student learns what theirs will earn."""

import io
import subprocess
import zipfile

import nbformat
import numpy as np
import pytest
from classroom import SAMPLE, environment

DEV_FIGURE = """def dev_figure(weights, passes):
    if not passes("predict"):
        return None
    return abs(float(predict(np.ones((1, 1)), weights["w"], 0)[0]) - 2.0)


if ready("predict"):"""
INTERRUPTED = "from coursekit import training\nwith training.interruptible():\n    raise KeyboardInterrupt\n"


@pytest.fixture
def room(room, request):
    if "without_a_dev_figure" not in request.node.name:
        room.edit(f"{SAMPLE}.py", 'if ready("predict"):', DEV_FIGURE)
        room.edit("cases.py", "suspicious_at=0.001", 'suspicious_at=0.001, dev_measure="dev error", dev_gap=0.05')
        room.course("release")
    return room


@pytest.fixture
def kernel(room, desk, new_kernel):
    """It has saved a slope of 2.1, which is good."""
    nbformat.write(room.solved(), desk / f"{SAMPLE}.ipynb")
    (kernel := new_kernel()).run_until(room.solved(), "def absolute_error")
    return kernel


def slopes(desk):
    """The one that is handed in, and all that are kept."""
    return float(np.load(desk / f"{SAMPLE}_weights.npz")["w"][0]), {
        float(np.load(path)["w"][0]) for path in desk.glob("*.npz")
    }


def test_the_better_weights_stay(desk, kernel):
    for slope in (2.7, 2.5):
        shown = kernel.run(f"{INTERRUPTED}save_weights({{'w': [{slope}]}})")
        assert f"keeps the earlier weights.\n  Their dev error is 0.100, against {slope - 2:.3f}" in shown
    assert slopes(desk) == (2.1, {2.1})
    assert "now holds the new weights" in kernel.run("save_weights({'w': [2.05]})")
    assert slopes(desk) == (2.05, {2.05, 2.1})


def test_a_wrong_answer_judges_nothing_and_loses_nothing(room, desk, kernel):
    kernel.run("def predict(x, w, b):\n    return x @ w - 5 + b", "predict")
    for slope in (7.0, 2.05):
        assert "Both sets of weights are kept" in kernel.run(f"save_weights({{'w': [{slope}]}})")
    assert slopes(desk) == (2.1, {2.1, 7.0, 2.05})
    assert "wait to be compared" in kernel.run("check('trained_result')")
    kernel.run(room.reference.answers["predict"], "predict")
    assert "now holds the new weights" in kernel.run("check('trained_result')")
    assert slopes(desk)[0] == 2.05


def test_handing_in_takes_the_better_of_weights_that_were_never_compared(desk, kernel):
    kernel.run("def predict(x, w, b):\n    return x", "predict")
    kernel.run("save_weights({'w': [2.05]})")
    subprocess.run(["sh", "prepare_submission.sh", "ann"], cwd=desk, env=environment(), check=True)
    assert np.load(io.BytesIO(zipfile.ZipFile(desk / "ann.zip").read(f"{SAMPLE}_weights.npz")))["w"] == [2.05]


def test_poor_weights_get_no_tick_and_an_estimate_everywhere(desk, kernel):
    assert kernel.run("check('trained_result')").startswith("✓ trained_result   about 15/15 points")
    for slope, estimate in [(2.55, "7.5"), (0.0, "0")]:
        np.savez(desk / f"{SAMPLE}_weights.npz", w=[slope])
        handed_in = subprocess.check_output(
            ["sh", "prepare_submission.sh", "ann"], cwd=desk, env=environment(), text=True
        )
        for shown in (handed_in, kernel.run("check('trained_result')"), kernel.run("summary()")):
            assert f"✗ trained_result   about {estimate}/15 points" in shown
            assert f"dev error is {abs(slope - 2):.3f}, so expect about {abs(slope - 2) + 0.05:.3f}" in shown


def test_without_a_dev_figure_all_weights_are_kept(desk, kernel):
    assert "✓" not in kernel.run("check('trained_result')")
    for slope in (2.7, 2.5):
        kernel.run(f"{INTERRUPTED}save_weights({{'w': [{slope}]}})")
    assert slopes(desk) == (2.1, {2.1, 2.7, 2.5})
    for slope in (3.0, 4.0):
        kernel.run(f"save_weights({{'w': [{slope}]}})")
    assert slopes(desk) == (4.0, {2.1, 2.7, 2.5, 3.0, 4.0})
