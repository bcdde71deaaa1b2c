"""Running a function while noting the value of every expression in it, and each call of what it was handed.

From the solution this gives a case's landmarks: bare numbers, sorted by shape, with no word of how they were made.
"""

import ast
import importlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coursekit.diagnosis.subject import copy_of
from coursekit.loading.statements import Statement
from coursekit.running.wire import DTYPES

WATCH = "watch_expression_"
WATCHED = (
    ast.Call,
    ast.BinOp,
    ast.UnaryOp,
    ast.Subscript,
    ast.Compare,
    ast.IfExp,
    ast.ListComp,
    ast.Name,
    ast.Attribute,
)
CONCEPT = re.compile(r"# Concept: (.+)")  # In the solution, above the line that computes it.
LARGEST_VALUE, MOST_EVALUATIONS = 500, 40


@dataclass(frozen=True, eq=False)
class Site:
    statement: Statement
    node: ast.expr  # Of the statement's own tree.
    within: ast.stmt  # The innermost statement around it.
    callee: str  # If it calls an argument, or a part of one.
    handed_to: str  # If it is an argument of such a call.


def as_array(value: Any) -> np.ndarray | None:
    """None for what is no number, is large, or has no value yet because it is being traced."""
    try:
        if hasattr(value, "detach"):
            value = value.detach()
        if not hasattr(value, "shape") and not isinstance(value, int | float | list):
            return None
        array = np.array(value.numpy() if hasattr(value, "numpy") else value)
    except Exception:
        return None
    return array if array.dtype.str in DTYPES and array.size <= LARGEST_VALUE else None


class Watcher:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self.sites: list[Site] = []
        self.instrumented = {
            statement: replace(statement, node=self._instrument(statement)) for statement in statements
        }
        self.restart()

    def restart(self, site: Site | None = None, stand_ins: Sequence[np.ndarray] = ()) -> None:
        """With a site, nothing is noted, and that expression gives these values in turn."""
        self.values: dict[Site, list[Any]] = defaultdict(list)  # In the order of their first evaluation.
        self._site, self._stand_ins = site, iter(stand_ins)

    def names(self) -> dict[str, Callable[[int, Any], Any]]:
        def watch(number: int, value: Any) -> Any:
            site = self.sites[number]
            if self._site:
                return _like(value, next(self._stand_ins)) if site is self._site else value
            array = as_array(value)
            self.values[site].append(value if array is None and isinstance(value, tuple) else array)
            return value

        return {WATCH: watch}

    def calls(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for site in (site for site in self.values if site.callee):
            counts[site.callee] += len(self.values[site])
        return counts

    def series(self, site: Site) -> list[np.ndarray]:
        values = self.values[site]
        return values if len(values) <= MOST_EVALUATIONS and all(isinstance(one, np.ndarray) for one in values) else []

    def landmarks(self) -> dict[str, Any]:
        distinct: dict[bytes, dict[str, Any]] = {}
        for site in self.values:
            is_whole = getattr(site.within, "value", None) is site.node
            above = site.statement.cell_source.split("\n")[site.within.lineno - 2]
            concept = found[1] if is_whole and (found := CONCEPT.search(above)) else ""
            if series := self.series(site):
                known = distinct.setdefault(
                    b"".join(repr(one.shape).encode() + one.tobytes() for one in series),
                    {"values": series, "concept": ""},
                )
                known["concept"] = known["concept"] or concept
        ordered = sorted(
            distinct.values(), key=lambda one: (one["values"][0].shape, float(np.nansum(one["values"][0])))
        )
        return {"values": ordered, "calls": dict(sorted(self.calls().items()))}

    def _instrument(self, statement: Statement) -> ast.stmt:
        tree = copy_of(statement)
        originals = dict(zip(ast.walk(tree), ast.walk(statement.node), strict=True))
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        outer = [
            node
            for node in functions
            if node is tree or node in getattr(tree, "body", []) and isinstance(tree, ast.ClassDef)
        ]
        handed = {one.arg for node in outer for one in node.args.args if not _is_array(one.annotation)}

        def visit(node: ast.AST, within: ast.AST, handed_to: str) -> Any:
            within = node if isinstance(node, ast.stmt) else within
            callee = _callee(node, handed)
            for field, value in ast.iter_fields(node):
                if field in ("annotation", "returns", "decorator_list", "bases", "pattern", "format_spec"):
                    continue
                # An argument's parts are no arguments, unless they are the items of a tuple.
                receiver = (
                    callee
                    if field in ("args", "keywords")
                    else handed_to
                    if isinstance(node, ast.Tuple | ast.keyword)
                    else ""
                )
                if field == "func":
                    if isinstance(value, ast.Attribute):
                        value.value = visit(value.value, within, "")
                elif isinstance(value, list):
                    value[:] = [visit(one, within, receiver) if isinstance(one, ast.AST) else one for one in value]
                elif isinstance(value, ast.AST):
                    setattr(node, field, visit(value, within, receiver))
            is_read = isinstance(node, WATCHED) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            if not is_read or isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super":
                return node
            self.sites.append(Site(statement, originals[node], originals[within], callee, handed_to))  # type: ignore[arg-type]
            wrapped = ast.Call(ast.Name(WATCH, ast.Load()), [ast.Constant(len(self.sites) - 1), node], [])  # type: ignore[list-item]
            return ast.copy_location(wrapped, node)

        return ast.fix_missing_locations(visit(tree, tree, ""))


def _callee(node: ast.AST, handed: set[str]) -> str:
    name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    is_plain = re.fullmatch(r"\w+(\.\w+)?", name) and name.partition(".")[0] in handed
    return name if is_plain and name.partition(".")[2] not in dir(np.ndarray) + dir(dict) else ""


def _is_array(annotation: ast.expr | None) -> bool:
    return isinstance(annotation, ast.Subscript) and getattr(annotation.value, "id", "") in ("Float", "Int", "Bool")


def _like(value: Any, array: np.ndarray) -> Any:
    """The array as the kind of thing that the value is."""
    if hasattr(value, "new_tensor"):
        return value.new_tensor(array)
    if hasattr(value, "numpy"):
        return importlib.import_module("tensorflow").constant(array.astype(value.numpy().dtype))
    return array.tolist() if isinstance(value, int | float | list) and not hasattr(value, "shape") else array.copy()


def is_among(series: Sequence[np.ndarray], landmarks: Mapping[str, Any]) -> bool:
    """Whether the solution had each of these values too, in any arrangement of axes of size one."""
    known = [value for one in landmarks["values"] for value in one["values"]]
    return all(any(are_equal(value, other) for other in known) for value in series)


def are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    first, second = first.squeeze(), second.squeeze()
    return first.shape == second.shape and bool(np.allclose(first * 1.0, second * 1.0, 1e-3, 1e-5, equal_nan=True))
