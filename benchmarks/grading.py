"""Grade one generated class with `course grade` and with stock nbgrader, on the same cores.

python benchmarks/grading.py ASSIGNMENT [--students 30] [--stock 30] [--large 300]
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from grading_class import prepare
from grading_stock import BIN, StockCourse

from autograder.releasing.mark_scheme import current_scheme
from autograder.source.course import Course
from autograder.source.solution import solution_of
from autograder.store.database import open_store


@dataclass(frozen=True)
class Timing:
    seconds: float
    parent_mb: float
    parent_cpu: float
    marks: dict
    hint_seconds: float


def grade(course: Course, assignment: str, zips: list[Path], with_hints: bool) -> Timing:
    """From the command to its exit, with an empty gradebook and confinement on. The hints are a second command."""
    for stored in ("gradebook.db", ".course"):
        subprocess.run(["rm", "-rf", course.root / stored], check=True)
    subprocess.run([BIN / "course", "release", assignment], cwd=course.root, check=True, capture_output=True)
    with tempfile.TemporaryFile() as output:
        started, peak, cpu = time.perf_counter(), 0, 0.0
        command = [BIN / "course", "grade", assignment, *zips, "--json", "--no-hints"]
        process = psutil.Popen(command, cwd=course.root, stdout=output, stderr=subprocess.DEVNULL)
        while process.status() != psutil.STATUS_ZOMBIE:
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        assert process.wait() == 0
        output.seek(0)
        marks, started = json.load(output), time.perf_counter()
    if with_hints:
        subprocess.run(command[:-1], cwd=course.root, check=True, capture_output=True)
    return Timing(seconds, peak / 2**20, cpu, marks, time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignment")
    parser.add_argument("--students", type=int, default=30, help="the class")
    parser.add_argument("--stock", type=int, default=30, help="how many of them nbgrader grades")
    parser.add_argument("--large", type=int, default=300, help="a larger class, for ours alone")
    options = parser.parse_args()
    name, size = options.assignment, options.students
    with tempfile.TemporaryDirectory() as scratch:
        course, folder = prepare(Path(scratch), name, max(size, options.large))
        zips = sorted(folder.iterdir())
        runs = {count: grade(course, name, zips[:count], count == size) for count in (size, options.large)}
        for count, run in runs.items():
            print(
                f"ours, {count}: {run.seconds:.1f} s, {run.seconds / count:.3f} s each; "
                f"parent {run.parent_mb:.0f} MB, {run.parent_cpu:.1f} CPU s",
                flush=True,
            )
        print(f"hints, {size}: {runs[size].hint_seconds:.1f} s more", flush=True)
        for path in zips[options.stock :]:
            path.unlink()
        with open_store(course.root) as store:
            scheme = current_scheme(course, store, solution_of(course, name))
        stock = StockCourse(Path(scratch, "stock"), scheme, folder)
        for processes in (1, 2):
            started = time.perf_counter()
            stock.autograde(stock.students, processes)
            each = (time.perf_counter() - started) / len(stock.students)
            ratios = ", ".join(f"{each * count / run.seconds:.1f} times ours at {count}" for count, run in runs.items())
            print(f"stock, {len(stock.students)}, {processes} at once: {each:.2f} s each; {ratios}", flush=True)
        for student in stock.students:
            marks = runs[size].marks[student]
            ours = {item for item, mark in marks.items() if mark["score"] == mark["max"]} - {"trained_result"}
            assert ours == stock.passed(student), (student, ours ^ stock.passed(student))
        print("Both pass the same exercises of every student.")


if __name__ == "__main__":
    main()
