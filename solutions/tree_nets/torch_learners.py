"""A model, its walk and its optimizer behind one interface, so that one loop can train every version.

A learner is handed your functions, and takes its steps with them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector

from data_scripts.sst import NEUTRAL, FlatTree, Vocabulary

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

    Tables of word vectors are trained by Adagrad. A minibatch uses few of their rows, so the module gets only those, and
    no step passes over a whole table.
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
        self.tables = [layer for layer in model.modules() if isinstance(layer, nn.Embedding)]
        for table in self.tables:
            table.sparse = False  # Sparse gradients cannot be clipped.
            table.requires_grad_(table.weight.requires_grad and recipe.embedding_rate != 0)
        self.learned = [table for table in self.tables if table.weight.requires_grad]
        self.squares = [np.zeros(table.weight.shape, np.float32) for table in self.learned]
        others = [one for one in model.parameters() if not any(one is table.weight for table in self.tables)]
        for parameter in others:  # The fused update assumes the usual memory layout.
            parameter.data = parameter.data.contiguous()
        matrices, biases = ([one for one in others if (one.ndim > 1) == wanted] for wanted in (True, False))
        self.optimizer = optimizer([{"params": matrices}, {"params": biases}], eps=EPSILON, fused=True)

    def learn(self, batch: Sequence[FlatTree], epochs_done: int = 0) -> float:
        labels = torch.from_numpy(np.concatenate([tree.label for tree in batch])).long()
        if (labels == NEUTRAL).all():  # Nothing to learn, and a loss that is a constant 0 has no gradient.
            return 0.0
        scale = self.recipe.decay**epochs_done
        matrices, biases = self.optimizer.param_groups
        matrices["lr"] = biases["lr"] = scale * self.recipe.rate
        matrices["weight_decay"] = self.recipe.l2 * len(batch) / count_polar(batch)
        wholes = [table.weight.detach().numpy() for table in self.learned]

        def update_rows(*_: object) -> None:
            for table, whole, squares in zip(self.learned, wholes, self.squares, strict=True):
                gradient = table.weight.grad.numpy()
                squares[rows] = total = squares[rows] + gradient * gradient
                whole[rows] -= scale * self.recipe.embedding_rate * gradient / (np.sqrt(total) + EPSILON)

        self.model.train()
        with self._rows_in_use(batch) as (rows, trees), self.optimizer.register_step_post_hook(update_rows):
            return self.train_step(self.model, self.optimizer, lambda: self.loss(self._forward(trees), labels))

    @contextmanager
    def _rows_in_use(self, batch: Sequence[FlatTree]) -> Iterator[tuple[np.ndarray, list[FlatTree]]]:
        """Shrinks the tables for a while. Gives the rows kept, and the trees with their words numbered to match."""
        ids = np.unique(np.concatenate([[-1], *(tree.word for tree in batch)]))
        rows, renumbered = ids[1:], np.empty(ids[-1] + 2, np.int64)
        renumbered[ids] = np.arange(-1, len(rows))
        wholes = [table.weight for table in self.tables]
        try:
            for table, whole in zip(self.tables, wholes, strict=True):
                table.weight = nn.Parameter(whole.detach().index_select(0, torch.from_numpy(rows)), whole.requires_grad)
            yield rows, [tree._replace(word=renumbered[tree.word]) for tree in batch]
        finally:
            for table, whole in zip(self.tables, wholes, strict=True):
                table.weight = whole

    def _forward(self, batch: Sequence[FlatTree]) -> torch.Tensor:
        return self.model.output(self.states(self.model, batch))

    def logits(self, batch: Sequence[FlatTree]) -> np.ndarray:
        self.model.eval()
        with torch.no_grad():
            return self._forward(batch).numpy()

    def weights(self) -> Weights:
        return {name: tensor.numpy().copy() for name, tensor in self.model.state_dict().items()}

    def load(self, weights: Weights) -> None:
        self.model.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})

    def state(self) -> list[Any]:
        return [self.model, self.optimizer, *self.squares, torch.default_generator]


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
