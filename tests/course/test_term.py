"""A whole term of a generated class of 30. The expected marks are worked out here, from the plan of who does what."""

import json
import re
import shutil
from datetime import datetime, timedelta

import numpy as np
from classroom import Classroom, read_csv

from autograder.rehearsal.generated_class import without_metadata, write_zip

DUE = {"tree_nets": datetime(2027, 2, 5, 23, 59), "vrnn": datetime(2027, 3, 5, 23, 59)}
DUE["ecg_autoencoder"] = datetime(2027, 4, 2, 23, 59)
CLASS = range(30)
MISSING, CUT_OFF, RESUBMITS, OVERRIDDEN, EXTENDED, TRAINS = 3, 4, 5, 6, 7, 8
HOURS_LATE = {EXTENDED: [100, 0, 0], 10: [1, 25, 49], 11: [73, 49, 1], 12: [0, 250, 0]}
# With five free days, at most three at once, and 20% for each further day. The extension covers student 7.
KEPT_SHARE = {10: [1, 1, 0.8], 11: [0.8, 0.8, 0.8], 12: [1, 0, 1]}
# An exercise that no other joins is left blank by some and crashed by others, and later changes its points.
RAISED_BY = 2


def settings(void=""):
    dates = "\n".join(f"{name} = {due}" for name, due in DUE.items())
    return f'time_zone = "Europe/Berlin"\n[due]\n{dates}\n[extensions]\ntree_nets."007" = 2027-02-12\n[void]\n{void}'


def points_in(room):
    source = (room.root / "solutions" / room.assignment / f"{room.assignment}.py").read_text(encoding="utf-8")
    headers = "\n".join(line for line in source.splitlines() if "tags=" not in line or '"full"' in line)
    found = re.findall(r'"grade_id": "(?:check_)?(\w+)", "locked": \w+, "points": ([\d.]+)', headers)
    return {name: float(points) for name, points in found}


def lone_exercises(room):
    exercises = room.reference.assignment.exercises
    used = "\n".join(source.partition("BEGIN SOLUTION")[2] for source in room.reference.answers.values())
    used += "".join(f" {part}(" for one in exercises for part in one.joins)
    return [one.name for one in exercises if not one.joins and not re.search(rf"\b{one.name}\(", used)]


def upload(room, student, skipped, weights):
    changes = {}
    if student % 5 == 1:
        changes[skipped] = f"def {skipped}(:" if student % 2 else f"import os\n{skipped} = os.abort()"
    notebook = room.solved(**changes)
    name = f"{room.assignment}.ipynb"
    if student % 7 == 2:
        notebook, name = without_metadata(notebook), f"work/Copy of {name}"
    files = {name: notebook} | ({weights.name: weights.read_bytes()} if student == TRAINS else {})
    data = write_zip(room.root.parent / "upload.zip", files).read_bytes()
    return data[:500] if student == CUT_OFF else data


def test_a_term(released_course, quick_run, some_data, tmp_path, monkeypatch):
    for name, value in some_data.items():
        monkeypatch.setenv(name, value)
    root = shutil.copytree(released_course, tmp_path / "course")
    rooms = [Classroom(root, name) for name in DUE]
    rooms[0].configure(settings())
    header = "Student,ID,SIS User ID,SIS Login ID,Section,Tree nets (1),VRNN (2),ECG autoencoder (3)\n"
    people = "".join(f'"Nuñez{n}, Zoë",{900 + n},{n:03},z{n},A,,,\n' for n in CLASS)
    rooms[0].course("roster", rooms[0].write("canvas.csv", f"{header}    Points Possible,,,,,100,100,100\n{people}"))

    expected = {}
    for index, room in enumerate(rooms):
        name, points, questions = room.assignment, points_in(room), list(room.reference.questions)
        skipped, weights = lone_exercises(room)[0], quick_run(name) / f"{name}_weights.npz"
        present = [student for student in CLASS if student != MISSING]
        files = {f"nuñez{n}zoë_{900 + n}_{n + 100}_{n:03}.zip": upload(room, n, skipped, weights) for n in present}
        files[f"nuñez5zoë_905_1_{name}.ipynb"] = json.dumps(room.blank).encode()  # The earlier attempt of RESUBMITS.
        marks = room.grade(write_zip(room.inbox / "submissions.zip", files))
        assert re.search(r"Full marks at", marks[f"{TRAINS:03}"]["trained_result"]["message"])
        times = [(n, DUE[name] + timedelta(hours=HOURS_LATE.get(n, [0] * 3)[index])) for n in present]
        room.course("times", name, room.write("times.csv", "login,time\n" + "".join(f"z{n},{t}\n" for n, t in times)))

        graded = [student for student in present if student != CUT_OFF]
        for student in graded:
            room.mark(f"{student:03}", "Seen.", **dict.fromkeys(questions, student % 3))
        room.course("override", name, "z6", "trained_result", "7.5", "--reason", "The weights came by mail.")
        trained = {OVERRIDDEN: 7.5, TRAINS: points["trained_result"] * trained_share(room, weights)}
        code = sum(points[exercise] for exercise in room.reference.answers)
        expected[name] = {
            n: code - points[skipped] * (n % 5 == 1) + len(questions) * (n % 3) + trained.get(n, 0) for n in graded
        }

    # After marking, one exercise turns out to deserve more points, and one of another assignment is voided.
    last, raised = rooms[2], lone_exercises(rooms[2])[0]
    old = f'"check_{raised}", "locked": true, "points": '
    last.edit(
        "ecg_autoencoder.py", f"{old}{points_in(last)[raised]:g}", f"{old}{points_in(last)[raised] + RAISED_BY:g}"
    )
    assert "Changed for 000" in last.course("grade", last.assignment).out
    voided = lone_exercises(rooms[1])[0]
    last.configure(settings(f'vrnn = ["{voided}"]'))
    for student in expected["vrnn"]:
        expected["ecg_autoencoder"][student] += RAISED_BY * (student % 5 != 1)
        expected["vrnn"][student] += points_in(rooms[1])[voided] * (student % 5 == 1)

    for index, room in enumerate(rooms):
        name, rows = room.assignment, room.exported()
        room.course("export", name, "--format", "canvas")
        canvas = {row["SIS User ID"]: [*row.values()][-1] for row in read_csv(root / "exports" / f"{name}-canvas.csv")}
        scale = 100 / (100 + RAISED_BY) if room is last else 1
        for student, earned in expected[name].items():
            final = earned * KEPT_SHARE.get(student, [1] * 3)[index]
            assert abs(float(rows[f"{student:03}"]["total"]) - final) < 0.02, (name, student)
            assert abs(float(canvas[f"{student:03}"]) - final * scale) < 0.02, (name, student)
        statuses = [(rows[f"{n:03}"]["status"], canvas.get(f"{n:03}")) for n in (MISSING, CUT_OFF)]
        assert statuses == [("missing", None), ("refused", None)]
        assert (rows["002"]["status"], rows["000"]["name"]) == ("repaired", "Nuñez0, Zoë")
        assert "Seen." in room.feedback("011")
    assert "Free late days left: 0 of 5" in last.feedback("011")


def trained_share(room, weights):
    scale = room.reference.assignment.trained
    figure = room.reference.module("trained").measure(dict(np.load(weights)))
    return float(np.clip((figure - scale.no_marks_at) / (scale.full_marks_at - scale.no_marks_at), 0, 1))
