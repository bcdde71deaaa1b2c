import json
import stat
import zipfile
from pathlib import PurePosixPath

import pytest
from classroom import FULL, SAMPLE, scores

from autograder.intake import archives
from autograder.intake.named_senders import named_senders
from autograder.lms.systems import lms_sender
from autograder.rehearsal.generated_class import write_zip

WRONG = {"absolute_error": "def absolute_error(guess, target): return None"}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("doejane_101_5001_007.zip", ("canvas:101", False)),
        ("de_la_cruz_ana_LATE_102_5002_my_file_1_2_x-1.zip", ("canvas:102", True)),
        ("müllerjörg_103_5003_a.ipynb", ("canvas:103", False)),
        ("LATE_anon_Ab3dE_5004_a.zip", ("canvas:Ab3dE", True)),
        ("doejane_104_text.html", ("canvas:104", False)),
        ("Jane Doe_11_assignsubmission_file/bob_101_5001_a.zip", ("moodle:11", False)),
        ("José Ñ_12_assignsubmission_file_/a.zip", ("moodle:12", False)),
        ("Participant_13_assignsubmission_file_my_work.zip", ("moodle:13", False)),
        ("007.zip", None),
        ("2027_11_15_ann.zip", None),
        ("jane_doe_2027.zip", None),
    ],
)
def test_lms_names(path, expected):
    sender = lms_sender(PurePosixPath(path))
    assert (sender and (sender.handle, sender.late)) == expected


@pytest.mark.parametrize(
    "owners",
    [
        {"007.zip": "007", "007 (1).zip": "007", "a.b.ipynb": "a.b", "late/bob.ZIP": "bob"},
        {"ann/vrnn.ipynb": "ann", "bob/vrnn/vrnn.ipynb": "bob", "cy/vrnn (1).ipynb": "cy"},
        {"ann/hw.ipynb": "ann", "bob/hw.ipynb": "bob"},
        {"term/vrnn/ann.ipynb": "ann", "term/vrnn/bob.ipynb": "bob"},
        {"part1/ann_vrnn.zip": "ann_vrnn", "part1/bob_vrnn.zip": "bob_vrnn"},
    ],
)
def test_names_in_a_folder(owners):
    senders = named_senders([PurePosixPath(path) for path in owners], "vrnn")
    assert {str(path): sender.id for path, sender in senders.items()} == owners


def test_canvas_download(room):
    loose = room.files()
    bulk = write_zip(
        room.inbox / "submissions.zip",
        {
            "doejane_101_5009_007-1.zip": room.zipped(),
            "doejane_101_5001_007.zip": room.zipped(**WRONG),
            f"roerich_102_5002_{SAMPLE}.ipynb": loose[f"{SAMPLE}.ipynb"],
            f"roerich_102_5003_{SAMPLE}_weights.npz": loose[f"{SAMPLE}_weights.npz"],
            "roerich_102_5004_answers.pdf": b"%PDF",
            "poeed_103_link.html": b"<a>",
        },
    )
    original = bulk.read_bytes()
    marks = room.grade(bulk)
    assert [scores(marks[student]) for student in ("101", "102")] == [FULL, FULL]
    assert marks["103"]["predict"]["score"] is None
    assert "There is no notebook" in marks["103"]["predict"]["message"]
    assert len(list(room.root.glob(f".course/attempts/{SAMPLE}/*/*.ipynb"))) == 3
    assert bulk.read_bytes() == original
    older = write_zip(room.inbox / "submissions (1).zip", {"doejane_101_4000_007.zip": room.zipped(**WRONG)})
    assert scores(room.grade(older)["101"]) == FULL


def test_the_latest_attempt_counts_even_if_an_older_folder_is_graded_again(room):
    room.grade(room.hand_in("ann", **WRONG))
    room.grade(write_zip(room.inbox.with_name("mail") / "ann.zip", room.files()))
    assert scores(room.grade(room.inbox)["ann"]) == FULL
    room.grade(room.hand_in("ann"))
    assert room.grade(room.hand_in("ann", **WRONG))["ann"]["absolute_error"]["score"] == 0


def test_a_students_zip_cannot_speak_for_another(room):
    forged = {"doejane_101_9999_x.zip": room.zipped(**WRONG)}
    bulk = {
        "doejane_101_5001_a.zip": room.zipped(),
        "evemal_102_5002_101.zip": write_zip(room.inbox / "eve.zip", forged).read_bytes(),
    }
    assert scores(room.grade(write_zip(room.inbox / "submissions.zip", bulk))["101"]) == FULL
    assert set(room.grade(room.inbox / "eve.zip", room.hand_in("ann"))) == {"eve", "ann"}
    assert scores(room.grade()["101"]) == FULL


def test_bad_files_are_refused_by_name_and_the_rest_are_graded(room, monkeypatch):
    monkeypatch.setattr(archives, "MOST_BYTES", 2**20)
    monkeypatch.setattr(archives, "MOST_ENTRIES", 50)
    room.hand_in("good")
    for student, extra in {
        "climbs": {"../../x.txt": b""},
        "absolute": {"C:\\x.txt": b""},
        "bomb": {"zeros": bytes(2**21)},
        "many": {str(number): b"" for number in range(60)},
    }.items():
        write_zip(room.inbox / f"{student}.zip", room.files() | extra)
    with zipfile.ZipFile(room.hand_in("link"), "a") as archive:
        link = zipfile.ZipInfo("seed")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(link, "good.zip")
    deep = write_zip(room.root / "deep.zip", {"b.zip": room.zipped()}).read_bytes()
    write_zip(room.inbox / "deep.zip", {"a.zip": deep})
    write_zip(room.inbox / "other.zip", {"a.ipynb": json.dumps({"cells": []}).encode()})
    (room.inbox / "pointer.zip").symlink_to(room.inbox / "good.zip")
    (room.inbox / "empty.zip").touch()
    (room.inbox / "nested.ipynb").write_bytes(b"[" * 10**5)
    (room.inbox / "packed.rar").write_bytes(b"Rar!")
    causes = {
        "climbs": "climbs out",
        "absolute": "climbs out",
        "bomb": "more than 1 MB",
        "many": "more than 50 files",
        "pointer": "a link",
        "deep": "nested more than",
        "other": "none of the exercises",
        "empty": "not a readable zip",
        "nested": "not a readable .ipynb",
        "packed": "no notebook",
    }
    marks = room.grade(room.inbox)
    assert scores(marks.pop("good")) == scores(marks.pop("link")) == FULL
    assert marks.keys() == causes.keys()
    for student, cause in causes.items():
        assert {mark["score"] for mark in marks[student].values()} == {None}
        assert cause in marks[student]["predict"]["message"]


def test_a_refused_later_attempt_leaves_the_earlier_and_says_so(room):
    room.grade(path := room.hand_in("ann"))
    path.write_bytes(b"cut off")
    assert scores(room.grade(path)["ann"]) == FULL
    assert "An earlier attempt counts" in room.exported()["ann"]["notes"]


def test_a_discarded_attempt_stays_out_until_it_is_restored(room):
    room.grade(write_zip(room.root.with_name("mail") / "ann.zip", room.files()))
    room.grade(room.hand_in("ann", **WRONG), room.hand_in("stray"))
    assert "The latest of 2 attempts counts" in room.exported()["ann"]["notes"]
    room.course("discard", SAMPLE, "ann"), room.course("discard", SAMPLE, "stray")
    room.attempt("grade", SAMPLE, room.inbox)
    assert {student: row["absolute_error"] for student, row in room.exported().items()} == {"ann": "10"}
    room.course("discard", SAMPLE, "ann", "--undo")
    assert room.grade()["ann"]["absolute_error"]["score"] == 0


def test_any_id_is_safe_as_a_path_and_comes_back_unchanged(room):
    ids = ["DOMAIN\\ann", "007", "a b*[1]{x}%41", 'Zoë, "Z"', "<b>'"]
    for student in ids:
        room.hand_in(student)
    assert set(room.grade(room.inbox)) == set(room.exported()) == set(ids)
    room.course("feedback", SAMPLE)
    room.course("answers", SAMPLE)
    assert len(list(room.root.glob(f"feedback/*/{SAMPLE}/*.html"))) == len(list(room.root.glob("exports/*/*.py"))) == 5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["grade", "nothing", "x"], "There is no assignment 'nothing'"),
        (["grade", SAMPLE, "absent.zip"], "There is no absent.zip"),
        (["grade", SAMPLE], "no work to grade"),
        (["roster", "absent.csv"], "No such file"),
        (["export", SAMPLE, "--format", "canvas"], "--into FILE"),
        (["override", SAMPLE, "ann", "predict", "1", "--reason", "x"], "no student 'ann'"),
        (["init", "."], "not empty"),
    ],
)
def test_bad_commands_get_a_plain_message(room, arguments, words):
    reply = room.attempt(*arguments)
    assert reply.code == 1
    assert words in reply.err
