"""Backpropagation by hand, word dropout, the Tree-LSTM and its rivals, against independent calculations."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from data_scripts import sst
from data_scripts.sources import PRACTICE_VARIABLE

REVIEW = sst.parse("(1 (4 fun) (1 (2 (2 (2 fun) (2 ,)) (2 but)) (0 (1 nothing) (3 new))))")
TREES = [sst.parse("(4 funny)"), REVIEW, sst.parse("(3 (3 (2 a) (3 funnier)) (2 (2 new) (2 film)))")]


@pytest.fixture(scope="module")
def notebook(solution):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield solution("tree_nets", "pytorch")
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def vocabulary(notebook):
    return notebook.build_vocabulary([tree.words for tree in TREES], 1)


def test_backpropagation_by_hand_agrees_with_autograd(notebook, vocabulary):
    torch.manual_seed(0)
    table, W1, b1 = (torch.randn(shape, requires_grad=True) for shape in ((len(vocabulary.ids), 6), (12, 6), (6,)))
    states = []

    def state(node):
        if node.is_leaf:
            states.append(table[vocabulary.ids[node.word]])
        else:
            states.append((torch.cat([state(node.left), state(node.right)]) @ W1 + b1).relu())
        return states[-1]

    state(REVIEW)
    matrix = torch.stack(states)
    expected = torch.autograd.grad(matrix.sin().sum(), (table, W1, b1))
    (flat,), matrix = notebook.flatten_all([REVIEW], vocabulary), matrix.detach().numpy()
    assert (matrix == 0).any()
    found = notebook.backprop_states(flat, matrix, np.cos(matrix), W1.detach().numpy(), len(table))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("name", "share"), [("hide_words", 0.1), ("hide_words_draft", 1 - 0.9**10)])
def test_only_the_draft_hides_more_words_with_every_epoch(notebook, vocabulary, name, share):
    trees, rng = notebook.flatten_all([REVIEW] * 300, vocabulary), np.random.default_rng(0)
    prepare = notebook.hiding(getattr(notebook, name), 0.1)
    for _ in range(10):
        shown = np.array([prepare(tree, rng).word for tree in trees])
    assert np.mean(shown[:, trees[0].is_leaf] == 0) == pytest.approx(share, abs=0.03)
    assert (shown[:, ~trees[0].is_leaf] == -1).all()


@pytest.mark.parametrize("side", [0, 1])
def test_on_a_chain_the_cell_is_pytorchs_lstm(notebook, side):
    """The chain's child is the state, and the other child is the input, with an empty memory."""
    torch.manual_seed(0)
    ours, theirs = notebook.TreeLSTMCell(3), torch.nn.LSTMCell(3, 3)
    order = [0, 1 + side, 4, 3]  # PyTorch's is input, forget, candidate, output.
    halves = ours.gates.weight.unflatten(0, (5, 3))[order].flatten(0, 1).chunk(2, dim=1)
    bias = ours.gates.bias.view(5, 3)[order].flatten()
    theirs.load_state_dict(
        {"weight_hh": halves[side], "weight_ih": halves[1 - side], "bias_ih": bias, "bias_hh": 0 * bias}
    )
    x, h, c = torch.randn(3, 4, 3)
    children = [torch.cat([h, c], 1), torch.cat([x, 0 * x], 1)]
    torch.testing.assert_close(ours(children[side], children[1 - side]), torch.cat(theirs(x, (h, c)), 1))


def model_of(notebook, vocabulary, kind):
    torch.manual_seed(0)
    model = kind(notebook.WordVectors(vocabulary.ids, 5, True), 4, 0.0)
    for parameter in (one for one in model.parameters() if one.requires_grad):
        torch.nn.init.normal_(parameter, std=0.5)
    return model


def test_every_walk_runs_the_tree_lstm_with_the_same_gradients(notebook, vocabulary):
    model, batch = model_of(notebook, vocabulary, notebook.TreeLSTM), notebook.flatten_all(TREES, vocabulary)
    trained, found = [one for one in model.parameters() if one.requires_grad], []
    for walk in (notebook.states_tree_by_tree, notebook.stack_states, notebook.states_height_by_height):
        logits = model.output(walk(model, batch))
        found.append([logits, *torch.autograd.grad(logits.sin().sum(), trained)])
        torch.testing.assert_close(found[-1], found[0])


def test_updating_the_rows_in_use_equals_adagrad_on_whole_tables(notebook, vocabulary):
    ours, theirs = (model_of(notebook, vocabulary, notebook.TreeLSTM) for _ in range(2))
    learner = notebook.FiveClassLearner(ours, notebook.Recipe(0.01, 0.1), notebook.stack_states, notebook.train_step, 1)
    trained = {name: one for name, one in theirs.named_parameters() if one.requires_grad}
    tables = [trained.pop(name) for name in ("words.0.own.weight", "words.0.others.0.1.weight")]
    optimizers = torch.optim.Adagrad(tables, 0.1, eps=1e-8), torch.optim.Adam(trained.values(), 0.01)
    for tree in notebook.flatten_all([*TREES[1:], *TREES[1:]], vocabulary):
        learner.learn([tree])
        theirs.zero_grad()
        logits = theirs.output(notebook.torch_states(theirs, tree))
        torch.nn.functional.cross_entropy(logits, torch.tensor(tree.label)).backward()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)


def test_the_bag_of_words_sees_neither_order_nor_grouping(notebook, vocabulary):
    batch = notebook.flatten_all(map(notebook.from_brackets, ["(fun but) new", "new but fun", "fun"]), vocabulary)
    model = model_of(notebook, vocabulary, notebook.BagOfWords)
    first, second, other = (model.output(notebook.torch_states(model, tree))[-1] for tree in batch)
    torch.testing.assert_close(first, second)
    assert not torch.allclose(first, other)


def test_regrouping_gives_balanced_trees_and_every_shape(notebook):
    def shape(tree):
        return tree.word or f"({shape(tree.left)}{shape(tree.right)})"

    leaves, rng = [sst.Tree(2, letter) for letter in "abcd"], np.random.default_rng(0)
    assert shape(notebook.regroup(leaves, partial(notebook.balanced, rng=rng))) == "((ab)(cd))"
    drawn = {shape(notebook.regroup(leaves, partial(notebook.at_random, rng=rng))) for _ in range(60)}
    assert drawn == {"((ab)(cd))", "(a(b(cd)))", "(a((bc)d))", "((a(bc))d)", "(((ab)c)d)"}


def test_the_three_shapes_learn_from_the_same_ratings(notebook, vocabulary):
    for changes in list(notebook.RIVALS.values())[1:]:
        (flat,) = notebook.as_planned(replace(notebook.Plan(), **changes), [REVIEW], vocabulary)
        assert flat.label[flat.label != sst.UNRATED].tolist() == [4, 2, 2, 2, 1, 3, 1]
    assert sst.UNRATED not in notebook.flatten_all([REVIEW], vocabulary)[0].label


def test_the_tree_lstm_learns_a_grammar_with_negation(notebook, tmp_path, monkeypatch):
    sst.write_practice(tmp_path)
    monkeypatch.setenv(PRACTICE_VARIABLE, str(tmp_path))
    plan = replace(notebook.Plan(), word_width=16, width=16, dropout=0, hide_rate=0, rate=0.03, epochs=4)
    scores = notebook.tested(plan, notebook.stack_states, 0)
    assert len(scores) == 3 and min(scores.values()) > 95


def test_pretrained_vectors_reach_their_own_words_and_stay_frozen(notebook, vocabulary, tmp_path):
    (tmp_path / "vectors.txt").write_text("new 1 2\nzebra 0 0\nfun 3 -1\n", encoding="utf-8")
    words = notebook.WordVectors(vocabulary.ids, 5, False, str(tmp_path / "vectors.txt"))
    has_vector = words(torch.arange(len(vocabulary.ids))).any(dim=1)
    assert {word for word, number in vocabulary.ids.items() if has_vector[number]} == {"new", "fun"}
    assert [tuple(one.shape) for one in words.others.parameters() if one.requires_grad] == [(5, 2)]
