import shutil

import pytest
from classroom import ROOT, SAMPLE, Classroom
from term.campus import TOKEN

from autograder.sandbox import executors, launcher


@pytest.fixture(scope="session")
def released_term(tmp_path_factory):
    """The sample assignment under three names. Only to be read."""
    root = tmp_path_factory.mktemp("term") / "course"
    for name in ("one", "two", "three"):
        folder = shutil.copytree(ROOT / "tests" / "sample" / SAMPLE, root / "solutions" / name)
        script = (folder / f"{SAMPLE}.py").rename(folder / f"{name}.py")
        script.write_text(script.read_text(encoding="utf-8").replace(SAMPLE, name), encoding="utf-8")
    (room := Classroom(root)).configure("")
    room.course("release")
    return root


@pytest.fixture
def term(released_term, tmp_path):
    return Classroom(shutil.copytree(released_term, tmp_path / "course"), "one")


@pytest.fixture(autouse=True)
def one_fork_server():
    with pytest.MonkeyPatch.context() as patch:
        for module in (launcher, executors):
            patch.setattr(module, "stop_servers", lambda: None)
        yield
    launcher.stop_servers()


@pytest.fixture(autouse=True)
def canvas_token(monkeypatch):
    monkeypatch.setenv("CANVAS_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
