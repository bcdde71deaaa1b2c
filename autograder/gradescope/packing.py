"""`course gradescope`: the zip, built from a list of what goes in."""

import importlib
import io
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import msgspec

import data_scripts
from autograder.gradescope.bundle import DATA, ENGINE, FILES, PLAN, PRIVATE, PUBLIC_KEY, SECRET_KEY, Plan
from autograder.grading.marks import void_items
from autograder.releasing.mark_scheme import MarkScheme, current_scheme
from autograder.releasing.record import release_of, released_key, released_prompts
from autograder.source.course import PACKAGE, Course
from autograder.source.slips import require_sound
from autograder.source.solution import solution_of
from autograder.store.database import Store
from autograder.store.records import WRITTEN, Item
from coursekit.errors import CourseError
from coursekit.judging.key import Key
from coursekit.loading.own_modules import own_modules
from coursekit.notebook.files import write_atomically
from data_scripts.sources import fetch

FOR_THE_ENGINE = ("msgspec", "numpy", "pooch", "psutil", "py-landlock", "pyseccomp")
# What handing in lets an answer use without a warning.
FOR_ANSWERS = ("ipython", "jaxtyping", "matplotlib", "scikit-learn", "scipy", "tqdm", "typing-extensions")
WITH_A_FRAMEWORK = {"tensorflow": ["keras"]}
# Resident at the peak, as docs/gradescope.md has them, with a margin.
MEGABYTES, MEGABYTES_WITHOUT = {"tensorflow": 700, "torch": 400}, 300


def write_autograder(course: Course, store: Store, assignment: str, minutes: float) -> tuple[Path, list[Item], int]:
    """Returns the zip, the items that it marks, and the megabytes that honest work needs."""
    solution = solution_of(course, assignment)
    require_sound(solution, released_prompts(course, solution))
    scheme = current_scheme(course, store, solution)
    releases = list(store.releases.all(assignment).values())
    if not releases and (key := released_key(course, assignment)):
        releases = [release_of(key)]  # It was released in another copy of the course.
    items, void = [item for item in scheme.items if item.kind != WRITTEN], void_items(course, assignment, scheme.items)
    plan = Plan(items, void, course.settings.limits, release_of(scheme.public), releases, minutes)
    measuring = _measuring_code(scheme) if scheme.public.trained_points else {}
    private = {PLAN: msgspec.json.encode(plan), SECRET_KEY: _saved(scheme.secret), PUBLIC_KEY: _saved(scheme.public)}
    private |= {f"{FILES}/{name}": data for name, data in (scheme.shipped | measuring).items()}
    private |= {f"{DATA}/{name}": data for name, data in _data_for(measuring.values()).items()}
    scripts = {path.name: path.read_text(encoding="utf-8").encode() for path in _scripts()}  # With Linux's line ends.
    contents = scripts | {
        "python-version": "{}.{}\n".format(*sys.version_info).encode(),
        "requirements.txt": _requirements(scheme).encode(),
        **{f"{ENGINE}/{path.relative_to(PACKAGE.parent).as_posix()}": path.read_bytes() for path in _engine()},
        **{f"{PRIVATE}/{name}": data for name, data in private.items()},
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for member, data in contents.items():
            info = zipfile.ZipInfo(member, (2020, 1, 1, 0, 0, 0))
            info.create_system = 3  # Unix, or a zip made on Windows would have no modes.
            info.external_attr = (0o100755 if member in scripts else 0o100644) << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED)
    path = course.root / "gradescope" / f"{assignment}.zip"
    write_atomically(path, packed.getvalue())
    return path, items, MEGABYTES_WITHOUT + sum(MEGABYTES[name] for name in scheme.public.frameworks)


def _scripts() -> list[Path]:
    return [Path(__file__).with_name("scripts") / name for name in ("setup.sh", "run_autograder")]


def _engine() -> list[Path]:
    packages = (PACKAGE, PACKAGE.with_name("coursekit"), PACKAGE.with_name("data_scripts"))
    found = sorted(path for package in packages for path in package.rglob("*.py"))
    return [path for path in found if not path.is_relative_to(PACKAGE / "starter")]  # A wheel's solutions.


def _saved(key: Key) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        key.save(path := Path(folder, "key"))
        return path.read_bytes()


def _measuring_code(scheme: MarkScheme) -> dict[str, bytes]:
    """`trained.py`, and the files of the solution's folder that it imports."""
    folder, name = scheme.solution.folder, scheme.solution.name
    beside = {path.relative_to(folder).as_posix(): path.read_bytes for path in folder.rglob("*.py")}
    code = own_modules(["import trained"], beside, scheme.public.ships)
    for secret in code.keys() & {f"{name}.py", "mistakes.py"}:
        raise CourseError(f"{name}: trained.py imports {secret}, which must not go to Gradescope.")
    return code


def _data_for(code: Iterable[bytes]) -> dict[str, bytes]:
    """It travels in the zip, so that neither the build nor a run depends on a download."""
    words = set(re.findall(r"\w+", b"\n".join(code).decode("utf-8", "replace")))
    modules = [importlib.import_module(f"data_scripts.{name}") for name in data_scripts.NAMES if name in words]
    return {file.path: fetch(file).read_bytes() for module in modules for file in module.FILES}


def _requirements(scheme: MarkScheme) -> str:
    frameworks = [name for one in scheme.public.frameworks for name in (one, *WITH_A_FRAMEWORK.get(one, []))]
    names = {*FOR_THE_ENGINE, *FOR_ANSWERS, *frameworks, *scheme.solution.assignment.requirements}
    return "".join(f"{_as_installed(name)}\n" for name in sorted(names))


def _as_installed(package: str) -> str:
    """The version that the keys were made with. A Mac has no Landlock, for one, and then any will do."""
    try:
        return f"{package}=={metadata.version(package).partition('+')[0]}"
    except metadata.PackageNotFoundError:
        return package
