"""A code cell, and its Python with the magics seen through."""

import ast
import hashlib
import re
import textwrap
import threading
import warnings
from dataclasses import dataclass, field
from functools import lru_cache

FILE_PREFIX = "<cell "
CACHED_CELLS = 512  # A few notebooks' worth: provided cells recur from one student to the next.
# These run the code that they wrap, so its definitions count.
WRAPPING_CELL_MAGIC = re.compile(r"\A(\s*)(%%(?:time|capture|prun)\b)")
LINE_START = r"(?m)^([ \t]{0,80}(?:\w[\w, ]{0,80}= {0,9})?)"
WRAPPING_LINE_MAGIC = re.compile(LINE_START + r"%(?:time|prun)[ \t]+")
OTHER_MAGIC = re.compile(LINE_START + r"(?:!(?!=)|%[a-z])(?:.*\\\n)*.*")
HELP = re.compile(r"(?m)^([ \t]*)(?:\?+[\w.]+|[\w.]+\?+)[ \t]*$")
PASTED_PROMPT = re.compile(r"(?m)^(?:>>>|\.\.\.)(?: |$)")
PARSING = threading.RLock()  # Python's parser is not safe to share between threads.

ANSWER, SETTINGS, CHECK, PROVIDED = "answer", "settings", "check", "provided"


@dataclass(frozen=True)
class Cell:
    source: str
    id: str = ""  # nbgrader's grade id, where the cell still has one.
    role: str = ""  # Of released cells: ANSWER, SETTINGS, CHECK or PROVIDED.
    run_number: int = field(default=0, compare=False)  # Of a student's cells: larger was run later.


@dataclass(frozen=True)
class ParsedCell:
    filename: str
    python: str
    statements: list[ast.stmt]
    error: str = ""


@lru_cache(maxsize=CACHED_CELLS)
def parse_cell(source: str) -> ParsedCell:
    filename = f"{FILE_PREFIX}{hashlib.sha256(source.encode('utf-8', 'replace')).hexdigest()[:12]}>"
    try:
        try:
            return _parse(source, filename)
        except SyntaxError:
            return _parse(_without_magics(source), filename)
    except SyntaxError as error:
        line = (error.text or "").strip()[:160]
        return ParsedCell(filename, "", [], f"{type(error).__name__}: {error.msg}\nLine {error.lineno}: {line}")
    except (ValueError, RecursionError, MemoryError) as error:
        cause = str(error)[:160] or "it nests too deeply"
        return ParsedCell(filename, "", [], f"Python cannot read this cell: {cause}")


def defined_names(source: str) -> list[str]:
    return [node.name for node in parse_cell(source).statements if isinstance(node, ast.FunctionDef | ast.ClassDef)]


def _parse(source: str, filename: str) -> ParsedCell:
    with PARSING, warnings.catch_warnings(action="ignore"):
        statements = ast.parse(source, filename).body
    return ParsedCell(filename, source, statements)


def _without_magics(source: str) -> str:
    """Keeps the line numbers. IPython's own transformer reads the whole cell again for every magic in it."""
    source = WRAPPING_LINE_MAGIC.sub(r"\1", WRAPPING_CELL_MAGIC.sub(r"\1# \2", source))
    if source.lstrip().startswith("%%"):
        return ""  # The cell is in another language.
    source = HELP.sub(r"\1None", OTHER_MAGIC.sub(lambda line: line[1] + "None" + "\n" * line[0].count("\n"), source))
    return textwrap.dedent(PASTED_PROMPT.sub("", source))
