"""Which cells belong to an edition: those that are tagged with it, and those that are tagged with none."""

import re
from collections.abc import Iterable

FULL = "full"
EDITIONS = (FULL, "pytorch", "lab")
CELL_HEADER = re.compile(r"(?m)^# %%.*\n?")


def editions_in(tags: Iterable[str]) -> list[str]:
    return [tag for tag in tags if tag in EDITIONS]


def belongs(tags: Iterable[str], edition: str) -> bool:
    return edition in (editions_in(tags) or EDITIONS)


def in_edition(text: str, edition: str, keep_line_numbers: bool = False) -> str:
    """A Python file, such as cases.py, without the `# %% tags=[...]` cells of other editions."""
    first, *cells = CELL_HEADER.split(text)
    for header, cell in zip(CELL_HEADER.findall(text), cells, strict=True):
        kept = cell if belongs(re.findall(r"\w+", header), edition) else ""
        first += "\n" * (1 + cell.count("\n") - kept.count("\n")) * keep_line_numbers + kept
    return first
