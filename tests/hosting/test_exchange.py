"""nbgrader's own commands, from release to feedback. The students' side has nothing of ours but the handout."""

import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import chdir, suppress

import nbformat
import pytest
from classroom import BLANK_QUESTIONS, SAMPLE, npz
from jupyter_core.application import NoStart
from nbgrader.apps import NbGraderApp

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="JupyterHub runs on Linux.")
NO_BIAS = "def predict(x, w, b):\n    return x @ w"


class Hub:
    def __init__(self, room):
        self.room, self.folder = room, room.root.parent
        self.inbound = self.folder / "exchange" / "dl" / "inbound"

    def nbgrader(self, *arguments, student=None):
        """Returns whether it worked. In this process, since each start would take seconds."""
        home = self.folder / student if student else self.room.root
        home.mkdir(exist_ok=True)
        own = [f"--student={student}", f"--Exchange.cache={home / 'cache'}"] if student else []
        app = NbGraderApp()
        try:
            with chdir(home), suppress(NoStart):
                app.initialize([*arguments, "--log-level=ERROR", *own])
                app.start()
        except SystemExit as stop:
            return not stop.code
        finally:
            type(app.subapp).clear_instance()
        return True

    def submit(self, student, name=SAMPLE, **answers):
        desk = self.folder / student / SAMPLE
        assert desk.exists() or self.nbgrader("fetch_assignment", SAMPLE, student=student)
        (desk / f"{SAMPLE}.ipynb").unlink()
        nbformat.write(self.room.solved(**BLANK_QUESTIONS | answers), desk / f"{name}.ipynb")
        (desk / f"{SAMPLE}_weights.npz").write_bytes(npz(w=[2.1]))
        assert self.nbgrader("submit", SAMPLE, student=student)

    def pages(self, student):
        """By submission, earliest first."""
        assert self.nbgrader("fetch_feedback", SAMPLE, student=student)
        sent = sorted(path.name.split("+")[2] for path in (self.folder / student / "cache" / "dl").iterdir())
        folders = [self.folder / student / SAMPLE / "feedback" / time for time in sent]
        return ["".join(page.read_text(encoding="utf-8") for page in folder.glob("*.html")) for folder in folders]


@pytest.fixture
def hub(room, tmp_path, monkeypatch):
    """The exchange is named once for the whole hub."""
    (tmp_path / "etc").mkdir()
    settings = f"c.Exchange.root = {str(tmp_path / 'exchange')!r}\nc.CourseDirectory.course_id = 'dl'"
    (tmp_path / "etc" / "nbgrader_config.py").write_text(settings, encoding="utf-8")
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path / "etc"))
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    hub = Hub(room)
    assert hub.nbgrader("release_assignment", SAMPLE)
    return hub


def test_what_is_fetched_is_the_whole_handout(hub, room):
    assert hub.nbgrader("fetch_assignment", SAMPLE, student="ann")
    desk, handout = hub.folder / "ann", zipfile.ZipFile(room.root / "handouts" / f"{SAMPLE}.zip")
    fetched = {path.relative_to(desk).as_posix(): path.read_bytes() for path in desk.glob(f"{SAMPLE}/**/*.*")}
    assert fetched == {name: handout.read(name) for name in handout.namelist()}
    variables = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"}  # noqa: PTH120
    shown = subprocess.check_output(["./prepare_submission.sh", "ann"], cwd=desk / SAMPLE, env=variables, text=True)
    assert "✓ Upload" in shown
    assert (room.root / ".course").stat().st_mode & 0o077 == 0
    shutil.rmtree(room.root / "handouts")
    assert not hub.nbgrader("release_assignment", SAMPLE, "--force")


def test_each_student_gets_the_page_of_the_attempt_that_counts(hub, room):
    room.course("roster", room.write("class.csv", "id,name,email\nann,Ann Lee,\nbob,Bob Ray,\ncy,Cy Oz,\n"))
    hub.submit("ann", predict=NO_BIAS)
    hub.submit("bobby", name="Copy of mine")
    assert hub.nbgrader("collect", SAMPLE) and hub.nbgrader("autograde", SAMPLE)
    room.course("match", SAMPLE, "bobby", "bob")
    room.grade(room.hand_in("cy", **BLANK_QUESTIONS))  # By mail.
    assert not hub.nbgrader("release_feedback", SAMPLE)
    assert hub.nbgrader("generate_feedback", SAMPLE)
    hub.submit("ann")
    assert hub.nbgrader("collect", SAMPLE, "--update") and hub.nbgrader("release_feedback", SAMPLE)
    first, second = hub.pages("ann")
    assert "Must every line pass through the origin?" in first and second == ""
    assert hub.pages("bobby") == [room.feedback("bob")]
    assert hub.nbgrader("autograde", SAMPLE) and hub.nbgrader("release_feedback", SAMPLE)
    assert hub.pages("ann") == [first, room.feedback("ann")] and "the origin?" not in room.feedback("ann")
    assert room.totals() == dict.fromkeys(["ann", "bob", "cy"], "90")
    assert len(list(hub.inbound.with_name("feedback").iterdir())) == 3


def test_links_and_strays_in_the_exchange_bring_no_solution_and_stop_nobody(hub, room):
    hub.submit("ann")
    solution, time = room.root / "solutions" / SAMPLE, "2027-02-05 20:00:00.000000 UTC"
    (hub.inbound / f"bob+{SAMPLE}+{time}+x").symlink_to(solution)
    (own := hub.inbound / f"cy+{SAMPLE}+{time}+x").mkdir()
    (own / f"{SAMPLE}.ipynb").symlink_to(solution / f"{SAMPLE}.ipynb")
    (own / "timestamp.txt").write_text(time, encoding="utf-8")
    (own / "more").symlink_to(solution)
    for stray in (f"di+{SAMPLE}+no time+x", f"..+{SAMPLE}+{time}+x", f"ed+{SAMPLE}+{time}+x"):
        (hub.inbound / stray).mkdir()
        (hub.inbound / stray / "timestamp.txt").write_text("" if "ed+" in stray else time, encoding="utf-8")
    assert not hub.nbgrader("collect", SAMPLE, "--before-duedate")
    assert hub.nbgrader("collect", SAMPLE)
    assert sorted(path.name for path in (room.root / "submitted").iterdir()) == ["ann", "cy"]
    assert [path.name for path in (room.root / "submitted" / "cy" / SAMPLE).iterdir()] == ["timestamp.txt"]
    assert not (room.root / SAMPLE).exists()
