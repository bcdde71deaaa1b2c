"""Which statements of a notebook an answer needs, and in what order. Nothing is run here.

Where a name is bound more than once, a saved notebook does not say which value a check saw. So there may be several
programs for one answer, and the best counts.
"""

import ast
import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from coursekit.loading.definitions import Definitions
from coursekit.loading.statements import STAR, Statement
from coursekit.notebook.cells import Cell

# What only reading data and training use.
DATA_MODULES = re.compile(r"(data_scripts|tqdm|google\.colab|coursekit\.(training|ready|passes|check))\b")
DATA_FUNCTIONS = {"open"}
MOST_PROGRAMS = 3


@dataclass(frozen=True)
class Program:
    name: str
    statements: list[Statement]
    needing_data: set[Statement]  # These are never run.
    broken: dict[str, Cell]  # Cells with a syntax error, by the names that it would have taken from them.

    @property
    def definition(self) -> Statement | None:
        return next((one for one in reversed(self.statements) if self.name in one.binds and one.is_definition), None)

    @property
    def fingerprint(self) -> str:
        """Equal for equal code, whatever its comments and layout."""
        parts = [statement.text for statement in self.statements if statement not in self.needing_data]
        parts += sorted(cell.source for cell in self.broken.values())
        return hashlib.sha256("\n".join(parts).encode("utf-8", "replace")).hexdigest()[:16]


def orders_of(cells: Sequence[Cell], released: Sequence[Cell]) -> list[Definitions]:
    """A saved notebook from top to bottom, and in the order in which its cells were last run, if that is another."""
    as_run = sorted(cells, key=lambda cell: cell.run_number)
    counts = [cell.run_number for cell in cells if cell.run_number]
    return [Definitions(order, released) for order in ([cells] if counts == sorted(counts) else [cells, as_run])]


def programs_for(name: str, orders: Sequence[Definitions]) -> list[Program]:
    """As its check saw it, in each order of the cells; and with the last value of every name."""
    readings = [*(_AsChecked(definitions, name) for definitions in orders), Reading(orders[0], name)]
    distinct: dict[str, Program] = {}
    for program in (reading.program() for reading in readings):
        distinct.setdefault(program.fingerprint, program)
    return list(distinct.values())


class Reading:
    """Takes the last binding of every name."""

    def __init__(self, definitions: Definitions, name: str) -> None:
        self._definitions, self._name = definitions, name
        self._horizon = math.inf  # Bindings below this position count only if there is none above.
        self._needs_data: dict[Statement, bool] = {}

    def program(self) -> Program:
        """Imports come first and needs before their users, wherever the cells were moved."""
        reached = self._reach(self._providers(self._name))
        ordered: dict[Statement, None] = {}
        entered = set()

        def place(statement: Statement) -> None:
            if statement not in entered:
                entered.add(statement)
                for needed, at_once in statement.needs.items():
                    if at_once and (earlier := self._binding(needed, statement)) in reached and earlier:
                        place(earlier)
                ordered[statement] = None

        for statement in sorted(reached, key=lambda statement: (not statement.is_import, statement.position)):
            place(statement)
        used = {self._name, *(name for statement in reached for name in statement.needs)}
        broken = {name: cell for name, cell in self._definitions.broken.items() if name in used and self._lacks(name)}
        return Program(self._name, list(ordered), set(filter(self.needs_data, reached)), broken)

    def all_text(self) -> str:
        """Of every statement that the name reaches, whether or not it needs data."""
        reached = self._reach(self._providers(self._name), whole=True)
        return "\n".join(statement.text for statement in sorted(reached, key=lambda statement: statement.position))

    def needs_data(self, statement: Statement) -> bool:
        if statement not in self._needs_data:
            reached = self._reach([statement], whole=True) if statement.calls_something else ()
            self._needs_data[statement] = any(map(self._touches_data, reached))
        return self._needs_data[statement]

    def _lacks(self, name: str) -> bool:
        """In a history, a cell is broken only until its name is bound again."""
        binding = self._binding(name)
        return self._definitions.history or binding is None or binding.is_untouched_stub

    def _candidates(self, name: str) -> list[Statement]:
        return self._definitions.bindings(name)

    def _binding(self, name: str, before: Statement | None = None) -> Statement | None:
        found, end = self._candidates(name), before.position if before else self._horizon
        if above := [statement for statement in found if statement.position < end]:
            return above[-1]
        below = [statement for statement in found if statement is not before]
        return below[-1 if self._horizon == math.inf else 0] if below else None

    def _touches_data(self, statement: Statement) -> bool:
        node = statement.node
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            return bool(DATA_MODULES.match(prefix + node.names[0].name))
        return any(name in DATA_FUNCTIONS and not self._definitions.bindings(name) for name in statement.needs)

    def _reach(self, starts: Iterable[Statement], whole: bool = False) -> set[Statement]:
        """Stops at statements that need data, unless the `whole` is asked for."""
        reached: set[Statement] = set()
        waiting = list(starts)
        while waiting:
            statement = waiting.pop()
            if statement not in reached:
                reached.add(statement)
                if whole or not self.needs_data(statement):
                    for name, at_once in statement.needs.items():
                        waiting += self._providers(name, statement if at_once else None)
        return reached

    def _providers(self, name: str, before: Statement | None = None) -> list[Statement]:
        binding = self._binding(name, before)
        if binding is None:
            return self._definitions.bindings(STAR)
        if binding.is_import and isinstance(binding.node, ast.Import) and not binding.node.names[0].asname:
            # `import a.b` and `import a.c` both bind `a`, and both matter.
            return [other for other in self._definitions.bindings(name) if isinstance(other.node, ast.Import)]
        if binding.is_import:
            return [binding]
        end = before.position if before else self._horizon if binding.position < self._horizon else math.inf
        changes = self._definitions.changes.get(name, [])
        return [binding, *(change for change in changes if binding.position < change.position < end)]


class _AsChecked(Reading):
    """Takes what was bound when the answer's check ran, and lets no scratch block displace a name."""

    def __init__(self, definitions: Definitions, name: str) -> None:
        super().__init__(definitions, name)
        self._plain = Reading(definitions, name)
        answer = definitions.answer(name)
        # A history may hold what has since been edited away, so there the present counts.
        if answer and not definitions.history:
            later = definitions.statements[answer.position + 1 :]
            ends = [one for one in later if one.checks == name] or [
                one for one in later if one.filename != answer.filename
            ]
            self._horizon = ends[0].position if ends else math.inf

    def _candidates(self, name: str) -> list[Statement]:
        found = super()._candidates(name)
        fixed = any(statement.is_import or statement.is_definition for statement in found)
        return [one for one in found if not (one.is_block and (fixed or self._plain.needs_data(one)))] or found
