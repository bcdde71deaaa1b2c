"""Diagnoses in grading, and rules that bind only the handouts that stated them."""

import pytest
from classroom import SAMPLE

from autograder.sandbox import launcher

WRONG = "def predict(x, w, b):\n    scores = x @ w\n    return b - scores"
FRAGILE = (
    "def absolute_error(guess, target):\n    return float(np.mean((guess - target) ** 2 / np.abs(guess - target)))"
)
STATEMENT = "A guess may be exactly right."


def test_every_output_has_the_diagnosis_and_identical_answers_are_looked_into_once(room, monkeypatch):
    asked, diagnose = [], launcher.diagnose_job
    monkeypatch.setattr(launcher, "diagnose_job", lambda job, *rest: asked.append(job) or diagnose(job, *rest))
    for student in ("ann", "bob"):
        room.hand_in(student, predict=WRONG)
    before = room.grade(room.inbox, "--no-hints")
    assert (before["ann"]["predict"]["hint"], asked) == (None, [])
    for student, marks in room.grade(room.inbox).items():
        found = [marks["predict"][part] for part in ("score", "hint", "line")]
        assert found == [before[student]["predict"]["score"], "A sign is wrong here.", "return b - scores"]
        assert marks["model_error"]["hint"] == "Fix `predict` first: this exercise builds on it."
        assert (marks["squared_error"]["hint"], marks["squared_error"]["line"]) == (None, None)
    room.grade(room.inbox)
    assert [len(job.requests) for job in asked] == [1]
    assert "Line 3:  return b - scores\nHint: A sign is wrong here." in room.feedback("bob")
    room.course("report", SAMPLE)
    report = (room.root / "reports" / f"{SAMPLE}.html").read_text(encoding="utf-8")
    assert "ann, bob" in report.partition("A sign is wrong here.")[2].partition("</tr>")[0]


@pytest.mark.parametrize(("handout", "score"), [("old", 10), ("new", 7), ("mixed", None)])
def test_a_new_rule_costs_only_work_on_a_handout_that_stated_it(room, handout, score):
    old = room.solved(absolute_error=FRAGILE)
    rule = f'Rule("{STATEMENT}", "no error", lambda rng: [dict.fromkeys(["guess", "target"], np.ones(3))])'
    room.edit("cases.py", "extra_credit=True", f"extra_credit=True, rules=({rule},)")
    room.edit("cases.py", "Result, ", "Result, Rule, ")
    room.course("release")
    new = room.solved(absolute_error=FRAGILE)
    assert any(STATEMENT in cell.source for cell in new.cells)
    new.cells += [cell for cell in old.cells if "# Handout" in cell.source and handout == "mixed"]
    marks = room.grade(room.hand_in("ann", old if handout == "old" else new))["ann"]
    assert (marks["absolute_error"]["score"], marks["predict"]["score"]) == (score, 20)
