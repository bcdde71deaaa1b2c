"""The written answers as a PDF with one question per page. Matplotlib sets the text, so LaTeX is not needed."""

import base64
import io
import re
import textwrap
import warnings
from collections.abc import Sequence

from matplotlib import image, rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from coursekit.notebook.formulas import FORMULA, settable
from coursekit.notebook.saved import SavedCell, mapping_at, text_of
from coursekit.notebook.template import Template
from coursekit.notebook.written import find_written

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 8.27, 11.69, 0.9  # A4, in inches.
FONT_SIZE, LINE_HEIGHT, COLUMNS = 10, 0.21, 78
PICTURE_HEIGHT = 3.0
MARKUP = re.compile(r"(?<![\w*])(\*\*?)(\S(?:.*?\S)??)\1(?![\w*])|^#+ |`", re.MULTILINE)
GLUE = "\0"  # Stands for the spaces inside a formula while lines are broken.


def written_pdf(notebook: Sequence[SavedCell], template: Template, assignment: str, student_id: str) -> bytes:
    answers, packed = find_written(notebook, template), io.BytesIO()
    with rc_context({"pdf.fonttype": 42}), warnings.catch_warnings(action="ignore"), PdfPages(packed) as pdf:
        for number, (name, question) in enumerate(template.questions.items(), 1):
            answer = answers.get(name)
            cells = [notebook[position] for position in answer.positions] if answer else []
            heading = f"{assignment}, question {number} ({question.points:g} points), {student_id}"
            text = answer.text if answer and answer.text else "(No answer.)"
            pdf.savefig(_page(heading, question.prompt, text, [png for cell in cells for png in _pasted(cell)]))
    return packed.getvalue()


def _page(heading: str, prompt: str, answer: str, pictures: list[bytes]) -> Figure:
    """A long answer makes its page longer, so that page n is always question n."""
    lines = [(line, "bold", "black") for line in _lines(heading)]
    lines += [(line, "normal", "dimgray") for line in ["", *_lines(prompt), ""]]
    lines += [(line, "normal", "black") for line in _lines(answer)]
    height = max(PAGE_HEIGHT, 2 * MARGIN + len(lines) * LINE_HEIGHT + len(pictures) * PICTURE_HEIGHT)
    figure, top, left = Figure((PAGE_WIDTH, height)), height - MARGIN, MARGIN / PAGE_WIDTH
    for line, weight, colour in lines:
        top -= LINE_HEIGHT
        family = "monospace" if line.startswith("|") else "sans-serif"  # A table.
        figure.text(left, top / height, line, size=FONT_SIZE, weight=weight, color=colour, family=family)
    for picture in pictures:
        top -= PICTURE_HEIGHT
        axes = figure.add_axes((left, top / height, 1 - 2 * left, (PICTURE_HEIGHT - LINE_HEIGHT) / height))
        axes.imshow(image.imread(io.BytesIO(picture)))
        axes.set_axis_off()
    return figure


def _lines(markdown: str) -> list[str]:
    parts = FORMULA.split(re.sub(r"!\[[^\]]*\]\((attachment|data):[^)]*\)", "(picture below)", markdown))
    text = "".join(_formula(part) if position % 2 else _prose(part) for position, part in enumerate(parts))
    # As in Markdown, a single line break is a space, except before a list item or a table row.
    paragraphs = re.sub(r"(?<=\S)\n(?=[^\s*|\d-])", " ", text).split("\n")
    return [line.replace(GLUE, " ") for paragraph in paragraphs for line in textwrap.wrap(paragraph, COLUMNS) or [""]]


def _prose(text: str) -> str:
    return MARKUP.sub(lambda found: found[2] or "", text).replace("$", r"\$")


def _formula(text: str) -> str:
    """Typeset if Matplotlib understands it and it fits a line, and otherwise as typed."""
    formula = settable(text)
    return formula.replace(" ", GLUE) if formula and len(formula) <= COLUMNS else text.replace("$", r"\$")


def _pasted(cell: SavedCell) -> list[bytes]:
    encoded = [text_of(mapping_at(cell.attachments, name).get("image/png")) for name in cell.attachments]
    encoded += re.findall(r"\(data:image/png;base64,([^)]+)\)", cell.source)
    return [base64.b64decode(text) for text in encoded if text]
