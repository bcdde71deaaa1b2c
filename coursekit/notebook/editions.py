"""Which cells belong to an edition: those that are tagged with it, and those that are tagged with none."""

import re
from collections.abc import Iterable
from pathlib import Path

FULL = "full"
CASES = "cases.py"
EDITIONS = (FULL, "pytorch", "lab")
TAGS = re.compile(r"\btags *= *\[(.*?)\]")
CELL_HEADER = re.compile(r"(?m)^# %%.*\n?")


def editions_in(tags: Iterable[str]) -> list[str]:
    return [tag for tag in tags if tag in EDITIONS]


def belongs(tags: Iterable[str], edition: str) -> bool:
    return edition in (editions_in(tags) or EDITIONS)


def in_edition(text: str, edition: str, keep_line_numbers: bool = False) -> str:
    """A Python file, such as cases.py, without the `# %% tags=[...]` cells of other editions."""
    first, *cells = CELL_HEADER.split(text)
    for header, cell in zip(CELL_HEADER.findall(text), cells, strict=True):
        if belongs(re.findall(r"\w+", "".join(TAGS.findall(header))), edition):
            first += header * keep_line_numbers + cell
        elif keep_line_numbers:
            first += "\n" * (header + cell).count("\n")
    return first


def shipped_files(folder: Path, names: Iterable[str], edition: str) -> dict[str, bytes]:
    """As students get them."""
    files = {name: (folder / name).read_bytes() for name in names}
    return files | {CASES: in_edition(files[CASES].decode("utf-8-sig"), edition).encode()}
