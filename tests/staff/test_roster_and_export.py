import zipfile

import pytest
from classroom import SAMPLE, read_csv

from autograder.rehearsal.generated_class import write_zip

TYPED = 'id,name,email\n007,"Müller, Zoë",zoe@example.edu\n08,Ann Lee,ann@example.edu\n'
CANVAS = """Student;ID;SIS User ID;SIS Login ID;Section;Quiz (7);Line fit (55);Current Score
;;;;;;Manual Posting;
    Points Possible;;;;;10,00;50,00;(read only)
"Doe, Jane";101;007;jdoe;A;9,00;;90
=Roe;102;008;roe;A;;EX;
"Poe, Ed";103;009;poe;A;;;
"Moe, Al";104;010;moe;A;;;
"Student, Test";999;;abc;A;;;
"""
MOODLE = """Kennung,Vollständiger Name,E-Mail-Adresse,Status,Bewertung,Bestwertung,Bewertung kann geändert werden,\
Zuletzt geändert (Abgabe),Zuletzt geändert (Bewertung),Feedback als Kommentar
Teilnehmer/in11,Zoë Müller,zoe@example.edu,Abgegeben,,"100,00",Ja,"Freitag, 5. Februar 2027, 23:10",-,
Teilnehmer/in12,Ann Lee,ann@example.edu,Abgegeben,,"100,00",Ja,"Mittwoch, 10. Februar 2027, 08:00",-,
Teilnehmer/in13,Ann Lee,lee@example.edu,Keine Abgabe,,"100,00",Ja,-,-,
"""


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TYPED, "utf-8-sig"),
        (TYPED.replace("\n", "\r\n"), "cp1252"),
        ("Student ID\tFull Name\tE-mail\n007\tMüller, Zoë\t\n08\tAnn Lee\t\n", "utf-16"),
        ("Class list, spring;;\n\n NAME ; Student number \nMüller, Zoë ; 007\n;\nAnn Lee;08\nAnn Lee;08\n", "utf-8"),
        ('sep=,\nid, name\n="007", "Müller, Zoë"\n\'08,Ann Lee\n', "utf-8"),
    ],
)
def test_a_typed_roster_however_it_was_saved(room, text, encoding):
    room.course("roster", room.write("class.csv", text, encoding))
    found = {student: (row["name"], row["status"], row["total"]) for student, row in room.exported().items()}
    assert found == {"007": ("Müller, Zoë", "missing", ""), "08": ("Ann Lee", "missing", "")}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("007,Ann\n", "no header row"),
        ("id,name\n7,Ann\n7,Bob\n", "two different rows"),
        ("id,name\n1.23E+11,Ann\n", "rounded"),
        ("id,name\n,Ann\n", "has no id"),
        ("id,name\n7,Lee, Ann\n", "more cells"),
        ("PK\3\4\0\0", "not a CSV"),
    ],
)
def test_an_ambiguous_roster_names_the_cause(room, text, cause):
    reply = room.attempt("roster", room.write("class.csv", text))
    assert (reply.code, cause in reply.err, room.exported()) == (1, True, {})


def test_canvas_from_download_to_import_with_the_roster_last(room):
    uploads = ["doejane_101_1_a.zip", "roe_102_2_a.zip", "moeal_104_3_a.zip", "stranger_7007_4_a.zip"]
    room.grade(write_zip(room.inbox / "submissions.zip", dict.fromkeys(uploads, room.zipped())))
    for student in ("101", "102"):
        room.mark(student, "Good.", why_outliers=7, why_bias=8)
    reply = room.course("export", SAMPLE, "--format", "canvas", "--into", room.write("g.csv", CANVAS, "utf-8-sig"))
    rows = read_csv(room.root / "exports" / f"{SAMPLE}-canvas.csv", ";")
    assert list(rows[0]) == ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Line fit (55)"]
    assert [row["Line fit (55)"] for row in rows] == ["Manual Posting", "50,00", "52,5", "EX"]
    assert rows[3]["Student"] == "'=Roe"
    assert "written answers are marked (`course mark`): 010" in reply.err
    statuses = {student: row["status"] for student, row in room.exported().items()}
    assert statuses == {"007": "graded", "008": "graded", "009": "missing", "010": "graded", "canvas:7007": "unmatched"}
    assert "Good." in room.feedback("007")
    room.course("export", SAMPLE, "--format", "canvas", "--no-written")
    assert read_csv(room.root / "exports" / f"{SAMPLE}-canvas.csv", ";")[4]["Line fit (55)"] == "56,25"


def test_moodle_in_german_with_namesakes(room):
    room.configure(f'time_zone = "Europe/Berlin"\n[due]\n{SAMPLE} = 2027-02-05 23:59:00')
    folders = ["Zoë Müller_11_assignsubmission_file", "Ann Lee_12_assignsubmission_file_"]
    room.course("roster", room.write("class.csv", TYPED))
    room.course("roster", room.write("sheet.csv", MOODLE, "utf-8-sig"))
    bulk = write_zip(room.inbox / "DL-Line fit-5.zip", {f"{folder}/x.zip": room.zipped() for folder in folders})
    assert set(room.grade(bulk)) == {"007", "08"}
    room.mark("007", why_outliers=12, why_bias=8)
    room.mark("08", why_outliers=1, why_bias=0)
    assert "so these get 100: 007" in room.course("export", SAMPLE, "--format", "moodle").out
    rows = read_csv(room.root / "exports" / f"{SAMPLE}-moodle.csv")
    assert [(row["Bewertung"], row["Zuletzt geändert (Bewertung)"]) for row in rows] == [
        ("100", "-"),
        ("54,6", "-"),  # 91 points, five days late, three of them free.
        ("", "-"),
    ]
    pages = zipfile.ZipFile(room.root / "exports" / f"{SAMPLE}-moodle-feedback.zip")
    assert sorted(pages.namelist()) == sorted(f"{folder}/feedback.html" for folder in folders)
    assert "91 earned − 36.4 for lateness" in pages.read(f"{folders[1]}/feedback.html").decode()


def test_a_name_alone_matches_only_when_it_is_unmistakable(room):
    room.course("roster", room.write("class.csv", TYPED + "09,Ed Poe,\n10,Ed Poe,\n"))
    senders = {"Zoë Müller_1": "08", "Ann Lee_2": "x", "Ann Lee_3": "x", "Ed Poe_4": "x"}
    files = {f"{sender}_assignsubmission_file/{claim}.zip": room.zipped() for sender, claim in senders.items()}
    assert set(room.grade(write_zip(room.inbox / "a.zip", files))) == {"007", "moodle:2", "moodle:3", "moodle:4"}


def test_matching_by_hand_keeps_marks_and_merges_attempts(room):
    room.course("roster", room.write("class.csv", TYPED))
    room.grade(room.hand_in("7"), room.hand_in("08"))
    room.grade(room.hand_in("typo", why_bias="A better answer."))
    room.mark("7", why_outliers=1, why_bias=2)
    room.mark("08", "Earlier.", why_outliers=3, why_bias=4)
    assert room.exported()["7"]["status"] == "unmatched"
    room.course("match", SAMPLE, "7", "zoe@example.edu")
    room.course("match", SAMPLE, "typo", "08", "--force")
    assert {student: row["total"] for student, row in room.exported().items()} == {"007": "93", "08": ""}
    assert "Earlier." in (page := room.feedback("08"))
    assert "A better answer." in page
    with room.gradebook() as book:
        assert sorted(submission.student_id for submission in book.assignment_submissions(SAMPLE)) == ["007", "08"]


def test_cells_cannot_become_formulas(room):
    room.course("roster", room.write("class.csv", 'id,name\n@1,"=HYPERLINK(""x"")"\n2,-2+3\n'))
    assert {student: row["name"] for student, row in room.exported().items()} == {
        "'@1": '\'=HYPERLINK("x")',
        "2": "'-2+3",
    }
