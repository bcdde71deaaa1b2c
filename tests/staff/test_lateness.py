import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from classroom import SAMPLE

from autograder.lms.times import parse_times
from autograder.rehearsal.generated_class import write_zip
from autograder.source.settings import in_zone

BERLIN = ZoneInfo("Europe/Berlin")
DUE = f'time_zone = "Europe/Berlin"\n[due]\n{SAMPLE} = 2027-03-26 23:59:00\n'


@pytest.mark.parametrize(
    "column",
    [
        ["2027-02-05 23:10"],
        ["2027-02-05T22:10:00Z"],
        ["2027/02/05 23:10"],
        ["Friday, 5 February 2027, 11:10 PM"],
        ["Feb 5, 2027 11:10pm"],
        ["vendredi 5 février 2027, 23:10"],
        ["viernes, 5 de febrero de 2027, 23:10"],
        ["05.02.2027 23:10"],
        ["05/02/2027 23:10", "13/02/2027 10:00"],
        ["2/5/2027 11:10 PM", "2/13/2027 10:00 AM"],
    ],
)
def test_spellings_of_one_time(column):
    first, *_, last = parse_times([*column, "-"])
    assert (in_zone(first, BERLIN), last) == (datetime(2027, 2, 5, 23, 10, tzinfo=BERLIN), None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("05/02/2027 23:10", "either way"), ("2027-02-05", "no time of day"), ("at 23:10", "cannot read")],
)
def test_an_unclear_time_alone_is_refused(text, cause):
    unclear, clear = parse_times([text, "2027-02-05 23:10"])
    assert (cause in unclear.why, clear) == (True, datetime(2027, 2, 5, 23, 10))


def test_days_penalties_and_extensions_follow_the_course_file(room):
    times = {
        "punctual": "2027-03-26 23:59:40",
        "minute": "2027-03-26T23:00:00Z",
        "three": "2027-03-29 23:59",  # The clocks go forward on the 28th.
        "four": "2027-03-30 00:00",
        "weeks": "2027-04-30 12:00",
        "excused": "2027-04-02 12:00",
    }
    room.grade(*(room.hand_in(student, room.solved(why_bias="", why_outliers="")) for student in [*times, "unknown"]))
    room.course("times", SAMPLE, room.write("t.csv", "id,time\n" + "\n".join(map(",".join, times.items()))))
    room.configure(f"{DUE}[extensions]\n{SAMPLE}.excused = 2027-04-02")
    assert {student: (row["days_late"], row["total"]) for student, row in room.exported().items()} == {
        "punctual": ("0", "90"),
        "minute": ("1", "90"),
        "three": ("3", "90"),
        "four": ("4", "72"),
        "weeks": ("35", "0"),
        "excused": ("0", "90"),
        "unknown": ("unknown", "90"),
    }
    room.configure(DUE.replace("03-26", "04-30"))
    assert {row["total"] for row in room.exported().values()} == {"90"}


def test_time_never_comes_from_the_student_or_from_an_earlier_attempt(room):
    room.configure(DUE)
    planted = write_zip(room.root / "x.zip", room.files() | {"timestamp.txt": b"2027-01-01 00:00:00 UTC"}).read_bytes()
    reply = room.course("grade", SAMPLE, write_zip(room.inbox / "submissions.zip", {"a_LATE_1_5_x.zip": planted}))
    assert "The LMS says late" in reply.err
    assert "On time" in room.course("times", SAMPLE, "1", "2026-03-27 10:00").out
    assert "The LMS says late" in room.course("export", SAMPLE).err
    room.course("times", SAMPLE, "1", "2027-03-27 10:00")
    assert room.exported()["1"]["days_late"] == "1"
    room.grade(write_zip(room.inbox / "submissions.zip", {"a_LATE_1_6_x.zip": room.zipped()}))
    assert room.exported()["1"]["days_late"] == "unknown"


def test_nbgraders_timestamp_counts(room):
    room.configure(DUE)
    (folder := room.root / "submitted" / "ann" / SAMPLE).mkdir(parents=True)
    (folder / f"{SAMPLE}.ipynb").write_text(json.dumps(room.solved()), encoding="utf-8")
    (folder / "timestamp.txt").write_text("2027-03-27 23:30:00.000000 UTC", encoding="utf-8")
    room.grade()
    assert room.exported()["ann"]["days_late"] == "2"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('time_zone = "Berlin"', "not a time zone"),
        ("[late]\ndays = 3", "'days' is not a setting"),
        ('[late]\npercent_per_day = "20%"', "must be a number"),
        (f'[due]\n{SAMPLE} = "next week"', "must be written like"),
        ("[due]\nlinefit = 2027-01-01", "not in solutions/"),
        (f'[void]\n{SAMPLE} = ["predikt"]', "voids 'predikt'"),
        ("[late", "course.toml"),
    ],
)
def test_a_slip_in_the_course_file_is_named(room, text, cause):
    room.configure(text)
    reply = room.attempt("export", SAMPLE)
    assert (reply.code, cause in reply.err) == (1, True)
