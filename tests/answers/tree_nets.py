"""Other correct answers to the exercises of `tree_nets`. Each must get full marks."""

from functools import cache
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def post_order__stack(tree):
    waiting, backwards = [tree], []
    while waiting:
        node = waiting.pop()
        backwards.append(node)
        if node.word is None:
            waiting += [node.left, node.right]
    return backwards[::-1]


def post_order__generator(tree):
    def walk(node):
        if node is not None:
            yield from walk(node.left)
            yield from walk(node.right)
            yield node

    return list(walk(tree))


def build_vocabulary__alphabetical(sentences, min_count):
    tokens = list(chain.from_iterable(sentences))
    words, counts = np.unique(tokens, return_counts=True)
    common = words[counts >= min_count]
    ids = dict(zip(common, np.arange(1, len(common) + 1), strict=True))
    ids[UNKNOWN] = 0
    return Vocabulary(ids=ids, token_count=len(tokens))


def build_vocabulary__one_pass(sentences, min_count):
    ids, seen = {"<unk>": 0}, {}
    for sentence in sentences:
        for word in sentence:
            seen[word] = seen.get(word, 0) + 1
            if seen[word] == min_count:
                ids[word] = len(ids)
    return Vocabulary(ids, sum(map(len, sentences)))


def flatten__index(nodes, vocabulary):
    rows = [
        (True, -1, -1, vocabulary.ids.get(node.word, 0), node.label)
        if node.is_leaf
        else (False, nodes.index(node.left), nodes.index(node.right), -1, node.label)
        for node in nodes
    ]
    return FlatTree(*map(np.array, zip(*rows, strict=True)))


def flatten__subtree_sizes(nodes, vocabulary):
    left, right, word = np.full((3, len(nodes)), -1, np.int32)
    for i, node in enumerate(nodes):
        if node.is_leaf:
            word[i] = vocabulary.ids[node.word if node.word in vocabulary.ids else UNKNOWN]
        else:
            left[i], right[i] = i - 2 * len(node.right.words), i - 1
    return FlatTree(word >= 0, left, right, word, np.array([node.label for node in nodes], np.int32))


class TreeNet__one_product(nn.Module):
    def __init__(self, vocabulary, d):
        super().__init__()
        self.output = nn.Linear(in_features=d, out_features=2)
        self.right, self.left = nn.Linear(d, d, False), nn.Linear(d, d, True)
        self.embedding = nn.Embedding(max(vocabulary.ids.values()) + 1, d, sparse=True)

    def compose(self, left, right):
        weight = torch.cat([self.left.weight, self.right.weight], dim=1)
        return F.linear(torch.cat([left, right], dim=-1), weight, self.left.bias).clamp(min=0)


class TreeNet__in_place(nn.Module):
    def __init__(self, vocabulary, d):
        super().__init__()
        ids, _ = vocabulary
        self.embedding = nn.Embedding(len(ids), d)
        nn.init.normal_(self.embedding.weight, std=0.1)
        for name, width in (("left", d), ("right", d), ("output", 2)):
            self.add_module(name, nn.Linear(d, width, bias=name != "right"))
        self.activation = nn.ReLU(inplace=True)

    def compose(self, left, right):
        total = self.right(right)
        total += self.left(left)
        return self.activation(total)


def torch_states__one_lookup(model, tree):
    states = list(model.embedding(torch.from_numpy(tree.word).clamp(min=0)))
    for i, (left, right) in enumerate(zip(tree.left, tree.right, strict=True)):
        if left >= 0:
            states[i] = model.compose(states[left], states[right])
    return torch.stack(states)


def torch_states__memo_of_rows(model, tree):
    @cache
    def row(i):
        if tree.is_leaf[i]:
            return model.embedding(torch.LongTensor([tree.word[i]]))
        return model.compose(row(int(tree.left[i])), row(int(tree.right[i])))

    return torch.cat([row(i) for i in range(len(tree.word))])


def sentiment_loss__ignore_index(logits, labels):
    if (labels == 2).all():
        return torch.tensor(0.0)
    return nn.CrossEntropyLoss(ignore_index=-1)(logits, torch.tensor([0, 0, -1, 1, 1])[labels])


def sentiment_loss__loop(logits, labels):
    terms = [
        row.logsumexp(0) - row[int(label > 2)] for row, label in zip(logits, labels.tolist(), strict=True) if label != 2
    ]
    return sum(terms) / len(terms) if terms else 0


def train_step__clip_by_hand(model, optimizer, compute_loss, max_norm=5.0):
    loss = compute_loss()
    model.zero_grad(set_to_none=False)
    loss.backward()
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    norm = sum(gradient.square().sum() for gradient in gradients).sqrt()
    if norm > max_norm:
        for gradient in gradients:
            gradient *= max_norm / norm
    optimizer.step()
    return float(loss.detach())


def train_step__closure(model, optimizer, compute_loss, max_norm=5.0):
    def closure():
        loss = compute_loss()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(list(model.parameters()), max_norm=max_norm)
        return loss.item()

    value = optimizer.step(closure)
    optimizer.zero_grad()
    return value


def port_weights__copy(weights, vocabulary):
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    model = TreeNet(vocabulary, tensors["U"].shape[0])
    with torch.no_grad():
        for layer, half in zip((model.left, model.right), tensors["W1"].t().chunk(2, dim=1), strict=True):
            layer.weight.copy_(half)
        model.left.bias.copy_(tensors["b1"])
        model.embedding.weight[:] = tensors["embeddings"]
        model.output.weight.copy_(tensors["U"].t())
        model.output.bias.copy_(tensors["bs"])
    return model


def port_weights__new_parameters(weights, vocabulary):
    def parameter(array):
        return nn.Parameter(torch.tensor(array))

    model = TreeNet(vocabulary, weights["embeddings"].shape[1])
    top, bottom = np.split(weights["W1"], 2)
    model.embedding = nn.Embedding.from_pretrained(torch.tensor(weights["embeddings"]), freeze=False)
    model.left.weight, model.left.bias = parameter(top.T), parameter(weights["b1"])
    model.right.weight = parameter(bottom.T)
    model.output.weight, model.output.bias = parameter(weights["U"].T), parameter(weights["bs"])
    return model


def frozen_embedding__stack(vocabulary, vectors, fallback):
    words = sorted(vocabulary.ids, key=vocabulary.ids.get)
    rows = [vectors.get(word, default) for word, default in zip(words, fallback, strict=True)]
    return nn.Embedding.from_pretrained(torch.from_numpy(np.stack(rows)))


def frozen_embedding__overwrite(vocabulary, vectors, fallback):
    layer = nn.Embedding(*fallback.shape).requires_grad_(False)
    layer.weight.copy_(torch.tensor(fallback))
    for word in vectors.keys() & vocabulary.ids.keys():
        layer.weight[vocabulary.ids[word]] = torch.tensor(vectors[word])
    return layer


def node_heights__fixed_point(forest):
    heights = np.zeros(len(forest.left), np.uint32)
    while True:
        higher = np.where(forest.is_leaf, 0, np.maximum(heights[forest.left], heights[forest.right]) + 1)
        if (higher == heights).all():
            return heights
        heights = higher


def node_heights__recursive(forest):
    def height(i):
        return 0 if forest.is_leaf[i] else max(height(forest.left[i]), height(forest.right[i])) + 1

    return np.array([height(i) for i in range(len(forest.is_leaf))])


def batched_states__masks(model, forest, heights):
    states = model.embedding(torch.tensor(np.maximum(forest.word, 0))).clone()
    for height in np.unique(heights)[1:]:
        level = heights == height
        states[level] = model.compose(states[forest.left[level]], states[forest.right[level]])
    return states


def batched_states__sorted(model, forest, heights):
    order = np.argsort(heights, kind="stable")
    place = np.argsort(order)
    leaves, *levels = np.split(order, np.cumsum(np.bincount(heights))[:-1])
    done = model.embedding(torch.tensor(forest.word[leaves]))
    for nodes in levels:
        done = torch.cat([done, model.compose(done[place[forest.left[nodes]]], done[place[forest.right[nodes]]])])
    return done[place]


def train_step__autograd_grad(model, optimizer, compute_loss, max_norm=5.0):
    loss = compute_loss()
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    for parameter, gradient in zip(parameters, torch.autograd.grad(loss, parameters, allow_unused=True), strict=True):
        parameter.grad = gradient
    torch.nn.utils.clip_grad_norm_(parameters, max_norm)
    optimizer.step()
    return loss.item()


def backprop_states__recursive(tree, states, own, W1, words):
    d = own.shape[1]
    table, matrix, bias = np.zeros((words, d), np.float32), np.zeros((2 * d, d)), np.zeros(d)

    def send(i, from_above):
        total = own[i] + from_above
        if tree.is_leaf[i]:
            table[tree.word[i]] += total
            return
        total = np.where(states[i] == 0, 0, total)
        bias[:] += total
        for child, half in ((tree.left[i], slice(d)), (tree.right[i], slice(d, None))):
            matrix[half] += states[child][:, None] * total
            send(child, W1[half] @ total)

    send(len(own) - 1, 0)
    return [table, matrix, bias]


def backprop_states__linear_system(tree, states, own, W1, words):
    n, d = states.shape
    inner = np.flatnonzero(~tree.is_leaf)
    system = np.eye(n * d).reshape(n, d, n, d)
    for p in inner:
        system[[tree.left[p], tree.right[p]], :, p] -= W1.reshape(2, d, d) * np.sign(states[p])
    delta = np.linalg.solve(system.reshape(n * d, n * d), own.ravel()).reshape(n, d)
    errors = delta[inner] * np.sign(states[inner])
    children = np.hstack([states[tree.left[inner]], states[tree.right[inner]]])
    return (np.arange(words)[:, None] == tree.word) @ delta, children.T @ errors, errors.sum(0)


def hide_words__draft_with_a_copy(tree, draws, rate):
    shown = tree.word.copy()
    for position in np.flatnonzero(tree.is_leaf):
        if draws[position] < rate:
            shown[position] = 0
    return FlatTree(tree.is_leaf, tree.left, tree.right, shown, tree.label)


def hide_words__all_new(tree, draws, rate):
    fresh = FlatTree(*map(np.array, tree))
    fresh.word[:] *= (draws >= rate) | (tree.word < 0)
    return fresh


class TreeLSTMCell__slices(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.d, self.gates = d, nn.Linear(in_features=2 * d, out_features=5 * d, bias=True)

    def forward(self, left, right):
        d = self.d
        z = self.gates(torch.cat((left[..., :d], right[..., :d]), dim=-1))
        i, f, g, o = torch.sigmoid(z[..., : 4 * d]).split(d, dim=-1)
        c = i * torch.tanh(z[..., 4 * d :]) + f * left[..., d:] + g * right[..., d:]
        return torch.cat((o * torch.tanh(c), c), dim=-1)


class TreeLSTMCell__stacked(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.gates = nn.Linear(d + d, 5 * d)

    def forward(self, left, right):
        outputs, memories = torch.stack([left, right], -2).unflatten(-1, (2, -1)).unbind(-2)
        z = self.gates(outputs.flatten(-2)).unflatten(-1, (5, -1))
        c = (z[..., :3, :].sigmoid() * torch.cat([z[..., 4:, :].tanh(), memories], -2)).sum(-2)
        return torch.stack([z[..., 3, :].sigmoid() * c.tanh(), c], -2).flatten(-2)


def regroup__spans(leaves, cut):
    def over(first, end):
        if end - first < 2:
            return Tree(leaves[first].label, leaves[first].word)
        middle = first + cut(end - first)
        right = over(middle, end)
        return Tree(label=UNRATED, left=over(first, middle), right=right)

    return over(0, len(leaves))


def regroup__queue(leaves, cut):
    top = Tree(UNRATED)
    waiting = [(top, "left", leaves)]
    for parent, side, part in waiting:
        node = part[0] if len(part) == 1 else Tree(UNRATED)
        setattr(parent, side, node)
        if len(part) > 1:
            count = cut(len(part))
            waiting += [(node, "left", part[:count]), (node, "right", part[count:])]
    return top.left


# %% tags=["full"]
import tensorflow as tf


def embed__one_hot(embeddings, word):
    return tf.one_hot(word, embeddings.shape[0]) @ embeddings


def embed__row_of_zeros(embeddings, word):
    return tf.nn.embedding_lookup(tf.pad(embeddings, [[1, 0], [0, 0]]), word + 1)


def embed__scatter(embeddings, word):
    shape = tf.stack([tf.shape(word)[0], tf.shape(embeddings)[1]])
    leaves = tf.cast(tf.where(word != -1), tf.int32)
    return tf.scatter_nd(leaves, tf.gather(embeddings, tf.gather_nd(word, leaves)), shape)


def compose__halves(left, right, W1, b1):
    top, bottom = tf.split(W1, 2)
    return tf.maximum(tf.matmul(left, top) + tf.matmul(right, bottom) + b1, 0)


def compose__einsum(left, right, W1, b1):
    d = b1.shape[0]
    total = tf.einsum("cbi,cio->bo", tf.stack([left, right]), tf.reshape(W1, [2, d, d])) + b1
    return total * tf.cast(total > 0, total.dtype)


def project__bias_add(states, U, bs):
    return tf.nn.bias_add(tf.tensordot(states, U, 1), bs)


def project__broadcast(states, U, bs):
    print("projecting", states.shape)
    return bs + tf.reduce_sum(states[:, :, None] * U, axis=1)


def tree_loss__boolean_mask(logits, labels, W1, U, l2):
    kept = tf.not_equal(labels, 2)
    log_p = tf.nn.log_softmax(tf.boolean_mask(logits, kept))
    chosen = tf.one_hot(tf.boolean_mask(labels, kept) // 3, 2)
    return -tf.reduce_sum(chosen * log_p) + 0.5 * l2 * (tf.reduce_sum(W1**2) + tf.reduce_sum(U**2))


def tree_loss__softplus(logits, labels, W1, U, l2):
    sign = tf.sign(tf.cast(labels, tf.float32) - 2)
    loss = tf.reduce_sum(tf.abs(sign) * tf.nn.softplus(sign * (logits[:, 0] - logits[:, 1])))
    if l2:
        loss += l2 / 2 * sum(tf.norm(matrix) ** 2 for matrix in (W1, U))
    return loss


def recursive_states__loop(tree, vectors, merge):
    states = tf.unstack(vectors)
    for i in np.flatnonzero(~tree.is_leaf):
        states[i] = merge(states[tree.left[i]], states[tree.right[i]])
    return tf.convert_to_tensor(states)


def recursive_states__subtree_matrices(tree, vectors, merge):
    def below(i):
        if tree.is_leaf[i]:
            return vectors[i : i + 1]
        left, right = below(tree.left[i]), below(tree.right[i])
        return tf.concat([left, right, merge(left[-1], right[-1])[None]], 0)

    return below(len(tree.word) - 1)


def review_logits__reshape(weights, tree, walk):
    def merge(a, b):
        return tf.reshape(compose(tf.reshape(a, [1, -1]), tf.reshape(b, [1, -1]), weights["W1"], weights["b1"]), [-1])

    return project(walk(tree, embed(weights["embeddings"], tree.word), merge), weights["U"], weights["bs"])


def review_logits__inline(weights, tree, walk):
    E, W1, b1, U, bs = (weights[name] for name in ("embeddings", "W1", "b1", "U", "bs"))
    states = walk(
        tree, embed(E, tree.word), lambda a, b: tf.nn.relu(tf.linalg.matvec(W1, tf.concat([a, b], 0), True) + b1)
    )
    return states @ U + bs


def array_states__dynamic_size(tree, vectors, merge):
    def body(states, i):
        state = tf.cond(
            tf.gather(tree.left, i) >= 0,
            lambda: merge(states.read(tf.gather(tree.left, i)), states.read(tf.gather(tree.right, i))),
            lambda: tf.gather(vectors, i),
        )
        return [states.write(i, state), tf.add(i, 1)]

    empty = tf.TensorArray(tf.float32, size=0, dynamic_size=True, infer_shape=False, clear_after_read=False)
    states, _ = tf.while_loop(lambda _, i: tf.less(i, tf.size(tree.word)), body, [empty, 0], parallel_iterations=1)
    return states.stack()


def array_states__overwrite_in_branch(tree, vectors, merge):
    def body(i, states):
        def merged():
            return states.write(i, merge(states.read(tree.left[i]), states.read(tree.right[i])))

        return i + 1, tf.cond(tree.is_leaf[i], lambda: states, merged)

    n = tf.shape(tree.is_leaf)[0]
    states = tf.TensorArray(tf.float32, n, clear_after_read=False).unstack(vectors)
    return tf.while_loop(lambda i, _: i < n, body, (tf.constant(0), states))[1].gather(tf.range(n))


def concat_states__no_counter(tree, vectors, merge):
    def body(states):
        i = tf.shape(states)[0]
        row = tf.cond(
            tree.is_leaf[i],
            lambda: tf.gather(vectors, i),
            lambda: merge(tf.gather(states, tree.left[i]), tf.gather(states, tree.right[i])),
        )
        return [tf.concat([states, tf.expand_dims(row, 0)], 0)]

    return tf.while_loop(
        lambda states: tf.shape(states)[0] < tf.size(tree.word),
        body,
        [vectors[:1]],
        shape_invariants=[tf.TensorShape([None, None])],
    )[0]


def concat_states__columns(tree, vectors, merge):
    def body(i, columns):
        state = tf.cond(
            tree.word[i] < 0, lambda: merge(columns[:, tree.left[i]], columns[:, tree.right[i]]), lambda: vectors[i]
        )
        return i + 1, tf.concat([columns, state[:, None]], 1)

    d, first = vectors.shape[-1], tf.constant(0)
    shapes = (first.shape, tf.TensorShape([d, None]))
    _, columns = tf.while_loop(lambda i, _: i < tf.size(tree.left), body, (first, tf.zeros((d, 0))), shapes)
    return tf.transpose(columns)
