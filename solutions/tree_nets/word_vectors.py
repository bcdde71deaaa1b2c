"""Word vectors from more than the training labels: from spelling, from GloVe's or word2vec's files, and from BERT."""

from collections import Counter
from collections.abc import Collection, Container, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import nn

from coursekit.errors import CourseError
from data_scripts.sst import UNKNOWN

BERT = "google-bert/bert-base-uncased"
MOST_RUNS = 30  # Of one word. Only words of more than 11 letters have more.
PRETRAINED_SCALE = 0.6  # The deviation that pretrained vectors are brought to.


class WordVectors(nn.Module):
    """Called like an `nn.Embedding`. It adds a word's own row, its spelling's, and its projected pretrained one."""

    def __init__(self, ids: Mapping[str, int], width: int, spelling: bool, pretrained: str = "") -> None:
        super().__init__()
        words, self.width = tuple(sorted(ids, key=ids.__getitem__)), width
        # Zeros, so that a word that training never sees adds no noise to what else is known of it.
        self.own = nn.Embedding.from_pretrained(torch.zeros(len(words), width), freeze=False)
        self.others = nn.ModuleList()
        if spelling:
            runs = torch.tensor(_runs_of_letters(words))
            rows = nn.EmbeddingBag.from_pretrained(torch.zeros(int(runs.max()) + 1, width), False, padding_idx=0)
            self.others.append(nn.Sequential(nn.Embedding.from_pretrained(runs), rows))
        if pretrained:
            vectors = bert_vectors(words) if pretrained == "bert" else read_vectors(pretrained, ids)
            found = np.stack(list(vectors.values()))
            table = np.zeros((len(words), found.shape[1]), np.float32)
            table[[ids[word] for word in vectors]] = PRETRAINED_SCALE * (found - found.mean(axis=0)) / found.std()
            projection = nn.Linear(table.shape[1], width, bias=False)
            self.others.append(nn.Sequential(nn.Embedding.from_pretrained(torch.from_numpy(table)), projection))

    def forward(self, word: torch.Tensor) -> torch.Tensor:
        different, places = word.unique(return_inverse=True)
        vectors = sum((other(different) for other in self.others), self.own(different))
        return nn.functional.embedding(places, vectors)


@lru_cache(maxsize=2)
def _runs_of_letters(words: tuple[str, ...]) -> np.ndarray:
    """For each word, the numbers of the runs that it shares with at least two others, padded with 0."""
    marked = ["" if word == UNKNOWN else f"<{word}>" for word in words]
    runs = [[word[at : at + n] for n in (4, 5, 3) for at in range(len(word) - n + 1)] for word in marked]
    counts = Counter(run for some in runs for run in dict.fromkeys(some))
    numbers = {run: number for number, run in enumerate((run for run in counts if counts[run] >= 3), 1)}
    table = np.zeros((len(words), MOST_RUNS), np.int32)
    for row, some in zip(table, runs, strict=True):
        shared = [numbers[run] for run in some if run in numbers][:MOST_RUNS]
        row[: len(shared)] = shared
    return table


def bert_vectors(words: Collection[str]) -> dict[str, np.ndarray]:
    """For each word, the mean of its pieces' rows in BERT's input table. None of BERT's layers is used."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open
        from tokenizers import Tokenizer
    except ImportError as error:
        raise CourseError("For BERT's vectors, run `%pip install huggingface_hub safetensors tokenizers`.") from error
    try:
        pieces_file, weights_file = (hf_hub_download(BERT, name) for name in ("tokenizer.json", "model.safetensors"))
    except OSError as error:
        raise CourseError(f"{BERT} could not be downloaded: {error}") from error
    with safe_open(weights_file, "np") as weights:
        table = weights.get_tensor("bert.embeddings.word_embeddings.weight")
    tokenizer = Tokenizer.from_file(pieces_file)
    pieces = {word: tokenizer.encode(word, add_special_tokens=False).ids for word in words if word != UNKNOWN}
    return {word: table[rows].mean(axis=0) for word, rows in pieces.items() if rows}


def read_vectors(path: str | Path, wanted: Container[str]) -> dict[str, np.ndarray]:
    """The vectors of the `wanted` words, which are in lower case.

    Each line holds a word and its numbers; word2vec adds a first line with the number of words and of dimensions.
    "Film" stands in for "film" only if the file lacks the latter.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise CourseError(f"There is no file {path}.")
    vectors: dict[str, np.ndarray] = {}
    d = 0
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, start=1):
            fields = line.rstrip().split(" ")
            if fields == [""]:
                continue
            if not d and len(fields) == 2 and all(field.isdecimal() for field in fields):
                d = int(fields[1])
                continue
            d = d or len(fields) - 1
            # Counted from the end, because a few of GloVe's words hold a space.
            word = " ".join(fields[:-d])
            if not word:
                raise _unreadable(path, number)
            if word in wanted or (word.lower() in wanted and word.lower() not in vectors):
                try:
                    vectors[word.lower()] = np.array(fields[-d:], dtype=np.float32)
                except ValueError:
                    raise _unreadable(path, number) from None
    if not vectors:
        raise CourseError(f"{path} has none of the vocabulary's words. Is it a GloVe or word2vec text file?")
    return vectors


def _unreadable(path: Path, number: int) -> CourseError:
    return CourseError(f"{path}, line {number}: expected a word and its vector. Zipped and binary files are not read.")
