"""The notebook's full run from several seeds, measured as the grader measures it. Exits with 1 if one loses marks."""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from autograder.source.solution import Solution
from coursekit.judging.weights import credit
from data_scripts import sst


def main() -> int:
    notebook = Solution(Path(__file__).resolve().parent.parent / "solutions" / "tree_nets", "pytorch")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", default="batched PyTorch", choices=list(notebook.NEEDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--embedding-rate", type=float, default=notebook.EMBEDDING_RATE)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    treebank = sst.load("train")
    vocabulary = notebook.build_vocabulary([tree.words for tree in treebank], notebook.MIN_COUNT)
    train, dev = (notebook.flatten_all(trees, vocabulary) for trees in (treebank, notebook.polar(sst.load("dev"))))
    words = np.array(sorted(vocabulary.ids, key=vocabulary.ids.get))
    accuracies = []
    for seed in arguments.seeds:
        began = time.process_time()
        weights, recipe = notebook.starting_point(vocabulary, "", seed)
        recipe = replace(recipe, embedding_rate=arguments.embedding_rate)
        learner = notebook.make_learner(arguments.version, weights, recipe, vocabulary)
        weights, history = notebook.fit(learner, train, dev, notebook.EPOCHS, notebook.BATCH_SIZE, seed)
        seconds = time.process_time() - began
        accuracies.append(notebook.module("trained").measure({"words": words, **weights}))
        print(
            f"seed {seed}: epoch {np.argmax(history['dev']) + 1}, dev {max(history['dev']):.1%}, "
            f"test {accuracies[-1]:.1%}, {seconds:.0f} CPU seconds",
            flush=True,
        )
    shares = [credit(notebook.assignment.trained, accuracy) for accuracy in accuracies]
    print(f"test: worst {min(accuracies):.1%}, mean {np.mean(accuracies):.1%}; {np.mean(shares):.0%} of the points")
    return int(min(shares) < 1)


if __name__ == "__main__":
    sys.exit(main())
