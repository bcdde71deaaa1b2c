"""Nobody is marked on what their handout lacked, and deleting cells gains nothing."""

import pytest
from classroom import BLANK_QUESTIONS, SAMPLE, add_items

from autograder.rehearsal.generated_class import without_metadata

SCALED = str(round(80 * 125 / 100 + 10))  # The extra credit stays as it is.


def without(notebook, *words):
    notebook.cells = [cell for cell in notebook.cells if not any(word in cell.source + cell.id for word in words)]
    return notebook


@pytest.mark.parametrize("released", [True, False])
def test_an_older_handout_is_scaled(room, released):
    room.grade(room.hand_in("early", **BLANK_QUESTIONS))
    room.hand_in("colab", without_metadata(room.solved(**BLANK_QUESTIONS)))
    room.hand_in(
        "namesake", **BLANK_QUESTIONS, model_error=f"{room.reference.answers['model_error']}\ndef residuals(): 1"
    )
    tidy = room.solved(**BLANK_QUESTIONS)
    tidy.cells.remove(next(cell for cell in tidy.cells if "google.colab" in cell.source))
    room.hand_in("tidy", tidy)
    add_items(room)
    if released:
        room.course("release")
    room.grade(room.inbox)
    for student, row in room.exported().items():
        assert [row[name] for name in ("residuals", "why_mean", "total", "out_of")] == ["", "", SCALED, "125"], student
        assert row["status"] == ("repaired" if student == "colab" else "graded")
    assert room.totals("--no-written")["early"] == "110"
    assert "not in your handout" in room.feedback("early")


def test_deleting_the_new_cells_gains_nothing(room):
    old = room.solved(**BLANK_QUESTIONS)
    add_items(room)
    room.course("release")
    new_cells = ("residuals", "why_mean", "Question 3")
    blank = BLANK_QUESTIONS | {"why_mean": ""}
    room.hand_in("whole", **blank)
    room.hand_in("deleter", without_metadata(without(room.solved(**blank), *new_cells)))
    room.hand_in("thorough", without(room.solved(**blank), *new_cells, "# Handout"))
    mixed = without(room.solved(**blank), *new_cells)
    mixed.cells += [cell for cell in old.cells if "# Handout" in cell.source]
    room.hand_in("mixed", mixed)
    reply = room.course("grade", SAMPLE, room.inbox)
    found = {student: (row["residuals"], row["total"]) for student, row in room.exported().items()}
    assert found == {"whole": ("20", "110"), "deleter": ("0", ""), "thorough": ("", ""), "mixed": ("", "")}
    assert "thorough residuals: It is unclear" in reply.err
    for student, points in [("thorough", "excused"), ("mixed", "0")]:
        for item in ("residuals", "why_mean"):
            room.course("override", SAMPLE, student, item, points, "--reason", "Asked them.")
    assert [room.totals()[student] for student in ("thorough", "mixed")] == [SCALED, "90"]


def test_going_back_to_the_older_handout_goes_to_a_person(room):
    old = room.solved(**BLANK_QUESTIONS)
    add_items(room)
    room.course("release")
    room.grade(room.hand_in("ann", room.blank))
    room.grade(room.hand_in("ann", old))
    assert room.totals() == {"ann": ""}


def test_a_handout_that_the_course_has_no_record_of_goes_to_a_person(room):
    notebook = without(room.solved(**BLANK_QUESTIONS), "absolute_error")
    for cell in notebook.cells:
        cell.source = cell.source.replace("# Handout ", "# Handout 0")
    assert room.grade(room.hand_in("ann", notebook))["ann"]["absolute_error"]["score"] is None
    assert room.totals() == {"ann": ""}
