"""A student's text and outputs, reduced to what cannot run script wherever the marking copy is opened."""

import base64
import re
import string
from collections.abc import Iterator
from typing import Any

from nbformat import NotebookNode

from coursekit.loading.failures import shorten
from coursekit.notebook.saved import SavedCell, mapping_at, text_of

PICTURES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF8", "image/webp": b"RIFF"}
BASE64 = f"{string.ascii_letters}{string.digits}+/".encode()
LARGEST_PICTURE = 10 * 2**20  # A photograph of a page.
MOST_PICTURE_BYTES = 20 * 2**20
MOST_OUTPUTS = 12  # Of one cell.
LONGEST_OUTPUT = 4000
LONGEST_TEXT = 20_000
# Each of these does its work only when the next character follows at once, so a space disarms it and reads the same.
TAG_OR_LINK = re.compile(r"<(?=[A-Za-z/!?])|\](?=[(:])")
# MathJax's commands that make links or attributes, load code, or could spell another command.
RISKY_TEX = re.compile(
    r"\\(?=href|style|class|cssId|data|unicode|mmlToken|bbox|require|[egx]?def|let|(?:re)?new|Declare|label|eqref|ref"
    r"|tag|(?:text|f)?color|toggle|[a-z]+tip)"
)
FENCE_LANGUAGE = re.compile(r"(`{3,}|~{3,})(?![`~]|(?:python)?$)", re.MULTILINE)
PASTED = re.compile(r"!\[[^\]\n]{0,200}\]\(attachment:([0-9a-f]{12})\)")
NOT_SHOWN = "not_shown"  # In the metadata of an output that only names what was there.
PROGRESS_BAR = re.compile(r"(?m)^.{0,80}\d%\|[^|\n]*\|.*\n*")
DRAWN_IN_HTML = re.compile(r"<(script|svg|canvas|iframe|img|video)\b")


def harmless_markdown(text: str) -> str:
    """For Jupyter and formgrader. Our own pages start from the text as it was typed."""
    parts = PASTED.split(shorten(text, LONGEST_TEXT).replace("\r", "\n"))
    parts[::2] = [TAG_OR_LINK.sub(r"\g<0> ", RISKY_TEX.sub(r"\\ ", part)) for part in parts[::2]]
    parts[1::2] = [f" ![](attachment:{name}) " for name in parts[1::2]]
    return FENCE_LANGUAGE.sub("\\1\n", "".join(parts))


class OutputFilter:
    """Keeps plain text and bitmaps of one notebook, up to a budget."""

    def __init__(self) -> None:
        self._bytes_left = MOST_PICTURE_BYTES

    def outputs(self, cell: SavedCell) -> list[NotebookNode]:
        pictures: list[NotebookNode] = []
        texts = []
        for output in cell.outputs:
            data = mapping_at(output, "data")
            if len(pictures) < MOST_OUTPUTS and (kept := list(self._picture(data))):
                pictures += kept
            elif what := _cannot_be_shown(data):
                note = NotebookNode(output_type="display_data", data={"text/plain": what}, metadata={NOT_SHOWN: True})
                pictures += [note] * (len(pictures) <= MOST_OUTPUTS)
            elif "text/html" not in data or "text/plain" in data:
                texts.append(text_of(output.get("text") or data.get("text/plain") or output.get("evalue")))
        return [*self._text("\n".join(text.rstrip("\n") for text in texts if text)), *pictures]

    def attachments(self, text: str, pasted: dict[str, Any]) -> dict[str, dict[str, str]]:
        """The pictures that the text names."""
        names = list(dict.fromkeys(re.findall(r"attachment:([0-9a-f]{12})", text)))[:MOST_OUTPUTS]
        found = {name: one.data for name in names for one in self._picture(mapping_at(pasted, name))}
        return {name: {kind: data[kind] for kind in data if kind in PICTURES} for name, data in found.items()}

    def _text(self, text: str) -> Iterator[NotebookNode]:
        # Of a line that was redrawn the last stays; progress bars, colours and other escapes go.
        lines = [line.rstrip("\r").rpartition("\r")[2] for line in text[-50 * LONGEST_OUTPUT :].split("\n")]
        text = re.sub(r"\x1b\[[\d;]*\w|[\x00-\x08\x0b-\x1f]", "", "\n".join(lines))
        text = PROGRESS_BAR.sub("", text).strip("\n")
        if text.strip():
            ending = text if len(text) <= LONGEST_OUTPUT else "…" + text[-LONGEST_OUTPUT:]
            yield NotebookNode(output_type="stream", name="stdout", text=ending)

    def _picture(self, data: dict[str, Any]) -> Iterator[NotebookNode]:
        for kind, signature in PICTURES.items():
            # Decoding all of it, only to encode it again, would take longer than the rest of the copy.
            picture = text_of(data.get(kind)).encode().translate(None, b" \t\r\n")
            if not picture or len(picture) % 4 or _without_padding(picture).translate(None, BASE64):
                continue
            size = len(picture) // 4 * 3
            if base64.b64decode(picture[:8]).startswith(signature) and size <= min(LARGEST_PICTURE, self._bytes_left):
                self._bytes_left -= size
                caption = shorten(text_of(data.get("text/plain")), 300)
                bundle = {kind: picture.decode(), "text/plain": caption}
                yield NotebookNode(
                    output_type="display_data", data=bundle, metadata={kind: {"alt": "A student's plot"}}
                )
                return


def _without_padding(encoded: bytes) -> bytes:
    return encoded.removesuffix(b"=").removesuffix(b"=")


def _cannot_be_shown(data: dict[str, Any]) -> str:
    html = text_of(data.get("text/html"))
    if PICTURES.keys() & data.keys():
        return "A picture is not shown: it is damaged, or past the limits on size and number."
    if "image/svg+xml" in data:
        return "A plot exists only as SVG, and is not shown."
    if "<audio" in html:
        return "A sound player is not shown."
    # Colab puts scripts and icons beside every table.
    if (DRAWN_IN_HTML.search(html) and "<table" not in html) or re.search("plotly|vega|bokeh", " ".join(data)):
        return "A plot exists only as HTML, and is not shown."
    return ""
