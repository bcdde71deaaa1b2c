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

every_assignment = pytest.mark.parametrize("assignment", ASSIGNMENTS)


@every_assignment
def test_what_is_committed_is_what_release_makes(released_course, assignment):
    for path in [f"assignments/{assignment}/{assignment}.ipynb", f"solutions/{assignment}/{assignment}.ipynb"]:
        assert (ROOT / path).read_bytes() == (released_course / path).read_bytes(), "Run `course release`."
    key = f"assignments/{assignment}/{assignment}.key"
    assert holds_equivalent(ROOT / key, read_key(released_course / key)), "Run `course release`."


@every_assignment
def test_mistakes_are_caught_and_other_correct_answers_pass(released_course, assignment, caplog):
    findings = verify(
        Course(released_course),
        Classroom(released_course, assignment).reference,
        3,
        ROOT / "tests" / "answers" / f"{assignment}.py",
    )
    assert [fault for finding in findings for fault in finding.faults] == []
    assert [one.exercise for one in findings if one.mistakes < 3 or one.alternatives < 2] == []
    assert "Object was never used" not in caplog.text


@every_assignment
def test_there_are_100_points_and_10_extra(assignment):
    key = read_key(ROOT / "assignments" / assignment / f"{assignment}.key")
    code = [sum(one.points for one in key.exercises.values() if one.extra_credit == extra) for extra in (False, True)]
    assert [*code, key.trained_points, sum(question.points for question in key.questions.values())] == [65, 10, 15, 20]


@every_assignment
def test_the_solution_runs_and_its_zip_gets_every_point_for_code(quick_run, released_course, some_data, assignment):
    desk = quick_run(assignment)
    outputs = outputs_of(nbformat.read(desk / f"{assignment}.ipynb", 4))
    pictures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert len(pictures) >= 8
    markup = html.unescape("".join(output.get("data", {}).get("text/html", "") for output in outputs))
    assert all((alt := output.metadata["image/png"]["alt"]) and alt in markup for output in pictures)
    assert not [output for output in outputs if "waits for" in output.get("data", {}).get("text/plain", "")]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    shown = subprocess.check_output(["sh", "prepare_submission.sh", "ann"], cwd=desk, env=environment(), text=True)
    assert "65/65 points, and 10/10 extra credit" in shown
    assert "from a run with QUICK = True" in shown
    assert re.search(r"trained_result +about [\d.]+/15 points", shown)
    assert "outside the stubs" not in shown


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
def test_every_correct_answer_runs_the_whole_notebook(released_course, some_data, assignment, tmp_path):
    source = (ROOT / "tests" / "answers" / f"{assignment}.py").read_text(encoding="utf-8")
    room, statements = Classroom(released_course, assignment), ast.parse(source).body
    labels = {
        name: [node for node in statements if getattr(node, "name", "").startswith(f"{name}__")]
        for name in room.reference.answers
    }
    shared = "".join(f"{ast.unparse(node)}\n" for node in statements if "__" not in getattr(node, "name", ""))
    zipfile.ZipFile(released_course / "handouts" / f"{assignment}.zip").extractall(tmp_path)
    for choice in range(max(map(len, labels.values()))):
        chosen = {name: nodes[choice] for name, nodes in labels.items() if choice < len(nodes)}
        answers = {name: shared + ast.unparse(node).replace(node.name, name) for name, node in chosen.items()}
        text = text_shown(execute(room.solved(**answers), tmp_path / assignment, True, some_data))
        assert ("65/65 points, and 10/10" in text, "waits for" in text, "not measured" in text) == (True, False, False)


@every_assignment
def test_no_code_cell_scrolls_sideways_in_a_laptops_window(released_course, assignment):
    cells = [cell for cell in Classroom(released_course, assignment).blank.cells if cell.cell_type == "code"]
    assert any("\nQUICK = False" in "\n" + cell.source for cell in cells)
    assert [line for cell in cells for line in cell.source.splitlines() if len(line) > 100] == []


@every_assignment
def test_the_blank_notebook_runs_to_its_end(released_course, some_data, assignment, tmp_path):
    zipfile.ZipFile(released_course / "handouts" / f"{assignment}.zip").extractall(tmp_path)
    executed = execute(Classroom(released_course, assignment).blank, tmp_path / assignment, False, some_data)
    text = text_shown(executed)
    assert "Exercises: 0/65 points" in text
    assert "Traceback" not in text


def statements(text):
    """Without spacing or line breaks, so that a leak is found however it is wrapped."""
    return re.sub(r"\s+|\\n|[\"',\\]", "", text)


@every_assignment
def test_no_handout_holds_anything_secret(released_course, solution, assignment):
    with zipfile.ZipFile(released_course / "handouts" / f"{assignment}.zip") as handout:
        contents = {name: handout.read(name) for name in handout.namelist()}
    assert not [name for name in contents if re.search(r"mistakes|trained\.py|autograder|seed|\.pyc", name)]
    text = b"\n".join(gzip.decompress(data) if name.endswith(".key") else data for name, data in contents.items())
    searched = statements(text.decode())
    seed = (released_course / ".course" / "seed").read_text(encoding="utf-8")
    secrets = [seed, str(int(seed, 16)), "BEGINSOLUTION", "Rubric"]
    for reference in map(solution, ASSIGNMENTS):
        for source in reference.answers.values():
            for region in re.findall(r"# BEGIN SOLUTION\n(.*?)# END SOLUTION", source, re.DOTALL):
                secrets += [region, max(region.splitlines(), key=len)]
        secrets += [line for cell in reference.notebook.cells if is_written(cell) for line in cell.source.splitlines()]
    assert [secret for secret in secrets if len(statements(secret)) > 50 and statements(secret) in searched] == []
    assert [secret for secret in secrets[:4] if secret in searched] == []


@every_assignment
def test_a_handout_asks_for_what_it_imports_and_no_other_framework(released_course, solution, assignment):
    with zipfile.ZipFile(released_course / "handouts" / f"{assignment}.zip") as handout:
        required = set(re.findall(r"^[\w-]+", handout.read(f"{assignment}/requirements.txt").decode(), re.MULTILINE))
    reference = solution(assignment)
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
