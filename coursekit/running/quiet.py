"""TensorFlow writes lines about CUDA and absl as it loads, whatever its log level. They read like errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_start_up_lines() -> Iterator[None]:
    usual, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, 2)
        yield
    finally:
        os.dup2(usual, 2)
        os.close(usual)
        os.close(null)
