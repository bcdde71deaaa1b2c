"""A digest of the code, settings and data that a run is made from."""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import numpy as np

from coursekit.loading.loader import MODULE_NAME

PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, Path, np.generic)


def digest_of(ingredients: Any) -> str:
    """Follows the student's and the handout's functions to all that they use. Of a library, only names count."""
    digest, seen, waiting = hashlib.sha256(), dict[int, Any](), [ingredients]
    while waiting:
        value = waiting.pop()
        if isinstance(value, PLAIN):
            digest.update(f"{value!r},".encode("utf-8", "replace"))
        elif isinstance(value, np.ndarray) and value.dtype != object:
            digest.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        elif id(value) not in seen:
            # Kept, so that no other takes its id. Whether two equal tuples are one object is chance.
            seen |= {} if isinstance(value, tuple) else {id(value): value}
            waiting += [*_parts(value), type(value).__name__]
    return digest.hexdigest()[:16]


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple | np.ndarray):
        yield from value
    elif isinstance(value, set | frozenset):
        yield from sorted(value, key=repr)
    elif isinstance(value, ModuleType):
        yield Path(str(value.__file__)).read_bytes() if _is_own(value.__name__) else value.__name__
    elif isinstance(value, CodeType):
        # Comments, docstrings and line numbers leave no trace in these.
        yield from (part for step in dis.get_instructions(value) for part in (step.opname, step.argval))
        yield value.co_varnames
    elif isinstance(value, FunctionType) and _is_own(value.__module__):
        yield from _code_and_globals(value.__code__, value.__globals__)
        yield from (value.__defaults__, value.__kwdefaults__, [_content(cell) for cell in value.__closure__ or ()])
    elif isinstance(value, GeneratorType) and value.gi_frame:
        yield from (*_code_and_globals(value.gi_code, value.gi_frame.f_globals), dict(value.gi_frame.f_locals))
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, type):
        own = vars(value) if _is_own(value.__module__) else {}
        yield from (value.__name__, {name: one for name, one in own.items() if callable(one) or name[:2] != "__"})
        yield value.__bases__ if own else ()
    elif hasattr(value, "numpy"):
        yield (value.detach().cpu() if hasattr(value, "detach") else value).numpy()
    elif _is_own(type(value).__module__) or hasattr(value, "state_dict"):
        yield from (type(value), getattr(value, "__dict__", None))
    else:  # A library's object, which may wrap a function of the student's.
        yield from (getattr(value, "__wrapped__", None), str(getattr(value, "__qualname__", "")))


def _code_and_globals(code: CodeType, namespace: Mapping[str, Any]) -> Iterator[Any]:
    yield code
    yield {name: namespace[name] for name in sorted({*_global_names(code)} & namespace.keys())}


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in (constant for constant in code.co_consts if isinstance(constant, CodeType)):
        yield from _global_names(inner)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # Not bound yet.
        return None


def _is_own(module_name: str | None) -> bool:
    if module_name in ("__main__", MODULE_NAME):
        return True
    file = getattr(sys.modules.get(module_name or ""), "__file__", None)
    is_library = not file or "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return not is_library and not str(module_name).startswith("coursekit")
