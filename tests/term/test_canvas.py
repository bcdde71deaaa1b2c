"""Canvas's API, from a local server, and feedback for "Re-upload submissions"."""

import io
import zipfile
from datetime import UTC, datetime

import nbformat
import pytest
from classroom import BLANK_QUESTIONS, PENALISED, RIGHT, SAMPLE, STRICT
from term.campus import TOKEN, canvas_server, submission, version

from autograder.lms import canvas_api
from coursekit.errors import CourseError

PUNCTUAL, LATE = datetime(2027, 2, 5, 20, tzinfo=UTC), datetime(2027, 2, 7, 20, tzinfo=UTC)
CLASS = [submission(100 + number, [version(PUNCTUAL, 9000 + number)]) for number in range(20)]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(canvas_api, "PAUSES", (0, 0, 0))


def test_every_page_is_read_through_throttling():
    with canvas_server([*CLASS, submission(99, [])], [429, 403, None, 429, 429, 429]) as server:
        listing = canvas_api.read_submissions(f"{server.address}?module_item_id=5", TOKEN)
    assert listing.uploads == dict.fromkeys(range(9000, 9020), PUNCTUAL)
    assert len(server.requests) == 3 + 5
    assert server.requests[0] == server.requests[2]


@pytest.mark.parametrize(
    ("token", "page", "refusals", "words"),
    [
        ("1~expired", "34", [], "refused the token"),
        ("", "34", [], "CANVAS_TOKEN"),
        (f"{TOKEN}\nx", "34", [], "no token"),
        (TOKEN, "35", [], "no assignment 35"),
        (TOKEN, "", [], "the assignment's page"),
        (TOKEN, "34", [401], "does not let this token"),
        (TOKEN, "34", [None, *[429] * 4], "too busy"),
        (TOKEN, "34", [200], "did not answer as Canvas does"),
        (TOKEN, "34", [500], "could not be read"),
    ],
)
def test_a_refusal_is_explained_without_the_token(token, page, refusals, words):
    with canvas_server(CLASS, refusals) as server, pytest.raises(CourseError, match=words) as refusal:
        canvas_api.read_submissions(server.address.removesuffix("34") + page, token)
    assert TOKEN not in str(refusal.value)


def test_plain_http_is_for_this_machine_alone(monkeypatch):
    monkeypatch.setattr(canvas_api, "THIS_MACHINE", ())
    with canvas_server(CLASS) as server, pytest.raises(CourseError, match="https"):
        canvas_api.read_submissions(server.address, TOKEN)
    assert server.requests == []


def test_a_time_belongs_to_its_upload_and_the_token_is_kept_nowhere(room):
    room.configure(STRICT)
    room.grade(room.download(dict.fromkeys(["ann_101_1_x.zip", "bob_LATE_102_2_x.zip"], room.unwritten())))
    with canvas_server(CLASS) as server:
        assert "another assignment" in room.attempt("times", SAMPLE, server.address).err
    ann = submission(101, [version(PUNCTUAL, 1), version(LATE, 3)])
    with canvas_server([ann, submission(102, [version(LATE, 2)], points_deducted=5)]) as server:
        assert "penalised twice: 102" in room.course("times", SAMPLE, server.address).err
    assert room.totals() == {"101": "", "102": PENALISED}
    room.grade(room.download({"ann_LATE_101_3_x.zip": room.unwritten()}))
    room.course("times", SAMPLE, "102", "on-time")
    assert room.totals() == {"101": PENALISED, "102": RIGHT}
    room.course("discard", SAMPLE, "101")
    assert room.totals()["101"] == RIGHT
    assert not any(TOKEN.encode() in path.read_bytes() for path in room.root.rglob("*") if path.is_file())


def test_feedback_opens_under_the_name_of_the_students_own_file(room):
    room.configure(STRICT)
    uploads = {
        "leeann_101_9001_my_link.zip": room.unwritten(),
        "raybob_102_9002_work.ipynb": room.solved(**BLANK_QUESTIONS),
        "team_1_LATE_103_9003_x.zip": room.unwritten(),
    }
    rows = "".join(f"N{number},{number},s{number},A,\n" for number in range(101, 105))
    room.course(
        "roster", room.write("g.csv", f"Student,ID,SIS User ID,Section,Line fit (5)\nPoints Possible,,,,100\n{rows}")
    )
    room.grade(room.download(uploads))
    groups = "name,canvas_user_id,user_id,login_id,sections,group_name\n"
    groups += "N103,103,,,A,Team 1\nN104,104,,,A,Team 1\nN,101,,,A,\n"
    room.course("teams", SAMPLE, room.write("groups.csv", groups))
    room.course("times", SAMPLE, "s104", LATE.isoformat())
    room.course("adjust", SAMPLE, "s103", "+3", "--reason", "A private matter.")
    room.course("export", SAMPLE, "--format", "canvas")
    archive = zipfile.ZipFile(room.root / "exports" / f"{SAMPLE}-canvas-feedback.zip")
    # As Canvas reads the names.
    files = {tuple(filter(str.isdigit, name.split("_")))[:2]: archive.read(name) for name in archive.namelist()}
    assert list(files) == [("101", "9001"), ("102", "9002"), ("103", "9003")]
    assert not any(name.split("_")[-1].startswith("link") for name in archive.namelist())
    assert b"<b>90</b> of 100" in zipfile.ZipFile(io.BytesIO(files["101", "9001"])).read("feedback.html")
    nbformat.validate(notebook := nbformat.reads(files["102", "9002"].decode(), 4))
    assert "<b>75</b> of 100" in notebook.cells[0].outputs[0].data["text/html"]
    shared = zipfile.ZipFile(io.BytesIO(files["103", "9003"])).read("feedback.html").decode()
    assert [words in shared for words in ("Team 1", "private", "s103", "days left")] == [True, False, False, False]
