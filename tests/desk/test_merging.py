"""Marks that were given in a copy of the course folder."""

import shutil

import pytest
from classroom import SAMPLE, Classroom


@pytest.fixture
def copy(room, tmp_path):
    return Classroom(shutil.copytree(room.root, tmp_path / "laptop" / "course"))


def scores(room):
    return {student: row["why_outliers"] for student, row in room.exported().items() if row["why_outliers"]}


def test_marks_come_back_and_a_conflict_goes_to_a_person(room, copy, marker):
    kim, lou = marker(), marker("Lou", at=copy)
    kim.mark("ann", 1), kim.mark("cy", 1, 2)
    lou.edit(0, points=1, for_marker="A picture.", for_student="Good picture.")
    lou.mark("ann", 2), lou.mark("bob", 3, 4, comment="From the train."), lou.mark("cy", 1, 2)
    copy.mark("di", why_outliers=5)
    untouched = (copy.root / "gradebook.db").read_bytes()
    reply = room.course("merge", copy.root)
    assert "ann why_outliers: here 6 (items 1) by Kim, in the copy 4 (items 2) by Lou" in reply.err
    assert ("3 answers, and 1 rubric items" in reply.out, reply.err.count(" why_outliers")) == (True, 1)
    assert scores(room) == {"bob": "3", "cy": "10", "di": "5", "ed": "0"}
    assert all(text in room.feedback("bob") for text in ("Good picture.", "From the train."))
    assert "Lou" not in room.feedback("ann")
    assert (copy.root / "gradebook.db").read_bytes() == untouched
    assert "Two copies disagree" in kim.call("open", key=kim.open("ann")["answer"]["key"])["answer"]["note"]
    kim.mark("ann", 1, 2)
    lou.mark("bob", 3)
    again = room.course("merge", copy.root / "gradebook.db", SAMPLE)
    assert (again.err, "1 answers, and 0 rubric" in again.out) == ("", True)
    assert copy.course("merge", room.root).err == ""
    assert scores(room) == scores(copy) == {"ann": "10", "bob": "2", "cy": "10", "di": "5", "ed": "0"}


def test_comments_and_rubric_items_conflict_too(room, copy, marker):
    kim, lou = marker(), marker("Lou", at=copy)
    kim.mark("ann", 1, comment="One."), lou.mark("ann", 1, comment="Two."), lou.mark("bob", 2, 3)
    kim.edit(2, points=3), lou.edit(2, points=1), lou.edit(3, points=1.5)
    told = room.course("merge", copy.root).err
    assert all(text in told for text in ('"One." by Kim', '"Two." by Lou', "here 3 for", "Lou made it 1 for"))
    assert (scores(room), "Lou made it 1" in kim.rubric[1]["dispute"]) == ({"bob": "4.5", "ed": "0"}, True)
    assert room.course("merge", copy.root).err == ""


def test_a_mark_is_for_the_answer_that_its_marker_read(room, copy, marker):
    copy.grade(copy.hand_in("eve"))
    lou = marker("Lou", at=copy)
    lou.mark("ann", 1), lou.mark("di", 1), lou.mark("eve", 1)
    same = "The learning rate is too high, so gradient descent jumps."
    room.grade(room.hand_in("ann", why_outliers="Rewritten."), room.hand_in("di", why_outliers=same, why_bias="New."))
    marker().mark("di", 2)
    told = room.course("merge", copy.root).err
    assert ("di why_outliers: here 4" in told, "eve.zip" in told, scores(room)) == (True, True, {"ed": "0"})
    room.grade(copy.inbox / "eve.zip"), room.course("merge", copy.root)
    assert scores(room) == {"ed": "0", "eve": "6"}


def test_only_another_course_folder_is_merged(room):
    for path in (room.root, room.root.parent, room.root / "absent"):
        assert "is not a copy of this course" in room.attempt("merge", path).err
