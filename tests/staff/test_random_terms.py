"""Random terms, played through the `course` command, against a small model of the rules in docs/ta.md."""

import shutil
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count

from classroom import SAMPLE, STRICT, Classroom, read_csv
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from autograder.results.totals import totals_of
from autograder.sandbox import executors, launcher
from autograder.source.course import Course
from autograder.store.database import open_store

CANVAS_IDS = {"ann": 101, "bob": 102, "cy": 103}
CREDIT = {"1": 1, "1.0": 1, "2": 0.2, "3": 0.2}  # By the factor in the answer to `absolute_error`.
OTHER_POINTS = 80
STUDENT = st.sampled_from(list(CANVAS_IDS))


@dataclass
class Attempt:
    sender: str
    code: str
    text: str
    said_late: bool
    days_late: int | None = None
    discarded: bool = False
    said: dict = field(default_factory=dict)  # By item: when, and the share of the points or None.


class Rules:
    def __init__(self):
        self.attempts, self.clock = [], count()
        self.owners = {sender: student for student in CANVAS_IDS for sender in (student, f"canvas {student}")}
        self.points = {"absolute_error": 10, "why_bias": 8}

    def history(self, student):
        return [one for one in self.attempts if self.owners.get(one.sender, one.sender) == student]

    def kept(self, student):
        return [one for one in self.history(student) if not one.discarded]

    def share(self, student, item):
        *earlier, latest = self.kept(student)
        answer = (lambda one: one.code) if item == "absolute_error" else (lambda one: one.text)
        automatic = CREDIT[latest.code] if item == "absolute_error" else None if latest.text else 0
        same = [one.said[item] for one in self.history(student) if item in one.said and answer(one) == answer(latest)]
        if same:
            _, share = latest.said.get(item) or max(same)
            return automatic if share is None else share
        marked = [one for one in earlier if item in one.said]
        if not marked or (share := marked[-1].said[item][1]) is None:
            return automatic
        return 1 if item == "absolute_error" and automatic == 1 and share >= CREDIT[marked[-1].code] else None

    def total(self, student):
        if not self.kept(student):
            return None
        latest, history = self.kept(student)[-1], self.history(student)
        before = history[: [id(one) for one in history].index(id(latest))]
        flagged = latest.said_late if latest.sender.startswith("canvas") else any(one.said_late for one in before)
        if latest.days_late is None and (flagged or any(one.days_late for one in before)):
            return None
        shares = {item: self.share(student, item) for item in self.points}
        if None in shares.values():
            return None
        earned = OTHER_POINTS + sum(share * self.points[item] for item, share in shares.items())
        return round(earned * (1 - 0.2 * (latest.days_late or 0)), 2)


def test_random_terms(released_sample, tmp_path, monkeypatch):
    for module in (launcher, executors):  # One fork server for all of them.
        monkeypatch.setattr(module, "stop_servers", lambda: None)
    terms = []

    def someone_has_work(term):
        return any(term.rules.kept(student) for student in CANVAS_IDS)

    class Term(RuleBasedStateMachine):
        @initialize()
        def begin(self):
            shutil.rmtree(tmp_path / "course", ignore_errors=True)
            self.room, self.rules = Classroom(shutil.copytree(released_sample.root, tmp_path / "course")), Rules()
            self.room.configure(STRICT)
            rows = "".join(f"{name},{number},{name},A,\n" for name, number in CANVAS_IDS.items())
            header = "Student,ID,SIS User ID,Section,Line fit (1)\nPoints Possible,,,,200\n"
            self.room.course("roster", self.room.write("class.csv", header + rows))
            terms.append(self.rules)

        def with_work(self, pick):
            students = [student for student in CANVAS_IDS if self.rules.kept(student)]
            return students[pick % len(students)]

        @rule(
            sender=st.sampled_from(["ann", "canvas ann", "bob", "canvas bob", "typo"]),
            code=st.sampled_from(list(CREDIT)),
            text=st.sampled_from(["", "One.", "Two."]),
            late=st.booleans(),
        )
        def hand_in(self, sender, code, text, late):
            number, (system, _, name) = len(self.rules.attempts) + 1, sender.rpartition(" ")
            answer = f"def absolute_error(guess, target): return {code} * np.abs(guess - target).mean()  # {number}"
            file = f"{name}{'_LATE' * late}_{CANVAS_IDS[name]}_{number}_x" if system else name
            self.room.grade(self.room.hand_in(file, absolute_error=answer, why_bias=text, why_outliers=""))
            self.rules.attempts.append(Attempt(sender, code, text, late and bool(system)))

        @precondition(lambda self: any(one.sender == "typo" and not one.discarded for one in self.rules.attempts))
        @rule(student=STUDENT)
        def match(self, student):
            self.room.course("match", SAMPLE, "typo", student, "--force")
            self.rules.owners["typo"] = student

        @precondition(someone_has_work)
        @rule(pick=st.integers(0, 2), undo=st.booleans())
        def discard(self, pick, undo):
            student = self.with_work(pick)
            self.room.course("discard", SAMPLE, student, *["--undo"] * undo)
            for attempt in self.rules.history(student) if undo else self.rules.kept(student)[-1:]:
                attempt.discarded = not undo
            self.room.attempt("grade", SAMPLE)

        @precondition(someone_has_work)
        @rule(pick=st.integers(0, 2), days=st.integers(0, 3))
        def time(self, pick, days):
            student = self.with_work(pick)
            self.room.course("times", SAMPLE, student, datetime(2027, 2, 5, 20) + timedelta(days))
            self.rules.kept(student)[-1].days_late = days

        @precondition(someone_has_work)
        @rule(pick=st.integers(0, 2), share=st.sampled_from([None, 0, 0.5, 1]))
        def override(self, pick, share):
            student, item = self.with_work(pick), "absolute_error"
            points = "auto" if share is None else share * self.rules.points[item]
            self.room.course("override", SAMPLE, student, item, points, "--reason", "Asked for.")
            self.rules.kept(student)[-1].said[item] = next(self.rules.clock), share

        @precondition(someone_has_work)
        @rule(pick=st.integers(0, 2), share=st.sampled_from([0.25, 0.5, 1]))
        def mark(self, pick, share):
            student = self.with_work(pick)
            if self.rules.share(student, "why_bias") != share:  # Typing what a box already holds changes nothing.
                self.room.mark(student, why_bias=share * self.rules.points["why_bias"])
                self.rules.kept(student)[-1].said["why_bias"] = next(self.rules.clock), share

        @precondition(someone_has_work)
        @rule(points=st.sampled_from([8, 16]), force=st.booleans())
        def regrade(self, points, force):
            header = '"why_bias", "locked": false, "points": {}'.format
            self.room.edit(f"{SAMPLE}.py", header(self.rules.points["why_bias"]), header(points))
            self.room.grade(*["--force"] * force)
            self.rules.points["why_bias"] = points

        @precondition(someone_has_work)
        @rule()
        def export(self):
            self.room.course("export", SAMPLE, "--format", "canvas")
            rows = read_csv(self.room.root / "exports" / f"{SAMPLE}-canvas.csv")[1:]
            scale = 200 / (92 + self.rules.points["why_bias"])
            totals = {student: self.rules.total(student) for student in CANVAS_IDS}
            expected = {student: round(total * scale, 2) for student, total in totals.items() if total is not None}
            assert {row["Student"]: float(row["Line fit (1)"]) for row in rows} == expected

        @invariant()
        def totals_agree(self):
            # As `course status` reads them, since an export would take markers' entries in after every step.
            with open_store(self.room.root, writing=False) as store:
                found = totals_of(Course(self.room.root), store, SAMPLE).submissions
            students = [*CANVAS_IDS, *["typo"] * bool(self.rules.kept("typo"))]
            assert {one.student.id: one.final() for one in found} == {name: self.rules.total(name) for name in students}

    try:
        run_state_machine_as_test(Term, settings=settings(max_examples=14, stateful_step_count=30))
    finally:
        monkeypatch.undo()
        launcher.stop_servers()
    attempts = [attempt for rules in terms for attempt in rules.attempts]
    assert all(
        [
            any(one.discarded for one in attempts),
            any(one.said for one in attempts),
            any(one.days_late for one in attempts),
        ]
    )
