"""Small edits to a function, each with the kind of slip that it would undo. A hint names the kind, never the edit."""

import ast
import copy
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from coursekit.diagnosis.slips import FAMILIES, KEYWORDS, MISSING_STEPS, OPERATORS

TELLING, LIKELY, POSSIBLE, FAR_FETCHED = -2, 0, 1, 2
Change = tuple[int, Any, str]  # How likely it is, what takes the node's place, and the hint.


@dataclass(frozen=True)
class Edit:
    rank: int
    line: int  # 0 if something is missing, and so has no line.
    within: int  # The line at which its statement starts.
    hint: str
    parent: ast.AST
    field: str
    value: Any  # For that field.

    def applied_to(self, tree: ast.stmt) -> str:
        before = getattr(self.parent, self.field)
        setattr(self.parent, self.field, self.value)
        try:
            return ast.unparse(ast.fix_missing_locations(tree))
        finally:
            setattr(self.parent, self.field, before)


def edits_of(tree: ast.stmt, forgotten_calls: Collection[str] = ()) -> Iterator[Edit]:
    functions = [
        node for node in (tree.body if isinstance(tree, ast.ClassDef) else [tree]) if isinstance(node, ast.FunctionDef)
    ]
    attributes = [
        ast.unparse(node)
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    ]
    for function in functions:
        function.body = function.body[bool(ast.get_docstring(function)) :] or [ast.Pass()]
        stored = [
            node.id for node in ast.walk(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        ]
        local = [*(node.arg for node in ast.walk(function) if isinstance(node, ast.arg)), *stored]
        parts = [name for name in attributes if name.partition(".")[0] in local]
        editor = _Editor(list(dict.fromkeys(local)), list(dict.fromkeys(parts)), function)
        yield from editor.inside(function, function.lineno)
        for name, at in itertools.product(forgotten_calls, range(len(function.body))):
            body = [*function.body[:at], ast.Expr(_parse(f"{name}()")), *function.body[at:]]
            yield Edit(LIKELY, 0, 0, f"A step is missing: your answer never calls `{name}`.", function, "body", body)


def _parse(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _with(node: Any, **fields: Any) -> Any:
    vars(changed := copy.copy(node)).update(fields)
    return changed


def _code(node: ast.AST) -> str:
    text = ast.unparse(node)
    return f"`{text}`" if len(text) <= 45 else f"`{text[:40]}…`"


def _swaps(items: Sequence[Any]) -> Iterator[list[Any]]:
    for first, second in itertools.combinations(range(len(items)), 2):
        swapped = list(items)
        swapped[first], swapped[second] = items[second], items[first]
        yield swapped
    for at in range(len(items) - 3):  # Two pairs.
        yield [*items[:at], *items[at + 2 : at + 4], *items[at : at + 2], *items[at + 4 :]]


class _Editor:
    def __init__(self, names: list[str], parts: list[str], function: ast.FunctionDef) -> None:
        self._names, self._parts = [name for name in names if name not in ("self", "_")], parts
        read = {node.id for node in ast.walk(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        self._unused = [name for name in self._names if name not in read]
        self._arguments = [one.arg for one in function.args.args]

    def inside(self, parent: ast.AST, within: int) -> Iterator[Edit]:
        for field, value in ast.iter_fields(parent):
            if field in ("annotation", "returns", "decorator_list") or isinstance(parent, ast.arguments):
                continue
            children = value if isinstance(value, list) else [value]
            if children and isinstance(children[0], ast.stmt):
                for rank, line, hint, block in self._of_block(children):
                    yield Edit(rank, line, line, hint, parent, field, block or [ast.Pass()])
            for at, child in enumerate(children):
                if isinstance(child, ast.expr) and field != "func":
                    for rank, new, hint in self._of_expression(child, parent):
                        replacement = [*children[:at], new, *children[at + 1 :]] if isinstance(value, list) else new
                        yield Edit(rank, child.lineno, within, hint, parent, field, replacement)
                if isinstance(child, ast.AST):
                    yield from self.inside(child, child.lineno if isinstance(child, ast.stmt) else within)

    def _of_block(self, block: list[ast.stmt]) -> Iterator[tuple[int, int, str, list[ast.stmt]]]:
        for at, node in enumerate(block):
            before, after, line = block[:at], block[at + 1 :], node.lineno
            if isinstance(node, ast.Return | ast.FunctionDef):
                continue
            yield LIKELY, line, "This step should not be taken, or not here.", before + after
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                for name in dict.fromkeys(
                    one.id for one in ast.walk(node) if isinstance(one, ast.Name) and one.id in self._names
                ):
                    kept = ast.Assign([ast.Name(name, ast.Store())], node.value)
                    yield (
                        TELLING,
                        line,
                        "This call changes nothing in place, and its result is thrown away.",
                        [*before, kept, *after],
                    )
            if isinstance(node, ast.AugAssign):
                target = _with(node.target, ctx=ast.Load())
                anew = ast.Assign([node.target], ast.BinOp(target, node.op, node.value))
                yield (
                    LIKELY,
                    line,
                    f"This changes {_code(target)} in place, and it is still needed as it was.",
                    [*before, anew, *after],
                )
                yield (
                    LIKELY,
                    line,
                    "This accumulates where it should not.",
                    [*before, ast.Assign([node.target], node.value), *after],
                )
                for other, hint in OPERATORS.get(type(node.op), {}).items():
                    yield LIKELY, line, hint, [*before, _with(node, op=other()), *after]
            if isinstance(node, ast.Assign) and len(node.targets) == 1:
                added = ast.AugAssign(node.targets[0], ast.Add(), node.value)  # type: ignore[arg-type]
                yield POSSIBLE, line, "This overwrites what was there before.", [*before, added, *after]
            if isinstance(node, ast.For) and isinstance(node.target, ast.Name):
                whole = ast.Assign([node.target], node.iter)
                hint = "This loop treats each item by itself. Should they be treated as a whole?"
                yield LIKELY, line, hint, [*before, whole, *node.body, *after]
            if isinstance(node, ast.With | ast.If):
                yield LIKELY, line, "What is in this block should not be under it.", [*before, *node.body, *after]
            if isinstance(node, ast.For | ast.With | ast.If | ast.While):
                if len(node.body) > 1:
                    shorter = _with(node, body=node.body[:-1])
                    yield (
                        LIKELY,
                        node.body[-1].lineno,
                        "Look at whether this line belongs inside its block.",
                        [*before, shorter, node.body[-1], *after],
                    )
                if after:
                    longer = _with(node, body=[*node.body, after[0]])
                    yield (
                        LIKELY,
                        after[0].lineno,
                        "Look at whether this line belongs outside the block above.",
                        [*before, longer, *after[1:]],
                    )
            rest = before + after
            for place in (place for place in range(len(block)) if place != at and abs(place - at) <= 4):
                hint = "This step comes at the wrong time. What must be done before it, and what after?"
                yield (
                    LIKELY if isinstance(node, ast.Expr) else POSSIBLE,
                    line,
                    hint,
                    [*rest[:place], node, *rest[place:]],
                )

    def _of_expression(self, node: ast.expr, parent: ast.AST) -> Iterator[Change]:
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if isinstance(node, ast.Tuple | ast.List) and len(node.elts) <= 8:
            yield from (
                (LIKELY, _with(node, elts=items), "The order of the items here is wrong.")
                for items in _swaps(node.elts)
            )
        if not is_read:
            return
        is_module = isinstance(parent, ast.Attribute) and getattr(node, "id", "local") not in [*self._names, "local"]
        if is_module or isinstance(node, ast.Lambda | ast.JoinedStr):
            return
        yield from getattr(self, f"_of_{type(node).__name__.lower()}", lambda node: ())(node)
        is_value = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.BinOp | ast.Subscript | ast.Compare)
        if is_value and not isinstance(parent, ast.Expr):
            yield from self._with_a_step_more(node, isinstance(parent, ast.stmt))

    def _other_names(self, node: ast.expr, rank: int) -> Iterator[Change]:
        for name in (name for name in [*self._names, *self._parts] if name != ast.unparse(node)):
            is_likely = name in self._unused or name.partition(".")[0] == "self"
            yield LIKELY if is_likely else rank, _parse(name), f"{_code(node)} is not the value that is needed here."

    def _of_name(self, node: ast.Name) -> Iterator[Change]:
        if node.id.isupper() and len(node.id) > 2 and node.id not in self._names:
            for _, other, _ in self._other_names(node, LIKELY):
                yield (
                    LIKELY,
                    other,
                    f"`{node.id}` is a setting of the notebook. Your answer must work for what it is given.",
                )
        yield from self._other_names(node, LIKELY)

    def _of_attribute(self, node: ast.Attribute) -> Iterator[Change]:
        yield from self._other_names(node, POSSIBLE)
        if node.attr in ("T", "data"):
            yield LIKELY, node.value, f"{_code(node)} should not have its `.{node.attr}`."
        for first, second in itertools.permutations(["left", "right"]), itertools.permutations(["prior", "posterior"]):
            for old, new in (first, second):
                if old in node.attr:
                    yield (
                        LIKELY,
                        _with(node, attr=node.attr.replace(old, new)),
                        f"{_code(node)} is not the part that is needed here.",
                    )

    def _of_constant(self, node: ast.Constant) -> Iterator[Change]:
        value, hint = node.value, f"Look again at the {_code(node)} here."
        others: list[Any] = []
        if isinstance(value, bool):
            others = [not value]
        elif isinstance(value, int | float):
            others = [value + 1, value - 1, -value, 0, 1, -1, 2, 0.5, value * 2, None]
            others = [type(value)(other) if other in (0, 1, -1, 2) and other is not None else other for other in others]
        elif isinstance(value, str):
            others = [other for other in ("sum", "mean", "none") if value in ("sum", "mean", "none")]
        elif value is None:
            others = [0, 1]
        for other in dict.fromkeys(other for other in others if other != value):
            yield LIKELY, _parse(repr(other)), hint
        for rank, name, _ in self._other_names(node, POSSIBLE) if not isinstance(value, str) else ():
            yield rank, name, f"The {_code(node)} here is fixed, where it should depend on the inputs."

    def _of_unaryop(self, node: ast.UnaryOp) -> Iterator[Change]:
        is_number = isinstance(node.operand, ast.Constant)
        yield (
            LIKELY,
            node.operand,
            "A sign is wrong here." if isinstance(node.op, ast.USub) else "This condition is the wrong way round.",
        )
        yield from (
            (LIKELY, ast.Constant(other), f"Look again at the {_code(node)} here.") for other in (0, None) if is_number
        )

    def _of_binop(self, node: ast.BinOp) -> Iterator[Change]:
        left, right, brackets = node.left, node.right, "Look at the brackets here: what applies to what?"
        for other, hint in OPERATORS.get(type(node.op), {}).items():
            yield LIKELY, _with(node, op=other()), hint
        yield LIKELY, _with(node, left=right, right=left), f"The two sides of {_code(node)} are in the wrong order."
        yield LIKELY, left, f"{_code(right)} does not belong here."
        yield LIKELY, right, f"{_code(left)} does not belong here."
        if isinstance(left, ast.BinOp):
            yield LIKELY, _with(left, right=_with(node, left=left.right)), brackets
            yield POSSIBLE, _with(left, left=_with(node, left=left.left)), brackets
        if isinstance(right, ast.BinOp):
            yield LIKELY, _with(right, left=_with(node, right=right.left)), brackets
        if isinstance(left, ast.Call) and left.args:
            yield LIKELY, _with(left, args=[_with(node, left=left.args[0]), *left.args[1:]]), brackets
        if isinstance(right, ast.Call) and right.args:
            yield LIKELY, _with(right, args=[_with(node, right=right.args[0]), *right.args[1:]]), brackets
        if isinstance(node.op, ast.FloorDiv):
            yield LIKELY, _parse(f"-(-({ast.unparse(left)}) // ({ast.unparse(right)}))"), "This rounds the wrong way."

    def _of_boolop(self, node: ast.BoolOp) -> Iterator[Change]:
        yield (
            LIKELY,
            _with(node, op=ast.Or() if isinstance(node.op, ast.And) else ast.And()),
            "This condition lets the wrong things through.",
        )

    def _of_compare(self, node: ast.Compare) -> Iterator[Change]:
        for other in (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq):
            if not isinstance(node.ops[0], other):
                yield (
                    LIKELY,
                    _with(node, ops=[other(), *node.ops[1:]]),
                    f"{_code(node)} is true for the wrong values. Try it at the boundary.",
                )

    def _of_ifexp(self, node: ast.IfExp) -> Iterator[Change]:
        yield LIKELY, _with(node, body=node.orelse, orelse=node.body), "The two branches are the wrong way round."

    def _of_slice(self, node: ast.Slice) -> Iterator[Change]:
        hint = "This slice takes the wrong part."
        yield LIKELY, _with(node, lower=node.upper, upper=node.lower), hint
        yield from (
            (LIKELY, _with(node, **{end: None}), hint) for end in ("lower", "upper", "step") if getattr(node, end)
        )
        yield from ((POSSIBLE, ast.Slice(upper=_parse(name)), hint) for name in self._names)

    def _of_subscript(self, node: ast.Subscript) -> Iterator[Change]:
        yield LIKELY, node.value, f"The index in {_code(node)} leaves out too much."
        for lead in (ast.Slice(), ast.Constant(...)):
            yield POSSIBLE, _with(node, slice=ast.Tuple([lead, node.slice])), f"{_code(node)} indexes the wrong axis."

    def _of_call(self, node: ast.Call) -> Iterator[Change]:
        function, name = node.func, getattr(node.func, "attr", getattr(node.func, "id", ""))
        for swapped in _swaps(node.args) if len(node.args) <= 8 else ():
            yield LIKELY, _with(node, args=swapped), f"The arguments of `{name}` are in the wrong order."
        for inner in [*node.args[:1], *([function.value] if isinstance(function, ast.Attribute) else [])]:
            yield LIKELY, inner, f"`{name}` does not belong here, or not at this point."
        if node.args and isinstance(inner := node.args[0], ast.BinOp):
            brackets = f"Look at the brackets here: what should `{name}` apply to?"
            yield LIKELY, _with(inner, left=_with(node, args=[inner.left, *node.args[1:]])), brackets
            yield LIKELY, _with(inner, right=_with(node, args=[inner.right, *node.args[1:]])), brackets
        if len(node.args) > 1 and isinstance(inner := node.args[-1], ast.BinOp):
            yield (
                POSSIBLE,
                _with(inner, left=_with(node, args=[*node.args[:-1], inner.left])),
                "Look at the brackets here.",
            )
        if node.args and isinstance(inner := node.args[0], ast.Call) and inner.args:
            turned = _with(inner, args=[_with(node, args=[inner.args[0], *node.args[1:]]), *inner.args[1:]])
            yield LIKELY, turned, "The two functions here are applied in the wrong order."
        for other in (other for family in FAMILIES if name in family for other in family if other != name):
            renamed = _with(function, **{"attr" if isinstance(function, ast.Attribute) else "id": other})
            yield LIKELY, _with(node, func=renamed), f"`{name}` is not the operation that is needed here."
        for other in (one for one in [*self._arguments, *self._parts] if one != ast.unparse(function)):
            yield POSSIBLE, _with(node, func=_parse(other)), f"`{name}` is not the function that should be called here."
        for at, keyword in enumerate(node.keywords):
            yield (
                LIKELY,
                _with(node, keywords=node.keywords[:at] + node.keywords[at + 1 :]),
                f"Look again at `{keyword.arg}` here.",
            )
        if len(node.args) > 1 or node.args and isinstance(function, ast.Attribute):
            yield POSSIBLE, _with(node, args=node.args[:-1]), f"`{name}` is given something that it should not be."
        given = {keyword.arg for keyword in node.keywords}
        options = [option for names, found in KEYWORDS.items() if name in names.split() for option in found]
        for option in (
            one
            for one in [*options, *(f"{unused}={unused}" for unused in self._unused)]
            if one.partition("=")[0] not in given
        ):
            named, _, value = option.partition("=")
            hint = (
                f"Over which axis should `{name}` work?"
                if named in ("axis", "dim")
                else f"`{name}` does something else by default than is needed here. Read its options."
            )
            yield LIKELY, _with(node, keywords=[*node.keywords, ast.keyword(named, _parse(value))]), hint
        for extra in self._unused:
            yield (
                POSSIBLE,
                _with(node, args=[*node.args, _parse(extra)]),
                f"`{name}` is not given all that it needs here.",
            )

    def _with_a_step_more(self, node: ast.expr, is_whole: bool) -> Iterator[Change]:
        code, shown = f"({ast.unparse(node)})", _code(node)
        for pattern, hint in MISSING_STEPS.items():
            yield POSSIBLE if is_whole else FAR_FETCHED, _parse(pattern.format(code)), hint.format(shown)
        for name, operator in itertools.product(self._names, "+*/-"):
            hint = (
                f"`{name}` is never used, and has a part to play here."
                if name in self._unused
                else f"A term or a factor is missing around {shown}."
            )
            yield (
                POSSIBLE if name in self._unused else FAR_FETCHED + (not is_whole),
                _parse(f"{code} {operator} {name}"),
                hint,
            )
