"""Which texts are alike, by the words that they share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

MOST_ORDERED_BEST = 600  # The best order takes cubic time. Beyond this, neighbours are a little less alike.
NEAR_IDENTICAL = 0.8  # Of their words and pairs of words.


@dataclass(frozen=True)
class Likeness:
    order: list[str]  # Like texts are neighbours. Empty ones come last.
    twins: dict[str, list[str]]


def likeness_of(texts: Mapping[str, str]) -> Likeness:
    names = sorted(name for name in texts if _words(texts[name]))
    empty = sorted(texts.keys() - names)
    if len(names) < 2:
        return Likeness(names + empty, {})
    counts = _vectors([_words_and_pairs(texts[name]) for name in names])
    distances = np.clip(1 - (counts @ counts.T).toarray(), 0, 1)
    tree = linkage(squareform(distances, checks=False), "average", optimal_ordering=len(names) <= MOST_ORDERED_BEST)
    # Unweighted, or the few words that a copier changed would outweigh all the rest.
    has = counts.sign()
    shared = (has @ has.T).toarray()
    sizes = shared.diagonal()
    is_twin = (2 * shared >= NEAR_IDENTICAL * np.add.outer(sizes, sizes)) & ~np.eye(len(names), dtype=bool)
    twins = {
        name: [names[at] for at in row.nonzero()[0]] for name, row in zip(names, is_twin, strict=True) if row.any()
    }
    return Likeness([names[at] for at in leaves_list(tree)] + empty, twins)


def relevance(query: str, texts: Sequence[str]) -> np.ndarray:
    """Between 0 and 1, for each text."""

    def stems(text: str) -> set[str]:
        return {"", *(word[:6] for word in _words(text) if len(word) > 2)}

    vectors = _vectors([stems(text) for text in [query, *texts]])
    return np.asarray((vectors[1:] @ vectors[:1].T).toarray()).ravel()


def _vectors(texts: Sequence[set[str]]) -> csr_array:
    """TF-IDF rows of length 1. scikit-learn's would add over a second to every start."""
    columns: dict[str, int] = {}
    pairs = [(row, columns.setdefault(term, len(columns))) for row, terms in enumerate(texts) for term in sorted(terms)]
    rows, terms = np.array(pairs).T
    weights = 1 + np.log((1 + len(texts)) / (1 + np.bincount(terms)))[terms]
    return csr_array((weights / np.sqrt(np.bincount(rows, weights**2))[rows], (rows, terms)))


def _words(text: str) -> list[str]:
    """A pasted picture counts by its content. Chinese and Japanese have no spaces."""
    text = re.sub(r"!\[[^\]\n]{0,200}\]\(attachment:", " ", text.lower())
    return re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", text)


def _words_and_pairs(text: str) -> set[str]:
    words = _words(text)
    return {*words, *(f"{first} {second}" for first, second in zip(words, words[1:], strict=False))}
