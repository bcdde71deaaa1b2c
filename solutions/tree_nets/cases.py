"""The inputs of every exercise, and how each answer is called."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np
import tensorflow as tf
import torch
from numpy.random import Generator

from coursekit import tensorflow_calls, torch_calls
from coursekit.calls import Counted, counting, name_outputs
from coursekit.spec import Assignment, Exercise, Inputs, Result, Rule, RuleBroken, TrainedResult, edge
from coursekit.tensorflow_calls import must_trace
from data_scripts.sst import UNKNOWN, FlatTree, Tree, Vocabulary, parse, read_nodes

WORDS = ("plot", "dull", "not", "very", "fun", "cast", "warm", "film", "the", "slow", "witty", "gem", "mess", "sad")
# A layout lists the heights of a tree's nodes, children first: "001" is two words and their parent.
LAYOUTS = ("0", "001", "00102", "001000123")
WIDTH = 3  # The `d` of the walks.


def normal(rng: Generator, *shape: int) -> np.ndarray:
    return rng.normal(size=shape).astype(np.float32)


def draw_words(rng: Generator, count: int) -> list[str]:
    return [str(word) for word in rng.choice(WORDS, count, replace=False)]


def bracketed(rng: Generator, words: Sequence[str]) -> str:
    if len(words) == 1:
        return f"({rng.integers(5)} {words[0]})"
    cut = int(rng.integers(1, len(words)))
    return f"({rng.integers(5)} {bracketed(rng, words[:cut])} {bracketed(rng, words[cut:])})"


def draw_layout(rng: Generator, leaves: int) -> str:
    """A random shape. It only tells leaves ("0") from inner nodes ("+")."""
    if leaves == 1:
        return "0"
    cut = int(rng.integers(1, leaves))
    return draw_layout(rng, cut) + draw_layout(rng, leaves - cut) + "+"


def laid_out(rng: Generator, layout: str) -> Inputs:
    """The children and the word ids (0 to 6) of the tree or forest with this layout."""
    left, right = [], []
    waiting: list[int] = []
    for position, mark in enumerate(layout):
        right.append(-1 if mark == "0" else waiting.pop())
        left.append(-1 if mark == "0" else waiting.pop())
        waiting.append(position)
    ids = np.resize(rng.permutation(7), len(layout))
    return {"left": left, "right": right, "word": np.where(np.array(left) < 0, ids, -1).tolist()}


def as_flat_tree(inputs: Inputs) -> FlatTree:
    left, right, word = (np.array(inputs[name]) for name in ("left", "right", "word"))
    return FlatTree(left < 0, left, right, word, np.full_like(left, 2))


def tree_signature() -> FlatTree:
    return FlatTree(tf.TensorSpec([None], tf.bool), *[tf.TensorSpec([None], tf.int32)] * 4)


def as_tensors(tree: FlatTree) -> FlatTree:
    return FlatTree(*(tf.constant(array, spec.dtype) for array, spec in zip(tree, tree_signature(), strict=True)))


def draw_weights(rng: Generator, words: int, d: int) -> Inputs:
    shapes = {"embeddings": (words, d), "W1": (2 * d, d), "b1": (d,), "U": (d, 2), "bs": (2,)}
    return {name: normal(rng, *shape) for name, shape in shapes.items()}


def numbered_vocabulary(words: int, token_count: int) -> Vocabulary:
    return Vocabulary({word: number for number, word in enumerate([UNKNOWN, *WORDS[: words - 1]])}, token_count)


# Trees


def post_order_cases(rng: Generator) -> list[Inputs]:
    a, b, c, d = draw_words(rng, 4)
    trees = [f"(3 {a})", f"(1 (2 {b}) (0 {c}))", f"(3 (4 (2 {a}) (3 {b})) (1 (2 {c}) (0 {d})))"]
    return [{"tree": tree} for tree in [*trees, bracketed(rng, draw_words(rng, 7))]]


def equal_phrases(rng: Generator) -> list[Inputs]:
    a, b = draw_words(rng, 2)
    return [{"tree": f"(3 (3 (2 {a}) (2 {b})) (1 (3 (2 {a}) (2 {b})) (2 {a})))"}]


def call_post_order(answer: Any, inputs: Inputs) -> Result:
    nodes = name_outputs(answer(parse(inputs["tree"])), ["nodes"])["nodes"]
    if not isinstance(nodes, list | tuple) or not all(isinstance(node, Tree) for node in nodes):
        raise RuleBroken("Your answer must return one flat list of `Tree` nodes.")
    return Result({"phrases of the nodes": [" ".join(node.words) for node in nodes]})


def vocabulary_cases(rng: Generator) -> list[Inputs]:
    a, b, c, d, e = draw_words(rng, 5)
    return [
        {"sentences": [[a]], "min_count": 1},
        {"sentences": [[b, a, b]], "min_count": 1},
        {"sentences": [[c, c, a], [b, a], [d]], "min_count": 2},
        {"sentences": [[e, a, b, e], [a, c], [e, a, b, a, d]], "min_count": 3},
    ]


def untidy_words(rng: Generator) -> list[Inputs]:
    a, b = draw_words(rng, 2)
    return [
        {"sentences": [[a, ",", a.title(), "n't", "."], [b, "10", ",", "."]], "min_count": least} for least in (1, 2)
    ]


def call_vocabulary(answer: Any, inputs: Inputs) -> Result:
    returned = answer([list(sentence) for sentence in inputs["sentences"]], inputs["min_count"])
    ids, token_count = name_outputs(returned, Vocabulary._fields).values()
    if not hasattr(returned, "ids") or not isinstance(ids, dict):
        raise RuleBroken("Your answer must return a `Vocabulary`, whose `ids` is a dict from words to numbers.")
    # Sorted, because any word may have any number.
    return Result(
        {
            "the words, sorted": sorted(ids),
            "the ids, sorted": sorted(int(number) for number in ids.values()),
            "the word with id 0": [word for word, number in ids.items() if number == 0],
            "token_count": token_count,
        }
    )


def flatten_cases(rng: Generator) -> list[Inputs]:
    a, b, c, rare = draw_words(rng, 4)
    ids = {UNKNOWN: 0} | dict(zip((a, b, c), (rng.permutation(3) + 1).tolist(), strict=True))
    trees = [f"(3 {a})", f"(1 (2 {b}) (0 {rare}))", f"(3 (4 (2 {a}) (3 {b})) (1 (2 {a}) (0 {c})))"]
    return [{"tree": tree, "ids": ids} for tree in [*trees, bracketed(rng, [a, b, rare, c, a, b])]]


def call_flatten(answer: Any, inputs: Inputs) -> Result:
    returned = answer(read_nodes(inputs["tree"]), Vocabulary(dict(inputs["ids"]), 20))
    arrays = name_outputs(returned, FlatTree._fields)
    if not hasattr(returned, "is_leaf"):
        raise RuleBroken("Your answer must return a `FlatTree`.")
    for name, array in arrays.items():
        kinds, kind_name = ("b", "booleans") if name == "is_leaf" else ("i", "integers")
        if not isinstance(array, np.ndarray) or array.dtype.kind not in kinds:
            raise RuleBroken(f"`{name}` must be a NumPy array of {kind_name}.")
    return Result(arrays)


# The model in TensorFlow


def embed_cases(rng: Generator) -> list[Inputs]:
    words = ([2], [0, 3, -1], [4, 1, -1, 4, -1, 0, -1])
    return [{"embeddings": normal(rng, 5, 2), "word": np.array(word, np.int32)} for word in words]


def call_embed(answer: Any, inputs: Inputs) -> Result:
    result = tensorflow_calls.differentiate(answer, inputs, ["vectors"])
    if len(inputs["word"]) == 1:  # Once is enough.
        must_trace(answer, tf.TensorSpec(inputs["embeddings"].shape), tf.TensorSpec([None], tf.int32))
    return result


def compose_cases(rng: Generator) -> list[Inputs]:
    return [
        {"left": normal(rng, n, d), "right": normal(rng, n, d), "W1": normal(rng, 2 * d, d), "b1": normal(rng, d)}
        for n, d in ((1, 2), (7, 5))
    ]


def project_cases(rng: Generator) -> list[Inputs]:
    return [{"states": normal(rng, n, d), "U": normal(rng, d, 2), "bs": normal(rng, 2)} for n, d in ((1, 3), (9, 4))]


def labelled_logits(rng: Generator, dtype: type) -> list[Inputs]:
    labels = ([1], [4], [2, 2, 2], rng.permutation([0, 1, 2, 3, 4, 2, 3]))
    cases = [{"logits": 2 * normal(rng, len(label), 2), "labels": np.array(label, dtype)} for label in labels]
    return [edge("every node is neutral", case) if set(case["labels"]) == {2} else case for case in cases]


def extreme_logits(rng: Generator, dtype: type) -> list[Inputs]:
    confident = np.array([[90, -90], [-90, 90], [90, -90]], np.float32) + normal(rng, 3, 2)
    return [{"logits": logits, "labels": np.array([4, 0, 1], dtype)} for logits in (confident, 0 * confident + 0)]


def extreme_tree_loss(rng: Generator) -> list[Inputs]:
    weights = {"W1": normal(rng, 6, 3), "U": normal(rng, 3, 2), "l2": 0.5}
    zeros = {"W1": np.zeros((6, 3), np.float32), "U": np.zeros((3, 2), np.float32), "l2": 0.5}
    return [case | more for case, more in zip(extreme_logits(rng, np.int32), (weights, zeros), strict=True)]


def tree_loss_cases(rng: Generator) -> list[Inputs]:
    return [
        {**case, "W1": normal(rng, 6, 3), "U": normal(rng, 3, 2), "l2": l2}
        for case, l2 in zip(labelled_logits(rng, np.int32), (0.0, 0.5, 0.25, 0.125), strict=True)
    ]


def call_tree_loss(answer: Any, inputs: Inputs) -> Result:
    result = tensorflow_calls.differentiate(answer, inputs, ["loss"])
    if len(inputs["labels"]) > 3:  # Once is enough.
        matrices = (tf.TensorSpec(inputs[name].shape) for name in ("W1", "U"))
        must_trace(answer, tf.TensorSpec([None, 2]), tf.TensorSpec([None], tf.int32), *matrices, inputs["l2"])
    return result


def walk_cases(rng: Generator) -> list[Inputs]:
    layouts = (*LAYOUTS, draw_layout(rng, 7))
    return [{**laid_out(rng, layout), "vectors": normal(rng, len(layout), WIDTH)} for layout in layouts]


def stand_in_merge(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    for state in (left, right):
        if state.shape.rank not in (1, None):
            raise RuleBroken(f"`merge` takes two states of shape [d], and was given one of shape {state.shape}.")
    return tf.sin(left) - right


def call_recursive_states(answer: Any, inputs: Inputs) -> Result:
    merge = Counted("merge", stand_in_merge)
    result = tensorflow_calls.differentiate(
        lambda vectors: answer(as_flat_tree(inputs), vectors, merge), {"vectors": inputs["vectors"]}, ["states"]
    )
    merge.require_at_most(len(inputs["left"]) // 2, inputs)
    return result


def review_logits_cases(rng: Generator) -> list[Inputs]:
    return [{**laid_out(rng, layout), **draw_weights(rng, 7, d)} for layout, d in (("0", 3), ("00102", 6))]


def watched_tree(rng: Generator) -> list[Inputs]:
    return [review_logits_cases(rng)[-1] | {"with the tree watched": True}]


def stand_in_walk(tree: FlatTree, vectors: tf.Tensor, merge: Any) -> tf.Tensor:
    parent = merge(vectors[0], tf.cos(tf.reduce_sum(vectors, axis=0)))
    if parent.shape.rank not in (1, None):
        raise RuleBroken(f"Your `merge` must return one state of shape [d], and returned shape {parent.shape}.")
    return vectors + parent


def call_review_logits(answer: Any, inputs: Inputs) -> Result:
    weights = {name: inputs[name] for name in ("embeddings", "W1", "b1", "U", "bs")}
    tree = as_tensors(as_flat_tree(inputs))

    def walk(tree: FlatTree, vectors: tf.Tensor, merge: Any) -> tf.Tensor:
        if inputs.get("with the tree watched") and not hasattr(tree, "is_leaf"):
            raise RuleBroken("`walk` must be given the tree first.")
        return stand_in_walk(tree, vectors, merge)

    result = tensorflow_calls.differentiate(
        lambda *tensors: answer(dict(zip(weights, tensors, strict=True)), tree, walk), weights, ["logits"]
    )
    if len(inputs["word"]) == 1:  # Once is enough.
        specs = {name: tf.TensorSpec(array.shape) for name, array in weights.items()}
        must_trace(lambda *arguments: answer(*arguments, stand_in_walk), specs, tree_signature())
    return result


@contextmanager
def without_graph_optimizer() -> Iterator[None]:
    """Optimising a graph takes longer than the five small runs that it would speed up."""
    before = tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": before})


@lru_cache(maxsize=1)
def trace_loop(answer: Any, with_tensor_array: bool) -> Any:
    """One graph, for trees of every size, that gives the states and a gradient."""

    def states_and_gradient(tree: FlatTree, vectors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            states = name_outputs(answer(tree, vectors, stand_in_merge), ["states"])["states"]
        if not isinstance(states, tf.Tensor):
            raise RuleBroken(f"Your answer must return one tensor, not a {type(states).__name__}.")
        # The cosine gives every entry another weight.
        gradient = tape.gradient(states, vectors, output_gradients=tf.cos(states))
        return states, tf.zeros_like(vectors) if gradient is None else tf.convert_to_tensor(gradient)

    function = tf.function(states_and_gradient, autograph=False)
    try:
        graph = function.get_concrete_function(tree_signature(), tf.TensorSpec([None, WIDTH]))
    except ValueError as error:
        if "shape_invariants" in str(error):  # So that this error, of all ValueErrors, gets a hint of its own.
            raise RuleBroken("A loop variable enters the loop with one shape, and has another later.") from error
        raise
    operations = {node.op for body in graph.graph.as_graph_def().library.function for node in body.node_def}
    if ("TensorListSetItem" in operations) != with_tensor_array:
        raise RuleBroken(f"This exercise asks for a loop {'with' if with_tensor_array else 'without'} a TensorArray.")
    return graph


def eager_cases(rng: Generator) -> list[Inputs]:
    return [walk_cases(rng)[2] | {"eagerly": True}]


def call_loop(answer: Any, inputs: Inputs, with_tensor_array: bool) -> Result:
    if inputs.get("eagerly"):
        tree = as_tensors(as_flat_tree(inputs))
        return Result(name_outputs(answer(tree, tf.constant(inputs["vectors"]), stand_in_merge), ["states"]))
    with without_graph_optimizer():
        graph = trace_loop(answer, with_tensor_array)
        states, gradient = graph(as_tensors(as_flat_tree(inputs)), tf.constant(inputs["vectors"]))
    return Result({"states": states}, {"vectors": gradient})


# The model in PyTorch

PARAMETER_AXES = {
    "embedding.weight": ("words", "d"),
    "left.weight": ("d", "d"),
    "left.bias": ("d",),
    "right.weight": ("d", "d"),
    "output.weight": ("2", "d"),
    "output.bias": ("2",),
}


def tree_net_cases(rng: Generator) -> list[Inputs]:
    cases = []
    for words, token_count, d, batch in ((4, 9, 3, 1), (7, 13, 5, 6)):
        sizes = {"words": words, "d": d, "2": 2}
        weights = {name: normal(rng, *(sizes[axis] for axis in axes)) for name, axes in PARAMETER_AXES.items()}
        children = {"left": normal(rng, batch, d), "right": normal(rng, batch, d)}
        cases.append({"words": words, "token_count": token_count, "d": d, **children, "weights": weights})
    return cases


def single_states(rng: Generator) -> list[Inputs]:
    case = tree_net_cases(rng)[-1]
    return [case | {"left": case["left"][0], "right": case["right"][0]}]


def call_tree_net(answer: Any, inputs: Inputs) -> Result:
    model = answer(numbered_vocabulary(inputs["words"], inputs["token_count"]), inputs["d"])
    parameters = dict(model.named_parameters())
    if parameters.keys() != PARAMETER_AXES.keys():
        raise RuleBroken(f"The module must have the parameters {list(PARAMETER_AXES)}; yours has {list(parameters)}.")
    # By name, so that a message, and the hint that goes with it, is the same whatever size an answer fixed.
    names = {inputs[name]: name for name in ("words", "token_count", "d")} | {2: "2"}
    for name, axes in PARAMETER_AXES.items():
        found = tuple(names.get(size, "some other size") for size in parameters[name].shape)
        if found != axes:
            raise RuleBroken(f"`{name}` must have shape [{', '.join(axes)}]; yours has [{', '.join(found)}].")
    model.load_state_dict({name: torch.tensor(array) for name, array in inputs["weights"].items()})
    children = {name: inputs[name] for name in ("left", "right")}

    def run(left: torch.Tensor, right: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return model.compose(left, right), model.embedding(torch.arange(inputs["words"]))

    return torch_calls.differentiate(run, children, ["parents", "word vectors"], parameters=parameters)


class StandInNet(torch.nn.Module):
    """Has a TreeNet's `embedding` and `compose`, with other mathematics, and counts the calls of `compose`."""

    def __init__(self, embeddings: np.ndarray) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding.from_pretrained(torch.tensor(embeddings), freeze=False)
        self.calls, self.compose = 0, Counted("compose", self._compose)

    def _compose(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        self.calls += left.numel() > 0
        return torch.sin(left) - right

    def run(self, answer: Any, *arguments: Any) -> Result:
        parameters = dict(self.named_parameters())
        return torch_calls.differentiate(lambda: answer(self, *arguments), {}, ["states"], parameters=parameters)


def torch_states_cases(rng: Generator) -> list[Inputs]:
    return [{**laid_out(rng, layout), "embeddings": normal(rng, 7, 4)} for layout in (*LAYOUTS, draw_layout(rng, 7))]


def call_torch_states(answer: Any, inputs: Inputs) -> Result:
    model = StandInNet(inputs["embeddings"])
    result = model.run(answer, as_flat_tree(inputs))
    model.compose.require_at_most(len(inputs["left"]) // 2, inputs)
    return result


def train_step_cases(rng: Generator) -> list[Inputs]:
    # The small inputs give gradients that are never clipped; the large ones need clipping.
    return [
        {"steps": steps, "max_norm": max_norm, "x": scale * (3 + normal(rng, 4, 3)), "weight": normal(rng, 2, 3)}
        for steps, max_norm, scale in ((1, 5.0, 0.05), (1, 5.0, 10), (3, 5.0, 0.05), (3, 2.0, 10))
    ]


def call_train_step(answer: Any, inputs: Inputs) -> Result:
    # Double precision, because a small change in a large weight is measured.
    model = torch.nn.Linear(3, 2, dtype=torch.float64)
    before = {"weight": torch.tensor(inputs["weight"]).double(), "bias": torch.zeros(2).double()}
    model.load_state_dict(before)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    x = torch.tensor(inputs["x"]).double()
    compute_loss = Counted("compute_loss", lambda: (model(x) - 1).abs().mean())
    losses = [
        name_outputs(answer(model, optimizer, compute_loss, inputs["max_norm"]), ["loss"])["loss"]
        for _ in range(inputs["steps"])
    ]
    compute_loss.require_at_most(inputs["steps"], inputs)
    if not all(isinstance(loss, float) for loss in losses):
        raise RuleBroken("Your answer must return the loss as a Python float: a tensor keeps its whole graph alive.")
    changes = {f"change in {name}": (value - before[name]).float() for name, value in model.state_dict().items()}
    return Result({**changes, "losses": np.array(losses, np.float32)})


def port_weights_cases(rng: Generator) -> list[Inputs]:
    return [
        {**draw_weights(rng, 4, d), "left": normal(rng, batch, d), "right": normal(rng, batch, d)}
        for d, batch in ((3, 5), (50, 1))
    ]


def call_port_weights(answer: Any, inputs: Inputs) -> Result:
    weights = {name: inputs[name].copy() for name in ("embeddings", "W1", "b1", "U", "bs")}
    model = answer(weights, numbered_vocabulary(4, 9))
    if not hasattr(model, "compose"):
        raise RuleBroken("Your answer must return the `TreeNet`.")
    if not all(parameter.requires_grad for parameter in model.parameters()):
        raise RuleBroken("Every parameter of the model must stay trainable.")
    left, right = torch.tensor(inputs["left"]), torch.tensor(inputs["right"])
    with torch.no_grad():
        return Result(
            {
                "model.embedding.weight": model.embedding.weight.detach(),
                "model.left(left)": model.left(left),
                "model.right(right)": model.right(right),
                "model.output(left)": model.output(left),
            }
        )


def frozen_embedding_cases(rng: Generator) -> list[Inputs]:
    a, b, c, d, other = draw_words(rng, 5)
    return [
        {
            "ids": ids,
            "vectors": {word: normal(rng, 3) for word in pretrained},
            "fallback": normal(rng, len(ids), 3),
        }
        for ids, pretrained in (({UNKNOWN: 0, a: 1}, [a]), ({UNKNOWN: 0, a: 3, b: 1, c: 4, d: 2}, [c, other, b, a]))
    ]


def call_frozen_embedding(answer: Any, inputs: Inputs) -> Result:
    fallback = inputs["fallback"].copy()
    layer = answer(Vocabulary(dict(inputs["ids"]), 20), dict(inputs["vectors"]), fallback)
    if not isinstance(layer, torch.nn.Embedding):
        raise RuleBroken("Your answer must return an `nn.Embedding`.")
    if not np.array_equal(fallback, inputs["fallback"]):
        raise RuleBroken("Your answer changed `fallback`, which its caller still needs. Work on a copy.")
    if layer.weight.dtype != torch.float32:
        raise RuleBroken(f"The layer must hold float32, as the rest of the model does, not {layer.weight.dtype}.")
    return Result({"weight": layer.weight.detach(), "state": "trainable" if layer.weight.requires_grad else "frozen"})


# Extra credit


def node_heights_cases(rng: Generator) -> list[Inputs]:
    forest = "".join(draw_layout(rng, leaves) for leaves in (6, 1, 9, 4))
    return [laid_out(rng, layout) for layout in (*LAYOUTS, forest)]


def call_node_heights(answer: Any, inputs: Inputs) -> Result:
    heights = answer(as_flat_tree(inputs))
    if not isinstance(heights, np.ndarray) or heights.dtype.kind != "i":
        raise RuleBroken("Your answer must return a NumPy array of integers.")
    return Result({"heights": heights})


def batched_states_cases(rng: Generator) -> list[Inputs]:
    forests = (["0"], ["001"], ["001", "0", "001"], ["00102", "001000123", "0", "0010012"])
    return [
        {**laid_out(rng, layout), "heights": [int(mark) for mark in layout], "embeddings": normal(rng, 7, 4)}
        for layout in map("".join, forests)
    ]


def tall_tree(rng: Generator) -> list[Inputs]:
    layout = "0" * 10 + "123456789"
    return [{**laid_out(rng, layout), "heights": [int(mark) for mark in layout], "embeddings": normal(rng, 7, 4)}]


def call_batched_states(answer: Any, inputs: Inputs) -> Result:
    model, levels = StandInNet(inputs["embeddings"]), max(inputs["heights"])
    result = model.run(answer, as_flat_tree(inputs), np.array(inputs["heights"]))
    if model.calls > levels:
        raise RuleBroken(f"You called `compose` {model.calls} times. One call per height above 0 makes {levels}.")
    return result


STATES = {"states": "node d"}
STABLE = "The loss and its gradients stay right for logits as large as ±100, and where the inputs are exactly 0."
EAGER = Rule("It also runs eagerly, outside `tf.function`.", "an eager run", eager_cases)

ASSIGNMENT = Assignment(
    exercises=(
        Exercise(
            "post_order",
            post_order_cases,
            call_post_order,
            rules=(
                Rule(
                    "Equal phrases are separate nodes, and each is listed.", "a phrase that occurs twice", equal_phrases
                ),
            ),
        ),
        Exercise(
            "build_vocabulary",
            vocabulary_cases,
            call_vocabulary,
            rules=(
                Rule(
                    "Every token counts as it is, punctuation and capitals too, and the ids have no gaps.",
                    "tokens that are not plain words",
                    untidy_words,
                ),
            ),
        ),
        Exercise("flatten", flatten_cases, call_flatten, dict.fromkeys(FlatTree._fields, "node")),
        Exercise("embed", embed_cases, call_embed, {"vectors": "node d"}),
        Exercise(
            "compose",
            compose_cases,
            partial(tensorflow_calls.differentiate, outputs=["parents"]),
            {"parents": "batch d"},
        ),
        Exercise(
            "project",
            project_cases,
            partial(tensorflow_calls.differentiate, outputs=["logits"]),
            {"logits": "node class"},
        ),
        Exercise(
            "tree_loss",
            tree_loss_cases,
            call_tree_loss,
            rules=(Rule(STABLE, "huge or zero inputs", extreme_tree_loss),),
        ),
        Exercise(
            "recursive_states",
            walk_cases,
            call_recursive_states,
            STATES,
            rules=(counting("`merge` is called once for each inner node.", walk_cases),),
        ),
        Exercise(
            "review_logits",
            review_logits_cases,
            call_review_logits,
            {"logits": "node class"},
            joins=("embed", "compose", "project"),
            rules=(Rule("`walk` gets the tree itself.", "", watched_tree),),
        ),
        Exercise("array_states", walk_cases, partial(call_loop, with_tensor_array=True), STATES, rules=(EAGER,)),
        Exercise("concat_states", walk_cases, partial(call_loop, with_tensor_array=False), STATES, rules=(EAGER,)),
        Exercise(
            "TreeNet",
            tree_net_cases,
            call_tree_net,
            {"parents": "*batch d"},
            rules=(
                Rule(
                    "`compose` also takes two single states of shape `[d]`.",
                    "states without a batch axis",
                    single_states,
                ),
            ),
        ),
        Exercise(
            "torch_states",
            torch_states_cases,
            call_torch_states,
            STATES,
            rules=(counting("`compose` is called once for each inner node.", torch_states_cases),),
        ),
        Exercise(
            "sentiment_loss",
            partial(labelled_logits, dtype=np.int64),
            partial(torch_calls.differentiate, outputs=["loss"]),
            rules=(Rule(STABLE, "huge or zero logits", partial(extreme_logits, dtype=np.int64)),),
        ),
        Exercise(
            "train_step",
            train_step_cases,
            call_train_step,
            atol=1e-6,
            rules=(counting("The loss is computed once a step.", train_step_cases),),
        ),
        Exercise("port_weights", port_weights_cases, call_port_weights, joins=("TreeNet",)),
        Exercise("frozen_embedding", frozen_embedding_cases, call_frozen_embedding, {"weight": "words d"}),
        Exercise("node_heights", node_heights_cases, call_node_heights, {"heights": "node"}, extra_credit=True),
        Exercise(
            "batched_states",
            batched_states_cases,
            call_batched_states,
            STATES,
            extra_credit=True,
            rules=(Rule("A tree may be of any height.", "a tall tree", tall_tree),),
        ),
    ),
    frameworks=("tensorflow", "torch"),
    trained=TrainedResult(
        measure="binary root accuracy on the test set",
        arrays={"words": "text:V", "embeddings": "V d", "W1": "2*d d", "b1": "d", "U": "d 2", "bs": "2"},
        largest={"V": 25_000, "d": 300},
        no_marks_at=0.65,
        full_marks_at=0.82,
        suspicious_at=0.90,
        dev_measure="root accuracy on the dev set",
        dev_gap=-0.01,
    ),
    data=("sst",),
    ships=("tree_brackets.py", "tree_learners.py", "tree_plots.py", "word_vectors.py"),
)
