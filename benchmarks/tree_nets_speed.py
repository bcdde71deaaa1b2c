"""Training speed of the tree network's versions, as ratios within one run. Exits with 1 if a target is missed.

Each pair trains on the same trees, from the same weights, at the same batch size, on one thread. The clock is CPU
time, and the rounds alternate between the two, so that other work on the machine disturbs the ratio little.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from autograder.source.solution import Solution
from data_scripts import sst

ROUNDS = 3


class Race(NamedTuple):
    slow: str
    fast: str
    trees: int
    batch_size: int
    target: float | None


RACES = (
    Race("graph per tree", "static, TensorArray", 8, 8, 16),
    Race("graph per tree", "static, concat", 8, 8, 16),
    Race("recursive PyTorch", "batched PyTorch", 512, 128, 20),
    Race("recursive PyTorch", "batched PyTorch", 512, 32, None),
    Race("recursive PyTorch", "stack machine", 512, 128, None),
)


def main() -> int:
    import tensorflow as tf  # After the course's own modules, which quieten its log.

    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    torch.set_num_threads(1)
    notebook = Solution(Path(__file__).resolve().parent.parent / "solutions" / "tree_nets")
    treebank = sst.load("train")
    vocabulary = notebook.build_vocabulary([tree.words for tree in treebank], notebook.MIN_COUNT)
    weights, recipe = notebook.starting_point(vocabulary, "", 0)
    rng = np.random.default_rng(0)
    missed = False
    for race in RACES:
        learners = [notebook.make_learner(version, weights, recipe, vocabulary) for version in (race.slow, race.fast)]
        rounds = []
        # The first round, of one tree, holds the static graph's single trace and is not counted.
        for count in (1, *[race.trees] * ROUNDS):
            trees = notebook.flatten_all([treebank[i] for i in rng.permutation(len(treebank))[:count]], vocabulary)
            rates = []
            for learner in learners:
                began = time.process_time()
                for first in range(0, count, race.batch_size):
                    learner.learn(trees[first : first + race.batch_size])
                rates.append(count / max(time.process_time() - began, 1e-9))
            rounds.append((*rates, rates[1] / rates[0]))
        slow, fast, ratio = (statistics.median(column) for column in zip(*rounds[1:], strict=True))
        target = f" (target {race.target:g})" if race.target else ""
        print(
            f"batch {race.batch_size}: {race.fast} {fast:,.0f} trees/s, {race.slow} {slow:,.1f}: "
            f"{ratio:.1f} times{target}"
        )
        missed |= race.target is not None and ratio < race.target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
