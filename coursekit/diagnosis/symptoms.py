"""Faults that show in how the code behaves or reads: where it raises, changes an input, or cuts a gradient."""

import ast
import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from coursekit.diagnosis.subject import Diagnosis, Line, Subject, functions_in, pointing
from coursekit.judging.comparing import Stage
from coursekit.loading.failures import PLACE, RULE, Failure
from coursekit.running.arguments import contents

CUTS_GRADIENTS = re.compile(r"\b(stop_gradient|detach|no_grad|numpy|item|tolist|data|assign)\b")
MAY_CUT_GRADIENTS = re.compile(
    r"\b(Variable|constant|torch\.tensor|float|np\.\w+|(?<!tf\.)math\.\w+|from_pretrained)\b"
)
HAS_A_KINK = re.compile(r"\b(abs|relu|sign|maximum|minimum|clamp|clip_by_value|norm|sqrt)\b")
SHARES_MEMORY = re.compile(r"\b(from_numpy|as_tensor|asarray)\b")
ERRORS = {
    r"out of scope|InaccessibleTensor": "A tensor that is made inside a traced loop cannot leave it in a Python list.",
    r"unpack": "This line, or a function that it calls, gets another number of values than it expects.",
    r"[Ss]hape|[Ss]ize|[Dd]imension|broadcast|[Rr]ank|axis": (
        "The shapes on this line do not fit. Which is not as you expect, and where is it made?"
    ),
    r"dtype|tensor but is a|[Ss]calar type|as input #|the same type": "The types on this line do not fit together.",
    r"IndexError|KeyError|out of (range|bounds)|is not in \[": "An index or a key on this line does not exist.",
    r"ZeroDivision": "This line divides by zero.",
    r"NameError|UnboundLocal": "This line uses a name that has no value yet.",
    r"NoneType|None values|\(None\)": "Something on this line is None. Where did it come from?",
    r"symbolic|graph|Graph": "This line needs a value, and while it is traced a tensor has none.",
    r"argument": "This call does not have the arguments that its function takes.",
    r"AttributeError": "This line asks a value for something that its kind does not have.",
    r"grad": "This line does not go together with recording gradients.",
}


def at_the_exception(subject: Subject, failure: Failure) -> Diagnosis | None:
    first = failure.message.partition("\n")[0]
    own = [one for one in subject.own if subject.program.name in one.binds]
    if not (place := PLACE.search(failure.message)) or not own or not own[0].holds(own[0].filename, int(place[1])):
        return pointing(first, _line_of_a_rule(subject, first)) if failure.kind == RULE else None
    hint = next(
        (hint for pattern, hint in ERRORS.items() if re.search(pattern, failure.message[: place.start()])),
        "The error arises on this line.",
    )
    found = pointing(first if failure.kind == RULE else hint, (own[0], int(place[1])))
    return found if found.line.startswith(place[3].rstrip("…")) else None


def _line_of_a_rule(subject: Subject, message: str) -> Line | None:
    """The one line that calls what the message names, or that returns what it is about."""
    called = re.search(r"call(?:s|ed) `(\w+)`", message)
    if called:
        lines = {line for line, _ in lines_with(subject, re.compile(rf"\b{called[1]}"), any_call=True)}
    else:
        returns = ((one, node.lineno) for one, node in _nodes(subject) if isinstance(node, ast.Return))
        lines = set(returns) if re.search(r"must return \d|^Return ", message) else set()
    return lines.pop() if len(lines) == 1 else None


def line_that_changes_an_input(subject: Subject, case: int) -> Line | None:
    statements = {one.filename: one for one in subject.own}
    given: list[Any] = []
    found: list[Line] = []
    state: dict[str, Any] = {}

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_code.co_filename not in statements or found:
            return None
        if not given and frame.f_code.co_name != "__init__":
            given.append(list(frame.f_locals.values()))
            state["before"] = contents(given)
        if given and "line" in state and contents(given) != state["before"]:
            found.append(state["line"])
        state["line"] = statements[frame.f_code.co_filename], frame.f_lineno
        return trace

    answer = subject.load({})
    sys.settrace(trace)
    try:
        subject.run(answer, case)
    finally:
        sys.settrace(None)
    return found[0] if found else None


def default_that_is_kept(subject: Subject) -> Line | None:
    """A list or dict as a default argument, where a first call gives the right result and a later one does not."""
    lines = [
        (statement, default.lineno)
        for statement in subject.own
        for node in ast.walk(statement.node)
        if isinstance(node, ast.arguments)
        for default in node.defaults
        if isinstance(default, ast.List | ast.Dict)
    ]
    return lines[0] if lines and subject.stage(subject.load({}), subject.telling_case) == Stage.PASSED else None


def lines_with(subject: Subject, pattern: re.Pattern[str], any_call: bool = False) -> list[tuple[Line, str]]:
    """Each with the word that was found."""
    found = {}
    for statement, node in _nodes(subject):
        is_call = isinstance(node, ast.Call) and (any_call or not node.args or _reads_a_variable(node))
        name = (
            ast.unparse(node.func if isinstance(node, ast.Call) else node)
            if is_call or getattr(node, "attr", "") == "data"
            else ""
        )
        if word := re.search(f"(?:{pattern.pattern})$", name):
            found[statement, node.lineno] = word[0]  # type: ignore[attr-defined]
    return list(found.items())


def unused_arguments(subject: Subject) -> list[str]:
    functions = [node for one in subject.own if subject.program.name in one.binds for node in functions_in(one)]
    return [
        argument.arg
        for function in functions
        for argument in function.args.args
        if argument.arg != "self" and not any(getattr(node, "id", "") == argument.arg for node in ast.walk(function))
    ]


def only_line(subject: Subject) -> Line | None:
    """Of an answer that has no other."""
    lines = {(statement, node.lineno) for statement, node in _nodes(subject) if isinstance(node, ast.stmt)}
    return lines.pop() if len(lines) == 1 else None


def _nodes(subject: Subject) -> Iterator[tuple[Any, ast.AST]]:
    for statement in subject.own:
        for function in functions_in(statement):
            for line in function.body[bool(ast.get_docstring(function)) :]:
                yield from ((statement, node) for node in ast.walk(line))


def _reads_a_variable(call: ast.Call) -> bool:
    names = [node.id for argument in call.args for node in ast.walk(argument) if isinstance(node, ast.Name)]
    return any(name not in ("math", "np", "tf", "torch") for name in names)
