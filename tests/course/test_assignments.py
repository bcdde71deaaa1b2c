"""What holds for every assignment in `solutions/`."""

import ast
import gzip
import html
import re
import shutil
import subprocess
import zipfile

import nbformat
import pytest
from classroom import ASSIGNMENTS, ROOT, Classroom, environment, outputs_of, text_shown

from autograder.rehearsal.execution import execute
from autograder.rehearsal.verify import verify
from autograder.releasing.writing import holds_equivalent
from autograder.source.cells import is_written
from autograder.source.course import Course
from coursekit.judging.key import read_key
from coursekit.notebook.editions import EDITIONS, FULL, in_edition

every_assignment = pytest.mark.parametrize("assignment", ASSIGNMENTS)
LAB = "lab"
# Figures are still built from the answers' results. Rendering them, and the process for hints, only take time.
WITHOUT_PICTURES_OR_HINTS = """
import matplotlib.figure, coursekit.student.diagnosing
matplotlib.figure.Figure.savefig = coursekit.student.diagnosing.Diagnostician.warm_up = lambda *_, **__: None
"""


@pytest.fixture(params=EDITIONS)
def edition(request):
    return request.param


@pytest.fixture
def room(released, assignment, edition):
    return Classroom(released(edition), assignment, edition)


def key_of(room):
    return read_key(room.root / "assignments" / room.assignment / f"{room.assignment}.key")


def handout_of(room):
    with zipfile.ZipFile(room.root / "handouts" / f"{room.assignment}.zip") as handout:
        files = {name.partition("/")[2]: handout.read(name) for name in handout.namelist()}
    return {name: (gzip.decompress(data) if name.endswith(".key") else data).decode() for name, data in files.items()}


def code_points(room):
    return f"{sum(one.points for one in key_of(room).exercises.values() if not one.extra_credit):g}"


@every_assignment
def test_what_is_committed_is_what_release_makes(released_course, assignment):
    for path in [f"assignments/{assignment}/{assignment}.ipynb", f"solutions/{assignment}/{assignment}.ipynb"]:
        assert (ROOT / path).read_bytes() == (released_course / path).read_bytes(), "Run `course release`."
    key = f"assignments/{assignment}/{assignment}.key"
    assert holds_equivalent(ROOT / key, read_key(released_course / key)), "Run `course release`."


@every_assignment
def test_mistakes_are_caught_and_other_correct_answers_pass(room, assignment, caplog):
    answers = ROOT / "tests" / "answers" / f"{assignment}.py"
    findings = verify(Course(room.root), room.reference, 1, answers)
    assert [fault for finding in findings for fault in finding.faults] == []
    assert [one.exercise for one in findings if one.mistakes < 3 or one.alternatives < 2] == []
    assert "Object was never used" not in caplog.text


@every_assignment
def test_there_are_100_points_and_rubrics_of_items(room, edition):
    key = key_of(room)
    core, extra = (
        sum(one.points for one in key.exercises.values() if one.extra_credit == kind) for kind in (False, True)
    )
    written = sum(question.points for question in key.questions.values())
    assert [core, extra, key.trained_points, written] == (
        [100 - written, 0, 0, written] if edition == LAB else [65, 10, 15, 20]
    )
    assert all(rubric.items for rubric in room.reference.rubrics.values())
    assert all(
        {*one.joins} <= {*one.stand_ins} for one in room.reference.assignment.exercises if one.name in key.exercises
    )


@every_assignment
def test_no_points_are_typed_into_the_text(solution, assignment):
    text = "\n".join(cell.source for cell in solution(assignment).source if not is_written(cell))
    assert re.findall(r"\*\*\d+ points?\*\*|Exercise \d+|[Qq]uestion \d+", text) == []


@every_assignment
def test_the_solution_runs_and_its_zip_gets_every_point_for_code(quick_run, room, some_data, assignment, edition):
    desk = quick_run(assignment, edition)
    outputs = outputs_of(nbformat.read(desk / f"{assignment}.ipynb", 4))
    pictures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert len(pictures) >= (2 if edition == LAB else 8)
    markup = html.unescape("".join(output.get("data", {}).get("text/html", "") for output in outputs))
    assert all((alt := output.metadata["image/png"]["alt"]) and alt in markup for output in pictures)
    assert not [output for output in outputs if "waits for" in output.get("data", {}).get("text/plain", "")]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    shown = subprocess.check_output(["sh", "prepare_submission.sh", "ann"], cwd=desk, env=environment(), text=True)
    assert f"{code_points(room)}/{code_points(room)} points" + ", and 10/10 extra credit" * (edition != LAB) in shown
    assert "outside the stubs" not in shown
    if edition != LAB:
        assert "from a run with QUICK = True" in shown
        assert re.search(r"trained_result +about [\d.]+/15 points", shown)


@every_assignment
def test_a_second_run_loads_all_training_and_says_the_same(quick_run, some_data, assignment, tmp_path):
    def figures(notebook):
        printed = "".join(output.get("text", "") for output in outputs_of(notebook))
        return [line for line in printed.split("\n") if line and "\r" not in line]

    desk = shutil.copytree(quick_run(assignment), tmp_path / assignment)
    first = nbformat.read(desk / f"{assignment}.ipynb", 4)
    second = execute(first, desk, True, some_data)
    assert "%|" in text_shown(first) and "%|" not in text_shown(second)
    assert figures(second) == figures(first)


@every_assignment
def test_other_correct_answers_run_the_whole_notebook(released_course, some_data, assignment, tmp_path, pytestconfig):
    source = in_edition((ROOT / "tests" / "answers" / f"{assignment}.py").read_text(encoding="utf-8"), FULL)
    room, statements = Classroom(released_course, assignment), ast.parse(source).body
    labels = {
        name: [node for node in statements if getattr(node, "name", "").startswith(f"{name}__")]
        for name in room.reference.answers
    }
    shared = "".join(f"{ast.unparse(node)}\n" for node in statements if "__" not in getattr(node, "name", ""))
    zipfile.ZipFile(released_course / "handouts" / f"{assignment}.zip").extractall(tmp_path)
    for choice in range(max(map(len, labels.values())) if pytestconfig.getoption("every_answer") else 1):
        chosen = {name: nodes[choice] for name, nodes in labels.items() if choice < len(nodes)}
        answers = {name: shared + ast.unparse(node).replace(node.name, name) for name, node in chosen.items()}
        notebook = room.solved(**answers)
        notebook.cells.insert(0, nbformat.v4.new_code_cell(WITHOUT_PICTURES_OR_HINTS))
        text = text_shown(execute(notebook, tmp_path / assignment, True, some_data))
        assert "65/65 points, and 10/10" in text
        assert re.findall("waits for (?!your prediction).*|not measured", text) == []


@every_assignment
def test_no_code_cell_scrolls_sideways_in_a_laptops_window(room):
    cells = [cell for cell in room.blank.cells if cell.cell_type == "code"]
    assert any("\nQUICK = False" in "\n" + cell.source for cell in cells)
    assert [line for cell in cells for line in cell.source.splitlines() if len(line) > 100] == []


@every_assignment
def test_the_blank_notebook_runs_to_its_end(room, some_data, assignment, tmp_path):
    zipfile.ZipFile(room.root / "handouts" / f"{assignment}.zip").extractall(tmp_path)
    executed = execute(room.blank, tmp_path / assignment, False, some_data)
    text = text_shown(executed)
    assert f"Exercises: 0/{code_points(room)} points" in text
    assert "Traceback" not in text


def statements(text):
    """Without spacing or line breaks, so that a leak is found however it is wrapped."""
    return re.sub(r"\s+|\\n|[\"',\\]", "", text)


@every_assignment
def test_no_handout_holds_anything_secret(room, solution):
    contents = handout_of(room)
    assert not [name for name in contents if re.search(r"mistakes|trained\.py|autograder|seed|\.pyc", name)]
    searched = statements("\n".join(contents.values()))
    seed = (room.root / ".course" / "seed").read_text(encoding="utf-8")
    secrets = [seed, str(int(seed, 16)), "BEGINSOLUTION", "Rubric"]
    for reference in (solution(assignment, edition) for assignment in ASSIGNMENTS for edition in EDITIONS):
        for source in reference.answers.values():
            for region in re.findall(r"# BEGIN SOLUTION\n(.*?)# END SOLUTION", source, re.DOTALL):
                secrets += [region, max(region.splitlines(), key=len)]
        secrets += [line for cell in reference.cells if is_written(cell) for line in cell.source.splitlines()]
    assert [secret for secret in secrets if len(statements(secret)) > 50 and statements(secret) in searched] == []
    assert [secret for secret in secrets[:4] if secret in searched] == []


@every_assignment
def test_a_handout_asks_for_what_it_imports_and_no_other_framework(room, edition):
    contents, reference = handout_of(room), room.reference
    required = set(re.findall(r"^[\w-]+", contents["requirements.txt"], re.MULTILINE))
    own = {name: text for name, text in contents.items() if not name.startswith("coursekit/")}
    assert edition == FULL or not [name for name in own if re.search(r"(?i)tensor(flow|board)|\btf\.", own[name])]
    shipped = [(reference.folder / name).read_text(encoding="utf-8") for name in reference.assignment.ships]
    nodes = [
        node for text in [*shipped, *(cell.source for cell in reference.code)] for node in ast.walk(ast.parse(text))
    ]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    packages = {name.partition(".")[0].replace("sklearn", "scikit-learn") for name in imported}
    heavy = {"tensorflow", "torch", "scikit-learn", "nbgrader"}
    assert required & heavy == packages & heavy


@every_assignment
def test_the_machinery_names_no_assignment(assignment):
    sources = [path for package in ("autograder", "coursekit") for path in (ROOT / package).rglob("*.py")]
    assert [path for path in sources if assignment in path.read_text(encoding="utf-8")] == []
