"""A student's notebook file, however it was saved or rearranged. Only what marking needs is read."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from coursekit.errors import CourseError

MOST_BYTES = 200 * 2**20
MOST_CELLS = 5000
LONGEST_CELL = 200_000
MOST_SOURCE = 2_000_000
PASTED = re.compile(r"data:(image/[\w+.-]+);base64,([\w+/=]+)")
ATTACHED = re.compile(r"attachment:([^)\n\"'>]{1,200})")


@dataclass(frozen=True)
class SavedCell:
    is_code: bool
    source: str
    grade_id: str = ""
    cell_id: str = ""
    outputs: list[dict[str, Any]] = field(default_factory=list)
    attachments: dict[str, Any] = field(default_factory=dict)
    run_number: int = 0  # Larger was run later; 0 if it never was.


def read_notebook(data: bytes) -> list[SavedCell]:
    if len(data) > MOST_BYTES:
        raise CourseError(f"The notebook is larger than {MOST_BYTES // 2**20} MB. Clear its largest outputs.")
    try:
        cells = json.loads(data)["cells"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise CourseError("The notebook is not a readable .ipynb file: it may be empty, cut off or renamed.") from error
    if not isinstance(cells, list) or len(cells) > MOST_CELLS:
        raise CourseError(f"The notebook must hold a list of at most {MOST_CELLS} cells.")
    saved = [_read_cell(cell) for cell in cells if isinstance(cell, dict)]
    if sum(len(cell.source) for cell in saved) > MOST_SOURCE:
        raise CourseError(f"The notebook's cells hold more than {MOST_SOURCE:,} characters, outputs aside.")
    return saved


def text_of(value: Any) -> str:
    """The format stores text whole or as a list of lines."""
    text = "".join([line for line in (value if isinstance(value, list) else [value]) if isinstance(line, str)])
    return text.replace("\r\n", "\n").encode("utf-8", "replace").decode("utf-8")


def mapping_at(item: Any, *path: str) -> dict[str, Any]:
    for name in path:
        item = item.get(name) if isinstance(item, dict) else None
    return item if isinstance(item, dict) else {}


@lru_cache(maxsize=1024)  # Released cells recur from one student to the next.
def fingerprint(text: str) -> str:
    return hashlib.sha256("".join(_without_pictures(text, {})[0].split()).encode()).hexdigest()[:12]


def _without_pictures(source: str, attachments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Colab pastes a picture into the text, and JupyterLab calls each one image.png. Here its content names it."""
    named: dict[str, Any] = {}

    def attach(bundle: Any) -> str:
        named[name := hashlib.sha256(repr(bundle).encode("utf-8", "replace")).hexdigest()[:12]] = bundle
        return f"attachment:{name}"

    def rename(found: re.Match[str]) -> str:
        name = unquote(found[1])
        return attach(attachments[name]) if name in attachments else found[0]

    source = ATTACHED.sub(rename, source) if attachments else source
    return PASTED.sub(lambda found: attach({found[1]: found[2]}), source), named


def _read_cell(cell: dict[str, Any]) -> SavedCell:
    outputs, source, attachments = cell.get("outputs"), text_of(cell.get("source")), mapping_at(cell, "attachments")
    if cell.get("cell_type") != "code":
        source, attachments = _without_pictures(source, attachments)
    return SavedCell(
        is_code=cell.get("cell_type") == "code",
        source=source,
        grade_id=text_of(mapping_at(cell, "metadata", "nbgrader").get("grade_id")),
        cell_id=text_of(cell.get("id") or mapping_at(cell, "metadata").get("id")),
        outputs=[output for output in outputs if isinstance(output, dict)] if isinstance(outputs, list) else [],
        attachments=attachments,
        run_number=count if isinstance(count := cell.get("execution_count"), int) and 0 < count < 2**31 else 0,
    )
