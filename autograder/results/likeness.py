"""How much two hand-ins share that the rest of the class does not.

An answer is the set of its runs of a few tokens. A run weighs 1 if only two hand-ins have it, and less the more do. So
a short exercise, which most solve alike, adds next to nothing.
"""

import re
import symtable
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

CODE_RUN, WORD_RUN = 8, 5
CLOSE = 0.6  # The weighted cosine from which two answers count as close.
LEAST_SCORE = 100  # About that many tokens, in close answers, that nobody else has.
LONGEST_ANSWER = 20_000
WORD = re.compile(r"[぀-ヿ一-鿿]|\w+")  # Chinese and Japanese have no spaces.
# Python's own tokenizer stops at a slip, and Pygments would double the time.
TOKEN = re.compile(r"(?P<prose>#.*|\"{3}[\s\S]*?\"{3}|'{3}[\s\S]*?'{3})|\w+|[^\s\\]")
Token = tuple[str, int, int]  # With where it starts and ends.
Runs = dict[str, list[tuple[int, int]]]  # Where each stands.


@dataclass
class Likeness:
    first: str
    second: str
    score: float = 0
    items: list[str] = field(default_factory=list)


def runs_of(text: str, is_code: bool) -> Runs:
    text = text[:LONGEST_ANSWER]
    runs: Runs = defaultdict(list)
    code, words = _tokens(text) if is_code else ([], list(_words(text, 0)))
    for tokens, length in [(code, CODE_RUN), (words, WORD_RUN)]:
        for run in zip(*(tokens[skip:] for skip in range(length)), strict=False):
            runs[_spelled(run)] += [(start, end) for _, start, end in run]
    return dict(runs)


def _spelled(run: tuple[Token, ...]) -> str:
    """Variables are numbered by their first place in it: renaming changes nothing, and `a + a` is not `a + b`."""
    texts = [text for text, _, _ in run]
    return " ".join([f"${texts.index(text)}" if text[0] == "$" else text for text in texts])


def _words(text: str, offset: int) -> Iterator[Token]:
    return ((found[0].casefold(), offset + found.start(), offset + found.end()) for found in WORD.finditer(text))


def _tokens(source: str) -> tuple[list[Token], list[Token]]:
    """Those of the code, and the words of its comments."""
    own, code, words = _own_names(source), list[Token](), list[Token]()
    for found in TOKEN.finditer(source):
        text, before = found[0], code[-1][0] if code else ""
        if found["prose"]:
            words += _words(text, found.start())
            continue
        if before == "," and text in ")]}":  # A formatter adds these.
            code.pop()
        code.append((f"${text}" if text in own and before != "." else text.replace("'", '"'), *found.span()))
    return code, words


def _own_names(source: str) -> set[str]:
    """Those that the student chose, and could change."""
    try:
        with warnings.catch_warnings(action="ignore"):
            scopes = symtable.symtable(source, "answer", "exec").get_children()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set(re.findall(r"\b(\w+) ?=[^=]", source))
    for scope in scopes:
        scopes += scope.get_children()
    return {name for scope in scopes if isinstance(scope, symtable.Function) for name in scope.get_locals()}


def alike(answers: Mapping[str, Mapping[str, Collection[str]]], least: float = LEAST_SCORE) -> list[Likeness]:
    """From each item's runs by author, the pairs of authors, most alike first."""
    pairs: dict[tuple[str, str], Likeness] = {}
    for item, by_author in answers.items():
        authors = [name for name, runs in by_author.items() if runs]
        if len(authors) < 2:
            continue
        has = CountVectorizer(analyzer=list, binary=True, dtype=float).fit_transform(by_author[one] for one in authors)
        shared = (has.multiply(_rarity(has.sum(axis=0).A1, len(authors))).tocsr() @ has.T).toarray()
        size = np.sqrt(shared.diagonal())
        for first, second in np.argwhere(np.triu(shared >= CLOSE * np.outer(size, size), 1) & (shared >= 1)):
            names = authors[first], authors[second]
            pair = pairs.setdefault(names, Likeness(*names))
            pair.score += shared[first, second]
            pair.items.append(item)
    return sorted((pair for pair in pairs.values() if pair.score >= least), key=lambda pair: -pair.score)


def _rarity(holders: Any, authors: int) -> Any:
    return (np.log(authors / np.maximum(holders - 1, 1)) / np.log(authors)) ** 2
