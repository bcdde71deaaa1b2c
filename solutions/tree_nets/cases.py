"""The inputs of every exercise, and how each answer is called."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from coursekit import torch_calls
from coursekit.calls import Counted, counting, name_outputs
from coursekit.inputs import Rng, Sizes, draw, drawn, normal, size, sizes
from coursekit.spec import Assignment, Exercise, Inputs, Result, Rule, RuleBroken, edge
from data_scripts.sst import UNKNOWN, FlatTree, Tree, Vocabulary, parse, read_nodes

WORDS = ("plot", "dull", "not", "very", "fun", "cast", "warm", "film", "the", "slow", "witty", "gem", "mess", "sad")
# A layout lists the heights of a tree's nodes, children first: "001" is two words and their parent.
LAYOUTS = ("0", "001", "00102", "001000123")
STATES = {"states": "node d"}
STABLE = "The loss and its gradients stay right for logits as large as ±100, and where the inputs are exactly 0."


def draw_words(rng: Rng, count: int) -> list[str]:
    return [str(word) for word in rng.choice(WORDS, count, replace=False)]


def bracketed(rng: Rng, words: Sequence[str]) -> str:
    """Joins neighbours at random until one phrase is left."""
    phrases = [f"({rng.integers(5)} {word})" for word in words]
    while len(phrases) > 1:
        at = rng.integers(len(phrases) - 1)
        phrases[at : at + 2] = [f"({rng.integers(5)} {phrases[at]} {phrases[at + 1]})"]
    return phrases[0]


def draw_layout(rng: Rng, leaves: int) -> str:
    """A random shape. It only tells leaves ("0") from inner nodes ("+")."""
    return "".join("0" if node.is_leaf else "+" for node in read_nodes(bracketed(rng, WORDS[:leaves])))


def laid_out(rng: Rng, layout: str, **arrays: Any) -> Inputs:
    """The children and the word ids (0 to 6) of the tree or forest with this layout, and further inputs."""
    left, right = [], []
    waiting: list[int] = []
    for position, mark in enumerate(layout):
        right.append(-1 if mark == "0" else waiting.pop())
        left.append(-1 if mark == "0" else waiting.pop())
        waiting.append(position)
    word = np.where(np.array(left) < 0, np.resize(rng.permutation(7), len(layout)), -1).tolist()
    return {"left": left, "right": right, "word": word} | draw(arrays, rng, {"node": len(layout)})


def trees_with(**arrays: Any) -> Any:
    return lambda rng: [laid_out(rng, layout, **arrays) for layout in (*LAYOUTS, draw_layout(rng, 7))]


def as_flat_tree(inputs: Inputs) -> FlatTree:
    left, right, word = (np.array(inputs[name]) for name in ("left", "right", "word"))
    return FlatTree(left < 0, left, right, word, np.full_like(left, 2))


def arrays_of(returned: Any) -> dict[str, np.ndarray]:
    arrays = name_outputs(returned, FlatTree._fields)
    if not hasattr(returned, "is_leaf"):
        raise RuleBroken("Your answer must return a `FlatTree`.")
    for name, array in arrays.items():
        kinds, kind_name = ("b", "booleans") if name == "is_leaf" else ("i", "integers")
        if not isinstance(array, np.ndarray) or array.dtype.kind not in kinds:
            raise RuleBroken(f"`{name}` must be a NumPy array of {kind_name}.")
    return arrays


def numbered_vocabulary(words: int, token_count: int) -> Vocabulary:
    return Vocabulary({word: number for number, word in enumerate([UNKNOWN, *WORDS[: words - 1]])}, token_count)


def post_order_cases(rng: Rng) -> list[Inputs]:
    a, b, c, d = draw_words(rng, 4)
    trees = [f"(3 {a})", f"(1 (2 {b}) (0 {c}))", f"(3 (4 (2 {a}) (3 {b})) (1 (2 {c}) (0 {d})))"]
    return [{"tree": tree} for tree in [*trees, bracketed(rng, draw_words(rng, 7))]]


def equal_phrases(rng: Rng) -> list[Inputs]:
    a, b = draw_words(rng, 2)
    return [{"tree": f"(3 (3 (2 {a}) (2 {b})) (1 (3 (2 {a}) (2 {b})) (2 {a})))"}]


def call_post_order(answer: Any, inputs: Inputs) -> Result:
    nodes = name_outputs(answer(root := parse(inputs["tree"])), ["nodes"])["nodes"]
    if not isinstance(nodes, list | tuple) or not all(isinstance(node, Tree) for node in nodes):
        raise RuleBroken("Your answer must return one flat list of `Tree` nodes.")
    if inputs.get("with copies noticed") and not {*nodes} <= {root, root.left, root.right}:
        raise RuleBroken(
            "Your list holds copies. Later code tells nodes apart by identity, so it needs the tree's own."
        )
    return Result({"phrases of the nodes": [" ".join(node.words) for node in nodes]})


def vocabulary_cases(rng: Rng) -> list[Inputs]:
    a, b, c, d, e = draw_words(rng, 5)
    texts = [[a]], [[b, a, b]], [[c, c, a], [b, a], [d]], [[e, a, b, e], [a, c], [e, a, b, a, d]]
    return [{"sentences": text, "min_count": least} for text, least in zip(texts, (1, 1, 2, 3), strict=True)]


def untidy_words(rng: Rng) -> list[Inputs]:
    a, b = draw_words(rng, 2)
    return [{"sentences": [[a, ",", a.title(), "n't", "."], [b, "10", ",", "."]], "min_count": n} for n in (1, 2)]


def call_vocabulary(answer: Any, inputs: Inputs) -> Result:
    returned = answer(inputs["sentences"], inputs["min_count"])
    ids, token_count = name_outputs(returned, Vocabulary._fields).values()
    if not hasattr(returned, "ids") or not isinstance(ids, dict):
        raise RuleBroken("Your answer must return a `Vocabulary`, whose `ids` is a dict from words to numbers.")
    # Sorted, because any word may have any number.
    values = {"the words, sorted": sorted(ids), "the ids, sorted": sorted(map(int, ids.values()))}
    first = [word for word, number in ids.items() if number == 0]
    return Result({**values, "the word with id 0": first, "token_count": token_count})


def flatten_cases(rng: Rng) -> list[Inputs]:
    a, b, c, rare = draw_words(rng, 4)
    ids = {UNKNOWN: 0} | dict(zip((a, b, c), (rng.permutation(3) + 1).tolist(), strict=True))
    trees = [f"(3 {a})", f"(1 (2 {b}) (0 {rare}))", f"(3 (4 (2 {a}) (3 {b})) (1 (2 {a}) (0 {c})))"]
    return [{"tree": tree, "ids": ids} for tree in [*trees, bracketed(rng, [a, b, rare, c, a, b])]]


def call_flatten(answer: Any, inputs: Inputs) -> Result:
    return Result(arrays_of(answer(read_nodes(inputs["tree"]), Vocabulary(inputs["ids"], 20))))


PARAMETERS = {"embedding.weight": "words d", "left.weight": "d d", "left.bias": "d", "right.weight": "d d"}
PARAMETERS |= {"output.weight": "2 d", "output.bias": "2"}
NET_SIZES = sizes("words token_count d batch", (4, 9, 3, 1), (7, 13, 5, 6))
NET = {name: size(name) for name in ("words", "token_count", "d")}


def call_tree_net(answer: Any, inputs: Inputs) -> Result:
    model = answer(numbered_vocabulary(inputs["words"], inputs["token_count"]), inputs["d"])
    parameters = dict(model.named_parameters())
    if parameters.keys() != PARAMETERS.keys():
        raise RuleBroken(f"The module must have the parameters {list(PARAMETERS)}; yours has {list(parameters)}.")
    # By name, so that a message, and the hint that goes with it, is the same whatever size an answer fixed.
    names = {inputs[name]: name for name in NET} | {2: "2"}
    for name, axes in PARAMETERS.items():
        wanted, found = axes.split(), [names.get(length, "some other size") for length in parameters[name].shape]
        if found != wanted:
            raise RuleBroken(f"`{name}` must have shape [{', '.join(wanted)}]; yours has [{', '.join(found)}].")
    model.load_state_dict({name: torch.tensor(array) for name, array in inputs["weights"].items()})

    def run(left: torch.Tensor, right: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return model.compose(left, right), model.embedding(torch.arange(inputs["words"]))

    children = {name: inputs[name] for name in ("left", "right")}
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


def call_torch_states(answer: Any, inputs: Inputs) -> Result:
    model = StandInNet(inputs["embeddings"])
    result = model.run(answer, as_flat_tree(inputs))
    model.compose.require_at_most(len(inputs["left"]) // 2, inputs)
    return result


def labelled_logits(rng: Rng, dtype: type = np.int64) -> list[Inputs]:
    labels = ([1], [4], [2, 2, 2], rng.permutation([0, 1, 2, 3, 4, 2, 3]))
    cases = [{"logits": 2 * draw(f"{len(one)} 2", rng, {}), "labels": np.array(one, dtype)} for one in labels]
    return [edge("every node is neutral", case) if set(case["labels"]) == {2} else case for case in cases]


def extreme_logits(rng: Rng, dtype: type = np.int64) -> list[Inputs]:
    confident = np.array([[90, -90], [-90, 90], [90, -90]], np.float32) + draw("3 2", rng, {})
    return [{"logits": logits, "labels": np.array([4, 0, 1], dtype)} for logits in (confident, 0 * confident + 0)]


def step_inputs(rng: Rng, row: Sizes) -> np.ndarray:
    """The small ones give gradients that are never clipped; the large ones need clipping."""
    return row["scale"] * (3 + draw("4 3", rng, row))


STEP_SIZES = sizes("steps max_norm scale", (1, 5.0, 0.05), (1, 5.0, 10), (3, 5.0, 0.05), (3, 2.0, 10))
STEP_CASES = drawn(STEP_SIZES, steps=size("steps"), max_norm=size("max_norm"), x=step_inputs, weight="2 3")


def call_train_step(answer: Any, inputs: Inputs) -> Result:
    # Double precision, because a small change in a large weight is measured.
    model = torch.nn.Linear(3, 2, dtype=torch.float64)
    before = {"weight": torch.tensor(inputs["weight"]).double(), "bias": torch.zeros(2).double()}
    model.load_state_dict(before)
    groups = [[model.bias], [model.weight]] if inputs.get("in two groups") else [[model.weight, model.bias]]
    optimizer = torch.optim.SGD([{"params": group} for group in groups], lr=0.01, momentum=0.9)
    x = torch.tensor(inputs["x"]).double()
    compute_loss = Counted("compute_loss", lambda: (model(x) - 1).abs().mean())
    steps = (answer(model, optimizer, compute_loss, inputs["max_norm"]) for _ in range(inputs["steps"]))
    losses = [name_outputs(loss, ["loss"])["loss"] for loss in steps]
    compute_loss.require_at_most(inputs["steps"], inputs)
    if not all(isinstance(loss, float) for loss in losses):
        raise RuleBroken("Your answer must return the loss as a Python float: a tensor keeps its whole graph alive.")
    changes = {f"change in {name}": (value - before[name]).float() for name, value in model.state_dict().items()}
    return Result({**changes, "losses": np.array(losses, np.float32)})


SEPARATE = Rule("Equal phrases are separate nodes, and each is listed.", "a phrase that occurs twice", equal_phrases)
NO_COPIES = Rule(
    "A copy of a node is another node, even that of a leaf.",
    "which objects it returns",
    lambda rng: [post_order_cases(rng)[1] | {"with copies noticed": True}],
)
TWO_GROUPS = Rule(
    "The optimizer may hold the parameters in several groups.",
    "an optimizer with two groups",
    lambda rng: [STEP_CASES(rng)[-1] | {"in two groups": True}],
)
AS_IT_IS = Rule(
    "Every token counts as it is, punctuation and capitals too, and the ids have no gaps.",
    "tokens that are not plain words",
    untidy_words,
)
SINGLE_STATES = Rule(
    "`compose` also takes two single states of shape `[d]`.",
    "states without a batch axis",
    drawn(NET_SIZES[-1:], **NET, left="d", right="d", weights=PARAMETERS),
)
NET_CASES = drawn(NET_SIZES, **NET, left="batch d", right="batch d", weights=PARAMETERS)
WALK_CASES = trees_with(embeddings="7 4")
EXERCISES: tuple[Exercise, ...] = (
    Exercise("post_order", post_order_cases, call_post_order, rules=(SEPARATE, NO_COPIES)),
    Exercise("build_vocabulary", vocabulary_cases, call_vocabulary, rules=(AS_IT_IS,)),
    Exercise("flatten", flatten_cases, call_flatten, dict.fromkeys(FlatTree._fields, "node")),
    Exercise("TreeNet", NET_CASES, call_tree_net, {"parents": "*batch d"}, rules=(SINGLE_STATES,)),
    Exercise(
        "torch_states",
        WALK_CASES,
        call_torch_states,
        STATES,
        rules=(counting("`compose` is called once for each inner node.", WALK_CASES),),
        bans=("tree_batches.stack_states",),
    ),
    Exercise(
        "sentiment_loss",
        labelled_logits,
        partial(torch_calls.differentiate, outputs=["loss"]),
        rules=(Rule(STABLE, "huge or zero logits", extreme_logits),),
    ),
    Exercise(
        "train_step",
        STEP_CASES,
        call_train_step,
        atol=1e-6,
        rules=(counting("The loss is computed once a step.", STEP_CASES), TWO_GROUPS),
    ),
)
FRAMEWORKS: tuple[str, ...] = ("torch",)
SHIPS: tuple[str, ...] = ("torch_learners.py", "tree_batches.py", "tree_brackets.py", "tree_plots.py")

# %% tags=["full", "pytorch"]
import copy

from coursekit.inputs import shape
from coursekit.spec import TrainedResult

WEIGHTS = {"embeddings": "V d", "W1": "2*d d", "b1": "d", "U": "d 2", "bs": "2"}

# %% tags=["full"]
from functools import lru_cache

import tensorflow as tf

from coursekit.tensorflow_calls import differentiate, must_trace, without_graph_optimizer

ANY_TREE = FlatTree(tf.TensorSpec([None], tf.bool), *[tf.TensorSpec([None], tf.int32)] * 4)
WIDTH = 3  # The `d` of the walks.
LOOP_CASES = trees_with(vectors=f"node {WIDTH}")


def as_tensors(inputs: Inputs) -> FlatTree:
    return FlatTree(*(tf.constant(one, spec.dtype) for one, spec in zip(as_flat_tree(inputs), ANY_TREE, strict=True)))


def embed_cases(rng: Rng) -> list[Inputs]:
    words = ([2], [0, 3, -1], [4, 1, -1, 4, -1, 0, -1])
    return [{"embeddings": draw("5 2", rng, {}), "word": np.array(word, np.int32)} for word in words]


def call_embed(answer: Any, inputs: Inputs) -> Result:
    result = differentiate(answer, inputs, ["vectors"])
    if len(inputs["word"]) == 1:  # Once is enough.
        must_trace(answer, tf.TensorSpec(inputs["embeddings"].shape), ANY_TREE.word)
    return result


def penalised(cases: Any, l2s: Sequence[float], scales: Sequence[float]) -> Any:
    return lambda rng: [
        case | draw({"W1": normal("6 3", scale), "U": normal("3 2", scale)}, rng, {}) | {"l2": l2}
        for case, l2, scale in zip(cases(rng, np.int32), l2s, scales, strict=True)
    ]


def call_tree_loss(answer: Any, inputs: Inputs) -> Result:
    result = differentiate(answer, inputs, ["loss"])
    if len(inputs["labels"]) > 3:  # Once is enough.
        matrices = (tf.TensorSpec(inputs[name].shape) for name in ("W1", "U"))
        must_trace(answer, tf.TensorSpec([None, 2]), ANY_TREE.label, *matrices, inputs["l2"])
    return result


def stand_in_merge(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    for state in (left, right):
        if state.shape.rank not in (1, None):
            raise RuleBroken(f"`merge` takes two states of shape [d], and was given one of shape {state.shape}.")
    return tf.sin(left) - right


def call_recursive_states(answer: Any, inputs: Inputs) -> Result:
    merge, tree = Counted("merge", stand_in_merge), as_flat_tree(inputs)
    result = differentiate(lambda vectors: answer(tree, vectors, merge), {"vectors": inputs["vectors"]}, ["states"])
    merge.require_at_most(len(inputs["left"]) // 2, inputs)
    return result


def review_logits_cases(rng: Rng) -> list[Inputs]:
    return [laid_out(rng, layout) | draw(WEIGHTS, rng, {"V": 7, "d": d}) for layout, d in (("0", 3), ("00102", 6))]


def stand_in_compose(left: tf.Tensor, right: tf.Tensor, W1: tf.Tensor, b1: tf.Tensor) -> tf.Tensor:
    return tf.sin(left[:, ::-1] + W1[0]) - right[:, ::-1] * b1


PARTS = {
    "embed": lambda embeddings, word: tf.sin(tf.cast(word, tf.float32))[:, None] + embeddings[0],
    "compose": stand_in_compose,
    "project": lambda states, U, bs: tf.sin(states[:, :2] + U[0]) * bs,
}


def call_review_logits(answer: Any, inputs: Inputs) -> Result:
    def walk(tree: FlatTree, vectors: tf.Tensor, merge: Any) -> tf.Tensor:
        if inputs.get("with the tree watched") and not hasattr(tree, "is_leaf"):
            raise RuleBroken("`walk` must be given the tree first.")
        parent = merge(vectors[0], tf.cos(tf.reduce_sum(vectors, axis=0)))
        if parent.shape.rank not in (1, None):
            raise RuleBroken(f"Your `merge` must return one state of shape [d], and returned shape {parent.shape}.")
        return vectors + parent

    weights, tree = {name: inputs[name] for name in WEIGHTS}, as_tensors(inputs)
    result = differentiate(lambda *one: answer(dict(zip(weights, one, strict=True)), tree, walk), weights, ["logits"])
    if len(inputs["word"]) == 1:  # Once is enough.
        specs = {name: tf.TensorSpec(array.shape) for name, array in weights.items()}
        must_trace(lambda *arguments: answer(*arguments, walk), specs, ANY_TREE)
    return result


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
        graph = function.get_concrete_function(ANY_TREE, tf.TensorSpec([None, WIDTH]))
    except ValueError as error:
        if "shape_invariants" in str(error):  # So that this error, of all ValueErrors, gets a hint of its own.
            raise RuleBroken("A loop variable enters the loop with one shape, and has another later.") from error
        raise
    operations = {node.op for body in graph.graph.as_graph_def().library.function for node in body.node_def}
    if ("TensorListSetItem" in operations) != with_tensor_array:
        raise RuleBroken(f"This exercise asks for a loop {'with' if with_tensor_array else 'without'} a TensorArray.")
    return graph


def call_loop(answer: Any, inputs: Inputs, with_tensor_array: bool) -> Result:
    tree, vectors = as_tensors(inputs), tf.constant(inputs["vectors"])
    if inputs.get("eagerly"):
        return Result(name_outputs(answer(tree, vectors, stand_in_merge), ["states"]))
    with without_graph_optimizer():
        states, gradient = trace_loop(answer, with_tensor_array)(tree, vectors)
    return Result({"states": states}, {"vectors": gradient})


EAGER = Rule(
    "It also runs eagerly, outside `tf.function`.", "an eager run", lambda rng: [LOOP_CASES(rng)[2] | {"eagerly": True}]
)
WATCHED = Rule(
    "`walk` gets the tree itself.", "", lambda rng: [review_logits_cases(rng)[-1] | {"with the tree watched": True}]
)
PAIRS = drawn(sizes("batch d", (1, 2), (7, 5)), left="batch d", right="batch d", W1="2*d d", b1="d")
ROWS = drawn(sizes("node d", (1, 3), (9, 4)), states="node d", U="d 2", bs="2")
UNCLIPPED = Rule(
    "Logits may be in the hundreds, and stay as they are.",
    "huge logits",
    lambda rng: [(case := ROWS(rng)[-1]) | {"bs": case["bs"] + np.array([200, -200], np.float32)}],
)
EXERCISES += (
    Exercise("embed", embed_cases, call_embed, {"vectors": "node d"}),
    Exercise("compose", PAIRS, partial(differentiate, outputs=["parents"]), {"parents": "batch d"}),
    Exercise("project", ROWS, partial(differentiate, outputs=["logits"]), {"logits": "node class"}, rules=(UNCLIPPED,)),
    Exercise(
        "tree_loss",
        penalised(labelled_logits, (0.0, 0.5, 0.25, 0.125), (1, 1, 1, 1)),
        call_tree_loss,
        rules=(Rule(STABLE, "huge or zero inputs", penalised(extreme_logits, (0.5, 0.5), (1, 0))),),
    ),
    Exercise(
        "recursive_states",
        LOOP_CASES,
        call_recursive_states,
        STATES,
        rules=(counting("`merge` is called once for each inner node.", LOOP_CASES),),
    ),
    Exercise(
        "review_logits",
        review_logits_cases,
        call_review_logits,
        {"logits": "node class"},
        joins=tuple(PARTS),
        stand_ins=PARTS,
        rules=(WATCHED,),
    ),
    Exercise("array_states", LOOP_CASES, partial(call_loop, with_tensor_array=True), STATES, rules=(EAGER,)),
    Exercise("concat_states", LOOP_CASES, partial(call_loop, with_tensor_array=False), STATES, rules=(EAGER,)),
)
FRAMEWORKS = ("tensorflow", *FRAMEWORKS)
SHIPS += ("tree_learners.py",)


# %% tags=["full", "pytorch"]
class BareLayers(torch.nn.Module):
    """Stands in for a faulty TreeNet: it has the parameters, and merges nothing."""

    compose = None

    def __init__(self, vocabulary: Vocabulary, d: int) -> None:
        super().__init__()
        for name in dict.fromkeys(name.partition(".")[0] for name in PARAMETERS):
            rows, columns = shape(PARAMETERS[f"{name}.weight"], {"words": len(vocabulary[0]), "d": d})
            linear = torch.nn.Linear(columns, rows, f"{name}.bias" in PARAMETERS)
            self.add_module(name, torch.nn.Embedding(rows, columns) if name == "embedding" else linear)


def call_port_weights(answer: Any, inputs: Inputs) -> Result:
    model = answer({name: inputs[name] for name in WEIGHTS}, numbered_vocabulary(4, 9))
    if not hasattr(model, "compose"):
        raise RuleBroken("Your answer must return the `TreeNet`.")
    if not all(parameter.requires_grad for parameter in model.parameters()):
        raise RuleBroken("Every parameter of the model must stay trainable.")
    left, right = torch.tensor(inputs["left"]), torch.tensor(inputs["right"])
    with torch.no_grad():
        layers = {
            "left(left)": model.left(left),
            "right(right)": model.right(right),
            "output(left)": model.output(left),
        }
    values = {"embedding.weight": model.embedding.weight.detach(), **layers}
    return Result({f"model.{name}": value for name, value in values.items()})


def backprop_cases(rng: Rng) -> list[Inputs]:
    cases = trees_with(states="node 4", own="node 4", W1="8 4")(rng)
    for case in cases:
        is_inner = np.array(case["left"]) >= 0
        # As a ReLU leaves them. Each has a unit that is off and two that are on, whatever is drawn.
        off = rng.permuted(np.tile([0, 1, 1, rng.integers(2)], (len(is_inner), 1)), axis=1) == 0
        case["states"][is_inner] = np.where(off, 0, np.abs(case["states"]))[is_inner]
    repeated = np.flatnonzero(~is_inner)[[0, 3, 6]]
    for position in repeated:
        case["word"][position], case["states"][position] = case["word"][0], case["states"][0]
    return cases


def neutral_nodes(rng: Rng) -> list[Inputs]:
    case = backprop_cases(rng)[-1]
    case["own"][:-1:2] = case["own"][-2] = 0
    return [case]


def call_backprop(answer: Any, inputs: Inputs) -> Result:
    returned = answer(as_flat_tree(inputs), inputs["states"], inputs["own"], inputs["W1"], 7)
    return Result(name_outputs(returned, list(GRADIENTS)))


def hide_words_cases(rng: Rng) -> list[Inputs]:
    cases = []
    for layout, rate in (("001", 0.0), ("001", 1.0), ("00102", 0.5), (draw_layout(rng, 7), 0.3)):
        draws = (rng.permutation(len(layout)) + 0.25) / len(layout)
        cases.append(laid_out(rng, layout) | {"draws": np.array([draws, 1 - draws], np.float32), "rate": rate})
    return cases


def call_hide_words(answer: Any, inputs: Inputs) -> Result:
    tree = as_flat_tree(inputs)._replace(label=np.arange(len(inputs["word"])) % 5)
    first = copy.deepcopy(arrays_of(answer(tree, inputs["draws"][0], inputs["rate"])))
    second = arrays_of(answer(tree, inputs["draws"][1], inputs["rate"]))
    return Result(first | {f"{name}, in the second epoch": array for name, array in second.items()})


def frozen_embedding_cases(rng: Rng) -> list[Inputs]:
    a, b, c, d, other = draw_words(rng, 5)
    return [
        {"ids": ids} | draw({"vectors": dict.fromkeys(pretrained, "3"), "fallback": f"{len(ids)} 3"}, rng, {})
        for ids, pretrained in (({UNKNOWN: 0, a: 1}, [a]), ({UNKNOWN: 0, a: 3, b: 1, c: 4, d: 2}, [c, other, b, a]))
    ]


def call_frozen_embedding(answer: Any, inputs: Inputs) -> Result:
    fallback = inputs["fallback"].copy()
    layer = answer(Vocabulary(inputs["ids"], 20), inputs["vectors"], fallback)
    if not isinstance(layer, torch.nn.Embedding):
        raise RuleBroken("Your answer must return an `nn.Embedding`.")
    if not np.array_equal(fallback, inputs["fallback"]):
        raise RuleBroken("Your answer changed `fallback`, which its caller still needs. Work on a copy.")
    if layer.weight.dtype != torch.float32:
        raise RuleBroken(f"The layer must hold float32, as the rest of the model does, not {layer.weight.dtype}.")
    return Result({"weight": layer.weight.detach(), "state": "trainable" if layer.weight.requires_grad else "frozen"})


def node_heights_cases(rng: Rng) -> list[Inputs]:
    forest = "".join(draw_layout(rng, leaves) for leaves in (6, 1, 9, 4))
    return [laid_out(rng, layout) for layout in (*LAYOUTS, forest)]


def call_node_heights(answer: Any, inputs: Inputs) -> Result:
    heights = answer(as_flat_tree(inputs))
    if not isinstance(heights, np.ndarray) or heights.dtype.kind not in "iu":
        raise RuleBroken("Your answer must return a NumPy array of integers.")
    return Result({"heights": heights})


def forests(*layouts: str) -> Any:
    return lambda rng: [laid_out(rng, one, embeddings="7 4") | {"heights": list(map(int, one))} for one in layouts]


def call_batched_states(answer: Any, inputs: Inputs) -> Result:
    model, levels = StandInNet(inputs["embeddings"]), max(inputs["heights"])
    result = model.run(answer, as_flat_tree(inputs), np.array(inputs["heights"]))
    if model.calls > levels:
        raise RuleBroken(f"You called `compose` {model.calls} times. One call per height above 0 makes {levels}.")
    return result


def regroup_cases(rng: Rng) -> list[Inputs]:
    """Entry n of `cuts` is what `cut(n)` gives."""
    halves, uneven = [0, 0, 1, 1, 2], [0, 0, 1, 2, 1, *rng.integers(2, 4, 5).tolist()]
    rows = ((1, halves), (2, halves), (4, halves), (9, uneven))
    return [{"leaves": [bracketed(rng, [word]) for word in draw_words(rng, n)], "cuts": cuts} for n, cuts in rows]


def call_regroup(answer: Any, inputs: Inputs) -> Result:
    def cut(count: int) -> int:
        if not isinstance(count, int | np.integer) or count < 2:
            raise RuleBroken("`cut` takes the number of words in a phrase, which must be at least 2.")
        asked.append(count)
        return inputs["cuts"][count]

    asked: list[int] = []
    tree = answer([parse(leaf) for leaf in inputs["leaves"]], cut)
    if not isinstance(tree, Tree):
        raise RuleBroken("Your answer must return a `Tree`: the root.")
    if len(asked) >= len(inputs["leaves"]):
        raise RuleBroken("You ask `cut` more than once for one phrase. A random `cut` would not answer the same.")
    return Result({"the tree": repr(tree)})


GRADIENTS = {"the gradient of embeddings": "words d", "the gradient of W1": "2*d d", "the gradient of b1": "d"}
PORTED = drawn(sizes("V d batch", (4, 3, 5), (4, 50, 1)), **WEIGHTS, left="batch d", right="batch d")
GATES = {"gates.weight": normal("5*d 2*d", 0.6), "gates.bias": "5*d"}
CELL_SIZES = sizes("d batch", (1, 1), (3, 4))


def cell_cases(rng: Rng) -> list[Inputs]:
    (single,) = drawn(CELL_SIZES[1:], d=size("d"), left="2*d", right="2*d", weights=GATES)(rng)
    batches = drawn(CELL_SIZES, d=size("d"), left="batch 2*d", right="batch 2*d", weights=GATES)(rng)
    return [batches[0], edge("states without a batch axis", single), batches[1]]


EXERCISES += (
    Exercise("port_weights", PORTED, call_port_weights, joins=("TreeNet",), stand_ins={"TreeNet": BareLayers}),
    Exercise(
        "backprop_states",
        backprop_cases,
        call_backprop,
        GRADIENTS,
        rules=(Rule("At any node, `own` may be all 0, as it is at a neutral one.", "", neutral_nodes),),
        bans=FRAMEWORKS,
    ),
    Exercise("hide_words", hide_words_cases, call_hide_words, dict.fromkeys(FlatTree._fields, "node")),
    Exercise("frozen_embedding", frozen_embedding_cases, call_frozen_embedding, {"weight": "words d"}),
    Exercise("node_heights", node_heights_cases, call_node_heights, {"heights": "node"}, extra_credit=True),
    Exercise(
        "batched_states",
        forests("0", "001", "001" + "0" + "001", "00102" + "001000123" + "0" + "0010012"),
        call_batched_states,
        STATES,
        extra_credit=True,
        rules=(Rule("A tree may be of any height.", "a tall tree", forests("0" * 10 + "123456789")),),
    ),
    Exercise("TreeLSTMCell", cell_cases, torch_calls.module_call(["d"], ["parent"]), {"parent": "*batch 2*d"}),
    Exercise("regroup", regroup_cases, call_regroup),
)
TRAINED = TrainedResult(
    measure="binary root accuracy on the test set",
    arrays={"words": "text:V", **WEIGHTS},
    largest={"V": 25_000, "d": 300},
    no_marks_at=0.65,
    full_marks_at=0.82,
    suspicious_at=0.90,
    dev_measure="root accuracy on the dev set",
    dev_gap=-0.01,
)
ASSIGNMENT = Assignment(EXERCISES, FRAMEWORKS, TRAINED, data=("sst",), ships=(*SHIPS, "word_vectors.py"))

# %% tags=["lab"]
ASSIGNMENT = Assignment(EXERCISES, FRAMEWORKS, data=("sst",), ships=SHIPS)
