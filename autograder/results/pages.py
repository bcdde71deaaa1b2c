"""Filling in the files of `templates/`."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from autograder.source.course import PACKAGE
from coursekit.notebook.backquotes import with_code

TEMPLATES = Environment(
    loader=PackageLoader("autograder.results"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.globals["prose_style"] = Markup((PACKAGE / "desk" / "static" / "prose.css").read_text(encoding="utf-8"))
TEMPLATES.filters["code"] = lambda text: Markup(with_code(text))
TEMPLATES.filters["points"] = lambda number: "–" if number is None else f"{round(number, 2):g}"


def render_text(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(template).render(values)
