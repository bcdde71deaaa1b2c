"""A folder laid out like Gradescope's, with a Python that has only what the zip asks for."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from classroom import SAMPLE, Classroom

# Landlock's system calls then fail as on a kernel that has none.
WITHOUT_LANDLOCK = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "landlock_create_ruleset")
rules.load()
os.execv(sys.argv[1], sys.argv[1:])
"""
PACKAGES = [Path(path) for path in sys.path if Path(path).name == "site-packages"]


def is_open_to_all(path):
    return all(folder.stat().st_mode & 0o001 for folder in [path, *path.parents])


@pytest.fixture(scope="session")
def open_folder():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="gradescope-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder).resolve()


@pytest.fixture(scope="session")
def sample_zip(released_sample, tmp_path_factory):
    room = Classroom(shutil.copytree(released_sample.root, tmp_path_factory.mktemp("packed") / "course"))
    room.course("gradescope", SAMPLE)
    return room.root / "gradescope" / f"{SAMPLE}.zip"


@pytest.fixture(scope="session")
def installed(open_folder, sample_zip):
    """In place of setup.sh, which downloads. It borrows our packages, and refuses those that the zip does not list."""
    python = Path(sys.executable).resolve()
    if not is_open_to_all(Path(sys.base_prefix)):
        library, copy = Path(sysconfig.get_path("stdlib")), open_folder / "python"
        unused = shutil.ignore_patterns("site-packages", "test", "idlelib", "config-*", "*.opt-?.pyc")
        shutil.copytree(library, copy / "lib" / library.name, ignore=unused)
        for shared in library.parent.glob("*.so*"):
            (copy / "lib" / shared.name).symlink_to(shared)
        (copy / "bin").mkdir()
        python = shutil.copy(python, copy / "bin")
    subprocess.run([python, "-m", "venv", "--without-pip", open_folder / "environment" / "venv"], check=True)
    (packages,) = open_folder.glob("environment/venv/lib/*/site-packages")
    listed = re.findall(r"(?m)^[\w-]+", zipfile.ZipFile(sample_zip).read("requirements.txt").decode())
    lacking = {re.match(r"[\w-]+", line)[0] for line in metadata.requires("trees-and-sequences")} - set(listed)
    refused = [{"beautifulsoup4": "bs4", "pyyaml": "yaml"}.get(name, name) for name in lacking]
    lines = [*map(str, PACKAGES), f"import sys; sys.modules.update(dict.fromkeys({refused}))"]
    (packages / "borrowed.pth").write_text("\n".join(lines), encoding="utf-8")
    return open_folder / "environment"


class Gradescope:
    def __init__(self, root):
        self.root, self.log = root, ""

    def upload(self, autograder):
        shutil.rmtree(self.root / "source", ignore_errors=True)
        shutil.unpack_archive(autograder, self.root / "source")
        Path(shutil.copy(self.root / "source" / "run_autograder", self.root)).chmod(0o755)

    def submit(self, work, landlock=True, unzip=True):
        for name in ("submission", "results"):
            shutil.rmtree(self.root / name, ignore_errors=True)
            (self.root / name).mkdir()
        (shutil.unpack_archive if unzip else shutil.copy)(work, self.root / "submission")
        (self.root / "submission_metadata.json").write_text('{"previous_submissions": []}', encoding="utf-8")
        command = [*([] if landlock else [sys.executable, "-c", WITHOUT_LANDLOCK]), self.root / "run_autograder"]
        variables = os.environ | {"AUTOGRADER_ROOT": str(self.root), "PYTHONPATH": ""}
        self.log = subprocess.check_output(command, cwd=self.root, env=variables, text=True, timeout=300)
        return json.loads((self.root / "results" / "results.json").read_text(encoding="utf-8"))


@pytest.fixture
def site(open_folder, installed, sample_zip):
    if sys.platform != "linux":
        pytest.skip("Confinement needs Linux.")
    site = Gradescope(Path(tempfile.mkdtemp(dir=open_folder)))
    site.root.chmod(0o755)
    (site.root / "environment").symlink_to(installed)
    site.upload(sample_zip)
    return site


@pytest.fixture
def as_root(open_folder):
    if os.geteuid() != 0 or not all(map(is_open_to_all, [open_folder, *PACKAGES])):
        pytest.skip("It needs root, as on Gradescope, and packages that another user may read.")
