"""Markdown as HTML for a page that loads nothing: tags stay text, and formulas become small pictures."""

import base64
import io
import re
import warnings
from functools import lru_cache

import mistune
from markupsafe import Markup, escape
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser, math_to_image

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
MARKDOWN = mistune.create_markdown(escape=True, plugins=["table"])
MOST_FORMULAS = 40  # Further ones stay as typed.
PLACE = "\ue000"  # Holds a formula's place, safe from Markdown's emphasis.


def prose_html(text: str) -> Markup:
    parts = FORMULA.split(text.replace(PLACE, ""), MOST_FORMULAS)
    first, *rest = str(MARKDOWN(PLACE.join(parts[::2]))).split(PLACE)
    return Markup(first + "".join(_formula(tex) + after for tex, after in zip(parts[1::2], rest, strict=False)))


@lru_cache(maxsize=256)
def _formula(tex: str) -> str:
    if not (formula := _settable(tex)):
        return f"<code>{escape(tex)}</code>"
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        depth = math_to_image(formula, picture, FontProperties(size=12), format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode('ascii')}"
    return f'<img class="formula" style="vertical-align:{-depth:.1f}pt" src="{source}" alt="{escape(tex)}">'


def _settable(text: str) -> str | None:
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
