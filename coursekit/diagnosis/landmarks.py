"""Where the student's values part from the solution's: the first expression whose replacement mends the result."""

import ast
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coursekit.diagnosis.relations import relation, sentence, sizes_in
from coursekit.diagnosis.subject import Line, Subject
from coursekit.diagnosis.watching import Site, Watcher, are_equal, is_among
from coursekit.judging.comparing import Stage

WRITTEN_INFINITY = re.compile(r"-?(\w+\.inf|float\('-?inf'\))")  # As a search for a minimum starts with.


@dataclass(frozen=True)
class Parting:
    hint: str
    line: Line
    suspects: list[Line]  # That line, and those before it that feed it and are not known to be right.


class Trace:
    """One run of the answer on its most telling case."""

    def __init__(self, subject: Subject) -> None:
        known, case = subject.key.landmarks, subject.telling_case
        counts = [len(one.get("values", ())) for one in known] or [0] * len(subject.stages)
        # While it is traced, a tensor has no value. Then a case that runs eagerly tells more.
        alike = [other for other in subject.failed if subject.stages[other] == subject.stages[case]]
        richest = max(alike, key=counts.__getitem__)
        self._subject, self._case = subject, richest if counts[richest] > 2 * counts[case] else case
        self._landmarks = known[self._case] if known and known[self._case] else {"values": [], "calls": {}}
        self._watcher = Watcher(subject.own)
        self._answer = subject.load(self._watcher.instrumented, **self._watcher.names())
        subject.run(self._answer, self._case)
        self._series = {site: self._watcher.series(site) for site in list(self._watcher.values)}
        self._right = {site for site, series in self._series.items() if series and is_among(series, self._landmarks)}
        self.calls, self.wanted_calls = self._watcher.calls(), self._landmarks["calls"]

    def doubtful_lines(self) -> list[Line]:
        """Those that compute something that the solution never has, in the order in which they ran."""
        return list(
            dict.fromkeys((site.statement, site.within.lineno) for site in self._series if self._is_doubtful(site))
        )

    def parting(self, deadline: float) -> Parting | None:
        for site, landmark in self._replacements():
            if time.monotonic() > deadline:
                break
            self._watcher.restart(site, landmark["values"])
            if self._subject.stage(self._answer, self._case) > Stage.VALUES:
                line, feeding = (site.statement, site.node.lineno), self._feeding(site)
                if isinstance(site.node, ast.Name) and len(feeding) == 1 and not site.handed_to:
                    line = feeding[0]  # A name only passes on what that line made.
                elif isinstance(site.node, ast.Name) and not feeding and not site.handed_to:
                    return None  # Where its value came from is not known.
                return Parting(self._describe(site, landmark), line, [*feeding, line])
        return None

    def _is_doubtful(self, site: Site) -> bool:
        is_whole = getattr(site.within, "value", None) is site.node
        is_size = all(
            value.ndim == 0 and value.dtype.kind != "f" for value in self._series[site]
        ) and "shape" in ast.unparse(site.node)
        return is_whole and bool(self._series[site]) and site not in self._right and not is_size

    def _replacements(self) -> Iterator[tuple[Site, dict]]:
        any_shape = self._subject.stages[self._case] < Stage.FINITE
        filled = {name for site in self._series for name in _filled(site.within)}
        for site, series in self._series.items():
            # Another value for one that is right, or for an array that is yet to be filled, mends only by chance.
            if (
                not series
                or WRITTEN_INFINITY.fullmatch(ast.unparse(site.node))
                or site in self._right
                and not site.handed_to
                or _names(site.within, ast.Store) & filled
                and not np.any(series[0])
            ):
                continue
            is_whole = getattr(site.within, "value", None) is site.node
            for landmark in self._landmarks["values"]:
                values = landmark["values"]
                fits = len(values) == len(series) and (values[0].shape == series[0].shape or any_shape and is_whole)
                if fits and not all(
                    a.shape == b.shape and are_equal(a, b) for a, b in zip(series, values, strict=True)
                ):
                    yield site, landmark

    def _feeding(self, site: Site) -> list[Line]:
        wanted, lines = _names(site.node, ast.Load), []
        passes_on = isinstance(site.node, ast.Name) or isinstance(site.node, ast.Call) and not site.node.args
        earlier = list(self._series)[: list(self._series).index(site)]
        for other in reversed(earlier):
            stored = _names(other.within, ast.Store) | _filled(other.within)
            is_whole = getattr(other.within, "value", None) is other.node
            if is_whole and other.within is not site.within and stored & wanted:
                is_plain = isinstance(other.within, ast.Assign) and not _filled(other.within)
                if (
                    self._is_doubtful(other)
                    or not is_plain
                    or passes_on
                    and isinstance(other.node, ast.Call)
                    and other not in self._right
                ):
                    lines.append((other.statement, other.within.lineno))
                    wanted |= _names(other.within, ast.Load)
                elif (
                    _is_a_count(self._series[other])
                    and "shape" not in (code := ast.unparse(other.node))
                    and "len(" not in code
                ):
                    lines.append((other.statement, other.within.lineno))  # Small numbers are equal by chance.
                elif other not in self._right:
                    wanted |= _names(other.node, ast.Load)
                elif site.handed_to and passes_on and stored & _names(site.node, ast.Load):
                    lines.append((other.statement, other.within.lineno))  # Right for another call, perhaps.
                else:
                    wanted -= stored
        inner = (node for node in ast.walk(site.statement.node) if isinstance(node, ast.FunctionDef))
        used = [node for node in inner if node.name in _names(site.node, ast.Load) and node is not site.statement.node]
        return [*((site.statement, node.lineno) for node in used), *lines[::-1]]

    def _describe(self, site: Site, landmark: dict) -> str:
        pairs = zip(self._series[site], landmark["values"], strict=True)
        got, wanted = next(((a, b) for a, b in pairs if a.shape != b.shape or not are_equal(a, b)), (np.zeros(()),) * 2)
        how, code = relation(got, wanted, sizes_in(self._subject.key.cases[self._case])), ast.unparse(site.node)
        what = f"`{code}`" if len(code) <= 50 else "What this line computes"
        if site.handed_to:
            return sentence(
                f"`{site.handed_to}` gets another value than it should: {what}", how or "is not what it needs"
            )
        needed = f" What is needed here is {landmark['concept']}." if landmark["concept"] else ""
        return sentence(what, how or "is not the value that is needed") + needed


def _is_a_count(series: list[np.ndarray]) -> bool:
    return len(series) > 1 and all(value.ndim == 0 and value.dtype.kind != "f" for value in series)


def _names(node: ast.AST, context: type) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, context)}


def _filled(statement: ast.stmt) -> set[str]:
    """As by `x[i] = …`, `x += …` and `x.append(…)`."""
    match statement:
        case ast.AugAssign(target) | ast.Assign([ast.Subscript(target)]) | ast.Expr(ast.Call(ast.Attribute(target))):
            return {one.id for one in ast.walk(target) if isinstance(one, ast.Name)}
    return set()
