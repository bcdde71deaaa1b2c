"""What the desk stores, and what it refuses."""

import html
import json
import re

import pytest
from bs4 import BeautifulSoup
from classroom import SAMPLE
from filelock import FileLock
from msgspec.structs import replace

from autograder.desk.handing_out import next_answer
from autograder.grading.rubrics import edited_rubrics
from autograder.source.course import Course
from autograder.store.database import open_store


def scores(room, item="why_outliers"):
    return {student: row[item] for student, row in room.exported().items() if row[item]}


def words(page):
    return " ".join(BeautifulSoup(page, "html.parser").body.get_text(" ").split())


def test_a_mark_reaches_the_export_nbgrader_and_the_student_in_their_own_words(room, marker):
    marker().mark("ann", 1, 3, adjustment=-0.5, comment="See *section 2*.")
    with room.gradebook() as book:
        assert book.find_grade("why_outliers", SAMPLE, SAMPLE, "ann").score == 7.5
    assert scores(room) == {"ann": "7.5", "ed": "0"}
    page = words(room.feedback("ann"))
    told = "+6 The shape of the loss. 0 of 4 What follows for large errors. +2 A remedy. -0.5 Adjusted by your TA."
    assert f"{told} Your TA: See section 2" in page
    everything = page + next(room.root.glob("autograded/ann/*/*")).read_text(encoding="utf-8")
    assert not re.search("Names the square|Squaring lets|outweighs|Kim", everything)


def test_an_edit_of_an_item_reaches_everyone_who_has_it(room, marker):
    kim, lou = marker(), marker("Lou")
    kim.mark("ann", 1, 2), kim.mark("bob", 2), kim.mark("cy", 1)
    seen = kim.rubric[1]
    assert lou.edit(2, points=3, for_student="Large errors.").status_code == 200
    assert scores(room) == {"ann": "9", "bob": "3", "cy": "6", "ed": "0"}
    assert "+3 Large errors." in words(room.feedback("bob"))
    with room.gradebook() as book:
        assert book.find_grade("why_outliers", SAMPLE, SAMPLE, "bob").score == 3
    stale = kim.post("rubric", edit=seen | {"points": 1})
    assert (stale.status_code, "Lou" in stale.json["error"]) == (409, True)
    assert lou.edit(2, removed=True).status_code == 422
    assert lou.edit(3, removed=True).status_code == 200
    assert kim.edit(0, points=-1, for_marker="Rambles.", for_student="Be brief.").status_code == 200
    kim.mark("di", 3)
    assert (scores(room)["di"], "Be brief." in room.feedback("di"), "Be brief." in room.feedback("ann")) == (
        "0",
        True,
        False,
    )
    with open_store(room.root, writing=False) as store:
        (rubric,) = edited_rubrics(Course(room.root), store, SAMPLE).values()
    assert [(one.points, one.for_student) for one in rubric.items] == [
        (6, "The shape of the loss."),
        (3, "Large errors."),
        (-1, "Be brief."),
    ]


def test_marks_follow_the_rubric_and_the_points_in_the_solution(room, marker):
    kim = marker()
    kim.mark("ann", 1, adjustment=1), kim.mark("bob", 3)
    kim.edit(2, for_marker="Kim's words.")
    room.edit(f"{SAMPLE}.py", '"points": 12', '"points": 24')
    room.edit(f"{SAMPLE}.py", "6 points: Names the square.", "12 points: Names the square of the error.")
    room.edit(f"{SAMPLE}.py", "4 points", "8 points")
    room.edit(
        f"{SAMPLE}.py",
        "2 points: Proposes the absolute error.\n#   For the student: A remedy.",
        "4 points: Draws it.\n#   For the student: Show it.",
    )
    room.grade()
    assert scores(room) == {"ann": "14", "bob": "4", "ed": "0"}
    # Bob's item has left the solution. It stays for him, and is not mistaken for the new one.
    assert [(one["points"], one["for_marker"], one["used"]) for one in kim.rubric] == [
        (12, "Names the square of the error.", 1),
        (8, "Kim's words.", 0),
        (4, "Proposes the absolute error.", 1),
        (4, "Draws it.", 0),
    ]


@pytest.mark.parametrize(
    "mark",
    [
        {"adjustment": 12.5},
        {"adjustment": -1},
        {"ticked": ["nothing"]},
        {"adjustment": "9"},
        {"adjustment": float("nan")},
    ],
)
def test_what_is_no_mark_is_refused(room, marker, mark):
    kim = marker()
    assert kim.save(kim.open("ann"), comment="Lost with it.", **mark).status_code == 422
    assert (scores(room), kim.open("ann")["answer"]["comment"]) == ({"ed": "0"}, "")


def test_a_mark_stays_in_range_and_prose_takes_any_score(room, marker):
    marker().mark("ann", 1, 2, 3, adjustment=5), marker(item="why_bias").mark("ann", adjustment=2.25)
    assert (scores(room)["ann"], scores(room, "why_bias")) == ("12", {"ann": "2.25"})


def test_a_stale_save_is_refused_and_a_repeated_one_is_not(room, marker):
    kim, lou = marker(), marker("Lou")
    seen = kim.open("ann")
    assert lou.open("ann")["also_open"] == "Kim"
    assert [lou.save(seen, 1).status_code for _ in range(2)] == [200, 200]
    reply = kim.save(seen, 2)
    assert (reply.status_code, "Lou" in reply.json["error"], scores(room)["ann"]) == (409, True, "6")
    seen = kim.open("ann")
    room.mark("ann", "Through nbgrader.", why_outliers=3)
    assert (kim.save(seen, 2).status_code, scores(room)["ann"]) == (409, "3")
    history = kim.open("ann")["answer"]["history"]
    assert [(step["who"], step["words"], step["comment"]) for step in history] == [
        ("nbgrader", "3", "Through nbgrader."),
        ("Lou", "6 (#1)", ""),
    ]


def test_each_marker_is_handed_another_answer_and_like_ones_come_together(marker):
    markers = [marker(who) for who in ("Kim", "Lou", "Max", "Noa", "Oz")]
    handed = [one.call("open", move="unmarked") for one in markers]
    assert len({reply["answer"]["key"] for reply in handed[:4]}) == 4
    assert ("answer" in handed[4], handed[4]["held"]) == (False, ["Kim", "Lou", "Max", "Noa"])
    markers[1].call("leave")
    assert markers[4].call("open", move="unmarked")["answer"]["key"] == handed[1]["answer"]["key"]
    opened = {student: markers[0].open(student) for student in ("ann", "cy", "bob", "di", "ed")}
    ann, cy, bob, di, ed = (reply["place"] for reply in opened.values())
    assert (abs(ann - cy), abs(bob - di), ed) == (1, 1, 5)
    assert [student for student, reply in opened.items() if "Nearly the same" in reply["html"]] == ["ann", "cy"]
    assert "Ann Lee" not in json.dumps([opened["ann"], markers[0].call("listing")])
    assert "Ann Lee" in markers[0].call("listing", names=True)["html"]


def test_a_second_marker_starts_far_from_the_first():
    order = list("abcdefghi")
    assert next_answer(order, order, [], "") == "a"
    assert next_answer(order, order, ["a"], "") == "f"
    assert next_answer(order, order[1:], ["f"], "a") == "b"
    assert next_answer(order, ["f"], ["f"], "e") is None


def test_what_does_not_count_is_not_in_the_queue(room, marker):
    kim = marker()
    seen = kim.open("bob")
    room.course("override", SAMPLE, "ann", "why_outliers", "excused", "--reason", "Ill.")
    room.course("discard", SAMPLE, "bob")
    assert (kim.save(seen, 1).status_code, kim.open("ann"), kim.call("watch")["question"]["left"]) == (409, None, 2)
    room.configure(f'[void]\n{SAMPLE} = ["why_outliers"]')
    assert "why_outliers" not in kim.page()


def test_the_overview_shows_a_harsh_marker(marker):
    marker().mark("ann", 1, 2), marker().mark("cy", 1, 2, 3), marker("Lou").mark("bob", 3)
    assert "why_outliers has an unsaved change 4 of 5 8 / 12 11 (+9.0) 2 marked 2 (-9.0) 1 marked" in words(
        marker().page()
    )


def test_marking_goes_on_in_the_middle_of_a_regrade(room, marker):
    with open_store(room.root) as store:  # As `course grade` leaves it after its first student.
        conditions = store.outlines.get(SAMPLE)
        store.outlines.put(SAMPLE, "", replace(conditions, conditions="new"))
    with FileLock(room.root / "gradebook.db.lock"):
        marker().mark("ann", 1)
    room.grade()
    assert scores(room)["ann"] == "6"


def test_one_comment_or_override_goes_to_a_group_or_to_nobody(room, marker):
    kim = marker(item="predict")

    def groups():
        page = BeautifulSoup(kim.page(a=SAMPLE, item="predict"), "html.parser")
        return {
            form.h2.text: [json.loads(html.unescape(box["data-save"])) for box in form.select("[data-save]")]
            for form in page.select(".group")
        }

    def give(members, **values):
        return kim.post("save", saves=[{"key": one["key"], "version": one["version"]} | values for one in members])

    before, override = groups(), {"marked": True, "adjustment": 15, "reason": "The handout misled you."}
    assert [len(members) for members in before.values()] == [2, 1]
    assert give(before["bias left out"], mark=override | {"reason": " "}).status_code == 422
    room.course("override", SAMPLE, "bob", "predict", "1", "--reason", "First.")
    marks = scores(room, "predict")
    for members in (before["bias left out"], before["bias left out"][::-1]):
        assert (give(members, mark=override).status_code, scores(room, "predict")) == (409, marks)
    before = groups()["bias left out"]
    saved = give(before, mark=override, comment="Where is $b$?").json["answers"]
    assert scores(room, "predict") == marks | {"ann": "15", "bob": "15"}
    assert all(re.search("The handout misled you.*Where is", words(room.feedback(one))) for one in ("ann", "bob"))
    kim.call("save", saves=[one | {"version": now["version"]} for one, now in zip(before, saved, strict=True)])
    assert (scores(room, "predict"), "Where is" in room.feedback("ann")) == (marks, False)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"X-Desk-Token": "wrong é"}, 403),
        ({"X-Desk-Token": ""}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),  # A tunnel.
        ({"Host": "hub.example", "Origin": "https://hub.example", "X-Forwarded-Proto": "https"}, 200),
        ({"Origin": "https://hub.example", "X-Forwarded-Host": "hub.example"}, 200),
        ({"Origin": "http://localhost:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
    ],
)
def test_only_its_own_pages_with_the_token_are_answered(marker, headers, status):
    kim, call = marker(), {"a": SAMPLE, "item": "why_bias", "who": "Kim"}
    assert (
        kim.client.post("/api/watch", json=call, headers={"X-Desk-Token": kim.desk.token} | headers).status_code
        == status
    )
    assert kim.client.get("/").status_code == 403


def test_a_lost_marking_copy_is_named_and_stops_nobody(room, marker):
    for path in room.root.glob(".course/marking/*/*"):
        path.write_text("{", encoding="utf-8")
    assert "missing or damaged" in marker().call("open", move="unmarked")["html"]
    room.grade("--force")
    assert "squares each residual" in marker().open("ann")["html"]
