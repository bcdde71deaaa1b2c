"""A time, and what is known of lateness, stays with its attempt."""

import json
import shutil

import pytest
from classroom import BLANK_QUESTIONS, ON_TIME, PENALISED, RIGHT, ROOT, SAMPLE, STRICT, TWO_DAYS_LATE

ANN, FOLDER = "ann@example.edu", "Ann Lee_11_assignsubmission_file"
OTHER_WAY = {"predict": "def predict(x, w, b): return b + x @ w"}


@pytest.fixture
def room(room):
    room.configure(STRICT)
    return room


def from_moodle(room, **answers):
    room.grade(room.download({f"{FOLDER}/x.zip": room.unwritten(**answers)}, "DL-Line-5.zip"))


def import_time(room, time):
    room.course("roster", room.worksheet({11: ("Ann Lee", time)}))


@pytest.mark.parametrize("worksheet_first", [True, False])
def test_a_late_student_who_hands_in_again_is_withheld_until_the_worksheet_says_when(room, worksheet_first):
    for step in [lambda: from_moodle(room), lambda: import_time(room, TWO_DAYS_LATE)][:: -1 if worksheet_first else 1]:
        step()
    assert room.totals() == {ANN: PENALISED}
    from_moodle(room, **OTHER_WAY)
    assert room.totals() == {ANN: ""}
    room.course("export", SAMPLE, "--format", "moodle", "--into", room.root.parent / "sheet.csv")
    assert room.totals() == {ANN: ""}
    import_time(room, "2027-02-08 20:00")
    assert room.totals() == {ANN: "36"}
    room.course("discard", SAMPLE, ANN)
    assert room.totals() == {ANN: PENALISED}


def test_a_worksheet_that_is_ahead_of_the_download_waits_for_it(room):
    from_moodle(room)
    import_time(room, ON_TIME)
    import_time(room, TWO_DAYS_LATE)
    assert "later hand-in than was graded" in room.course("status", SAMPLE).err
    assert room.totals() == {ANN: ""}
    from_moodle(room, **OTHER_WAY)
    import_time(room, ON_TIME)  # An old worksheet changes nothing.
    assert room.totals() == {ANN: PENALISED}
    room.course("discard", SAMPLE, ANN)
    import_time(room, TWO_DAYS_LATE)
    assert room.totals() == {ANN: RIGHT}


def test_the_same_files_handed_in_again_take_the_later_time(room):
    from_moodle(room)
    import_time(room, ON_TIME)
    import_time(room, TWO_DAYS_LATE)
    from_moodle(room)
    assert room.totals() == {ANN: PENALISED}


def test_a_worksheets_time_reaches_a_group_that_was_matched_by_hand(room):
    room.grade(room.download({"Team A_11_assignsubmission_file/x.zip": room.unwritten()}))
    import_time(room, TWO_DAYS_LATE)
    room.course("match", SAMPLE, "moodle:11", ANN)
    assert room.totals() == {ANN: ""}
    room.course("times", SAMPLE, room.root.parent / "sheet.csv")
    assert room.totals() == {ANN: PENALISED}


@pytest.mark.parametrize("timed_as", ["typo", "ann"])
def test_a_time_follows_its_attempt_from_one_student_to_another(room, timed_as):
    room.course("roster", room.write("class.csv", "id,name\nann,Ann\nbob,Bob\n"))
    room.grade(room.hand_in("typo", **BLANK_QUESTIONS))
    for sender, student in [("typo", "ann"), ("ann", "bob")]:
        if sender == timed_as:
            room.course("times", SAMPLE, sender, TWO_DAYS_LATE)
        room.course("match", SAMPLE, "typo", student)
        room.course("feedback", SAMPLE)
    assert [path.name for path in room.root.glob("feedback/*")] == ["bob"]
    room.grade(room.hand_in("ann", **BLANK_QUESTIONS))
    assert room.totals() == {"ann": RIGHT, "bob": PENALISED}


def test_canvas_says_late_and_one_command_settles_all(room):
    names = ["ann_LATE_101_9001_x.zip", "bob_102_9002_x.zip", "cy_LATE_103_9003_x.zip", "di_LATE_104_9004_x.zip"]
    reply = room.course("grade", SAMPLE, room.download(dict.fromkeys(names, room.unwritten())))
    assert f"course times {SAMPLE} --withheld" in reply.err
    assert room.totals() == {"101": "", "102": RIGHT, "103": "", "104": ""}
    assert "final mark waits" in room.feedback("101")
    room.course("times", SAMPLE, "104", "on-time")
    room.course("times", SAMPLE, "--withheld", TWO_DAYS_LATE)
    assert room.totals() == {"101": PENALISED, "102": RIGHT, "103": PENALISED, "104": RIGHT}


def test_a_mailed_file_after_a_late_upload_is_withheld(room):
    room.course("roster", room.write("g.csv", "Student,ID,SIS User ID,Section\nAnn,101,ann,A\n"))
    room.grade(room.download({"ann_LATE_101_9001_x.zip": b"cut off"}), room.hand_in("bob"))
    room.grade(room.hand_in("ann", **BLANK_QUESTIONS))
    assert room.totals()["ann"] == ""


def test_a_time_given_before_the_work_is_the_first_attempts_alone(room):
    room.course("roster", room.write("class.csv", "id\nann\n"))
    room.course("times", SAMPLE, "ann", TWO_DAYS_LATE)
    room.grade(room.hand_in("ann", **BLANK_QUESTIONS))
    assert room.totals() == {"ann": PENALISED}
    room.grade(room.hand_in("ann", **BLANK_QUESTIONS, **OTHER_WAY))
    assert room.totals() == {"ann": ""}


def test_a_time_that_cannot_be_read_withholds_that_mark_alone(room):
    room.grade(*(room.hand_in(student, **BLANK_QUESTIONS) for student in ("ann", "bob")))
    reply = room.attempt("times", SAMPLE, room.write("t.csv", f"id,time\nann,yesterday\nbob,{TWO_DAYS_LATE}\n"))
    assert (reply.code, "'yesterday'" in reply.err) == (1, True)
    (folder := room.root / "submitted" / "cy" / SAMPLE).mkdir(parents=True)
    (folder / f"{SAMPLE}.ipynb").write_text(json.dumps(room.solved(**BLANK_QUESTIONS)), encoding="utf-8")
    (folder / "timestamp.txt").write_text("soon", encoding="utf-8")
    room.grade()
    assert room.totals() == {"ann": "", "bob": PENALISED, "cy": ""}


def test_a_worksheets_unreadable_time_costs_nobody_else_theirs(room):
    files = {f"{folder}/x.zip": room.unwritten() for folder in (FOLDER, "Bob Ray_12_assignsubmission_file")}
    room.grade(room.download(files))
    sheet = room.worksheet({11: ("Ann Lee", "Blursday, 7 Smarch 2027, 20:00"), 12: ("Bob Ray", TWO_DAYS_LATE)})
    assert "Smarch" in room.course("roster", sheet).err
    assert room.totals() == {ANN: "", "bob@example.edu": PENALISED}
    room.course("times", SAMPLE, ANN, ON_TIME)
    assert room.totals()[ANN] == RIGHT


def test_free_days_that_hang_on_a_withheld_assignment_are_not_given_out(room):
    second = shutil.copytree(ROOT / "tests" / "sample" / SAMPLE, room.root / "solutions" / "second")
    (second / f"{SAMPLE}.py").rename(second / "second.py")
    room.configure(f"[late]\ndays_per_term = 2\n[due]\nsecond = 2027-01-05\n{SAMPLE} = 2027-02-05")
    for assignment in ("second", SAMPLE):
        room.course("grade", assignment, room.download({"ann_LATE_101_9001_x.zip": room.unwritten()}))
    room.course("times", SAMPLE, "101", TWO_DAYS_LATE)
    assert room.totals() == {"101": ""}
    room.course("times", "second", "101", "2027-01-06 10:00")
    assert room.totals() == {"101": "72"}
