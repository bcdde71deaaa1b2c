"""What an author can ask for: editions, numbers in the text, rubrics, bans, stand-ins and the solved notebook."""

import re
import zipfile

import nbformat
import pytest
from classroom import FULL, SAMPLE, Classroom, scores, text_shown
from numpy.random import default_rng

from autograder.rehearsal.execution import execute
from autograder.source.rubrics import RubricItem, read_rubric, without_rubric
from coursekit.inputs import drawn, integers, mask, sizes
from coursekit.loading.definitions import Definitions
from coursekit.loading.failures import Failure
from coursekit.loading.programs import programs_for
from coursekit.notebook.cells import Cell
from coursekit.running.bans import obeys
from coursekit.spec import LOOPS

NOTEBOOK = f"{SAMPLE}.py"
WRONG_PART = {"predict": "def predict(x, w, b):\n    return x @ w"}


def text_of(notebook):
    return "\n".join(cell.source for cell in notebook.cells)


@pytest.mark.parametrize("framework", ["numpy", "torch", "tensorflow"])
def test_a_new_assignment_verifies_and_its_solved_notebook_runs(room, framework):
    name = f"waves_in_{framework}"
    room.course("new", name, "--framework", framework)
    room.course("verify", name, "--seeds", 1)
    assert "100 points" in room.course("release", name).out
    room.course("solution", name)
    solved, blank = nbformat.read(room.root / "solved" / f"{name}.ipynb", 4), Classroom(room.root, name).blank
    assert ("HIDDEN = 2\n" in text_of(blank), "HIDDEN = 32" in text_of(blank)) == (True, False)
    assert "HIDDEN = 32" in text_of(solved) and "one bend" in text_of(solved)
    assert not re.search("Rubric|For the student|SOLUTION|NotImplementedError\n", text_of(solved))
    assert "80/80 points" in text_shown(execute(solved, room.root / "solved", quick=True))


@pytest.mark.parametrize("name", [SAMPLE, "two words", "../up", "json", "class"])
def test_a_new_assignment_overwrites_and_hides_nothing(room, name):
    assert room.attempt("new", name).code == 1
    assert [path.name for path in (room.root / "solutions").iterdir()] == [SAMPLE]


def test_points_and_numbers_in_the_text_follow_the_headers(room):
    headings = '# <%= contents %>\n#\n# ## <%= section("The model") %>\n#\n# <%= exercise("predict", "easy", 5) %>'
    room.edit(NOTEBOOK, "# ## The model", headings)
    room.edit(NOTEBOOK, "## Extra credit", '## <%= section("More") %>, after <%= number("model_error") %>')
    room.edit(NOTEBOOK, '"points": 20', '"points": 21.5')
    room.course("release")
    text = text_of(room.blank)
    assert "## 1. The model\n\nExercise 1: `predict`\n\n**21.5 points** · easy · about 5 minutes" in text
    assert "| 1. The model | `predict`, `squared_error`, `model_error`; trained weights | 81.5 |" in text
    assert "| 2. More | `absolute_error`; questions 1, 2 | 20 + 10 extra |\n| In all | | 101.5 + 10 extra |" in text
    assert "## 2. More, after 3" in text


@pytest.fixture
def with_a_lab(room):
    """The lab has no extra credit, other points for `predict`, and a case of its own."""
    path = room.root / "solutions" / SAMPLE / NOTEBOOK
    text = re.sub(r'# %% (?=nbgrader.*(absolute_error|check_predict)")', '# %% tags=["full"] ', path.read_text("utf-8"))
    check = re.search(r'# %% tags=\["full"\] .*check_predict.*\ncheck.*\n', text)[0]
    text = text.replace(check, check + "\n" + check.replace("full", "lab").replace("20", "30"))
    path.write_text(text.replace("Predict `x", "<% if lab %>Quickly<% else %>Slowly<% endif %> predict `x"), "utf-8")
    parts = '# %% tags=["full"]\nROWS = (1, 5)\n# %% tags=["lab"]\nROWS = (1, 7)\n# %%\ndef pairs'
    room.edit("cases.py", "def pairs", parts)
    room.edit("cases.py", "in (1, 5)", "in ROWS")
    room.course("release")
    return room


def test_an_edition_has_its_own_cells_words_and_cases(with_a_lab):
    room = with_a_lab
    assert "Slowly predict" in text_of(room.blank)
    room.configure(f'[edition]\n{SAMPLE} = "Lab"')
    room.course("release")
    assert "Quickly predict" in text_of(room.blank) and "absolute_error" not in text_of(room.blank)
    with zipfile.ZipFile(room.root / "handouts" / f"{SAMPLE}.zip") as handout:
        assert re.findall("ROWS = .*|# %%", handout.read(f"{SAMPLE}/cases.py").decode()) == ["ROWS = (1, 7)"]
    marks = room.grade(room.hand_in("ann", Classroom(room.root, edition="lab").solved()))["ann"]
    assert (marks["predict"]["score"], "absolute_error" in marks) == (30, False)


def test_the_paired_notebook_is_the_full_edition_and_loses_no_other(with_a_lab):
    room, folder = with_a_lab, with_a_lab.root / "solutions" / SAMPLE
    paired = nbformat.read(folder / f"{SAMPLE}.ipynb", 4)
    assert [cell.metadata.get("nbgrader", {}).get("points") for cell in paired.cells if "check_predict" in cell.id] == [
        20,
        None,
    ]
    assert [cell.source for cell in paired.cells if cell.cell_type == "raw"] == ['check("predict")']
    (folder / NOTEBOOK).unlink()
    room.course("verify", SAMPLE, "--edition", "lab", "--seeds", 1)
    assert '"points": 30' in (folder / NOTEBOOK).read_text("utf-8")


def test_work_on_another_edition_is_not_marked_down(with_a_lab):
    room = with_a_lab
    old = room.hand_in("ann", **WRONG_PART)
    room.configure(f'[edition]\n{SAMPLE} = "lab"')
    room.course("release")
    assert scores(room.grade(old)["ann"], ["predict", "squared_error"]) == {"predict": None, "squared_error": 35}


def test_an_edition_that_is_not_there_is_refused(room):
    for edition, cause in [("lab", "It has: full"), ("short", "There are: full, pytorch, lab")]:
        room.configure(f'[edition]\n{SAMPLE} = "{edition}"')
        assert cause in room.attempt("release").err


def test_a_rubric_is_items_or_prose():
    cell = "The answer.\n\n**Rubric:**\n- 1,5 points: Says\n  so.\n  For the student: Why.\n- -1 point: Errs. "
    rubric = read_rubric(cell + "For the student: A slip.\n\nBe kind.")
    assert rubric.items == [RubricItem(1.5, "Says so.", "Why."), RubricItem(-1, "Errs.", "A slip.")]
    assert rubric.model_answer == "The answer.\n\nBe kind."
    assert read_rubric("The answer.\n\nRubric:\n- 2 points: Says so.").items == []
    for text in [cell, "The answer. Rubric: 1 for it.", "The answer.\n=== BEGIN MARK SCHEME ===\n1"]:
        assert without_rubric(text) == "The answer."


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        (NOTEBOOK, 'ready("predict")', 'ready("predcit")', "no exercise"),
        (NOTEBOOK, 'start("line_fit")', 'start("linefit")', "folder's name"),
        (NOTEBOOK, 'tags=["settings"]', 'tags=["setings"]', "Is it 'settings'"),
        (NOTEBOOK, 'tags=["settings"]', "tags=[settings]", "tags are written"),
        (NOTEBOOK, "QUICK = False", "QUICK = False\nprint(1)  # Given: 2", "one-line"),
        (NOTEBOOK, "# ## The model", '# ## <%= points("predcit") %>', "no points"),
        (NOTEBOOK, "# ## The model", "# ## <% if pytroch %>x<% endif %>", "pytroch"),
        (NOTEBOOK, '"points": 12, "schema', '"points": 13, "schema', "adds up to 12 points, not 13"),
        (NOTEBOOK, "# %% [markdown] nbgrader", "#% [markdown] nbgrader", "header"),
        (NOTEBOOK, "import numpy as np\n", "import trained\n", "not in `ships`"),
        ("cases.py", 'Exercise("squared_error"', 'Exercise("squard_error"', "Is 'squard_error' meant"),
        ("cases.py", '("predict", "squared_error")', '("predict", "squared")', "joins 'squared'"),
        ("cases.py", "    trained=", '    ships=("plots.py",), trained=', "not a file"),
        ("cases.py", "    trained=", '    data=("mnist",), trained=', "not in data_scripts"),
        ("cases.py", "extra_credit=True", 'bans=("np.absolut",)', "nothing is named"),
        ("cases.py", "rng.normal(size=shape)", "rng.normall(size=shape)", "cannot be drawn"),
        ("mistakes.py", '"squared_error", "summed"', '"squared", "summed"', "no exercise"),
        ("mistakes.py", '"np.mean"', '"np.median"', "occurs 0 times"),
    ],
)
def test_a_slip_is_named_with_its_file_and_line(room, file, old, new, cause):
    room.edit(file, old, new)
    text = (room.root / "solutions" / SAMPLE / file).read_text("utf-8")
    line = text[: text.index(new) + len(new.rstrip())].count("\n") + 1
    for command in ("verify", "release"):
        said = room.attempt(command).err
        assert f"{file}, line {line}: " in said and cause in said, said


def test_cases_are_drawn_from_the_names_of_their_axes():
    rows = sizes("batch time d", (3, 5, 2))
    (case,) = drawn(rows, x="batch 2*d+time", real=mask("batch time"), w={"ids": integers("time", "d")})(default_rng(0))
    assert (case["x"].shape, case["x"].dtype.name, {*case["w"]["ids"]} <= {0, 1}) == ((3, 9), "float32", True)
    assert sorted(case["real"].tolist()) == [[True] * count + [False] * (5 - count) for count in (1, 3, 5)]
    with pytest.raises(ValueError, match="'dim' is not among the sizes: batch, time, d"):
        drawn(rows, x="batch dim")(default_rng(0))


def test_verify_names_a_method_that_goes_out_whole(room):
    methods = "    def a(self):\n        # BEGIN SOLUTION\n        pass\n        # END SOLUTION"
    room.edit(NOTEBOOK, "def model_error(", f"class model_error:\n{methods}\n    def b(self): ...\ndef other(")
    assert room.reference.methods_given_away == ["model_error.b"]


def is_banned(source, ban, full_name=None):
    given = Cell("import numpy as np\ndef provided(x):\n    return [np.cumsum(one) for one in x]")
    program = programs_for("f", [Definitions([given, Cell(source)])])[0]
    return isinstance(obeys(program, ban, full_name or ban, ["provided", "f"]), Failure)


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return np.cumsum(x)",
        "from numpy import cumsum as c\ndef f(x): return c(x)",
        "from numpy import *\ndef f(x): return cumsum(x)",
        "def f(x):\n    import numpy\n    return numpy.cumsum(x)",
        "def f(x): return np._core.fromnumeric.cumsum(x)",
        "def f(x): return getattr(np, 'cumsum')(x)",
        "def f(x):\n    n = np\n    return n.cumsum(x)",
        "c = np.cumsum\ndef f(x): return c(x)",
        "def helper(x): return np.cumsum(x)\ndef f(x): return helper(x)",
    ],
)
def test_a_ban_holds_under_any_name(source):
    assert is_banned(source, "np.cumsum", "numpy.cumsum")


@pytest.mark.parametrize(
    ("source", "ban", "expected"),
    [
        ("def f(x): return provided(x)", "numpy.cumsum", False),
        ("def f(x): return provided(x)", LOOPS, False),
        ("def f(x): return provided(x)", "provided", True),
        ("def f(x: np.cumsum):\n    'Not np.cumsum'\n    return x  # np.cumsum", "numpy.cumsum", False),
        ("def test(x): return np.cumsum(x)\ndef f(x): return x", "numpy.cumsum", False),
        ("def f(x):\n    sorted = x\n    return sorted", "sorted", False),
        ("def f(x): return sorted(x)", "sorted", True),
        ("def f(x): return sum(one for one in x)", LOOPS, True),
        ("def f(x): return (x * 2).sum().backward()", ".backward", True),
        ("import tensorflow_probability as p\ndef f(x): return p.math(x)", "tensorflow_probability", True),
    ],
)
def test_a_ban_concerns_only_what_the_answer_itself_does(source, ban, expected):
    assert is_banned(source, ban) == expected


def test_a_ban_is_stated_and_binds_only_the_handouts_that_state_it(room):
    answer = {"absolute_error": "def absolute_error(guess, target):\n    return np.average(abs(guess - target))"}
    before = room.hand_in("ann", **answer)
    room.edit("cases.py", "extra_credit=True", 'extra_credit=True, bans=("np.average",)')
    room.course("release")
    assert "without `np.average`" in text_of(room.blank)
    marks = room.grade(before, room.hand_in("bob", **answer))
    assert [marks[student]["absolute_error"]["score"] for student in ("ann", "bob")] == [10, 0]
    assert marks["bob"]["absolute_error"]["line"] == "return np.average(abs(guess - target))"
    assert "bans `np.average`" in text_shown(execute(room.solved(**answer), room.root, quick=True))


def test_an_integration_exercise_is_marked_on_its_own_wiring(room):
    stand_ins = '{"predict": lambda x, w, b: np.cos(x @ w - b), "squared_error": lambda a, b: (a + 2 * b).max()}'
    room.edit("cases.py", "            joins=", f"            stand_ins={stand_ins},\n            joins=")
    room.edit(NOTEBOOK, 'ready("predict")', 'ready("model_error")')
    room.course("release")
    miswired = {"model_error": "def model_error(x, w, b, target):\n    return squared_error(predict(x, w, 0), target)"}
    inline = {"model_error": "def model_error(x, w, b, target):\n    return np.mean((x @ w + b - target) ** 2)"}
    work = {
        "part": WRONG_PART,
        "blank": {"predict": "def predict(x, w, b):\n    raise NotImplementedError"},
        "typo": {"predict": "def predict(x, w, b:"},
        "inline": WRONG_PART | inline,
        "both": WRONG_PART | miswired,
        "wiring": miswired,
    }
    marks = room.grade(*(room.hand_in(student, **answers) for student, answers in work.items()), "--no-hints")
    assert [marks[student]["model_error"]["score"] for student in work] == [FULL["model_error"]] * 4 + [2, 2]
    assert "once `predict` does" in marks["part"]["model_error"]["message"]
    assert "fault of its own" in marks["both"]["model_error"]["message"]
    at_home = text_shown(execute(room.solved(**work["blank"]), room.root, quick=True))
    assert "✓ model_error" in at_home and "This cell waits for `predict`" in at_home
