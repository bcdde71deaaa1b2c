# %% [markdown]
# # Recursive networks: reading a sentence as a tree
#
# *Entertaining enough, but nothing new.* Count the words and that review is kind; read it and it is not. What a
# sentence means depends on how its words are grouped. A **recursive network** follows the grouping: it gives each word
# a vector, then merges neighbouring phrases, always with the same small layer, until one vector stands for the
# sentence.
#
# The model fits on three lines. The hard part is that **every sentence gives the network another shape**, while deep
# learning frameworks like to do the same thing many times. You will build the one model in five ways, prove that they
# agree, race them, and train the winner to tell good reviews from bad.
#
# | Section | You write | Points | Minutes |
# | --- | --- | --- | --- |
# | 1. Trees | A traversal, a vocabulary, a tree as arrays | 12 | 35 |
# | 2. The model | Its four parts, in TensorFlow | 13 | 40 |
# | 3. A new graph for every tree | The recursive walk | 7 | 30 |
# | 4. One graph for all trees | Two loops | 12 | 50 |
# | 5. PyTorch | The module, its walk, loss and training step | 19 | 65 |
# | 6. Embeddings | A frozen, pretrained table | 2 | 10 |
# | 7. A lesson in overfitting | | | 5 |
# | 8. Extra credit | All nodes of equal height at once | +10 | 45 |
# | 9. The race | | | 5 |
# | 10. The full run | Settings, if you like | 15 | 15 |
# | 11. Questions | Four short answers | 20 | 30 |
#
# You need backpropagation and NumPy. Each piece of TensorFlow and PyTorch is shown before you need it.
#
# The model and the data come from Socher et al., *Recursive Deep Models for Semantic Compositionality Over a Sentiment
# Treebank* (EMNLP 2013), and the idea of backpropagating through a tree from Goller and Küchler (1996). The assignment
# follows the ideas of Stanford's CS224d, Deep Learning for Natural Language Processing.

# %%
from coursekit import check, passes, plots, ready, save_weights, start, summary, training

start("tree_nets")

# %%
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
import torch
import torch.nn.functional as F
import tree_plots
from jaxtyping import Float, Int
from torch import nn
from tree_brackets import from_brackets
from tree_learners import (
    Learner,
    Recipe,
    TensorFlowLearner,
    TorchLearner,
    Weights,
    as_tensors,
    count_polar,
    join_trees,
)
from word_vectors import read_vectors

from data_scripts import sst
from data_scripts.sst import NEUTRAL, UNKNOWN, FlatTree, Tree, Vocabulary

# These operations are too small to gain from a GPU or from more threads; section 6 says why.
with suppress(RuntimeError):  # Too late if TensorFlow has already run, which only costs speed.
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
torch.set_num_threads(1)
# We retrace on purpose, and our sparse gradients are tiny.
tf.get_logger().setLevel("ERROR")
warnings.filterwarnings("ignore", "Converting sparse IndexedSlices")

# %% [markdown]
# The settings are those of the full run in section 10. They earn its full mark as they stand. Every figure that the
# text tells you to expect is for `QUICK = False`.

# %% tags=["settings"]
# True shortens every run, to see that all cells work. Its weights will not earn the full mark.
QUICK = False
SEED = 0
DIMENSIONS = 50  # At most 300.
MIN_COUNT = 1  # Rarer words become UNKNOWN.
EPOCHS = 3
BATCH_SIZE = 128
RATE = 0.02
EMBEDDING_RATE = 0.1  # Higher, since most words are seen only a few times.
DECAY = 0.6  # Each epoch multiplies both rates by this.
L2 = 0.01
VECTOR_FILE = ""  # Optional: the path of a GloVe or word2vec text file (section 6).

# %% [markdown]
# ## 1. Trees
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
train_trees, dev_trees, test_trees = (sst.load(split) for split in ("train", "dev", "test"))
print(sst.CREDIT)
print(f"{len(train_trees):,} training, {len(dev_trees):,} dev and {len(test_trees):,} test trees")
if QUICK:
    train_trees, dev_trees = (
        train_trees[:: len(train_trees) // 1000],
        dev_trees[:: len(dev_trees) // 60],
    )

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
# ### Children first: `post_order`
#
# **3 points · easy · 5 minutes**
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


# %% nbgrader={"grade": true, "grade_id": "check_post_order", "locked": true, "points": 3, "schema_version": 3, "solution": false}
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
# ### A vocabulary: `build_vocabulary`
#
# **4 points · easy · 10 minutes**
#
# The network looks words up by number. New reviews will hold words that training never saw, so one entry, `UNKNOWN`,
# stands for all of them. A threshold, `min_count`, can hand it the rarest training words too: its vector then gets
# trained, but those words lose their own.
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


# %% nbgrader={"grade": true, "grade_id": "check_build_vocabulary", "locked": true, "points": 4, "schema_version": 3, "solution": false}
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
# ### A tree as arrays: `flatten`
#
# **5 points · medium · 20 minutes**
#
# A compiled graph cannot follow Python's pointers, but it can index arrays. So we number the nodes in post-order and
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


# %% nbgrader={"grade": true, "grade_id": "check_flatten", "locked": true, "points": 5, "schema_version": 3, "solution": false}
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
# ## 2. The model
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
# **A worked example.** TensorFlow's operations resemble NumPy's, and a `GradientTape` records them for
# backpropagation. In a signature, `Float[tf.Tensor, "node d"]` documents a float tensor and names its two axes.


# %%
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

# %% [markdown]
# Two rules hold for all TensorFlow answers. **Read sizes from the arguments**, since the checks use other sizes than
# the notebook. And **use only TensorFlow operations on tensors**: no `.numpy()`, `len`, `if` or `for`. Section 4 puts
# these very functions in a graph, where a tensor has no value yet and the number of nodes is unknown.

# %% [markdown]
# ### Look up the words: `embed`
#
# **3 points · medium · 10 minutes**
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


# %% nbgrader={"grade": false, "grade_id": "embed", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_embed", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("embed")


# %%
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
toy_variables = {name: tf.Variable(array) for name, array in toy_weights.items()}

if ready(*TREES, "embed"):
    toy_vectors = embed(toy_variables["embeddings"], tf.constant(toy.word, tf.int32))
    plots.show(
        tree_plots.draw_rows(toy_vectors, phrases, "After the lookup: only the words have vectors"),
        "One row per node. The six words have coloured rows; the five phrases are blank.",
    )

# %% [markdown]
# ### Merge two phrases: `compose`
#
# **3 points · easy · 5 minutes**
#
# $$\text{parent} = \operatorname{relu}\big([\text{left},\, \text{right}]\; W_1 + b_1\big)$$
#
# The brackets put the two states side by side, left first. So the top half of $W_1$ reads the left child and the bottom
# half the right, which lets *man bites* differ from *bites man*. `@` multiplies matrices, and `tf.nn.relu` is the ReLU.
#
# <details><summary>Matrix size-incompatible</summary>
#
# After joining, each row must have 2d numbers, and there must still be `batch` rows.
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "compose", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_compose", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("compose")

# %%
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

# %% [markdown]
# ### From states to verdicts: `project`
#
# **2 points · easy · 5 minutes**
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


# %% nbgrader={"grade": false, "grade_id": "project", "locked": false, "schema_version": 3, "solution": true}
def project(
    states: Float[tf.Tensor, "node d"], U: Float[tf.Tensor, "d 2"], bs: Float[tf.Tensor, "2"]
) -> Float[tf.Tensor, "node 2"]:
    """The logits of negative and positive, for every node."""
    # BEGIN SOLUTION
    return states @ U + bs
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_project", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("project")

# %% [markdown]
# ### The loss: `tree_loss`
#
# **5 points · medium · 20 minutes**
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


# %% nbgrader={"grade": false, "grade_id": "tree_loss", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_tree_loss", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("tree_loss")

# %% [markdown]
# Here are your last two functions on a single node whose state slides from negative to positive. An undecided node
# costs $\ln 2 = 0.69$, and a neutral one nothing.

# %%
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

# %% [markdown]
# ## 3. A new graph for every tree
#
# What remains is to fill in the inner nodes' states: a **walk**. You will write three walks in TensorFlow, all with the
# same arguments:
#
# | Argument | Is |
# | --- | --- |
# | `tree` | A `FlatTree`. The root is its last node |
# | `vectors` | `[node, d]`, from `embed`. The state of leaf `i` is `vectors[i]`; the other rows mean nothing |
# | `merge(left, right)` | A function from two states of shape `[d]` to their parent's, of shape `[d]` |
#
# A walk does not know what `merge` computes. The checks pass another one than yours, so call the one that you are
# given.

# %%
Merge = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

# %% [markdown]
# ### The recursive walk: `recursive_states`
#
# **5 points · medium · 15 minutes**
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


# %% nbgrader={"grade": false, "grade_id": "recursive_states", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_recursive_states", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("recursive_states")

# %% [markdown]
# ### Put it together: `review_logits`
#
# **2 points · medium · 15 minutes**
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


# %% nbgrader={"grade": false, "grade_id": "review_logits", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_review_logits", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("review_logits")

# %% [markdown]
# The whole network runs. Its weights are random, so its verdicts are too.
#
# Before you trust a gradient, compare it with a finite difference. $W_1$ is used five times in this tree, and its
# gradient is the sum of all five uses: that is **backpropagation through structure**, and the tape does it unasked. The
# two numbers should agree to about three digits.

# %%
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


def show_verdicts(tree: Tree, logits: np.ndarray, title: str) -> None:
    chances = tf.nn.softmax(logits).numpy()[:, 1]
    plots.show(
        tree_plots.draw_tree(
            tree, title, positive=dict(zip(post_order(tree), chances, strict=True))
        ),
        f"The tree of '{' '.join(tree.words)}', coloured by verdict. "
        f"The root is {chances[-1]:.0%} positive.",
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

# %% [markdown]
# ### Graphs pile up
#
# So far TensorFlow ran **eagerly**: each operation at once, at the price of a trip through Python. `tf.function`
# removes that price. It **traces** a function, which means running it once with placeholder tensors and recording the
# operations as a graph, and from then on it runs the graph.
#
# But Python's `if` and recursion happen during tracing and leave no mark in the graph. The graph of your walk fits one
# tree only. Each new tree needs a new trace, and `tf.function` keeps them all, in case a tree comes back. In
# TensorFlow 1, where graphs were all there was, tree networks were trained like this, and grew until memory ran out.
#
# The classic remedy is blunt: every so many trees, **save a checkpoint, drop the graphs, and restore the weights**. We
# train twice on the same trees, without it and with it.


# %%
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


if ready(*TENSORFLOW, "recursive_states"):
    short_trees = [tree for tree in train_set if 7 <= len(tree.label) <= 21][: 4 if QUICK else 12]
    piles = {}
    for name, period in (("graphs kept", len(short_trees)), ("dropped every 3 trees", 3)):
        few_weights = initial_weights(len(vocabulary.ids), 8, SEED)
        piles[name], last_loss, seconds = training.remembered(
            name, train_with_graph_per_tree, few_weights, short_trees, period
        )
        print(f"{name}: last loss {last_loss:.6f}, {seconds / len(short_trees):.2f} seconds a tree")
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

# %% [markdown]
# The two losses are equal, so the restarts lost nothing, and memory is bounded. But look at the time for each tree: we
# still pay for a trace on every one, and use it once.
#
# ## 4. One graph for all trees
#
# The cure is to move the control flow **into** the graph. The tree becomes data, five tensors of unknown length, and
# because children come before parents, recursion becomes a plain loop from node 0 to the root. This **static graph** is
# traced once.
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


# %%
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

# %% [markdown]
# Two options deserve a word.
#
# - **`clear_after_read`** frees an entry once it has been read, and it is on by default. The last line shows the trap:
#   in an eager loop, every entry that was read comes out of `stack` as zero, with no error. In a tree that is every
#   node but the root. A traced loop ignores the option, so the bug appears just when you turn tracing off to debug.
#   Pass `False`.
# - **`parallel_iterations`** (10 by default) lets a traced loop start on later iterations while earlier ones still run.
#   An operation always waits for its inputs, so no parent is computed before its children: the option trades memory for
#   speed, and does not change the result.

# %% [markdown]
# ### The walk as a loop: `array_states`
#
# **7 points · hard · 30 minutes**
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


# %% nbgrader={"grade": false, "grade_id": "array_states", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_array_states", "locked": true, "points": 7, "schema_version": 3, "solution": false}
check("array_states")

# %% [markdown]
# ### A tensor that grows
#
# Could a plain tensor hold the states, and gain a row in each iteration? The body is traced once, so TensorFlow must
# know a shape that fits every iteration, and it assumes the shape that a variable enters with. Here is the error, and
# its cure: a **shape invariant** for each loop variable, with `None` for an axis that may change.


# %%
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

# %% [markdown]
# ### The loop without a TensorArray: `concat_states`
#
# **5 points · hard · 20 minutes**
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


# %% nbgrader={"grade": false, "grade_id": "concat_states", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_concat_states", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("concat_states")

# %% [markdown]
# How large is each graph? The recursive walk's grows with the sentence. A loop's is the same for all sentences.


# %%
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
    lengths = np.array([2, 10, 20])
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
# ## 5. PyTorch
#
# PyTorch records its graph afresh in every forward pass, as eager TensorFlow does, but at little cost. Here recursion
# is the usual way to write a tree network.
#
# **A worked example.** A module makes its layers in `__init__`, which registers their weights. `nn.Linear(n, m)`
# computes `x @ weight.T + bias` on the last axis of `x`, so **its `weight` has shape `[m, n]`**. `nn.Embedding(rows,
# d)` is a table, called with a tensor of ids.


# %%
class BagOfWords(nn.Module):
    """A model that ignores the tree, and averages the words."""

    def __init__(self, rows: int, d: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, d)
        self.classify = nn.Linear(d, 2, bias=False)

    def forward(self, word: Int[torch.Tensor, "token"]) -> Float[torch.Tensor, "2"]:
        return self.classify(self.table(word).mean(dim=0))


torch.manual_seed(SEED)
bag = BagOfWords(rows=7, d=3)
print({name: tuple(parameter.shape) for name, parameter in bag.named_parameters()})
for repeat in (1, 2):
    # Adds to each parameter's `.grad`, and never replaces it.
    bag(torch.tensor([1, 4])).sum().backward()
    print(f"gradient after {repeat} backward passes:", bag.get_parameter("classify.weight").grad)
with torch.no_grad():  # A weight may be overwritten only while nothing is being recorded.
    bag.table.weight.copy_(torch.from_numpy(np.ones((7, 3), np.float32)))

# %% [markdown]
# ### The module: `TreeNet`
#
# **5 points · medium · 15 minutes**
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


# %% nbgrader={"grade": true, "grade_id": "check_TreeNet", "locked": true, "points": 5, "schema_version": 3, "solution": false}
check("TreeNet")

# %% [markdown]
# ### The recursive walk again: `torch_states`
#
# **3 points · easy · 10 minutes**
#
# This is section 3's walk in another dialect, but it looks up its own words. Use only `model.embedding` and
# `model.compose`: the check passes a stand-in that has nothing else. `torch.stack` is the twin of `tf.stack`.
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


# %% nbgrader={"grade": true, "grade_id": "check_torch_states", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("torch_states")

# %% [markdown]
# ### The loss, as a mean: `sentiment_loss`
#
# **4 points · medium · 10 minutes**
#
# The classes are those of `tree_loss`, but by PyTorch's custom we take the **mean** over the nodes that count, so that
# the gradient's size does not depend on the batch's. The L2 penalty is left to the optimizer, which calls it
# `weight_decay`. `F.cross_entropy(logits, classes)` takes raw logits and classes of type `long`; its `reduction` is
# `"mean"`, `"sum"` or `"none"`.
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


# %% nbgrader={"grade": true, "grade_id": "check_sentiment_loss", "locked": true, "points": 4, "schema_version": 3, "solution": false}
check("sentiment_loss")

# %% [markdown]
# ### One step of training: `train_step`
#
# **4 points · medium · 15 minutes**
#
# On its way down a deep tree, the gradient is multiplied by the same matrices again and again, and now and then it
# explodes. **Clipping** (Pascanu et al., 2013) treats the gradients of all parameters as one vector $g$, and shortens
# it without turning it:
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


# %% nbgrader={"grade": true, "grade_id": "check_train_step", "locked": true, "points": 4, "schema_version": 3, "solution": false}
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
    tiny_trees = [tree for tree in polar(train_trees) if len(tree.words) <= 10][::40][:8]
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

# %% [markdown]
# ### Carry the weights across: `port_weights`
#
# **3 points · medium · 15 minutes**
#
# You have claimed that both frameworks compute one model. Prove it: load TensorFlow's weights into your `TreeNet`, so
# that `model.compose` equals `compose` and `model.output` equals `project`. Write $[h_\text{left}, h_\text{right}]\,
# W_1$ as a sum of two products, and compare each with what `nn.Linear` computes.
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


# %% nbgrader={"grade": false, "grade_id": "port_weights", "locked": false, "schema_version": 3, "solution": true}
def port_weights(weights: Weights, vocabulary: Vocabulary) -> TreeNet:
    """A new, trainable TreeNet with these weights: NumPy arrays named and shaped as in section 2's
    table.
    """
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


# %% nbgrader={"grade": true, "grade_id": "check_port_weights", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("port_weights")

# %% [markdown]
# ### Four versions, one model
#
# From here on a provided **learner** wraps each version of your code: `learn(batch)` takes a step, `logits(batch)`
# predicts, and `weights()` gives the weights in section 2's layout. The details are in `tree_learners.py`.

# %%
NEEDS = {
    "graph per tree": (*TENSORFLOW, "recursive_states"),
    "eager TensorFlow": (*TENSORFLOW, "recursive_states"),
    "static, TensorArray": (*TENSORFLOW, "array_states"),
    "static, concat": (*TENSORFLOW, "concat_states"),
    "recursive PyTorch": (*PYTORCH, "port_weights", "torch_states"),
    "batched PyTorch": (*PYTORCH, "port_weights", "node_heights", "batched_states"),  # Section 8.
}


def states_tree_by_tree(model: TreeNet, batch: Sequence[FlatTree]) -> torch.Tensor:
    return torch.cat([torch_states(model, tree) for tree in batch])


def states_height_by_height(model: TreeNet, batch: Sequence[FlatTree]) -> torch.Tensor:
    forest = join_trees(batch)
    return batched_states(model, forest, node_heights(forest))


def tensorflow_learner(version: str, weights: Weights, recipe: Recipe) -> TensorFlowLearner:
    mode, walk = {
        "graph per tree": ("graph per tree", recursive_states),
        "eager TensorFlow": ("eager", recursive_states),
        "static, TensorArray": ("static", array_states),
        "static, concat": ("static", concat_states),
    }[version]
    return TensorFlowLearner(weights, recipe, mode, walk, review_logits, tree_loss)


def torch_learner(
    version: str, weights: Weights, recipe: Recipe, vocabulary: Vocabulary
) -> TorchLearner:
    states = states_height_by_height if version == "batched PyTorch" else states_tree_by_tree
    return TorchLearner(
        weights, recipe, vocabulary, states, port_weights, sentiment_loss, train_step
    )


def make_learner(version: str, weights: Weights, recipe: Recipe, vocabulary: Vocabulary) -> Learner:
    if version.endswith("PyTorch"):
        return torch_learner(version, weights, recipe, vocabulary)
    return tensorflow_learner(version, weights, recipe)


# %% [markdown]
# We give all four the same weights and the same review, and compare the logits and the gradient of every weight with
# the first version's. Expect differences below 0.00001: rounding, and nothing else.

# %%
if ready(
    *TENSORFLOW, "recursive_states", "array_states", "concat_states", *NEEDS["recursive PyTorch"]
):
    found, no_penalty = {}, Recipe(RATE, RATE, l2=0)
    for version in ("eager TensorFlow", "static, TensorArray", "static, concat"):
        in_tensorflow = tensorflow_learner(version, toy_weights, no_penalty)
        in_tensorflow.backward(toy)
        found[version] = {"logits": in_tensorflow.logits([toy]), **in_tensorflow.sums}
    in_torch = torch_learner("recursive PyTorch", toy_weights, no_penalty, toy_vocabulary)
    # From a mean back to a sum.
    (loss_on_tree(in_torch.model, toy) * count_polar([toy])).backward()
    torch_gradients = in_torch.unport([parameter.grad for parameter in in_torch.model.parameters()])
    found["recursive PyTorch"] = {"logits": in_torch.logits([toy]), **torch_gradients}

    baseline = found["eager TensorFlow"]
    print(f"{'largest difference in':22}", *(f"{name:>11}" for name in baseline))
    for version, arrays in found.items():
        gaps = [
            np.abs(np.asarray(arrays[name]) - np.asarray(baseline[name])).max() for name in baseline
        ]
        print(f"{version:22}", *(f"{gap:11.1e}" for gap in gaps), "✓" if max(gaps) < 1e-5 else "✗")

# %% [markdown]
# ## 6. Embeddings
#
# Nearly all of this model's weights are in the table $E$: 829,000 of 834,000. There are two ways to fill it.
#
# - **Learn it** with the rest, as we do by default. The vectors come to encode just what the task needs, but a word
#   seen once gets one lesson.
# - **Take it pretrained and freeze it.** word2vec (Mikolov et al., 2013) and GloVe (Pennington et al., 2014) learn
#   vectors from billions of unlabelled tokens, so that words used alike lie close together. Little is left to overfit.
#   But *good* and *bad* are used alike too, and a frozen table cannot pull them apart.
#
# **Why lookups are often kept on the CPU.** A lookup copies a few rows and does no arithmetic, so a GPU has nothing to
# speed up, and its gradient touches only those rows. Yet a table of two million words by 300 takes 2.4 GB, and the
# optimizer's state as much again or more. So a large table often stays in main memory, and only the rows in use travel.
# Our merges are small as well: each takes less time than handing it to a GPU, which is why this notebook stays on the
# CPU.

# %% [markdown]
# ### A frozen table: `frozen_embedding`
#
# **2 points · easy · 10 minutes**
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


# %% nbgrader={"grade": false, "grade_id": "frozen_embedding", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_frozen_embedding", "locked": true, "points": 2, "schema_version": 3, "solution": false}
check("frozen_embedding")

# %% [markdown]
# Here it is on a made-up file of three lines. To use real vectors in the full run, which is optional, download for
# instance `glove.6B.50d.txt` from <https://nlp.stanford.edu/projects/glove/> and put its path in `VECTOR_FILE`.

# %%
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

# %% [markdown]
# ## 7. A lesson in overfitting
#
# The loop below serves every run from now on. It measures **root accuracy**, the share of non-neutral sentences whose
# root gets the right class, and keeps the weights of the epoch that did best on the dev set. The learners use Adagrad
# (Duchi et al., 2011), which gives each weight its own rate: large for a rare word's vector, small for the much-used
# $W_1$. `training.steps` saves a run as it goes, so you can interrupt it, or restart the kernel, and go on.


# %%
def root_accuracy(learner: Learner, trees: Sequence[FlatTree]) -> float:
    roots = np.cumsum([len(tree.label) for tree in trees]) - 1
    return float(
        np.mean(
            learner.logits(trees)[roots].argmax(axis=1)
            == [tree.label[-1] > NEUTRAL for tree in trees]
        )
    )


def fit(
    learner: Learner,
    train: Sequence[FlatTree],
    dev: Sequence[FlatTree],
    epochs: int,
    batch_size: int,
    seed: int,
) -> tuple[Weights, dict[str, list[float]]]:
    """The weights of the best epoch, and the learning curves."""
    rng = np.random.default_rng(seed)
    sample = [train[i] for i in rng.permutation(len(train)) if train[i].label[-1] != NEUTRAL][
        : len(dev) // 2
    ]
    orders = [rng.permutation(len(train)) for _ in range(epochs)]
    starts = range(0, len(train), batch_size)
    history: dict[str, list[float]] = {"loss": [], "training": [], "dev": []}
    losses: list[float] = []
    best: Weights = {}
    state, label = [*learner.state(), history, losses, best], f"{len(train):,} trees"
    with training.interruptible():
        for step in training.steps(label, epochs * len(starts), state, (fit, locals())):
            epoch, at = step // len(starts), starts[step % len(starts)]
            losses.append(
                learner.learn([train[i] for i in orders[epoch][at : at + batch_size]], epoch)
            )
            if at == starts[-1]:
                unseen = root_accuracy(learner, dev)
                if unseen > max(history["dev"], default=-1):
                    best |= learner.weights()
                history["loss"].append(float(np.mean(losses[-len(starts) :])))
                history["training"].append(root_accuracy(learner, sample))
                history["dev"].append(unseen)
    for epoch, (loss, seen, unseen) in enumerate(zip(*history.values(), strict=True), 1):
        print(
            f"epoch {epoch}: loss {loss:.3f}, "
            f"root accuracy {seen:.1%} in training, {unseen:.1%} on dev"
        )
    return best or learner.weights(), history


# %% [markdown]
# When a graph per tree was the only way, a whole treebank was out of a student's reach. The classic setting was 800
# trees, 100 dimensions and an L2 of 0.02. We run it on your static graph.
#
# We draw the 800 **at random**, because the file is not shuffled: its first 800 non-neutral sentences are 94% positive,
# and a model trained on them would learn to say yes. Guessing scores 50%. Before you run the cell, predict both
# accuracies.

# %%
if ready(*NEEDS["static, TensorArray"]):
    candidates = polar(train_trees)
    drawn = np.random.default_rng(SEED).permutation(len(candidates))[: 48 if QUICK else 800]
    small_trees = [candidates[i] for i in drawn]
    for name, trees in (("first", candidates[: len(drawn)]), ("drawn", small_trees)):
        print(
            f"The {name} {len(trees)} sentences are "
            f"{np.mean([tree.label > NEUTRAL for tree in trees]):.0%} positive"
        )
    small_vocabulary = build_vocabulary([tree.words for tree in small_trees], 1)
    small_set, small_dev = (
        flatten_all(trees, small_vocabulary) for trees in (small_trees, polar(dev_trees))
    )
    small_weights = initial_weights(len(small_vocabulary.ids), 100, SEED)
    print(
        f"{sum(array.size for array in small_weights.values()):,} weights, "
        f"{count_polar(small_set):,} rated phrases"
    )
    dev_words = np.concatenate([tree.word[tree.is_leaf] for tree in small_dev])
    print(f"{np.mean(dev_words == 0):.0%} of the dev tokens are unknown")

    small_learner = tensorflow_learner(
        "static, TensorArray", small_weights, Recipe(0.05, 0.05, l2=0.02)
    )
    _, small_history = fit(
        small_learner, small_set, small_dev, epochs=2 if QUICK else 5, batch_size=16, seed=SEED
    )
    plots.show(
        tree_plots.draw_history(small_history, f"{len(small_set)} trees, 100 dimensions"),
        "The loss falls and training accuracy climbs towards 100%, "
        "while dev accuracy stays far below it.",
    )

# %% [markdown]
# Expect over 95% on the training sentences and about 70% on the dev set. The model has learned its examples, and
# much less about reviews. The best cure is more data, and for that we want more speed.
#
# ## 8. Extra credit: all nodes of equal height at once
#
# *You can skip to section 9: nothing else needs this.*
#
# Every version so far multiplies one vector at a time, and spends far longer on starting each operation than on its
# arithmetic. Ordinary minibatches do not help, because no two trees have the same shape. But call a leaf's **height**
# 0, and any other node's one more than its taller child's. Nodes of equal height never depend on each other, in one
# tree or in many. So one call can merge all nodes of height 1 in a minibatch, the next all of height 2, and so on. This
# is the idea of *dynamic batching* (Looks et al., *Deep Learning with Dynamic Computation Graphs*, 2017).
#
# The provided `join_trees` lays a minibatch's arrays end to end as one **forest**: a `FlatTree` with several roots,
# whose `left` and `right` are positions in the joined arrays. Children still come before their parents.

# %% [markdown]
# ### Heights: `node_heights`
#
# **3 points of extra credit · easy · 10 minutes**
#
# The heights are the schedule: they say in which round each node can be computed.
#
# <details><summary>Right for one tree, wrong for a forest</summary>
#
# Recursion from the last node reaches only the last tree. Do you need recursion, given the order of the nodes?
#
# </details>


# %% nbgrader={"grade": false, "grade_id": "node_heights", "locked": false, "schema_version": 3, "solution": true}
def node_heights(forest: FlatTree) -> Int[np.ndarray, "node"]:
    """The height of every node, as a NumPy array of integers."""
    # BEGIN SOLUTION
    heights: list[int] = []
    for left, right in zip(forest.left.tolist(), forest.right.tolist(), strict=True):
        heights.append(0 if left < 0 else 1 + max(heights[left], heights[right]))
    return np.array(heights)
    # END SOLUTION


# %% nbgrader={"grade": true, "grade_id": "check_node_heights", "locked": true, "points": 3, "schema_version": 3, "solution": false}
check("node_heights")

# %%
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

# %% [markdown]
# ### The batched walk: `batched_states`
#
# **7 points of extra credit · hard · 35 minutes**
#
# Keep all states in one `[node, d]` tensor. Fill in the leaves, then go up height by height: pick out the children's
# rows, compose them, and put the results in place. Unlike TensorFlow, PyTorch can differentiate through `states[rows] =
# values`. `np.flatnonzero(condition)` gives the positions where a condition holds. The check counts your calls of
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


# %% nbgrader={"grade": false, "grade_id": "batched_states", "locked": false, "schema_version": 3, "solution": true}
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


# %% nbgrader={"grade": true, "grade_id": "check_batched_states", "locked": true, "points": 7, "schema_version": 3, "solution": false}
check("batched_states")

# %% [markdown]
# ## 9. The race
#
# Every version that passes its checks now takes the same training step on the same 128 trees, and then predicts them. A
# warm-up comes first, so that a static graph's one trace is not counted. The two slowest versions work tree by tree
# anyway, so they get only the first few. Write down the order that you expect.


# %%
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
    weights = initial_weights(len(vocabulary.ids), DIMENSIONS, SEED)
    for version in training.progress(versions, "racing"):
        runner = make_learner(version, weights, Recipe(0.02, 0.1, 0.01), vocabulary)
        share = batch[: len(batch) // {"graph per tree": 16, "eager TensorFlow": 4}.get(version, 1)]
        for name, work in (("training", runner.learn), ("inference", runner.logits)):
            speeds[name][version] = trees_per_second(work, share, 0 if QUICK else 1)
    return speeds


finished = [version for version, needs in NEEDS.items() if passes(*needs)]
speeds: dict[str, dict[str, float]] = {"training": {}, "inference": {}}
if unfinished := [version for version in NEEDS if version not in finished]:
    print("Not in the race until their cells are run and their checks pass:", "; ".join(unfinished))
if finished:
    race_batch = [
        train_set[i]
        for i in np.random.default_rng(0).permutation(len(train_set))[: 16 if QUICK else 128]
    ]
    speeds = training.remembered("The race", race, finished, race_batch, vocabulary)
    plots.show(
        tree_plots.draw_bars(speeds, "The race", "trees per second (logarithmic)", log=True),
        "Trees per second in training: "
        + "; ".join(f"{name} {rate:.1f}" for name, rate in speeds["training"].items()),
    )

# %% [markdown]
# Your figures depend on your machine, and the ratios less so. Expect a static graph to train dozens of times as fast as
# a graph per tree, and batching to gain another twenty times or more on recursive PyTorch.
#
# ## 10. The full run
#
# **15 points · 15 minutes**
#
# The winner now trains on all 8,544 trees. All versions take the same steps, so the choice changes the wait and not the
# result: expect one to three minutes with a static graph or recursive PyTorch, and some seconds with batching. Dev
# accuracy should reach 85-87%.
#
# Your saved weights are marked on root accuracy over the 1,821 non-neutral test sentences: **all 15 points at 82%**,
# none at 65%, and in proportion between. Socher et al. report 82.4% for this kind of model. Tune the settings if you
# like, but by the dev set. The test set is public, and a score that you have tuned on no longer says how a model does
# on new reviews. After changing a setting, run the notebook again from the settings cell. A worse run never replaces
# better weights.


# %%
def starting_point(vocabulary: Vocabulary, vector_file: str, seed: int) -> tuple[Weights, Recipe]:
    if not vector_file:
        return initial_weights(len(vocabulary.ids), DIMENSIONS, seed), Recipe(
            RATE, EMBEDDING_RATE, L2, DECAY
        )
    vectors = read_vectors(vector_file, vocabulary.ids)
    print(f"The file has {len(vectors):,} of the {len(vocabulary.ids):,} words.")
    weights = initial_weights(len(vocabulary.ids), len(next(iter(vectors.values()))), seed)
    weights["embeddings"] = (
        frozen_embedding(vocabulary, vectors, weights["embeddings"]).weight.detach().numpy()
    )
    return weights, Recipe(RATE, embedding_rate=0, l2=L2, decay=DECAY)


def dev_figure(weights: Weights, passes: Callable[..., bool]) -> float | None:
    """How saved weights are judged, by the fastest of your versions that passes its checks."""
    vocabulary = Vocabulary({word: at for at, word in enumerate(weights["words"].tolist())}, 0)
    arrays = {name: array.astype(np.float32) for name, array in weights.items() if name != "words"}
    for version in reversed(NEEDS):
        if passes(*NEEDS[version]):
            learner = make_learner(version, arrays, Recipe(0, 0, 0), vocabulary)
            return root_accuracy(learner, flatten_all(polar(sst.load("dev")), vocabulary))
    return None


trained = None
if not speeds["training"]:
    print(
        "This cell waits for the race. Finish one version of the model, then run section 9 again."
    )
elif not VECTOR_FILE or ready("frozen_embedding"):
    winner = max(speeds["training"], key=speeds["training"].__getitem__)
    epochs = 2 if QUICK else EPOCHS
    seconds = epochs * len(train_set) / speeds["training"][winner]
    print(f"The fastest is '{winner}'. A whole run takes it about {seconds:.0f} seconds.")
    first_weights, recipe = starting_point(vocabulary, VECTOR_FILE, SEED)
    full_learner = make_learner(winner, first_weights, recipe, vocabulary)
    best_weights, history = fit(
        full_learner, train_set, dev_set, epochs, 32 if QUICK else BATCH_SIZE, SEED
    )
    save_weights(
        {"words": np.array(sorted(vocabulary.ids, key=vocabulary.ids.__getitem__)), **best_weights}
    )
    if history["dev"]:
        plots.show(
            tree_plots.draw_history(history, f"{len(train_set):,} trees"),
            "The loss and the root accuracies of the full run. "
            "Dev accuracy levels off after a few epochs.",
        )
    trained = make_learner(winner, best_weights, recipe, vocabulary)
    test_set = flatten_all(polar(test_trees), vocabulary)[:: 10 if QUICK else 1]
    print(
        f"Test accuracy {'of the best epoch' if history['dev'] else 'so far'}: "
        f"{root_accuracy(trained, test_set):.1%} on {len(test_set):,} sentences"
    )

# %% nbgrader={"grade": true, "grade_id": "check_trained_result", "locked": true, "points": 15, "schema_version": 3, "solution": false}
check("trained_result")

# %% [markdown]
# ### Ask it yourself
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
# *Not* is the hardest test of composition. It has to push *good* down and *bad* up, so it cannot just add a fixed
# amount of gloom. Does your model reverse a word, or only darken it?


# %%
def percent_positive(learner: Learner, phrase: str, vocabulary: Vocabulary) -> float:
    logits = learner.logits(flatten_all([from_brackets(phrase)], vocabulary))
    return 100 * float(tf.nn.softmax(logits[-1])[1])


if trained:
    adjectives = ("good", "funny", "great", "interesting", "bad", "dull", "boring", "terrible")
    verdicts = {
        pattern: {
            word: percent_positive(trained, pattern.replace("...", word), vocabulary)
            for word in adjectives
        }
        for pattern in ("...", "not ...")
    }
    plots.show(
        tree_plots.draw_bars(
            {"the word alone": verdicts["..."], "after 'not'": verdicts["not ..."]},
            "What 'not' does",
            "probability of positive (%)",
        ),
        "Percent positive: "
        + "; ".join(
            f"{word} {verdicts['...'][word]:.0f}, not {word} {p:.0f}"
            for word, p in verdicts["not ..."].items()
        ),
    )

# %% [markdown]
# ## 11. Questions
#
# Answer each in three to six sentences, with figures from your own run.

# %% [markdown]
# **Question 1 (5 points).** In the race, how many times as fast as a graph per tree did your static graph train? Both
# do the same arithmetic, so where does the slower one's time go? Which problem does the checkpoint remedy of section 3
# solve, and which does it leave?

# %% [markdown] nbgrader={"grade": true, "grade_id": "why_static_is_faster", "locked": false, "points": 5, "schema_version": 3, "solution": true}
# **Model answer.** The static graph trained about a hundred times as fast. A graph per tree runs the Python walk,
# records hundreds of operations and their gradients, and optimises the graph, all for a single use. The static graph
# pays for that once, because the tree is an input and the loop and branch are operations. Checkpointing and dropping
# the graphs bounds the memory that old graphs hold. It leaves the cost of a trace per tree, and adds that of saving and
# restoring.
#
# **Rubric.** 1: a ratio from their run. 2: the time goes to building (tracing, optimising) a graph that is used once,
# while the static one is reused. 1: the remedy bounds memory. 1: it does not restore speed.

# %% [markdown]
# **Question 2 (5 points).** Give the training and dev accuracy of the 800-tree run and of the full run. Name two
# reasons, visible in what section 7 printed, for the small run's poor dev accuracy. Why can a larger `l2` not be
# expected to close the gap?

# %% [markdown] nbgrader={"grade": true, "grade_id": "why_overfitting", "locked": false, "points": 5, "schema_version": 3, "solution": true}
# **Model answer.** The small run reached about 98% on training sentences and about 70% on the dev set; the full run
# about 96% and 86%. The small model has some 400,000 weights for about 10,000 rated phrases, so it can memorise them.
# And about a fifth of the dev tokens are unknown to it, among them many of the words that carry sentiment (and with
# `min_count` 1, the unknown word's vector was never trained). The penalty covers only `W1` and `U`, while nearly all
# weights are embeddings; and no penalty can supply the meaning of a word that was never seen.
#
# **Rubric.** 1: the four figures. 1: far more weights than examples. 1: unknown words. 2: the penalty misses the
# embeddings, or cannot replace missing data (either, explained).

# %% [markdown]
# **Question 3 (5 points).** Describe what *not* does to the positive words and to the negative words in your chart.
# Then suppose that `compose` had no ReLU. Show that the model could not then rate *not good* below *not bad* and also
# *very good* above *very bad*. What kind of change to `compose` would make negation easier?

# %% [markdown] nbgrader={"grade": true, "grade_id": "why_negation_is_hard", "locked": false, "points": 5, "schema_version": 3, "solution": true}
# **Model answer.** *Not* pulls positive words well towards negative, but negative words mostly stay negative: it
# darkens more than it reverses. Without the ReLU, the logits of a pair (a, x) are f(a) + g(x), with f and g affine. So
# the difference between *a good* and *a bad* is g(good) - g(bad), whatever a is: *not* and *very* must rank the two
# words the same way. To reverse them, one child must change how the other is read. The ReLU allows a little of that, by
# switching units off; a product of the two children does it directly, as in Socher et al.'s tensor network or the gates
# of a Tree-LSTM.
#
# **Rubric.** 1: a description that fits their chart, for both kinds of word. 3: the children's contributions add (1),
# so the difference between the two words does not depend on the modifier (2). 1: a multiplicative interaction, gates,
# or a deeper composition.

# %% [markdown]
# **Question 4 (5 points).** You need not have done the extra credit. A minibatch has 128 trees of 16 words each. How
# many calls of `compose` does the recursive walk make? How many does batching by height make if every tree is perfectly
# balanced, and how many if just one of them is a chain that always branches to the right? The arithmetic is the same in
# all three cases, so why is batching faster, and why does its gain not grow in proportion to the batch size for ever?

# %% [markdown] nbgrader={"grade": true, "grade_id": "why_height_batching", "locked": false, "points": 5, "schema_version": 3, "solution": true}
# **Model answer.** Each tree has 15 inner nodes, so recursion makes 128 × 15 = 1,920 calls. Balanced trees have height
# 4, so batching makes 4; one chain has height 15, and raises that to 15. Each call has a fixed cost (Python, dispatch,
# recording for the backward pass) that dwarfs a 50-dimensional product, and batching pays it per height and not per
# node. Once that cost is spread thin, the time goes to arithmetic and to copying rows, which grow with the number of
# nodes.
#
# **Rubric.** 1 each: 1,920, 4 and 15. 1: the fixed cost per call is shared. 1: the work per node remains, and comes to
# dominate.

# %%
summary()
