"""A new course from this one."""

from classroom import FULL, SAMPLE, Classroom, scores

from autograder.source.course import Course
from autograder.store.database import open_store
from autograder.store.records import RubricEdit

SETTINGS = f"""title = 'Trees, "again"'
time_zone = "Europe/Berlin"
late.days_per_term = 7
weights.{SAMPLE} = 2.5
due.{SAMPLE} = 2027-02-05
void.{SAMPLE} = ["predict"]
extensions.{SAMPLE}.zebedee = 2027-02-12  # zebedee was ill.
extra_late_days.zebedee = 2
"""


def test_next_term_has_the_edits_and_rules_and_nothing_of_the_students(room):
    room.configure(SETTINGS)
    room.edit(f"{SAMPLE}.py", '"points": 20', '"points": 25')
    room.grade(room.hand_in("zebedee"))
    with open_store(room.root) as store:
        store.rubrics.add(SAMPLE, "why_outliers", RubricEdit("x", -1, 12, "Says <% cube %>.", "The power."))
        store.rubrics.add(SAMPLE, "why_outliers", RubricEdit("y", 2, 12, "Half right.", "A start."))
    assert "inside this course" in room.attempt("next-term", "next").err
    assert "why_outliers: markers edited" in room.course("next-term", "../next").err
    assert "not empty" in room.attempt("next-term", "../next").err
    new = Classroom(room.root.with_name("next"))
    assert not any(b"zebedee" in path.read_bytes() for path in new.root.rglob("*") if path.is_file())
    assert [path.name for path in (new.root / ".course").iterdir()] == ["seed"]
    assert len({(one.root / ".course" / "seed").read_bytes() for one in (room, new)}) == 2
    was, now = Course(room.root).settings, Course(new.root).settings
    assert (now.title, now.time_zone, now.late, now.weights) == (was.title, was.time_zone, was.late, was.weights)
    assert (now.due, now.void, now.extensions, now.extra_late_days) == ({}, {}, {}, {})
    rubric = new.reference.rubrics["why_outliers"]
    assert sorted(item.points for item in rubric.items) == [-1, 4, 8]
    assert "Markers also gave 2 for: Half right." in rubric.model_answer
    new.course("release")
    new.course("solution", SAMPLE)
    solved = (new.root / "solved" / f"{SAMPLE}.ipynb").read_text(encoding="utf-8")
    assert ("Squaring lets" in solved, "Half right" in solved) == (True, False)
    assert scores(new.grade(new.hand_in("ann"))["ann"]) == FULL | {"predict": 25}
