# %% [markdown]
# # Recursive networks: reading a sentence as a tree
#
# *Entertaining enough, but nothing new.* Count the words and that review is kind; read it and it is not. What a
# sentence means depends on how its words are grouped. A **recursive network** follows the grouping: it gives each word
# a vector, then merges neighbouring phrases, always with the same small layer, until one vector stands for the
# sentence.
#
# The model fits on three lines. The hard part is that **every sentence gives the network another shape**, while deep
# learning frameworks like to do the same thing many times. <% if lab %>In about 90 minutes you will build the network
# in PyTorch, train it on film reviews, and watch it read sentences of your own, phrase by phrase.<% else %>You will
# build the one model in several ways, derive its gradient by hand, race the versions, and train the winner to tell good
# reviews from bad. Then you give it gates, and put the opening claim to the test: does the grouping really matter?
# Allow about <%= "nine" if full else "seven" %> hours.<% endif %>
#
# <%= contents %>
#
# You need backpropagation and NumPy. Each piece of <% if full %>TensorFlow and <% endif %>PyTorch is shown before you
# need it.
#
# The model and the data come from Socher et al., *Recursive Deep Models for Semantic Compositionality Over a Sentiment
# Treebank* (EMNLP 2013), and the idea of backpropagating through a tree from Goller and Küchler (1996). The assignment
# follows the ideas of Stanford's CS224d, Deep Learning for Natural Language Processing.

# %%
from coursekit import check, plots, ready, start, summary, training

start("tree_nets")

# %%
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache, partial

import numpy as np
import torch
import torch.nn.functional as F
import tree_plots
from jaxtyping import Float, Int
from torch import nn
from torch_learners import Learner, Recipe, Weights
from tree_batches import stack_states
from tree_brackets import from_brackets

from data_scripts import sst
from data_scripts.sst import NEUTRAL, UNKNOWN, FlatTree, Tree, Vocabulary

torch.set_num_threads(1)  # These operations are too small to gain from more threads, or a GPU.

# %% tags=["full"]
import warnings
from contextlib import suppress

import tensorflow as tf
from tree_learners import TensorFlowLearner, as_tensors

with suppress(RuntimeError):  # Too late if TensorFlow has already run, which only costs speed.
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
# We retrace on purpose, and our sparse gradients are tiny.
tf.get_logger().setLevel("ERROR")
warnings.filterwarnings("ignore", "Converting sparse IndexedSlices")

# %% tags=["full", "pytorch"]
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from torch_learners import FiveClassLearner, TorchLearner, count_polar
from tree_batches import join_trees
from word_vectors import WordVectors, read_vectors

from coursekit import passes, save_weights
from data_scripts.sst import UNRATED

# %% [markdown]
# Every result that the text tells you to expect is for `QUICK = False`.<% if not lab %> The graded run has further
# settings, in section <%= number("The full run") %>.<% endif %>

# %% tags=["settings"]
QUICK = False  # True shortens every run, to see that all cells work. Little is learned then.
SEED = 0
MIN_COUNT = 1  # Rarer words become UNKNOWN.

# %% [markdown]
# ## <%= section("Trees") %>
#
# The Stanford Sentiment Treebank holds 11,855 sentences from film reviews. A parser made each into a binary tree, and
# crowd workers rated **every phrase** from 0 (very negative) to 4 (very positive). In the file, `(3 (2 a) (4 gem))` is
# a positive phrase made of a neutral word and a very positive one. We read it, in lower case, into `Tree` nodes:
#
# | Attribute | In a leaf | In an inner node |
# | --- | --- | --- |
# | `is_leaf` | `True` | `False` |
# | `word` | The word | `None` |
# | `left`, `right` | `None` | The two children, each a `Tree` |
# | `label` | 0 to 4 | 0 to 4 |
# | `words` | A list of that one word | A list of the words below it |


# %%
@cache
def treebank(split: str) -> list[Tree]:
    trees = sst.load(split)
    return trees[:: len(trees) // (400 if split == "train" else 60)] if QUICK else trees


train_trees, dev_trees, test_trees = treebank("train"), treebank("dev"), treebank("test")
print(sst.CREDIT)
print(f"{len(train_trees):,} training, {len(dev_trees):,} dev and {len(test_trees):,} test trees")

# A review from the training set, which stays with us as the running example.
review = sst.parse(
    "(1 (4 entertaining) (1 (2 (2 (2 enough) (2 ,)) (2 but)) (0 (1 nothing) (3 new))))"
)
plots.show(
    tree_plots.draw_tree(review, "A review, with the rating of every phrase"),
    "The tree of 'entertaining enough, but nothing new'. "
    "The first word is very positive; the root is negative.",
)

# %% [markdown]
# The parser's grouping is not always the one that you would choose, but you can follow the verdict up the tree: *new*
# is positive, *nothing new* is very negative, and it outweighs *entertaining*.
#
# **A worked example.** Nearly every function on trees has one form: say what a leaf gives, then how to combine what the
# two children give.


# %%
def count_nodes(tree: Tree) -> int:
    if tree.is_leaf:
        return 1
    return count_nodes(tree.left) + count_nodes(tree.right) + 1


print(
    f"{len(review.words)} words, {count_nodes(review)} nodes: "
    "a binary tree with n leaves has 2n - 1 nodes."
)

# %% [markdown]
# ### <%= exercise("post_order", "easy", 5) %>
#
# A phrase's vector is made from its children's, so we need an order that never reaches a node before its children.
# **Post-order** is one: all of the left subtree, then all of the right subtree, then the node itself.
#
# <details><summary>My list has lists inside it</summary>
#
# `append` adds one item, even if that item is a list. `+` and `extend` add a list's items.
#
# </details>
#
# <details><summary>The first case passes, and later ones have too many nodes</summary>
#
# A default argument such as `nodes=[]` is made once and shared by all calls.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "post_order", "locked": false, "schema_version": 3, "solution": true}
def post_order(tree: Tree) -> list[Tree]:
    """The nodes themselves (not copies): the left subtree's, the right subtree's, and the root
    last.
    """
    # BEGIN SOLUTION
    if tree.is_leaf:
        return [tree]
    return post_order(tree.left) + post_order(tree.right) + [tree]
    # END SOLUTION


# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_post_order", "locked": true, "points": 10, "schema_version": 3, "solution": false}
check("post_order")

# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_post_order", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("post_order")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_post_order", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("post_order")

# %%
if ready("post_order"):
    places = {node: place for place, node in enumerate(post_order(review))}
    plots.show(
        tree_plots.draw_tree(review, "The order of the visits", texts=places),
        "The review's tree with each node's place in post-order. "
        "Every parent has a higher number than its children.",
    )

# %% [markdown]
# ### <%= exercise("build_vocabulary", "easy", 10) %>
#
# The network looks words up by number, in a **vocabulary**. New reviews will hold words that training never saw, so
# one entry, `UNKNOWN`, stands for all of them. A threshold, `min_count`, can hand it the rarest training words too.
#
# Mind two sizes that are easily confused. *To be or not to be* has six **tokens** but four **words**. A `Vocabulary` is
# a named tuple that records both: `Vocabulary(ids={UNKNOWN: 0, "to": 1, "be": 2}, token_count=6)` is that sentence's
# with `min_count=2`.
#
# <details><summary>My ids have gaps</summary>
#
# Number the words after you have dropped the rare ones, and number each word once.
#
# </details>
#
# <details><summary>How do I count?</summary>
#
# A `Counter` takes any iterable of words and maps each to its number of occurrences.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "build_vocabulary", "locked": false, "schema_version": 3, "solution": true}
def build_vocabulary(sentences: list[list[str]], min_count: int) -> Vocabulary:
    """`ids` gives UNKNOWN 0, and the words that occur at least `min_count` times 1, 2, 3, ... in
    any order.

    `token_count` is the total length of the sentences, rare words included.
    """
    # BEGIN SOLUTION
    counts = Counter(word for sentence in sentences for word in sentence)
    kept = [word for word, count in counts.items() if count >= min_count]
    ids = {word: number for number, word in enumerate([UNKNOWN, *kept])}
    return Vocabulary(ids, counts.total())
    # END SOLUTION


# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_build_vocabulary", "locked": true, "points": 12, "schema_version": 3, "solution": false}
check("build_vocabulary")

# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_build_vocabulary", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("build_vocabulary")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_build_vocabulary", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("build_vocabulary")

# %% [markdown]
# With `MIN_COUNT = 1`, expect 163,563 tokens and 16,582 entries. Half of the words occur only once.

# %%
if ready("build_vocabulary"):
    train_sentences = [tree.words for tree in train_trees]
    vocabulary = build_vocabulary(train_sentences, MIN_COUNT)
    print(f"{vocabulary.token_count:,} tokens, {len(vocabulary.ids):,} entries")
    thresholds = np.array([1, 2, 3, 5, 10])
    known_words = [
        build_vocabulary(train_sentences, int(threshold)).ids for threshold in thresholds
    ]
    unknown_shares = {}
    for name, trees in (("training", train_trees), ("dev", dev_trees)):
        tokens = [word for tree in trees for word in tree.words]
        unknown_shares[name] = [
            100 * np.mean([word not in ids for word in tokens]) for ids in known_words
        ]
    plots.show(
        tree_plots.draw_lines(
            thresholds, unknown_shares, "Who meets UNKNOWN?", "min_count", "unknown tokens (%)"
        ),
        "The share of unknown tokens rises with min_count. "
        "At 1 it is zero in training, but not in the dev set.",
    )

# %% [markdown]
# ### <%= exercise("flatten", "medium", 20) %>
#
# Fast numerical code cannot follow Python's pointers, but it can index arrays. So we number the nodes in post-order and
# describe the tree by a `FlatTree`, a named tuple of five arrays. With ids `{UNKNOWN: 0, "not": 1, "good": 2}`, the
# tree `(1 (1 not) (3 (2 awfully) (3 good)))` becomes:
#
# | Position | Phrase | `is_leaf` | `left` | `right` | `word` | `label` |
# | --- | --- | --- | --- | --- | --- | --- |
# | 0 | not | True | -1 | -1 | 1 | 1 |
# | 1 | awfully | True | -1 | -1 | 0 | 2 |
# | 2 | good | True | -1 | -1 | 2 | 3 |
# | 3 | awfully good | False | 1 | 2 | -1 | 3 |
# | 4 | not awfully good | False | 0 | 3 | -1 | 1 |
#
# What is absent is -1, never 0: there is a node 0 and a word 0.
#
# <details><summary>How do I find a child's position?</summary>
#
# A `Tree` can be a key of a dict, and two nodes are equal only if they are the same node.
#
# </details>
#
# <details><summary>It fails when a word comes twice</summary>
#
# Two leaves can hold the same word. What identifies a node?
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "flatten", "locked": false, "schema_version": 3, "solution": true}
def flatten(nodes: list[Tree], vocabulary: Vocabulary) -> FlatTree:
    """`nodes` is one tree, already in post-order.

    Return NumPy arrays: booleans for `is_leaf`, otherwise integers. A word that `vocabulary.ids`
    lacks gets the id of UNKNOWN.
    """
    # BEGIN SOLUTION
    position = {node: place for place, node in enumerate(nodes)}
    ids = vocabulary.ids
    return FlatTree(
        is_leaf=np.array([node.is_leaf for node in nodes]),
        left=np.array([position.get(node.left, -1) for node in nodes]),
        right=np.array([position.get(node.right, -1) for node in nodes]),
        word=np.array(
            [-1 if node.word is None else ids.get(node.word, ids[UNKNOWN]) for node in nodes]
        ),
        label=np.array([node.label for node in nodes]),
    )
    # END SOLUTION


# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_flatten", "locked": true, "points": 16, "schema_version": 3, "solution": false}
check("flatten")

# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_flatten", "locked": true, "points": 7, "schema_version": 3, "solution": false}
check("flatten")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_flatten", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("flatten")

# %%
TREES = ("post_order", "build_vocabulary", "flatten")


def flatten_all(trees: Sequence[Tree], vocabulary: Vocabulary) -> list[FlatTree]:
    return [flatten(post_order(tree), vocabulary) for tree in trees]


def polar(trees: Sequence[Tree]) -> list[Tree]:
    """The sentences that are positive or negative as a whole. Accuracy is measured on these."""
    return [tree for tree in trees if tree.label != NEUTRAL]


if ready(*TREES):
    train_set, dev_set = (
        flatten_all(train_trees, vocabulary),
        flatten_all(polar(dev_trees), vocabulary),
    )
    # The toy case: the review with a vocabulary of its own.
    toy_vocabulary = build_vocabulary([review.words], 1)
    toy = flatten(post_order(review), toy_vocabulary)
    phrases = [" ".join(node.words) for node in post_order(review)]
    print(*(f"{name:>8}" for name in ("position", *FlatTree._fields)), " phrase")
    for place, row in enumerate(zip(*toy, strict=True)):
        print(*(f"{value!s:>8}" for value in (place, *row)), "", phrases[place])

# %% [markdown]
# ## <%= section("The model") %>
#
# Every node $i$ gets a **state** $h_i$, a row of $d$ numbers, and every state gets a verdict:
#
# $$h_i = \begin{cases} E[\text{word}_i] & \text{for a leaf} \\
# \operatorname{relu}\big([h_{\text{left}_i},\, h_{\text{right}_i}]\; W_1 + b_1\big) & \text{otherwise} \end{cases}
# \qquad\qquad \text{logits}_i = h_i\, U + b_s$$
#
# | Weight | Its name here | Shape | Job |
# | --- | --- | --- | --- |
# | $E$ | `embeddings` | `[words, d]` | One row per word |
# | $W_1$, $b_1$ | `W1`, `b1` | `[2d, d]`, `[d]` | Two states in, one out |
# | $U$, $b_s$ | `U`, `bs` | `[d, 2]`, `[2]` | Class 0 is negative, class 1 positive |
#
# Words and phrases live in the same space, so a merge's output can be a merge's input, and one $W_1$ serves every node
# of every tree. A recurrent network is the special case of a tree that only ever branches to one side.
#
# The brackets put two states side by side, left first. So the top half of $W_1$ reads the left child and the bottom
# half the right, which lets *man bites* differ from *bites man*. Filling in all the states of a tree is called a
# **walk**.


# %%
def chance_of_positive(logits: Float[np.ndarray, "node class"]) -> Float[np.ndarray, "node"]:
    """The upper classes against the lower ones. A class in the middle is left out."""
    half = logits.shape[1] // 2
    lower, upper = (np.logaddexp.reduce(side, 1) for side in (logits[:, :half], logits[:, -half:]))
    return np.exp(upper - np.logaddexp(lower, upper))


def show_verdicts(tree: Tree, logits: np.ndarray, title: str) -> None:
    chances = chance_of_positive(np.asarray(logits))
    positive = dict(zip(post_order(tree), chances, strict=True))
    plots.show(
        tree_plots.draw_tree(tree, title, positive=positive),
        f"The tree of '{' '.join(tree.words)}', coloured by verdict. "
        f"The root is {chances[-1]:.0%} positive.",
    )


# %% tags=["full", "pytorch"]
def initial_weights(words: int, d: int, seed: int) -> Weights:
    """Small word vectors, and matrices scaled so that states do not grow on their way up a tree."""
    rng = np.random.default_rng(seed)
    weights = {
        "embeddings": rng.normal(0, 0.03, (words, d)),
        "W1": rng.normal(0, (2 * d) ** -0.5, (2 * d, d)),
        "b1": np.zeros(d),
        "U": rng.normal(0, d**-0.5, (d, 2)),
        "bs": np.zeros(2),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}


toy_weights = initial_weights(words=7, d=8, seed=0)
toy_weights["embeddings"] *= 30  # Large enough for a mistake to show.

# %% [markdown] tags=["full"]
# **A worked example.** TensorFlow's operations resemble NumPy's, and a `GradientTape` records them for
# backpropagation. In a signature, `Float[tf.Tensor, "node d"]` documents a float tensor and names its two axes.


# %% tags=["full"]
def mean_square_of_rows(
    table: Float[tf.Tensor, "row d"], wanted: Int[tf.Tensor, "n"]
) -> Float[tf.Tensor, ""]:
    rows = tf.gather(table, wanted)  # NumPy's table[wanted], but a negative index is an error.
    return tf.reduce_mean(rows**2)


demo_table = tf.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
with tf.GradientTape() as tape:
    demo_loss = mean_square_of_rows(demo_table, tf.constant([2, 0]))
print("gradient:", tf.convert_to_tensor(tape.gradient(demo_loss, demo_table)).numpy().tolist())

demo_mask = tf.constant([7, -1, 0]) > 0
# Types are never converted for you.
print("tf.cast:        ", tf.cast(demo_mask, tf.float32).numpy())
print("tf.where:       ", tf.where(demo_mask[:, None], demo_table, -9.0).numpy().tolist())
print("tf.boolean_mask:", tf.boolean_mask(demo_table, demo_mask).numpy().tolist())
print("tf.concat:      ", tf.concat([demo_table, demo_table], axis=0).shape)

# %% [markdown] tags=["full"]
# Two rules hold for the four answers of this section. **Read sizes from the arguments**, since the checks use other
# sizes than the notebook. And **use only TensorFlow operations on tensors**: no `.numpy()`, `len`, `if` or `for`.
# Section <%= number("One graph for all trees") %> puts these very functions in a graph, where a tensor has no value yet
# and the number of nodes is unknown.

# %% [markdown] tags=["full"]
# ### <%= exercise("embed", "medium", 10) %>
#
# We fetch the vectors of a whole tree in one operation, with one row per node. An inner node has no word (its id is
# -1), so its row is zeros: a placeholder, until a walk computes its state.
#
# <details><summary>InvalidArgumentError: -1 is not in [0, 5)</summary>
#
# Look up any valid row for those nodes, and blank it afterwards.
#
# </details>
#
# <details><summary>Incompatible shapes</summary>
#
# A mask of shape `[node]` lines up with the last axis of `[node, d]`. The worked example shows how to add an axis.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "embed", "locked": false, "schema_version": 3, "solution": true}
def embed(
    embeddings: Float[tf.Tensor, "words d"],
    word: Int[tf.Tensor, "node"],
) -> Float[tf.Tensor, "node d"]:
    """Row `word[i]` of `embeddings` for each node i, or zeros where `word[i]` is -1."""
    # BEGIN SOLUTION
    rows = tf.gather(embeddings, tf.maximum(word, 0))
    # Concept: which nodes have a word
    has_word = word[:, None] >= 0
    return tf.where(has_word, rows, 0.0)
    # END SOLUTION


# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_embed", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("embed")


# %% tags=["full"]
toy_variables = {name: tf.Variable(array) for name, array in toy_weights.items()}

if ready(*TREES, "embed"):
    toy_vectors = embed(toy_variables["embeddings"], tf.constant(toy.word, tf.int32))
    plots.show(
        tree_plots.draw_rows(toy_vectors, phrases, "After the lookup: only the words have vectors"),
        "One row per node. The six words have coloured rows; the five phrases are blank.",
    )

# %% [markdown] tags=["full"]
# ### <%= exercise("compose", "easy", 5) %>
#
# $$\text{parent} = \operatorname{relu}\big([\text{left},\, \text{right}]\; W_1 + b_1\big)$$
#
# This merges two phrases, or a batch of pairs. `@` multiplies matrices, and `tf.nn.relu` is the ReLU.
#
# <details><summary>Matrix size-incompatible</summary>
#
# After joining, each row must have 2d numbers, and there must still be `batch` rows.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "compose", "locked": false, "schema_version": 3, "solution": true}
def compose(
    left: Float[tf.Tensor, "batch d"],
    right: Float[tf.Tensor, "batch d"],
    W1: Float[tf.Tensor, "2*d d"],
    b1: Float[tf.Tensor, "d"],
) -> Float[tf.Tensor, "batch d"]:
    """The parent of each pair of rows."""
    # BEGIN SOLUTION
    # Concept: the two children, joined
    children = tf.concat([left, right], axis=1)
    return tf.nn.relu(children @ W1 + b1)
    # END SOLUTION


# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_compose", "locked": true, "points": 1, "schema_version": 3, "solution": false}
check("compose")

# %% tags=["full"]
if ready("compose"):
    word_a, word_b = toy_weights["embeddings"][1:3]
    pairs = tf.constant(np.stack([word_a, word_b])), tf.constant(np.stack([word_b, word_a]))
    parents = compose(*pairs, toy_variables["W1"], toy_variables["b1"])
    plots.show(
        tree_plots.draw_rows(
            np.vstack([word_a, word_b, parents]), ["a", "b", "(a b)", "(b a)"], "Order matters"
        ),
        "Two word vectors and their two merges. "
        "The merges differ from each other, and have no negative entry.",
    )

# %% [markdown] tags=["full"]
# ### <%= exercise("project", "easy", 5) %>
#
# $$\text{logits} = \text{states}\; U + b_s$$
#
# Logits are scores of any size and sign. A softmax would make probabilities of them, but we leave that to the loss,
# which can take the softmax and its logarithm together without overflow.
#
# <details><summary>My rows sum to 1, or are never negative</summary>
#
# This layer has no non-linearity of any kind.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "project", "locked": false, "schema_version": 3, "solution": true}
def project(
    states: Float[tf.Tensor, "node d"], U: Float[tf.Tensor, "d 2"], bs: Float[tf.Tensor, "2"]
) -> Float[tf.Tensor, "node 2"]:
    """The logits of negative and positive, for every node."""
    # BEGIN SOLUTION
    return states @ U + bs
    # END SOLUTION


# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_project", "locked": true, "points": 1, "schema_version": 3, "solution": false}
check("project")

# %% [markdown] tags=["full"]
# ### <%= exercise("tree_loss", "medium", 20) %>
#
# Every rated phrase is a training example, so the gradient need not travel all the way down from the root. But there
# are five labels and two classes: **0 and 1 are class 0, 3 and 4 are class 1, and 2 is left out**. With $y_i$ the
# class,
#
# $$\text{loss} = \sum_{i:\ \text{label}_i \ne 2} -\log \operatorname{softmax}(\text{logits}_i)[y_i]
# \;+\; \frac{\lambda}{2} \Big(\sum W_1^2 + \sum U^2\Big)$$
#
# The first term is a **sum** over nodes. The second, the L2 penalty, sums the squares of all entries of the two
# matrices; biases and embeddings go free. `tf.nn.sparse_softmax_cross_entropy_with_logits(labels=..., logits=...)`
# takes integer classes and gives one $-\log \operatorname{softmax}$ per row.
#
# <details><summary>Received a label value of 4 which is outside the valid range</summary>
#
# The cross-entropy wants classes, and you gave it labels. On a GPU this slip gives NaN and no error.
#
# </details>
#
# <details><summary>Right when l2 is 0, and wrong otherwise</summary>
#
# Check the half. `tf.nn.l2_loss` has one built in, and a plain sum of squares does not.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "tree_loss", "locked": false, "schema_version": 3, "solution": true}
def tree_loss(
    logits: Float[tf.Tensor, "node 2"],
    labels: Int[tf.Tensor, "node"],
    W1: Float[tf.Tensor, "2*d d"],
    U: Float[tf.Tensor, "d 2"],
    l2: float,
) -> Float[tf.Tensor, ""]:
    """Cross-entropy summed over the non-neutral nodes (there may be none), plus the penalty; `l2`
    is its lambda.
    """
    # BEGIN SOLUTION
    # Concept: each node's class
    classes = tf.cast(labels > NEUTRAL, tf.int32)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=classes, logits=logits)
    # Concept: the cross-entropy of the rated nodes
    cross_entropy = tf.reduce_sum(tf.where(labels != NEUTRAL, losses, 0.0))
    # Concept: the L2 penalty
    penalty = l2 * (tf.nn.l2_loss(W1) + tf.nn.l2_loss(U))
    return cross_entropy + penalty
    # END SOLUTION


# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_tree_loss", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("tree_loss")

# %% [markdown] tags=["full"]
# Here are your last two functions on a single node whose state slides from negative to positive. An undecided node
# costs $\ln 2 = 0.69$, and a neutral one nothing.

# %% tags=["full"]
if ready("project", "tree_loss"):
    leanings = np.linspace(-4, 4, 41, dtype=np.float32)
    unit_U = tf.constant([[0.0, 1.0]])
    slide = project(tf.constant(leanings[:, None]), unit_U, tf.zeros(2))
    costs = {
        f"label {label}": [
            tree_loss(row[None], tf.constant([label]), tf.zeros([2, 1]), unit_U, 0.0)
            for row in slide
        ]
        for label in (4, 1, 2)
    }
    plots.show(
        tree_plots.draw_lines(
            leanings, costs, "The loss of one node", "positive logit - negative logit", "nats"
        ),
        "The loss falls to the right for label 4, "
        "falls to the left for label 1, and is zero for label 2.",
    )

# %% [markdown] tags=["full"]
# ## <%= section("A new graph for every tree") %>
#
# What remains is to fill in the inner nodes' states. You will write three walks in TensorFlow, all with the same
# arguments:
#
# | Argument | Is |
# | --- | --- |
# | `tree` | A `FlatTree`. The root is its last node |
# | `vectors` | `[node, d]`, from `embed`. The state of leaf `i` is `vectors[i]`; the other rows mean nothing |
# | `merge(left, right)` | A function from two states of shape `[d]` to their parent's, of shape `[d]` |
#
# A walk does not know what `merge` computes. The checks pass another one than yours, so call the one that you are
# given.

# %% tags=["full"]
Merge = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

# %% [markdown] tags=["full"]
# ### <%= exercise("recursive_states", "medium", 15) %>
#
# The direct way is that of `count_nodes`: to get a node's state, get its children's and merge them. Python's control
# flow decides which operations run, so the network takes the shape of the tree: a **dynamic graph**. In this walk
# the tree's fields are NumPy arrays, so an ordinary `if` works.
#
# The loss needs every node's state, not only the root's, so keep them as you go. `tf.stack` makes a matrix of a list of
# vectors. Merge each node once, or deep trees will be very slow.
#
# <details><summary>Tensor object does not support item assignment</summary>
#
# Tensors never change. Collect the states in a Python list or dict.
#
# </details>
#
# <details><summary>The right rows in the wrong order</summary>
#
# Row `i` must be node `i`. Recall which order of visits gave the nodes their numbers.
#
# </details>
#
# <details><summary>The values are right, and the gradients zero</summary>
#
# The tape cannot follow a value through NumPy.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "recursive_states", "locked": false, "schema_version": 3, "solution": true}
def recursive_states(
    tree: FlatTree,
    vectors: Float[tf.Tensor, "node d"],
    merge: Merge,
) -> Float[tf.Tensor, "node d"]:
    """The state of every node, in the order of the tree's arrays."""
    # BEGIN SOLUTION
    states = []

    def visit(i: int) -> tf.Tensor:
        state = vectors[i] if tree.is_leaf[i] else merge(visit(tree.left[i]), visit(tree.right[i]))
        states.append(state)
        return state

    visit(len(tree.is_leaf) - 1)
    return tf.stack(states)
    # END SOLUTION


# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_recursive_states", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("recursive_states")

# %% [markdown] tags=["full"]
# ### <%= exercise("review_logits", "medium", 15) %>
#
# Now join your `embed`, `compose` and `project`, with whichever walk is passed in. One thing does not fit: a walk
# merges single states of shape `[d]`, while `compose` works on batches of shape `[batch, d]` and needs weights. So give
# the walk a small inner function as its `merge`.
#
# <details><summary>In[0] is not a matrix, or an axis is out of range</summary>
#
# Make a batch of one with `x[None]`, and take the single row out of the result.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "review_logits", "locked": false, "schema_version": 3, "solution": true}
def review_logits(
    weights: dict[str, tf.Tensor],
    tree: FlatTree,
    walk: Callable[[FlatTree, tf.Tensor, Merge], tf.Tensor],
) -> Float[tf.Tensor, "node 2"]:
    """The logits of every node.

    `weights` has "embeddings", "W1", "b1", "U" and "bs"; `tree.word` is a tensor.
    """
    # BEGIN SOLUTION

    def merge(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return compose(left[None], right[None], weights["W1"], weights["b1"])[0]

    vectors = embed(weights["embeddings"], tree.word)
    states = walk(tree, vectors, merge)
    return project(states, weights["U"], weights["bs"])
    # END SOLUTION


# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_review_logits", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("review_logits")

# %% [markdown] tags=["full"]
# The whole network runs. Its weights are random, so its verdicts are too.
#
# Before you trust a gradient, compare it with a finite difference. The two numbers should agree to about three digits.
# In section <%= number("Backpropagation through structure") %> you will work out what the tape has done here.

# %% tags=["full"]
TENSORFLOW = (*TREES, "embed", "compose", "project", "tree_loss", "review_logits")


def recursive_logits(weights: dict[str, tf.Tensor], tree: FlatTree) -> tf.Tensor:
    """The lookup gets the tree as tensors; the walk gets it as NumPy arrays."""
    return review_logits(
        weights, as_tensors(tree), lambda _, vectors, merge: recursive_states(tree, vectors, merge)
    )


def recursive_loss(weights: dict[str, tf.Tensor], tree: FlatTree) -> tf.Tensor:
    return tree_loss(
        recursive_logits(weights, tree), as_tensors(tree).label, weights["W1"], weights["U"], 0.02
    )


if ready(*TENSORFLOW, "recursive_states"):
    show_verdicts(review, recursive_logits(toy_variables, toy), "Before training")
    with tf.GradientTape() as tape:
        toy_loss = recursive_loss(toy_variables, toy)
    toy_gradient = tape.gradient(toy_loss, toy_variables["W1"])
    direction = toy_gradient / tf.norm(toy_gradient)
    above, below = (
        recursive_loss({**toy_variables, "W1": toy_variables["W1"] + nudge * direction}, toy)
        for nudge in (1e-3, -1e-3)
    )
    print(
        f"Steepest slope in W1: {tf.norm(toy_gradient):.4f} by the tape, "
        f"{(above - below) / 2e-3:.4f} by difference"
    )

# %% [markdown] tags=["full"]
# ### A graph per tree
#
# So far TensorFlow ran **eagerly**: each operation at once, at the price of a trip through Python. `tf.function`
# removes that price. It **traces** a function, which means running it once with placeholder tensors and recording the
# operations as a graph, and from then on it runs the graph.
#
# But Python's `if` and recursion happen during tracing and leave no mark in the graph. The graph of your walk fits one
# tree only. In TensorFlow 1, where graphs were all there was, tree networks were trained with a graph per tree, and
# long runs ended badly.
#
# The classic remedy is blunt: every so many trees, **save a checkpoint, drop the graphs, and restore the weights**. We
# train twice on the same trees, without it and with it.


# %% tags=["full"]
def descend_on(
    variables: dict[str, tf.Variable], trees: Sequence[FlatTree], number: int
) -> tf.Tensor:
    with tf.GradientTape() as tape:
        loss = recursive_loss(variables, trees[number])
    for name, gradient in tape.gradient(loss, variables, unconnected_gradients="zero").items():
        variables[name].assign_sub(0.01 * tf.convert_to_tensor(gradient))
    return loss


def train_with_graph_per_tree(
    weights: Weights, trees: Sequence[FlatTree], period: int
) -> tuple[list[int], float, float]:
    """The number of operations held in graphs after each tree, the last loss, and the seconds."""
    variables = {name: tf.Variable(array) for name, array in weights.items()}
    step = tf.function(partial(descend_on, variables, trees), autograph=False)
    held, sizes, began = 0, [], time.perf_counter()
    for number in training.progress(range(len(trees)), f"restart every {period}"):
        if number and number % period == 0:
            with tempfile.TemporaryDirectory() as folder:
                checkpoint = tf.train.Checkpoint(**variables).write(str(Path(folder, "weights")))
                # As in a new process: blank variables, and a function that has no graphs yet.
                variables = {
                    name: tf.Variable(np.zeros_like(array)) for name, array in weights.items()
                }
                step, held = tf.function(partial(descend_on, variables, trees), autograph=False), 0
                tf.train.Checkpoint(**variables).read(checkpoint).assert_consumed()
        loss = step(number)  # Each new Python argument makes a new trace.
        held += len(step.get_concrete_function(number).graph.get_operations())
        sizes.append(held)
    return sizes, float(loss), time.perf_counter() - began


def train_eagerly(weights: Weights, trees: Sequence[FlatTree]) -> float:
    """The seconds that the same steps take without `tf.function`."""
    variables = {name: tf.Variable(array) for name, array in weights.items()}
    began = time.perf_counter()
    for number in range(len(trees)):
        descend_on(variables, trees, number)
    return time.perf_counter() - began


if ready(*TENSORFLOW, "recursive_states"):
    short_trees = [tree for tree in train_set if 7 <= len(tree.label) <= 21][: 3 if QUICK else 12]
    piles = {}
    for name, period in (("graphs kept", len(short_trees)), ("dropped", 2 if QUICK else 3)):
        few_weights = initial_weights(len(vocabulary.ids), 8, SEED)
        piles[name], last_loss, seconds = training.remembered(
            name, train_with_graph_per_tree, few_weights, short_trees, period
        )
        print(f"{name}: last loss {last_loss:.6f}, {seconds / len(short_trees):.2f} seconds a tree")
    seconds = training.remembered("No graphs", train_eagerly, few_weights, short_trees)
    print(f"eager, with no graphs: {seconds / len(short_trees):.2f} seconds a tree")
    plots.show(
        tree_plots.draw_lines(
            np.arange(len(short_trees)) + 1,
            piles,
            "Graphs pile up",
            "trees seen",
            "operations held",
        ),
        "The operations held rise without end when graphs are kept, "
        "and form a low sawtooth when they are dropped.",
    )

# %% [markdown] tags=["full"]
# ### <%= question("why_static_is_faster", "The price of a graph per tree", "three to five sentences") %>
#
# A graph is meant to save time. Compare your seconds a tree with graphs and without. The arithmetic is the same, so
# where does the extra time go? Which problem does the checkpoint remedy solve, and which does it leave?

# %% [markdown] tags=["full"] nbgrader={"grade": true, "grade_id": "why_static_is_faster", "locked": false, "points": 2, "schema_version": 3, "solution": true}
# **Model answer.** A graph per tree took several times as long as eager execution. Tracing runs the whole Python walk,
# records hundreds of operations and their gradients, and optimises the graph, all for a single use: a graph saves time
# only when it runs many times. Dropping the graphs bounds the memory that old ones hold, and the equal losses show that
# it loses nothing. It leaves the cost of a trace per tree, and adds that of saving and restoring.
#
# Rubric:
# - 1 point: With figures from their run, says that the time goes to building (tracing, optimising) a graph that is
#   used once.
#   For the student: Where the time goes, with your figures.
# - 1 point: Says that the remedy bounds memory, and does not restore speed.
#   For the student: What the remedy does and does not do.

# %% [markdown] tags=["full"]
# ## <%= section("One graph for all trees") %>
#
# One graph can serve every tree if the control flow moves **into** it. The tree becomes data, five tensors of unknown
# length, and because children come before parents, recursion becomes a plain loop from node 0 to the root. This
# **static graph** is traced once.
#
# | In Python | In a graph | Mind |
# | --- | --- | --- |
# | `while` | `tf.while_loop(go_on, body, initial)` | Both take all loop variables; `body` returns the next ones |
# | `a if c else b` | `tf.cond(c, lambda: a, lambda: b)` | Only the chosen branch runs. `tf.where` would compute both |
# | `len(x)` | `tf.shape(x)[0]` | `x.shape[0]` is what tracing knows, and here that is `None` |
# | A list | `tf.TensorArray` | `write` returns the updated array, which you must keep |
#
# TensorFlow's AutoGraph can make some of these translations for you. We turn it off, to see what it would write.
#
# **A worked example.** From a number $n$, Collatz's rule goes to $n/2$ if $n$ is even and to $3n + 1$ otherwise. It has
# all that a walk needs: a length known only at run time, a branch, and a step that reads an earlier result.


# %% tags=["full"]
def collatz(first: tf.Tensor, length: tf.Tensor, clear_after_read: bool = False) -> tf.Tensor:
    def body(i: tf.Tensor, terms: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        last = terms.read(i - 1)
        term = tf.cond(last % 2 == 0, lambda: last // 2, lambda: 3 * last + 1)
        return i + 1, terms.write(i, term)

    terms = tf.TensorArray(tf.int32, size=length, clear_after_read=clear_after_read).write(0, first)
    _, terms = tf.while_loop(lambda i, terms: i < length, body, (1, terms))
    return terms.stack()


traced_collatz = tf.function(collatz, autograph=False)
print("traced:", traced_collatz(tf.constant(6), tf.constant(9)).numpy())
print("traced:", traced_collatz(tf.constant(7), tf.constant(4)).numpy())
print("traces:", traced_collatz.experimental_get_tracing_count())
print(
    "eager, clear_after_read=True:",
    collatz(tf.constant(6), tf.constant(9), clear_after_read=True).numpy(),
)

# %% [markdown] tags=["full"]
# Two options deserve a word.
#
# - **`clear_after_read`** frees an entry once it has been read, and it is on by default. The last line shows the trap:
#   in an eager loop, every entry that was read comes out of `stack` as zero, with no error. In a tree that is every
#   node but the root. A traced loop ignores the option, so the bug appears just when you turn tracing off to debug.
#   Pass `False`.
# - **`parallel_iterations`** (10 by default) lets a traced loop start on later iterations while earlier ones still run.
#   An operation always waits for its inputs, so no parent is computed before its children: the option trades memory for
#   speed, and does not change the result.

# %% [markdown] tags=["full"]
# ### <%= exercise("array_states", "hard", 30) %>
#
# Write the walk with `tf.while_loop`, `tf.cond` and a `tf.TensorArray` of states. Now all five fields of `tree` are
# tensors, and `tree.left[i]` works for a tensor `i`. The check traces your function **once**, with `autograph=False`
# and an unknown number of nodes, and runs that graph on trees of many sizes.
#
# <details><summary>Using a symbolic tf.Tensor as a Python bool is not allowed</summary>
#
# A Python `if`, `while` or `and` met a tensor that has no value yet. See the table above.
#
# </details>
#
# <details><summary>None values not supported, or len is not well defined</summary>
#
# You asked for the number of nodes while tracing. Ask for it at run time.
#
# </details>
#
# <details><summary>It tries to read index -1</summary>
#
# A leaf has no children. Whatever you compute outside the two branch functions runs for leaves too.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "array_states", "locked": false, "schema_version": 3, "solution": true}
def array_states(
    tree: FlatTree,
    vectors: Float[tf.Tensor, "node d"],
    merge: Merge,
) -> Float[tf.Tensor, "node d"]:
    """The same result as `recursive_states`, from a loop that fills a TensorArray."""
    # BEGIN SOLUTION
    count = tf.shape(vectors)[0]

    def body(i: tf.Tensor, states: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        def parent() -> tf.Tensor:
            return merge(states.read(tree.left[i]), states.read(tree.right[i]))

        state = tf.cond(tree.is_leaf[i], lambda: vectors[i], parent)
        return i + 1, states.write(i, state)

    states = tf.TensorArray(vectors.dtype, size=count, clear_after_read=False)
    _, states = tf.while_loop(lambda i, states: i < count, body, (0, states))
    return states.stack()
    # END SOLUTION


# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_array_states", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("array_states")

# %% [markdown] tags=["full"]
# ### A tensor that grows
#
# Could a plain tensor hold the states, and gain a row in each iteration? The body is traced once, so TensorFlow must
# know a shape that fits every iteration, and it assumes the shape that a variable enters with. Here is the error, and
# its cure: a **shape invariant** for each loop variable, with `None` for an axis that may change.


# %% tags=["full"]
def squares(count: tf.Tensor, invariants: tuple[tf.TensorShape, ...] | None) -> tf.Tensor:
    def body(i: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return i + 1, tf.concat([found, [i * i]], axis=0)

    initial = (0, tf.zeros([0], tf.int32))
    return tf.while_loop(lambda i, found: i < count, body, initial, shape_invariants=invariants)[1]


traced_squares = tf.function(squares, autograph=False)
try:
    traced_squares(tf.constant(5), None)
except ValueError as error:
    print("Without invariants:", error)
print(
    "With them:",
    traced_squares(tf.constant(5), (tf.TensorShape([]), tf.TensorShape([None]))).numpy(),
)

# %% [markdown] tags=["full"]
# ### <%= exercise("concat_states", "hard", 20) %>
#
# Write the loop again, with the states so far in one matrix that `tf.concat` extends. It is checked in the same way.
# The width $d$ is known while tracing, as `vectors.shape[1]`.
#
# <details><summary>Enters the loop with one shape, but has another after one iteration</summary>
#
# Give one invariant per loop variable, in their order. Which of the matrix's two axes grows?
#
# </details>
#
# <details><summary>Shape must be rank 2 but is rank 1</summary>
#
# `tf.concat` joins tensors of equal rank, and a state is not yet a row of a matrix.
#
# </details>


# %% tags=["full"] nbgrader={"grade": false, "grade_id": "concat_states", "locked": false, "schema_version": 3, "solution": true}
def concat_states(
    tree: FlatTree,
    vectors: Float[tf.Tensor, "node d"],
    merge: Merge,
) -> Float[tf.Tensor, "node d"]:
    """The same result again, from a loop that grows a matrix. No TensorArray."""
    # BEGIN SOLUTION
    count, d = tf.shape(vectors)[0], vectors.shape[1]

    def body(i: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        def parent() -> tf.Tensor:
            return merge(states[tree.left[i]], states[tree.right[i]])

        state = tf.cond(tree.is_leaf[i], lambda: vectors[i], parent)
        return i + 1, tf.concat([states, state[None]], axis=0)

    invariants = (tf.TensorShape([]), tf.TensorShape([None, d]))
    _, states = tf.while_loop(
        lambda i, states: i < count, body, (0, tf.zeros([0, d])), shape_invariants=invariants
    )
    return states
    # END SOLUTION


# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_concat_states", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("concat_states")

# %% [markdown] tags=["full"]
# How large is each graph? The recursive walk's grows with the sentence. A loop's is the same for all sentences. The two
# loops differ when they run: `tf.concat` copies all earlier rows for each new one, so its work grows with the square of
# the length. That is what a `TensorArray` is for.


# %% tags=["full"]
def graph_size(walk: Callable[..., tf.Tensor], tree: FlatTree) -> int:
    """The operations in the forward pass, with those of its loops and branches."""
    if walk is recursive_states:
        forward = partial(recursive_logits, toy_variables, tree)
    else:
        forward = partial(review_logits, toy_variables, as_tensors(tree), walk)
    graph = (
        tf.function(lambda: forward(), autograph=False).get_concrete_function().graph.as_graph_def()
    )
    return len(graph.node) + sum(len(body.node_def) for body in graph.library.function)


if ready(*TENSORFLOW, "recursive_states", "array_states", "concat_states"):
    lengths = np.array([2, 4] if QUICK else [2, 10, 20])
    chains = flatten_all([from_brackets("new " * length) for length in lengths], toy_vocabulary)
    graph_sizes = {
        walk.__name__: [graph_size(walk, chain) for chain in chains]
        for walk in (recursive_states, array_states, concat_states)
    }
    plots.show(
        tree_plots.draw_lines(
            lengths, graph_sizes, "The size of the graph", "words in the sentence", "operations"
        ),
        "The recursive walk's graph grows in proportion to the sentence. "
        "The two loops' graphs stay the same size.",
    )

# %% [markdown]
# ## <%= section("PyTorch") %>
#
# PyTorch records the operations of each forward pass afresh<% if full %>, as eager TensorFlow does, but at little
# cost<% endif %>. So Python's own control flow can give the network the shape of each tree<% if not full %>: a
# **dynamic graph**<% endif %>.
#
# **A worked example.** A module makes its layers in `__init__`, which registers their weights. `nn.Linear(n, m)`
# computes `x @ weight.T + bias` on the last axis of `x`, so **its `weight` has shape `[m, n]`**.
# `nn.Embedding(rows, d)` is a table, called with a tensor of ids.<% if not full %> In a signature,
# `Float[torch.Tensor, "node d"]` documents a float tensor and names its two axes. In your answers, **read sizes from
# the arguments**, since the checks use other sizes than the notebook.<% endif %>


# %%
class AverageWord(nn.Module):
    """A model that ignores the tree, and averages the words."""

    def __init__(self, rows: int, d: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, d)
        self.classify = nn.Linear(d, 2, bias=False)

    def forward(self, word: Int[torch.Tensor, "token"]) -> Float[torch.Tensor, "2"]:
        return self.classify(self.table(word).mean(dim=0))


torch.manual_seed(SEED)
bag = AverageWord(rows=7, d=3)
print({name: tuple(parameter.shape) for name, parameter in bag.named_parameters()})
for repeat in (1, 2):
    # Adds to each parameter's `.grad`, and never replaces it.
    bag(torch.tensor([1, 4])).sum().backward()
    print(f"gradient after {repeat} backward passes:", bag.get_parameter("classify.weight").grad)
with torch.no_grad():  # A weight may be overwritten only while nothing is being recorded.
    bag.table.weight.copy_(torch.from_numpy(np.ones((7, 3), np.float32)))

# %% [markdown]
# ### <%= exercise("TreeNet", "medium", 15) %>
#
# Joining two states and multiplying by one matrix is the same as giving each state a matrix of its own and adding:
#
# $$\text{parent} = \operatorname{relu}\big(\text{Left}(h_\text{left}) + \text{Right}(h_\text{right})\big)$$
#
# Two biases would only add up to one, so the right layer has none. Use exactly these names:
#
# | Attribute | Layer |
# | --- | --- |
# | `embedding` | An `nn.Embedding` with a row of $d$ numbers for each entry of the vocabulary |
# | `left` | An `nn.Linear` from $d$ to $d$, with a bias |
# | `right` | An `nn.Linear` from $d$ to $d$, without |
# | `output` | An `nn.Linear` from $d$ to 2, with a bias |
#
# <details><summary>The embedding has the wrong shape</summary>
#
# A `Vocabulary` is a pair, so its `len` is 2. Which of its fields tells how many different ids there are?
#
# </details>
#
# <details><summary>The shapes are right and the values wrong</summary>
#
# Each child has its own layer, and there is one ReLU, applied last.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "TreeNet", "locked": false, "schema_version": 3, "solution": true}
class TreeNet(nn.Module):
    def __init__(self, vocabulary: Vocabulary, d: int) -> None:
        super().__init__()
        # BEGIN SOLUTION
        self.embedding = nn.Embedding(len(vocabulary.ids), d)
        self.left = nn.Linear(d, d)
        self.right = nn.Linear(d, d, bias=False)
        self.output = nn.Linear(d, 2)
        # END SOLUTION

    def compose(
        self, left: Float[torch.Tensor, "*batch d"], right: Float[torch.Tensor, "*batch d"]
    ) -> Float[torch.Tensor, "*batch d"]:
        """The parent of two states, or of each pair in a batch."""
        # BEGIN SOLUTION
        return F.relu(self.left(left) + self.right(right))
        # END SOLUTION


# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_TreeNet", "locked": true, "points": 14, "schema_version": 3, "solution": false}
check("TreeNet")

# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_TreeNet", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("TreeNet")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_TreeNet", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("TreeNet")

# %% [markdown]
# ### <%= exercise("torch_states", "easy" if full else "medium", 10 if full else 15) %>
#
# <% if full %>This is the walk of `recursive_states` in another dialect, but it looks up its own words.<% else %>Now
# the walk. The direct way is that of `count_nodes`: to get a node's state, get its children's and merge them. The root
# is the last node. The loss needs every node's state, not only the root's, so keep them as you go.<% endif %> Use only
# `model.embedding` and `model.compose`: the check passes a stand-in that has nothing else. `torch.stack` makes a matrix
# of a list of vectors.
#
# <details><summary>Argument 'indices' must be Tensor</summary>
#
# The tree's arrays are NumPy. `torch.tensor` converts one id, or an array of them.
#
# </details>
#
# <details><summary>Index out of range in self</summary>
#
# Only leaves have a word.
#
# </details>
#
# <details><summary>The rows are right, but in another order</summary>
#
# Row `i` must be node `i`. In which order did `flatten` number the nodes?
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "torch_states", "locked": false, "schema_version": 3, "solution": true}
def torch_states(model: TreeNet, tree: FlatTree) -> Float[torch.Tensor, "node d"]:
    """The state of every node, in the order of the tree's arrays, which are NumPy arrays."""
    # BEGIN SOLUTION
    states = []

    def visit(i: int) -> torch.Tensor:
        if tree.is_leaf[i]:
            state = model.embedding(torch.tensor(tree.word[i]))
        else:
            state = model.compose(visit(tree.left[i]), visit(tree.right[i]))
        states.append(state)
        return state

    visit(len(tree.is_leaf) - 1)
    return torch.stack(states)
    # END SOLUTION


# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_torch_states", "locked": true, "points": 14, "schema_version": 3, "solution": false}
check("torch_states")

# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_torch_states", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("torch_states")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_torch_states", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("torch_states")

# %% [markdown]
# ### <%= exercise("sentiment_loss", "medium", 10) %>
#
# <% if full %>The classes are those of `tree_loss`, but by PyTorch's custom we take<% else %>Every rated phrase is a
# training example, so the gradient need not travel all the way down from the root. But there are five labels and two
# classes: **0 and 1 are class 0, 3 and 4 are class 1, and 2 is left out**. We take<% endif %> the **mean**
# cross-entropy over the nodes that count, so that the gradient's size does not depend on how many there
# are.<% if not lab %> The L2 penalty on $W_1$ and $U$ is left to the optimizer, which calls it
# `weight_decay`.<% endif %>
#
# `F.cross_entropy(logits, classes)` takes raw logits and classes of type `long`; its `reduction` is `"mean"`, `"sum"`
# or `"none"`.
#
# <details><summary>Target 4 is out of bounds</summary>
#
# There are five labels, and two classes.
#
# </details>
#
# <details><summary>I get NaN</summary>
#
# Some trees are neutral throughout. What is the mean of no numbers?
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "sentiment_loss", "locked": false, "schema_version": 3, "solution": true}
def sentiment_loss(
    logits: Float[torch.Tensor, "node 2"],
    labels: Int[torch.Tensor, "node"],
) -> Float[torch.Tensor, ""]:
    """Labels 0 and 1 are class 0, 3 and 4 are class 1, and 2 is ignored.

    The mean cross-entropy over the nodes kept, or 0 if there is none.
    """
    # BEGIN SOLUTION
    # Concept: which nodes are rated
    kept = labels != NEUTRAL
    # Concept: each node's class
    classes = (labels > NEUTRAL).long()
    total = F.cross_entropy(logits[kept], classes[kept], reduction="sum")
    return total / kept.sum().clamp(min=1)
    # END SOLUTION


# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_sentiment_loss", "locked": true, "points": 12, "schema_version": 3, "solution": false}
check("sentiment_loss")

# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_sentiment_loss", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("sentiment_loss")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_sentiment_loss", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("sentiment_loss")

# %% [markdown]
# ### <%= exercise("train_step", "medium", 15) %>
#
# On its way down a deep tree, the gradient now and then explodes. **Clipping** (Pascanu et al., 2013) treats the
# gradients of all parameters as one vector $g$, and shortens it without turning it:
#
# $$g \leftarrow g \cdot \min\left(1, \frac{\text{max norm}}{\lVert g \rVert}\right)$$
#
# The tools, in alphabetical order: `loss.backward()`, `loss.item()`, `nn.utils.clip_grad_norm_(parameters, max_norm)`,
# `optimizer.step()` and `optimizer.zero_grad()`. The check takes up to three steps of SGD, with rate 0.01 and momentum
# 0.9.
#
# <details><summary>One step is right, and three are wrong</summary>
#
# Look again at the two gradients that the worked example printed.
#
# </details>
#
# <details><summary>Wrong only for large gradients</summary>
#
# Clipping changes `.grad`. When does that hold this step's gradient, and when is it used?
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "train_step", "locked": false, "schema_version": 3, "solution": true}
def train_step(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    compute_loss: Callable[[], torch.Tensor],
    max_norm: float = 5.0,
) -> float:
    """Update the model once, with the clipped gradient of `compute_loss()`.

    Return that loss as a Python float.
    """
    # BEGIN SOLUTION
    optimizer.zero_grad()
    loss = compute_loss()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), max_norm)
    optimizer.step()
    return loss.item()
    # END SOLUTION


# %% tags=["lab"] nbgrader={"grade": true, "grade_id": "check_train_step", "locked": true, "points": 12, "schema_version": 3, "solution": false}
check("train_step")

# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_train_step", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("train_step")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_train_step", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("train_step")

# %% [markdown]
# **A tiny run that must overfit.** A sound model can memorise eight sentences; if it cannot, look for a bug before you
# spend time on real data. The loss should start near 0.7 and end below 0.05.

# %%
PYTORCH = (*TREES, "TreeNet", "sentiment_loss", "train_step")


def loss_on_tree(model: TreeNet, tree: FlatTree) -> torch.Tensor:
    return sentiment_loss(model.output(torch_states(model, tree)), torch.tensor(tree.label).long())


if ready(*PYTORCH, "torch_states"):
    torch.manual_seed(SEED)
    tiny_trees = [tree for tree in polar(train_trees) if len(tree.words) <= 10][
        :: 2 if QUICK else 40
    ][:8]
    tiny_vocabulary = build_vocabulary([tree.words for tree in tiny_trees], 1)
    tiny_set, tiny_model = flatten_all(tiny_trees, tiny_vocabulary), TreeNet(tiny_vocabulary, 16)
    # In case you chose sparse gradients, which cannot be clipped.
    tiny_model.embedding.sparse = False
    sgd = torch.optim.SGD(tiny_model.parameters(), lr=0.01, momentum=0.9)
    tiny_losses = [
        np.mean(
            [
                train_step(tiny_model, sgd, partial(loss_on_tree, tiny_model, tree), 5.0)
                for tree in tiny_set
            ]
        )
        for _ in range(40)
    ]
    print(f"Loss: {tiny_losses[0]:.3f} in the first epoch, {tiny_losses[-1]:.3f} in the last")
    plots.show(
        tree_plots.draw_lines(
            np.arange(1, 41), {"loss": tiny_losses}, "Eight sentences", "epoch", "nats per node"
        ),
        "The training loss on eight sentences, which should fall from about 0.7 to nearly zero.",
    )

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("port_weights", "medium", 15) %>
#
# <% if full %>You have claimed that both frameworks compute one model. Prove it: load TensorFlow's weights into your
# `TreeNet`, so that `model.compose` equals `compose` and `model.output` equals `project`.<% else %>Weights are often
# published in another layout than your module's. Ours are saved and graded as the five arrays of section
# <%= number("The model") %>. Load those into your `TreeNet`, so that it computes that section's equations.<% endif %>
# Write $[h_\text{left}, h_\text{right}]\, W_1$ as a sum of two products, and compare each with what `nn.Linear`
# computes.
#
# <details><summary>The shapes fit, but the values differ</summary>
#
# A square matrix fits whichever way round you store it. Only one way is right.
#
# </details>
#
# <details><summary>A leaf Variable that requires grad is being used in an in-place operation</summary>
#
# See the last lines of this section's worked example.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "port_weights", "locked": false, "schema_version": 3, "solution": true}
def port_weights(weights: Weights, vocabulary: Vocabulary) -> TreeNet:
    """A new, trainable TreeNet with these weights: the NumPy arrays of the model's table."""
    # BEGIN SOLUTION
    d = len(weights["b1"])
    layout = {
        "embedding.weight": weights["embeddings"],
        "left.weight": weights["W1"][:d].T,
        "left.bias": weights["b1"],
        "right.weight": weights["W1"][d:].T,
        "output.weight": weights["U"].T,
        "output.bias": weights["bs"],
    }
    model = TreeNet(vocabulary, d)
    model.load_state_dict({name: torch.tensor(array) for name, array in layout.items()})
    return model
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_port_weights", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("port_weights")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_port_weights", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("port_weights")

# %% [markdown]
# ### <% if lab %>A faster walk<% else %>Many versions, one model<% endif %>
#
# Recursion takes half a minute for one pass over the treebank. So that you need not wait, `stack_states` is provided.
# It gets the same states in another way, with a **stack machine** for each sentence of a minibatch: the machine pushes
# words until a phrase ends, then pops two entries and pushes their merge. The machines run in step, and share each call
# of your `compose`.
#
# From here on a provided **learner** takes the steps, with your functions: `learn(batch)` trains, `logits(batch)`
# predicts, and `weights()` gives a copy of the weights.

# %% tags=["lab"]
if ready(*PYTORCH, "torch_states"):
    by_recursion = torch.cat([torch_states(tiny_model, tree) for tree in tiny_set])
    gap = (stack_states(tiny_model, tiny_set) - by_recursion).abs().max().item()
    print(f"The two walks differ by at most {gap:.0e}: rounding, if it is below 1e-4.")

# %% tags=["full", "pytorch"]
NEEDS: dict[str, tuple[str, ...]] = {
    "recursive PyTorch": (*PYTORCH, "port_weights", "torch_states"),
    "stack machine": (*PYTORCH, "port_weights"),
    "batched PyTorch": (*PYTORCH, "port_weights", "node_heights", "batched_states"),  # Extra credit
}


def states_tree_by_tree(model: TreeNet, batch: Sequence[FlatTree]) -> torch.Tensor:
    return torch.cat([torch_states(model, tree) for tree in batch])


def states_height_by_height(model: TreeNet, batch: Sequence[FlatTree]) -> torch.Tensor:
    forest = join_trees(batch)
    return batched_states(model, forest, node_heights(forest))


def torch_learner(
    version: str, weights: Weights, recipe: Recipe, vocabulary: Vocabulary
) -> TorchLearner:
    states = {
        "recursive PyTorch": states_tree_by_tree,
        "stack machine": stack_states,
        "batched PyTorch": states_height_by_height,
    }[version]
    return TorchLearner(
        weights, recipe, vocabulary, states, port_weights, sentiment_loss, train_step
    )


# %% tags=["pytorch"]
make_learner = torch_learner

# %% tags=["full"]
NEEDS = {
    "graph per tree": (*TENSORFLOW, "recursive_states"),
    "eager TensorFlow": (*TENSORFLOW, "recursive_states"),
    "static, TensorArray": (*TENSORFLOW, "array_states"),
    "static, concat": (*TENSORFLOW, "concat_states"),
    **NEEDS,
}


def tensorflow_learner(version: str, weights: Weights, recipe: Recipe) -> TensorFlowLearner:
    mode, walk = {
        "graph per tree": ("graph per tree", recursive_states),
        "eager TensorFlow": ("eager", recursive_states),
        "static, TensorArray": ("static", array_states),
        "static, concat": ("static", concat_states),
    }[version]
    return TensorFlowLearner(weights, recipe, mode, walk, review_logits, tree_loss)


def make_learner(version: str, weights: Weights, recipe: Recipe, vocabulary: Vocabulary) -> Learner:
    if "TreeNet" in NEEDS[version]:
        return torch_learner(version, weights, recipe, vocabulary)
    return tensorflow_learner(version, weights, recipe)


# %% [markdown] tags=["full", "pytorch"]
# We give <% if full %>your four walks<% else %>your walk<% endif %> and the stack machine the same weights and the same
# review, and compare the logits and the gradient of every weight with the first row's. Expect differences below
# 0.00001: rounding, and nothing else.


# %% tags=["full", "pytorch"]
def toy_results(version: str) -> dict[str, np.ndarray]:
    """The review's logits, and the gradients of its cross-entropy, summed over the nodes."""
    learner = torch_learner(version, toy_weights, Recipe(1, 1), toy_vocabulary)
    logits = learner.model.output(learner.states(learner.model, [toy]))
    (sentiment_loss(logits, torch.tensor(toy.label).long()) * count_polar([toy])).backward()
    gradients = learner.unport([parameter.grad for parameter in learner.model.parameters()])
    return {"logits": logits.detach().numpy(), **gradients}


def compare(found: dict[str, dict[str, np.ndarray]]) -> None:
    first = next(iter(found.values()))
    print(f"{'largest difference in':22}", *(f"{name:>11}" for name in first))
    for version, arrays in found.items():
        gaps = [np.abs(np.asarray(arrays[name]) - np.asarray(first[name])).max() for name in first]
        print(f"{version:22}", *(f"{gap:11.1e}" for gap in gaps), "✓" if max(gaps) < 1e-5 else "✗")


# %% tags=["pytorch"]
if ready(*NEEDS["recursive PyTorch"]):
    compare({version: toy_results(version) for version in ("recursive PyTorch", "stack machine")})

# %% tags=["full"]
if ready(*NEEDS["recursive PyTorch"], *NEEDS["eager TensorFlow"], "array_states", "concat_states"):
    found = {}
    for version in ("eager TensorFlow", "static, TensorArray", "static, concat"):
        in_tensorflow = tensorflow_learner(version, toy_weights, Recipe(1, 1))
        in_tensorflow.backward(toy)
        found[version] = {"logits": in_tensorflow.logits([toy]), **in_tensorflow.sums}
    compare(found | {name: toy_results(name) for name in ("recursive PyTorch", "stack machine")})

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Backpropagation through structure") %>
#
# So far a framework has found every gradient for you. Now do its job once, for one tree.
#
# The loss is a sum over nodes, $L = \sum_i \ell_i(h_i)$, where $\ell_i$ is node $i$'s own cross-entropy, or 0 if it is
# neutral. We leave out the penalty. Two gradients are easily confused, and both are rows of $d$ numbers:
#
# - $g_i = \partial \ell_i / \partial h_i$ is how a state changes its **own** node's loss. Take it as given.
# - $\delta_i = \partial L / \partial h_i$ is how it changes the **whole** loss.
#
# **A worked example.** Let $y = x A$ for a row $x$, and let the row $\partial L / \partial y$ be known. Since
# $y_k = \sum_j x_j A_{jk}$, an entry $x_j$ reaches the loss through every $y_k$, and the chain rule adds up these
# paths:
#
# $$\frac{\partial L}{\partial x_j} = \sum_k \frac{\partial L}{\partial y_k} A_{jk},
# \qquad\text{that is,}\qquad \frac{\partial L}{\partial x} = \frac{\partial L}{\partial y}\, A^\top$$

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("derive_backprop", "The gradient of a tree", "about five equations, each with its reason") %>
#
# An inner node $p$ with children $l$ and $r$ computes $z_p = [h_l, h_r]\, W_1 + b_1$ and
# $h_p = \operatorname{relu}(z_p)$.
#
# 1. What is $\delta$ at the root? Given $\delta_p$, derive $\partial L / \partial z_p$, and from it $\delta_l$ and
#    $\delta_r$.
# 2. Derive $\partial L / \partial W_1$, $\partial L / \partial b_1$, and the gradient of the row $E[w]$ of a word $w$.
# 3. In which order must the nodes be visited, and why?
#
# Work on paper, then type the result. Plain text such as `d_p @ W1.T` is as good as TeX.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "derive_backprop", "locked": false, "points": 4, "schema_version": 3, "solution": true}
# **Model answer.** The root feeds nothing else, so there $\delta = g$. The ReLU passes the gradient where it is on:
# $e_p = \partial L / \partial z_p = \delta_p \odot [h_p > 0]$. A child reaches the loss by two paths, its own verdict
# and its one parent, so $[\delta_l, \delta_r] = [g_l, g_r] + e_p W_1^\top$: the left child gets the first $d$ entries.
# The weights are shared by all inner nodes, so their uses add up:
# $\partial L / \partial W_1 = \sum_p [h_l, h_r]^\top e_p$ and $\partial L / \partial b_1 = \sum_p e_p$. Likewise
# $\partial L / \partial E[w]$ is the sum of $\delta_i$ over all leaves that hold $w$. A node's $\delta$ needs its
# parent's, so parents come first: post-order backwards will do.
#
# Rubric:
# - 1 point: Masks $\delta_p$ by where the parent's ReLU is on.
#   For the student: The gradient through the non-linearity.
# - 1 point: Gives each child its own $g$ plus its half of $e_p W_1^\top$, and the root $g$ alone.
#   For the student: All the paths from a child to the loss.
# - 1 point: Sums the outer products for $W_1$, and $e_p$ for $b_1$, over the inner nodes; and $\delta$ over a word's
#   leaves.
#   For the student: The gradients of the weights.
# - 1 point: Visits parents before children, because a child's $\delta$ needs its parent's.
#   For the student: The order of the visits, and its reason.

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("backprop_states", "hard", 35) %>
#
# Turn your derivation into NumPy. The forward pass has been done, and it kept every $h_i$ but no $z_p$: you will find
# that you do not need them. The ReLU's slope at 0 counts as 0. `np.outer(a, b)` is the matrix $a^\top b$ of two rows.
#
# <details><summary>Right for two words, wrong for three</summary>
#
# With three words, an inner node has a parent. Print its $\delta$ where you use it, and compare with your derivation.
#
# </details>
#
# <details><summary>Only the embeddings' gradient is wrong, and only in the largest tree</summary>
#
# Look at that tree's word ids. Beware also that `table[ids] += rows` changes each row of the table once at most.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "backprop_states", "locked": false, "schema_version": 3, "solution": true}
def backprop_states(
    tree: FlatTree,
    states: Float[np.ndarray, "node d"],
    own: Float[np.ndarray, "node d"],
    W1: Float[np.ndarray, "2*d d"],
    words: int,
) -> tuple[Float[np.ndarray, "words d"], Float[np.ndarray, "2*d d"], Float[np.ndarray, "d"]]:
    """The gradients of the whole loss for `embeddings`, `W1` and `b1`, in that order.

    `states[i]` is h_i, and `own[i]` is g_i. The table of embeddings has `words` rows.
    """
    # BEGIN SOLUTION
    d = states.shape[1]
    delta = own.copy()
    for_table, for_W1, for_b1 = np.zeros((words, d)), np.zeros_like(W1), np.zeros(d)
    for node in reversed(range(len(states))):
        if tree.is_leaf[node]:
            for_table[tree.word[node]] += delta[node]
            continue
        children = [tree.left[node], tree.right[node]]
        # Concept: the gradient of the whole loss for a node's z
        for_z = delta[node] * (states[node] > 0)
        for_W1 += np.outer(states[children], for_z)
        for_b1 += for_z
        # Concept: what a parent passes down to its two children
        passed_down = for_z @ W1.T
        delta[children] += passed_down.reshape(2, d)
    return for_table, for_W1, for_b1
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_backprop_states", "locked": true, "points": 10, "schema_version": 3, "solution": false}
check("backprop_states")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_backprop_states", "locked": true, "points": 7, "schema_version": 3, "solution": false}
check("backprop_states")

# %% [markdown] tags=["full", "pytorch"]
# Your calculus against PyTorch's, on the review. The differences should again be rounding.

# %% tags=["full", "pytorch"]
if ready(*NEEDS["stack machine"], "backprop_states"):
    toy_model = port_weights(toy_weights, toy_vocabulary)
    toy_states = stack_states(toy_model, [toy]).detach().requires_grad_()  # Cut off from the tree.
    own_losses = sentiment_loss(toy_model.output(toy_states), torch.tensor(toy.label).long())
    (own,) = torch.autograd.grad(own_losses * count_polar([toy]), toy_states)
    by_hand = backprop_states(toy, toy_states.detach().numpy(), own.numpy(), toy_weights["W1"], 7)
    named = dict(zip(("embeddings", "W1", "b1"), by_hand, strict=True))
    compare({"by hand": named, "autograd": toy_results("stack machine")})

# %% [markdown]
# ## <% if lab %><%= section("Training") %><% else %><%= section("A lesson in overfitting") %><% endif %>
#
# The loop below <% if not lab %>serves every run from now on. It <% endif %>measures **root accuracy**, the share of
# non-neutral sentences whose root gets the right class, and keeps the weights of the epoch that did best on the dev
# set. The learner uses Adagrad (Duchi et al., 2011): a weight's first step is as long as its rate, and later ones
# shrink as its gradients add up. A `Recipe` has one rate for the word vectors and one for the rest.<% if full %> The
# learners reconcile the two frameworks' losses: each descends the minibatch's summed `tree_loss`, divided by its number
# of rated nodes.<% endif %> `training.steps` saves a run as it goes, so you can interrupt it, or restart the kernel,
# and go on.


# %%
def root_logits(learner: Learner, trees: Sequence[FlatTree]) -> Float[np.ndarray, "tree class"]:
    return learner.logits(trees)[np.cumsum([len(tree.label) for tree in trees]) - 1]


def root_accuracy(learner: Learner, trees: Sequence[FlatTree]) -> float:
    said_positive = chance_of_positive(root_logits(learner, trees)) > 0.5
    return float(np.mean(said_positive == [tree.label[-1] > NEUTRAL for tree in trees]))


def fit(
    learner: Learner,
    train: Sequence[FlatTree],
    dev: Sequence[FlatTree],
    epochs: int,
    batch_size: int,
    seed: int,
    label: str = "",
    prepare: Callable[[FlatTree, np.random.Generator], FlatTree] = lambda tree, rng: tree,
) -> tuple[Weights, dict[str, list[float]]]:
    """The weights of the best epoch, and the curves. A run with a label is shown and saved."""
    rng = np.random.default_rng(seed)
    shuffled = [train[i] for i in rng.permutation(len(train))]
    sample = [tree for tree in shuffled if tree.label[-1] != NEUTRAL][: len(dev) // 2]
    orders = [rng.permutation(len(train)) for _ in range(epochs)]
    starts = range(0, len(train), batch_size)
    history: dict[str, list[float]] = {"loss": [], "training": [], "dev": []}
    losses: list[float] = []
    best: Weights = {}
    state, count = [*learner.state(), rng, history, losses, best], epochs * len(starts)
    with training.interruptible() if label else nullcontext():
        for step in training.steps(label, count, state, (fit, locals())) if label else range(count):
            epoch, at = step // len(starts), starts[step % len(starts)]
            batch = [prepare(train[i], rng) for i in orders[epoch][at : at + batch_size]]
            losses.append(learner.learn(batch, epoch))
            if at == starts[-1]:
                unseen = root_accuracy(learner, dev)
                if unseen > max(history["dev"], default=-1):
                    best |= learner.weights()
                history["loss"].append(float(np.mean(losses[-len(starts) :])))
                history["training"].append(root_accuracy(learner, sample))
                history["dev"].append(unseen)
    return best or learner.weights(), history


def show_history(history: dict[str, list[float]], title: str) -> None:
    lines = [
        f"epoch {epoch}: loss {loss:.3f}, root accuracy {seen:.1%} in training, {unseen:.1%} on dev"
        for epoch, (loss, seen, unseen) in enumerate(zip(*history.values(), strict=True), 1)
    ]
    print(*lines, sep="\n")
    if lines:
        plots.show(tree_plots.draw_history(history, title), f"Learning curves, to {lines[-1]}.")


# %% [markdown] tags=["lab"]
# Now all 8,544 training trees, three times over. It takes some seconds. Guessing scores 50%; expect 84-85% on
# sentences that the network has never seen. Socher et al. report 82.4% for this kind of model.

# %% tags=["lab"]
from torch_learners import ModuleLearner

trained = None
if ready(*PYTORCH):
    torch.manual_seed(SEED)
    model = TreeNet(vocabulary, 50)
    nn.init.normal_(model.embedding.weight, std=0.03)  # A word starts with almost no opinion.
    recipe = Recipe(rate=0.02, embedding_rate=0.1, l2=0.01, decay=0.6)
    trained = ModuleLearner(
        model, recipe, stack_states, sentiment_loss, train_step, torch.optim.Adagrad
    )
    best_weights, history = fit(trained, train_set, dev_set, 3, 128, SEED, "The treebank")
    trained.load(best_weights)
    show_history(history, f"{len(train_set):,} trees")
    test_set = flatten_all(polar(test_trees), vocabulary)
    print(f"Test accuracy: {root_accuracy(trained, test_set):.1%} on {len(test_set):,} sentences")

# %% [markdown] tags=["full", "pytorch"]
# When tree networks were slow, a whole treebank was out of a student's reach. The classic setting was 800 trees, 100
# dimensions and an L2 of 0.02.<% if full %> We run it on your static graph.<% endif %>
#
# We draw the 800 **at random**, because the file is not shuffled: its first 800 non-neutral sentences are 94% positive,
# and a model trained on them would learn to say yes. Guessing scores 50%. Before you run the cell, predict both
# accuracies.

# %% tags=["pytorch"]
small_version = "stack machine"

# %% tags=["full"]
small_version = "static, TensorArray"


# %% tags=["full", "pytorch"]
def small_data() -> tuple[Vocabulary, list[FlatTree], list[FlatTree]]:
    """A vocabulary, training set and dev set for the 800 sentences."""
    candidates = polar(treebank("train"))
    drawn = np.random.default_rng(SEED).permutation(len(candidates))[: 32 if QUICK else 800]
    trees = [candidates[i] for i in drawn]
    known = build_vocabulary([tree.words for tree in trees], 1)
    return known, flatten_all(trees, known), flatten_all(polar(treebank("dev")), known)


if ready(*NEEDS[small_version]):
    small_vocabulary, small_set, small_dev = small_data()
    small_weights = initial_weights(len(small_vocabulary.ids), 100, SEED)
    print("Weights:", ", ".join(f"{name} {one.size:,}" for name, one in small_weights.items()))
    print(f"{count_polar(small_set):,} non-neutral phrases to learn from")
    dev_words = np.concatenate([tree.word[tree.is_leaf] for tree in small_dev])
    print(f"{np.mean(dev_words == 0):.0%} of the dev tokens are unknown")

    small_learner = make_learner(
        small_version,
        small_weights,
        Recipe(rate=0.05, embedding_rate=0.05, l2=0.02),
        small_vocabulary,
    )
    _, small_history = fit(
        small_learner, small_set, small_dev, 2 if QUICK else 5, 16, SEED, "The small run"
    )
    show_history(small_history, f"{len(small_set)} trees, 100 dimensions")

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("why_overfitting", "The gap", "three to five sentences") %>
#
# Give this run's training and dev accuracy. Name two reasons, visible in what the cell printed, for the gap between
# them. Why can a larger `l2` not be expected to close it?

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "why_overfitting", "locked": false, "points": 2, "schema_version": 3, "solution": true}
# **Model answer.** The run reached about 98% on its training sentences and about 70% on the dev set. The model has some
# 400,000 weights for about 10,000 rated phrases, so it can memorise them. And about a fifth of the dev tokens are
# unknown to it, among them many of the words that carry sentiment (and with `min_count` 1, the unknown word's vector
# was never trained). The penalty covers only `W1` and `U`, while nearly all weights are embeddings; and no penalty can
# supply the meaning of a word that was never seen.
#
# Rubric:
# - 0.5 points: Gives the accuracies, and says that there are far more weights than examples.
#   For the student: Your figures, and a reason that lies in the model.
# - 0.5 points: Names the unknown words.
#   For the student: A reason that lies in the data.
# - 1 point: Explains that the penalty misses the embeddings, or that it cannot replace missing data.
#   For the student: What the penalty can and cannot do.

# %% [markdown] tags=["full", "pytorch"]
# ### Find the bug
#
# **Word dropout** (Iyyer et al., 2015) is a cheap way to make memorising harder. Each time that a tree is used in
# training, every word has a small chance of being shown as `UNKNOWN`, so the network cannot lean on any one word.
#
# Here is a first draft. It raises no error, and if you call it on a tree, the right words are hidden. But look at what
# it does to the small run, with one word in ten hidden.


# %% tags=["full", "pytorch"]
def hide_words_draft(tree: FlatTree, draws: Float[np.ndarray, "node"], rate: float) -> FlatTree:
    shown = tree.word[:]
    for position in np.flatnonzero(tree.is_leaf):
        if draws[position] < rate:
            shown[position] = 0
    return FlatTree(tree.is_leaf, tree.left, tree.right, shown, tree.label)


def hiding(hide: Callable[..., FlatTree], rate: float) -> Callable[..., FlatTree]:
    """For `fit`: each use of a tree gets new draws."""
    return lambda tree, rng: hide(tree, rng.random(len(tree.word)), rate)


def losses_with(hide: Callable[..., FlatTree], rate: float) -> list[float]:
    known, trees, dev = small_data()
    weights = initial_weights(len(known.ids), 30, SEED)
    learner = torch_learner("stack machine", weights, Recipe(0.05, 0.1, l2=0.02), known)
    epochs, prepare = 2 if QUICK else 10, hiding(hide, rate)
    return fit(learner, trees, dev[:20], epochs, 64, SEED, prepare=prepare)[1]["loss"]


curves: dict[str, list[float]] = {}


def show_losses() -> None:
    plots.show(
        tree_plots.draw_lines(np.arange(1, 11), curves, "Training loss", "epoch", "nats per node"),
        "; ".join(f"{name}: {np.round(curve, 2).tolist()}" for name, curve in curves.items()),
    )


if ready(*NEEDS["stack machine"]):
    for name, rate in (("no word dropout", 0.0), ("the draft", 0.1)):
        curves[name] = training.remembered(name, losses_with, hide_words_draft, rate)
    show_losses()

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("why_the_loss_rises", "A diagnosis", "three or four sentences") %>
#
# Hiding words should raise the training loss. What about this curve tells you that something else is wrong too? Name
# the cause, and work out what share of the words is hidden in the tenth epoch.
#
# <details><summary>I cannot see anything wrong</summary>
#
# The first epochs are fine. What could differ in the tenth? Make a tree with `flatten`, call the draft on it several
# times with new draws, and print each result.
#
# </details>

# %% [markdown] tags=["pytorch"] nbgrader={"grade": true, "grade_id": "why_the_loss_rises", "locked": false, "points": 4, "schema_version": 3, "solution": true}
# **Model answer.** Dropout makes every epoch equally hard, so the loss should fall and level off above the plain run's.
# This one turns and climbs steadily: the task gets harder with time. A slice of a NumPy array is a view, so the draft
# writes into the training set itself, and a word once hidden never comes back. In the tenth epoch $1 - 0.9^{10}$, about
# 65%, of the words are hidden.
#
# Rubric:
# - 1 point: Says that the loss climbs over the epochs, where correct dropout would only shift it up.
#   For the student: What the curve's shape shows.
# - 2 points: Says that the slice is a view, so that the training trees are changed for good.
#   For the student: The cause.
# - 1 point: About 65% (61% if counted before the tenth epoch).
#   For the student: The share of hidden words.

# %% [markdown] tags=["full"] nbgrader={"grade": true, "grade_id": "why_the_loss_rises", "locked": false, "points": 2, "schema_version": 3, "solution": true}
# **Model answer.** Dropout makes every epoch equally hard, so the loss should fall and level off above the plain run's.
# This one turns and climbs steadily: the task gets harder with time. A slice of a NumPy array is a view, so the draft
# writes into the training set itself, and a word once hidden never comes back. In the tenth epoch $1 - 0.9^{10}$, about
# 65%, of the words are hidden.
#
# Rubric:
# - 0.5 points: Says that the loss climbs over the epochs, where correct dropout would only shift it up.
#   For the student: What the curve's shape shows.
# - 1 point: Says that the slice is a view, so that the training trees are changed for good.
#   For the student: The cause.
# - 0.5 points: About 65% (61% if counted before the tenth epoch).
#   For the student: The share of hidden words.

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("hide_words", "medium", 15) %>
#
# Now write the function as it should be.
#
# <details><summary>My inner nodes have become words</summary>
#
# There is a draw for every node, but only a leaf has a word to hide.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "hide_words", "locked": false, "schema_version": 3, "solution": true}
def hide_words(tree: FlatTree, draws: Float[np.ndarray, "node"], rate: float) -> FlatTree:
    """The tree as one step of training sees it: a word whose draw is below `rate` is UNKNOWN (0).

    `draws` has a uniform random number between 0 and 1 for each node.
    """
    # BEGIN SOLUTION
    # Concept: which nodes lose their word
    hidden = tree.is_leaf & (draws < rate)
    return tree._replace(word=np.where(hidden, 0, tree.word))
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_hide_words", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("hide_words")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_hide_words", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("hide_words")

# %% tags=["full", "pytorch"]
if ready(*NEEDS["stack machine"], "hide_words"):
    curves["yours"] = training.remembered("Your word dropout", losses_with, hide_words, 0.1)
    show_losses()

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Embeddings") %>
#
# With the whole treebank and 50 dimensions, the table $E$ holds 829,000 of the model's 834,000 weights. There are two
# ways to fill it.
#
# - **Learn it** with the rest, as we do by default. The vectors come to encode just what the task needs, but a word
#   seen once gets one lesson in each epoch.
# - **Take it pretrained and freeze it.** word2vec (Mikolov et al., 2013) and GloVe (Pennington et al., 2014) learn
#   vectors from billions of unlabelled tokens, so that words used alike lie close together. Little is left to overfit.
#   But *good* and *bad* are used alike too, and a frozen table cannot pull them apart.
#
# **Why lookups are often kept on the CPU.** A lookup copies a few rows and does no arithmetic, so a GPU has nothing to
# speed up, and its gradient touches only those rows. Yet a table of two million words by 300 takes 2.4 GB, and the
# optimizer's state as much again or more. So a large table often stays in main memory, and only the rows in use travel.

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("frozen_embedding", "easy", 10) %>
#
# A file of vectors has its own words in its own order, and lacks some of ours. The provided `read_vectors` reads it
# into a dict; you line it up with the vocabulary. `nn.Embedding.from_pretrained(tensor, freeze=...)` makes a layer of a
# table.
#
# <details><summary>KeyError</summary>
#
# Each side may have words that the other lacks.
#
# </details>
#
# <details><summary>The right vectors in the wrong rows</summary>
#
# A word's row is its id, which need not be its place in either dict.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "frozen_embedding", "locked": false, "schema_version": 3, "solution": true}
def frozen_embedding(
    vocabulary: Vocabulary,
    vectors: dict[str, Float[np.ndarray, "d"]],
    fallback: Float[np.ndarray, "words d"],
) -> nn.Embedding:
    """A float32 layer that training cannot change.

    Each word's row is its vector, or else its row of `fallback`. Leave `fallback` itself unchanged.
    """
    # BEGIN SOLUTION
    table = fallback.copy()
    for word, number in vocabulary.ids.items():
        if word in vectors:
            table[number] = vectors[word]
    return nn.Embedding.from_pretrained(torch.tensor(table), freeze=True)
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_frozen_embedding", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("frozen_embedding")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_frozen_embedding", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("frozen_embedding")

# %% [markdown] tags=["full", "pytorch"]
# Here it is on a made-up file of three lines. Real vectors are an option of sections <%= number("The full run") %> and
# <%= number("A Tree-LSTM") %>.

# %% tags=["full", "pytorch"]
if ready("build_vocabulary", "frozen_embedding"):
    few_words = build_vocabulary([review.words], 1)
    with tempfile.TemporaryDirectory() as scratch:
        made_up = Path(scratch, "vectors.txt")
        made_up.write_text(
            "new 0.9 0.1 -0.4\nzebra 0.2 0.2 0.2\nnothing -0.8 0.5 0.3\n", encoding="utf-8"
        )
        layer = frozen_embedding(
            few_words, read_vectors(made_up, few_words.ids), np.zeros((7, 3), np.float32)
        )
    plots.show(
        tree_plots.draw_rows(
            layer.weight.detach(), sorted(few_words.ids, key=few_words.ids.__getitem__), "Two found"
        ),
        "A table of seven words. The rows of 'nothing' and 'new' are filled from the file; "
        "the others are blank.",
    )

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("All nodes of equal height at once") %>
#
# The best cure for overfitting is more data, and for that we want speed. Ordinary minibatches do not suit trees,
# because no two have the same shape. But call a leaf's **height** 0, and any other node's one more than its taller
# child's. Nodes of equal height never depend on each other, in one tree or in many. So one call can merge all nodes of
# height 1 in a minibatch, the next all of height 2, and so on. This is the idea of *dynamic batching* (Looks et al.,
# *Deep Learning with Dynamic Computation Graphs*, 2017).

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("why_height_batching", "Counting calls", "three numbers and two or three sentences") %>
#
# A minibatch has 128 trees of 16 words each. How many calls of `compose` does the recursive walk make? How many does
# batching by height make if every tree is perfectly balanced, and how many if just one of them is a chain that always
# branches to the right? The arithmetic is the same in all three cases, so why is batching faster, and why does its gain
# not grow in proportion to the batch size for ever?

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "why_height_batching", "locked": false, "points": 2, "schema_version": 3, "solution": true}
# **Model answer.** Each tree has 15 inner nodes, so recursion makes 128 × 15 = 1,920 calls. Balanced trees have height
# 4, so batching makes 4; one chain has height 15, and raises that to 15. Each call has a fixed cost (Python, dispatch,
# recording for the backward pass) that dwarfs a 50-dimensional product, and batching pays it per height and not per
# node. Once that cost is spread thin, the time goes to arithmetic and to copying rows, which grow with the number of
# nodes.
#
# Rubric:
# - 1 point: 1,920, 4 and 15.
#   For the student: The three counts.
# - 0.5 points: Says that the fixed cost of a call is shared.
#   For the student: Why batching is faster.
# - 0.5 points: Says that the work per node remains, and comes to dominate.
#   For the student: What limits the gain.

# %% [markdown] tags=["full", "pytorch"]
# *The next two exercises are extra credit. You can skip to section <%= number("The race") %>: nothing else needs them.*
#
# The provided `join_trees` lays a minibatch's arrays end to end as one **forest**: a `FlatTree` with several roots,
# whose `left` and `right` are positions in the joined arrays. Children still come before their parents.

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("node_heights", "easy", 10) %>
#
# The heights are the schedule: they say in which round each node can be computed.
#
# <details><summary>Right for one tree, wrong for a forest</summary>
#
# Recursion from the last node reaches only the last tree. Do you need recursion, given the order of the nodes?
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "node_heights", "locked": false, "schema_version": 3, "solution": true}
def node_heights(forest: FlatTree) -> Int[np.ndarray, "node"]:
    """The height of every node, as a NumPy array of integers."""
    # BEGIN SOLUTION
    heights: list[int] = []
    for left, right in zip(forest.left.tolist(), forest.right.tolist(), strict=True):
        heights.append(0 if left < 0 else 1 + max(heights[left], heights[right]))
    return np.array(heights)
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_node_heights", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("node_heights")

# %% tags=["full", "pytorch"]
if passes(*TREES, "node_heights"):
    plots.show(
        tree_plots.draw_tree(
            review, "Heights", texts=dict(zip(post_order(review), node_heights(toy), strict=True))
        ),
        "The review's tree with each node's height. "
        "Two nodes have height 1, and can be merged in one call.",
    )
    per_height = np.bincount(node_heights(join_trees(train_set[:128])))[1:]
    print(
        f"128 trees: {per_height.sum():,} merges in {len(per_height)} calls, "
        f"of sizes {per_height.tolist()}"
    )

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("batched_states", "hard", 35) %>
#
# Keep all states in one `[node, d]` tensor. Fill in the leaves, then go up height by height: pick out the children's
# rows, compose them, and put the results in place. PyTorch can differentiate through `states[rows] = values`.
# `np.flatnonzero(condition)` gives the positions where a condition holds. The check counts your calls of
# `model.compose`, and allows **one per height** above 0.
#
# <details><summary>Index out of range in self</summary>
#
# Look up the leaves' words only.
#
# </details>
#
# <details><summary>A variable needed for gradient computation has been modified</summary>
#
# Slices such as `states[a:b]` share memory with `states`. Indexing with an array makes a copy.
#
# </details>
#
# <details><summary>It passes, and I want it faster</summary>
#
# `index_select` and `index_add_` have cheaper backward passes than indexing with brackets.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "batched_states", "locked": false, "schema_version": 3, "solution": true}
def batched_states(
    model: TreeNet,
    forest: FlatTree,
    heights: Int[np.ndarray, "node"],
) -> Float[torch.Tensor, "node d"]:
    """The state of every node, in the order of the forest's arrays.

    Use only `model.embedding` and `model.compose`.
    """
    # BEGIN SOLUTION
    leaves = np.flatnonzero(forest.is_leaf)
    vectors = model.embedding(torch.tensor(forest.word[leaves]))
    states = vectors.new_zeros(len(heights), vectors.shape[1])
    states.index_add_(0, torch.tensor(leaves), vectors)
    for height in range(1, heights.max() + 1):
        # Concept: the nodes of one height
        nodes = np.flatnonzero(heights == height)
        children = np.concatenate([forest.left[nodes], forest.right[nodes]])
        left, right = states.index_select(0, torch.tensor(children)).chunk(2)
        states.index_add_(0, torch.tensor(nodes), model.compose(left, right))
    return states
    # END SOLUTION


# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_batched_states", "locked": true, "points": 7, "schema_version": 3, "solution": false}
check("batched_states")

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("The race") %>
#
# Every version that passes its checks now takes the same training step on the same 128 trees, and then predicts them. A
# warm-up comes first<% if full %>, so that a static graph's one trace is not counted. The two slowest versions work
# tree by tree anyway, so they get only the first few<% endif %>. Guess the order before you run it.


# %% tags=["full", "pytorch"]
def trees_per_second(
    work: Callable[[Sequence[FlatTree]], object], batch: Sequence[FlatTree], seconds: float
) -> float:
    """Repeats `work(batch)` until `seconds` have passed."""
    work([min(batch, key=lambda tree: len(tree.label))])
    began, done = time.perf_counter(), 0
    while not done or time.perf_counter() - began < seconds:
        work(batch)
        done += len(batch)
    return done / (time.perf_counter() - began)


def race(
    versions: list[str], batch: Sequence[FlatTree], vocabulary: Vocabulary
) -> dict[str, dict[str, float]]:
    speeds: dict[str, dict[str, float]] = {"training": {}, "inference": {}}
    weights = initial_weights(len(vocabulary.ids), 50, SEED)
    for version in training.progress(versions, "racing"):
        runner = make_learner(version, weights, Recipe(0.01, 0.01, 0.01), vocabulary)
        share = batch[: len(batch) // 16] if "recursive_states" in NEEDS[version] else batch
        for name, work in (("training", runner.learn), ("inference", runner.logits)):
            speeds[name][version] = trees_per_second(work, share, 0 if QUICK else 1)
    return speeds


finished = [version for version, needs in NEEDS.items() if passes(*needs)]
speeds: dict[str, dict[str, float]] = {"training": {}, "inference": {}}
if unfinished := [version for version in NEEDS if version not in finished]:
    print("Not in the race until their cells are run and their checks pass:", "; ".join(unfinished))
if finished:
    racers = np.random.default_rng(0).permutation(len(train_set))[: 16 if QUICK else 128]
    race_batch = [train_set[i] for i in racers]
    speeds = training.remembered("The race", race, finished, race_batch, vocabulary)
    plots.show(
        tree_plots.draw_bars(speeds, "The race", "trees per second (logarithmic)", log=True),
        "Trees per second in training: "
        + "; ".join(f"{name} {rate:.1f}" for name, rate in speeds["training"].items()),
    )

# %% [markdown] tags=["full", "pytorch"]
# Your figures depend on your machine, and the ratios less so. Expect <% if full %>a static graph to train dozens of
# times as fast as a graph per tree, and <% endif %>batching by height to train twenty times as fast as recursive
# PyTorch, or more.
#
# ## <%= section("The full run") %>
#
# **<%= points("trained_result") %> points** · about 25 minutes
#
# The winner now trains on all 8,544 trees. All versions take the same steps, so the choice changes the wait and not the
# result. Your saved weights are marked on root accuracy over the 1,821 non-neutral test sentences: **all points at
# 82%**, none at 65%, and in proportion between. Socher et al. report 82.4% for this kind of model.
#
# **The settings as given earn about two thirds of the points.** Run them, read the curves and how far the weights have
# moved, and decide what to change. Try a rate in factors of three or ten. One or two changes are enough, and a good run
# reaches about 85% on the dev set. After a change, run the settings cell and the one below it again. A worse run never
# replaces better weights.
#
# Decide by the dev set. The test set is public, and a score that you have tuned on no longer says how a model does on
# new reviews.
#
# <details><summary>Where do I start?</summary>
#
# Compare these curves with those of section <%= number("A lesson in overfitting") %>. Is this run ill in the same way?
# A model that has memorised its training set needs another cure than one that has not managed to learn it.
#
# </details>
#
# <details><summary>It does not even learn its training sentences, and more epochs barely help</summary>
#
# Adagrad moves a weight by at most its rate in one step, and only in the steps that use it. In how many steps is $W_1$
# used, and in how many the vector of a typical word?
#
# </details>

# %% tags=["settings", "full", "pytorch"]
DIMENSIONS = 50  # At most 300.
EPOCHS = 3
BATCH_SIZE = 128
RATE = 0.02  # For W1, b1, U and bs.
EMBEDDING_RATE = 0.1  # Given: 0.0015
DECAY = 0.6  # Each epoch multiplies both rates by this.
L2 = 0.01
# Optional: a text file of word vectors to freeze, such as glove.6B.50d.txt from
# https://nlp.stanford.edu/projects/glove/. It then decides the dimensions.
VECTOR_FILE = ""


# %% tags=["full", "pytorch"]
def starting_point(vocabulary: Vocabulary, vector_file: str, seed: int) -> tuple[Weights, Recipe]:
    if not vector_file:
        recipe = Recipe(RATE, EMBEDDING_RATE, L2, DECAY)
        return initial_weights(len(vocabulary.ids), DIMENSIONS, seed), recipe
    vectors = read_vectors(vector_file, vocabulary.ids)
    print(f"The file has {len(vectors):,} of the {len(vocabulary.ids):,} words.")
    weights = initial_weights(len(vocabulary.ids), len(next(iter(vectors.values()))), seed)
    table = frozen_embedding(vocabulary, vectors, weights["embeddings"]).weight.detach().numpy()
    return weights | {"embeddings": table}, Recipe(RATE, embedding_rate=0, l2=L2, decay=DECAY)


def dev_figure(weights: Weights, passes: Callable[..., bool]) -> float | None:
    """How saved weights are judged, by the fastest of your versions that passes its checks."""
    vocabulary = Vocabulary({word: at for at, word in enumerate(weights["words"].tolist())}, 0)
    arrays = {name: array.astype(np.float32) for name, array in weights.items() if name != "words"}
    for version in reversed(NEEDS):
        if passes(*NEEDS[version]):
            learner = make_learner(version, arrays, Recipe(0, 0), vocabulary)
            return root_accuracy(learner, flatten_all(polar(sst.load("dev")), vocabulary))
    return None


trained = None
if not speeds["training"]:
    print("This cell waits for the race. Finish one version of the model, then run the race again.")
elif not VECTOR_FILE or ready("frozen_embedding"):
    winner = max(speeds["training"], key=speeds["training"].__getitem__)
    epochs, batch_size = (2, 32) if QUICK else (EPOCHS, BATCH_SIZE)
    seconds = epochs * len(train_set) / speeds["training"][winner]
    print(f"The fastest is '{winner}'. A whole run takes it about {seconds:.0f} seconds.")
    first_weights, recipe = starting_point(vocabulary, VECTOR_FILE, SEED)
    full_learner = make_learner(winner, first_weights, recipe, vocabulary)
    best_weights, history = fit(
        full_learner, train_set, dev_set, epochs, batch_size, SEED, "The full run"
    )
    save_weights(
        {"words": np.array(sorted(vocabulary.ids, key=vocabulary.ids.__getitem__)), **best_weights}
    )
    show_history(history, f"{len(train_set):,} trees")
    for name in ("embeddings", "W1", "U"):
        first, moved = first_weights[name], best_weights[name] - first_weights[name]
        print(f"{name}: a typical entry began at ±{first.std():.3f}, and moved {moved.std():.3f}")
    trained = make_learner(winner, best_weights, recipe, vocabulary)

# %% tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "check_trained_result", "locked": true, "points": 15, "schema_version": 3, "solution": false}
check("trained_result")

# %% [markdown]
# <% if lab %>## <%= section("Ask it yourself") %><% else %>### Ask it yourself<% endif %>
#
# A tree network shows its reasoning: every phrase has a verdict. Try sentences of your own. Brackets group words, and
# what you leave ungrouped leans to the right, so `a b c` is read as `(a (b c))`. Can you change the verdict by moving
# only the brackets?

# %% tags=["settings"]
MY_SENTENCE = "(((the plot) (is dull)) but) ((the cast) (is wonderful))"

# %%
if trained:
    my_tree = from_brackets(MY_SENTENCE)
    show_verdicts(my_tree, trained.logits(flatten_all([my_tree], vocabulary)), "Your sentence")
    print(
        "Unknown words:", [word for word in my_tree.words if word not in vocabulary.ids] or "none"
    )

# %% [markdown]
# ### Negation
#
# *Not* is the hardest test of composition. Here is what your network makes of eight words, alone and after *not*.


# %%
def show_negation(learner: Learner, vocabulary: Vocabulary, title: str) -> None:
    words = ("good", "funny", "great", "interesting", "bad", "dull", "boring", "terrible")
    verdicts = {}
    for name, before in (("the word alone", ""), ("after 'not'", "not ")):
        trees = flatten_all([from_brackets(before + word) for word in words], vocabulary)
        percents = 100 * chance_of_positive(root_logits(learner, trees))
        verdicts[name] = dict(zip(words, percents, strict=True))
    alone, negated = verdicts.values()
    plots.show(
        tree_plots.draw_bars(verdicts, title, "probability of positive (%)"),
        "Percent positive: "
        + "; ".join(f"{word} {alone[word]:.0f}, not {word} {negated[word]:.0f}" for word in words),
    )


if trained:
    show_negation(trained, vocabulary, "What 'not' does")

# %% [markdown] tags=["lab"]
# ### <%= question("what_grouping_does", "What has it learned?", "four to six sentences") %>
#
# Describe what *not* does to the positive words in your chart, and to the negative ones. Then find one sentence whose
# verdict changes clearly when you move only its brackets: give both groupings with their verdicts, and say which phrase
# made the difference. What would `AverageWord`, from the worked example, say about the two, and why?

# %% [markdown] tags=["lab"] nbgrader={"grade": true, "grade_id": "what_grouping_does", "locked": false, "points": 10, "schema_version": 3, "solution": true}
# **Model answer.** *Not* pulls the positive words far towards negative, but the negative words mostly stay negative: it
# darkens more than it reverses. Any pair of groupings will do. A good place to look is what *not* is joined to: with
# only one word it weakens that word, and with a whole positive phrase it pulls the sentence down. `AverageWord` gives
# both the same verdict, because they have the same words, and a mean depends on neither order nor grouping.
#
# Rubric:
# - 3 points: A description that fits their chart, for both kinds of word.
#   For the student: What your chart shows.
# - 2 points: Two groupings of the same words, with their verdicts.
#   For the student: Your example.
# - 2 points: Points to the phrase at which the two trees part, and to its verdict.
#   For the student: Where the difference arises.
# - 3 points: Says that the average gives both the same verdict, since it ignores order and grouping.
#   For the student: The comparison with a model that has no tree.

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("why_negation_is_hard", "Why is negation hard?", "four to six sentences") %>
#
# Describe what *not* does to the positive words and to the negative words in your chart. Then suppose that `compose`
# had no ReLU. Show that the model could not then rate *not good* below *not bad* and also *very good* above *very bad*.
# So what must a merge be able to do, if it is to negate?

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "why_negation_is_hard", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# **Model answer.** *Not* pulls positive words well towards negative, but negative words mostly stay negative: it
# darkens more than it reverses. Without the ReLU, the logits of a pair (a, x) are f(a) + g(x), with f and g affine. So
# the difference between *a good* and *a bad* is g(good) - g(bad), whatever a is: *not* and *very* must rank the two
# words the same way. To reverse them, one child must change how the other is read. The ReLU allows a little of that, by
# switching units off; a product of the two children does it directly, as in Socher et al.'s tensor network or the gates
# of a Tree-LSTM.
#
# Rubric:
# - 0.5 points: A description that fits their chart, for both kinds of word.
#   For the student: What your chart shows.
# - 2 points: Shows that the children's contributions add, so that the difference between the two words does not depend
#   on the modifier.
#   For the student: The argument about a merge with no ReLU.
# - 0.5 points: Says that one child must change how the other is read: a product, gates, or a deeper merge.
#   For the student: What negation asks of a merge.

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("A Tree-LSTM") %>
#
# In a `TreeNet`, a word at the bottom of a deep tree is rewritten by every merge on its way up. The **Tree-LSTM** (Tai,
# Socher and Manning, 2015) gives each node a **memory** $c$ beside its output $h$, and lets **gates**, numbers between
# 0 and 1, decide what is passed on. Each child has a forget gate of its own, so a merge can keep one half of a sentence
# and drop the other.
#
# $$[i,\, f_l,\, f_r,\, o,\, u] = \text{gates}\big([h_l,\, h_r]\big)$$
#
# $$c = \sigma(i) \odot \tanh(u) + \sigma(f_l) \odot c_l + \sigma(f_r) \odot c_r
# \qquad\qquad h = \sigma(o) \odot \tanh(c)$$
#
# Here $\sigma$ is the sigmoid, $\odot$ multiplies entry by entry, and each of these vectors has $d$ numbers.

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("TreeLSTMCell", "medium", 20) %>
#
# A walk carries one vector for each node, and does not care what is in it. So pack both into one state, $[h, c]$, of
# $2d$ numbers, and every PyTorch walk of this notebook runs a Tree-LSTM unchanged. The module has a single layer,
# `gates`: an `nn.Linear` with a bias, whose output holds the five vectors in the order above. `x.chunk(n, dim)` cuts a
# tensor into `n` equal parts.
#
# <details><summary>It works for a batch, and not for a single state</summary>
#
# A single state has no axis 1. Which number names the last axis in both?
#
# </details>
#
# <details><summary>The matrix has the wrong shape</summary>
#
# The gates read the children's outputs, and not their memories.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "TreeLSTMCell", "locked": false, "schema_version": 3, "solution": true}
class TreeLSTMCell(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        # BEGIN SOLUTION
        self.gates = nn.Linear(2 * d, 5 * d)
        # END SOLUTION

    def forward(
        self, left: Float[torch.Tensor, "*batch 2*d"], right: Float[torch.Tensor, "*batch 2*d"]
    ) -> Float[torch.Tensor, "*batch 2*d"]:
        """The parent's state [h, c], of two such states or of each pair in a batch."""
        # BEGIN SOLUTION
        (h_left, c_left), (h_right, c_right) = left.chunk(2, -1), right.chunk(2, -1)
        # Concept: the five vectors that the layer gives
        scores = self.gates(torch.cat([h_left, h_right], -1))
        i, f_left, f_right, o, u = scores.chunk(5, -1)
        # Concept: what is kept of the children's memories
        kept = f_left.sigmoid() * c_left + f_right.sigmoid() * c_right
        # Concept: the parent's memory
        c = i.sigmoid() * u.tanh() + kept
        return torch.cat([o.sigmoid() * c.tanh(), c], -1)
        # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_TreeLSTMCell", "locked": true, "points": 6, "schema_version": 3, "solution": false}
check("TreeLSTMCell")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_TreeLSTMCell", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("TreeLSTMCell")

# %% [markdown] tags=["full", "pytorch"]
# The rest of the network is provided. Some more things differ from your `TreeNet`:
#
# - It learns **all five ratings**, so neutral phrases teach it too. A phrase counts eight times as much as a single
#   word. Its binary verdict weighs 3 and 4 against 0 and 1.
# - A word's vector is its own row plus the mean of rows for its **spelling**, runs of three to five letters (Bojanowski
#   et al., 2017). So it can guess at a test word that training never saw. The details are in `word_vectors.py`.
# - It is trained with dropout, with your `hide_words` and by Adam, and it predicts with a running average of its
#   weights.
#
# `BagOfWords` is its rival in the next section. Its merge only adds, so neither order nor grouping can matter to it.


# %% tags=["full", "pytorch"]
class TreeLSTM(nn.Module):
    def __init__(self, words: WordVectors, d: int, dropout: float) -> None:
        super().__init__()
        self.words = nn.Sequential(words, nn.Dropout(dropout), nn.Linear(words.width, 2 * d))
        self.compose = TreeLSTMCell(d)
        self.classify = nn.Sequential(nn.Dropout(dropout / 2), nn.Linear(d, 5))
        nn.init.ones_(self.compose.gates.bias[d : 3 * d])  # At first, forget little.

    def embedding(self, word: torch.Tensor) -> torch.Tensor:
        gate, memory = self.words(word).chunk(2, -1)
        return torch.cat([gate.sigmoid() * memory.tanh(), memory], -1)

    def output(self, states: torch.Tensor) -> torch.Tensor:
        return self.classify(states.chunk(2, -1)[0])


class BagOfWords(nn.Module):
    """A state is the sum of a phrase's word vectors, and then their number."""

    def __init__(self, words: WordVectors, d: int, dropout: float) -> None:
        super().__init__()
        self.words, self.compose = nn.Sequential(words, nn.Dropout(dropout)), torch.add
        self.classify = nn.Sequential(nn.Linear(words.width, d), nn.ReLU(), nn.Linear(d, 5))

    def embedding(self, word: torch.Tensor) -> torch.Tensor:
        return F.pad(self.words(word), (0, 1), value=1.0)

    def output(self, states: torch.Tensor) -> torch.Tensor:
        return self.classify(states[:, :-1] / states[:, -1:].sqrt())


# %% [markdown] tags=["full", "pytorch"]
# A `Plan` describes one run, `carry_out` trains it, and `report` tests it. Read the fields of `Plan`, which you will
# change in your own experiment; the rest you can skim.


# %% tags=["full", "pytorch"]
@dataclass(frozen=True)
class Plan:
    model: type[nn.Module] = TreeLSTM
    cut: Callable[[int, np.random.Generator], int] | None = None  # Regroups; see the next section.
    phrase_ratings: bool = True  # If False, only words and whole sentences are rated.
    phrase_weight: float = 8.0  # In the loss, where a single word counts 1.
    spelling: bool = True
    pretrained: str = ""
    word_width: int = 100
    width: int = 64
    dropout: float = 0.3
    hide_rate: float = 0.15
    rate: float = 0.003
    embedding_rate: float = 0.2
    trees: int = 8544
    epochs: int = 4


def leaves_of(tree: Tree) -> list[Tree]:
    return [node for node in post_order(tree) if node.is_leaf]


def as_planned(plan: Plan, trees: Sequence[Tree], vocabulary: Vocabulary) -> list[FlatTree]:
    if plan.cut:
        cut, rng = plan.cut, np.random.default_rng(0)
        trees = [
            replace(regroup(leaves_of(tree), lambda n: cut(n, rng)), label=tree.label)
            for tree in trees
        ]
    flat = flatten_all(trees, vocabulary)
    for tree in [] if plan.phrase_ratings else flat:
        tree.label[np.flatnonzero(~tree.is_leaf)[:-1]] = UNRATED
    return flat


def carry_out(
    plan: Plan, walk: Callable[..., torch.Tensor], seed: int, label: str = ""
) -> tuple[FiveClassLearner, Vocabulary, dict[str, list[float]]]:
    """The learner at its best epoch on the dev set, its vocabulary, and the curves."""
    # Dev and test words get ids too, so that their spelling can be looked up. No rating leaks.
    known = build_vocabulary([tree.words for split in sst.SPLITS for tree in treebank(split)], 1)
    drawn = np.random.default_rng(seed).permutation(len(treebank("train")))[: plan.trees]
    train = as_planned(plan, [treebank("train")[i] for i in drawn], known)
    dev = as_planned(plan, polar(treebank("dev")), known)
    torch.manual_seed(seed)
    words = WordVectors(known.ids, plan.word_width, plan.spelling, plan.pretrained)
    learner = FiveClassLearner(
        plan.model(words, plan.width, plan.dropout),
        Recipe(plan.rate, plan.embedding_rate),
        walk,
        train_step,
        plan.phrase_weight,
    )
    prepare = hiding(hide_words, plan.hide_rate)
    best, history = fit(learner, train, dev, plan.epochs, 64, seed, label, prepare)
    learner.load(best)
    return learner, known, history


def report(plan: Plan, learner: Learner, known: Vocabulary, trees: Sequence[Tree]) -> dict:
    """Root accuracies in percent: binary, on all sentences and on two kinds; and five-class."""
    logits = root_logits(learner, as_planned(plan, trees, known))
    labels = np.array([tree.label for tree in trees])
    right = (chance_of_positive(logits) > 0.5) == (labels > NEUTRAL)
    found = {}
    for kind, signs in KINDS.items():
        has_sign = [not signs or not signs.isdisjoint(tree.words) for tree in trees]
        if (chosen := (labels != NEUTRAL) & has_sign).any():
            found[f"{kind} ({chosen.sum():,})"] = 100 * right[chosen].mean()
    return found | {f"five classes ({len(trees):,})": 100 * np.mean(logits.argmax(1) == labels)}


KINDS = {"all": set(), "negation": {"not", "n't", "no", "never", "nothing"}, "'but'": {"but"}}
# Pretrained vectors give a larger network enough to learn from.
LARGER: dict = {"word_width": 200, "width": 100, "dropout": 0.4, "epochs": 6}

# %% [markdown] tags=["full", "pytorch"]
# The run takes about half a minute, and is not graded. Expect about 86% binary and 48% five-class accuracy on the
# test set.
#
# **Optional: pretrained vectors**, which add one or two points. Set `PRETRAINED` to the path of a GloVe file, or to
# `"bert"` for the table of word pieces that BERT (Devlin et al., 2019) starts from. That downloads 440 MB once, and
# needs `%pip install huggingface_hub safetensors tokenizers`.

# %% tags=["settings", "full", "pytorch"]
PRETRAINED = ""

# %% tags=["full", "pytorch"]
GATED = (*TREES, "train_step", "hide_words", "TreeLSTMCell")
usual = Plan(trees=64, epochs=1, word_width=8, width=8) if QUICK else Plan()
walk = states_height_by_height if passes("node_heights", "batched_states") else stack_states

if ready(*GATED):
    larger = LARGER if PRETRAINED and not QUICK else {}
    lstm_plan = replace(usual, pretrained=PRETRAINED, **larger)
    lstm, all_words, lstm_history = carry_out(lstm_plan, walk, SEED, "The Tree-LSTM")
    show_history(lstm_history, "The Tree-LSTM")
    lstm_scores = report(lstm_plan, lstm, all_words, test_trees)
    for kind, percent in lstm_scores.items():
        print(f"Test sentences, {kind}: {percent:.1f}%")
    show_negation(lstm, all_words, "What 'not' does in the Tree-LSTM")
    my_tree = from_brackets(MY_SENTENCE)
    show_verdicts(my_tree, lstm.logits(flatten_all([my_tree], all_words)), "Your sentence, again")

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("Does the tree matter?") %>
#
# This notebook began with a claim: meaning depends on grouping. But a network might do as well with any grouping, or
# with none. To find out, we take the parser's tree away.

# %% [markdown] tags=["full", "pytorch"]
# ### <%= exercise("regroup", "medium", 15) %>
#
# Build a new tree over the same words, in the same order. A function `cut` decides its shape: for a phrase of $n \ge 2$
# words, `cut(n)` says how many of them go to the left child. `Tree(label, None, left, right)` makes an inner node.
# Nobody has rated these new phrases, so their label is `UNRATED`.
#
# <details><summary>RecursionError</summary>
#
# Which list of leaves needs no cut? And is each of your two parts shorter than the whole?
#
# </details>
#
# <details><summary>With random cuts, words go missing or come twice</summary>
#
# A random `cut` gives another answer each time that it is asked.
#
# </details>


# %% tags=["full", "pytorch"] nbgrader={"grade": false, "grade_id": "regroup", "locked": false, "schema_version": 3, "solution": true}
def regroup(leaves: list[Tree], cut: Callable[[int], int]) -> Tree:
    """The root of a tree over these leaves, which keep their labels. There is at least one."""
    # BEGIN SOLUTION
    if len(leaves) == 1:
        return leaves[0]
    at = cut(len(leaves))
    return Tree(UNRATED, None, regroup(leaves[:at], cut), regroup(leaves[at:], cut))
    # END SOLUTION


# %% tags=["pytorch"] nbgrader={"grade": true, "grade_id": "check_regroup", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("regroup")

# %% tags=["full"] nbgrader={"grade": true, "grade_id": "check_regroup", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("regroup")


# %% tags=["full", "pytorch"]
def balanced(n: int, rng: np.random.Generator) -> int:
    return n // 2


def at_random(n: int, rng: np.random.Generator) -> int:
    return int(rng.integers(1, n))


if ready("post_order", "regroup"):
    review_leaves = leaves_of(review)
    regrouped = regroup(review_leaves, lambda n: n // 2)
    marks = {node: node.label for node in review_leaves}
    plots.show(
        tree_plots.draw_tree(regrouped, "The review as a balanced tree", texts=marks),
        "The review, cut into two halves of three words. Only the words have ratings.",
    )

# %% [markdown] tags=["full", "pytorch"]
# Here are four rivals of the last section's run, with the same settings. *No phrase ratings* means that only the words
# and the whole sentences are rated, as in any regrouped tree.
#
# Guess the order of the five before you run the cell. It takes about two minutes.

# %% tags=["full", "pytorch"]
RIVALS: dict[str, dict] = {
    "bag of words": {"model": BagOfWords},
    "parser's trees, no phrase ratings": {"phrase_ratings": False},
    "balanced trees, no phrase ratings": {"cut": balanced},
    "random trees, no phrase ratings": {"cut": at_random},
}


def tested(plan: Plan, walk: Callable[..., torch.Tensor], seed: int) -> dict:
    learner, known, _ = carry_out(plan, walk, seed)
    return report(plan, learner, known, treebank("test"))


if ready(*GATED, "regroup"):
    scores = {"parser's trees": lstm_scores}
    print("Root accuracy. In brackets is the number of test sentences.")
    print(f"{'':33}", *(f"{kind:>20}" for kind in lstm_scores))
    for name in [*scores, *RIVALS]:
        if name in RIVALS:
            plan = replace(lstm_plan, **RIVALS[name])
            scores[name] = training.remembered(name, tested, plan, walk, SEED)
        print(f"{name:33}", *(f"{percent:19.1f}%" for percent in scores[name].values()))
    plots.show(
        tree_plots.draw_scores(scores, "Does the tree matter?", "root accuracy (%)"),
        "The accuracies printed above, with a panel for each kind of test sentence.",
    )

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("does_the_tree_matter", "Does the tree matter?", "four to six sentences") %>
#
# A friend compares the first row with the last, and concludes that the parser's grouping is worth that whole gap. Which
# comparison would be fair, and what does it show, on all sentences and on those with negation or *but*? Allow for
# chance: an accuracy $p$ on $n$ sentences has a standard error of $\sqrt{p(1-p)/n}$, and a difference of two up to
# $\sqrt{2}$ times that.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "does_the_tree_matter", "locked": false, "points": 2, "schema_version": 3, "solution": true}
# **Model answer.** The last three rows differ in the grouping alone, and the first and third in the phrase ratings
# alone. The standard error is about 0.9 points on all sentences, and over 2 on those with negation or *but*. Without
# phrase ratings the parser's trees score about 83%, within a point or two of balanced and random trees, so this run
# cannot show that the grouping matters, on either kind of sentence. The phrase ratings are worth about 3 points, and
# make up nearly all of the friend's gap. With them, the tree beats the bag of words by 2 points, and by about 4 with
# negation: a hint that structure helps where its parts are taught, though near the limit of what chance allows.
#
# Rubric:
# - 1 point: Sees that the first and last rows also differ in the phrase ratings, and compares the parser's trees
#   without them instead.
#   For the student: Which comparisons are fair.
# - 1 point: Sets the differences, also on negation or *but*, against the standard error, and claims no more than they
#   support.
#   For the student: How much your figures can show.

# %% [markdown] tags=["full", "pytorch"]
# ## <%= section("An experiment of your own") %>
#
# Ask a question of your own, and answer it with a small version of the Tree-LSTM: 1,500 training trees, three seeds,
# some seconds a run. `MY_VARIANTS` gives each variant a name and the fields of `Plan` that it changes, as in
# `{"narrow": {"width": 8}}`. The unchanged plan is run beside them. Some ideas:
#
# - Does spelling matter more when there are few trees? How much word dropout is too much?
# - A chain is a recurrent network. Is it better read from the left, `"cut": lambda n, rng: n - 1`, or from the right?
#   What is the fair variant to compare it with?
# - How many sentences are the phrase ratings worth?
#
# **First** write down what you expect, with a size and a reason. A wrong prediction costs nothing.

# %% tags=["settings", "full", "pytorch"]
MY_PREDICTION = "Without spelling, 2 points lower: few trees leave many words unseen."  # Given: ""
MY_VARIANTS = {"no spelling": {"spelling": False}}  # Given: {}


# %% tags=["full", "pytorch"]
def best_dev_accuracy(plan: Plan, seed: int) -> float:
    return 100 * max(carry_out(plan, walk, seed)[2]["dev"])


if ready(*GATED, "regroup"):
    small = usual if QUICK else replace(usual, trees=1500, epochs=5)
    mine: dict[str, dict] = MY_VARIANTS
    plans = {name: replace(small, **changes) for name, changes in mine.items()}
    if MY_PREDICTION and not plans:
        print("Put at least one variant into MY_VARIANTS, and run both cells again.")
    else:
        variants = {"unchanged": small} | plans
        training.experiment(MY_PREDICTION, "dev accuracy (%)", best_dev_accuracy, variants)

# %% [markdown] tags=["full", "pytorch"]
# ### <%= question("own_experiment", "Your conclusion", "four to six sentences") %>
#
# State your question, your prediction and the result. Is the difference larger than that between seeds? Conclude what
# you can, and name one thing that this experiment cannot tell you.

# %% [markdown] tags=["full", "pytorch"] nbgrader={"grade": true, "grade_id": "own_experiment", "locked": false, "points": 3, "schema_version": 3, "solution": true}
# **Model answer.** Any honest account will do. For instance: does spelling matter when there are few trees? I
# predicted 2 points less without it, since many dev words are then unseen. The mean fell from 78.9% to 78.1%, but the
# seeds of one plan differ by up to 3.7 points, so three of them cannot tell this from no effect. If spelling helps
# here, it probably helps less than I thought. The experiment says nothing of the whole treebank, and the best of five
# epochs flatters both plans.
#
# Rubric:
# - 1 point: A clear question and a reasoned prediction, right or wrong, with variants that test it.
#   For the student: Your question, prediction and design.
# - 1 point: Reports the means, and sets their difference against the spread of the seeds.
#   For the student: The result, and how sure it is.
# - 1 point: A conclusion that the figures support, and a real limit of the experiment.
#   For the student: Your conclusion and its limits.

# %%
summary()
