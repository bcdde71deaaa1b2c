"""How much two hand-ins share that the rest of the class does not.

An answer is the set of its runs of a few tokens. A run weighs 1 if only two hand-ins have it, and less the more do. So
a short exercise, which most solve alike, adds next to nothing.
"""

import re
import symtable
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

CODE_RUN, WORD_RUN = 8, 5
CLOSE = 0.6  # The weighted cosine from which two answers count as close.
LEAST_SCORE = 100  # About that many tokens, in close answers, that nobody else has.
LONGEST_ANSWER = 20_000
WORD = re.compile(r"[぀-ヿ一-鿿]|\w+")  # Chinese and Japanese have no spaces.
# Python's own tokenizer stops at a slip, and Pygments would double the time.
TOKEN = re.compile(r"(?P<prose>#.*|\"{3}[\s\S]*?\"{3}|'{3}[\s\S]*?'{3})|\w+|[^\s\\]")
Token = tuple[str, int, int]  # With where it starts and ends.
MIXING = np.random.default_rng(0).integers(1, 2**62, max(CODE_RUN, WORD_RUN)) | 1
AUTHORS_AT_ONCE = 256


@dataclass
class Likeness:
    first: str
    second: str
    score: float = 0
    items: list[str] = field(default_factory=list)


def runs_of(text: str, is_code: bool) -> set[int]:
    return {run for tokens, length in _streams(text, is_code) for run in _numbered(tokens, length)}


def places_of(text: str, is_code: bool, runs: Collection[int]) -> set[tuple[int, int]]:
    """Where the tokens of these runs start and end."""
    return {
        token[1:]
        for tokens, length in _streams(text, is_code)
        for at, run in enumerate(_numbered(tokens, length))
        if run in runs
        for token in tokens[at : at + length]
    }


def _streams(text: str, is_code: bool) -> list[tuple[list[Token], int]]:
    text = text[:LONGEST_ANSWER]
    code, words = _tokens(text) if is_code else ([], _words(text, 0))
    return [(tokens, length) for tokens, length in [(code, CODE_RUN), (words, WORD_RUN)] if len(tokens) >= length]


def _numbered(tokens: list[Token], length: int) -> list[int]:
    """A hash of each run. A variable counts as its first place in the run, so that renaming changes nothing."""
    numbers = np.array([hash(text) | 1 if text[0] == "$" else hash(text) & ~1 for text, _, _ in tokens])
    runs = numbers[np.arange(len(tokens) - length + 1)[:, None] + np.arange(length)]
    first_places = (runs[:, :, None] == runs[:, None, :]).argmax(axis=2)
    return list((np.where(runs & 1, first_places, runs) @ MIXING[:length]).tolist())


def _words(text: str, offset: int) -> list[Token]:
    return [(found[0].casefold(), offset + found.start(), offset + found.end()) for found in WORD.finditer(text)]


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


def alike(answers: Iterable[tuple[str, Mapping[str, Collection[int]]]], least: float = LEAST_SCORE) -> list[Likeness]:
    """From each item with its runs by author, the pairs of authors, most alike first."""
    pairs: dict[tuple[str, str], Likeness] = {}
    for item, by_author in answers:
        authors = [name for name, runs in by_author.items() if runs]
        for first, second, shared in _close([by_author[name] for name in authors]) if len(authors) > 1 else ():
            names = authors[first], authors[second]
            pair = pairs.setdefault(names, Likeness(*names))
            pair.score += shared
            pair.items.append(item)
    return sorted((pair for pair in pairs.values() if pair.score >= least), key=lambda pair: -round(pair.score, 6))


def _close(answers: list[Collection[int]]) -> Iterator[tuple[int, int, float]]:
    """The places of each two, and the weight of what they share."""
    from scipy.sparse import csr_array  # Slow to import.

    _, columns, holders = np.unique(np.fromiter(chain(*answers), np.int64), return_inverse=True, return_counts=True)
    starts = np.cumsum([0, *map(len, answers)])
    has = csr_array((np.sqrt(_rarity(holders, len(answers)))[columns], columns, starts))
    size, by_run = np.sqrt(has.power(2).sum(axis=1)), has.T.tocsr()
    for start in range(0, len(answers), AUTHORS_AT_ONCE):
        shared = (has[start : start + AUTHORS_AT_ONCE] @ by_run).toarray()
        is_close = (shared >= CLOSE * np.outer(size[start : start + AUTHORS_AT_ONCE], size)) & (shared >= 1)
        for first, second in np.argwhere(np.triu(is_close, start + 1)).tolist():
            yield start + first, second, float(shared[first, second])


def _rarity(holders: Any, authors: int) -> Any:
    return (np.log(authors / np.maximum(holders - 1, 1)) / np.log(authors)) ** 2
