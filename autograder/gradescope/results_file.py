"""Gradescope's `results.json`. Every part states who may see it, since the default is everyone."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autograder.gradescope.bundle import Plan
from autograder.store.records import Finding, Item
from coursekit.notebook.files import write_atomically

AT_ONCE, ON_PUBLISHING = "visible", "after_published"
NEEDS_A_PERSON = "NEEDS A PERSON"
NOT_MARKED = Finding(None, "The autograder did not mark this, so a person does. It is not a zero.")


@dataclass(frozen=True)
class Check:
    """What a student sees at once. It has no score, and neither passes nor fails if that is not known."""

    name: str
    message: str
    passed: bool | None


@dataclass
class Results:
    assignment: str
    plan: Plan
    checks: list[Check] = field(default_factory=list)
    marks: dict[str, Finding] = field(default_factory=dict)  # An item that is not here yet goes to a person.

    def write(self, path: Path) -> None:
        items = self.plan.items
        findings = {item.name: self._finding(item) for item in items}
        scores = {item.name: _score(item, findings[item.name]) for item in items}
        regular = [item for item in items if not item.extra_credit]
        whole = sum(item.points for item in regular)
        counted = sum(item.points for item in regular if findings[item.name].in_handout)
        waiting = [name for name, one in findings.items() if scores[name] is None and (one.in_handout or not counted)]
        tests = [_test(check.name, check.message, AT_ONCE, check.passed) for check in self.checks]
        tests += [_marked(item, findings[item.name], item.name in waiting) for item in items]
        total = sum(score or 0 for score in scores.values())
        if 0 < counted < whole:
            added = sum(scores[item.name] or 0 for item in regular) * (whole / counted - 1)
            why = f"Your handout had {counted:g} of today's {whole:g} points, so yours are scaled to the whole."
            tests.append(_test("Scaling", why, ON_PUBLISHING, None) | {"score": round(added, 2)})
            total += added
        for_staff = {"assignment": self.assignment, "out_of": whole, "marks": scores, "needs_a_person": waiting}
        results = {
            "score": round(total, 2),  # Gradescope wants one. While an item waits, it is the least that is due.
            "visibility": ON_PUBLISHING,
            "stdout_visibility": "hidden",
            "test_name_format": "text",
            "test_output_format": "text",
            "extra_data": for_staff,
            "tests": tests,
        }
        write_atomically(path, json.dumps(results, indent=1).encode())

    def _finding(self, item: Item) -> Finding:
        if item.name in self.plan.void:
            return Finding(1.0, "Void: everyone gets these points.")
        return self.marks.get(item.name, NOT_MARKED)


def _score(item: Item, finding: Finding) -> float | None:
    return None if finding.credit is None else round(finding.credit * item.points, 2)


def _marked(item: Item, finding: Finding, waits: bool) -> dict[str, Any]:
    if waits:
        return _test(f"{item.name}: {NEEDS_A_PERSON}", finding.message, ON_PUBLISHING, False) | {
            "max_score": item.points
        }
    if finding.credit is None:
        return _test(item.name, finding.message, ON_PUBLISHING, None)
    test = _test(item.name + " (extra credit)" * item.extra_credit, finding.message, ON_PUBLISHING, finding.credit == 1)
    return test | {"score": _score(item, finding), "max_score": item.points}


def _test(name: str, output: str, visibility: str, passed: bool | None) -> dict[str, Any]:
    status = {} if passed is None else {"status": "passed" if passed else "failed"}
    return {"name": name, "output": output, "visibility": visibility, **status}
