"""How often the report's "similar answers" lists honest work, and how often it finds a copy.

python benchmarks/similar_answers.py [FOLDER ...]

tests/answers/ is one author, and each FOLDER another. It has each <assignment>.json: a list of {exercise, source}.
"""

import argparse
import ast
import json
import random
import time
from collections import defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path
from unittest import mock

import numpy as np

from autograder.results import likeness, similar_answers
from autograder.results.similar_answers import SOLUTION, model_answers, runs_by_item
from autograder.source.solution import Solution

ROOT = Path(__file__).resolve().parent.parent
HAND_INS_PER_AUTHOR = 3
SHORT = 60  # Runs of tokens in the solution, beyond what is given.


def own_answers(solution):
    text, found = (ROOT / "tests" / "answers" / f"{solution.name}.py").read_text(encoding="utf-8"), defaultdict(list)
    for node in ast.parse(text).body:
        if (name := getattr(node, "name", "").partition("__")[0]) in solution.answers:
            found[name].append(ast.get_source_segment(text, node).replace(node.name, name))
    return found


def answers_in(folder, solution):
    found = defaultdict(list)
    for one in json.loads((folder / f"{solution.name}.json").read_text(encoding="utf-8")):
        found[one["exercise"]].append(one["source"])
    return {name: sources for name, sources in found.items() if name in solution.answers}


def disguised(source):
    """Every variable renamed, comments gone, and laid out anew."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return source
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    own -= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    for node in (node for node in names if node.id in own):
        node.id = f"v{sorted(own).index(node.id)}"
    return ast.unparse(tree)


def scores(solution, texts):
    runs = runs_by_item(solution, texts | {SOLUTION: model_answers(solution)})
    return defaultdict(float, {frozenset([one.first, one.second]): one.score for one in likeness.alike(runs, 0)})


def measure(solution, authors, classmates, draw):
    model = {name: text for name, text in model_answers(solution).items() if name in solution.answers}
    sizes = {name: len(own[SOLUTION]) for name, own in runs_by_item(solution, {SOLUTION: model}) if own}
    short = [name for name in model if sizes[name] <= SHORT]
    written = {
        f"{author} {at}": {name: sources[at % len(sources)] for name, sources in own.items()}
        for author, own in authors.items()
        for at in range(HAND_INS_PER_AUTHOR)
    }
    pools = {name: [one for own in authors.values() for one in own.get(name, [])] or [model[name]] for name in short}
    rest = {
        f"classmate {at}": {name: draw.choice([model[name], draw.choice(pools[name])]) for name in short}
        for at in range(classmates)
    }
    honest, alike_by_chance, copies = [], [], defaultdict(list)
    # One hand-in of each author at a time: two by one author would make their habits look common.
    for at in range(HAND_INS_PER_AUTHOR):
        own = {name: answers for name, answers in written.items() if name.endswith(f" {at}")}
        found = scores(solution, own | rest)
        honest += [found[frozenset(pair)] for pair in combinations([*own, SOLUTION], 2)]
        alike_by_chance += [found[frozenset(pair)] for pair in combinations([*rest, SOLUTION], 2)]
        for victim, answers in [*own.items(), (SOLUTION, model)]:
            for kind, share in [("all", 1), ("half", 2), ("a quarter", 4)]:
                taken = draw.sample(sorted(answers), len(answers) // share)
                copy = {name: disguised(answers[name]) for name in taken}
                copies[kind].append(scores(solution, own | rest | {"copy": copy})[frozenset([victim, "copy"])])
    return honest, alike_by_chance, copies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    folders = parser.parse_args().folders
    solutions = [Solution(path.parent) for path in sorted(ROOT.glob("solutions/*/cases.py"))]
    authors = {
        one.name: {"tests": own_answers(one)} | {str(folder): answers_in(folder, one) for folder in folders}
        for one in solutions
    }
    runs_of = cache(likeness.runs_of)
    print("Weights | Classmates | Independent pairs listed | Highest | Classmates' pairs | Copies found | At best")
    for label, rarity in [("by rarity", likeness._rarity), ("all alike", lambda holders, _: np.ones_like(holders))]:
        for classmates in (0, 30, 100):
            honest, chance, copies = [], [], defaultdict(list)
            for solution in solutions:
                with (
                    mock.patch.object(likeness, "_rarity", rarity),
                    mock.patch.object(similar_answers, "runs_of", runs_of),
                ):
                    found = measure(solution, authors[solution.name], classmates, random.Random(0))
                honest, chance = honest + found[0], chance + found[1]
                for kind, own in found[2].items():
                    copies[kind] += own
            shares = ", ".join(f"{kind}: {listed(own)}" for kind, own in copies.items())
            # What each way finds with the bar that is best for it: just above every honest pair.
            best = listed([score for own in copies.values() for score in own], max(honest + chance) + 1)
            print(label, classmates, listed(honest), round(max(honest)), listed(chance), shares, best, sep=" | ")
    for solution in solutions:
        pools, draw = authors[solution.name]["tests"], random.Random(0)
        texts = {str(at): {name: f"{draw.choice(own)}\n# {at}" for name, own in pools.items()} for at in range(300)}
        start = time.process_time()
        scores(solution, texts)
        print(f"{solution.name}: 300 hand-ins compared in {time.process_time() - start:.1f} CPU seconds")


def listed(found, least=likeness.LEAST_SCORE):
    return f"{sum(score >= least for score in found):,} of {len(found):,}"


if __name__ == "__main__":
    main()
