"""How long people wait for each command and each call, beside the time that importing the frameworks takes.

python benchmarks/waiting.py ASSIGNMENT [--students 5 300] [--keep FOLDER]

An assignment that the course lacks is made with `course new`, in NumPy.
"""

import argparse
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import nbformat
from grading_class import fresh_copy, prepare
from grading_stock import BIN
from timing import Timing, timed

from autograder.rehearsal.execution import execute
from autograder.source.course import Course
from autograder.source.solution import solution_of

IMPORTS = {"torch": "import torch, torch._dynamo", "tensorflow": "import tensorflow"}
CALLS = """
import statistics, time, coursekit
def seconds(call, *arguments):
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began
checks = [seconds(coursekit.check, name) for name in {names}]
waits = {{"check, median": statistics.median(checks), "check, slowest": max(checks)}}
waits |= {{"summary()": seconds(coursekit.summary), "hand_in": seconds(coursekit.hand_in, "007")}}
open("waits.txt", "w").write("\\n".join(f"{{name}}={{wait}}" for name, wait in waits.items()))
"""


def staff(course: Course, assignment: str, zips: list[Path]) -> dict[str, Timing]:
    def run(*arguments: object, times: int = 3) -> Timing:
        timings = [timed([BIN / "course", *arguments], course.root) for _ in range(times)]
        return sorted(timings, key=lambda timing: timing.seconds)[times // 2]

    found = {"grade, all new": run("grade", assignment, *zips[1:], "--no-hints", times=1)}
    found["grade, one more zip"] = run("grade", assignment, zips[0], "--no-hints", times=1)
    found["grade, nothing new"] = run("grade", assignment, "--no-hints")
    found["grade, the same zips"] = run("grade", assignment, *zips, "--no-hints", times=1)
    found["release, unchanged"] = run("release", assignment)
    found |= {command: run(command, assignment) for command in ("status", "export")}
    for command in ("report", "feedback"):
        found |= {f"{command}, {when}": run(command, assignment, times=1) for when in ("first", "again")}
    found["totals"] = run("totals")
    cases, name = course.solution_folder(assignment) / "cases.py", [*solution_of(course, assignment).answers][0]
    # The same call in other words: only this exercise has to run again.
    cases.write_text(re.sub(rf'(Exercise\(\s*"{name}",)', r"\1 *(),", cases.read_text("utf-8")), "utf-8")
    found["release, one exercise changed"] = run("release", assignment, times=1)
    found["grade, one exercise changed"] = run("grade", assignment, "--no-hints", times=1)
    return found


def student(course: Course, assignment: str, desk: Path) -> dict[str, float]:
    """In a real kernel, after the solved notebook has run with QUICK."""
    timed([BIN / "course", "solution", assignment], course.root)
    shutil.unpack_archive(course.root / "handouts" / f"{assignment}.zip", desk)
    notebook, folder = nbformat.read(course.root / "solved" / f"{assignment}.ipynb", 4), desk / assignment
    nbformat.write(notebook, folder / f"{assignment}.ipynb")
    notebook.cells.append(nbformat.v4.new_code_cell(CALLS.format(names=[*solution_of(course, assignment).answers])))
    execute(notebook, folder, quick=True)
    lines = (folder / "waits.txt").read_text(encoding="utf-8").splitlines()
    return {name: float(wait) for name, wait in (line.split("=") for line in lines)}


def import_seconds(frameworks: tuple[str, ...]) -> float:
    code = "; ".join(["import coursekit, numpy, os", *(IMPORTS[one] for one in frameworks), "os._exit(0)"])
    return statistics.median(timed([sys.executable, "-c", code], Path.cwd()).seconds for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignment")
    parser.add_argument("--students", type=int, nargs="*", default=[5, 300])
    parser.add_argument("--keep", type=Path, help="where the generated class is kept between runs")
    parser.add_argument("--no-student", action="store_true", help="leave out the calls in a notebook")
    options = parser.parse_args()
    name = options.assignment
    with tempfile.TemporaryDirectory() as scratch:
        course, zips = prepare(options.keep or Path(scratch), name, max(options.students, default=1))
        unit = import_seconds(solution_of(course, name).assignment.frameworks)
        print(f"{'importing the frameworks':32}{unit:8.2f} s", flush=True)
        for size in options.students:
            for what, one in staff(fresh_copy(course, Path(scratch, str(size))), name, zips[:size]).items():
                figures = f"{one.seconds:8.2f} s {one.seconds / unit:7.2f} imports {one.megabytes:6.0f} MB"
                print(f"{what:32}{figures}  {size} students", flush=True)
        if not options.no_student:
            for what, wait in student(fresh_copy(course, Path(scratch, "own")), name, Path(scratch)).items():
                print(f"{what:32}{wait:8.2f} s {wait / unit:7.2f} imports")


if __name__ == "__main__":
    main()
