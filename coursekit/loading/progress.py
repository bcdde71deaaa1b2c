"""How much work a notebook holds, to choose between several."""

import re
from collections.abc import Sequence

from coursekit.loading.definitions import Definitions
from coursekit.notebook.code import code_cells
from coursekit.notebook.saved import SavedCell
from coursekit.notebook.template import Template
from coursekit.notebook.written import find_written


def is_this_assignment(notebook: Sequence[SavedCell], template: Template) -> bool:
    text = "\n".join(cell.source for cell in notebook)
    return not {*template.exercises}.isdisjoint(re.findall(r"^[ \t]*(?:def|class) +(\w+)", text, re.MULTILINE))


def answered(notebook: Sequence[SavedCell], template: Template) -> set[str]:
    """The exercises and questions that are no longer as they were released."""
    ours, stubs = Definitions(code_cells(notebook, template)), Definitions(template.cells)

    def is_written(name: str) -> bool:
        answer, stub = ours.answer(name), stubs.answer(name)
        return ours.is_written(name) and not (answer and stub and answer.text == stub.text and name not in ours.broken)

    written = find_written(notebook, template)
    return {*filter(is_written, template.exercises), *(name for name, answer in written.items() if answer.text)}
