"""Blackboard's and Brightspace's files, and folders of repositories."""

import zipfile
from datetime import datetime
from pathlib import PurePosixPath

import pytest
from classroom import BLANK_QUESTIONS, PENALISED, RIGHT, SAMPLE, STRICT, read_csv
from term.campus import receipt

from autograder.intake.uploads import find_uploads
from autograder.lms.systems import read_download
from autograder.lms.times import Unreadable
from autograder.rehearsal.generated_class import write_zip
from autograder.source.course import Course

AT = "attempt_2027-02-05-23-10-00"
GRADE_CENTER = """"Last Name","First Name","Username","Student ID","Availability","Line fit [Total Pts: 50 Score] |66"
"Lee","Ann","a_lee","007","Yes","Needs Grading"
"Ray","Bob","007","008","Yes",""
"Teacher_PreviewUser","T","t_previewuser","","Yes",""
"""
GRADES = """OrgDefinedId,Username,Last Name,First Name,Line fit Points Grade <Numeric MaxPoints:80>,\
End-of-Line Indicator
#007,#alee,Lee,Ann,,#
#008,#alee2,Lee,Ann,,#
#009,#bray,Ray,Bob,,#
#010,#cpoe,Poe,Cy,Exempt,#
"""


def read(files):
    found = read_download({PurePosixPath(name): lambda data=data: data for name, data in files.items()})
    return {str(path): sent for path, sent in found.items()}


@pytest.mark.parametrize(
    ("files", "users"),
    [
        ({f"hw_1_j_doe_{AT}.txt": receipt("Jo Doe (j_doe)", "hw_1", "")}, {"j_doe"}),
        ({f"hw_1_j_doe_{AT}.txt": "Nom\u00a0: Jo (Jojo) Doe (j_doe)\nDevoir: x".encode("cp1252")}, {"j_doe"}),
        ({f"hw_1_Team_A_{AT}.txt": receipt("Team_A", "hw_1", "hw_1_9f3.zip"), "hw_1_9f3.zip": b""}, {"Team_A"}),
        ({f"hw_1_j_doe_{AT}_x.zip": b"", f"hw_1_k_doe_{AT}_x.zip": b""}, {"j_doe", "k_doe"}),
        ({f"lab_2_12345_{AT}_x.zip": b"", f"lab_2_12345_{AT}.txt": receipt("A (12345)", "lab_2", "")}, {"12345"}),
        ({f"HW_eve_{AT}_x_ann_{AT}_y.zip": b"", f"HW_bob_{AT}_1_assignsubmission_file.zip": b""}, {"eve", "bob"}),
    ],
)
def test_blackboards_names(files, users):
    found = read(files)
    assert found.keys() == files.keys()
    assert {one.sender.handle for one in found.values()} == {f"blackboard:{user}" for user in users}
    assert {one.time for one in found.values()} == {datetime(2027, 2, 5, 23, 10)}


def test_a_file_name_or_a_comment_cannot_speak_for_another_student():
    found = read(
        {f"eve_102_5002_x_ann_{AT}_y.zip": b"", f"eve_102_5003_x_ann_{AT}.txt": b"", "ann_101_5001_a.zip": b""}
    )
    assert {one.sender.handle for one in found.values()} == {"canvas:101", "canvas:102"}
    anns = f"HW_ann_{AT}_x.zip"
    assert read({anns: b"", f"HW_eve_{AT}.txt": receipt("Eve (ann)", "HW", anns)})[anns].sender.id == "ann"


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("Feb 5, 2027 126 PM", (13, 26)),
        ("Feb 5, 2027 1205 AM", (0, 5)),
        ("Feb 5, 2027 110 AM", (1, 10)),
        ("Feb 5, 2027 9_26\u202fp.m.", (21, 26)),
        ("05 February, 2027 926 PM", (21, 26)),
        ("5 februari 2027 2126", (21, 26)),
        ("05-02-2027 2126", None),
        ("5 Smarch 2027 2126", None),
    ],
)
@pytest.mark.parametrize("between", ["/", " - "])
def test_brightspaces_times(time, expected, between):
    (sent,) = read({f"81-33 - Ann Ray-Lee - {time}{between}my - work 2027.zip": b""}).values()
    assert (sent.sender.handle, sent.sender.name) == ("brightspace:81", "Ann Ray-Lee")
    assert sent.time == datetime(2027, 2, 5, *expected) if expected else isinstance(sent.time, Unreadable)


def test_blackboard_from_download_to_upload_with_the_roster_last(room):
    room.configure(STRICT)
    loose, late = room.files(**BLANK_QUESTIONS), "attempt_2027-02-07-20-00-00"
    files = {
        f"Line fit_a_lee_{AT}_{SAMPLE}.ipynb": loose[f"{SAMPLE}.ipynb"],
        f"Line fit_a_lee_{late}_{SAMPLE}_weights.npz": loose[f"{SAMPLE}_weights.npz"],
        f"Line fit_007_{AT}_x.zip": room.unwritten(),
        f"Line fit_007_{late}.txt": receipt("Bob Ray (007)", "Line fit", ""),
    }
    room.grade(room.download(files, "gradebook_x.zip"))
    file = room.write("gc.xls", GRADE_CENTER.replace(",", "\t"), "utf-16")
    assert "latest upload was refused" in room.course("export", SAMPLE, "--format", "blackboard", "--into", file).err
    assert room.totals() == {"007": PENALISED, "008": RIGHT}
    rows = read_csv(room.root / "exports" / f"{SAMPLE}-blackboard.csv")
    assert [(row["Username"], row["Line fit [Total Pts: 50 Score] |66"]) for row in rows] == [
        ("a_lee", "27"),
        ("007", "45"),
    ]
    percent = room.write("gc.csv", GRADE_CENTER.replace("Score", "Percentage"))
    assert "does not take points" in room.attempt("export", SAMPLE, "--format", "blackboard", "--into", percent).err


def test_brightspace_with_namesakes_who_are_matched_once_for_the_term(term):
    term.course("roster", term.write("grades.csv", GRADES.replace("Line fit", "One")))
    senders = ["81-3 - Ann Lee", "82-3 - alee2 Ann Lee", "83-3 - Ray, Bob", "84-3 - Cy Poe"]
    folders = [f"{sender} - Feb 5, 2027 926 PM" for sender in senders]
    files = {f"{folder}/x.zip": term.unwritten() for folder in folders}
    reply = term.course("grade", "one", term.download(files | {"index.html": b""}))
    assert ("brightspace:81 Ann Lee" in reply.err, "index.html" in reply.err) == (True, False)
    term.course("match", "one", "brightspace:81", "007")
    assert "Can Exceed" not in term.course("export", "one", "--format", "brightspace").out
    rows = (term.root / "exports" / "one-brightspace.csv").read_text(encoding="utf-8").splitlines()
    assert rows[0] == "OrgDefinedId,Username,One Points Grade <Numeric MaxPoints:80>,End-of-Line Indicator"
    assert rows[1:] == ["#007,#alee,72,#", "#008,#alee2,72,#", "#009,#bray,72,#"]
    pages = zipfile.ZipFile(term.root / "exports" / "one-brightspace-feedback.zip")
    assert pages.namelist() == [f"{folder}/feedback.html" for folder in folders[:3]]
    term.assignment = "two"
    assert set(term.grade(term.download({"81-4 - Ann Lee - Mar 5, 2027 926 PM - x.zip": term.unwritten()}))) == {"007"}


@pytest.mark.parametrize(
    ("folder", "names", "has_git", "senders"),
    [
        ("hw-1-submissions", ["hw-1-ann-lee"], True, ["github:ann-lee"]),
        ("hw-1-submissions", ["hw-1-ann-lee", "hw-1-ann-ray"], False, ["github:ann-lee", "github:ann-ray"]),
        ("clones", ["hw-a", "hw-b", "hw-c-d"], True, ["github:a", "github:b", "github:c-d"]),
        ("clones", ["line-fit-ann"], True, ["github:ann"]),
        ("clones", ["ann-lee", "ann-ray"], True, ["named:ann-lee", "named:ann-ray"]),
    ],
)
def test_a_repository_is_one_students_whatever_it_holds(tmp_path, folder, names, has_git, senders):
    for name in names:
        for file in ["src/work.ipynb", "old.ipynb", "bob.zip", "ann_101_5001_x.zip", *[".git/x.ipynb"] * has_git]:
            write_zip(tmp_path / folder / name / file, {})
    uploads = list(find_uploads(Course(tmp_path), SAMPLE, [tmp_path / folder], []))
    assert [(one.sender.handle, len(one.files), one.time) for one in uploads] == [(one, 4, None) for one in senders]


def test_a_login_never_takes_the_place_of_a_linked_account(room):
    room.course("roster", room.write("class.csv", "id,name\nann,Ann Lee\nbob,Bob Ray\n"))
    links = 'identifier,github_username,github_id,name\n"Lee, Ann",Bob,1,x\nbob,ray,2,\n'
    room.course("roster", room.write("classroom_roster.csv", links))
    for login in ("bob", "ann"):
        write_zip(room.inbox / "hw-submissions" / f"hw-{login}" / "x.zip", room.files())
    room.grade(room.inbox / "hw-submissions")
    statuses = {name: row["status"] for name, row in room.exported().items()}
    assert statuses == {"ann": "graded", "bob": "missing", "github:ann": "unmatched"}
