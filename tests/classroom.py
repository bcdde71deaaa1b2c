"""A scratch course, driven through the `course` command as a TA would."""

import csv
import io
import json
import os
import shutil
import sys
from contextlib import chdir, closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import nbformat
import numpy as np
from nbgrader.api import Gradebook

from autograder import cli
from autograder.rehearsal.generated_class import filled_in, right_answers, write_zip
from autograder.source.solution import Solution

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
ASSIGNMENTS = sorted(path.parent.name for path in ROOT.glob("solutions/*/cases.py"))
SAMPLE = "line_fit"
FULL = {"predict": 20, "squared_error": 35, "model_error": 10, "absolute_error": 10, "trained_result": 15}
BLANK_QUESTIONS = {"why_outliers": "", "why_bias": ""}
STRICT = f"[late]\ndays_per_term = 0\n[due]\n{SAMPLE} = 2027-02-05 23:59:00\n"
ON_TIME, TWO_DAYS_LATE = "2027-02-05 20:00", "2027-02-07 20:00"
RIGHT, PENALISED = "90", "54"  # Right code with blank questions, on time and two days late under STRICT.


@dataclass
class Reply:
    code: int
    out: str
    err: str


def npz(**arrays):
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    return packed.getvalue()


def scores(marks, names=FULL):
    return {name: marks[name]["score"] for name in names}


def read_csv(path, delimiter=","):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig"), newline=""), delimiter=delimiter))


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def text_shown(notebook):
    return "\n".join(output.get("text") or output.data.get("text/plain", "") for output in outputs_of(notebook))


def environment(**more):
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | more


class Classroom:
    def __init__(self, root, assignment=SAMPLE, edition="full"):
        self.root, self.assignment, self.edition = root, assignment, edition
        self.inbox = root.parent / "inbox"

    @classmethod
    def with_sample(cls, root):
        shutil.copytree(ROOT / "tests" / "sample", root / "solutions")
        shutil.copy(ROOT / "nbgrader_config.py", root)
        room = cls(root)
        room.configure("")
        room.course("release")
        return room

    def configure(self, text):
        (self.root / "course.toml").write_text(text, encoding="utf-8")

    def edit(self, file, old, new):
        path = self.root / "solutions" / self.assignment / file
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new), encoding="utf-8")

    def attempt(self, *arguments):
        out, err, code = io.StringIO(), io.StringIO(), 0
        argv = ["course", *map(str, arguments)]
        with chdir(self.root), redirect_stdout(out), redirect_stderr(err), mock.patch("sys.argv", argv):
            try:
                cli.main()
            except SystemExit as stop:
                code = stop.code or 0
        return Reply(code, out.getvalue(), err.getvalue())

    def course(self, *arguments):
        reply = self.attempt(*arguments)
        assert reply.code == 0, reply.err
        return reply

    def grade(self, *arguments):
        return json.loads(self.course("grade", self.assignment, *arguments, "--json").out)

    @property
    def reference(self):
        return Solution(self.root / "solutions" / self.assignment, self.edition)

    @property
    def blank(self):
        return nbformat.read(self.root / "assignments" / self.assignment / f"{self.assignment}.ipynb", 4)

    def solved(self, **answers):
        return filled_in(self.blank, right_answers(self.reference) | answers)

    def files(self, notebook=None, **answers):
        return {f"{SAMPLE}.ipynb": notebook or self.solved(**answers), f"{SAMPLE}_weights.npz": npz(w=[2.1])}

    def hand_in(self, student, notebook=None, **answers):
        return write_zip(self.inbox / f"{student}.zip", self.files(notebook, **answers))

    def zipped(self, **answers):
        return write_zip(self.root.parent / "scratch.zip", self.files(**answers)).read_bytes()

    def write(self, name, text, encoding="utf-8"):
        path = self.root.parent / name
        path.write_bytes(text.encode(encoding))
        return path

    def gradebook(self):
        return closing(Gradebook(f"sqlite:///{self.root / 'gradebook.db'}"))

    def mark(self, student, comment=None, **points):
        """As formgrader does."""
        with self.gradebook() as book:
            for question, score in points.items():
                grade = book.find_grade(question, self.assignment, self.assignment, student)
                grade.manual_score, grade.needs_manual_grade = score, False
                book.find_comment(question, self.assignment, self.assignment, student).manual_comment = comment
            book.db.commit()

    def exported(self, *options):
        self.course("export", self.assignment, *options)
        return {row["id"]: row for row in read_csv(self.root / "exports" / f"{self.assignment}.csv")}

    def feedback(self, student):
        self.course("feedback", self.assignment)
        path = self.root / "feedback" / student / self.assignment / f"{self.assignment}.html"
        return path.read_text(encoding="utf-8")

    def totals(self, *options):
        return {student: row["total"] for student, row in self.exported(*options).items()}

    def unwritten(self, **answers):
        """A zip with the questions left blank, so that it needs no marker."""
        return self.zipped(**BLANK_QUESTIONS | answers)

    def download(self, files, name="submissions.zip"):
        return write_zip(self.inbox / name, files)

    def worksheet(self, times, name="sheet.csv"):
        """Moodle's, from each participant's number to their name and time."""
        header = "Identifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed,"
        header += "Last modified (submission),Last modified (grade),Feedback comments\n"
        rows = [
            f'Participant {number},{who},{who.split()[0].lower()}@example.edu,Submitted,,100.00,Yes,"{time}",-,\n'
            for number, (who, time) in times.items()
        ]
        return self.write(name, header + "".join(rows))


def add_items(room):
    """An exercise of 20 points and a question of 5."""
    header = '# %%{} nbgrader={{"grade": {}, "grade_id": "{}", "locked": {}, {}"schema_version": 3, "solution": {}}}\n'
    added = header.format("", "false", "residuals", "false", "", "true")
    added += "def residuals(guess, target):\n    # BEGIN SOLUTION\n    return target - guess\n    # END SOLUTION\n\n\n"
    added += header.format("", "true", "check_residuals", "true", '"points": 20, ', "false") + 'check("residuals")\n\n'
    added += "# %% [markdown]\n# **Question 3.** Which constant has the least squared error?\n\n"
    added += header.format(" [markdown]", "true", "why_mean", "false", '"points": 5, ', "true") + "# The mean.\n\n"
    room.edit(f"{SAMPLE}.py", "# %%\nsummary()", f"{added}# %%\nsummary()")
    room.edit(
        "cases.py",
        '        Exercise("absolute',
        '        Exercise("residuals", pairs, call),\n        Exercise("absolute',
    )
