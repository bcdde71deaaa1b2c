"""Finding, in an answer's code, the use of what its exercise bans."""

import ast
import builtins
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

from coursekit.loading.failures import RULE, Failure, shorten
from coursekit.loading.programs import Program
from coursekit.loading.statements import STAR, Statement
from coursekit.running.outcomes import Outcome
from coursekit.spec import LOOPS, Result

BANNED = "what is banned"  # A case with this runs nothing: it holds the arguments of `obeys`.
LOOP_NODES = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def in_words(ban: str) -> str:
    return "a Python loop or comprehension" if ban == LOOPS else f"`{ban}`"


def obeys(program: Program, ban: str, full_name: str, given: Collection[str]) -> Outcome:
    """`given` are the handout's own functions and classes, which may use what the student may not."""
    own = _own_statements(program, given)
    aliases = _aliases_in(statement.node for statement in program.statements if statement.is_import or statement in own)
    for statement in own:
        nodes = list(_evaluated(statement.node))
        variables = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        variables |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        for node in nodes:
            if _is_a_use(node, ban, full_name, aliases, variables - aliases.keys()):
                number = node.lineno  # type: ignore[attr-defined]
                line = shorten(statement.cell_source.split("\n")[number - 1].strip(), 160)
                return Failure(RULE, f"This exercise bans {in_words(ban)}.\nLine {number} of its cell: {line}")
    return Result({})


def full_name(ban: str, notebook: Iterable[Statement]) -> str:
    """An author may write a ban as the notebook would, such as "F.cross_entropy"."""
    return _in_full(ban, _aliases_in(one.node for one in notebook if one.is_import))


def _aliases_in(trees: Iterable[ast.AST]) -> dict[str, str]:
    """The full name of all that is imported, or is assigned from an import."""
    aliases: dict[str, str] = {}
    for node in (node for tree in trees for node in ast.walk(tree)):
        match node:
            case ast.Import(names):
                aliases |= {one.asname or _root(one.name): one.name if one.asname else _root(one.name) for one in names}
            case ast.ImportFrom(str(module), [ast.alias(name)]) if name == STAR:
                aliases |= {name: f"{module}.{name}" for name in dir(_loaded(module)) if name[0] != "_"}
            case ast.ImportFrom(str(module), names):
                aliases |= {one.asname or one.name: f"{module}.{one.name}" for one in names}
            case ast.Assign([ast.Name(name)], value) if _root(_dotted(value)) in aliases:
                aliases[name] = _in_full(_dotted(value), aliases)
    return aliases


def _in_full(name: str, aliases: Mapping[str, str]) -> str:
    return aliases.get(_root(name), _root(name)) + name.removeprefix(_root(name))


def _loaded(name: str) -> Any:
    """What a full name stands for, or None. Nothing is imported for it."""
    root, *attributes = name.split(".")
    with suppress(Exception):
        return reduce(getattr, attributes, sys.modules.get(root) or getattr(builtins, root))
    return None


def _is_a_use(node: ast.AST, ban: str, full_name: str, aliases: Mapping[str, str], variables: set[str]) -> bool:
    if ban == LOOPS:
        return isinstance(node, LOOP_NODES)
    if not (written := _dotted(node)) or ban.startswith("."):
        return written.endswith(ban)
    if _root(written) in variables:
        return False
    name = _in_full(written, aliases)
    if f"{written}.".startswith(f"{ban}.") or f"{name}.".startswith(f"{full_name}."):
        return True
    return _root(written) in aliases and (found := _loaded(name)) is not None and found is _loaded(full_name)


def _own_statements(program: Program, given: Collection[str]) -> list[Statement]:
    own, names = [], [program.name]
    for name in names:
        for statement in program.statements:
            if name in statement.binds | statement.changes and not statement.is_import and statement not in own:
                own.append(statement)
                names += [needed for needed in statement.needs if needed not in given]
    return own


def _evaluated(node: ast.AST) -> Iterator[ast.AST]:
    """Annotations only name a thing."""
    nodes = [node]
    for one in nodes:
        yield one
        hints = (getattr(one, "annotation", None), getattr(one, "returns", None))
        nodes += [child for child in ast.iter_child_nodes(one) if child not in hints]


def _dotted(node: ast.AST) -> str:
    match node:
        case ast.Name(name, ast.Load()):
            return name
        case ast.Attribute(owner, name) | ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), *_]):
            return f"{_dotted(owner)}.{name}"
    return ""


def _root(name: str) -> str:
    return name.partition(".")[0]
