"""What more cores give, when all that they cannot share is done by the command's own process.

python benchmarks/many_cores.py ASSIGNMENT [--students 300] [--cores 16] [--keep FOLDER]

This is a simulation. It runs the real grader with that many worker processes, and each gets and sends back what a real
one does. But in place of its work, a worker sleeps for as long as that work took on one core.
"""

import argparse
import pickle
import shutil
import tempfile
import time
from functools import cache
from pathlib import Path
from unittest import mock

from grading_class import fresh_copy, prepare
from grading_stock import BIN
from timing import timed

from autograder.grading import grader
from autograder.grading.run import Options, grade
from autograder.intake import attempts
from autograder.intake.unpacking import Unpacker
from autograder.intake.uploads import find_uploads
from autograder.releasing.record import released_key
from autograder.store.database import open_store
from autograder.store.files import Files
from autograder.workers import Workers

FEW = 8
PLAN = "plan.pickle"  # In the course folder.


@cache
def plan_of(root: Path) -> dict:
    return pickle.loads((root / PLAN).read_bytes())


class SleepingUnpacker(Unpacker):
    def unpack(self, piece):
        plan = plan_of(self.files.folder.parent)
        time.sleep(plan["unpacking"])
        return plan["attempts"][piece[0].origin]


def sleep_instead_of_grading(shared, hand_in):
    plan = plan_of(shared[0].scheme.solution.folder.parents[1])
    time.sleep(plan["grading"])
    return plan["results"][hand_in.attempt.id], plan["copy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignment")
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--cores", type=int, default=16)
    parser.add_argument("--keep", type=Path, help="where the generated class is kept between runs")
    options = parser.parse_args()
    name, size = options.assignment, options.students
    with tempfile.TemporaryDirectory() as scratch:
        released, zips = prepare(options.keep or Path(scratch), name, size)
        real, command = Path(scratch, "real"), [BIN / "course", "grade", name, "--no-hints"]
        few, whole = (timed([*command, *some], fresh_copy(released, real).root) for some in (zips[:FEW], zips))
        each = (whole.machine_cpu - few.machine_cpu) / (size - FEW)
        plan = {"copy": next(real.glob(".course/marking/*/*")).read_bytes()}
        with open_store(real) as store:
            plan |= {"attempts": {one.origin: one for one in store.attempts.all(name).values()}}
            plan |= {"results": store.results.all(name)}
        plan["unpacking"] = unpacking_seconds(released, name, zips, Path(scratch))
        plan["grading"] = each - plan["unpacking"]
        course = fresh_copy(released, Path(scratch, "simulated"))
        shutil.copytree(real / ".course" / "attempts", course.root / ".course" / "attempts")
        (course.root / PLAN).write_bytes(pickle.dumps(plan))
        rate = simulated_seconds(course, name, zips, options.cores)
    print(f"One core: {each:.3f} s a student. {options.cores} cores: {rate:.4f} s, or {each / rate:.1f} times as fast")


def unpacking_seconds(course, name: str, zips: list[Path], folder: Path) -> float:
    unpacker, began = Unpacker(Files(folder), released_key(course, name), ""), time.process_time()
    for upload in find_uploads(course, name, zips[:FEW], []):
        unpacker.unpack((upload, []))
    return (time.process_time() - began) / FEW


def simulated_seconds(course, name: str, zips: list[Path], cores: int) -> float:
    """For each student, in both phases, once a third of the class is through and every worker has started."""
    each, ends = Workers.each, []

    def noting(workers, task, pieces):
        ends.append([])
        for outcome in each(workers, task, pieces):
            yield outcome
            ends[-1].append(time.perf_counter())

    with (
        open_store(course.root) as store,
        mock.patch.object(Workers, "each", noting),
        mock.patch.object(grader, "grade_attempt", sleep_instead_of_grading),
        mock.patch.object(grader, "Unpacker", SleepingUnpacker),
        mock.patch.object(attempts, "Unpacker", SleepingUnpacker),
    ):
        grade(course, store, name, find_uploads(course, name, zips, []), Options(jobs=cores, diagnose=False))
    start = len(zips) // 3
    return sum((phase[-1] - phase[start]) / (len(phase) - 1 - start) for phase in ends)


if __name__ == "__main__":
    main()
