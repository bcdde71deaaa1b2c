"""Make every likely small edit to each solution, and list those that still pass the public cases.

python benchmarks/mutants.py ASSIGNMENT

Each that is listed is either equivalent, or shows that a case is missing.
"""

import ast
import difflib
import multiprocessing
import sys
from pathlib import Path

from autograder.source.solution import Solution
from coursekit.diagnosis.edits import LIKELY, edits_of
from coursekit.diagnosis.subject import Subject, copy_of
from coursekit.judging.key import read_key
from coursekit.loading.definitions import Definitions
from coursekit.loading.programs import programs_for
from coursekit.running.answers import standard_settings

ROOT = Path(__file__).resolve().parent.parent
SECONDS = 40  # For one exercise: a graph that loops for ever can only be killed.


def try_mutants(solution: Solution, name: str) -> None:
    key = read_key(ROOT / "assignments" / solution.name / f"{solution.name}.key")
    exercise = next(one for one in solution.assignment.exercises if one.name == name)
    with solution.importable(), standard_settings(key.frameworks):
        program = programs_for(name, [Definitions(solution.code)])[0]
        subject, tree = Subject(program, exercise, key.exercises[name], ()), copy_of(program.definition)
        edits = [edit for edit in edits_of(tree) if edit.rank == LIKELY]
        original = ast.unparse(tree)
        mutants = dict.fromkeys(mutant for edit in edits if (mutant := edit.applied_to(tree)) != original)
        for mutant in mutants:
            if subject.is_mended_by(program.definition, mutant):
                changes = difflib.ndiff(original.splitlines(), mutant.splitlines())
                print(name, *(" ".join(line.split()) for line in changes if line[0] in "+-"), sep="\t", flush=True)
    print(f"{name}: {len(mutants)} mutants tried", flush=True)


if __name__ == "__main__":
    solved = Solution(ROOT / "solutions" / sys.argv[1])
    for item in solved.assignment.exercises:
        child = multiprocessing.get_context("fork").Process(target=try_mutants, args=(solved, item.name))
        child.start()
        child.join(SECONDS)
        if child.is_alive():
            child.kill()
            print(f"{item.name}: not finished", flush=True)
