"""The same random numbers at every run of an answer, even from generators that it makes without a seed."""

import os
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from coursekit.running.answers import framework_calls

SEED = 0
_seed_generator = random.Random.seed


def seed_everything(frameworks: Sequence[str]) -> None:
    """This replaces the system's source of entropy, so it is for child processes alone."""
    entropy = random.Random(SEED)

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        _seed_generator(generator, entropy.getrandbits(64) if a is None else a, version)

    os.urandom = random._urandom = entropy.randbytes  # type: ignore[attr-defined]
    random.Random.seed = seed  # type: ignore[method-assign, assignment]
    random.seed(SEED)
    np.random.seed(SEED)
    for framework in frameworks:
        framework_calls(framework).seed_random_numbers(SEED)
