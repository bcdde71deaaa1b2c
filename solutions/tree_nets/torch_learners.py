"""A model, its walk and its optimizer behind one interface, so that one loop can train every version.

A learner is handed your functions, and takes its steps with them.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector
from tree_batches import join_trees

from data_scripts.sst import NEUTRAL, UNRATED, FlatTree, Vocabulary

Weights = dict[str, np.ndarray]

# Keeps Adagrad from blowing up a gradient that is only rounding error.
EPSILON = 1e-8


@dataclass(frozen=True)
class Recipe:
    rate: float
    embedding_rate: float  # 0 freezes the table.
    l2: float = 0.0
    decay: float = 1.0  # What each epoch multiplies both rates by.


class Learner(Protocol):
    def learn(self, batch: Sequence[FlatTree], epochs_done: int = 0) -> float:
        """Update the weights once, and return the cross-entropy per rated node."""

    def logits(self, batch: Sequence[FlatTree]) -> np.ndarray:
        """The `[node, class]` logits of all nodes, tree after tree."""

    def weights(self) -> Weights:
        """A copy of the weights."""

    def state(self) -> list[Any]:
        """All that `learn` changes."""


def count_polar(batch: Sequence[FlatTree]) -> int:
    """The number of non-neutral nodes, but at least 1, since it is a divisor."""
    return max(1, int(np.sum(np.concatenate([tree.label for tree in batch]) != NEUTRAL)))


class ModuleLearner:
    """Trains a module that has an `output` layer. `states(model, batch)` walks a minibatch, tree after tree.

    Tables of vectors are trained by Adagrad, and `optimizer` has the rest. A minibatch uses few words, so during a step
    the module's `nn.Embedding`s hold only their rows.
    """

    def __init__(
        self,
        model: Any,
        recipe: Recipe,
        states: Callable[..., torch.Tensor],
        loss: Callable[..., torch.Tensor],
        train_step: Callable[..., float],
        optimizer: Callable[..., torch.optim.Optimizer] = torch.optim.Adam,
    ) -> None:
        self.model, self.recipe, self.states, self.loss, self.train_step = model, recipe, states, loss, train_step
        self.predictor = model
        tables = [layer for layer in model.modules() if isinstance(layer, nn.Embedding | nn.EmbeddingBag)]
        for table in tables:
            table.sparse = False  # Sparse gradients cannot be clipped.
            table.requires_grad_(table.weight.requires_grad and recipe.embedding_rate != 0)
        self.by_word = [table for table in tables if isinstance(table, nn.Embedding)]
        self.learned = [table for table in tables if table.weight.requires_grad]
        self.squares = [np.zeros(table.weight.shape, np.float32) for table in self.learned]
        others = [one for one in model.parameters() if not any(one is table.weight for table in tables)]
        for parameter in others:  # The fused update assumes the usual memory layout.
            parameter.data = parameter.data.contiguous()
        matrices, biases = ([one for one in others if (one.ndim > 1) == wanted] for wanted in (True, False))
        self.optimizer = optimizer([{"params": matrices}, {"params": biases}], eps=EPSILON, fused=True)

    def learn(self, batch: Sequence[FlatTree], epochs_done: int = 0) -> float:
        if all((tree.label == NEUTRAL).all() for tree in batch):  # A loss that is a constant 0 has no gradient.
            return 0.0
        scale = self.recipe.decay**epochs_done
        matrices, biases = self.optimizer.param_groups
        matrices["lr"] = biases["lr"] = scale * self.recipe.rate
        matrices["weight_decay"] = self.recipe.l2 * len(batch) / count_polar(batch)
        wholes = [table.weight.detach().numpy() for table in self.learned]

        def update_rows(*_: object) -> None:
            for table, whole, squares in zip(self.learned, wholes, self.squares, strict=True):
                gradient, used, table.weight.grad = np.asarray(table.weight.grad), rows, None
                if table not in self.by_word:
                    gradient = gradient[used := np.flatnonzero(gradient.any(axis=1))]
                squares[used] = total = squares[used] + gradient * gradient
                whole[used] -= scale * self.recipe.embedding_rate * gradient / (np.sqrt(total) + EPSILON)

        self.model.train()
        with self._rows_in_use(batch) as (rows, trees), self.optimizer.register_step_post_hook(update_rows):
            return self.train_step(self.model, self.optimizer, lambda: self._loss(trees))

    def _loss(self, batch: Sequence[FlatTree]) -> torch.Tensor:
        labels = torch.from_numpy(np.concatenate([tree.label for tree in batch])).long()
        return self.loss(self._forward(self.model, batch), labels)

    @contextmanager
    def _rows_in_use(self, batch: Sequence[FlatTree]) -> Iterator[tuple[np.ndarray, list[FlatTree]]]:
        """Shrinks the tables for a while. Gives the rows kept, and the trees with their words numbered to match."""
        ids = np.unique(np.concatenate([[-1], *(tree.word for tree in batch)]))
        rows, renumbered = ids[1:], np.empty(ids[-1] + 2, np.int64)
        renumbered[ids] = np.arange(-1, len(rows))
        wholes = [table.weight for table in self.by_word]
        try:
            for table, whole in zip(self.by_word, wholes, strict=True):
                table.weight = nn.Parameter(whole.detach().index_select(0, torch.from_numpy(rows)), whole.requires_grad)
            yield rows, [tree._replace(word=renumbered[tree.word]) for tree in batch]
        finally:
            for table, whole in zip(self.by_word, wholes, strict=True):
                table.weight = whole

    def _forward(self, model: Any, batch: Sequence[FlatTree]) -> torch.Tensor:
        return model.output(self.states(model, batch))

    def logits(self, batch: Sequence[FlatTree]) -> np.ndarray:
        with torch.no_grad():
            return self._forward(self.predictor.eval(), batch).numpy()

    def weights(self) -> Weights:
        return {name: tensor.numpy().copy() for name, tensor in self.predictor.state_dict().items()}

    def load(self, weights: Weights) -> None:
        self.predictor.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})

    def state(self) -> list[Any]:
        return [self.model, self.optimizer, *self.squares]


class FiveClassLearner(ModuleLearner):
    """Learns every rating. Half of all nodes are single words, so a longer phrase counts `phrase_weight` times.

    It predicts with a running average of its weights over the last hundred steps or so, which evens out their noise.
    """

    def __init__(
        self,
        model: Any,
        recipe: Recipe,
        states: Callable[..., torch.Tensor],
        train_step: Callable[..., float],
        phrase_weight: float,
    ) -> None:
        super().__init__(model, recipe, states, nn.CrossEntropyLoss(ignore_index=UNRATED, reduction="none"), train_step)
        self.phrase_weight = phrase_weight
        self.predictor, self.count = copy.deepcopy(self.model), {"steps": 0}

    def learn(self, batch: Sequence[FlatTree], epochs_done: int = 0) -> float:
        loss = super().learn(batch, epochs_done)
        rounds, rest = divmod(self.count["steps"], 10)
        if not rest:
            for average, present in zip(self.predictor.parameters(), self.model.parameters(), strict=True):
                if present.requires_grad:
                    average.detach().lerp_(present.detach(), max(0.1, 2 / (rounds + 2)))
        self.count["steps"] += 1
        return loss

    def _loss(self, batch: Sequence[FlatTree]) -> torch.Tensor:
        forest = join_trees(batch)
        weights = np.where(forest.is_leaf, 1, self.phrase_weight) * (forest.label != UNRATED)
        return super()._loss(batch) @ torch.tensor(weights / weights.sum(), dtype=torch.float32)

    def state(self) -> list[Any]:
        return [*super().state(), self.predictor, self.count, torch.default_generator]  # The last, for dropout.


class TorchLearner(ModuleLearner):
    """A TreeNet that takes and gives its weights as the arrays "embeddings", "W1", "b1", "U" and "bs"."""

    def __init__(
        self,
        weights: Weights,
        recipe: Recipe,
        vocabulary: Vocabulary,
        states: Callable[..., torch.Tensor],
        port_weights: Callable[..., Any],
        sentiment_loss: Callable[..., torch.Tensor],
        train_step: Callable[..., float],
    ) -> None:
        model = port_weights({name: array.copy() for name, array in weights.items()}, vocabulary)
        super().__init__(model, recipe, states, sentiment_loss, train_step, torch.optim.Adagrad)
        self.unport = inverse_of(port_weights, weights, vocabulary)

    def weights(self) -> Weights:
        return self.unport(list(self.model.parameters()))


def inverse_of(
    port_weights: Callable[..., Any], like: Weights, vocabulary: Vocabulary
) -> Callable[[Sequence[torch.Tensor]], Weights]:
    """The way back from a module's parameters (or their gradients) to the five arrays.

    It numbers every entry of the weights, ports the numbers, and sees where each one lands.
    """
    ends = np.cumsum([array.size for array in like.values()])

    def unpack(vector: np.ndarray) -> Weights:
        parts = np.split(vector, ends[:-1])
        return {name: part.reshape(like[name].shape) for name, part in zip(like, parts, strict=True)}

    def pack(tensors: Sequence[torch.Tensor]) -> np.ndarray:
        return parameters_to_vector(tensor.detach().to_dense().contiguous() for tensor in tensors).numpy()

    numbered = port_weights(unpack(np.arange(ends[-1], dtype=np.float32)), vocabulary)
    places = np.argsort(pack(list(numbered.parameters())), kind="stable")
    return lambda tensors: unpack(pack(tensors)[places])
