"""Gradescope's exports of scores, in the course's totals."""

import pytest
from classroom import BLANK_QUESTIONS, ON_TIME, PENALISED, SAMPLE, STRICT

HEADER = "Name,SID,Email,Total Score,Max Points,Status,Submission ID,Submission Time,Lateness (H:M:S)"
PUNCTUAL, LATE = "2027-02-05 15:59:30 -0800", "2027-02-06 16:00:00 -0800"
METADATA = f"""---
submission_1:
  :submitters:
  - :name: Ann Lee
    :sid: 007
    :email: ann@example.edu
  :created_at: {PUNCTUAL.replace(" -0800", ".123456000 -08:00")}
  :results: !ruby/hash:ActiveSupport::HashWithIndifferentAccess
    score: 60.0
    extra_data:
      assignment: {SAMPLE}
      out_of: 80.0
      needs_a_person:
      - predict
"""


@pytest.fixture
def room(room):
    room.configure(STRICT)
    room.course("roster", room.write("class.csv", "id,name,email\n007,Ann Lee,ann@example.edu\n008,Bob Ray,\n"))
    return room


def scores(room, out_of, ann, bob=",{},Missing", *options):
    rows = f"{HEADER}\nAnn Lee,7,ann@example.edu,{ann}\nBob Ray,008,bob@example.edu,{bob}\n".replace("{}", str(out_of))
    return room.attempt("scores", SAMPLE, room.write("scores.csv", rows), *options)


def graded(points, time=PUNCTUAL):
    return f"{points},{{}},Graded,1,{time},00:00:00"


def test_the_maximum_tells_the_part_and_the_later_part_tells_the_time(room):
    assert "only a part" in scores(room, 80.0, graded(87.125), graded(40)).err
    assert room.totals() == {"007": "", "008": ""}
    scores(room, 20.0, graded(12.875, LATE))
    assert room.totals() == {"007": "60", "008": "40"}
    room.course("times", SAMPLE, "007", ON_TIME)
    room.course("scores", SAMPLE, "008", "5", "--part", "written")
    scores(room, 20.0, f"3,{{}},Ungraded,1,{LATE},0")
    assert room.totals() == {"007": "", "008": "45"}
    assert "--part" in scores(room, 50, graded(25)).err
    scores(room, 50, graded(25, LATE), graded(50), "--part", "all")
    assert room.totals() == {"007": "50", "008": "100"}
    room.course("scores", SAMPLE, "--undo")
    assert {row["status"] for row in room.exported().values()} == {"missing"}


def test_written_answers_from_gradescope_join_code_that_was_graded_here(room):
    room.grade(room.hand_in("007"), room.hand_in("008"))
    scores(room, 20, graded(15))
    assert room.totals() == {"007": "105", "008": ""}
    assert room.totals("--no-written") == {"007": "90", "008": "90"}
    assert "15 of your points come from Gradescope" in room.feedback("007")
    room.course("report", SAMPLE)


def test_what_the_autograder_left_to_a_person_is_withheld_until_its_score_changes(room):
    scores(room, 20, graded(10))
    assert "left predict to a person" in room.course("scores", SAMPLE, room.write("m.yml", METADATA)).err
    scores(room, 80, graded(60))
    assert room.totals()["007"] == ""
    scores(room, 80, graded(75))
    assert room.totals()["007"] == "85"
    for text, cause in [(METADATA.replace(SAMPLE, "other"), "scores of other"), ("a: [", "is not the"), ("", "is not")]:
        assert cause in room.attempt("scores", SAMPLE, room.write("m.yml", text)).err


def test_the_export_of_a_whole_course_and_a_stranger_in_it(room):
    titles = [f"{name}{more}" for name in ("Quiz", "HW 1") for more in ("", " - Max Points", " - Submission Time")]
    text = (
        f"Name;SID;Email;{';'.join(titles)}\nAnn Lee;007;;1;1;;99,5;110;{PUNCTUAL}\nBobby;;b@x.org;;1;;70;110;{LATE}\n"
    )
    file = room.write("all.csv", text, "utf-8-sig")
    assert "--column" in room.attempt("scores", SAMPLE, file).err
    assert "Not on the roster: gradescope:b@x.org" in room.course("scores", SAMPLE, file, "--column", "hw 1").err
    room.course("match", SAMPLE, "b@x.org", "008")
    assert room.totals() == {"007": "99.5", "008": "42"}


@pytest.mark.parametrize(
    ("row", "cause"), [(graded("A+"), "cannot be read as points"), (graded(1, "5/2/2027 10:00"), "either way")]
)
def test_a_cell_in_doubt_is_named(room, row, cause):
    assert cause in scores(room, 100, row).err
    assert room.totals() == {"007": "", "008": ""}


def test_the_export_of_submissions_is_graded_here_with_its_times_and_teams(room):
    metadata = METADATA.replace("  :created_at", "  - :name: Bob Ray\n    :email: bob@example.edu\n  :created_at")
    files = {f"submission_1/{name}": data for name, data in room.files(**BLANK_QUESTIONS).items()}
    files["submission_metadata.yml"] = metadata.replace("02-05 15", "02-07 15").encode()
    export = room.download({f"assignment_5_export/{name}": data for name, data in files.items()})
    assert "Skipped" not in room.course("grade", SAMPLE, export).err
    assert room.totals() == {"007": PENALISED, "008": PENALISED}
