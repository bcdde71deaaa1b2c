"""The notebook's mathematics, against independent calculations, and its trained result."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import torch
from scipy.special import log_softmax

from coursekit.errors import CourseError
from coursekit.judging.weights import credit, require_fit
from coursekit.loading.definitions import Definitions
from coursekit.loading.loader import Answer
from coursekit.loading.programs import Reading
from coursekit.notebook.cells import Cell
from data_scripts import sst

VERSIONS = [
    "graph per tree",
    "eager TensorFlow",
    "static, TensorArray",
    "static, concat",
    "recursive PyTorch",
    "stack machine",
    "batched PyTorch",
]
TREES = [
    sst.parse("(1 (4 fun) (1 (2 (2 fun) (2 but)) (0 (1 nothing) (3 new))))"),
    sst.parse("(4 gem)"),
    sst.parse("(2 (2 but) (2 unseen))"),
]
L2 = 0.3


@pytest.fixture(scope="module")
def notebook(solution):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # As in the notebook: on a busy machine, more threads only wait for each other.
    yield solution("tree_nets")
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def vocabulary(notebook):
    return notebook.build_vocabulary([tree.words for tree in TREES[:2]], 1)


@pytest.fixture(scope="module")
def weights(notebook, vocabulary):
    rng = np.random.default_rng(1)
    like = notebook.initial_weights(len(vocabulary.ids), 3, 0)
    return {name: rng.normal(0.1, 0.6, array.shape).astype(np.float32) for name, array in like.items()}


def by_hand(weights, ids):
    """The logits and the learners' objective, from the linked trees, in double precision."""
    logits, losses = [], []

    def state(node):
        if node.is_leaf:
            h = weights["embeddings"][ids.get(node.word, 0)].astype(float)
        else:
            h = np.maximum(np.r_[state(node.left), state(node.right)] @ weights["W1"] + weights["b1"], 0)
        logits.append(h @ weights["U"] + weights["bs"])
        if node.label != 2:
            losses.append(-log_softmax(logits[-1])[int(node.label > 2)])
        return h

    for tree in TREES:
        state(tree)
    penalty = L2 / 2 * (np.sum(weights["W1"] ** 2) + np.sum(weights["U"] ** 2))
    return np.array(logits), np.mean(losses), (sum(losses) + len(TREES) * penalty) / len(losses)


def finite_differences(weights, ids):
    gradients = {name: np.zeros(array.shape) for name, array in weights.items()}
    for name, gradient in gradients.items():
        for index in np.ndindex(gradient.shape):
            for sign in (1, -1):
                nudged = {key: array.astype(float) for key, array in weights.items()}
                nudged[name][index] += sign * 1e-5
                gradient[index] += sign * by_hand(nudged, ids)[2] / 2e-5
    return gradients


@pytest.mark.parametrize("version", VERSIONS)
def test_every_version_takes_adagrad_steps_down_the_numerical_gradient(notebook, vocabulary, weights, version):
    learner = notebook.make_learner(version, weights, notebook.Recipe(0.1, 0.2, L2, decay=0.5), vocabulary)
    batch = notebook.flatten_all(TREES, vocabulary)
    np.testing.assert_allclose(learner.logits(batch), by_hand(weights, vocabulary.ids)[0], atol=1e-5)
    expected, squares = dict(weights), dict.fromkeys(weights, 0.0)
    # Adagrad's first step shows only the gradient's signs.
    for epoch in range(3):
        assert learner.learn(batch, epoch) == pytest.approx(by_hand(expected, vocabulary.ids)[1], abs=1e-4)
        for name, gradient in finite_differences(expected, vocabulary.ids).items():
            squares[name] = squares[name] + gradient**2
            rate = (0.2 if name == "embeddings" else 0.1) / 2**epoch
            expected[name] = expected[name] - rate * gradient / (np.sqrt(squares[name]) + 1e-8)
    for name, array in learner.weights().items():
        np.testing.assert_allclose(array, expected[name], atol=1e-4, err_msg=name)


@pytest.mark.parametrize("choice", [0, 1, -1])
def test_other_correct_answers_also_work_in_the_provided_code(notebook, vocabulary, weights, choice):
    source = (Path(__file__).parent.parent / "answers" / "tree_nets.py").read_text(encoding="utf-8")
    for name in notebook.answers:
        source = source.replace(re.findall(rf"\b{name}__\w+", source)[choice], name)
    make_learner = Answer(Reading(Definitions([*notebook.code, Cell(source)]), "make_learner").program()).value
    batch, recipe = notebook.flatten_all(TREES, vocabulary), notebook.Recipe(0.1, 0.2, L2)
    learners = [make_learner(version, weights, recipe, vocabulary) for version in VERSIONS]
    reference = notebook.make_learner("batched PyTorch", weights, recipe, vocabulary)
    for learner in (reference, *learners):
        learner.learn(batch)
        learner.learn(batch)
        np.testing.assert_allclose(learner.logits(batch), reference.logits(batch), atol=1e-4)
        for name, array in learner.weights().items():
            np.testing.assert_allclose(array, reference.weights()[name], atol=1e-4, err_msg=name)


@pytest.mark.parametrize("version", ["static, concat", "batched PyTorch"])
def test_pretrained_vectors_stay_frozen_while_the_rest_learns(notebook, vocabulary, version, tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("gem 1 2 3 4\nzebra 5 6 7 8\n", encoding="utf-8")
    before, recipe = notebook.starting_point(vocabulary, str(path), 0)
    learner = notebook.make_learner(version, before, recipe, vocabulary)
    learner.learn(notebook.flatten_all(TREES, vocabulary))
    after = learner.weights()
    assert after["embeddings"][vocabulary.ids["gem"]].tolist() == [1, 2, 3, 4]
    assert [name for name in before if np.array_equal(before[name], after[name])] == ["embeddings"]


def test_an_interrupt_keeps_the_best_epoch(notebook, vocabulary, weights):
    learner = notebook.make_learner("batched PyTorch", weights, notebook.Recipe(0.1, 0.1, 0), vocabulary)
    learn, snapshots = learner.learn, []

    def learn_once(batch, epoch):
        loss = learn(batch, epoch)
        snapshots.append(learner.weights())
        if len(snapshots) == 2:
            raise KeyboardInterrupt
        return loss

    learner.learn = learn_once
    trees = notebook.flatten_all(TREES[:2], vocabulary)
    best, history = notebook.fit(learner, trees, trees, epochs=5, batch_size=2, seed=0, label="two trees")
    assert len(history["dev"]) == 1
    np.testing.assert_array_equal(best["W1"], snapshots[0]["W1"])


def test_the_two_losses_differ_by_the_number_of_rated_nodes(notebook):
    logits, labels = np.float32([[80, -80], [1, 2], [0, 3], [-50, 50]]), np.array([4, 2, 0, 3])
    summed = notebook.tree_loss(tf.constant(logits), tf.constant(labels), tf.ones([2, 1]), tf.ones([1, 2]), 0.0)
    mean = notebook.sentiment_loss(torch.tensor(logits), torch.tensor(labels))
    assert float(summed) == pytest.approx(160 + np.log1p(np.exp(3)))
    assert float(mean) == pytest.approx(float(summed) / 3)


@pytest.fixture(scope="module")
def snapshots(notebook, real_data):
    """Saved weights, and the notebook's own test accuracy, after some steps of the full run."""
    treebank = sst.load("train")
    vocabulary = notebook.build_vocabulary([tree.words for tree in treebank], notebook.MIN_COUNT)
    learner = notebook.make_learner("batched PyTorch", *notebook.starting_point(vocabulary, "", 0), vocabulary)
    train, test = (notebook.flatten_all(trees, vocabulary) for trees in (treebank, notebook.polar(sst.load("test"))))
    words = np.array(sorted(vocabulary.ids, key=vocabulary.ids.get))

    def snapshot(weights):
        model = notebook.make_learner("batched PyTorch", weights, notebook.Recipe(0, 0, 0), vocabulary)
        return {"words": words, **weights}, notebook.root_accuracy(model, test)

    found = {"untrained": snapshot(learner.weights())}
    barely, _ = notebook.fit(learner, train[::8], train[:4], 1, notebook.BATCH_SIZE, 0)
    dev = notebook.flatten_all(notebook.polar(sst.load("dev")), vocabulary)
    learner = notebook.make_learner("batched PyTorch", *notebook.starting_point(vocabulary, "", 0), vocabulary)
    full, _ = notebook.fit(learner, train, dev, notebook.EPOCHS, notebook.BATCH_SIZE, 0)
    first, recipe = notebook.starting_point(vocabulary, "", 0)
    (rate,) = re.findall(r"EMBEDDING_RATE = .*# Given: (.*)", "\n".join(cell.source for cell in notebook.source))
    learner = notebook.make_learner("batched PyTorch", first, replace(recipe, embedding_rate=float(rate)), vocabulary)
    given, _ = notebook.fit(learner, train, dev, notebook.EPOCHS, notebook.BATCH_SIZE, 0)
    return found | {"barely trained": snapshot(barely), "as given": snapshot(given), "trained": snapshot(full)}


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("untrained", 0, 0), ("barely trained", 0, 0.5), ("as given", 0.5, 0.8), ("trained", 1, 1)],
)
def test_the_grader_agrees_with_the_notebook_and_only_training_earns_the_mark(notebook, snapshots, name, least, most):
    saved, own_accuracy = snapshots[name]
    result = notebook.module("cases").ASSIGNMENT.trained
    require_fit(saved, result)
    accuracy = notebook.module("trained").measure(saved)
    assert accuracy == pytest.approx(own_accuracy, abs=1.5 / 1821)
    assert least <= credit(result, accuracy) <= most


def test_the_order_of_the_saved_words_does_not_matter(notebook, snapshots):
    saved, measure = snapshots["trained"][0], notebook.module("trained").measure
    assert measure(saved | {name: saved[name][::-1] for name in ("words", "embeddings")}) == measure(saved)


@pytest.mark.parametrize("change", ["no unknown word", "repeated word", "overflow"])
def test_unusable_weights_are_refused(notebook, snapshots, change):
    saved = {name: array.copy() for name, array in snapshots["untrained"][0].items()}
    if change == "overflow":
        saved["W1"] = np.full_like(saved["W1"], 1e30)
    else:
        saved["words"][0 if change == "no unknown word" else 1] = "zzz" if change == "no unknown word" else "film"
    with pytest.raises(CourseError):
        notebook.module("trained").measure(saved)
