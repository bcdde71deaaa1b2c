"""The learner of the TensorFlow versions.

It takes the same step as a `TorchLearner`: Adagrad on the sum of the minibatch's `tree_loss`, divided by its number of
non-neutral nodes. (PyTorch's also clips a very large gradient.)
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from torch_learners import EPSILON, Learner, Recipe, TorchLearner, Weights, count_polar
from tree_batches import join_trees

from data_scripts.sst import FlatTree

# Notebooks of release 0.1.0 import all of these from here.
__all__ = [
    "Learner",
    "Recipe",
    "TensorFlowLearner",
    "TorchLearner",
    "Weights",
    "as_tensors",
    "count_polar",
    "join_trees",
]

ANY_TREE = FlatTree(tf.TensorSpec([None], tf.bool), *[tf.TensorSpec([None], tf.int32)] * 4)


def as_tensors(tree: FlatTree) -> FlatTree:
    return FlatTree(*(tf.convert_to_tensor(array, spec.dtype) for array, spec in zip(tree, ANY_TREE, strict=True)))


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
            rate = scale * (self.recipe.embedding_rate if name == "embeddings" else self.recipe.rate)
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
