"""Writing a file so that an interruption leaves the old one whole, and importing one by its path."""

import importlib.util
import os
import sys
import threading
from pathlib import Path
from types import ModuleType

from coursekit.notebook.editions import FULL, in_edition


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def import_file(path: Path, edition: str = FULL) -> ModuleType:
    """Under a name of its own, since every assignment has a `cases.py`; and from source, never from stale bytecode."""
    name = f"{path.parent.name}_{path.stem}".replace(".", "_")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    source = in_edition(path.read_text(encoding="utf-8-sig"), edition, keep_line_numbers=True)
    exec(compile(source, str(path), "exec"), vars(module))
    return module
