"""Markdown as HTML for a page that loads nothing: tags stay text, and formulas become small pictures."""

import base64
import io
import warnings
from functools import lru_cache

import mistune
from markupsafe import Markup, escape
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image

from coursekit.notebook.formulas import FORMULA, settable

MARKDOWN = mistune.create_markdown(escape=True, plugins=["table"])
MOST_FORMULAS = 40  # Further ones stay as typed.
PLACE = "\ue000"  # Holds a formula's place, safe from Markdown's emphasis.


def prose_html(text: str) -> Markup:
    parts = FORMULA.split(text.replace(PLACE, ""), MOST_FORMULAS)
    first, *rest = str(MARKDOWN(PLACE.join(parts[::2]))).split(PLACE)
    return Markup(first + "".join(_formula(tex) + after for tex, after in zip(parts[1::2], rest, strict=False)))


@lru_cache(maxsize=256)
def _formula(tex: str) -> str:
    if not (formula := settable(tex)):
        return f"<code>{escape(tex)}</code>"
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        depth = math_to_image(formula, picture, FontProperties(size=12), format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode('ascii')}"
    return f'<img class="formula" style="vertical-align:{-depth:.1f}pt" src="{source}" alt="{escape(tex)}">'
