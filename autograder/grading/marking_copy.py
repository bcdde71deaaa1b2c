"""The released notebook with a student's answers and plots in it. Their own metadata never reaches nbgrader."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from nbformat import NotebookNode, v4

from autograder.grading.harmless import LONGEST_TEXT, OutputFilter, harmless_markdown
from autograder.source.cells import grade_id, grading_metadata, is_answer, is_written
from autograder.store.files import Files
from autograder.store.records import CHECK_PREFIX, Attempt, Finding
from coursekit.errors import CourseError
from coursekit.loading.definitions import Definitions
from coursekit.loading.failures import shorten
from coursekit.notebook.cells import Cell
from coursekit.notebook.saved import SavedCell, fingerprint
from coursekit.notebook.written import WrittenAnswer, prose_of

ADDED = "added by the student"
MOST_ADDED = 200


def is_added(cell: NotebookNode) -> bool:
    return ADDED in cell.metadata.get("tags", [])


def read_marking_copy(files: Files, assignment: str, attempt: Attempt | None) -> list[NotebookNode]:
    assert attempt
    if not (path := files.marking_copy(assignment, attempt.id)).exists():
        raise CourseError(f"{path} is missing. `course grade {assignment}` makes it again.")
    return list(v4.reads(path.read_text(encoding="utf-8")).cells)


def _answer_sources(code: Sequence[Cell], exercises: Sequence[str]) -> dict[str, str]:
    """The cell that counts for each exercise."""
    definitions = Definitions(code)
    sources = {cell.id: cell.source for cell in code if cell.id in exercises}
    for name in exercises:
        answer = definitions.answer(name)
        if name in definitions.broken and (not answer or answer.is_untouched_stub):
            sources[name] = definitions.broken[name].source
        elif answer:
            sources[name] = answer.cell_source
    return sources


def marking_copy(
    released: NotebookNode,
    notebook: Sequence[SavedCell],
    code: Sequence[Cell],
    written: dict[str, WrittenAnswer],
    stray: Collection[int],
    findings: dict[str, Finding],
    modules: dict[str, bytes],
) -> bytes:
    cells = [dict(cell) for cell in released.cells]
    answers, kept = (
        _answer_sources(code, [grade_id(cell) for cell in released.cells if is_answer(cell)]),
        OutputFilter(),
    )
    added: dict[int, list[dict[str, Any]]] = defaultdict(list)
    places = {fingerprint(cell.source): place for place, cell in enumerate(released.cells) if not is_written(cell)}
    for place, cell in enumerate(released.cells):
        name = grade_id(cell)
        if is_answer(cell):
            cells[place]["source"] = shorten(answers.get(name, "# Not found in the notebook."), LONGEST_TEXT)
            places[fingerprint(answers.get(name, cell.source))] = place
        elif is_written(cell):
            answer = written.get(name, WrittenAnswer("", ()))
            cells[place]["source"] = harmless_markdown(answer.text) or f"*{findings[name].message}*"
            if pasted := [picture for at in answer.positions for picture in kept.attachments(notebook[at])]:
                added[place].append(_code_cell("# Pasted into the answer above.", pasted))
        elif grading_metadata(cell).get("grade") and (finding := findings.get(name.removeprefix(CHECK_PREFIX))):
            cells[place]["outputs"] = [{"output_type": "stream", "name": "stdout", "text": finding.message}]
    for path, source in modules.items():
        added[0].append(_code_cell(shorten(f"# {path}\n{source.decode('utf-8', 'replace')}", LONGEST_TEXT), []))
    place, room = 0, MOST_ADDED
    for position, saved in enumerate(notebook):
        known = places.get(fingerprint(saved.source))
        place = place if known is None else known
        if position in stray and (room := room - 1) >= 0:
            added[place].append({"cell_type": "markdown", "source": harmless_markdown(prose_of(saved))})
        elif saved.is_code and known is None and saved.source.strip() and (room := room - 1) >= 0:
            added[place].append(_code_cell(shorten(saved.source, LONGEST_TEXT), kept.outputs(saved)))
        elif (
            known is not None and "outputs" in cells[known] and not grading_metadata(released.cells[known]).get("grade")
        ):
            cells[known]["outputs"] = kept.outputs(saved) or cells[known]["outputs"]
    merged = []
    for place, cell in enumerate(cells):
        merged.append(cell)
        for number, extra in enumerate(added[place]):
            merged.append(extra | {"id": f"added-{place}-{number}", "metadata": {"tags": [ADDED]}})
    return json.dumps({**released, "cells": merged}).encode()


def _code_cell(source: str, outputs: list[NotebookNode]) -> dict[str, Any]:
    return {"cell_type": "code", "source": source, "outputs": outputs, "execution_count": None}
