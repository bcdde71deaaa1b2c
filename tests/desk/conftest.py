"""A small graded class, and markers who call the desk as its pages do."""

import re
import shutil
from contextlib import ExitStack

import pytest
from classroom import SAMPLE, Classroom

from autograder.desk.app import Desk
from autograder.source.course import Course
from autograder.upgrading.opening import open_for_marking

ITEMISED = """# Squaring lets one large residual outweigh many small ones.
#
# Rubric:
# - 6 points: Names the square.
#   For the student: The shape of the loss.
# - 4 points: Says that one residual outweighs the rest.
#   For the student: What follows for large errors.
# - 2 points: Proposes the absolute error.
#   For the student: A remedy.
"""
PROSE = "# The line is pinned to the origin.\n#\n# Rubric: half for the origin, half for centring.\n"
NO_BIAS = "def predict(x, w, b):\n    return x @ w"
COPIED = "The loss squares each residual, so that one far point costs more than all of the near points together"
CLASS = {
    "ann": {"why_outliers": f"{COPIED}.", "predict": NO_BIAS},
    "bob": {"why_outliers": "Gradient descent overshoots when the learning rate is high.", "predict": NO_BIAS},
    "cy": {"why_outliers": f"{COPIED} do.", "predict": "def predict(x, w, b):\n    return 2 * (x @ w + b)"},
    "di": {"why_outliers": "The learning rate is too high, so gradient descent jumps."},
    "ed": {"why_outliers": "YOUR ANSWER HERE"},
}


class Marker:
    def __init__(self, desk, who, item="why_outliers"):
        self.desk, self.who, self.item, self.client = desk, who, item, desk.app.test_client()

    def post(self, name, **values):
        body = {"a": SAMPLE, "item": self.item, "who": self.who, "page": self.who} | values
        return self.client.post(f"/api/{name}", json=body, headers={"X-Desk-Token": self.desk.token})

    def call(self, name, **values):
        reply = self.post(name, **values)
        assert reply.status_code == 200, reply.json
        return reply.json

    def page(self, **query):
        reply = self.client.get("/", query_string={"token": self.desk.token, **query})
        assert reply.status_code == 200, reply.text
        return reply.text

    def open(self, student):
        self.page()  # Reads the class at once.
        for key in re.findall(r'data-open="(\w+)"', self.call("listing", item="why_bias")["html"]):
            if self.call("watch", key=key, names=True)["name"].rstrip(")").rpartition("(")[2] == student:
                return self.call("open", key=key)
        return None

    @property
    def rubric(self):
        return self.call("watch")["question"]["rubric"]

    def save(self, opened, *numbers, comment=None, **mark):
        """Numbers are those of the rubric's keys."""
        mark = {"marked": True, "ticked": [self.rubric[number - 1]["id"] for number in numbers]} | mark
        save = {name: opened["answer"][name] for name in ("key", "version")} | {"mark": mark, "comment": comment}
        return self.post("save", saves=[save])

    def mark(self, student, *numbers, **more):
        reply = self.save(self.open(student), *numbers, **more)
        assert reply.status_code == 200, reply.json

    def edit(self, number, **changes):
        """Number 0 adds an item."""
        new = {"id": f"{abs(hash(self.who)) % 2**16:04x}{len(self.rubric):04x}", "version": 0, "for_student": ""}
        return self.post("rubric", edit=(self.rubric[number - 1] if number else new) | changes)


@pytest.fixture(scope="session")
def graded_sample(released_sample, tmp_path_factory):
    room = Classroom(shutil.copytree(released_sample.root, tmp_path_factory.mktemp("graded") / "course"))
    source = room.root / "solutions" / SAMPLE / f"{SAMPLE}.py"
    for question, rubric in {"why_outliers": ITEMISED, "why_bias": PROSE}.items():
        text = re.sub(rf'("grade_id": "{question}".*\n)(#.*\n)+', rf"\1{rubric}", source.read_text(encoding="utf-8"))
        source.write_text(text, encoding="utf-8")
    room.course("release")
    room.course("roster", room.write("class.csv", "id,name\nann,Ann Lee\nbob,Bob Ray\ncy,Cy\ndi,Di\ned,Ed\neve,Eve\n"))
    room.grade(*(room.hand_in(student, **answers) for student, answers in CLASS.items()))
    return room


@pytest.fixture
def room(graded_sample, tmp_path):
    return Classroom(shutil.copytree(graded_sample.root, tmp_path / "course"))


@pytest.fixture
def marker(room):
    """Markers in one course folder share a desk."""
    desks = {}
    with ExitStack() as stack:

        def sit_down(who="Kim", item="why_outliers", at=room):
            if at.root not in desks:
                desks[at.root] = Desk(Course(at.root), stack.enter_context(open_for_marking(Course(at.root))))
            return Marker(desks[at.root], who, item)

        yield sit_down
