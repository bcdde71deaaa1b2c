"""Grade one generated class with `course grade` and with stock nbgrader, on the same cores.

python benchmarks/grading.py ASSIGNMENT [--students 300] [--stock 20] [--keep FOLDER] [--also hints unknown repeats]
"""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from grading_class import fresh_copy, prepare
from grading_stock import BIN, StockCourse
from timing import Timing, timed

from autograder.releasing.mark_scheme import current_scheme
from autograder.source.course import Course
from autograder.source.solution import solution_of
from autograder.store.database import open_store

Grade = Callable[..., Timing]  # Takes zips and options, and starts from an empty gradebook.
FEW, SOME = 12, 48
DIFFERENT = 10  # Notebooks in a class that repeats itself.


def with_repeats(grade: Grade, zips: list[Path], folder: Path) -> str:
    folder.mkdir()
    copies = [shutil.copy(zips[at % DIFFERENT], folder / path.name) for at, path in enumerate(zips[:SOME])]
    different, repeated = grade(zips[:SOME]).seconds, grade(copies).seconds
    return f"{SOME} students: {different:.1f} s; with only {DIFFERENT} different notebooks, {repeated:.1f} s"


def with_unknown_mistakes(grade: Grade, course: Course, name: str, zips: list[Path], place: Path) -> str:
    """Without mistakes.py, every wrong answer runs again on the public cases, in a process of its own."""
    (fresh_copy(course, place).solution_folder(name) / "mistakes.py").unlink()
    timed([BIN / "course", "release", name], place)
    known, unknown = grade(zips[:SOME]), timed([BIN / "course", "grade", name, *zips[:SOME], "--no-hints"], place)
    return f"{SOME} students: {known.seconds:.1f} s; if none of their mistakes is known, {unknown.seconds:.1f} s"


def against_nbgrader(course: Course, assignment: str, zips: list[Path], marks: dict, folder: Path) -> float:
    """Its seconds for each submission, with one process for each core."""
    with open_store(course.root) as store:
        stock = StockCourse(folder, current_scheme(course, store, solution_of(course, assignment)), zips)
    began = time.perf_counter()
    stock.autograde(stock.students, len(os.sched_getaffinity(0)))
    each = (time.perf_counter() - began) / len(zips)
    for student in stock.students:
        ours = {item for item, mark in marks[student].items() if mark["score"] == mark["max"]} & stock.comparable
        if differing := ours ^ stock.passed(student):
            print(f"The two graders differ on {student}, so the ratio means little: {', '.join(differing)}")
    return each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignment")
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--stock", type=int, default=20, help="how many of them nbgrader grades")
    parser.add_argument("--keep", type=Path, help="where the generated class is kept between runs")
    parser.add_argument("--also", nargs="+", default=[], choices=["hints", "unknown", "repeats"])
    options = parser.parse_args()
    name, size = options.assignment, options.students
    with tempfile.TemporaryDirectory() as scratch:
        course, zips = prepare(options.keep or Path(scratch), name, max(size, SOME))
        command, place = [BIN / "course", "grade", name, "--json"], Path(scratch, "graded")

        def grade(some: list[Path], *more: object) -> Timing:
            return timed([*command, *some, "--no-hints", *more], fresh_copy(course, place).root)

        ours = grade(zips[:size])
        print(f"ours, {size}: {ours.seconds:.1f} s, {ours.seconds / size:.3f} s each, {ours.megabytes:.0f} MB")
        if few := zips[: options.stock]:
            each = against_nbgrader(course, name, few, json.loads(ours.output), Path(scratch, "stock"))
            print(f"nbgrader, {len(few)}: {each:.2f} s each, {each * size / ours.seconds:.1f} times ours", flush=True)
        if "hints" in options.also:
            marks, hints = grade(zips[:FEW]), timed(command, place)
            print(f"{FEW} students: {marks.seconds:.1f} s for the marks, and {hints.seconds:.1f} s more for the hints")
        if "unknown" in options.also:
            print(with_unknown_mistakes(grade, course, name, zips, Path(scratch, "unknown")), flush=True)
        if "repeats" in options.also:
            print(with_repeats(grade, zips, Path(scratch, "repeats")))


if __name__ == "__main__":
    main()
