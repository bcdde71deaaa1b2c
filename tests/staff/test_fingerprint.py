"""Which exercises an edit of cases.py touches."""

import pytest
from classroom import ASSIGNMENTS, ROOT

from autograder.source.fingerprint import code_behind
from coursekit.judging.key import read_key
from coursekit.notebook.editions import FULL, in_edition

CASES = """
from data_scripts import sst
SCALE = 2
def shared(x): return SCALE * x
def call_a(answer): return shared(answer(sst.parse("a")))
def call_b(answer): return shared(answer("b"))
def made(name): return Exercise(name, call_b)
def wrapped(exercises): return tuple(exercises)
EXERCISES = [Exercise("a", call_a), made("b")]
EXERCISES += [Exercise("c", plain), *map(made, ["d"])]
ASSIGNMENT = Assignment(wrapped(EXERCISES))
"""


@pytest.mark.parametrize(
    ("old", "new", "touched"),
    [
        ('parse("a")', 'parse("z")', "ad"),
        ('"c", plain', '"c", other', "cd"),
        ("tuple(exercises)", "tuple(map(changed, exercises))", "abcd"),
        ("SCALE = 2", "SCALE = 3", "abcd"),
        ("SCALE = 2", "SCALE = 2\nif SCALE: call_a = call_b", "abcd"),
        ("SCALE = 2", "SCALE = 2\ndef call_a(answer): pass", "abcd"),
    ],
)
def test_an_edit_touches_the_exercises_that_may_reach_it(old, new, touched):
    before, after = (code_behind(text, "abcd") for text in (CASES, CASES.replace(old, new)))
    assert "".join(name for name in before if before[name] != after[name]) == touched


@pytest.mark.parametrize("assignment", ASSIGNMENTS)
def test_our_exercises_are_told_apart(assignment):
    cases = in_edition((ROOT / "solutions" / assignment / "cases.py").read_text(encoding="utf-8"), FULL)
    names = list(read_key(ROOT / "assignments" / assignment / f"{assignment}.key").exercises)
    assert [name for name, code in code_behind(cases, names).items() if code == cases] == []
