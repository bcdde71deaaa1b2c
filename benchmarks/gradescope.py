"""Memory and processor time of the Gradescope autograder, in a folder laid out like theirs.

python benchmarks/gradescope.py ASSIGNMENT [--setup]    # in a course folder; --setup runs setup.sh, which downloads
"""

import argparse
import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import nbformat
import numpy as np
import psutil

from autograder.rehearsal.generated_class import filled_in, right_answers
from autograder.source.course import find_course
from autograder.source.solution import solution_of
from coursekit.judging.weights import TEXT, _size
from coursekit.spec import TrainedResult
from data_scripts.sst import UNKNOWN

BIN = Path(sys.executable).parent


def largest_weights(trained: TrainedResult) -> bytes:
    arrays, rng = {}, np.random.default_rng(0)
    for name, axes in trained.arrays.items():
        shape = [_size(axis, trained.largest) for axis in axes.removeprefix(TEXT).split()]
        is_text = axes.startswith(TEXT)
        arrays[name] = [UNKNOWN, *map(str, range(1, shape[0]))] if is_text else np.float32(rng.normal(0, 0.02, shape))
    np.savez(packed := io.BytesIO(), **arrays)
    return packed.getvalue()


def run(root: Path, variables: dict[str, str]) -> tuple[float, float]:
    """Peak MB: all that the grader and the fork server hold, and what a child adds. And their processor seconds."""
    process = psutil.Popen(["bash", root / "source" / "run_autograder"], env=variables, stdout=subprocess.DEVNULL)
    before, peak = resource.getrusage(resource.RUSAGE_CHILDREN), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            memory = [one.memory_full_info() for one in family]
            peak = max(peak, sum(one.rss if at < 2 else one.uss for at, one in enumerate(memory)))
        time.sleep(0.1)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return peak / 2**20, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("assignment")
    parser.add_argument("--setup", action="store_true")
    arguments, course = parser.parse_args(), find_course()
    name, solution = arguments.assignment, solution_of(course, arguments.assignment)
    for command in ("release", "gradescope"):
        subprocess.run([BIN / "course", command, name], check=True, stdout=subprocess.DEVNULL)
    right = right_answers(solution)
    wrong = {
        one.exercise: one.apply(solution.answers[one.exercise]) for one in solution.mistakes if one.exercise in right
    }
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder)).chmod(0o755)
        shutil.unpack_archive(course.root / "gradescope" / f"{name}.zip", root / "source")
        variables = os.environ | {"AUTOGRADER_ROOT": folder}
        if arguments.setup:
            subprocess.run(["bash", root / "source" / "setup.sh"], env=variables, check=True, stdout=sys.stderr)
        (root / "submission").mkdir()
        if trained := solution.assignment.trained:
            (root / "submission" / f"{name}_weights.npz").write_bytes(largest_weights(trained))
        for label, answers in [("all right", right), ("a mistake in every exercise", right | wrong)]:
            notebook = filled_in(nbformat.read(course.released_notebook(name), 4), answers)
            nbformat.write(notebook, root / "submission" / f"{name}.ipynb")
            megabytes, seconds = run(root, variables | {"PATH": f"{BIN}:{variables['PATH']}"})
            results = json.loads((root / "results" / "results.json").read_bytes())
            waiting = results["extra_data"]["needs_a_person"]
            print(f"{name}, {label}: {megabytes:.0f} MB, {seconds:.0f} CPU s, score {results['score']}, open {waiting}")


if __name__ == "__main__":
    main()
