import functools
import importlib
import os
import shutil
from pathlib import Path

import nbformat
import pytest
from browsing import chromium
from classroom import ASSIGNMENTS, ROOT, Classroom
from hypothesis import settings

import data_scripts
from autograder.rehearsal.execution import execute
from autograder.source.course import create_course
from autograder.source.solution import Solution
from coursekit.notebook.editions import FULL

REAL_DATA = Path(os.environ.get("COURSE_DATA") or ROOT.parent / "shared" / "data").resolve()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--every-answer", action="store_true", help="run the notebooks with all answers in tests/answers")


@pytest.fixture(scope="session")
def solution():
    return functools.cache(lambda assignment, edition=FULL: Solution(ROOT / "solutions" / assignment, edition))


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("Set COURSE_DATA to a folder with the real data; `course data` prints where it downloads one.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_DATA", str(REAL_DATA))
        yield REAL_DATA


@pytest.fixture(scope="session")
def released_sample(tmp_path_factory):
    """Shared between tests, so only to be read."""
    return Classroom.with_sample(tmp_path_factory.mktemp("sample") / "course")


@pytest.fixture
def room(released_sample, tmp_path):
    return Classroom(shutil.copytree(released_sample.root, tmp_path / "course"))


@pytest.fixture(scope="session")
def some_data(tmp_path_factory):
    """The environment that names the real data or, without that, generated practice data."""
    if REAL_DATA.is_dir():
        return {"COURSE_DATA": str(REAL_DATA)}
    folder = tmp_path_factory.mktemp("practice")
    for name in data_scripts.NAMES:
        importlib.import_module(f"data_scripts.{name}").write_practice(folder)
    return {"COURSE_PRACTICE_DATA": str(folder)}


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """For an edition, a new course with the checkout's settings and assignments, all released. Only to be read."""

    @functools.cache
    def course(edition):
        room = Classroom(create_course(tmp_path_factory.mktemp(edition) / "course").root)
        picked = "".join(f'{assignment} = "{edition}"\n' for assignment in ASSIGNMENTS)
        room.configure(
            (ROOT / "course.toml").read_text(encoding="utf-8").replace("[edition]\n", f"[edition]\n{picked}")
        )
        room.course("release")
        return room.root

    return course


@pytest.fixture(scope="session")
def released_course(released):
    return released(FULL)


@pytest.fixture(scope="session")
def quick_run(released, some_data, tmp_path_factory):
    """Runs a solved notebook with QUICK = True in its unzipped handout. Gives that folder."""

    @functools.cache
    def run(assignment, edition):
        desk, room = tmp_path_factory.mktemp("desk"), Classroom(released(edition), assignment, edition)
        shutil.unpack_archive(room.root / "handouts" / f"{assignment}.zip", desk)
        room.course("solution", assignment)
        notebook = nbformat.read(room.root / "solved" / f"{assignment}.ipynb", 4)
        executed = execute(notebook, desk / assignment, quick=True, environment=some_data)
        nbformat.write(executed, desk / assignment / f"{assignment}.ipynb")
        return desk / assignment

    return lambda assignment, edition=FULL: run(assignment, edition)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a released edition, or a file's fixtures, stay in one process."""
    for item in items:
        edition = getattr(item, "callspec", None) and item.callspec.params.get("edition")
        group = (edition or FULL) if "released" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture
def browser():
    drivers = []

    def open_at(address):
        drivers.append(chromium())
        drivers[-1].get(address)
        return drivers[-1]

    yield open_at
    for driver in drivers:
        driver.quit()
