"""The name that a student gave a file, without what browsers and archivers add."""

import re

BROWSER_COPY = re.compile(r" ?\((\d+)\)$")


def stem(name: str) -> str:
    return BROWSER_COPY.sub("", _bare(name))


def copy_number(name: str) -> int:
    found = BROWSER_COPY.search(_bare(name))
    return int(found[1]) if found else 0


def _bare(name: str) -> str:
    return re.sub(r"(\.(zip|rar|7z|tar|t?gz|npz|ipynb(\.json|\.txt)?))+$", "", name, flags=re.IGNORECASE)
