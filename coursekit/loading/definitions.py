"""A notebook's statements, by the names that they bind and change. Nothing is run here."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence

from coursekit.loading.statements import Statement, statements_of
from coursekit.notebook.cells import Cell, defined_names, parse_cell

DEFINED_NAME = re.compile(r"^\s?(?:def|class)\s+(\w+)|^(\w+)\s*=", re.MULTILINE)
LIKENESS_OF_AN_EDIT = 0.85


class Definitions:
    """`released` cells stand in for what the student deleted. In a `history` of runs even a stub replaces an answer."""

    def __init__(self, cells: Sequence[Cell], released: Sequence[Cell] = (), history: bool = False) -> None:
        self.history = history
        self.broken: dict[str, Cell] = {}  # The cells with a syntax error, by the names that they were to define.
        self.statements: list[Statement] = []
        self.changes: dict[str, list[Statement]] = defaultdict(list)
        self._bindings: dict[str, list[Statement]] = defaultdict(list)
        everything = [*released, *cells]
        for at, cell in enumerate(everything):
            if parse_cell(cell.source).error:
                names = [cell.id, *("".join(match) for match in DEFINED_NAME.findall(cell.source))]
                names += _names_it_had(cell, everything[:at]) if history else []
                self.broken |= dict.fromkeys(names, cell)
            for statement in statements_of(cell.source):
                self._add(statement.at(len(self.statements)))

    def _add(self, statement: Statement) -> None:
        self.statements.append(statement)
        for name in statement.binds:
            self._bindings[name].append(statement)
            if self.history:
                self.broken.pop(name, None)
        for name in statement.changes:
            self.changes[name].append(statement)

    def bindings(self, name: str) -> list[Statement]:
        found = self._bindings.get(name, [])
        return found if self.history else [statement for statement in found if not statement.is_untouched_stub] or found

    def answer(self, name: str) -> Statement | None:
        """The last definition of an exercise, or failing that the last statement that binds its name."""
        found = self.bindings(name)
        return next(reversed([statement for statement in found if statement.is_definition] or found), None)

    def is_written(self, name: str) -> bool:
        answer = self.answer(name)
        return name in self.broken or bool(answer and not answer.is_untouched_stub)


def _names_it_had(broken: Cell, earlier: Sequence[Cell]) -> list[str]:
    """A slip may be in the very line that names the function. Before it, the cell was much the same."""
    sources = [cell.source for cell in earlier if defined_names(cell.source)]
    alike = difflib.get_close_matches(broken.source, sources, 1, LIKENESS_OF_AN_EDIT)
    return [name for source in alike for name in defined_names(source)]
