"""Imports flow one way, as docs/architecture.md says."""

import ast
import re

import pytest
from classroom import ROOT

STAFF = ["store", "source", "releasing", "lms", "intake", "sandbox", "grading", "desk", "results", "gradescope"]
STAFF += ["upgrading", "rehearsal", "cli"]
STUDENT = ["notebook", "loading", "running", "judging", "diagnosis", "student"]
# Top-level modules that anything may import, and those that may import anything.
FIRST = {
    "autograder": ["authoring", "workers"],
    "coursekit": ["errors", "spec", "inputs", "calls", "torch_calls", "tensorflow_calls", "colab", "plots"],
}
LAST = {"autograder": ["nbgrader_exchange", "nbgrader_commands"], "coursekit": ["training", "__main__", "__init__"]}
ORDER = {
    package: [*FIRST[package], *folders, *LAST[package]]
    for package, folders in [("autograder", STAFF), ("coursekit", STUDENT)]
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("package", ORDER)
def test_a_folder_imports_only_what_comes_before_it(package):
    order, backwards = ORDER[package], []
    for path in (path for path in (ROOT / package).rglob("*.py") if path.stat().st_size):
        place = order.index(path.relative_to(ROOT / package).parts[0].removesuffix(".py"))
        for top, *rest in imports_of(path):
            if (top == package and order.index(rest[0]) > place) or (package, top) == ("coursekit", "autograder"):
                backwards.append(f"{path.relative_to(ROOT)} imports {top}.{rest[0]}")
    assert backwards == []


def test_the_store_alone_has_sql_and_the_private_folder():
    outside = [path for path in (ROOT / "autograder").rglob("*.py") if path.parent.name != "store"]
    plumbing = re.compile(r'sqlite3|store\.db\b|\bSELECT\b|"\.course"')
    assert [path.name for path in outside if plumbing.search(path.read_text(encoding="utf-8"))] == []


def test_the_architecture_page_lists_the_folders_in_this_order():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    assert re.findall(r"(?m)^  (\w+)/ ", page) == STUDENT + STAFF
