"""The student's own Python files that a notebook imports."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import PurePosixPath

MOST_FILES, MOST_BYTES = 100, 2**20
COURSE_PACKAGES = {"coursekit", "data_scripts"}
IMPORT = re.compile(r"(?m)(?:^|[:;])[ \t]{0,80}(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))")


def imported_names(source: str) -> set[str]:
    """Of packages and top-level modules. Read from the text, since a cell need not parse."""
    listed = (part.strip() for module, modules in IMPORT.findall(source) for part in (module or modules).split(","))
    return {re.split(r"[.\s]", part)[0] for part in listed if part}


def own_modules(
    sources: Iterable[str], beside: Mapping[str, Callable[[], bytes]], ships: Collection[str]
) -> dict[str, bytes]:
    """Of the files `beside` the notebook, by relative path, those that it imports, directly or through another."""
    by_module: dict[str, list[str]] = {}
    for path in sorted(beside):
        if path.endswith(".py") and path not in ships:
            by_module.setdefault(PurePosixPath(path).parts[0].removesuffix(".py"), []).append(path)
    found: dict[str, bytes] = {}
    waiting = list(sources) if by_module else []
    while waiting:
        for name in sorted(imported_names(waiting.pop()) - COURSE_PACKAGES):
            for path in by_module.pop(name, []):
                if len(found) < MOST_FILES and len(data := beside[path]()) <= MOST_BYTES:
                    found[path] = data
                    waiting.append(data.decode("utf-8", "replace"))
    return found
