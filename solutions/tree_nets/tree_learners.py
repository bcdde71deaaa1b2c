"""Every version of the tree network behind one interface, so that one loop can train them and one race can time them.

A learner is handed your functions and a set of weights. All learners take the same step: Adagrad on the sum of the
minibatch's `tree_loss`, divided by its number of non-neutral nodes. (PyTorch's also clip a very large gradient.)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import tensorflow as tf
import torch
from torch.nn.utils import parameters_to_vector

from data_scripts.sst import NEUTRAL, FlatTree, Vocabulary

Weights = dict[str, np.ndarray]  # "embeddings", "W1", "b1", "U" and "bs".

# Keeps Adagrad from blowing up a gradient that is only rounding error.
EPSILON = 1e-8
ANY_TREE = FlatTree(tf.TensorSpec([None], tf.bool), *[tf.TensorSpec([None], tf.int32)] * 4)


@dataclass(frozen=True)
class Recipe:
    rate: float
    embedding_rate: float  # 0 freezes the table.
    l2: float
    decay: float = 1.0  # What each epoch multiplies both rates by.

    def rate_of(self, name: str) -> float:
        return self.embedding_rate if name == "embeddings" else self.rate


class Learner(Protocol):
    def learn(self, batch: Sequence[FlatTree], epochs_done: int = 0) -> float:
        """Update the weights once, and return the cross-entropy per non-neutral node."""

    def logits(self, batch: Sequence[FlatTree]) -> np.ndarray:
        """The `[node, 2]` logits of all nodes, tree after tree."""

    def weights(self) -> Weights:
        """A copy of the weights."""

    def state(self) -> list[Any]:
        """All that `learn` changes."""


def as_tensors(tree: FlatTree) -> FlatTree:
    return FlatTree(*(tf.convert_to_tensor(array, spec.dtype) for array, spec in zip(tree, ANY_TREE, strict=True)))


def join_trees(trees: Sequence[FlatTree]) -> FlatTree:
    """Several trees as one forest: their arrays end to end, with the children's positions shifted to match."""
    sizes = [len(tree.label) for tree in trees]
    forest = FlatTree(*(np.concatenate(arrays) for arrays in zip(*trees, strict=True)))
    shift = np.repeat(np.cumsum(sizes) - sizes, sizes) * ~forest.is_leaf
    return forest._replace(left=forest.left + shift, right=forest.right + shift)


def count_polar(batch: Sequence[FlatTree]) -> int:
    """The number of non-neutral nodes, but at least 1, since it is a divisor."""
    return max(1, int(np.sum(np.concatenate([tree.label for tree in batch]) != NEUTRAL)))


class TensorFlowLearner:
    """One tree at a time. `mode` is "eager", "graph per tree" or "static"."""

    def __init__(
        self,
        weights: Weights,
        recipe: Recipe,
        mode: str,
        walk: Callable[..., tf.Tensor],
        review_logits: Callable[..., tf.Tensor],
        tree_loss: Callable[..., tf.Tensor],
    ) -> None:
        self.recipe, self.mode = recipe, mode
        self.walk, self.review_logits, self.tree_loss = walk, review_logits, tree_loss
        self.variables = {name: tf.Variable(array) for name, array in weights.items()}
        self.trained = {name: v for name, v in self.variables.items() if name != "embeddings" or recipe.embedding_rate}
        self.sums = {name: tf.Variable(tf.zeros_like(v)) for name, v in self.trained.items()}
        self.squares = {name: tf.Variable(tf.zeros_like(v)) for name, v in self.trained.items()}
        self.update = tf.function(self._update, autograph=False)
        self.forward, self.backward = self._runner(self._forward), self._runner(self._backward)

    def _runner(self, function: Callable[[FlatTree], tf.Tensor]) -> Callable[[FlatTree], tf.Tensor]:
        if self.mode == "eager":
            return function
        if self.mode == "graph per tree":
            return lambda tree: tf.function(lambda: function(tree), autograph=False).get_concrete_function()()
        graph = tf.function(function, input_signature=[ANY_TREE], autograph=False)
        return lambda tree: graph(as_tensors(tree))

    def _forward(self, tree: FlatTree) -> tf.Tensor:
        # The walk gets the tree as it came: the recursive one needs NumPy arrays, which Python's `if` can read.
        return self.review_logits(self.variables, as_tensors(tree), lambda _, *rest: self._walk(tree, *rest))

    def _walk(self, tree: FlatTree, vectors: tf.Tensor, merge: Callable[..., tf.Tensor]) -> tf.Tensor:
        """The loops are promised that a graph knows `d`, which a correct `embed` or `compose` may have hidden."""
        (d,) = self.variables["b1"].shape

        def merge_of_known_size(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
            parent = merge(left, right)
            parent.set_shape([d])
            return parent

        vectors.set_shape([None, d])
        return self.walk(tree, vectors, merge_of_known_size)

    def _backward(self, tree: FlatTree) -> tf.Tensor:
        labels, matrices = tf.convert_to_tensor(tree.label, tf.int32), (self.variables["W1"], self.variables["U"])
        with tf.GradientTape() as tape:
            logits = self._forward(tree)
            loss = self.tree_loss(logits, labels, *matrices, self.recipe.l2)
        for name, gradient in tape.gradient(loss, self.trained).items():
            if isinstance(gradient, tf.IndexedSlices):
                self.sums[name].scatter_add(gradient)
            elif gradient is not None:  # A tree of one word never uses b1.
                self.sums[name].assign_add(gradient)
        return self.tree_loss(logits, labels, *matrices, 0.0)

    def _update(self, count: tf.Tensor, scale: tf.Tensor) -> None:
        for name, variable in self.trained.items():
            gradient = self.sums[name] / count
            self.squares[name].assign_add(gradient * gradient)
            rate = scale * self.recipe.rate_of(name)
            variable.assign_sub(rate * gradient / (tf.sqrt(self.squares[name]) + EPSILON))
            self.sums[name].assign(tf.zeros_like(gradient))

    def learn(self, batch: Sequence[FlatTree], epochs_done: int = 0) -> float:
        count = count_polar(batch)
        total = sum(float(self.backward(tree)) for tree in batch)
        self.update(tf.constant(count, tf.float32), tf.constant(self.recipe.decay**epochs_done, tf.float32))
        return total / count

    def logits(self, batch: Sequence[FlatTree]) -> np.ndarray:
        return np.concatenate([self.forward(tree).numpy() for tree in batch])

    def weights(self) -> Weights:
        return {name: variable.numpy() for name, variable in self.variables.items()}

    def state(self) -> list[Any]:
        return [*self.variables.values(), *self.squares.values()]


class TorchLearner:
    """`states(model, batch)` gives the `[node, d]` states of a minibatch, tree after tree."""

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
        self.recipe, self.states, self.sentiment_loss, self.train_step = recipe, states, sentiment_loss, train_step
        self.model = port_weights({name: array.copy() for name, array in weights.items()}, vocabulary)
        self.unport = inverse_of(port_weights, weights, vocabulary)
        # Sparse while the lookups add up, or each would cost a whole table of zeros; then dense, as clipping needs.
        self.model.embedding.sparse = True
        self.model.embedding.requires_grad_(recipe.embedding_rate != 0)
        groups = {
            "matrices": [self.model.left.weight, self.model.right.weight, self.model.output.weight],
            "biases": [self.model.left.bias, self.model.output.bias],
            "embeddings": [self.model.embedding.weight],
        }
        # The fused update passes over the table once, not four times, but assumes the usual memory layout.
        for parameter in self.model.parameters():
            parameter.data = parameter.data.contiguous()
        named = [{"name": name, "params": parameters} for name, parameters in groups.items()]
        self.optimizer = torch.optim.Adagrad(named, eps=EPSILON, fused=True)

    def learn(self, batch: Sequence[FlatTree], epochs_done: int = 0) -> float:
        labels = torch.from_numpy(np.concatenate([tree.label for tree in batch])).long()
        if (labels == NEUTRAL).all():  # Nothing to learn, and a loss that is a constant 0 has no gradient.
            return 0.0
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.rate_of(group["name"]) * self.recipe.decay**epochs_done
            if group["name"] == "matrices":
                group["weight_decay"] = self.recipe.l2 * len(batch) / count_polar(batch)
        return self.train_step(self.model, self.optimizer, lambda: self.sentiment_loss(self._forward(batch), labels))

    def _forward(self, batch: Sequence[FlatTree]) -> torch.Tensor:
        table = {"model.embedding.weight": _DenseGradient.apply(self.model.embedding.weight)}
        return self.model.output(torch.func.functional_call(_Walk(self.model, self.states), table, (batch,)))

    def logits(self, batch: Sequence[FlatTree]) -> np.ndarray:
        with torch.no_grad():
            return self._forward(batch).numpy()

    def weights(self) -> Weights:
        return self.unport(list(self.model.parameters()))

    def state(self) -> list[Any]:
        return [self.model, self.optimizer]


class _Walk(torch.nn.Module):
    """A walk as a module, so that the model's table can be swapped while it runs."""

    def __init__(self, model: torch.nn.Module, states: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.model, self.states = model, states

    def forward(self, batch: Sequence[FlatTree]) -> torch.Tensor:
        return self.states(self.model, batch)


class _DenseGradient(torch.autograd.Function):
    """The table itself, but its gradient is dense, whether `backward` or `autograd.grad` asks for it."""

    @staticmethod
    def forward(context: Any, table: torch.Tensor) -> torch.Tensor:
        return table.view_as(table)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return gradients[0].to_dense()


def inverse_of(
    port_weights: Callable[..., Any], like: Weights, vocabulary: Vocabulary
) -> Callable[[Sequence[torch.Tensor]], Weights]:
    """The way back from a module's parameters (or their gradients) to TensorFlow's layout.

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
