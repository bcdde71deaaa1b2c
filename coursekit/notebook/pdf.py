"""The written answers as a PDF with one question per page. Typst sets them, so LaTeX is not needed."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import typst
from noto_cjk_sans_jp_regular import FONT_PATH

from coursekit.notebook.formulas import quoted
from coursekit.notebook.saved import SavedCell, mapping_at, text_of
from coursekit.notebook.template import Template
from coursekit.notebook.typesetting import Typesetter
from coursekit.notebook.written import find_written

# A long answer makes its page longer than A4, so that page n is always question n.
PREAMBLE = """
#set page(width: 21cm, height: auto, margin: 2.3cm)
#set text(size: 11pt, font: ("Libertinus Serif", "Noto Sans CJK JP"))
#let sheet(body) = page(grid(columns: (0pt, 1fr), box(height: 25.1cm), body))
#let fitted(body) = layout(room => {
  let factor = calc.min(1, room.width / calc.max(1pt, measure(body).width))
  scale(factor * 100%, reflow: true, box(width: measure(body).width, body))
})
"""
NO_GLYPH = re.compile(r'the text `(".*?")` could not be displayed')


def written_pdf(notebook: Sequence[SavedCell], template: Template, title: str, folder: Path) -> tuple[bytes, list[str]]:
    """Returns the file, and what could not be printed. Pictures that answers link to are looked for in `folder`."""
    fonts = typst.Fonts(font_paths=[str(Path(str(FONT_PATH)).parent)])

    def compiled(markup: str, pictures: Mapping[str, bytes], strict: bool = False) -> bytes:
        with TemporaryDirectory() as scratch:
            for name, data in {"main.typ": (PREAMBLE + markup).encode(), **pictures}.items():
                Path(scratch, name).write_bytes(data)
            return typst.compile(Path(scratch, "main.typ"), font_paths=fonts, pdf_standards=["a-2b"] if strict else [])

    def compiles(markup: str) -> bool:
        try:
            return bool(compiled(markup, {}))
        except typst.TypstError:
            return False

    setter, answers, pages, left_out = Typesetter(folder, compiles), find_written(notebook, template), [], []
    for number, (name, question) in enumerate(template.questions.items(), 1):
        prompt, answer = setter.markup(question.prompt, {}), answers.get(name)
        cells = [notebook[position] for position in answer.positions] if answer else []
        attachments = {name: bundle for cell in notebook for name, bundle in cell.attachments.items()}
        body = setter.markup(answer.text if answer and answer.text else "(No answer.)", attachments)
        body += "".join(_output(setter, output) for cell in cells for output in cell.outputs)
        heading = quoted(f"{title}: question {number} ({question.points:g} points)")
        page = f"#sheet[#heading(level: 2, {heading});#text(fill: luma(90))[{prompt}];#line(length: 100%);{body}]\n"
        try:
            compiled(page, setter.pictures, strict=True)  # Only the strict kind of PDF refuses a missing glyph.
        except typst.TypstError as error:
            if missing := "".join(dict.fromkeys("".join(map(_text_of, NO_GLYPH.findall(error.diagnostic))))):
                setter.left_out.append(f"no font on this computer has the characters {missing[:40]}")
        pages.append(page)
        left_out += [f"Question {number}: {what}." for what in setter.left_out]
        setter.left_out.clear()
    return compiled("".join(pages), setter.pictures), left_out


def _output(setter: Typesetter, output: Mapping[str, object]) -> str:
    data = mapping_at(output, "data")
    if any(kind.startswith("image/") for kind in data):
        return setter.picture(data, "that a cell drew")
    return f"#raw({quoted(text_of(output.get('text') or data.get('text/plain'))[:4000])}, block: true);"


def _text_of(literal: str) -> str:
    """Typst writes a character that cannot be seen as its number."""
    return str(json.loads(re.sub(r"\\u\{(\w+)\}", lambda code: chr(int(code[1], 16)), literal), strict=False))
