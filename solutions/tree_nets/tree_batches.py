"""Many trees at once: as one forest, and on a stack machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from data_scripts.sst import FlatTree


def join_trees(trees: Sequence[FlatTree]) -> FlatTree:
    """Several trees as one forest: their arrays end to end, with the children's positions shifted to match."""
    sizes = [len(tree.label) for tree in trees]
    forest = FlatTree(*(np.concatenate(arrays) for arrays in zip(*trees, strict=True)))
    shift = np.repeat(np.cumsum(sizes) - sizes, sizes) * ~forest.is_leaf
    return forest._replace(left=forest.left + shift, right=forest.right + shift)


def stack_states(model: Any, batch: Sequence[FlatTree]) -> torch.Tensor:
    """The `[node, d]` states of a minibatch, tree after tree, from a shift-reduce machine for each sentence.

    A machine pushes words on its stack until a phrase ends, and then replaces the top two entries by their merge. The
    machines run in step, so that one call of `model.compose` serves them all (Bowman et al., 2016).
    """
    ends = [np.flatnonzero(~tree.is_leaf) for tree in batch]
    read = [(end - np.arange(len(end))).tolist() for end in ends]  # How many words come before each merge.
    words = [tree.word[tree.is_leaf] for tree in batch]
    made = [model.embedding(torch.from_numpy(np.concatenate(words)).long())]
    unread = [sentence.unbind() for sentence in made[0].split([len(sentence) for sentence in words])]
    stacks: list[list[torch.Tensor]] = [[] for _ in batch]
    for turn in range(max(map(len, read))):
        busy = [machine for machine, counts in enumerate(read) if turn < len(counts)]
        for machine in busy:
            stacks[machine] += unread[machine][read[machine][turn - 1] if turn else 0 : read[machine][turn]]
        tops = torch.stack([stacks[machine].pop() for machine in busy])
        made.append(model.compose(torch.stack([stacks[machine].pop() for machine in busy]), tops))
        for machine, phrase in zip(busy, made[-1].unbind(), strict=True):
            stacks[machine].append(phrase)
    turns = np.concatenate([np.cumsum(~tree.is_leaf) * ~tree.is_leaf for tree in batch])
    return torch.cat(made).index_select(0, torch.from_numpy(turns.argsort(kind="stable").argsort()))
