"""The notebook's Tree-LSTM and its rivals, from several seeds, on the test set. Exits with 1 if a target is missed."""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from autograder.source.solution import Solution
from data_scripts import sst

PRETRAINED = "pretrained vectors"  # Needs huggingface_hub, safetensors and tokenizers, and downloads 440 MB.
TARGETS = {"parser's trees": 86.0, PRETRAINED: 88.0}


def main() -> int:
    notebook = Solution(Path(__file__).resolve().parent.parent / "solutions" / "tree_nets", "pytorch")
    rivals = {"parser's trees": {}, **notebook.RIVALS, PRETRAINED: {"pretrained": "bert", **notebook.LARGER}}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(rivals)[:-1], choices=list(rivals))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    test = sst.load("test")
    missed = False
    for name in arguments.models:
        plan, runs = replace(notebook.Plan(), **rivals[name]), []
        for seed in arguments.seeds:
            began = time.process_time()
            learner, known, history = notebook.carry_out(plan, notebook.states_height_by_height, seed)
            runs.append(notebook.report(plan, learner, known, test) | {"dev": 100 * max(history["dev"])})
            figures = ", ".join(f"{kind} {figure:.2f}" for kind, figure in runs[-1].items())
            print(f"{name}, seed {seed}: {figures}, {time.process_time() - began:.0f} CPU seconds", flush=True)
        table = np.array([list(run.values()) for run in runs])
        columns = zip(runs[0], table.mean(axis=0), table.std(axis=0), strict=True)
        print(f"{name}, mean:", ", ".join(f"{kind} {mean:.1f} ± {spread:.1f}" for kind, mean, spread in columns))
        missed |= table[:, 0].mean() < TARGETS.get(name, 0)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
