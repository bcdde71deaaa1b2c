"""Filling in the files of `templates/`: what every handout says."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

TEMPLATES = Environment(
    loader=PackageLoader("autograder.releasing"), undefined=StrictUndefined, keep_trailing_newline=True
)


def render_text(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(template).render(values)
