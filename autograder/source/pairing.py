"""Keep `<a>.py` and `<a>.ipynb` in step. Either may be edited, and no edit is overwritten."""

import copy
import difflib
import hashlib
import json
import re
from collections import Counter
from pathlib import Path

import jupytext
import nbformat
from jupytext.cell_metadata import text_to_metadata
from nbformat import NotebookNode

from autograder.source.places import slip_on
from coursekit.errors import CourseError
from coursekit.notebook.cells import SETTINGS
from coursekit.notebook.editions import EDITIONS, FULL, belongs
from coursekit.notebook.files import write_atomically
from coursekit.notebook.saved import fingerprint

KERNEL = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}
KEPT_METADATA = ("nbgrader", "tags")
SET_ASIDE = "in_its_editions"
AGREED = "paired_content"  # In the notebook's metadata: what both files held when they last agreed.


def read_source(folder: Path) -> NotebookNode:
    """The cells of all editions, after bringing the older of the two files up to date."""
    script_path, notebook_path = folder / f"{folder.name}.py", folder / f"{folder.name}.ipynb"
    script, notebook = _read(script_path), _read(notebook_path)
    if script is None and notebook is None:
        raise CourseError(f"{script_path} is missing.")
    agreed = notebook.metadata.get(AGREED) if notebook else None
    in_script, in_notebook = _content(script), _content(notebook)
    if script and (notebook is None or in_notebook in (agreed, in_script)):
        newest = tidy(script.cells)
    elif notebook and (script is None or in_script == agreed):
        plain = tidy(notebook.cells)
        plain.metadata = {"jupytext": {"notebook_metadata_filter": "-all"}}
        text = jupytext.writes(plain, "py:percent")
        write_atomically(script_path, text.encode())
        newest = tidy(jupytext.reads(text, "py:percent").cells)
    else:
        raise CourseError(
            f"{script_path} and {notebook_path.name} were both edited. "
            "Carry the changes over into one, delete the other, and run this again."
        )
    newest.metadata[AGREED] = _content(newest)
    if newest.metadata[AGREED] != agreed:
        write_notebook(notebook_path, _runnable(newest))
    return newest


def _runnable(notebook: NotebookNode) -> NotebookNode:
    """The full edition. The cells of the others are raw, and hide their headers from nbgrader."""
    runnable = copy.deepcopy(notebook)
    for at, cell in enumerate(runnable.cells):
        if not belongs(cell.metadata.get("tags", []), FULL):
            metadata = {"tags": cell.metadata.pop("tags"), SET_ASIDE: {"cell_type": cell.cell_type, **cell.metadata}}
            runnable.cells[at] = nbformat.v4.new_raw_cell(cell.source, metadata=metadata, id=cell.id)
    return runnable


def tidy(cells: list[NotebookNode]) -> NotebookNode:
    """A notebook of these cells, without outputs, and with ids that depend on the content alone."""
    makers = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    notebook = nbformat.v4.new_notebook(metadata=KERNEL)
    seen: Counter[str] = Counter()
    for cell in cells:
        if not cell.source.strip():
            continue
        metadata = {name: cell.metadata[name] for name in KEPT_METADATA if cell.metadata.get(name)}
        made = makers.get(cell.cell_type, nbformat.v4.new_raw_cell)(cell.source.strip("\n"), metadata=metadata)
        name = metadata.get("nbgrader", {}).get("grade_id") or fingerprint(cell.source)
        seen[name] += 1
        made.id = name if seen[name] == 1 else f"{name}-{seen[name]}"
        notebook.cells.append(made)
    return notebook


def notebook_bytes(notebook: NotebookNode) -> bytes:
    return str(nbformat.writes(notebook) + "\n").encode()


def write_notebook(path: Path, notebook: NotebookNode) -> None:
    data = notebook_bytes(notebook)
    if not path.exists() or path.read_bytes() != data:
        write_atomically(path, data)


def _read(path: Path) -> NotebookNode | None:
    if not path.exists():
        return None
    try:
        text = path.read_text(encoding="utf-8-sig")
        notebook = nbformat.reads(text, 4) if path.suffix == ".ipynb" else jupytext.reads(text, "py:percent")
    except (ValueError, nbformat.ValidationError) as error:
        raise CourseError(f"{path} cannot be read: {str(error)[:200]}") from error
    for cell in notebook.cells:
        cell.metadata |= cell.metadata.pop(SET_ASIDE, {})
        cell.cell_type = cell.metadata.pop("cell_type", cell.cell_type)
    for number, line in enumerate(text.split("\n"), 1) if path.suffix == ".py" else ():
        if problem := _header_problem(line):
            raise slip_on(path, number, problem)
    if any(cell.get("attachments") for cell in notebook.cells):
        raise CourseError(f"{path} has a pasted picture, which the .py file cannot hold. List it in `ships` instead.")
    return notebook


def _header_problem(line: str) -> str:
    """jupytext takes a header that it cannot parse for a plain cell or a comment, which would release its answer."""
    if not re.match(r"\s*#*\s*%.*(nbgrader|grade_id|\btags?\s*=)", line):
        return ""
    metadata = text_to_metadata(line.partition("%%")[2], allow_title=True)[1] if re.match("# ?%% ", line) else {}
    if re.search("nbgrader|grade_id", line) and not isinstance(metadata.get("nbgrader"), dict):
        return "this cell header is not `# %%`, `nbgrader=` and valid JSON."
    if re.search(r"\btags?\s*=", line) and not isinstance(metadata.get("tags"), list):
        return 'in a cell header, tags are written like `tags=["pytorch", "lab"]`.'
    known = [*EDITIONS, SETTINGS]
    for tag in (str(tag) for tag in metadata.get("tags", []) if tag not in known):
        for meant in difflib.get_close_matches(tag.lower(), known, 1, 0.7):
            return f"'{tag}' is no tag of ours. Is it '{meant}'?"
    return ""


def _content(notebook: NotebookNode | None) -> str | None:
    if notebook is None:
        return None
    cells = [[cell.cell_type, cell.source, cell.metadata] for cell in tidy(notebook.cells).cells]
    return hashlib.sha256(json.dumps(cells, sort_keys=True).encode()).hexdigest()[:16]
