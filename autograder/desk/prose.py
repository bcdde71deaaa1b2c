"""A notebook's cells as HTML that loads nothing and runs nothing. The desk and the feedback pages share this."""

import html
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote

import nh3
from markupsafe import Markup, escape
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from autograder.desk import formulas
from autograder.grading.harmless import NOT_SHOWN, PICTURES
from autograder.grading.marking_copy import as_typed
from coursekit.notebook.markdown import CODE_OR_FORMULA, MARKDOWN, PLACE, WRAPPERS

TAGS = {*WRAPPERS, "br", "hr", "img", "pre", "code", "ul", "ol", "table", "thead", "tbody", "tfoot", "tr"}
# Any other "<", as in <unk> or a<b, is meant to be read.
NO_TAG = re.compile(rf"""(?i)<(?!/?(?:{"|".join(TAGS)})(?:\s+[\w-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s<>"']+))*\s*/?>)""")
LESS_THAN = "\ue002"  # Holds the place of one.
ATTRIBUTES = {"a": {"href"}, "img": {"src", "alt", "width"}, "ol": {"start"}}
ATTRIBUTES |= {tag: {"colspan", "rowspan", "style"} for tag in ("td", "th")}
ATTRIBUTES |= dict.fromkeys(formulas.TAGS, formulas.ATTRIBUTES)
Attachments = Mapping[str, Mapping[str, str]]


def prose_html(text: str, attachments: Attachments | None = None) -> Markup:
    pictures = {
        f"attachment:{name}": address for name, one in (attachments or {}).items() if (address := _address(one))
    }
    return _prose(text, tuple(pictures.items())) if pictures else _plain_prose(text)


@lru_cache(maxsize=2048)
def _plain_prose(text: str) -> Markup:
    return _prose(text, ())


def _prose(text: str, pasted: tuple[tuple[str, str], ...]) -> Markup:
    found: list[re.Match[str]] = []
    pictures, macros = dict(pasted), formulas.Macros()

    def hold_place(match: re.Match[str]) -> str:
        found.append(match)
        return match[0] if match["code"] else f"\ue000{len(found) - 1}\ue001"

    def as_written(part: re.Match[str]) -> str:
        return PLACE.sub(lambda place: html.escape(found[int(place[1])][0]), part[0])

    def formula(place: re.Match[str]) -> str:
        match = found[int(place[1])]
        inline = match["inline"] or match["parenthesised"]
        tex = inline or match["display"] or match["bracketed"] or match["environment"]
        return formulas.mathml(tex, bool(inline), macros) or f"<code>{html.escape(match[0])}</code>"

    def picture(tag: re.Match[str]) -> str:
        source = re.search(r"""\bsrc\s*=\s*["']?([^"'\s>]*)""", tag[0], re.IGNORECASE)
        name = unquote(html.unescape(source[1])) if source else ""
        if name in pictures:
            return tag[0] if re.search(r'\balt="[^"]', tag[0]) else f'<img alt="A pasted picture" {tag[0][4:]}'
        what = "pasted, but missing, damaged or too large" if name.startswith("attachment:") else name[:80]
        return f"<mark>[A picture that is not in the notebook: {html.escape(what)}]</mark>"

    def allowed(tag: str, attribute: str, value: str) -> str | None:
        return pictures.get(unquote(value)) if attribute == "src" else value

    held = CODE_OR_FORMULA.sub(hold_place, re.sub("[\ue000-\ue002]", "", text))
    try:
        page = str(MARKDOWN(NO_TAG.sub(LESS_THAN, held)))
    except RecursionError:
        return Markup('<div class="prose"><pre>{}</pre></div>').format(text)
    page = re.sub(r"(?s)<code[ >].*?</code>|<[^<>]*>", as_written, page)
    page = re.sub(r"(?i)<img\b[^<>]*>", picture, page)
    page = PLACE.sub(formula, page).replace(LESS_THAN, "&lt;")
    # This comes last, so that no slip above can let anything through.
    clean = nh3.clean(
        page,
        tags=TAGS | formulas.TAGS,
        attributes=ATTRIBUTES,
        attribute_filter=allowed,
        url_schemes={"http", "https", "attachment"},
        filter_style_properties={"text-align"},
        set_tag_attribute_values={"a": {"target": "_blank"}},
    )
    return Markup(f'<div class="prose">{clean}</div>')


@lru_cache(maxsize=1024)
def code_html(source: str, pointed_at: str = "") -> Markup:
    lines = [at for at, line in enumerate(source.split("\n"), 1) if pointed_at and line.strip() == pointed_at.strip()]
    return Markup(highlight(source, PythonLexer(stripnl=False), _formatter(tuple(lines))))


@lru_cache(maxsize=256)
def _formatter(marked_lines: tuple[int, ...]) -> HtmlFormatter:
    return HtmlFormatter(cssclass="code", hl_lines=marked_lines)


def cell_html(cell: NotebookNode) -> Markup:
    """Without its outputs."""
    return code_html(cell.source) if cell.cell_type == "code" else prose_html(as_typed(cell), cell.get("attachments"))


def outputs_html(cell: NotebookNode) -> Markup:
    texts = [output["text"] for output in cell.get("outputs", []) if output.get("text")]
    printed = [Markup('<pre class="printed" tabindex="0">{}</pre>').format(text) for text in texts]
    return Markup("").join([*printed, *pictures_of(cell)])


def pictures_of(cell: NotebookNode) -> Iterator[Markup]:
    for output in cell.get("outputs", []):
        caption = output.get("data", {}).get("text/plain", "")
        if address := _address(output.get("data", {})):
            yield Markup('<figure><img src="{}" alt="{}"></figure>').format(address, caption or "A plot")
        elif output.get("metadata", {}).get(NOT_SHOWN):
            yield Markup(f"<p><mark>[{escape(caption)}]</mark></p>")


def _address(bundle: Mapping[str, str]) -> str:
    return next((f"data:{kind};base64,{bundle[kind]}" for kind in PICTURES if kind in bundle), "")
