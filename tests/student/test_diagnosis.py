"""In a real kernel, `check` says where and why an answer is wrong that no known mistake explains."""

import pytest

PREDICT = "def predict(x, w, b):\n    scores = x @ w\n    shifted = {}\n    return shifted"
TWO_SLIPS = "def predict(x, w, b):\n    scores = np.tanh(np.sin(x @ w))\n    return scores + b"
ENDLESS_IF_EDITED = """def predict(x, w, b):
    rows, at = [], 0
    while at != len(x):
        rows.append(np.sin(np.cos(x[at] @ w)) * 7)
        at += 1
    return np.array(rows) + b"""


@pytest.fixture
def kernel(room, new_kernel):
    started = new_kernel()
    started.run_until(room.solved(), "def squared_error")
    started.run("from coursekit.student import checking; checking._started.diagnostician.warm_up().is_ready(120)")
    return started


def check(kernel, source, name="predict"):
    kernel.run(source)
    return kernel.run(f"check({name!r})")


def test_the_verdict_comes_first_and_then_the_line_but_never_the_correction(kernel):
    first, _, last = check(kernel, PREDICT.format("b - scores")).partition("Looking for the cause…")
    assert "values ✗" in first and "Line" not in first
    assert "Line 3:  shifted = b - scores\n  Hint: A sign is wrong here." in last
    assert "b + scores" not in last


def test_a_value_that_no_single_edit_mends_is_found_and_named(room, kernel):
    shown = check(kernel, TWO_SLIPS)
    assert "Line 2:  scores = np.tanh(np.sin(x @ w))" in shown
    assert "the weighted sum of each row" in shown


def test_an_infinity_that_was_meant_is_not_called_an_overflow(kernel):
    source = (
        "def predict(x, w, b):\n    best = float('inf')\n    return x @ w + (np.sin(np.cos(b)) if best > 99 else best)"
    )
    shown = check(kernel, source)
    assert "values ✗" in shown and "overflows" not in shown


def test_an_exception_is_shown_at_the_answers_line_with_its_shapes(kernel):
    shown = check(kernel, "def product(a, b):\n    return a @ b\n\ndef predict(x, w, b):\n    return product(w, x) + b")
    assert "Line 5 of its cell (in predict): return product(w, x) + b\n  Shapes there: w [3], x [4, 3], b []" in shown


def test_a_wrong_edge_alone_earns_most_points_and_is_named(kernel):
    shown = check(kernel, PREDICT.format("np.squeeze(scores + b)"))
    assert "14/20 points\n  Right on the ordinary cases, but not on an edge:" in shown
    assert "has an axis of size one" in shown and "Line 3:" in shown


@pytest.mark.parametrize(
    ("body", "words"),
    [("scores + b\n    w *= 2", "changed `w`"), ("x[:, 0]\n    shifted[:] = scores + b", "changed `x`")],
)
def test_an_argument_may_not_be_changed(kernel, body, words):
    shown = check(kernel, PREDICT.format(body))
    assert "14/20 points" in shown and words in shown and "Line 4:" in shown


def test_the_search_harms_neither_the_kernel_nor_the_students_files(kernel, desk):
    (keep := desk / "keep.txt").write_text("mine")
    removal = f"__import__('os').remove({str(keep)!r})"
    tidy = f"def predict(x, w, b):\n    if len(x) < 0:\n        {removal}\n    return x @ w * 3 + 7"
    assert "values ✗" in check(kernel, tidy)
    assert "values ✗" in check(kernel, ENDLESS_IF_EDITED)
    assert keep.read_text() == "mine"
    assert check(kernel, PREDICT.format("scores + b")).startswith("✓ predict")


def test_a_default_list_that_outlives_its_call_is_named(kernel):
    shown = check(kernel, "def predict(x, w, b, rows=[]):\n    rows.extend(x @ w + b)\n    return np.array(rows)")
    assert "Line 1:" in shown and "shared by all calls" in shown
