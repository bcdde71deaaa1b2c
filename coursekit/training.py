"""What every training loop needs."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from coursekit.student.display import Notice

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str) -> "tqdm[Item]":
    """A text bar, which needs no widgets. It goes to stdout, since notebooks show stderr as an error."""
    return tqdm(items, desc=label, file=sys.stdout, mininterval=1, ncols=100)


@contextmanager
def interruptible() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        Notice("Interrupted. What the model has learned so far is kept.").show()
