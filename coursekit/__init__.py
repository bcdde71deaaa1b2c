"""What runs on a student's machine."""

import importlib
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coursekit.student.checking import check, hand_in, passes, ready, save_weights, start, summary

__all__ = ["check", "hand_in", "passes", "ready", "save_weights", "start", "summary"]

# TensorFlow's start-up log reads like a list of errors.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

# PyTorch's optimisers load triton where it is installed. Loaded after TensorFlow 2.20 or 2.21, it aborts the process.
with suppress(ImportError):
    importlib.import_module("triton")


def __getattr__(name: str) -> Any:
    """These need IPython, which is slow to import and of no use to the commands."""
    if name not in __all__:
        raise AttributeError(f"module 'coursekit' has no attribute '{name}'")
    return getattr(importlib.import_module("coursekit.student.checking"), name)
