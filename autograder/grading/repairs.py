"""What was wrong with a notebook file. None of it costs points."""

from collections import Counter
from collections.abc import Sequence

from coursekit.notebook.cells import defined_names
from coursekit.notebook.saved import LONGEST_CELL, SavedCell


def notebook_repairs(notebook: Sequence[SavedCell], exercises: Sequence[str], questions: Sequence[str]) -> list[str]:
    repairs = []
    ids = {cell.grade_id for cell in notebook}
    if lost := [name for name in [*exercises, *questions] if name not in ids]:
        repairs.append(f"{len(lost)} answer cells had no grading id; answers were looked for by name and position.")
    definitions = Counter(
        name
        for cell in notebook
        if cell.is_code and len(cell.source) <= LONGEST_CELL
        for name in defined_names(cell.source)
    )
    repairs += [
        f"`{name}` is defined {definitions[name]} times; the last that is not a blank stub counts."
        for name in exercises
        if definitions[name] > 1
    ]
    repairs += [
        f"The cell of `{cell.grade_id}` had been turned into text."
        for cell in notebook
        if not cell.is_code and cell.grade_id in exercises
    ]
    if any(len(cell.source) > LONGEST_CELL for cell in notebook):
        repairs.append(f"A cell of more than {LONGEST_CELL:,} characters was not run.")
    return repairs
