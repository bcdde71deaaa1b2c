"""A text cell as Typst's markup. It goes by way of HTML, as it does in the notebook."""

import base64
import html
import io
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from bs4 import BeautifulSoup, Comment, PageElement, Tag
from PIL import Image

from coursekit.notebook.formulas import colour, quoted, typst_formula
from coursekit.notebook.markdown import CODE_OR_FORMULA, MARKDOWN, PLACE, WRAPPERS
from coursekit.notebook.saved import mapping_at, text_of

WIDTH = 460  # Of the text, in points.


class Typesetter:
    """Gathers the pictures that its markup needs, and names what it cannot show."""

    def __init__(self, folder: Path, compiles: Callable[[str], bool]) -> None:
        self.pictures: dict[str, bytes] = {}
        self.left_out: list[str] = []
        self._folder, self._compiles = folder, compiles
        self._formulas: list[re.Match[str]] = []
        self._attachments: Mapping[str, Any] = {}

    def markup(self, markdown: str, attachments: Mapping[str, Any]) -> str:
        def hold_place(found: re.Match[str]) -> str:
            if found["code"]:
                return found[0]
            self._formulas.append(found)
            return f"\ue000{len(self._formulas) - 1}\ue001"

        self._attachments = attachments
        page = str(MARKDOWN(CODE_OR_FORMULA.sub(hold_place, re.sub("[\ue000\ue001]", "", markdown))))
        # Such as <unk>: no tag, and meant to be read.
        known = "|".join([*WRAPPERS, "br|hr|img|pre|code|ul|ol|table|thead|tbody|tfoot|tr"])
        page = re.sub(rf"(?i)<(?!/?(?:{known})[\s/>]|!--)", "&lt;", page)
        return self._children(BeautifulSoup(page, "html.parser"))

    def picture(self, bundle: Mapping[str, Any], name: str) -> str:
        """From a notebook's output or attachment."""
        for kind in (kind for kind in bundle if kind.startswith("image/")):
            text = text_of(bundle[kind])
            try:
                return self._image(text.encode() if text.lstrip().startswith("<") else base64.b64decode(text))
            except (ValueError, OSError, Image.DecompressionBombError):
                continue
        return self._missing(f"the picture {name}")

    def _image(self, data: bytes) -> str:
        if data.lstrip().startswith(b"<"):
            if not self._compiles(f"#image(bytes({quoted(data.decode())}))"):
                raise ValueError("not SVG")
            name, width = f"{len(self.pictures)}.svg", WIDTH // 2
        else:
            picture, packed = Image.open(io.BytesIO(data)), io.BytesIO()
            picture.convert("RGBA").save(packed, "PNG")
            name, data, width = f"{len(self.pictures)}.png", packed.getvalue(), min(WIDTH, picture.width * 3 // 4 + 1)
        self.pictures[name] = data
        return f"#fitted(image({quoted(name)}, width: {width}pt));"

    def _missing(self, what: str) -> str:
        self.left_out.append(what)
        return f"#text(fill: red, {quoted(f'[Not printed: {what}]')});"

    def _children(self, node: Tag) -> str:
        return "".join(map(self._element, node.children))

    def _element(self, node: PageElement) -> str:
        if not isinstance(node, Tag):
            parts = [] if isinstance(node, Comment) else PLACE.split(re.sub(r"[ \t\n]+", " ", str(node)))
            return "".join(self._formula(int(part)) if at % 2 else _text(part) for at, part in enumerate(parts))
        if node.name in ("pre", "code"):
            code = PLACE.sub(lambda place: self._formulas[int(place[1])][0], node.get_text()).rstrip("\n")
            return f"#raw({quoted(_breakable(code))}, block: {str(node.name == 'pre').lower()});"
        if node.name == "img":
            return self._linked_picture(str(node.get("src", "")))
        if node.name in ("ul", "ol"):
            first = f"start: {int(start)}, " if (start := str(node.get("start", ""))).isdecimal() else ""
            items = ", ".join(f"[{self._element(item)}]" for item in node.children if str(item).strip())
            return f"#list({items});" if node.name == "ul" else f"#enum({first}{items});"
        if node.name == "table":
            rows = [
                [f"[{self._element(cell)}]" for cell in row.find_all(["td", "th"], recursive=False)]
                for row in node.find_all("tr")
            ]
            columns = max([1, *map(len, rows)])
            cells = [cell for row in rows for cell in row + ["[]"] * (columns - len(row))]
            return f"#table(columns: {columns}, {', '.join(cells)});"
        if node.name in ("br", "hr"):
            return "#linebreak();" if node.name == "br" else "#line(length: 100%);"
        body = self._children(node)
        if node.name == "a" and unquote(address := str(node.get("href", ""))) not in ("", node.get_text()):
            body += _text(f" ({address})")
        if tint := re.search(
            r"(?<![-\w])color\s*[:=]\s*([#\w]+)", f"{node.get('style')} color={node.get('color', '')}"
        ):
            with suppress(ValueError):
                body = f"#text(fill: {colour(tint[1])})[{body}];"
        return f"#{WRAPPERS.get(node.name, 'text()')}[{body}];"

    def _linked_picture(self, address: str) -> str:
        name = html.unescape(unquote(address))
        if name.startswith("attachment:"):
            return self.picture(mapping_at(self._attachments, name.partition(":")[2]), "that was pasted")
        try:
            return self._image((self._folder / name).read_bytes())
        except (ValueError, OSError, Image.DecompressionBombError):
            return self._missing(f"the picture at {name[:80]}")

    def _formula(self, number: int) -> str:
        found = self._formulas[number]
        inline = found["inline"] or found["parenthesised"]
        try:
            formula = typst_formula(
                inline or found["display"] or found["bracketed"] or found["environment"], bool(inline)
            )
            markup = f"${formula}$" if inline else f"#block(width: 100%, align(center, fitted($display({formula})$)));"
            if self._compiles(markup):
                return markup
            cause = "it"
        except ValueError as error:
            cause = str(error)[:40]
        self.left_out.append(
            f"the formula {' '.join(found[0].split())[:60]} is printed as typed: {cause} cannot be set"
        )
        return f"#raw({quoted(_breakable(found[0]))});"


def _text(text: str) -> str:
    return f"#{quoted(_breakable(text))};" if text.strip() else " " * bool(text)


def _breakable(text: str) -> str:
    """A word that is longer than a line would run off the page."""
    return re.sub(r"[!-~]{50}(?=[!-~])", "\\g<0>\u200b", text)
