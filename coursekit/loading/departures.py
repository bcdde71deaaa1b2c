"""Where a notebook departs from the course rules. This takes no points; it tells the student and the TA."""

import ast
from collections.abc import Sequence
from functools import lru_cache

from coursekit.loading.failures import shorten
from coursekit.loading.statements import IMPORTS, Statement, statements_of
from coursekit.notebook.cells import ANSWER, CACHED_CELLS, SETTINGS, Cell, parse_cell

MOST_LISTED = 8
STUB_LINES = {"# YOUR CODE HERE", "raise NotImplementedError"}
Signatures = set[tuple[str, ...]]


def departures(cells: Sequence[Cell], released: Sequence[Cell]) -> list[str]:
    """Statements are compared, not text, so moving, splitting and reformatting cells break no rule."""
    stubs = {cell.id: cell for cell in released if cell.role == ANSWER}
    own = [_statements(cell, frozenset(stubs)) for cell in cells]
    present = {text for statements in own for text in statements}
    defined = {getattr(one.node, "name", ""): one for cell in cells for one in statements_of(cell.source)}
    broken = "\n".join(cell.source for cell in cells if parse_cell(cell.source).error)
    free = {text for cell in released if cell.role in (ANSWER, SETTINGS) for text in _statements(cell)}
    provided = {
        text: node
        for cell in released
        if cell.role not in (ANSWER, SETTINGS)
        for text, node in _statements(cell).items()
    }
    found = [_describe(node, "changed or removed") for text, node in provided.items() if text not in present]
    whole_cells = [set(_statements(cell)) for cell in released if cell.role not in (ANSWER, SETTINGS)]
    for statements in own:
        added = [node for text, node in statements.items() if text not in provided and text not in free]
        # A short provided cell, such as a `check`, may well have been copied into an added one.
        if added and any(len(whole) > 1 and whole <= statements.keys() for whole in whole_cells):
            found += [_describe(node, "added to a provided cell") for node in added]
    for name, stub in stubs.items():
        if name in defined:
            found += _outside_stub(name, *_stub(stub), defined[name])
        elif name not in broken:
            found.append(f"`{name}` was renamed or removed.")
    found = list(dict.fromkeys(found))
    return found[:MOST_LISTED] + [f"…and {len(found) - MOST_LISTED} more."] * (len(found) > MOST_LISTED)


@lru_cache(maxsize=CACHED_CELLS)
def _statements(cell: Cell, but: frozenset[str] = frozenset()) -> dict[str, ast.stmt]:
    """By their text, `but` for the definitions of these names."""
    nodes = [statement.node for statement in statements_of(cell.source)]
    return {_text(node): node for node in nodes if getattr(node, "name", None) not in but}


def _text(node: ast.AST) -> str:
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):
        return "(code that nests too deeply to show)"


def _describe(node: ast.stmt, what: str) -> str:
    subject = "An import" if isinstance(node, IMPORTS) else "Code outside the stubs"
    return f"{subject} was {what}: `{shorten(_text(node).splitlines()[0], 70)}`"


@lru_cache(maxsize=CACHED_CELLS)
def _stub(cell: Cell) -> tuple[Signatures, list[str]]:
    """Its signatures, and the first line of each statement that it provides."""
    released = next(node for node in parse_cell(cell.source).statements if getattr(node, "name", "") == cell.id)
    lines = [
        _text(node).splitlines()[0]
        for function in _functions(released)
        for node in function.body[bool(ast.get_docstring(function)) :]
        if not isinstance(node, ast.FunctionDef)
    ]
    return _signatures(released), [line for line in lines if line not in STUB_LINES]


def _outside_stub(name: str, signatures: Signatures, provided: list[str], answer: Statement) -> list[str]:
    if signatures - _signatures(answer.node):
        return [f"The signature of `{name}` was changed."]
    lines = {line.strip() for line in _text(answer.node).splitlines()} if provided else ()
    lost = [line for line in provided if line not in lines]
    return [f"Provided code in `{name}` was changed or removed: `{shorten(line, 70)}`" for line in lost]


def _functions(definition: ast.stmt) -> list[ast.FunctionDef]:
    """`ast.walk` would look through every expression as well."""
    nodes: list[ast.AST] = [definition]
    for node in nodes:
        nodes += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    return [node for node in nodes if isinstance(node, ast.FunctionDef)]


def _signatures(definition: ast.stmt) -> Signatures:
    functions = _functions(definition)
    return {(node.name, *(argument.arg for argument in node.args.args + node.args.kwonlyargs)) for node in functions}
