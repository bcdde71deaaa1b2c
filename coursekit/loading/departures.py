"""Where a notebook departs from the course rules. This takes no points; it tells the student and the TA."""

import ast
from collections.abc import Sequence
from functools import lru_cache

from coursekit.loading.failures import shorten
from coursekit.loading.statements import IMPORTS, statements_of
from coursekit.notebook.cells import ANSWER, CACHED_CELLS, SETTINGS, Cell, parse_cell

MOST_LISTED = 8
STUB_LINES = {"# YOUR CODE HERE", "raise NotImplementedError"}


def departures(cells: Sequence[Cell], released: Sequence[Cell]) -> list[str]:
    """Statements are compared, not text, so moving, splitting and reformatting cells break no rule."""
    own = [_statements(cell) for cell in cells]
    present = {text for statements in own for text in statements}
    defined = {getattr(node, "name", ""): (node, text) for statements in own for text, node in statements.items()}
    broken = "\n".join(cell.source for cell in cells if parse_cell(cell.source).error)
    free = {text for cell in released if cell.role in (ANSWER, SETTINGS) for text in _statements(cell)}
    provided = {
        text: node
        for cell in released
        if cell.role not in (ANSWER, SETTINGS)
        for text, node in _statements(cell).items()
    }
    found = [_describe(node, "changed or removed") for text, node in provided.items() if text not in present]
    answer_names = {cell.id for cell in released if cell.role == ANSWER}
    whole_cells = [set(_statements(cell)) for cell in released if cell.role not in (ANSWER, SETTINGS)]
    for statements in own:
        # A short provided cell, such as a `check`, may well have been copied into an added one.
        if any(len(whole) > 1 and whole <= statements.keys() for whole in whole_cells):
            found += [
                _describe(node, "added to a provided cell")
                for text, node in statements.items()
                if text not in provided and text not in free and getattr(node, "name", "") not in answer_names
            ]
    for cell in released:
        if cell.role == ANSWER and cell.id in defined:
            found += _outside_stub(cell, *defined[cell.id])
        elif cell.role == ANSWER and cell.id not in broken:
            found.append(f"`{cell.id}` was renamed or removed.")
    found = list(dict.fromkeys(found))
    return found[:MOST_LISTED] + [f"…and {len(found) - MOST_LISTED} more."] * (len(found) > MOST_LISTED)


@lru_cache(maxsize=CACHED_CELLS)
def _statements(cell: Cell) -> dict[str, ast.stmt]:
    return {_text(statement.node): statement.node for statement in statements_of(cell.source)}


def _text(node: ast.AST) -> str:
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):
        return "(code that nests too deeply to show)"


def _describe(node: ast.stmt, what: str) -> str:
    subject = "An import" if isinstance(node, IMPORTS) else "Code outside the stubs"
    return f"{subject} was {what}: `{shorten(_text(node).splitlines()[0], 70)}`"


def _outside_stub(stub: Cell, answer: ast.stmt, answer_text: str) -> list[str]:
    released = next(node for node in parse_cell(stub.source).statements if getattr(node, "name", "") == stub.id)
    if _signatures(released) - _signatures(answer):
        return [f"The signature of `{stub.id}` was changed."]
    lines = {line.strip() for line in answer_text.splitlines()}
    kept = [
        _text(node).splitlines()[0]
        for function in ast.walk(released)
        if isinstance(function, ast.FunctionDef)
        for node in function.body[bool(ast.get_docstring(function)) :]
        if not isinstance(node, ast.FunctionDef)
    ]
    lost = [line for line in kept if line not in lines and line not in STUB_LINES]
    return [f"Provided code in `{stub.id}` was changed or removed: `{shorten(line, 70)}`" for line in lost]


def _signatures(definition: ast.stmt) -> set[tuple[str, ...]]:
    functions = [node for node in ast.walk(definition) if isinstance(node, ast.FunctionDef)]
    return {(node.name, *(argument.arg for argument in node.args.args + node.args.kwonlyargs)) for node in functions}
