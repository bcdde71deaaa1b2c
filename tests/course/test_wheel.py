"""The wheel, installed outside the checkout. It borrows this environment's dependencies."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from classroom import ASSIGNMENTS, ROOT, SAMPLE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Confinement needs Linux.")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    venv.create(folder / "env", with_pip=True)
    (context := folder / "context").mkdir()  # What the container's build is given.
    for name in re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text(encoding="utf-8")):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    subprocess.run([folder / "env/bin/pip", "install", "--quiet", "--no-deps", context], check=True)
    (packages,) = (folder / "env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    for shared in ("share", "bin/alembic"):
        (folder / "env" / shared).symlink_to(Path(sys.prefix, shared))

    def course(*arguments, cwd=folder):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("COURSE_")}
        variables |= {"XDG_CACHE_HOME": str(folder), "TMPDIR": str(folder)}
        return subprocess.check_output([folder / "env/bin/course", *arguments], cwd=cwd, env=variables, text=True)

    return folder, packages, course


def test_a_new_course_grades_and_hides_the_wheels_solutions(installed, released_sample):
    folder, packages, course = installed
    course("init", "new")
    root = folder / "new"
    assert sorted(path.name for path in (root / "solutions").iterdir()) == ASSIGNMENTS
    assert ".course" in (root / ".gitignore").read_text(encoding="utf-8")
    shutil.copytree(ROOT / "tests" / "sample" / SAMPLE, root / "solutions" / SAMPLE)
    assert "no due date" in course("release", SAMPLE, cwd=root)
    secret = next(packages.glob("autograder/starter/solutions/*/mistakes.py"))
    peeking = released_sample.solved(predict=f"def predict(x, w, b): open({str(secret)!r})")
    (folder / "ann.ipynb").write_text(json.dumps(peeking), encoding="utf-8")
    marks = json.loads(course("grade", SAMPLE, folder / "ann.ipynb", "--json", cwd=root))["ann"]
    assert (marks["squared_error"]["score"], marks["predict"]["message"][:15]) == (35, "PermissionError")
    course("gradescope", SAMPLE, cwd=root)
    packed = zipfile.ZipFile(root / "gradescope" / f"{SAMPLE}.zip").namelist()
    assert "setup.sh" in packed and not [name for name in packed if re.search("starter|mistakes", name)]


def test_the_demo_runs_on_practice_data(installed):
    output = installed[2]("demo", "ecg_autoencoder")
    assert "generated practice data" in output
    rows = {
        name: (status, rest) for name, status, rest in re.findall(r"(?m)^ (\S+) +(graded|re\w+d) +([\d.]*)", output)
    }
    assert rows["all-right"][1] == rows["damaged"][1]
    assert float(rows["all-right"][1]) > float(rows["mistakes"][1]) > float(rows["untouched"][1]) == 0
    assert rows["cut-off"] == ("refused", "")
    assert all(Path(page).exists() for page in re.findall(r"/\S+\.html", output))
