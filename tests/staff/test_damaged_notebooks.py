"""Notebooks as students really hand them in. Each gets the marks of the clean file."""

import json

import nbformat
import pytest
from classroom import FULL, SAMPLE, Classroom, scores
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from autograder.rehearsal.generated_class import without_metadata, write_zip

ANSWERS = {"why_outliers": "Because of the square.\n\nIt grows fast.", "why_bias": "Pinned to the origin."}


def at(notebook, name):
    return next(place for place, cell in enumerate(notebook.cells) if cell.get("id") == name)


def saved_by_colab(notebook):
    notebook.nbformat_minor = 0
    notebook.metadata = {"colab": {}, "widgets": {"application/vnd.jupyter.widget-state+json": {"abc": {}}}}
    widget = {"output_type": "display_data", "data": {"application/vnd.jupyter.widget-view+json": {"model_id": "abc"}}}
    notebook.cells.insert(1, new_code_cell("from google.colab import drive\ndrive.mount('/content/drive')"))
    notebook.cells[1].outputs = [widget]
    for number, cell in enumerate(without_metadata(notebook).cells):
        cell.metadata, cell.source = {"id": f"x{number}"}, cell.source.splitlines(keepends=True)


def saved_on_windows(notebook):
    for cell in notebook.cells:
        cell.source = cell.source.replace("\n", "\r\n")
    return json.dumps(notebook).encode("utf-8-sig")


def duplicated(notebook):
    for name in ("predict", "why_bias", "check_predict"):
        notebook.cells.insert(at(notebook, name), notebook.cells[at(notebook, name)])


def only_answers_left(notebook):
    notebook.cells = [cell for cell in notebook.cells if cell.metadata.get("nbgrader", {}).get("solution")]


def reversed_order(notebook):
    notebook.cells.reverse()


def split(notebook):
    for name, mark, make in [("predict", "    return", new_code_cell), ("why_outliers", "It grows", new_markdown_cell)]:
        cell = notebook.cells[at(notebook, name)]
        cell.source, _, rest = cell.source.partition(mark)
        notebook.cells.insert(at(notebook, name) + 1, make(mark + rest))


def split_and_stripped(notebook):
    split(notebook)
    without_metadata(notebook)


def retyped(notebook):
    notebook.cells[at(notebook, "predict")].cell_type = "markdown"
    notebook.cells[at(notebook, "why_bias")].cell_type = "code"


def typed_into_the_question(notebook):
    notebook.cells[at(notebook, "why_bias") - 1].source += "\n\n" + notebook.cells.pop(at(notebook, "why_bias")).source


def typed_above_the_question(notebook):
    question = notebook.cells[at(notebook, "why_bias") - 1]
    question.source = notebook.cells.pop(at(notebook, "why_bias")).source + "\n\n" + question.source


def huge_output(notebook):
    notebook.cells[at(notebook, "predict")].outputs = [new_output("stream", text="loss 0.1\n" * 3_000_000)]


def nonsense_metadata(notebook):
    for cell in notebook.cells:
        cell.metadata, cell.outputs = {"nbgrader": ["x"]}, 7
    notebook.cells += [None, {"cell_type": "code"}, {"source": 5}]


DAMAGE = [
    *(saved_by_colab, saved_on_windows, without_metadata, duplicated, only_answers_left, reversed_order, split),
    *(split_and_stripped, retyped, typed_into_the_question, typed_above_the_question, huge_output, nonsense_metadata),
]


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    room = Classroom.with_sample(tmp_path_factory.mktemp("damage") / "course")
    for damage in DAMAGE:
        notebook = room.solved(**ANSWERS)
        room.hand_in(damage.__name__, damage(notebook) or notebook)
    litter = {
        f"__MACOSX/hw/._{SAMPLE}.ipynb": b"\0",
        "hw/.DS_Store": b"\0",
        "hw/.ipynb_checkpoints/a.ipynb": room.blank,
    }
    nested = {f"hw/AB_{name}": content for name, content in room.files(**ANSWERS).items()}
    write_zip(room.inbox / "nested.zip", {f"hw/{SAMPLE}.ipynb": room.blank} | nested | litter)
    write_zip(room.inbox / "zipped_twice.zip", {"inner.zip": room.zipped(**ANSWERS)})
    return room, room.grade(room.inbox)


@pytest.mark.parametrize("student", [*(damage.__name__ for damage in DAMAGE), "nested", "zipped_twice"])
def test_gets_the_marks_and_answers_of_the_clean_file(graded, student):
    room, marks = graded
    assert scores(marks[student]) == FULL
    assert scores(marks[student], ANSWERS) == dict.fromkeys(ANSWERS)
    path = room.root / "autograded" / student / SAMPLE / f"{SAMPLE}.ipynb"
    copy = nbformat.read(path, 4)
    nbformat.validate(copy)
    assert {name: copy.cells[at(copy, name)].source for name in ANSWERS} == ANSWERS
    assert path.stat().st_size < 50_000


def test_the_ta_is_told_of_repairs(graded):
    room, _ = graded
    rows = room.exported()
    assert (rows["duplicated"]["status"], rows["saved_on_windows"]["status"]) == ("repaired", "graded")
    assert "`predict` is defined 2 times" in rows["duplicated"]["notes"]
    assert "Pinned to the origin." in room.feedback("saved_by_colab")


def test_an_answer_typed_elsewhere_is_no_zero(room):
    notebook = room.blank
    notebook.cells.append(new_markdown_cell("My answers: the square, and the origin."))
    room.hand_in("elsewhere", notebook), room.hand_in("untouched", room.blank)
    marks = room.grade(room.inbox)
    assert [marks[student]["why_bias"]["score"] for student in ("elsewhere", "untouched")] == [None, 0]
    assert "My answers" in (room.root / "autograded/elsewhere" / SAMPLE / f"{SAMPLE}.ipynb").read_text(encoding="utf-8")
