"""One top-level statement of a notebook: the names that it binds, changes and needs."""

import __future__

import ast
import dis
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType

from coursekit.notebook.cells import CACHED_CELLS, parse_cell

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
FILLING_METHODS = {"append", "extend", "insert", "update", "add", "setdefault"}
STAR = "*"


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    filename: str
    cell_source: str
    position: int

    def at(self, position: int) -> "Statement":
        """The same in a notebook's order, with all that is already known of it."""
        placed = object.__new__(Statement)  # `copy.copy` is slower, for each of hundreds.
        placed.__dict__ = vars(self) | {"position": position}
        return placed

    @property
    def is_block(self) -> bool:
        """A loop, a condition, a `with` or a `try`."""
        return not self.is_definition and (hasattr(self.node, "body") or isinstance(self.node, ast.Match))

    @property
    def checks(self) -> object:
        """The name in `check("name")`, if that is what this is."""
        match self.node:
            case ast.Expr(ast.Call(ast.Name("check"), [ast.Constant(name)])):
                return name
        return None

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, IMPORTS)

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, DEFINITIONS)

    def holds(self, filename: str, line: int) -> bool:
        return filename == self.filename and self.node.lineno <= line <= (self.node.end_lineno or 0)

    @cached_property
    def text(self) -> str:
        try:
            return ast.unparse(self.node)
        except (RecursionError, ValueError):
            return self.cell_source

    @cached_property
    def binds(self) -> set[str]:
        names = set()
        for node in self._top_level_nodes:
            if isinstance(node, DEFINITIONS):
                names.add(node.name)
            elif isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
        return names

    @cached_property
    def changes(self) -> set[str]:
        """Names whose objects this fills in, as `TABLE[k] = v` and `Model.forward = f` do."""
        targets: list[ast.expr] = []
        for node in self._top_level_nodes:
            if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
                targets.append(node)
            elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in FILLING_METHODS:
                targets.append(node.func)
        return {name for target in targets if (name := _root_name(target))}

    @cached_property
    def calls_something(self) -> bool:
        return not self.is_definition and any(isinstance(node, ast.Call) for node in self._top_level_nodes)

    @cached_property
    def is_untouched_stub(self) -> bool:
        if not self.is_definition or "NotImplementedError" not in self.cell_source:
            return False
        functions = [node for node in ast.walk(self.node) if isinstance(node, ast.FunctionDef)]
        bodies = [[line for line in function.body if not isinstance(line, ast.Expr)] for function in functions]
        return any(
            len(body) == 1 and isinstance(body[0], ast.Raise) and "NotImplementedError" in ast.unparse(body[0])
            for body in bodies
        )

    @cached_property
    def code(self) -> CodeType:
        # Annotations stay unevaluated, so an answer does not depend on what they name.
        flags = __future__.annotations.compiler_flag
        with warnings.catch_warnings(action="ignore"):
            return compile(ast.Module([self.node], []), self.filename, "exec", flags, dont_inherit=True)

    @cached_property
    def needs(self) -> dict[str, bool]:
        """Each global name that it reads, and whether it does so at once rather than when a function is called."""
        try:
            reads = list(_global_reads(self.code))
        except (SyntaxError, RecursionError):  # Such as `return` outside a function; running the statement reports it.
            return {}
        at_once = {name for name, in_function in reads if not in_function or not self.is_definition}
        return {name: name in at_once for name, _ in reads}

    @cached_property
    def _top_level_nodes(self) -> list[ast.AST]:
        nodes: list[ast.AST] = [self.node]
        for node in nodes:
            if isinstance(node, ast.comprehension):
                nodes += [node.iter, *node.ifs]  # Its target is local to it.
            elif isinstance(node, ast.AnnAssign):
                nodes += [node.target, node.value] if node.value else []
            elif not isinstance(node, (*DEFINITIONS, ast.Lambda)):
                nodes += ast.iter_child_nodes(node)
        return nodes


@lru_cache(maxsize=CACHED_CELLS)
def statements_of(source: str) -> list[Statement]:
    """Provided cells recur from one student to the next, so each is looked into once."""
    parsed = parse_cell(source)
    parts = [part for node in parsed.statements for part in split_imports(node)]
    return [_knowing(Statement(part, parsed.filename, source, 0), "binds", "changes") for part in parts]


def study(source: str) -> None:
    """Works out ahead of time what any program may ask of this cell."""
    for statement in statements_of(source):
        _knowing(statement, "text", "needs", "calls_something", "is_untouched_stub")


def _knowing(statement: Statement, *properties: str) -> Statement:
    for name in properties:
        getattr(statement, name)
    return statement


def split_imports(node: ast.stmt) -> list[ast.stmt]:
    """One statement per name, so that a missing module costs only the answers that use it."""
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([alias]), node) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.copy_location(ast.ImportFrom(node.module, [alias], node.level), node) for alias in node.names]
    return [node]


def _root_name(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _global_reads(code: CodeType) -> Iterator[tuple[str, bool]]:
    stored = set()
    for instruction in dis.get_instructions(code):
        if instruction.opname == "STORE_NAME":
            stored.add(instruction.argval)
        elif instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval, True
        elif instruction.opname == "LOAD_NAME" and instruction.argval not in stored:
            yield instruction.argval, False
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_reads(constant)
