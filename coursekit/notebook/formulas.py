"""TeX in written answers, for Matplotlib to set where there is no MathJax."""

import re
from functools import lru_cache

from matplotlib.mathtext import MathTextParser

FORMULA = re.compile(r"(\$\$[^$]+\$\$|\$[^$\n]+\$)")
LONGEST_FORMULA = 200
# Common TeX that Matplotlib spells otherwise.
SPELLINGS = {
    r"(\\math[a-z]+) (\w)": r"\1{\2}",
    r"\\[td]frac": r"\\frac",
    r"\\frac(\d)(\d)": r"\\frac{\1}{\2}",
    r"\\[Bb]igg?(?![a-z])": "",
    r"\\([gl]e|ne)(?![a-z])": r"\\\1q",
}


@lru_cache(maxsize=1024)
def settable(text: str) -> str | None:
    """The formula between single dollar signs, or None if Matplotlib cannot set it."""
    formula = f"${' '.join(text.strip('$').split())}$"
    # Its parser slows down steeply with nesting.
    if len(formula) > LONGEST_FORMULA or formula.count("{") > 12:
        return None
    for pattern, spelling in SPELLINGS.items():
        formula = re.sub(pattern, spelling, formula)
    try:
        MathTextParser("path").parse(formula)
    except (ValueError, RecursionError):
        return None
    return formula
