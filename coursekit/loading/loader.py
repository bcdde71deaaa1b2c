"""Run what one answer needs, in a module of its own."""

import __future__

import linecache
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NoReturn

from coursekit.loading.failures import LACKING, RULE, Failure, failure_of, not_defined
from coursekit.loading.programs import Program
from coursekit.loading.statements import STAR, Statement
from coursekit.notebook.cells import parse_cell

MODULE_NAME = "student_notebook"
UNDEFINED_NAME = re.compile(r"name '(\w+)' is not defined")


def _refuse_input(*prompt: object) -> NoReturn:
    raise EOFError("input() waits for the keyboard, and nobody is there when your work is graded. Remove it.")


class Answer:
    """`value` is the function or class, unless `failure` says why there is none."""

    def __init__(self, program: Program, more_names: Mapping[str, Any] | None = None) -> None:
        name, self.program, self._definition = program.name, program, program.definition
        self._missing = {
            lost: Failure("SyntaxError", parse_cell(cell.source).error) for lost, cell in program.broken.items()
        }
        self.value: Any = None
        self.failure = self._missing.get(name)
        if self.failure:
            return
        module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
        self._namespace = namespace = vars(module)
        namespace |= {"input": _refuse_input, "display": print, "breakpoint": print, **(more_names or {})}
        # AutoGraph compiles an answer again, and learns from this global that its annotations stay unevaluated.
        namespace["annotations"] = __future__.annotations
        for statement in program.statements:
            if statement in program.needing_data:
                for lost in statement.binds | statement.changes:
                    self._lose(lost, _needs_data(lost))
            else:
                self._run(statement)
        self.value = namespace.get(name)
        self.failure = None if name in namespace else self._missing.get(name, not_defined(name))

    def replace_globals(self, names: Mapping[str, Any]) -> None:
        self._namespace |= names

    def explain(self, error: BaseException) -> Failure:
        undefined = UNDEFINED_NAME.search(str(error)) if isinstance(error, NameError) else None
        cause = undefined and (self._missing.get(undefined[1]) or self._missing.get(STAR))
        return cause or failure_of(error, self._definition)

    def _run(self, statement: Statement) -> None:
        _register_source(statement)
        try:
            exec(statement.code, self._namespace)
        except (Exception, SystemExit) as error:
            # This matters only if the answer goes on to use one of these names.
            failure = self.explain(error)
            self._missing |= dict.fromkeys(statement.binds, failure)
            if failure.kind == LACKING and not statement.is_import:
                for lost in statement.binds | statement.changes:  # At home they got other values than they have here.
                    self._lose(lost, failure)

    def _lose(self, name: str, cause: Failure) -> None:
        self._namespace.pop(name, None)
        self._missing[name] = cause


def _register_source(statement: Statement) -> None:
    """Tracebacks and AutoGraph read the source from here. Without a time stamp the entry never expires."""
    python = parse_cell(statement.cell_source).python
    lines = [line + "\n" for line in python.split("\n")]
    linecache.cache[statement.filename] = (len(python), None, lines, statement.filename)


def _needs_data(name: str) -> Failure:
    return Failure(
        RULE,
        f"Your answer uses the global `{name}`, which comes from the data or from training. "
        "Checks run without those: use the arguments alone.",
    )
