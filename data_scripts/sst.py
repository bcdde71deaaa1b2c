"""The Stanford Sentiment Treebank: film reviews as binary parse trees, with a sentiment at every node."""

import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from coursekit.errors import CourseError
from data_scripts.sources import DataFile, Download, fetch

CREDIT = "Stanford Sentiment Treebank: Socher et al., EMNLP 2013; labels by crowd workers."

_ARCHIVE = "https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip"
_MIRROR = "https://raw.githubusercontent.com/bogatyy/cs224d/cfa36b582f681d425ae373baf61a6a1940170c9a/assignment3/trees"
_DIGESTS = {
    "train": "7f35fb1965e7f1df42318904f90249f59f665d696388516fa86af0754f71792a",
    "dev": "dd59fca9b06d4c06621d1caee45a729570fd6227865aaa188eab5ed3d96aeef4",
    "test": "f2760727591eafb468f9cef471358bb8601f0e8cdd88fda5ca90d8be8af42964",
}
SPLITS = {
    split: DataFile(
        f"sst/{split}.txt", digest, (Download(_ARCHIVE, f"trees/{split}.txt"), Download(f"{_MIRROR}/{split}.txt"))
    )
    for split, digest in _DIGESTS.items()
}
FILES = tuple(SPLITS.values())

NEUTRAL = 2
UNRATED = -1  # The label of a phrase that the treebank does not have.
UNKNOWN = "<unk>"

# ASCII white space only: three words of the training set hold a no-break space.
_TOKEN = re.compile(r"[()]|[^()\s]+", re.ASCII)
_LABELS = {str(label): label for label in range(5)}


@dataclass(eq=False, repr=False)
class Tree:
    """A node and all that lies below it. A leaf has a word; any other node has two children.

    Nodes compare and hash by identity: two leaves with the same word are different nodes.
    """

    label: int  # From 0, very negative, to 4, very positive.
    word: str | None = None
    left: Any = None  # A Tree, or None in a leaf.
    right: Any = None

    @property
    def is_leaf(self) -> bool:
        return self.word is not None

    @property
    def words(self) -> list[str]:
        return [self.word] if self.word is not None else self.left.words + self.right.words

    def __repr__(self) -> str:
        return f"({self.label} {self.word})" if self.is_leaf else f"({self.label} {self.left} {self.right})"


class FlatTree(NamedTuple):
    """A tree as five arrays (or tensors) with one entry per node. Children come before their parent."""

    is_leaf: Any
    left: Any  # The position of the left child; -1 for a leaf.
    right: Any
    word: Any  # The id of the word; -1 for an inner node.
    label: Any


class Vocabulary(NamedTuple):
    ids: dict[str, int]  # The number of each known word. UNKNOWN has 0.
    token_count: int  # The length of the text that it was built from, repeats included.


def read_nodes(text: str) -> list[Tree]:
    """Every node of a bracketed tree, as its bracket closes. Words are put in lower case."""
    nodes: list[Tree] = []
    unclosed: list[list[Any]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            unclosed.append([])
        elif token != ")":
            unclosed[-1].append(token)
        elif len(unclosed) == 1:
            raise CourseError("A bracket closes that was never opened.")
        else:
            nodes.append(_node(unclosed.pop()))
            unclosed[-1].append(nodes[-1])
    if len(unclosed) > 1:
        raise CourseError("A bracket is never closed.")
    if not nodes or unclosed[0] != nodes[-1:]:
        raise CourseError("Expected one tree, such as (3 (2 a) (4 gem)).")
    return nodes


def _node(parts: list[Any]) -> Tree:
    match parts:
        case [str(label), str(word)] if label in _LABELS:
            return Tree(_LABELS[label], word.lower())
        case [str(label), Tree() as left, Tree() as right] if label in _LABELS:
            return Tree(_LABELS[label], None, left, right)
    raise CourseError(f"A node needs a label from 0 to 4, then one word or two nodes; found {str(parts)[:80]}.")


def parse(text: str) -> Tree:
    """The tree written as `(3 (2 a) (4 gem))`."""
    return read_nodes(text)[-1]


def load(split: str) -> list[Tree]:
    """The trees of "train", "dev" or "test", in the order of the file."""
    path = fetch(SPLITS[split])
    trees = []
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), start=1):
        try:
            if line.strip():
                trees.append(parse(line))
        except CourseError as error:
            raise CourseError(f"{path}, line {number}: {error}") from None
    return trees


def write_practice(folder: Path) -> None:
    """Made-up reviews in the treebank's format, from a grammar in which "not" reverses a sentiment."""
    rng = random.Random(0)
    for split, count in (("train", 1500), ("dev", 150), ("test", 300)):
        path = folder / SPLITS[split].path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{_practice_review(rng)}\n" for _ in range(count)), encoding="utf-8")


_ADJECTIVES = ("awful terrible", "bad dull boring", "long recent", "good funny clever", "great brilliant")


def _practice_review(rng: random.Random) -> Tree:
    def neutral(choices: str) -> Tree:
        return Tree(NEUTRAL, rng.choice(choices.split()))

    label = rng.randrange(5)
    phrase = Tree(label, rng.choice(_ADJECTIVES[label].split()))
    if rng.random() < 0.4:
        phrase = Tree(label, None, neutral("very quite rather"), phrase)
    if rng.random() < 0.1:
        label = (3, 3, NEUTRAL, 1, 1)[label]
        phrase = Tree(label, None, Tree(1, "not"), phrase)
    subject = Tree(NEUTRAL, None, neutral("the this"), neutral("film movie plot cast script ending"))
    claim = Tree(label, None, Tree(label, None, neutral("is was seems"), phrase), neutral("."))
    return Tree(label, None, subject, claim)
