"""The notebook's full run from several seeds, measured as the grader measures it. Exits with 1 if one loses marks."""

import argparse
import io
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import torch

from autograder.source.solution import Solution
from data_scripts import sst


def main() -> int:
    notebook = Solution(Path(__file__).resolve().parent.parent / "solutions" / "tree_nets")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", default="recursive PyTorch", choices=list(notebook.NEEDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    treebank = sst.load("train")
    vocabulary = notebook.build_vocabulary([tree.words for tree in treebank], notebook.MIN_COUNT)
    train, dev = (notebook.flatten_all(trees, vocabulary) for trees in (treebank, notebook.polar(sst.load("dev"))))
    words = np.array(sorted(vocabulary.ids, key=vocabulary.ids.get))
    accuracies = []
    for seed in arguments.seeds:
        began = time.process_time()
        learner = notebook.make_learner(arguments.version, *notebook.starting_point(vocabulary, "", seed), vocabulary)
        with redirect_stdout(io.StringIO()):
            weights, history = notebook.fit(learner, train, dev, notebook.EPOCHS, notebook.BATCH_SIZE, seed)
        seconds = time.process_time() - began
        if len(history["dev"]) < notebook.EPOCHS:
            sys.exit("Interrupted.")
        accuracies.append(notebook.module("trained").measure({"words": words, **weights}))
        print(
            f"seed {seed}: epoch {np.argmax(history['dev']) + 1}, dev {max(history['dev']):.1%}, "
            f"test {accuracies[-1]:.1%}, {seconds:.0f} CPU seconds",
            flush=True,
        )
    print(f"test: worst {min(accuracies):.1%}, mean {np.mean(accuracies):.1%}")
    return int(min(accuracies) < notebook.module("cases").ASSIGNMENT.trained.full_marks_at)


if __name__ == "__main__":
    sys.exit(main())
