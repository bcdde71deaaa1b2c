"""Canvas's and Moodle's files, as they come and as spreadsheets leave them."""

import csv
import io
import random
from datetime import datetime
from pathlib import PurePosixPath

import pytest
from babel.dates import format_datetime
from classroom import RIGHT, SAMPLE, read_csv

from autograder.lms import moodle
from autograder.lms.systems import lms_sender, read_class_table
from autograder.lms.times import parse_times

ENGLISH = [
    "Identifier,Full name,Email address,Status,Group,Grade,Maximum Grade,Grade can be changed,"
    "Last modified (submission),Last modified (grade)",
    'Participant 12,李明,li@example.edu,Submitted,Team A,,100.00,Yes,"Friday, 5 February 2027, 11:10 PM",-',
    "Participant 13,王芳,wang@example.edu,No submission,Team B,,100.00,Yes,-,-",
]
FINNISH = (
    "Tunniste,Koko nimi,Sähköposti,Tila,Ryhmä,Arvosana,Maksimiarvosana,Voi muuttaa,"
    "Muokattu (palautus),Muokattu (arvosana)"
)


def canvas_file(room, possible="100.00", people=(("Ann Lee", 101),)):
    rows = "".join(f"{name},{number},s{number},A,77\n" for name, number in people)
    return room.write(
        "g.csv", f'Student,ID,SIS User ID,Section,Line fit (5)\n    Points Possible,,,,"{possible}"\n{rows}'
    )


def canvas_export(room, *options):
    room.course("export", SAMPLE, "--format", "canvas", *options)
    return {row["ID"]: row["Line fit (5)"] for row in read_csv(room.root / "exports" / f"{SAMPLE}-canvas.csv")}


def saved(path, lines, columns=None, pad=""):
    rows, text = list(csv.reader(lines)), io.StringIO()
    csv.writer(text).writerows([f"{pad}{row[at]}{pad}" for at in columns or range(len(row))] for row in rows)
    path.write_text(text.getvalue(), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("team_1_103_9003_x.zip", "103"),
        ("team_1_LATE_103_9003_x.zip", "103"),
        ("lab_2_team_12_103_9003_7_x.zip", "103"),
        ("3musketeers_103_9003_x.zip", "103"),
        ("42_103_9003_x.zip", "103"),
        ("doejane_103_9003_2027_1_x.zip", "103"),
        ("doejane_103_9003_LATE_101_5_x.zip", "103"),
        ("15_11_2027_ann.zip", None),
    ],
)
def test_digits_in_a_canvas_name(name, expected):
    sender = lms_sender(PurePosixPath(name))
    assert (sender and sender.id) == expected


def test_the_roster_settles_a_canvas_name_that_can_be_read_two_ways(room):
    people = [("Al One", 1), ("Bo Seven", 7), ("Cy Three", 103), ("Di Four", 104), ("Ed Five", 105)]
    room.course("roster", canvas_file(room, people=people))
    names = ["team_1_103_9003_x.zip", "sevenbo_7_9004_104_9999_x.zip", "team_104_105_9005_x.zip"]
    assert set(room.grade(room.download(dict.fromkeys(names, room.zipped())))) == {"s103", "s7", "canvas:104"}


def test_canvas_gets_no_row_for_a_student_without_a_final_mark(room):
    room.grade(room.download({"leeann_101_1_x.zip": room.unwritten(), "raybob_102_2_x.zip": room.zipped()}))
    file = canvas_file(room, people=[("Ann Lee", 101), ("Bob Ray", 102), ("Cy Poe", 103)])
    assert canvas_export(room, "--into", file) == {"": "100.00", "101": RIGHT}


def test_points_possible_is_understood_or_refused(room):
    room.grade(room.download({"leeann_101_1_x.zip": room.unwritten()}))
    for possible, expected in {
        "1,000.00": "900",
        "1.000,00": "900",
        "1\u202f500,50": "1350,45",
        "12,345.50": "11110.95",
        "7,5": "6,75",
    }.items():
        assert canvas_export(room, "--into", canvas_file(room, possible))["101"] == expected
    for possible in ("", "0", "0.00", "1,000", "(read only)"):
        reply = room.attempt("export", SAMPLE, "--format", "canvas", "--into", canvas_file(room, possible))
        assert (reply.code, "Points Possible" in reply.err) == (1, True)


def test_a_canvas_file_in_another_order_is_written_in_canvass(room):
    room.grade(room.download({"leeann_101_1_x.zip": room.unwritten()}))
    lines = canvas_file(room).read_text(encoding="utf-8").splitlines()
    assert canvas_export(room, "--into", saved(room.root / "g.csv", lines, [4, 3, 1, 2, 0], " "))["101"] == RIGHT
    assert (room.root / "exports" / f"{SAMPLE}-canvas.csv").read_text(encoding="utf-8").startswith("Student,ID,")


@pytest.mark.parametrize("seed", range(12))
def test_a_worksheet_with_padded_and_shuffled_columns(tmp_path, seed):
    columns = random.Random(seed).sample(range(10), 10) if seed else None
    found = moodle.read_class(read_class_table(saved(tmp_path / "w.csv", ENGLISH, columns, " " * (seed % 2))))
    assert [(one.id, one.name) for one in found.people] == [("li@example.edu", "李明"), ("wang@example.edu", "王芳")]
    assert found.times == {"moodle:12": datetime(2027, 2, 5, 23, 10)}


@pytest.mark.parametrize("header", [ENGLISH[0], FINNISH])
@pytest.mark.parametrize(("left_out", "name"), [((), "李明"), ((2,), "李明"), ((1, 2), ""), ((1, 2, 4), "")])
def test_a_worksheet_with_and_without_names(tmp_path, header, left_out, name):
    lines = [header, *ENGLISH[1:], ENGLISH[2].replace("13,王芳,wang", "14,Ann Lee,ann")]
    path = saved(tmp_path / "w.csv", lines, [at for at in range(10) if at not in left_out])
    assert moodle.read_class(read_class_table(path)).people[0].name == name


def test_a_worksheet_that_cannot_be_understood_is_not_taken_for_a_typed_list(room):
    reply = room.attempt("roster", saved(room.root / "w.csv", [*ENGLISH, "Total,,,,,0,200"]))
    assert (reply.code, "looks like Moodle's worksheet" in reply.err) == (1, True)


@pytest.mark.parametrize("blind", [False, True])
def test_a_groups_number_is_no_participants(room, blind):
    own = "Participant" if blind else "李明"
    folders = ["Team A_13", "Team_B_12", f"{own}_12"]
    room.grade(room.download({f"{folder}_assignsubmission_file/x.zip": room.unwritten() for folder in folders}))
    assert len(room.totals()) == 3
    sheet = saved(room.root / "w.csv", ENGLISH, [*([0] if blind else [0, 1, 2]), 3, *range(5, 10)])  # No groups.
    room.course("export", SAMPLE, "--format", "moodle", "--into", sheet)
    assert [row["Grade"] for row in read_csv(room.root / "exports" / f"{SAMPLE}-moodle.csv")] == [RIGHT, ""]
    assert sorted(name for name, row in room.exported().items() if row["status"] == "unmatched") == [
        "moodle:12",
        "moodle:13",
    ]


def test_a_second_export_into_one_worksheet_says_that_moodle_will_skip_it(room):
    def remarks(*options):
        return room.course("export", SAMPLE, "--format", "moodle", *options).out

    room.grade(room.download({"Ann Lee_11_assignsubmission_file/x.zip": room.unwritten()}))
    sheet = room.worksheet({11: ("Ann Lee", "-")})
    assert "will skip" not in remarks("--into", sheet)
    room.course("override", SAMPLE, "ann@example.edu", "predict", "1", "--reason", "Copied.")
    assert "will skip" in remarks()
    fresh = sheet.read_text(encoding="utf-8").replace(",,100.00", ",90.00,100.00").replace(",-,", ",2027-02-09 10:00,")
    assert "will skip" not in remarks("--into", room.write("fresh.csv", fresh))


def test_another_assignments_worksheet_is_refused(room):
    room.grade(room.download({"Ann Lee_11_assignsubmission_file/x.zip": room.unwritten()}))
    reply = room.attempt("export", SAMPLE, "--format", "moodle", "--into", room.worksheet({51: ("Ann Lee", "-")}))
    assert (reply.code, "another assignment's" in reply.err) == (1, True)


@pytest.mark.parametrize(
    "language",
    [
        "en",
        "de",
        "fr",
        "es",
        "it",
        "pt",
        "gl",
        "ca",
        "nl",
        "pl",
        "hr",
        "cs",
        "ro",
        "tr",
        "fi",
        "sv",
        "da",
        "hu",
        "ru",
        "el",
        "lt",
        "uk",
    ],
)
def test_no_weekday_is_taken_for_a_month(language):
    times = [datetime(2027, month, day, 10, 5) for month in range(1, 13) for day in (9, 14)]
    for pattern in ("EEE, d MMM y, HH:mm", "EEEE, d MMMM y, HH:mm", "d MMM y, EEE, HH:mm"):
        assert parse_times([format_datetime(time, pattern, locale=language) for time in times]) == times
